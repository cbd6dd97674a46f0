//! Spill slots. A value that cannot stay in a register has a *home*: a vector-sized slot of the frame.
//!
//! Values whose live ranges do not overlap share a slot, by linear scan. That keeps the frame in the
//! first-level cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::vector::{Callee, Code, Kind, Value};

/// A slot, by the part of the [frame](crate::frame) that it is in and its number there.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Home {
    /// A slot that all of a core's pairs use in turn.
    Shared(u32),
    /// A slot of the pair's own, for a value that is live during a pause, when other pairs run.
    Own(u32),
}

pub(crate) struct Homes {
    of_value: Vec<Option<Home>>,
    pub shared_slots: u32,
    pub own_slots: u32,
}

impl Homes {
    /// The home of `value`, if it needs one.
    pub fn of(&self, value: Value) -> Option<Home> {
        self.of_value[value.index()]
    }
}

/// The positions of the first and the last instruction at which a value is live.
#[derive(Clone, Copy)]
struct LiveRange {
    first: usize,
    last: usize,
}

/// The slots in one part of the frame.
#[derive(Default)]
struct Slots {
    count: u32,
    /// The slots that are in use, each with the last position at which it is.
    taken: BinaryHeap<Reverse<(usize, u32)>>,
    free: Vec<u32>,
}

impl Slots {
    /// A slot that is free throughout `range`. Ranges must come in the order of their first positions.
    fn take(&mut self, range: LiveRange) -> u32 {
        while let Some(&Reverse((last, slot))) = self.taken.peek()
            && last < range.first
        {
            self.taken.pop();
            self.free.push(slot);
        }
        let slot = self.free.pop().unwrap_or(self.count);
        self.count = self.count.max(slot + 1);
        self.taken.push(Reverse((range.last, slot)));
        slot
    }
}

/// Gives a home to each value that `needs_home` marks and that is ever read.
pub(super) fn assign_homes<O>(code: &Code<O>, needs_home: &[bool]) -> Homes {
    let (ranges, use_counts) = (live_ranges(code), code.use_counts());
    let mut homeless = Vec::from_iter(
        code.values().map(Value::index).filter(|&value| needs_home[value] && use_counts[value] > 0),
    );
    homeless.sort_by_key(|&value| ranges[value].first);

    let is_pause =
        |&position: &usize| matches!(code.instructions[position].kind, Kind::Call(Callee::Pause(_)));
    let pauses = Vec::from_iter((0..code.instructions.len()).filter(is_pause));
    let (mut of_value, mut shared, mut own) = (code.table(None), Slots::default(), Slots::default());
    for value in homeless {
        let range = ranges[value];
        let next_pause = pauses.get(pauses.partition_point(|&pause| pause < range.first));
        let spans_pause = next_pause.is_some_and(|&pause| pause < range.last);
        of_value[value] =
            Some(if spans_pause { Home::Own(own.take(range)) } else { Home::Shared(shared.take(range)) });
    }
    Homes { of_value, shared_slots: shared.count, own_slots: own.count }
}

fn live_ranges<O>(code: &Code<O>) -> Vec<LiveRange> {
    let mut ranges = code.table(LiveRange { first: usize::MAX, last: 0 });
    // For each open loop, its position and the values that must stay live until its end.
    let mut loops: Vec<(usize, Vec<Value>)> = Vec::new();
    for (position, instruction) in code.instructions.iter().enumerate() {
        let of_loop = match &instruction.kind {
            Kind::Loop(variables) => {
                loops.push((position, variables.clone()));
                variables.clone()
            }
            Kind::Repeat => loops.pop().map(|(_, values)| values).unwrap_or_default(),
            _ => Vec::new(),
        };
        for &value in instruction.operands.iter().chain(&instruction.result).chain(&of_loop) {
            let range = &mut ranges[value.index()];
            *range = LiveRange { first: range.first.min(position), last: position };
            // A value that a loop reads from outside must last through every iteration.
            if let Some((_, values)) = loops.iter_mut().find(|(start, _)| *start > range.first) {
                values.push(value);
            }
        }
    }
    ranges
}
