//! The parts of light transport that all integrators share: a random walk, its vertices, and shadow rays.

mod adjoint;
mod roulette;
mod shadow;
mod vertex;
mod walk;

pub(super) use adjoint::AdjointVertex;
pub(super) use roulette::Roulette;
pub use shadow::ShadowRay;
pub(super) use shadow::{Passage, transmittance};
pub use vertex::{Crossing, Site, SurfaceVertex, Vertex};
pub use walk::Walk;

/// The weight, by the balance heuristic, of a sample that was drawn with the positive density `used` and could also have been
/// drawn with `other`. It is smoother than the [`power_heuristic`], which suits stratified samples.
#[inline]
pub(crate) fn balance_heuristic(used: f32, other: f32) -> f32 {
    let used = used.min(1e36);
    used / (used + other.min(1e36)).max(1e-36)
}

/// The weight, in multiple importance sampling (MIS), of a sample that was drawn with the positive density `used` and could
/// also have been drawn with `other` (Veach and Guibas, "Optimally Combining Sampling Techniques", 1995).
#[inline]
#[expect(clippy::manual_clamp, reason = "`clamp` spends instructions on NaN, which `used` never is")]
pub fn power_heuristic(used: f32, other: f32) -> f32 {
    // Within these bounds the squares neither overflow nor vanish.
    let (used, other) = (used.min(1e18).max(1e-18), other.min(1e18));
    used * used / (used * used + other * other)
}
