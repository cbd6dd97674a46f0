//! Register allocation.
//!
//! The registers are treated as a cache of the frame. A value that is ever wanted while it has no register
//! gets a [home](super::homes) in the frame, and is stored there as soon as it is computed. Evicting a value
//! then costs nothing, so the one whose next use is furthest ahead can go (Belady, 1966). Where two paths
//! meet, the registers hold whatever both paths agree on.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::homes::{Homes, assign_homes};
use crate::backend::{Backend, Target};
use crate::vector::{Code, Instruction, Kind, Origin, Value};

/// The most registers of both kinds together, which is the width of [`Allocator::locked`].
const MAX_REGISTERS: usize = u64::BITS as usize;

/// A value that is read again within this many instructions is worth loading into a register.
const SOON: u32 = 24;

/// A register's number. The target's vector registers come first, and its mask registers follow.
pub(crate) type Register = u8;

/// Where an instruction finds an operand, or leaves its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Register(Register),
    /// The place of this value in the frame.
    Frame(Value),
}

pub(crate) type Places = SmallVec<[Place; 4]>;

/// One step of code that has its registers.
#[derive(Debug)]
pub(crate) enum Step<O> {
    /// Copies or loads a value into a register.
    Move(Register, Place),
    /// Stores a value from a register in its home.
    Spill(Value, Register),
    /// An instruction other than [`Kind::Assign`]. The places of a [`Kind::Op`] are those that
    /// [`Backend::place_operands`] gave. Any other kind has a register for its result or else for its first
    /// operand, and the scalar of a [`Kind::Fail`] is in the frame.
    Run { kind: Kind<O>, gang: usize, places: Places },
}

/// The value in each register.
type Contents = [Option<Value>; MAX_REGISTERS];

/// The allocator's state at one instruction, from which a back end asks for the places of that instruction's
/// operands.
pub(crate) struct Allocator<'a, O> {
    code: &'a Code<O>,
    target: Target,
    /// The position of the current instruction.
    position: u32,
    /// For each value, the positions after the current one that read it, latest first.
    uses: Vec<SmallVec<[u32; 4]>>,
    needs_home: Vec<bool>,
    contents: Contents,
    /// A bit for each register that the current instruction uses, and that therefore cannot be taken.
    locked: u64,
    steps: Vec<Step<O>>,
}

/// The steps that carry out `code`, and the homes of the values that they spill.
pub(crate) fn allocate<B: Backend>(code: &Code<B::Op>, backend: &B) -> (Vec<Step<B::Op>>, Homes) {
    let (mut uses, mut defined_at) = (code.table(SmallVec::new()), code.table(0));
    for (position, instruction) in code.instructions.iter().enumerate().rev() {
        instruction.operands.iter().for_each(|operand| uses[operand.index()].push(position as u32));
        if let Some(result) = instruction.result.filter(|&result| code.origin(result) == Origin::Instruction)
        {
            defined_at[result.index()] = position;
        }
    }
    let mut allocator = Allocator {
        code,
        target: backend.target(),
        position: 0,
        uses,
        needs_home: code.values().map(|value| code.origin(value) == Origin::Variable).collect(),
        contents: [None; MAX_REGISTERS],
        locked: 0,
        steps: Vec::new(),
    };
    let mut open_skips = Vec::new();
    for (position, instruction) in code.instructions.iter().enumerate() {
        allocator.instruction(backend, position, instruction);
        match instruction.kind {
            Kind::Skip => open_skips.push((position, allocator.contents)),
            // A value from the skipped code may stay in its register, since it is unspecified if the jump was
            // taken.
            Kind::Resume if let Some((skip, before)) = open_skips.pop() => {
                for (now, before) in allocator.contents.iter_mut().zip(before) {
                    *now = now.filter(|&value| Some(value) == before || defined_at[value.index()] > skip);
                }
            }
            Kind::Call(_) | Kind::Loop(_) => allocator.contents = [None; MAX_REGISTERS],
            _ => {}
        }
    }
    let (homes, mut steps) = (assign_homes(code, &allocator.needs_home), allocator.steps);
    steps.retain(|step| !matches!(*step, Step::Spill(value, _) if homes.of(value).is_none()));
    (steps, homes)
}

impl<O: Copy> Allocator<'_, O> {
    fn instruction(&mut self, backend: &impl Backend<Op = O>, position: usize, instruction: &Instruction<O>) {
        let &Instruction { ref kind, result, ref operands, gang } = instruction;
        (self.position, self.locked) = (position as u32, 0);
        for &operand in operands {
            self.uses[operand.index()].pop();
            self.locked |= self.find(operand).map_or(0, |register| 1 << register);
        }
        let (kind, places) = match (kind, result) {
            (&Kind::Op(op), _) => {
                let (op, places) = backend.place_operands(self, op, result, operands);
                (Kind::Op(op), places)
            }
            (Kind::Assign, Some(variable)) => {
                let register = self.load(operands[0]);
                if let Some(stale) = self.find(variable) {
                    self.contents[usize::from(stale)] = None;
                }
                return self.steps.push(Step::Spill(variable, register));
            }
            (Kind::Fail(_), _) if let [mask, scalar] = operands[..] => {
                (kind.clone(), smallvec![self.in_register(mask), self.in_frame(scalar)])
            }
            (_, Some(result)) => (kind.clone(), smallvec![self.new_register(result)]),
            (_, None) => (kind.clone(), operands.iter().map(|&operand| self.in_register(operand)).collect()),
        };
        let first = places.first().copied();
        self.steps.push(Step::Run { kind, gang, places });
        if let (Some(result), Some(Place::Register(register))) = (result, first) {
            self.contents[usize::from(register)] = Some(result);
            self.steps.push(Step::Spill(result, register));
        }
    }

    pub fn is_scalar(&self, value: Value) -> bool {
        self.code.is_scalar(value)
    }

    pub fn is_in_register(&self, value: Value) -> bool {
        self.find(value).is_some()
    }

    /// Whether `value` is in a register that the current instruction may overwrite, since nothing later reads
    /// it.
    pub fn dies_in_register(&self, value: Value) -> bool {
        self.next_use(value).is_none() && self.is_in_register(value)
    }

    /// Places an operand in a register.
    pub fn in_register(&mut self, value: Value) -> Place {
        Place::Register(self.load(value))
    }

    /// Places an operand in the frame.
    pub fn in_frame(&mut self, value: Value) -> Place {
        self.needs_home[value.index()] |= self.code.origin(value) == Origin::Instruction;
        Place::Frame(value)
    }

    /// Places an operand that the instruction can read from either a register or the frame.
    pub fn in_register_or_frame(&mut self, value: Value) -> Place {
        let is_read_soon = self.next_use(value).is_some_and(|next| next - self.position <= SOON);
        let needs_register = self.target.uses_mask_register(self.code.class(value));
        if self.is_in_register(value) || needs_register || is_read_soon && !self.is_scalar(value) {
            self.in_register(value)
        } else {
            self.in_frame(value)
        }
    }

    /// Places an operand in a register that the instruction may overwrite.
    pub fn in_register_to_overwrite(&mut self, value: Value) -> Place {
        let source = self.find(value).map(Place::Register);
        source.filter(|_| self.dies_in_register(value)).unwrap_or_else(|| {
            let (register, source) = (self.take(value), source.unwrap_or_else(|| self.in_frame(value)));
            self.steps.push(Step::Move(register, source));
            Place::Register(register)
        })
    }

    /// A register of the kind that `value` needs, and that holds none of the instruction's operands.
    pub fn new_register(&mut self, value: Value) -> Place {
        Place::Register(self.take(value))
    }

    /// A register for the result of an instruction that reads all its operands before it writes. It may be
    /// one of theirs.
    pub fn result_register(&mut self, result: Value) -> Place {
        self.locked = 0;
        self.new_register(result)
    }

    fn next_use(&self, value: Value) -> Option<u32> {
        self.uses[value.index()].last().copied()
    }

    /// The registers that can hold `value`.
    fn registers_for(&self, value: Value) -> Range<Register> {
        let Target { vector_registers: vectors, mask_registers: masks, .. } = self.target;
        if self.target.uses_mask_register(self.code.class(value)) {
            vectors..vectors + masks
        } else {
            0..vectors
        }
    }

    fn find(&self, value: Value) -> Option<Register> {
        self.registers_for(value).find(|&register| self.contents[usize::from(register)] == Some(value))
    }

    /// Empties and locks a register that can hold `value`: one that is free, or else the one that is needed
    /// furthest ahead.
    fn take(&mut self, value: Value) -> Register {
        let next_use = |&register: &Register| {
            self.contents[usize::from(register)].and_then(|value| self.next_use(value)).unwrap_or(u32::MAX)
        };
        let unlocked = self.registers_for(value).filter(|register| self.locked >> register & 1 == 0);
        let register = unlocked.max_by_key(next_use).expect("no instruction needs every register");
        self.contents[usize::from(register)] = None;
        self.locked |= 1 << register;
        register
    }

    /// The register that holds `value`, after loading it if none does.
    fn load(&mut self, value: Value) -> Register {
        self.find(value).unwrap_or_else(|| {
            let (register, home) = (self.take(value), self.in_frame(value));
            self.steps.push(Step::Move(register, home));
            self.contents[usize::from(register)] = Some(value);
            register
        })
    }
}
