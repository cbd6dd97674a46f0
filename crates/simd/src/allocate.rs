//! Gives values their registers.
//!
//! Registers are a cache of the frame. A value that is ever wanted while it has no register gets a *home*
//! there, and is stored as soon as it is computed. Dropping it from its register then costs nothing, so the
//! one that is needed furthest ahead can go (Belady, 1966), and where paths meet, the cache is simply what
//! they agree on.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use iced_x86::Code as Opcode;

use crate::code::{Code, Form, Helper, Inst, Origin, Pure, V};

/// Mask register 0 cannot select lanes, and 7 is the assembler's.
const MASK_REGISTERS: std::ops::Range<u8> = 33..39;
const REGISTERS: usize = 40;

/// A value that is wanted again within this many instructions is worth loading into a register.
const SOON: u32 = 24;

/// Vector registers come first, and mask registers from 32 on.
pub type Register = u8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Home(V),
}

#[derive(Debug)]
pub enum Step {
    /// Copies or loads into a register.
    Move(Register, Operand),
    /// Stores a value in its home, if it has one.
    Store(V, Register),
    /// An instruction on the result's register and then the sources.
    Pure {
        opcode: Opcode,
        operands: Vec<Operand>,
        mask: Option<Register>,
        is_zeroing: bool,
        immediate: Option<u8>,
    },
    /// The instruction at this position, with the registers of its result or of those sources that need one.
    Other(usize, Vec<Register>),
}

/// A vector-sized slot of the frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Home {
    pub slot: u32,
    /// Whether it is in the pair's own part, since other pairs run while it is in use.
    pub is_own: bool,
}

pub struct Homes {
    /// The home of each value that needs one.
    pub of_value: Vec<Option<Home>>,
    /// The slots in each part of the frame.
    pub shared: u32,
    pub own: u32,
}

type Cache = [Option<V>; REGISTERS];

struct Allocator<'a> {
    code: &'a Code,
    /// The positions that read each value, latest first. Those that have passed are removed.
    uses: Vec<Vec<u32>>,
    needs_home: Vec<bool>,
    cache: Cache,
    /// The registers that the current instruction uses.
    locked: u64,
    position: u32,
    steps: Vec<Step>,
}

pub fn allocate(code: &Code) -> (Vec<Step>, Homes) {
    let (mut uses, mut defined_at) = (vec![Vec::new(); code.values.len()], vec![0; code.values.len()]);
    for (position, inst) in code.insts.iter().enumerate().rev() {
        inst.sources().for_each(|source| uses[source.0 as usize].push(position as u32));
        inst.result()
            .filter(|&result| code.origin(result) == Origin::Instruction)
            .into_iter()
            .for_each(|V(result)| defined_at[result as usize] = position);
    }
    let needs_home = Vec::from_iter(code.values.iter().map(|&(_, origin)| origin == Origin::Variable));
    let mut allocator = Allocator {
        code,
        uses,
        needs_home,
        cache: [None; REGISTERS],
        locked: 0,
        position: 0,
        steps: Vec::new(),
    };
    let mut skips = Vec::new();
    for (position, inst) in code.insts.iter().enumerate() {
        allocator.instruction(position, inst);
        match inst {
            Inst::Skip(_) => skips.push((position, allocator.cache)),
            // If the code was skipped, a register holds what it held before, which is as good as any garbage.
            Inst::Resume if let Some((start, before)) = skips.pop() => {
                for (now, before) in allocator.cache.iter_mut().zip(before) {
                    *now = now.filter(|&value| Some(value) == before || defined_at[value.0 as usize] > start);
                }
            }
            _ => {}
        }
    }
    let homes = assign_homes(code, &allocator.needs_home);
    (allocator.steps, homes)
}

impl Allocator<'_> {
    fn next_use(&self, value: V) -> Option<u32> {
        self.uses[value.0 as usize].last().copied()
    }

    fn find(&self, value: V) -> Option<Register> {
        self.cache.iter().position(|&held| held == Some(value)).map(|register| register as u8)
    }

    /// A register for `value` that holds nothing, or else what is needed furthest ahead.
    fn take(&mut self, value: V) -> Register {
        // Each instruction set has twice as many vector registers as lanes.
        let registers =
            if self.code.is_bits(value) { MASK_REGISTERS } else { 0..2 * self.code.set.lanes() as u8 };
        let distance = |&register: &u8| {
            self.cache[register as usize].and_then(|value| self.next_use(value)).unwrap_or(u32::MAX)
        };
        let register = registers
            .filter(|register| self.locked >> register & 1 == 0)
            .max_by_key(distance)
            .unwrap_or_default();
        self.cache[register as usize] = None;
        self.locked |= 1 << register;
        register
    }

    fn home(&mut self, value: V) -> Operand {
        self.needs_home[value.0 as usize] |= self.code.origin(value) == Origin::Instruction;
        Operand::Home(value)
    }

    fn in_register(&mut self, value: V) -> Register {
        self.find(value).unwrap_or_else(|| {
            let (register, home) = (self.take(value), self.home(value));
            self.steps.push(Step::Move(register, home));
            self.cache[register as usize] = Some(value);
            register
        })
    }

    /// A source that may stay in memory.
    fn anywhere(&mut self, value: V) -> Operand {
        let is_scalar = self.code.is_scalar(value);
        let is_wanted_soon =
            !is_scalar && self.next_use(value).is_some_and(|next| next - self.position <= SOON);
        if self.find(value).is_some() || is_wanted_soon || self.code.is_bits(value) {
            return Operand::Register(self.in_register(value));
        }
        self.home(value)
    }

    /// Whether `value` is in a register that the current instruction may overwrite.
    fn is_spent(&self, value: V) -> bool {
        self.next_use(value).is_none() && self.find(value).is_some()
    }

    /// A register with `value` in it, to overwrite.
    fn copy_of(&mut self, value: V) -> Register {
        let source = self.find(value);
        source.filter(|_| self.is_spent(value)).unwrap_or_else(|| {
            let (register, source) =
                (self.take(value), source.map_or_else(|| self.home(value), Operand::Register));
            self.steps.push(Step::Move(register, source));
            register
        })
    }

    fn define(&mut self, value: V, register: Register) {
        self.cache[register as usize] = Some(value);
        self.steps.push(Step::Store(value, register));
    }

    fn instruction(&mut self, position: usize, inst: &Inst) {
        (self.position, self.locked) = (position as u32, 0);
        for source in inst.sources() {
            self.uses[source.0 as usize].pop();
            self.locked |= self.find(source).map_or(0, |register| 1 << register);
        }
        let registers = match inst {
            Inst::Pure(to, pure) => return self.pure(*to, pure),
            Inst::Assign { variable, from } => {
                let register = self.in_register(*from);
                self.find(*variable).into_iter().for_each(|stale| self.cache[stale as usize] = None);
                return self.steps.push(Step::Store(*variable, register));
            }
            Inst::Row { .. } | Inst::Fetch { .. } | Inst::Output { .. } => {
                inst.sources().for_each(|source| _ = self.home(source));
                Vec::from_iter(inst.result().map(|result| self.take(result)))
            }
            Inst::Fail { mask, .. } => vec![self.in_register(*mask)],
            Inst::Gather { to, from } => vec![self.take(*to), self.in_register(from.offsets)],
            Inst::Tickets { to, cells, mask, .. } => {
                self.home(cells.offsets);
                vec![self.take(*to), self.take(*to), self.in_register(*mask)]
            }
            // A scatter instruction is slow, so it is used only for a lone word.
            Inst::Scatter { to, values, mask } if values.len() > 1 || !self.code.is_bits(*mask) => {
                values.iter().chain([&to.offsets]).for_each(|&source| _ = self.home(source));
                vec![self.in_register(*mask)]
            }
            _ => inst.sources().map(|source| self.in_register(source)).collect(),
        };
        let result = registers.first().copied();
        self.steps.push(Step::Other(position, registers));
        if matches!(inst, Inst::Call { .. } | Inst::Loop(_)) {
            self.cache = [None; REGISTERS];
        }
        if let Some((value, register)) = inst.result().zip(result) {
            self.define(value, register);
        }
    }

    fn pure(&mut self, to: V, pure: &Pure) {
        let (mut opcode, mut sources) = (pure.opcode, pure.sources.clone());
        let is_tied = matches!(pure.form, Form::Tied | Form::Fused(_));
        if matches!(pure.form, Form::Commutative | Form::Fused(_)) {
            let rank = |value| (!(is_tied && self.is_spent(value)), self.find(value).is_none());
            sources[..2].sort_by_key(|&value| rank(value));
        }
        if let Form::Fused(over_first) = pure.form {
            match self.is_spent(sources[0]) && !self.is_spent(sources[2]) {
                true => opcode = over_first,
                false => sources.rotate_right(1),
            }
        }
        let mask = pure.mask.map(|mask| self.in_register(mask));
        let mut operands = Vec::new();
        for (position, &source) in sources.iter().enumerate().skip(usize::from(is_tied)) {
            let is_refused =
                pure.form == Form::InRegisters || pure.form == Form::Wide && self.code.is_scalar(source);
            let may_stay = position + 1 == sources.len() && !is_refused;
            operands.push(if may_stay {
                self.anywhere(source)
            } else {
                Operand::Register(self.in_register(source))
            });
        }
        let register = if is_tied {
            self.copy_of(sources[0])
        } else {
            // The sources have been read by the time that the result is written.
            self.locked = 0;
            self.take(to)
        };
        operands.insert(0, Operand::Register(register));
        self.steps.push(Step::Pure {
            opcode,
            operands,
            mask,
            is_zeroing: pure.form == Form::Zeroing,
            immediate: pure.immediate,
        });
        self.define(to, register);
    }
}

/// Lets values whose lives do not overlap share a slot, which keeps the frame in the first-level cache.
fn assign_homes(code: &Code, needs_home: &[bool]) -> Homes {
    let mut lives = vec![(usize::MAX, 0); code.values.len()];
    let mut loops: Vec<(usize, Vec<V>)> = Vec::new();
    for (position, inst) in code.insts.iter().enumerate() {
        let mut mentioned = Vec::from_iter(inst.sources().chain(inst.result()));
        match inst {
            Inst::Loop(variables) => {
                mentioned.extend(variables);
                loops.push((position, variables.clone()));
            }
            Inst::Repeat(_) => mentioned.extend(loops.pop().into_iter().flat_map(|(_, carried)| carried)),
            _ => {}
        }
        for value in mentioned {
            let life = &mut lives[value.0 as usize];
            *life = (life.0.min(position), position);
            // What a loop reads from outside must last through every turn.
            if let Some((_, carried)) = loops.iter_mut().find(|(start, _)| *start > life.0) {
                carried.push(value);
            }
        }
    }
    let is_read =
        code.insts.iter().flat_map(Inst::sources).fold(vec![false; lives.len()], |mut is_read, source| {
            is_read[source.0 as usize] = true;
            is_read
        });
    let mut order = Vec::from_iter((0..lives.len()).filter(|&value| needs_home[value] && is_read[value]));
    order.sort_by_key(|&value| lives[value].0);
    let is_pause =
        |&position: &usize| matches!(code.insts[position], Inst::Call { helper: Helper::Native { .. }, .. });
    let pauses = Vec::from_iter((0..code.insts.len()).filter(is_pause));
    let mut of_value = vec![None; lives.len()];
    let [shared, own] = [false, true].map(|is_own| {
        let (mut count, mut taken, mut free) = (0, BinaryHeap::new(), Vec::new());
        for &value in &order {
            let (start, end) = lives[value];
            if is_own
                != pauses
                    .get(pauses.partition_point(|&pause| pause < start))
                    .is_some_and(|&pause| pause < end)
            {
                continue;
            }
            while let Some(&Reverse((_, slot))) = taken.peek().filter(|Reverse((end, _))| *end < start) {
                taken.pop();
                free.push(slot);
            }
            let slot = free.pop().unwrap_or(count);
            count = count.max(slot + 1);
            of_value[value] = Some(Home { slot, is_own });
            taken.push(Reverse((end, slot)));
        }
        count
    });
    Homes { of_value, shared, own }
}
