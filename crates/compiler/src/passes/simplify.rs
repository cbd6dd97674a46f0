//! The clean-up that follows every other pass: constant propagation, value numbering and dead code elimination.

use super::emit::expand;
use super::propagate::propagate;
use super::prune::prune;
use crate::ir::{Module, Op, Operation, Stmt, SubgroupOp, Value};

/// The most rounds to run. Each finds less than the one before, and a driver finishes the job.
const ROUNDS: usize = 6;

/// Makes the module smaller: folds constants, and removes copies, repeated operations and checks, and the
/// statements, parameters, results and functions that nothing needs.
///
/// Memories, uniforms and sites keep their numbers.
pub fn simplify(module: &mut Module) {
    for _ in 0..ROUNDS {
        for function in &mut module.functions {
            propagate(function, &module.memories);
        }
        if !prune(module) {
            break;
        }
    }
}

/// Makes the size of a subgroup a constant, so that loops over subgroups and their lanes have known bounds.
pub fn fix_subgroup_size(module: &mut Module, size: u32) {
    for function in &mut module.functions {
        expand(&mut function.body, |stmt| match stmt {
            Stmt::Foreign { to, operation: Operation::Subgroup(SubgroupOp::Size), .. } => {
                Some(vec![Stmt::Op { to: to[0], op: Op::Copy, operands: vec![Value::u32(size)] }])
            }
            _ => None,
        });
    }
}
