//! The texture `mesh_attribute`, and the fields of PLY files that it names.

use super::*;

const FIELDS: &str = "float color_0,float color_1,float color_2,half heat_x,uchar coat_r,uchar coat_g,uchar coat_b,\
    ushort wear_0,double bend_1,double bend_2,double bend_3";
const VALUES: &str = "0.8 0.2 0.1 0.25 255 128 0 32768 -1 2 3";

/// A square of one polygon and a triangle, whose vertices and faces have all the [`FIELDS`].
fn ply() -> String {
    let fields: String = FIELDS.split(',').map(|field| format!("property {field}\n")).collect();
    let vertices = ["0 0 0", "1 0 0", "1 1 0", "0 1 0"].map(|point| format!("{point} {VALUES}\n")).concat();
    format!(
        "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n{fields}\
         element face 2\nproperty list uchar int vertex_indices\n{fields}end_header\n{vertices}\
         4 0 1 2 3 {VALUES}\n3 0 1 2 {}\n",
        "0 ".repeat(11)
    )
}

fn diffuse(name: &str) -> String {
    format!(
        "<bsdf type='diffuse'><texture name='reflectance' type='mesh_attribute'>\
         <string name='name' value='{name}'/><float name='scale' value='0.5'/></texture></bsdf>"
    )
}

/// The reflectance of a diffuse material on the first mesh, at the vertex or the triangle `index`.
fn reflectance(scene: &Scene, material: MaterialId, index: usize) -> Vec3 {
    let (Material::Diffuse { reflectance }, mesh) = (scene[material], &scene.meshes[0]) else { panic!() };
    let read = |part: &Texture| match part {
        Texture::VertexColor(Channel::Rgb) => Some(mesh.colors.as_ref()?[index].truncate()),
        Texture::Attribute(number) => Some(mesh.attributes[number].values[index]),
        _ => None,
    };
    scene.compute(reflectance, &read).unwrap()
}

#[test]
fn fields_become_attributes_of_vertices_and_of_faces() {
    for (name, expected) in [
        ("color", [0.8, 0.2, 0.1]),
        ("heat", [0.25; 3]),
        ("coat_color", [1.0, 0.21586, 0.0]),
        ("wear", [0.21405; 3]),
        ("bend", [-1.0, 2.0, 3.0]),
    ] {
        let both = [diffuse(&format!("vertex_{name}")), diffuse(&format!("face_{name}"))].concat();
        let body = mesh_shape("ply", &format!("<bsdf type='twosided'>{both}</bsdf>"));
        let scene = scene(&body).with("mesh.ply", ply()).load();
        let Material::TwoSided { front, back } = scene[scene.shapes[0].material] else { panic!() };
        let expected = 0.5 * Vec3::from(expected);
        assert_near(reflectance(&scene, front, 3), expected, 1e-5);
        for (triangle, expected) in [expected, expected, Vec3::ZERO].into_iter().enumerate() {
            assert_near(reflectance(&scene, back, triangle), expected, 1e-5);
        }
        assert!(scene.meshes[0].attributes.len() <= 2, "a mesh keeps only what is read");
    }
}

#[test]
fn binary_files_hold_halves_and_longs() {
    let header = "ply\nformat binary_big_endian 1.0\nelement vertex 1\nproperty half x\nproperty long y\n\
                  property ulong z\nend_header\n";
    let file = [header.as_bytes(), &[0x3e, 0], &(-2i64).to_be_bytes(), &3u64.to_be_bytes()].concat();
    assert_eq!(mesh_scene("ply", file).load().meshes[0].positions, [vec3(1.5, -2.0, 3.0)]);
}

#[test]
fn the_colours_that_mitsuba_writes_are_linear_in_a_model_too() {
    let scene = Folder::new().with("mesh.ply", ply()).open("mesh.ply").unwrap();
    assert_eq!(scene.meshes[0].colors.as_ref().unwrap()[0].truncate(), vec3(0.8, 0.2, 0.1));
}

#[test]
fn a_missing_attribute_is_an_error() {
    let lacking = |shape: &str, name: &str| {
        format!("scene.xml:2: the shape \"{shape}\" has no attribute \"{name}\", which a texture reads")
    };
    for name in ["vertex_color", "face_heat"] {
        let masked = format!("<bsdf type='mask'>{}</bsdf>", diffuse(name));
        assert_eq!(sphere(&masked).error(), lacking("sphere", name));
        let plain = scene(&mesh_shape("ply", &masked)).with("mesh.ply", to_ply(&Mesh::cube(), "ascii"));
        assert_eq!(plain.error(), lacking("ply", name));
    }
}

#[test]
fn a_shape_emits_only_attributes_that_it_has() {
    let lamp = |name| {
        let emitter = diffuse(name).replace("bsdf", "emitter").replace("diffuse", "area");
        scene(&mesh_shape("ply", &emitter.replace("reflectance", "radiance")))
    };
    assert!(lamp("vertex_color").with("mesh.ply", ply()).load().shapes[0].emission.is_some());
    let plain = lamp("vertex_color").with("mesh.ply", to_ply(&Mesh::cube(), "ascii"));
    assert!(plain.error().contains("has no attribute \"vertex_color\""));
    assert!(lamp("face_heat").with("mesh.ply", ply()).load().shapes[0].emission.is_some());
}

#[test]
fn a_texture_inside_a_shape_is_an_attribute_of_that_shape_alone() {
    let shape = |value: &str| {
        format!(
            "<shape type='cube'><ref id='paint'/>\
             <texture type='rawconstant' name='vertex_tint'><vector name='value' value='{value}'/></texture></shape>"
        )
    };
    let paint = diffuse("vertex_tint").replace("<bsdf", "<bsdf id='paint'");
    let scene = scene(&[paint, shape("1, 0, 0"), shape("0, 1, 0")].concat()).load();
    let colors = scene.shapes.iter().map(|shape| reflectance(&scene, shape.material, 0));
    assert_eq!(Vec::from_iter(colors), [0.5 * Vec3::X, 0.5 * Vec3::Y]);
}
