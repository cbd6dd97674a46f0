//! The materials that Mitsuba 0.x takes from an OBJ file's library.

use super::legacy::old;
use super::*;

const OBJ: &str = "mtllib my paints.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\n\
                   f 1 2 3\nusemtl redPaint\nf 1 2 3\nusemtl other\nf 1/1 2/1 3/1\nusemtl redPaint\nf 1 2 3\n";
const GREY: Vec3 = Vec3::splat(0.5);
const RED: Vec3 = vec3(1.0, 0.21404, 0.0);

/// A scene whose material `other` has these statements.
fn painted(inside: &str, other: &str) -> Folder {
    old(&format!("<shape type='obj'><string name='filename' value='models/a.obj'/>{inside}</shape>"))
        .with("models/a.obj", OBJ)
        .with("models/my paints.mtl", format!("newmtl redPaint\nKd 1 0.5 0\nnewmtl other\n{other}"))
}

#[track_caller]
fn assert_albedos(folder: &Folder, expected: &[Vec3]) {
    let scene = folder.load();
    assert_eq!(scene.shapes.len(), expected.len());
    for (shape, &expected) in scene.shapes.iter().zip(expected) {
        let Material::Diffuse { reflectance } = scene[shape.material] else { panic!() };
        assert_near(constant(&scene, reflectance), expected, 1e-5);
    }
}

#[test]
fn each_material_becomes_a_shape_with_an_srgb_colour() {
    let folder = painted("", "Ka 1 1 1");
    assert_albedos(&folder, &[GREY, RED, Vec3::ZERO]);
    let scene = folder.load();
    assert_eq!(Vec::from_iter(scene.meshes.iter().map(|mesh| mesh.triangles.len())), [1, 2, 1]);
    assert!(scene.origin.files.contains(&folder.path("models/my paints.mtl")));
}

#[test]
fn the_scene_replaces_one_material_or_all() {
    let blue = |name| format!("<bsdf type='diffuse' {name}><rgb name='reflectance' value='0, 0, 1'/></bsdf>");
    assert_albedos(&painted(&blue("name='redPaint'"), "Kd 1 1 1"), &[GREY, Vec3::Z, Vec3::ONE]);
    assert_albedos(&painted(&blue(""), "Kd is never read"), &[Vec3::Z]);
    assert_albedos(&painted("<boolean name='loadMaterials' value='false'/>", ""), &[GREY]);
    assert_albedos(&painted("<boolean name='collapse' value='true'/>", ""), &[RED]);
    assert!(
        painted(&blue("name='blue'"), "").load().notices[0].contains("no face has the material \"blue\"")
    );
}

#[test]
fn mitsuba_3_reads_no_library() {
    assert_albedos(
        &scene(&mesh_shape("obj", "")).with("mesh.obj", OBJ).with("my paints.mtl", "newmtl other"),
        &[GREY],
    );
}

#[test]
fn the_illumination_model_chooses_the_bsdf() {
    let other = |statements| {
        let scene = painted("", statements).load();
        scene[scene.shapes[2].material]
    };
    assert!(matches!(other("illum 7\nNi 2"), Material::Dielectric { eta, .. } if eta == 1.5046 / 1.000277));
    assert!(matches!(other("illum 5"), Material::Conductor { roughness: None, .. }));
    assert!(matches!(other("illum 2\nKs 0 0 0\nNs 50\nd 1"), Material::Diffuse { .. }));
    assert!(matches!(other("d 0.5"), Material::Mask { .. }));
    assert_eq!(
        painted("", "illum 2\nKs 1 1 1\nNs 50").error(),
        "models/my paints.mtl:4: Phong's highlight is not supported; with --approximate, the material is diffuse"
    );
}

#[test]
fn maps_are_found_beside_the_obj_file() {
    let folder = painted("", "Kd 1 1 1\nmap_Kd C:\\art\\a.png\nbump a.png -bm 2\nmap_d a.png");
    raywarp_image::write(folder.path("models/a.png"), 1, 1, &[0.5; 3]).unwrap();
    let scene = folder.load();
    let Material::Mask { opacity, material } = scene[scene.shapes[2].material] else { panic!() };
    let Material::BumpMap { height, scale: 1.0, material } = scene[material] else { panic!() };
    let Material::Diffuse { reflectance } = scene[material] else { panic!() };
    let texel = |texture: TextureId| scene[scene[texture].sampler().unwrap().image].texel(0, 0).x;
    assert_near([opacity, height, reflectance].map(texel).into(), [0.503, 0.737, 0.503], 1e-3);
    assert_albedos(&painted("", "map_Kd a.png\nKd 1 1 1"), &[GREY, RED, Vec3::ONE]);
}

#[test]
fn missing_files_get_a_notice_and_bad_numbers_an_error() {
    let no_image = painted("", "map_Kd gone.png");
    assert_albedos(&no_image, &[GREY, RED, Vec3::ZERO]);
    assert!(no_image.load().notices[0].contains("cannot find \"gone.png\""));
    let no_library = old(&mesh_shape("obj", "")).with("mesh.obj", OBJ);
    assert_albedos(&no_library, &[GREY; 3]);
    assert!(no_library.load().notices[0].contains("cannot find \"my paints.mtl\""));
    assert_eq!(painted("", "Kd 1 x 1").error(), "models/my paints.mtl:4: \"x\" is not a finite number");
}
