//! The text form, which `docs/ir.md` describes. `Display` writes it and [`Module::parse`](super::Module::parse)
//! reads it.

mod lex;
mod parse;
mod print;

pub use parse::ParseError;

use super::{Access, Type};

const TYPES: [(&str, Type); 4] =
    [("bool", Type::Bool), ("u32", Type::U32), ("i32", Type::I32), ("f32", Type::F32)];
const ACCESSES: [(&str, Access); 4] =
    [("read", Access::Read), ("own", Access::Own), ("shared", Access::Shared), ("atomic", Access::Atomic)];

fn keyword<T: PartialEq>(table: &[(&'static str, T)], wanted: T) -> &'static str {
    table.iter().find(|(_, item)| *item == wanted).map_or("", |(word, _)| word)
}

fn meaning<T: Copy>(table: &[(&str, T)], wanted: &str) -> Option<T> {
    table.iter().find(|(word, _)| *word == wanted).map(|(_, item)| *item)
}
