//! Seeded property tests: what is written is read back, and no damage makes the reader panic or produce an
//! invalid scene. `PROPTEST_CASES` makes them run longer.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use raywarp_scene::Mesh;

use super::*;
use crate::properties::{WORDS, any_mesh, damaged, edits};
use crate::support::to_ply;

const EVERYTHING: &str = include_str!("everything.pbrt");

/// `text` beside the files that [`EVERYTHING`] names.
fn with_files(text: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new().with("scene.pbrt", text).with("part.pbrt", "Shape \"disk\"");
    folder.with("sky.pfm", grey_image(4, 0.5)).with("mesh.ply", to_ply(&Mesh::rectangle(), "ascii"))
}

/// [`Folder::try_pbrt`] checks that a scene which loads is valid.
fn loads_or_fails_in_one_line(text: impl AsRef<[u8]>) -> Result<(), TestCaseError> {
    if let Err(error) = with_files(text).try_pbrt(true) {
        prop_assert!(!error.to_string().contains(char::is_control), "{error}");
    }
    Ok(())
}

#[test]
fn the_undamaged_scene_loads() {
    let scene = with_files(EVERYTHING).pbrt();
    assert_eq!(
        (scene.shapes.len(), scene.instances.len(), scene.lights.len(), scene.media.len()),
        (9, 3, 5, 3)
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn meshes_are_read_back(mesh in any_mesh(), gap in select(&[" ", "\t", "\r\n", " # ] \"\n"][..])) {
        let list = |values: Vec<String>| format!("[{}{gap}]", values.join(gap));
        let points = list(mesh.positions.iter().flat_map(|p| p.to_array()).map(|x| format!("{x:e}")).collect());
        let uvs = list(mesh.uvs.iter().flatten().flat_map(|uv| uv.to_array()).map(|x| x.to_string()).collect());
        let indices = list(mesh.triangles.as_flattened().iter().map(u32::to_string).collect());
        let text = format!("Shape 'trianglemesh'{gap}'point3 P'{points}'point2 uv'{gap}{uvs}'integer indices'{indices}");
        prop_assert_eq!(world(&text).pbrt().meshes, [mesh]);
    }

    #[test]
    fn damaged_bytes(edits in edits()) {
        loads_or_fails_in_one_line(damaged(EVERYTHING.into(), edits))?;
    }

    #[test]
    fn odd_numbers(changes in vec((any::<Index>(), select([WORDS, &["-1e38", "3e38", "1e-20", "1e20", "2"]].concat())), 1..4)) {
        let mut words: Vec<&str> = EVERYTHING.split(' ').collect();
        let numbers = Vec::from_iter((0..words.len()).filter(|&at| words[at].trim().parse::<f32>().is_ok()));
        for (place, word) in changes {
            words[*place.get(&numbers)] = word;
        }
        loads_or_fails_in_one_line(words.join(" "))?;
    }

    #[test]
    fn shuffled_lines(copies in vec(any::<[Index; 2]>(), 1..4), swaps in vec(any::<[Index; 2]>(), 0..3)) {
        let mut lines: Vec<&str> = EVERYTHING.lines().collect();
        let count = lines.len();
        swaps.iter().for_each(|[a, b]| lines.swap(a.index(count), b.index(count)));
        copies.iter().for_each(|[from, to]| lines[to.index(count)] = lines[from.index(count)]);
        loads_or_fails_in_one_line(lines.join("\n"))?;
    }
}
