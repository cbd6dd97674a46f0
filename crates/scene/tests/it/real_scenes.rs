//! Scenes by Benedikt Bitterli and others, from the `shared` folder beside the checkout.

use raywarp_scene::{Geometry, LoadOptions, Shape, load};

#[test]
fn real_scenes_have_all_their_triangles() {
    for (name, expected) in [
        ("cornell-box", 36),
        ("veach-mis", 52),
        ("veach-bidir", 11_544),
        ("living-room", 143_163),
        ("kitchen", 1_443_517),
    ] {
        let Some(folder) = raywarp_testing::unpack_scene(name) else { return };
        let scene = load(folder.path().join("scene.xml"), &LoadOptions::default()).unwrap();
        let triangles = |shape: &Shape| match shape.geometry {
            Geometry::Mesh(mesh) => scene[mesh].triangles.len(),
            _ => 0,
        };
        assert_eq!(scene.shapes.iter().map(triangles).sum::<usize>(), expected, "{name}");
        assert_eq!((scene.validate(), scene.notices), (Ok(()), Vec::new()), "{name}");
    }
}
