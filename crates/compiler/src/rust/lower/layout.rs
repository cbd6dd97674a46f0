//! How each type is flattened, in registers and in memory.

use std::rc::Rc;

use super::Shared;
use crate::ir;
use crate::rust::ast::Span;
use crate::rust::error::{Error, Result};
use crate::rust::types::{Head, Ty};

/// Longer arrays live in memory. Shorter ones stay in registers, where an index is a chain of selects.
const MAX_REGISTER_ARRAY: u64 = 4;

/// The most words in one value.
const MAX_WORDS: u64 = 1 << 20;

/// One leaf of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Word(ir::Type),
    Reference,
    /// A value of this type that is kept whole: a long array, or a `Spec`.
    Boxed(Ty),
}

/// Where a field starts.
#[derive(Clone, Copy)]
pub struct Field {
    pub ty: Ty,
    pub part: u32,
    pub word: u32,
}

#[derive(Default)]
pub struct Layout {
    /// The leaves, in order. An enum's first is the position of its variant.
    pub parts: Vec<Part>,
    /// The size in memory, as `raywarp_kernel::Data` has it. A reference counts for nothing.
    pub words: u32,
    /// The fields of each variant. An array lists none.
    pub variants: Vec<Vec<Field>>,
    pub is_enum: bool,
    pub is_boxed: bool,
}

impl Layout {
    pub fn has_references(&self) -> bool {
        self.parts.contains(&Part::Reference)
    }

    /// The types of the leaves, if all are words.
    pub fn plain(&self) -> Option<Vec<ir::Type>> {
        self.parts.iter().map(|part| if let Part::Word(ty) = part { Some(*ty) } else { None }).collect()
    }

    fn of_words(types: &[ir::Type]) -> Self {
        Self {
            parts: types.iter().copied().map(Part::Word).collect(),
            words: types.len() as u32,
            ..Self::default()
        }
    }

    fn boxed(self, ty: Ty) -> Self {
        Self { parts: vec![Part::Boxed(ty)], is_boxed: true, ..self }
    }
}

impl Shared<'_> {
    pub fn layout(&self, ty: Ty, span: Span) -> Result<Rc<Layout>> {
        if let Some(layout) = self.layouts.borrow().get(&ty) {
            return Ok(layout.clone());
        }
        let layout = Rc::new(self.lay_out(ty, span)?);
        self.layouts.borrow_mut().insert(ty, layout.clone());
        Ok(layout)
    }

    /// The element type of an array or slice, and an array's length.
    pub fn elements(&self, ty: Ty) -> Option<(Ty, Option<u64>)> {
        let (head, parts) = self.cx.types.parts(ty)?;
        matches!(head, Head::Array | Head::Slice)
            .then(|| (parts[0], parts.get(1).and_then(|&length| self.cx.types.number(length))))
    }

    fn lay_out(&self, ty: Ty, span: Span) -> Result<Layout> {
        let cx = self.cx;
        match cx.types.head(ty) {
            Some(head) if let Some(scalar) = head.scalar() => Ok(Layout::of_words(&[scalar])),
            Some(head) if head.is_primitive() => Ok(Layout::of_words(&[ir::Type::U32; 2])),
            _ if let Some(words) = self.packed_words(ty) => {
                let layout = self.lay_out(words, span)?;
                Ok(if layout.is_boxed { layout.boxed(ty) } else { layout })
            }
            Some(Head::Reference { .. }) => Ok(Layout { parts: vec![Part::Reference], ..Layout::default() }),
            Some(Head::Slice) => {
                Err(Error::new(span, "kernels cannot copy a whole slice").help("loop over it"))
            }
            Some(Head::Array) if let Some((element, length)) = self.elements(ty) => {
                self.array(ty, element, length.unwrap_or(0), span)
            }
            _ if cx.is_builtin(ty, "Union") => {
                Ok(Layout::of_words(&vec![ir::Type::U32; self.record(ty, 0, span)?.words as usize]))
            }
            _ if cx.has_own(ty, "Drop") => {
                Err(Error::new(span, format!("kernels cannot hold a `{}`, which has `Drop`", cx.show(ty)))
                    .help("call a method in its place"))
            }
            Some(Head::Adt(id)) if cx.program.adts[id.0].is_enum => {
                self.enumeration(ty, cx.program.adts[id.0].variants.len(), span)
            }
            _ => {
                let layout = self.record(ty, 0, span)?;
                Ok(if cx.is_builtin(ty, "Spec") { layout.boxed(ty) } else { layout })
            }
        }
    }

    fn array(&self, ty: Ty, element: Ty, length: u64, span: Span) -> Result<Layout> {
        let element = self.layout(element, span)?;
        if length.saturating_mul(u64::from(element.words.max(element.parts.len() as u32).max(1))) > MAX_WORDS
        {
            let message = format!(
                "`{}` is larger than the {MAX_WORDS} words that one value may have",
                self.cx.show(ty)
            );
            return Err(Error::new(span, message).help("put it in a `Table` or a `Buffer`"));
        }
        let layout = Layout { words: element.words * length as u32, ..Layout::default() };
        let is_long = length > MAX_REGISTER_ARRAY || element.plain().is_none();
        Ok(match is_long && !element.has_references() && layout.words > 0 {
            true => layout.boxed(ty),
            false => Layout { parts: element.parts.repeat(length as usize), ..layout },
        })
    }

    /// The fields of a struct, or of one variant, one after the other.
    fn record(&self, ty: Ty, variant: usize, span: Span) -> Result<Layout> {
        let (mut layout, mut fields) = (Layout::default(), Vec::new());
        for ty in self.cx.fields(ty, variant, span)? {
            let field = self.layout(ty, span)?;
            fields.push(Field { ty, part: layout.parts.len() as u32, word: layout.words });
            layout.parts.extend(&field.parts);
            layout.words = layout.words.saturating_add(field.words);
        }
        Ok(Layout { variants: vec![fields], ..layout })
    }

    /// Lays out an enum. Variants of plain words share their leaves, as they do in memory. Others have leaves of their
    /// own.
    fn enumeration(&self, ty: Ty, variants: usize, span: Span) -> Result<Layout> {
        let records =
            (0..variants).map(|variant| self.record(ty, variant, span)).collect::<Result<Vec<_>>>()?;
        let is_plain = records.iter().all(|record| record.plain().is_some());
        let mut layout = Layout { is_enum: true, ..Layout::of_words(&[ir::Type::U32]) };
        for record in &records {
            let start = if is_plain { 1 } else { layout.parts.len() };
            for (position, &part) in (start..).zip(&record.parts) {
                match layout.parts.get_mut(position) {
                    Some(shared) if *shared != part => *shared = Part::Word(ir::Type::U32),
                    Some(_) => {}
                    None => layout.parts.push(part),
                }
            }
            let shift =
                |field: &Field| Field { ty: field.ty, part: field.part + start as u32, word: field.word + 1 };
            layout.variants.push(record.variants[0].iter().map(shift).collect());
            layout.words = layout.words.max(1 + record.words);
        }
        let overlaps_in_memory = records.iter().filter(|record| record.words > 0).count() > 1;
        Ok(if !is_plain && overlaps_in_memory && !layout.has_references() {
            layout.boxed(ty)
        } else {
            layout
        })
    }
}
