//! Interleaving: turns the code of one gang into that of a *pair* of gangs, whose instructions alternate.
//!
//! Most instructions depend on the one before, so a single gang leaves the processor waiting. The other
//! gang's instructions depend on none of them, and fill those waits. The two gangs share their control flow:
//! code is skipped only if neither has an active lane, and a loop repeats while either has one.

use crate::vector::{Class, Code, Instruction, Kind, Origin};

/// The gangs in a pair.
pub(crate) const GANGS: usize = 2;

/// Adds the second gang to `code`. `mask_or` is the operation that gives the union of two masks.
pub(crate) fn interleave<O: Copy>(code: &mut Code<O>, mask_or: O) {
    // What the second gang has in place of each value of the first.
    let second = Vec::from_iter(code.values().map(|value| match code.origin(value) {
        Origin::Scalar(_) | Origin::Pattern(_) => value,
        Origin::Threads(_) => code.add_value(Class::Vector, Origin::Threads(1)),
        Origin::Present(_) => code.add_value(Class::Mask, Origin::Present(1)),
        origin @ (Origin::Instruction | Origin::Variable) => code.add_value(code.class(value), origin),
    }));
    for mut instruction in std::mem::take(&mut code.instructions) {
        match &mut instruction.kind {
            Kind::Skip | Kind::Repeat => {
                let (mask, union) =
                    (instruction.operands[0], code.add_value(Class::Mask, Origin::Instruction));
                let masks = [mask, second[mask.index()]];
                code.instructions.push(Instruction::new(Kind::Op(mask_or), Some(union), &masks));
                instruction.operands[0] = union;
            }
            Kind::Loop(variables) => {
                *variables =
                    variables.iter().flat_map(|&variable| [variable, second[variable.index()]]).collect();
            }
            Kind::Resume => {}
            _ => {
                code.instructions.push(instruction.clone());
                instruction.gang = 1;
                for value in instruction.operands.iter_mut().chain(&mut instruction.result) {
                    *value = second[value.index()];
                }
            }
        }
        code.instructions.push(instruction);
    }
}
