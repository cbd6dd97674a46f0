//! Instances give the surfaces that copies of their shapes would, and meshes give all their attributes.

use glam::{Affine3A, Vec2, Vec3, Vec4, vec3};
use raywarp_render::accel::{self, BuildError, Layout};
use raywarp_render::kernels::geometry::Ray;
use raywarp_render::kernels::{Surface, VertexValues};
use raywarp_scene::{Geometry, GroupId, Instance, Mesh, Scene};

use super::{RandomGeometry, Target, add_shape, aim, instanced, on_every_target, scene_of, with_ray_queries};
use raywarp_testing::chi_square::Random;

/// A cube with random values of every kind at its vertices.
fn painted_cube(random: &mut Random) -> Mesh {
    let cube = Mesh::cube();
    let mut values = || Vec::from_iter(cube.positions.iter().map(|_| random.point()));
    Mesh {
        normals: Some(
            values().iter().zip(&cube.positions).map(|(lean, corner)| corner + 0.5 * lean).collect(),
        ),
        extra_uvs: Vec::from_iter((0..3).map(|_| values().into_iter().map(Vec3::truncate).collect())),
        colors: Some(values().iter().map(|value| value.extend(value.x).abs()).collect()),
        tangents: Some(values().iter().map(|lean| (Vec3::X + 0.3 * lean).extend(-1.0)).collect()),
        ..cube
    }
}

/// A random transform that rotates, stretches, and half of the time mirrors.
fn uneven(random: &mut Random, reach: f32) -> Affine3A {
    let scale = (1.0 + 0.7 * random.point()) * if random.number() < 0.5 { -1.0 } else { 1.0 };
    Affine3A::from_scale_rotation_translation(scale, random.rotation(), reach * random.point())
}

/// A scene with groups of every kind of shape, ungrouped shapes that share a mesh, and shapes that appear once.
fn crowd(random: &mut Random) -> Scene {
    let mut scene = Scene::default();
    let meshes = [painted_cube(random), Mesh::cube(), Mesh::rectangle()];
    let [painted, plain, flat] = meshes.map(|mesh| Geometry::Mesh(scene.add_mesh(mesh)));
    let members =
        [(painted, 3), (plain, 3), (Geometry::Disk, 3), (Geometry::Sphere, 9), (Geometry::Cylinder, 9)];
    let grouped =
        members.into_iter().chain([(flat, 9), (flat, 4)]).map(|(kind, group)| (kind, Some(GroupId(group))));
    let ungrouped = [painted; 20].into_iter().chain([flat, Geometry::Sphere]).map(|kind| (kind, None));
    for (index, (kind, group)) in grouped.chain(ungrouped).enumerate() {
        let to_world = match kind {
            Geometry::Sphere | Geometry::Cylinder => Affine3A::from_translation(2.0 * random.point()),
            _ => uneven(random, if group.is_some() { 2.0 } else { 12.0 }),
        };
        add_shape(&mut scene, kind, to_world);
        (scene.shapes[index].group, scene.shapes[index].flip_normals) = (group, index % 3 == 0);
    }
    for index in 0..60 {
        let even = Affine3A::from_scale_rotation_translation(
            Vec3::splat(-0.7),
            random.rotation(),
            12.0 * random.point(),
        );
        let (group, to_world) = [(3, uneven(random, 12.0)), (9, even), (5, even)][index % 3];
        scene.instances.push(Instance { group: GroupId(group), to_world });
    }
    scene
}

fn numbers(surface: &Surface) -> Vec<f32> {
    let Surface { position, geometric_normal, shading_normal, dp_du, dp_dv, vertex, .. } = *surface;
    let vectors =
        [position, geometric_normal, shading_normal, dp_du, dp_dv, vertex.tangent, vertex.bitangent];
    let uvs = (0..4).flat_map(|set| surface.uv_set(set).to_array());
    vectors.iter().flat_map(Vec3::to_array).chain(uvs).chain(vertex.color.to_array()).collect()
}

fn instances_and_copies_agree(target: &Target) {
    let mut random = Random::default();
    let scene = crowd(&mut random);
    let rays = Vec::from_iter((0..3000).map(|index| Ray {
        t_max: if index % 4 == 0 { 10.0 } else { f32::MAX },
        ..aim(15.0 * random.point(), 8.0 * random.point())
    }));
    let (copied, mut hits, mut disagreements) = (accel::build(&scene, Layout::Native).unwrap(), 0, 0);
    for (ray, found) in rays.iter().zip(target.trace(&target.build(&scene), &rays)) {
        let expected = copied.trace(ray, false).map(|hit| (hit, copied.surface(ray, &hit)));
        let agrees = match (found, expected) {
            (Some((hit, surface)), Some((other, expected))) => {
                hits += 1;
                (hit.t - other.t).abs() < 1e-3
                    && (surface.shape, surface.face) == (expected.shape, expected.face)
                    && numbers(&surface).iter().zip(numbers(&expected)).all(|(a, b)| (a - b).abs() < 5e-3)
            }
            (found, expected) => found.is_none() && expected.is_none(),
        };
        disagreements += usize::from(!agrees);
    }
    // A ray may graze a surface, or meet it on an edge or a seam.
    assert!(hits > 1500 && disagreements <= 2, "{disagreements} disagreements and {hits} hits");
}

fn a_stretched_sphere_is_an_ellipsoid(target: &Target) {
    let (mut random, mut scene, radii) = (Random::default(), Scene::default(), vec3(-3.0, 0.5, 1.0));
    add_shape(&mut scene, Geometry::Sphere, Affine3A::IDENTITY);
    scene.shapes[0].group = Some(GroupId(0));
    scene.instances.push(Instance { group: GroupId(0), to_world: Affine3A::from_scale(radii) });
    let points = Vec::from_iter((0..200).map(|_| radii * random.direction()));
    let rays = Vec::from_iter(points.iter().map(|&point| aim(3.0 * point, point)));
    for (point, found) in points.iter().zip(target.trace(&target.build(&scene), &rays)) {
        let (hit, surface) = found.unwrap();
        assert!((hit.t - 2.0 * point.length()).abs() < 1e-4 && surface.position.abs_diff_eq(*point, 1e-4));
        assert!(surface.geometric_normal.abs_diff_eq((point / (radii * radii)).normalize(), 1e-4));
    }
}

fn instances_of_nothing_are_not_hit(target: &Target) {
    let scene = instanced(super::soup(&[[Vec3::ZERO; 3]]), Affine3A::IDENTITY);
    assert!(target.trace(&target.build(&scene), &[aim(Vec3::ONE, Vec3::ZERO)])[0].is_none());
}

on_every_target!(
    instances_and_copies_agree,
    a_stretched_sphere_is_an_ellipsoid,
    instances_of_nothing_are_not_hit
);
with_ray_queries!(instances_and_copies_agree);

#[test]
fn vertex_values_are_interpolated_and_follow_a_mirror() {
    let mesh = Mesh {
        positions: vec![Vec3::ZERO, Vec3::X, Vec3::Y],
        triangles: vec![[0, 1, 2]],
        extra_uvs: vec![vec![Vec2::ONE, Vec2::ZERO, Vec2::ZERO]],
        colors: Some(vec![Vec4::X, Vec4::Y, Vec4::W]),
        tangents: Some(vec![Vec4::X + Vec4::W; 3]),
        ..Mesh::default()
    };
    let mut scene = scene_of(mesh, Affine3A::from_scale(vec3(-2.0, 1.0, 1.0)));
    let plain = Geometry::Mesh(scene.add_mesh(Mesh::rectangle()));
    add_shape(&mut scene, plain, Affine3A::from_translation(Vec3::NEG_Z));
    let geometry = accel::build(&scene, Layout::Native).unwrap();
    let [painted, plain] = [-0.5, 0.5].map(|x| {
        let ray = Ray::new(vec3(x, 0.25, 1.0), Vec3::NEG_Z);
        geometry.surface(&ray, &geometry.trace(&ray, false).unwrap())
    });
    let expected = VertexValues {
        color: Vec4::new(0.5, 0.25, 0.0, 0.25),
        extra_uvs: [Vec2::splat(0.5), painted.uv, painted.uv],
        tangent: Vec3::NEG_X,
        bitangent: Vec3::Y,
        barycentric: painted.uv,
    };
    assert_eq!(painted.vertex, expected);
    assert_eq!(
        plain.vertex,
        VertexValues { barycentric: Vec2::new(0.375, 0.25), ..VertexValues::absent(plain.uv) }
    );
}

#[test]
fn instances_out_of_range_are_refused() {
    let strays = [Affine3A::from_scale(vec3(1.0, 1e-11, 1.0)), Affine3A::from_translation(2e14 * Vec3::X)];
    for to_world in strays {
        let scene = instanced(scene_of(Mesh::cube(), Affine3A::IDENTITY), to_world);
        let error = accel::build_with(&scene, Layout::Gpu, accel::Options { copies: Some(0) }).unwrap_err();
        assert!(matches!(error, BuildError::InstanceOutOfRange { .. }), "{error}");
    }
}
