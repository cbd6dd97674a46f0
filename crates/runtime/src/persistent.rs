//! Runs a [suspended](raywarp_compiler::passes::suspend) kernel to its end, on a GPU or in the interpreter.
//!
//! It dispatches the kernel's persistent threads again and again, with the fuel that lasts a few milliseconds, and
//! enlarges their state when stacks need that.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use raywarp_compiler::passes::{Control, StateHeader, Suspension};

use crate::{Error, Launch, lock};

/// How long a dispatch should take. It is far below what it may, since the same fuel can last several times as long
/// when a kernel goes from arithmetic to waiting for memory.
const AIM: Duration = Duration::from_millis(16);
/// Fuel that is safe for any kernel, and the most by which it grows from one dispatch to the next.
const LEAST_FUEL: f64 = 1024.0;
const GROWTH: f64 = 8.0;
/// A launch starts with this fraction of the fuel that suited the last.
const CAUTION: f64 = 0.5;
/// The words that the persistent threads save take at most this much of the state.
const MOST_SAVED_WORDS: u64 = 32 << 20;
/// When stacks threaten to fill the state, the persistent threads are finished in this many subsets, one after another.
const SUBSETS: u32 = 16;
/// The most threads in a batch, so that the counter from which they are taken cannot wrap around.
const BATCH: u32 = 1 << 31;

/// A device, with a kernel's arguments bound.
pub(crate) trait Host {
    /// Makes the state at least this many words long, keeping what it holds. Returns its length.
    fn reserve(&mut self, words: u32) -> Result<u32, Error>;

    /// Runs `count` persistent threads with the state's header set to `header`, and reads that back. Returns the time
    /// that they took.
    fn dispatch(
        &mut self,
        count: u32,
        controls: [u32; Control::WORDS],
        header: &mut StateHeader,
    ) -> Result<Duration, Error>;
}

/// What a device has room for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// Enough persistent threads to fill the device.
    pub persistent_threads: u32,
    /// The most words in a state. Stacks are refused beyond it.
    pub state_words: u32,
    /// The most fuel for a dispatch.
    pub fuel: u32,
}

/// The fuel that suited a kernel's last launch, and the number of persistent threads that burnt it.
#[derive(Debug, Default)]
pub(crate) struct Gauge(Mutex<(f64, u32)>);

struct Run<'a, 'b> {
    host: &'a mut dyn Host,
    launch: &'a mut Launch<'b>,
    gauge: &'a Gauge,
    room: Room,
    /// See [`Suspension::together`].
    together: u32,
    controls: [u32; Control::WORDS],
    header: StateHeader,
    finished: u32,
}

/// The persistent threads for a launch of `threads`, in whole workgroups.
fn persistent_threads(room: Room, suspension: &Suspension, workgroup_size: u32, threads: u32) -> u32 {
    let fitting = MOST_SAVED_WORDS.min(u64::from(room.state_words) / 2) / u64::from(suspension.saved_words);
    let groups = (room.persistent_threads.min(fitting as u32) / workgroup_size).max(1);
    groups.min(threads.div_ceil(workgroup_size)) * workgroup_size
}

pub(crate) fn run(
    host: &mut dyn Host,
    launch: &mut Launch,
    suspension: &Suspension,
    workgroup_size: u32,
    room: Room,
    gauge: &Gauge,
) -> Result<(), Error> {
    let (controls, header) = ([0; Control::WORDS], StateHeader::new(0));
    let mut run =
        Run { host, launch, gauge, room, together: suspension.together, controls, header, finished: 0 };
    while run.finished < run.launch.threads {
        let batch = (run.launch.threads - run.finished).min(BATCH / workgroup_size * workgroup_size);
        let count = persistent_threads(room, suspension, workgroup_size, batch);
        let used =
            u32::try_from(u64::from(count) * u64::from(suspension.saved_words) + StateHeader::WORDS as u64);
        let used = used
            .ok()
            .filter(|&used| used < 1 << 30)
            .ok_or_else(|| Error::compile("the kernel's arrays are too large to save"))?;
        let stack_words = u32::try_from(run.launch.stack_limit / 4).unwrap_or(u32::MAX);
        for (control, value) in [
            (Control::Fresh, 1),
            (Control::PersistentThreads, count),
            (Control::FirstThread, run.finished),
            (Control::Threads, batch),
            (Control::StateLimit, room.state_words.max(2 * used)),
            (Control::StackLimit, stack_words),
        ] {
            run.controls[control as usize] = value;
        }
        run.header = StateHeader::new(used);
        run.finish(0..count)?;
    }
    Ok(())
}

impl Run<'_, '_> {
    /// Dispatches a `range` of the persistent threads until none of them is suspended.
    fn finish(&mut self, range: Range<u32>) -> Result<(), Error> {
        let (count, limit) = (range.end - range.start, self.controls[Control::StateLimit as usize]);
        let (start, can_split) = (self.header.used(), count > self.together);
        // Threads that all go deep at once could fill the state, though each would fit. Half is kept back for that.
        let share = if can_split { start + limit.saturating_sub(start) / 2 } else { limit };
        let (last_fuel, last_count) = *lock(&self.gauge.0);
        let mut fuel = CAUTION * last_fuel * (f64::from(last_count) / f64::from(count)).min(1.0);
        let mut capacity = self.host.reserve(start)?.min(share);
        loop {
            fuel = fuel.clamp(LEAST_FUEL, self.room.fuel.into());
            self.controls[Control::Fuel as usize] = self.launch.fuel.unwrap_or(fuel as u32);
            self.controls[Control::FirstPersistentThread as usize] = range.start;
            self.controls[Control::Capacity as usize] = capacity;
            let time = self.host.dispatch(count, self.controls, &mut self.header)?;
            self.controls[Control::Fresh as usize] = 0;

            let [suspended, finished] = self.header.take_counts();
            self.finished += finished;
            self.launch.report(self.finished)?;
            if suspended == 0 {
                return Ok(());
            } else if self.header.used() > share && can_split {
                return self.finish_in_subsets(range);
            } else if self.header.used() > capacity {
                // Threads that wait for memory burn no fuel, so the time says nothing.
                let wanted = self.header.used().saturating_add((self.header.used() - start).max(start / 4));
                capacity = self.host.reserve(wanted.min(share))?.min(share);
            } else {
                fuel *= AIM.div_duration_f64(time).min(GROWTH);
                // Towards the end few persistent threads are left, and they get through more fuel than a full GPU
                // would.
                let is_full = self.header.next_thread() <= self.controls[Control::Threads as usize];
                if is_full && suspended >= count / 2 && self.launch.fuel.is_none() {
                    *lock(&self.gauge.0) = (fuel, count);
                }
            }
        }
    }

    /// Finishes one subset of `range` after another. Each uses again the memory that the one before was given.
    fn finish_in_subsets(&mut self, range: Range<u32>) -> Result<(), Error> {
        let used = self.header.used();
        let subset = ((range.end - range.start) / self.together).div_ceil(SUBSETS) * self.together;
        for first in range.clone().step_by(subset as usize) {
            self.header.set_used(used);
            self.finish(first..range.end.min(first + subset))?;
        }
        Ok(())
    }
}
