//! Turns a scene's lights into the tables that [`Lights`] samples.

mod area;
mod environment;

use std::f64::consts::{PI, TAU};

use glam::{Mat3, Vec3};
use rayon::prelude::*;
use raywarp_kernel::Spec;
use raywarp_scene::{Light, Scene, Texture, TextureId, luminance};

use crate::kernels::distribution::Distribution;
use crate::kernels::light::{Emitter, EnvironmentMap, Kinds, Lights, NONE, Source, Spot};

/// The share of samples that is spread evenly over the lights, whatever their power. A weak lamp may be
/// all that lights its corner.
const EVEN_SHARE: f64 = 0.25;

/// A light whose chance is yet to be decided.
struct Candidate {
    /// The shape that it is, if any.
    shape: Option<usize>,
    color: Vec3,
    texture: Option<TextureId>,
    /// In luminance: the power of a light nearby, or the irradiance that one at infinity gives a sphere.
    strength: f64,
    /// Its sources. Each has its area if it is sampled by area, and otherwise 1.
    sources: Vec<(Source, f64)>,
}

impl Candidate {
    fn single(source: Source, color: Vec3, strength: f64) -> Self {
        Self { shape: None, color, texture: None, strength, sources: vec![(source, 1.0)] }
    }

    fn is_at_infinity(&self) -> bool {
        matches!(self.sources[..], [(Source::Distant(_) | Source::EnvironmentMap, _)])
    }
}

/// The lights of a valid scene.
pub(crate) fn build(scene: &Scene) -> Lights {
    let mut corners = Vec::new();
    let mut candidates = area::candidates(scene, &mut corners);
    let (mut environment_map, mut background) = (EnvironmentMap::default(), Vec3::ZERO);
    for &light in &scene.lights {
        match light {
            Light::Point { position, intensity } => {
                let power = 4.0 * PI * brightness(intensity);
                candidates.push(Candidate::single(Source::Point(position), intensity, power));
            }
            Light::Spot { to_world, intensity, beam_angle, cutoff_angle, texture, .. } => {
                let spot = Spot {
                    position: to_world.translation.into(),
                    to_local: Mat3::from(to_world.matrix3).inverse(),
                    cutoff_angle,
                    sharpness: (cutoff_angle - beam_angle).max(1e-9).recip(),
                };
                let solid_angle = TAU * (1.0 - (f64::from(beam_angle + cutoff_angle) / 2.0).cos());
                let slide = texture.map_or(1.0, |id| mean_brightness(scene, id));
                let power = solid_angle * slide * brightness(intensity);
                candidates
                    .push(Candidate { texture, ..Candidate::single(Source::Spot(spot), intensity, power) });
            }
            Light::Distant { direction, irradiance } => {
                let source = Source::Distant(-direction.normalize());
                candidates.push(Candidate::single(source, irradiance, brightness(irradiance)));
            }
            Light::Constant { radiance } => background = radiance,
            Light::EnvironmentMap { image, scale, to_world }
            | Light::EqualAreaMap { image, scale, to_world } => {
                let equal_area = matches!(light, Light::EqualAreaMap { .. });
                let strength;
                (environment_map, strength) = environment::build(&scene[image], scale, to_world, equal_area);
                candidates.push(Candidate::single(Source::EnvironmentMap, Vec3::ONE, strength));
            }
        }
    }

    let mut kinds = Kinds { corners: !corners.is_empty(), ..Kinds::default() };
    let mut emitter_of_shape = vec![NONE; scene.shapes.len()];
    let (mut emitters, mut weights) = (Vec::new(), Vec::new());
    for (light, chance) in candidates.iter().zip(chances(&candidates)) {
        if let Some(shape) = light.shape {
            emitter_of_shape[shape] = emitters.len() as u32;
        }
        kinds.texture |= light.texture.is_some();
        let density = chance / light.sources.iter().map(|(_, size)| size).sum::<f64>();
        for &(source, size) in &light.sources {
            *flag(&mut kinds, &source) = true;
            if let Source::EnvironmentMap = source {
                environment_map.chance = chance as f32;
            }
            let texture = light.texture.map_or(NONE, |id| id.0);
            emitters.push(Emitter { color: light.color, density: density as f32, texture, source });
            weights.push(density * size);
        }
    }
    let has_light = weights.iter().any(|&weight| weight > 0.0);
    Lights {
        kinds: Spec(kinds),
        choice: if has_light { Distribution::new(&weights, weights.len()) } else { Distribution::default() },
        emitters: emitters.into(),
        emitter_of_shape: emitter_of_shape.into(),
        corners: corners.into(),
        environment_map,
        background,
    }
}

fn flag<'a>(kinds: &'a mut Kinds, source: &Source) -> &'a mut bool {
    match source {
        Source::Patch(_) => &mut kinds.patch,
        Source::Sphere(_) => &mut kinds.sphere,
        Source::Disk(_) => &mut kinds.disk,
        Source::Cylinder(_) => &mut kinds.cylinder,
        Source::Point(_) => &mut kinds.point,
        Source::Spot(_) => &mut kinds.spot,
        Source::Distant(_) => &mut kinds.distant,
        Source::EnvironmentMap => &mut kinds.environment_map,
    }
}

/// The chance of choosing each light. A black one has none.
///
/// Lights nearby and lights at infinity get a half each, since their strengths cannot be compared: how
/// much of the sky's power matters depends on the windows, not on the size of the scene.
fn chances(lights: &[Candidate]) -> Vec<f64> {
    let groups = [false, true].map(|at_infinity| {
        let members =
            lights.iter().filter(|light| light.strength > 0.0 && light.is_at_infinity() == at_infinity);
        members.fold((0.0, 0.0), |(count, total), light| (count + 1.0, total + light.strength))
    });
    let group_share = if groups.iter().all(|&(count, _)| count > 0.0) { 0.5 } else { 1.0 };
    let chance = |light: &Candidate| {
        let (count, total) = groups[usize::from(light.is_at_infinity())];
        group_share * (EVEN_SHARE / count + (1.0 - EVEN_SHARE) * light.strength / total)
    };
    lights.iter().map(|light| if light.strength > 0.0 { chance(light) } else { 0.0 }).collect()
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
