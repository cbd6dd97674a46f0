//! The clean-up that follows every other pass: constant propagation, value numbering and dead code elimination.

use super::propagate::propagate;
use super::prune::prune;
use crate::ir::Module;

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
