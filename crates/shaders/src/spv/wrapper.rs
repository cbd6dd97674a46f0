//! Writes the functions between rewritten code and the rest of a module, which convert between their types.
//!
//! Rewritten code has only 32-bit numbers. It carries a narrower number as the 32-bit one of the same value, and a
//! 64-bit number or a buffer reference as two words.

use rspirv::dr::{self, Instruction, Operand};
use rspirv::grammar::reflect::is_block_terminator;
use spirv::{Decoration, Op, StorageClass, Word};

use super::constants::Constants;
use super::index::{Index, Parts, Type};
use super::lift::Tree;
use crate::error::{Error, Result};

/// The most instructions in one wrapper, which converts arrays element by element.
const MAX_INSTRUCTIONS: usize = 1 << 18;

pub(super) struct Wrappers<'a> {
    /// The module as it was before any wrapper was written.
    index: &'a Index<'a>,
    module: &'a mut dr::Module,
    constants: Constants,
    /// The variables and the other instructions of the current function.
    variables: Vec<Instruction>,
    code: Vec<Instruction>,
    /// The pointers whose values are to be copied back before it returns: the copy, and then the parameter.
    copies: Vec<[(Word, Word); 2]>,
}

impl<'a> Wrappers<'a> {
    pub fn new(index: &'a Index<'a>, module: &'a mut dr::Module) -> Self {
        let (constants, variables, code, copies) = Default::default();
        Self { index, module, constants, variables, code, copies }
    }

    /// Makes the function at `position` call `target`, which is its rewritten form.
    pub fn forward(&mut self, position: usize, target: Word) -> Result<()> {
        let (index, mut operands) = (self.index, vec![Operand::IdRef(target)]);
        let [own, new] =
            [position, index.functions[&target]].map(|position| &index.module.functions[position]);
        for (parameter, wanted) in own.parameters.iter().zip(&new.parameters) {
            operands.push(Operand::IdRef(self.pass(parameter, wanted.result_type.unwrap_or(0))?));
        }
        let result = self.push(Op::FunctionCall, index.type_of(target), operands);
        self.finish(position, Some((result, index.type_of(target))))
    }

    /// Makes the stub at `position` do what it stands for.
    pub fn fill(&mut self, position: usize, tree: &Tree) -> Result<()> {
        let result = self.grow(tree, &mut self.index.module.functions[position].parameters.iter())?;
        self.finish(position, result)
    }

    /// Writes the instructions of a tree, whose inputs are the `parameters`. Returns its value and its type, if any.
    fn grow(
        &mut self,
        tree: &Tree,
        parameters: &mut std::slice::Iter<Instruction>,
    ) -> Result<Option<(Word, Word)>> {
        let (original, operands) = match *tree {
            Tree::Global(id) => return Ok(Some((id, self.index.type_of(id)))),
            Tree::Input(ty) => {
                return parameters.next().map(|parameter| Ok((self.pass(parameter, ty)?, ty))).transpose();
            }
            Tree::Instruction(ref original, ref operands) => (original, operands),
        };
        let mut own = original.clone();
        for (id, operand) in own.operands.iter_mut().filter_map(Operand::id_ref_any_mut).zip(operands) {
            *id = self.grow(operand, parameters)?.map_or(0, |(value, _)| value);
        }
        if let Some(old) = original.result_id {
            let new = self.new_id();
            let mut decorations =
                Vec::from_iter(self.index.annotations(old).filter(|own| own.op() == Op::Decorate).cloned());
            decorations.iter_mut().for_each(|decoration| decoration.operands[0] = Operand::IdRef(new));
            self.module.annotations.extend(decorations);
            own.result_id = Some(new);
        }
        let result = own.result_id.zip(own.result_type);
        self.code.push(own);
        Ok(result)
    }

    /// A parameter as an operand of the type `wanted`. A pointer may be wanted as its value, or as a pointer to a copy.
    fn pass(&mut self, parameter: &Instruction, wanted: Word) -> Result<Word> {
        let (id, ty) = (parameter.result_id.unwrap_or(0), parameter.result_type.unwrap_or(0));
        let Type::Pointer(_, pointee) = self.index.ty(ty) else { return self.convert(id, ty, wanted) };
        let value = self.push(Op::Load, pointee, vec![Operand::IdRef(id)]);
        let Type::Pointer(_, copied) = self.index.ty(wanted) else {
            return self.convert(value, pointee, wanted);
        };
        let (value, copy) = (self.convert(value, pointee, copied)?, self.new_id());
        self.variables.push(Instruction::new(
            Op::Variable,
            Some(wanted),
            Some(copy),
            vec![StorageClass::Function.into()],
        ));
        if self.holds_addresses(copied) {
            let operands = vec![Operand::IdRef(copy), Decoration::AliasedPointer.into()];
            self.module.annotations.push(Instruction::new(Op::Decorate, None, None, operands));
        }
        self.store(copy, value);
        self.copies.push([(copy, copied), (id, pointee)]);
        Ok(copy)
    }

    fn holds_addresses(&self, ty: Word) -> bool {
        match self.index.ty(ty) {
            Type::Array(element, _) => self.holds_addresses(element),
            other => other == Type::Address,
        }
    }

    /// Ends the body of the function at `position`, which returns this value and type unless it returns nothing.
    fn finish(&mut self, position: usize, result: Option<(Word, Word)>) -> Result<()> {
        for [(copy, from), (parameter, to)] in std::mem::take(&mut self.copies) {
            let value = self.push(Op::Load, from, vec![Operand::IdRef(copy)]);
            let value = self.convert(value, from, to)?;
            self.store(parameter, value);
        }
        let wanted = self.index.type_of(self.index.module.functions[position].def_id().unwrap_or(0));
        let last = match result.filter(|_| self.index.ty(wanted) != Type::Void) {
            Some((value, ty)) => Instruction::new(
                Op::ReturnValue,
                None,
                None,
                vec![Operand::IdRef(self.convert(value, ty, wanted)?)],
            ),
            None => Instruction::new(Op::Return, None, None, Vec::new()),
        };
        let label = Some(Instruction::new(Op::Label, None, Some(self.new_id()), Vec::new()));
        let has_ended = self.code.last().is_some_and(|own| is_block_terminator(own.op()));
        let instructions =
            self.variables.drain(..).chain(self.code.drain(..)).chain((!has_ended).then_some(last)).collect();
        self.module.functions[position].blocks = vec![dr::Block { label, instructions }];
        Ok(())
    }

    /// A value as the type that carries it, or the other way round.
    fn convert(&mut self, value: Word, from: Word, to: Word) -> Result<Word> {
        let (index, operands) = (self.index, vec![Operand::IdRef(value)]);
        let is_two_words =
            |ty| matches!(index.ty(ty), Type::Address | Type::Scalar(naga::Scalar { width: 8, .. }));
        let is_flat = |ty| matches!(index.ty(ty), Type::Scalar(_) | Type::Vector(..));
        let op = match index.numbers(to).map(|(scalar, _)| scalar.kind) {
            _ if from == to => return Ok(value),
            _ if is_two_words(from) || is_two_words(to) => Op::Bitcast,
            _ if !is_flat(from) || !is_flat(to) => return self.convert_parts(value, from, to),
            Some(naga::ScalarKind::Float) => Op::FConvert,
            Some(naga::ScalarKind::Sint) => Op::SConvert,
            _ => Op::UConvert,
        };
        Ok(self.push(op, to, operands))
    }

    fn convert_parts(&mut self, value: Word, from: Word, to: Word) -> Result<Word> {
        let (index, mut parts) = (self.index, Vec::new());
        let mismatch = || {
            Error::Request(
                "the SPIR-V is not valid: a value does not have the type that its user needs".to_owned(),
            )
        };
        for position in 0..self.constants.count(index, to).ok_or_else(mismatch)? {
            if self.code.len() > MAX_INSTRUCTIONS {
                return Err(Error::Request(
                    "a rewritten function takes or gives too large a value".to_owned(),
                ));
            }
            let (from, to) = index.part(from, position).zip(index.part(to, position)).ok_or_else(mismatch)?;
            let part = self.push(
                Op::CompositeExtract,
                from,
                vec![Operand::IdRef(value), Operand::LiteralBit32(position)],
            );
            parts.push(Operand::IdRef(self.convert(part, from, to)?));
        }
        Ok(self.push(Op::CompositeConstruct, to, parts))
    }

    fn store(&mut self, pointer: Word, value: Word) {
        self.code.push(Instruction::new(Op::Store, None, None, [pointer, value].map(Operand::IdRef).into()));
    }

    fn push(&mut self, op: Op, ty: Word, operands: Vec<Operand>) -> Word {
        let id = self.new_id();
        self.code.push(Instruction::new(op, Some(ty), Some(id), operands));
        id
    }

    fn new_id(&mut self) -> Word {
        let header = self.module.header.get_or_insert_with(|| dr::ModuleHeader::new(1));
        header.bound += 1;
        header.bound - 1
    }
}
