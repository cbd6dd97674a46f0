//! Lowered shaders, in validators and in a host that is not raywarp's.

use std::path::{Path, PathBuf};
use std::process::Command;

use raywarp_runtime::Device;
use raywarp_shaders::{Format, Lowered, Options, ResourceBinding, ShaderStage};
use tempfile::TempDir;

use crate::cases::Case;
use crate::interface::spirv_has;

pub fn lower(case: &Case, extension: &str, options: &Options) -> Lowered {
    let format = Format::of(&Path::new("out").with_extension(extension)).unwrap();
    case.shader()
        .lower(format, options)
        .unwrap_or_else(|error| panic!("{} to {extension}: {error}", case.name))
}

pub fn text(case: &Case, extension: &str) -> String {
    String::from_utf8(lower(case, extension, &Options::default()).code).unwrap()
}

pub fn save(folder: &TempDir, case: &Case, extension: &str, options: &Options) -> PathBuf {
    let path = folder.path().join(format!("{}.{extension}", case.name));
    std::fs::write(&path, lower(case, extension, options).code).unwrap();
    path
}

/// Whether the command works. If not, the test is skipped for want of `what`.
pub fn available(what: &str, program: &str, arguments: &[&str]) -> bool {
    let works = Command::new(program).args(arguments).output().is_ok_and(|output| output.status.success());
    if !works {
        raywarp_testing::skip(what);
    }
    works
}

/// What a command prints, which must succeed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}\n{stdout}{stderr}");
    stdout
}

fn every_case() -> impl Iterator<Item = Case> {
    let endless = Case::new("endless.wgsl", "fn f() { f(); } @compute @workgroup_size(1) fn main() { f(); }");
    Case::compute().chain(Case::all("graphics")).chain([endless])
}

#[test]
fn each_cycle_is_reported_and_the_output_computes_the_same() {
    for case in Case::compute() {
        let lowered = lower(&case, "wgsl", &Options::default());
        let mut reported = Vec::from_iter(lowered.cycles.iter().map(|cycle| format!("{:?}", cycle.lowering)));
        let mut expected = Vec::from_iter(case.says("becomes").into_iter().flat_map(|list| list.split(", ")));
        reported.sort();
        expected.sort();
        assert_eq!(reported, expected, "{}", case.name);
        let can_overflow = expected.contains(&"Machine") && case.says("bounded").is_none();
        assert_eq!(
            lowered.status,
            can_overflow.then_some(ResourceBinding { group: 0, binding: 1 }),
            "{}",
            case.name
        );

        let output = Case::new("lowered.wgsl", str::from_utf8(&lowered.code).unwrap());
        assert!(lower(&output, "spv", &Options::default()).cycles.is_empty());
        case.check(&output.shader(), can_overflow, &Device::cpu(), None);
    }
}

#[test]
fn spirv_is_valid() {
    if available("spirv-val", "spirv-val", &["--version"]) {
        let folder = TempDir::new().unwrap();
        for case in every_case() {
            succeed(Command::new("spirv-val").args(["--target-env", "vulkan1.1"]).arg(save(
                &folder,
                &case,
                "spv",
                &Options::default(),
            )));
        }
    }
}

#[test]
fn glsl_is_valid() {
    if available("glslangValidator", "glslangValidator", &["--version"]) {
        let folder = TempDir::new().unwrap();
        let mut paths = Vec::new();
        for mut case in every_case() {
            // GLSL has no way to say these.
            case.text = case.text.replace("@size(24)", "").replace("@align(32)", "");
            for (extension, stage) in [
                ("comp", ShaderStage::Compute),
                ("vert", ShaderStage::Vertex),
                ("frag", ShaderStage::Fragment),
            ] {
                if case.name.ends_with(extension) || case.text.contains(&format!("@{stage:?}").to_lowercase())
                {
                    paths.push(save(&folder, &case, extension, &Options::default()));
                }
            }
        }
        succeed(Command::new("glslangValidator").args(paths));
    }
}

#[test]
fn msl_and_hlsl_are_written() {
    for case in every_case() {
        assert!(
            text(&case, "metal").contains("metal_stdlib") && text(&case, "hlsl").contains("return"),
            "{}",
            case.name
        );
    }
}

#[test]
fn names_bindings_and_layouts_are_kept() {
    if !crate::has_glslang() {
        return;
    }
    let [bones, fractal, mirror] = &Case::all("graphics")[..] else {
        panic!("there are three shaders for graphics")
    };
    for (case, extension, expected) in [
        (
            fractal,
            "wgsl",
            &[
                "fn vertex1(",
                "fn fragment1(",
                "override gain2:",
                "@size(24) zoom:",
                "@group(1) @binding(2)",
                "fn corner(",
            ][..],
        ),
        (
            mirror,
            "frag",
            &[
                "layout(binding = 1) uniform sampler2D albedo;",
                "layout(std140, binding = 0) uniform Scene {",
                "} scene;",
                "uniform Push push;",
                "vec3 background(vec3 direction)",
            ],
        ),
        (
            bones,
            "vert",
            &[
                "layout(std140, binding = 0) uniform Pose",
                "layout(std430, binding = 0) readonly buffer Bones",
            ],
        ),
    ] {
        let text = text(case, extension);
        expected.iter().for_each(|expected| assert!(text.contains(expected), "no `{expected}` in:\n{text}"));
    }
    spirv_has(mirror, &["%RADII SpecId"]);
    assert!(
        lower(mirror, "wgsl", &Options::default())
            .notes
            .concat()
            .contains("`RADII` must be known at compile time")
    );
    let notes = lower(bones, "spv", &Options::default()).notes.join("\n");
    for expected in [
        "`frame` had no location, and is now at 1",
        "`LooseUniforms` had no binding",
        "shared the binding 0:0, and is now at 0:1",
    ] {
        assert!(notes.contains(expected), "{notes}");
    }
}

#[test]
fn another_host_runs_the_output_and_sees_an_overflow() {
    let has_host = || available("Python's wgpu package", "python3", &["-c", "import wgpu"]);
    if raywarp_testing::gpu().is_none() || !has_host() {
        return;
    }
    let (folder, mut runs) = (TempDir::new().unwrap(), Vec::new());
    let mut shallow = Case::compute().find(|case| case.name == "fibonacci.wgsl").unwrap();
    shallow.name = "shallow.wgsl".to_owned();
    for case in Case::compute().filter(|case| case.says("only run").is_none()).chain([shallow]) {
        let options =
            Options { max_depth: if case.name == "shallow.wgsl" { 4 } else { 32 }, ..Options::default() };
        // wgpu cannot read the SPIR-V for these.
        let reads_spirv =
            !["frexp", "atomicCompSwap", "umulExtended"].iter().any(|function| case.text.contains(function));
        for extension in ["wgsl", "spv"].into_iter().take(1 + usize::from(reads_spirv)) {
            let path = save(&folder, &case, extension, &options);
            let given = Vec::from_iter(case.words("given").into_iter().flat_map(u32::to_le_bytes));
            std::fs::write(path.with_added_extension("in"), given).unwrap();
            runs.push((path, (options.max_depth == 32).then(|| case.words("expect"))));
        }
    }
    succeed(
        Command::new("python3")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/host.py"))
            .args(runs.iter().map(|run| &run.0)),
    );
    for (path, expected) in runs {
        let bytes = std::fs::read(path.with_added_extension("out")).unwrap();
        let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
        let (data, status) = words.split_at(words.len() - 16);
        assert_eq!((status[0] == 0).then_some(data), expected.as_deref(), "{}", path.display());
    }
}
