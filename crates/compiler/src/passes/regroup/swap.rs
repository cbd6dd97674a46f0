//! Makes the persistent threads of a workgroup swap their work at each regroup of a [turn](super::turns), so that the
//! work lies in the order of its keys. This does in software what shader execution reordering does in hardware.
//!
//! It is a counting sort, in which the whole workgroup takes part. Threads that are bound for another piece come after
//! the keys, and persistent threads that have no work come last, so whole warps can skip what follows.
//!
//! A thread that has left a [loop that votes](crate::passes::votes) for a refill stays where it is, with its stack, and the others
//! swap around it.
//!
//! A persistent thread that has failed a check leaves the loop of turns early. A swap has no loop, and leaves nothing
//! behind that another must clear, so the others still come to their end.

use std::collections::BTreeSet;
use std::ops::Range;

use super::carried::Carried;
use super::kernel::KEYS;
use crate::ir::{Address, Builder, MemoryId, MemoryKind, Module, Op, Reg, SiteId, Stmt, Type, Value};
use crate::passes::emit::{expand, word_at};
use crate::passes::liveness::Use;
use crate::passes::split::{Cut, END, Split};
use crate::passes::votes::Voting;

/// Threads are counted by bin and by each octet of bins, so that the sum of the bins before a given one takes few
/// loads.
const OCTET: u32 = 8;
const ELSEWHERE: u32 = KEYS;
const IDLE: u32 = KEYS + OCTET;
const STAYING: u32 = IDLE + OCTET;
const OCTETS: u32 = STAYING / OCTET + 1;
const FIRST_OCTET: u32 = OCTETS * OCTET;
/// Counts the persistent threads that take part in a swap, if some may stay.
const TAKERS: u32 = FIRST_OCTET + OCTETS;
/// The words of one set of counts. Swaps alternate between two sets, since a fast thread counts itself again while a
/// slow one still clears.
const COUNT_WORDS: u32 = (TAKERS + 1).next_power_of_two();
/// The words of workgroup memory that are left for later passes.
const SPARE_WORDS: u32 = 16;

/// The workgroups within which the sorted schedule swaps threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Swapping {
    /// The persistent threads in a workgroup.
    pub workgroup_size: u32,
    /// The words of memory that a workgroup may have. Values that do not fit are passed in several steps.
    pub workgroup_words: u32,
}

struct Swap {
    workgroup_size: u32,
    counts: MemoryId,
    /// Where the set of counts starts that the next swap uses.
    set: Reg,
    /// The workgroup memory through which values pass. It has `rows` rows of four words for each persistent thread.
    exchange: MemoryId,
    rows: u32,
    local_index: Value,
    next: Reg,
    key: Reg,
    /// The piece in which a persistent thread with no work idles.
    idle: u32,
    /// The pieces of the loops that vote.
    voted: Vec<Range<usize>>,
    barrier: Stmt,
}

/// Appends the code that sets up the workgroup's counts, and gives each piece after a regroup its swap.
pub(super) fn swap_at_regroups(
    module: &mut Module,
    code: &mut Builder,
    split: &mut Split,
    Swapping { workgroup_size, workgroup_words }: Swapping,
    [persistent, next]: [Reg; 2],
    site: SiteId,
) {
    let (key, carried) = (code.function.register(Type::U32), Carried::new(module, code));
    let positions =
        Vec::from_iter((0..split.pieces.len()).filter(|&at| split.pieces[at].cut == Some(Cut::After)));
    for piece in &mut split.pieces {
        expand(&mut piece.body, |stmt| {
            let Stmt::Regroup { key: value, .. } = *stmt else { return None };
            Some(vec![Stmt::Op { to: key, op: Op::And, operands: vec![value, (KEYS - 1).into()] }])
        });
    }
    let (mut moves, voted) = (Vec::new(), Voting::pieces(split));
    for &position in &positions {
        let mut waiting = waiting_at(split, position);
        waiting.retain(|at| !voted.iter().any(|range| range.contains(at)));
        let mut moved =
            BTreeSet::from_iter(waiting.iter().flat_map(|&at| split.pieces[at].live.keys().copied()));
        moved.remove(&persistent);
        moved.extend(waiting.iter().any(|at| *at != position && positions.contains(at)).then_some(key));
        moves.push(Vec::from_iter([next].into_iter().chain(moved).chain(carried.registers())));
    }

    let room = workgroup_words.saturating_sub(2 * COUNT_WORDS + SPARE_WORDS) / (4 * workgroup_size);
    let rows = moves.iter().map(|moved| moved.len().div_ceil(4) as u32).max().unwrap_or(0).min(room).max(1);
    let mut shared = |name, words, atomic| module.add_memory(name, MemoryKind::Workgroup { words, atomic });
    let swap = Swap {
        workgroup_size,
        counts: shared("counts", 2 * COUNT_WORDS, true),
        set: code.variable("set", 0),
        exchange: shared("exchange", 4 * rows * workgroup_size, false),
        rows,
        local_index: code.binary(Op::Rem, persistent, workgroup_size),
        next,
        key,
        idle: split.pieces.iter().take_while(|piece| piece.cut != Some(Cut::Dissolve)).count() as u32,
        voted,
        barrier: Stmt::Barrier(site),
    };
    module.workgroup_size = Some(workgroup_size);
    for first in (0..2 * COUNT_WORDS).step_by(workgroup_size as usize) {
        let word = word_at(swap.counts, swap.local_index, first);
        code.when(Op::Lt, swap.local_index, 2 * COUNT_WORDS - first, |code| code.store_word(word, 0));
    }
    code.block.push(swap.barrier.clone());

    for (position, moved) in positions.into_iter().zip(moves) {
        let piece = &mut split.pieces[position];
        piece.preamble = code.nested(|code| {
            carried.pack(code);
            swap.write(code, position as u32, &moved);
            carried.unpack(code);
        });
        // No turn starts here, so what only this piece needs is not kept from one turn to the next.
        piece.cut = None;
        piece.live.insert(key, Use::Other);
    }
}

/// The pieces for which a thread may be bound when the turn comes to the one at `position`.
fn waiting_at(split: &Split, position: usize) -> BTreeSet<usize> {
    let (numbers, mut waiting) = (split.numbers(), BTreeSet::new());
    for (from, piece) in split.pieces.iter().enumerate() {
        let targets = piece.jumps().into_iter().filter(|label| *label != split.end);
        for to in targets.filter_map(|label| Some(*numbers.get(&label)? as usize)) {
            // A jump backwards waits for the rest of its turn, and for the start of the next.
            let passes =
                if from < to { from < position && position <= to } else { from < position || position <= to };
            waiting.extend(passes.then_some(to));
        }
    }
    waiting
}

impl Swap {
    /// Appends the swap before the piece with this number.
    fn write(&self, code: &mut Builder, piece: u32, moved: &[Reg]) {
        let [is_here, is_idle, has_ended] =
            [piece, self.idle, END].map(|number| code.binary(Op::Eq, self.next, number));
        let is_idle = code.binary(Op::Or, is_idle, has_ended);
        let other = code.op(Op::Select, &[is_idle, IDLE.into(), ELSEWHERE.into()]);
        let stays = self.voted.iter().fold(Value::bool(false), |stays, range| {
            let offset = code.binary(Op::Sub, self.next, range.start as u32);
            let is_within = code.binary(Op::Lt, offset, range.len() as u32);
            code.binary(Op::Or, stays, is_within)
        });
        let other = code.op(Op::Select, &[stays, STAYING.into(), other]);
        let bin = code.op(Op::Select, &[is_here, self.key.into(), other]);
        let (octet, within) = (code.binary(Op::Div, bin, OCTET), code.binary(Op::Rem, bin, OCTET));
        let [own_bin, own_octet] = [bin, octet].map(|index| code.binary(Op::Add, self.set, index));
        let own = [word_at(self.counts, own_bin, 0), word_at(self.counts, own_octet, FIRST_OCTET)];
        let [rank, _] = own.map(|count| code.atomic_add(count, 1));
        // The place in the order that this persistent thread takes. A warp's are neighbours, since it counts in one go.
        let (place, takers) =
            (code.variable("place", self.local_index), word_at(self.counts, self.set, TAKERS));
        if !self.voted.is_empty() {
            unless(code, stays, |code| {
                let taken = code.atomic_add(takers, 1);
                code.assign(place, taken);
            });
        }
        code.block.push(self.barrier.clone());

        let octets = code.load_words(word_at(self.counts, self.set, FIRST_OCTET), OCTETS);
        let first_bin = code.binary(Op::Sub, own_bin, within);
        let bins = code.load_words(word_at(self.counts, first_bin, 0), OCTET - 1);
        let before_octet = sum_before(code, rank, &octets, octet);
        let destination = sum_before(code, before_octet, &bins, within);
        let busy = sum_before(code, 0.into(), &octets, (IDLE / OCTET).into());
        for (number, part) in moved.chunks(4 * self.rows as usize).enumerate() {
            code.block.extend((number > 0).then(|| self.barrier.clone()));
            unless(code, stays, |code| {
                for (row, registers) in (0..).zip(part.chunks(4)) {
                    let mut values = Vec::from_iter(registers.iter().copied().map(Value::Reg));
                    values.resize(4, Value::u32(0));
                    code.block.push(Stmt::Store { to: self.row(destination, row), values });
                }
            });
            code.block.push(self.barrier.clone());
            unless(code, stays, |code| {
                for (row, registers) in (0..).zip(part.chunks(4)) {
                    code.block.push(Stmt::Load { to: registers.to_vec(), from: self.row(place.into(), row) });
                }
            });
        }
        own.into_iter()
            .chain((!self.voted.is_empty()).then_some(takers))
            .for_each(|count| code.store_word(count, 0));
        code.update(self.set, Op::Xor, COUNT_WORDS);

        // If persistent threads have left the loop, none wrote the last places of the exchange.
        unless(code, stays, |code| {
            code.when(Op::Le, busy, place, |code| code.assign(self.next, self.idle.into()));
        });
        let unfinished = code.binary(Op::Or, busy, octets[(STAYING / OCTET) as usize]);
        code.when(Op::Eq, unfinished, 0, |code| code.assign(self.next, END.into()));
    }

    fn row(&self, index: Value, row: u32) -> Address {
        Address { memory: self.exchange, index, stride: 4, offset: 4 * row * self.workgroup_size }
    }
}

fn unless(code: &mut Builder, condition: Value, otherwise: impl FnOnce(&mut Builder)) {
    code.branch(condition, |_| {}, otherwise);
}

/// `start`, plus the first `count` of `words`.
fn sum_before(code: &mut Builder, start: Value, words: &[Value], count: Value) -> Value {
    (0..).zip(words).fold(start, |sum, (position, &word)| {
        let counts = code.binary(Op::Lt, Value::u32(position), count);
        let term = code.op(Op::Select, &[counts, word, 0.into()]);
        code.binary(Op::Add, sum, term)
    })
}
