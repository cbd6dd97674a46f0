//! The raywarp scene model, and a reader for each scene format.
//!
//! [`load`] reads a scene file into a [`Scene`], which is plain data that can as well be built in code.
//! [`output`] writes the rendered image.
//!
//! ```
//! use raywarp_scene::glam::{Affine3A, Vec3};
//! use raywarp_scene::{Geometry, Light, Material, Scene, Shape, Texture};
//!
//! let mut scene = Scene::default();
//! let reflectance = scene.add_texture(Texture::Constant(Vec3::new(0.8, 0.2, 0.2)));
//! let red = scene.add_material(Material::Diffuse { reflectance });
//! scene.shapes.push(Shape::new(Geometry::Sphere, Affine3A::from_translation(-5.0 * Vec3::Z), red));
//! scene.lights.push(Light::Constant { radiance: Vec3::ONE });
//! scene.validate()?;
//! # Ok::<(), raywarp_scene::InvalidScene>(())
//! ```

mod approximation;
mod assets;
mod bitmap;
mod error;
mod files;
mod mesh;
mod mitsuba;
mod model;
pub mod output;
mod smallpt;
mod spectrum;

use std::path::Path;

pub use approximation::Approximation;
pub use error::{Error, ErrorKind, Location};
pub use glam;
pub use model::*;
pub use smallpt::smallpt;
pub use spectrum::{planck, rgb_response};

/// Choices for [`load`].
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Names and values of the scene's `$name` parameters. Naming one that the scene lacks is an error.
    pub defines: Vec<(String, String)>,
    /// Whether a feature that changes the image and is not supported gets a stated fallback, and an entry in
    /// [`Scene::approximations`] and [`Scene::notices`]. Otherwise it is an error.
    pub approximate: bool,
}

/// Reads a scene file and all that it names. The extension selects the format: `.xml` is Mitsuba's.
pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Scene, Error> {
    let file = Location::file(path.as_ref());
    let mut scene = match files::extension(&file.path).as_str() {
        "xml" => mitsuba::load(&file, options),
        _ => Err(file.error(ErrorKind::Unsupported, "a scene's name must end in .xml")),
    }?;
    options.accept(&scene)?;
    scene.place_grouped_emitters().map_err(|problem| file.invalid(problem.to_string()))?;
    scene.notices.extend(scene.approximations.iter().map(Approximation::to_string));
    scene.origin.files.insert(0, path.as_ref().into());
    Ok(scene)
}
