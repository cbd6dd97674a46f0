//! A per-thread stack.

use std::mem::MaybeUninit;

/// A stack of at most `N` values in the thread's own memory. Creating one costs nothing.
pub struct Stack<T, const N: usize> {
    items: [MaybeUninit<T>; N],
    /// The first `len` items are initialised.
    len: usize,
}

impl<T: Copy, const N: usize> Stack<T, N> {
    /// An empty stack.
    #[inline]
    pub fn new() -> Self {
        Self { items: [const { MaybeUninit::uninit() }; N], len: 0 }
    }

    /// Adds `value` on top.
    ///
    /// # Panics
    /// If the stack is full. On every device the launch then fails, naming the line of the call.
    #[inline]
    #[track_caller]
    pub fn push(&mut self, value: T) {
        assert!(self.len < N, "the stack is full");
        self.items[self.len].write(value);
        self.len += 1;
    }

    /// Removes the top value.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: `push` wrote every item below the old length, which is at most `N`.
        Some(unsafe { self.items.get_unchecked(self.len).assume_init() })
    }

    /// The number of values held.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the stack holds nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Removes every value.
    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }
}

impl<T: Copy, const N: usize> Default for Stack<T, N> {
    fn default() -> Self {
        Self::new()
    }
}
