//! What a host and the other stage see of a lowered shader: names, locations, offsets, qualifiers and built-ins.

use std::path::Path;
use std::process::Command;

use raywarp_shaders::{Error, Format, Options, Shader};
use tempfile::TempDir;

use crate::cases::Case;
use crate::lower::{available, lower, save, succeed, text};

/// Checks that `text` has each of the `expected`, and none of those that start with `!`.
pub fn has(text: &str, expected: &[&str]) {
    for expected in expected {
        let holds =
            expected.strip_prefix('!').map_or(text.contains(expected), |absent| !text.contains(absent));
        assert!(holds, "`{expected}` fails in:\n{text}");
    }
}

/// Checks that the SPIR-V is valid, and what its disassembly has.
pub fn spirv_has(case: &Case, expected: &[&str]) {
    if available("spirv-val", "spirv-val", &["--version"]) {
        let folder = TempDir::new().unwrap();
        let path = save(&folder, case, "spv", &Options::default());
        succeed(Command::new("spirv-val").args(["--target-env", "vulkan1.1"]).arg(&path));
        has(&succeed(Command::new("spirv-dis").arg(path)), expected);
    }
}

/// Checks that the GLSL for this `stage` is valid, and what it has.
pub fn glsl_has(case: &Case, stage: &str, expected: &[&str]) {
    has(&text(case, stage), expected);
    if available("glslangValidator", "glslangValidator", &["--version"]) {
        let folder = TempDir::new().unwrap();
        succeed(Command::new("glslangValidator").arg(save(&folder, case, stage, &Options::default())));
    }
}

/// Checks that each of these outputs is refused with `expected`, at the line that ends in `//!`.
pub fn refused_in(case: &Case, extensions: &[&str], expected: &str) {
    let line = case.text.lines().position(|line| line.ends_with("//!")).unwrap() as u32 + 1;
    for extension in extensions {
        let format = Format::of(&Path::new("out").with_extension(extension)).unwrap();
        let outcome = case.shader().lower(format, &Options::default());
        let Err(Error::Source(error)) = outcome else { panic!("{extension} gave {:?}", outcome.err()) };
        assert!(error.line == line && error.message.contains(expected), "{extension}: {error}");
    }
}

const VERTEX: &str = "#version 330
in vec3 position;
out vec3 uv1; //!
out mat2 spare;
out Surface { vec3 normal; flat int bone; } surface;
uniform mat4 model;
uniform Camera { mat4 view; };
void main() { uv1 = position; surface.normal = -position; surface.bone = 1; gl_Position = view * model[0]; }";

const FRAGMENT: &str = "#version 330
in Surface { vec3 normal; flat int bone; } given;
in vec3 uv1;
out vec4 color;
uniform Camera { mat4 view; };
uniform bool lit;
void main() { color = lit ? view * vec4(uv1 * given.normal.z, given.bone) : vec4(0); }";

#[test]
fn opengl_still_links_by_name() {
    let (vertex, fragment) = (Case::new("a.vert", VERTEX), Case::new("a.frag", FRAGMENT));
    let shared = [
        "Surface {\n    vec3 normal;\n    flat int bone;\n}",
        "uniform Camera {\n    mat4x4 view;\n};",
        "!location",
        "!binding",
    ];
    has(
        &text(&vertex, "vert"),
        &[&shared[..], &["in vec3 position;", "out vec3 uv1;", "out mat2x2 spare;", "uniform mat4x4 model;"]]
            .concat(),
    );
    has(
        &text(&fragment, "frag"),
        &[&shared[..], &["in vec3 uv1;", "out vec4 color;", "uniform bool lit;"]].concat(),
    );
    if available("glslangValidator", "glslangValidator", &["--version"]) {
        let folder = TempDir::new().unwrap();
        let paths = [(&vertex, "vert"), (&fragment, "frag")]
            .map(|(case, stage)| save(&folder, case, stage, &Options::default()));
        succeed(Command::new("glslangValidator").arg("-l").args(paths));
    }
}

#[test]
fn a_vertex_shader_takes_its_locations_and_bindings_from_its_fragment_shader() {
    let folder = TempDir::new().unwrap();
    for (name, text) in [
        ("a.vert", VERTEX),
        ("a.frag", FRAGMENT),
        ("b.vs", VERTEX),
        ("c.frag", "in vec3 uv1; void main() {}"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let wgsl = |name: &str, fragment: Option<&str>| {
        let options =
            Options { fragment: fragment.map(|name| folder.path().join(name)), ..Options::default() };
        let lowered = Shader::load(folder.path().join(name)).unwrap().lower(Format::Wgsl, &options).unwrap();
        String::from_utf8(lowered.code).unwrap()
    };
    let shared = [
        "@location(0) normal",
        "@location(1) @interpolate(flat) bone",
        "@location(2) uv1",
        "@binding(0)\nvar<uniform> global: Camera",
    ];
    has(
        &wgsl("a.frag", None),
        &[&shared[..], &["@binding(1)\nvar<uniform> global_1: LooseUniforms"]].concat(),
    );
    for vertex in [wgsl("a.vert", None), wgsl("b.vs", Some("a.frag"))] {
        has(
            &vertex,
            &[&shared[..], &["@location(3) spare_0", "@binding(2)\nvar<uniform> global_1: LooseUniforms"]]
                .concat(),
        );
    }
    has(&wgsl("a.vert", Some("c.frag")), &["@location(0) uv1", "@location(3) normal"]);
    refused_in(
        &Case::new("alone.vert", VERTEX),
        &["spv", "wgsl", "hlsl", "metal"],
        "cannot match it by name",
    );

    std::fs::write(
        folder.path().join("c.vert"),
        "layout(location = 5) out vec3 uv1; void main() { gl_Position = vec4(0); }",
    )
    .unwrap();
    let error = Shader::load(folder.path().join("c.vert"))
        .unwrap()
        .lower(Format::SpirV, &Options::default())
        .unwrap_err();
    has(&error.to_string(), &["in the fragment shader `uv1` has no location, and gets 0"]);
}

#[test]
fn a_missing_location_avoids_those_that_come_later() {
    let source = "in vec2 a; layout(location = 0) in vec2 b; void main() { gl_Position = vec4(a, b); }";
    spirv_has(&Case::new("a.vert", source), &["%a_0 Location 1", "%b_0 Location 0"]);
}

#[test]
fn blocks_keep_their_names_offsets_and_strides() {
    let case = Case::new(
        "a.frag",
        "layout(push_constant) uniform Push { layout(offset = 64) vec4 tint; layout(offset = 96) float gain; };
        struct Light1 { float power; };
        layout(set = 1, binding = 2) uniform Scene { float radii[3]; Light1 key; layout(offset = 256) float far; } scene;
        layout(std140, binding = 0) buffer Log { readonly uint seen[2]; readonly uint rest[]; };
        layout(location = 0) out vec4 color;
        void main() { color = tint * gain * scene.radii[seen[1]] * scene.key.power * scene.far * rest[3]; }",
    );
    spirv_has(
        &case,
        &[
            "OpDecorate %Push Block",
            "OpMemberDecorate %Push 0 Offset 64",
            "OpMemberDecorate %Push 1 Offset 96",
            "!OpMemberDecorate %Push 2",
            "OpDecorate %Scene Block",
            "OpMemberDecorate %Scene 1 Offset 48",
            "OpMemberDecorate %Scene 2 Offset 256",
            "ArrayStride 16",
            "NonWritable",
            "!raywarp_",
        ],
    );
    glsl_has(
        &case,
        "frag",
        &[
            "uniform vec4 tint;",
            "    Light1 key;",
            "    layout(offset = 256) float far;",
            "layout(std140, binding = 0) buffer Log {",
            "!raywarp_",
        ],
    );
    has(&text(&case, "wgsl"), &["var<storage> ", "struct Light1 {"]);
    has(
        &text(&case, "hlsl"),
        &["ByteAddressBuffer Log : register(t0)", "cbuffer scene : register(b2, space1)"],
    );
    let error =
        Case::new("a.frag", "uniform U { layout(offset = 8) vec4 v; }; void main() {}").parse().unwrap_err();
    has(&error.to_string(), &["the offset of `v` must be a multiple of 16"]);
}

#[test]
fn other_names_give_way_to_the_interfaces() {
    let case = Case::new(
        "a.frag",
        "layout(location = 3) uniform float local; uniform float x, gain_1; uniform sampler2D tex0, step; out vec4 color;
        float gain(float gain) { { float x = gain; gain = x * x; } return gain * x; }
        void main() { color = texture(tex0, vec2(gain(local), color.x > 0.0 ? gain(gain_1) : texture(step, vec2(0)).x)); }",
    );
    let expected = [
        "layout(location = 3) uniform float local;",
        "uniform float gain_1;",
        "uniform sampler2D tex0;",
        "float x_own = 0.0;",
    ];
    glsl_has(&case, "frag", &expected);
    for extension in ["wgsl", "hlsl", "metal"] {
        has(&text(&case, extension), &[" tex0", "!tex0_,", "!tex0_:", "!tex0_ ", "!gain_1_"]);
    }
    has(
        &lower(&case, "wgsl", &Options::default()).notes.concat(),
        &["WGSL reserves the name `step`, so it is now `step_`"],
    );

    let source = "struct Pair2 { a1: u32 } @group(0) @binding(0) var<storage, read_write> words: Pair2; override min = 1u;
        @group(0) @binding(1) var<uniform> input: u32; @compute @workgroup_size(1) fn pass2() { words.a1 = min + input; }";
    let case = Case::new("a.wgsl", source);
    has(&text(&case, "wgsl"), &["struct Pair2 {", " a1: u32", "override min: u32", "fn pass2("]);
    glsl_has(&case, "comp", &["Pair2 words;", "uint a1;"]);
    has(&text(&case, "metal"), &["kernel void pass2("]);
}

#[test]
fn invariant_is_kept_or_refused() {
    let main = "void main() { depth = 1.0; gl_Position = vec4(0); }";
    for declarations in [
        "invariant out float depth; //!\nout gl_PerVertex { invariant vec4 gl_Position; };",
        "out float depth; //!\ninvariant depth, gl_Position;",
        "#pragma STDGL invariant(all)\nout float depth; //!\n",
    ] {
        let case = Case::new("a.vert", &format!("{declarations}{main}"));
        spirv_has(&case, &["%depth_0 Invariant", "%Position_0 Invariant"]);
        glsl_has(&case, "vert", &["invariant out float depth;", "invariant gl_Position;"]);
        refused_in(&case, &["wgsl", "hlsl", "metal"], "`invariant`");
    }
}

#[test]
fn built_ins_of_a_fragment_shader() {
    let source = "in vec4 gl_FragCoord; out float gl_FragDepth;
        layout(location = 0) out vec4 color; layout(location = 0, index = 1) out vec4 weight;
        void main() { gl_FragDepth = gl_FragCoord.z; }";
    let case = Case::new("a.frag", source);
    spirv_has(&case, &["BuiltIn FragCoord", "BuiltIn FragDepth", "%weight_0 Index 1"]);
    glsl_has(&case, "frag", &["gl_FragDepth = ", "layout(location = 0, index = 1) out vec4 weight;"]);

    let source = "@fragment fn main(@builtin(sample_mask) mask: u32) -> @builtin(sample_mask) u32 { return mask & 5; }";
    let case = Case::new("a.wgsl", source);
    spirv_has(&case, &["BuiltIn SampleMask", "OpTypeArray %uint"]);
    glsl_has(&case, "frag", &["uint(gl_SampleMaskIn[0])", "gl_SampleMask[0] = int("]);

    let case = Case::new("a.frag", "layout(early_fragment_tests) in; void main() {}");
    spirv_has(&case, &["EarlyFragmentTests"]);
    has(
        &case.shader().lower(Format::Wgsl, &Options::default()).unwrap_err().to_string(),
        &["early fragment tests"],
    );
}

#[test]
fn built_ins_of_a_vertex_shader() {
    let case = |index: &str| Case::new("a.vert", &format!("void main() {{ gl_Position = vec4({index}); }}"));
    glsl_has(&case("gl_InstanceID"), "vert", &["gl_InstanceID", "!BaseInstance", "!uniform"]);
    glsl_has(&case("gl_InstanceIndex"), "vert", &["gl_BaseInstanceARB", "!uniform"]);
    has(&text(&case("gl_InstanceID"), "hlsl"), &["SV_InstanceID", "!raywarp_firsts"]);
    has(&text(&case("gl_InstanceIndex"), "hlsl"), &["raywarp_firsts : register(b0)", ".y))"]);
    has(&text(&case("gl_VertexIndex"), "hlsl"), &["raywarp_firsts : register(b0)", ".x))"]);
    has(&text(&case("gl_PointSize = 3.0"), "metal"), &["[[point_size]]"]);
}

#[test]
fn direct3d_gets_the_count_of_workgroups_from_the_host() {
    let source = "@group(0) @binding(3) var<storage, read_write> data: array<u32>;
        struct Ids { @builtin(num_workgroups) counts: vec3u, @builtin(local_invocation_index) lane: u32 }
        fn store(ids: Ids) { data[ids.lane] = ids.counts.x; }
        @compute @workgroup_size(4) fn main(ids: Ids) { store(ids); }";
    let case = Case::new("a.wgsl", source);
    has(
        &text(&case, "hlsl"),
        &["raywarp_num_workgroups : register(b4)", "void main(uint lane : SV_GroupIndex)"],
    );
    has(&lower(&case, "hlsl", &Options::default()).notes.concat(), &["register b4 must hold"]);
}

#[test]
fn metal_gets_slots_that_it_has_and_sizes_no_workgroup_memory() {
    let source = "@group(0) @binding(40) var<storage, read_write> data: array<f32>; @group(0) @binding(0) var<uniform> gain: f32;
        @group(0) @binding(20) var nearest: sampler; @group(0) @binding(21) var map: texture_2d<f32>;
        var<workgroup> tile: array<f32, 4>;
        fn fill() { tile[1] = gain * textureSampleLevel(map, nearest, vec2f(), 0).x; }
        @compute @workgroup_size(4) fn main() { fill(); data[0] = tile[1]; }
        @compute @workgroup_size(1) fn other(){ tile[0] = 1; }";
    let case = Case::new("a.wgsl", source);
    let expected = [
        "data [[buffer(1)]]",
        "gain [[buffer(0)]]",
        "[[sampler(0)]]",
        "[[texture(21)]]",
        "sizes [[buffer(2)]]",
        " tile;\n",
        "!\n, threadgroup",
        "!(\n,",
    ];
    has(&text(&case, "metal"), &expected);
    has(
        &lower(&case, "metal", &Options::default()).notes.concat(),
        &["0:40 is buffer 1", "threadgroups of 4x1x1"],
    );

    let buffers = (0..32).map(|n| {
        format!("@group(0) @binding({n}) var<uniform> u{n}: f32;{}\n", if n == 31 { " //!" } else { "" })
    });
    let case =
        Case::new("a.wgsl", &(String::from_iter(buffers) + "@compute @workgroup_size(1) fn main() {}"));
    refused_in(&case, &["metal"], "more than 31 buffers");
}

#[test]
fn specialisation_constants_stay_open_in_spirv() {
    let source =
        "layout(constant_id = 7) const float GAIN = 0.5; layout(constant_id = 2) const bool LIT = false;
        const float TWICE = 2.0 * GAIN; layout(location = 0) out vec4 color;
        vec4 fade(int n) { return n == 0 || LIT ? vec4(TWICE) : GAIN * fade(n - 1); }
        void main() { color = fade(int(gl_FragCoord.x)); }";
    let case = Case::new("a.frag", source);
    spirv_has(
        &case,
        &[
            "%GAIN SpecId 7",
            "%GAIN = OpSpecConstant %float 0.5",
            "%LIT = OpSpecConstantFalse",
            "%LIT SpecId 2",
        ],
    );
    let options = Options { settings: vec!["GAIN=2".parse().unwrap()], ..Options::default() };
    has(
        &lower(&case, "spv", &options).notes.concat(),
        &["now constants, which --set can change: `GAIN`", "!LIT"],
    );
    glsl_has(&case, "frag", &["out vec4 color;"]);

    let source = "@id(3) override a = 1u; @id(4) override b = 2u; @group(0) @binding(0) var<storage, read_write> data: u32;
        @compute @workgroup_size(b) fn main() { data = a + 1; }";
    spirv_has(&Case::new("a.wgsl", source), &["%a SpecId 3", "!SpecId 4", "LocalSize 2 1 1"]);
}

#[test]
fn a_specialisation_constant_may_size_a_workgroup() {
    let source = "layout(local_size_x_id = 0, local_size_y = 2) in; buffer Data { uint data; }; void main() { data = gl_WorkGroupSize.x; }";
    let options = Options { settings: vec!["0=48".parse().unwrap()], ..Options::default() };
    let wgsl = lower(&Case::new("a.comp", source), "wgsl", &options).code;
    has(str::from_utf8(&wgsl).unwrap(), &["@workgroup_size(48, 2, 1)", "= 48u;"]);
}

#[test]
fn memory_qualifiers_and_barriers_are_kept_or_refused() {
    let case = |declaration: &str, body: &str| {
        Case::new("a.comp", &format!("{declaration}\nvoid main() {{\n{body}\n}}"))
    };
    let image = case(
        "layout(binding = 0, r32f) coherent volatile uniform image2D map; //!",
        "imageLoad(map, ivec2(0));",
    );
    spirv_has(&image, &["%map Coherent", "%map Volatile"]);
    glsl_has(&image, "comp", &["layout(r32f, binding = 0) coherent volatile uniform image2D map;"]);
    refused_in(&image, &["wgsl", "hlsl", "metal"], "`coherent` or `volatile`");

    let flag = "layout(binding = 0) volatile buffer Flag { uint flag; }; //!";
    refused_in(&case(flag, "flag = 1u;"), &["wgsl", "hlsl", "metal"], "`volatile`");
    has(&text(&case(flag, "atomicAdd(flag, 1u);"), "wgsl"), &["!@volatile"]);

    let fence = case("", "if (gl_LocalInvocationIndex == 0u) memoryBarrierBuffer(); //!");
    refused_in(&fence, &["wgsl", "metal"], "memory barrier");
    has(&text(&fence, "hlsl"), &["DeviceMemoryBarrier()"]);
    has(
        &text(&case("", "for (int i = 0; i < 2; i++) { memoryBarrierBuffer(); barrier(); }"), "wgsl"),
        &["storageBarrier()"],
    );
}

#[test]
fn a_layout_that_glsl_would_change_is_refused() {
    for (space, members) in
        [("uniform", "m: mat2x2f"), ("storage", "@size(8) a: f32, m: vec2f, @align(32) b: f32")]
    {
        let source = format!(
            "struct S {{ {members} }}\n@group(0) @binding(0) var<{space}> s: S; //!\n@compute @workgroup_size(1) fn main() {{ let m = s.m; }}"
        );
        refused_in(&Case::new("a.wgsl", &source), &["comp"], "lay this out");
    }
}

#[test]
fn a_type_that_the_output_lacks_is_refused() {
    let case = Case::new("a.comp", "buffer Sum { float sum; }; //!\nvoid main() { atomicAdd(sum, 1.0); }");
    refused_in(&case, &["wgsl", "comp", "hlsl"], "atomic floats");
    refused_in(
        &Case::new("a.frag", "uniform sampler2DMSArray map; //!\nvoid main() {}"),
        &["wgsl"],
        "arrays of such",
    );
    let source = "@group(0) @binding(0) var video: texture_external; //!\n@fragment fn main() { _ = textureDimensions(video); }";
    refused_in(&Case::new("a.wgsl", source), &["spv", "frag", "hlsl", "metal"], "external textures");
    let both = source.to_owned() + "@vertex fn corner() -> @builtin(position) vec4f { return vec4f(); }";
    glsl_has(&Case::new("a.wgsl", &both), "vert", &["gl_Position"]);
}

#[test]
fn a_vertex_shaders_buffer_is_read_only_in_wgsl_if_it_can_be() {
    let case =
        Case::new("a.vert", "buffer Points { vec4 points[]; }; void main() { gl_Position = points[0]; }");
    has(&text(&case, "wgsl"), &["var<storage> ", "!read_write"]);
}

#[test]
fn wgsl_that_naga_alone_could_not_write_again() {
    let source = "@id(1) override size = 2.0; override area = size * size; @group(0) @binding(0) var<uniform> binding: f32;
        @fragment fn main(@builtin(position) @invariant at: vec4f) -> @location(0) vec4f { return area * binding * at; }";
    let case = Case::new("a.wgsl", source);
    has(&text(&case, "wgsl"), &["const area: f32 = 4f;", "!override", "var<uniform> binding:"]);
    glsl_has(&case, "frag", &["!invariant"]);
}
