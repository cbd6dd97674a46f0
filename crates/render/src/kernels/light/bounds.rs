//! The bounds of a light's position and of the directions in which it shines, from which the host builds the light BVH.

use std::f32::consts::PI;

use glam::{Affine3A, Mat3, Vec3};
use raywarp_scene::luminance;

/// Where a light is and how it shines, or the same for a group of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LightBounds {
    pub centre: Vec3,
    /// The radius of a sphere around all of it.
    pub radius: f32,
    /// No light leaves along a unit vector `v` unless `axis · v + spread` is positive.
    pub axis: Vec3,
    pub spread: f32,
    /// The intensity in luminance, towards where `axis · v + spread` is 1.
    pub intensity: f64,
}

impl LightBounds {
    /// A light that shines alike in all directions.
    pub fn round(centre: Vec3, radius: f32, intensity: f64) -> Self {
        Self { centre, radius, axis: Vec3::ZERO, spread: 1.0, intensity }
    }

    /// A convex surface whose area times its radiance is `intensity`. On average it shows a quarter of its area.
    pub fn convex(centre: Vec3, radius: f32, intensity: f64) -> Self {
        Self::round(centre, radius, intensity / 4.0)
    }

    /// A light that shines from its origin along its +z. The bound is wider than the cone, whose edge may be bright.
    pub fn cone(to_world: Affine3A, half_angle: f32, intensity: f64) -> Self {
        let (centre, axes) = (to_world.translation.into(), Mat3::from(to_world.matrix3));
        let metric = axes.transpose() * axes;
        if !(metric / metric.z_axis.z).abs_diff_eq(Mat3::IDENTITY, 0.01) {
            return Self::round(centre, 0.0, intensity);
        }
        let cosine = (1.3 * half_angle + 0.05).min(PI).cos();
        let scale = (1.0 - cosine).recip();
        Self {
            centre,
            radius: 0.0,
            axis: axes.z_axis.normalize() * scale,
            spread: -cosine * scale,
            intensity,
        }
    }
}

/// The luminance by which lights of this colour are chosen.
pub(crate) fn brightness(rgb: Vec3) -> f64 {
    luminance(rgb.abs()).into()
}
