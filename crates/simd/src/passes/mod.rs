//! The passes over vector code. They are generic over its operations, and so know of no processor.

mod allocate;
mod dead_code;
mod homes;
mod interleave;
mod schedule;

pub(crate) use self::allocate::{Allocator, Place, Places, Register, Step, allocate};
pub(crate) use self::dead_code::{WORTH_SKIPPING, remove_dead_code, remove_dead_code_and_short_skips};
pub(crate) use self::homes::{Home, Homes};
pub(crate) use self::interleave::{GANGS, interleave};
pub(crate) use self::schedule::schedule;
