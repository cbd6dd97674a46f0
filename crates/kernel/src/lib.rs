//! What raywarp kernels may use.
//!
//! A kernel is an ordinary Rust function. rustc compiles it for the CPU, and the raywarp compiler
//! turns the same source into a shader. Put [`kernels!`] in the module that holds the kernel code and
//! [`#[kernel]`](kernel) on each entry point; `docs/kernels.md` describes the subset of Rust.

// The macros name this crate as its users do.
extern crate self as raywarp_kernel;

mod accelerator;
mod bindings;
mod buffer;
mod cell;
mod data;
#[doc(hidden)]
pub mod generated;
pub mod host;
mod native;
mod object;
mod stack;
mod subgroup;
mod texture;
mod union;
mod workgroup;

pub use accelerator::{Accelerator, Intersection, Placement};
pub use bindings::{Bindings, Spec};
pub use buffer::{Buffer, Table};
pub use cell::{AtomicF32, Cell, Cells, SyncCell, add_with_carry, fence};
pub use data::Data;
pub use glam;
pub use half::f16;
pub use native::{Gang, GangFunctions, Native};
pub use object::{Dyn, DynList, Linkable};
pub use raywarp_macros::{Bindings, Data, Linkable, kernel, kernels, unbounded};
pub use stack::Stack;
pub use subgroup::{LaneBits, LaneNumber, Subgroup};
pub use texture::{Filter, Format, Sampler, StorageTexture, Texture, Texture3d, TextureError, Wrap};
pub use union::Union;
pub use workgroup::Workgroup;

/// Says that threads with the same `key` take the same way from here on, and would do well to run side by side.
///
/// It changes no result, and does nothing where rustc compiled the kernel. Keys are told apart modulo 32.
/// `docs/regroup.md` describes what devices make of it.
#[inline(always)]
pub fn regroup(key: u32) {
    let _ = key;
}

/// True where rustc compiled the kernel, false in a shader.
///
/// In `if is_native() { a } else { b }` the raywarp compiler does not look at `a`, which may use all of Rust.
#[inline(always)]
pub const fn is_native() -> bool {
    true
}
