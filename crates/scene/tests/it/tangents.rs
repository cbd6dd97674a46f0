//! The tangents that are made for normal maps and anisotropy.

use std::f32::consts::FRAC_PI_2;

use image::ImageFormat;
use raywarp_scene::Mesh;
use raywarp_scene::glam::{Vec3, Vec4};
use serde_json::{Value, json};

use crate::gltf::Gltf;
use crate::support::*;

/// The tangent and the bitangent of a triangle that faces +z. Its first texture coordinates show an image
/// upright, and its second show it turned by a quarter.
fn frame(material: Value, has_normals: bool) -> [Vec3; 2] {
    let mut file = Gltf::new().with_texture([255, 128, 255, 255], ImageFormat::Png).with_material(material);
    let upright = file.floats("VEC2", &[[0.0, 1.0], [1.0, 1.0], [0.0, 0.0]]);
    let turned = file.floats("VEC2", &[[0.0, 0.0], [0.0, 1.0], [1.0, 0.0]]);
    file.primitive()["attributes"] = json!({"POSITION": 0, "TEXCOORD_0": upright, "TEXCOORD_1": turned});
    if has_normals {
        file.primitive()["attributes"]["NORMAL"] = json!(file.floats("VEC3", &[[0.0, 0.0, 1.0]; 3]));
    }
    let tangent = file.load().meshes[0].tangents.as_ref().unwrap()[0];
    [tangent.truncate(), tangent.w * Vec3::Z.cross(tangent.truncate())]
}

#[test]
fn tangents_follow_the_coordinates_of_the_map_that_needs_them() {
    let map = |set: u32| json!({"index": 0, "texCoord": set});
    let transformed = |transform| json!({"index": 0, "extensions": {"KHR_texture_transform": transform}});
    let coat =
        |map| json!({"KHR_materials_clearcoat": {"clearcoatFactor": 1, "clearcoatNormalTexture": map}});
    let brushed =
        |map| json!({"KHR_materials_anisotropy": {"anisotropyStrength": 1, "anisotropyTexture": map}});
    let (upright, turned) = ([Vec3::X, Vec3::Y], [Vec3::Y, Vec3::NEG_X]);
    for (mut material, expected) in [
        (json!({"normalTexture": map(0)}), upright),
        (json!({"normalTexture": map(1)}), turned),
        (json!({"normalTexture": transformed(json!({"texCoord": 1}))}), turned),
        (json!({"normalTexture": transformed(json!({"rotation": FRAC_PI_2}))}), [Vec3::NEG_Y, Vec3::X]),
        (json!({"normalTexture": transformed(json!({"scale": [3, -2]}))}), [Vec3::X, Vec3::NEG_Y]),
        (json!({"extensions": coat(map(0))}), upright),
        (json!({"extensions": coat(map(1))}), turned),
        (json!({"extensions": coat(map(1)), "normalTexture": map(0)}), upright),
        (json!({"extensions": brushed(map(1))}), turned),
        (json!({"extensions": brushed(Value::Null)}), upright),
    ] {
        for (set, has_normals) in [(0, true), (1, true), (1, false)] {
            material["emissiveFactor"] = json!([1, 1, 1]);
            material["emissiveTexture"] = map(set);
            let found = frame(material.clone(), has_normals);
            assert!(
                (0..2).all(|axis| found[axis].abs_diff_eq(expected[axis], 1e-5)),
                "{found:?} for {material}"
            );
        }
    }
}

/// Two triangles that meet at a fold along the y axis, and are shaded smoothly. `far_u` is the u of the far
/// corner of each.
fn folded(far_u: [f32; 2]) -> Mesh {
    let obj = format!(
        "v 0 0 0\nv 0 1 0\nv 1 0 -1\nv -1 1 -1\nvt 0 0\nvt 0 1\nvt {} 0\nvt {} 0.5\nvn 0 0 1\nusemtl m
         f 1/1/1 3/3/1 2/2/1\nf 1/1/1 2/2/1 4/4/1",
        far_u[0], far_u[1]
    );
    let folder = Folder::new()
        .with("a.obj", obj)
        .with("a.mtl", "newmtl m\nnorm a.ppm")
        .with("a.ppm", "P3 1 1 9 4 4 9\n");
    folder.open("a.obj").unwrap().meshes.remove(0)
}

#[test]
fn tangents_are_smooth_but_where_the_image_is_mirrored() {
    let at_origin =
        |mesh: Mesh| [0, 1].map(|face| mesh.tangents.as_ref().unwrap()[mesh.triangles[face][0] as usize]);
    // The faces' own tangents are (1, 0) and (2, -1), and their angles there 90° and acos(1 / √3).
    let mean = (Vec3::X * 90.0 + Vec3::new(2.0, -1.0, 0.0).normalize() * 54.7356).normalize().extend(1.0);
    assert!(at_origin(folded([1.0, -1.0])).iter().all(|tangent| tangent.abs_diff_eq(mean, 1e-5)));
    let [first, second] = at_origin(folded([1.0, 1.0]));
    assert_eq!((first, second.w), (Vec4::new(1.0, 0.0, 0.0, 1.0), -1.0));
}
