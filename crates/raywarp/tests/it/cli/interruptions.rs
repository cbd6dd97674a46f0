//! Signals, kills, and jobs that run side by side.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Folder;

const BOX: &str = "render --resolution 32x24 --device scalar -o a.exr";
/// For tests that wait for many passes, each of which is up to four times as long as the last.
const SHALLOW_BOX: &str = "render --resolution 32x24 --device scalar -o a.exr --max-depth 2";
const ENDLESS: &str = "--spp 4000000000";
const CHECKPOINT: &str = "--checkpoint state --checkpoint-interval 1ms";

/// A process that ends with the test, even one that fails.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Running {
    fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.0.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// Waits for `condition`, or for the process to end.
    fn until(mut self, condition: impl Fn() -> bool) -> Self {
        while !condition() && self.0.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        self
    }

    /// Sends a signal, and returns the signal that ended the process, and its messages.
    fn stop(mut self, name: &str) -> (Option<i32>, String) {
        self.signal(name);
        let mut stderr = String::new();
        self.0.stderr.take().map(|mut pipe| pipe.read_to_string(&mut stderr).unwrap());
        (self.0.wait().unwrap().signal(), stderr)
    }
}

impl Folder {
    /// Starts a script in which `$0` is the command.
    fn shell(&self, script: &str) -> Child {
        let mut command = Command::new("sh");
        command.args(["-c", script, env!("CARGO_BIN_EXE_raywarp")]).current_dir(self.0.path());
        // Tests that run under `nohup` ignore SIGHUP, and the command would inherit that.
        // SAFETY: `signal` is async-signal-safe, and the default action runs no code of ours.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGHUP, libc::SIG_DFL);
                Ok(())
            })
        };
        command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn spawn(&self, line: &str) -> Running {
        Running(self.shell(&format!("exec \"$0\" {line}")))
    }

    /// Starts the command, and returns once it has saved a new checkpoint, or has ended.
    fn start(&self, line: &str) -> Running {
        let before = self.state();
        self.spawn(&format!("{line} {CHECKPOINT}")).until(|| self.state() != before)
    }

    fn state(&self) -> Option<Vec<u8>> {
        fs::read(self.0.path().join("state")).ok()
    }

    pub fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.0.path().join(name)).unwrap().permissions().mode() & 0o7777
    }

    fn count_names(&self, part: &str) -> usize {
        self.names().iter().filter(|name| name.contains(part)).count()
    }
}

#[test]
fn killed_runs_resume_to_the_unbroken_image() {
    let folder = Folder::new();
    let mut kills = 0;
    for microseconds in [0, 300, 2_000, 7_000, 11_000] {
        let child = &mut folder.start(&format!("{BOX} --spp 400")).0;
        std::thread::sleep(Duration::from_micros(microseconds));
        child.kill().unwrap();
        kills += u32::from(child.wait().unwrap().signal() == Some(9));
    }
    assert!(
        kills > 0 && folder.succeed(&format!("{BOX} --spp 400 {CHECKPOINT}")).stderr.contains("resuming")
    );
    assert_eq!(folder.names(), ["a.exr", "sky.xml", "state"]);
    let resumed = folder.read("a.exr");
    folder.succeed(&format!("{BOX} --spp 400"));
    assert!(folder.read("a.exr") == resumed);
}

#[test]
fn a_signal_gives_the_result_so_far() {
    for (name, number) in [("INT", 2), ("TERM", 15), ("HUP", 1)] {
        let folder = Folder::new();
        let mut job = folder.start(&format!("{BOX} {ENDLESS} --stats s.json"));
        // Once a terminal is closed, every message fails.
        job.0.stderr.take_if(|_| name == "HUP");
        let (signal, stderr) = job.stop(name);
        assert_eq!(signal, Some(number));
        assert!(name == "HUP" || stderr.contains("a.exr is the result so far"), "{stderr}");
        assert_eq!(folder.names(), ["a.exr", "s.json", "sky.xml", "state"]);
        let so_far = folder.pixels("a.exr");
        let line = format!("{BOX} --spp {} {CHECKPOINT}", folder.stats()["spp"]);
        assert!(folder.succeed(&line).stderr.contains("all from the checkpoint"));
        assert_eq!(folder.pixels("a.exr"), so_far);
    }
}

#[test]
fn under_nohup_a_closed_terminal_changes_nothing() {
    let folder = Folder::new();
    let script = format!("trap '' HUP; exec \"$0\" {SHALLOW_BOX} {ENDLESS} {CHECKPOINT}");
    let mut job = Running(folder.shell(&script)).until(|| folder.state().is_some());
    job.signal("HUP");
    for _ in 0..3 {
        let before = folder.state();
        job = job.until(|| folder.state() != before);
    }
    assert_eq!(job.stop("TERM").0, Some(15));
}

#[test]
fn a_partial_image_replaces_only_an_earlier_one_of_its_job() {
    let folder = Folder::new();
    let interrupt = || folder.start(&format!("{SHALLOW_BOX} {ENDLESS} --stats s.json")).stop("INT").1;
    interrupt();
    let first = folder.read("a.exr");
    interrupt();
    assert!(folder.read("a.exr") != first && folder.count_names("partial") == 0);

    folder.succeed(&format!("{SHALLOW_BOX} --spp 1"));
    fs::set_permissions(folder.0.path().join("a.exr"), fs::Permissions::from_mode(0o600)).unwrap();
    folder.write("a.partial.exr", "of another job");
    let finished = folder.read("a.exr");
    for _ in 0..2 {
        assert!(interrupt().contains("a.partial-2.exr is the result so far"));
        assert!(folder.read("a.exr") == finished && folder.count_names("partial") == 2);
        assert_eq!(folder.mode("a.partial-2.exr"), 0o600);
    }
    let so_far = folder.pixels("a.partial-2.exr");
    folder.succeed(&format!("{SHALLOW_BOX} --spp {} {CHECKPOINT}", folder.stats()["spp"]));
    assert_eq!(folder.pixels("a.exr"), so_far);
    assert_eq!(folder.names(), ["a.exr", "a.partial.exr", "s.json", "sky.xml", "state"]);
    assert_eq!(folder.read("a.partial.exr"), b"of another job");
}

#[test]
fn a_partial_shard_does_not_hinder_a_merge_of_its_folder() {
    let folder = Folder::new();
    folder.succeed(&format!("{BOX} --spp 2 --shard 1/1"));
    folder.start(&format!("{BOX} {ENDLESS} --shard 1/1")).stop("TERM");
    assert_eq!(folder.count_names("a.partial.exr"), 1);
    assert!(folder.succeed("merge . -o all.pfm").stderr.contains("2 spp from 1 shards"));
}

#[test]
fn partial_photons_leave_a_finished_result_of_any_kind() {
    for (command, extension, files) in [
        ("grid --size 2x2 --wavelengths 550", "npy", 2),
        ("grid --size 2x2 --wavelengths 550", "nc", 1),
        ("grid --size 2x2 --wavelengths 450,550,650", "png", 1),
        ("map --size 2", "tif", 2),
        ("profile --distance 3000 --wavelengths 550", "csv", 2),
        ("moon --size 2 --distance 9000", "exr", 1),
    ] {
        let (folder, name) = (Folder::new(), format!("a.{extension}"));
        let line = format!("eclipse {command} -o {name} --body moon --device cpu --photons 1e10");
        for _ in 0..2 {
            assert!(
                folder.start(&line).stop("TERM").1.contains(&format!("so {name} is the result")),
                "{line}"
            );
        }
        folder.write(&name, "finished");
        let (signal, stderr) = folder.start(&line).stop("HUP");
        assert!(
            signal == Some(1) && stderr.contains(&format!("a.partial.{extension} is the result")),
            "{stderr}"
        );
        assert_eq!(folder.read(&name), b"finished");
        assert_eq!(
            (folder.count_names("a.partial."), folder.names().len()),
            (files, 2 * files + 2),
            "{line}"
        );
    }
}

#[test]
fn a_running_job_keeps_others_from_its_files() {
    let folder = Folder::new();
    let job = folder.start(&format!("{BOX} {ENDLESS} --stats s.json"));
    for (line, name) in [
        ("render --resolution 32x24 -o b.exr --checkpoint ./state", "state"),
        ("render sky.xml -o a.exr", "a.exr"),
        ("eclipse moon -o b.png --stats state", "state"),
    ] {
        folder.refuse(line, &[name, "another job"]);
    }
    job.stop("KILL");
    folder.succeed(&format!("{BOX} --time 1ms --stats s.json {CHECKPOINT}"));
    assert_eq!(folder.names(), ["a.exr", "s.json", "sky.xml", "state"]);
}

#[test]
fn renders_at_once_get_names_of_their_own() {
    let folder = Folder::new();
    let line = |number| {
        format!(
            "render sky.xml --device scalar {ENDLESS} --checkpoint {number}.state --checkpoint-interval 1ms"
        )
    };
    let jobs = [1, 2, 3].map(|number| folder.spawn(&line(number)));
    let jobs = jobs
        .map(|job| job.until(|| (1..=3).all(|number| folder.names().contains(&format!("{number}.state")))));
    assert_eq!(jobs.map(|job| job.stop("TERM").0), [Some(15); 3]);
    assert_eq!(
        folder.names(),
        ["1.state", "2.state", "3.state", "sky-2.png", "sky-3.png", "sky.png", "sky.xml"]
    );
}

#[test]
fn neither_a_signal_nor_a_kill_and_a_rerun_leave_a_hidden_file() {
    let folder = Folder::new();
    folder.write(
        "spin.wgsl",
        "@group(0) @binding(0) var<storage, read_write> a: array<atomic<u32>>;
        @compute @workgroup_size(1) fn main() { while atomicLoad(&a[0]) == 0 {} }",
    );
    let run = "run spin.wgsl --threads 1 --device cpu --buffer a=zeros:1 --save a=a.npy";
    assert_eq!(folder.spawn(run).until(|| folder.count_names("lock") > 0).stop("TERM").0, Some(15));
    assert_eq!(folder.names(), ["sky.xml", "spin.wgsl"]);

    let grid = "eclipse grid -o g.npy --size 2x2 --wavelengths 550 --body moon --device cpu";
    folder.start(&format!("{grid} --photons 1e10")).stop("KILL");
    assert!(folder.count_names(".raywarp-") > 0);
    folder.succeed(&format!("{grid} --photons 1e10 --time 1ms {CHECKPOINT}"));
    assert_eq!(folder.names(), ["g.error.npy", "g.npy", "sky.xml", "spin.wgsl", "state"]);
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
