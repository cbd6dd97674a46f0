//! Grey diffuse paths of five bounces, lit by one point light.

use std::f32::consts::{PI, TAU};

use glam::{Mat3, UVec2, Vec2, Vec3};
use raywarp_kernel::{Data, kernel, kernels};
use raywarp_render::kernels::geometry::{Geometry, Ray};

kernels!(raywarp_render::kernels);

/// The picture's width in pixels.
pub const WIDTH: u32 = 1280;
/// The picture's height in pixels.
pub const HEIGHT: u32 = 720;
/// The side of the square of pixels that one workgroup traces.
pub const TILE: u32 = 8;

const ALBEDO: f32 = 0.6;
const BOUNCES: u32 = 5;
const LIGHT: Vec3 = Vec3::new(0.0, 2.2, 1.0);
const INTENSITY: f32 = 10.0;
const OFFSET: f32 = 2e-4;

/// A pinhole camera.
#[derive(Clone, Copy, Data)]
pub struct Pinhole {
    /// Where it is.
    pub origin: Vec3,
    /// Takes a point of `[-1, 1]²` at z = 1 to a direction.
    pub axes: Mat3,
}

/// O'Neill's PCG, with 32 bits of state.
struct Random(u32);

impl Random {
    fn next(&mut self) -> f32 {
        self.0 = self.0.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        let word = (self.0 >> ((self.0 >> 28) + 4) ^ self.0).wrapping_mul(277_803_737);
        ((word >> 22 ^ word) >> 8) as f32 / 16_777_216.0
    }
}

/// Gives a pixel its mean radiance, and the number of rays traced for it.
#[kernel]
pub fn grey(thread: u32, geometry: &Geometry, camera: Pinhole, spp: u32, film: &mut Vec2) {
    let (tile, across) = (thread / (TILE * TILE), WIDTH / TILE);
    let pixel = UVec2::new(tile % across * TILE + thread % TILE, tile / across * TILE + thread / TILE % TILE);
    let mut random = Random((pixel.y * WIDTH + pixel.x).wrapping_mul(9781).wrapping_add(1));
    random.next();
    random.next();
    let (mut sum, mut rays, mut samples, mut depth) = (0.0, 0.0, 0, 0);
    let (mut ray, mut throughput) = (Ray::new(Vec3::ZERO, Vec3::Z), 1.0);
    loop {
        if depth == 0 {
            if samples == spp {
                break;
            }
            samples += 1;
            throughput = 1.0;
            let x = 2.0 * (pixel.x as f32 + random.next()) / WIDTH as f32 - 1.0;
            let y = 1.0 - 2.0 * (pixel.y as f32 + random.next()) / HEIGHT as f32;
            ray = Ray::new(camera.origin, (camera.axes * Vec3::new(x, y, 1.0)).normalize());
        }
        rays += 1.0;
        let Some(hit) = geometry.trace(&ray, false) else {
            depth = 0;
            continue;
        };
        let facing = geometry.surface(&ray, &hit).geometric_normal;
        let normal = if facing.dot(ray.direction) > 0.0 { -facing } else { facing };
        let origin = ray.origin + hit.t * ray.direction + OFFSET * normal;
        throughput *= ALBEDO;

        let distance = (LIGHT - origin).length();
        let shadow = Ray { t_max: distance, ..Ray::new(origin, (LIGHT - origin) / distance) };
        let cosine = normal.dot(shadow.direction);
        if cosine > 0.0 {
            rays += 1.0;
            if geometry.trace(&shadow, true).is_none() {
                sum += throughput * cosine * INTENSITY / (PI * distance * distance);
            }
        }

        let z = 1.0 - 2.0 * random.next();
        let (angle, radius) = (TAU * random.next(), (1.0 - z * z).max(0.0).sqrt());
        let on_sphere = Vec3::new(radius * angle.cos(), radius * angle.sin(), z);
        ray = Ray::new(origin, (normal + 0.9999 * on_sphere).normalize());
        depth = if depth + 1 == BOUNCES { 0 } else { depth + 1 };
    }
    *film = Vec2::new(sum / spp as f32, rays);
}
