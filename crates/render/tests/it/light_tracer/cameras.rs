//! Every kind of camera and pixel filter, and what a scene hides from its camera.

use glam::{Affine3A, UVec2, Vec2, Vec3, vec3};
use raywarp_scene::{Camera, Crop, Filter, FovAxis, Light, Material, Projection, Scene};

use super::{add_ceiling_lamp, check, corner};
use crate::stage::*;

fn lit_corner() -> Scene {
    let mut scene = corner();
    add_ceiling_lamp(&mut scene);
    scene.settings.hide_emitters = true;
    scene
}

fn perspective(aperture_radius: f32) -> Projection {
    Projection::Perspective { fov: 1.2, axis: FovAxis::X, aperture_radius, focus_distance: 1.0 }
}

#[test]
fn projections_off_centre_and_with_a_stretched_transform() {
    let orthographic = Projection::Orthographic { half_extent: 1.0, axis: FovAxis::Y };
    let stretch = vec3(1.3, 0.8, 1.1);
    for (projection, scale) in
        [(perspective(0.0), Vec3::ONE), (perspective(0.3), Vec3::ONE), (orthographic, stretch)]
    {
        let mut scene = lit_corner();
        let to_world =
            Camera::look_at(vec3(1.2, -0.6, 1.3), Vec3::ZERO, Vec3::Z) * Affine3A::from_scale(scale);
        scene.camera =
            Camera { to_world, projection, principal_point_offset: Vec2::new(0.1, -0.05), ..scene.camera };
        scene.film.resolution = UVec2::new(80, 48);
        check(scene);
    }
}

#[test]
fn clipping_planes_and_crops() {
    let mut scene = lit_corner();
    scene.camera.to_world = Camera::look_at(vec3(1.2, -0.6, 1.3), Vec3::ZERO, Vec3::Z);
    (scene.camera.projection, scene.camera.near_clip, scene.camera.far_clip) = (perspective(0.0), 1.4, 2.2);
    check(scene.clone());
    scene.film.crop = Some(Crop { offset: UVec2::new(20, 12), size: UVec2::splat(32) });
    scene.settings.spp *= 8;
    check(scene);
}

#[test]
fn filters_blur_an_edge_alike_in_every_pixel() {
    for filter in [
        Filter::Box,
        Filter::Tent { radius: 1.0 },
        Filter::Tent { radius: 0.4 },
        Filter::Gaussian { stddev: 0.6, radius: 2.0 },
    ] {
        let mut scene = empty(3.0, 1.0, 4, 4096);
        let rectangle = rectangle(&mut scene);
        // The square runs past the film's edge, where the filter must still reach.
        add_shape(&mut scene, rectangle, place(0.9, vec3(0.7, -0.55, 0.0)), 1.0);
        scene.lights.push(Light::Distant { direction: Vec3::NEG_Z, irradiance: Vec3::ONE });
        scene.film.filter = filter;
        check(scene);
    }
}

#[test]
fn the_camera_looks_through_hidden_backs_holes_and_thin_glass() {
    for kind in 0..4 {
        let mut scene = lit_corner();
        let (rectangle, half, white) = (rectangle(&mut scene), scene.add_scalar(0.4), scene.add_scalar(1.0));
        let opaque = scene.shapes[0].material;
        let material = scene.add_material(match kind {
            0 => scene[opaque],
            1 => Material::ThinDielectric {
                eta: 1.5,
                specular_reflectance: white,
                specular_transmittance: half,
            },
            _ => Material::Mask { opacity: half, material: opaque },
        });
        let roof = add_shape(&mut scene, rectangle, place(0.8, vec3(0.4, 0.0, 1.5)), 0.0);
        (roof.material, roof.flip_normals, roof.hides_back) = (material, true, kind == 0);
        if kind == 3 {
            (scene.settings.holes_are_bounces, scene.settings.max_depth) = (true, Some(3));
        }
        scene.settings.spp = 8;
        check(scene);
    }
}
