//! Real scenes, against converged renders by Mitsuba 3.

use raywarp::compare::{Comparison, compare};
use raywarp::render::Renderer;
use raywarp::runtime::Device;
use raywarp::scene::{self, Geometry, Image, LoadOptions, Material, Mesh, Scene, Texture};
use raywarp_testing::{gpu, shared, unpack_scene};

/// A scene at the size of its reference, and that reference.
fn load(name: &str, spp: u32) -> Option<(Scene, Image)> {
    let reference = raywarp::image::read(shared(&format!("references/mitsuba/{name}.exr"))?).unwrap();
    let mut scene =
        scene::load(unpack_scene(name)?.path().join("scene.xml"), &LoadOptions::default()).unwrap();
    scene.film.resize([reference.width, reference.height].into());
    scene.settings.spp = spp;
    Some((scene, reference))
}

fn judge(scene: &Scene, reference: &Image, device: &Device) -> Comparison {
    let rendering = Renderer::new(scene, device).unwrap().render().unwrap();
    assert_eq!(rendering.invalid_paths, 0);
    let result = compare(&rendering.image, reference).unwrap();
    println!("{}: {result:?}", device.name());
    result
}

fn check(name: &str, spp: u32) {
    let Some((scene, reference)) = load(name, spp) else { return };
    check_scene(&scene, &reference);
}

fn check_scene(scene: &Scene, reference: &Image) {
    assert!(judge(scene, reference, &Device::cpu()).means_agree());
    if let Some(gpu) = gpu() {
        assert!(judge(scene, reference, &gpu).means_agree());
    }
}

const CORNELL_BOX_SPP: u32 = 64;

#[test]
fn cornell_box() {
    check("cornell-box", CORNELL_BOX_SPP);
}

#[test]
fn veach_mis() {
    // The smallest light covers one pixel but is a fifth of the mean, which so needs many samples.
    check("veach-mis", 256);
}

#[test]
fn living_room() {
    check("living-room", 16);
}

#[test]
fn kitchen() {
    let Some((mut scene, reference)) = load("kitchen", 32) else { return };
    // The blind is a slab 0.23 mm thick. Mitsuba's rays start 0.35 mm off a surface there, so its image shows the scene
    // without the slab's far face.
    let is_slab = |mesh: &Mesh| mesh.positions.iter().all(|corner| (corner.z + 2.7467).abs() < 0.003);
    let blind = scene.shapes.iter().find_map(|shape| match (shape.geometry, scene[shape.material]) {
        (Geometry::Mesh(mesh), Material::Mask { .. }) if is_slab(&scene[mesh]) => Some(mesh),
        _ => None,
    });
    let Mesh { positions, triangles, .. } = &mut scene[blind.unwrap()];
    triangles.retain(|corners| {
        let [a, b, c] = corners.map(|corner| positions[corner as usize]);
        (b - a).cross(c - a).z >= 0.0
    });
    check_scene(&scene, &reference);
}

#[test]
fn staircase() {
    check("staircase2", 16);
}

#[test]
fn an_error_of_3_percent_in_one_material_fails() {
    let Some((mut scene, reference)) = load("cornell-box", CORNELL_BOX_SPP) else { return };
    let is_green = |texture| matches!(texture, Texture::Constant(color) if color.y > 2.0 * color.x);
    let green_wall = scene.materials.iter().find_map(|material| match *material {
        Material::Diffuse { reflectance } if is_green(scene[reflectance]) => Some(reflectance),
        _ => None,
    });
    let Texture::Constant(color) = &mut scene[green_wall.unwrap()] else { unreachable!() };
    *color *= 1.03;
    let result = judge(&scene, &reference, &Device::cpu());
    // The image's mean hardly notices.
    assert!(result.mean_error.abs() < 0.005 && result.failed_blocks > 0);
}
