//! The sizes that suit each kind of device.

use raywarp_compiler::passes::Part;

use crate::persistent::Room;
use crate::{Device, DeviceKind, interpret};

/// A trial of threads that may be long takes at least this fraction of a launch.
const TRIALS_A_LAUNCH: u64 = 32;
/// The end of each stage leaves a GPU partly idle, so a wavefront has many more threads under way than fill it.
const SLOTS_A_PERSISTENT_THREAD: u32 = 8;
/// With fewer work counters than this for each core, the cores would end far apart.
const COUNTERS_A_CORE: u32 = 8;

/// With this many cores, compiling a further schedule does not delay the first.
const SPARE_CORES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sizes {
    /// Enough persistent threads to fill the device.
    pub persistent_threads: u32,
    /// How many persistent threads share each work counter, unless all share one.
    pub per_counter: Option<u32>,
    /// The most threads that such a counter hands out, for each persistent thread that shares it.
    pub largest_share: u32,
    /// The size of a workgroup that swaps or sorts threads.
    pub sorters: u32,
    pub workgroup_words: u32,
    pub largest_workgroup: u32,
    /// The threads that a wavefront has under way, the most words for them, and the most workgroups.
    pub slots: u32,
    pub state_words: u32,
    pub groups: u32,
    /// The buffer of frames has this many for each thread under way, and at least this many words.
    pub frames: u32,
    pub least_frame_words: u32,
    /// The fewest threads of a part in the early search of `auto`, if the device has that search.
    pub early_trial: Option<u64>,
}

impl Sizes {
    pub fn of(device: &Device) -> Self {
        let (Room { persistent_threads, state_words, .. }, workgroup_words, largest_workgroup, groups) =
            match device.gpu() {
                Some(gpu) => gpu.capacity(),
                None => (interpret::ROOM, interpret::WORKGROUP_WORDS, u32::MAX, u32::MAX),
            };
        let (per_counter, largest_share, sorters) = match (device.info().kind, device.gang()) {
            // A gang idles for about one long thread at its end.
            (_, Some(gang)) if device.lanes().is_some() => (Some(gang), 128, 1),
            (_, Some(_)) => (None, 1, 4),
            // Before Mesa 25, lavapipe ends the loops of eight SIMD lanes after 65,535 iterations in all.
            (DeviceKind::Software, _) => (Some(8), 8, 64),
            _ => (None, 1, 512),
        };
        let (sorters, slots) =
            (sorters.min(largest_workgroup), SLOTS_A_PERSISTENT_THREAD * persistent_threads);
        let tunes_early =
            device.info().kind == DeviceKind::Discrete && rayon::current_num_threads() >= SPARE_CORES;
        let early_trial = tunes_early.then_some(slots.into());
        // The interpreter has so few that short tests run out of them.
        let (frames, least_frame_words) = if device.gpu().is_some() { (32, 1 << 22) } else { (4, 1 << 10) };
        Self {
            persistent_threads,
            per_counter,
            largest_share,
            sorters,
            workgroup_words,
            largest_workgroup,
            slots,
            state_words,
            groups,
            frames,
            least_frame_words,
            early_trial,
        }
    }

    /// Returns the persistent threads for a part of `threads`, and the part's [`Part::Share`] and
    /// [`Part::WholeShares`].
    pub fn deal(&self, per_counter: Option<u32>, threads: u32) -> (u32, [u32; 2]) {
        let Some(per_counter) = per_counter else {
            return (threads.min(self.persistent_threads), [threads, 1]);
        };
        let cores = rayon::current_num_threads() as u32;
        let share =
            per_counter * (threads / per_counter / (COUNTERS_A_CORE * cores)).clamp(1, self.largest_share);
        let whole =
            threads.div_ceil(share).saturating_sub(if share < Part::TAPER * per_counter { 0 } else { cores });
        let smaller = threads.saturating_sub(whole * share).div_ceil(share / Part::TAPER);
        ((whole + smaller) * per_counter, [share, whole])
    }

    /// The threads in a part that is long enough to time, of a launch of `threads` that may be long.
    pub fn trial(&self, threads: u32) -> u64 {
        (u64::from(threads) / TRIALS_A_LAUNCH).max(self.slots.into())
    }
}
