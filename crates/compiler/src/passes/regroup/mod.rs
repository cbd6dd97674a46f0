//! Makes the schedules of a kernel that [regroups](crate::ir::Stmt::Regroup).
//!
//! | Schedule | Cut at | Live values go |
//! |---|---|---|
//! | [single](turns) | The heads of the loops that hold a regroup | Nowhere: they stay in registers |
//! | [voted](super::votes) | Those, a long loop, and its costly branches | Nowhere |
//! | [sorted](swap) | Those loops, and each regroup | To another persistent thread, through workgroup memory |
//! | [wavefront](stages) | Each regroup | To a [slot] of a buffer, which joins a [queue] |
//!
//! Each gives ordinary modules. Where those still have recursion or long loops, [`suspend`](super::suspend) takes
//! them as it takes any other.

mod carried;
mod frames;
mod gain;
mod kernel;
mod part;
mod queue;
mod slot;
mod stages;
mod swap;
mod turns;
mod wavefront;

pub use gain::Gains;
pub use kernel::Regrouping;
pub use part::Part;
pub use swap::Swapping;
pub use wavefront::{Stage, Staging, Start, Wavefront};
