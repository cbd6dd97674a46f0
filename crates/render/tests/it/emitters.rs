//! Emitters with textures and coats, and those that share a mesh.

use glam::{Affine2, Affine3A, Quat, UVec2, Vec2, Vec3, Vec4, vec3};
use raywarp_scene::{
    Attribute, Channel, Geometry, Image, ImageSampler, Material, Mesh, MetallicRoughness, Pixels, Scene,
    Texture, Wrap,
};
use raywarp_testing::gpu;

use crate::lights::check_sampling;
use crate::stage::*;

/// A black image with one white texel.
fn spark(scene: &mut Scene, size: u32, at: [u32; 2]) -> ImageSampler {
    let pixels = (0..size * size).map(|index| f32::from([index % size, index / size] == at)).collect();
    ImageSampler::new(scene.add_image(Image {
        width: size,
        height: size,
        channels: 1,
        pixels: Pixels::F32(pixels),
    }))
}

/// A speck of white floor at the origin, lit directly.
fn floor(spp: u32) -> Scene {
    let mut scene = empty(0.1, 1e-3, 8, spp);
    scene.settings.max_depth = Some(2);
    add_shape(&mut scene, Geometry::Disk, place(0.01, Vec3::ZERO), 1.0);
    scene
}

/// The standard deviation of the pixels, over their mean.
fn noise(scene: &Scene) -> f32 {
    let values = render(scene).image.to_rgb();
    let mean = values.iter().sum::<f32>() / values.len() as f32;
    (values.iter().map(|value| (value / mean - 1.0).powi(2)).sum::<f32>() / values.len() as f32).sqrt()
}

#[test]
fn one_bright_texel_lights_a_floor_evenly_from_any_shape() {
    for kind in 0..4 {
        for (wrap, scale) in [(Wrap::Clamp, 1.0), (Wrap::Repeat, 3.0), (Wrap::Mirror, -2.0)] {
            let mut scene = floor(64);
            let geometry =
                [rectangle(&mut scene), Geometry::Disk, Geometry::Sphere, Geometry::Cylinder][kind];
            let to_uv = Affine2::from_scale(Vec2::splat(scale));
            let texture = Texture::Sampled(ImageSampler {
                to_uv,
                wrap: [wrap; 2],
                ..spark(&mut scene, 256, [77, 201])
            });
            let lamp = add_lamp(&mut scene, geometry, place(1.0, 3.0 * Vec3::Z), texture);
            lamp.emits_both_sides = kind < 2;
            lamp.flip_normals = kind == 3;
            // From outside, half of a sphere is hidden, so that one is seen from within.
            if kind == 2 {
                (lamp.to_world, lamp.flip_normals) =
                    (place(5.0, 4.0 * Vec3::Z) * Affine3A::from_rotation_x(3.0), true);
            }
            let noise = noise(&scene);
            assert!(noise < if kind < 2 { 0.06 } else { 0.2 }, "shape {kind}, {wrap:?}: {noise}");
        }
    }
}

#[test]
fn a_texel_gives_the_light_of_its_area() {
    let mut scene = floor(256);
    let (square, texture) = (rectangle(&mut scene), Texture::Sampled(spark(&mut scene, 101, [50, 50])));
    add_lamp(&mut scene, square, place(1.0, 2.0 * Vec3::Z), texture).flip_normals = true;
    assert_near(mean(&scene), (2.0f32 / 101.0).powi(2) / (4.0 * std::f32::consts::PI), 0.01);
}

#[test]
fn an_emitter_may_read_vertex_colours_and_any_texture_coordinates() {
    let mut scene = Scene::default();
    let mut mesh = Mesh::rectangle();
    mesh.colors = Some(vec![Vec4::ONE, Vec4::X, Vec4::ZERO, Vec4::new(0.2, 3.0, 0.0, 1.0)]);
    mesh.extra_uvs = vec![mesh.uvs.iter().flatten().map(|uv| Vec2::new(uv.y, 0.3 + 2.0 * uv.x)).collect()];
    let geometry = Geometry::Mesh(scene.add_mesh(mesh));
    let image = Texture::Sampled(ImageSampler { uv_set: 1, ..spark(&mut scene, 3, [1, 2]) });
    let [image, colors] = [image, Texture::VertexColor(Channel::Rgb)].map(|part| scene.add_texture(part));
    add_lamp(&mut scene, geometry, place(2.0, Vec3::NEG_Z), Texture::Product(image, colors));
    check_sampling(&scene);
}

#[test]
fn an_emitter_may_read_its_mesh_attributes() {
    for (is_by_face, count) in [(true, 2), (false, 4)] {
        let (mut scene, mut mesh) = (Scene::default(), Mesh::rectangle());
        let values = [Vec3::X, vec3(0.2, 3.0, 0.0), Vec3::ZERO, Vec3::ONE][..count].to_vec();
        mesh.attributes.insert(7, Attribute { is_by_face, values });
        // The lamp is not the first shape, whose attributes a lost number would name.
        add_shape(&mut scene, Geometry::Disk, place(0.1, 9.0 * Vec3::Z), 0.0);
        let geometry = Geometry::Mesh(scene.add_mesh(mesh));
        add_lamp(&mut scene, geometry, place(2.0, Vec3::NEG_Z), Texture::Attribute(7));
        check_sampling(&scene);
    }
}

#[test]
fn a_clear_coat_darkens_emission() {
    let mut scene = empty(3.0, 0.1, 4, 4);
    let [black, half] = [0.0, 0.5].map(|value| scene.add_scalar(value));
    let coated =
        MetallicRoughness { base_color: black, clearcoat: half, ..MetallicRoughness::new(&mut scene) };
    let (square, material) = (rectangle(&mut scene), scene.add_material(Material::MetallicRoughness(coated)));
    add_lamp(&mut scene, square, place(3.0, Vec3::NEG_Z), WHITE).material = material;
    assert_near(mean(&scene), 0.98, 1e-4);
    check_sampling(&scene);
}

/// Stretched and mirrored copies of a bumpy sheet of 7,200 triangles, too many to copy into world space unless `count` is small.
fn sheets(count: u32, radiance: Texture, is_one_mesh: bool) -> Scene {
    const SIDE: u32 = 61;
    let uvs = Vec::from_iter(
        (0..SIDE * SIDE).map(|at| UVec2::new(at % SIDE, at / SIDE).as_vec2() / (SIDE - 1) as f32),
    );
    let corners = (0..SIDE * (SIDE - 1)).filter(|at| at % SIDE != SIDE - 1);
    let mesh = Mesh {
        positions: uvs
            .iter()
            .map(|uv| (uv - 0.5).extend(0.05 * (9.0 * uv.x).sin() * (7.0 * uv.y).cos()))
            .collect(),
        uvs: Some(uvs),
        triangles: corners
            .flat_map(|at| [[at, at + 1, at + SIDE], [at + 1, at + SIDE + 1, at + SIDE]])
            .collect(),
        ..Mesh::default()
    };
    let mut scene = Scene::default();
    let (shared, emission) = (scene.add_mesh(mesh.clone()), Some(scene.add_texture(radiance)));
    for copy in 0..count {
        let mesh = if is_one_mesh { shared } else { scene.add_mesh(mesh.clone()) };
        let turn = Affine3A::from_quat(
            Quat::from_rotation_y(0.5 * copy as f32) * Quat::from_rotation_x(0.9 * copy as f32),
        );
        let stretch = vec3(if copy % 2 == 0 { 1.5 } else { -0.8 }, 1.0, 2.0);
        let to_world = place(1.3f32.powi(copy as i32), Vec3::ZERO)
            * turn
            * place(0.7, -1.5 * Vec3::Z)
            * Affine3A::from_scale(stretch);
        add_shape(&mut scene, Geometry::Mesh(mesh), to_world, 0.0).emission = emission;
    }
    scene
}

#[test]
fn lamps_that_share_a_mesh_share_its_emitters() {
    let lights =
        |scene: &Scene| raywarp_render::Memory::estimate(scene, raywarp_render::accel::Layout::Gpu).lights;
    assert!(10 * lights(&sheets(12, WHITE, true)) < lights(&sheets(12, WHITE, false)));
    for radiance in [WHITE, CHEQUERED] {
        check_sampling(&sheets(12, radiance, false));
        check_sampling(&sheets(12, radiance, true));
    }
}

#[test]
fn a_gpu_samples_the_same_points_on_textured_and_shared_lamps() {
    let Some(device) = gpu() else { return };
    let (mut scene, stage) = (sheets(12, CHEQUERED, true), floor(4));
    (scene.camera, scene.film, scene.settings) = (stage.camera, stage.film, stage.settings);
    scene.film.resolution = UVec2::splat(24);
    add_shape(&mut scene, Geometry::Disk, place(0.01, Vec3::ZERO), 1.0);
    let texture = Texture::Sampled(spark(&mut scene, 8, [2, 5]));
    add_lamp(&mut scene, Geometry::Disk, place(0.5, Vec3::Z), texture).flip_normals = true;
    check_same_paths(&scene, &device);
}
