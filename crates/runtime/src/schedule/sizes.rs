//! The sizes that suit each kind of device.

use raywarp_compiler::passes::Part;

use crate::lanes::Room;
use crate::{Device, DeviceKind, interpret};

/// A trial of threads that may be long takes at least this fraction of a launch.
const TRIALS_A_LAUNCH: u64 = 32;
/// The end of each stage leaves a GPU partly idle, so a wavefront has many more threads under way than fill it.
const SLOTS_A_LANE: u32 = 8;
/// With fewer teams than this for each core, the cores would end far apart.
const TEAMS_A_CORE: u32 = 8;

/// With this many cores, compiling a further schedule does not delay the first.
const SPARE_CORES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sizes {
    /// Enough lanes to fill the device.
    pub lanes: u32,
    /// The lanes that share a counter of threads, unless all do.
    pub team: Option<u32>,
    /// The most threads for each lane of such a team.
    pub threads_a_lane: u32,
    /// The lanes in a workgroup that swaps or sorts threads.
    pub sorters: u32,
    pub workgroup_words: u32,
    pub largest_workgroup: u32,
    /// The threads that a wavefront has under way, the most words for them, and the most workgroups.
    pub slots: u32,
    pub state_words: u32,
    pub groups: u32,
    /// The least threads of a part in `auto`'s first race, if it has one.
    pub heat: Option<u64>,
}

impl Sizes {
    pub fn of(device: &Device) -> Self {
        let (Room { lanes, state_words, .. }, workgroup_words, largest_workgroup, groups) = match device.gpu()
        {
            Some(gpu) => gpu.capacity(),
            None => (interpret::ROOM, interpret::WORKGROUP_WORDS, u32::MAX, u32::MAX),
        };
        let (team, threads_a_lane, sorters) = match (device.info().kind, device.gang()) {
            // A gang idles for about one long thread at its end.
            (_, Some(gang)) if device.lanes().is_some() => (Some(gang), 128, 1),
            (_, Some(_)) => (None, 1, 4),
            // Before Mesa 25, lavapipe ends the loops of eight lanes after 65,535 turns in all.
            (DeviceKind::Software, _) => (Some(8), 8, 64),
            _ => (None, 1, 512),
        };
        let (sorters, slots) = (sorters.min(largest_workgroup), SLOTS_A_LANE * lanes);
        let has_heat =
            device.info().kind == DeviceKind::Discrete && rayon::current_num_threads() >= SPARE_CORES;
        let heat = has_heat.then_some(slots.into());
        Self {
            lanes,
            team,
            threads_a_lane,
            sorters,
            workgroup_words,
            largest_workgroup,
            slots,
            state_words,
            groups,
            heat,
        }
    }

    /// The lanes for a part of `threads`, in teams of `team`, and its [`Part::Share`] and [`Part::WholeShares`].
    pub fn deal(&self, team: Option<u32>, threads: u32) -> (u32, [u32; 2]) {
        let Some(team) = team else { return (threads.min(self.lanes), [threads, 1]) };
        let cores = rayon::current_num_threads() as u32;
        let share = team * (threads / team / (TEAMS_A_CORE * cores)).clamp(1, self.threads_a_lane);
        let whole =
            threads.div_ceil(share).saturating_sub(if share < Part::TAPER * team { 0 } else { cores });
        let smaller = threads.saturating_sub(whole * share).div_ceil(share / Part::TAPER);
        ((whole + smaller) * team, [share, whole])
    }

    /// The threads in a part that is long enough to time, of a launch of `threads` that may be long.
    pub fn trial(&self, threads: u32) -> u64 {
        (u64::from(threads) / TRIALS_A_LAUNCH).max(self.slots.into())
    }
}
