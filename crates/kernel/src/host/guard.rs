//! Stops a native thread that has recursed too deeply, or whose launch was cancelled.
//!
//! The macros put a call to [`enter`] at the start of each `#[unbounded]` function, and one to [`poll`] in its
//! loops. Both do nothing outside [`Watch::run`].

use std::cell::{Cell, RefCell};
use std::panic::{Location, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// How many watches are cancelled. While none is, a poll is one load.
static CANCELLED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// The lowest address that the stack may reach.
    static FLOOR: Cell<usize> = const { Cell::new(0) };
    static STACK_LIMIT: Cell<usize> = const { Cell::new(0) };
    static WATCH: RefCell<Option<Arc<Watch>>> = const { RefCell::new(None) };
}

/// The payload with which a thread unwinds.
#[derive(Debug)]
pub enum Stop {
    /// The thread's launch was cancelled.
    Cancelled,
    /// The function with this name, at this place, found the stack full.
    Overflow(&'static str, &'static Location<'static>),
}

/// Watches over the threads of one launch.
#[derive(Debug, Default)]
pub struct Watch {
    cancelled: AtomicBool,
}

impl Watch {
    /// Runs `work`, which must not unwind, with `stack_bytes` of this thread's stack for it.
    pub fn run<T>(self: &Arc<Self>, stack_bytes: usize, work: impl FnOnce() -> T) -> T {
        let outer = (STACK_LIMIT.replace(stack_bytes), WATCH.replace(Some(self.clone())));
        let result = with_floor(stack_top().saturating_sub(stack_bytes), work);
        STACK_LIMIT.set(outer.0);
        WATCH.set(outer.1);
        result
    }

    /// Makes the threads stop at their next poll.
    pub fn cancel(&self) {
        if !self.cancelled.swap(true, Relaxed) {
            CANCELLED.fetch_add(1, Relaxed);
        }
    }

    /// The flag that [`Self::cancel`] sets.
    pub fn flag(&self) -> &AtomicBool {
        &self.cancelled
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        CANCELLED.fetch_sub(usize::from(*self.cancelled.get_mut()), Relaxed);
    }
}

/// The bytes of stack that the running launch allows a thread.
pub(crate) fn stack_limit() -> usize {
    STACK_LIMIT.get()
}

/// Runs `work` on another stack, which it may fill down to the address `floor`.
#[inline]
pub(crate) fn with_floor<T>(floor: usize, work: impl FnOnce() -> T) -> T {
    /// Puts the outer floor back, also if `work` unwinds.
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            FLOOR.set(self.0);
        }
    }
    let _outer = Restore(FLOOR.replace(floor));
    work()
}

/// The address of the top of the stack. Stacks grow downwards on every platform on which Rust's standard library has
/// threads.
#[inline(always)]
fn stack_top() -> usize {
    let marker = std::mem::MaybeUninit::<u8>::uninit();
    marker.as_ptr().addr()
}

/// Unwinds if the stack is full, or the launch is cancelled.
#[inline(always)]
#[track_caller]
pub fn enter(function: &'static str) {
    #[cold]
    #[track_caller]
    fn overflow(function: &'static str) -> ! {
        resume_unwind(Box::new(Stop::Overflow(function, Location::caller())))
    }
    if stack_top() < FLOOR.get() {
        overflow(function);
    }
    poll();
}

/// Unwinds if the launch is cancelled.
#[inline(always)]
pub fn poll() {
    #[cold]
    fn look() {
        if WATCH.with_borrow(|watch| watch.as_ref().is_some_and(|watch| watch.cancelled.load(Relaxed))) {
            resume_unwind(Box::new(Stop::Cancelled));
        }
    }
    if CANCELLED.load(Relaxed) != 0 {
        look();
    }
}
