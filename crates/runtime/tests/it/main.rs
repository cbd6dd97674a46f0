//! The runtime's tests, and those of the IR that need a device.

mod files;
mod gpu;
mod harness;
mod interop;
mod lanes;
mod linking;
mod native;
mod ops;
mod oracle;
mod profile;
mod random;
mod random_recursion;
mod regroup;
mod rust;
mod suspension;
mod unchecked;
mod votes;
mod walks;
