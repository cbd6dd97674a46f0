//! Seeded property tests: what is written is read back, and no damage makes a reader panic or
//! produce an invalid scene. `PROPTEST_CASES` makes them run longer.

use std::cell::Cell;
use std::fs;
use std::time::Instant;

use image::{ImageBuffer, ImageFormat, Rgb};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use raywarp_scene::glam::{Vec2, Vec3};
use raywarp_scene::{LoadOptions, Mesh};

use crate::images::{RGB, encoded};
use crate::mitsuba::EVERYTHING;
use crate::support::*;
use crate::{gltf, standalone};

pub fn any_mesh() -> impl Strategy<Value = Mesh> {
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

/// An edit of a file: where to cut, how many bytes, and what to put in their place.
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

/// Changes that leave a text well formed, and so reach further into a reader: which number, and what it becomes.
fn number_changes() -> impl Strategy<Value = Vec<(Index, &'static str)>> {
    const NUMBERS: &[&str] = &[
        "0",
        "1",
        "2",
        "3",
        "5",
        "6",
        "-1",
        "0.5",
        "255",
        "5121",
        "5126",
        "99999",
        "4294967295",
        "3e38",
        "-3e38",
        "1e-44",
        "1e99",
    ];
    vec((any::<Index>(), select(NUMBERS)), 1..4)
}

fn renumbered(bytes: &[u8], changes: Vec<(Index, &str)>) -> Vec<u8> {
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || b"-.".contains(byte);
    let mut pieces: Vec<&[u8]> = bytes.chunk_by(|a, b| is_numeric(a) == is_numeric(b)).collect();
    let numbers: Vec<usize> = (0..pieces.len()).filter(|&index| is_numeric(&pieces[index][0])).collect();
    for (place, number) in changes.into_iter().filter(|_| !numbers.is_empty()) {
        pieces[*place.get(&numbers)] = number.as_bytes();
    }
    pieces.concat()
}

/// Opens a scene, and says whether it loaded. [`Folder::open_with`] checks that a scene which loads is valid.
fn opens_or_fails_in_one_line(folder: &Folder, name: &str) -> Result<bool, TestCaseError> {
    let error = folder.open_with(name, &LoadOptions { approximate: true, ..Default::default() }).err();
    prop_assert!(!error.iter().any(|error| error.to_string().contains(char::is_control)), "{error:?}");
    Ok(error.is_none())
}

fn loads_or_fails_in_one_line(folder: &Folder) -> Result<bool, TestCaseError> {
    opens_or_fails_in_one_line(folder, "scene.xml")
}

/// A way to spoil a file.
#[derive(Clone, Debug)]
pub enum Damage {
    Splice(Vec<Edit>),
    Overwrite(Vec<(Index, u8)>),
    Renumber(Vec<(Index, &'static str)>),
    /// Copies a line to another place, or else removes it.
    Line(Index, Option<Index>),
}

pub fn damage() -> impl Strategy<Value = Damage> {
    prop_oneof![
        edits().prop_map(Damage::Splice),
        vec(any::<(Index, u8)>(), 1..4).prop_map(Damage::Overwrite),
        number_changes().prop_map(Damage::Renumber),
        any::<(Index, Option<Index>)>().prop_map(|(line, place)| Damage::Line(line, place)),
    ]
}

/// Opens `name` while the file `victim`, which is not empty, is damaged.
pub fn survives(folder: &Folder, name: &str, victim: &str, damage: Damage) -> Result<bool, TestCaseError> {
    let whole = fs::read(folder.path(victim)).unwrap();
    let mut bytes = whole.clone();
    match damage {
        Damage::Splice(edits) => bytes = damaged(bytes, edits),
        Damage::Overwrite(changes) => {
            changes.into_iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = byte)
        }
        Damage::Renumber(changes) => bytes = renumbered(&whole, changes),
        Damage::Line(line, place) => {
            let mut lines: Vec<&[u8]> = whole.split_inclusive(|&byte| byte == b'\n').collect();
            match place {
                Some(place) => lines.insert(place.index(lines.len()), *line.get(&lines)),
                None => _ = lines.remove(line.index(lines.len())),
            }
            bytes = lines.concat();
        }
    }
    fs::write(folder.path(victim), bytes).unwrap();
    let outcome = opens_or_fails_in_one_line(folder, name);
    fs::write(folder.path(victim), whole).unwrap();
    outcome
}

/// Damages the scenes that `FUZZ_SCENES` lists as `PATH` does, and the files that they name, for `FUZZ_SECONDS`.
#[test]
#[ignore = "it needs files, and runs as long as it is told to"]
fn fuzz() {
    let copy = |path: std::path::PathBuf| {
        let scene =
            raywarp_scene::load(&path, &LoadOptions { approximate: true, ..Default::default() }).unwrap();
        let relative = |file: &std::path::PathBuf| {
            file.strip_prefix(path.parent().unwrap()).unwrap().display().to_string()
        };
        let names: Vec<String> = scene.origin.files.iter().map(relative).collect();
        let files = names.iter().zip(&scene.origin.files);
        (files.fold(Folder::new(), |folder, (name, file)| folder.with(name, fs::read(file).unwrap())), names)
    };
    let scenes: Vec<_> = std::env::split_paths(&std::env::var("FUZZ_SCENES").unwrap()).map(copy).collect();
    let (start, seconds) = (Instant::now(), std::env::var("FUZZ_SECONDS").unwrap().parse().unwrap());
    let [runs, loaded] = [const { Cell::new(0) }; 2];
    while start.elapsed().as_secs() < seconds {
        let config = ProptestConfig { failure_persistence: None, ..Default::default() };
        proptest!(config, |(scene in 0..scenes.len(), victim: Option<Index>, damage in damage())| {
            let (folder, names) = &scenes[scene];
            let victim = victim.map_or(&names[0], |victim| victim.get(names));
            loaded.set(loaded.get() + u64::from(survives(folder, &names[0], victim, damage)?));
            runs.set(runs.get() + 1);
        });
    }
    println!("{} damaged scenes, of which {} loaded", runs.get(), loaded.get());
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
    fn damaged_gltf(victim in select(&["a.gltf", "a.gltf", "The Däta.bin"][..]), damage in damage()) {
        survives(&gltf::everything().folder(), "a.gltf", victim, damage)?;
    }

    #[test]
    fn damaged_glb(which in 0..3usize, damage in damage()) {
        let bytes = gltf::MESHOPT.get(which).map_or_else(|| gltf::everything().glb(), |bytes| bytes.to_vec());
        survives(&Folder::new().with("a.glb", bytes), "a.glb", "a.glb", damage)?;
    }

    #[test]
    fn damaged_models(victim in select(&["a.obj", "My Things.mtl", "a.ply"][..]), damage in damage()) {
        survives(&standalone::folder(), if victim == "a.ply" { victim } else { "a.obj" }, victim, damage)?;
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
        let bytes = match raywarp_image::write(folder.path(name), 2, 2, &RGB) {
            Ok(()) => fs::read(folder.path(name)).unwrap(),
            Err(_) => encoded(ImageBuffer::from_pixel(9, 9, Rgb([1u8, 2, 3])), ImageFormat::from_path(name).unwrap()),
        };
        loads_or_fails_in_one_line(&folder.with(name, damaged(bytes, edits)))?;
    }
}
