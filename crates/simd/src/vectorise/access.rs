//! Loads, stores and atomics, at an address that each lane computes for itself.
//!
//! Every [`Location`] is made in this file, by [`Vectoriser::locate`] or [`Vectoriser::locate_private`]. They
//! clamp its offsets, which is what keeps machine code inside its memories whether or not the kernel checks
//! its indices.

use raywarp_compiler::ir::{self, AtomicOp, CellType, MemoryId, MemoryKind, Op as IrOp};

use super::Vectoriser;
use crate::memory::PADDING;
use crate::vector::{Callee, Class, Kind, Location, Op, Pattern, Scalar, Slot, Table, Value};

const _: () = assert!(Location::DISPLACEMENTS + Location::MAX_RUN <= PADDING);

/// The words from `index * stride + offset` on of a memory, and the lanes that access them.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub memory: MemoryId,
    pub index: Value,
    pub stride: u32,
    pub offset: u32,
    pub active: Value,
}

/// Where one word of an access is.
enum Address {
    /// The word is the same one of a private memory in every lane.
    Slot(Slot),
    /// The word is at this location, with these offsets.
    PerLane(Location, Value),
}

impl Vectoriser<'_> {
    /// The values of these `words` of an access, which are in rising order.
    pub(super) fn load(&mut self, access: Access, words: &[u32]) -> Vec<Value> {
        let kind = &self.module.memories[access.memory.index()].kind;
        let is_read_only = kind.access() == Some(ir::Access::Read);
        if is_read_only && let Some(values) = self.look_up(access, words) {
            return values;
        }
        // A private memory holds one word of all lanes together, so a lane's own words are not neighbours
        // there.
        let stride = if matches!(kind, MemoryKind::Private { .. }) { 1 } else { access.stride };
        let load = |&word: &u32| match self.address(access, word) {
            Address::Slot(slot) => self.out.define(Class::Vector, Kind::Read(slot), &[]),
            Address::PerLane(from, offsets) => {
                let load = Op::Load { from, stride, is_read_only };
                if is_read_only {
                    self.out.pure(Class::Vector, load, &[offsets])
                } else {
                    self.out.define(Class::Vector, Kind::Op(load), &[offsets])
                }
            }
        };
        words.iter().map(load).collect()
    }

    /// The values of these `words` of a read-only memory, if the index is a scalar or the memory is a small
    /// table.
    fn look_up(&mut self, access: Access, words: &[u32]) -> Option<Vec<Value>> {
        let Access { memory, stride, offset, .. } = access;
        let table_words = self.memories.table_words[memory.index()];
        let elements = table_words.map_or(u32::MAX, |words| words.div_ceil(stride.max(1)));
        let index = if elements <= 1 { self.out.word(0) } else { access.index };
        let offsets = words.iter().map(|&word| offset.wrapping_add(word));
        if self.out.code.is_scalar(index) {
            let load = |offset| self.out.scalar(Scalar::Load { memory, index, stride, offset });
            return Some(offsets.map(load).collect());
        }
        // A lookup is paid for each word, while a load fetches several words for the price of one.
        let most_elements = self.target.table_elements / if words.len() > 2 { 2 } else { 1 };
        (elements <= most_elements).then(|| {
            let tables = offsets.map(|offset| Table {
                memory,
                elements: elements.next_power_of_two(),
                stride,
                offset,
            });
            tables.map(|table| self.out.pure(Class::Vector, Op::Lookup(table), &[index])).collect()
        })
    }

    /// Stores `values` in consecutive words.
    pub(super) fn store(&mut self, access: Access, values: &[Value]) {
        for (word, &value) in (0..).zip(values) {
            match self.address(access, word) {
                Address::Slot(slot) => {
                    let old = self.out.define(Class::Vector, Kind::Read(slot), &[]);
                    let new = self.select(access.active, value, old);
                    self.out.push(Kind::Write(slot), &[new]);
                }
                Address::PerLane(to, offsets) => {
                    self.out.push(Kind::Op(Op::Store(to)), &[access.active, offsets, value]);
                }
            }
        }
    }

    /// Applies `op` to a cell of an atomic memory, and gives the words of its result.
    pub(super) fn atomic(
        &mut self,
        access: Access,
        op: AtomicOp,
        ty: CellType,
        operands: &[Value],
    ) -> Vec<Value> {
        let (cell, offsets) = self.locate(access, 0);
        let ignores_sign = !matches!(op, AtomicOp::Min | AtomicOp::Max);
        if !(ty == CellType::U32 || ty == CellType::I32 && ignores_sign) {
            let arguments = [&[self.with_constant(IrOp::Add, offsets, cell.displacement)], operands].concat();
            let results = 1 + usize::from(ty.is_wide());
            return self.out.call(Callee::Atomic(op, ty, cell.memory), access.active, &arguments, results);
        }
        let is_buffer = matches!(self.module.memories[cell.memory.index()].kind, MemoryKind::Buffer { .. });
        let is_contended = is_buffer && self.memories.uncontended != Some(cell.memory);
        let atomic = Op::Atomic { op, cell, is_contended };
        vec![self.out.define(
            Class::Vector,
            Kind::Op(atomic),
            &[&[access.active, offsets], operands].concat(),
        )]
    }

    fn address(&mut self, access: Access, word: u32) -> Address {
        if let MemoryKind::Private { words: length } = self.module.memories[access.memory.index()].kind {
            return self.locate_private(access, word, length);
        }
        let (location, offsets) = self.locate(access, word);
        Address::PerLane(location, offsets)
    }

    /// The location and the offsets of `word` of an access to a memory that is not private. Nearby words
    /// share their offsets, and differ in their displacements.
    fn locate(&mut self, access: Access, word: u32) -> (Location, Value) {
        let position = access.offset.wrapping_add(word);
        let displacement = position % Location::DISPLACEMENTS;
        let unclamped = self.word_index(access, position - displacement);
        let length = self.out.scalar(Scalar::Length(access.memory));
        // Within a scope lanes only ever become inactive, so offsets that were clamped for an earlier mask
        // still serve. They are therefore remembered without their mask.
        let offsets = self.out.recall(Op::ClampOffsets, &[unclamped, length]).unwrap_or_else(|| {
            self.out.define(Class::Vector, Kind::Op(Op::ClampOffsets), &[access.active, unclamped, length])
        });
        self.out.remember(Op::ClampOffsets, &[unclamped, length], offsets);
        (Location { memory: access.memory, displacement }, offsets)
    }

    /// The address of `word` of an access to a private memory in which each lane has `length` words.
    fn locate_private(&mut self, access: Access, word: u32, length: u32) -> Address {
        let memory = access.memory;
        let unclamped = self.word_index(access, access.offset.wrapping_add(word));
        let word = self.with_constant(IrOp::Min, unclamped, length);
        if let Some(word) = self.out.constant(word) {
            return Address::Slot(Slot::Private { memory, word });
        }
        let vector = self.with_constant(IrOp::Mul, word, self.target.lanes as u32);
        let lane = self.out.pattern(Pattern::LaneNumbers);
        Address::PerLane(Location { memory, displacement: 0 }, self.unsigned(IrOp::Add, vector, lane))
    }

    /// `index * stride + offset`, with the index and the stride of `access`.
    fn word_index(&mut self, access: Access, offset: u32) -> Value {
        let scaled = self.with_constant(IrOp::Mul, access.index, access.stride);
        self.with_constant(IrOp::Add, scaled, offset)
    }
}
