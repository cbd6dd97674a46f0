//! Files that the first release stored. `tests/data/version-1` holds them, and they must never be made again.

use std::fs;
use std::path::Path;

use raywarp::image::Channels;
use raywarp::job::{Plan, Supervisor};
use raywarp::render::{ESTIMATOR_VERSION, Job, Label};
use raywarp::runtime::Device;

use super::Folder;

const CHANGE: &str = "predate a change to the estimator";
/// Each scene has a checkpoint and a shard of its first 2 samples.
const SHEETS: [(&str, &str); 4] = [("xml", ""), ("pbrt", ""), ("obj", ""), ("gltf", "--layers")];

impl Folder {
    /// A folder that holds the stored files.
    pub fn with_fixtures() -> Self {
        let folder = Self::new();
        for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/version-1")).unwrap()
        {
            let entry = entry.unwrap();
            fs::copy(entry.path(), folder.0.path().join(entry.file_name())).unwrap();
        }
        folder
    }

    fn estimators(&self, shard: &str) -> Vec<u32> {
        Label::read(self.0.path().join(shard)).unwrap().estimators().iter().copied().collect()
    }

    fn channels(&self, name: &str) -> impl PartialEq + std::fmt::Debug + use<> {
        Channels::read(self.0.path().join(name)).unwrap().values
    }
}

fn render_sheet(format: &str, flags: &str) -> String {
    format!("render sheet.{format} --resolution 3x2 --device scalar --spp 4 {flags}")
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
fn a_checkpoint_of_any_format_opens_whole_and_tells_of_the_change() {
    let folder = Folder::with_fixtures();
    for (format, flags) in SHEETS {
        let resume = |samples: &str| {
            let flags =
                format!("{flags} --samples {samples} --checkpoint sheet-{format}.checkpoint -o a.exr");
            folder.succeed(&render_sheet(format, &flags)).stderr
        };
        assert!(resume("0..2").contains("all from the checkpoint"));
        assert_eq!(folder.channels("a.exr"), folder.channels(&format!("sheet-{format}.exr")));
        assert_eq!(folder.estimators("a.exr"), [1]);
        // The checkpoint that the first of these writes must remember its oldest samples.
        for samples in ["0..3", "0..4"] {
            assert!(resume(samples).contains(CHANGE), "{format}");
            assert_eq!(folder.estimators("a.exr"), [1, ESTIMATOR_VERSION]);
        }
    }
}

#[test]
fn old_shards_merge_with_new_ones_and_tell_of_the_change() {
    let folder = Folder::with_fixtures();
    for (format, flags) in SHEETS {
        folder.succeed(&render_sheet(format, &format!("{flags} --samples 2..4 -o new.exr")));
        assert!(
            folder.succeed(&format!("merge new.exr sheet-{format}.exr -o all.exr")).stderr.contains(CHANGE)
        );
        assert_eq!(folder.estimators("all.exr"), [1, ESTIMATOR_VERSION]);
    }
}

#[test]
fn a_file_that_only_this_release_reads_counts_only_for_its_own_checkpoints() {
    let folder = Folder::with_fixtures();
    let resume = |scene: &str| {
        format!(
            "render {scene}.obj --resolution 3x2 --device scalar --spp 4 --checkpoint {scene}.checkpoint -o a.exr"
        )
    };
    // The first has no `mtllib`, and the second's library names its map by `map_emissive`.
    for scene in ["twin", "glow"] {
        assert!(folder.succeed(&resume(scene)).stderr.contains(CHANGE));
    }
    raywarp::image::write(folder.0.path().join("sky.pfm"), 1, 1, &[0.3; 3]).unwrap();
    for scene in ["twin", "glow"] {
        folder.refuse(&resume(scene), &["another scene"]);
    }
}

#[test]
fn a_depth_that_only_this_release_reads_refuses_no_old_checkpoint() {
    let folder = Folder::with_fixtures();
    let resume =
        "render nested.xml --approximate --resolution 3x2 --device scalar --checkpoint nested.checkpoint";
    assert!(folder.succeed(resume).stderr.contains(CHANGE));
    let outcome = folder.run(&format!("{resume} --max-depth 3"));
    assert!(outcome.status == Some(1) && outcome.stderr.contains("greatest depth"), "{}", outcome.stderr);
}

#[test]
fn the_files_of_one_release_tell_of_no_change() {
    let folder = Folder::new();
    for line in [
        "render sky.xml --device scalar --samples 0..1 --checkpoint state -o a.exr",
        "render sky.xml --device scalar --samples 0..2 --checkpoint state -o a.exr",
        "render sky.xml --device scalar --samples 2..3 -o b.exr",
        "merge a.exr b.exr -o all.exr",
    ] {
        assert!(!folder.succeed(line).stderr.contains("estimator"), "{line}");
    }
    assert_eq!(folder.estimators("all.exr"), [ESTIMATOR_VERSION]);
}

#[test]
fn a_scene_built_in_code_is_still_known_by_its_model() {
    let (folder, mut scene) = (Folder::with_fixtures(), raywarp::scene::smallpt());
    scene.film.resize([3, 2].into());
    scene.settings.spp = 3;
    let plan = Plan { checkpoint: Some(folder.0.path().join("smallpt.checkpoint")), ..Plan::default() };
    let mut supervisor = Supervisor::new(plan, |_| std::ops::ControlFlow::Continue(())).unwrap();
    assert_eq!(Job::new(&scene).run(Device::scalar(), &mut supervisor).unwrap().new_paths, 3 * 2);
}

#[test]
fn an_edited_comment_refuses_no_old_checkpoint_but_an_edited_value_does() {
    let folder = Folder::with_fixtures();
    // These scenes have most kinds of material, texture and light. Only their model fingerprints can match.
    for (format, comment, value) in [("xml", "<!-- -->", "0.25"), ("pbrt", "#", "scale\" 2")] {
        let name = format!("kinds.{format}");
        let resume = format!(
            "render {name} --resolution 3x2 --device scalar --spp 2 --checkpoint kinds-{format}.checkpoint -o a.exr"
        );
        let text = String::from_utf8(folder.read(&name)).unwrap();
        fs::write(folder.0.path().join(&name), text.replace(value, &format!("{value}1"))).unwrap();
        folder.refuse(&resume, &["another scene"]);
        fs::write(folder.0.path().join(&name), text + comment).unwrap();
        assert!(folder.succeed(&resume).stderr.contains("all from the checkpoint"));
    }
}

#[test]
fn a_grid_comes_back_whole_from_its_checkpoint_and_takes_more_photons() {
    let folder = Folder::with_fixtures();
    let grid =
        "eclipse grid -o g.npy --size 3x2 --wavelengths 450,650 --device cpu --checkpoint grid.checkpoint";
    folder.succeed(&format!("{grid} --photons 6400"));
    assert!(folder.read("g.npy") == folder.read("grid.npy"));
    assert!(folder.read("g.error.npy") == folder.read("grid.error.npy"));
    folder.succeed(&format!("{grid} --photons 12800 --stats s.json"));
    assert!(folder.stats()["photons"] == 12800 && folder.read("g.npy") != folder.read("grid.npy"));
}
