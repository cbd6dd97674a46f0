//! Transformations of a verified module that keep it valid, and keep what it computes.

mod bounds;
mod calls;
mod cancellation;
mod emit;
mod inline;
mod instrument;
mod liveness;
mod propagate;
mod prune;
mod recursion;
mod regroup;
mod specialise;
mod split;
mod structure;
mod suspension;

pub use bounds::is_brief;
pub use calls::{CallGroup, call_groups, groups_of};
pub use cancellation::keep_cancellations;
pub(crate) use emit::expand;
pub use instrument::{Arm, Instrumented, Place, instrument};
pub use recursion::{CutError, Cycle, Lowering, lower_recursion};
pub use regroup::{Gains, Part, Regrouping, Stage, Swapping, Wavefront};
pub use specialise::specialise;
pub use structure::structure;
pub use suspension::{Control, Lanes, Target, suspend};

use crate::ir::Module;

/// Each round finds less than the one before, and a driver finishes the job.
const ROUNDS: usize = 6;

/// Makes the module smaller: folds constants, and removes copies, repeated operations and checks, and the
/// statements, parameters, results and functions that nothing needs.
///
/// Memories, uniforms and sites keep their numbers.
pub fn simplify(module: &mut Module) {
    for _ in 0..ROUNDS {
        for function in &mut module.functions {
            propagate::propagate(function, &module.memories);
        }
        if !prune::prune(module) {
            break;
        }
    }
}
