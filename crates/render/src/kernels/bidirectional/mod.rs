//! What joins light paths to camera paths. `docs/light-paths.md` describes the method.
//!
//! Beside the path tracer's two techniques, a light path can be *connected* to the camera, or *merged* with a camera path
//! that came through mirrors and glass. The [`Strategy`] says how many light paths there are, and where they are aimed.

pub(crate) mod gather;
pub(crate) mod mis;
pub(crate) mod target;

use std::f32::consts::PI;

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec};

use self::target::{Arrival, TARGETS, Target};
use super::medium::Surroundings;
use super::sampler::Stream;
use super::transport::Site;
use super::warp::BELOW_ONE;
use super::world::World;

/// The radius of merging in a medium, over that on a surface. A ball of a pixel's width would hold hardly any vertex.
const MEDIUM_WIDENING: f32 = 4.0;
/// The radius of merging falls as this power of the sample's number. It gives the least squared error in the limit (Knaus
/// and Zwicker, "Progressive Photon Mapping: A Probabilistic Approach", 2011).
const SHRINKING: f32 = -1.0 / 6.0;
/// MIS takes merging for this much less dense than it is, so that it gets only the light that unbiased techniques lack.
const MERGING_HANDICAP: f32 = 0.25;

/// The light that light paths carry to the camera.
#[derive(Clone, Copy, Data, Debug, Default, PartialEq, Eq)]
pub(crate) enum Scope {
    /// None, since there are no light paths.
    #[default]
    Nothing,
    /// Only what camera paths can never find: that of a point, a spot or a sun, by way of a smooth mirror or glass.
    Unreachable,
    /// A share of all indirect light, by MIS.
    Shared,
    /// All that they can find, as in the light tracer.
    Everything,
}

/// How a render uses light paths. The default has none, and a shader then holds no code for them.
#[derive(Bindings, Clone, Copy, Debug, Default)]
pub(crate) struct Strategy {
    pub scope: Spec<Scope>,
    pub merges: Spec<bool>,
    /// The number of light paths for each sample.
    pub paths: u32,
    /// MIS counts a camera sample as this many plain paths, since guiding and splitting make it denser where it matters.
    pub camera_worth: f32,
    pub targets: [Target; TARGETS],
    /// Whether a medium has no boundary. No light from infinity would cross it, so a sun's is dimmed as if it had crossed the
    /// scene's width before its first surface. Light paths then carry only what camera paths cannot find of that light.
    pub is_boundless: Spec<bool>,
    /// Whether all light paths start in the same `surroundings`, which spares each the rays that find its own.
    pub lights_share_surroundings: Spec<bool>,
    pub surroundings: Surroundings,
    pub footprint: Footprint,
    /// The radius of merging at the first sample, in widths of a pixel.
    pub first_radius: f32,
    /// The number of pixels that share one gather point.
    pub stride: u32,
}

/// The size of a pixel in the scene. It depends on a point's distance from the camera alone, so that a light path knows it.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Footprint {
    /// The width of a pixel at the reference distance. Its square is the unit of area in MIS.
    pub width: f32,
    /// The inverse of the reference distance, which is that of the nearer things in view. It is 0 for an orthographic camera.
    pub nearness: f32,
    /// The area of most pixels is below this, in that unit.
    pub large_area: f32,
    /// The least radius of merging that the precision of positions allows, in widths.
    pub least_radius: f32,
}

impl Footprint {
    /// The width of a pixel at `position`, over that at the reference distance.
    #[inline]
    fn scale(&self, world: &World, position: Vec3) -> f32 {
        if self.nearness > 0.0 { position.distance(world.camera.position) * self.nearness } else { 1.0 }
    }
}

impl Strategy {
    /// The strategy of the light tracer.
    pub fn of_light_tracer() -> Self {
        Self { scope: Spec(Scope::Everything), camera_worth: 1.0, ..Self::default() }
    }

    /// Whether camera paths leave a share of their light to light paths. In a shader this is a constant.
    #[inline]
    pub fn is_shared(&self) -> bool {
        matches!(self.scope.0, Scope::Shared)
    }

    /// Whether light paths carry all that they find. In a shader this is a constant.
    #[inline]
    pub fn is_unweighed(&self) -> bool {
        matches!(self.scope.0, Scope::Everything)
    }

    /// The radius of merging on a surface at the reference distance, in widths of a pixel.
    #[inline]
    pub fn radius(&self, sample: u32) -> f32 {
        let radius = self.first_radius * (sample as f32 + 1.0).powf(SHRINKING);
        if self.merges.0 { radius.max(self.footprint.least_radius) } else { 0.0 }
    }

    /// A point through which to aim a light path, for uniform numbers `uv` and more `random` ones.
    #[inline(always)]
    pub fn aim(&self, uv: Vec2, random: Stream) -> Vec3 {
        let (mut chosen, mut rest) = (self.targets[0], uv.x);
        for index in 1..TARGETS {
            let next = self.targets[index];
            if (rest >= chosen.probability) & (next.probability > 0.0) {
                (chosen, rest) = (next, rest - chosen.probability);
            }
        }
        chosen.sample(uv.with_x((rest / chosen.probability).min(BELOW_ONE)), random)
    }

    /// The number of one sample's light paths through a unit area that faces the light. See [`Target::density`].
    #[inline(always)]
    pub fn density(&self, arrival: &Arrival) -> f32 {
        let mut sum = 0.0;
        for index in 0..TARGETS {
            sum += self.targets[index].density(arrival);
        }
        sum * self.paths as f32
    }

    /// The area of `site` that a pixel covers, in the unit of the [`Footprint`].
    #[inline]
    fn connection_area(&self, world: &World, site: &Site, to_camera: Vec3) -> f32 {
        let scale = self.footprint.scale(world, site.position);
        scale * scale / site.cosine(to_camera).max(1e-3)
    }

    /// The area within which a light path is merged at `site`, as MIS counts it. In a medium it is the cross section of the
    /// particles within the radius. `radius` is the sample's [`Self::radius`].
    #[inline]
    fn merging_area(&self, world: &World, site: &Site, radius: f32) -> f32 {
        let radius = radius * self.widening(world, site);
        let depth = 4.0 / 3.0 * radius * self.footprint.width * site.scattering.max_channel();
        let area = PI * radius * radius * if site.is_in_medium() { depth } else { 1.0 };
        area * MERGING_HANDICAP / self.stride as f32
    }

    /// The radius of merging at `site`, over that on a surface at the reference distance. It is never less than 1, since what
    /// is close to the camera is seen in a mirror from further away.
    #[inline]
    fn widening(&self, world: &World, site: &Site) -> f32 {
        self.footprint.scale(world, site.position).max(1.0)
            * if site.is_in_medium() { MEDIUM_WIDENING } else { 1.0 }
    }
}
