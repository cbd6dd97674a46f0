//! Writes the allocated steps as machine code.
//!
//! Four registers point into the frame, so that most displacements take one byte: `rbp` into the scalars, `r14` into
//! the patterns, `rbx` into the shared homes and `r13` into the pair's own part. `rdx` holds the address of a memory;
//! `rax`, `rcx`, `rsi`, `rdi` and `k7` are scratch.

use iced_x86::Code as Opcode;
use iced_x86::Code::*;
use iced_x86::Register::{
    self, EAX, ECX, EDI, EDX, ESI, K0, K7, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RSI,
};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand, OpKind};
use raywarp_compiler::ir::MemoryId;
use raywarp_kernel::Gang;

use crate::allocate::{self, Home, Homes, Operand, Step};
use crate::code::{Code, Helper, Inst, Location, Origin, V};
use crate::frame::{
    CALLERS, CALLERS_MODE, FIRST_OWN_HOME, FrameLayout, HEADER, INPUTS, OUTPUTS, OWN_MODE, PRESENT, THREADS,
};
use crate::twin::GANGS;
use crate::{InstructionSet, helpers};

/// What the code returns at its first pause. The others follow.
pub const PAUSED: u32 = 1 << 31;

/// The registers that the code must give back as they were. An odd number leaves the stack aligned for calls.
const SAVED: [Register; 5] = [RBX, RBP, R13, R14, R15];

/// The second bytes of the jumps that take 32 bits of distance.
const IF_ZERO: u8 = 0x84;
const IF_NOT_ZERO: u8 = 0x85;
/// The first byte of the jump that has no condition.
const ALWAYS: u8 = 0xe9;

/// The prefix of an atomic instruction.
const LOCK: u8 = 0xf0;

/// A native call, for which a pair returns to its caller.
#[derive(Clone, Copy, Debug)]
pub struct Pause {
    /// The native's position, above a byte for the function.
    pub operation: u32,
    pub inputs: usize,
    pub outputs: usize,
    /// Where in the code the pair goes on.
    pub end: usize,
    /// Where the loop starts that holds it and lies directly within an outermost one, if there is such a loop.
    pub inner_loop: Option<usize>,
}

/// A [`helpers::Entry`].
pub struct Assembly {
    pub bytes: Vec<u8>,
    /// Where in the code a pair starts.
    pub start: usize,
    pub pauses: Vec<Pause>,
}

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
    /// For each open skip the end of its jump, and for each open loop its start.
    skips: Vec<usize>,
    loops: Vec<usize>,
    /// The end of each jump for a failed check, and its site. If the check was of a scalar, the lanes that made it.
    failures: Vec<(usize, u32, Option<Register>)>,
    pauses: Vec<Pause>,
    /// Where the code that returns is.
    exit: usize,
}

fn at(location: Location, index: Register) -> MemoryOperand {
    MemoryOperand::new(RDX, index, 4, 4 * i64::from(location.displacement), 1, false, Register::None)
}

pub fn assemble(
    code: &Code,
    steps: &[Step],
    homes: &Homes,
    layout: &FrameLayout,
) -> Result<Assembly, IcedError> {
    let (encoder, (bytes, skips, loops, failures, pauses)) = (Encoder::new(64), Default::default());
    let mut out = Assembler {
        code,
        homes,
        layout,
        encoder,
        bytes,
        base: None,
        skips,
        loops,
        failures,
        pauses,
        exit: 0,
    };
    SAVED.into_iter().try_for_each(|saved| out.emit(Push_r64, &[Reg(saved)]))?;
    for (base, part) in [(RBP, RDI), (R14, RDI), (RBX, RDI), (R13, RSI)] {
        out.emit(
            Lea_r64_m,
            &[Reg(base), Mem(MemoryOperand::with_base_displ(part, 4 * out.target_of(base)))],
        )?;
    }
    out.set_mode(OWN_MODE)?;
    out.emit(Jmp_rm64, &[Reg(RDX)])?;

    out.exit = out.bytes.len();
    out.hand_over()?;
    SAVED.into_iter().rev().try_for_each(|saved| out.emit(Pop_r64, &[Reg(saved)]))?;
    out.emit(Retnq, &[])?;

    let start = out.bytes.len();
    steps.iter().try_for_each(|step| out.step(step))?;
    out.leave(0)?;
    for (jump, site, lanes) in std::mem::take(&mut out.failures) {
        out.aim(jump, out.bytes.len());
        if let Some(lanes) = lanes {
            let back = out.jump(IF_ZERO, lanes)?;
            out.aim(back, jump);
        }
        out.leave(site + 1)?;
    }
    Ok(Assembly { bytes: out.bytes, start, pauses: out.pauses })
}

impl Assembler<'_> {
    fn has_masks(&self) -> bool {
        self.code.set == InstructionSet::Avx512
    }

    fn register(&self, number: allocate::Register) -> Register {
        let first_vector = if self.has_masks() { Register::ZMM0 } else { Register::YMM0 };
        if number < 32 { first_vector + u32::from(number) } else { K0 + u32::from(number - 32) }
    }

    /// The word of its part of the frame that a register points at. AVX-512 scales a displacement of one byte by
    /// the size of the access.
    fn target_of(&self, base: Register) -> i64 {
        let (word, vector) = if self.has_masks() { (128, 128 * 16) } else { (32, 32) };
        (match base {
            RBP => self.layout.first_scalar + word,
            R14 => self.layout.first_pattern + vector,
            RBX => self.layout.first_home + vector,
            _ => FIRST_OWN_HOME + vector,
        }) as i64
    }

    /// A word of a gang's header.
    fn header(&self, gang: usize, position: usize) -> MemoryOperand {
        self.word(R13, gang * HEADER + position)
    }

    /// A word of the part of the frame that `base` points into.
    fn word(&self, base: Register, position: usize) -> MemoryOperand {
        MemoryOperand::with_base_displ(base, 4 * (position as i64 - self.target_of(base)))
    }

    /// Where a value is kept, from lane `lane` on. A scalar is broadcast.
    fn home(&self, value: V, lane: usize) -> MemoryOperand {
        match self.code.origin(value) {
            Origin::Scalar(_) => MemoryOperand {
                is_broadcast: self.has_masks(),
                ..self.word(RBP, self.layout.positions[&value])
            },
            Origin::Pattern(_) => self.word(R14, self.layout.positions[&value] + lane),
            Origin::Threads(gang) => self.header(gang, THREADS + lane),
            Origin::Present(gang) => self.header(gang, PRESENT + lane),
            Origin::Instruction | Origin::Variable => {
                let Home { slot, is_own } = self.homes.of_value[value.0 as usize].unwrap_or_default();
                let (base, first) =
                    if is_own { (R13, FIRST_OWN_HOME) } else { (RBX, self.layout.first_home) };
                self.word(base, first + slot as usize * self.code.set.lanes() + lane)
            }
        }
    }

    fn lane(&self, value: V, lane: usize) -> Arg {
        Mem(MemoryOperand { is_broadcast: false, ..self.home(value, lane) })
    }

    /// The lane whose number is in `rcx`.
    fn chosen_lane(&self, value: V) -> Arg {
        match self.home(value, 0) {
            home if home.is_broadcast => self.lane(value, 0),
            home => Mem(MemoryOperand { index: RCX, scale: 4, ..home }),
        }
    }

    fn put(&mut self, instruction: &Instruction) -> Result<(), IcedError> {
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        let encoded = self.encoder.encode(instruction, 0);
        self.bytes = self.encoder.take_buffer();
        encoded.map(drop)
    }

    fn emit(&mut self, opcode: Opcode, args: &[Arg]) -> Result<(), IcedError> {
        self.masked(opcode, args, Register::None, false)
    }

    fn masked(
        &mut self,
        opcode: Opcode,
        args: &[Arg],
        mask: Register,
        is_zeroing: bool,
    ) -> Result<(), IcedError> {
        let mut instruction = Instruction::with(self.code.set.spell(opcode));
        instruction.set_op_mask(mask);
        instruction.set_zeroing_masking(is_zeroing);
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
        self.emit(Ldmxcsr_m32, &[Mem(self.word(RBP, mode))])
    }

    /// Puts the processor in the state that Rust code expects.
    fn hand_over(&mut self) -> Result<(), IcedError> {
        self.emit(VEX_Vzeroupper, &[])?;
        self.set_mode(CALLERS_MODE)
    }

    fn leave(&mut self, result: u32) -> Result<(), IcedError> {
        self.put(&Instruction::with2(Mov_r32_imm32, EAX, result)?)?;
        self.bytes.extend([ALWAYS, 0, 0, 0, 0]);
        self.aim(self.bytes.len(), self.exit);
        Ok(())
    }

    /// Jumps on the flags, and returns the jump's end for [`Self::aim`].
    fn jump_if(&mut self, condition: u8) -> usize {
        self.bytes.extend([0x0f, condition, 0, 0, 0, 0]);
        self.bytes.len()
    }

    /// Jumps on whether `mask` is empty.
    fn jump(&mut self, condition: u8, mask: Register) -> Result<usize, IcedError> {
        self.emit(VEX_Kortestw_kr_kr, &[Reg(mask), Reg(mask)])?;
        Ok(self.jump_if(condition))
    }

    fn aim(&mut self, jump: usize, target: usize) {
        self.bytes[jump - 4..jump].copy_from_slice(&(target.wrapping_sub(jump) as u32).to_le_bytes());
    }

    fn load_address(&mut self, to: Register, memory: MemoryId) -> Result<(), IcedError> {
        match self.layout.private[memory.index()] {
            Some((start, _)) => self.emit(Lea_r64_m, &[Reg(to), Mem(self.word(R13, start))]),
            None => {
                self.emit(Mov_r64_rm64, &[Reg(to), Mem(self.word(RBP, FrameLayout::address(memory.index())))])
            }
        }
    }

    /// A word of every lane's private memory.
    fn private(&self, memory: MemoryId, word: u32) -> Arg {
        let (start, _) = self.layout.private[memory.index()].unwrap_or_default();
        Mem(self.word(R13, start + word as usize * self.code.set.lanes()))
    }

    fn use_memory(&mut self, memory: MemoryId) -> Result<(), IcedError> {
        if self.base.replace(memory) == Some(memory) {
            return Ok(());
        }
        self.load_address(RDX, memory)
    }

    fn step(&mut self, step: &Step) -> Result<(), IcedError> {
        match *step {
            Step::Move(to, Operand::Register(from)) => {
                self.emit(EVEX_Vmovaps_zmm_k1z_zmmm512, &[Reg(self.register(to)), Reg(self.register(from))])
            }
            Step::Move(to, Operand::Home(value)) => {
                let opcode = match self.home(value, 0).is_broadcast {
                    _ if self.code.is_bits(value) => VEX_Kmovw_kr_km16,
                    true => EVEX_Vbroadcastss_zmm_k1z_xmmm32,
                    false => EVEX_Vmovaps_zmm_k1z_zmmm512,
                };
                self.emit(opcode, &[Reg(self.register(to)), self.lane(value, 0)])
            }
            Step::Store(value, _) if self.homes.of_value[value.0 as usize].is_none() => Ok(()),
            Step::Store(value, from) => {
                let opcode =
                    if self.code.is_bits(value) { VEX_Kmovw_m16_kr } else { EVEX_Vmovaps_zmmm512_k1z_zmm };
                self.emit(opcode, &[self.lane(value, 0), Reg(self.register(from))])
            }
            Step::Pure { opcode, ref operands, mask, is_zeroing, immediate } => {
                let arg = |operand: &Operand| match *operand {
                    Operand::Register(number) => Reg(self.register(number)),
                    Operand::Home(value) => Mem(self.home(value, 0)),
                };
                let mut args = Vec::from_iter(operands.iter().map(arg).chain(immediate.map(Byte)));
                // AVX2's blend takes its mask as a last operand.
                let mut mask = mask.map(|mask| self.register(mask));
                args.extend(mask.take_if(|_| !self.has_masks()).map(Reg));
                self.masked(opcode, &args, mask.unwrap_or(Register::None), is_zeroing)
            }
            Step::Other(position, ref registers) => {
                let registers = Vec::from_iter(registers.iter().map(|&number| self.register(number)));
                self.other(&self.code.insts[position], &registers)
            }
        }
    }

    fn other(&mut self, inst: &Inst, registers: &[Register]) -> Result<(), IcedError> {
        match inst {
            Inst::Row { from, lanes, .. } => self.row(registers[0], *from, lanes)?,
            Inst::Fetch { memory, word, .. } => {
                self.emit(EVEX_Vmovaps_zmm_k1z_zmmm512, &[Reg(registers[0]), self.private(*memory, *word)])?
            }
            Inst::Put { memory, word, .. } => {
                self.emit(EVEX_Vmovaps_zmmm512_k1z_zmm, &[self.private(*memory, *word), Reg(registers[0])])?
            }
            Inst::Gather { from, .. } => {
                self.use_memory(from.memory)?;
                self.emit(VEX_Kxnorw_kr_kr_kr, &[Reg(K7), Reg(K0), Reg(K0)])?;
                self.emit(EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32, &[Reg(registers[0]); 3])?;
                let args = [Reg(registers[0]), Mem(at(*from, registers[1]))];
                self.masked(EVEX_Vpgatherdd_zmm_k1_vm32z, &args, K7, false)?;
            }
            Inst::Scatter { to, .. } if let [value, offsets, mask] = *registers => {
                self.use_memory(to.memory)?;
                self.emit(VEX_Kmovw_kr_km16, &[Reg(K7), Reg(mask)])?;
                let args = [Mem(at(*to, offsets)), Reg(value)];
                self.masked(EVEX_Vpscatterdd_vm32z_k1_zmm, &args, K7, false)?;
            }
            Inst::Scatter { to, values, .. } => self.scatter(*to, values, registers[0])?,
            Inst::Tickets { cells, numbers, is_shared, .. } if let [to, spare, mask] = *registers => {
                self.tickets([to, spare, mask], *cells, *numbers, *is_shared)?
            }
            Inst::Input { gang, position, .. } => {
                let input = Mem(self.header(*gang, INPUTS + position * Gang::LANES));
                self.emit(EVEX_Vmovaps_zmmm512_k1z_zmm, &[input, Reg(registers[0])])?;
            }
            Inst::Call { gang, helper, .. } => self.call(*gang, *helper, registers[0])?,
            Inst::Output { gang, position, .. } => {
                let output = Mem(self.header(*gang, OUTPUTS + position * Gang::LANES));
                self.emit(EVEX_Vmovaps_zmm_k1z_zmmm512, &[Reg(registers[0]), output])?;
            }
            Inst::Fail { site, unless: Some(scalar), .. } => {
                self.emit(Cmp_rm8_imm8, &[self.lane(*scalar, 0), Byte(0)])?;
                let jump = self.jump_if(IF_ZERO);
                self.failures.push((jump, site.0, Some(registers[0])));
            }
            Inst::Fail { site, .. } => {
                let jump = self.jump(IF_NOT_ZERO, registers[0])?;
                self.failures.push((jump, site.0, None));
            }
            Inst::Skip(_) => {
                let jump = self.jump(IF_ZERO, registers[0])?;
                self.skips.push(jump);
            }
            Inst::Loop(_) => self.loops.push(self.bytes.len()),
            Inst::Resume if let Some(jump) = self.skips.pop() => self.aim(jump, self.bytes.len()),
            Inst::Repeat(_) if let Some(start) = self.loops.pop() => {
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
            2 if self.has_masks() => {
                (EVEX_Vbroadcastf32x8_zmm_k1z_m256, EVEX_Vinsertf32x8_zmm_k1z_zmm_ymmm256_imm8)
            }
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

    /// Stores one lane of `mask` after another.
    fn scatter(&mut self, to: Location, values: &[V], mask: Register) -> Result<(), IcedError> {
        self.use_memory(to.memory)?;
        self.emit(VEX_Kmovw_r32_kr, &[Reg(ESI), Reg(mask)])?;
        let (empty, start) = (self.jump(IF_ZERO, mask)?, self.bytes.len());
        self.emit(Tzcnt_r32_rm32, &[Reg(ECX), Reg(ESI)])?;
        self.emit(Mov_r32_rm32, &[Reg(EAX), self.chosen_lane(to.offsets)])?;
        for (displacement, &value) in (to.displacement..).zip(values) {
            self.emit(Mov_r32_rm32, &[Reg(EDI), self.chosen_lane(value)])?;
            self.emit(Mov_rm32_r32, &[Mem(at(Location { displacement, ..to }, RAX)), Reg(EDI)])?;
        }
        self.emit(VEX_Blsr_r32_rm32, &[Reg(ESI), Reg(ESI)])?;
        let again = self.jump_if(IF_NOT_ZERO);
        self.aim(again, start);
        self.aim(empty, again);
        Ok(())
    }

    /// Serves all the lanes that point at one cell with one instruction, until none is left.
    fn tickets(
        &mut self,
        [to, spare, mask]: [Register; 3],
        cells: Location,
        numbers: V,
        is_shared: bool,
    ) -> Result<(), IcedError> {
        self.use_memory(cells.memory)?;
        self.emit(VEX_Kmovw_r32_kr, &[Reg(ESI), Reg(mask)])?;
        let (empty, start) = (self.jump(IF_ZERO, mask)?, self.bytes.len());
        self.emit(Tzcnt_r32_rm32, &[Reg(ECX), Reg(ESI)])?;
        self.emit(Mov_r32_rm32, &[Reg(EAX), self.chosen_lane(cells.offsets)])?;
        self.emit(EVEX_Vpbroadcastd_zmm_k1z_r32, &[Reg(spare), Reg(EAX)])?;
        self.emit(VEX_Kmovw_kr_r32, &[Reg(K7), Reg(ESI)])?;
        let offsets = Mem(self.home(cells.offsets, 0));
        self.masked(EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32, &[Reg(K7), Reg(spare), offsets], K7, false)?;
        self.emit(VEX_Kmovw_r32_kr, &[Reg(EDI), Reg(K7)])?;
        self.emit(Popcnt_r32_rm32, &[Reg(ECX), Reg(EDI)])?;
        self.bytes.extend(is_shared.then_some(LOCK));
        self.emit(Xadd_rm32_r32, &[Mem(at(cells, RAX)), Reg(ECX)])?;
        self.emit(EVEX_Vpbroadcastd_zmm_k1z_r32, &[Reg(spare), Reg(ECX)])?;
        self.emit(EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32, &[Reg(spare), Reg(spare), Mem(self.home(numbers, 0))])?;
        self.masked(EVEX_Vpexpandd_zmm_k1z_zmmm512, &[Reg(to), Reg(spare)], K7, false)?;
        self.emit(Xor_r32_rm32, &[Reg(ESI), Reg(EDI)])?;
        let again = self.jump_if(IF_NOT_ZERO);
        self.aim(again, start);
        self.aim(empty, again);
        Ok(())
    }

    fn call(&mut self, gang: usize, helper: Helper, mask: Register) -> Result<(), IcedError> {
        self.emit(VEX_Kmovw_r32_kr, &[Reg(ESI), Reg(mask)])?;
        let (function, operation) = match helper {
            Helper::Float(op) => (helpers::float as *const (), op as u32),
            Helper::Atomic(op, memory) => {
                self.load_address(RCX, memory)?;
                (helpers::atomic as *const (), op as u32)
            }
            Helper::Native { operation, inputs, outputs } => {
                self.emit(Mov_rm32_r32, &[Mem(self.header(gang, CALLERS)), Reg(ESI)])?;
                // The pair pauses once, after the call of its last gang.
                if gang + 1 < GANGS {
                    return Ok(());
                }
                self.leave(PAUSED + self.pauses.len() as u32)?;
                let (inputs, outputs, end) = (inputs.into(), outputs.into(), self.bytes.len());
                self.pauses.push(Pause {
                    operation,
                    inputs,
                    outputs,
                    end,
                    inner_loop: self.loops.get(1).copied(),
                });
                return Ok(());
            }
        };
        self.emit(Lea_r64_m, &[Reg(RDI), Mem(self.header(gang, 0))])?;
        self.put(&Instruction::with2(Mov_r32_imm32, EDX, operation)?)?;
        self.put(&Instruction::with2(Mov_r64_imm64, RAX, function.expose_provenance() as u64)?)?;
        self.hand_over()?;
        self.emit(Call_rm64, &[Reg(RAX)])?;
        self.set_mode(OWN_MODE)
    }
}
