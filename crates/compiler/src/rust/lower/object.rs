//! Trait objects, whose calls all become static.
//!
//! A reference is a [`Place`], which has the type of what it really points at. So a `&dyn Trait` needs no table of
//! methods: its concrete type is part of its shape, and a function is compiled for each concrete type that it is given.
//!
//! The build-time check does not know the type behind a `Dyn`. There the place's type is the `dyn Trait` itself.

use super::place::{Cell, Leaf, Leaves, Place, Root};
use super::{Flow, Lowerer};
use crate::ir::{Op, Type, Value};
use crate::rust::check::Solver;
use crate::rust::context::Instance;
use crate::rust::error::Result;
use crate::rust::program::TraitId;
use crate::rust::types::{Head, Ty};

/// Stands for a word that the build-time check cannot know.
const UNKNOWN: Value = Value::Uniform(Type::U32, 0);

/// A reference to an object whose type the build-time check cannot know, or to a list of such objects.
pub fn unknown_object(ty: Ty) -> Leaves {
    Place::new(Root::Cells([].into()), ty, false).borrowed(false)
}

impl Lowerer<'_> {
    /// The trait that `instance` is a method of, if it is called through a trait object.
    pub(super) fn virtual_trait(&self, instance: &Instance) -> Option<TraitId> {
        let id = instance.member.via.filter(|id| self.cx.program.impls[id.0].is_virtual())?;
        self.cx.headers[&id].trait_id
    }

    fn is_unknown(&self, object: &Place) -> bool {
        matches!(self.cx.types.head(object.ty), Some(Head::Object(_)))
    }

    /// Calls the method `name` of the type that the first argument points at.
    pub(super) fn virtual_call(
        &mut self,
        trait_id: TraitId,
        name: &str,
        arguments: Vec<(Leaves, Ty)>,
        result: Ty,
    ) -> Flow<Leaves> {
        let object = match arguments.first().and_then(|(receiver, _)| receiver.first()) {
            Some(Leaf::Place(object)) if object.root != Root::Nowhere => object,
            _ => return Ok(self.undefined(result)?),
        };
        if self.is_unknown(object) {
            return Ok(self.unknown_value(result)?);
        }
        let solver = Solver::new(self.cx);
        let mut goal = solver.goal(object.ty, name, self.span);
        goal.trait_id = Some(trait_id);
        let (instance, _) = solver.select(goal).map_err(|error| match error.span == self.span {
            true => {
                error.help("write its `impl` out below a `kernels!(..)` that lists the kernels of the trait")
            }
            false => error,
        })?;
        self.call(&instance, arguments, result)
    }

    /// The result of an unknown object's method. No reference can stand for one, so that ends the check.
    fn unknown_value(&mut self, ty: Ty) -> Result<Leaves> {
        let layout = self.layout(ty)?;
        if layout.has_references() {
            let mut error = self.error("this call returns a reference into an object of unknown type");
            error.needs_linking = true;
            return Err(error);
        }
        self.value_of_words(vec![UNKNOWN; layout.words as usize], ty)
    }

    /// The length of the `DynList` whose items are at `items`.
    pub(super) fn item_count(&self, items: &Place) -> Result<Value> {
        Ok(match items.root {
            Root::Nowhere => Value::u32(0),
            _ if self.is_unknown(items) => UNKNOWN,
            _ => Value::u32(self.layout(items.ty)?.parts.len() as u32),
        })
    }

    /// Calls the closure `visit` with the item of a `DynList` at `index`, which is in range.
    pub(super) fn visit_item(
        &mut self,
        items: &Place,
        index: Value,
        visit: &Place,
        result: Ty,
    ) -> Flow<Leaves> {
        let references = if self.is_unknown(items) { unknown_object(items.ty) } else { self.read(items)? };
        self.visit_among(&references, 0, index, visit, result)
    }

    /// Finds the item by halving, so that the branches of a long list do not nest deeply. `items` start at `first`.
    fn visit_among(
        &mut self,
        items: &[Leaf],
        first: u32,
        index: Value,
        visit: &Place,
        result: Ty,
    ) -> Flow<Leaves> {
        let (low, high) = items.split_at(items.len() / 2);
        if low.is_empty() {
            return self.call_closure(visit, vec![high.to_vec()]);
        }
        let middle = first + low.len() as u32;
        let is_low = self.code.op(Op::Lt, &[index, Value::u32(middle)]);
        self.choose(
            is_low,
            result,
            |this| this.visit_among(low, first, index, visit, result),
            |this| this.visit_among(high, middle, index, visit, result),
        )
    }

    /// The types of the `Linkable` objects that `arguments` lead to.
    ///
    /// They tell recursion from nesting. When an object calls the same method of an object that it holds, the inner call
    /// leads to fewer objects, so such calls come to an end.
    pub(super) fn objects_in(&self, arguments: &[Leaves]) -> Result<Vec<Ty>> {
        let mut objects = Vec::new();
        let mut open = Vec::from_iter(arguments.iter().flatten().filter(|_| self.has_objects).cloned());
        while let Some(leaf) = open.pop() {
            let Leaf::Place(place) = leaf else { continue };
            objects.extend(self.cx.derives(place.ty, "Linkable").then_some(place.ty));
            let Root::Cells(cells) = self.narrow(&place)?.root else { continue };
            open.extend(cells.iter().filter_map(|cell| match cell {
                Cell::Fixed(leaf) | Cell::Holder(leaf) => Some(leaf.clone()),
                Cell::Slot(slot) => self.slots.holder(*slot).cloned(),
                Cell::Word(_) => None,
            }));
        }
        Ok(objects)
    }
}
