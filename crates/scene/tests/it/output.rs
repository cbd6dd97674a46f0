//! The tone curve, EXR channels, and what a killed writer leaves.

use std::fs;
use std::io::Write;
use std::sync::atomic::{AtomicU32, Ordering};

use raywarp_scene::glam::{Vec3, vec3};
use raywarp_scene::output::{self, Channels, Claim, Curve, Tone};

use crate::support::Folder;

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
    let folder = Folder::new();
    let path = folder.path("a.exr");
    output::write_durably(&path, |out| channels.clone().encode(out)).unwrap();
    assert_eq!(Channels::read(&path).unwrap(), channels);
    assert_eq!(output::read_attributes(&path).unwrap(), channels.attributes);
    assert_eq!(output::read(&path).unwrap().to_rgb(), [0.0, 1.0, 2.0, 0.1, 0.1, 0.1]);
}

#[test]
fn a_draft_is_removed_once_it_has_no_writer() {
    let folder = Folder::new();
    let files = || Vec::from_iter(fs::read_dir(folder.path("")).unwrap().map(|entry| entry.unwrap().path()));
    let (path, mut draft) = (folder.path("a.bin"), Vec::new());
    output::write_atomically(&path, |out| {
        out.write_all(b"half").and_then(|()| out.flush())?;
        output::check_writable(&path).unwrap();
        draft = files();
        Ok(())
    })
    .unwrap();
    for content in ["half", ""] {
        fs::write(&draft[0], content).unwrap();
        output::check_writable(&path).unwrap();
        assert_eq!(files(), [&*path]);
    }
}

#[test]
fn one_thread_at_a_time_has_a_claim() {
    let folder = Folder::new();
    for name in ["a.exr".to_owned(), "long".repeat(60)] {
        let (path, holders) = (folder.path(&name), AtomicU32::new(0));
        let contend = || {
            let claims = std::iter::repeat_with(|| Claim::of_new_file(&path).unwrap()).flatten();
            for _claim in claims.take(100) {
                assert_eq!(holders.fetch_add(1, Ordering::SeqCst), 0);
                std::thread::yield_now();
                holders.fetch_sub(1, Ordering::SeqCst);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(contend))));
        assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
    }
}
