//! `println!` and its kin, as a call of the prelude's `print_value` for each `{..}`.

use syn::punctuated::Punctuated;
use syn::spanned::Spanned;

use super::Parser;
use super::desugar::Sugar;
use crate::print::{Piece, Style};
use crate::rust::ast::{Block, Expr, ExprKind, Statement};

const HELP: &str = "kernels print with a literal format string, whose widths and precisions are numbers";

/// A format string as the text before each `{..}` with what that holds, and then the text after the last.
fn split(format: &str) -> Option<(Vec<(String, &str)>, String)> {
    let (mut holes, mut text, mut rest) = (Vec::new(), String::new(), format);
    while let Some(position) = rest.find(['{', '}']) {
        let (brace, after) = rest[position..].split_at(1);
        text += &rest[..position];
        if let Some(after) = after.strip_prefix(brace) {
            text += brace;
            rest = after;
        } else {
            let hole;
            (hole, rest) = after.split_once('}')?;
            holes.push((std::mem::take(&mut text), hole));
        }
    }
    Some((holes, text + rest))
}

impl Parser<'_> {
    /// What the macro with this name does, if it is one that prints.
    pub(super) fn printing(&mut self, name: &str, call: &syn::Macro) -> Option<Expr> {
        let is_error = match name {
            "print" | "println" => false,
            "eprint" | "eprintln" | "dbg" => true,
            _ => return None,
        };
        let (sugar, end) = (self.sugar(call.path.span()), if name.ends_with("ln") { "\n" } else { "" });
        let arguments = Vec::from_iter(
            call.parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated).ok()?,
        );
        let expansion = match &arguments[..] {
            [value] if name == "dbg" => Some(self.debug(sugar, value)),
            _ if name == "dbg" => None,
            [] => self.print(sugar, is_error, end, &[]),
            [syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(format), .. }), arguments @ ..] => {
                self.print(sugar, is_error, &(format.value() + end), arguments)
            }
            _ => None,
        };
        Some(
            expansion.unwrap_or_else(|| {
                self.unsupported(&call.path, &format!("this form of `{name}!`"), HELP).into()
            }),
        )
    }

    /// Prints `piece`, and then `value` unless the piece has no type.
    fn piece(&mut self, sugar: Sugar, piece: Piece, value: Expr) -> Statement {
        self.program.messages.push(piece.encode());
        let number = sugar.expr(ExprKind::Integer(self.program.messages.len() as u64 - 1, None));
        let value = sugar.expr(ExprKind::Borrow { mutable: false, place: value.into() });
        Statement::Expr(sugar.call("print_value", vec![number, value]))
    }

    fn print(&mut self, sugar: Sugar, is_error: bool, format: &str, arguments: &[syn::Expr]) -> Option<Expr> {
        let (mut statements, mut names) = (Vec::new(), Vec::new());
        for (position, argument) in arguments.iter().enumerate() {
            let (name, value) = match argument {
                syn::Expr::Assign(named) => (Some(named.left.span().source_text()?), &*named.right),
                _ => (None, argument),
            };
            let value = sugar.expr(ExprKind::Borrow { mutable: false, place: self.boxed(value) });
            statements.push(sugar.declare(sugar.binding(&format!("argument {position}"), false), value));
            names.push(name);
        }
        let ((holes, text), mut positions) = (split(format)?, 0..);
        for (text, hole) in holes {
            let (name, style) = hole.split_once(':').unwrap_or((hole, ""));
            let position = match name.trim() {
                "" => positions.next(),
                name => name
                    .parse()
                    .ok()
                    .or_else(|| names.iter().position(|known| known.as_deref() == Some(name))),
            };
            let value = sugar.variable(
                &position.map_or(name.trim().to_owned(), |position| format!("argument {position}")),
            );
            Style::parse(style)?;
            statements.push(self.piece(
                sugar,
                Piece { is_error, text, ty: "_".to_owned(), style: style.to_owned() },
                value,
            ));
        }
        statements.push(self.piece(sugar, Piece { is_error, text, ..Piece::default() }, sugar.unit()));
        Some(sugar.block(statements))
    }

    /// `dbg!(value)`.
    fn debug(&mut self, sugar: Sugar, value: &syn::Expr) -> Expr {
        let (place, source) = (sugar.0, value.span().source_text().unwrap_or_default());
        let text = format!(
            "[{}:{}:{}] {source} = ",
            self.program.files[place.file as usize].path,
            place.line,
            place.column + 1
        );
        let shown = Piece { is_error: true, text, ty: "_".to_owned(), style: "#?".to_owned() };
        let statements = vec![
            sugar.declare(sugar.binding("the value", false), self.expr(value)),
            self.piece(sugar, shown, sugar.variable("the value")),
            self.piece(
                sugar,
                Piece { is_error: true, text: "\n".to_owned(), ..Piece::default() },
                sugar.unit(),
            ),
        ];
        sugar.expr(ExprKind::Block(Block {
            statements,
            tail: Some(sugar.variable("the value").into()),
            ..Block::default()
        }))
    }
}
