//! Small scenes, built in code.

use glam::{Affine2, Affine3A, DVec3, Mat3, Quat, UVec2, Vec3, vec3};
use raywarp_render::{Renderer, Rendering};
use raywarp_runtime::Device;
use raywarp_scene::{
    Camera, Film, Filter, FovAxis, Geometry, Image, Integrator, Light, Material, MaterialId, Mesh, Pixels,
    Projection, Scene, Shape, Texture,
};

/// A scene for the path tracer, without shapes, whose camera at `height` on the z axis sees the square `[-extent, extent]²`.
pub fn empty(height: f32, extent: f32, side: u32, spp: u32) -> Scene {
    let camera = Camera {
        to_world: Camera::look_at(Vec3::Z * height, Vec3::ZERO, Vec3::Y),
        projection: Projection::Orthographic { half_extent: extent, axis: FovAxis::X },
        ..Camera::default()
    };
    let film = Film { resolution: UVec2::splat(side), crop: None, filter: Filter::Box };
    let mut scene = Scene { camera, film, ..Scene::default() };
    (scene.settings.spp, scene.settings.integrator) = (spp, Integrator::Path);
    scene
}

pub fn place(scale: f32, position: Vec3) -> Affine3A {
    Affine3A::from_scale_rotation_translation(Vec3::splat(scale), Quat::IDENTITY, position)
}

pub fn rectangle(scene: &mut Scene) -> Geometry {
    Geometry::Mesh(scene.add_mesh(Mesh::rectangle()))
}

/// Adds a grey, diffuse shape.
pub fn add_shape(scene: &mut Scene, geometry: Geometry, to_world: Affine3A, albedo: f32) -> &mut Shape {
    let reflectance = scene.add_texture(Texture::Constant(Vec3::splat(albedo)));
    let material = scene.add_material(Material::Diffuse { reflectance });
    scene.shapes.push_mut(Shape::new(geometry, to_world, material))
}

/// Adds smooth, clear glass of this index of refraction.
pub fn glass(scene: &mut Scene, eta: f32) -> MaterialId {
    let white = scene.add_scalar(1.0);
    scene.add_material(Material::Dielectric {
        eta,
        specular_reflectance: white,
        specular_transmittance: white,
        roughness: None,
    })
}

/// Adds a black shape that emits `radiance`.
pub fn add_lamp(scene: &mut Scene, geometry: Geometry, to_world: Affine3A, radiance: Texture) -> &mut Shape {
    let emission = scene.add_texture(radiance);
    let shape = add_shape(scene, geometry, to_world, 0.0);
    shape.emission = Some(emission);
    shape
}

pub fn add_environment(scene: &mut Scene, size: UVec2, to_world: Mat3, texel: impl Fn(u32, u32) -> f32) {
    let values = (0..size.element_product()).map(|i| texel(i % size.x, i / size.x)).collect();
    let image =
        scene.add_image(Image { width: size.x, height: size.y, channels: 1, pixels: Pixels::F32(values) });
    scene.lights.push(Light::EnvironmentMap { image, scale: 1.0, to_world });
}

/// Makes the image of [`add_environment`] an equal-area one.
pub fn make_equal_area(scene: &mut Scene) {
    let Some(Light::EnvironmentMap { image, scale, to_world }) = scene.lights.pop() else { panic!("no map") };
    scene.lights.push(Light::EqualAreaMap { image, scale, to_world });
}

pub const WHITE: Texture = Texture::Constant(Vec3::ONE);
pub const CHEQUERED: Texture = Texture::Checkerboard {
    color0: vec3(2.0, 0.1, 0.5),
    color1: vec3(0.1, 1.0, 0.5),
    to_uv: Affine2::IDENTITY,
};

/// A bent, tilted surface whose shading normals lean far from the true ones.
pub fn crooked_mesh() -> Mesh {
    let mut mesh = Mesh::rectangle();
    mesh.positions[3] += vec3(0.5, 0.0, 0.7);
    mesh.normals = Some(vec![Vec3::Z, vec3(3.0, 0.0, 0.5), vec3(0.0, -2.0, 1.0), vec3(-4.0, 1.0, 0.1)]);
    mesh
}

pub fn render(scene: &Scene) -> Rendering {
    Renderer::new(scene, &Device::cpu()).unwrap().render().unwrap()
}

pub fn mean_color(scene: &Scene) -> Vec3 {
    let rendering = render(scene);
    assert_eq!(rendering.invalid_paths, 0);
    let values = rendering.image.to_rgb();
    let total: DVec3 = values.chunks(3).map(|pixel| Vec3::from_slice(pixel).as_dvec3()).sum();
    (total * 3.0 / values.len() as f64).as_vec3()
}

/// The mean of the image's first channel.
pub fn mean(scene: &Scene) -> f32 {
    mean_color(scene).x
}

/// Checks that `device` gives the CPU's image, by as many rays.
#[track_caller]
pub fn check_same_paths(scene: &Scene, device: &Device) {
    let [cpu, gpu] = check_same_image(scene, device);
    assert_near(gpu.rays as f32, cpu.rays as f32, 0.01);
}

/// Checks that `device` gives the CPU's image, and gives both renders.
#[track_caller]
pub fn check_same_image(scene: &Scene, device: &Device) -> [Rendering; 2] {
    let (cpu, gpu) = (render(scene), Renderer::new(scene, device).unwrap().render().unwrap());
    let [expected, found] = [&cpu, &gpu].map(|rendering| rendering.image.to_rgb());
    let different = expected.iter().zip(&*found).filter(|(a, b)| (*a - *b).abs() > 0.01 * *a).count();
    // Rounding sends a few paths another way.
    assert!(different < expected.len() / 100, "{different} of {} values differ", expected.len());
    assert_eq!(gpu.invalid_paths, 0);
    [cpu, gpu]
}

#[track_caller]
pub fn assert_near(found: f32, expected: f32, tolerance: f32) {
    assert!((found - expected).abs() <= tolerance * expected.abs(), "found {found}, expected {expected}");
}
