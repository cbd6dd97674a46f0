//! What the camera sees first: the albedo, normal and depth that guide a denoiser.
//!
//! They have a small kernel of their own, so that the path tracer's is the same with or without them.

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::kernel;

use super::KERNELS;
use super::dimension::Use;
use super::film::{Layout, Pass, Sum, is_valid};
use super::sampler::Sampler;
use super::world::World;

/// The most holes, mirrors and panes that a ray is followed through.
const MOST_SURFACES: u32 = 16;

/// All zero where the ray meets nothing.
#[derive(Default)]
struct Guide {
    albedo: Vec3,
    normal: Vec3,
    depth: f32,
}

/// The normal and depth of the first surface. A mirror or glass has no features of its own, so the albedo is that of what
/// it shows, tinted. Where pixels share no samples, the ray is that of the sample's path.
#[inline(always)]
fn look(world: &World, pixel: UVec2, sample: u32) -> Guide {
    let sampler = Sampler::new(world.rules.seed, pixel, sample);
    let lens = if world.camera.has_lens() { sampler.point(Use::Lens.at(0)) } else { Vec2::ZERO };
    let mut ray = world.camera.ray(world.filter.place_alone(pixel, sample), lens);
    let (mut guide, mut tint, mut is_first) = (Guide::default(), Vec3::ONE, true);
    for step in 0..MOST_SURFACES {
        let Some(hit) = world.geometry.trace(&ray, false) else { break };
        let surface = world.surface(&ray, &hit);
        let (material, layer) = (world.material(surface.shape), sampler.number(Use::Layer.at(step)));
        let bsdf = world.materials.bsdf(&world.textures, material, &surface, -ray.direction, layer);
        let is_hidden = world.hides_any() && is_first && world.hides(&surface, ray.direction);
        if is_hidden || bsdf.is_hole() {
            let is_skipped = world.geometry.skips.0;
            ray = if is_skipped { surface.pass(&ray, hit.t) } else { surface.spawn(ray.direction) };
            continue;
        }
        if is_first {
            let normal = bsdf.normal();
            guide.normal = if normal.dot(ray.direction) > 0.0 { -normal } else { normal };
            guide.depth = world.camera.depth(surface.position);
            is_first = false;
        }
        guide.albedo = (tint * bsdf.albedo().to_rgb()).min(Vec3::ONE);
        if bsdf.is_smooth() {
            break;
        }
        let (lobe, direction) = (sampler.number(Use::Lobe.at(step)), sampler.point(Use::Direction.at(step)));
        let Some(next) = bsdf.sample(lobe, direction) else { break };
        tint *= next.weight.to_rgb() * (next.eta * next.eta);
        ray = world.spawn(&surface, &ray, hit.t, next.direction);
    }
    guide
}

/// Adds the guides of a pass's samples to the sums of the film whose top left pixel is `corner`.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn add_guides(
    thread: u32,
    world: &World,
    layout: &Layout,
    corner: UVec2,
    pass: Pass,
    albedo: &mut Sum,
    normal: &mut Sum,
    depth: &mut Sum,
) {
    let pixel = thread / layout.lanes;
    let pixel = corner + UVec2::new(pixel % layout.width, pixel / layout.width);
    let mut sample = layout.samples_before(thread, pass.first_sample);
    while sample < pass.samples {
        let guide = look(world, pixel, pass.first_sample + sample);
        if is_valid(guide.albedo + guide.normal) {
            albedo.add(guide.albedo);
            normal.add(guide.normal);
            depth.add(Vec3::splat(guide.depth));
        }
        sample += layout.lanes;
    }
}
