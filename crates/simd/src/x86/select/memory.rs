//! Loads, table lookups, stores and atomics.
//!
//! A gather instruction fetches one word for each lane, and is slow. Kernels mostly read several consecutive
//! words, so each lane's *run* of words is loaded whole, and the runs are then transposed.

use raywarp_compiler::ir::{AtomicOp, CellType};

use super::Selector;
use super::integers::{EVEN, ODD};
use crate::backend::Backend;
use crate::vector::{
    self, Callee, Class, Instruction, Kind, Location, Number, Operands, Pattern, Relation, Sign, Table, Value,
};
use crate::x86::mnemonic::Mnemonic::*;
use crate::x86::{Masking, Op};

/// The words in a run of 128 bits, and in one of 256 bits, which only AVX-512 transposes.
const SHORT_RUN: u32 = 4;
const LONG_RUN: u32 = Location::MAX_RUN;

/// Whether `next` loads from the same record as `first`, or stores in the word after it for the same lanes.
pub(super) fn are_one_access(first: &Instruction<vector::Op>, next: &Instruction<vector::Op>) -> bool {
    match (&first.kind, &next.kind) {
        (Kind::Op(vector::Op::Load { from: a, .. }), Kind::Op(vector::Op::Load { from: b, .. })) => {
            a.memory == b.memory && first.operands == next.operands
        }
        (Kind::Op(vector::Op::Store(a)), Kind::Op(vector::Op::Store(b))) => {
            a.plus(1) == *b && first.operands[..2] == next.operands[..2]
        }
        _ => false,
    }
}

impl Selector {
    pub(super) fn clamp_offsets(&mut self, mask: Value, offsets: Value, length: Value) -> Value {
        if self.x86.avx512 {
            return self.instruction(Class::Vector, Pminud, None, Masking::Zero, &[offsets, length, mask]);
        }
        let least = self.vector(Pminud, &[offsets, length]);
        self.vector(Pand, &[least, mask])
    }

    /// Selects for `loads` that are [one access](are_one_access).
    ///
    /// Every word of a run is remembered under the [`Op::Gather`] that would load it. If the memory is
    /// read-only, later accesses find it there too.
    pub(super) fn load(
        &mut self,
        loads: &[Instruction<vector::Op>],
        offsets: Value,
        stride: u32,
        is_read_only: bool,
    ) {
        let wanted = Vec::from_iter(loads.iter().filter_map(|load| match load.kind {
            Kind::Op(vector::Op::Load { from, .. }) => Some((from, load.result?)),
            _ => None,
        }));
        let scope = self.out.open_scope();
        for &(at, result) in &wanted {
            self.selected[result.index()] = if let Some(word) = self.out.recall(Op::Gather(at), &[offsets]) {
                word
            } else if self.x86.avx512 && wanted.len() == 1 && stride < SHORT_RUN {
                self.out.pure(Class::Vector, Op::Gather(at), &[offsets])
            } else {
                let displacements = wanted.iter().map(|(at, _)| at.displacement);
                let (first, length) = self.run_around(at.displacement, displacements, stride, is_read_only);
                let from = Location { displacement: first, ..at };
                let words = self.load_runs(from, offsets, length);
                for (position, &word) in (0..).zip(&words) {
                    self.out.remember(Op::Gather(from.plus(position)), &[offsets], word);
                }
                words[(at.displacement - first) as usize]
            };
        }
        if !is_read_only {
            self.out.close_scope(scope);
        }
    }

    /// The first displacement and the length of the run to load for the word at `displacement`, of an access
    /// that wants the words at `wanted`. A run is aligned within its record where possible, since the words
    /// before cost almost nothing, and a later access may want them.
    fn run_around(
        &self,
        displacement: u32,
        mut wanted: impl Iterator<Item = u32>,
        stride: u32,
        is_read_only: bool,
    ) -> (u32, u32) {
        if self.x86.avx512 && is_read_only && stride.is_multiple_of(LONG_RUN) {
            return (displacement - displacement % LONG_RUN, LONG_RUN);
        }
        let first =
            displacement - if stride.is_multiple_of(SHORT_RUN) { displacement % SHORT_RUN } else { 0 };
        let wants_more = wanted.any(|other| (first + SHORT_RUN..first + LONG_RUN).contains(&other));
        (first, if self.x86.avx512 && wants_more { LONG_RUN } else { SHORT_RUN })
    }

    /// A vector for each of the `length` words from every lane's location on.
    fn load_runs(&mut self, from: Location, offsets: Value, length: u32) -> Vec<Value> {
        let parts = (self.x86.target().lanes as u32 / length) as u8;
        let transposed = |this: &mut Self, first_lane: u8| {
            let rows = [0, 1, 2, 3].map(|row| {
                let load = Op::LoadRuns { from, first_lane: first_lane + row, parts };
                this.out.define(Class::Vector, Kind::Op(load), &[offsets])
            });
            this.transpose_blocks(rows)
        };
        if length == SHORT_RUN {
            return transposed(self, 0).into();
        }
        // In both halves of the gang, the even blocks hold the first four words, and the odd blocks the last
        // four.
        let [low, high] = [0, 8].map(|first_lane| transposed(self, first_lane));
        let words = [EVEN, ODD].into_iter().flat_map(|blocks| (0..4).map(move |word| (word, blocks)));
        words.map(|(word, blocks)| self.with_immediate(Shuff32x4, &[low[word], high[word]], blocks)).collect()
    }

    /// Transposes the 4 × 4 words in each 128-bit block of four vectors.
    fn transpose_blocks(&mut self, [a, b, c, d]: [Value; 4]) -> [Value; 4] {
        let ([low_ac, high_ac], [low_bd, high_bd]) = (self.unpack(a, c), self.unpack(b, d));
        let ([x, y], [z, w]) = (self.unpack(low_ac, low_bd), self.unpack(high_ac, high_bd));
        [x, y, z, w]
    }

    /// Looks up the low bits of `index` in the part of a table that starts at the element `first`.
    pub(super) fn look_up(&mut self, table: Table, first: u32, index: Value) -> Value {
        let (Table { memory, elements, stride, offset }, lanes) = (table, self.x86.target().lanes as u32);
        let mut column = |first| self.out.pattern(Pattern::Column { memory, first, stride, offset });
        if elements <= lanes {
            let sources = [index, column(first)];
            self.vector(Permd, &sources)
        } else if elements == 2 * lanes && self.x86.avx512 {
            let sources = [column(first), index, column(first + lanes)];
            self.vector(Permt2d, &sources)
        } else {
            let half = Table { elements: elements / 2, ..table };
            let [low, high] = [first, first + half.elements].map(|first| self.look_up(half, first, index));
            let (bit, zero) = (self.with_word(Pand, index, half.elements), self.out.word(0));
            let is_low = self.compare(Relation::Equal, Number::Integer(Sign::Unsigned), bit, zero);
            self.blend(is_low, low, high)
        }
    }

    /// Selects for `stores` that are [one access](are_one_access), of which the first is at `to`.
    pub(super) fn store(
        &mut self,
        stores: &[Instruction<vector::Op>],
        to: Location,
        mask: Value,
        offsets: Value,
    ) {
        let values = Operands::from_iter(stores.iter().map(|store| self.selected(store.operands[2])));
        match values[..] {
            // A scatter instruction is slow, so it pays only for a lone word.
            [value] if self.x86.avx512 => self.out.push(Kind::Op(Op::Scatter(to)), &[value, offsets, mask]),
            _ => self.out.push(Kind::Op(Op::StoreRuns(to)), &[&[mask, offsets], &values[..]].concat()),
        }
    }

    pub(super) fn atomic(
        &mut self,
        op: AtomicOp,
        cell: Location,
        is_contended: bool,
        [mask, offsets]: [Value; 2],
        operands: &[Value],
    ) -> Value {
        if self.x86.avx512 && op == AtomicOp::Add && self.out.constant(operands[0]) == Some(1) {
            let (increment, lane_numbers) =
                (Op::Increment { cell, is_contended }, self.out.pattern(Pattern::LaneNumbers));
            return self.out.define(Class::Vector, Kind::Op(increment), &[mask, offsets, lane_numbers]);
        }
        let offsets =
            if cell.displacement == 0 { offsets } else { self.with_word(Paddd, offsets, cell.displacement) };
        self.out.call(
            Callee::Atomic(op, CellType::U32, cell.memory),
            mask,
            &[&[offsets], operands].concat(),
            1,
        )[0]
    }
}
