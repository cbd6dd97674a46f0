//! Suspended shaders, in a host that only repeats its dispatch.

use raywarp_shaders::suspend::Protocol;
use raywarp_shaders::{Format, Lowered, Options};

use crate::cases::Case;
use crate::interface::has;
use crate::lower::lower;
use crate::spirv::{assert_same_picture, for_host, render, vulkan_case};
use crate::vulkan::Host;

fn suspended() -> Options {
    Options { suspend: true, ..Options::default() }
}

/// A state with room for this many invocations.
fn state(lowered: &Lowered, threads: u32, fuel: u32) -> Vec<u32> {
    let mut words = vec![0; lowered.suspension.map_or(16, |protocol| protocol.bytes(threads) as usize / 4)];
    words[Protocol::FUEL as usize] = fuel;
    words
}

/// The shader suspended as SPIR-V, as WGSL, and as GLSL that is then compiled.
fn in_each_language(case: &Case) -> [Lowered; 3] {
    let glsl = lower(case, "comp", &suspended());
    let code = for_host(
        &Case::new("a.comp", str::from_utf8(&glsl.code).unwrap()),
        Options { status: None, ..Options::default() },
    );
    [for_host(case, suspended()), lower(case, "wgsl", &suspended()), Lowered { code: code.code, ..glsl }]
}

#[test]
fn recursion_barriers_and_variables_survive_every_stop() {
    if !crate::has_glslang() {
        return;
    }
    let host = Host::open();
    for case in Case::all("compute")
        .iter()
        .filter(|case| ["jumps.comp", "workgroup.wgsl", "tree_walk.wgsl"].contains(&&*case.name))
    {
        for (lowered, host) in
            in_each_language(case).into_iter().filter_map(|lowered| Some((lowered, host.as_ref()?)))
        {
            let outcome = host.run(
                &lowered.code,
                [1; 3],
                &host.buffer(&case.words("given")),
                &state(&lowered, 1, 20),
                true,
            );
            assert_eq!((outcome.data, outcome.state[0]), (case.words("expect"), 0), "{}", case.name);
            assert!(outcome.dispatches > 2, "{}", case.name);
        }
    }
}

#[test]
fn wgsl_can_prove_that_a_workgroup_stays_together() {
    let case = Case::compute().find(|case| case.name == "jumps.comp").unwrap();
    let wgsl = |case: &Case| String::from_utf8(lower(case, "wgsl", &suspended()).code).unwrap();
    has(&wgsl(&case), &["workgroupUniformLoad((&raywarp_condition))"]);
    has(&wgsl(&Case::new("a.comp", GRID)), &["!workgroupUniformLoad"]);
}

/// Each invocation adds a number that depends on all its built-in values, in as many steps as that number.
const GRID: &str = "#version 450
    layout(local_size_x = 4, local_size_y = 2) in;
    layout(binding = 0) buffer Data { uint data[]; };
    uint steps = 0u;
    uint depth(uint n) { if (n == 0u) return 0u; steps++; return (depth(n - 1u) ^ n) + 1u; }
    void main() {
        uvec3 id = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
        uint index = (id.z * size.y + id.y) * size.x + id.x;
        data[index] += depth(data[index] + gl_LocalInvocationIndex + 10u * gl_WorkGroupID.y) + steps;
    }";

#[test]
fn every_invocation_of_a_grid_runs_once_whatever_room_there_is() {
    if !crate::has_glslang() {
        return;
    }
    let (languages, Some(host)) = (in_each_language(&Case::new("a.comp", GRID)), Host::open()) else {
        return;
    };
    let expected = Vec::from_iter((0..12 * 4 * 2).map(|index| {
        let (x, y) = (index % 12, index / 12 % 4);
        let n = 30 + x % 4 + 4 * (y % 2) + 10 * (y / 2);
        30 + (1..=n).fold(0, |below, n| (below ^ n) + 1) + n
    }));
    for (lowered, threads, fuel) in [(0, 8, 300), (1, 40, 300), (2, 1000, 300), (0, 1000, u32::MAX)]
        .map(|(at, threads, fuel)| (&languages[at], threads, fuel))
    {
        let outcome =
            host.run(&lowered.code, [3, 2, 2], &host.buffer(&[30; 96]), &state(lowered, threads, fuel), true);
        assert_eq!(
            (outcome.data, outcome.state[0], outcome.dispatches > 1),
            (expected.clone(), 0, fuel != u32::MAX)
        );
    }
}

#[test]
fn failures_end_the_dispatches_and_are_told_apart() {
    let (lowered, Some(host)) = (for_host(&Case::new("a.comp", GRID), suspended()), Host::open()) else {
        return;
    };
    let run = |depth, state: &[u32]| {
        host.run(&lowered.code, [1; 3], &host.buffer(&[depth; 8]), state, true).state[0]
    };
    assert_eq!(run(1000, &state(&lowered, 8, 0)), Protocol::OVERFLOW);
    // The stacks share whatever room the buffer has to spare.
    assert_eq!(run(1000, &state(&lowered, 800, 0)), 0);
    assert_eq!(run(1, &[0; 16]), Protocol::TOO_SMALL);
}

#[test]
fn a_ray_query_runs_whole_in_a_function_of_its_own() {
    if !crate::has_glslang() {
        return;
    }
    let error = vulkan_case("path_tracer.comp", &[]).shader().lower(Format::SpirV, &suspended()).unwrap_err();
    has(&error.to_string(), &["a ray query cannot be suspended"]);
    let (lowered, Some(host)) =
        (for_host(&vulkan_case("path_tracer.comp", &["APART"]), suspended()), Host::open())
    else {
        return;
    };
    let reference = render(
        &host,
        &for_host(&vulkan_case("path_tracer.comp", &["ITERATIVE"]), Options::default()),
        &[0; 16],
    )
    .0;
    let (picture, dispatches) = render(&host, &lowered, &state(&lowered, 64, 500));
    assert_same_picture(&picture, &reference);
    assert!(dispatches > 3);
}

#[test]
fn only_a_compute_shader_with_long_threads_is_suspended() {
    let short = Case::new(
        "a.comp",
        "#version 450\nlayout(binding = 0) buffer Data { uint data[]; }; void main() { for (int i = 0; i < 4; i++) data[i]++; }",
    );
    for extension in ["spv", "wgsl", "comp"] {
        let lowered = lower(&short, extension, &suspended());
        assert!(
            lowered.suspension.is_none()
                && lowered.code == lower(&short, extension, &Options::default()).code
        );
        has(&lowered.notes.concat(), &["one dispatch will do"]);
    }
    let error = Case::new("a.frag", "void main() {}").shader().lower(Format::Wgsl, &suspended()).unwrap_err();
    has(&error.to_string(), &["it must be for the compute stage"]);
    for extension in ["metal", "hlsl"] {
        assert!(lower(&Case::new("a.comp", GRID), extension, &suspended()).suspension.is_some());
    }
}

#[test]
fn an_opengl_host_keeps_its_uniforms() {
    let source = "#version 430\nlayout(local_size_variable) in; uniform uint count; uniform float unused; buffer Data { uint data[]; };
        void main() { for (uint i = 0u; i < count; i++) data[gl_GlobalInvocationID.x] += i; }";
    let lowered = lower(&Case::new("a.comp", source), "comp", &suspended());
    has(
        str::from_utf8(&lowered.code).unwrap(),
        &["uniform uint count;", "uniform float unused;", "buffer Data {", "local_size_x = 32"],
    );
    assert_eq!(lowered.suspension.unwrap().workgroup_size, 32);
}
