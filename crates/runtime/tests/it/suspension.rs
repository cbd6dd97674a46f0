//! What the passes make of recursion and loops, and how the runtime keeps them going.

use std::ops::ControlFlow;

use raywarp_compiler::passes::{self, Cycle, Lowering, Target};
use raywarp_runtime::{Device, Error, Launch, Limits};

use crate::harness::{TIGHT, parse, program, run};

const TARGET: Target =
    Target { workgroup_size: 64, workgroup_words: 8192, short_threads: false, has_votes: false };

/// A kernel that stores `f(n, 7)`, where `n` is its thread's index plus the uniform.
fn calling(ty: &str, body: &str) -> String {
    format!(
        "uniforms 1\nmemory @out own 1\nfn f(%n:u32, %k:u32) -> {ty} {{\n%leaf:bool = lt %n, 2\nif %leaf {{\n\
         %small:{ty} = convert %n\nreturn %small\n}}\n%less:u32 = sub %n, 1\n{body}\n}}\n\
         entry fn main(%i:u32) {{\n%n:u32 = add %i, $0\n%r:{ty} = call f(%n, 7)\nstore @out[%i] %r\n}}"
    )
}

/// A recursion that is not linear, and so needs a frame at each level.
const DEEP: &str = "%r:u32 = call f(%less, %k)\n%square:u32 = mul %r, %r\n%r = xor %square, %n\nreturn %r";

fn only_cycle(text: &str) -> Cycle {
    let [cycle] = passes::lower_recursion(&mut parse(text), 64).unwrap().try_into().unwrap();
    cycle
}

#[test]
fn frames_hold_only_what_they_must() {
    for (ty, body, lowering, frame_words) in [
        ("u32", "%r:u32 = call f(%less, %n)\nreturn %r", Lowering::Loop, 0),
        (
            "u32",
            "%r:u32 = call f(%less, %k)\n%m:u32 = mul %r, %n\n%s:u32 = add %k, %m\nreturn %s",
            Lowering::Accumulated,
            0,
        ),
        (
            "f32",
            "%r:f32 = call f(%less, %k)\n%x:f32 = convert %n\n%s:f32 = fma %r, 0.5, %x\nreturn %s",
            Lowering::Accumulated,
            0,
        ),
        // The depth is counted back, and the constant is never saved.
        ("u32", DEEP, Lowering::Machine, 0),
        // Fibonacci keeps its argument, and no partial sum.
        (
            "u32",
            "%a:u32 = call f(%less, %k)\n%m:u32 = sub %n, 2\n%b:u32 = call f(%m, %k)\n%s:u32 = add %a, %b\nreturn %s",
            Lowering::Machine,
            1,
        ),
        // A sum of floats keeps its partial sums apart.
        (
            "f32",
            "%a:f32 = call f(%less, %k)\n%m:u32 = sub %n, 2\n%b:f32 = call f(%m, %k)\n%s:f32 = add %a, %b\nreturn %s",
            Lowering::Machine,
            2,
        ),
        // Values that follow from a saved one are computed again.
        (
            "u32",
            "%h:u32 = shr %n, 1\n%x:u32 = xor %n, %k\n%r:u32 = call f(%h, %k)\n%a:u32 = shl %r, %n\n%b:u32 = or %a, %x\n%c:u32 = xor %b, %h\nreturn %c",
            Lowering::Machine,
            1,
        ),
    ] {
        let cycle = only_cycle(&calling(ty, body));
        assert_eq!((cycle.lowering, cycle.frame_words), (lowering, frame_words), "{body}");
    }
}

#[test]
fn constants_prove_a_depth() {
    let (open, bounded) =
        (calling("u32", DEEP), calling("u32", DEEP).replace("call f(%n, 7)", "call f(10, %i)"));
    assert!(matches!(only_cycle(&open), Cycle { depth: None, overflow: Some(_), .. }));
    assert!(matches!(only_cycle(&bounded), Cycle { depth: Some(9), overflow: None, .. }));
}

#[test]
fn a_fixed_stack_holds_its_depth_and_no_more() {
    let (original, mut module) = (program(&calling("u32", DEEP)), parse(&calling("u32", DEEP)));
    passes::lower_recursion(&mut module, 10).unwrap();
    let lowered = program(&module.to_string());
    for device in [Device::interpreter()].into_iter().chain(raywarp_testing::gpu()) {
        let at = |program, n| run(&device, 1, program, &[n], &[vec![0]]);
        assert_eq!(at(&lowered, 11).unwrap(), at(&original, 11).unwrap());
        assert!(matches!(at(&lowered, 12), Err(Error::StackOverflow { .. })));
    }
}

#[test]
fn stacks_that_fit_only_in_turns_take_turns() {
    let program = program(&calling("u32", DEEP));
    let results = |device: &Device| run(device, 200, &program, &[3000], &[vec![0; 200]]);
    // Each thread needs 12 kB, and all of them 2.5 MB.
    let Some(gpu) = raywarp_testing::limited_gpu(Limits { binding_bytes: 512 << 10, ..Limits::NONE }) else {
        return;
    };
    assert_eq!(results(&gpu).unwrap(), results(&Device::interpreter()).unwrap());
}

#[test]
fn the_state_may_be_paged() {
    let program = program(&calling("u32", DEEP));
    let results = |device: &Device| run(device, Launch::new(60).fuel(500), &program, &[0], &[vec![0; 60]]);
    for gpu in raywarp_testing::limited_gpu(TIGHT).iter() {
        assert_eq!(results(gpu).unwrap(), results(&Device::interpreter()).unwrap());
    }
}

/// Nine functions, each of which calls the next from seven places: 5.7 million copies, if they were inlined.
#[test]
fn a_chain_of_calls_is_not_inlined() {
    let mut text =
        "memory @out own 1\nfn f8(%x:u32) -> u32 {\n%y:u32 = mul %x, 0x9e3779b9\nreturn %y\n}\n".to_owned();
    for (level, next) in (0..8).zip(1..) {
        let calls = (0..7).map(|site| {
            format!(
                "%bits{site}:u32 = shr %x, 30\n%c{site}:bool = eq %bits{site}, {}\nif %c{site} {{\n\
                 %r{site}:u32 = call f{next}(%x)\n%x = xor %x, %r{site}\n}}\n%x = mul %x, {}\n",
                site % 4,
                2_654_435_761u32 - 2 * level
            )
        });
        text += &format!("fn f{level}(%x:u32) -> u32 {{\n{}return %x\n}}\n", String::from_iter(calls));
    }
    text +=
        "entry fn main(%i:u32) {\n%h:u32 = mul %i, 0x7feb352d\n%r:u32 = call f0(%h)\nstore @out[%i] %r\n}";
    assert!(matches!(only_cycle(&text), Cycle { lowering: Lowering::Outlined, overflow: None, .. }));
    let results = |device: &Device| run(device, 64, &program(&text), &[], &[vec![0; 64]]).unwrap();
    for gpu in raywarp_testing::gpu().iter() {
        assert_eq!(results(gpu), results(&Device::interpreter()));
    }
}

fn nested_loops(bound: &str) -> String {
    let head = |name| {
        format!(
            "%{name}:u32 = copy 0\nloop '{name} {{\n%{name}_end:bool = eq %{name}, {bound}\nif %{name}_end {{\nbreak '{name}\n}}\n%{name} = add %{name}, 1"
        )
    };
    format!(
        "memory @bounds read 1\nmemory @out own 1\nentry fn main(%i:u32) {{\n%bound:u32 = load @bounds[0]\n%count:u32 = copy 0\n\
         {}\n{}\n%count = add %count, 1\n}}\n}}\nstore @out[%i] %count\n}}",
        head("row"),
        head("column")
    )
}

#[test]
fn only_loops_without_a_small_bound_are_cut() {
    let is_cut = |bound, target| passes::suspend(&parse(&nested_loops(bound)), target).unwrap().is_some();
    assert!(is_cut("%bound", TARGET) && is_cut("300", TARGET));
    assert!(!is_cut("20", TARGET) && !is_cut("%bound", Target { short_threads: true, ..TARGET }));
}

/// Debian 12's lavapipe ends all of a shader's loops after 65,535 iterations.
#[test]
fn nested_loops_count_to_ninety_thousand() {
    for gpu in raywarp_testing::gpu().iter() {
        let results =
            run(gpu, 70, &program(&nested_loops("%bound")), &[], &[vec![300], vec![0; 70]]).unwrap();
        assert_eq!(results[1], [90_000; 70]);
    }
}

/// Each thread of a workgroup works for a different time, and they then pass their results round.
#[test]
fn a_group_with_barriers_suspends_together() {
    let program = program(
        "uniforms 1\ngroup 8\nmemory @out own 1\nmemory @ring workgroup 11\nentry fn main(%i:u32) {
        %local_index:u32 = rem %i, 8\n%x:u32 = copy %i\n%turns:u32 = copy $0
        loop 'turns {
          %steps:u32 = rem %x, 50
          loop 'work {
            %x = mul %x, 1664525\n%x = add %x, 12345\n%idle:bool = eq %steps, 0
            if %idle {\nbreak 'work\n}\n%steps = sub %steps, 1
          }
          store @ring[%local_index * 1 + 3] %x\nbarrier
          %next:u32 = add %local_index, 1\n%other:u32 = rem %next, 8\n%y:u32 = load @ring[%other * 1 + 3]\nbarrier
          %x = xor %x, %y\n%turns = sub %turns, 1\n%done:bool = eq %turns, 0
          if %done {\nbreak 'turns\n}
        }
        store @out[%i] %x\n}",
    );
    let expected = run(&Device::interpreter(), 2048, &program, &[5], &[vec![0; 2048]]).unwrap();
    for device in [Device::interpreter()].into_iter().chain(raywarp_testing::gpu()) {
        let mut dispatches = 0;
        let launch = Launch::new(2048).fuel(100).progress(|_| {
            dispatches += 1;
            ControlFlow::Continue(())
        });
        assert_eq!(run(&device, launch, &program, &[5], &[vec![0; 2048]]).unwrap(), expected);
        assert!(dispatches > 10);
    }
}
