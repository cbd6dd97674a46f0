//! The watertight ray-triangle test, for one triangle or for a SIMD vector of them.
//!
//! It follows Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection", 2013. The caller shears space so
//! that the ray is the z axis, in whichever way suits its memory layout. The test then asks whether the
//! triangle's projection covers the origin.

use std::ops::{Add, BitAnd, BitOr, Mul, Sub};

use raywarp_kernel::is_native;

/// A number in which the test can be computed: an `f32`, or a SIMD vector of them.
///
/// The methods' names differ from those of `f32` and of the SIMD library, so that no call is ambiguous.
pub(crate) trait Real: Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    /// The result of a comparison.
    type Bool: Copy + BitAnd<Output = Self::Bool> + BitOr<Output = Self::Bool>;

    /// `self >= other`.
    fn is_at_least(self, other: Self) -> Self::Bool;

    /// `1 / self`.
    fn reciprocal(self) -> Self;

    /// `self * factor + addend`, fused if that is quicker.
    fn times_plus(self, factor: Self, addend: Self) -> Self;
}

impl Real for f32 {
    type Bool = bool;

    #[inline]
    fn is_at_least(self, other: f32) -> bool {
        self >= other
    }

    #[inline]
    fn reciprocal(self) -> f32 {
        1.0 / self
    }

    #[inline]
    fn times_plus(self, factor: f32, addend: f32) -> f32 {
        // Unless rustc may assume the instruction, `mul_add` calls a function.
        if is_native() { self * factor + addend } else { self.mul_add(factor, addend) }
    }
}

/// The edge functions of a sheared triangle at the origin, for the edge opposite each vertex. Each is `left - right`.
#[derive(Clone, Copy)]
pub(crate) struct EdgeFunctions<R> {
    left: [R; 3],
    right: [R; 3],
}

impl<R: Real> EdgeFunctions<R> {
    /// Takes the sheared coordinates of the three vertices.
    #[inline(always)]
    pub fn new(x: [R; 3], y: [R; 3]) -> Self {
        Self { left: [x[1] * y[2], x[2] * y[0], x[0] * y[1]], right: [y[1] * x[2], y[2] * x[0], y[0] * x[1]] }
    }

    /// Whether the ray's line passes through the triangle, and if so whether none of the functions is negative.
    ///
    /// This compares the products and does not subtract them. A shader compiler may fuse a difference with
    /// either product, and two triangles would then disagree about the edge that they share.
    #[inline(always)]
    pub fn cover(&self) -> (R::Bool, R::Bool) {
        let is_positive = all_at_least(self.left, self.right);
        (is_positive | all_at_least(self.right, self.left), is_positive)
    }

    /// The values of the functions, which are the barycentric coordinates times a common factor.
    #[inline(always)]
    pub fn values(&self) -> [R; 3] {
        [self.left[0] - self.right[0], self.left[1] - self.right[1], self.left[2] - self.right[2]]
    }
}

#[inline(always)]
fn all_at_least<R: Real>(a: [R; 3], b: [R; 3]) -> R::Bool {
    a[0].is_at_least(b[0]) & a[1].is_at_least(b[1]) & a[2].is_at_least(b[2])
}

/// The factor that turns the [values](EdgeFunctions::values) of the edge functions into barycentric
/// coordinates. It is infinite for a triangle that has no area or is seen edge on.
///
/// It is a step of its own so that the CPU's traversal can do other work during the division.
#[inline(always)]
pub(crate) fn normaliser<R: Real>(values: [R; 3]) -> R {
    (values[0] + values[1] + values[2]).reciprocal()
}

/// The barycentric coordinates and the `t` of the point where the ray's line meets the triangle's plane.
/// `depths` holds the `t` of each vertex's projection onto the ray.
#[inline(always)]
pub(crate) fn locate<R: Real>(values: [R; 3], normaliser: R, depths: [R; 3]) -> ([R; 3], R) {
    let weights = [values[0] * normaliser, values[1] * normaliser, values[2] * normaliser];
    (weights, weights[0].times_plus(depths[0], weights[1].times_plus(depths[1], weights[2] * depths[2])))
}
