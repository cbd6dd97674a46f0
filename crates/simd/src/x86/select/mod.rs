//! Instruction selection: each neutral operation becomes one or more x86 instructions, in a single pass.
//!
//! Some instructions absorb the one that computed a source, as a comparison under a mask does. The absorbed
//! instruction stays in the code, and dead-code elimination removes it if nothing else reads it.

mod floats;
mod integers;
mod masks;
mod memory;

use super::mnemonic::Mnemonic;
use super::{Masking, Op, X86};
use crate::HashMap;
use crate::vector::{self, Builder, Class, Code, Instruction, Kind, Operands, Scope, Value};

struct Selector {
    x86: X86,
    out: Builder<Op>,
    /// What stands for each value of the neutral code.
    selected: Vec<Value>,
    /// How many operands of the neutral code read each of its values.
    use_counts: Vec<u32>,
    /// The position of each [`Op::Vector`] since the last assignment to a loop variable, by its result. An
    /// earlier one cannot be absorbed, since a source of it may have changed.
    positions: HashMap<Value, usize>,
    /// For each value that is known to be the magnitude of a float, that float.
    magnitudes: HashMap<Value, Value>,
    /// The scope of each open skip and loop.
    scopes: Vec<Scope>,
}

/// An [`Op::Vector`] that has no mask, and that a later instruction may absorb.
struct Definition {
    mnemonic: Mnemonic,
    immediate: Option<u8>,
    sources: Operands,
    /// How many instructions have come after it.
    age: usize,
}

pub(super) fn select(x86: X86, code: &Code<vector::Op>) -> Code<Op> {
    let mut selector = Selector {
        x86,
        out: Builder::with_values_of(code),
        selected: code.values().collect(),
        use_counts: code.use_counts(),
        positions: HashMap::default(),
        magnitudes: HashMap::default(),
        scopes: Vec::new(),
    };
    code.instructions.chunk_by(memory::are_one_access).for_each(|group| selector.group(group));
    selector.out.code
}

impl Selector {
    /// Selects for one instruction, or for the several loads or stores that make up one access.
    fn group(&mut self, group: &[Instruction<vector::Op>]) {
        let instruction = &group[0];
        let operands =
            Operands::from_iter(instruction.operands.iter().map(|&operand| self.selected(operand)));
        let kind = match instruction.kind {
            Kind::Op(vector::Op::Load { stride, is_read_only, .. }) => {
                return self.load(group, operands[0], stride, is_read_only);
            }
            Kind::Op(vector::Op::Store(to)) => return self.store(group, to, operands[0], operands[1]),
            Kind::Op(op) => {
                // A fence has no result, and needs no instruction, since x86 never reorders two stores.
                if let Some(result) = instruction.result {
                    self.selected[result.index()] = self.operation(op, &instruction.operands, &operands);
                }
                return;
            }
            Kind::Read(slot) => Kind::Read(slot),
            Kind::Write(slot) => Kind::Write(slot),
            Kind::Call(callee) => Kind::Call(callee),
            Kind::Assign => Kind::Assign,
            Kind::Fail(site) => Kind::Fail(site),
            Kind::Skip => Kind::Skip,
            Kind::Resume => Kind::Resume,
            Kind::Loop(ref variables) => Kind::Loop(variables.clone()),
            Kind::Repeat => Kind::Repeat,
        };
        match kind {
            Kind::Skip | Kind::Loop(_) => self.scopes.push(self.out.open_scope()),
            Kind::Resume | Kind::Repeat if let Some(scope) = self.scopes.pop() => self.out.close_scope(scope),
            Kind::Assign => self.positions.clear(),
            _ => {}
        }
        self.out.code.instructions.push(Instruction::new(kind, instruction.result, &operands));
    }

    fn selected(&self, neutral: Value) -> Value {
        self.selected[neutral.index()]
    }

    /// The result of `op`. Its operands are given both as the `neutral` code has them and as they were
    /// selected.
    fn operation(&mut self, op: vector::Op, neutral: &[Value], operands: &[Value]) -> Value {
        match (op, operands) {
            (vector::Op::Copy, &[a]) if self.out.code.class(a) == Class::Mask => {
                self.mask(Mnemonic::Kor, &[a, a])
            }
            (vector::Op::Copy, &[a]) => self.vector(Mnemonic::Por, &[a, a]),
            (vector::Op::Blend, &[mask, a, b]) => self.blend(mask, a, b),
            (vector::Op::Compare(relation, number), &[a, b]) => self.compare(relation, number, a, b),
            (vector::Op::Mask(op), _) => self.on_masks(op, operands),
            (vector::Op::Integer(op), _) => {
                self.ternary_logic(op, neutral).unwrap_or_else(|| self.on_integers(op, operands))
            }
            (vector::Op::Float(op), _) => self.on_floats(op, operands),
            (vector::Op::Lookup(table), &[index]) => self.look_up(table, 0, index),
            (vector::Op::Shuffle, _) => self.vector(Mnemonic::Permd, operands),
            (vector::Op::ClampOffsets, &[mask, offsets, length]) => self.clamp_offsets(mask, offsets, length),
            (vector::Op::Atomic { op, cell, is_contended }, &[mask, offsets, ref operands @ ..]) => {
                self.atomic(op, cell, is_contended, [mask, offsets], operands)
            }
            _ => unreachable!("the vectoriser gave {op:?} the wrong operands"),
        }
    }

    /// Appends an [`Op::Vector`], unless its result is already available.
    fn instruction(
        &mut self,
        class: Class,
        mnemonic: Mnemonic,
        immediate: Option<u8>,
        masking: Masking,
        operands: &[Value],
    ) -> Value {
        let position = self.out.code.instructions.len();
        let result = self.out.pure(class, Op::Vector { mnemonic, immediate, masking }, operands);
        if self.out.code.instructions.len() > position {
            self.positions.insert(result, position);
        }
        result
    }

    /// An instruction that gives a vector.
    fn vector(&mut self, mnemonic: Mnemonic, sources: &[Value]) -> Value {
        self.instruction(Class::Vector, mnemonic, None, Masking::None, sources)
    }

    /// An instruction that takes an immediate byte, and gives a vector.
    fn with_immediate(&mut self, mnemonic: Mnemonic, sources: &[Value], immediate: u8) -> Value {
        self.instruction(Class::Vector, mnemonic, Some(immediate), Masking::None, sources)
    }

    /// An instruction whose second source is a constant word, and that gives a vector.
    fn with_word(&mut self, mnemonic: Mnemonic, a: Value, word: u32) -> Value {
        let b = self.out.word(word);
        self.vector(mnemonic, &[a, b])
    }

    /// An instruction that gives a mask.
    fn mask(&mut self, mnemonic: Mnemonic, sources: &[Value]) -> Value {
        self.instruction(Class::Mask, mnemonic, None, Masking::None, sources)
    }

    /// The instruction that computed `value`, if it has no mask and would give the same result here.
    fn definition(&self, value: Value) -> Option<Definition> {
        let (&position, instructions) = (self.positions.get(&value)?, &self.out.code.instructions);
        let Instruction { kind, operands, .. } = &instructions[position];
        let &Kind::Op(op @ Op::Vector { mnemonic, immediate, masking: Masking::None }) = kind else {
            return None;
        };
        let is_in_scope = self.out.recall(op, operands) == Some(value);
        let age = instructions.len() - 1 - position;
        is_in_scope.then(|| Definition { mnemonic, immediate, sources: operands.clone(), age })
    }
}
