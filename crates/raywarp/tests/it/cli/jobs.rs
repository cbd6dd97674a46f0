//! Checkpoints, shards and pictures, as a user meets them.

use std::fs;

use raywarp::image::Channels;

use super::{Folder, SKY};

#[test]
fn a_checkpoint_follows_its_scene_and_no_other() {
    let folder = Folder::with_fixtures();
    let scene = String::from_utf8(folder.read("scene.xml")).unwrap();
    let resume = |flags: &str| format!("render {flags} --device scalar -o a.exr --checkpoint state");
    folder.succeed(&resume("scene.xml"));
    folder.write("far/away.xml", &scene.replace('\n', "<!-- edited -->\r\n"));
    fs::copy(folder.0.path().join("sky.pfm"), folder.0.path().join("far/sky.pfm")).unwrap();
    assert!(folder.succeed(&resume("far/away.xml")).stderr.contains("all from the checkpoint"));

    let state = folder.read("state");
    raywarp::image::write(folder.0.path().join("far/sky.pfm"), 2, 3, &[0.3; 18]).unwrap();
    for (flags, reason) in [
        ("far/away.xml", "another scene"),
        ("scene.xml -D scale=3", "another scene"),
        ("scene.xml --fov 20", "another scene"),
        ("scene.xml --seed 7", "its seed is 0, not 7"),
        ("scene.xml --max-depth 3", "depth is -1, not 3"),
        ("scene.xml --resolution 4x4", "resolution is 3x2, not 4x4"),
        ("scene.xml --roulette mitsuba", "roulette"),
        ("scene.xml --guiding off", "its roulette is auto, not plain"),
        ("scene.xml --integrator light", "its integrator is auto, not light"),
        ("scene.xml --integrator path", "its integrator is auto, not path"),
        ("scene.xml --layers", "layers"),
        ("scene.xml --samples 1..4", "first sample"),
        ("scene.xml --spp 2", "it has 4 samples"),
    ] {
        folder.refuse(&resume(flags), &["state: ", reason]);
    }
    folder.refuse("eclipse map -o m.tif --size 2 --checkpoint state", &["state: ", "of a scene"]);
    folder.refuse("render scene.xml -o state.exr --checkpoint ./state.exr", &["both"]);
    folder.refuse("render --spp 4000000000 --checkpoint nowhere/state", &["nowhere/state"]);
    assert_eq!(folder.read("state"), state);

    let changed = |at: usize| [&state[..at], &[state[at] ^ 2], &state[at + 1..]].concat();
    let damages = [
        (changed(state.len() / 2), "damaged"),
        (state[..state.len() - 1].to_vec(), "damaged"),
        (state[..24].to_vec(), "damaged"),
        (changed(19), "version 3"),
        (Vec::new(), "not a checkpoint"),
        (folder.read("a.exr"), "not a checkpoint"),
    ];
    for (bytes, reason) in damages {
        fs::write(folder.0.path().join("state"), &bytes).unwrap();
        folder.refuse(&resume("scene.xml"), &["state: ", reason]);
        assert_eq!(folder.read("state"), bytes);
    }
}

#[test]
fn merge_names_what_does_not_fit() {
    let folder = Folder::new();
    folder.write("parts/notes.txt", "");
    for (name, flags) in [
        ("parts/a", "--shard 1/3"),
        ("parts/b", "--samples 3..6"),
        ("parts/c", "--shard 3/3"),
        ("wide", "--samples 2..6"),
        ("seed", "--samples 3..6 --seed 1"),
        ("scene", "--samples 3..6 -D sky=1"),
        ("path", "--samples 3..6 --integrator path"),
        ("plain", ""),
    ] {
        folder.succeed(&format!("render sky.xml --spp 9 --device scalar {flags} -o {name}.exr"));
    }
    let mut bytes = folder.read("parts/b.exr");
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(folder.0.path().join("bad.exr"), bytes).unwrap();
    for (middle, mentions) in [
        ("", &["3..6", "c.exr"][..]),
        ("wide.exr", &["wide.exr", "overlaps", "a.exr", "2..3"]),
        ("parts/b.exr parts/b.exr", &["overlaps", "3..6"]),
        ("seed.exr", &["seed.exr", "seed is 1"]),
        ("scene.exr", &["scene.exr", "another scene"]),
        ("path.exr", &["path.exr", "its integrator is path, not auto"]),
        ("plain.exr", &["plain.exr", "not a shard"]),
        ("bad.exr", &["bad.exr", "damaged"]),
        ("sky.xml", &["sky.xml"]),
    ] {
        folder.refuse(&format!("merge parts/a.exr {middle} parts/c.exr -o out.exr"), mentions);
    }
    folder.refuse("merge parts/a.exr parts/b.exr -o out.exr", &["6..9"]);
    folder.refuse("merge parts/a.exr -o parts/a.exr", &["both"]);
    folder.refuse("render sky.xml --samples 0..4 -o out.exr", &["0..4", "3 samples"]);
    folder.refuse("render sky.xml --samples 0..1 -o out.png", &[".exr"]);

    // What is merged can be added to.
    folder.succeed("merge parts -o out.exr");
    folder.succeed("render sky.xml --spp 12 --samples 9..12 --device scalar -o more.exr");
    assert!(folder.succeed("merge more.exr out.exr -o all.pfm").stderr.contains("12 spp"));
    assert_eq!(folder.pixels("all.pfm"), [0.25; 20 * 16 * 3]);
}

#[test]
fn a_time_alone_sets_no_number_of_samples() {
    let folder = Folder::new();
    folder.succeed("render sky.xml --time 0.2s --device scalar,scalar -o a.exr --stats s.json");
    assert!(folder.stats()["spp"].as_u64() > Some(0) && folder.stats()["device"] == "scalar + scalar");
    assert_eq!(folder.pixels("a.exr"), [0.25; 20 * 16 * 3]);
    folder.succeed("render sky.xml --time 1h30m --spp 5 --device scalar -o a.exr --stats s.json");
    assert_eq!(folder.stats()["spp"], 5);
    for time in ["0", "-1", "soon"] {
        assert_eq!(folder.run(&format!("render --time={time}")).status, Some(2));
    }
    folder.refuse("eclipse map -o m.tif --method gather --time 1s", &["--time"]);
}

#[test]
fn a_png_has_an_exposure_and_a_curve_and_an_exr_has_layers() {
    let folder = Folder::new();
    folder.write("sky.xml", &SKY.replace("0.25", "2"));
    for (flags, expected) in [("", 0.96), ("--tone clip", 1.0), ("--exposure -3", 0.25)] {
        folder.succeed(&format!("render sky.xml --device scalar -o a.png {flags}"));
        assert!(
            (folder.pixels("a.png")[0] - expected).abs() < 0.005,
            "{flags}: {}",
            folder.pixels("a.png")[0]
        );
    }
    folder.refuse("render sky.xml -o a.exr --exposure 1", &["--exposure"]);
    folder.refuse("render sky.xml -o a.png --layers", &["--layers"]);
    if !cfg!(feature = "denoise") {
        folder.refuse("render --spp 4000000000 --denoise", &["--features denoise"]);
    }
    folder.succeed("render sky.xml --device scalar --for-denoiser");
    let names = Vec::from_iter(Channels::read(folder.0.path().join("sky.exr")).unwrap().values.into_keys());
    let expected = "B G R albedo.B albedo.G albedo.R depth.Z normal.X normal.Y normal.Z variance.B variance.G variance.R";
    assert_eq!(names.join(" "), expected);
}
