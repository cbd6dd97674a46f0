//! The slot in which a thread of a [wavefront](super::stages) waits between its stages.
//!
//! A thread keeps one slot from start to end, in which each value that is live at some regroup has a word of its
//! own. So a stage loads only what it reads and stores only what it changes, and needs no registers for the rest.

use std::collections::BTreeSet;

use super::carried::Carried;
use super::wavefront::Buffers;
use crate::ir::{Address, Builder, Op, Reg, Stmt, Type, Value, walk};
use crate::passes::split::Split;

/// What a stage does with the registers.
pub(super) struct Usage {
    /// Those that hold a value at its start.
    pub live: BTreeSet<Reg>,
    pub read: BTreeSet<Reg>,
    pub changed: BTreeSet<Reg>,
}

impl Usage {
    /// The usage of the `pieces` of a stage, which starts at the one at position `first`.
    pub fn of(pieces: &Split, first: usize, carried: &Carried) -> Self {
        let [mut live, mut read, mut changed] = [(); 3].map(|()| BTreeSet::from_iter(carried.registers()));
        live.extend(pieces.pieces[first].live.keys());
        for piece in &pieces.pieces {
            walk(&piece.body, &mut |stmt| {
                changed.extend(stmt.assigned());
                let register = |value: &Value| if let Value::Reg(reg) = *value { Some(reg) } else { None };
                read.extend(stmt.operands().filter_map(register));
            });
        }
        Self { live, read, changed }
    }
}

pub(super) struct Slot<'a> {
    buffers: &'a Buffers,
    pub number: Reg,
    /// The register that each word holds.
    words: Vec<Reg>,
    carried: Carried,
}

impl<'a> Slot<'a> {
    /// The slot for stages with these `usages`. Words that the same stages read and change share their rows.
    pub fn new(buffers: &'a Buffers, number: Reg, usages: &[Usage], carried: Carried) -> Self {
        let mut words =
            Vec::from_iter(BTreeSet::from_iter(usages[1..].iter().flat_map(|at| at.live.clone())));
        words.sort_by_cached_key(|reg| {
            let uses =
                |at: &Usage| [at.read.contains(reg) && at.live.contains(reg), at.changed.contains(reg)];
            let lives = usages.iter().map(|at| at.live.contains(reg));
            Vec::from_iter(usages.iter().flat_map(uses).chain(lives))
        });
        Self { buffers, number, words, carried }
    }

    /// Its words, in whole rows.
    pub fn length(&self) -> u32 {
        (self.words.len() as u32).max(1).next_multiple_of(4)
    }

    fn row(&self, code: &mut Builder, row: u32, offset: u32) -> Address {
        let first = code.binary(Op::Mul, self.buffers.count, row);
        Address {
            memory: self.buffers.slots,
            index: code.binary(Op::Add, first, self.number),
            stride: 4,
            offset,
        }
    }

    pub fn load(&self, code: &mut Builder, live: &BTreeSet<Reg>) {
        for (row, registers) in (0..).zip(self.words.chunks(4)) {
            let mut wanted =
                |reg: &Reg| if live.contains(reg) { *reg } else { code.function.register(Type::U32) };
            let (to, from) = (registers.iter().map(&mut wanted).collect(), self.row(code, row, 0));
            code.block.push(Stmt::Load { to, from });
        }
        self.carried.unpack(code);
    }

    /// Stores the registers that may have `changed` and are `live`, a whole row at a time where that does no harm.
    pub fn store(&self, code: &mut Builder, changed: &BTreeSet<Reg>, live: &BTreeSet<Reg>) {
        self.carried.pack(code);
        let is_new = |reg: &Reg| changed.contains(reg) && live.contains(reg);
        for (row, registers) in (0..).zip(self.words.chunks(4)).filter(|(_, row)| row.iter().any(is_new)) {
            if registers.iter().all(|reg| is_new(reg) || !live.contains(reg)) {
                let word =
                    |at| registers.get(at).filter(|reg| is_new(reg)).map_or(Value::u32(0), |&reg| reg.into());
                let to = self.row(code, row, 0);
                code.block.push(Stmt::Store { to, values: (0..4).map(word).collect() });
                continue;
            }
            for (offset, &reg) in (0..).zip(registers).filter(|(_, reg)| is_new(reg)) {
                let to = self.row(code, row, offset);
                code.store_word(to, reg);
            }
        }
    }
}
