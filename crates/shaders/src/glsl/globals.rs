//! Constants and global variables.

use std::collections::HashMap;

use naga::{AddressSpace, Expression, GlobalVariable, Handle, MemoryDecorations, StorageAccess};

use super::ast::{Declaration, Declarator, Qualifiers};
use super::expression::{Index, Operand, Place, Value};
use super::layout::{Form, Layout};
use super::textures::storage_format;
use super::types::{Member, Ty};
use super::{Lowerer, Symbol};
use crate::error::Result;

#[derive(Clone)]
pub(super) struct Global {
    pub handle: Handle<GlobalVariable>,
    ty: Ty,
    form: Form,
    path: Option<String>,
    is_writable: bool,
    /// Set if the name stands for this member of a block.
    member: Option<u32>,
    pub sampler: Option<Handle<GlobalVariable>>,
}

impl<'a> Lowerer<'a> {
    pub(super) fn global(&mut self, global: Global) -> Operand {
        let Global { handle, ty, form, path, is_writable, member, sampler } = global;
        let pointer = self.body.expr(Expression::GlobalVariable(handle));
        if ty.is_opaque() {
            let sampler = sampler.map(|sampler| self.body.expr(Expression::GlobalVariable(sampler)));
            return Operand::Value(Value { ty, expr: pointer, sampler });
        }
        let whole = Place { ty, pointer, form, swizzle: None, path, is_writable };
        Operand::Place(
            member
                .map_or_else(|| whole.clone(), |position| self.part_of_place(&whole, Index::Fixed(position))),
        )
    }

    /// Refuses a layout qualifier that is not among the `known` ones, since it might change the result.
    pub(super) fn check_layout(&self, qualifiers: &Qualifiers, known: &[&str]) -> Result<()> {
        match qualifiers
            .layout
            .iter()
            .find(|(name, ..)| !known.contains(&&**name) && storage_format(name).is_none())
        {
            Some((name, _, span)) => Err(self.source.error(*span, format!("`{name}` is not supported here"))),
            None => Ok(()),
        }
    }

    pub(super) fn global_variables(
        &mut self,
        Declaration { qualifiers, ty: type_name, declarators }: &'a Declaration,
    ) -> Result<()> {
        let base = self.resolve(type_name)?;
        for declarator @ Declarator { name, span, lengths, init } in declarators {
            self.body.span = *span;
            // A built-in variable may be declared again, to give it qualifiers.
            if name.starts_with("gl_") {
                self.check_layout(qualifiers, &[])?;
                continue;
            }
            let ty = self.with_lengths(base.clone(), lengths)?;
            let storage = ["uniform", "buffer", "shared", "in", "out", "attribute", "varying"]
                .into_iter()
                .find(|word| qualifiers.has(word));
            let symbol = match (storage, init) {
                (None, _) => self.private(qualifiers, ty, declarator)?,
                (Some(word), Some(_)) => {
                    return Err(
                        self.error(format!("a variable that is `{word}` cannot have an initial value"))
                    );
                }
                (Some("buffer"), _) => {
                    return Err(self.error("a buffer must be a block, with its members in braces"));
                }
                (Some("shared"), _) => Symbol::Global(self.variable(
                    name,
                    &ty,
                    AddressSpace::WorkGroup,
                    Layout::Natural,
                    Some(name),
                )?),
                (Some("uniform"), _) if ty.is_opaque() => {
                    Symbol::Global(self.opaque(qualifiers, ty, name, type_name.name.contains("image"))?)
                }
                (Some("uniform"), _) => {
                    self.loose_uniform(qualifiers, Member { name: name.clone(), ty, offset: None })?;
                    continue;
                }
                _ => Symbol::Global(self.varying(qualifiers, &ty, name, None)?),
            };
            self.body.span = *span;
            self.define(name, symbol)?;
        }
        Ok(())
    }

    /// A constant, a specialisation constant, or a variable of each thread.
    fn private(&mut self, qualifiers: &Qualifiers, mut ty: Ty, declarator: &'a Declarator) -> Result<Symbol> {
        self.check_layout(qualifiers, &["constant_id"])?;
        let (name, span, mut folded) = (Some(declarator.name.to_string()), declarator.span, None);
        // An initial value that fails here may use a loose uniform. Any other error is found when it runs.
        if let Some(Ok((_, value))) =
            declarator.init.as_ref().map(|init| self.nested(|this| this.initialiser(&ty, init)))
        {
            (folded, ty) = (self.fold(value.expr, &mut HashMap::new()), value.ty);
        } else if let (Some(init), true) =
            (&declarator.init, qualifiers.has("const") || matches!(ty, Ty::Array(_, None)))
        {
            self.initialiser(&ty, init)?;
        }
        self.body.span = span;
        let handle = self.plain(&ty)?;
        let mut id = self.layout_value(qualifiers, "constant_id")?.map(u16::try_from);
        if id
            .take_if(|id| id.is_ok_and(|id| self.known.as_ref().is_some_and(|uses| uses.fixed.contains(&id))))
            .is_some()
        {
            self.out.notes.push(format!(
                "`{}` must be known at compile time, so it keeps its default",
                declarator.name
            ));
        }
        let expression = match (folded, id) {
            (Some(_), Some(Ok(id))) => {
                let declared = naga::Override { name, id: Some(id), ty: handle, init: folded };
                Expression::Override(self.out.module.overrides.append(declared, span))
            }
            (_, Some(_)) => {
                return Err(
                    self.error("a specialisation constant needs a constant value, and an id below 65536")
                );
            }
            (Some(init), None) if qualifiers.has("const") => Expression::Constant(
                self.out.module.constants.append(naga::Constant { name, ty: handle, init }, span),
            ),
            _ => {
                let global =
                    self.variable(&declarator.name, &ty, AddressSpace::Private, Layout::Natural, None)?;
                self.out.module.global_variables[global.handle].init = folded;
                self.deferred.extend(
                    declarator.init.as_ref().filter(|_| folded.is_none()).map(|init| (global.clone(), init)),
                );
                return Ok(Symbol::Global(Global { is_writable: !qualifiers.has("const"), ..global }));
            }
        };
        Ok(Symbol::Constant(ty, expression))
    }

    /// Declares a global variable. `path` is given for one that a host or other threads see.
    pub(super) fn variable(
        &mut self,
        name: &str,
        ty: &Ty,
        space: AddressSpace,
        layout: Layout,
        path: Option<&str>,
    ) -> Result<Global> {
        let stored = self.stored(ty, layout, path)?;
        let name = Some(name.to_owned()).filter(|name| !name.is_empty());
        let variable = GlobalVariable {
            name,
            space,
            binding: None,
            ty: stored.handle,
            init: None,
            memory_decorations: MemoryDecorations::empty(),
        };
        Ok(Global {
            handle: self.out.module.global_variables.append(variable, self.body.span),
            ty: ty.clone(),
            form: stored.form,
            path: path.map(str::to_owned),
            is_writable: space.access().contains(StorageAccess::STORE),
            member: None,
            sampler: None,
        })
    }

    pub(super) fn interface_block(
        &mut self,
        Declaration { qualifiers, ty: block, declarators }: &Declaration,
    ) -> Result<()> {
        let (declarations, instance) = (block.members.as_deref().unwrap_or_default(), declarators.first());
        if *block.name == *"gl_PerVertex" {
            self.out.declared.has_per_vertex = true;
            return Ok(());
        }
        let is_varying = ["in", "out", "varying"].iter().any(|word| qualifiers.has(word));
        let members =
            self.members(declarations, if is_varying { &["location"] } else { &["offset", "column_major"] })?;
        self.body.span = block.span;
        if instance.is_some_and(|instance| !instance.lengths.is_empty()) {
            return Err(self.error("arrays of blocks are not supported"));
        }
        let name = instance.map_or("", |instance| &instance.name);
        if self.keeps_declarations() && qualifiers.has("push_constant") && instance.is_none() {
            self.note_push_constants();
            let uniform = Qualifiers { words: vec!["uniform".into()], layout: Vec::new() };
            return members.into_iter().try_for_each(|member| self.loose_uniform(&uniform, member));
        }
        let ty = self.structure(&self.block_type_name(qualifiers, block), members.clone())?;
        let global = if is_varying {
            self.varying(qualifiers, &ty, name, Some(block))?
        } else {
            self.resource(qualifiers, &ty, name, block)?
        };
        match instance {
            Some(instance) => self.define(&instance.name, Symbol::Global(global)),
            None => members
                .iter()
                .zip(0..)
                .try_for_each(|(member, position)| self.define_member(&global, member, position)),
        }
    }

    pub(super) fn define_member(&mut self, block: &Global, member: &Member, position: u32) -> Result<()> {
        self.define(&member.name, Symbol::Global(Global { member: Some(position), ..block.clone() }))
    }

    /// Appends a function that gives the deferred variables their initial values, if there are any.
    pub(super) fn initialisers(&mut self) -> Result<Option<Handle<naga::Function>>> {
        let deferred = std::mem::take(&mut self.deferred);
        let write = |this: &mut Self| {
            deferred.iter().try_for_each(|(global, init)| {
                let value = this.initialiser(&global.ty, init)?.expr;
                let name = this.out.module.global_variables[global.handle].name.as_deref();
                this.make_precise(name.is_some_and(|name| this.marked.precise.contains(name)));
                let pointer = this.body.expr(Expression::GlobalVariable(global.handle));
                this.body.store(pointer, value);
                Ok(())
            })
        };
        (!deferred.is_empty())
            .then(|| self.write_function("initialise_globals", &Ty::Void, write))
            .transpose()
    }
}

impl Global {
    pub fn read_only(self) -> Self {
        Self { is_writable: false, ..self }
    }
}
