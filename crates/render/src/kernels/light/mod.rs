//! The scene's lights: choosing a direction towards one, and the light that a ray finds by itself.

pub(crate) mod area;
mod environment;
pub(crate) mod portal;
pub(crate) mod punctual;
pub(crate) mod quadtree;
mod surfaces;
pub(crate) mod tree;

use glam::{Mat3, UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, Table};

use self::area::{Corners, Cylinder, Disk, Patch, Placement, RareCorners, Sphere};
pub(crate) use self::environment::EnvironmentMap;
use self::portal::Portals;
use self::punctual::{Goniometric, Ranged};
use self::quadtree::Quad;
use self::surfaces::Choice;
pub(crate) use self::surfaces::Finish;
use self::tree::Tree;
pub use self::tree::{Facing, Viewer};
use super::angles::angle_of;
use super::distribution::Distribution;
use super::geometry::ray::ROUNDING;
use super::sampler::{to_fraction, to_unit};
use super::texture::Textures;

/// The position of nothing in a table.
pub(crate) const NONE: u32 = u32::MAX;

/// The kinds of light that a scene has. The code for the others is left out of its shader.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Kinds {
    pub patch: bool,
    pub corners: bool,
    pub rare_corners: bool,
    pub placed: bool,
    pub sphere: bool,
    pub whole_sphere: bool,
    pub disk: bool,
    pub cylinder: bool,
    pub point: bool,
    pub spot: bool,
    pub ranged: bool,
    pub goniometric: bool,
    pub distant: bool,
    pub environment_map: bool,
    pub texture: bool,
    pub quadtree: bool,
    pub coat: bool,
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
    /// The position of its [`Finish`], or [`NONE`].
    pub finish: u32,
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
    /// The position of a [`Placement`].
    Placed(u32),
    /// A surface that is too dark or too small to be chosen.
    Unsampled,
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
    /// Where a shadow ray ends, just short of the light, unless that is infinitely far.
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
    /// For each shape, the position of its placement or [`NONE`]. It is empty if there are no placements.
    pub(crate) placement_of_shape: Table<u32>,
    pub(crate) placements: Table<Placement>,
    pub(crate) corners: Table<Corners>,
    /// One for each of `corners`, or none.
    pub(crate) rare_corners: Table<RareCorners>,
    pub(crate) finishes: Table<Finish>,
    pub(crate) quads: Table<Quad>,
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
            item = self.tree.root & !tree::LEAF;
            if kinds.tree {
                let pick = self.tree.choose(kinds, self.tree.root, viewer, sample.x, fractions.y)?;
                (item, chance, sample.x) = (pick.emitter, chance * pick.chance, pick.remainder);
            }
        } else if kinds.distant || kinds.environment_map {
            item += self.first_at_infinity - u32::from(kinds.nearby());
        } else {
            return None;
        }
        let emitter = &self.emitters[item as usize];
        let (position, deferred) = (None, Deferred::NOTHING);
        match emitter.source {
            Source::Point(point) if kinds.point => from_point(emitter.color / chance, viewer.position, point),
            Source::Spot(spot) if kinds.spot => {
                self.sample_spot(textures, emitter, chance, spot, viewer.position)
            }
            Source::Ranged(light) if kinds.ranged => {
                let mut sample = from_point(emitter.color / chance, viewer.position, light.position)?;
                sample.weight *= light.share(viewer.position, sample.direction);
                if sample.weight == Vec3::ZERO { None } else { Some(sample) }
            }
            Source::Goniometric(light) if kinds.goniometric => {
                let mut sample = from_point(emitter.color / chance, viewer.position, light.position)?;
                sample.weight *= textures.evaluate(self.finish(emitter).texture, light.uv(sample.direction));
                Some(sample)
            }
            Source::Distant(direction) if kinds.distant => {
                Some(LightSample { direction, position, weight: emitter.color / chance, deferred, pdf: 0.0 })
            }
            Source::EnvironmentMap if kinds.environment_map => {
                let (direction, at, pdf) = self.environment_map.sample(UVec2::new(fraction, fractions.y));
                Some(LightSample {
                    direction,
                    position,
                    weight: Vec3::splat(pdf.recip()),
                    deferred: Deferred { at },
                    pdf,
                })
            }
            _ if kinds.area() => {
                let mut choice = Choice { emitter: item, chance, sample, placement: NONE };
                if kinds.placed {
                    choice = self.choose_within(choice, viewer, fractions.x)?;
                }
                self.sample_surface(textures, choice, viewer.position)
            }
            _ => None,
        }
    }

    /// Whether a ray that leaves the scene can find any light.
    pub(crate) fn has_sky(&self) -> bool {
        self.kinds.0.environment_map || self.background != Vec3::ZERO
    }

    /// Whether there is a light that no ray can hit. In a shader this is a constant.
    #[inline]
    pub(crate) fn has_unreachable(&self) -> bool {
        let kinds = self.kinds.0;
        kinds.point || kinds.spot || kinds.ranged || kinds.goniometric || kinds.distant || kinds.hidden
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

    /// The light that a ray sees when it leaves the scene along `direction`.
    #[inline]
    pub fn escaped(&self, direction: Vec3) -> Arrival {
        if self.kinds.0.environment_map {
            self.environment_map.look_up(direction)
        } else {
            Arrival { radiance: self.background, pdf: 0.0 }
        }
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
        let texture = self.finish(emitter).texture;
        if self.kinds.0.texture && texture != NONE {
            let uv = 0.5 + 0.5 * local.truncate() / (local.z * spot.cutoff_angle.tan());
            sample.weight *= textures.evaluate(texture, uv);
        }
        Some(sample)
    }
}

/// The light of a point that shines equally in all directions.
#[inline]
fn from_point(intensity: Vec3, viewer: Vec3, position: Vec3) -> Option<LightSample> {
    let direction = (position - viewer).try_normalize()?;
    let distance2 = position.distance_squared(viewer);
    // A light may have been put exactly on a surface, which must not shadow it.
    let end =
        position - direction * (ROUNDING * (16.0 * distance2.sqrt() + position.abs().dot(direction.abs())));
    let weight = intensity / distance2;
    Some(LightSample { direction, position: Some(end), weight, deferred: Deferred::NOTHING, pdf: 0.0 })
}
