//! Lobes: the parts of which BSDFs are made.
//!
//! A lobe works in a local frame whose z axis is the shading normal on the viewer's side, so `to_viewer.z` is positive.
//! `to_viewer` points back along the path and `to_light` to where it goes on, even if the path started at a light.

mod coat;
mod diffuse;
pub mod fresnel;
mod microfacet;
mod mix;
mod specular;

use glam::{Vec2, Vec3};

pub use self::coat::CoatLobe;
pub(super) use self::coat::{bend, sample_gtr1};
pub use self::diffuse::{DiffuseColor, DiffuseLobe};
pub use self::fresnel::Fresnel;
pub use self::microfacet::Microfacets;
pub use self::mix::Mix;
pub use self::specular::SpecularLobe;
use crate::kernels::color::Color;

/// A BSDF or a part of one, at one point.
pub trait Lobe {
    /// Both [`Self::eval`] and [`Self::pdf`], which share most of their work.
    fn evaluate(&self, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Evaluation;

    /// Draws a direction from uniform numbers in `[0, 1)`: `u` makes any discrete choice, and `uv` picks the direction.
    /// `None` means that the light is absorbed.
    fn sample(&self, to_viewer: Vec3, u: f32, uv: Vec2, mode: TransportMode) -> Option<BsdfSample>;

    /// The BSDF times the cosine at the light. A delta lobe is black here.
    #[inline]
    fn eval(&self, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Color {
        self.evaluate(to_viewer, to_light, mode).value
    }

    /// The density, by solid angle, with which [`Self::sample`] gives `to_light`. It is 0 for a delta lobe.
    #[inline]
    fn pdf(&self, to_viewer: Vec3, to_light: Vec3) -> f32 {
        self.evaluate(to_viewer, to_light, TransportMode::Radiance).pdf
    }
}

/// The quantity that a path carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransportMode {
    /// The path starts at the camera, and gathers radiance. Refraction scales that by `1 / eta²`.
    Radiance,
    /// The path starts at a light, and gathers importance. Refraction does not scale that.
    Importance,
}

/// The value and the density of a BSDF for one direction of the light, without its delta lobes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evaluation {
    /// The BSDF times the cosine at the light.
    pub value: Color,
    /// The density, by solid angle, with which sampling gives that direction.
    pub pdf: f32,
}

impl Evaluation {
    /// The evaluation of the sum of two lobes.
    #[inline]
    pub(super) fn plus(self, other: Self) -> Self {
        Self { value: self.value + other.value, pdf: self.pdf + other.pdf }
    }

    /// The evaluation of a lobe that is chosen for sampling with this `probability`.
    #[inline]
    pub(super) fn chosen_with(self, probability: f32) -> Self {
        Self { value: self.value, pdf: self.pdf * probability }
    }
}

/// A direction drawn from a BSDF.
#[derive(Clone, Copy, Debug)]
pub struct BsdfSample {
    /// Where the path goes on.
    pub direction: Vec3,
    /// The BSDF times the cosine, over `pdf`.
    pub weight: Color,
    /// The density by solid angle, or the probability of a delta lobe.
    pub pdf: f32,
    /// The index of refraction where the path goes on, over that on the viewer's side.
    pub eta: f32,
    /// Whether the direction comes from a delta lobe, which evaluation leaves out.
    pub delta: bool,
}

impl BsdfSample {
    /// The sample that does not refract and is no delta, from the BSDF's value and density along `direction`.
    /// It is `None` if it would carry no light.
    #[inline]
    pub fn new(direction: Vec3, value: Color, pdf: f32) -> Option<Self> {
        Scattered::unrefracted(direction).weigh(Evaluation { value, pdf })
    }
}

/// A sampled direction that has no weight yet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scattered {
    pub direction: Vec3,
    /// See [`BsdfSample::eta`].
    pub eta: f32,
    pub is_delta: bool,
}

impl Scattered {
    /// A direction that is not from a delta lobe, and that keeps the index of refraction.
    #[inline]
    pub fn unrefracted(direction: Vec3) -> Self {
        Self { direction, eta: 1.0, is_delta: false }
    }

    /// Completes the sample with the evaluation of its direction, unless it would carry no light.
    #[inline]
    pub fn weigh(self, evaluation: Evaluation) -> Option<BsdfSample> {
        let Evaluation { value, pdf } = evaluation;
        // The least density is far above those whose reciprocals overflow.
        if pdf > 1e-20 && !value.is_zero() {
            let Self { direction, eta, is_delta } = self;
            Some(BsdfSample { direction, weight: value * (1.0 / pdf), pdf, eta, delta: is_delta })
        } else {
            None
        }
    }
}

/// The mirror image of `to_viewer` about `normal`. `cos` is their dot product.
#[inline]
pub(super) fn reflect(to_viewer: Vec3, normal: Vec3, cos: f32) -> Vec3 {
    normal * (2.0 * cos) - to_viewer
}
