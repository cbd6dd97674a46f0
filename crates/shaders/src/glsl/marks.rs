//! What must be known of a name before its first use, such as `precise` and `invariant`, which a shader may give to a
//! variable after it has declared it.
//!
//! GLSL makes precise the operations that lead to a precise variable within one function. Here every operation of a
//! function is precise if that function names such a variable, which forbids more optimisation and so is as correct.

use std::collections::HashSet;

use super::Lowerer;
use super::ast::{Declaration, Item, Name, Qualifiers};

/// The names that need special treatment wherever they are used.
#[derive(Clone, Default)]
pub(super) struct Marked {
    pub precise: HashSet<Name>,
    invariant: HashSet<Name>,
    /// Whether every output is invariant.
    is_all_invariant: bool,
    /// The built-in values that every function takes before its own parameters. WGSL allows a barrier to depend on
    /// those that a workgroup shares, but not once they have been in a global variable.
    pub passed: Vec<Name>,
}

impl Marked {
    pub fn new(items: &[Item], is_all_invariant: bool) -> Self {
        let mut marked = Self { is_all_invariant, ..Self::default() };
        for item in items {
            match item {
                Item::Variables(Declaration { qualifiers, ty, declarators })
                | Item::Block(Declaration { qualifiers, ty, declarators }) => {
                    declarators.iter().for_each(|declarator| marked.add(qualifiers, &declarator.name));
                    for (own, name) in ty.each_member() {
                        [own, qualifiers].into_iter().for_each(|qualifiers| marked.add(qualifiers, name));
                    }
                }
                Item::Requalified(qualifiers, names) => {
                    names.iter().for_each(|name| marked.add(qualifiers, name))
                }
                Item::Function(function) if function.is_precise => {
                    marked.precise.extend([function.name.clone()])
                }
                Item::Function(_) | Item::Defaults(_) => {}
            }
        }
        marked
    }

    pub fn add(&mut self, qualifiers: &Qualifiers, name: &Name) {
        self.precise.extend(qualifiers.has("precise").then(|| name.clone()));
        self.invariant.extend(qualifiers.has("invariant").then(|| name.clone()));
    }

    pub fn is_invariant(&self, output: &str) -> bool {
        self.is_all_invariant || self.invariant.contains(output)
    }
}

impl Lowerer<'_> {
    /// Makes the current function precise, if what is being lowered `is_precise`.
    pub(super) fn make_precise(&mut self, is_precise: bool) {
        self.precise = self.precise.or(is_precise.then_some(self.body.span));
    }
}
