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
mod settings;
mod shape;
mod spectra;
mod texture;
mod validate;

pub use camera::{Camera, Crop, Film, Filter, FovAxis, Projection};
pub use ids::{GridId, ImageId, MaterialId, MediumId, MeshId, TextureId};
pub use instance::{GroupId, Instance};
pub use light::{Falloff, Light};
pub use material::{Coat, Distribution, Material, MetallicRoughness, Principled, PrincipledThin, Roughness};
pub use medium::{Boundary, Field, Grid, Medium, Solid, Volume};
pub use origin::{FirstRelease, Origin};
pub use raywarp_color::{Spectrum, luminance, srgb_to_linear};
pub use raywarp_image::{Encoding, Image, Pixels};
pub use settings::{Guiding, Integrator, Roulette, Settings};
pub use shape::{Analytic, Attribute, Geometry, Mesh, Roundness, Shape};
pub use spectra::{Quantity, Spectra};
pub use texture::{Channel, Function, ImageSampler, Interpolation, Mapping, Texture, Wrap};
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
    /// The spectra that the file gives for some of the RGB values above.
    pub spectra: Spectra,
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
