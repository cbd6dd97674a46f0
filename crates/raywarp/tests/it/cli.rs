//! The command line, as a user meets it.

mod eclipse;
#[cfg(unix)]
mod interruptions;
mod jobs;
#[cfg(target_os = "linux")]
mod memory;
mod outputs;
mod profile;
mod schedules;
mod shaders;
mod stored;
#[cfg(all(feature = "view", target_os = "linux"))]
mod view;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// Its environment, of radiance `$sky`, is all that it shows.
const SKY: &str = r#"<scene version="3.0.0">
    <default name="sky" value="0.25"/>
    <sensor type="perspective">
        <sampler type="independent"><integer name="sample_count" value="3"/></sampler>
        <film type="hdrfilm"><integer name="width" value="20"/><integer name="height" value="16"/></film>
    </sensor>
    <emitter type="constant"><rgb name="radiance" value="$sky"/></emitter>
</scene>"#;

/// A working folder that holds `sky.xml`.
struct Folder(TempDir);

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("sky.xml", SKY);
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn pixels(&self, name: &str) -> Vec<f32> {
        raywarp::image::read(self.0.path().join(name)).unwrap().to_rgb().to_vec()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
        names.sort();
        names
    }

    fn run(&self, line: &str) -> Outcome {
        let mut command = Command::new(env!("CARGO_BIN_EXE_raywarp"));
        let output = command.args(line.split_whitespace()).current_dir(self.0.path()).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    fn succeed(&self, line: &str) -> Outcome {
        let outcome = self.run(line);
        assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
        outcome
    }

    #[track_caller]
    fn refuse(&self, line: &str, mentions: &[&str]) {
        let Outcome { status, stderr, .. } = self.run(line);
        let is_one_error = status == Some(1) && stderr.starts_with("error: ") && stderr.lines().count() == 1;
        assert!(
            is_one_error && mentions.iter().all(|word| stderr.contains(word)),
            "{line}: {status:?}, {stderr}"
        );
    }

    fn stats(&self) -> Value {
        serde_json::from_slice(&self.read("s.json")).unwrap()
    }
}

#[test]
fn flags_override_the_scene() {
    let folder = Folder::new();
    assert_eq!(folder.succeed("render sky.xml -o a.exr").stdout, "");
    assert_eq!(folder.pixels("a.exr"), [0.25; 20 * 16 * 3]);

    folder.succeed("render sky.xml -o b.PFM -D sky=2 --resolution 5X2 --spp 7 --max-depth -1 --device cpu --stats s.json");
    assert_eq!(folder.pixels("b.PFM"), [2.0; 5 * 2 * 3]);
    let stats: Value = serde_json::from_slice(&folder.read("s.json")).unwrap();
    assert!(stats["device"] == "cpu" && stats["paths"] == 70 && stats["rays"] == 70, "{stats}");
    assert!(["load_s", "build_s", "render_s"].iter().all(|key| stats[key].as_f64() > Some(0.0)), "{stats}");

    folder.succeed("render sky.xml -o c.exr --max-depth 0");
    assert_eq!(folder.pixels("c.exr"), [0.0; 20 * 16 * 3]);
}

#[test]
fn a_model_gets_a_camera_and_a_light_that_flags_replace() {
    let folder = Folder::new();
    folder.write("a.obj", "v -1 -1 0\nv 1 -1 0\nv 0 1 0\nf 1 2 3");
    let info = folder.succeed("info a.obj").stdout;
    assert!(info.contains("1 triangle, 1 mesh\n") && info.ends_with("unsupported  nothing\n"), "{info}");
    let camera = info.lines().find_map(|line| line.strip_prefix("camera ")).unwrap();
    let render = |flags: &str| {
        folder.succeed(&format!("render a.obj --resolution 8x6 --spp 1 --device scalar -o a.pfm {flags}"));
        folder.pixels("a.pfm")
    };
    let framed = render("");
    assert!(framed.iter().all(|&value| value > 0.0));
    assert!(framed.iter().zip(render(camera)).all(|(a, b)| (a - b).abs() < 1e-3));
    raywarp::image::write(folder.0.path().join("sky.exr"), 1, 1, &[2.0; 3]).unwrap();
    assert_eq!(render("--eye -1,0,5 --target -1,0,9 --environment sky.exr"), [2.0; 8 * 6 * 3]);
}

#[test]
fn info_lists_what_render_refuses() {
    let folder = Folder::new();
    folder.write("a.xml", &SKY.replace("</scene>", "<shape type='teapot'/></scene>"));
    let line = "a.xml:8: the shape \"teapot\" is not supported; it is left out\n";
    assert!(folder.succeed("info a.xml").stdout.contains(line));
    assert_eq!(folder.run("render a.xml -o a.exr").status, Some(1));
    assert!(folder.succeed("render a.xml -o a.exr --approximate").stderr.contains(line));
}

#[test]
fn the_seed_alone_changes_the_noise() {
    let folder = Folder::new();
    for (name, seed) in [("a", 1), ("b", 1), ("c", 2)] {
        folder.succeed(&format!("render --resolution 16x12 --spp 2 --seed {seed} -o {name}.exr"));
    }
    assert_eq!(folder.pixels("a.exr"), folder.pixels("b.exr"));
    assert_ne!(folder.pixels("a.exr"), folder.pixels("c.exr"));
}

#[test]
fn the_default_output_is_named_after_the_scene_and_replaces_nothing() {
    let folder = Folder::new();
    folder.write("attic/scene.xml", SKY);
    folder.write("sky.png", "a texture");
    for scene in ["sky.xml", "attic/scene.xml", ""] {
        folder.succeed(&format!("render {scene} --resolution 4x3"));
    }
    assert_eq!(folder.names(), ["attic", "attic.png", "sky-2.png", "sky.png", "sky.xml", "smallpt.png"]);
    assert_eq!(folder.read("sky.png"), b"a texture");
}

#[test]
fn bad_usage_has_status_2() {
    let folder = Folder::new();
    for (line, mention) in [
        ("", "Usage"),
        ("render --spp 0", "--spp"),
        ("render --spp 1e3", "--spp"),
        ("render --resolution 640", "1280x720"),
        ("render --resolution 0x10", "1280x720"),
        ("render --max-depth -2", "--max-depth"),
        ("render sky.xml -D sky", "NAME=VALUE"),
        ("render -D sky=1", "SCENE"),
    ] {
        let Outcome { status, stderr, .. } = folder.run(line);
        assert!(status == Some(2) && stderr.contains(mention), "{line}: {status:?}, {stderr}");
    }
}

#[test]
fn bad_input_gets_one_line_and_harms_no_file() {
    let folder = Folder::new();
    folder.write("old.exr", "an earlier render");
    folder.write("odd.xml", &SKY.replace("constant", "aurora"));
    for (line, mention) in [
        ("absent.xml -o old.exr", "absent.xml"),
        ("odd.xml -o old.exr --stats s.json", "odd.xml:7"),
        ("sky.xml -o old.exr -D skye=1", "skye"),
        ("sky.xml -o old.exr -D sky=nan", "sky.xml:7"),
        ("sky.xml -o old.exr --device abacus", "abacus"),
        ("sky.xml -o old.exr --stats old.exr", "old.exr"),
        ("sky.xml -o old.exr --resolution 60000x60000", "60000x60000"),
        // These renders would take years, were the paths not checked first.
        ("--spp 4000000000 -o a.gif", "a.gif"),
        ("--spp 4000000000 -o nowhere/a.png", "a.png"),
        ("--spp 4000000000 -o a.png --stats nowhere/s.json", "s.json"),
    ] {
        let Outcome { status, stderr, .. } = folder.run(&format!("render {line}"));
        assert!(status == Some(1) && stderr.contains(mention), "{line}: {status:?}, {stderr}");
        assert!(stderr.starts_with("error: ") && stderr.lines().count() == 1, "{line}: {stderr}");
    }
    assert_eq!(folder.names(), ["odd.xml", "old.exr", "sky.xml"]);
    assert_eq!(folder.read("old.exr"), b"an earlier render");
}

#[test]
fn lost_paths_are_reported() {
    let stderr = Folder::new().succeed("render sky.xml -D sky=1e38").stderr;
    assert!(stderr.contains("warning: 960 of 960 paths"), "{stderr}");
}

#[test]
fn the_listed_cpu_can_be_chosen_by_its_index() {
    let folder = Folder::new();
    let list = folder.succeed("devices").stdout;
    let line = list.lines().find(|line| line.split_whitespace().nth(1) == Some("cpu")).unwrap();
    let index = line.split_whitespace().next().unwrap();
    assert!(folder.succeed(&format!("render sky.xml --device {index}")).stderr.contains("on cpu"));
}

#[test]
fn compare_reports_a_difference_by_its_status() {
    let folder = Folder::new();
    folder.succeed("render sky.xml -o a.exr");
    folder.succeed("render sky.xml -o b.exr -D sky=0.255");
    folder.succeed("compare a.exr a.exr");
    folder.succeed("compare b.exr a.exr --medians");
    let outcome = folder.run("compare b.exr a.exr");
    assert_eq!(outcome.status, Some(1));
    let report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    assert!((report["mean_error"].as_f64().unwrap() - 0.02).abs() < 1e-6, "{report}");
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = Folder::new().succeed(&format!("completions {shell}")).stdout;
        assert!(["eclipse", "max-depth", "wavelengths"].iter().all(|word| script.contains(word)), "{shell}");
    }
    assert_eq!(Folder::new().run("completions dos").status, Some(2));
}
