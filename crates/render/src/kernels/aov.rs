//! Arbitrary output variables (AOVs): the albedo, normal and depth of what the camera sees, for a denoiser or a compositor.
//!
//! They have a small kernel of their own, so that an integrator's kernels are the same with or without them.

use glam::{UVec2, Vec3};
use raywarp_kernel::kernel;

use super::KERNELS;
use super::color::Color;
use super::dimension::Use;
use super::film::Accumulator;
use super::pass::Layout;
use super::sampler::Sampler;
use super::world::World;

/// The most holes, mirrors and panes that a ray is followed through.
const MOST_SURFACES: u32 = 16;

/// The AOVs of one sample. All are zero where the ray meets nothing.
#[derive(Default)]
struct Aovs {
    albedo: Color,
    normal: Vec3,
    depth: f32,
}

/// The normal and depth of the first surface. A mirror or glass has no features of its own, so the albedo is that of what
/// it shows, tinted. Where pixels share no samples, the ray is that of the sample's path.
#[inline(always)]
fn look(world: &World, pixel: UVec2, sample: u32) -> Aovs {
    let sampler = Sampler::new(world.settings.seed, pixel, sample);
    let lens = world.camera.sample_lens(sampler, 0);
    let mut ray = world.camera.ray(world.filter.place_alone(pixel, sample), lens);
    let (mut aovs, mut tint, mut is_first) = (Aovs::default(), Color::ONE, true);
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
            aovs.normal = if normal.dot(ray.direction) > 0.0 { -normal } else { normal };
            aovs.depth = world.camera.depth(surface.position);
            is_first = false;
        }
        aovs.albedo = (tint * bsdf.albedo()).min(Color::ONE);
        if bsdf.is_smooth() {
            break;
        }
        let (lobe, direction) = (sampler.number(Use::Lobe.at(step)), sampler.point(Use::Direction.at(step)));
        let Some(next) = bsdf.sample(lobe, direction) else { break };
        tint *= next.weight * (next.eta * next.eta);
        ray = world.spawn(&surface, &ray, hit.t, next.direction);
    }
    aovs
}

/// Adds the AOVs of the samples numbered from `samples.0` up to `samples.1` to a film's accumulators.
#[kernel]
pub(crate) fn add_aovs(
    thread: u32,
    world: &World,
    layout: &Layout,
    samples: (u32, u32),
    albedo: &mut Accumulator,
    normal: &mut Accumulator,
    depth: &mut Accumulator,
) {
    let pixel = thread / layout.accumulators;
    let pixel = layout.corner + UVec2::new(pixel % layout.size.x, pixel / layout.size.x);
    let mut offset = layout.samples_before(thread, samples.0);
    while offset < samples.1 - samples.0 {
        let aovs = look(world, pixel, samples.0 + offset);
        let rgb = aovs.albedo.to_rgb();
        if Color::from_rgb(rgb + aovs.normal).is_valid() {
            albedo.add(rgb);
            normal.add(aovs.normal);
            depth.add(Vec3::splat(aovs.depth));
        }
        offset += layout.accumulators;
    }
}
