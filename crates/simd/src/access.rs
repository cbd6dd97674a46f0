//! Loads, stores and atomics at an address of each lane's own.
//!
//! A gather instruction fetches one word a lane and is slow on many processors. Kernels mostly read several
//! consecutive words, so each lane's run is loaded whole, and the runs are then transposed.

use iced_x86::Code::*;
use raywarp_compiler::ir::{Access, AtomicOp, MemoryId, MemoryKind, Op};

use crate::builder::{Builder, Done};
use crate::code::{Class, Helper, Inst, Location, Origin, Scalar, V};
use crate::memory::PADDING;

/// The most words that one transposition yields.
const WIDEST: u32 = 8;

/// The words that each lane has of a private memory: its own, then room for the stores of an idle lane.
pub fn private_stride(words: u32) -> u32 {
    words + PADDING
}

/// An address, and the lanes that access it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub memory: MemoryId,
    pub kind: &'a MemoryKind,
    pub index: V,
    pub stride: u32,
    pub offset: u32,
    pub mask: V,
}

impl Builder {
    /// Where word `word` of an access is. Idle lanes point at the start of a buffer, which is in the cache.
    fn locate(&mut self, target: Target, word: u32) -> Location {
        let Target { memory, kind, index, stride, mask, .. } = target;
        let position = target.offset.wrapping_add(word);
        let displacement = position % (PADDING - 2 * WIDEST);
        let done = Done::Offsets(memory, index, stride, position - displacement);
        let is_private = matches!(kind, MemoryKind::Private { .. });
        // A store to private memory is not masked, so its offsets hold for this very mask only.
        let offsets = self.recall(&done).filter(|_| !is_private).unwrap_or_else(|| {
            let scaled = self.by_constant(Op::Mul, index, stride);
            let (start, length) = (
                self.by_constant(Op::Add, scaled, position - displacement),
                self.scalar(Scalar::Length(memory)),
            );
            let (inside, zero) = (self.on_integers(Op::Min, false, start, length), self.word(0));
            let MemoryKind::Private { words } = *kind else { return self.select(mask, inside, zero) };
            let (inside, lanes) =
                (self.select(mask, inside, length), self.input(Class::Vector, Origin::Lanes));
            let own = self.by_constant(Op::Mul, lanes, private_stride(words));
            self.on_integers(Op::Add, false, inside, own)
        });
        self.remember(done, offsets);
        Location { memory, offsets, displacement }
    }

    /// The words at `wanted`, which are in order.
    pub fn load(&mut self, target: Target, wanted: &[u32]) -> Vec<V> {
        let is_constant =
            matches!(target.kind, MemoryKind::Constant(_) | MemoryKind::Buffer { access: Access::Read, .. });
        let (mut loaded, mut run) = (Vec::new(), (0, Vec::new()));
        for &word in wanted {
            let at = self.locate(target, word);
            let known = run.1.get(word.wrapping_sub(run.0) as usize).copied();
            loaded.push(
                known
                    .or_else(|| self.recall(&Done::Word(at.memory, at.offsets, at.displacement)))
                    .unwrap_or_else(|| {
                        // The neighbours in a whole vector of a record come free, and a later statement may want them.
                        let before = if target.stride.is_multiple_of(4) { at.displacement % 4 } else { 0 };
                        let first = word.wrapping_sub(before);
                        let is_wide =
                            wanted.iter().any(|other| (4..WIDEST).contains(&other.wrapping_sub(first)));
                        let from = Location { displacement: at.displacement - before, ..at };
                        run = (first, self.transposed(from, if is_wide { WIDEST } else { 4 }));
                        for (displacement, &value) in
                            (from.displacement..).zip(&run.1).filter(|_| is_constant)
                        {
                            self.remember(Done::Word(at.memory, at.offsets, displacement), value);
                        }
                        run.1[before as usize]
                    }),
            );
        }
        loaded
    }

    /// `width` consecutive words of every lane.
    fn transposed(&mut self, from: Location, width: u32) -> Vec<V> {
        let row = |this: &mut Self, lanes: Vec<u8>| {
            let to = this.value(Class::Vector, Origin::Instruction);
            this.push(Inst::Row { to, from, lanes });
            to
        };
        if width == 4 {
            let rows = [0, 1, 2, 3].map(|lane| row(self, vec![lane, lane + 4, lane + 8, lane + 12]));
            return self.transpose_quarters(rows).into();
        }
        let [low, high] = [0, 8].map(|half| {
            let rows = [0, 1, 2, 3].map(|lane| row(self, vec![half + lane, half + lane + 4]));
            self.transpose_quarters(rows)
        });
        // The even quarters of both hold the first four words, and the odd ones the last four.
        let words = [0x88, 0xdd].into_iter().flat_map(|quarters| (0..4).map(move |word| (word, quarters)));
        words
            .map(|(word, quarters)| {
                self.with(EVEX_Vshuff32x4_zmm_k1z_zmm_zmmm512b32_imm8, &[low[word], high[word]], quarters)
            })
            .collect()
    }

    fn interleave(&mut self, a: V, b: V) -> [V; 2] {
        [EVEX_Vunpcklps_zmm_k1z_zmm_zmmm512b32, EVEX_Vunpckhps_zmm_k1z_zmm_zmmm512b32]
            .map(|opcode| self.op(opcode, &[a, b]))
    }

    /// Transposes the 4 × 4 words in each quarter of four vectors.
    fn transpose_quarters(&mut self, [a, b, c, d]: [V; 4]) -> [V; 4] {
        let ([low_ac, high_ac], [low_bd, high_bd]) = (self.interleave(a, c), self.interleave(b, d));
        let ([x, y], [z, w]) = (self.interleave(low_ac, low_bd), self.interleave(high_ac, high_bd));
        [x, y, z, w]
    }

    pub fn store(&mut self, target: Target, values: &[V]) {
        let is_private = matches!(target.kind, MemoryKind::Private { .. });
        let step = if is_private { 2 } else { 1 };
        for (word, values) in (0..).step_by(step).zip(values.chunks(step)) {
            let to = self.locate(target, word);
            let inst = match *values {
                [a, b] => Inst::Spread { to, values: self.interleave(a, b).into() },
                _ if is_private => Inst::Spread { to, values: values.to_vec() },
                _ => Inst::Scatter { to, value: values[0], mask: target.mask },
            };
            self.push(inst);
        }
    }

    pub fn atomic(&mut self, target: Target, op: AtomicOp, operands: &[V]) -> V {
        let at = self.locate(target, 0);
        let offsets = self.by_constant(Op::Add, at.offsets, at.displacement);
        self.call(Helper::Atomic(op, target.memory), &[&[offsets], operands].concat(), 1, target.mask)[0]
    }
}
