//! Traces rays of a scene both by ray queries and through the software BVH, and counts where they disagree.

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::{Data, kernel};

use super::KERNELS;
use super::camera::Camera;
use super::geometry::traversal::{CompressedBvh, Traversal};
use super::geometry::{Geometry, Hit, Ray};
use super::sampler::Sampler;
use super::warp;

/// The most bounces in one walk.
const BOUNCES: u32 = 4;

/// Two hits agree within this fraction of their distance, on top of their margins.
const TOLERANCE: f32 = 1e-4;

/// What one thread found.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Tally {
    pub rays: u32,
    pub disagreements: u32,
}

/// Whether two hits along `ray` are at the same distance, and name the same point.
#[inline]
fn agree(geometry: &Geometry, ray: &Ray, expected: Option<Hit>, found: Option<Hit>) -> bool {
    let (Some(expected), Some(found)) = (expected, found) else {
        return expected.is_some() == found.is_some();
    };
    if geometry.traversal.get().primitive_on_gpu(found.primitive).is_none() {
        return false;
    }
    let (one, other) = (geometry.surface(ray, &expected), geometry.surface(ray, &found));
    let tolerance = one.distance_to_rise(ray.direction, one.margin + other.margin + TOLERANCE * expected.t);
    (expected.t - found.t).abs() <= tolerance && one.position.distance(other.position) <= 2.0 * tolerance
}

/// Follows a random walk from the camera or, on every other thread, from anywhere in the scene's bounds.
///
/// `geometry` uses ray queries, and `software` is its own software BVH.
#[kernel]
pub(crate) fn audit(
    thread: u32,
    geometry: &Geometry,
    software: &CompressedBvh,
    camera: &Camera,
    tally: &mut Tally,
) {
    let mut random = Sampler::new(0, UVec2::ZERO, thread).stream(0);
    let mut pair = || Vec2::new(random.number(), random.number());
    let mut ray = camera.ray(pair() * camera.resolution.as_vec2(), pair());
    if thread % 2 == 1 {
        let (place, bounds): (Vec3, _) = (pair().extend(pair().x), geometry.bounds);
        ray = Ray::new(bounds.min + (bounds.max - bounds.min) * place, warp::sphere(pair()));
    }
    let mut counts = Tally::default();
    for _ in 0..BOUNCES {
        let expected = software.trace(geometry, &ray, false);
        // A shadow ray ends either well before that hit, or well beyond it.
        let is_long = pair().x < 0.5;
        let t_max = expected.map_or(ray.t_max, |hit| hit.t * if is_long { 1.5 } else { 0.5 });
        let is_blocked = geometry.trace(&Ray { t_max, ..ray }, true).is_some();
        let is_right = is_blocked == (is_long && expected.is_some())
            && agree(geometry, &ray, expected, geometry.trace(&ray, false));
        counts = Tally { rays: counts.rays + 1, disagreements: counts.disagreements + u32::from(!is_right) };
        let Some(hit) = expected else { break };
        ray = geometry.surface(&ray, &hit).spawn(warp::sphere(pair()));
    }
    *tally = counts;
}
