//! Checkpoints, shards, signals and pictures, as a user meets them.

use std::fs;
use std::path::Path;

use raywarp::scene::output::{self, Channels};
use serde_json::Value;

use super::{Folder, Outcome, SKY};

impl Folder {
    #[track_caller]
    fn refuse(&self, line: &str, mentions: &[&str]) {
        let Outcome { status, stderr, .. } = self.run(line);
        let is_one_error = status == Some(1) && stderr.starts_with("error: ") && stderr.lines().count() == 1;
        assert!(
            is_one_error && mentions.iter().all(|word| stderr.contains(word)),
            "{line}: {status:?}, {stderr}"
        );
    }

    /// One that holds the files which the first release to write them made. They must never be made again.
    fn with_fixtures() -> Self {
        let folder = Self::new();
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/version-1")).unwrap()
        {
            let entry = entry.unwrap();
            fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
        }
        folder
    }

    fn stats(&self) -> Value {
        serde_json::from_slice(&self.read("s.json")).unwrap()
    }
}

#[test]
fn files_of_version_1_still_open() {
    let folder = Folder::with_fixtures();
    let render = "render scene.xml -D scale=2 --layers --device scalar --spp 8";
    folder.succeed(&format!("{render} --checkpoint render.checkpoint -o resumed.exr --stats s.json"));
    assert_eq!(folder.stats()["paths"], 3 * 2 * 4);
    folder.succeed(&format!("{render} --samples 4..8 -o rest.exr"));
    folder.succeed("merge rest.exr shard.exr -o merged.exr");
    for name in ["resumed.exr", "merged.exr"] {
        assert_eq!(folder.pixels(name), [0.5; 3 * 2 * 3]);
    }
    let photons =
        "eclipse grid -o g.npy --size 2x2 --wavelengths 550 --photons 6400 --device cpu --stats s.json";
    let stderr = folder.succeed(&format!("{photons} --checkpoint photons.checkpoint")).stderr;
    assert!(stderr.contains("resuming") && folder.stats()["photons"] == 6400, "{stderr}");
}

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
    output::write(folder.0.path().join("far/sky.pfm"), 2, 3, &[0.3; 18]).unwrap();
    for (flags, reason) in [
        ("far/away.xml", "another scene"),
        ("scene.xml -D scale=3", "another scene"),
        ("scene.xml --fov 20", "another scene"),
        ("scene.xml --seed 7", "its seed is 0, not 7"),
        ("scene.xml --max-depth 3", "depth is -1, not 3"),
        ("scene.xml --resolution 4x4", "resolution is 3x2, not 4x4"),
        ("scene.xml --roulette mitsuba", "roulette"),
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

#[cfg(unix)]
mod unix {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;

    use super::*;

    const BOX: &str = "render --resolution 32x24 --device scalar -o a.exr";
    const CHECKPOINT: &str = "--checkpoint state --checkpoint-interval 1ms";

    impl Folder {
        /// Starts a script in which `$0` is the command.
        fn shell(&self, script: &str) -> Child {
            let mut command = Command::new("sh");
            command.args(["-c", script, env!("CARGO_BIN_EXE_raywarp")]).current_dir(self.0.path());
            command.stderr(Stdio::piped()).spawn().unwrap()
        }

        /// Starts the command, and returns once it has saved a new checkpoint, or has ended.
        fn start(&self, line: &str) -> Child {
            let state = || fs::read(self.0.path().join("state")).ok();
            let (before, mut child) = (state(), self.shell(&format!("exec \"$0\" {line} {CHECKPOINT}")));
            while state() == before && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
            child
        }
    }

    #[test]
    fn killed_runs_resume_to_the_unbroken_image() {
        let folder = Folder::new();
        let mut kills = 0;
        for microseconds in [0, 300, 2_000, 7_000, 11_000] {
            let mut child = folder.start(&format!("{BOX} --spp 400"));
            std::thread::sleep(Duration::from_micros(microseconds));
            child.kill().unwrap();
            kills += u32::from(child.wait().unwrap().signal() == Some(9));
        }
        assert!(
            kills > 0 && folder.succeed(&format!("{BOX} --spp 400 {CHECKPOINT}")).stderr.contains("resuming")
        );
        let resumed = folder.read("a.exr");
        folder.succeed(&format!("{BOX} --spp 400"));
        assert!(folder.read("a.exr") == resumed);
    }

    #[test]
    fn a_signal_gives_the_result_so_far() {
        for (name, number) in [("INT", 2), ("TERM", 15)] {
            let folder = Folder::new();
            let child = folder.start(&format!("{BOX} --spp 4000000000 --stats s.json"));
            folder.shell(&format!("kill -{name} {}", child.id())).wait().unwrap();
            let outcome = child.wait_with_output().unwrap();
            assert_eq!(outcome.status.signal(), Some(number));
            assert!(String::from_utf8(outcome.stderr).unwrap().contains("the result so far"));
            let so_far = folder.pixels("a.exr");
            let line = format!("{BOX} --spp {} {CHECKPOINT}", folder.stats()["spp"]);
            assert!(folder.succeed(&line).stderr.contains("all from the checkpoint"));
            assert_eq!(folder.pixels("a.exr"), so_far);
        }
    }

    #[test]
    fn a_full_disk_stops_the_render_and_harms_no_file() {
        let folder = Folder::new();
        folder.succeed(&format!("{BOX} --spp 2 {CHECKPOINT}"));
        let before = ["a.exr", "state"].map(|name| folder.read(name));
        // No file may grow past one block.
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {BOX} --spp 4000000000 {CHECKPOINT}");
        let outcome = folder.shell(&script).wait_with_output().unwrap();
        assert_eq!(outcome.status.code(), Some(1));
        assert!(String::from_utf8(outcome.stderr).unwrap().contains("state: cannot write"));
        assert!(["a.exr", "state"].map(|name| folder.read(name)) == before);
        assert_eq!(folder.names(), ["a.exr", "sky.xml", "state"]);
    }

    #[test]
    fn statistics_join_a_redirected_stream() {
        let folder = Folder::new();
        let script = format!("{{ echo before; \"$0\" {BOX} --spp 1 --stats /dev/stdout; echo after; }} >log");
        assert!(folder.shell(&script).wait_with_output().unwrap().status.success());
        let log = String::from_utf8(folder.read("log")).unwrap();
        assert!(log.starts_with("before\n{") && log.ends_with("}\nafter\n"), "{log}");
    }
}
