//! `--schedule`, and the cache on disk.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::Folder;

#[test]
fn every_schedule_gives_the_same_image() {
    let (folder, Some(_)) = (Folder::new(), raywarp_testing::gpu()) else { return };
    let render = |schedule: &str| {
        let flags = "--resolution 12x9 --spp 3 --max-depth 5 --device gpu -o a.pfm --stats s.json";
        folder.succeed(&format!("render {flags} --schedule {schedule}"));
        let stats: Value = serde_json::from_slice(&folder.read("s.json")).unwrap();
        assert_eq!(stats["schedule"], schedule.to_lowercase());
        folder.pixels("a.pfm")
    };
    let single = render("single");
    assert!(single.iter().any(|&value| value > 0.0));
    for other in ["Sorted", "wavefront"].map(render) {
        // A driver may round each kernel in its own way, which now and then sends a path elsewhere.
        let differing = other.iter().zip(&single).filter(|&(a, b)| (a - b).abs() > 1e-3 * (a + b));
        assert!(differing.count() <= single.len() / 50);
    }
    let outcome = folder.run("render --schedule quickest");
    assert!(outcome.status == Some(2) && outcome.stderr.contains("auto, single, voted, sorted or wavefront"));
}

#[test]
fn the_cache_is_used_again_and_mends_itself() {
    let (folder, Some(_)) = (Folder::new(), raywarp_testing::gpu()) else { return };
    let render = |sky: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_raywarp"));
        command.args("render sky.xml --device gpu -o a.pfm -D".split(' ')).arg(format!("sky={sky}"));
        let output = command.env("RAYWARP_CACHE", "cache").current_dir(folder.0.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(folder.pixels("a.pfm")[0].to_string(), sky);
        let mut entries = Vec::from_iter(
            fs::read_dir(folder.0.path().join("cache")).unwrap().map(|entry| entry.unwrap().path()),
        );
        entries.sort();
        entries
    };
    let entries = render("2");
    assert!(entries.len() >= 3, "{entries:?}");
    assert_eq!(render("4"), entries);
    entries.iter().for_each(|path| fs::write(path, [7; 40]).unwrap());
    assert_eq!(render("8"), entries);
    assert!(entries.iter().all(|path| fs::read(path).unwrap() != [7; 40]));
}
