//! The scene model: plain data that every reader produces and the renderer consumes.
//!
//! Colours are linear RGB with the sRGB (Rec. 709) primaries. Lengths and radiance are in the units
//! of the scene file, and angles are in radians.

mod camera;
mod ids;
mod instance;
mod light;
mod material;
mod medium;
mod origin;
mod shape;
mod texture;
mod validate;

pub use camera::{Camera, Crop, Film, Filter, FovAxis, Projection};
pub use ids::{GridId, ImageId, MaterialId, MediumId, MeshId, TextureId};
pub use instance::{GroupId, Instance};
pub use light::{Falloff, Light};
pub use material::{Coat, Distribution, Material, MetallicRoughness, Principled, PrincipledThin, Roughness};
pub use medium::{Boundary, Field, Grid, Medium, Solid, Volume};
pub use origin::Origin;
pub use shape::{Attribute, Geometry, Mesh, Shape};
pub use texture::{
    Channel, Encoding, Function, Image, ImageSampler, Interpolation, Mapping, Pixels, Texture, Wrap,
    luminance, srgb_to_linear,
};
pub use validate::InvalidScene;

/// Everything that a picture depends on.
///
/// Ids index the lists here, as `scene[id]`. A scene that comes from a reader is valid; check one
/// built in code with [`Scene::validate`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scene {
    /// Where the picture is taken from.
    pub camera: Camera,
    /// The picture's size and pixel filter.
    pub film: Film,
    /// How the scene asks to be rendered.
    pub settings: Settings,
    /// The surfaces, those that emit included.
    pub shapes: Vec<Shape>,
    /// The copies of groups of shapes.
    pub instances: Vec<Instance>,
    /// The meshes that shapes place in the world. Several shapes may share one.
    pub meshes: Vec<Mesh>,
    /// The materials of shapes and of other materials.
    pub materials: Vec<Material>,
    /// The parameters of materials and lights.
    pub textures: Vec<Texture>,
    /// The pixels of textures and of the environment map.
    pub images: Vec<Image>,
    /// The lights that have no surface. At most one is an environment, not counting its portals.
    pub lights: Vec<Light>,
    /// What fills the space inside or outside shapes.
    pub media: Vec<Medium>,
    /// The voxels of media and of volume textures.
    pub grids: Vec<Grid>,
    /// The medium that the camera is in, unless it is inside a [`Solid`].
    pub camera_medium: Option<MediumId>,
    /// Where the camera stood when that medium was named. If it has moved since, it is in the medium that the
    /// [boundaries](Boundary) on the straight way from there lead to.
    pub camera_medium_at: Option<glam::Vec3>,
    /// The files that it was read from, and the names in them.
    pub origin: Origin,
    /// One-line remarks from the reader, to be shown to the user.
    pub notices: Vec<String>,
    /// What the reader could not reproduce. Each is among the notices too.
    pub approximations: Vec<crate::Approximation>,
}

/// How a scene asks to be rendered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// Samples a pixel, at least 1.
    pub spp: u32,
    /// The most segments in a path, or `None` for no limit. As in Mitsuba, 0 gives black, 1 shows
    /// only the emitters that the camera sees, and 2 adds direct lighting.
    pub max_depth: Option<u32>,
    /// How weak paths are ended. That changes the noise and the time, and not the mean.
    pub roulette: Roulette,
    /// The number of segments after which [`Roulette::Mitsuba`] starts, at least 1.
    pub rr_depth: u32,
    /// Selects the sequence of random numbers.
    pub seed: u32,
    /// Whether camera rays ignore emitters. Reflections and lighting still show them.
    pub hide_emitters: bool,
    /// Whether passing through a mask's hole, a null surface or thin glass ends a segment, as in Mitsuba's `path`
    /// integrator. Point, spot and distant lights then shine through the glass alone.
    pub holes_are_bounces: bool,
    /// Whether a path counts towards the four pixels around it, where the filter is wider than a pixel. That removes
    /// up to half of the variance. Without it the pixels' errors are independent, as denoisers prefer.
    pub share_samples: bool,
    /// The [exposure](crate::output::Tone::exposure) at which the picture is shown, in stops. Radiance stays as it is.
    pub exposure: f32,
}

/// A rule for Russian roulette, and with it for guiding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roulette {
    /// The rule that gives the least error in a given time, over many scenes. Where that pays, rays are also aimed at
    /// the windows and bright patches that a survey of the scene has found.
    Auto,
    /// The same with no survey and no aiming, so that the samples of two kinds of device differ only by rounding.
    Plain,
    /// From [`Settings::rr_depth`] on, a path goes on with the chance of its throughput, and at most 0.95.
    Mitsuba,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            spp: 64,
            max_depth: None,
            roulette: Roulette::Auto,
            rr_depth: 5,
            seed: 0,
            hide_emitters: false,
            holes_are_bounces: false,
            share_samples: true,
            exposure: 0.0,
        }
    }
}
