//! A small assembler over `iced-x86`'s encoder: instructions from lists of operands, and jumps that are
//! patched later.

use iced_x86::{Code as Opcode, Encoder, IcedError, Instruction, MemoryOperand, OpKind, Register};

pub(super) type Assembled<T = ()> = Result<T, IcedError>;

/// One operand of a machine instruction.
#[derive(Clone, Copy)]
pub(super) enum Arg {
    Reg(Register),
    Mem(MemoryOperand),
    Byte(u8),
}

/// The AVX-512 mask of an instruction.
#[derive(Clone, Copy)]
pub(super) struct WriteMask {
    pub register: Register,
    /// Whether the other lanes become 0, instead of keeping what they held.
    pub is_zeroing: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Condition {
    Always,
    Zero,
    NotZero,
}

/// A jump that has yet to get its target from [`Assembler::link`].
#[derive(Clone, Copy)]
#[must_use]
pub(super) struct Jump {
    /// The position of the instruction after it.
    pub end: usize,
}

pub(super) struct Assembler {
    encoder: Encoder,
    bytes: Vec<u8>,
}

impl Assembler {
    pub fn new() -> Self {
        Self { encoder: Encoder::new(64), bytes: Vec::new() }
    }

    /// The position that the next instruction will have.
    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    pub fn emit(&mut self, opcode: Opcode, args: &[Arg]) -> Assembled {
        self.emit_masked(opcode, args, None)
    }

    pub fn emit_masked(&mut self, opcode: Opcode, args: &[Arg], mask: Option<WriteMask>) -> Assembled {
        let mut instruction = Instruction::with(opcode);
        if let Some(WriteMask { register, is_zeroing }) = mask {
            instruction.set_op_mask(register);
            instruction.set_zeroing_masking(is_zeroing);
        }
        for (position, arg) in (0..).zip(args) {
            let kind = match *arg {
                Arg::Reg(register) => {
                    instruction.try_set_op_register(position, register)?;
                    OpKind::Register
                }
                Arg::Byte(byte) => {
                    instruction.set_immediate8(byte);
                    OpKind::Immediate8
                }
                Arg::Mem(memory) => {
                    instruction.set_memory_base(memory.base);
                    instruction.set_memory_index(memory.index);
                    instruction.set_memory_index_scale(memory.scale);
                    instruction.set_memory_displ_size(memory.displ_size);
                    instruction.set_memory_displacement64(memory.displacement as u64);
                    instruction.set_is_broadcast(memory.is_broadcast);
                    OpKind::Memory
                }
            };
            instruction.try_set_op_kind(position, kind)?;
        }
        self.append(&instruction)
    }

    pub fn append(&mut self, instruction: &Instruction) -> Assembled {
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        let encoded = self.encoder.encode(instruction, 0);
        self.bytes = self.encoder.take_buffer();
        encoded.map(drop)
    }

    /// Appends a jump with a 32-bit distance.
    pub fn jump(&mut self, condition: Condition) -> Assembled<Jump> {
        let opcode = match condition {
            Condition::Always => Opcode::Jmp_rel32_64,
            Condition::Zero => Opcode::Je_rel32_64,
            Condition::NotZero => Opcode::Jne_rel32_64,
        };
        self.append(&Instruction::with_branch(opcode, 0)?)?;
        Ok(Jump { end: self.position() })
    }

    /// Makes `jump` go to the position `target`.
    pub fn link(&mut self, Jump { end }: Jump, target: usize) {
        self.bytes[end - 4..end].copy_from_slice(&(target.wrapping_sub(end) as u32).to_le_bytes());
    }

    /// Makes `jump` go to the next instruction that is appended.
    pub fn link_here(&mut self, jump: Jump) {
        self.link(jump, self.position());
    }
}
