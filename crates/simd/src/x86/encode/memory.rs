//! The instruction sequences that access a memory at each lane's own location.

use iced_x86::Code::*;
use iced_x86::Register::{self, EAX, ECX, EDI, ESI, K0, K7, RAX, RDX};
use iced_x86::{Instruction, MemoryOperand};

use super::Encoder;
use super::assembler::Arg::{Byte, Mem, Reg};
use super::assembler::{Assembled, Condition, WriteMask};
use crate::frame::FrameLayout;
use crate::passes::Place::{self, Frame, Register as InRegister};
use crate::vector::{Location, Value};
use crate::x86::Op;
use crate::x86::mnemonic::Mnemonic;

/// Restricts an instruction to the lanes in the scratch mask register.
const UNDER_K7: Option<WriteMask> = Some(WriteMask { register: K7, is_zeroing: false });

/// The word at `location` of the memory whose address is in `rdx`, where the register `offsets` holds one
/// offset or a vector of them.
fn word_at(location: Location, offsets: Register) -> MemoryOperand {
    MemoryOperand::new(RDX, offsets, 4, 4 * i64::from(location.displacement), 1, false, Register::None)
}

impl Encoder<'_> {
    /// Encodes any operation but an [`Op::Vector`].
    pub(super) fn memory_access(&mut self, op: Op, gang: usize, places: &[Place]) -> Assembled {
        match (op, places) {
            (Op::LoadRuns { from, first_lane, parts }, &[InRegister(to), Frame(offsets)]) => {
                self.point_rdx_at(from, gang)?;
                self.load_runs(self.register(to), from, offsets, first_lane, parts)
            }
            (Op::Gather(from), &[InRegister(to), InRegister(offsets)]) => {
                let [to, offsets] = [to, offsets].map(|number| self.register(number));
                self.point_rdx_at(from, gang)?;
                self.out.emit(Mnemonic::Kxnor.opcode(true), &[Reg(K7), Reg(K0), Reg(K0)])?;
                // A gather merges into its destination, so it would wait for whatever last wrote that.
                self.out.emit(Mnemonic::Pxor.opcode(true), &[Reg(to); 3])?;
                self.out.emit_masked(
                    EVEX_Vpgatherdd_zmm_k1_vm32z,
                    &[Reg(to), Mem(word_at(from, offsets))],
                    UNDER_K7,
                )
            }
            (Op::Scatter(to), &[InRegister(value), InRegister(offsets), InRegister(mask)]) => {
                let [value, offsets, mask] = [value, offsets, mask].map(|number| self.register(number));
                self.point_rdx_at(to, gang)?;
                // A scatter clears its mask register, so it gets a copy.
                self.out.emit(VEX_Kmovw_kr_km16, &[Reg(K7), Reg(mask)])?;
                self.out.emit_masked(
                    EVEX_Vpscatterdd_vm32z_k1_zmm,
                    &[Mem(word_at(to, offsets)), Reg(value)],
                    UNDER_K7,
                )
            }
            (Op::StoreRuns(to), &[InRegister(mask), Frame(offsets), ref values @ ..]) => {
                self.point_rdx_at(to, gang)?;
                self.while_lanes_remain(self.register(mask), offsets, |this| this.store_run(to, values))
            }
            (
                Op::Increment { cell, is_contended },
                &[InRegister(to), InRegister(scratch), InRegister(mask), Frame(offsets), lane_numbers],
            ) => {
                let [to, scratch, mask] = [to, scratch, mask].map(|number| self.register(number));
                self.point_rdx_at(cell, gang)?;
                self.while_lanes_remain(mask, offsets, |this| {
                    this.increment_cell(cell, is_contended, [to, scratch], [Frame(offsets), lane_numbers])
                })
            }
            _ => unreachable!("{op:?} has the wrong places"),
        }
    }

    /// Puts the address of the memory of `location` in `rdx`, unless it is there already.
    fn point_rdx_at(&mut self, Location { memory, .. }: Location, gang: usize) -> Assembled {
        let source = self.layout.private_memory(gang, memory).unwrap_or(FrameLayout::address_of(memory));
        if self.address_in_rdx.replace(source) == Some(source) {
            return Ok(());
        }
        self.load_address(RDX, memory, gang)
    }

    fn load_runs(
        &mut self,
        to: Register,
        from: Location,
        offsets: Value,
        first_lane: u8,
        parts: u8,
    ) -> Assembled {
        let (broadcast, insert) = match (self.x86.avx512, parts) {
            (true, 2) => (EVEX_Vbroadcastf32x8_zmm_k1z_m256, EVEX_Vinsertf32x8_zmm_k1z_zmm_ymmm256_imm8),
            (true, _) => (EVEX_Vbroadcastf32x4_zmm_k1z_m128, EVEX_Vinsertf32x4_zmm_k1z_zmm_xmmm128_imm8),
            (false, _) => (VEX_Vbroadcastf128_ymm_m128, VEX_Vinsertf128_ymm_ymm_xmmm128_imm8),
        };
        for part in 0..parts {
            let offset = self.lanes_from(offsets, usize::from(first_lane + 4 * part));
            self.out.emit(Mov_r32_rm32, &[Reg(EAX), Mem(offset)])?;
            match part {
                0 => self.out.emit(broadcast, &[Reg(to), Mem(word_at(from, RAX))])?,
                _ => self.out.emit(insert, &[Reg(to), Reg(to), Mem(word_at(from, RAX)), Byte(part)])?,
            }
        }
        Ok(())
    }

    /// A loop over the lanes of `mask`. `body` finds the lanes that remain in `esi`, the first of them in
    /// `ecx`, and that lane's offset in `eax`. Its last instruction must clear the lanes that it served from
    /// `esi`, and so set the flags.
    fn while_lanes_remain(
        &mut self,
        mask: Register,
        offsets: Value,
        body: impl FnOnce(&mut Self) -> Assembled,
    ) -> Assembled {
        self.mask_to_esi(mask)?;
        let (if_empty, start) = (self.jump_if_mask(Condition::Zero, mask)?, self.out.position());
        self.out.emit(Tzcnt_r32_rm32, &[Reg(ECX), Reg(ESI)])?;
        self.out.emit(Mov_r32_rm32, &[Reg(EAX), Mem(self.lane_in_rcx(offsets))])?;
        body(self)?;
        let again = self.out.jump(Condition::NotZero)?;
        self.out.link(again, start);
        self.out.link_here(if_empty);
        Ok(())
    }

    /// The body of a [loop over lanes](Self::while_lanes_remain) that stores one lane's words of `values`.
    fn store_run(&mut self, to: Location, values: &[Place]) -> Assembled {
        for (word, &place) in (0..).zip(values) {
            let Frame(value) = place else { unreachable!("the words to store are in the frame") };
            self.out.emit(Mov_r32_rm32, &[Reg(EDI), Mem(self.lane_in_rcx(value))])?;
            self.out.emit(Mov_rm32_r32, &[Mem(word_at(to.plus(word), RAX)), Reg(EDI)])?;
        }
        self.out.emit(VEX_Blsr_r32_rm32, &[Reg(ESI), Reg(ESI)])
    }

    /// The body of a [loop over lanes](Self::while_lanes_remain) that serves all the lanes which point at one
    /// cell. It adds their number to the cell, and gives them consecutive values from what the cell held.
    fn increment_cell(
        &mut self,
        cell: Location,
        is_contended: bool,
        [to, scratch]: [Register; 2],
        places: [Place; 2],
    ) -> Assembled {
        let [offsets, lane_numbers] = places.map(|place| self.operand(place));
        self.out.emit(EVEX_Vpbroadcastd_zmm_k1z_r32, &[Reg(scratch), Reg(EAX)])?;
        self.out.emit(VEX_Kmovw_kr_r32, &[Reg(K7), Reg(ESI)])?;
        self.out.emit_masked(Mnemonic::Pcmpeqd.opcode(true), &[Reg(K7), Reg(scratch), offsets], UNDER_K7)?;
        self.out.emit(VEX_Kmovw_r32_kr, &[Reg(EDI), Reg(K7)])?;
        self.out.emit(Popcnt_r32_rm32, &[Reg(ECX), Reg(EDI)])?;
        let mut exchange_and_add = Instruction::with2(Xadd_rm32_r32, word_at(cell, RAX), ECX)?;
        exchange_and_add.set_has_lock_prefix(is_contended);
        self.out.append(&exchange_and_add)?;
        self.out.emit(EVEX_Vpbroadcastd_zmm_k1z_r32, &[Reg(scratch), Reg(ECX)])?;
        self.out.emit(Mnemonic::Paddd.opcode(true), &[Reg(scratch), Reg(scratch), lane_numbers])?;
        self.out.emit_masked(EVEX_Vpexpandd_zmm_k1z_zmmm512, &[Reg(to), Reg(scratch)], UNDER_K7)?;
        self.out.emit(Xor_r32_rm32, &[Reg(ESI), Reg(EDI)])
    }
}
