//! Loads, stores and atomics at an address of each lane's own.
//!
//! A gather instruction fetches one word a lane, and is slow. Kernels mostly read several
//! consecutive words, so each lane's run is loaded whole, and the runs are then transposed. A small table is
//! kept by columns instead, from which one permutation picks a word for every lane. In a private memory the lanes take
//! turns word by word, so one with a constant index is a whole vector.

use iced_x86::Code::*;
use raywarp_compiler::ir::{Access, AtomicOp, MemoryId, MemoryKind, Op, Type};

use crate::InstructionSet;
use crate::builder::{Builder, Done};
use crate::code::{Class, Form, Helper, Inst, Location, Origin, Pattern, Pure, Scalar, V};
use crate::memory::PADDING;

/// The most words that one transposition yields.
const WIDEST: u32 = 8;

/// The most elements in a table that is kept by columns, in vectors. It is half as many for a long run of words.
const MOST_COLUMN_VECTORS: u32 = 8;

/// What the code for a table of this many elements has room for, if that is few enough to matter.
pub fn size_class(set: InstructionSet, elements: usize) -> Option<u32> {
    let room = if elements <= 1 { 1 } else { elements.next_power_of_two().max(set.lanes()) };
    (room <= MOST_COLUMN_VECTORS as usize * set.lanes()).then_some(room as u32)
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

impl Target<'_> {
    fn is_constant(&self) -> bool {
        matches!(self.kind, MemoryKind::Constant(_) | MemoryKind::Buffer { access: Access::Read, .. })
    }
}

impl Builder {
    /// Where word `word` of an access is. Idle lanes point at the start of a buffer, which is in the cache.
    fn locate(&mut self, target: Target, word: u32) -> Location {
        let Target { memory, index, stride, mask, .. } = target;
        let position = target.offset.wrapping_add(word);
        let displacement = position % (PADDING - 2 * WIDEST);
        let done = Done::Offsets(memory, index, stride, position - displacement);
        let offsets = self.recall(&done).unwrap_or_else(|| {
            let start = self.scale(index, stride, position - displacement);
            let length = self.scalar(Scalar::Length(memory));
            self.least_or_zero(mask, start, length)
        });
        self.remember(done, offsets);
        Location { memory, offsets, displacement }
    }

    fn scale(&mut self, index: V, stride: u32, offset: u32) -> V {
        let scaled = self.by_constant(Op::Mul, index, stride);
        self.by_constant(Op::Add, scaled, offset)
    }

    /// Where word `word` of an access to a private memory of `words` is: the same word for all lanes, or else anywhere.
    fn locate_private(&mut self, target: Target, word: u32, words: u32) -> Result<u32, Location> {
        let position = self.scale(target.index, target.stride, target.offset.wrapping_add(word));
        let position = self.by_constant(Op::Min, position, words);
        self.constant(position).ok_or_else(|| {
            let (row, lanes) = (
                self.by_constant(Op::Mul, position, self.code.set.lanes() as u32),
                self.pattern(Pattern::Lanes),
            );
            Location {
                memory: target.memory,
                offsets: self.on_integers(Op::Add, false, row, lanes),
                displacement: 0,
            }
        })
    }

    /// A new value, which the instruction that `make` gives loads.
    fn loaded(&mut self, make: impl FnOnce(V) -> Inst) -> V {
        let to = self.code.value(Class::Vector, Origin::Instruction);
        self.push(make(to));
        to
    }

    /// One word for every lane.
    fn gather(&mut self, from: Location) -> V {
        if self.has_masks() {
            self.loaded(|to| Inst::Gather { to, from })
        } else {
            self.transposed(from, 4)[0]
        }
    }

    /// The lesser of `a` and `b` in the lanes of `mask`, and 0 in the others.
    fn least_or_zero(&mut self, mask: V, a: V, b: V) -> V {
        let (opcode, sources) = (EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32, vec![a, b]);
        if self.has_masks() {
            return self.pure(
                Class::Vector,
                Pure { opcode, form: Form::Zeroing, sources, mask: Some(mask), immediate: None },
            );
        }
        let least = self.op(opcode, &sources);
        self.on_integers(Op::And, false, least, mask)
    }

    /// A word of the one of `count` elements from `first` on that the low bits of each lane's index choose.
    fn pick(&mut self, target: Target, word: u32, first: u32, count: u32) -> V {
        let Target { memory, index, stride, .. } = target;
        let (lanes, offset) = (self.code.set.lanes() as u32, target.offset.wrapping_add(word));
        let column = |this: &mut Self, first| this.pattern(Pattern::Column { memory, first, stride, offset });
        if count <= lanes {
            let column = column(self, first);
            self.op(EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32, &[index, column])
        } else if count == 2 * lanes && self.has_masks() {
            let sources = [column(self, first), index, column(self, first + lanes)];
            self.formed(EVEX_Vpermt2d_zmm_k1z_zmm_zmmm512b32, Form::Tied, &sources, None)
        } else {
            let [low, high] =
                [first, first + count / 2].map(|first| self.pick(target, word, first, count / 2));
            let (bit, zero) = (self.by_constant(Op::And, index, count / 2), self.word(0));
            let is_low = self.comparison(Op::Eq, Type::U32, bit, zero);
            self.select(is_low, low, high)
        }
    }

    /// The words at `wanted` of a memory that never changes, if the lanes need no addresses of their own for that.
    fn look_up(&mut self, target: Target, wanted: &[u32]) -> Option<Vec<V>> {
        let Target { memory, stride, offset, .. } = target;
        let count =
            self.variant.bounds[memory.index()].map_or(u32::MAX, |words| words.div_ceil(stride.max(1)));
        let index = if count <= 1 { self.word(0) } else { target.index };
        if self.code.is_scalar(index) {
            let load = |word: &u32| {
                self.scalar(Scalar::Load { memory, index, stride, offset: offset.wrapping_add(*word) })
            };
            return Some(wanted.iter().map(load).collect());
        }
        let vectors =
            MOST_COLUMN_VECTORS / if wanted.len() > 2 { 2 } else { 1 } / if self.has_masks() { 1 } else { 2 };
        (count <= vectors * self.code.set.lanes() as u32).then(|| {
            wanted.iter().map(|&word| self.pick(target, word, 0, count.next_power_of_two())).collect()
        })
    }

    /// The words at `wanted`, which are in order.
    pub fn load(&mut self, target: Target, wanted: &[u32]) -> Vec<V> {
        let is_constant = target.is_constant();
        if is_constant && let Some(words) = self.look_up(target, wanted) {
            return words;
        }
        if let MemoryKind::Private { words } = *target.kind {
            let load = |&word: &u32| match self.locate_private(target, word, words) {
                Ok(word) => self.loaded(|to| Inst::Fetch { to, memory: target.memory, word }),
                Err(from) => self.gather(from),
            };
            return wanted.iter().map(load).collect();
        } else if let (&[word], ..4) = (wanted, target.stride) {
            let from = self.locate(target, word);
            return vec![self.gather(from)];
        }
        let (mut loaded, mut run) = (Vec::new(), (0, Vec::new()));
        for &word in wanted {
            let at = self.locate(target, word);
            let known = run.1.get(word.wrapping_sub(run.0) as usize).copied();
            loaded.push(
                known
                    .or_else(|| self.recall(&Done::Word(at.memory, at.offsets, at.displacement)))
                    .unwrap_or_else(|| {
                        let (before, width) = self.run_around(target, at, word, wanted);
                        let from = Location { displacement: at.displacement - before, ..at };
                        run = (word.wrapping_sub(before), self.transposed(from, width));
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

    /// The run to load for `word`, which lies `at`: its words before that one, and its width. The neighbours in a record
    /// come almost free, and a later statement may want them.
    fn run_around(&self, target: Target, at: Location, word: u32, wanted: &[u32]) -> (u32, u32) {
        if self.has_masks() && target.is_constant() && target.stride.is_multiple_of(WIDEST) {
            return (at.displacement % WIDEST, WIDEST);
        }
        let before = if target.stride.is_multiple_of(4) { at.displacement % 4 } else { 0 };
        let first = word.wrapping_sub(before);
        let wants_more = wanted.iter().any(|other| (4..WIDEST).contains(&other.wrapping_sub(first)));
        (before, if self.has_masks() && wants_more { WIDEST } else { 4 })
    }

    /// `width` consecutive words of every lane.
    fn transposed(&mut self, from: Location, width: u32) -> Vec<V> {
        let row = |this: &mut Self, lanes: Vec<u8>| this.loaded(|to| Inst::Row { to, from, lanes });
        if width == 4 {
            let lanes = self.code.set.lanes() as u8;
            let rows = [0, 1, 2, 3].map(|lane| row(self, (lane..lanes).step_by(4).collect()));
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

    pub fn interleave(&mut self, a: V, b: V) -> [V; 2] {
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
        let Target { memory, mask, .. } = target;
        for (word, &value) in (0..).zip(values) {
            let place = match *target.kind {
                MemoryKind::Private { words } => self.locate_private(target, word, words),
                _ => Err(self.locate(target, word)),
            };
            let inst = match place {
                Ok(word) => {
                    let old = self.loaded(|to| Inst::Fetch { to, memory, word });
                    Inst::Put { memory, word, value: self.select(mask, value, old) }
                }
                Err(to) => Inst::Scatter { to, values: vec![value], mask },
            };
            self.push(inst);
        }
    }

    pub fn atomic(&mut self, target: Target, op: AtomicOp, operands: &[V]) -> V {
        let at = self.locate(target, 0);
        if op == AtomicOp::Add && self.constant(operands[0]) == Some(1) && self.has_masks() {
            let (numbers, is_shared) =
                (self.pattern(Pattern::Lanes), self.variant.unshared != Some(at.memory));
            return self.loaded(|to| Inst::Tickets { to, cells: at, mask: target.mask, numbers, is_shared });
        }
        let offsets = self.by_constant(Op::Add, at.offsets, at.displacement);
        self.call(Helper::Atomic(op, target.memory), &[&[offsets], operands].concat(), 1, target.mask)[0]
    }
}
