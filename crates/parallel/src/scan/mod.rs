//! Reductions and scans of whole buffers.

mod kernels;

use raywarp_kernel::{Buffer, Data, Linkable};
use raywarp_runtime::{Device, Error};

use self::kernels::{reduce_spans, scan_spans};
use crate::Operator;
use crate::spans::{Spans, refusal};

/// Enough spans to keep the largest GPU full to the end, and few enough that one workgroup soon scans their totals.
const MOST_SPANS: u32 = 2112;

/// Reduces and scans buffers of `T` on one device. It keeps its working memory from call to call.
///
/// As with any launch, a GPU may still be at work when a method returns.
#[derive(Debug)]
pub struct Scanner<T> {
    device: Device,
    prefixes: Buffer<T>,
    total: Buffer<T>,
    finished: Buffer<u32>,
}

/// Where a scan goes, and whether each element counts towards its own result.
type Output<'a, T> = Option<(&'a mut Buffer<T>, bool)>;

impl<T: Data + Linkable> Scanner<T> {
    /// A scanner, which takes no memory until it is used.
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            prefixes: Buffer::zeroed(0),
            total: Buffer::zeroed(1),
            finished: Buffer::zeroed(1),
        }
    }

    /// Combines all of `input`. The result is the one element of the buffer that is returned, which stays on the device.
    pub fn reduce(&mut self, input: &Buffer<T>, operator: &impl Operator<T>) -> Result<&Buffer<T>, Error> {
        self.run(input, operator, None)
    }

    /// Sets each element of `output` to the combination of those of `input` before it. Returns what [`Self::reduce`] does.
    pub fn exclusive_scan(
        &mut self,
        input: &Buffer<T>,
        operator: &impl Operator<T>,
        output: &mut Buffer<T>,
    ) -> Result<&Buffer<T>, Error> {
        self.run(input, operator, Some((output, false)))
    }

    /// Like [`Self::exclusive_scan`], but each combination includes the element itself.
    pub fn inclusive_scan(
        &mut self,
        input: &Buffer<T>,
        operator: &impl Operator<T>,
        output: &mut Buffer<T>,
    ) -> Result<&Buffer<T>, Error> {
        self.run(input, operator, Some((output, true)))
    }

    fn run<O: Operator<T>>(
        &mut self,
        input: &Buffer<T>,
        operator: &O,
        output: Output<T>,
    ) -> Result<&Buffer<T>, Error> {
        if let Some((output, _)) = output.as_ref().filter(|(output, _)| output.len() != input.len()) {
            return Err(refusal(
                "scan",
                format!("the input has {} elements, but the output {}", input.len(), output.len()),
            ));
        }
        // A tile and the totals of its threads take at most 16 KiB, which every GPU has, for elements of up to 31 words.
        let outcome = match T::WORDS {
            _ if input.is_empty() => {
                self.total = vec![operator.identity()].into();
                Ok(())
            }
            _ if self.device.is_native() => self.run_in_tiles::<O, 1, 255>(input, operator, output),
            1 => self.run_in_tiles::<O, 256, 15>(input, operator, output),
            2 | 3 => self.run_in_tiles::<O, 128, 9>(input, operator, output),
            _ => self.run_in_tiles::<O, 32, 3>(input, operator, output),
        };
        if outcome.is_err() {
            // A launch that failed has left its buffers unusable.
            *self = Self::new(&self.device);
        }
        outcome.map(|()| &self.total)
    }

    fn run_in_tiles<O: Operator<T>, const N: usize, const ITEMS: usize>(
        &mut self,
        input: &Buffer<T>,
        operator: &O,
        output: Output<T>,
    ) -> Result<(), Error> {
        let spans = Spans::new("scan", input.len(), N * ITEMS, MOST_SPANS)?;
        let Self { device, prefixes, total, finished } = self;
        if prefixes.len() < spans.count as usize {
            *prefixes = Buffer::zeroed(spans.count as usize);
        }
        device.launch(
            spans.launch(N),
            reduce_spans::call::<T, O, N, ITEMS>(spans, operator, input, prefixes, total, finished),
        )?;
        let Some((output, is_inclusive)) = output else { return Ok(()) };
        device.launch(
            spans.launch(N),
            scan_spans::call::<T, O, N, ITEMS>(spans, is_inclusive, operator, input, prefixes, output),
        )
    }
}

/// The combination of all of `input`.
pub fn reduce<T: Data + Linkable>(
    device: &Device,
    input: &Buffer<T>,
    operator: &impl Operator<T>,
) -> Result<T, Error> {
    Ok(Scanner::new(device).reduce(input, operator)?.read()?[0])
}

/// For each element, the combination of those before it.
pub fn exclusive_scan<T: Data + Linkable>(
    device: &Device,
    input: &Buffer<T>,
    operator: &impl Operator<T>,
) -> Result<Buffer<T>, Error> {
    scan(device, input, operator, false)
}

/// For each element, the combination of those up to it, itself included.
pub fn inclusive_scan<T: Data + Linkable>(
    device: &Device,
    input: &Buffer<T>,
    operator: &impl Operator<T>,
) -> Result<Buffer<T>, Error> {
    scan(device, input, operator, true)
}

fn scan<T: Data + Linkable>(
    device: &Device,
    input: &Buffer<T>,
    operator: &impl Operator<T>,
    is_inclusive: bool,
) -> Result<Buffer<T>, Error> {
    let mut output = Buffer::zeroed(input.len());
    Scanner::new(device).run(input, operator, Some((&mut output, is_inclusive)))?;
    Ok(output)
}
