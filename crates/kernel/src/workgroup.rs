//! Workgroups: runs of consecutive threads that share memory and meet at barriers.
//!
//! Under rustc, the threads of a workgroup are coroutines on one core, which take turns from barrier to barrier.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::host::guard;
use crate::{Cells, Subgroup};

/// A thread's recursion may take this fraction of the launch's limit, since a core holds a whole workgroup's stacks.
const STACK_SHARE: usize = 64;
/// A stack has this many bytes more, for the frames that follow the last check of the depth.
const STACK_MARGIN: usize = 2 << 20;

/// Where a barrier or a workgroup memory stands in the source.
type Site = &'static Location<'static>;

/// The thread's workgroup: `N` consecutive threads, of which the first has an index that is a multiple of `N`.
///
/// A kernel that takes a `&Workgroup<N>` must be launched in whole workgroups. The host passes nothing for it.
/// Every GPU allows 256 threads and 16 KiB of memory.
pub struct Workgroup<'a, const N: usize> {
    thread: u32,
    memories: &'a Memories,
    /// Pauses the thread at a barrier, and then says whether all others came too. A lone thread has none.
    yielder: Option<&'a Yielder<bool, Site>>,
}

/// A list that can grow while its items are borrowed.
#[derive(Default)]
struct Memories(OnceCell<Box<Entry>>);

/// One memory, with the call that declares it, and the memories after it.
type Entry = (Site, Box<dyn Any>, Memories);

/// A thread that pauses at each barrier.
type Thread<'a> = Coroutine<bool, Site, (), &'a mut DefaultStack>;

impl<const N: usize> Workgroup<'_, N> {
    /// The workgroup's number in the launch.
    #[inline]
    pub fn index(&self) -> u32 {
        self.thread / N as u32
    }

    /// The thread's number in the workgroup.
    #[inline]
    pub fn local_index(&self) -> u32 {
        self.thread % N as u32
    }

    /// Waits until every thread of the workgroup is here. Each then reads what the others have written to cells.
    ///
    /// # Panics
    /// If some threads end, or reach another barrier, instead. That fails the launch on the CPU. A GPU cannot tell.
    #[track_caller]
    #[inline]
    pub fn barrier(&self) {
        let site = Location::caller();
        let all_came = self.yielder.is_none_or(|yielder| yielder.suspend(site));
        assert!(all_came, "only some threads of the workgroup reached this barrier");
    }

    /// Memory that the workgroup's threads share, such as `[SyncCell<f32>; 256]`. It is zero when the workgroup starts.
    ///
    /// Like a `static`, it belongs to this place in the source: every call from here, with this type, gives the same
    /// memory.
    #[track_caller]
    pub fn shared<C: Cells>(&self) -> &C {
        let (site, mut list) = (Location::caller(), self.memories);
        loop {
            let (known, memory, rest) =
                &**list.0.get_or_init(|| Box::new((site, Box::new(C::zeroed()), Memories::default())));
            match memory.downcast_ref() {
                Some(memory) if *known == site => return memory,
                _ => list = rest,
            }
        }
    }

    /// Like [`Self::shared`], but each cell is unspecified until it is written. That saves the time to clear them.
    #[track_caller]
    pub fn scratch<C: Cells>(&self) -> &C {
        self.shared()
    }

    /// The thread's whole subgroup. The workgroup's threads fill its subgroups in order.
    ///
    /// All threads of the subgroup must make each exchange through it together, or the launch fails. `N` must be a power
    /// of two or a multiple of 128, so that no subgroup is partly empty.
    #[inline]
    pub fn subgroup(&self) -> Subgroup {
        const {
            assert!(
                N.is_power_of_two() || N.is_multiple_of(128),
                "subgroups need a workgroup of 2ⁿ or 128n threads"
            )
        };
        Subgroup::active()
    }
}

thread_local! {
    /// The bytes in each of this core's spare stacks, and those stacks.
    static STACKS: RefCell<(usize, Vec<DefaultStack>)> = const { RefCell::new((0, Vec::new())) };
}

/// Runs whole workgroups. `thread` makes the code of the thread with an index, and is called for each in order.
#[inline]
pub fn run_workgroups<const N: usize, F: FnOnce(&Workgroup<N>)>(
    threads: Range<u32>,
    mut thread: impl FnMut(u32) -> F,
) {
    const { assert!(N > 0 && N <= 1024, "a workgroup has from 1 to 1024 threads") };
    if N == 1 {
        let alone = |index| {
            thread(index)(&Workgroup { thread: index, memories: &Memories::default(), yielder: None })
        };
        return threads.for_each(alone);
    }
    let stack_bytes = guard::stack_limit() / STACK_SHARE + STACK_MARGIN;
    let (bytes, spare) = STACKS.take();
    let mut stacks = if bytes == stack_bytes { spare } else { Vec::new() };
    while stacks.len() < N {
        stacks
            .push(DefaultStack::new(stack_bytes).expect("there is no memory for the stacks of a workgroup"));
    }
    for first in threads.step_by(N) {
        let memories = &Memories::default();
        let mut coroutines = Vec::from_iter(stacks.iter_mut().zip(first..).take(N).map(|(stack, index)| {
            let (floor, body) = (stack.limit().get() + STACK_MARGIN, thread(index));
            let body = move |yielder: &Yielder<_, _>, _| {
                body(&Workgroup { thread: index, memories, yielder: Some(yielder) })
            };
            // SAFETY: the coroutine is dropped at the end of this iteration, before anything that its body borrows.
            (floor, unsafe { Coroutine::with_stack_unchecked(stack, body) })
        }));
        // The other threads unwind when they are dropped, which must not happen in the midst of this thread's unwinding.
        let outcome = catch_unwind(AssertUnwindSafe(|| take_turns(&mut coroutines)));
        drop(coroutines);
        outcome.unwrap_or_else(|panic| resume_unwind(panic));
    }
    STACKS.set((stack_bytes, stacks));
}

/// Runs threads to their end. Each comes with the lowest address that its recursion may reach.
fn take_turns(threads: &mut [(usize, Thread)]) {
    let count = threads.len();
    let mut resume = |thread: usize, all_came| {
        let (floor, coroutine) = &mut threads[thread];
        match guard::with_floor(*floor, || coroutine.resume(all_came)) {
            CoroutineResult::Yield(site) => Some(site),
            CoroutineResult::Return(()) => None,
        }
    };
    loop {
        let first = resume(0, true);
        for thread in 1..count {
            if resume(thread, true) != first {
                // One of the two waits at a barrier, and panics there.
                resume(if first.is_some() { 0 } else { thread }, false);
            }
        }
        if first.is_none() {
            return;
        }
    }
}
