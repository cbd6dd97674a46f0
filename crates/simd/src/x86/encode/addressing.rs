//! The operands that name registers and places in the frame.

use iced_x86::MemoryOperand;
use iced_x86::Register::{self, K1, R13, R14, RBP, RBX, RCX, YMM0, ZMM0};

use super::Encoder;
use super::assembler::Arg;
use crate::frame::{Position, Region};
use crate::passes::{self, Place};
use crate::vector::Value;

/// The register that points into each region of the frame.
pub(super) fn base_register(region: Region) -> Register {
    match region {
        Region::Scalars => RBP,
        Region::Patterns => R14,
        Region::SharedHomes => RBX,
        Region::Own => R13,
    }
}

impl Encoder<'_> {
    pub(super) fn register(&self, number: passes::Register) -> Register {
        match number.checked_sub(self.layout.target.vector_registers) {
            Some(mask) => K1 + u32::from(mask),
            None if self.x86.avx512 => ZMM0 + u32::from(number),
            None => YMM0 + u32::from(number),
        }
    }

    /// The word that a region's base register points at. It lies far enough into the region that negative
    /// displacements are of use too, so that most displacements fit in a byte. AVX-512 scales that byte by
    /// the size of the access.
    pub(super) fn base_word(&self, region: Region) -> i64 {
        let reach = match region {
            _ if !self.x86.avx512 => 128 / 4,
            Region::Scalars => 128,
            _ => 128 * self.layout.target.lanes,
        };
        (self.layout.hot_start(region) + reach) as i64
    }

    pub(super) fn frame(&self, Position { region, word }: Position) -> MemoryOperand {
        MemoryOperand::with_base_displ(base_register(region), 4 * (word as i64 - self.base_word(region)))
    }

    /// Whether the frame holds one word for all the lanes of `value`.
    pub(super) fn is_broadcast(&self, value: Value) -> bool {
        self.x86.avx512 && self.code.is_scalar(value)
    }

    /// The words of `value` in the frame, from the lane `first` on.
    pub(super) fn lanes_from(&self, value: Value, first: usize) -> MemoryOperand {
        let position = self.layout.position_of(value);
        self.frame(position.plus(if self.is_broadcast(value) { 0 } else { first }))
    }

    /// The word of `value` in the frame for the lane whose number is in `rcx`.
    pub(super) fn lane_in_rcx(&self, value: Value) -> MemoryOperand {
        let first = self.lanes_from(value, 0);
        if self.is_broadcast(value) { first } else { MemoryOperand { index: RCX, scale: 4, ..first } }
    }

    /// `place` as an operand of a vector instruction.
    pub(super) fn operand(&self, place: Place) -> Arg {
        match place {
            Place::Register(number) => Arg::Reg(self.register(number)),
            Place::Frame(value) => Arg::Mem(MemoryOperand {
                is_broadcast: self.is_broadcast(value),
                ..self.lanes_from(value, 0)
            }),
        }
    }
}
