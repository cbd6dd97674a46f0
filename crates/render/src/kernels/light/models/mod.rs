//! The lights that have no surface and that no ray can hit, such as points, spots and suns.
//!
//! A kind of light is one file here that implements [`LightModel`], and one line in [`register`].

mod distant;
mod goniometric;
mod point;
mod ranged;
mod spot;

use std::sync::Arc;

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, DynList, Linkable, Table};
use raywarp_scene::{Light, TextureId};

use super::bounds::LightBounds;
use super::{LightSample, NONE};
use crate::kernels::KERNELS;
use crate::kernels::color::Color;
use crate::kernels::geometry::{Bounds, Ray};
use crate::kernels::texture::Textures;

fn register(registry: &mut Registry) {
    registry.add::<point::Point>();
    registry.add::<spot::Spot>();
    registry.add::<ranged::Ranged>();
    registry.add::<goniometric::Goniometric>();
    registry.add::<distant::Distant>();
}

/// A kind of light. Its methods give factors on the light's colour.
pub(crate) trait LightModel: Data + Linkable {
    /// On the host: the model of `light`, if that is of this kind.
    fn prepare(light: &Light) -> Option<(Self, Description)>;

    /// The light that arrives at `point`, but for its [attenuation](Self::attenuation). `uv` holds uniform numbers.
    fn sample_incident(&self, slide: Slide, point: Vec3, uv: Vec2) -> Option<LightSample>;

    /// A ray that leaves the light, and its power over its density. `scene` holds all surfaces, and `position` and
    /// `direction` are uniform numbers.
    fn sample_emission(&self, slide: Slide, scene: Bounds, position: Vec2, direction: Vec2) -> (Ray, Color);

    /// The factor, beyond the inverse-square law, on the light that reaches `point`.
    #[inline]
    fn attenuation(&self, _point: Vec3) -> f32 {
        1.0
    }
}

/// What the choice among lights needs to know of one.
pub(crate) struct Description {
    /// The intensity of a light nearby, or the irradiance of one at infinity, in linear RGB.
    pub rgb: Vec3,
    /// Where it is and where it shines, unless it is at infinity.
    pub bounds: Option<LightBounds>,
    /// The texture that its [`Slide`] reads.
    pub texture: Option<TextureId>,
}

/// The texture that shapes a light's beam, if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Slide<'a> {
    pub textures: &'a Textures,
    /// The texture's number, or [`NONE`].
    pub texture: u32,
}

impl Slide<'_> {
    /// The factor on the light at the texture coordinates that `uv` works out.
    #[inline]
    fn at(self, uv: impl Fn() -> Vec2) -> Color {
        if self.texture == NONE {
            Color::ONE
        } else {
            Color::from_rgb(self.textures.evaluate(self.texture, uv()))
        }
    }
}

/// One light of a scene's [kinds](Kind).
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct ModelId {
    /// The position of its kind in the scene's list of kinds.
    pub kind: u32,
    /// Its position among the lights of that kind.
    pub index: u32,
}

/// All of a scene's lights of one kind. The methods are those of [`LightModel`], for the light at position `index`.
pub(crate) trait Kind: Linkable {
    fn sample_incident(&self, index: u32, slide: Slide, point: Vec3, uv: Vec2) -> Option<LightSample>;
    fn sample_emission(
        &self,
        index: u32,
        slide: Slide,
        scene: Bounds,
        position: Vec2,
        direction: Vec2,
    ) -> (Ray, Color);
    fn attenuation(&self, index: u32, point: Vec3) -> f32;
}

#[derive(Bindings, Linkable)]
struct AllOf<L: LightModel> {
    lights: Table<L>,
}

impl<L: LightModel> Kind for AllOf<L> {
    #[inline(always)]
    fn sample_incident(&self, index: u32, slide: Slide, point: Vec3, uv: Vec2) -> Option<LightSample> {
        self.lights[index as usize].sample_incident(slide, point, uv)
    }

    #[inline(always)]
    fn sample_emission(
        &self,
        index: u32,
        slide: Slide,
        scene: Bounds,
        position: Vec2,
        direction: Vec2,
    ) -> (Ray, Color) {
        self.lights[index as usize].sample_emission(slide, scene, position, direction)
    }

    #[inline(always)]
    fn attenuation(&self, index: u32, point: Vec3) -> f32 {
        self.lights[index as usize].attenuation(point)
    }
}

/// Sorts a scene's lights by kind, on the host.
pub(crate) struct Registry<'a> {
    lights: &'a [Light],
    /// The kinds of which the scene has a light. A shader holds no code for the others.
    pub kinds: DynList<dyn Kind>,
    /// An entry for each of the scene's lights, which is `None` for an environment or a portal.
    pub entries: Vec<Option<(ModelId, Description)>>,
}

impl<'a> Registry<'a> {
    pub fn of(lights: &'a [Light]) -> Self {
        let mut registry =
            Self { lights, kinds: DynList::default(), entries: lights.iter().map(|_| None).collect() };
        register(&mut registry);
        registry
    }

    fn add<L: LightModel>(&mut self) {
        let mut models = Vec::new();
        for (light, entry) in self.lights.iter().zip(&mut self.entries) {
            if let Some((model, description)) = L::prepare(light) {
                *entry = Some((
                    ModelId { kind: self.kinds.len() as u32, index: models.len() as u32 },
                    description,
                ));
                models.push(model);
            }
        }
        if !models.is_empty() {
            self.kinds.push(Arc::new(AllOf { lights: models.into() }));
        }
    }
}
