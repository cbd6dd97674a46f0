//! Workgroups, subgroups, atomics and long threads in SIMD lanes, against the interpreter.

use std::ops::ControlFlow;

use raywarp_compiler::ir::Site;
use raywarp_runtime::{Device, Error, Launch};

use crate::harness::{program, run};

/// A function that needs a stack, and one that gives the same with none.
const RECURSIVE: &str =
    "fn work(%n:u32) -> u32 {\n%leaf:bool = eq %n, 0\nif %leaf {\nreturn 0\n}\n%less:u32 = sub %n, 1
    %r:u32 = call work(%less)\n%r = max %r, %n\nreturn %r\n}";
const PLAIN: &str = "fn work(%n:u32) -> u32 {\nreturn %n\n}";

/// The threads of a workgroup pass values round a ring, and add them to a common sum.
fn ring(size: u32, work: &str) -> String {
    format!(
        "uniforms 1\ngroup {size}\nmemory @out own 2\nmemory @ring workgroup {size}\nmemory @sum workgroup 1 atomic
        {work}
        entry fn main(%i:u32) {{
          %own:u32 = rem %i, {size}\n%next:u32 = add %own, 1\n%other:u32 = rem %next, {size}
          %x:u32 = mul %i, 0x9e3779b9\n%turns:u32 = copy $0\nstore @sum[0] 0\nbarrier
          loop 'turns {{
            %done:bool = eq %turns, 0\nif %done {{\nbreak 'turns\n}}\n%turns = sub %turns, 1
            %n:u32 = shr %x, 27\n%worked:u32 = call work(%n)\n%old:u32 = atomic add @sum[0] %worked
            store @ring[%own] %x\nfence\nbarrier\n%y:u32 = load @ring[%other]\nbarrier
            %x = mul %x, 1664525\n%x = xor %x, %y
          }}
          %total:u32 = load @sum[0]\nstore @out[%i * 2] %x, %total\nbarrier
        }}"
    )
}

#[test]
fn workgroups_of_any_size_meet_at_their_barriers() {
    for (size, work) in
        [1, 3, 8, 17, 32, 100, 1024].into_iter().flat_map(|size| [(size, PLAIN), (size, RECURSIVE)])
    {
        let (program, threads) = (program(&ring(size, work)), 5 * size);
        let results =
            |device| run(device, threads, &program, &[4], &[vec![0; 2 * threads as usize]]).unwrap();
        let (interpreter, every_lanes) = (Device::interpreter(), raywarp_testing::every_lanes());
        every_lanes
            .iter()
            .for_each(|lanes| assert_eq!(results(lanes), results(&interpreter), "{size}\n{work}"));
    }
}

/// The threads that miss the barrier are one lane, whole gangs or all but one, and they end or wait at another.
#[test]
fn a_barrier_that_only_some_threads_reach_is_an_error() {
    for (work, otherwise) in [(PLAIN, ""), (PLAIN, "barrier"), (RECURSIVE, ""), (RECURSIVE, "barrier")] {
        let program = program(&format!(
            "uniforms 1\ngroup 100\nmemory @out own 1\n{work}\nentry fn main(%i:u32) {{\n%n:u32 = call work(%i)
             %waits:bool = lt %n, $0\nif %waits {{\nbarrier\n}} else {{\n{otherwise}\n}}\nstore @out[%i] %n\n}}"
        ));
        for device in [vec![Device::interpreter()], raywarp_testing::every_lanes()].concat() {
            let outcome = |waiting| run(&device, 100, &program, &[waiting], &[vec![0; 100]]);
            for waiting in [1, 32, 64, 99] {
                let Err(Error::Panic { site, .. }) = outcome(waiting) else { panic!("{waiting}\n{work}") };
                assert_eq!(site.message, Site::PARTIAL_BARRIER);
            }
            [0, 100]
                .into_iter()
                .for_each(|waiting| assert_eq!(outcome(waiting).unwrap(), [Vec::from_iter(0..100)]));
        }
    }
}

#[test]
fn an_endless_loop_of_barriers_can_be_cancelled() {
    let program = program("group 70\nentry fn main(%i:u32) {\nloop 'always {\nbarrier\n}\n}");
    for lanes in raywarp_testing::every_lanes() {
        let launch = Launch::new(140).progress(|_| ControlFlow::Break(()));
        assert!(matches!(run(&lanes, launch, &program, &[], &[]), Err(Error::Cancelled)));
    }
}

/// Each thread needs most of its limit, and together they need more than their share of the launch's memory.
#[test]
fn deep_stacks_take_turns() {
    let program = program(&format!(
        "uniforms 1\nmemory @out own 1\n{RECURSIVE}\nentry fn main(%i:u32) {{\n%n:u32 = add %i, $0
         %r:u32 = call work(%n)\nstore @out[%i] %r\n}}"
    ));
    let Some(lanes) = raywarp_testing::lanes() else { return };
    let found = run(&lanes, Launch::new(32).stack_limit(2 << 20), &program, &[400_000], &[vec![0; 32]]);
    assert_eq!(found.unwrap(), [Vec::from_iter(400_000..400_032)]);
}

/// A census of the active lanes tells which of the two ran the program.
#[test]
fn the_cpu_compiles_a_program_and_the_scalar_device_interprets_it() {
    let program = program("memory @out atomic 1\nentry fn main(%i:u32) {\n%n:u32 = atomic census @out[0]\n}");
    let active_lanes = |device: Device| run(&device, 64, &program, &[], &[vec![0]]).unwrap()[0][0] as usize;
    assert_eq!(active_lanes(Device::cpu()), Device::cpu().widest().lanes().unwrap_or(1));
    assert_eq!(active_lanes(Device::scalar()), 1);
}

/// Every operation runs in a branch that a random set of lanes takes. The floats are small whole numbers.
#[test]
fn subgroups_agree_with_the_interpreter() {
    let on_each_type = ["sum", "prefix_sum", "min", "max"].map(|op| {
        format!(
            "%u{op}:u32 = foreign subgroup {op} %h\n%s{op}:i32 = foreign subgroup {op} %s
             %f{op}:f32 = foreign subgroup {op} %f\n"
        )
    });
    for size in [1, 3, 20, 64] {
        let program = program(&format!(
            "group {size}\nmemory @a own 8\nmemory @b own 8\nmemory @c own 8\nentry fn main(%i:u32) {{
             %square:u32 = mul %i, %i\n%h:u32 = mul %square, 0x9e3779b9\n%s:i32 = bitcast %h
             %small:i32 = shr %s, 20\n%f:f32 = convert %small\n%is_high:bool = lt 0x40000000, %h
             %whole:bool = foreign subgroup converge\n%size:u32 = foreign pure subgroup size
             if %is_high {{\n{}%and:u32 = foreign subgroup and %h\n%or:u32 = foreign subgroup or %h
             %xor:i32 = foreign subgroup xor %s\n%part:bool = foreign subgroup converge
             %lane:u32 = foreign pure subgroup lane\n%last:u32 = foreign subgroup max %lane
             %moved:u32 = foreign subgroup shuffle %h, %last\n%is_negative:bool = lt %s, 0:i32
             %b0:u32, %b1:u32, %b2:u32, %b3:u32 = foreign subgroup ballot %is_negative
             store @a[%i * 8] %usum, %ssum, %fsum, %uprefix_sum, %sprefix_sum, %fprefix_sum, %umin, %smin
             store @b[%i * 8] %fmin, %umax, %smax, %fmax, %and, %or, %xor, %moved
             store @c[%i * 8] %b0, %b1, %b2, %b3, %whole, %part, %size, %lane\n}}\n}}",
            on_each_type.concat()
        ));
        let results =
            |device: &Device| run(device, 960, &program, &[], &[(); 3].map(|()| vec![0; 8 * 960])).unwrap();
        for lanes in raywarp_testing::every_lanes() {
            let interpreter = Device::interpreter_with_subgroups(*lanes.subgroup_sizes().end());
            assert!(results(&lanes) == results(&interpreter), "{size} on {}", lanes.name());
        }
    }
}

/// Each thread applies an operation to a cell of its own, and to one of a few that all threads share.
#[test]
fn atomics_of_every_type_agree_with_the_interpreter() {
    let types =
        [("%x:i32", "%s"), ("%x:f32", "%f"), ("%x:u32, %y:u32", "%h, %i"), ("%x:u32, %y:i32", "%i, %s")];
    for ((old, value), op) in types.into_iter().flat_map(|ty| {
        ["swap", "add", "sub", "min", "max", "xor", "compare_swap", "carry"].map(|op| (ty, op))
    }) {
        if op == "carry" && value != "%h, %i" || op == "xor" && value == "%f" {
            continue;
        }
        let operands = if op == "compare_swap" { format!("{value}, {value}") } else { value.to_owned() };
        let shared = format!("{old} = atomic {op} @shared[%few * 2] {operands}");
        let program = program(&format!(
            "memory @own atomic 2\nmemory @shared atomic 2\nmemory @old own 2\nentry fn main(%i:u32) {{
             %h:u32 = mul %i, 0x9e3779b9\n%s:i32 = bitcast %h\n%small:i32 = shr %s, 24\n%f:f32 = convert %small
             %few:u32 = rem %i, 3\n{old} = atomic {op} @own[%i * 2] {operands}\nstore @old[%i * 2] {old}\n{}\n}}",
            if op.ends_with("swap") { "" } else { &shared }
        ));
        let given = [
            Vec::from_iter((0..2000).map(|word| (word as f32 - 999.0).to_bits())),
            vec![0; 6],
            vec![0; 2000],
        ];
        let results = |device: &Device| run(device, 1000, &program, &[], &given).unwrap();
        for lanes in raywarp_testing::every_lanes() {
            assert!(results(&lanes) == results(&Device::interpreter()), "{op} {old} on {}", lanes.name());
        }
    }
}
