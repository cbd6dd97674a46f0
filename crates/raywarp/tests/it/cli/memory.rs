//! The memory that `info` states, against what the system has measured.

use std::fmt::Write;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use super::Folder;

impl Folder {
    /// The bytes that `info` states just before the words `place`.
    fn stated_bytes(&self, flags: &str, place: &str) -> f64 {
        let info = self.succeed(&format!("info {flags}")).stdout;
        let mut words = info.split_once(place).unwrap().0.split_whitespace().rev();
        let power =
            ["B", "kB", "MB", "GB"].iter().position(|unit| words.clone().next() == Some(unit)).unwrap();
        words.nth(1).unwrap().parse::<f64>().unwrap() * 1e3_f64.powi(power as i32)
    }

    /// The peak resident memory of a render on the CPU.
    fn peak_bytes(&self, flags: &str) -> f64 {
        let image = self.0.path().join("a.exr");
        let _ = fs::remove_file(&image);
        // The command writes its statistics last, and waits there, since nothing reads this pipe.
        let script = format!("mkfifo pipe; exec \"$0\" render {flags} --device cpu -o a.exr --stats pipe");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_raywarp")]).current_dir(self.0.path());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        while !image.exists() {
            assert_eq!(child.try_wait().unwrap(), None, "{flags}");
            std::thread::sleep(Duration::from_millis(5));
        }
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        child.kill().and_then(|()| child.wait()).unwrap();
        let kibibytes =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
        1024.0 * kibibytes.trim().parse::<f64>().unwrap()
    }
}

#[track_caller]
fn assert_near(stated: f64, measured: f64, flags: &str) {
    assert!(
        (stated / measured - 1.0).abs() < 0.25,
        "{flags}: {stated} bytes are stated, and {measured} taken"
    );
}

/// Small triangles that share no corner, scattered through a cube.
fn leaves(count: u32) -> String {
    let mut obj = String::new();
    for leaf in 0..count {
        let [x, y, z] =
            [0.819_172_5, 0.671_043_6, 0.549_700_5].map(|step: f64| (step * f64::from(leaf)).fract());
        let [right, up, back] = [x, y, z].map(|coordinate| coordinate + 0.005);
        writeln!(
            obj,
            "v {right:.4} {y:.4} {z:.4}\nv {x:.4} {up:.4} {z:.4}\nv {x:.4} {y:.4} {back:.4}\nf -3 -2 -1"
        )
        .unwrap();
    }
    obj
}

#[test]
fn the_stated_memory_is_within_a_quarter_of_the_peak() {
    let folder = Folder::new();
    folder.write("leaves.obj", &leaves(150_000));
    raywarp::image::write(folder.0.path().join("sky.pfm"), 2048, 1024, &vec![0.5; 3 * 2048 * 1024]).unwrap();
    let saving = "--checkpoint state --checkpoint-interval 1ms";
    for (flags, more) in [
        ("sky.xml --resolution 1600x1000 --spp 1", ""),
        ("sky.xml --resolution 1000x600 --spp 2 --layers", saving),
        ("sky.xml --resolution 1000x600 --spp 3 --layers", saving),
        ("sky.xml --environment sky.pfm", ""),
        ("leaves.obj --resolution 8x8 --spp 1", ""),
    ] {
        assert_near(
            folder.stated_bytes(flags, "on the CPU"),
            folder.peak_bytes(&format!("{flags} {more}")),
            flags,
        );
    }
}

#[test]
fn the_stated_memory_of_a_gpu_is_within_a_quarter_of_its_buffers() {
    let Some(_) = raywarp_testing::gpu() else { return };
    let (folder, flags) = (Folder::new(), "leaves.obj --resolution 256x256 --spp 1");
    folder.write("leaves.obj", &leaves(30_000));
    folder.succeed(&format!("render {flags} --device gpu --schedule single -o a.exr --stats s.json"));
    assert_near(
        folder.stated_bytes(flags, "on a GPU"),
        folder.stats()["peak_device_bytes"].as_f64().unwrap(),
        flags,
    );
}
