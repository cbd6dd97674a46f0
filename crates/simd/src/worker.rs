//! Running a kernel's machine code on one core.

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use raywarp_compiler::ir::Site;
use raywarp_kernel::GangFunctions;

use crate::abi::{Entry, Exit};
use crate::backend::Pause;
use crate::frame::{Bound, Frame};
use crate::kernel::Binding;
use crate::vector::{NativeCall, Wait};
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
    /// Where each of the pairs of gangs that take turns has paused, unless it has no threads.
    paused: Vec<Option<Progress>>,
    cancelled: &'a AtomicBool,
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
        let wanted_natives = kernel.pauses.iter().fold(natives.len(), |wanted, pause| match pause.wait {
            Wait::Native(call) => wanted.max(call.native + 1),
            Wait::Barrier(_) => wanted,
        });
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
            let (bound, max_words) = match binding {
                Binding::Buffer { max_words } => (Bound::Shared(buffers[index]), *max_words),
                Binding::Constant(memory) => (Bound::Shared(memory), usize::MAX),
                Binding::Workgroup { words } => (Bound::Workgroup(Memory::zeroed(*words)?), usize::MAX),
                Binding::Private => (Bound::Private, 0),
            };
            match bound.memory().map_or(0, |memory| memory.cells().len()) {
                words if words > Memory::MAX_WORDS => Err(Error::Unsupported("a buffer of 8 GiB or more")),
                words if words > max_words => Err(Error::Arguments(format!(
                    "buffer {index} has {words} words, but the kernel was compiled for at most {max_words}"
                ))),
                _ => Ok(bound),
            }
        });
        let in_flight = kernel.workgroup_size.map_or(THREADS_IN_FLIGHT, |size| size as usize);
        let pairs = if kernel.pauses.is_empty() { 1 } else { in_flight.div_ceil(kernel.pair_threads()) };
        let frame = Frame::new(&kernel.layout, pairs, uniforms, memories.collect::<Result<_, _>>()?)?;
        static NEVER: AtomicBool = AtomicBool::new(false);
        Ok(Self { kernel, natives, paused: vec![None; pairs], cancelled: &NEVER, frame })
    }

    /// Stops the threads at the next iteration of a loop once `cancelled` is set.
    pub fn watched(self, cancelled: &'a AtomicBool) -> Self {
        Self { cancelled, ..self }
    }

    /// Runs the threads with these indices, on the calling core. If the kernel has workgroups, the first of
    /// them starts with the first thread.
    ///
    /// # Errors
    /// [`Error::Failed`] or [`Error::Cancelled`]. Other threads may then have run in part, or not at all.
    pub fn run(&mut self, threads: Range<u32>) -> Result<(), Error> {
        let size = self.kernel.workgroup_size.unwrap_or(u32::MAX);
        let mut firsts = threads.clone().step_by(size as usize);
        firsts.try_for_each(|first| self.run_together(first..threads.end.min(first.saturating_add(size))))
    }

    /// Runs one workgroup, or any threads of a kernel that has no workgroups.
    fn run_together(&mut self, threads: Range<u32>) -> Result<(), Error> {
        let (pauses, pair_threads) = (&self.kernel.pauses, self.kernel.pair_threads());
        let (mut first_threads, mut iteration) = (threads.clone().step_by(pair_threads), 0);
        self.paused.fill(None);
        loop {
            // Each idle pair takes new threads, until some of them pause.
            for pair in 0..self.paused.len() {
                while self.paused[pair].is_none()
                    && let Some(first) = first_threads.next()
                {
                    self.frame.assign_threads(pair, first, (threads.end - first).min(pair_threads as u32));
                    self.paused[pair] =
                        self.advance(pair, None)?.map(|pause| Progress { iteration: iteration + 1, pause });
                }
            }
            // The pairs at a barrier go on last, since they wait for all the others.
            let order = |at: &&Progress| (matches!(pauses[at.pause].wait, Wait::Barrier(_)), **at);
            let Some(&earliest) = self.paused.iter().flatten().min_by_key(order) else { return Ok(()) };
            iteration = earliest.iteration;
            let Pause { wait, inner_loop, .. } = pauses[earliest.pause];
            match wait {
                Wait::Native(call) => self.call_native(call, earliest),
                Wait::Barrier(site) if self.gather_at_barrier(earliest) < threads.len() => {
                    let site = self.kernel.sites[site.index()].clone();
                    return Err(Error::Failed(Site { message: Site::PARTIAL_BARRIER.to_owned(), ..site }));
                }
                Wait::Barrier(_) => {}
            }

            for pair in 0..self.paused.len() {
                if self.paused[pair] != Some(earliest) {
                    continue;
                }
                self.paused[pair] = self.advance(pair, Some(earliest.pause))?.map(|pause| {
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

    /// Makes the native call of all the pairs that wait `at` one place.
    fn call_native(&mut self, call: NativeCall, at: Progress) {
        let mut gangs = self.frame.gangs(call, self.paused.iter().map(|own| *own == Some(at)));
        self.natives[call.native].call_together(call.function, &mut gangs);
    }

    /// Gives the same progress to every pair at the barrier of `at`, and counts their waiting threads.
    fn gather_at_barrier(&mut self, at: Progress) -> usize {
        let mut threads = 0;
        for (pair, progress) in self.paused.iter_mut().enumerate() {
            if progress.is_some_and(|progress| progress.pause == at.pause) {
                *progress = Some(at);
                threads += self.frame.waiting_threads(pair) as usize;
            }
        }
        threads
    }

    /// Like [`Self::enter`], but it passes the barriers at which none of the pair's threads is active.
    fn advance(&mut self, pair: usize, paused_at: Option<usize>) -> Result<Option<usize>, Error> {
        let mut paused_at = self.enter(pair, paused_at)?;
        while paused_at.is_some_and(|pause| matches!(self.kernel.pauses[pause].wait, Wait::Barrier(_)))
            && self.frame.waiting_threads(pair) == 0
        {
            paused_at = self.enter(pair, paused_at)?;
        }
        Ok(paused_at)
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
        // - The frame borrows or owns every memory whose address it holds, and Rust meanwhile accesses them only
        //   atomically.
        // - A pair is resumed only at the pause where it last stopped, so the pair's own homes hold its
        //   live values.
        let exit = unsafe {
            std::mem::transmute::<*const u8, Entry>(code.as_ptr())(shared, own, resume, self.cancelled)
        };
        match Exit::from_word(exit) {
            Exit::Finished => Ok(None),
            Exit::Paused(pause) => Ok(Some(pause)),
            Exit::Cancelled => Err(Error::Cancelled),
            Exit::Failed(site) => Err(Error::Failed(sites[site.index()].clone())),
        }
    }
}
