//! A GPU and SIMD lanes give the values that rustc's code gives.

use glam::{Affine2, Vec2, Vec3};
use raywarp_kernel::{Buffer, Data, kernel, kernels};
use raywarp_render::kernels::material::Materials;
use raywarp_render::kernels::texture::Textures;
use raywarp_render::kernels::warp;
use raywarp_render::kernels::{Surface, VertexValues};
use raywarp_runtime::Device;
use raywarp_scene::{Material, Scene, TextureId};

use super::{COLOR, Prepared, close, examples, with_wrappers};
use crate::textures::{expressions, images};
use raywarp_testing::chi_square::Random;

kernels!(raywarp_render::kernels);

/// The uniform numbers that set up one point.
#[derive(Clone, Copy, Debug, Data)]
struct Probe {
    material: u32,
    uv: Vec2,
    normal: Vec2,
    viewer: Vec2,
    light: Vec2,
    choices: Vec2,
    direction: Vec2,
}

const RESULTS: [&str; 5] = ["the value", "the densities", "the direction", "the weight", "eta and the flags"];

#[kernel]
fn scatter(
    index: u32,
    textures: &Textures,
    materials: &Materials,
    probes: &[Probe],
    results: &mut [Vec3; 5],
) {
    let probe = probes[index as usize];
    let normal = warp::cone(probe.normal, 0.3);
    let surface = Surface {
        position: Vec3::ZERO,
        geometric_normal: Vec3::Z,
        shading_normal: normal,
        uv: probe.uv * 3.0 - 1.0,
        dp_du: Vec3::new(1.2, 0.5, 0.0),
        dp_dv: Vec3::Y,
        margin: 0.0,
        shape: 0,
        face: 0,
        vertex: VertexValues::absent(Vec2::ZERO),
    };
    let bsdf =
        materials.bsdf(textures, probe.material, &surface, warp::sphere(probe.viewer), probe.choices.x);
    let evaluation = bsdf.evaluate(warp::sphere(probe.light));
    results[0] = evaluation.value.to_rgb();
    results[1].x = evaluation.pdf;
    results[4].x = if bsdf.is_smooth() { 1.0 } else { 0.0 };
    if let Some(sample) = bsdf.sample(probe.choices.y, probe.direction) {
        results[1].y = sample.pdf;
        results[2] = sample.direction;
        results[3] = sample.weight.to_rgb();
        results[4].y = sample.eta;
        results[4].z = if sample.delta { 1.0 } else { 0.0 };
    }
}

fn compare(other: &Device, scene: Scene) {
    let (prepared, mut random) = (Prepared::new(scene), Random::default());
    let ids = (0..prepared.scene.materials.len() as u32).flat_map(|id| [id; 64]);
    let probes = Vec::from_iter(ids.map(|material| {
        let [uv, normal, viewer, light, choices, direction] = [(); 6].map(|()| random.pair());
        Probe { material, uv, normal, viewer, light, choices, direction }
    }));
    let [actual, expected] = [other, &Device::cpu()].map(|device| {
        let (probes, mut results) = (Buffer::from(probes.clone()), Buffer::zeroed(probes.len()));
        let call = scatter::call(&prepared.textures, &prepared.materials, &probes, &mut results);
        device.launch(probes.len() as u32, call).unwrap();
        results.into_vec().unwrap()
    });
    let sampled = actual.iter().filter(|results| results[2].is_normalized()).count();
    assert!(sampled > probes.len() / 3, "only {sampled} probes gave a direction");
    for ((probe, actual), expected) in probes.iter().zip(actual).zip(expected) {
        for (index, what) in RESULTS.iter().enumerate() {
            if let Err(why) = close(what, actual[index], expected[index], 2e-3, 1e-5) {
                panic!("{:?} at {probe:?}: {why}", prepared.scene.materials[probe.material as usize]);
            }
        }
    }
}

#[test]
fn materials_and_textures_are_the_same_on_a_gpu() {
    if let Some(gpu) = raywarp_testing::gpu() {
        compare_all(&gpu);
    }
}

#[test]
fn materials_and_textures_are_the_same_in_simd_lanes() {
    compare_all(&Device::cpu().widest());
}

fn compare_all(device: &Device) {
    compare(device, with_wrappers(examples(COLOR)));
    // These shaders are specialised to one model and no wrapper, with every kind of texture.
    for mut scene in [images(Affine2::from_angle(0.4)), expressions(3)] {
        let ids = (0..scene.textures.len() as u32).map(TextureId);
        scene.materials.extend(ids.map(|reflectance| Material::Diffuse { reflectance }));
        compare(device, scene);
    }
}
