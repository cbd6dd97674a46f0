//! Seeded property tests: what is written is read back, and no damage makes a reader panic or
//! produce an invalid scene. `PROPTEST_CASES` makes them run longer.

use std::fs;

use image::{ImageBuffer, ImageFormat, Rgb};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use raywarp_scene::glam::{Vec2, Vec3};
use raywarp_scene::{Mesh, output};

use crate::images::{RGB, encoded};
use crate::mitsuba::EVERYTHING;
use crate::support::*;

fn any_mesh() -> impl Strategy<Value = Mesh> {
    let number = prop_oneof![-10f32..10.0, proptest::num::f32::NORMAL];
    let vertices = vec(proptest::array::uniform5(number), 1..20);
    (vertices, vec(any::<[Index; 3]>(), 1..20)).prop_map(|(vertices, triangles)| Mesh {
        positions: vertices.iter().map(|values| Vec3::from_slice(values)).collect(),
        normals: None,
        uvs: Some(vertices.iter().map(|values| Vec2::from_slice(&values[3..])).collect()),
        triangles: triangles
            .iter()
            .map(|corners| corners.map(|corner| corner.index(vertices.len()) as u32))
            .collect(),
        ..Mesh::default()
    })
}

/// Where to cut, how many bytes, and what to put in their place.
type Edit = (Index, usize, Vec<u8>);

const WORDS: &[&str] = &[
    "",
    "0",
    "-1",
    "1e38",
    "1e-44",
    "nan",
    "4294967295",
    "99999999999999999999",
    "\n",
    "/",
    "$",
    "é",
    "red",
    "squares",
];

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    vec(
        (any::<Index>(), 0..4usize, prop_oneof![vec(any::<u8>(), 0..4), select(WORDS).prop_map(Vec::from)]),
        1..4,
    )
}

fn damaged(mut bytes: Vec<u8>, edits: Vec<Edit>) -> Vec<u8> {
    for (place, length, replacement) in edits {
        let start = place.index(bytes.len() + 1);
        bytes.splice(start..bytes.len().min(start + length), replacement);
    }
    bytes
}

/// [`Folder::load_with`] checks that a scene which loads is valid.
fn loads_or_fails_in_one_line(folder: &Folder) -> Result<(), TestCaseError> {
    if let Err(error) = folder.load_with(&[]) {
        prop_assert!(!error.to_string().contains(char::is_control), "{error}");
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn meshes_are_read_back(mesh in any_mesh(), which: Index) {
        let (format, bytes) = which.get(&encodings(&mesh)).clone();
        prop_assert_eq!(corners(&mesh_scene(format, bytes).load().meshes[0]), corners(&mesh));
    }

    #[test]
    fn damaged_meshes(mesh in any_mesh(), which: Index, edits in edits()) {
        let (format, bytes) = which.get(&encodings(&mesh)).clone();
        let folder = scene(&mesh_shape(format, "")).with(&format!("mesh.{format}"), damaged(bytes, edits));
        loads_or_fails_in_one_line(&folder)?;
    }

    #[test]
    fn truncated_binary_meshes_are_refused(mesh in any_mesh(), end: Index) {
        let bytes = to_ply(&mesh, "binary_little_endian");
        prop_assert!(mesh_scene("ply", &bytes[..end.index(bytes.len())]).load_with(&[]).is_err());
    }

    #[test]
    fn damaged_xml(edits in edits()) {
        loads_or_fails_in_one_line(&Folder::new().with("scene.xml", damaged(EVERYTHING.into(), edits)))?;
    }

    #[test]
    fn odd_attribute_values(changes in vec((any::<Index>(), select(WORDS)), 1..3)) {
        // Every second piece is the value of an attribute.
        let mut pieces: Vec<&str> = EVERYTHING.split('"').collect();
        for (place, word) in changes {
            let attribute = place.index(pieces.len() / 2);
            pieces[2 * attribute + 1] = word;
        }
        loads_or_fails_in_one_line(&Folder::new().with("scene.xml", pieces.join("\"")))?;
    }

    #[test]
    fn damaged_images(name in select(&["a.exr", "a.pfm", "a.png", "a.jpg", "a.tga", "a.bmp"][..]), edits in edits()) {
        let folder = image_scene(name, "");
        let bytes = match output::write(folder.path(name), 2, 2, &RGB) {
            Ok(()) => fs::read(folder.path(name)).unwrap(),
            Err(_) => encoded(ImageBuffer::from_pixel(9, 9, Rgb([1u8, 2, 3])), ImageFormat::from_path(name).unwrap()),
        };
        loads_or_fails_in_one_line(&folder.with(name, damaged(bytes, edits)))?;
    }
}
