//! Turns a scene's lights into the tables that [`Lights`] samples.

mod area;
mod environment;
mod tree;

use glam::{Affine3A, Mat3, Quat, Vec3};
use rayon::prelude::*;
use raywarp_kernel::Spec;
use raywarp_scene::{Falloff, Light, Scene, Texture, TextureId, luminance};

use self::tree::Glow;
use crate::kernels::distribution::Distribution;
use crate::kernels::light::area::Corners;
use crate::kernels::light::portal::Portals;
use crate::kernels::light::punctual::{Goniometric, Ranged};
use crate::kernels::light::{Emitter, EnvironmentMap, Kinds, Lights, NONE, Source, Spot};

/// The share of the samples of lights at infinity that is spread evenly over them, whatever their strength. The sky
/// may be all that lights a room.
const EVEN_SHARE: f64 = 0.25;

/// The lights that are not at infinity, as they are gathered.
#[derive(Default)]
struct Nearby {
    emitters: Vec<Emitter>,
    /// One for each emitter.
    glows: Vec<Glow>,
    corners: Vec<Corners>,
    faces_of_shape: Vec<u32>,
    emitter_of_face: Vec<u32>,
}

impl Nearby {
    fn push(&mut self, emitter: Emitter, glow: Glow) {
        self.emitters.push(emitter);
        self.glows.push(glow);
    }
}

fn emitter(source: Source, color: Vec3, texture: Option<TextureId>) -> Emitter {
    let texture = texture.map_or(NONE, |id| id.0);
    Emitter { color, density: 1.0, texture, link: NONE, emits_both_sides: false, is_hidden: false, source }
}

/// The lights of a valid scene.
pub(crate) fn build(scene: &Scene) -> Lights {
    let mut nearby = area::gather(scene);
    // Each with the irradiance that it gives a sphere, in luminance.
    let mut at_infinity = Vec::new();
    let (mut environment_map, mut background) = (EnvironmentMap::default(), Vec3::ZERO);
    for &light in &scene.lights {
        match light {
            Light::Point { position, intensity } => {
                let glow = Glow::round(position, 0.0, brightness(intensity));
                nearby.push(emitter(Source::Point(position), intensity, None), glow);
            }
            Light::Spot { to_world, intensity, beam_angle, cutoff_angle, falloff, texture } => {
                let slide = texture.map_or(1.0, |id| mean_brightness(scene, id));
                let source = Source::Spot(spot(to_world, beam_angle, cutoff_angle, falloff));
                nearby.push(
                    emitter(source, intensity, texture),
                    Glow::cone(to_world, cutoff_angle, slide * brightness(intensity)),
                );
            }
            Light::Ranged { position, direction, intensity, beam_angle, cutoff_angle, range } => {
                let source =
                    Source::Ranged(Ranged::new(position, direction, [beam_angle, cutoff_angle], range));
                let to_world = Affine3A::from_rotation_translation(
                    Quat::from_rotation_arc(Vec3::Z, direction.normalize()),
                    position,
                );
                nearby.push(
                    emitter(source, intensity, None),
                    Glow::cone(to_world, cutoff_angle, brightness(intensity)),
                );
            }
            Light::Goniometric { to_world, intensity, texture } => {
                let (position, to_local) = (to_world.translation.into(), to_world.matrix3.inverse().into());
                let glow =
                    Glow::round(position, 0.0, mean_brightness(scene, texture) * brightness(intensity));
                nearby.push(
                    emitter(
                        Source::Goniometric(Goniometric { position, to_local }),
                        intensity,
                        Some(texture),
                    ),
                    glow,
                );
            }
            Light::Portal { .. } => {}
            Light::Distant { direction, irradiance } => {
                let source = Source::Distant(-direction.normalize());
                at_infinity.push((emitter(source, irradiance, None), brightness(irradiance)));
            }
            Light::Constant { radiance } => background = radiance,
            Light::EnvironmentMap { image, scale, to_world }
            | Light::EqualAreaMap { image, scale, to_world } => {
                let equal_area = matches!(light, Light::EqualAreaMap { .. });
                let strength;
                (environment_map, strength) = environment::build(&scene[image], scale, to_world, equal_area);
                at_infinity.push((emitter(Source::EnvironmentMap, Vec3::ONE, None), strength));
            }
        }
    }
    at_infinity.retain(|&(_, strength)| strength > 0.0);
    let (tree, links) = tree::build(&nearby.glows);
    nearby.emitters.iter_mut().zip(links).for_each(|(emitter, link)| emitter.link = link);

    // Lights nearby and lights at infinity get a half each, since their strengths cannot be compared: how much of
    // the sky's power matters depends on the windows, not on the size of the scene.
    let has_nearby = !nearby.emitters.is_empty();
    let group_chance = if has_nearby && !at_infinity.is_empty() { 0.5 } else { 1.0 };
    let total: f64 = at_infinity.iter().map(|(_, strength)| strength).sum();
    let mut chances = Vec::from_iter(has_nearby.then_some(group_chance));
    let (mut emitters, first_at_infinity) = (nearby.emitters, nearby.glows.len() as u32);
    for &(emitter, strength) in &at_infinity {
        let chance =
            group_chance * (EVEN_SHARE / at_infinity.len() as f64 + (1.0 - EVEN_SHARE) * strength / total);
        if let Source::EnvironmentMap = emitter.source {
            environment_map.chance = chance as f32;
        }
        chances.push(chance);
        emitters.push(emitter);
    }

    let (corners, choice) = (!nearby.corners.is_empty(), chances.len() > 1);
    let mut kinds = Kinds {
        corners,
        choice,
        tree: !tree.nodes.is_empty(),
        deep_tree: tree.nodes.len() > 1,
        directed: nearby.glows.iter().any(|glow| glow.axis != Vec3::ZERO),
        ..Kinds::default()
    };
    for emitter in &emitters {
        *flag(&mut kinds, &emitter.source) = true;
        kinds.texture |= emitter.texture != NONE;
        kinds.both_sides |= emitter.emits_both_sides;
        kinds.hidden |= emitter.is_hidden;
    }
    Lights {
        kinds: Spec(kinds),
        emitters: emitters.into(),
        first_at_infinity,
        choice: Distribution::new(&chances, chances.len()),
        nearby_chance: group_chance as f32,
        tree,
        faces_of_shape: nearby.faces_of_shape.into(),
        emitter_of_face: nearby.emitter_of_face.into(),
        corners: nearby.corners.into(),
        environment_map,
        portals: Portals::new(scene),
        background,
    }
}

fn spot(to_world: Affine3A, beam_angle: f32, cutoff_angle: f32, falloff: Falloff) -> Spot {
    let by_cosine = (Some(cutoff_angle.cos()), beam_angle.cos() - cutoff_angle.cos());
    let ((cutoff_cosine, range), curve) = match falloff {
        Falloff::Linear => ((None, cutoff_angle - beam_angle), Vec3::X),
        Falloff::Quadratic => (by_cosine, Vec3::Y),
        Falloff::Smooth => (by_cosine, Vec3::new(0.0, 3.0, -2.0)),
    };
    let (position, to_local) = (to_world.translation.into(), Mat3::from(to_world.matrix3).inverse());
    Spot { position, to_local, cutoff_angle, cutoff_cosine, sharpness: range.max(1e-9).recip(), curve }
}

fn flag<'a>(kinds: &'a mut Kinds, source: &Source) -> &'a mut bool {
    match source {
        Source::Patch(_) => &mut kinds.patch,
        Source::Sphere(_) => &mut kinds.sphere,
        Source::Disk(_) => &mut kinds.disk,
        Source::Cylinder(_) => &mut kinds.cylinder,
        Source::Point(_) => &mut kinds.point,
        Source::Spot(_) => &mut kinds.spot,
        Source::Ranged(_) => &mut kinds.ranged,
        Source::Goniometric(_) => &mut kinds.goniometric,
        Source::Distant(_) => &mut kinds.distant,
        Source::EnvironmentMap => &mut kinds.environment_map,
    }
}

fn brightness(color: Vec3) -> f64 {
    luminance(color.abs()).into()
}

/// A texture's brightness, averaged over its unit square. A computed one takes the means of its parts.
fn mean_brightness(scene: &Scene, texture: TextureId) -> f64 {
    let mean = |part: &Texture| match (*part, part.sampler()) {
        (Texture::Checkerboard { color0, color1, .. }, _) => Some((color0.abs() + color1.abs()) / 2.0),
        (_, Some(sampler)) => {
            let image = &scene[sampler.image];
            let row = |y| (0..image.width).map(|x| image.texel(x, y).abs().as_dvec3()).sum::<glam::DVec3>();
            // Rows are added in order, so that the result does not depend on the threads.
            let rows: Vec<_> = (0..image.height).into_par_iter().map(row).collect();
            Some(
                (rows.iter().sum::<glam::DVec3>() / (f64::from(image.width) * f64::from(image.height)))
                    .as_vec3(),
            )
        }
        _ => Some(Vec3::ONE),
    };
    scene.compute(texture, &mean).map_or(0.0, brightness)
}
