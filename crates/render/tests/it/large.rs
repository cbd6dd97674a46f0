//! Whole renders of instances and broken triangles, on GPUs whose limits they exceed or whose hardware traces them.

use glam::{Affine2, Affine3A, Vec3, vec3};
use raywarp_render::Renderer;
use raywarp_runtime::Limits;
use raywarp_scene::{
    Geometry, GroupId, Image, Instance, Interpolation, Light, Material, Mesh, Pixels, Scene, Shape, Texture,
    Wrap,
};
use raywarp_testing::{limited_gpu, ray_queries};

use crate::stage::*;

/// A wavy square, some of whose triangles have no area and some of whose normals are zero.
fn terrain(side: u32) -> Mesh {
    let cells =
        (0..side * side).map(|index| glam::uvec2(index % side, index / side).as_vec2() / (side - 1) as f32);
    let uvs = Vec::from_iter(cells);
    let positions =
        uvs.iter().map(|uv| (2.0 * uv - 1.0).extend(0.1 * (9.0 * uv.x).sin() * (7.0 * uv.y).cos()));
    let corners = (0..side * (side - 1)).filter(|index| index % side != side - 1);
    let quads = corners.flat_map(|at| [[at, at + 1, at + side], [at + 1, at + side + 1, at + side]]);
    Mesh {
        positions: positions.collect(),
        normals: Some(
            (0..side * side).map(|index| if index % 7 < 3 { Vec3::ZERO } else { Vec3::Z }).collect(),
        ),
        uvs: Some(uvs),
        triangles: quads.chain((0..side).flat_map(|at| [[at; 3], [at, at, at + side]])).collect(),
        ..Mesh::default()
    }
}

/// Its triangles, their attributes and its image each take between 32 and 64 KiB.
fn landscape() -> Scene {
    let mut scene = empty(5.0, 1.0, 32, 4);
    let values = (0..100 * 100).map(|index| 0.2 + 0.6 * (index / 100) as f32 / 100.0).collect();
    let image = scene.add_image(Image { width: 100, height: 100, channels: 1, pixels: Pixels::F32(values) });
    let (to_uv, interpolation, wrap) = (Affine2::IDENTITY, Interpolation::Bilinear, Wrap::Repeat);
    let reflectance = scene.add_texture(Texture::Image { image, to_uv, interpolation, wrap });
    let material = scene.add_material(Material::Diffuse { reflectance });
    let [ground, leaf] = [20, 8].map(|side| Geometry::Mesh(scene.add_mesh(terrain(side))));
    scene.shapes.push(Shape::new(ground, Affine3A::IDENTITY, material));
    // A stretched sphere cannot be copied, so these stay instances.
    let group = GroupId(0);
    for (geometry, scale) in [(leaf, 1.0), (Geometry::Sphere, 0.5)] {
        scene
            .shapes
            .push(Shape { group: Some(group), ..Shape::new(geometry, place(scale, Vec3::ZERO), material) });
    }
    scene.instances.extend((0..9).map(|index| {
        let position = vec3((index % 3 - 1) as f32, (index / 3 - 1) as f32, 0.5 + 0.1 * index as f32);
        let stretch =
            Affine3A::from_rotation_y(0.1 * index as f32) * Affine3A::from_scale(vec3(-1.0, 0.5, 0.7));
        Instance { group, to_world: place(0.3, 0.6 * position) * stretch }
    }));
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    scene
}

#[test]
fn broken_triangles_and_normals_give_no_invalid_path() {
    assert!((0.2..0.8).contains(&mean(&landscape())));
}

#[test]
fn geometry_and_textures_past_one_binding_render() {
    if let Some(device) =
        limited_gpu(Limits { binding_bytes: 32 << 10, ray_queries: Some(false), ..Limits::NONE })
    {
        check_same_paths(&landscape(), &device);
    }
}

#[test]
fn a_scene_past_all_bindings_is_too_large() {
    if let Some(device) = limited_gpu(Limits { binding_bytes: 8 << 10, storage_bindings: 6, ..Limits::NONE })
    {
        let error = Renderer::new(&landscape(), &device).unwrap().render().unwrap_err();
        assert!(error.is_too_large(), "{error}");
    }
}

#[test]
fn a_mesh_that_is_built_in_pieces_passes_the_check_of_ray_queries() {
    let Some(device) = ray_queries() else { return };
    let (mut scene, mesh) = (empty(5.0, 1.0, 16, 1), terrain(370));
    assert!(mesh.triangles.len() > raywarp_kernel::Accelerator::PIECE);
    let ground = Geometry::Mesh(scene.add_mesh(mesh));
    add_shape(&mut scene, ground, Affine3A::IDENTITY, 0.5);
    assert_eq!(Renderer::new(&scene, &device).unwrap().notice(), None);
}

#[test]
fn ray_queries_trace_the_same_paths() {
    if let Some(device) = ray_queries() {
        assert_eq!(Renderer::new(&landscape(), &device).unwrap().notice(), None);
        check_same_paths(&landscape(), &device);
    }
}
