//! Seeded property tests: what is written is read back, and no damage makes the reader panic or produce an
//! invalid scene. `PROPTEST_CASES` makes them run longer.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use raywarp_scene::Mesh;

use super::*;
use crate::properties::{any_mesh, damage, survives};
use crate::support::to_ply;

fn everything() -> Folder {
    let folder =
        Folder::new().with("scene.pbrt", include_str!("everything.pbrt")).with("part.pbrt", "Shape \"disk\"");
    folder.with("sky.pfm", grey_image(4, 0.5)).with("mesh.ply", to_ply(&Mesh::rectangle(), "ascii"))
}

#[test]
fn the_undamaged_scene_loads() {
    let scene = everything().pbrt();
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
    fn damaged_scenes(damage in damage()) {
        survives(&everything(), "scene.pbrt", "scene.pbrt", damage)?;
    }
}
