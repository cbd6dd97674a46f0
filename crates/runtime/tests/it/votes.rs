//! Votes in long loops: they change no result, and keep lanes busy.

use rayon::prelude::*;
use raywarp_compiler::passes::Regrouping;
use raywarp_kernel::{Buffer, Stack, kernel, kernels, regroup};
use raywarp_runtime::{Arm, Device, Launch, Limits, Profile, Schedule, Thresholds};

use crate::harness::{program, run};
use crate::random::{Generator, seeds};

kernels!();

const VOTING: [Schedule; 3] = [Schedule::Voted, Schedule::Sorted, Schedule::Wavefront];
/// Lanes that leave at once and wait long, and the other way round.
const EXTREMES: [Thresholds; 2] =
    [Thresholds { refill: 0, postpone: 200 }, Thresholds { refill: u16::MAX, postpone: 0 }];

/// Three rounds of a loop whose length depends on the thread, around random statements with a costly branch.
fn uneven_program(seed: u64) -> String {
    let mut generator = Generator::new(seed, "memory @out own 2\nmemory @scratch private 5\n");
    generator.line(
        "entry fn main(%i:u32) {\nstore @scratch[0] 1, 2, 3, 4, 5\n%a:u32 = mul %i, 0x9e3779b9\n%b:u32 = shr %a, 9\n\
         %c:u32 = copy %i\n%round:u32 = copy 0\nloop 'rounds {\n%key:u32 = and %c, 3\nregroup %key\n\
         %left:u32 = rem %b, 11\nloop 'long {",
    );
    (generator.ending, generator.fixed) = ("break 'long".to_owned(), vec!["%i".to_owned()]);
    for costly in [true, false] {
        let bit = generator.small(1);
        let condition = generator.define("bool", format!("eq {bit}, 0"));
        generator.body(
            format!(
                "if {condition} {{{}",
                "\n%b = div %c, %left\n%c = add %c, %b".repeat(8 * usize::from(costly))
            ),
            2,
        );
        generator.line("}");
    }
    generator.text
        + "%over:bool = eq %left, 0\nif %over {\nbreak 'long\n}\n%left = sub %left, 1\n}\n%round = add %round, 1\n\
           %last:bool = eq %round, 3\nif %last {\nbreak 'rounds\n}\n}\n%a = xor %a, %b\nstore @out[%i * 2] %a, %c\n}"
}

#[test]
fn random_loops_give_the_same_results_at_any_thresholds() {
    const THREADS: u32 = 70;
    let able = seeds(24).into_par_iter().filter(|&seed| {
        let (program, contents) = (program(&uneven_program(seed)), [vec![0; 2 * THREADS as usize]]);
        let device = Device::interpreter_with_subgroups(2 << (seed % 2));
        let results =
            |launch: Launch| run(&device, launch.workgroup_size(4), &program, &[], &contents).unwrap();
        let expected = results(Launch::new(THREADS).schedule(Schedule::Single));
        for schedule in VOTING {
            let launch = Launch::new(THREADS).schedule(schedule).thresholds(EXTREMES[seed as usize / 2 % 2]);
            let launch =
                if seed % 3 == 0 && schedule != Schedule::Wavefront { launch.fuel(500) } else { launch };
            assert_eq!(results(launch), expected, "seed {seed}, {schedule}:\n{}", program.module());
        }
        Regrouping::of(program.module()).unwrap().can_vote()
    });
    assert!(able.count() >= seeds(24).count() / 2);
}

fn scramble(word: u32) -> u32 {
    let word = (word ^ word >> 16).wrapping_mul(0x7feb_352d);
    word ^ word >> 15
}

/// Takes a number of steps that is geometrically distributed, of which one in eight is costly. Its stack lives through them.
fn wander(mut word: u32) -> u32 {
    let mut kept = Stack::<u32, 4>::new();
    while !word.is_multiple_of(97) {
        word = scramble(word.wrapping_add(1));
        if word >> 29 == 0 {
            let old = if kept.len() == 4 { kept.pop().unwrap_or(0) } else { 0 };
            kept.push(
                word / (old | 3) / (word >> 20 | 1) + word % 1001 + word % 1003 + word % 1007 + old % 1009,
            );
        }
        word = scramble(scramble(word).wrapping_add(7));
    }
    word ^ kept.pop().unwrap_or(1)
}

#[kernel]
fn wander_twice(thread: u32, answer: &mut u32) {
    for round in 1..=2 + thread % 2 {
        regroup(round);
        *answer = wander(scramble(*answer ^ (4 * thread + round)));
    }
}

#[kernel]
fn wander_once(thread: u32, answer: &mut u32) {
    *answer = wander(scramble(thread + 1));
}

const THREADS: u32 = 2000;

fn twice(device: &Device, launch: Launch) -> Vec<u32> {
    let mut answers = Buffer::zeroed(THREADS as usize);
    device.launch(launch, wander_twice::call(&mut answers)).unwrap();
    answers.into_vec().unwrap()
}

#[test]
fn a_gpu_gives_the_same_results_with_and_without_subgroups() {
    let expected = twice(&Device::cpu(), Launch::new(THREADS));
    let once = |device: &Device, launch: Launch| {
        let mut answers = Buffer::zeroed(THREADS as usize);
        device.launch(launch, wander_once::call(&mut answers)).unwrap();
        answers.into_vec().unwrap()
    };
    let without = raywarp_testing::limited_gpu(Limits { subgroups: false, ..Limits::NONE });
    for device in [raywarp_testing::gpu(), without].into_iter().flatten() {
        for (schedule, thresholds) in
            VOTING.into_iter().flat_map(|one| EXTREMES.map(|thresholds| (one, thresholds)))
        {
            let launch = Launch::new(THREADS).short_threads().schedule(schedule).thresholds(thresholds);
            assert!(twice(&device, launch) == expected, "{schedule}, {thresholds:?}");
        }
        assert!(once(&device, Launch::new(THREADS).fuel(3000)) == once(&Device::cpu(), Launch::new(THREADS)));
    }
}

#[test]
fn votes_fill_the_lanes_of_a_loop_and_of_its_rare_branch() {
    let Some(gpu) = raywarp_testing::gpu().filter(|gpu| *gpu.subgroup_sizes().start() > 1) else { return };
    // The mean active lanes in the loop, and in its costly branch.
    let lanes = |schedule| {
        let (mut profile, threads) = (Profile::default(), 1 << 17);
        let launch = Launch::new(threads).short_threads().schedule(schedule).profile(&mut profile);
        gpu.launch(launch, wander_twice::call(&mut Buffer::zeroed(threads as usize))).unwrap();
        let in_arm = |arm| profile.regions.iter().filter(move |region| region.arm == arm);
        [Arm::Loop, Arm::Then]
            .map(|arm| in_arm(arm).max_by(|a, b| a.useful.total_cmp(&b.useful)).unwrap().lanes())
    };
    let (single, voted) = (lanes(Schedule::Single), lanes(Schedule::Voted));
    assert!(voted[0] > 1.3 * single[0] && voted[1] > 1.3 * single[1], "{single:?} became {voted:?}");
}
