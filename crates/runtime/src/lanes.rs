//! Runs a [suspended](raywarp_compiler::passes::suspend) kernel to its end, on a GPU or in the interpreter.
//!
//! It dispatches the kernel's lanes again and again, with the fuel that lasts a few milliseconds, and enlarges
//! their state when stacks need that.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use raywarp_compiler::passes::{Control, Lanes};

use crate::{Error, Launch, lock};

/// How long a dispatch should take. It is far below what it may, since the same fuel can last several times as long
/// when a kernel goes from arithmetic to waiting for memory.
const AIM: Duration = Duration::from_millis(16);
/// Fuel that is safe for any kernel, and the most by which it grows from one dispatch to the next.
const LEAST_FUEL: f64 = 1024.0;
const GROWTH: f64 = 8.0;
/// A launch starts with this fraction of the fuel that suited the last.
const CAUTION: f64 = 0.5;
/// The lanes' own words take at most this many of the state.
const LANE_WORDS: u64 = 32 << 20;
/// When stacks threaten to fill the state, lanes take turns in this many parts.
const PARTS: u32 = 16;
/// A lane's count of threads must not wrap around.
const BATCH: u32 = 1 << 31;

pub(crate) type Header = [u32; Lanes::HEADER_WORDS];

/// A device, with a kernel's arguments bound.
pub(crate) trait Host {
    /// Makes the state at least this many words long, keeping what it holds. Returns its length.
    fn reserve(&mut self, words: u32) -> Result<u32, Error>;

    /// Runs `lanes` lanes with the state's header set to `header`, and reads that back. Returns the time they took.
    fn dispatch(
        &mut self,
        lanes: u32,
        controls: [u32; Control::WORDS],
        header: &mut Header,
    ) -> Result<Duration, Error>;
}

/// What a device has room for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// Enough lanes to fill it.
    pub lanes: u32,
    /// The most words in a state. Stacks are refused beyond it.
    pub state_words: u32,
    /// The most fuel for a dispatch.
    pub fuel: u32,
}

/// The fuel that suited a kernel's last launch, and the number of lanes that burnt it.
#[derive(Debug, Default)]
pub(crate) struct Gauge(Mutex<(f64, u32)>);

struct Run<'a, 'b> {
    host: &'a mut dyn Host,
    launch: &'a mut Launch<'b>,
    gauge: &'a Gauge,
    room: Room,
    /// See [`Lanes::together`].
    together: u32,
    controls: [u32; Control::WORDS],
    header: Header,
    finished: u32,
}

/// The lanes for a launch of `threads`, in whole groups.
fn count(room: Room, lanes: &Lanes, group_size: u32, threads: u32) -> u32 {
    let fitting = LANE_WORDS.min(u64::from(room.state_words) / 2) / u64::from(lanes.lane_words);
    let groups = (room.lanes.min(fitting as u32) / group_size).max(1);
    groups.min(threads.div_ceil(group_size)) * group_size
}

pub(crate) fn run(
    host: &mut dyn Host,
    launch: &mut Launch,
    lanes: &Lanes,
    group_size: u32,
    room: Room,
    gauge: &Gauge,
) -> Result<(), Error> {
    let (controls, header) = ([0; Control::WORDS], [0; Lanes::HEADER_WORDS]);
    let mut run = Run { host, launch, gauge, room, together: lanes.together, controls, header, finished: 0 };
    while run.finished < run.launch.threads {
        let batch = (run.launch.threads - run.finished).min(BATCH / group_size * group_size);
        let count = count(room, lanes, group_size, batch);
        let used = u32::try_from(u64::from(count) * u64::from(lanes.lane_words) + Lanes::HEADER_WORDS as u64);
        let used = used
            .ok()
            .filter(|&used| used < 1 << 30)
            .ok_or_else(|| Error::compile("the kernel's arrays are too large to save"))?;
        let stack_words = u32::try_from(run.launch.stack_limit / 4).unwrap_or(u32::MAX);
        for (control, value) in [
            (Control::Fresh, 1),
            (Control::Lanes, count),
            (Control::FirstThread, run.finished),
            (Control::Threads, batch),
            (Control::StateLimit, room.state_words.max(2 * used)),
            (Control::StackLimit, stack_words),
        ] {
            run.controls[control as usize] = value;
        }
        run.header = [0; Lanes::HEADER_WORDS];
        run.header[Lanes::USED_WORD as usize] = used;
        run.finish(0..count)?;
    }
    Ok(())
}

impl Run<'_, '_> {
    /// Dispatches `lanes` until none of them is suspended.
    fn finish(&mut self, lanes: Range<u32>) -> Result<(), Error> {
        let (count, limit) = (lanes.end - lanes.start, self.controls[Control::StateLimit as usize]);
        let (start, can_split) = (self.used(), count > self.together);
        // Lanes that all go deep at once could fill the state, though each would fit. Half is kept back for that.
        let share = if can_split { start + limit.saturating_sub(start) / 2 } else { limit };
        let (last_fuel, last_count) = *lock(&self.gauge.0);
        let mut fuel = CAUTION * last_fuel * (f64::from(last_count) / f64::from(count)).min(1.0);
        let mut capacity = self.host.reserve(start)?.min(share);
        loop {
            fuel = fuel.clamp(LEAST_FUEL, self.room.fuel.into());
            self.controls[Control::Fuel as usize] = self.launch.fuel.unwrap_or(fuel as u32);
            self.controls[Control::FirstLane as usize] = lanes.start;
            self.controls[Control::Capacity as usize] = capacity;
            let time = self.host.dispatch(count, self.controls, &mut self.header)?;
            self.controls[Control::Fresh as usize] = 0;

            let [suspended, finished] = Lanes::take_counts(&mut self.header);
            self.finished += finished;
            self.launch.report(self.finished)?;
            if suspended == 0 {
                return Ok(());
            } else if self.used() > share && can_split {
                return self.take_turns(lanes);
            } else if self.used() > capacity {
                // Lanes that wait for memory burn no fuel, so the time says nothing.
                let wanted = self.used().saturating_add((self.used() - start).max(start / 4));
                capacity = self.host.reserve(wanted.min(share))?.min(share);
            } else {
                fuel *= AIM.div_duration_f64(time).min(GROWTH);
                // Towards the end few lanes are left, and they get through more fuel than a full GPU would.
                let is_full =
                    self.header[Lanes::NEXT_THREAD_WORD as usize] <= self.controls[Control::Threads as usize];
                if is_full && suspended >= count / 2 && self.launch.fuel.is_none() {
                    *lock(&self.gauge.0) = (fuel, count);
                }
            }
        }
    }

    /// Finishes one part of `lanes` after another. Each uses again the memory that the one before was given.
    fn take_turns(&mut self, lanes: Range<u32>) -> Result<(), Error> {
        let used = self.used();
        let part = ((lanes.end - lanes.start) / self.together).div_ceil(PARTS) * self.together;
        for first in lanes.clone().step_by(part as usize) {
            self.header[Lanes::USED_WORD as usize] = used;
            self.finish(first..lanes.end.min(first + part))?;
        }
        Ok(())
    }

    fn used(&self) -> u32 {
        self.header[Lanes::USED_WORD as usize]
    }
}
