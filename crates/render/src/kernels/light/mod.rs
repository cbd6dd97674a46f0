//! The scene's lights: choosing a direction towards one, and the light that a ray finds by itself.

pub(crate) mod area;
mod environment;
pub(crate) mod portal;
pub(crate) mod punctual;
pub(crate) mod tree;

use glam::{Mat3, UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, Table};

use self::area::{Corners, Cylinder, Disk, Patch, Sphere, SurfacePoint};
pub(crate) use self::environment::EnvironmentMap;
use self::portal::Portals;
use self::punctual::{Goniometric, Ranged};
use self::tree::Tree;
pub use self::tree::{Facing, Viewer};
use super::angles::angle_of;
use super::distribution::Distribution;
use super::sampler::{to_fraction, to_unit};
use super::surface::Surface;
use super::texture::Textures;

/// The position of nothing in a table.
pub(crate) const NONE: u32 = u32::MAX;

/// The kinds of light that a scene has. The code for the others is left out of its shader.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Kinds {
    pub patch: bool,
    pub corners: bool,
    pub sphere: bool,
    pub disk: bool,
    pub cylinder: bool,
    pub point: bool,
    pub spot: bool,
    pub ranged: bool,
    pub goniometric: bool,
    pub distant: bool,
    pub environment_map: bool,
    pub texture: bool,
    pub both_sides: bool,
    pub hidden: bool,
    /// More than one light at infinity, or one beside lights nearby.
    pub choice: bool,
    /// More than one emitter nearby.
    pub tree: bool,
    /// More than one node in their tree.
    pub deep_tree: bool,
    /// An emitter nearby that does not shine all round.
    pub directed: bool,
}

impl Kinds {
    #[inline]
    fn area(self) -> bool {
        self.patch || self.sphere || self.disk || self.cylinder
    }

    #[inline]
    fn nearby(self) -> bool {
        self.area() || self.point || self.spot || self.ranged || self.goniometric
    }
}

/// One of the things among which [`Lights::sample`] chooses.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Emitter {
    /// The radiance of a surface, the intensity of a point, or the irradiance of a distant light.
    pub color: Vec3,
    /// One over its area.
    pub density: f32,
    /// What replaces a surface's `color` or multiplies a spot light's, or [`NONE`].
    pub texture: u32,
    /// Where it hangs in the [`Tree`].
    pub link: u32,
    pub emits_both_sides: bool,
    /// Whether only sampling finds it.
    pub is_hidden: bool,
    pub source: Source,
}

#[derive(Clone, Copy, Data, Debug)]
pub(crate) enum Source {
    Patch(Patch),
    Sphere(Sphere),
    Disk(Disk),
    Cylinder(Cylinder),
    /// A position.
    Point(Vec3),
    Spot(Spot),
    Ranged(Ranged),
    Goniometric(Goniometric),
    /// The unit vector towards the light.
    Distant(Vec3),
    EnvironmentMap,
}

#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Spot {
    pub position: Vec3,
    /// World directions to the light's own, where it shines along +z.
    pub to_local: Mat3,
    pub cutoff_angle: f32,
    /// The cosine of the cutoff, unless the beam fades by the angle itself.
    pub cutoff_cosine: Option<f32>,
    /// One over the range of angles or cosines across which the beam fades.
    pub sharpness: f32,
    /// The coefficients of the first three powers of that ramp.
    pub curve: Vec3,
}

/// Light that arrives from one direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    /// The radiance.
    pub radiance: Vec3,
    /// The density, by solid angle, with which [`Lights::sample`] picks this direction and light.
    pub pdf: f32,
}

/// A look-up in the environment map that is put off until the shadow ray is through. Indoors few are, and
/// each look-up in a large map misses the caches.
#[derive(Clone, Copy, Debug)]
pub struct Deferred {
    /// Map coordinates, which are negative if there is nothing to look up.
    at: Vec2,
}

impl Deferred {
    const NOTHING: Self = Self { at: Vec2::NEG_ONE };
}

/// A direction towards a light, which may yet be in shadow.
#[derive(Clone, Copy, Debug)]
pub struct LightSample {
    /// The unit vector towards the light.
    pub direction: Vec3,
    /// The point on the light, unless that is infinitely far.
    pub position: Option<Vec3>,
    /// The radiance divided by the density, but for the `deferred` factor.
    pub weight: Vec3,
    /// The rest of the weight, for [`Lights::resolve`].
    pub deferred: Deferred,
    /// The density by solid angle, or 0 for a light that no ray can hit.
    pub pdf: f32,
}

/// Every light of a scene.
#[derive(Bindings, Debug)]
pub struct Lights {
    pub(crate) kinds: Spec<Kinds>,
    /// Those at infinity come last.
    pub(crate) emitters: Table<Emitter>,
    pub(crate) first_at_infinity: u32,
    /// Chooses the `tree`, if there are lights nearby, or one of the lights at infinity.
    pub(crate) choice: Distribution,
    /// The chance that it chooses the tree.
    pub(crate) nearby_chance: f32,
    pub(crate) tree: Tree,
    /// For each shape, where its faces start in `emitter_of_face`, or [`NONE`].
    pub(crate) faces_of_shape: Table<u32>,
    pub(crate) emitter_of_face: Table<u32>,
    pub(crate) corners: Table<Corners>,
    pub(crate) environment_map: EnvironmentMap,
    /// Their factor is not part of what [`Self::sample`] and [`Self::escaped`] give.
    pub(crate) portals: Portals,
    /// The radiance of a constant environment. It is never sampled, since a material's own sampling
    /// is ideal for it, and needs no shadow ray.
    pub(crate) background: Vec3,
}

impl Lights {
    /// Chooses a light and a direction towards it from `viewer`, for random fractions in units of 2⁻³².
    ///
    /// What is left of the fraction that chooses the light places the point, so that the two are
    /// stratified together.
    #[inline(always)]
    pub fn sample(&self, textures: &Textures, viewer: Viewer, fractions: UVec2) -> Option<LightSample> {
        let kinds = self.kinds.0;
        let (mut item, mut chance, mut fraction) = (0, 1.0, fractions.x);
        if kinds.choice {
            let choice = self.choice.choose(0, fraction);
            (item, chance, fraction) =
                (choice.item, choice.probability, to_fraction(choice.remainder, fractions.y));
        }
        let mut sample = Vec2::new(to_unit(fraction), to_unit(fractions.y));
        if kinds.nearby() && item == 0 {
            item = self.tree.only;
            if kinds.tree {
                let pick = self.tree.choose(kinds, viewer, sample.x, fractions.y)?;
                (item, chance, sample.x) = (pick.emitter, chance * pick.chance, pick.remainder);
            }
        } else if kinds.distant || kinds.environment_map {
            item += self.first_at_infinity - u32::from(kinds.nearby());
        } else {
            return None;
        }
        let (emitter, viewer) = (&self.emitters[item as usize], viewer.position);
        let is_textured = kinds.texture && emitter.texture != NONE;

        let point = match emitter.source {
            Source::Patch(patch) if kinds.patch => {
                let mut point = patch.sample(sample);
                if kinds.corners && patch.corners != NONE {
                    self.corners[patch.corners as usize].interpolate(&mut point);
                }
                point
            }
            Source::Sphere(sphere) if kinds.sphere => {
                let mut point = if sphere.faces_inwards {
                    sphere.sample_inside(sample)
                } else {
                    sphere.sample_visible(viewer, sample)
                };
                if is_textured {
                    point.uv = sphere.uv(point.normal);
                }
                point
            }
            Source::Disk(disk) if kinds.disk => disk.sample(sample, is_textured),
            Source::Cylinder(cylinder) if kinds.cylinder => cylinder.sample(sample),
            Source::Point(position) if kinds.point => {
                return from_point(emitter.color / chance, viewer, position);
            }
            Source::Spot(spot) if kinds.spot => {
                return self.sample_spot(textures, emitter, chance, spot, viewer);
            }
            Source::Ranged(light) if kinds.ranged => {
                let mut sample = from_point(emitter.color / chance, viewer, light.position)?;
                sample.weight *= light.share(viewer, sample.direction);
                return if sample.weight == Vec3::ZERO { None } else { Some(sample) };
            }
            Source::Goniometric(light) if kinds.goniometric => {
                let mut sample = from_point(emitter.color / chance, viewer, light.position)?;
                sample.weight *= textures.evaluate(emitter.texture, light.uv(sample.direction));
                return Some(sample);
            }
            Source::Distant(direction) if kinds.distant => {
                let weight = emitter.color / chance;
                return Some(LightSample {
                    direction,
                    position: None,
                    weight,
                    deferred: Deferred::NOTHING,
                    pdf: 0.0,
                });
            }
            Source::EnvironmentMap if kinds.environment_map => {
                let (direction, at, pdf) = self.environment_map.sample(UVec2::new(fraction, fractions.y));
                let weight = Vec3::splat(pdf.recip());
                return Some(LightSample {
                    direction,
                    position: None,
                    weight,
                    deferred: Deferred { at },
                    pdf,
                });
            }
            _ => return None,
        };
        self.sample_towards(textures, emitter, chance, viewer, point)
    }

    /// Whether a ray that leaves the scene can find any light.
    pub(crate) fn has_sky(&self) -> bool {
        self.kinds.0.environment_map || self.background != Vec3::ZERO
    }

    /// The sky along a `direction` that was drawn in some other way. The weight is not divided by the density, which
    /// is that of [`Self::sample`].
    #[inline]
    pub(super) fn sky(&self, direction: Vec3) -> LightSample {
        let (weight, deferred, pdf) = if self.kinds.0.environment_map {
            let (at, pdf) = self.environment_map.locate(direction);
            (Vec3::ONE, Deferred { at }, pdf)
        } else {
            (self.background, Deferred::NOTHING, 0.0)
        };
        LightSample { direction, position: None, weight, deferred, pdf }
    }

    /// The factor that completes a [`LightSample::weight`].
    #[inline]
    pub fn resolve(&self, deferred: Deferred) -> Vec3 {
        if self.kinds.0.environment_map && deferred.at.y >= 0.0 {
            self.environment_map.radiance(deferred.at)
        } else {
            Vec3::ONE
        }
    }

    /// The light that `surface` sends back to the `viewer` along `direction`, if it is a light facing that way.
    #[inline(always)]
    pub fn emitted(
        &self,
        textures: &Textures,
        viewer: Viewer,
        direction: Vec3,
        surface: &Surface,
    ) -> Option<Arrival> {
        if !self.is_light(surface.shape) {
            return None;
        }
        let face = self.faces_of_shape[surface.shape as usize] + surface.face;
        let emitter = &self.emitters[self.emitter_of_face[face as usize] as usize];
        if !self.shines(emitter, surface.shading_normal, direction) || self.hides(emitter) {
            return None;
        }
        let chance = self.nearby_chance
            * if self.kinds.0.tree { self.tree.chance(self.kinds.0, viewer, emitter.link) } else { 1.0 };
        let (distance2, cosine) =
            (surface.position.distance_squared(viewer.position), surface.geometric_normal.dot(direction));
        Some(Arrival {
            radiance: self.color(textures, emitter, surface.uv),
            pdf: chance * self.pdf(emitter, viewer.position, distance2, cosine),
        })
    }

    /// Whether the shape at this position in the scene's list emits.
    #[inline]
    pub fn is_light(&self, shape: u32) -> bool {
        self.kinds.0.area() && self.faces_of_shape[shape as usize] != NONE
    }

    /// The light that a ray sees when it leaves the scene along `direction`.
    #[inline]
    pub fn escaped(&self, direction: Vec3) -> Arrival {
        if self.kinds.0.environment_map {
            self.environment_map.look_up(direction)
        } else {
            Arrival { radiance: self.background, pdf: 0.0 }
        }
    }

    /// Whether a surface with this `front` lights a viewer who looks along `direction`.
    #[inline]
    fn shines(&self, emitter: &Emitter, front: Vec3, direction: Vec3) -> bool {
        front.dot(direction) < 0.0 || (self.kinds.0.both_sides && emitter.emits_both_sides)
    }

    #[inline]
    fn hides(&self, emitter: &Emitter) -> bool {
        self.kinds.0.hidden && emitter.is_hidden
    }

    #[inline]
    fn sample_towards(
        &self,
        textures: &Textures,
        emitter: &Emitter,
        chance: f32,
        viewer: Vec3,
        point: SurfacePoint,
    ) -> Option<LightSample> {
        let offset = point.position - viewer;
        let distance2 = offset.length_squared();
        if !self.shines(emitter, point.front, offset) || distance2 < f32::MIN_POSITIVE {
            return None;
        }
        let direction = offset * distance2.sqrt().recip();
        let pdf = chance * self.pdf(emitter, viewer, distance2, point.normal.dot(direction));
        let weight = self.color(textures, emitter, point.uv) * pdf.recip();
        Some(LightSample {
            direction,
            position: Some(point.position),
            weight,
            deferred: Deferred::NOTHING,
            pdf: if self.hides(emitter) { 0.0 } else { pdf },
        })
    }

    #[inline]
    fn sample_spot(
        &self,
        textures: &Textures,
        emitter: &Emitter,
        chance: f32,
        spot: Spot,
        viewer: Vec3,
    ) -> Option<LightSample> {
        let mut sample = from_point(emitter.color / chance, viewer, spot.position)?;
        let local = spot.to_local * -sample.direction;
        let margin = match spot.cutoff_cosine {
            Some(cutoff) => local.z * local.length_recip() - cutoff,
            None => spot.cutoff_angle - angle_of(Vec2::new(local.z, local.truncate().length())),
        };
        if margin <= 0.0 {
            return None;
        }
        let ramp = (margin * spot.sharpness).min(1.0);
        sample.weight *= ramp * spot.curve.dot(Vec3::new(1.0, ramp, ramp * ramp));
        if self.kinds.0.texture && emitter.texture != NONE {
            let uv = 0.5 + 0.5 * local.truncate() / (local.z * spot.cutoff_angle.tan());
            sample.weight *= textures.evaluate(emitter.texture, uv);
        }
        Some(sample)
    }

    #[inline]
    fn color(&self, textures: &Textures, emitter: &Emitter, uv: Vec2) -> Vec3 {
        if self.kinds.0.texture && emitter.texture != NONE {
            textures.evaluate(emitter.texture, uv)
        } else {
            emitter.color
        }
    }

    /// The density by solid angle of a point on a chosen surface, which is seen at `cosine` to its normal.
    #[inline]
    fn pdf(&self, emitter: &Emitter, viewer: Vec3, distance2: f32, cosine: f32) -> f32 {
        match emitter.source {
            Source::Sphere(sphere) if self.kinds.0.sphere && !sphere.faces_inwards => {
                sphere.solid_angle(viewer).recip()
            }
            _ => emitter.density * distance2 / cosine.abs().max(1e-12),
        }
    }
}

/// The light of a point that shines equally in all directions.
#[inline]
fn from_point(intensity: Vec3, viewer: Vec3, position: Vec3) -> Option<LightSample> {
    let direction = (position - viewer).try_normalize()?;
    let weight = intensity / position.distance_squared(viewer);
    Some(LightSample { direction, position: Some(position), weight, deferred: Deferred::NOTHING, pdf: 0.0 })
}
