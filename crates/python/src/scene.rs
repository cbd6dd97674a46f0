//! Scenes, and the changes that Python can make to them.

use std::path::PathBuf;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use raywarp::render::Layers;
use raywarp::scene::glam::{Affine3A, Mat3, UVec3, Vec3};
use raywarp::scene::{
    self, CameraChoice, Geometry, Grid, GroupId, ImageId, Instance, Interpolation, Light, LoadOptions,
    MaterialId, Medium, MediumId, Projection, Shape, Solid, Texture, View, Volume,
};

use crate::array::{self, Array, rows, side};
use crate::device::Device;
use crate::failure::{Failure, Result};
use crate::materials::{Input, MaterialPool, MaterialSpec};
use crate::rendering::{Cache, Change, Request};
use crate::task::detached;

type Triple = (f32, f32, f32);
/// The height and width, the values of each layer, and the number of invalid paths.
type Rendered = ((u32, u32), Vec<(&'static str, Array)>, u64);

/// A mesh, until a scene takes it.
#[pyclass(module = "raywarp._native")]
pub struct Mesh(scene::Mesh);

#[pymethods]
impl Mesh {
    #[new]
    fn new(
        py: Python,
        positions: PyBuffer<f32>,
        triangles: PyBuffer<u32>,
        normals: Option<PyBuffer<f32>>,
        uvs: Option<PyBuffer<f32>>,
        colors: Option<PyBuffer<f32>>,
    ) -> PyResult<Self> {
        let colors: Option<Vec<Vec3>> = colors.map(|colors| rows(py, &colors)).transpose()?;
        Ok(Self(scene::Mesh {
            positions: rows(py, &positions)?,
            triangles: rows::<_, 3, _>(py, &triangles)?,
            normals: normals.map(|normals| rows(py, &normals)).transpose()?,
            uvs: uvs.map(|uvs| rows(py, &uvs)).transpose()?,
            colors: colors.map(|colors| colors.into_iter().map(|color| color.extend(1.0)).collect()),
            ..scene::Mesh::default()
        }))
    }
}

#[derive(Default)]
#[pyclass(module = "raywarp._native")]
pub struct Scene {
    scene: scene::Scene,
    pool: MaterialPool,
    cache: Cache,
    /// The file's camera. A scene from Python has none, and is framed until it is given a view.
    file_camera: Option<scene::Camera>,
    /// The accumulated arguments of `look_at`. They apply to the file's camera, not to the previous view.
    view: Option<View>,
    /// The image of the last environment map from Python, which the next one overwrites.
    sky: Option<ImageId>,
    /// A group that neither the file nor Python has used yet.
    next_group: u32,
}

impl From<scene::Scene> for Scene {
    fn from(scene: scene::Scene) -> Self {
        let groups = scene
            .shapes
            .iter()
            .filter_map(|shape| shape.group)
            .chain(scene.instances.iter().map(|copy| copy.group));
        let next_group = groups.max().map_or(0, |last| last.0.wrapping_add(1));
        Self { file_camera: Some(scene.camera), scene, next_group, ..Self::default() }
    }
}

#[pymethods]
impl Scene {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[staticmethod]
    fn smallpt() -> Self {
        scene::smallpt().into()
    }

    #[staticmethod]
    fn load(
        py: Python,
        path: PathBuf,
        defines: Vec<(String, String)>,
        approximate: bool,
        camera: Option<&str>,
        environment: Option<PathBuf>,
    ) -> Result<Self> {
        let camera = camera.map(Into::into).unwrap_or_default();
        let environment = environment.as_deref().map(Into::into).unwrap_or_default();
        let options = LoadOptions { defines, approximate, camera, environment, ..LoadOptions::default() };
        detached(py, || Ok(scene::load(path, &options)?.into()))
    }

    fn notices(&self) -> Vec<String> {
        self.scene.notices.clone()
    }

    fn files(&self) -> Vec<PathBuf> {
        self.scene.origin.files.clone()
    }

    fn material_names(&self) -> Vec<(String, u32)> {
        self.scene.origin.material_names.iter().map(|(name, id)| (name.clone(), id.0)).collect()
    }

    /// Whether it was built in Python, and has been given no light.
    fn lacks_light(&self) -> bool {
        self.file_camera.is_none()
            && self.scene.lights.is_empty()
            && self.scene.shapes.iter().all(|shape| shape.emission.is_none())
    }

    fn exposure(&self) -> f32 {
        self.scene.settings.exposure
    }

    fn resolution(&self) -> (u32, u32) {
        self.scene.film.resolution.into()
    }

    fn bounds(&self, py: Python) -> Result<Option<(Triple, Triple)>> {
        detached(py, || Ok(self.scene.bounds().map(|[least, greatest]| (least.into(), greatest.into()))))
    }

    fn camera(&mut self, py: Python) -> Result<(Triple, Triple, Triple, Option<f32>)> {
        self.frame(py, None)?;
        let scene::Camera { to_world, projection, .. } = self.scene.camera;
        let [forward, up] =
            [Vec3::Z, Vec3::Y].map(|axis| to_world.transform_vector3(axis).normalize().into());
        let fov = match projection {
            Projection::Perspective { fov, .. } => Some(fov.to_degrees()),
            Projection::Orthographic { .. } => None,
        };
        Ok((to_world.translation.into(), forward, up, fov))
    }

    fn look_at(&mut self, eye: Triple, target: Triple, up: Option<Triple>, fov: Option<f32>) -> Result<()> {
        let (eye, target, old) = (Some(eye.into()), Some(target.into()), self.view.unwrap_or_default());
        let view = View {
            eye,
            target,
            up: up.map(Vec3::from).or(old.up),
            fov: fov.map(f32::to_radians).or(old.fov),
        };
        self.scene.camera = view.apply(self.file_camera.unwrap_or_default()).map_err(Failure::input)?;
        self.view = Some(view);
        Ok(())
    }

    fn add_material(&mut self, material: MaterialSpec) -> u32 {
        self.cache.note(Change::Materials);
        self.pool.add(&mut self.scene, material).0
    }

    fn replace_material(&mut self, py: Python, index: u32, material: MaterialSpec) -> Result<()> {
        self.cache.note(Change::Materials);
        detached(py, || self.pool.replace(&mut self.scene, MaterialId(index), material))
    }

    fn add_medium(
        &mut self,
        py: Python,
        density: PyBuffer<f32>,
        transform: PyBuffer<f32>,
        albedo: Triple,
        anisotropy: f32,
    ) -> Result<u32> {
        let to_world = array::transforms(py, &transform)?.pop().unwrap_or_default();
        let size = UVec3::from([2, 1, 0].map(|axis| side(&density, axis)));
        let grid = self.scene.add_grid(Grid { size, channels: 1, values: density.to_vec(py)? });
        let mut medium = Medium { anisotropy, ..Medium::homogeneous(Vec3::ONE, albedo.into()) };
        medium.extinction.volume = Some(Volume { grid, to_world, interpolation: Interpolation::Bilinear });
        self.cache.note(Change::Shapes);
        Ok(self.scene.add_medium(medium).0)
    }

    /// Adds `mesh`, or else a sphere, once for each transform.
    fn add_shapes(
        &mut self,
        py: Python,
        mesh: Option<PyRefMut<Mesh>>,
        transforms: PyBuffer<f32>,
        material: u32,
        emission: Option<Triple>,
        medium: Option<u32>,
    ) -> Result<()> {
        let (scene, transforms) = (&mut self.scene, array::transforms(py, &transforms)?);
        if let Some(index) = transforms.iter().position(|transform| !transform.inverse().is_finite()) {
            return Err(Failure::input(format!("transform {index} cannot be inverted")));
        }
        let geometry = mesh
            .map_or(Geometry::Sphere, |mut mesh| Geometry::Mesh(scene.add_mesh(std::mem::take(&mut mesh.0))));
        let shape = Shape {
            emission: emission.map(|radiance| scene.add_texture(Texture::Constant(radiance.into()))),
            solid: medium.map(|medium| Solid { medium: Some(MediumId(medium)) }),
            ..Shape::new(geometry, Affine3A::IDENTITY, MaterialId(material))
        };
        if transforms.len() > 1 && geometry != Geometry::Sphere && emission.is_none() {
            let group = GroupId(self.next_group);
            self.next_group = group.0.wrapping_add(1);
            scene.shapes.push(Shape { group: Some(group), ..shape });
            scene.instances.extend(transforms.into_iter().map(|to_world| Instance { group, to_world }));
        } else {
            scene.shapes.extend(transforms.into_iter().map(|to_world| Shape { to_world, ..shape }));
        }
        self.cache.note(Change::Shapes);
        Ok(())
    }

    fn add_point_light(&mut self, position: Triple, intensity: Triple) {
        self.add_light(Light::Point { position: position.into(), intensity: intensity.into() });
    }

    fn add_sun(&mut self, direction: Triple, irradiance: Triple) -> Result<()> {
        let direction =
            Vec3::from(direction).try_normalize().ok_or_else(|| Failure::input("direction has no length"))?;
        self.add_light(Light::Distant { direction, irradiance: irradiance.into() });
        Ok(())
    }

    fn set_environment(&mut self, radiance: Input) {
        self.scene.remove_environment();
        let light = match (radiance, self.sky) {
            (Input::Constant(radiance), _) => Light::Constant { radiance },
            (Input::Image(pixels), place) => {
                let image = match place {
                    Some(image) => {
                        self.scene[image] = pixels;
                        image
                    }
                    None => *self.sky.insert(self.scene.add_image(pixels)),
                };
                Light::EnvironmentMap { image, scale: 1.0, to_world: Mat3::IDENTITY }
            }
        };
        self.add_light(light);
    }

    fn render(
        &mut self,
        request: Request,
        device: &Bound<Device>,
        progress: Option<Py<PyAny>>,
    ) -> Result<Rendered> {
        self.frame(device.py(), request.resolution)?;
        let rendering = self.cache.render(&mut self.scene, &request, device, progress)?;
        let shape = (rendering.image.height, rendering.image.width);
        let mut images = vec![("color", rendering.image)];
        if let Some(Layers { albedo, normal, depth, variance, .. }) = rendering.layers {
            images.extend([("albedo", albedo), ("normal", normal), ("depth", depth), ("variance", variance)]);
        }
        Ok((
            shape,
            images.into_iter().map(|(name, image)| (name, image.into())).collect(),
            rendering.invalid_paths,
        ))
    }
}

impl Scene {
    fn add_light(&mut self, light: Light) {
        self.scene.lights.push(light);
        self.cache.note(Change::Lights);
    }

    /// Frames the shapes, unless the file or `look_at` has placed the camera.
    fn frame(&mut self, py: Python, resolution: Option<[u32; 2]>) -> Result<()> {
        if self.file_camera.is_some() || self.view.is_some() {
            return Ok(());
        }
        let options = LoadOptions {
            resolution: resolution.map(Into::into),
            camera: CameraChoice::Framed,
            ..LoadOptions::default()
        };
        let film = self.scene.film;
        self.scene.camera = scene::Camera::default();
        let framed =
            detached(py, || options.apply(&mut self.scene).map_err(|error| Failure::input(error.message)));
        self.scene.film = film;
        framed
    }
}
