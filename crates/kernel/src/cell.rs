//! Cells: the values that several threads may write at once.

use std::any::TypeId;
use std::cell::UnsafeCell;
use std::fmt::{self, Debug, Formatter};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{self, Relaxed};
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};

use glam::{IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Vec2, Vec3, Vec4};

use crate::Data;

/// A value that threads share: an atomic or a [`SyncCell`]. For a parameter `&[C]` the host passes a
/// `&mut Buffer<C::Value>`.
pub trait Cell: Sized + 'static {
    /// What it holds.
    type Value: Data;

    /// Views values as cells.
    fn share(values: &mut [Self::Value]) -> &[Self];
}

/// What [workgroup memory](crate::Workgroup::shared) may be: a [`Cell`], or an array of such.
pub trait Cells: 'static {
    /// Cells whose words are all zero.
    fn zeroed() -> Self;
}

impl<C: Cells, const N: usize> Cells for [C; N] {
    fn zeroed() -> Self {
        std::array::from_fn(|_| C::zeroed())
    }
}

macro_rules! atomics {
    ($($atomic:ty: $value:ty),*) => {$(
        impl Cell for $atomic {
            type Value = $value;

            fn share(values: &mut [$value]) -> &[Self] {
                if values.is_empty() {
                    return &[];
                }
                // Only some 32-bit processors align a `u64` less strictly than its atomic.
                assert!(values.as_ptr().cast::<Self>().is_aligned(), "the buffer is not aligned for atomics");
                // SAFETY: the atomic has the size and bit validity of its value, the alignment was checked, and the
                // exclusive borrow keeps every non-atomic access away for as long as the cells live.
                unsafe { &*(std::ptr::from_mut(values) as *const [Self]) }
            }
        }

        impl Cells for $atomic {
            fn zeroed() -> Self {
                Self::default()
            }
        }
    )*};
}

atomics!(AtomicU32: u32, AtomicI32: i32, AtomicU64: u64, AtomicI64: i64, AtomicF32: f32);

/// An `f32` that threads share.
///
/// Additions happen in no fixed order, so a sum's rounding differs from run to run. Sum integers where it must not.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct AtomicF32(AtomicU32);

impl AtomicF32 {
    /// A cell that holds `value`.
    pub const fn new(value: f32) -> Self {
        Self(AtomicU32::new(value.to_bits()))
    }

    /// Reads the value.
    #[inline]
    pub fn load(&self, order: Ordering) -> f32 {
        f32::from_bits(self.0.load(order))
    }

    /// Writes the value.
    #[inline]
    pub fn store(&self, value: f32, order: Ordering) {
        self.0.store(value.to_bits(), order);
    }

    /// Writes the value, and returns the old one.
    #[inline]
    pub fn swap(&self, value: f32, order: Ordering) -> f32 {
        f32::from_bits(self.0.swap(value.to_bits(), order))
    }

    /// Adds to the value, and returns the old one.
    #[inline]
    pub fn fetch_add(&self, value: f32, order: Ordering) -> f32 {
        self.update(order, |old| old + value)
    }

    /// Subtracts from the value, and returns the old one.
    #[inline]
    pub fn fetch_sub(&self, value: f32, order: Ordering) -> f32 {
        self.update(order, |old| old - value)
    }

    /// Lowers the value to `value`, as `f32::min` does, and returns the old one.
    #[inline]
    pub fn fetch_min(&self, value: f32, order: Ordering) -> f32 {
        self.update(order, |old| old.min(value))
    }

    /// Raises the value to `value`, as `f32::max` does, and returns the old one.
    #[inline]
    pub fn fetch_max(&self, value: f32, order: Ordering) -> f32 {
        self.update(order, |old| old.max(value))
    }

    #[inline]
    fn update(&self, order: Ordering, change: impl Fn(f32) -> f32) -> f32 {
        f32::from_bits(self.0.update(order, Relaxed, |old| change(f32::from_bits(old)).to_bits()))
    }
}

/// Adds `value` to `cell`, and says whether that made it wrap around.
///
/// Unlike the old value that `fetch_add` returns, this can be had on a GPU with no 64-bit atomics. There, another
/// addition that is under way may report the wrap in this one's place. It is reported once, so it can carry into a
/// further cell.
#[inline]
pub fn add_with_carry(cell: &AtomicU64, value: u64) -> bool {
    cell.fetch_add(value, Relaxed).overflowing_add(value).1
}

/// Makes other threads see this thread's earlier writes to cells before its later ones, and likewise orders its reads.
#[inline]
pub fn fence() {
    std::sync::atomic::fence(Ordering::SeqCst);
}

/// A value of any [`Data`] type that any thread may read or write. A `&[SyncCell<T>]` parameter lets threads scatter.
///
/// If threads write one cell at once, or one reads while another writes, each 32-bit word of the outcome comes from one
/// of the writes. That may be a value that nobody wrote, but it is never undefined behaviour.
#[repr(transparent)]
pub struct SyncCell<T>(UnsafeCell<T>);

// SAFETY: every access to the value is either atomic, word by word, or made under the cell's lock. Which of the two
// depends on the type alone.
unsafe impl<T: Data> Sync for SyncCell<T> {}

impl<T: Data> SyncCell<T> {
    /// A cell that holds `value`.
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    /// Reads the value.
    #[inline]
    pub fn get(&self) -> T {
        let Some(words) = self.words() else {
            let _held = self.lock();
            // SAFETY: the lock keeps every other access away.
            return unsafe { *self.0.get() };
        };
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: the value is as many aligned words as the cell, all are written, and any words are a valid value.
        unsafe {
            for (position, word) in words.iter().enumerate() {
                value.as_mut_ptr().cast::<u32>().add(position).write(word.load(Relaxed));
            }
            value.assume_init()
        }
    }

    /// Writes the value.
    #[inline]
    pub fn set(&self, value: T) {
        let Some(words) = self.words() else {
            let _held = self.lock();
            // SAFETY: the lock keeps every other access away.
            return unsafe { *self.0.get() = value };
        };
        for (position, word) in words.iter().enumerate() {
            // SAFETY: the value is as many aligned words as the cell, with no padding.
            word.store(unsafe { (&raw const value).cast::<u32>().add(position).read() }, Relaxed);
        }
    }

    /// The cell as atomics, if its type is nothing but words, of which any are valid.
    #[inline(always)]
    fn words(&self) -> Option<&[AtomicU32]> {
        macro_rules! is_any {
            ($($ty:ty),*) => { $(TypeId::of::<T>() == TypeId::of::<$ty>())||* };
        }
        let is_plain =
            is_any!(u32, i32, f32, u64, i64, f64, Vec2, Vec3, Vec4, UVec2, UVec3, UVec4, IVec2, IVec3, IVec4);
        // SAFETY: each of these types is aligned to a word and has no padding, and the `UnsafeCell` allows writes.
        is_plain.then(|| unsafe { std::slice::from_raw_parts(self.0.get().cast(), size_of::<T>() / 4) })
    }

    /// Takes the one of a fixed set of locks that guards this cell. Neighbours share one, so that a core which works
    /// along an array keeps the lock in its cache.
    fn lock(&self) -> MutexGuard<'static, ()> {
        #[repr(align(128))]
        struct Lock(Mutex<()>);
        static LOCKS: [Lock; 1021] = [const { Lock(Mutex::new(())) }; _];
        LOCKS[self.0.get().addr() / 512 % LOCKS.len()].0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Data> Cell for SyncCell<T> {
    type Value = T;

    fn share(values: &mut [T]) -> &[Self] {
        // SAFETY: the cell has the layout of its value, and the exclusive borrow keeps every other access away for as
        // long as the cells live.
        unsafe { &*(std::ptr::from_mut(values) as *const [Self]) }
    }
}

impl<T: Data> Cells for SyncCell<T> {
    #[inline]
    fn zeroed() -> Self {
        const ZEROS: [u32; 64] = [0; _];
        Self::new(if T::WORDS <= ZEROS.len() { T::decode(&ZEROS) } else { T::decode(&vec![0; T::WORDS]) })
    }
}

impl<T: Data + Debug> Debug for SyncCell<T> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        formatter.debug_tuple("SyncCell").field(&self.get()).finish()
    }
}
