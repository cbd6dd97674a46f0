//! `--profile`, and the probe.

use raywarp::probe;
use raywarp::runtime::Device;
use raywarp_testing::{gpu, lanes};

use super::Folder;

const EVERY_OTHER: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x % 2u == 0u {
        out[id.x] += id.x;
    }
}";

#[test]
fn a_shader_is_profiled_by_its_lines_and_runs_on_its_buffers_once() {
    let Some(_) = gpu() else { return };
    let folder = Folder::new();
    folder.write("a.wgsl", EVERY_OTHER);
    let line = "run a.wgsl --threads 256 --buffer out=zeros:256 --device gpu --save";
    folder.succeed(&format!("{line} out=plain.npy"));
    let report = folder.succeed(&format!("{line} out=profiled.npy --profile")).stdout;
    assert_eq!(folder.read("plain.npy"), folder.read("profiled.npy"));

    let number = |line: &str, word: usize| line.split_whitespace().nth(word).unwrap().parse::<f64>().unwrap();
    let branch = report.lines().find(|line| line.ends_with("a.wgsl:4, branch taken")).expect(&report);
    assert_eq!(2.0 * number(branch, 0), number(&report, 2), "{report}");
}

#[test]
fn a_render_is_profiled_by_material_and_pixel() {
    let Some(_) = lanes() else { return };
    let folder = Folder::new();
    let report = folder.succeed("render -o box.exr --resolution 32x24 --spp 4 --device cpu --profile").stdout;
    for expected in ["compressed.rs:", "Diffuse", "Conductor", "Dielectric", "camera rays"] {
        assert!(report.contains(expected), "{expected} is not in {report}");
    }
    let map = folder.pixels("box-cost.png");
    assert!(map.len() == 32 * 24 * 3 && map.chunks(3).any(|pixel| pixel != &map[..3]));
}

#[test]
fn the_probe_charts_what_it_measures() {
    let chart = probe::EXPERIMENTS[3](&Device::scalar()).unwrap();
    assert!(chart.lines.iter().all(|(_, ratios)| ratios.len() == chart.values.len()));
    let folder = Folder::new();
    probe::plot("a <device>", &[chart]).write(&folder.0.path().join("probe.svg")).unwrap();
    let svg = String::from_utf8(folder.read("probe.svg")).unwrap();
    assert!(svg.contains("a &lt;device&gt;") && svg.contains(">1024<"));
    assert_eq!(folder.run("probe -o probe.txt").status, Some(1));
}
