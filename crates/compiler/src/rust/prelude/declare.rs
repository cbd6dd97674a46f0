//! Enters the prelude's items in a program. A function, constant or alias is parsed only once something looks into it,
//! so a kernel pays little for the part of the prelude that it does not use.

use std::cell::LazyCell;

use super::outline::{Piece, Substitution, outline};
use crate::rust::ast::{Span, Type, Unsupported};
use crate::rust::error::{Error, Result};
use crate::rust::parse::Parser;
use crate::rust::program::{AdtId, Code, Def, File, Item, ItemId, ItemKind, Module, ModuleId, Namespace};
use crate::rust::program::{PRELUDE, Program, Visibility};

/// Makes the prelude the first module of an empty program.
pub fn declare(program: &mut Program) -> Result<()> {
    program.add_module(Module::default());
    for &(path, text) in super::FILES {
        let file = program.files.len() as u32;
        program.files.push(File {
            path: path.to_owned(),
            text: text.to_owned(),
            is_prelude: true,
            has_unchecked_reads: false,
        });
        Declarer { program, file, text }.pieces(&outline(text), PRELUDE, &Substitution::default())?;
    }
    // The variants of the prelude's enums are in scope everywhere, as `Some` is.
    let adts = program.adts.iter().enumerate().filter(|(_, adt)| adt.is_enum);
    let variants = adts.flat_map(|(id, adt)| {
        adt.variants.iter().enumerate().map(move |(position, variant)| {
            let def = Def::Variant(AdtId(id), position);
            ((Namespace::Values, variant.name.clone()), (def, Visibility::default()))
        })
    });
    program.modules[PRELUDE.0].names.extend(variants);
    Ok(())
}

struct Declarer<'a> {
    program: &'a mut Program,
    file: u32,
    text: &'static str,
}

impl Declarer<'_> {
    /// Declares items whose names go in `module`. The code of all of them stands in [`PRELUDE`] itself.
    fn pieces(&mut self, pieces: &[Piece], module: ModuleId, outer: &Substitution) -> Result<()> {
        for piece in pieces {
            piece.repetitions(outer).iter().try_for_each(|values| self.piece(piece, module, values))?;
        }
        Ok(())
    }

    fn piece(&mut self, piece: &Piece, module: ModuleId, values: &Substitution) -> Result<()> {
        let name = values.apply(piece.name);
        match piece.keyword {
            "fn" | "const" | "type" => {
                let namespace = if piece.keyword == "type" { Namespace::Types } else { Namespace::Values };
                let id = self.item(piece, values, "impl");
                self.program.define(module, namespace, &name, Def::Item(id));
            }
            "mod" => {
                let inner = self.program.submodule(module, &name);
                self.program.modules[inner.0].real_name = Some(name.into());
                self.pieces(&piece.members, inner, values)?;
            }
            "impl" | "trait" => {
                let members = self.members(piece, values);
                self.parse(&format!("{} {{}}", values.apply(piece.head)), PRELUDE)?;
                let owner = match piece.keyword {
                    "impl" => self.program.impls.last_mut().map(|it| &mut it.members),
                    _ => self.program.traits.last_mut().map(|it| &mut it.members),
                };
                owner.into_iter().for_each(|owner| owner.extend(&members));
            }
            _ => {
                let first = self.program.adts.len();
                self.parse(&values.apply(piece.text), module)?;
                self.program.adts[first..].iter_mut().for_each(|adt| adt.module = PRELUDE);
            }
        }
        Ok(())
    }

    fn members(&mut self, owner: &Piece, outer: &Substitution) -> Vec<ItemId> {
        let mut members = Vec::new();
        for member in &owner.members {
            members.extend(member.repetitions(outer).iter().map(|it| self.item(member, it, owner.keyword)));
        }
        members
    }

    fn parse(&mut self, text: &str, module: ModuleId) -> Result<()> {
        let item = syn::parse_str(text).map_err(|error| {
            Error::new(Span { file: self.file, ..Span::default() }, format!("{error} in `{text}`"))
        })?;
        Parser { program: self.program, file: self.file, module }.items([&item]);
        Ok(())
    }

    /// Adds a function, constant or alias, as it stands in an `impl` or a `trait`. Its span has its byte in the file as
    /// the column.
    fn item(&mut self, piece: &Piece, values: &Substitution, owner: &'static str) -> ItemId {
        let (text, column) = (piece.text, (piece.text.as_ptr().addr() - self.text.as_ptr().addr()) as u32);
        let span = Span { file: self.file, line: 1, column, width: 1 };
        let (kind, has_body) = match piece.keyword {
            "type" => (ItemKind::Alias, false),
            "const" => (ItemKind::Constant, text.contains('=')),
            _ => (
                if piece.head.contains("self") { ItemKind::Method } else { ItemKind::Function },
                text.ends_with('}') && !text.starts_with("#[intrinsic]"),
            ),
        };
        let (name, values) = (values.apply(piece.name).into(), values.clone());
        let parse = move || code(&format!("{owner} Owner {{ {} }}", values.apply(text)), span);
        self.program.items.push(Item {
            name,
            kind,
            module: PRELUDE,
            span,
            code: LazyCell::new(Box::new(parse)),
            has_body,
            is_unbounded: false,
            is_const: false,
            is_outlined: text.starts_with("#[inline(never)]"),
            visibility: Visibility::default(),
        });
        ItemId(self.program.items.len() - 1)
    }
}

/// The code of the one member in `text`.
fn code(text: &str, span: Span) -> Code {
    let mut program = Program::default();
    let module = program.add_module(Module::default());
    let parsed = Declarer { program: &mut program, file: span.file, text: "" }.parse(text, module);
    match (parsed, program.items.pop()) {
        (Ok(()), Some(mut item)) => std::mem::take(&mut item.code),
        (parsed, _) => {
            let what = parsed.err().map(|error| error.message).unwrap_or_default();
            let refusal = Unsupported { span, what, help: "this is a fault in raywarp's prelude" };
            Code { result: Type::Unsupported(refusal), ..Code::default() }
        }
    }
}
