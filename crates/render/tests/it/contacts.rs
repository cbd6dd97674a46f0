//! Renders of coincident and nearly coincident surfaces, which must neither z-fight nor leak light.

use std::f32::consts::{FRAC_PI_2, PI};

use glam::{Affine3A, Quat, Vec3, vec3};
use raywarp_scene::{Boundary, Geometry, Light, Material, Medium, Mesh, Scene, Texture};
use raywarp_testing::gpu;

use crate::stage::*;

/// Rotates a scene with its camera, so that no plane lies along the axes.
fn turn(mut scene: Scene) -> Scene {
    let rotation = Affine3A::from_quat(Quat::from_euler(glam::EulerRot::XYZ, 0.4, -0.7, 1.1));
    scene.shapes.iter_mut().for_each(|shape| shape.to_world = rotation * shape.to_world);
    scene.camera.to_world = rotation * scene.camera.to_world;
    for light in &mut scene.lights {
        if let Light::Point { position, .. } = light {
            *position = rotation.transform_point3(*position);
        }
    }
    scene
}

fn upside_down(scale: f32, position: Vec3) -> Affine3A {
    place(scale, position) * Affine3A::from_rotation_x(PI)
}

/// A sheet that is 0.8 bright from above and 0.4 from below, of two single-sided squares.
fn double_sheet(scene: &mut Scene, top_first: bool) {
    let (square, mut sides) =
        (rectangle(scene), [(place(2.0, Vec3::ZERO), 0.8), (upside_down(2.0, Vec3::ZERO), 0.4)]);
    sides.rotate_left(usize::from(!top_first));
    sides
        .into_iter()
        .for_each(|(to_world, albedo)| add_shape(scene, square, to_world, albedo).hides_back = true);
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
}

#[test]
fn each_side_of_a_double_sheet_shows_its_own_face() {
    for top_first in [true, false] {
        let mut direct = empty(3.0, 1.0, 8, 4);
        double_sheet(&mut direct, top_first);
        // Here the camera sees it from below, through thin air of index 1 that counts as a bounce.
        let mut indirect = empty(-3.0, 1.0, 8, 4);
        double_sheet(&mut indirect, top_first);
        let air = glass(&mut indirect, 1.0);
        add_shape(&mut indirect, Geometry::Disk, place(9.0, -2.0 * Vec3::Z), 0.0).material = air;
        indirect.settings.holes_are_bounces = true;
        for (scene, expected) in [(direct, 0.8), (indirect, 0.4)] {
            assert_near(mean(&scene), expected, 1e-4);
            assert_near(mean(&turn(scene)), expected, 1e-4);
        }
    }
}

#[test]
fn masks_in_one_place_each_take_their_share() {
    let mut scene = empty(3.0, 0.5, 16, 256);
    let square = rectangle(&mut scene);
    for to_world in [place(1.0, Vec3::ZERO), place(1.0, Vec3::ZERO), upside_down(40.0, Vec3::ZERO)] {
        let (material, opacity) =
            (add_shape(&mut scene, square, to_world, 0.0).material, scene.add_scalar(0.5));
        scene.shapes.last_mut().unwrap().material = scene.add_material(Material::Mask { opacity, material });
    }
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    assert_near(mean(&scene), 0.125, 0.03);
    assert_near(mean(&turn(scene)), 0.125, 0.03);
}

#[test]
fn a_lamp_that_is_flush_with_a_wall_lies_on_top_of_it() {
    let mut scene = empty(3.0, 0.5, 8, 4);
    let square = rectangle(&mut scene);
    add_shape(&mut scene, square, place(5.0, Vec3::ZERO), 0.5);
    add_lamp(&mut scene, square, place(1.0, Vec3::ZERO), WHITE);
    add_shape(&mut scene, square, place(7.0, Vec3::ZERO), 0.5);
    assert_near(mean(&scene), 1.0, 1e-5);
    assert_near(mean(&turn(scene)), 1.0, 1e-5);
}

/// A block of fog or of glass that stands on a floor, with the only lights under that floor.
fn block_on_a_floor(is_glass: bool) -> Scene {
    let mut scene = empty(5.0, 0.9, 16, 16);
    let (square, cube) = (rectangle(&mut scene), Geometry::Mesh(scene.add_mesh(Mesh::cube())));
    let material = if is_glass { glass(&mut scene, 1.5) } else { scene.add_material(Material::Null) };
    let inside = Some(scene.add_medium(Medium::homogeneous(Vec3::splat(0.3), Vec3::ONE)));
    let block = add_shape(&mut scene, cube, place(1.0, Vec3::Z), 0.0);
    (block.material, block.boundary) = (material, Some(Boundary { inside, outside: None }));
    add_shape(&mut scene, square, place(50.0, Vec3::ZERO), 0.8);
    add_lamp(&mut scene, square, place(2.0, -0.5 * Vec3::Z), WHITE);
    scene.lights.push(Light::Point { position: -0.2 * Vec3::Z, intensity: Vec3::ONE });
    scene
}

#[test]
fn no_light_crosses_a_floor_under_a_block() {
    for is_glass in [false, true] {
        assert_eq!(mean(&block_on_a_floor(is_glass)), 0.0);
        assert_eq!(mean(&turn(block_on_a_floor(is_glass))), 0.0);
    }
}

#[test]
fn a_gpu_orders_surfaces_in_one_place_as_the_cpu_does() {
    let Some(device) = gpu() else { return };
    let mut scene = turn(block_on_a_floor(true));
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    scene.settings.spp = 2;
    // Whether a ray has to look for the other surface depends on rounding, and so does the number of rays.
    check_same_image(&scene, &device);
}

#[test]
fn media_that_share_a_face_both_absorb() {
    let mut scene = empty(5.0, 0.9, 8, 4);
    let (cube, null) = (Geometry::Mesh(scene.add_mesh(Mesh::cube())), scene.add_material(Material::Null));
    for (height, extinction) in [(1.0, 0.2), (-1.0, 0.5)] {
        let inside = Some(scene.add_medium(Medium::homogeneous(Vec3::splat(extinction), Vec3::ZERO)));
        let block = add_shape(&mut scene, cube, place(1.0, height * Vec3::Z), 0.0);
        (block.material, block.boundary) = (null, Some(Boundary { inside, outside: None }));
    }
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    assert_near(mean(&scene), (-1.4f32).exp(), 1e-3);
    assert_near(mean(&turn(scene)), (-1.4f32).exp(), 1e-3);
}

/// A ground seen under the middle of a black disk of radius 10 mm that floats 2 mm above it, in a white sky.
fn contact_shadow(ground: impl FnOnce(&mut Scene) -> (Geometry, Affine3A)) -> Scene {
    let mut scene = empty(0.001, 0.001, 8, 512);
    let (geometry, to_world) = ground(&mut scene);
    add_shape(&mut scene, geometry, to_world, 1.0);
    add_shape(&mut scene, Geometry::Disk, place(0.01, 0.002 * Vec3::Z), 0.0);
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    scene
}

#[test]
fn a_contact_shadow_does_not_depend_on_the_size_of_the_ground() {
    // The expected radiance is 1 minus the disk's form factor, as seen from below its middle.
    let expected = 4.0 / 104.0;
    for size in [1.0, 1000.0] {
        let square = contact_shadow(|scene| (rectangle(scene), place(size, Vec3::ZERO)));
        assert_near(mean(&square), expected, 0.05);
        assert_near(mean(&contact_shadow(|_| (Geometry::Disk, place(size, Vec3::ZERO)))), expected, 0.05);
    }
    // A float cannot place a turned plane or a sphere of this size more closely than some hundredths of a millimetre.
    let turned = turn(contact_shadow(|scene| (rectangle(scene), place(300.0, Vec3::ZERO))));
    assert_near(mean(&turned), expected, 0.08);
    assert_near(
        mean(&contact_shadow(|_| (Geometry::Sphere, place(300.0, -300.0 * Vec3::Z)))),
        expected,
        0.08,
    );
}

#[test]
fn light_from_below_a_huge_ground_does_not_reach_what_floats_close_above_it() {
    let mut scene = contact_shadow(|scene| (rectangle(scene), place(1e5, Vec3::ZERO)));
    scene.shapes[1].material = scene.shapes[0].material;
    (scene.shapes[1].flip_normals, scene.settings.spp) = (true, 16);
    scene.lights = vec![Light::Distant { direction: Vec3::Z, irradiance: Vec3::ONE }];
    assert_eq!(mean(&scene), 0.0);
}

#[test]
fn a_huge_ground_does_not_shadow_itself() {
    for geometry in [None, Some(Geometry::Disk), Some(Geometry::Sphere)] {
        let mut scene = empty(0.05, 0.01, 16, 16);
        let depth = if geometry == Some(Geometry::Sphere) { -1000.0 } else { 0.0 };
        let geometry = geometry.unwrap_or_else(|| rectangle(&mut scene));
        add_shape(&mut scene, geometry, place(1000.0, depth * Vec3::Z), 0.5);
        scene.lights.push(Light::Constant { radiance: Vec3::ONE });
        assert_near(mean(&turn(scene)), 0.5, 1e-3);
    }
}

/// An octahedron whose shading normals are those of a sphere, with both sides white.
fn add_shell(scene: &mut Scene, to_world: Affine3A) {
    let positions = vec![Vec3::X, Vec3::Y, Vec3::NEG_X, Vec3::NEG_Y, Vec3::Z, Vec3::NEG_Z];
    let triangles = (0..4).flat_map(|i| [[i, (i + 1) % 4, 4], [(i + 1) % 4, i, 5]]).collect();
    let mesh =
        scene.add_mesh(Mesh { normals: Some(positions.clone()), positions, triangles, ..Mesh::default() });
    let front = add_shape(scene, Geometry::Mesh(mesh), to_world, 0.9).material;
    scene.shapes.last_mut().unwrap().material = scene.add_material(Material::TwoSided { front, back: front });
}

#[test]
fn no_light_crosses_a_mesh_with_leaning_normals() {
    for is_point in [true, false] {
        let mut scene = empty(3.0, 1.0, 32, 8);
        add_shell(&mut scene, Affine3A::from_rotation_x(0.3));
        if is_point {
            scene.lights.push(Light::Point { position: vec3(0.1, 0.2, 0.0), intensity: Vec3::ONE });
        } else {
            add_lamp(&mut scene, Geometry::Sphere, place(0.3, Vec3::ZERO), WHITE);
        }
        assert_eq!(mean(&scene), 0.0);
    }
}

#[test]
fn a_mesh_with_leaning_normals_emits_to_one_side() {
    let mut scene = empty(3.0, 1.0, 32, 8);
    add_shell(&mut scene, Affine3A::from_rotation_x(0.3));
    let emission = Some(scene.add_texture(Texture::Constant(Vec3::ONE)));
    (scene.shapes[0].emission, scene.shapes[0].flip_normals) = (emission, true);
    add_shape(&mut scene, Geometry::Disk, place(3.0, -1.1 * Vec3::Z), 1.0);
    assert_eq!(mean(&scene), 0.0);
}

#[test]
fn a_small_shade_stops_a_distant_lamp() {
    for is_point in [true, false] {
        let (mut scene, position) = (empty(1.0, 0.5, 8, 16), vec3(3.0, 0.0, 100.0));
        add_shape(&mut scene, Geometry::Disk, place(1.0, Vec3::ZERO), 1.0);
        add_shell(&mut scene, place(0.02, position));
        if is_point {
            scene.lights.push(Light::Point { position, intensity: Vec3::ONE });
        } else {
            add_lamp(&mut scene, Geometry::Sphere, place(0.005, position), WHITE);
        }
        assert_eq!(mean(&scene), 0.0);
    }
}

#[test]
fn a_lamp_does_not_shadow_itself_at_a_grazing_angle() {
    // The floor sees a strip of light from almost within its plane, far from the origin.
    let (mut scene, place_of) =
        (empty(1.0, 1e-3, 4, 256), Affine3A::from_translation(vec3(30.0, 20.0, -10.0)));
    scene.camera.to_world = place_of * scene.camera.to_world;
    add_shape(&mut scene, Geometry::Disk, place_of * place(0.01, Vec3::ZERO), 1.0);
    let square = rectangle(&mut scene);
    let upright = place_of * place(0.1, vec3(-0.05, 0.0, 5.0)) * Affine3A::from_rotation_y(FRAC_PI_2);
    add_lamp(&mut scene, square, upright, WHITE);
    // The radiance is the lamp's area times both cosines, over π times the square of its distance.
    let expected = 0.04 * 0.01 / (PI * 25.0);
    assert_near(mean(&scene), expected, 0.01);
    assert_near(mean(&turn(scene)), expected, 0.01);
}
