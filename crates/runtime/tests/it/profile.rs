//! Counting the active lanes of a kernel.

use raywarp_kernel::{Buffer, kernel, kernels, regroup};
use raywarp_runtime::{Arm, Device, Launch, Profile, Schedule};

kernels!();

const THREADS: u32 = 1024;
const BRANCH_LINE: u32 = line!() + 5;

#[kernel]
fn one_in_four(thread: u32, table: &[u32], answer: &mut u32) {
    regroup(thread % 2);
    if thread.is_multiple_of(4) {
        for &word in table {
            *answer += word;
        }
    }
}

#[test]
fn a_branch_that_a_quarter_takes_has_a_quarter_of_the_lanes() {
    for device in
        [Some(Device::interpreter()), raywarp_testing::lanes(), raywarp_testing::gpu()].into_iter().flatten()
    {
        let (mut profile, mut answers) = (Profile::by_thread(), Buffer::zeroed(THREADS as usize));
        let launch = Launch::new(THREADS).short_threads().schedule(Schedule::Single).profile(&mut profile);
        device.launch(launch, one_in_four::call(&Buffer::from(vec![1, 2, 3]), &mut answers)).unwrap();
        assert_eq!(answers.read().unwrap()[..5], [6, 0, 0, 0, 6]);

        let region = |arm| {
            profile
                .regions
                .iter()
                .find(|region| {
                    region.arm == arm
                        && region
                            .source
                            .as_ref()
                            .is_some_and(|(file, line)| file.ends_with("profile.rs") && *line <= BRANCH_LINE)
                })
                .unwrap()
        };
        let (taken, width) = (region(Arm::Then), f64::from(profile.width));
        assert!(
            taken
                .source
                .as_ref()
                .is_some_and(|(file, line)| file.ends_with("profile.rs") && *line == BRANCH_LINE)
        );
        assert_eq!(
            (taken.threads, taken.lanes()),
            (u64::from(THREADS / 4), (width / 4.0).max(1.0)),
            "{}",
            device.name()
        );
        assert_eq!(
            (region(Arm::Key(1)).threads, region(Arm::Key(1)).lanes()),
            (u64::from(THREADS / 2), (width / 2.0).max(1.0))
        );
        assert_eq!(profile.width > 1, device.name() != "interpreter");

        let costs = profile.thread_costs.as_ref().unwrap();
        assert!(costs[0] > 2 * costs[1] && costs[1] > 0 && costs[4..8] == costs[..4]);
    }
}
