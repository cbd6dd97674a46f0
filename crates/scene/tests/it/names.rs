//! Names of materials and files that are not UTF-8.

use encoding_rs::{GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use raywarp_scene::{Material, Scene};

use crate::support::*;

const TRIANGLE: &str = "v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\n";

fn grey_image(value: f32) -> Vec<u8> {
    [&b"Pf 1 1 -1\n"[..], &value.to_le_bytes()].concat()
}

/// The grey of the first shape's matte surface.
fn grey(scene: &Scene) -> f32 {
    let Material::TwoSided { front, .. } = scene[scene.shapes[0].material] else { panic!() };
    let Material::Diffuse { reflectance } = scene[front] else { panic!() };
    scene.compute(reflectance, &|part| Some(scene[part.sampler()?.image].texel(0, 0))).unwrap().x
}

#[test]
fn names_in_a_legacy_code_page_stay_apart_and_find_their_files() {
    // The last byte of 表 is that of a backslash.
    let names = [
        (WINDOWS_1251, "стена", "крыша"),
        (WINDOWS_1252, "grün", "grän"),
        (GBK, "木头", "石头"),
        (SHIFT_JIS, "床表", "壁表"),
    ];
    for (page, first, second) in names {
        let encode = |text: String| page.encode(&text).0.into_owned();
        let obj = format!("mtllib {first}.mtl\n{TRIANGLE}usemtl {first}\nf 1/1 2/1 3/1\n");
        let mtl =
            format!("newmtl {first}\nmap_Kd maps\\{first}.pfm\nnewmtl {second}\nmap_Kd maps\\{second}.pfm\n");
        let pbrt = format!(
            "WorldBegin Texture 't' 'spectrum' 'imagemap' 'string filename' 'maps/{first}.pfm'
             MakeNamedMaterial '{first} ' 'string type' 'diffuse' 'texture reflectance' 't'
             MakeNamedMaterial '{second} ' 'string type' 'diffuse' NamedMaterial '{first} ' Shape 'sphere'"
        );
        let folder = Folder::new()
            .with("a.obj", encode(obj))
            .with(&format!("{first}.mtl"), encode(mtl))
            .with("a.pbrt", encode(pbrt.replace('\'', "\"")))
            .with(&format!("maps/{}.pfm", first.to_uppercase()), grey_image(0.25))
            .with(&format!("maps/{second}.pfm"), grey_image(0.75));
        for name in ["a.obj", "a.pbrt"] {
            let scene = folder.open(name).unwrap();
            assert_eq!((grey(&scene), &scene.notices[..]), (0.25, &[][..]), "{first} in {name}");
        }
    }
}

fn model(texture: &[u8]) -> Folder {
    let obj = format!("{TRIANGLE}usemtl m\nf 1/1 2/1 3/1");
    Folder::new().with("a.obj", obj).with("a.mtl", [b"newmtl m\nmap_Kd ", texture].concat())
}

#[test]
fn accents_may_be_characters_of_their_own() {
    let folder = model("grün.pfm".as_bytes()).with("gru\u{308}n.pfm", grey_image(0.25));
    assert_eq!(grey(&folder.open("a.obj").unwrap()), 0.25);
    let notices = model(b"gr\xfcn.pfm").open("a.obj").unwrap().notices.concat();
    assert!(notices.contains("cannot find \"gr\\xfcn.pfm\"; the texture is left out"), "{notices}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_on_the_disk_may_be_in_a_legacy_code_page() {
    use std::os::unix::ffi::OsStrExt;
    for (name, expected) in [(&b"\xc4.pfm"[..], 0.25), (b"\xe4.pfm", 0.5), ("ö.pfm".as_bytes(), 0.75)] {
        let folder = model(name);
        for (on_disk, value) in [(b"\xc4.pfm", 0.25), (b"\xe4.pfm", 0.5), (b"\xf6.pfm", 0.75)] {
            std::fs::write(folder.path("").join(std::ffi::OsStr::from_bytes(on_disk)), grey_image(value))
                .unwrap();
        }
        assert_eq!(grey(&folder.open("a.obj").unwrap()), expected);
    }
}
