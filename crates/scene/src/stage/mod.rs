//! Gives a model the camera and the light that its file lacks, and applies the user's own.

mod extent;
mod framing;
mod studio;

use std::path::{Path, PathBuf};

use glam::{Affine3A, Mat3, UVec2, Vec3};
use raywarp_files::{Location, Result, quoted};
use raywarp_image::Convention;

pub use self::extent::{Recentring, make_invertible};
use crate::assets::Images;
use crate::{Camera, Encoding, Film, FovAxis, ImageId, Light, LoadOptions, Projection, Scene};

/// The resolution for a model, unless its camera has an aspect ratio of its own.
pub const RESOLUTION: UVec2 = UVec2::new(1024, 768);

/// The scene from which a reader of models starts.
pub fn empty_scene() -> Scene {
    Scene { film: Film { resolution: RESOLUTION, ..Film::default() }, ..Scene::default() }
}

/// Whether a file is a whole scene or only a model.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The file has its own camera and lights.
    Scene,
    /// The file may lack a camera and lights. With `has_front`, its format says that +y is up and that the front faces
    /// +z. Otherwise the reader's camera suggests both.
    Model { has_front: bool },
}

/// Which camera takes the picture.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum CameraChoice {
    /// The file's first camera, or else a [`Framed`](Self::Framed) one.
    #[default]
    First,
    /// The camera that has this name in [`Origin::cameras`](crate::Origin::cameras), or else this index.
    Named(String),
    /// A camera that is placed to show everything.
    Framed,
}

impl From<&str> for CameraChoice {
    /// `auto` gives [`Framed`](Self::Framed), and any other text a [`Named`](Self::Named) camera.
    fn from(text: &str) -> Self {
        if text == "auto" { Self::Framed } else { Self::Named(text.into()) }
    }
}

impl CameraChoice {
    /// The index of the chosen camera among those of the scene's origin.
    pub(crate) fn choose(&self, scene: &mut Scene, file: &Location) -> Result<Option<usize>> {
        let (names, count) = (&scene.origin.cameras, scene.origin.cameras.len());
        match self {
            Self::First if count > 1 => {
                scene
                    .notice(file, &format!("the first of {count} cameras is used; --camera chooses another"));
                Ok(Some(0))
            }
            Self::First => Ok((count > 0).then_some(0)),
            Self::Framed => Ok(None),
            Self::Named(wanted) => {
                let numbered = wanted.parse().ok().filter(|&index| index < count);
                let missing = || {
                    format!(
                        "there is no camera {}: `raywarp info` lists the {count} to choose from",
                        quoted(wanted)
                    )
                };
                names
                    .iter()
                    .position(|name| name == wanted)
                    .or(numbered)
                    .map(Some)
                    .ok_or_else(|| file.invalid(missing()))
            }
        }
    }
}

/// The environment light, which is also the background.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Environment {
    /// The scene's own environment. A model that has no lights gets the [`Studio`](Self::Studio).
    #[default]
    Own,
    /// Three soft white lights before a grey backdrop. A white surface that faces the strongest shows about 1.
    Studio,
    /// No environment light.
    None,
    /// A latitude-longitude image, with its top upwards.
    Map(PathBuf),
}

impl From<&Path> for Environment {
    /// Parses `studio`, `none`, or the name of an image.
    fn from(path: &Path) -> Self {
        match path.to_str() {
            Some("studio") => Self::Studio,
            Some("none") => Self::None,
            _ => Self::Map(path.into()),
        }
    }
}

/// Changes to a camera. What is left out stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct View {
    /// Where the camera is.
    pub eye: Option<Vec3>,
    /// The point in the middle of the picture.
    pub target: Option<Vec3>,
    /// The direction that is upwards in the picture. By default it is the axis nearest to the camera's own.
    pub up: Option<Vec3>,
    /// The field of view in radians, along the camera's own [`FovAxis`]. It makes any camera a perspective one.
    pub fov: Option<f32>,
}

impl View {
    /// Applies the changes to `camera`. A mirroring camera stays so, and one that is moved loses its far clipping
    /// plane.
    ///
    /// # Errors
    /// If the result is no camera, as when `eye` is `target`.
    pub fn apply(&self, mut camera: Camera) -> Result<Camera, String> {
        let old = camera.to_world;
        let mut scale = Vec3::new(old.x_axis.length(), old.y_axis.length(), old.z_axis.length());
        if let Some(wanted) = self.fov {
            match &mut camera.projection {
                Projection::Perspective { fov, .. } => *fov = wanted,
                &mut Projection::Orthographic { axis, .. } => {
                    camera.projection = pinhole(wanted, axis);
                    scale = Vec3::ONE;
                }
            }
        }
        let eye = self.eye.unwrap_or(old.translation.into());
        let forward = self.target.map_or(old.z_axis.into(), |target| target - eye).as_dvec3().try_normalize();
        let forward = forward.ok_or("the eye and the target must be different points")?.as_vec3();
        let is_across = |up: &Vec3| up.normalize_or_zero().cross(forward).length() > 1e-4;
        let up = match self.up {
            Some(up) => {
                Some(up).filter(is_across).ok_or("the up direction must lie across the line of sight")?
            }
            None => {
                let upright = self.target.map(|_| nearest_axis(old.y_axis.into()));
                upright.into_iter().chain([old.y_axis.into()]).find(is_across).unwrap_or(old.z_axis.into())
            }
        };
        if self.target.is_some() || self.up.is_some() || camera.check().is_err() {
            // An ordinary camera's transform mirrors, since +z points into the picture.
            scale.x *= -old.matrix3.determinant().signum();
            camera.to_world =
                Camera::look_at(Vec3::ZERO, forward, up.normalize()) * Affine3A::from_scale(scale);
        }
        camera.to_world.translation = eye.into();
        if self.eye.is_some() {
            camera.far_clip = f32::INFINITY;
        }
        camera.check().map(|()| camera)
    }
}

pub fn pinhole(fov: f32, axis: FovAxis) -> Projection {
    Projection::Perspective { fov, axis, aperture_radius: 0.0, focus_distance: 1.0 }
}

fn nearest_axis(direction: Vec3) -> Vec3 {
    let axis = direction.abs().max_position();
    Vec3::AXES[axis] * direction[axis].signum()
}

/// The axes of a viewer who has `up` above and, as nearly as that allows, `back` behind.
fn upright_axes(up: Vec3, back: Vec3) -> Mat3 {
    let right = [back, Vec3::Z, Vec3::NEG_Y * up.z.signum()]
        .iter()
        .map(|&back| up.cross(back))
        .find(|it| it.length() > 0.01);
    let right = right.map_or(Vec3::X, Vec3::normalize);
    Mat3::from_cols(right, up, right.cross(up))
}

impl LoadOptions {
    /// Applies the resolution, camera and environment to a scene that was built in code. [`load`](crate::load)
    /// does this to its own.
    pub fn apply(&self, scene: &mut Scene) -> Result<()> {
        self.stage(scene, Kind::Scene, &Location::file(Path::new("the scene")))
    }

    pub(crate) fn stage(&self, scene: &mut Scene, kind: Kind, file: &Location) -> Result<()> {
        if let Some(resolution) = self.resolution {
            scene.film.resize(resolution);
            scene.film.check().map_err(|problem| file.invalid(problem))?;
        }
        let has_camera = kind == Kind::Scene || !scene.origin.cameras.is_empty();
        if scene.origin.cameras.is_empty() {
            self.camera.choose(scene, file)?;
        }
        let own_up = if kind == (Kind::Model { has_front: true }) {
            Vec3::Y
        } else {
            nearest_axis(scene.camera.to_world.y_axis.into())
        };
        let up = self.view.up.and_then(Vec3::try_normalize).unwrap_or(own_up);

        let mut view = self.view;
        if !has_camera || self.camera == CameraChoice::Framed {
            let centre;
            (scene.camera, centre) = framing::frame(scene, up, view.fov, kind);
            (scene.camera_medium, scene.camera_medium_at) = (None, None);
            view.target = view.target.or(view.eye.map(|_| centre));
        }
        if scene.shapes.iter().any(|shape| shape.boundary.is_some()) {
            scene.camera_medium_at.get_or_insert(scene.camera.to_world.translation.into());
        }
        // The lights are oriented before the user's view is applied, so they stay fixed to the model.
        let facing = upright_axes(up, -Vec3::from(scene.camera.to_world.z_axis).normalize_or_zero());
        scene.camera = view.apply(scene.camera).map_err(|problem| file.invalid(problem))?;

        let is_dark = || kind != Kind::Scene && scene.lights.is_empty() && !studio::has_lamps(scene);
        let (image, to_world) = match &self.environment {
            Environment::Own if !is_dark() => return Ok(()),
            Environment::None => (None, facing),
            Environment::Own | Environment::Studio => (Some(scene.add_image(studio::image())), facing),
            Environment::Map(path) => {
                let mut images = Images::new(Convention::Viewer);
                images.file(path.clone(), Encoding::Srgb, file);
                scene.origin.files.push(path.clone());
                let image = ImageId(scene.images.len() as u32);
                images.load(0).map_err(|error| crate::Error { named_at: None, ..error })?.add_to(scene);
                (Some(image), upright_axes(up, Vec3::Z))
            }
        };
        scene.remove_environment();
        if let Some(image) = image {
            scene.lights.push(Light::EnvironmentMap { image, scale: 1.0, to_world });
        }
        Ok(())
    }
}
