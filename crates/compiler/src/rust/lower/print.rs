//! Prints a value as `Display` or a derived `Debug` would, one number at a time.

use super::control::truth;
use super::place::{Leaf, Place};
use super::{Flow, Lowerer};
use crate::ir::{Op, Operation, Stmt, Value};
use crate::print::{Piece, Style};
use crate::rust::types::Head;

/// The most elements of an array that can be printed. Each takes code of its own.
const MOST_ELEMENTS: u64 = 256;

/// The text around and between the fields of a value.
struct Brackets {
    open: String,
    /// The name before each field, with its colon.
    labels: Vec<String>,
    close: &'static str,
}

impl Lowerer<'_> {
    /// Prints the text of `piece`, and then the value at `place` unless the piece has no type.
    pub(super) fn print_piece(&mut self, mut piece: Piece, place: &Place) -> Flow<()> {
        if !std::mem::take(&mut piece.ty).is_empty() {
            self.show(&mut piece, place, 0)?;
        }
        self.flush(&mut piece, "", Vec::new());
        Ok(())
    }

    /// Prints the text that `piece` has gathered, and a number of the type `ty` with these words.
    fn flush(&mut self, piece: &mut Piece, ty: &str, operands: Vec<Value>) {
        if !(piece.text.is_empty() && ty.is_empty()) {
            let whole = Piece { text: std::mem::take(&mut piece.text), ty: ty.to_owned(), ..piece.clone() };
            let operation = Operation::Print(self.site(&whole.encode()));
            self.code.block.push(Stmt::Foreign { to: Vec::new(), operation, operands, pure: false });
        }
    }

    /// Prints a value that is nested `depth` deep. The text at its end is left in `piece`.
    fn show(&mut self, piece: &mut Piece, place: &Place, depth: usize) -> Flow<()> {
        let (cx, ty, is_debug) = (self.cx, place.ty, piece.style.ends_with('?'));
        let numbered = |open: &str, count: usize, close| Brackets {
            open: open.to_owned(),
            labels: vec![String::new(); count],
            close,
        };
        let brackets = match cx.types.head(ty) {
            Some(Head::Reference { .. }) => {
                let pointee = self.through(place)?;
                return self.show(piece, &pointee, depth);
            }
            Some(head) if head.is_primitive() => {
                let words = self.read(place)?.iter().map(Leaf::word).collect();
                self.flush(piece, &cx.show(ty), words);
                return Ok(());
            }
            _ if cx.is_builtin(ty, "f16") => {
                let (value, single) = (self.read(place)?, cx.types.simple(Head::F32));
                let wide = self.call_trait("From", "from", single, vec![(value, ty)])?;
                self.flush(piece, "f32", vec![wide[0].word()]);
                return Ok(());
            }
            Some(Head::Array)
                if let Some((_, Some(length @ ..=MOST_ELEMENTS))) = self.shared.elements(ty) =>
            {
                numbered("[", length as usize, "]")
            }
            Some(Head::Tuple) => numbered("(", self.layout(ty)?.variants[0].len(), ")"),
            Some(Head::Adt(id)) if self.is_printable(place, is_debug) => {
                let adt = &cx.program.adts[id.0];
                if adt.is_enum {
                    return self.show_enum(piece, place, depth);
                }
                let is_vector =
                    !cx.is_user_type(ty) && (adt.name.contains("Vec") || adt.name.contains("Quat"));
                match (is_debug, adt.variants[0].fields.len()) {
                    (false, fields) => numbered("[", fields, "]"),
                    (true, fields) if is_vector => numbered(&format!("{}(", cx.show(ty)), fields, ")"),
                    (true, _) => self.brackets(place, 0, &adt.name),
                }
            }
            _ => {
                let error = self.error(format!("kernels cannot print a `{}`", cx.show(ty)));
                let help =
                    "they print numbers, glam's types, tuples, short arrays and whatever derives `Debug`";
                return Err(error.help(help).into());
            }
        };
        self.show_fields(piece, place, 0, brackets, depth)
    }

    /// Whether a struct or enum is printed as a derived `Debug` does, or as glam's types are.
    fn is_printable(&self, place: &Place, is_debug: bool) -> bool {
        let name = self.cx.show(place.ty);
        let begins = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        match self.cx.is_user_type(place.ty) {
            true => is_debug && self.cx.derives(place.ty, "Debug"),
            false => begins(&[
                "Vec",
                "UVec",
                "IVec",
                "DVec",
                "Mat",
                "DMat",
                "Quat",
                "DQuat",
                "Option",
                "Result",
                "Ordering",
                "Intersection",
            ]),
        }
    }

    /// The brackets that a derived `Debug` gives a struct or a variant.
    fn brackets(&self, place: &Place, variant: usize, name: &str) -> Brackets {
        let fields =
            self.cx.adt(place.ty).map_or(&[][..], |id| &self.cx.program.adts[id.0].variants[variant].fields);
        match fields.first() {
            None => Brackets { open: name.to_owned(), labels: Vec::new(), close: "" },
            Some((first, _)) if &**first == "0" => {
                Brackets { open: format!("{name}("), labels: vec![String::new(); fields.len()], close: ")" }
            }
            Some(_) => {
                let labels = fields.iter().map(|(field, _)| format!("{field}: ")).collect();
                Brackets { open: format!("{name} {{ "), labels, close: " }" }
            }
        }
    }

    fn show_enum(&mut self, piece: &mut Piece, place: &Place, depth: usize) -> Flow<()> {
        let (cx, tag) = (self.cx, self.tag(place)?);
        let variants = cx.adt(place.ty).map_or(&[][..], |id| &cx.program.adts[id.0].variants);
        self.flush(piece, "", Vec::new());
        for (position, variant) in variants.iter().enumerate() {
            let is_this = self.code.op(Op::Eq, &[tag, Value::u32(position as u32)]);
            let show = |this: &mut Self| {
                this.show_fields(
                    piece,
                    place,
                    position,
                    this.brackets(place, position, &variant.name),
                    depth,
                )?;
                this.flush(piece, "", Vec::new());
                Ok(truth(true))
            };
            self.choose(is_this, cx.types.simple(Head::Bool), show, |_| Ok(truth(true)))?;
        }
        Ok(())
    }

    fn show_fields(
        &mut self,
        piece: &mut Piece,
        place: &Place,
        variant: usize,
        brackets: Brackets,
        depth: usize,
    ) -> Flow<()> {
        let Brackets { open, labels, close } = brackets;
        let is_pretty = Style::parse(&piece.style)
            .is_some_and(|style| style.is_alternate && style.kind.ends_with('?'))
            && !labels.is_empty();
        let line = |depth: usize| format!("\n{}", "    ".repeat(depth));
        piece.text += if is_pretty { open.trim_end() } else { &open };
        for (position, label) in labels.iter().enumerate() {
            piece.text += &if is_pretty { line(depth + 1) } else { ", ".repeat(position.min(1)) };
            piece.text += label;
            let field = self.field(place, variant, position)?;
            self.show(piece, &field, depth + 1)?;
            if is_pretty || labels.len() == 1 && open == "(" {
                piece.text += ",";
            }
        }
        piece.text += &if is_pretty { line(depth) + close.trim_start() } else { close.to_owned() };
        Ok(())
    }
}
