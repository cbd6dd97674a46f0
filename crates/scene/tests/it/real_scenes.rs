//! Scenes by Benedikt Bitterli and others, from the `shared` folder beside the checkout.

use raywarp_scene::{Geometry, LoadOptions, Scene, Shape, load};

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
        assert_eq!(triangles(&scene), expected, "{name}");
        assert_eq!((scene.validate(), scene.notices), (Ok(()), Vec::new()), "{name}");
    }
}

#[test]
fn sample_models_have_all_their_triangles() {
    let gltf = |name: &str, count| (format!("{name}/glTF-Binary/{name}.glb"), count);
    let models = [
        gltf("ClearCoatTest", 37_116),
        gltf("MetalRoughSpheresNoTextures", 1_040_409),
        gltf("NegativeScaleTest", 7_724),
        gltf("SimpleInstancing", 125 * 12),
    ];
    let Some(folder) = raywarp_testing::unpack_scene("gltf-samples") else { return };
    for (name, expected) in models {
        let scene = load(folder.path().join(&name), &LoadOptions::default()).unwrap();
        assert_eq!((triangles(&scene), scene.notices), (expected, Vec::new()), "{name}");
    }
}

fn triangles(scene: &Scene) -> usize {
    let of_shape = |(_, shape): (usize, Shape)| match shape.geometry {
        Geometry::Mesh(mesh) => scene[mesh].triangles.len(),
        _ => 0,
    };
    scene.placed_shapes().map(of_shape).sum()
}
