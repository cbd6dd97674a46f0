//! The rays with which light paths start, as in pbrt's `SampleLe`.

use std::f32::consts::PI;

use glam::{UVec2, Vec2, Vec3};

use super::models::ModelId;
use super::{Choice, Lights, PackedNormal, Source};
use crate::kernels::color::Color;
use crate::kernels::frame::Frame;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::sampler::{to_fraction, to_unit};
use crate::kernels::texture::Textures;
use crate::kernels::warp;

/// The start of a light path.
#[derive(Clone, Copy, Debug)]
pub struct Emission {
    /// The ray that leaves the light.
    pub ray: Ray,
    /// The power along the ray over the ray's density, but for the factor of [`Lights::attenuation`].
    pub power: Color,
    pub(super) origin: Origin,
}

/// The light that a path started at, as far as [`Lights::attenuation`] needs to know.
#[derive(Clone, Copy, Debug)]
pub(super) enum Origin {
    Surface,
    Model(ModelId),
    Environment,
}

impl Lights {
    /// Chooses a light by its intensity, and a ray that leaves it. `scene` holds all surfaces. `fractions` are random, in
    /// units of 2⁻³², and choose the light and the place on it. `uv` holds uniform numbers for the direction.
    #[inline(always)]
    pub fn sample_emission(
        &self,
        textures: &Textures,
        scene: Bounds,
        fractions: UVec2,
        uv: Vec2,
    ) -> Option<Emission> {
        // A constant environment is no emitter, since next-event estimation never samples it. It gets half of the paths.
        let (has_constant, has_others) =
            (self.constant_environment != Vec3::ZERO, self.kinds.0.any_emitter());
        let share = if has_others { f32::from(has_constant) * 0.5 } else { 1.0 };
        let (is_constant, rest) = warp::choose(to_unit(fractions.x), share);
        if is_constant {
            let (ray, area) = enter_scene(scene, warp::sphere(Vec2::new(rest, to_unit(fractions.y))), uv);
            let power = Color::from_rgb(self.constant_environment) * (area / (share * warp::SPHERE_PDF));
            return has_constant.then_some(Emission { ray, power, origin: Origin::Environment });
        }
        let fractions =
            if has_constant { fractions.with_x(to_fraction(rest, fractions.y)) } else { fractions };
        let (choice, fraction) = self.choose(None, fractions)?;
        let emitter = &self.emitters[choice.emitter as usize];
        let emission = match emitter.source {
            Source::Model(id) if !self.models.is_empty() => {
                let slide = self.slide(textures, emitter);
                let (ray, factor) = self.models.with(id.kind as usize, |kind| {
                    kind.sample_emission(id.index, slide, scene, choice.sample, uv)
                })?;
                Emission {
                    ray,
                    power: emitter.color() * factor / choice.probability,
                    origin: Origin::Model(id),
                }
            }
            Source::EnvironmentMap if self.kinds.0.environment_map => {
                let (direction, at, pdf) =
                    self.environment_map.sample(PackedNormal::NONE, UVec2::new(fraction, fractions.y));
                let (ray, area) = enter_scene(scene, direction, uv);
                Emission {
                    ray,
                    power: self.environment_map.radiance(at) * (area / pdf),
                    origin: Origin::Environment,
                }
            }
            _ if self.kinds.0.area() => {
                self.emit_from_surface(textures, self.choose_face(choice, None, fractions.x)?, uv)?
            }
            _ => return None,
        };
        Some(Emission { power: emission.power / (1.0 - share), ..emission })
    }

    /// The factor that completes the power of an `emission`, given the first vertex of its path. It comes from the range of a
    /// light, or from the portals to the environment.
    #[inline]
    pub fn attenuation(&self, emission: &Emission, vertex: Vec3) -> Color {
        match emission.origin {
            Origin::Surface => Color::ONE,
            Origin::Model(id) => Color::splat(self.model_attenuation(id, vertex)),
            Origin::Environment => self.portals.factor(vertex, -emission.ray.direction),
        }
    }

    /// A point of the chosen surface by area, and a direction by its cosine.
    #[inline(always)]
    fn emit_from_surface(&self, textures: &Textures, choice: Choice, uv: Vec2) -> Option<Emission> {
        let emitter = &self.emitters[choice.emitter as usize];
        let (point, probability) = self.sample_point(choice, None)?;
        let sides = if self.emits_both_sides(emitter) { 2.0 } else { 1.0 };
        let (is_front, u) = warp::choose(uv.x, 1.0 / sides);
        let normal = if is_front { point.geometric_normal } else { -point.geometric_normal };
        let direction = Frame::around(normal).to_world(warp::cosine_hemisphere(uv.with_x(u)));
        let radiance = self.radiance(textures, emitter, &point, -direction);
        // The second margin clears a surface that the light lies on.
        let ray = Ray::new(point.origin_for(direction, 2.0 * point.margin), direction);
        let power = radiance * (PI * sides / (probability * emitter.density));
        Some(Emission { ray, power, origin: Origin::Surface })
    }
}

/// A ray from a light at infinity, which lies along `to_light`, and the area over which such rays are spread. That is a disk
/// which shades all of `scene`.
#[inline]
pub(super) fn enter_scene(scene: Bounds, to_light: Vec3, uv: Vec2) -> (Ray, f32) {
    let (centre, radius) = (0.5 * (scene.min + scene.max), 0.5 * scene.min.distance(scene.max));
    let origin = centre + Frame::around(to_light).to_world(warp::disk(uv).extend(1.01)) * radius;
    (Ray::new(origin, -to_light), PI * radius * radius)
}
