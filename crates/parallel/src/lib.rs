//! Reduce, scan and radix sort: over a whole buffer on any device, and within a workgroup in kernels of your own.
//!
//! ```
//! use raywarp_kernel::Buffer;
//! use raywarp_parallel::{Sum, exclusive_scan, reduce, sort};
//!
//! let device = raywarp_runtime::Device::cpu();
//! let mut numbers = Buffer::from(vec![3_u32, 1, 2]);
//! assert_eq!(reduce(&device, &numbers, &Sum)?, 6);
//! sort(&device, &mut numbers)?;
//! assert_eq!(exclusive_scan(&device, &numbers, &Sum)?.read()?, [0, 1, 3]);
//! # Ok::<(), raywarp_runtime::Error>(())
//! ```
//!
//! Kernel code can call [`group`] after `kernels!(raywarp::parallel)`, and can implement [`Operator`] and [`Key`].

// A loop over a constant range unrolls to constant indices, which keeps a kernel's small arrays in registers.
#![allow(clippy::needless_range_loop)]

pub mod group;
mod key;
mod operator;
mod scan;
mod sort;
mod spans;

pub use key::Key;
pub use operator::{Max, Min, Number, Operator, Sum};
pub use scan::{Scanner, exclusive_scan, inclusive_scan, reduce};
pub use sort::{Sorter, sort, sort_pairs};

raywarp_kernel::kernels!();
