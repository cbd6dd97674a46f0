//! A neutral light for models that have none.

use std::f32::consts::{PI, TAU};

use glam::Vec3;
use rayon::prelude::*;

use super::framing::areas;
use crate::{Image, Pixels, Scene, Shape};

/// A round, soft-edged light. Angles are in degrees.
struct Softbox {
    /// The angle from behind the viewer towards the right.
    azimuth: f32,
    elevation: f32,
    radius: f32,
    /// The radiance of a white diffuse surface that faces the light.
    strength: f32,
}

/// The key, fill and rim lights.
const SOFTBOXES: [Softbox; 3] = [
    Softbox { azimuth: -50.0, elevation: 48.0, radius: 16.0, strength: 0.75 },
    Softbox { azimuth: 60.0, elevation: 15.0, radius: 24.0, strength: 0.12 },
    Softbox { azimuth: 145.0, elevation: 50.0, radius: 14.0, strength: 0.2 },
];

/// The backdrop's radiance straight down, at the horizon and straight up.
const BACKDROP: [f32; 3] = [0.07, 0.2, 0.3];

/// The studio as an environment map, for a viewer who looks along -z.
pub fn image() -> Image {
    let (width, height) = (256, 128);
    let texel = |index: u32| {
        let around = TAU * ((index % width) as f32 + 0.5) / width as f32;
        let down = PI * (index / width) as f32 / (height - 1) as f32;
        radiance(direction(PI - around, PI / 2.0 - down))
    };
    Image { width, height, channels: 1, pixels: Pixels::F32((0..width * height).map(texel).collect()) }
}

fn direction(azimuth: f32, elevation: f32) -> Vec3 {
    Vec3::new(azimuth.sin() * elevation.cos(), elevation.sin(), azimuth.cos() * elevation.cos())
}

fn radiance(towards: Vec3) -> f32 {
    let [floor, horizon, zenith] = BACKDROP;
    let backdrop = horizon + (if towards.y < 0.0 { floor } else { zenith } - horizon) * towards.y.abs();
    let glow = |light: &Softbox| {
        let radius = light.radius.to_radians();
        let angle =
            towards.angle_between(direction(light.azimuth.to_radians(), light.elevation.to_radians()));
        // The light fades over the outer fifth of its radius, and over as much again beyond it.
        let inside = (3.0 - 2.5 * angle / radius).clamp(0.0, 1.0);
        light.strength / radius.sin().powi(2) * inside * inside * (3.0 - 2.0 * inside)
    };
    backdrop + SOFTBOXES.iter().map(glow).sum::<f32>()
}

/// Whether the model's own surfaces are meant to light it, as the lamp of a room is and a car's headlights are not.
pub fn has_lamps(scene: &Scene) -> bool {
    /// The radiance that the emitters must give, as a mean over the area of all surfaces.
    const ENOUGH: f64 = 0.03;
    let radiance = |shape: &Shape| {
        let brightest = shape.emission.and_then(|texture| scene.constant(texture)).map(Vec3::max_element);
        brightest.filter(|&radiance| radiance > 1.0).map_or(0.0, f64::from)
    };
    if scene.shapes.iter().all(|shape| radiance(shape) == 0.0) {
        return false;
    }
    let surplus = |shape: &Shape| areas(scene, shape).1 * (radiance(shape) - ENOUGH);
    scene.shapes.par_iter().map(surplus).collect::<Vec<_>>().iter().sum::<f64>() > 0.0
}
