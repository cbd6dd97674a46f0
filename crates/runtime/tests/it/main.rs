//! The runtime's tests.

mod native;
