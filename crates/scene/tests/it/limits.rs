//! Small files that ask for unbounded time or memory are refused.

use raywarp_scene::Mesh;

use crate::support::*;

const GROWN: &str = "parameters and includes grow the scene to over 16 times its size";

#[test]
fn a_header_that_claims_a_billion_faces() {
    let ply =
        String::from_utf8(to_ply(&Mesh::rectangle(), "ascii")).unwrap().replace("face 2", "face 1000000000");
    assert_eq!(
        mesh_scene("ply", ply).error(),
        "mesh.ply:9: the file is cut short: 17 bytes cannot hold 1000000000 \"face\" records (named at scene.xml:2)"
    );
    let header = [&[0, 0x10, 0, 0, 0][..], &0u64.to_le_bytes(), &1_000_000_000u64.to_le_bytes()].concat();
    assert_eq!(
        mesh_scene("serialized", [vec![0x1c, 0x04, 4, 0], deflate(&header)].concat()).error(),
        "mesh.serialized: the mesh claims 1000000000 items, over 50 times the size of the file (named at scene.xml:2)"
    );
}

#[test]
fn an_image_that_claims_a_billion_pixels() {
    assert_eq!(
        image_scene("a.ppm", "").with("a.ppm", "P6 40000 25000 255\n").error(),
        "a.ppm: the image claims 40000x25000 pixels, but a file of its size may decode to at most 256 MiB \
         (named at scene.xml:2)"
    );
}

#[test]
fn deep_nesting() {
    let expected = "scene.xml:2: the scene is nested more than 64 levels deep";
    assert_eq!(scene(&"<bsdf type='mask'>".repeat(100_000)).error(), expected);
    let link = |n| format!("<bsdf type='mask' id='{n}'><ref id='{}'/></bsdf>", n + 1);
    assert_eq!(
        scene(&((0..1000).map(link).collect::<String>() + "<bsdf type='null' id='1000'/>")).error(),
        expected
    );
}

#[test]
fn parameters_that_double() {
    let double = |n| format!("<default name='p{}_' value='$p{n}_$p{n}_'/>", n + 1);
    let body = format!("<default name='p0_' value='x'/>{}", (0..60).map(double).collect::<String>());
    assert_eq!(scene(&body).error(), format!("scene.xml:2: {GROWN}"));
}

#[test]
fn includes_that_double() {
    let mut folder = scene("<include filename='0.xml'/>").with("40.xml", "<scene version='3.0.0'/>");
    for n in 0..40 {
        let next = format!("<include filename='{}.xml'/>", n + 1);
        folder = folder.with(&format!("{n}.xml"), format!("<scene version='3.0.0'>{next}{next}</scene>"));
    }
    assert!(folder.error().ends_with(GROWN));
}

#[test]
fn materials_that_double() {
    let double = |n| {
        format!(
            "<bsdf type='blendbsdf' id='{}'><float name='weight' value='0.5'/><ref id='{n}'/><ref id='{n}'/></bsdf>",
            n + 1
        )
    };
    let body = format!("<bsdf type='diffuse' id='0'/>{}", (0..40).map(double).collect::<String>());
    assert_eq!(
        scene(&body).error(),
        "scene.xml:2: it contains itself, or is made of more than 256 materials"
    );
}
