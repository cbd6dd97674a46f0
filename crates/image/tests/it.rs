//! Tests of tone mapping and of writing images. The scene crate's tests decode textures in every format.

use std::fs;
use std::io::{self, Write};

use glam::{Vec3, vec3};
use raywarp_files::{Error, write_atomically, write_durably};
use raywarp_image::{Channels, Curve, Encoding, Pixels, Tone};
use tempfile::TempDir;

/// An image of 2 by 2 pixels.
const RGB: [f32; 12] = [0.0, 0.5, 1.0, 0.001, 0.2, 0.9, 1e6, -1.0, 0.75, 0.25, 0.125, 0.04];

/// The message of `error`, without the name of `folder`.
fn relative(folder: &TempDir, error: Error) -> String {
    error.to_string().replace(folder.path().join("").to_str().unwrap(), "")
}

#[test]
fn the_curve_keeps_midtones_and_rolls_highlights_off() {
    let (tone, orange) = (Tone::default(), vec3(1.0, 0.5, 0.1));
    assert_eq!(Tone { exposure: 1.0, ..tone }.map(0.25 * orange), 0.5 * orange);
    let mut before = Vec3::ZERO;
    for step in -40..200 {
        let shown = tone.map(orange * 1.05f32.powi(step));
        assert!(shown.cmpge(before).all() && shown.max_element() < 1.0, "{before} then {shown}");
        assert!((shown - before).max_element() < 0.05 || step == -40, "{before} jumps to {shown}");
        let hue = (shown.y - shown.z) / (shown.x - shown.z);
        assert!((hue - 4.0 / 9.0).abs() < 1e-2, "{shown}");
        before = shown;
    }
    assert_eq!(tone.to_srgb8(vec3(f32::INFINITY, 0.0, 0.0)), [255; 3]);
    assert_eq!(tone.to_srgb8(vec3(f32::NAN, -1.0, 0.0)), [0; 3]);
    assert_eq!(Tone { curve: Curve::Clip, ..tone }.map_all(&[4.0, 0.9, 0.1]), [1.0, 0.9, 0.1]);
}

#[test]
fn channels_and_attributes_come_back() {
    let names = ["R", "G", "B", "albedo.R", "depth.Z"];
    let values = (0..).zip(names).map(|(i, name)| (name.to_owned(), vec![i as f32, 0.1])).collect();
    let channels =
        Channels { width: 2, height: 1, values, attributes: [("note".into(), "a\nb".into())].into() };
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("a.exr");
    write_durably(&path, |out| channels.clone().encode(out)).unwrap();
    assert_eq!(Channels::read(&path).unwrap(), channels);
    assert_eq!(raywarp_image::read_attributes(&path).unwrap(), channels.attributes);
    assert_eq!(raywarp_image::read(&path).unwrap().to_rgb(), [0.0, 1.0, 2.0, 0.1, 0.1, 0.1]);
}

#[test]
fn float_images_come_back_exactly() {
    let folder = TempDir::new().unwrap();
    for name in ["a.exr", "a.PFM"] {
        raywarp_image::write(folder.path().join(name), 2, 2, &RGB).unwrap();
        assert_eq!(raywarp_image::read(folder.path().join(name)).unwrap().to_rgb(), RGB);
    }
    let bottom_left = RGB[6].to_le_bytes();
    assert!(
        fs::read(folder.path().join("a.PFM"))
            .unwrap()
            .starts_with(&[&b"PF\n2 2\n-1\n"[..], &bottom_left].concat())
    );
}

#[test]
fn png_is_srgb_and_clamped() {
    let folder = TempDir::new().unwrap();
    raywarp_image::write(folder.path().join("a.png"), 2, 2, &RGB).unwrap();
    let expected = vec![0, 188, 255, 3, 124, 243, 255, 0, 225, 137, 99, 56];
    assert_eq!(
        raywarp_image::read(folder.path().join("a.png")).unwrap().pixels,
        Pixels::U8(expected, Encoding::Srgb)
    );
}

#[test]
fn a_bad_output_path_is_known_beforehand() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("folder.exr")).unwrap();
    let message = |name| relative(&folder, raywarp_image::check(folder.path().join(name)).unwrap_err());
    assert_eq!(message("a.jpg"), "a.jpg: an image's name must end in .exr, .png or .pfm");
    assert_eq!(message("gone/a.exr"), "gone/a.exr: cannot write the file: its folder does not exist");
    assert_eq!(message("folder.exr"), "folder.exr: cannot write the file: it is a folder");
    assert_eq!(raywarp_image::check(folder.path().join("a.exr")), Ok(raywarp_image::Format::Exr));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "checking leaves no file");
}

#[test]
fn a_failed_write_leaves_the_old_file_alone() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a.exr"), "old").unwrap();
    let path = folder.path().join("a.exr");
    let failed =
        write_atomically(&path, |out| out.write_all(&[0; 1 << 20]).and(Err(io::Error::other("full"))));
    assert_eq!(relative(&folder, failed.unwrap_err()), "a.exr: cannot write the file: full");
    assert_eq!(
        relative(&folder, raywarp_image::write(&path, 3, 2, &RGB).unwrap_err()),
        "a.exr: 12 values are not a 3x2 RGB image"
    );
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
