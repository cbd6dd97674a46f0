//! Cuts a launch into dispatches, each an even sample of all its threads.
//!
//! Threads can cost very different amounts along a launch: the sky, then a glass of water. The time of a run
//! of consecutive threads says nothing about the next run, but that of an even sample does.

use raywarp_compiler::shader::Dispatch;

/// A block's number times the stride must fit a word.
const MOST_BLOCKS: u64 = 1 << 16;
/// The inverse of the golden ratio. Its multiples, modulo 1, fill the interval most evenly (Knuth, TAOCP 6.4).
const GOLDEN: f64 = 0.618_033_988_749_895;

/// The part of a launch that has not been dispatched.
pub(crate) struct Slices {
    launch: Dispatch,
    workgroup_size: u64,
    groups_per_axis: u64,
    slots: u64,
    taken: u64,
}

impl Slices {
    pub fn new(threads: u32, workgroup_size: u32, groups_per_axis: u32) -> Self {
        let groups = u64::from(threads.div_ceil(workgroup_size));
        let block_shift = groups.div_ceil(MOST_BLOCKS).next_power_of_two().ilog2();
        let blocks = groups.div_ceil(1 << block_shift) as u32;
        let ideal = (f64::from(blocks) * GOLDEN).round() as u32;
        let stride = (ideal..blocks).find(|&stride| coprime(stride, blocks)).unwrap_or(1);
        Self {
            launch: Dispatch {
                last_thread: threads.saturating_sub(1),
                block_shift,
                blocks,
                stride,
                ..Dispatch::default()
            },
            workgroup_size: workgroup_size.into(),
            groups_per_axis: groups_per_axis.into(),
            slots: u64::from(blocks) << block_shift,
            taken: 0,
        }
    }

    /// One workgroup that runs no thread.
    pub fn idle() -> Dispatch {
        Dispatch { blocks: 1, row: 1, ..Dispatch::default() }
    }

    /// The threads that remain, in whole workgroups.
    pub fn remaining(&self) -> u64 {
        (self.slots - self.taken) * self.workgroup_size
    }

    /// The next dispatch: one workgroup, or more if they have at most `threads` threads. Some must remain.
    pub fn take(&mut self, threads: u64) -> Dispatch {
        let (rest, most) =
            (self.slots - self.taken, (threads / self.workgroup_size).clamp(1, self.groups_per_axis.pow(2)));
        // Equal parts, since a small last one would leave the GPU half idle and mislead the pace.
        let slots = rest.div_ceil(rest.div_ceil(most));
        let dispatch = Dispatch {
            // A launch that goes in one piece needs no sampling, and neighbours may share cached data.
            stride: if slots == self.slots { 1 } else { self.launch.stride },
            first_slot: self.taken as u32,
            slots: slots as u32,
            row: slots.div_ceil(slots.div_ceil(self.groups_per_axis)) as u32,
            ..self.launch
        };
        self.taken += slots;
        dispatch
    }
}

fn coprime(a: u32, b: u32) -> bool {
    if b == 0 { a == 1 } else { coprime(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dispatch_holds_its_share_of_any_stretch() {
        let mut slices = Slices::new(1920 * 1080, 64, 0xffff);
        let mut runs = vec![0; 1920 * 1080 / 64];
        while slices.remaining() > 0 {
            let Dispatch { first_slot, slots, stride, blocks, .. } = slices.take(64 * 1000);
            let groups = Vec::from_iter((first_slot..first_slot + slots).map(|slot| slot * stride % blocks));
            groups.iter().for_each(|&group| runs[group as usize] += 1);
            let in_stretch = groups.iter().filter(|group| (9000..9000 + blocks / 20).contains(group)).count();
            assert!(in_stretch.abs_diff(slots as usize / 20) <= 5, "{in_stretch} of {slots}");
        }
        assert!(runs.iter().all(|&count| count == 1));
    }

    #[test]
    fn the_largest_launch_is_covered() {
        for size in [1, 7, 64] {
            let (mut slices, mut slots) = (Slices::new(u32::MAX, size, 0xffff), 0);
            while slices.remaining() > 0 {
                let dispatch = slices.take(u64::MAX);
                assert_eq!(u64::from(dispatch.first_slot), slots);
                assert!(dispatch.row <= 0xffff && dispatch.slots.div_ceil(dispatch.row) <= 0xffff);
                slots += u64::from(dispatch.slots);
            }
            assert!(slots * u64::from(size) >= u32::MAX.into());
        }
    }
}
