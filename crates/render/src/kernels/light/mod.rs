//! The scene's lights: sampling one for next-event estimation, the light that a ray hits, and the start of a light path.

pub(crate) mod area;
pub(crate) mod bounds;
pub(crate) mod bvh;
mod departure;
mod emission;
pub(crate) mod environment;
pub(crate) mod models;
pub(crate) mod portal;
pub(crate) mod quadtree;
mod surfaces;

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, DynList, Spec, Table};

use self::area::{Corners, Patch, Placement, RareCorners};
use self::bvh::LightBvh;
pub use self::bvh::{PackedNormal, ReferencePoint};
pub(crate) use self::departure::Departure;
pub use self::emission::Emission;
pub(crate) use self::environment::EnvironmentMap;
use self::models::{Kind, ModelId, Slide};
use self::portal::Portals;
use self::quadtree::Quad;
pub(crate) use self::surfaces::Modulation;
use super::color::Color;
use super::distribution::Distribution;
use super::sampler::{to_fraction, to_unit};
use super::shape::{Pose, ShapeTypes};
use super::texture::Textures;

/// The position of nothing in a table.
pub(crate) const NONE: u32 = u32::MAX;

/// What a scene's lights use. The code for the rest is left out of its shader.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Kinds {
    pub patch: bool,
    pub corners: bool,
    pub rare_corners: bool,
    pub placed: bool,
    /// The types of analytic shape that occur in a [`Source::ByArea`].
    pub by_area: ShapeTypes,
    /// The types that occur in a [`Source::BySolidAngle`].
    pub by_solid_angle: ShapeTypes,
    pub environment_map: bool,
    pub texture: bool,
    pub quadtree: bool,
    pub coat: bool,
    pub both_sides: bool,
    pub hidden: bool,
    /// Whether any emitter is not at infinity.
    pub nearby: bool,
    /// Whether any emitter is at infinity.
    pub at_infinity: bool,
    /// Whether there is more than one light at infinity, or one beside lights nearby.
    pub choice: bool,
    /// Whether there is more than one emitter nearby.
    pub bvh: bool,
    /// Whether their BVH has more than one node.
    pub deep_bvh: bool,
    /// Whether some emitter nearby does not shine all round.
    pub directed: bool,
}

impl Kinds {
    #[inline]
    fn area(self) -> bool {
        self.patch || !self.by_area.is_empty() || !self.by_solid_angle.is_empty()
    }

    #[inline]
    fn any_emitter(self) -> bool {
        self.nearby || self.at_infinity
    }
}

/// One of the things among which light sampling chooses: a light, or one face of an emitting shape.
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Emitter {
    /// The radiance of a surface, the intensity of a point, or the irradiance of a distant light.
    pub rgb: Vec3,
    /// One over its area.
    pub density: f32,
    /// The position of its [`Modulation`], or [`NONE`].
    pub modulation: u32,
    /// Four times the position of its parent in the [`LightBvh`], plus its place among the parent's children.
    pub link: u32,
    pub emits_both_sides: bool,
    /// Whether only next-event estimation finds it, and a ray that hits it sees no light.
    pub is_hidden: bool,
    pub source: Source,
}

impl Emitter {
    #[inline]
    fn color(&self) -> Color {
        Color::from_rgb(self.rgb)
    }
}

#[derive(Clone, Copy, Data, Debug)]
pub(crate) enum Source {
    Patch(Patch),
    /// An analytic shape that is sampled uniformly over its area.
    ByArea(Pose),
    /// An analytic shape that next-event estimation samples uniformly over the solid angle that it subtends.
    BySolidAngle(Pose),
    /// The position of a [`Placement`].
    Placed(u32),
    /// A surface that is too dark or too small to be chosen.
    Unsampled,
    Model(ModelId),
    EnvironmentMap,
}

/// The light that a ray has hit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Incident {
    /// The radiance along the ray.
    pub radiance: Color,
    /// The density, by solid angle, with which [`Lights::sample_incident`] picks this direction and light.
    pub pdf: f32,
}

/// A look-up in the environment map that is put off until the shadow ray is known to be unblocked. Indoors few are, and
/// each look-up in a large map misses the caches.
#[derive(Clone, Copy, Debug)]
pub struct Deferred {
    /// Map coordinates, which are negative if there is nothing to look up.
    at: Vec2,
}

impl Deferred {
    const NOTHING: Self = Self { at: Vec2::NEG_ONE };
}

/// A direction towards a light, which may yet be in shadow. A [`ShadowRay`](super::ShadowRay) completes it.
#[derive(Clone, Copy, Debug)]
pub struct LightSample {
    /// The unit vector towards the light.
    pub direction: Vec3,
    /// Where a shadow ray ends, just short of the light, unless that is infinitely far.
    pub position: Option<Vec3>,
    /// The radiance divided by the density, but for the `deferred` factor and that of any portals.
    pub weight: Color,
    /// The rest of the weight, for [`Lights::resolve`].
    pub deferred: Deferred,
    /// The density by solid angle, or 0 for a light that no ray can hit.
    pub pdf: f32,
}

/// An emitter that has been chosen.
#[derive(Clone, Copy)]
struct Choice {
    emitter: u32,
    probability: f32,
    /// Uniform numbers with which to place a point on it.
    sample: Vec2,
    /// The position of the [`Placement`] that brings the emitter into the world, or [`NONE`].
    placement: u32,
}

/// Every light of a scene.
#[derive(Bindings, Debug)]
pub struct Lights {
    pub(crate) kinds: Spec<Kinds>,
    /// The emitters nearby, and then those at infinity.
    pub(crate) emitters: Table<Emitter>,
    pub(crate) first_at_infinity: u32,
    /// Chooses the `bvh`, if there are lights nearby, or one of the lights at infinity.
    pub(crate) choice: Distribution,
    /// The probability that it chooses the BVH.
    pub(crate) nearby_probability: f32,
    pub(crate) bvh: LightBvh,
    pub(crate) models: DynList<dyn Kind>,
    /// For each shape, where its faces start in `emitter_of_face`, or [`NONE`].
    pub(crate) faces_of_shape: Table<u32>,
    pub(crate) emitter_of_face: Table<u32>,
    /// For each shape, the position of its placement or [`NONE`]. It is empty if there are no placements.
    pub(crate) placement_of_shape: Table<u32>,
    pub(crate) placements: Table<Placement>,
    pub(crate) corners: Table<Corners>,
    /// One for each of `corners`, or none.
    pub(crate) rare_corners: Table<RareCorners>,
    pub(crate) modulations: Table<Modulation>,
    pub(crate) quads: Table<Quad>,
    pub(crate) environment_map: EnvironmentMap,
    pub(crate) portals: Portals,
    /// The radiance of a constant environment, in linear RGB. Next-event estimation leaves it out, since sampling the BSDF
    /// is ideal for it and needs no shadow ray.
    pub(crate) constant_environment: Vec3,
}

impl Lights {
    /// Chooses a light and a direction towards it from `point`, for random fractions in units of 2⁻³². It is pbrt's
    /// `SampleLi`.
    #[inline(always)]
    pub fn sample_incident(
        &self,
        textures: &Textures,
        point: ReferencePoint,
        fractions: UVec2,
    ) -> Option<LightSample> {
        let (choice, fraction) = self.choose(Some(point), fractions)?;
        match self.emitters[choice.emitter as usize].source {
            Source::Model(id) if !self.models.is_empty() => {
                let sample = self.sample_model(textures, choice, id, point.position)?;
                let weight = sample.weight * self.model_attenuation(id, point.position);
                (!weight.is_zero()).then_some(LightSample { weight, ..sample })
            }
            Source::EnvironmentMap if self.kinds.0.environment_map => {
                Some(self.sample_environment(point.lit_side, UVec2::new(fraction, fractions.y)))
            }
            _ if self.kinds.0.area() => {
                let choice = self.choose_face(choice, Some(point), fractions.x)?;
                let (surface, probability) = self.sample_point(choice, Some(point.position))?;
                self.light_from(textures, choice, &surface, probability, point.position)
            }
            _ => None,
        }
    }

    /// The light that the chosen [model](models) gives `point`, but for its attenuation.
    #[inline(always)]
    fn sample_model(
        &self,
        textures: &Textures,
        choice: Choice,
        id: ModelId,
        point: Vec3,
    ) -> Option<LightSample> {
        let emitter = &self.emitters[choice.emitter as usize];
        let slide = self.slide(textures, emitter);
        let sample = self
            .models
            .with(id.kind as usize, |kind| kind.sample_incident(id.index, slide, point, choice.sample))??;
        Some(LightSample { weight: emitter.color() / choice.probability * sample.weight, ..sample })
    }

    #[inline]
    fn model_attenuation(&self, id: ModelId, point: Vec3) -> f32 {
        self.models.with(id.kind as usize, |kind| kind.attenuation(id.index, point)).unwrap_or(1.0)
    }

    #[inline(always)]
    fn sample_environment(&self, lit_side: PackedNormal, fractions: UVec2) -> LightSample {
        let (direction, at, pdf) = self.environment_map.sample(lit_side, fractions);
        LightSample {
            direction,
            position: None,
            weight: Color::splat(pdf.recip()),
            deferred: Deferred { at },
            pdf,
        }
    }

    /// The light that a ray from `point` sees when it leaves the scene along `direction`.
    #[inline]
    pub fn escaped(&self, point: ReferencePoint, direction: Vec3) -> Incident {
        let light = if self.kinds.0.environment_map {
            self.environment_map.look_up(point.lit_side, direction)
        } else {
            Incident { radiance: Color::from_rgb(self.constant_environment), pdf: 0.0 }
        };
        Incident { radiance: light.radiance * self.portals.factor(point.position, direction), ..light }
    }

    /// The factor that completes a [`LightSample::weight`].
    #[inline]
    pub fn resolve(&self, deferred: Deferred) -> Color {
        if self.kinds.0.environment_map && deferred.at.y >= 0.0 {
            self.environment_map.radiance(deferred.at)
        } else {
            Color::ONE
        }
    }

    /// Whether a ray that leaves the scene can find any light.
    pub(crate) fn has_environment(&self) -> bool {
        self.kinds.0.environment_map || self.constant_environment != Vec3::ZERO
    }

    /// Whether there is a light that no ray can hit. In a shader this is a constant.
    #[inline]
    pub(crate) fn has_unreachable(&self) -> bool {
        !self.models.is_empty() || self.kinds.0.hidden
    }

    /// The environment along a `direction` that was drawn in some other way. The weight is not divided by the density, which
    /// is that of [`Self::sample_incident`].
    #[inline]
    pub(crate) fn environment_along(&self, point: ReferencePoint, direction: Vec3) -> LightSample {
        let (weight, deferred, pdf) = if self.kinds.0.environment_map {
            let (at, pdf) = self.environment_map.locate(point.lit_side, direction);
            (Color::ONE, Deferred { at }, pdf)
        } else {
            (Color::from_rgb(self.constant_environment), Deferred::NOTHING, 0.0)
        };
        LightSample { direction, position: None, weight, deferred, pdf }
    }

    /// Chooses an emitter by what it could give `point`, or with no point by its intensity.
    ///
    /// What is left of the fraction that chooses the emitter places the point on it, so that the two are stratified together.
    /// For a light at infinity that remainder is also given in units of 2⁻³².
    #[inline(always)]
    fn choose(&self, point: Option<ReferencePoint>, fractions: UVec2) -> Option<(Choice, u32)> {
        let kinds = self.kinds.0;
        let (mut emitter, mut probability, mut fraction) = (0, 1.0, fractions.x);
        if kinds.choice {
            let choice = self.choice.choose(0, fraction);
            (emitter, probability, fraction) =
                (choice.item, choice.probability, to_fraction(choice.remainder, fractions.y));
        }
        let mut sample = Vec2::new(to_unit(fraction), to_unit(fractions.y));
        if kinds.nearby && emitter == 0 {
            emitter = self.bvh.root & !bvh::LEAF;
            if kinds.bvh {
                let pick = self.bvh.choose(kinds, self.bvh.root, point, sample.x, fractions.y)?;
                (emitter, probability, sample.x) =
                    (pick.emitter, probability * pick.probability, pick.remainder);
            }
        } else if kinds.at_infinity {
            emitter += self.first_at_infinity - u32::from(kinds.nearby);
        } else {
            return None;
        }
        Some((Choice { emitter, probability, sample, placement: NONE }, fraction))
    }

    #[inline]
    fn slide<'a>(&self, textures: &'a Textures, emitter: &Emitter) -> Slide<'a> {
        Slide {
            textures,
            texture: if self.kinds.0.texture { self.modulation(emitter).texture } else { NONE },
        }
    }
}
