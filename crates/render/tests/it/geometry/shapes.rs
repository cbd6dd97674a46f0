//! Compares surfaces with the parameterisations that the scene model documents.

use std::f32::consts::{PI, TAU};

use glam::{Affine3A, Mat3, Vec2, Vec3, vec2, vec3};
use raywarp_render::kernels::Surface;
use raywarp_render::kernels::geometry::Ray;
use raywarp_scene::{Geometry, Mesh, Scene, Shape};

use super::{RandomGeometry, Target, add_shape, aim, on_every_target, scene_of};
use raywarp_testing::chi_square::Random;

/// The point and the normal of a shape at `uv`, in the world. A mesh is [`Mesh::rectangle`].
fn evaluate(shape: &Shape, uv: Vec2) -> (Vec3, Vec3) {
    let (point, normal) = match shape.geometry {
        Geometry::Mesh(_) => ((2.0 * uv - 1.0).extend(0.0), Vec3::Z),
        Geometry::Disk => ((uv.x * Vec2::from_angle(TAU * uv.y)).extend(0.0), Vec3::Z),
        Geometry::Cylinder => {
            (Vec2::from_angle(TAU * uv.x).extend(uv.y), Vec2::from_angle(TAU * uv.x).extend(0.0))
        }
        Geometry::Sphere => {
            let point = (Vec2::from_angle(TAU * uv.x) * (PI * uv.y).sin()).extend((PI * uv.y).cos());
            (point, point)
        }
    };
    (shape.to_world.transform_point3(point), normal_in_world(shape, normal))
}

fn normal_in_world(shape: &Shape, normal: Vec3) -> Vec3 {
    let normal = (shape.to_world.matrix3.inverse().transpose() * normal).normalize();
    if shape.flip_normals { -normal } else { normal }
}

/// `count` shapes of every kind in a row, mirrored, flipped and stretched as far as each kind allows.
fn row(count: usize, random: &mut Random) -> Scene {
    let mut scene = Scene::default();
    let mesh = Geometry::Mesh(scene.add_mesh(Mesh::rectangle()));
    let skewed = Mat3::from_cols(vec3(1.0, 0.3, 0.0), vec3(0.4, 0.7, 0.0), vec3(0.2, 0.1, 2.0));
    let kinds = [
        (mesh, skewed),
        (Geometry::Disk, skewed),
        (Geometry::Sphere, Mat3::IDENTITY * 0.7),
        (Geometry::Cylinder, Mat3::from_diagonal(vec3(0.6, 0.6, 2.0))),
    ];
    for (index, (geometry, stretch)) in kinds.into_iter().cycle().take(count).enumerate() {
        let linear = Mat3::from_quat(random.rotation()) * stretch * if index & 4 == 0 { 1.0 } else { -1.0 };
        add_shape(
            &mut scene,
            geometry,
            Affine3A::from_mat3_translation(linear, 6.0 * index as f32 * Vec3::X),
        );
        scene.shapes[index].flip_normals = index & 8 != 0;
    }
    scene
}

fn surfaces_follow_their_parameterisations(target: &Target) {
    let mut random = Random::default();
    for count in [4, 16] {
        let scene = row(count, &mut random);
        let places = Vec::from_iter((0..800).map(|index| (index % count, 0.02 + 0.96 * random.pair())));
        let rays = Vec::from_iter(places.iter().map(|&(shape, uv)| {
            let (point, normal) = evaluate(&scene.shapes[shape], uv);
            aim(point + 0.1 * normal * random.point().x.signum() + 0.04 * random.point(), point)
        }));
        for (&(index, uv), found) in places.iter().zip(target.trace(&target.build(&scene), &rays)) {
            let (shape, (_, surface)) = (&scene.shapes[index], found.unwrap());
            let (point, normal) = evaluate(shape, uv);
            let slope = |step: Vec2| {
                (evaluate(shape, uv + 0.01 * step).0 - evaluate(shape, uv - 0.01 * step).0) / 0.02
            };
            let agrees = surface.shape as usize == index
                && surface.position.abs_diff_eq(point, 1e-4)
                && surface.uv.abs_diff_eq(uv, 1e-3)
                && surface.geometric_normal.abs_diff_eq(normal, 1e-3)
                && surface.shading_normal == surface.geometric_normal
                && surface.dp_du.abs_diff_eq(slope(Vec2::X), 0.01)
                && surface.dp_dv.abs_diff_eq(slope(Vec2::Y), 0.01);
            assert!(agrees, "{shape:?} at {uv}: {surface:?}");
        }
    }
}

fn shapes_end_where_they_should(target: &Target) {
    for (geometry, origin, direction, distance) in [
        (Geometry::Disk, vec3(0.7, 0.7, 2.0), Vec3::NEG_Z, Some(2.0)),
        (Geometry::Disk, vec3(0.72, 0.72, 2.0), Vec3::NEG_Z, None),
        (Geometry::Disk, vec3(0.0, 0.0, 2.0), Vec3::NEG_Z, Some(2.0)),
        (Geometry::Disk, vec3(-2.0, 0.0, 0.0), Vec3::X, None),
        (Geometry::Sphere, Vec3::ZERO, Vec3::Z, Some(1.0)),
        (Geometry::Sphere, vec3(0.6, 0.0, 1e5), Vec3::NEG_Z, Some(1e5 - 0.8)),
        (Geometry::Sphere, vec3(0.71, 0.71, 1e5), Vec3::NEG_Z, None),
        (Geometry::Sphere, vec3(0.0, 0.9, 0.9), Vec3::Z, None),
        (Geometry::Cylinder, vec3(0.5, 0.0, -1.0), Vec3::Z, None),
        (Geometry::Cylinder, vec3(-3.0, 0.0, 0.5), Vec3::X, Some(2.0)),
        (Geometry::Cylinder, vec3(-3.0, 0.0, 1.01), Vec3::X, None),
        (Geometry::Cylinder, vec3(-3.0, 0.0, 3.5), vec3(0.8, 0.0, -0.6), Some(5.0)),
    ] {
        let mut scene = Scene::default();
        add_shape(&mut scene, geometry, Affine3A::IDENTITY);
        let found =
            target.trace(&target.build(&scene), &[Ray::new(origin, direction)])[0].map(|(hit, _)| hit.t);
        let is_near = |(t, expected): (f32, f32)| (t / expected - 1.0).abs() < 1e-6;
        assert!(
            found == distance || found.zip(distance).is_some_and(is_near),
            "{geometry:?} from {origin}: {found:?}"
        );
    }
}

/// The surface a quarter of the way along two edges of a mirrored and flipped triangle.
fn quarter_point(target: &Target, normals: Option<Vec<Vec3>>, uvs: Option<Vec<Vec2>>) -> (Shape, Surface) {
    let mesh = Mesh {
        positions: vec![Vec3::ZERO, Vec3::X, Vec3::Y],
        triangles: vec![[0, 1, 2]],
        normals,
        uvs,
        ..Mesh::default()
    };
    let mut scene = scene_of(mesh, Affine3A::from_scale(vec3(-2.0, 1.0, 3.0)));
    scene.shapes[0].flip_normals = true;
    let found = target.trace(&target.build(&scene), &[Ray::new(vec3(-0.5, 0.25, 1.0), Vec3::NEG_Z)]);
    (scene.shapes[0], found[0].unwrap().1)
}

fn vertex_normals_are_interpolated(target: &Target) {
    let normals = [vec3(0.0, 0.0, 5.0), vec3(1.0, 0.0, 1.0), vec3(0.0, 0.1, 0.2)];
    let (shape, surface) = quarter_point(target, Some(normals.into()), None);
    let [a, b, c] = normals.map(|normal| normal_in_world(&shape, normal));
    assert!(surface.shading_normal.abs_diff_eq((2.0 * a + b + c).normalize(), 1e-5), "{surface:?}");
    assert!(
        surface.geometric_normal.abs_diff_eq(Vec3::NEG_Z, 1e-6)
            && surface.uv.abs_diff_eq(vec2(0.25, 0.25), 1e-6)
    );
}

fn useless_attributes_fall_back_on_the_triangle(target: &Target) {
    for normals in [[Vec3::ZERO; 3], [Vec3::X, Vec3::NEG_X, Vec3::NEG_X]] {
        let (_, surface) = quarter_point(target, Some(normals.into()), Some(vec![Vec2::ONE; 3]));
        assert_eq!(surface.shading_normal, surface.geometric_normal);
        assert_eq!(surface.uv, Vec2::ONE);
        assert!(
            surface.dp_du.cross(surface.dp_dv).abs_diff_eq(surface.geometric_normal, 1e-6),
            "{surface:?}"
        );
    }
}

on_every_target!(
    surfaces_follow_their_parameterisations,
    shapes_end_where_they_should,
    vertex_normals_are_interpolated,
    useless_attributes_fall_back_on_the_triangle
);
