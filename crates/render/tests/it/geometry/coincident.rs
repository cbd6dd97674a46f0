//! Rays that continue through a surface must hit each coincident surface once.

use glam::{Affine3A, Vec3, vec3};
use raywarp_render::kernels::geometry::Ray;
use raywarp_scene::{Geometry, Mesh, Scene};

use super::{RandomGeometry, Target, add_shape, aim, instanced, on_every_target, with_ray_queries};
use raywarp_testing::chi_square::Random;

/// Four sheets in one plane: a square, its reverse with the other diagonal, a disk, and a far larger square.
fn sheets(to_world: Affine3A) -> Scene {
    let mut scene = Scene::default();
    let square = Geometry::Mesh(scene.add_mesh(Mesh::rectangle()));
    let reverse = Mesh { triangles: vec![[0, 3, 1], [0, 2, 3]], ..Mesh::rectangle() };
    let large = Mesh {
        positions: reverse.positions.iter().map(|corner| 300.0 * corner).collect(),
        ..Mesh::rectangle()
    };
    let [reverse, large] = [reverse, large].map(|mesh| Geometry::Mesh(scene.add_mesh(mesh)));
    [square, reverse, Geometry::Disk, large]
        .into_iter()
        .for_each(|sheet| add_shape(&mut scene, sheet, to_world));
    scene
}

/// The shapes that each ray hits, in ascending order.
fn crossings(target: &Target, scene: &Scene, to_world: Affine3A) -> Vec<Vec<u32>> {
    let (geometry, mut random) = (target.build(scene), Random::default());
    let mut rays = Vec::from_iter((0..256).map(|_| {
        let origin = (3.0 * random.point()).with_z(4f32.copysign(random.number() - 0.5));
        aim(to_world.transform_point3(origin), to_world.transform_point3(0.5 * random.point().with_z(0.0)))
    }));
    let mut met = vec![Vec::new(); rays.len()];
    for _ in 0..6 {
        for ((found, ray), met) in target.trace(&geometry, &rays).into_iter().zip(&mut rays).zip(&mut met) {
            let Some((hit, surface)) = found else { continue };
            met.push(surface.shape);
            *ray = surface.pass(ray, hit.t);
        }
    }
    met.iter_mut().for_each(|shapes| shapes.sort());
    met
}

fn a_ray_meets_each_surface_in_one_place_once(target: &Target) {
    let tilted = Affine3A::from_rotation_translation(Random::default().rotation(), vec3(3.0, -2.0, 5.0));
    for to_world in [Affine3A::IDENTITY, tilted] {
        let copies =
            instanced(sheets(Affine3A::IDENTITY), to_world * Affine3A::from_scale(vec3(-1.0, 1.0, 2.0)));
        for scene in [sheets(to_world), copies] {
            for met in crossings(target, &scene, to_world) {
                assert_eq!(met, [0, 1, 2, 3]);
            }
        }
    }
}

fn a_ray_that_passes_into_a_round_shape_finds_its_far_side(target: &Target) {
    let mut scene = Scene::default();
    (0..2).for_each(|_| add_shape(&mut scene, Geometry::Sphere, Affine3A::from_scale(Vec3::ONE)));
    scene.shapes[1].flip_normals = true;
    for met in crossings(target, &scene, Affine3A::IDENTITY) {
        assert_eq!(met, [0, 0, 1, 1]);
    }
}

fn time_changes_no_hit_and_passes_to_the_next_ray(target: &Target) {
    // Instances keep the scene from being traced by brute force.
    for scene in [sheets(Affine3A::IDENTITY), instanced(sheets(Affine3A::IDENTITY), Affine3A::IDENTITY)] {
        let early = aim(vec3(0.1, 0.2, 3.0), Vec3::ZERO);
        let late = Ray { time: 0.75, ..early };
        let found = target.trace(&target.build(&scene), &[early, late]);
        let [(expected, _), (hit, surface)] = [found[0].unwrap(), found[1].unwrap()];
        assert_eq!((hit.t, hit.primitive), (expected.t, expected.primitive));
        assert_eq!([surface.pass(&late, hit.t).time, late.up_to(Some(hit)).time], [0.75; 2]);
    }
}

on_every_target!(
    time_changes_no_hit_and_passes_to_the_next_ray,
    a_ray_meets_each_surface_in_one_place_once,
    a_ray_that_passes_into_a_round_shape_finds_its_far_side
);
with_ray_queries!(a_ray_meets_each_surface_in_one_place_once);
