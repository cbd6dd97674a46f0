//! Encoding: writes the allocated steps as a function of the System V calling convention.
//!
//! | Registers | Use |
//! |---|---|
//! | `rbp`, `r14`, `rbx`, `r13` | Point into the frame's four [regions](Region) |
//! | `r15` | The address of the flag that cancels the launch |
//! | `rdx` | The address of the memory that was last accessed |
//! | `rax`, `rcx`, `rsi`, `rdi`, `k7` | Scratch, within one step |

mod addressing;
mod assembler;
mod memory;

use iced_x86::Code::{self as Opcode, *};
use iced_x86::Register::{self, EAX, EDX, ESI, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI};
use iced_x86::{Instruction, MemoryOperand};
use raywarp_compiler::ir::MemoryId;

use self::addressing::base_register;
use self::assembler::Arg::{Byte, Mem, Reg};
use self::assembler::{Arg, Assembled, Assembler, Condition, Jump, WriteMask};
use super::mnemonic::Mnemonic;
use super::{Masking, Op, X86};
use crate::abi::{self, Exit};
use crate::backend::{MachineCode, Pause};
use crate::frame::{FrameLayout, Position, Region};
use crate::passes::{GANGS, Place, Step};
use crate::vector::{Callee, Class, Code, Kind, Value};

/// The callee-saved registers that the code keeps on the stack. An odd number of them
/// leaves the stack aligned for calls.
const SAVED: [Register; 5] = [RBX, RBP, R13, R14, R15];

/// The jump that a check takes when it fails, or a loop when it is cancelled. The code that it goes to comes
/// after the kernel's own.
struct Failure {
    jump: Jump,
    exit: Exit,
    /// For a check of a scalar, the mask of the lanes that made it. If that is empty, the kernel goes on.
    lanes: Option<Register>,
}

struct Encoder<'a> {
    x86: X86,
    code: &'a Code<Op>,
    layout: &'a FrameLayout,
    out: Assembler,
    /// The memory whose address `rdx` holds, as the position in the frame that the address was taken from.
    address_in_rdx: Option<Position>,
    open_skips: Vec<Jump>,
    /// The position at which each open loop starts.
    open_loops: Vec<usize>,
    failures: Vec<Failure>,
    pauses: Vec<Pause>,
    /// The position of the code that returns to Rust.
    epilogue: usize,
}

pub(super) fn encode(
    x86: X86,
    code: &Code<Op>,
    steps: &[Step<Op>],
    layout: &FrameLayout,
) -> Assembled<MachineCode> {
    let mut encoder = Encoder {
        x86,
        code,
        layout,
        out: Assembler::new(),
        address_in_rdx: None,
        open_skips: Vec::new(),
        open_loops: Vec::new(),
        failures: Vec::new(),
        pauses: Vec::new(),
        epilogue: 0,
    };
    encoder.prologue_and_epilogue()?;
    let start = encoder.out.position();
    steps.iter().try_for_each(|step| encoder.step(step))?;
    encoder.exit(Exit::Finished)?;
    std::mem::take(&mut encoder.failures).into_iter().try_for_each(|failure| encoder.failure(failure))?;
    Ok(MachineCode { bytes: encoder.out.finish(), start, pauses: encoder.pauses })
}

impl Encoder<'_> {
    /// The first opcode with AVX-512, and the second with AVX2.
    fn either(&self, avx512: Opcode, avx2: Opcode) -> Opcode {
        if self.x86.avx512 { avx512 } else { avx2 }
    }

    /// The [`abi::Entry`] gets the frame's shared part in `rdi`, the pair's own in `rsi`, where to go in
    /// `rdx`, and the flag in `rcx`.
    fn prologue_and_epilogue(&mut self) -> Assembled {
        SAVED.into_iter().try_for_each(|saved| self.out.emit(Push_r64, &[Reg(saved)]))?;
        for (region, part) in
            [(Region::Scalars, RDI), (Region::Patterns, RDI), (Region::SharedHomes, RDI), (Region::Own, RSI)]
        {
            let base = MemoryOperand::with_base_displ(part, 4 * self.base_word(region));
            self.out.emit(Lea_r64_m, &[Reg(base_register(region)), Mem(base)])?;
        }
        self.out.emit(Mov_r64_rm64, &[Reg(R15), Reg(RCX)])?;
        self.enter_kernel_mode()?;
        self.out.emit(Jmp_rm64, &[Reg(RDX)])?;

        self.epilogue = self.out.position();
        self.enter_rust_mode()?;
        SAVED.into_iter().rev().try_for_each(|saved| self.out.emit(Pop_r64, &[Reg(saved)]))?;
        self.out.emit(Retnq, &[])
    }

    fn enter_kernel_mode(&mut self) -> Assembled {
        self.out.emit(Ldmxcsr_m32, &[Mem(self.frame(FrameLayout::KERNEL_FLOAT_MODE))])
    }

    /// Puts the processor in the state that Rust code expects.
    fn enter_rust_mode(&mut self) -> Assembled {
        self.out.emit(VEX_Vzeroupper, &[])?;
        self.out.emit(Ldmxcsr_m32, &[Mem(self.frame(FrameLayout::RUST_FLOAT_MODE))])
    }

    /// Returns to the caller of the [`abi::Entry`].
    fn exit(&mut self, exit: Exit) -> Assembled {
        self.out.append(&Instruction::with2(Mov_r32_imm32, EAX, exit.to_word())?)?;
        self.out.jump(Condition::Always).map(|jump| self.out.link(jump, self.epilogue))
    }

    fn failure(&mut self, Failure { jump, exit, lanes }: Failure) -> Assembled {
        self.out.link_here(jump);
        if let Some(lanes) = lanes {
            let back = self.jump_if_mask(Condition::Zero, lanes)?;
            self.out.link(back, jump.end);
        }
        self.exit(exit)
    }

    /// Jumps if `mask` is empty, or if it is not.
    fn jump_if_mask(&mut self, condition: Condition, mask: Register) -> Assembled<Jump> {
        self.out.emit(self.either(VEX_Kortestw_kr_kr, VEX_Vtestps_ymm_ymmm256), &[Reg(mask), Reg(mask)])?;
        self.out.jump(condition)
    }

    /// Sets a bit of `esi` for each lane of `mask`.
    fn mask_to_esi(&mut self, mask: Register) -> Assembled {
        self.out.emit(self.either(VEX_Kmovw_r32_kr, VEX_Vmovmskps_r32_ymm), &[Reg(ESI), Reg(mask)])
    }

    fn load_vector(&mut self, to: Register, from: Arg) -> Assembled {
        self.out.emit(self.either(EVEX_Vmovaps_zmm_k1z_zmmm512, VEX_Vmovaps_ymm_ymmm256), &[Reg(to), from])
    }

    fn store_vector(&mut self, to: MemoryOperand, from: Register) -> Assembled {
        self.out
            .emit(self.either(EVEX_Vmovaps_zmmm512_k1z_zmm, VEX_Vmovaps_ymmm256_ymm), &[Mem(to), Reg(from)])
    }

    fn has_mask_register(&self, value: Value) -> bool {
        self.x86.avx512 && self.code.class(value) == Class::Mask
    }

    fn step(&mut self, step: &Step<Op>) -> Assembled {
        match *step {
            Step::Move(to, Place::Register(from)) => {
                self.load_vector(self.register(to), Reg(self.register(from)))
            }
            Step::Move(to, Place::Frame(value)) => {
                let (to, from) = (self.register(to), Mem(self.lanes_from(value, 0)));
                if self.has_mask_register(value) {
                    self.out.emit(VEX_Kmovw_kr_km16, &[Reg(to), from])
                } else if self.is_broadcast(value) {
                    self.out.emit(EVEX_Vbroadcastss_zmm_k1z_xmmm32, &[Reg(to), from])
                } else {
                    self.load_vector(to, from)
                }
            }
            Step::Spill(value, from) => {
                let (to, from) = (self.lanes_from(value, 0), self.register(from));
                if self.has_mask_register(value) {
                    self.out.emit(VEX_Kmovw_m16_kr, &[Mem(to), Reg(from)])
                } else {
                    self.store_vector(to, from)
                }
            }
            Step::Run { kind: Kind::Op(Op::Vector { mnemonic, immediate, masking }), ref places, .. } => {
                self.vector_instruction(mnemonic, immediate, masking, places)
            }
            Step::Run { kind: Kind::Op(op), gang, ref places } => self.memory_access(op, gang, places),
            Step::Run { ref kind, gang, ref places } => self.other_instruction(kind, gang, places),
        }
    }

    fn vector_instruction(
        &mut self,
        mnemonic: Mnemonic,
        immediate: Option<u8>,
        masking: Masking,
        places: &[Place],
    ) -> Assembled {
        // AVX-512 encodes a mask apart from the operands, while the mask of AVX2's blend is its last operand.
        let (places, mask) = match *places {
            [ref others @ .., Place::Register(mask)] if self.x86.avx512 && masking != Masking::None => (
                others,
                Some(WriteMask { register: self.register(mask), is_zeroing: masking == Masking::Zero }),
            ),
            _ => (places, None),
        };
        let args = places.iter().map(|&place| self.operand(place)).chain(immediate.map(Byte));
        let args = smallvec::SmallVec::<[Arg; 5]>::from_iter(args);
        self.out.emit_masked(mnemonic.opcode(self.x86.avx512), &args, mask)
    }

    /// Encodes an instruction that is not a [`Kind::Op`].
    fn other_instruction(&mut self, kind: &Kind<Op>, gang: usize, places: &[Place]) -> Assembled {
        let register = match places.first() {
            Some(&Place::Register(number)) => self.register(number),
            _ => Register::None,
        };
        if matches!(kind, Kind::Call(_) | Kind::Loop(_) | Kind::Resume) {
            self.address_in_rdx = None;
        }
        match *kind {
            Kind::Read(slot) => self.load_vector(register, Mem(self.frame(self.layout.slot(gang, slot))))?,
            Kind::Write(slot) => self.store_vector(self.frame(self.layout.slot(gang, slot)), register)?,
            Kind::Call(callee) => self.call(callee, gang, register)?,
            Kind::Fail(site) if let [_, Place::Frame(scalar)] = *places => {
                self.out.emit(Cmp_rm8_imm8, &[Mem(self.lanes_from(scalar, 0)), Byte(0)])?;
                self.failures.push(Failure {
                    jump: self.out.jump(Condition::Zero)?,
                    exit: Exit::Failed(site),
                    lanes: Some(register),
                });
            }
            Kind::Fail(site) => {
                let jump = self.jump_if_mask(Condition::NotZero, register)?;
                self.failures.push(Failure { jump, exit: Exit::Failed(site), lanes: None });
            }
            Kind::Skip => {
                let jump = self.jump_if_mask(Condition::Zero, register)?;
                self.open_skips.push(jump);
            }
            Kind::Resume if let Some(jump) = self.open_skips.pop() => self.out.link_here(jump),
            Kind::Loop(_) => self.open_loops.push(self.out.position()),
            Kind::Repeat if let Some(start) = self.open_loops.pop() => {
                self.out.emit(Cmp_rm8_imm8, &[Mem(MemoryOperand::with_base(R15)), Byte(0)])?;
                let jump = self.out.jump(Condition::NotZero)?;
                self.failures.push(Failure { jump, exit: Exit::Cancelled, lanes: None });
                let jump = self.jump_if_mask(Condition::NotZero, register)?;
                self.out.link(jump, start);
            }
            _ => unreachable!("{kind:?} is out of place"),
        }
        Ok(())
    }

    /// Puts the address of a memory's first word in `to`.
    fn load_address(&mut self, to: Register, memory: MemoryId, gang: usize) -> Assembled {
        match self.layout.private_memory(gang, memory) {
            Some(start) => self.out.emit(Lea_r64_m, &[Reg(to), Mem(self.frame(start))]),
            None => self.out.emit(Mov_r64_rm64, &[Reg(to), Mem(self.frame(FrameLayout::address_of(memory)))]),
        }
    }

    /// Calls one of the functions in [`abi`], with its arguments in `rdi`, `esi`, `edx` and `rcx`, or pauses.
    fn call(&mut self, callee: Callee, gang: usize, mask: Register) -> Assembled {
        self.mask_to_esi(mask)?;
        let (function, op) = match callee {
            Callee::Float(op) => (abi::float as *const (), op as u32),
            Callee::Atomic(op, cell, memory) => {
                self.load_address(RCX, memory, gang)?;
                (abi::atomic as *const (), abi::atomic_word(op, cell))
            }
            Callee::Pause(wait) => {
                self.out
                    .emit(Mov_rm32_r32, &[Mem(self.frame(FrameLayout::calling_lanes(gang))), Reg(ESI)])?;
                // The pair pauses once, at the call of its last gang.
                if gang + 1 == GANGS {
                    self.exit(Exit::Paused(self.pauses.len()))?;
                    let (resume, inner_loop) = (self.out.position(), self.open_loops.get(1).copied());
                    self.pauses.push(Pause { wait, resume, inner_loop });
                }
                return Ok(());
            }
        };
        self.out.emit(Lea_r64_m, &[Reg(RDI), Mem(self.frame(FrameLayout::exchange(gang)))])?;
        self.out.append(&Instruction::with2(Mov_r32_imm32, EDX, op)?)?;
        self.out.append(&Instruction::with2(Mov_r64_imm64, RAX, function.expose_provenance() as u64)?)?;
        self.enter_rust_mode()?;
        self.out.emit(Call_rm64, &[Reg(RAX)])?;
        self.enter_kernel_mode()
    }
}
