//! The operators by which values are reduced and scanned.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::{Data, Linkable};

use crate::KERNELS;

/// An associative way to combine two values. Its type derives `Linkable`, and its code is kernel code.
pub trait Operator<T>: Linkable {
    /// Whether the order of the operands does not matter, which makes a reduction faster.
    const COMMUTES: bool = false;

    /// The value that changes no other.
    fn identity(&self) -> T;

    /// Combines two values, of which `earlier` comes first.
    fn combine(&self, earlier: T, later: T) -> T;
}

/// Adds. Integers wrap. Floats are added in an order that depends only on the device and on the number of values.
#[derive(Clone, Copy, Data, Debug, Linkable)]
pub struct Sum;

/// Takes the least value, in each component of a vector.
#[derive(Clone, Copy, Data, Debug, Linkable)]
pub struct Min;

/// Takes the greatest value, in each component of a vector.
#[derive(Clone, Copy, Data, Debug, Linkable)]
pub struct Max;

impl<T: Number> Operator<T> for Sum {
    const COMMUTES: bool = true;

    #[inline]
    fn identity(&self) -> T {
        T::LIMITS[1]
    }

    #[inline]
    fn combine(&self, earlier: T, later: T) -> T {
        earlier.combinations(later)[0]
    }
}

impl<T: Number> Operator<T> for Min {
    const COMMUTES: bool = true;

    #[inline]
    fn identity(&self) -> T {
        T::LIMITS[2]
    }

    #[inline]
    fn combine(&self, earlier: T, later: T) -> T {
        earlier.combinations(later)[1]
    }
}

impl<T: Number> Operator<T> for Max {
    const COMMUTES: bool = true;

    #[inline]
    fn identity(&self) -> T {
        T::LIMITS[0]
    }

    #[inline]
    fn combine(&self, earlier: T, later: T) -> T {
        earlier.combinations(later)[2]
    }
}

/// A type that [`Sum`], [`Min`] and [`Max`] work on.
pub trait Number: Data {
    /// The least value, zero, and the greatest value.
    const LIMITS: [Self; 3];

    /// The sum, the minimum and the maximum. Only the one that is used is computed.
    fn combinations(self, other: Self) -> [Self; 3];
}

impl Number for u32 {
    const LIMITS: [Self; 3] = [Self::MIN, 0, Self::MAX];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self.wrapping_add(other), self.min(other), self.max(other)]
    }
}

impl Number for i32 {
    const LIMITS: [Self; 3] = [Self::MIN, 0, Self::MAX];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self.wrapping_add(other), self.min(other), self.max(other)]
    }
}

impl Number for u64 {
    const LIMITS: [Self; 3] = [Self::MIN, 0, Self::MAX];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self.wrapping_add(other), self.min(other), self.max(other)]
    }
}

impl Number for i64 {
    const LIMITS: [Self; 3] = [Self::MIN, 0, Self::MAX];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self.wrapping_add(other), self.min(other), self.max(other)]
    }
}

impl Number for f32 {
    const LIMITS: [Self; 3] = [Self::NEG_INFINITY, 0.0, Self::INFINITY];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self + other, self.min(other), self.max(other)]
    }
}

impl Number for f64 {
    const LIMITS: [Self; 3] = [Self::NEG_INFINITY, 0.0, Self::INFINITY];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self + other, self.min(other), self.max(other)]
    }
}

impl Number for Vec2 {
    const LIMITS: [Self; 3] = [Self::NEG_INFINITY, Self::ZERO, Self::INFINITY];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self + other, self.min(other), self.max(other)]
    }
}

impl Number for Vec3 {
    const LIMITS: [Self; 3] = [Self::NEG_INFINITY, Self::ZERO, Self::INFINITY];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self + other, self.min(other), self.max(other)]
    }
}

impl Number for Vec4 {
    const LIMITS: [Self; 3] = [Self::NEG_INFINITY, Self::ZERO, Self::INFINITY];

    #[inline]
    fn combinations(self, other: Self) -> [Self; 3] {
        [self + other, self.min(other), self.max(other)]
    }
}
