//! `raywarp view` on a virtual X server, with real input events.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use raywarp::scene::glam::Vec3;

use super::Folder;

/// A red square that covers the top right of the picture, under a sky that is in a file of its own.
const SCENE: &str = r#"<scene version="3.0.0">
    <sensor type="perspective">
        <float name="fov" value="40"/>
        <transform name="to_world"><lookat origin="0,0,4" target="0,0,0" up="0,1,0"/></transform>
        <film type="hdrfilm"><integer name="width" value="160"/><integer name="height" value="120"/></film>
    </sensor>
    <shape type="rectangle">
        <transform name="to_world"><translate x="0.9" y="0.9"/></transform>
        <bsdf type="diffuse"><rgb name="reflectance" value="1,0,0"/></bsdf>
    </shape>
    <include filename="light.xml"/>
</scene>"#;

/// A floor under sunlit water, which is black without light paths.
const POOL: &str = r#"<scene version="3.0.0">
    <sensor type="perspective">
        <float name="fov" value="40"/>
        <transform name="to_world"><lookat origin="0,0,2" target="0,0,0" up="0,1,0"/></transform>
    </sensor>
    <emitter type="directional"><vector name="direction" value="0.6,0,-0.8"/></emitter>
    <shape type="rectangle"/>
    <shape type="rectangle">
        <transform name="to_world"><translate z="0.05"/></transform>
        <bsdf type="dielectric"/>
    </shape>
</scene>"#;

fn light(radiance: &str) -> String {
    format!(
        "<scene version='3.0.0'><emitter type='constant'><rgb name='radiance' value='{radiance}'/></emitter></scene>"
    )
}

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[track_caller]
fn wait_for<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        sleep(Duration::from_millis(20));
    }
}

struct Desktop {
    viewer: Running,
    _server: Running,
    folder: Folder,
    display: String,
    saves: usize,
}

impl Desktop {
    fn open() -> Option<Self> {
        let folder = Folder::new();
        let mut server = Command::new("Xvfb");
        server
            .args("-displayfd 1 -nolisten tcp -noreset -screen 0 320x240x24 -fbdir .".split(' '))
            .current_dir(&folder.0);
        let server = Command::new("xdotool")
            .arg("version")
            .output()
            .and_then(|_| server.stdout(Stdio::piped()).stderr(Stdio::null()).spawn());
        let Ok(mut server) = server.map(Running) else {
            raywarp_testing::skip("Xvfb and xdotool");
            return None;
        };
        let display =
            format!(":{}", BufReader::new(server.0.stdout.take()?).lines().next().unwrap().unwrap());

        folder.write("room.xml", SCENE);
        folder.write("light.xml", &light("0.25"));
        let [out, errors] = ["out", "errors"].map(|name| File::create(folder.0.path().join(name)).unwrap());
        let mut viewer = view(&folder, "room.xml --spp 2 --device scalar");
        let viewer = Running(viewer.env("DISPLAY", &display).stdout(out).stderr(errors).spawn().unwrap());
        let desktop = Self { viewer, _server: server, folder, display, saves: 0 };
        wait_for(|| desktop.xdotool("search --onlyvisible --name 2.spp windowfocus --sync").then_some(()));
        Some(desktop)
    }

    fn xdotool(&self, line: &str) -> bool {
        Command::new("xdotool")
            .args(line.split(' '))
            .env("DISPLAY", &self.display)
            .output()
            .unwrap()
            .status
            .success()
    }

    #[track_caller]
    fn act(&self, line: &str) {
        assert!(self.xdotool(line));
    }

    fn drag(&self, button: u32, x: i32, y: i32) {
        self.act(&format!(
            "mousemove 80 60 mousedown {button} mousemove {} {} mouseup {button}",
            80 + x,
            60 + y
        ));
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.folder.read(name)).unwrap()
    }

    /// Saves with `key`, and gives the flags that were printed.
    fn save(&mut self, key: &str) -> String {
        self.act(&format!("key {key}"));
        self.saves += 1;
        wait_for(|| (self.text("errors").matches(" spp\n").count() == self.saves).then_some(()));
        self.text("out").lines().last().unwrap().to_owned()
    }

    /// The eye and the target.
    fn pose(&mut self) -> [Vec3; 2] {
        let flags = self.save("p");
        let point = |index| {
            Vec::from_iter(flags.split(' ').nth(index).unwrap().split(',').map(|x| x.parse().unwrap()))
        };
        [1, 3].map(|index| Vec3::from_slice(&point(index)))
    }

    /// Waits for a finished picture of this `size`, checks that its flags make `render` give the same, and gives its mean.
    fn mean_as_rendered(&mut self, size: &str) -> f32 {
        // A save may come before the last sample.
        let (flags, saved) = wait_for(|| {
            let (flags, errors) = (self.save("shift+p"), self.text("errors"));
            Some((flags, errors.lines().last()?.strip_suffix(&format!(": {size}, 2 spp"))?.to_owned()))
        });
        assert!(flags.ends_with(&format!("--resolution {size}")), "{flags}");
        self.folder.succeed(&format!("render room.xml --spp 2 --device scalar -o again.exr {flags}"));
        let (shown, again) = (self.folder.pixels(&saved), self.folder.pixels("again.exr"));
        let count = shown.len() as f32;
        let error = shown.iter().zip(again).map(|(shown, again)| (shown - again).abs()).sum::<f32>() / count;
        assert!(error < 1e-4, "{error}");
        shown.iter().sum::<f32>() / count
    }

    /// Waits until a pixel of the screen has this colour. The server keeps its screen in an XWD file, which ends
    /// with the pixels.
    #[track_caller]
    fn expect(&self, x: usize, y: usize, [red, green, blue]: [u8; 3]) {
        wait_for(|| {
            let file = self.folder.read("Xvfb_screen0");
            file[file.len() - 4 * (320 * (240 - y) - x)..].starts_with(&[blue, green, red]).then_some(())
        });
    }
}

fn view(folder: &Folder, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_raywarp"));
    command.arg("view").args(line.split_whitespace()).current_dir(&folder.0);
    command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
    command
}

#[test]
fn without_a_display_it_says_so() {
    let output = view(&Folder::new(), "").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(message.starts_with("error: there is no display for a window (neither"), "{message}");
}

#[test]
fn the_camera_follows_the_controls_and_its_flags_give_the_same_picture() {
    let Some(mut desktop) = Desktop::open() else { return };
    let home = desktop.pose();
    assert!(home[0] == 4.0 * Vec3::Z && home[1].length() < 1e-4, "{home:?}");

    // The signs of the changes to the eye's x, y and z, and to the target's.
    type Action = fn(&Desktop);
    let controls: [(Action, [[i32; 3]; 2]); 6] = [
        (|desktop| desktop.drag(1, 10, 10), [[-1, 1, -1], [0, 0, 0]]),
        (|desktop| desktop.drag(2, 10, 10), [[-1, 1, 0], [-1, 1, 0]]),
        (|desktop| desktop.drag(3, 10, 10), [[0, 0, 0], [1, -1, 1]]),
        (|desktop| desktop.act("mousemove 80 60 click 4"), [[0, 0, -1], [0, 0, 0]]),
        (|desktop| desktop.act("keydown w keydown d sleep 0.3 keyup w keyup d"), [[1, 0, -1], [1, 0, -1]]),
        (|desktop| desktop.act("key r"), [[0; 3]; 2]),
    ];
    for (action, signs) in controls {
        desktop.act("key r");
        action(&desktop);
        let pose = desktop.pose();
        let sign = |change: f32| i32::from(change > 1e-4) - i32::from(change < -1e-4);
        assert_eq!([0, 1].map(|point| (pose[point] - home[point]).to_array().map(sign)), signs, "{pose:?}");
    }

    desktop.drag(1, 15, -5);
    desktop.act("key bracketleft getwindowfocus windowsize --sync 100 130");
    assert!(desktop.mean_as_rendered("100x130") > 0.1);
    assert!(desktop.folder.names().contains(&"room-7.png".into()), "no save replaces another");

    desktop.xdotool("key Escape");
    assert!(wait_for(|| desktop.viewer.0.try_wait().unwrap()).success());
}

#[test]
fn a_caustic_is_shown_as_it_is_rendered() {
    let Some(mut desktop) = Desktop::open() else { return };
    desktop.folder.write("room.xml", POOL);
    wait_for(|| (desktop.pose()[0] == 2.0 * Vec3::Z).then_some(()));
    desktop.drag(2, 2, 0);
    desktop.act("getwindowfocus windowsize --sync 200 150");
    assert!(desktop.mean_as_rendered("200x150") > 0.03);
}

#[test]
fn the_window_follows_the_exposure_and_the_files() {
    let Some(mut desktop) = Desktop::open() else { return };
    let (sky, square) = ((5, 115), (120, 55));
    desktop.expect(sky.0, sky.1, [137; 3]);
    desktop.expect(square.0, square.1, [137, 0, 0]);
    desktop.act("key plus key plus");
    desktop.expect(sky.0, sky.1, [188; 3]);
    desktop.drag(2, 2, 0);
    let pose = desktop.pose();
    assert!(desktop.text("out").ends_with("--exposure 1\n"));

    desktop.folder.write("light.xml", &light("0, 0.25, 0"));
    desktop.expect(sky.0, sky.1, [0, 188, 0]);

    // The error's panel is red, and the old picture stays.
    desktop.folder.write("light.xml", "<scene version='3.0.0'><include filename='a'/></scene>");
    desktop.expect(1, 1, [0x8c, 0x14, 0x14]);
    desktop.expect(sky.0, sky.1, [0, 188, 0]);
    assert!(desktop.text("errors").contains("error: light.xml:1: cannot find \"a\""));

    desktop.folder.write("a.part", &light("0, 0, 0.25"));
    fs::rename(desktop.folder.0.path().join("a.part"), desktop.folder.0.path().join("a")).unwrap();
    desktop.expect(sky.0, sky.1, [0, 0, 188]);
    assert_eq!(desktop.pose(), pose);

    desktop.act("key r");
    desktop.folder.write("room.xml", &SCENE.replace("0,0,4", "0,0,5"));
    wait_for(|| (desktop.pose()[0] == 5.0 * Vec3::Z).then_some(()));
}
