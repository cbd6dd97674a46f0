//! Running a kernel's machine code on one core.

use std::ops::Range;

use raywarp_kernel::GangFunctions;

use crate::abi::{Entry, Exit};
use crate::frame::Frame;
use crate::kernel::Binding;
use crate::passes::GANGS;
use crate::{Error, Kernel, Memory, THREADS_IN_FLIGHT};

/// What a launch passes to a kernel.
#[derive(Clone, Copy, Default)]
pub struct Arguments<'a> {
    /// The module's uniform words.
    pub uniforms: &'a [u32],
    /// The module's buffers, in order.
    pub buffers: &'a [&'a Memory],
    /// The natives that the module calls, in order.
    pub natives: &'a [&'a dyn GangFunctions],
}

/// Where a paused pair waits. The pairs that are furthest behind go on first, so a pair that skips one native
/// call waits for the others at the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    /// Counts the iterations of the outermost loop.
    iteration: u64,
    /// The index of the pause.
    pause: usize,
}

/// A kernel with arguments that fit it, and the working memory of one core.
pub struct Worker<'a> {
    kernel: &'a Kernel,
    natives: &'a [&'a dyn GangFunctions],
    /// The pairs of gangs that take turns.
    pairs: usize,
    frame: Frame<'a>,
}

impl<'a> Worker<'a> {
    /// Prepares to run threads of `kernel`. Several workers can share a kernel and its arguments.
    ///
    /// # Errors
    /// [`Error::Arguments`] if the arguments do not fit the kernel's module and [`Variant`](crate::Variant).
    pub fn new(kernel: &'a Kernel, arguments: Arguments<'a>) -> Result<Self, Error> {
        let Arguments { uniforms, buffers, natives } = arguments;
        let wanted_buffers =
            kernel.bindings.iter().filter(|binding| matches!(binding, Binding::Buffer { .. })).count();
        let wanted_natives =
            kernel.pauses.iter().map(|pause| pause.call.native + 1).fold(natives.len(), usize::max);
        for (what, wanted, given) in [
            ("uniform words", kernel.uniform_words, uniforms.len()),
            ("buffers", wanted_buffers, buffers.len()),
            ("natives", wanted_natives, natives.len()),
        ] {
            if wanted != given {
                return Err(Error::Arguments(format!("the number of {what} must be {wanted}, not {given}")));
            }
        }
        let memories = kernel.bindings.iter().enumerate().map(|(index, binding)| {
            let (memory, max_words) = match binding {
                Binding::Buffer { max_words } => (buffers[index], Memory::MAX_WORDS.min(*max_words)),
                Binding::Constant(memory) => (memory, Memory::MAX_WORDS),
                Binding::Private => return Ok(None),
            };
            match memory.cells().len() {
                words if words <= max_words => Ok(Some(memory)),
                words if words > Memory::MAX_WORDS => Err(Error::Unsupported("a buffer of 8 GiB or more")),
                words => Err(Error::Arguments(format!(
                    "buffer {index} has {words} words, but the kernel was compiled for at most {max_words}"
                ))),
            }
        });
        let pairs = if kernel.pauses.is_empty() { 1 } else { THREADS_IN_FLIGHT / kernel.pair_threads() };
        let frame = Frame::new(&kernel.layout, pairs, uniforms, memories.collect::<Result<_, _>>()?)?;
        Ok(Self { kernel, natives, pairs, frame })
    }

    /// Runs the threads with these indices, on the calling core.
    ///
    /// # Errors
    /// [`Error::Failed`] if a check fails. Other threads may then have run in part, or not at all.
    pub fn run(&mut self, threads: Range<u32>) -> Result<(), Error> {
        let (pauses, pair_threads) = (&self.kernel.pauses, self.kernel.pair_threads());
        let mut first_threads = threads.clone().step_by(pair_threads);
        let (mut paused, mut iteration) = (vec![None; self.pairs], 0);
        loop {
            // Each idle pair takes new threads, until some of them pause.
            for (pair, progress) in paused.iter_mut().enumerate() {
                while progress.is_none()
                    && let Some(first) = first_threads.next()
                {
                    self.frame.assign_threads(pair, first, (threads.end - first).min(pair_threads as u32));
                    *progress =
                        self.enter(pair, None)?.map(|pause| Progress { iteration: iteration + 1, pause });
                }
            }
            let Some(&earliest) = paused.iter().flatten().min() else { return Ok(()) };
            iteration = earliest.iteration;

            let (call, inner_loop) = (pauses[earliest.pause].call, pauses[earliest.pause].inner_loop);
            let mut gangs = Vec::with_capacity(GANGS * self.pairs);
            for (of_pair, _) in self.frame.gangs(call).zip(&paused).filter(|(_, at)| **at == Some(earliest)) {
                gangs.extend(of_pair.filter(|gang| gang.lanes != 0));
            }
            self.natives[call.native].call_together(call.function, &mut gangs);

            for (pair, progress) in paused.iter_mut().enumerate().filter(|(_, at)| **at == Some(earliest)) {
                *progress = self.enter(pair, Some(earliest.pause))?.map(|pause| {
                    // A pair that has gone backwards has begun an iteration, unless that was of an inner
                    // loop.
                    let is_in_same_inner_loop =
                        inner_loop.is_some() && pauses[pause].inner_loop == inner_loop;
                    let has_iterated = pause <= earliest.pause && !is_in_same_inner_loop;
                    Progress { iteration: iteration + u64::from(has_iterated), pause }
                });
            }
        }
    }

    /// Runs a pair from the kernel's start, or from the pause at which it last stopped. Gives the pause at
    /// which it stops now, or `None` if its threads end.
    fn enter(&mut self, pair: usize, paused_at: Option<usize>) -> Result<Option<usize>, Error> {
        let Kernel { code, start, pauses, sites, .. } = self.kernel;
        let resume = code[paused_at.map_or(*start, |pause| pauses[pause].resume)..].as_ptr();
        let [shared, own] = self.frame.parts_of(pair).map(<[u32]>::as_mut_ptr);
        // SAFETY: `code` is an executable copy of what a `Backend` encoded for this processor, so it is an
        // `Entry` that keeps to the frame and to its `Location`s.
        // - The frame is page-aligned, has the layout that the code was written for, and is borrowed
        //   exclusively.
        // - The module was verified, so each `Location` is of a memory that exists and is of a kind that
        //   takes the access. Its offsets are clamped to the length that the frame took from the memory
        //   itself, and padding follows that.
        // - The frame borrows every memory whose address it holds, and Rust meanwhile accesses them only
        //   atomically.
        // - `run` resumes a pair only at the pause where it last stopped, so the pair's own homes hold its
        //   live values.
        let exit = unsafe { std::mem::transmute::<*const u8, Entry>(code.as_ptr())(shared, own, resume) };
        match Exit::from_word(exit) {
            Exit::Finished => Ok(None),
            Exit::Paused(pause) => Ok(Some(pause)),
            Exit::Failed(site) => Err(Error::Failed(sites[site.index()].clone())),
        }
    }
}
