//! Subgroups: the threads that a device runs side by side, which can exchange values with no memory.
//!
//! Under rustc each thread is a subgroup of its own, so these functions are trivial here.

use glam::{IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Vec2, Vec3, Vec4};

use crate::Data;

/// The threads that run side by side, one in each *lane*: a warp, a wave, or a CPU's SIMD lanes.
///
/// There are from 1 to 128 lanes, depending on the device, and a kernel must be right at any number.
/// [`Workgroup::subgroup`](crate::Workgroup::subgroup) gives all the lanes, and [`Self::active`] whichever are there.
///
/// A set of lanes is a `UVec4`, in which lane `i` has bit `i % 32` of component `i / 32`.
#[derive(Clone, Copy, Debug)]
pub struct Subgroup(());

/// What a [`Subgroup`] can sum and compare: `u32`, `i32`, `f32` and their vectors, component by component.
pub trait LaneNumber: Data + Default {}

/// The [`LaneNumber`]s that have bitwise operations.
pub trait LaneBits: LaneNumber {}

macro_rules! implement {
    ($trait:ident: $($ty:ty),*) => { $(impl $trait for $ty {})* };
}

implement!(LaneNumber: u32, i32, f32, UVec2, UVec3, UVec4, IVec2, IVec3, IVec4, Vec2, Vec3, Vec4);
implement!(LaneBits: u32, i32, UVec2, UVec3, UVec4, IVec2, IVec3, IVec4);

#[allow(unused_variables)]
impl Subgroup {
    /// The lanes that happen to run together. They may be any of the launch's threads, and include this one.
    ///
    /// They stay the same from one exchange to the next unless a loop, a call of a recursive function, a `regroup` or the
    /// edge of a branch lies between. Use it to share work that each thread could do alone, such as one atomic addition
    /// for many.
    #[inline]
    pub fn active() -> Self {
        Self(())
    }

    /// The number of lanes, whether or not they take part. It is a power of two.
    #[inline]
    pub fn size(self) -> u32 {
        1
    }

    /// The thread's lane.
    #[inline]
    pub fn lane(self) -> u32 {
        0
    }

    /// Whether this is the lowest lane that takes part.
    #[inline]
    pub fn is_first(self) -> bool {
        true
    }

    /// Whether `vote` is true in any lane.
    #[inline]
    pub fn any(self, vote: bool) -> bool {
        vote
    }

    /// Whether `vote` is true in every lane that takes part.
    #[inline]
    pub fn all(self, vote: bool) -> bool {
        vote
    }

    /// The lanes in which `vote` is true.
    #[inline]
    pub fn ballot(self, vote: bool) -> UVec4 {
        UVec4::new(vote.into(), 0, 0, 0)
    }

    /// The lanes whose `key` has the same low `bits` as this one's. It takes a ballot for each bit.
    #[inline]
    pub fn matching(self, key: u32, bits: u32) -> UVec4 {
        UVec4::X
    }

    /// The number of lanes in a set.
    #[inline]
    pub fn count(self, lanes: UVec4) -> u32 {
        lanes.x & 1
    }

    /// The number of lanes in a set that are below this one.
    #[inline]
    pub fn rank(self, lanes: UVec4) -> u32 {
        0
    }

    /// The lowest lane in a set, which must not be empty.
    #[inline]
    pub fn lowest(self, lanes: UVec4) -> u32 {
        0
    }

    /// The `value` of `lane`, modulo the size. It is unspecified unless that lane takes part.
    #[inline]
    pub fn shuffle<T: Data>(self, value: T, lane: u32) -> T {
        value
    }

    /// The `value` of the lane `self.lane() ^ mask`, modulo the size.
    #[inline]
    pub fn shuffle_xor<T: Data>(self, value: T, mask: u32) -> T {
        value
    }

    /// The `value` of the lane that is `distance` below this one, or this one's if there is no such lane.
    #[inline]
    pub fn shuffle_up<T: Data>(self, value: T, distance: u32) -> T {
        value
    }

    /// The `value` of the lane that is `distance` above this one, or this one's if there is no such lane.
    #[inline]
    pub fn shuffle_down<T: Data>(self, value: T, distance: u32) -> T {
        value
    }

    /// The `value` of the lowest lane that takes part.
    #[inline]
    pub fn broadcast_first<T: Data>(self, value: T) -> T {
        value
    }

    /// The sum of the lanes' values. Integers wrap, and floats are added in any order.
    #[inline]
    pub fn sum<T: LaneNumber>(self, value: T) -> T {
        value
    }

    /// The sum of the values of the lanes below this one: an exclusive scan.
    #[inline]
    pub fn prefix_sum<T: LaneNumber>(self, value: T) -> T {
        T::default()
    }

    /// The least of the lanes' values, of which none may be NaN.
    #[inline]
    pub fn min<T: LaneNumber>(self, value: T) -> T {
        value
    }

    /// The greatest of the lanes' values, of which none may be NaN.
    #[inline]
    pub fn max<T: LaneNumber>(self, value: T) -> T {
        value
    }

    /// The bits that are set in every lane's value.
    #[inline]
    pub fn and<T: LaneBits>(self, value: T) -> T {
        value
    }

    /// The bits that are set in any lane's value.
    #[inline]
    pub fn or<T: LaneBits>(self, value: T) -> T {
        value
    }

    /// The exclusive or of the lanes' values.
    #[inline]
    pub fn xor<T: LaneBits>(self, value: T) -> T {
        value
    }
}
