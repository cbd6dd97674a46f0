//! The raywarp scene model, and a reader for each scene format.
//!
//! [`load`] reads a scene file into a [`Scene`], which is plain data that can also be built in code.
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
mod gltf;
mod mesh;
mod mitsuba;
mod model;
mod nesting;
mod pbrt;
mod smallpt;
mod spectral;
mod stage;
mod standalone;
mod vol;

use std::path::Path;

pub use approximation::Approximation;
pub use glam;
pub use model::*;
use raywarp_files::{self as files, quoted};
pub use raywarp_files::{Error, ErrorKind, Location};
pub use smallpt::smallpt;
use stage::Kind;
pub use stage::{CameraChoice, Environment, View};

/// Choices for [`load`].
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Names and values of the scene's `$name` parameters. Naming one that the scene lacks is an error.
    pub defines: Vec<(String, String)>,
    /// Whether a feature that changes the image and is not supported gets a stated fallback, and an entry in
    /// [`Scene::approximations`] and [`Scene::notices`]. Otherwise it is an error. Lesser differences, such as
    /// lines that are left out, get only an entry in [`Scene::notices`] either way.
    pub approximate: bool,
    /// The film's width and height, instead of the scene's. A camera is framed for them.
    pub resolution: Option<glam::UVec2>,
    /// Which camera takes the picture.
    pub camera: CameraChoice,
    /// Changes to the chosen camera.
    pub view: View,
    /// The environment light.
    pub environment: Environment,
}

/// Reads a scene file and all that it names.
///
/// The extension selects the format: `.xml` (Mitsuba), `.pbrt` (pbrt-v4),
/// `.gltf`, `.glb`, `.obj` or `.ply`. A model that has no camera or no light is given one.
pub fn load(path: impl AsRef<Path>, options: &LoadOptions) -> Result<Scene, Error> {
    let file = Location::file(path.as_ref());
    let is_packed = files::extension(&file.path) == "gz";
    let extension =
        files::extension(&if is_packed { file.path.with_extension("") } else { file.path.to_path_buf() });
    if let Some((name, _)) = options.defines.first().filter(|_| extension != "xml") {
        return Err(file.invalid(format!("only Mitsuba's scenes have parameters such as {}", quoted(name))));
    }
    let (mut scene, kind) = match extension.as_str() {
        "xml" if !is_packed => (mitsuba::load(&file, options)?, Kind::Scene),
        "pbrt" => (pbrt::load(&file, options)?, Kind::Scene),
        "gltf" | "glb" => (gltf::load(&file, options)?, Kind::Model { has_front: true }),
        "obj" => (standalone::load(&file, mesh::Format::Obj, options)?, Kind::Model { has_front: false }),
        "ply" => (standalone::load(&file, mesh::Format::Ply, options)?, Kind::Model { has_front: false }),
        _ => {
            return Err(file.error(
                ErrorKind::Unsupported,
                "a scene's name must end in .xml, .pbrt, .gltf, .glb, .obj or .ply",
            ));
        }
    };
    options.accept(&scene)?;
    scene.place_grouped_emitters().map_err(|problem| file.invalid(problem.to_string()))?;
    if kind != Kind::Scene {
        // The readers of models rely on this check to find numbers that overflowed.
        scene.validate().map_err(|problem| file.invalid(problem.to_string()))?;
    }
    options.stage(&mut scene, kind, &file)?;
    scene.notices.extend(scene.approximations.iter().map(Approximation::to_string));
    scene.origin.files.insert(0, path.as_ref().into());
    Ok(scene)
}
