//! Shaders on raywarp's devices.

use std::ops::ControlFlow;

use raywarp_kernel::Buffer;
use raywarp_runtime::{Device, Launch, Schedule};
use raywarp_shaders::{Error, Setup, Threads};

use crate::cases::Case;

fn devices() -> impl Iterator<Item = Device> {
    [Device::cpu()].into_iter().chain(raywarp_testing::gpu())
}

fn setup(threads: Threads, settings: &[&str]) -> Setup {
    Setup {
        threads,
        entry: None,
        settings: settings.iter().map(|setting| setting.parse().unwrap()).collect(),
    }
}

/// The words of a WGSL shader's buffer `data`, which starts as `words` zeros.
fn run(device: &Device, text: &str, setup: &Setup, words: usize) -> Result<Vec<u32>, Error> {
    let shader = Case::new(
        "test.wgsl",
        &format!("@group(0) @binding(0) var<storage, read_write> data: array<u32>;\n{text}"),
    )
    .shader();
    let mut job = shader.bind(setup, vec![("data".to_owned(), Buffer::zeroed(words))])?;
    job.run_with(device, |launch| launch.stack_limit(1 << 20))?;
    job.buffer("data").map(<[u32]>::to_vec)
}

#[test]
fn every_case_on_every_device_with_and_without_suspending() {
    let cases = Vec::from_iter(Case::compute().map(|case| (case.shader(), case)));
    for device in devices() {
        for (shader, case) in &cases {
            [None, Some(300)].into_iter().for_each(|fuel| case.check(shader, false, &device, fuel));
        }
    }
}

#[test]
fn regroup_takes_effect_whether_it_is_declared_or_not() {
    for case in Case::compute().filter(|case| case.name.starts_with("regroup")) {
        let declaration =
            if case.name.ends_with("wgsl") { "fn regroup(key: u32) {}" } else { "void regroup(int key) {}" };
        for shader in [case.shader(), Case::new(&case.name, &(case.text.clone() + declaration)).shader()] {
            for schedule in Schedule::CHOICES {
                let buffers = vec![("0".to_owned(), case.words("given").into())];
                let mut job = shader.bind(&Setup::new(case.words("threads")[0]), buffers).unwrap();
                let device = Device::interpreter();
                job.set_schedule(schedule);
                job.run(&device).unwrap();
                assert_eq!(job.buffer("0").unwrap(), case.words("expect"), "{}, {schedule}", case.name);
                assert_eq!(device.statistics().schedule, Some(schedule));
            }
        }
    }
}

#[test]
fn a_shader_may_have_a_regroup_of_its_own() {
    let text =
        "fn regroup(key: u32) { data[0] = key; } @compute @workgroup_size(1) fn main() { regroup(7); }";
    assert_eq!(run(&Device::cpu(), text, &Setup::new(1), 1).unwrap(), [7]);
}

#[test]
fn files_as_editors_save_them() {
    for case in Case::compute() {
        let saved =
            Case::new(&case.name.to_uppercase(), &format!("\u{feff}{}", case.text.replace('\n', "\r\n")));
        case.check(&saved.shader(), false, &Device::cpu(), None);
    }
}

#[test]
fn settings_reach_uniforms_push_constants_and_overrides() {
    let text = "
        struct Light { position: vec3f, steps: array<vec4u, 2> }
        @group(1) @binding(0) var<uniform> light: Light;
        var<immediate> shift: i32;
        override width = 2u;
        override height = width + 1;
        @compute @workgroup_size(width, height) fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) n: vec3u) {
            data[id.y * 4 + id.x] = u32(light.position.z + f32(shift)) + light.steps[id.y][id.x] + 100 * n.x + 1000 * height;
        }";
    let setup = setup(
        Threads::Grid([3, 2, 1]),
        &["position=0, 0, 7.5", "light.steps=1,2,3,4,5,6,7,8", "shift=-7", "width=1"],
    );
    for device in devices() {
        assert_eq!(run(&device, text, &setup, 8).unwrap(), [2301, 2302, 2303, 0, 2305, 2306, 2307, 0]);
    }
}

#[test]
fn failures_name_their_line_on_every_device() {
    let main = "@compute @workgroup_size(1) fn main() {";
    for (text, line, expected) in [
        (
            format!("{main}\ndata[data[0] + 2] = 1; }}"),
            3,
            "an index into `data` is out of range: the length is 2",
        ),
        (
            format!("{main} var own: array<u32, 20>;\n\nown[i32(data[0]) - 1] = 1; }}"),
            4,
            "`own` is out of range",
        ),
        (
            format!("fn f(n: u32) -> u32 {{\nreturn f(n + 1) / n; }}\n{main} data[0] = f(data[1]); }}"),
            3,
            "calling `f` overflowed the stack",
        ),
    ] {
        for device in devices() {
            let Err(Error::Source(error)) = run(&device, &text, &Setup::new(1), 2) else {
                panic!("{text} did not fail so")
            };
            assert!(error.line == line && error.message.contains(expected), "{error}");
        }
    }
}

#[test]
fn each_workgroup_starts_with_zeros() {
    let text = "var<workgroup> count: atomic<u32>;
        @compute @workgroup_size(2) fn main(@builtin(global_invocation_id) id: vec3u) {
            atomicAdd(&count, id.x);
            workgroupBarrier();
            data[id.x] = atomicLoad(&count);
        }";
    for device in devices() {
        assert_eq!(run(&device, text, &Setup::new(5), 6).unwrap(), [1, 1, 5, 5, 9, 9]);
    }
}

#[test]
fn the_interpreter_finds_a_barrier_that_threads_miss() {
    let text = "@compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) { if i == 1 { workgroupBarrier(); } }";
    let error = run(&Device::cpu(), text, &Setup::new(2), 1).unwrap_err().to_string();
    assert!(error.contains("only some threads of the workgroup reached this barrier"), "{error}");
}

#[test]
fn a_function_that_only_calls_itself_can_be_cancelled() {
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let shader =
        Case::new("endless.wgsl", "fn f() { f(); } @compute @workgroup_size(1) fn main() { f(); }").shader();
    let mut job = shader.bind(&Setup::new(1), Vec::new()).unwrap();
    let outcome = job.run_with(&gpu, |launch| launch.progress(|_| ControlFlow::Break(())));
    assert!(matches!(outcome, Err(Error::Runtime(raywarp_runtime::Error::Cancelled))), "{outcome:?}");
}

#[test]
fn more_workgroups_than_one_dispatch_takes() {
    const WORDS: u32 = 5_000_000;
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let text = "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { data[id.x] = id.x; }";
    assert!(run(&gpu, text, &Setup::new(WORDS), WORDS as usize).unwrap().into_iter().eq(0..WORDS));
}

/// The shader that a forum user's watchdog killed. Its grid is made smaller here.
#[test]
fn the_posted_photon_tracer_gives_one_grid_however_it_is_suspended() {
    const SIDE: usize = 64;
    let Some(path) = raywarp_testing::shared("peers/posted_photon.comp") else { return };
    let text = std::fs::read_to_string(path).unwrap().replace("local_size_variable", "local_size_x = 32");
    let shader =
        Case::new("photon.comp", &text.replace("TEX_WIDTH = 1024u", &format!("TEX_WIDTH = {SIDE}u")))
            .shader();
    // Slopes that are powers of two make each device's arithmetic decide alike.
    let photon = |n: u32| {
        let [x, y, dx, dy, intensity] =
            [0.0, (n % 60) as f32 + 0.3, 1.0, -1.0 / (1 << (n % 4)) as f32, 1.0].map(f32::to_bits);
        [x, y, dx, dy, 380 + n, intensity]
    };
    let grid = |device: &Device, adjust: fn(Launch) -> Launch| {
        let buffers = vec![
            ("photons".to_owned(), (0..100).flat_map(photon).collect()),
            ("1".to_owned(), Buffer::zeroed(SIDE * SIDE * 360)),
        ];
        let mut job = shader
            .bind(&setup(Threads::Count(128), &["xAxisScalingFactor=1", "rectangleHeight=1"]), buffers)
            .unwrap();
        job.run_with(device, adjust).unwrap();
        job.buffer("pixels").unwrap().to_vec()
    };
    let reference = grid(&Device::cpu(), |launch| launch);
    assert!(reference.iter().sum::<u32>() >= 100 * 100 * SIDE as u32);
    if let Some(gpu) = raywarp_testing::gpu() {
        assert!(grid(&gpu, |launch| launch.short_threads()) == reference);
        assert!(grid(&gpu, |launch| launch.fuel(200)) == reference);
    }
}
