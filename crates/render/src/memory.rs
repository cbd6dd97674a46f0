//! The memory that a render will take, before anything is built.

use raywarp_runtime::Device;
use raywarp_scene::{Image, Integrator, Light, Mesh, Pixels, Scene};

use crate::accel::{self, Footprint, Layout};
use crate::kernels::film::Accumulator;
use crate::kernels::texture;
use crate::splats::Splats;
use crate::totals::LAYERED_PLANES;
use crate::{integrator, lights, passes};

/// What the tables of materials, lights and media hold for each shape.
const BYTES_A_SHAPE: u64 = 16;
/// The program itself, and what compiling the kernels adds to it, as measured on Linux.
const PROGRAM_BYTES: u64 = 18 << 20;
const COMPILER_BYTES: u64 = 76 << 20;
/// The values of a pixel in an image, and in one with [`Layers`](crate::Layers).
const CHANNELS: u64 = 3;
const LAYERED_CHANNELS: u64 = 13;

/// An estimate of the bytes that a [`Job`](crate::Job) takes. It leaves out a GPU's driver, and a denoiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Memory {
    /// Triangles, their attributes and their BVHs, on the device.
    pub geometry: u64,
    /// Images and voxels, on the device.
    pub textures: u64,
    /// Emitting triangles and the environment, on the device.
    pub lights: u64,
    /// The sums of the samples, on the device.
    pub film: u64,
    /// The most that the paths of a pass take, on the device. A slow GPU has smaller passes.
    pub paths: u64,
    /// The most that the process holds at once, from when the scene is loaded. On the CPU that includes all of the above.
    pub host_peak: u64,
    /// The host's peak for a render that is resumed, or outlasts the [interval](raywarp_job::Plan::interval) at which the film is
    /// copied from a GPU. On the CPU it is no more.
    pub long_host_peak: u64,
}

impl Memory {
    /// The estimate for a valid scene, on a device that traces `layout`. The CPU is taken to be this machine's.
    pub fn estimate(scene: &Scene, layout: Layout) -> Self {
        Self::new(scene, layout, 1, CHANNELS)
    }

    /// The estimate for a render with [`Layers`](crate::Layers).
    pub fn estimate_with_layers(scene: &Scene, layout: Layout) -> Self {
        Self::new(scene, layout, LAYERED_PLANES as u64, LAYERED_CHANNELS)
    }

    /// All that stays on the device, which is all but the [`paths`](Self::paths).
    pub fn device(&self) -> u64 {
        self.geometry + self.textures + self.lights + self.film
    }

    fn new(scene: &Scene, layout: Layout, planes: u64, channels: u64) -> Self {
        let is_on_cpu = matches!(layout, Layout::Native | Layout::Narrow);
        let Footprint { built, tables, scratch, retained } = Footprint::measure(scene, layout);
        let shapes = BYTES_A_SHAPE * scene.shapes.len() as u64;
        let textures = texture::memory(scene) + voxel_bytes(scene);
        let [emitters, emitter_scratch] = lights::memory(scene);
        let lights = emitters + environment_bytes(scene);

        let pixels = scene.film.window().size.as_dvec2().element_product() as u64;
        let (plane, order) =
            (pixels * size_of::<Accumulator>() as u64, pixels * size_of::<[u32; 2]>() as u64);
        let ((bytes_of_path, training), splats) = match scene.settings.integrator {
            Integrator::Auto | Integrator::Path => (integrator::path_tracer_memory(scene), 0),
            Integrator::Light => ((0, 0), Splats::length(pixels, planes > 1) * size_of::<u64>() as u64),
        };
        let (sums, image) = (planes * plane + splats, pixels * channels * size_of::<f32>() as u64);
        let paths = passes::memory(pixels, scene.settings.spp, bytes_of_path, is_on_cpu);

        // The host holds the scene as it was loaded, and all that is built from it, to the end.
        let held = PROGRAM_BYTES + loaded_bytes(scene) + built + shapes + textures + lights;
        let building = held + scratch.max(retained + emitter_scratch);
        let running = held + retained + COMPILER_BYTES + training;
        let [short, long] = if is_on_cpu {
            // SIMD lanes read copies of the tables, and the film is fetched from them a plane at a time.
            let copy = |bytes| if Device::cpu().widest().is_native() { 0 } else { bytes };
            let film = sums + (order + copy(order) + paths).max(copy(plane.max(splats))).max(image);
            [running + copy(tables + shapes + textures + lights) + film; 2]
        } else {
            // A copy of the film is kept until the next one is complete.
            [sums + order.max(image), 2 * sums + order].map(|film| running + film)
        };
        Self {
            geometry: built + shapes,
            textures,
            lights,
            film: sums + order,
            paths,
            host_peak: building.max(short),
            long_host_peak: building.max(long),
        }
    }
}

/// Roughly the bytes of all that is built from a valid scene. Unlike an estimate it reads no triangle, so it takes no time.
pub(crate) fn rough_bytes(scene: &Scene) -> u64 {
    accel::memory(scene, Layout::Gpu)
        + texture::memory(scene)
        + voxel_bytes(scene)
        + lights::memory(scene)[0]
        + environment_bytes(scene)
}

fn bytes<T>(values: &[T]) -> u64 {
    size_of_val(values) as u64
}

/// Its texels, and the tables that sample them. Those depend on the picture, and these sizes are typical of photographs.
fn environment_bytes(scene: &Scene) -> u64 {
    const LEAST_TABLES: u64 = 300 << 10;
    const USUAL_TABLES: u64 = 4 << 20;
    let of_light = |light: &Light| match *light {
        Light::EnvironmentMap { image, .. } | Light::EqualAreaMap { image, .. } => {
            let texels = u64::from(scene[image].width) * u64::from(scene[image].height);
            texels * size_of::<[f32; 3]>() as u64 + (LEAST_TABLES + 16 * texels).min(USUAL_TABLES)
        }
        _ => 0,
    };
    scene.lights.iter().map(of_light).sum()
}

fn voxel_bytes(scene: &Scene) -> u64 {
    scene.grids.iter().map(|grid| bytes(&grid.values)).sum()
}

fn loaded_bytes(scene: &Scene) -> u64 {
    let lists =
        bytes(&scene.shapes) + bytes(&scene.instances) + bytes(&scene.meshes) + bytes(&scene.materials);
    scene.meshes.iter().map(mesh_bytes).chain(scene.images.iter().map(image_bytes)).sum::<u64>()
        + voxel_bytes(scene)
        + lists
}

fn mesh_bytes(mesh: &Mesh) -> u64 {
    let vectors = [&mesh.colors, &mesh.tangents].into_iter().flatten().map(|values| bytes(values));
    let attributes = mesh.attributes.values().map(|attribute| &attribute.values);
    let points = mesh.normals.iter().chain([&mesh.positions]).chain(attributes).map(|values| bytes(values));
    let uvs = mesh.uvs.iter().chain(&mesh.extra_uvs).map(|values| bytes(values));
    vectors.chain(points).chain(uvs).sum::<u64>() + bytes(&mesh.triangles)
}

fn image_bytes(image: &Image) -> u64 {
    match &image.pixels {
        Pixels::U8(values, _) => bytes(values),
        Pixels::F32(values) => bytes(values),
    }
}
