//! The attributes of meshes, as textures show them.

use glam::{Affine3A, Vec2, Vec3, vec3};
use raywarp_scene::{Attribute, Geometry, GroupId, Instance, Material, Mesh, Scene, Shape, Texture};
use raywarp_testing::{every_lanes, gpu};

use crate::stage::*;

const SIDE: u32 = 16;
const FACES: [Vec3; 2] = [vec3(0.9, 0.5, 0.1), vec3(0.2, 0.4, 1.0)];

fn ramp(point: Vec2) -> Vec3 {
    vec3(0.5 + 0.5 * point.x, 0.5 + 0.25 * point.y, 0.75)
}

/// Four squares that show the product of an attribute by vertex and one by face. The last lacks the first of those.
fn squares() -> Scene {
    let mut scene = empty(3.0, 2.0, SIDE, 64);
    let [by_vertex, by_face] = [7, 2].map(|number| scene.add_texture(Texture::Attribute(number)));
    let color = scene.add_texture(Texture::Product(by_vertex, by_face));
    let material = scene.add_material(Material::Unlit { color });
    let mut lacking = Mesh::rectangle();
    lacking.attributes.insert(2, Attribute { is_by_face: true, values: FACES.into() });
    let mut complete = lacking.clone();
    let values = complete.positions.iter().map(|point| ramp(point.truncate())).collect();
    complete.attributes.insert(7, Attribute { is_by_face: false, values });
    let [lacking, complete] = [lacking, complete].map(|mesh| Geometry::Mesh(scene.add_mesh(mesh)));

    let group = GroupId(0);
    scene.shapes.push(Shape::new(complete, place(1.0, vec3(-1.0, 1.0, 0.0)), material));
    scene.shapes.push(Shape { group: Some(group), ..Shape::new(complete, Affine3A::IDENTITY, material) });
    scene.instances.extend([1.0, -1.0].map(|at| Instance { group, to_world: place(1.0, vec3(at, at, 0.0)) }));
    scene.shapes.push(Shape::new(lacking, place(1.0, vec3(1.0, -1.0, 0.0)), material));
    scene
}

#[test]
fn attributes_are_interpolated_or_constant_over_a_face() {
    let image = render(&squares()).image;
    for (x, y) in (0..SIDE * SIDE).map(|pixel| (pixel % SIDE, pixel / SIDE)) {
        let within = |pixel: u32| ((pixel % (SIDE / 2)) as f32 + 0.5) * 4.0 / SIDE as f32 - 1.0;
        let point = Vec2::new(within(x), -within(y));
        let expected = match point.element_sum() {
            _ if x.min(y) >= SIDE / 2 => Vec3::ZERO,
            // The pixel lies across both triangles.
            0.0 => continue,
            side => ramp(point) * FACES[usize::from(side > 0.0)],
        };
        assert!(
            image.texel(x, y).abs_diff_eq(expected, 0.01),
            "({x}, {y}) is {}, not {expected}",
            image.texel(x, y)
        );
    }
}

#[test]
fn all_devices_read_the_same_attributes() {
    for device in every_lanes().into_iter().chain(gpu()) {
        check_same_paths(&squares(), &device);
    }
}
