//! The built-in scene.

use std::f32::consts::FRAC_PI_2;

use glam::{Affine3A, Quat, UVec2, Vec3, vec3};

use crate::{
    Camera, Film, Filter, FovAxis, Geometry, Material, MaterialId, Mesh, Projection, Scene, Settings, Shape,
    Texture,
};

/// The corners of the room.
const MIN: Vec3 = vec3(1.0, 0.0, 0.0);
const MAX: Vec3 = vec3(99.0, 81.6, 170.0);

/// The Cornell box of Kevin Beason's smallpt (<https://www.kevinbeason.com/smallpt/>), whose
/// positions, colours and camera these are.
///
/// smallpt's walls are spheres of radius 100,000 and its lamp is the sliver of a sphere of radius
/// 600 that pokes through the ceiling. 32-bit floats cannot hit those accurately, so the walls are
/// rectangles here, and the lamp is a disk as wide as the sliver.
pub fn smallpt() -> Scene {
    let eye = vec3(50.0, 52.0, 295.6);
    let mut scene = Scene {
        camera: Camera {
            to_world: Camera::look_at(eye, eye + 100.0 * vec3(0.0, -0.042612, -1.0), Vec3::Y),
            projection: Projection::Perspective {
                fov: 2.0 * (0.5135f32 / 2.0).atan(),
                axis: FovAxis::Y,
                aperture_radius: 0.0,
                focus_distance: 1.0,
            },
            // Rays start inside the room, past its black front wall. smallpt's 140 starts those of the
            // top rows above the ceiling.
            near_clip: 130.0,
            ..Camera::default()
        },
        // smallpt puts a tent of half a pixel's radius on each of 2 by 2 subpixels. This tent has
        // the same variance as their sum.
        film: Film { resolution: UVec2::new(1024, 768), crop: None, filter: Filter::Tent { radius: 0.79 } },
        settings: Settings::default(),
        ..Scene::default()
    };
    add_walls(&mut scene);
    add_balls(&mut scene);
    add_lamp(&mut scene);
    scene
}

fn diffuse(scene: &mut Scene, color: Vec3) -> MaterialId {
    let reflectance = scene.add_texture(Texture::Constant(color));
    scene.add_material(Material::Diffuse { reflectance })
}

fn add_walls(scene: &mut Scene) {
    let rectangle = Geometry::Mesh(scene.add_mesh(Mesh::rectangle()));
    let (centre, half) = ((MIN + MAX) / 2.0, (MAX - MIN) / 2.0);
    let grey = Vec3::splat(0.75);
    // Two axes along each wall, whose cross product points into the room.
    for (name, u, v, color) in [
        ("left", Vec3::Y, Vec3::Z, vec3(0.75, 0.25, 0.25)),
        ("right", Vec3::Z, Vec3::Y, vec3(0.25, 0.25, 0.75)),
        ("floor", Vec3::Z, Vec3::X, grey),
        ("ceiling", Vec3::X, Vec3::Z, grey),
        ("back", Vec3::X, Vec3::Y, grey),
        ("front", Vec3::Y, Vec3::X, Vec3::ZERO),
    ] {
        let normal = u.cross(v);
        // Walls cross at the corners, so that rounding leaves no gap between them.
        let reach = half + 1.0;
        let to_world = Affine3A::from_cols(
            (u * reach).into(),
            (v * reach).into(),
            normal.into(),
            (centre - normal * half).into(),
        );
        let material = diffuse(scene, color);
        scene.origin.material_names.push((name.into(), material));
        scene.shapes.push(Shape::new(rectangle, to_world, material));
    }
}

fn add_balls(scene: &mut Scene) {
    let [zero, one, tint] =
        [0.0, 1.0, 0.999].map(|value| scene.add_texture(Texture::Constant(Vec3::splat(value))));
    let mirror = Material::Conductor { eta: zero, k: one, specular_reflectance: tint, roughness: None };
    let glass = Material::Dielectric {
        eta: 1.5,
        specular_reflectance: tint,
        specular_transmittance: tint,
        roughness: None,
    };
    for (name, centre, material) in
        [("mirror", vec3(27.0, 16.5, 47.0), mirror), ("glass", vec3(73.0, 16.5, 78.0), glass)]
    {
        let to_world = Affine3A::from_scale_rotation_translation(Vec3::splat(16.5), Quat::IDENTITY, centre);
        let material = scene.add_material(material);
        scene.origin.material_names.push((name.into(), material));
        scene.shapes.push(Shape::new(Geometry::Sphere, to_world, material));
    }
}

fn add_lamp(scene: &mut Scene) {
    const SPHERE_RADIUS: f32 = 600.0;
    const DEPTH: f32 = 0.27;
    let radius = (DEPTH * (2.0 * SPHERE_RADIUS - DEPTH)).sqrt();
    // The disk hangs at the sliver's mean depth, clear of the ceiling.
    let centre = vec3(50.0, MAX.y - DEPTH / 2.0, 81.6);
    let to_world = Affine3A::from_scale_rotation_translation(
        Vec3::splat(radius),
        Quat::from_rotation_x(FRAC_PI_2),
        centre,
    );
    let emission = Some(scene.add_texture(Texture::Constant(Vec3::splat(12.0))));
    let black = diffuse(scene, Vec3::ZERO);
    scene.shapes.push(Shape { emission, ..Shape::new(Geometry::Disk, to_world, black) });
}
