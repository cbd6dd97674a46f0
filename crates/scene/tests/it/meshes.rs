//! Mesh files, and the normals that shapes get.

use raywarp_scene::glam::{Vec2, Vec3, vec3};
use raywarp_scene::{Geometry, Mesh, MeshId};

use crate::support::*;

fn read(format: &str, content: impl AsRef<[u8]>) -> Mesh {
    mesh_scene(format, content).load().meshes.remove(0)
}

/// Two triangles at a right angle, which share the edge from the origin to +y.
const FOLD: &str = "v 0 0 0\nv 0 1 0\nv 1 0 0\nv 0 1 1\nf 1 3 2\nf 1 2 4\n";

#[test]
fn obj_as_exporters_write_it() {
    let clean = read("obj", "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nf 1 2 3\nf 1 3 4\n");
    let untidy = "\u{feff}# C:\\models\\\nmtllib a.mtl\no quad\nv 0 0 0 1 0 0\n\tv  1.0\t0 0 # corner\nv +1e0 \\\n 1 0\n\
                  v 0 1. .0\nvn 0 0 1\ng\ns off\nl 1 2\nf 1 2\nf -4//1 -3//1 3//1 4//-1 ";
    for text in [untidy.into(), untidy.replace('\n', "\r\n")] {
        assert_eq!(corners(&read("obj", text)), corners(&clean));
    }
    assert_eq!(read("obj", FOLD.replace('\n', "\r")), read("obj", FOLD));
}

#[test]
fn obj_corners_share_a_vertex_only_if_all_their_indices_agree() {
    let text = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0.25\nvt 1 1\nf 1/1 2/1 3/1\nf 1/2 3/1 2/1\nf 1/2 2/1 3/1";
    let mesh = scene(&mesh_shape("obj", "")).with("mesh.obj", text).load().meshes.remove(0);
    assert_eq!(mesh.triangles, [[0, 1, 2], [3, 2, 1], [3, 1, 2]]);
    assert_eq!(mesh.uvs.unwrap()[0], Vec2::new(0.0, 0.75), "v is flipped by default");
}

#[test]
fn ply_with_other_types_fields_and_elements() {
    let mut file = Vec::from(
        "ply\r\nformat binary_little_endian 1.0\r\nMade by hand\r\nelement vertex 4\r\nproperty uchar red\r\n\
         property double x\r\nproperty short y\r\nproperty char z\r\nelement edge 1\r\nproperty list uchar uchar ends\r\n\
         element face 1\r\nproperty uchar flags\r\nproperty list ushort uchar vertex_index\r\nend_header\r\n",
    );
    for x in [0.5f64, 1.5, 2.5, 3.5] {
        file.extend([&[b'\n'][..], &x.to_le_bytes(), &(-300i16).to_le_bytes(), &[0xff]].concat());
    }
    file.extend([2, 0, 1, 9, 4, 0, 3, 2, 1, 0]);
    let mesh = read("ply", file);
    assert_eq!(mesh.positions[3], vec3(3.5, -300.0, -1.0));
    assert_eq!(mesh.triangles, [[3, 2, 1], [3, 1, 0]]);
}

#[test]
fn a_serialized_file_holds_several_meshes() {
    let meshes = [Mesh::rectangle(), Mesh::cube(), Mesh::rectangle()];
    let shape = |index| mesh_shape("serialized", &format!("<integer name='shape_index' value='{index}'/>"));
    for version in [3, 4] {
        let file = to_serialized(&meshes, version);
        let loaded = scene(&[0, 1, 2].map(shape).concat()).with("mesh.serialized", &file).load();
        assert!(loaded.meshes.iter().map(corners).eq(meshes.iter().map(corners)));
        assert_eq!(
            scene(&shape(3)).with("mesh.serialized", &file).error(),
            "mesh.serialized: there is no shape_index 3: the file holds 3 meshes (named at scene.xml:2)"
        );
    }
}

fn transformed(step: &str) -> String {
    mesh_shape("obj", &format!("<transform name='to_world'>{step}</transform>"))
}

#[test]
fn missing_normals_are_weighted_by_angles_in_world_space() {
    // At the origin the first triangle has 90° and faces +z. The second faces +x, and has 45° until it is stretched.
    for (stretch, degrees) in [(1.0, 45.0), (3f32.sqrt(), 60.0)] {
        let scene = scene(&transformed(&format!("<scale z='{stretch}'/>"))).with("mesh.obj", FOLD).load();
        let to_world = scene.shapes[0].to_world.matrix3.inverse().transpose();
        let normal = (to_world * scene.meshes[0].normals.as_ref().unwrap()[0]).normalize();
        assert_near(normal, vec3(degrees, 0.0, 90.0).normalize(), 1e-5);
    }
}

#[test]
fn a_mirror_turns_a_mesh_inside_out_unless_its_file_has_normals() {
    let flipped = |obj: &str| {
        scene(&transformed("<scale x='-1'/>")).with("mesh.obj", obj).load().shapes[0].flip_normals
    };
    assert!(flipped(FOLD));
    assert!(!flipped("v 0 0 0\nv 1 0 0\nv 0 1 0\nvn 0 0 1\nf 1//1 2//1 3//1"));
}

#[test]
fn shapes_share_a_mesh_where_its_normals_agree() {
    let flat = mesh_shape("obj", "<boolean name='face_normals' value='true'/>");
    let turned = transformed("<scale value='3'/><rotate y='1' angle='20'/>");
    let body = [transformed(""), turned, transformed("<scale x='2'/>"), flat.clone(), flat].concat();
    let scene = scene(&body).with("mesh.obj", FOLD).load();
    assert!(
        scene
            .shapes
            .iter()
            .map(|shape| shape.geometry)
            .eq([0, 0, 1, 2, 2].map(|id| Geometry::Mesh(MeshId(id))))
    );
    assert_eq!(scene.meshes[2].normals, None);
}

#[test]
fn degenerate_triangles_leave_normals_finite() {
    let scene =
        scene(&mesh_shape("obj", "")).with("mesh.obj", format!("{FOLD}v 5 5 5\nf 1 1 5\nf 5 5 5")).load();
    assert_eq!(scene.meshes[0].normals.as_ref().unwrap()[4], Vec3::ZERO);
}

#[test]
fn a_mesh_without_faces_gets_a_notice() {
    let folder = mesh_scene("obj", "v 0 0 0");
    assert_eq!(folder.relative(folder.load().notices.concat()), "mesh.obj: the mesh has no faces");
}
