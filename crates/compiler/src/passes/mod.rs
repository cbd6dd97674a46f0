//! Transformations of a verified module that keep it valid, and keep what it computes.
//!
//! The modules are in layers, and each imports only from those before it:
//!
//! 1. Tools: `emit`, `inline`, `calls`, `liveness`, `split`, `error`, and `state`, which is the contract with a host.
//! 2. Optimisations and analyses: `propagate`, `prune`, `simplify`, `specialise`, `bounds`, `cancellation`, `structure`,
//!    `unroll`, `confine`, `narrow`, `floats`, `log`, `barriers` and `instrument`.
//! 3. `recursion`, which makes loops of recursive calls, and `votes`, which keeps lanes busy in uneven loops.
//! 4. `suspension` and `regroup`, which run a kernel on persistent threads.

mod barriers;
mod bounds;
mod calls;
mod cancellation;
mod confine;
mod emit;
mod error;
mod floats;
mod inline;
mod instrument;
mod liveness;
mod log;
mod narrow;
mod propagate;
mod prune;
mod recursion;
mod regroup;
mod simplify;
mod specialise;
mod split;
mod state;
mod structure;
mod suspension;
mod unroll;
mod votes;

pub use barriers::check_barriers;
#[cfg(feature = "naga")]
pub(crate) use bounds::counted_loops;
pub use bounds::is_brief;
pub use calls::{CallGroup, call_groups, groups_of};
pub use cancellation::keep_cancellations;
pub use confine::confine;
pub(crate) use emit::expand;
pub use error::CutError;
pub use floats::call_for_floats;
pub use instrument::{Arm, Instrumented, Place, instrument};
pub use log::{RECORD_WORDS, record_prints};
pub use narrow::narrow_atomics;
pub use recursion::{Cycle, Lowering, lower_recursion};
pub use regroup::{Gains, Part, Regrouping, Stage, Staging, Start, Swapping, Wavefront};
pub use simplify::{fix_subgroup_size, simplify};
pub use specialise::specialise;
pub use state::{Control, StateHeader};
pub use structure::structure;
pub use suspension::{Suspension, Target, suspend};
pub use unroll::unroll;
pub use votes::{Thresholds, Votes};
