//! Results of the form `impl Trait`.
//!
//! A caller sees such a type as it would a generic parameter, by its bounds alone. What the parameter stands for is
//! found by checking the function's body, once the call's generic arguments are known.

use super::resolve::Signature;
use super::solver::{Pending, Solver};
use crate::rust::context::Instance;
use crate::rust::error::Result;
use crate::rust::types::Ty;

impl Solver<'_> {
    /// Resolves the result of a signature whose scope is complete, for the function's own body or else for a caller.
    pub(super) fn result(&mut self, signature: &mut Signature, is_inside: bool) -> Result<Ty> {
        let item = &self.cx.program.items[signature.instance.member.item.0];
        if item.opaque.parameters.is_empty() {
            return self.ty(&item.result, &signature.scope);
        }
        let hidden = item.opaque.parameters.iter().map(|_| self.cx.types.unknown());
        let hidden = Vec::from_iter(hidden.map(|ty| if is_inside { ty } else { self.new_parameter(ty) }));
        self.declare(&item.opaque, &hidden, &mut signature.scope)?;
        let bounds = self.bounds(&item.opaque, &signature.scope, !is_inside)?;
        self.pending.extend(bounds.into_iter().map(Pending::Bound));
        let result = self.ty(&item.result, &signature.scope)?;
        if !is_inside {
            self.pending.push(Pending::Opaque { instance: signature.instance.clone(), result });
        }
        Ok(result)
    }

    /// Unifies `result` with what the body of `instance` gives. It returns false while the instance is not known.
    pub(super) fn reveal(&mut self, instance: &Instance, result: Ty) -> Result<bool> {
        let Some(instance) = self.cx.decided(instance) else { return Ok(false) };
        let span = self.cx.program.items[instance.member.item.0].span;
        let actual = self.cx.types.canonical(self.cx.body(&instance)?.result);
        self.unify(actual, result, span).map(|()| true)
    }

    /// Gives one literal that holds up an opaque result its default type, and returns whether there was one.
    pub(super) fn default_for_opaque(&mut self) -> bool {
        let types = &self.cx.types;
        let mut generics = self.pending.iter().flat_map(|constraint| match constraint {
            Pending::Opaque { instance, .. } => &instance.generics[..],
            _ => &[],
        });
        let literal = generics.find_map(|&ty| types.find(ty, &|part| types.is_unknown_number(part)));
        literal.is_some_and(|literal| types.unify(literal, types.canonical(literal)))
    }
}
