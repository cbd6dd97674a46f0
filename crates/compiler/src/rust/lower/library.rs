//! The `#[intrinsic]` functions behind the prelude's copies of `std` and `glam`.

use super::place::{Leaf, Leaves};
use super::{Flow, Lowerer};
use crate::rust::types::Ty;

impl Lowerer<'_> {
    /// Calls a function that has no body.
    pub(super) fn library_intrinsic(
        &mut self,
        name: &str,
        arguments: Vec<(Leaves, Ty)>,
        result: Ty,
    ) -> Flow<Leaves> {
        match (name, &arguments[..]) {
            ("transmute", [(value, ty)]) => {
                let words = self.words(value, *ty)?;
                Ok(self.value_of_words(words, result)?)
            }
            ("derived_order", [(a, ty), (b, _), (is_total, _)]) => {
                let ty = self.cx.types.pointee(*ty).unwrap_or(*ty);
                let [a, b] = [a, b].map(|reference| self.pointee(&reference[0], ty));
                let is_total = is_total[0].word().constant() == Some(1);
                Ok(vec![Leaf::Word(self.derived_order([&a, &b], is_total)?)])
            }
            ("regrouped", [(slice, ty), (length, _)]) => {
                let [from, to] = [*ty, result].map(|ty| self.cx.types.pointee(ty).unwrap_or(ty));
                let slice = self.pointee(&slice[0], from);
                Ok(vec![Leaf::Place(self.regrouped(&slice, to, length[0].word())?.into())])
            }
            ("assert_with", [(holds, _), (message, _)]) => {
                let message = message.first().and_then(|number| number.word().constant());
                let text = message.and_then(|number| self.cx.program.messages.get(number as usize));
                self.check(holds[0].word(), text.map_or("", String::as_str));
                Ok(Vec::new())
            }
            _ => self.intrinsic(name, arguments, result),
        }
    }
}
