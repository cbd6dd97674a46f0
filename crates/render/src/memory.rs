//! The memory that a render will take, before anything is built.

use raywarp_scene::{Geometry, Image, Light, Mesh, Pixels, Scene, Shape};

use crate::accel::{self, Layout};
use crate::kernels::film::Sum;
use crate::kernels::texture;

/// What building takes for each triangle or instance, on top of the finished geometry.
const BYTES_TO_BUILD: u64 = 140;

/// An estimate of the bytes that rendering a scene takes. It leaves out the program and the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// Triangles, their attributes and their trees, on the device.
    pub geometry: u64,
    /// Images and voxels, on the device.
    pub textures: u64,
    /// Emitting triangles and the environment, on the device.
    pub lights: u64,
    /// The sums of the samples, on the device.
    pub film: u64,
    /// The most that the paths of a pass take, on the device. A slow device has smaller passes.
    pub paths: u64,
    /// The most that the host holds at once, which is while it builds all this from the loaded scene.
    pub host_peak: u64,
}

impl Memory {
    /// The estimate for a valid scene, on a device that traces `layout`.
    pub fn estimate(scene: &Scene, layout: Layout) -> Self {
        let voxels: u64 = scene.grids.iter().map(|grid| bytes(&grid.values)).sum();
        let triangles = |shape: &Shape| match shape.geometry {
            Geometry::Mesh(mesh) => scene[mesh].triangles.len() as u64,
            _ => 1,
        };
        let environment = |light: &Light| match *light {
            Light::EnvironmentMap { image, .. } | Light::EqualAreaMap { image, .. } => {
                u64::from(scene[image].width) * u64::from(scene[image].height) * size_of::<[f32; 4]>() as u64
            }
            _ => 0,
        };
        let pixels = scene.film.window().size.as_dvec2().element_product() as u64;
        let mut memory = Self {
            geometry: accel::memory(scene, layout),
            textures: texture::memory(scene) + voxels,
            lights: crate::lights::memory(scene)[0] + scene.lights.iter().map(environment).sum::<u64>(),
            film: pixels * (size_of::<Sum>() + 2 * size_of::<u32>()) as u64,
            paths: crate::pass::memory(pixels.saturating_mul(scene.settings.spp.into())),
            host_peak: 0,
        };
        let loaded =
            scene.meshes.iter().map(mesh_bytes).chain(scene.images.iter().map(image_bytes)).sum::<u64>()
                + voxels
                + bytes(&scene.shapes)
                + bytes(&scene.instances);
        let scratch =
            BYTES_TO_BUILD * (scene.shapes.iter().map(triangles).sum::<u64>() + scene.instances.len() as u64);
        memory.host_peak = loaded + memory.geometry + scratch.max(memory.device() - memory.geometry);
        memory
    }

    /// All that stays on the device, which is all but the [`paths`](Self::paths).
    pub fn device(&self) -> u64 {
        self.geometry + self.textures + self.lights + self.film
    }
}

fn bytes<T>(values: &[T]) -> u64 {
    size_of_val(values) as u64
}

fn mesh_bytes(mesh: &Mesh) -> u64 {
    let vectors = [&mesh.colors, &mesh.tangents].into_iter().flatten().map(|values| bytes(values));
    let points = mesh.normals.iter().chain([&mesh.positions]).map(|values| bytes(values));
    let uvs = mesh.uvs.iter().chain(&mesh.extra_uvs).map(|values| bytes(values));
    vectors.chain(points).chain(uvs).sum::<u64>() + bytes(&mesh.triangles)
}

fn image_bytes(image: &Image) -> u64 {
    match &image.pixels {
        Pixels::U8(values, _) => bytes(values),
        Pixels::F32(values) => bytes(values),
    }
}
