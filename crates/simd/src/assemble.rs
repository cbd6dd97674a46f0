//! Writes the allocated steps as machine code.
//!
//! `rbx` points into the homes and `rbp` into the scalars, both so that most displacements take one byte.
//! `rdx` holds the address of a memory and `r12` that of the natives; `rax`, `rcx` and `k7` are scratch.

use iced_x86::Code as Opcode;
use iced_x86::Code::*;
use iced_x86::Register::{self, EAX, ECX, EDX, ESI, K7, R8D, R12, RAX, RBP, RBX, RCX, RDI, RDX, RSI};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, OpKind};
use raywarp_compiler::ir::MemoryId;

use crate::allocate::{self, Homes, Operand, Step};
use crate::code::{Class, Code, Helper, Inst, Location, Origin, V};
use crate::frame::{CALLERS_MODE, EXCHANGE, FrameLayout, INPUTS, LANE_NUMBERS, OUTPUTS, OWN_MODE};
use crate::{LANES, helpers};

/// The second bytes of the jumps that take 32 bits of distance.
const IF_ZERO: u8 = 0x84;
const IF_NOT_ZERO: u8 = 0x85;

/// One operand of a machine instruction.
#[derive(Clone, Copy)]
enum Arg {
    Reg(Register),
    Mem(MemoryOperand),
    Byte(u8),
}
use Arg::{Byte, Mem, Reg};

struct Assembler<'a> {
    code: &'a Code,
    homes: &'a Homes,
    layout: &'a FrameLayout,
    encoder: Encoder,
    bytes: Vec<u8>,
    /// The memory whose address is in `rdx`.
    base: Option<MemoryId>,
    /// For each skip the end of its jump, and for each loop its start.
    open: Vec<usize>,
    /// The end of each jump for a failed check, and its site.
    failures: Vec<(usize, u32)>,
}

fn register(number: allocate::Register) -> Register {
    if number < 32 { Register::ZMM0 + u32::from(number) } else { Register::K0 + u32::from(number - 32) }
}

fn at(location: Location, index: Register) -> MemoryOperand {
    MemoryOperand::new(RDX, index, 4, 4 * i64::from(location.displacement), 1, false, Register::None)
}

pub fn assemble(
    code: &Code,
    steps: &[Step],
    homes: &Homes,
    layout: &FrameLayout,
) -> Result<Vec<u8>, IcedError> {
    let (encoder, bytes, open, failures) = (Encoder::new(64), Vec::new(), Vec::new(), Vec::new());
    let mut out = Assembler { code, homes, layout, encoder, bytes, base: None, open, failures };
    // Three pushes leave the stack aligned for calls.
    [RBX, RBP, R12].into_iter().try_for_each(|saved| out.emit(Push_r64, &[Reg(saved)]))?;
    out.emit(Mov_r64_rm64, &[Reg(R12), Reg(RSI)])?;
    for (base, word) in [(RBX, out.homes_base()), (RBP, out.scalars_base())] {
        out.emit(Lea_r64_m, &[Reg(base), Mem(MemoryOperand::with_base_displ(RDI, 4 * word))])?;
    }
    out.emit(Stmxcsr_m32, &[Mem(out.word(CALLERS_MODE))])?;
    out.set_mode(OWN_MODE)?;
    steps.iter().try_for_each(|step| out.step(step))?;
    out.leave(0)?;
    for (jump, site) in std::mem::take(&mut out.failures) {
        out.aim(jump, out.bytes.len());
        out.leave(site + 1)?;
    }
    Ok(out.bytes)
}

impl Assembler<'_> {
    fn homes_base(&self) -> i64 {
        (self.layout.first_home + 128 * LANES) as i64
    }

    fn scalars_base(&self) -> i64 {
        self.layout.first_scalar as i64 + 128
    }

    /// A word of the frame.
    fn word(&self, position: usize) -> MemoryOperand {
        MemoryOperand::with_base_displ(RBP, 4 * (position as i64 - self.scalars_base()))
    }

    /// Where a value is kept, from lane `lane` on. A scalar is broadcast.
    fn home(&self, value: V, lane: usize) -> MemoryOperand {
        match self.code.origin(value) {
            Origin::Scalar(scalar) => {
                MemoryOperand { is_broadcast: true, ..self.word(self.layout.scalars[&scalar]) }
            }
            Origin::Lanes => self.word(LANE_NUMBERS + lane),
            Origin::Instruction | Origin::Variable => {
                let position = self.layout.first_home
                    + self.homes.slots[value.0 as usize].unwrap_or(0) as usize * LANES
                    + lane;
                MemoryOperand::with_base_displ(RBX, 4 * (position as i64 - self.homes_base()))
            }
        }
    }

    fn lane(&self, value: V, lane: usize) -> Arg {
        Mem(MemoryOperand { is_broadcast: false, ..self.home(value, lane) })
    }

    fn put(&mut self, instruction: &Instruction) -> Result<(), IcedError> {
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        let encoded = self.encoder.encode(instruction, 0);
        self.bytes = self.encoder.take_buffer();
        encoded.map(drop)
    }

    fn emit(&mut self, opcode: Opcode, args: &[Arg]) -> Result<(), IcedError> {
        self.masked(opcode, args, Register::None)
    }

    fn masked(&mut self, opcode: Opcode, args: &[Arg], mask: Register) -> Result<(), IcedError> {
        let mut instruction = Instruction::with(opcode);
        instruction.set_op_mask(mask);
        for (position, arg) in (0..).zip(args) {
            let kind = match *arg {
                Reg(register) => {
                    instruction.try_set_op_register(position, register).map(|()| OpKind::Register)?
                }
                Byte(byte) => {
                    instruction.set_immediate8(byte);
                    OpKind::Immediate8
                }
                Mem(memory) => {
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
        self.put(&instruction)
    }

    fn set_mode(&mut self, mode: usize) -> Result<(), IcedError> {
        self.emit(Ldmxcsr_m32, &[Mem(self.word(mode))])
    }

    /// Puts the processor in the state that Rust code expects.
    fn hand_over(&mut self) -> Result<(), IcedError> {
        self.emit(VEX_Vzeroupper, &[])?;
        self.set_mode(CALLERS_MODE)
    }

    fn leave(&mut self, result: u32) -> Result<(), IcedError> {
        self.hand_over()?;
        self.put(&Instruction::with2(Mov_r32_imm32, EAX, result)?)?;
        [R12, RBP, RBX].into_iter().try_for_each(|saved| self.emit(Pop_r64, &[Reg(saved)]))?;
        self.emit(Retnq, &[])
    }

    /// Jumps on whether `mask` is empty, and returns the jump's end for [`Self::aim`].
    fn jump(&mut self, condition: u8, mask: Register) -> Result<usize, IcedError> {
        self.emit(VEX_Kortestw_kr_kr, &[Reg(mask), Reg(mask)])?;
        self.bytes.extend([0x0f, condition, 0, 0, 0, 0]);
        Ok(self.bytes.len())
    }

    fn aim(&mut self, jump: usize, target: usize) {
        self.bytes[jump - 4..jump].copy_from_slice(&(target.wrapping_sub(jump) as u32).to_le_bytes());
    }

    fn address(&self, memory: MemoryId) -> Arg {
        Mem(self.word(FrameLayout::address(memory.index())))
    }

    fn use_memory(&mut self, memory: MemoryId) -> Result<(), IcedError> {
        if self.base.replace(memory) == Some(memory) {
            return Ok(());
        }
        self.emit(Mov_r64_rm64, &[Reg(RDX), self.address(memory)])
    }

    fn step(&mut self, step: &Step) -> Result<(), IcedError> {
        match *step {
            Step::Move(to, Operand::Register(from)) => {
                self.emit(EVEX_Vmovaps_zmm_k1z_zmmm512, &[Reg(register(to)), Reg(register(from))])
            }
            Step::Move(to, Operand::Home(value)) => {
                let opcode = match (self.code.class(value), self.code.origin(value)) {
                    (Class::Mask, _) => VEX_Kmovw_kr_km16,
                    (_, Origin::Scalar(_)) => EVEX_Vbroadcastss_zmm_k1z_xmmm32,
                    _ => EVEX_Vmovaps_zmm_k1z_zmmm512,
                };
                self.emit(opcode, &[Reg(register(to)), self.lane(value, 0)])
            }
            Step::Store(value, _) if self.homes.slots[value.0 as usize].is_none() => Ok(()),
            Step::Store(value, from) => {
                let opcode = if self.code.class(value) == Class::Mask {
                    VEX_Kmovw_m16_kr
                } else {
                    EVEX_Vmovaps_zmmm512_k1z_zmm
                };
                self.emit(opcode, &[self.lane(value, 0), Reg(register(from))])
            }
            Step::Pure { opcode, ref operands, mask, immediate } => {
                let arg = |operand: &Operand| match *operand {
                    Operand::Register(number) => Reg(register(number)),
                    Operand::Home(value) => Mem(self.home(value, 0)),
                };
                let args = Vec::from_iter(operands.iter().map(arg).chain(immediate.map(Byte)));
                self.masked(opcode, &args, mask.map_or(Register::None, register))
            }
            Step::Other(position, ref registers) => self
                .other(&self.code.insts[position], &Vec::from_iter(registers.iter().copied().map(register))),
        }
    }

    fn other(&mut self, inst: &Inst, registers: &[Register]) -> Result<(), IcedError> {
        match inst {
            Inst::Row { from, lanes, .. } => self.row(registers[0], *from, lanes)?,
            Inst::Spread { to, values } => self.spread(*to, values)?,
            Inst::Scatter { to, .. } => {
                self.use_memory(to.memory)?;
                self.emit(VEX_Kmovw_kr_km16, &[Reg(K7), Reg(registers[2])])?;
                self.masked(
                    EVEX_Vpscatterdd_vm32z_k1_zmm,
                    &[Mem(at(*to, registers[0])), Reg(registers[1])],
                    K7,
                )?;
            }
            Inst::Input { position, .. } => {
                self.emit(
                    EVEX_Vmovaps_zmmm512_k1z_zmm,
                    &[Mem(self.word(INPUTS + position * LANES)), Reg(registers[0])],
                )?;
            }
            Inst::Call { helper, .. } => self.call(*helper, registers[0])?,
            Inst::Output { position, .. } => {
                self.emit(
                    EVEX_Vmovaps_zmm_k1z_zmmm512,
                    &[Reg(registers[0]), Mem(self.word(OUTPUTS + position * LANES))],
                )?;
            }
            Inst::Fail { site, .. } => self.fail_if(registers[0], site.0)?,
            Inst::Skip(_) => {
                let jump = self.jump(IF_ZERO, registers[0])?;
                self.open.push(jump);
            }
            Inst::Loop(_) => self.open.push(self.bytes.len()),
            Inst::Resume if let Some(jump) = self.open.pop() => self.aim(jump, self.bytes.len()),
            Inst::Repeat(_) if let Some(start) = self.open.pop() => {
                let jump = self.jump(IF_NOT_ZERO, registers[0])?;
                self.aim(jump, start);
            }
            _ => {}
        }
        if matches!(inst, Inst::Call { .. } | Inst::Loop(_) | Inst::Resume) {
            self.base = None;
        }
        Ok(())
    }

    fn row(&mut self, to: Register, from: Location, lanes: &[u8]) -> Result<(), IcedError> {
        let (fill, insert) = match lanes.len() {
            2 => (EVEX_Vbroadcastf32x8_zmm_k1z_m256, EVEX_Vinsertf32x8_zmm_k1z_zmm_ymmm256_imm8),
            _ => (EVEX_Vbroadcastf32x4_zmm_k1z_m128, EVEX_Vinsertf32x4_zmm_k1z_zmm_xmmm128_imm8),
        };
        self.use_memory(from.memory)?;
        for (part, &lane) in (0..).zip(lanes) {
            self.emit(Mov_r32_rm32, &[Reg(EAX), self.lane(from.offsets, lane.into())])?;
            match part {
                0 => self.emit(fill, &[Reg(to), Mem(at(from, RAX))])?,
                _ => self.emit(insert, &[Reg(to), Reg(to), Mem(at(from, RAX)), Byte(part)])?,
            }
        }
        Ok(())
    }

    fn spread(&mut self, to: Location, values: &[V]) -> Result<(), IcedError> {
        self.use_memory(to.memory)?;
        for lane in 0..LANES {
            let (load, store, scratch, source) = match values {
                // Interleaving leaves the pairs of a quarter's first two lanes in one vector, and the rest in the other.
                [_, _] => (
                    Mov_r64_rm64,
                    Mov_rm64_r64,
                    RCX,
                    self.lane(values[lane % 4 / 2], lane / 4 * 4 + lane % 2 * 2),
                ),
                _ => (Mov_r32_rm32, Mov_rm32_r32, ECX, self.lane(values[0], lane)),
            };
            self.emit(Mov_r32_rm32, &[Reg(EAX), self.lane(to.offsets, lane)])?;
            self.emit(load, &[Reg(scratch), source])?;
            self.emit(store, &[Mem(at(to, RAX)), Reg(scratch)])?;
        }
        Ok(())
    }

    fn call(&mut self, helper: Helper, mask: Register) -> Result<(), IcedError> {
        let (function, operation) = match helper {
            Helper::Float(op) => (helpers::float as *const (), op as u32),
            Helper::Atomic(op, memory) => {
                self.emit(Mov_r64_rm64, &[Reg(RCX), self.address(memory)])?;
                (helpers::atomic as *const (), op as u32)
            }
            Helper::Native { operation, inputs, outputs } => {
                self.emit(Mov_r64_rm64, &[Reg(RCX), Reg(R12)])?;
                self.put(&Instruction::with2(
                    Mov_r32_imm32,
                    R8D,
                    u32::from(outputs) << 8 | u32::from(inputs),
                )?)?;
                (helpers::native as *const (), operation)
            }
        };
        self.emit(Lea_r64_m, &[Reg(RDI), Mem(self.word(EXCHANGE))])?;
        self.emit(VEX_Kmovw_r32_kr, &[Reg(ESI), Reg(mask)])?;
        self.put(&Instruction::with2(Mov_r32_imm32, EDX, operation)?)?;
        self.put(&Instruction::with2(Mov_r64_imm64, RAX, function.expose_provenance() as u64)?)?;
        self.hand_over()?;
        self.emit(Call_rm64, &[Reg(RAX)])?;
        self.set_mode(OWN_MODE)?;
        self.emit(VEX_Kmovw_kr_r32, &[Reg(K7), Reg(EAX)])?;
        self.fail_if(K7, 0)
    }

    /// Leaves if `mask` is not empty, as a failure of the check at `site`.
    fn fail_if(&mut self, mask: Register, site: u32) -> Result<(), IcedError> {
        let jump = self.jump(IF_NOT_ZERO, mask)?;
        self.failures.push((jump, site));
        Ok(())
    }
}
