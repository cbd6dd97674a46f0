// Atomics, and the other cells that threads share.

/// The one ordering that every device has.
enum Ordering { Relaxed }

#[intrinsic] fn fence() {}

#[each($A $T: AtomicU32 u32, AtomicI32 i32, AtomicF32 f32, AtomicU64 u64, AtomicI64 i64)]
struct $A($T);

#[intrinsic] fn atomic_load<A, T>(cell: &A) -> T {}
#[each($O: swap|add|sub|and|or|xor|min|max|carry)]
#[intrinsic] fn atomic_$O<A, T>(cell: &A, value: T) -> T {}
#[intrinsic] fn atomic_compare_swap<A, T>(cell: &A, expected: T, value: T) -> T {}

#[each($A $T: AtomicU32 u32, AtomicI32 i32, AtomicF32 f32, AtomicU64 u64, AtomicI64 i64)]
impl $A {
    fn load(&self, _: Ordering) -> $T { atomic_load(self) }
    fn store(&self, value: $T, _: Ordering) { atomic_swap(self, value); }
    fn swap(&self, value: $T, _: Ordering) -> $T { atomic_swap(self, value) }
    #[each($O: add|sub|min|max)]
    fn fetch_$O(&self, value: $T, _: Ordering) -> $T { atomic_$O(self, value) }
}

#[each($A $T: AtomicU32 u32, AtomicI32 i32, AtomicU64 u64, AtomicI64 i64)]
impl $A {
    #[each($O: and|or|xor)]
    fn fetch_$O(&self, value: $T, _: Ordering) -> $T { atomic_$O(self, value) }
    #[each($W: _|_weak)]
    fn compare_exchange$W(&self, expected: $T, value: $T, _: Ordering, _: Ordering) -> Result<$T, $T> {
        let old = atomic_compare_swap(self, expected, value);
        if old == expected { Ok(old) } else { Err(old) }
    }
    #[each($U: fetch_update|try_update)]
    fn $U(&self, _: Ordering, _: Ordering, mut change: impl FnMut($T) -> Option<$T>) -> Result<$T, $T> {
        let mut old: $T = atomic_load(self);
        loop {
            let Some(new) = change(old) else { return Err(old) };
            let seen = atomic_compare_swap(self, old, new);
            if seen == old { return Ok(old); }
            old = seen;
        }
    }
    fn update(&self, set: Ordering, fetch: Ordering, mut change: impl FnMut($T) -> $T) -> $T {
        match self.try_update(set, fetch, |old| Some(change(old))) { Ok(old) | Err(old) => old }
    }
}

fn add_with_carry(cell: &AtomicU64, value: u64) -> bool { atomic_carry(cell, value) as u32 != 0 }

struct SyncCell<T>(T);

#[intrinsic] fn read_cell<T>(cell: &SyncCell<T>) -> T {}
#[intrinsic] fn write_cell<T>(cell: &SyncCell<T>, value: T) {}

impl<T> SyncCell<T> {
    fn get(&self) -> T { read_cell(self) }
    fn set(&self, value: T) { write_cell(self, value) }
}

// They stand only in bounds, which rustc has checked.
trait Cell { type Value; } trait Cells {} trait LaneNumber {} trait LaneBits {}
