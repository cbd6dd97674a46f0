//! The values of constants, and the fixing of specialisation constants.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use naga::{BinaryOperator as Binary, Scalar, ScalarKind};
use rspirv::dr::{self, Instruction, Operand};
use spirv::{Decoration, Op, Word};

use super::index::{Index, Parts, Type};
use crate::Setting;
use crate::error::{Error, Result};
use crate::import::{fold, scalar_type};

/// The most words in a constant.
const MAX_WORDS: usize = 1 << 20;

/// The operator for an instruction on two scalars or vectors, and what it takes their numbers for, if that is not
/// simply their own type.
pub(super) fn operator(op: Op) -> Option<(Binary, Option<ScalarKind>)> {
    let op = match op {
        Op::IAdd | Op::FAdd => (Binary::Add, None),
        Op::ISub | Op::FSub => (Binary::Subtract, None),
        Op::IMul | Op::FMul => (Binary::Multiply, None),
        Op::FDiv => (Binary::Divide, None),
        Op::FRem => (Binary::Modulo, None),
        Op::BitwiseAnd => (Binary::And, None),
        Op::BitwiseOr => (Binary::InclusiveOr, None),
        Op::BitwiseXor => (Binary::ExclusiveOr, None),
        Op::LogicalAnd => (Binary::LogicalAnd, None),
        Op::LogicalOr => (Binary::LogicalOr, None),
        Op::ShiftLeftLogical => (Binary::ShiftLeft, None),
        Op::IEqual | Op::FOrdEqual | Op::LogicalEqual => (Binary::Equal, None),
        Op::INotEqual | Op::FUnordNotEqual | Op::LogicalNotEqual => (Binary::NotEqual, None),
        Op::FOrdLessThan => (Binary::Less, None),
        Op::FOrdLessThanEqual => (Binary::LessEqual, None),
        Op::FOrdGreaterThan => (Binary::Greater, None),
        Op::FOrdGreaterThanEqual => (Binary::GreaterEqual, None),
        _ => {
            let by_sign = [
                (Op::UDiv, Op::SDiv, Binary::Divide),
                (Op::UMod, Op::SRem, Binary::Modulo),
                (Op::ShiftRightLogical, Op::ShiftRightArithmetic, Binary::ShiftRight),
                (Op::ULessThan, Op::SLessThan, Binary::Less),
                (Op::ULessThanEqual, Op::SLessThanEqual, Binary::LessEqual),
                (Op::UGreaterThan, Op::SGreaterThan, Binary::Greater),
                (Op::UGreaterThanEqual, Op::SGreaterThanEqual, Binary::GreaterEqual),
            ];
            let (unsigned, _, binary) = by_sign.into_iter().find(|pair| pair.0 == op || pair.1 == op)?;
            (binary, Some(if op == unsigned { ScalarKind::Uint } else { ScalarKind::Sint }))
        }
    };
    Some(op)
}

/// Evaluates constants, with each specialisation constant at its default.
#[derive(Default)]
pub(super) struct Constants {
    known: HashMap<Word, Option<Rc<[u32]>>>,
    /// The specialisation constants whose defaults have been relied on.
    pub settled: BTreeSet<Word>,
}

impl Constants {
    /// The value of a scalar.
    pub fn number(&mut self, index: &Index, id: Word) -> Option<u32> {
        if let [number] = *self.words(index, id)? { Some(number) } else { None }
    }

    /// How many members, elements, columns or components a type has.
    pub fn count(&mut self, index: &Index, ty: Word) -> Option<u32> {
        match index.ty(ty) {
            Type::Vector(_, count) | Type::Matrix(_, count) => Some(count),
            Type::Array(_, length) => self.number(index, length?),
            Type::Struct(members) => Some(members.len() as u32),
            _ => None,
        }
    }

    /// The scalars of a constant in a row, if they all have 32 bits.
    pub fn words(&mut self, index: &Index, id: Word) -> Option<Rc<[u32]>> {
        if !self.known.contains_key(&id) {
            let words = self.evaluate(index, id).map(Rc::from);
            self.known.insert(id, words);
        }
        self.known[&id].clone()
    }

    fn evaluate(&mut self, index: &Index, id: Word) -> Option<Vec<u32>> {
        let own = index.definition(id);
        let (size, mut words) = (self.size(index, own.result_type?)?, Vec::new());
        self.settled.extend(index.has(id, Decoration::SpecId).then_some(id));
        match (own.op(), own.operands.first()) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => words.push(1),
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull | Op::Undef, _) => {
                words.resize(size, 0)
            }
            (Op::Constant | Op::SpecConstant, _) => words.push(own.literal(0)),
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                for part in own.ids() {
                    words.extend(self.words(index, part).filter(|_| words.len() < size)?.iter());
                }
            }
            (Op::SpecConstantOp, Some(&Operand::LiteralSpecConstantOpInteger(op))) => {
                words = self.apply(index, op, own, size)?
            }
            _ => return None,
        }
        (words.len() == size).then_some(words)
    }

    fn apply(&mut self, index: &Index, op: Op, own: &Instruction, size: usize) -> Option<Vec<u32>> {
        let operands = own.ids().map(|id| self.words(index, id)).collect::<Option<Vec<_>>>()?;
        let literals = (1 + operands.len()..own.operands.len()).map(|at| own.literal(at));
        let each = |component: &dyn Fn(&[u32]) -> Option<u32>| {
            (0..size)
                .map(|at| component(&Vec::from_iter(operands.iter().map(|words| words[at % words.len()]))))
                .collect()
        };
        match (op, operands.len()) {
            (Op::VectorShuffle, _) => {
                literals.map(|at| operands.concat().get(at as usize).copied()).collect()
            }
            (Op::CompositeExtract, 1) => {
                let (mut ty, mut start) = (index.type_of(own.id(1)), 0);
                for position in literals {
                    start += (0..position.min(MAX_WORDS as u32))
                        .map(|at| self.size(index, index.part(ty, at)?))
                        .sum::<Option<usize>>()?;
                    ty = index.part(ty, position)?;
                }
                operands[0].get(start..start + size).map(<[u32]>::to_vec)
            }
            (Op::Select, 3) => each(&|x| Some(if x[0] != 0 { x[1] } else { x[2] })),
            (Op::SNegate, 1) => each(&|x| Some(x[0].wrapping_neg())),
            (Op::Not, 1) => each(&|x| Some(!x[0])),
            (Op::LogicalNot, 1) => each(&|x| Some(x[0] ^ 1)),
            (Op::SMod, 2) => each(&|x| {
                let (rest, divisor) =
                    (x[0].cast_signed().checked_rem(x[1].cast_signed())?, x[1].cast_signed());
                Some(if rest != 0 && rest ^ divisor < 0 { rest + divisor } else { rest }.cast_unsigned())
            }),
            (_, 2) => {
                let ((binary, kind), (scalar, _)) = (operator(op)?, index.numbers(index.type_of(own.id(1)))?);
                let ty = scalar_type(Scalar { kind: kind.unwrap_or(scalar.kind), ..scalar })?;
                each(&|x| fold(binary, ty, [x[0], x[1]]))
            }
            _ => None,
        }
    }

    /// The number of scalars in a type, if they all have 32 bits and are not too many.
    fn size(&mut self, index: &Index, ty: Word) -> Option<usize> {
        // A type and a constant never have the same id, so sizes are remembered in the same table.
        if let Some(known) = self.known.get(&ty) {
            return known.as_ref().and_then(|known| Some(*known.first()? as usize));
        }
        let size = match index.ty(ty) {
            Type::Scalar(scalar) => scalar_type(scalar).map(|_| 1),
            Type::Struct(members) => members.into_iter().map(|member| self.size(index, member)).sum(),
            _ => self.size(index, index.part(ty, 0)?)?.checked_mul(self.count(index, ty)? as usize),
        };
        let size = size.filter(|size| (1..=MAX_WORDS).contains(size));
        self.known.insert(ty, size.map(|size| Rc::from([size as u32])));
        size
    }
}

/// Makes constants of the specialisation constants that `settings` name. Returns their names, and the other settings.
pub(super) fn set(module: &mut dr::Module, settings: &[Setting]) -> Result<(Vec<String>, Vec<Setting>)> {
    let (index, mut values, mut others) = (Index::new(module), Vec::new(), Vec::new());
    for setting in settings {
        let is_named = |&id: &Word| {
            let number = index.decoration(id, None, Decoration::SpecId);
            number.is_some_and(|number| {
                [Some(number.to_string()), index.name(id)].contains(&Some(setting.name.clone()))
            })
        };
        let ids = Vec::from_iter(
            module.types_global_values.iter().filter_map(|own| own.result_id).filter(is_named),
        );
        others.extend(ids.is_empty().then(|| setting.clone()));
        for id in ids {
            let ty = index.numbers(index.type_of(id)).and_then(|(scalar, _)| scalar_type(scalar));
            let ty = ty.ok_or_else(|| {
                Error::Request(format!(
                    "`{}` does not have 32 bits, so only its host can set it",
                    setting.name
                ))
            })?;
            values.push((id, Some(setting.words(&[ty])?[0])));
        }
    }
    Ok((fix(module, values), others))
}

/// Makes constants of specialisation constants, with these values or else their defaults. Returns their names.
pub(super) fn fix(module: &mut dr::Module, values: Vec<(Word, Option<u32>)>) -> Vec<String> {
    let index = Index::new(module);
    let name = |id| {
        index.name(id).or(index.decoration(id, None, Decoration::SpecId).map(|number| number.to_string()))
    };
    let names = values.iter().filter_map(|&(id, _)| Some(format!("`{}`", name(id)?))).collect();
    let values = HashMap::<Word, Option<u32>>::from_iter(values);
    for own in &mut module.types_global_values {
        let Some(&value) = own.result_id.and_then(|id| values.get(&id)) else { continue };
        let (op, operands) = match own.op() {
            Op::SpecConstant => {
                (Op::Constant, value.map_or(own.operands.clone(), |bits| vec![Operand::LiteralBit32(bits)]))
            }
            op if value.map_or(op == Op::SpecConstantTrue, |bits| bits != 0) => {
                (Op::ConstantTrue, Vec::new())
            }
            _ => (Op::ConstantFalse, Vec::new()),
        };
        *own = Instruction::new(op, own.result_type, own.result_id, operands);
    }
    module.annotations.retain(|own| {
        !values.contains_key(&own.id(0)) || own.operands[1] != Operand::Decoration(Decoration::SpecId)
    });
    names
}
