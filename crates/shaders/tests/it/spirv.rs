//! Shaders that go through glslang, and SPIR-V as input.

use std::process::Command;

use raywarp_runtime::Device;
use raywarp_shaders::{Error, Format, Lowered, Lowering, Options, ResourceBinding, Setup, Shader};
use tempfile::TempDir;

use crate::cases::Case;
use crate::interface::{has, refused_in, spirv_has};
use crate::lower::{available, lower, save, succeed, text};
use crate::vulkan::Host;

/// A shader of `tests/vulkan`, with these macros defined.
pub fn vulkan_case(name: &str, macros: &[&str]) -> Case {
    let case = Case::all("vulkan").into_iter().find(|case| case.name == name).unwrap();
    let defines = String::from_iter(macros.iter().map(|name| format!("\n#define {name}")));
    Case::new(name, &case.text.replacen('\n', &(defines + "\n"), 1))
}

/// Lowers to SPIR-V for [`Host`], and checks that it is valid.
pub fn for_host(case: &Case, options: Options) -> Lowered {
    let options = Options { status: Some(ResourceBinding { group: 0, binding: 1 }), ..options };
    let lowered = lower(case, "spv", &options);
    let is_later = lowered.notes.iter().any(|note| note == "the shader needs Vulkan 1.2");
    validate(&lowered.code, if is_later { "vulkan1.2" } else { "vulkan1.1" });
    lowered
}

pub fn validate(code: &[u8], environment: &str) {
    if available("spirv-val", "spirv-val", &["--version"]) {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("a.spv"), code).unwrap();
        succeed(
            Command::new("spirv-val")
                .args(["--scalar-block-layout", "--target-env", environment])
                .arg(folder.path().join("a.spv")),
        );
    }
}

/// The picture of the ray-query path tracer.
pub fn render(host: &Host, lowered: &Lowered, state: &[u32]) -> (Vec<f32>, u32) {
    let outcome = host.run(&lowered.code, [2, 3, 1], &host.buffer(&[0; 3 * 16 * 12]), state, false);
    assert_eq!(outcome.state[0], 0);
    (outcome.data.into_iter().map(f32::from_bits).collect(), outcome.dispatches)
}

pub fn assert_same_picture(picture: &[f32], reference: &[f32]) {
    assert!(reference.iter().any(|&value| value > 2.0) && reference.iter().any(|&value| value < 0.5));
    assert!(picture.iter().zip(reference).all(|(a, b)| (a - b).abs() < 1e-4), "{picture:?}\n{reference:?}");
}

#[test]
fn a_recursive_path_tracer_on_ray_queries_matches_its_iterative_form() {
    if !crate::has_glslang() {
        return;
    }
    let [recursive, iterative] = [&[][..], &["ITERATIVE"]]
        .map(|macros| for_host(&vulkan_case("path_tracer.comp", macros), Options::default()));
    assert_eq!(
        (recursive.cycles[0].lowering, &recursive.cycles[0].functions[..]),
        (Lowering::Machine, &["trace".to_owned()][..])
    );
    assert!(iterative.cycles.is_empty() && recursive.status.is_some());
    // Once the depth is a constant, it is proven.
    let fixed = for_host(
        &vulkan_case("path_tracer.comp", &[]),
        Options { settings: vec!["MAX_DEPTH=6".parse().unwrap()], ..Options::default() },
    );
    assert_eq!(fixed.status, None);
    let Some(host) = Host::open() else { return };
    let reference = render(&host, &iterative, &[0; 16]).0;
    [recursive, fixed]
        .iter()
        .for_each(|lowered| assert_same_picture(&render(&host, lowered, &[0; 16]).0, &reference));
}

/// wgpu has no Vulkan on Apple's systems.
#[cfg(not(target_vendor = "apple"))]
#[test]
fn recursion_keeps_buffer_references_and_numbers_of_any_width() {
    if !crate::has_glslang() {
        return;
    }
    let lowered = for_host(&vulkan_case("wide.comp", &[]), Options::default());
    let Some(host) = Host::open() else { return };
    // A complete tree of 7 nodes follows the results.
    let data = host.linked_buffer(|address| {
        let node = |n: u64| if n < 7 { address + 32 + 24 * n } else { 0 };
        let nodes = (0..7).flat_map(|n| [node(2 * n + 1), node(2 * n + 2), (1 << 40) + n]);
        bytemuck::pod_collect_to_vec(&Vec::from_iter([node(0), 0, 0, 0].into_iter().chain(nodes)))
    });
    let words = host.run(&lowered.code, [1; 3], &data, &[0; 16], false).data;
    let [total, thirds] = [2, 4].map(|at| u64::from(words[at]) | u64::from(words[at + 1]) << 32);
    assert_eq!((total, f32::from_bits(words[6]), words[7] as i32), (3 * ((7 << 40) + 21), 4.5, -7));
    assert!((f64::from_bits(thirds) - 7.0 / 3.0).abs() < 1e-14);
}

#[test]
fn the_interface_stays_around_rewritten_code() {
    if !crate::has_glslang() {
        return;
    }
    let case = vulkan_case("resources.frag", &[]);
    let kept = [
        "%LIGHTS SpecId 0",
        "%FADE SpecId 2",
        "%maps Binding 0",
        "RowMajor",
        "NonUniform",
        "OpGroupNonUniformFAdd",
        "OpKill",
    ];
    spirv_has(&case, &[&kept[..], &["OpTypeSampledImage", "!SpecId 1", "!raywarp_stub"]].concat());
    let lowered = lower(&case, "spv", &Options::default());
    assert_eq!(lowered.status, Some(ResourceBinding { group: 0, binding: 2 }));
    has(&lowered.notes.concat(), &["`STEPS` must be known at compile time", "!LIGHTS"]);
}

#[test]
fn implicitly_sized_arrays_get_their_lengths() {
    if !crate::has_glslang() {
        return;
    }
    let source = "#version 450\nlayout(binding = 0) uniform sampler2D maps[]; layout(binding = 1) readonly buffer Data { float data[]; };
        float f(float x) { return x < 1.0 ? texture(maps[4], vec2(x)).x : f(x - 1.0) * f(data[6]); }
        void main() { gl_ClipDistance[2] = f(data[0]); gl_Position = vec4(1); }";
    let lengths =
        ["OpTypeArray %float %uint_3", "OpTypeArray %float %uint_1", " %uint_5", "OpTypeRuntimeArray %float"];
    spirv_has(
        &Case::new("a.vert", source),
        &[&lengths[..], &["!RuntimeDescriptorArray", "!descriptor_indexing"]].concat(),
    );
}

#[test]
fn rewritten_code_keeps_infinite_constants() {
    let source = "#version 450\n// threads: 1\n// given: 3\n// expect: 4286578688
        layout(binding = 0) buffer Data { uint data; }; const vec2 FAR = vec2(1.0 / 0.0, 1.0);
        vec2 f(uint n) { return n == 0u ? FAR : min(-f(n - 1u), f(n / 2u) * FAR.x); }
        void main() { data = floatBitsToUint(f(data).x); }";
    let case = Case::new("a.comp", source);
    let lowered = for_host(&case, Options::default());
    case.check(&Shader::from_spirv("a.spv", &lowered.code).unwrap(), true, &Device::cpu(), None);
}

#[test]
fn what_needs_no_rewriting_passes_through() {
    if !crate::has_glslang() {
        return;
    }
    let case = vulkan_case("path_tracer.comp", &["ITERATIVE"]);
    let code = lower(&case, "spv", &Options::default()).code;
    assert!(
        Shader::from_spirv("a.spv", &code).unwrap().lower(Format::SpirV, &Options::default()).unwrap().code
            == code
    );
    let glsl = Case::new("a.comp", &text(&case, "comp"));
    has(&glsl.text, &["#extension GL_EXT_ray_query : require\n", "\n    vec3 sum = vec3(0);\n", "!#define"]);
    assert!(lower(&glsl, "spv", &Options::default()).code == code);

    let sized = "#version 450\nlayout(local_size_x_id = 4) in; layout(constant_id = 1) const int K = 3; shared int tile[2 * K];
        layout(binding = 0) buffer Data { uvec2 data; }; uint f(uint n) { return n < 2 ? n : f(n - 1) + f(n - 2); }
        void main() { tile[1] = 1; data = f(data.x) * gl_WorkGroupSize.yx; }";
    spirv_has(&Case::new("a.comp", sized), &["%K SpecId 1", "SpecId 4", "VectorShuffle"]);
}

#[test]
fn what_cannot_be_rewritten_is_refused_at_its_line() {
    if !crate::has_glslang() {
        return;
    }
    let case = |code: &str| {
        let extensions = ["EXT_ray_query", "KHR_shader_subgroup_vote"]
            .map(|name| format!("#extension GL_{name} : require\n"))
            .concat();
        Case::new(
            "a.comp",
            &format!(
                "#version 460\n{extensions}layout(binding = 0) uniform accelerationStructureEXT scene;\n{code}\nvoid main() {{ f(1.0); }}"
            ),
        )
    };
    let start = "rayQueryEXT query; rayQueryInitializeEXT(query, scene, 0, 255, vec3(0), 0.0, vec3(x), 9.0);";
    for (code, expected) in [
        (
            format!(
                "void f(float x) {{ {start} if (x < 4.0) f(x + 1.0);\nrayQueryProceedEXT(query); //!\n}}"
            ),
            "cannot be kept across a recursive call",
        ),
        (
            "void f(float x) {\nif (subgroupAny(x < 4.0)) //!\nf(x + 1.0); }".to_owned(),
            "subgroup operation in non-uniform control flow",
        ),
    ] {
        refused_in(&case(&code), &["spv"], expected);
    }
    // raywarp's own front end stops earlier, at what it does not know.
    let Err(Error::Source(error)) = case("void f(float x) {\n\nx = y;\n}").parse() else { panic!() };
    assert!(error.line == 7 && error.message.contains("undeclared identifier"), "{error}");
}

#[test]
fn what_is_written_for_opengl_gets_bindings_even_with_extensions() {
    if !crate::has_glslang() {
        return;
    }
    let source = "#version 450\nuniform double gain; in vec2 uv; out vec4 color; void main() { color = vec4(gain * uv.x); }";
    let case = Case::new("a.frag", source);
    spirv_has(&case, &["%LooseUniforms Block", "OpTypeFloat 64", "%uv Location 0"]);
    has(&lower(&case, "spv", &Options::default()).notes.concat(), &["`LooseUniforms` is at 0:0, "]);
}

/// SPIR-V from glslang, from naga and from an optimiser, which leaves phis.
#[test]
fn run_takes_spirv() {
    let (folder, optimises) = (TempDir::new().unwrap(), available("spirv-opt", "spirv-opt", &["--version"]));
    // naga packs bytes with 8-bit numbers, which a run lacks.
    for case in Case::compute().filter(|case| !case.text.contains("pack4x")) {
        let path = save(&folder, &case, "spv", &Options::default());
        let has_status = lower(&case, "spv", &Options::default()).status.is_some();
        case.check(&Shader::load(&path).unwrap(), has_status, &Device::cpu(), None);
        if optimises {
            succeed(
                Command::new("spirv-opt").args(["-O", "--preserve-bindings"]).arg(&path).arg("-o").arg(&path),
            );
            case.check(&Shader::load(&path).unwrap(), has_status, &Device::cpu(), None);
        }
    }
}

#[test]
fn recursive_spirv_of_a_later_version_is_lowered_and_run() {
    if !available("spirv-as", "spirv-as", &["--version"]) {
        return;
    }
    let folder = TempDir::new().unwrap();
    let (listing, path) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fibonacci.spvasm"), folder.path().join("a.SPV"));
    succeed(Command::new("spirv-as").args(["--target-env", "vulkan1.2", listing, "-o"]).arg(&path));
    let shader = Shader::load(&path).unwrap();
    let lowered = shader.lower(Format::SpirV, &Options::default()).unwrap();
    validate(&lowered.code, "vulkan1.2");
    validate(
        &shader.lower(Format::SpirV, &Options { suspend: true, ..Options::default() }).unwrap().code,
        "vulkan1.2",
    );
    let case = Case::new("a.comp", "// threads: 1\n// given: 20\n// expect: 6765");
    case.check(&shader, false, &Device::cpu(), None);
    case.check(&Shader::from_spirv("b.spv", &lowered.code).unwrap(), true, &Device::cpu(), None);
    has(&shader.lower(Format::Wgsl, &Options::default()).unwrap_err().to_string(), &["only to SPIR-V"]);
}

#[test]
fn a_run_reads_any_layout_and_sets_specialisation_constants() {
    if !crate::has_glslang() {
        return;
    }
    let source = "#version 450\n#extension GL_EXT_scalar_block_layout : require
        layout(local_size_x_id = 0) in; layout(constant_id = 1) const int K = 1; shared float tile[2 * K];
        layout(binding = 0, scalar) buffer Data { layout(row_major) mat2 turn; vec3 points[]; };
        layout(push_constant) uniform Push { float gain; };
        void main() { uint i = gl_GlobalInvocationID.x; points[i] = vec3(turn * points[i].xy * gain, tile.length()) + turn[1].xyx; }";
    let settings = ["0=2", "K=5", "gain=2"].map(|setting| setting.parse().unwrap()).into();
    let words = [1.0, 2.0, 3.0, 4.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0].map(f32::to_bits).to_vec();
    let mut job = Case::new("a.comp", source)
        .shader()
        .bind(&Setup { settings, ..Setup::new(2) }, vec![("points".into(), words.into())])
        .unwrap();
    job.run(&Device::cpu()).unwrap();
    assert_eq!(job.buffer("Data").unwrap()[4..], [4.0, 10.0, 12.0, 6.0, 12.0, 12.0].map(f32::to_bits));
}
