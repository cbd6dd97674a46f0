//! Each schedule of `regroup` against the interpreter's run of the kernel as it was written.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;
use raywarp_compiler::ir::{MemoryKind, Module, Stmt, walk};
use raywarp_compiler::passes::{Regrouping, Staging, Votes};
use raywarp_kernel::{Buffer, Stack, kernel, kernels, regroup, unbounded};
use raywarp_runtime::{Device, Error, Launch, Limits, Program, Schedule};

use crate::harness::{program, run};
use crate::random::{self, seeds};
use crate::random_recursion;

kernels!();

/// More threads than the interpreter has persistent threads or slots, and no multiple of any workgroup's size.
const THREADS: u32 = 70;

/// Puts a regroup behind some of the statements of a random program, wherever those are.
fn with_regroups(text: &str, seed: u64) -> Program {
    let mut generator = random::Generator::new(seed, "");
    let rarity = generator.pick(&[4, 12, 24]);
    for line in text.lines() {
        generator.line(line);
        // The second kind of line starts a recursive function.
        if line.starts_with("%c = add %c") && generator.below(rarity) == 0
            || line == "%x:f32 = copy %y" && generator.below(2) == 0
        {
            let key = generator.pick(&["%b", "%c", "7"]);
            generator.line(format!("regroup {key}"));
        }
    }
    program(&generator.text)
}

/// Random programs with short threads or, for odd seeds, with recursion and long loops.
fn compare(device: &Device, schedules: &[Schedule], seeds: impl ParallelIterator<Item = u64>) {
    let regrouped = seeds.map(|seed| {
        let (text, uniforms, words) = match seed % 2 {
            0 => (random::generate(seed), &[][..], 2),
            _ => (random_recursion::generate(seed).0, &[2][..], 3),
        };
        let (program, contents) = (with_regroups(&text, seed), [vec![0; words * THREADS as usize]]);
        let expected = run(&Device::interpreter(), THREADS, &program, uniforms, &contents).unwrap();
        for &schedule in schedules {
            let launch = Launch::new(THREADS).workgroup_size(2).schedule(schedule);
            // The interpreter would suspend each stage anew at each of its launches, which takes long.
            let launch = if seed % 4 == 0 || schedule == Schedule::Wavefront && seed % 16 != 1 {
                launch.short_threads()
            } else {
                launch.fuel(4000)
            };
            let found = run(device, launch, &program, uniforms, &contents).map_err(|error| error.to_string());
            assert_eq!(found.as_ref(), Ok(&expected), "seed {seed}, {schedule}:\n{}", program.module());
        }
        Regrouping::of(program.module()).map(|regrouping| regrouping.frame_words().is_some())
    });
    let regrouped: Vec<_> = regrouped.collect();
    assert!(4 * regrouped.iter().flatten().count() >= regrouped.len());
    let within_recursion = regrouped.iter().filter(|&&deep| deep == Some(true)).count();
    assert!(within_recursion >= regrouped.len() / 24, "{regrouped:?}");
}

#[test]
fn random_programs_in_the_interpreter() {
    compare(&Device::interpreter(), &Schedule::CHOICES, seeds(24).into_par_iter());
}

#[test]
fn random_programs_on_the_gpu() {
    raywarp_testing::gpu().inspect(|gpu| compare(gpu, &Schedule::CHOICES, seeds(2).into_par_iter()));
}

#[test]
fn random_programs_in_simd_lanes() {
    let Some(lanes) = raywarp_testing::lanes() else { return };
    compare(
        &lanes,
        &[Schedule::Auto],
        seeds(130).into_par_iter().filter(|seed| seed % 2 == 0 || seed % 8 == 1),
    );
}

#[kernel]
fn count_runs(thread: u32, runs: &[AtomicU32]) {
    for turn in 0..1 + thread % 3 {
        regroup(turn);
    }
    runs[thread as usize].fetch_add(1, Relaxed);
}

/// The sizes reach each way of sharing threads among work counters.
#[test]
fn simd_lanes_run_every_thread_once() {
    for device in raywarp_testing::every_lanes() {
        for threads in [1, 17, 129, 5_000, 100_003, 1_000_001] {
            let mut runs = Buffer::zeroed(threads as usize);
            device.launch(threads, count_runs::call(&mut runs)).unwrap();
            assert!(runs.read().unwrap().iter().all(|&runs| runs == 1), "{threads} on {}", device.name());
        }
    }
}

/// Its stack is empty between calls, so however large it is, it stays behind.
fn digit_sum(mut n: u32) -> u32 {
    let (mut digits, mut sum) = (Stack::<u32, 300>::new(), 0);
    while n > 0 {
        digits.push(n % 10);
        n /= 10;
    }
    while let Some(digit) = digits.pop() {
        sum += digit;
    }
    sum
}

#[unbounded]
fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) ^ fibonacci(n - 2).wrapping_mul(3) }
}

fn visit(seen: &mut Stack<u32, 12>, n: u32) {
    regroup(n % 3);
    seen.push(if n.is_multiple_of(3) { digit_sum(n) } else { fibonacci(n % 7) });
}

#[kernel]
fn wander(thread: u32, most_steps: u32, answer: &mut u32) {
    let mut seen = Stack::<u32, 12>::new();
    for step in 0..thread % most_steps {
        visit(&mut seen, thread * 31 + step);
    }
    while let Some(value) = seen.pop() {
        *answer = answer.wrapping_mul(33) ^ value;
    }
}

/// The recursion is linear, and becomes a loop in which the threads can regroup.
#[unbounded]
fn collatz(n: u32) -> u32 {
    if n == 1 {
        return 0;
    }
    regroup(n % 2);
    1 + collatz(if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 })
}

#[kernel]
fn count_steps(thread: u32, period: u32, steps: &mut u32) {
    *steps += collatz(thread % period + 1);
}

fn devices() -> impl Iterator<Item = Device> {
    [Some(Device::interpreter()), raywarp_testing::gpu()].into_iter().flatten()
}

#[test]
fn rust_kernels_take_their_arrays_along() {
    let answers = |device: &Device, schedule| {
        let mut answers = Buffer::zeroed(500);
        device.launch(Launch::new(500).schedule(schedule), wander::call(12, &mut answers)).unwrap();
        answers.read().unwrap().to_vec()
    };
    let expected = answers(&Device::cpu(), Schedule::Sorted);
    for device in devices() {
        for schedule in Schedule::CHOICES {
            assert_eq!(answers(&device, schedule), expected, "{schedule} on {}", device.name());
            assert_eq!(device.statistics().schedule, Some(schedule));
        }
    }
}

/// Needs a frame at each level, and takes a ticket there on its way down and another on its way back.
#[unbounded]
fn descend(depth: u32, clock: &AtomicU32) -> u32 {
    if depth == 0 {
        return 0;
    }
    regroup(depth % 2);
    let before = clock.fetch_add(1, Relaxed);
    let longest = descend(depth - 1, clock);
    regroup(depth % 3);
    longest.max(clock.fetch_add(1, Relaxed) - before)
}

#[kernel]
fn time_descent(_: u32, depth: u32, clock: &[AtomicU32], tickets: &mut u32) {
    *tickets = descend(depth, &clock[0]);
}

/// Threads that regroup at every level keep in step, so each sees nearly all the tickets of the others go by.
#[test]
fn threads_regroup_at_every_depth_up_to_the_limit() {
    const DEPTH: u32 = 100;
    for device in devices() {
        for schedule in [Schedule::Sorted, Schedule::Wavefront] {
            let (mut clock, mut tickets) = (Buffer::zeroed(1), Buffer::zeroed(3));
            let launch = Launch::new(3).schedule(schedule);
            device.launch(launch, time_descent::call(DEPTH, &mut clock, &mut tickets)).unwrap();
            let (tickets, all) = (tickets.read().unwrap(), 3 * 2 * DEPTH);
            assert!(tickets.iter().all(|seen| (all - 5..all).contains(seen)), "{schedule}: {tickets:?}");

            let launch = Launch::new(3).schedule(schedule).stack_limit(200);
            let outcome =
                device.launch(launch, time_descent::call(DEPTH, &mut clock, &mut Buffer::zeroed(3)));
            assert!(matches!(outcome, Err(Error::StackOverflow { .. })), "{schedule}: {outcome:?}");
        }
    }
}

#[unbounded]
fn branch_out(depth: u32, key: u32) -> u32 {
    regroup(key);
    match (depth, key % 64) {
        (0, _) => key,
        (4.., _) | (_, 1..) => twig(depth, key).rotate_left(3) ^ key,
        _ => twig(depth, key) ^ twig(depth, !key).wrapping_mul(key),
    }
}

fn twig(depth: u32, key: u32) -> u32 {
    branch_out(depth - 1, key.wrapping_mul(1_664_525).wrapping_add(depth)).wrapping_mul(key | 1) ^ depth
}

#[kernel]
fn grow(thread: u32, depth: u32, answer: &mut u32) {
    *answer = branch_out(depth >> (thread % 4), thread);
}

/// The interpreter's buffer of frames is small, so the deepest calls go on without it.
#[test]
fn a_recursion_may_outgrow_the_frames_but_not_its_limit() {
    let answers = |device: &Device, launch: Launch, depth| {
        let mut answers = Buffer::zeroed(20);
        device.launch(launch, grow::call(depth, &mut answers))?;
        Ok(answers.into_vec()?)
    };
    for schedule in Schedule::CHOICES {
        let launch = || Launch::new(20).schedule(schedule);
        let expected = answers(&Device::cpu(), launch(), 300).unwrap();
        assert_eq!(answers(&Device::interpreter(), launch(), 300).unwrap(), expected, "{schedule}");
        let outcome = answers(&Device::interpreter(), launch().stack_limit(200), 300);
        assert!(matches!(outcome, Err(Error::StackOverflow { .. })), "{schedule}: {outcome:?}");
    }
}

#[test]
fn a_launch_in_parts_runs_each_thread_once() {
    const MANY: u32 = 5001;
    let limited =
        raywarp_testing::limited_gpu(Limits { groups_per_axis: 7, timestamps: false, ..Limits::NONE });
    for device in [raywarp_testing::gpu(), limited].into_iter().flatten() {
        // With new arguments a launch starts small again.
        for (schedule, period) in Schedule::CHOICES.into_iter().zip(20..) {
            let expected = Vec::from_iter((0..MANY).map(|thread| collatz(thread % period + 1)));
            let (mut steps, mut reports) = (Buffer::zeroed(MANY as usize), Vec::new());
            let launch = Launch::new(MANY).short_threads().schedule(schedule).progress(|done| {
                reports.push(done);
                ControlFlow::Continue(())
            });
            device.launch(launch, count_steps::call(period, &mut steps)).unwrap();
            assert!(steps.read().unwrap() == expected, "{schedule}");
            assert!(reports.len() > 1 && reports.is_sorted() && reports.last() <= Some(&MANY), "{reports:?}");
        }
        let stages = device.stage_times().into_iter().map(|stage| (stage.start.is_some(), stage.is_drain));
        assert_eq!(Vec::from_iter(stages), [(false, false), (true, false), (false, true)]);
    }
}

/// Without the drain, each of the last thread's 111 steps would be a round of at least two launches.
#[test]
fn the_drain_ends_the_last_threads_in_one_launch() {
    let (device, mut steps, mut launches) = (Device::interpreter(), Buffer::zeroed(27), 0);
    let launch = Launch::new(27).short_threads().schedule(Schedule::Wavefront).progress(|_| {
        launches += 1;
        ControlFlow::Continue(())
    });
    device.launch(launch, count_steps::call(27, &mut steps)).unwrap();
    assert_eq!(steps.read().unwrap(), Vec::from_iter((1..=27).map(collatz)));
    assert!(launches < 2 * collatz(27), "{launches}");
}

#[test]
fn cancelling_and_a_lost_device_end_every_schedule() {
    for schedule in Schedule::CHOICES {
        let Some(gpu) = raywarp_testing::gpu() else { return };
        let launch = || Launch::new(1 << 20).short_threads().schedule(schedule);
        let cancelled = launch().progress(|_| ControlFlow::Break(()));
        let outcome = gpu.launch(cancelled, count_steps::call(1000, &mut Buffer::zeroed(1 << 20)));
        assert!(matches!(outcome, Err(Error::Cancelled)), "{schedule}: {outcome:?}");
        let lost = launch().progress(|_| {
            gpu.simulate_loss();
            ControlFlow::Continue(())
        });
        let outcome = gpu.launch(lost, count_steps::call(1000, &mut Buffer::zeroed(1 << 20)));
        assert!(matches!(outcome, Err(Error::Lost { .. })), "{schedule}: {outcome:?}");
    }
}

#[test]
fn a_stage_touches_only_the_words_that_it_needs() {
    let text = "memory @out own 1\nentry fn main(%i:u32) {\n%a:u32 = mul %i, 3\n%b:u32 = mul %i, 5\nregroup 0\n\
                %b = add %b, 1\nregroup 0\n%sum:u32 = add %a, %b\nstore @out[%i] %sum\n}";
    let staging = Staging { workgroup_size: 64, sorters: 64, persistent_threads: 64, has_drain: false };
    let wavefront = Regrouping::of(program(text).module()).unwrap().in_stages(staging, Votes::None).unwrap();
    let stored = |module: &Module| {
        let mut words = 0;
        walk(&module.functions[module.entry.index()].body, &mut |stmt| {
            if let Stmt::Store { to, values } = stmt {
                let memory = &module.memories[to.memory.index()];
                words += values.len()
                    * usize::from(matches!(memory.kind, MemoryKind::Buffer { element_words: 4, .. }));
            }
        });
        words
    };
    assert_eq!(Vec::from_iter(wavefront.stages.iter().map(|stage| stored(&stage.run))), [4, 1, 0]);
}

#[test]
fn a_thread_with_a_large_array_does_not_move() {
    let text = "memory @out own 1\nmemory @large private 1000\nentry fn main(%i:u32) {\nstore @large[%i] %i\n\
                regroup %i\n%kept:u32 = load @large[%i]\nstore @out[%i] %kept\n}";
    let (device, launch) = (Device::interpreter(), Launch::new(9).schedule(Schedule::Wavefront));
    assert_eq!(run(&device, launch, &program(text), &[], &[vec![0; 9]]).unwrap(), [Vec::from_iter(0..9)]);
    assert_eq!(device.statistics().schedule, Some(Schedule::Single));
}

#[test]
fn only_heavy_branches_on_the_key_promise_a_gain() {
    let gains = |selector: &str, arm: &str| {
        let cases =
            String::from_iter((0..8).map(|case| format!("case {case} {{\n%x = call {arm}(%x)\n}}\n")));
        let text = format!(
            "memory @out own 1\nfn light(%x:u32) -> u32 {{\n%x = mul %x, %x\nreturn %x\n}}\n\
             fn heavy(%x:u32) -> u32 {{\nloop 'l {{\n%x = div %x, 3\n%end:bool = lt %x, 9\nif %end {{\nreturn %x\n}}\n}}\n}}\n\
             fn twice(%x:u32) -> u32 {{\n%n:u32 = copy 0\nloop 'l {{\n%x = div %x, 3\n%n = add %n, 1\n\
             %end:bool = eq %n, 2\nif %end {{\nreturn %x\n}}\n}}\n}}\n\
             fn pick(%s:u32, %x:u32) -> u32 {{\nswitch %s {{\n{cases}default {{\n}}\n}}\nreturn %x\n}}\n\
             entry fn main(%i:u32) {{\n%kind:u32 = load @out[%i]\n%key:u32 = rem %kind, 8\nregroup %key\n\
             %y:u32 = call pick({selector}, %i)\nstore @out[%i] %y\n}}"
        );
        Regrouping::of(program(&text).module()).unwrap().likely_gains()
    };
    let gain = |selector, arm| gains(selector, arm).sorted;
    assert!(gains("%kind", "heavy").wavefront < 3.0, "a queue costs more than such an arm");
    assert!(gain("%kind", "heavy") > 4.0);
    assert!(gain("%i", "heavy") <= 1.0 && gain("%kind", "light") <= 1.0);
    assert!(gain("%kind", "twice") <= 1.0);
}

#[test]
fn auto_tries_every_schedule_in_a_long_job_and_then_keeps_one() {
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let expected = Vec::from_iter((0..100).map(|thread| collatz(thread % 50 + 1)));
    let launch = |following| {
        let mut steps = Buffer::zeroed(100);
        let launch = Launch::new(100).short_threads().followed_by(following);
        gpu.launch(launch, count_steps::call(50, &mut steps)).unwrap();
        assert_eq!(steps.read().unwrap(), expected);
        gpu.statistics().schedule.unwrap()
    };
    assert_eq!(launch(0), Schedule::Single);
    // The launches go on while the others compile, and the trials then take turns.
    let first_other = (0..1_000_000).map(|_| launch(1 << 50)).find(|&schedule| schedule != Schedule::Single);
    assert_eq!((first_other, launch(0)), (Some(Schedule::Sorted), Schedule::Wavefront));
    let later = [(); 10].map(|()| launch(0));
    assert!(later[6..].iter().all(|&schedule| schedule == later[9]), "{later:?}");
}
