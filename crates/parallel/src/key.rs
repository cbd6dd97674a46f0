//! The keys that can be sorted.

use raywarp_kernel::{Data, Linkable};

const SIGN: u32 = 1 << 31;

/// A value that is sorted by an unsigned number which it stands for. Floats are ordered as `total_cmp` does.
///
/// Implement it, in kernel code, to sort a struct by one of its fields.
pub trait Key: Data + Linkable {
    /// The bits of that number, at most 64. A sort takes a pass for every 8, so fewer are faster.
    const BITS: u32;

    /// The number.
    fn order(self) -> u64;
}

impl Key for u32 {
    const BITS: u32 = 32;

    #[inline]
    fn order(self) -> u64 {
        u64::from(self)
    }
}

impl Key for i32 {
    const BITS: u32 = 32;

    #[inline]
    fn order(self) -> u64 {
        u64::from(self as u32 ^ SIGN)
    }
}

impl Key for f32 {
    const BITS: u32 = 32;

    #[inline]
    fn order(self) -> u64 {
        let bits = self.to_bits();
        u64::from(bits ^ ((bits as i32 >> 31) as u32 | SIGN))
    }
}

impl Key for u64 {
    const BITS: u32 = 64;

    #[inline]
    fn order(self) -> u64 {
        self
    }
}

impl Key for i64 {
    const BITS: u32 = 64;

    #[inline]
    fn order(self) -> u64 {
        self as u64 ^ 1 << 63
    }
}

impl Key for f64 {
    const BITS: u32 = 64;

    #[inline]
    fn order(self) -> u64 {
        let bits = self.to_bits();
        bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
    }
}
