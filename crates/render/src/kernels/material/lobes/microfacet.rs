//! Rough surfaces as distributions of smooth facets (Walter et al., "Microfacet Models for
//! Refraction through Rough Surfaces", 2007).
//!
//! The surface's normal is the z axis, and the viewer is above it.

use std::f32::consts::{FRAC_1_PI, FRAC_2_SQRT_PI};

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use crate::kernels::warp;

/// A distribution of microfacet normals, with Smith's masking and shadowing.
#[derive(Clone, Copy, Debug, Data)]
pub struct Microfacets {
    /// The roughness along x and y.
    pub(crate) alpha: Vec2,
    /// Whether the distribution is Beckmann's, or else GGX.
    pub(crate) beckmann: bool,
    /// Whether masking and shadowing are height-correlated, or else separable (Heitz, "Understanding the
    /// Masking-Shadowing Function in Microfacet-Based BRDFs", 2014).
    pub(crate) correlated: bool,
    /// Whether sampling leaves out facets of GGX that are sure to reflect into the surface (Eto and Tokuyoshi,
    /// "Bounded VNDF Sampling for Smith-GGX Reflections", 2023). Such a lobe must not refract.
    pub(crate) bounded: bool,
}

/// The facets that scatter one direction into another. Every field is 0 if there are none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Facet {
    /// The cosine between the facets' normal and the viewer.
    pub cos: f32,
    /// The density by solid angle of the light's direction, if every sampled facet sent rays to its side.
    pub pdf: f32,
    /// The lobe's value over `pdf`, without the Fresnel term: the fraction of these facets that is not in shadow, times the
    /// fraction of all visible facets that sampling draws from.
    pub shadowing: f32,
}

impl Microfacets {
    /// The least roughness, which is Mitsuba's. It keeps the densities finite.
    pub const MIN_ALPHA: f32 = 1e-4;

    /// The GGX (Trowbridge-Reitz) distribution, with the roughness `alpha` along x and y.
    #[inline]
    pub fn ggx(alpha: Vec2) -> Self {
        Self {
            alpha: alpha.max(Vec2::splat(Self::MIN_ALPHA)),
            beckmann: false,
            correlated: false,
            bounded: false,
        }
    }

    /// Beckmann's distribution, with the roughness `alpha` along x and y.
    #[inline]
    pub fn beckmann(alpha: Vec2) -> Self {
        Self { beckmann: true, ..Self::ggx(alpha) }
    }

    /// The same distribution with height-correlated masking and shadowing, which loses a little less energy.
    #[inline]
    pub fn correlated(self) -> Self {
        Self { correlated: true, ..self }
    }

    /// The facets that reflect `to_viewer` into `to_light`, or refract it if the light is below.
    #[inline]
    pub(super) fn between(self, to_viewer: Vec3, to_light: Vec3, eta: f32) -> Facet {
        let eta = if to_light.z < 0.0 { eta } else { 1.0 };
        let half = to_viewer + to_light * eta;
        let scale = 1f32.copysign(half.z) / half.length_squared().max(1e-20).sqrt();
        let normal = half * scale;
        let (cos, cos_light) = (to_viewer.dot(normal), to_light.dot(normal));
        if cos <= 0.0 || cos_light * to_light.z <= 0.0 || normal.z < 1e-6 {
            return Facet::default();
        }
        let normal_pdf = self.density(normal) * self.visibility(to_viewer) * cos;
        let jacobian = cos_light.abs() * (eta * scale) * (eta * scale);
        let (pdf, shadowing) = (normal_pdf * jacobian, self.shadowing(to_viewer, to_light));
        if self.bounded {
            let length = (to_viewer * self.alpha.extend(1.0)).length();
            let sampled = (self.bound(to_viewer) * to_viewer.z + length) / (to_viewer.z + length);
            return Facet { cos, pdf: pdf / sampled, shadowing: shadowing * sampled };
        }
        Facet { cos, pdf, shadowing }
    }

    /// The part of the spherical cap below its equator that bounded sampling keeps.
    #[inline]
    fn bound(self, to_viewer: Vec3) -> f32 {
        let (alpha, width) = (self.alpha.min_element().min(1.0), 1.0 + to_viewer.truncate().length());
        let height = alpha * to_viewer.z;
        (1.0 - alpha * alpha) * width * width / (width * width + height * height)
    }

    /// G2 / G1: of the visible facets that face the light, the fraction that is not in shadow.
    #[inline]
    pub(crate) fn shadowing(self, to_viewer: Vec3, to_light: Vec3) -> f32 {
        let lit = self.visibility(to_light) * to_light.z.abs();
        if self.correlated {
            let seen = self.visibility(to_viewer) * to_viewer.z;
            lit / (seen + lit - seen * lit).max(1e-20)
        } else {
            lit
        }
    }

    /// Draws a facet's normal from the distribution of visible normals (VNDF).
    #[inline]
    pub(crate) fn sample(self, to_viewer: Vec3, uv: Vec2) -> Vec3 {
        // Stretching the surface makes its roughness 1.
        let stretch = self.alpha.extend(1.0);
        let view = (to_viewer * stretch).normalize();
        let normal = if self.beckmann {
            visible_beckmann_normal(view, uv)
        } else {
            // Dupuy and Benyoub, "Sampling Visible GGX Normals with Spherical Caps", 2023.
            view + warp::cone(uv, 1.0 + if self.bounded { self.bound(to_viewer) * view.z } else { view.z })
        };
        (normal.truncate() * self.alpha).extend(normal.z.max(1e-10)).normalize()
    }

    /// The normal distribution function D: the area of facets by the solid angle of their normals, on a unit area of the surface.
    #[inline]
    fn density(self, normal: Vec3) -> f32 {
        let across = (normal.truncate() / self.alpha).length_squared();
        let cos2 = normal.z * normal.z;
        let (height, width) =
            if self.beckmann { ((-across / cos2).exp(), cos2) } else { (1.0, across + cos2) };
        height * FRAC_1_PI / (self.alpha.x * self.alpha.y * width * width)
    }

    /// Smith's G1 over the cosine, which stays finite at the horizon.
    #[inline]
    fn visibility(self, direction: Vec3) -> f32 {
        let cos = direction.z.abs();
        let across2 = (direction.truncate() * self.alpha).length_squared();
        if !self.beckmann {
            return 2.0 / (cos + (cos * cos + across2).sqrt());
        }
        // Walter's rational fit, which is within 0.35% and is what Mitsuba uses.
        let across = across2.sqrt();
        if cos >= 1.6 * across {
            1.0 / cos
        } else {
            (3.535 * across + 2.181 * cos) / (across2 + (2.276 * across + 2.577 * cos) * cos)
        }
    }
}

/// Draws a visible normal of Beckmann's distribution of roughness 1, with a z of 1 (Jakob, "An Improved
/// Visible Normal Sampling Routine for the Beckmann Distribution", 2014).
#[inline]
fn visible_beckmann_normal(view: Vec3, uv: Vec2) -> Vec3 {
    const LIMIT: f32 = 1.0 - 1e-6;
    let sin = view.truncate().length();
    let towards = if sin > 1e-10 { view.truncate() / sin } else { Vec2::X };
    let cos = view.z;

    // The slope x along the view has the density (cos - x sin) exp(-x²) up to cot. Newton's method
    // inverts its integral in t = erf(x), where that is concave and close to a parabola.
    let cot = cos / sin.max(1e-10);
    let gaussian = (-cot * cot).exp();
    let end = 1.0 - scaled_erfc(cot) * gaussian;
    let bulge = 0.5 * FRAC_2_SQRT_PI * sin;
    let rest = (1.0 - uv.x).max(1e-6);
    let target = (1.0 - rest) * (cos * (1.0 + end) + bulge * gaussian);
    // The guess is exact from overhead, and is fitted to the other views.
    let mut t = end - (1.0 + end) * (rest + (rest.sqrt() - rest) * sin * (1.3 - 0.2 * sin));
    let mut slope = 0.0;
    for _ in 0..8 {
        t = t.min(end).clamp(-LIMIT, LIMIT);
        slope = inverse_erf(t);
        let gaussian = (-slope * slope).exp();
        let run = 1.0 / (cos - slope * sin).max(1e-3);
        let step = (cos * (1.0 + t) + bulge * gaussian - target) * run;
        // Once near, a step of Halley's method in x itself leaves the integral within 0.0003 of
        // its target, and saves a logarithm and an exponential. Nine in ten guesses are that near.
        let (steepness, bend) = (FRAC_2_SQRT_PI * gaussian, slope + 0.5 * sin * run);
        if step.abs() * (1.0 + bend.abs()) < 0.2 * steepness {
            slope -= step / (steepness + step * bend);
            break;
        }
        t -= step;
    }
    let sideways = inverse_erf((2.0 * uv.y - 1.0) * LIMIT);
    Vec3::new(towards.y * sideways - towards.x * slope, -towards.x * sideways - towards.y * slope, 1.0)
}

/// `erfc(x) exp(x²)` for a positive x (Abramowitz and Stegun, 7.1.26).
#[inline]
fn scaled_erfc(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.327_591_1 * x);
    t * (0.254_829_6 + t * (-0.284_496_74 + t * (1.421_413_7 + t * (-1.453_152 + t * 1.061_405_4))))
}

/// The inverse of erf, with the coefficients of Giles, "Approximating the erfinv Function", 2010.
#[inline]
fn inverse_erf(t: f32) -> f32 {
    let w = -((1.0 - t) * (1.0 + t)).ln();
    t * if w < 5.0 {
        let w = w - 2.5;
        let high = 2.185_808_7e-4
            + w * (-4.391_506_5e-6 + w * (-3.523_387_7e-6 + w * (3.432_739_4e-7 + w * 2.810_226_4e-8)));
        1.501_409_4 + w * (0.246_640_73 + w * (-4.177_681_6e-3 - w * 1.253_725e-3)) + (w * w) * (w * w) * high
    } else {
        let w = w.sqrt() - 3.0;
        let high = 5.739_507_7e-3
            + w * (-3.673_428_4e-3 + w * (1.349_343_2e-3 + w * (1.009_505_6e-4 - w * 2.002_142_6e-4)));
        2.832_976_8 + w * (1.001_674 + w * (9.438_870_5e-3 - w * 7.622_461e-3)) + (w * w) * (w * w) * high
    }
}
