//! The camera and the light that a model is given, and the user's own.

use raywarp_scene::glam::{Affine3A, UVec2, Vec2, Vec3, vec3};
use raywarp_scene::*;

use crate::support::*;

fn boxed(size: Vec3, centre: Vec3, options: &LoadOptions) -> Scene {
    let mut mesh = Mesh::cube();
    mesh.positions.iter_mut().for_each(|point| *point = *point * size + centre);
    Folder::new().with("a.obj", to_obj(&mesh)).open_with("a.obj", options).unwrap()
}

#[test]
fn any_model_fills_the_picture() {
    for size in [
        Vec3::ONE,
        vec3(1.0, 0.0, 1.0),
        vec3(0.0, 1.0, 1.0),
        vec3(1.0, 1.0, 90.0),
        Vec3::splat(1e-9),
        Vec3::splat(1e12),
    ] {
        for (resolution, up) in [(None, None), (Some(UVec2::new(100, 400)), Some(Vec3::Z))] {
            let options =
                LoadOptions { resolution, view: View { up, ..View::default() }, ..Default::default() };
            let scene = boxed(size, 50.0 * size, &options);
            let project = |&point: &Vec3| {
                let local = scene.camera.to_world.inverse().transform_point3(point);
                assert!(local.z > 0.0);
                (local.truncate() / local.z / scene.camera.half_extents(scene.film.resolution)).abs()
            };
            let reach = scene.meshes[0].positions.iter().map(project).fold(Vec2::ZERO, Vec2::max);
            assert!(
                (reach.max_element() - 0.88).abs() < 1e-3 && reach.min_element() > 0.01,
                "{size}: {reach}"
            );
            assert!(scene.camera.to_world.y_axis.dot(up.unwrap_or(Vec3::Y).into()) > 0.6);
        }
    }
}

#[test]
fn an_open_box_is_seen_from_its_open_side() {
    let mut room = Mesh::cube();
    room.triangles.retain(|triangle| triangle.iter().any(|&vertex| room.positions[vertex as usize].x > 0.0));
    room.triangles.iter_mut().for_each(|triangle| triangle.reverse());
    let scene = Folder::new().with("a.obj", to_obj(&room)).open("a.obj").unwrap();
    assert!(scene.camera.to_world.z_axis.x > 0.9);
}

#[test]
fn a_view_changes_only_what_it_gives() {
    let mirrored = Affine3A::from_scale(vec3(-1.0, 1.0, 1.0));
    for handedness in [Affine3A::IDENTITY, mirrored] {
        let camera = Camera {
            to_world: Camera::look_at(Vec3::ONE, Vec3::ZERO, Vec3::Y) * handedness,
            ..Camera::default()
        };
        assert_eq!(View::default().apply(camera), Ok(camera));
        let moved = View { eye: Some(Vec3::X), ..View::default() }.apply(camera).unwrap().to_world;
        assert_eq!((moved.matrix3, moved.translation), (camera.to_world.matrix3, Vec3::X.into()));
        let turned = View { target: Some(Vec3::Y), ..View::default() }.apply(camera).unwrap().to_world;
        assert!(turned.abs_diff_eq(Camera::look_at(Vec3::ONE, Vec3::Y, Vec3::Y) * handedness, 1e-6));
        assert!(View { target: Some(vec3(1.0, 0.0, 1.0)), ..View::default() }.apply(camera).is_ok());
        assert!(View { target: Some(Vec3::ONE), ..View::default() }.apply(camera).is_err());
        assert!(View { up: Some(Vec3::ONE), ..View::default() }.apply(camera).is_err());
    }
    let options =
        LoadOptions { view: View { eye: Some(Vec3::ZERO), ..View::default() }, ..Default::default() };
    assert_near(boxed(Vec3::ONE, 5.0 * Vec3::X, &options).camera.to_world.z_axis.into(), Vec3::X, 1e-6);
}

#[test]
fn the_environment_can_be_replaced() {
    let folder = scene("<emitter type='constant'/><emitter type='point'/>");
    raywarp_image::write(folder.path("sky.pfm"), 1, 2, &[3.0; 6]).unwrap();
    let load = |environment| {
        folder.open_with("scene.xml", &LoadOptions { environment, ..Default::default() }).unwrap()
    };
    assert!(matches!(load(Environment::None).lights[..], [Light::Point { .. }]));
    let scene = load(Environment::Map(folder.path("sky.pfm")));
    assert!(
        matches!(scene.lights[..], [_, Light::EnvironmentMap { image, .. }] if scene[image].texel(0, 0).x == 3.0)
    );
    assert_eq!(
        load(Environment::Studio).images,
        boxed(Vec3::ONE, Vec3::ZERO, &LoadOptions::default()).images
    );
}
