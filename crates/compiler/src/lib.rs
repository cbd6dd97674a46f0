//! The raywarp kernel compiler. It serves raywarp's other crates, and kernel authors have no need of it.
//!
//! | Module | Its job |
//! |---|---|
//! | [`rust`] | The front end, from Rust source to IR |
//! | [`ir`] | The intermediate representation, with its verifier and its text form |
//! | [`passes`] | Optimisation, and the passes that remove recursion, suspend threads and regroup them |
//! | `shader` | The back end, from IR to a naga module. It needs the feature `naga` |
//! | [`interpreter`] | The reference for what IR computes |
//! | [`print`](mod@print) | The formatting of what kernels print |
//! | [`limits`] | The limits on source that every front end enforces |

mod diagnostic;
pub mod interpreter;
pub mod ir;
pub mod limits;
pub mod passes;
pub mod print;
pub mod rust;
#[cfg(feature = "naga")]
pub mod shader;

pub use diagnostic::Diagnostic;

/// Differs between any two versions of this crate's source, released or not. Output that is kept must be tied to it.
pub const FINGERPRINT: &str = env!("RAYWARP_COMPILER_FINGERPRINT");
