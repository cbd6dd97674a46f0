//! The macros that raywarp-kernel re-exports.
