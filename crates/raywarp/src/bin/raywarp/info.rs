//! `raywarp info`.

use std::collections::BTreeMap;

use indicatif::{DecimalBytes, HumanCount};
use raywarp::render::Memory;
use raywarp::render::accel::Layout;
use raywarp::runtime::Device;
use raywarp::scene::glam::Vec3;
use raywarp::scene::{Geometry, Projection, Scene, Shape};

use crate::{Failure, input, print};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: input::Arguments,
    /// Give the memory of a render with layers, which --for-denoiser and --denoise have too
    #[arg(long)]
    layers: bool,
}

pub fn run(Arguments { mut input, layers }: Arguments) -> Result<(), Failure> {
    input.approximate = true;
    let scene = input.load()?;
    let loading = peak_so_far().unwrap_or(0);
    let settings = &scene.settings;
    let size = scene.film.window().size;
    let depth = settings.max_depth.map_or("any length".into(), |depth| format!("up to {depth} segments"));
    row("picture", [format!("{}x{}, {} spp, paths of {depth}", size.x, size.y, settings.spp)])?;
    let bounds = scene.bounds();
    row("camera", [camera(&scene, bounds.unwrap_or_default())])?;
    let names = scene.origin.cameras.iter().enumerate().filter(|_| scene.origin.cameras.len() > 1);
    row("cameras", names.map(|(index, name)| format!("{index} {}", name.escape_debug())))?;
    row("bounds", bounds.map(|[min, max]| format!("{} to {}", point(min), point(max))))?;
    row("geometry", geometry(&scene))?;
    let texels = scene.images.iter().map(|image| u64::from(image.width) * u64::from(image.height)).sum();
    row(
        "shading",
        list([
            (scene.materials.len() as u64, "material"),
            (scene.images.len() as u64, "image"),
            (texels, "texel"),
            (scene.media.len() as u64, "medium"),
            (scene.grids.iter().map(|grid| grid.size.as_dvec3().element_product() as u64).sum(), "voxel"),
        ]),
    )?;
    row("lights", [lights(&scene).unwrap_or("none".into())])?;
    row("memory", memory(&scene, layers, loading))?;

    let mut unsupported: Vec<_> = scene.approximations.iter().map(ToString::to_string).collect();
    row("notes", scene.notices.iter().filter(|notice| !unsupported.contains(notice)).cloned())?;
    let verdict =
        if unsupported.is_empty() { "nothing" } else { "render with --approximate to accept these" };
    unsupported.push(verdict.into());
    row("unsupported", unsupported)
}

/// Prints `lines` beside `label`, if there are any.
fn row(label: &str, lines: impl IntoIterator<Item = String>) -> Result<(), Failure> {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels.zip(lines).try_for_each(|(label, line)| print(format_args!("{label:13}{}", line.trim_end())))
}

/// Formats counts as a list such as `1 mesh, 2,000 triangles`. Counts of 0 are left out.
fn list<'a>(counts: impl IntoIterator<Item = (u64, &'a str)>) -> Option<String> {
    let phrase = |(count, noun): (u64, &str)| match noun {
        _ if count == 1 => format!("1 {noun}"),
        "mesh" => format!("{} meshes", HumanCount(count)),
        "medium" => format!("{} media", HumanCount(count)),
        _ => format!("{} {noun}s", HumanCount(count)),
    };
    let phrases: Vec<_> = counts.into_iter().filter(|&(count, _)| count > 0).map(phrase).collect();
    (!phrases.is_empty()).then(|| phrases.join(", "))
}

fn point(point: Vec3) -> String {
    let Vec3 { x, y, z } = point + 0.0;
    format!("{x},{y},{z}")
}

/// The camera as the flags that would set it. It looks at a point level with the middle of the scene.
fn camera(scene: &Scene, [min, max]: [Vec3; 2]) -> String {
    let to_world = scene.camera.to_world;
    let [eye, forward, up] =
        [to_world.translation, to_world.z_axis.normalize(), to_world.y_axis].map(Vec3::from);
    let distance =
        Some(min.midpoint(max).distance(eye)).filter(|distance| distance.is_normal()).unwrap_or(1.0);
    let lens = match scene.camera.projection {
        Projection::Perspective { fov, .. } => format!("--fov {}", (fov.to_degrees() * 1e3).round() / 1e3),
        Projection::Orthographic { .. } => "(orthographic)".into(),
    };
    // An upright camera is better described by the axis that it stands on.
    let axis = Vec3::AXES[up.abs().max_position()] * up[up.abs().max_position()].signum();
    let up = if axis.dot(to_world.x_axis.normalize().into()).abs() < 1e-5 { axis } else { up.normalize() };
    format!("--eye {} --target {} --up {} {lens}", point(eye), point(eye + distance * forward), point(up))
}

fn geometry(scene: &Scene) -> Vec<String> {
    let mut copies = BTreeMap::new();
    scene.instances.iter().for_each(|instance| *copies.entry(instance.group).or_default() += 1);
    let triangles = |shape: &Shape| match shape.geometry {
        Geometry::Mesh(mesh) => scene[mesh].triangles.len() as u64,
        _ => 0,
    };
    let placed =
        |shape: &Shape| triangles(shape) * shape.group.map_or(1, |it| copies.get(&it).copied().unwrap_or(0));
    let placed: u64 = scene.shapes.iter().map(placed).sum();
    let unique = scene.meshes.iter().map(|mesh| mesh.triangles.len() as u64).sum();
    let mut analytic = BTreeMap::new();
    for shape in scene.shapes.iter().filter_map(|shape| shape.geometry.analytic()) {
        *analytic.entry(shape.name).or_default() += 1;
    }
    let parts = list(
        [(unique, "triangle"), (scene.meshes.len() as u64, "mesh")]
            .into_iter()
            .chain(analytic.into_iter().map(|(name, count)| (count, name)))
            .chain([(scene.instances.len() as u64, "instance")]),
    );
    let repeats = (placed != unique).then(|| format!("{} triangles with all copies", HumanCount(placed)));
    [parts.unwrap_or("none".into())].into_iter().chain(repeats).collect()
}

fn lights(scene: &Scene) -> Option<String> {
    let mut counts = BTreeMap::new();
    for light in &scene.lights {
        *counts.entry(light.kind()).or_default() += 1;
    }
    counts.insert(
        "emitting shape",
        scene.shapes.iter().filter(|shape| shape.emission.is_some()).count() as u64,
    );
    list(counts.into_iter().map(|(kind, count)| (count, kind)))
}

/// The most memory that this process has held, where the system tells that.
fn peak_so_far() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? << 10)
}

/// The lines on the memory of a render. `loading` is the peak while the scene was read, which for some files is higher
/// than any later one.
fn memory(scene: &Scene, layers: bool, loading: u64) -> [String; 3] {
    let estimate = if layers { Memory::estimate_with_layers } else { Memory::estimate };
    let [gpu, cpu] = [Layout::Gpu, Layout::of(&Device::cpu().widest())].map(|layout| estimate(scene, layout));
    let [all, geometry, textures, lights, film, paths] =
        [gpu.device() + gpu.paths, gpu.geometry, gpu.textures, gpu.lights, gpu.film, gpu.paths]
            .map(DecimalBytes);
    let [on_cpu, short, long] =
        [cpu.host_peak, gpu.host_peak, gpu.long_host_peak].map(|bytes| bytes.max(loading));
    let if_long = match long > short + short / 20 {
        true => format!(
            ", or {} in a render that is resumed or outlasts a checkpoint interval",
            DecimalBytes(long)
        ),
        false => String::new(),
    };
    [
        format!("about {} on the CPU", DecimalBytes(on_cpu)),
        format!(
            "about {all} on a GPU: geometry {geometry}, textures {textures}, lights {lights}, film {film}, paths {paths}"
        ),
        format!("and with a GPU, {} on the host{if_long}", DecimalBytes(short)),
    ]
}
