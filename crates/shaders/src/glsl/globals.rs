//! Constants, global variables, and the resources that a host binds.

use std::collections::{HashMap, HashSet};

use naga::{
    AddressSpace, Expression, GlobalVariable, Handle, ImageClass, MemoryDecorations, ResourceBinding, Span,
    StorageAccess,
};

use super::ast::{self, Declaration, Declarator, Name, Qualifiers};
use super::expression::{Index, Operand, Place, Value};
use super::layout::{Form, Layout};
use super::textures::storage_format;
use super::types::{Image, Member, Ty};
use super::{Lowerer, Symbol};
use crate::error::Result;
use crate::output::describe;

/// The block that holds the uniforms which are declared outside any.
const LOOSE_BLOCK: &str = "LooseUniforms";

#[derive(Clone)]
pub(super) struct Global {
    pub handle: Handle<GlobalVariable>,
    ty: Ty,
    form: Form,
    path: Option<String>,
    is_writable: bool,
    /// Set if the name stands for this member of a block.
    member: Option<u32>,
    sampler: Option<Handle<GlobalVariable>>,
}

/// What is settled once all declarations are known.
#[derive(Default)]
pub(super) struct Resources<'a> {
    loose: Vec<(Member, Span)>,
    /// Each resource, its name, and its group and binding as they are declared.
    wanted: Vec<(Handle<GlobalVariable>, Name, u32, Option<u32>)>,
    /// The sampler and the texture of each combined one.
    combined: Vec<[Handle<GlobalVariable>; 2]>,
    /// The variables whose initial values are computed at run time.
    pub deferred: Vec<(Global, &'a ast::Expr)>,
    /// From `layout(std430) uniform;` and `layout(std140) buffer;`.
    default_layouts: [Option<Layout>; 2],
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
            Some((name, _, span)) if **name == *"local_size_variable" => Err(self.source.advise(
                *span,
                "a workgroup must have a fixed size",
                "write `local_size_x = 64`",
            )),
            Some((name, _, span)) => Err(self.source.error(*span, format!("`{name}` is not supported here"))),
            None => Ok(()),
        }
    }

    pub(super) fn defaults(&mut self, qualifiers: &Qualifiers) -> Result<()> {
        if qualifiers.has("uniform") || qualifiers.has("buffer") {
            self.check_layout(qualifiers, &["std140", "std430", "column_major"])?;
            let default = &mut self.resources.default_layouts[usize::from(qualifiers.has("buffer"))];
            *default = declared_layout(qualifiers).or(*default);
            return Ok(());
        }
        self.stage_defaults(qualifiers)
    }

    pub(super) fn global_variables(
        &mut self,
        Declaration { qualifiers, ty: type_name, declarators }: &'a Declaration,
    ) -> Result<()> {
        let base = self.resolve(type_name)?;
        for declarator @ Declarator { name, span, lengths, init } in declarators {
            self.body.span = *span;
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
                    self.check_layout(qualifiers, &["location"])?;
                    self.resources.loose.push((Member { name: name.clone(), ty, offset: None }, *span));
                    continue;
                }
                _ => Symbol::Global(self.varying(qualifiers, &ty, name, &[])?),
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
                self.resources.deferred.extend(
                    declarator.init.as_ref().filter(|_| folded.is_none()).map(|init| (global.clone(), init)),
                );
                return Ok(Symbol::Global(Global { is_writable: !qualifiers.has("const"), ..global }));
            }
        };
        Ok(Symbol::Constant(ty, expression))
    }

    /// `path` is given for what a host or other threads see.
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

    fn opaque(
        &mut self,
        qualifiers: &Qualifiers,
        mut ty: Ty,
        name: &Name,
        is_storage: bool,
    ) -> Result<Global> {
        self.check_layout(qualifiers, &["set", "binding", "location"])?;
        if let (Ty::Image(Image { class, .. }), true) = (&mut ty, is_storage) {
            let format = qualifiers.layout.iter().find_map(|(name, ..)| storage_format(name));
            let format =
                format.ok_or_else(|| self.error("an image needs a format, such as `layout(rgba32f)`"))?;
            let mut access = StorageAccess::empty();
            access.set(StorageAccess::LOAD, !qualifiers.has("writeonly"));
            access.set(StorageAccess::STORE, !qualifiers.has("readonly"));
            *class = ImageClass::Storage { format, access };
        }
        let mut global = self.variable(name, &ty, AddressSpace::Handle, Layout::Natural, None)?;
        let group = self.want_binding(&global, name, qualifiers)?;
        if let Some(sampler) = ty.sampler() {
            let sampler = self
                .variable(&format!("{name}_sampler"), &sampler, AddressSpace::Handle, Layout::Natural, None)?
                .handle;
            self.resources.wanted.push((sampler, "".into(), group, None));
            self.resources.combined.push([sampler, global.handle]);
            global.sampler = Some(sampler);
        }
        Ok(global)
    }

    /// Returns the group.
    fn want_binding(&mut self, global: &Global, name: &Name, qualifiers: &Qualifiers) -> Result<u32> {
        let (group, binding) =
            (self.layout_value(qualifiers, "set")?.unwrap_or(0), self.layout_value(qualifiers, "binding")?);
        self.resources.wanted.push((global.handle, name.clone(), group, binding));
        Ok(group)
    }

    pub(super) fn interface_block(
        &mut self,
        Declaration { qualifiers, ty: block, declarators }: &Declaration,
    ) -> Result<()> {
        let (declarations, instance) = (block.members.as_deref().unwrap_or_default(), declarators.first());
        if *block.name == *"gl_PerVertex" {
            return Ok(());
        }
        let is_varying = qualifiers.has("in") || qualifiers.has("out");
        let members =
            self.members(declarations, if is_varying { &["location"] } else { &["offset", "column_major"] })?;
        self.body.span = block.span;
        if instance.is_some_and(|instance| !instance.lengths.is_empty()) {
            return Err(self.error("arrays of blocks are not supported"));
        }
        let (ty, name) =
            (self.structure(&block.name, members.clone())?, instance.map_or("", |instance| &instance.name));
        let global = if is_varying {
            self.varying(qualifiers, &ty, name, declarations)?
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

    fn define_member(&mut self, block: &Global, member: &Member, position: u32) -> Result<()> {
        self.define(&member.name, Symbol::Global(Global { member: Some(position), ..block.clone() }))
    }

    fn resource(
        &mut self,
        qualifiers: &Qualifiers,
        ty: &Ty,
        name: &str,
        block: &ast::TypeName,
    ) -> Result<Global> {
        self.check_layout(
            qualifiers,
            &["set", "binding", "std140", "std430", "push_constant", "column_major"],
        )?;
        let [uniforms, buffers] = self.resources.default_layouts;
        let mut access = StorageAccess::LOAD;
        access.set(StorageAccess::STORE, !qualifiers.has("readonly"));
        let (space, default) = match (qualifiers.has("buffer"), qualifiers.has("push_constant")) {
            (true, _) => (AddressSpace::Storage { access }, buffers.unwrap_or(Layout::Std430)),
            (false, true) => (AddressSpace::Immediate, Layout::Std430),
            (false, false) => (AddressSpace::Uniform, uniforms.unwrap_or(Layout::Std140)),
        };
        let global = self.variable(
            name,
            ty,
            space,
            declared_layout(qualifiers).unwrap_or(default),
            Some(&block.name),
        )?;
        let members = block.members.iter().flatten().map(|member| &member.qualifiers);
        let has = |word| members.clone().chain([qualifiers]).any(|qualifiers| qualifiers.has(word));
        let decorations = &mut self.out.module.global_variables[global.handle].memory_decorations;
        decorations.set(MemoryDecorations::COHERENT, has("coherent"));
        decorations.set(MemoryDecorations::VOLATILE, has("volatile"));
        if space != AddressSpace::Immediate {
            self.want_binding(&global, &block.name, qualifiers)?;
        }
        Ok(global)
    }

    /// Gathers the loose uniforms in a block, and gives every resource a binding of its own.
    pub(super) fn finish_resources(&mut self) -> Result<()> {
        let loose = std::mem::take(&mut self.resources.loose);
        if let Some(&(_, span)) = loose.first() {
            self.body.span = span;
            let ty = self
                .structure(&LOOSE_BLOCK.into(), loose.iter().map(|(member, _)| member.clone()).collect())?;
            let block = self.variable("", &ty, AddressSpace::Uniform, Layout::Std140, Some(LOOSE_BLOCK))?;
            self.resources.wanted.push((block.handle, LOOSE_BLOCK.into(), 0, None));
            for ((member, span), position) in loose.iter().zip(0..) {
                self.body.span = *span;
                self.define_member(&block, member, position)?;
            }
            self.out
                .notes
                .push(format!("the uniforms outside any block now form the std140 block `{LOOSE_BLOCK}`"));
        }

        // OpenGL numbers each kind of resource apart. Where numbers collide, a storage buffer keeps its own.
        let (mut wanted, globals) =
            (std::mem::take(&mut self.resources.wanted), &mut self.out.module.global_variables);
        wanted.sort_by_key(|&(global, ..)| !matches!(globals[global].space, AddressSpace::Storage { .. }));
        let (mut next, mut taken) = (HashMap::new(), HashSet::new());
        for &(_, _, group, binding) in &wanted {
            let free = next.entry(group).or_insert(0);
            *free = binding.map_or(0, |binding: u32| binding.saturating_add(1)).max(*free);
        }
        for (global, name, group, declared) in wanted {
            let mut binding = ResourceBinding { group, binding: declared.unwrap_or(0) };
            if declared.is_none() || !taken.insert(binding) {
                let (free, original) = (next.entry(group).or_insert(0), binding);
                binding.binding = std::mem::replace(free, free.saturating_add(1));
                match declared {
                    Some(_) => self.out.moved.push((binding, original)),
                    None if name.is_empty() => {}
                    None => self
                        .out
                        .notes
                        .push(format!("`{name}` had no binding, and is now at {}", describe(&binding))),
                }
            }
            globals[global].binding = Some(binding);
        }
        let combined = self
            .resources
            .combined
            .iter()
            .filter_map(|pair| globals[pair[0]].binding.zip(globals[pair[1]].binding));
        self.out.combined.extend(combined);
        Ok(())
    }

    /// Appends a function that gives the deferred variables their initial values, if there are any.
    pub(super) fn initialisers(&mut self) -> Result<Option<Handle<naga::Function>>> {
        let deferred = std::mem::take(&mut self.resources.deferred);
        let write = |this: &mut Self| {
            deferred.iter().try_for_each(|(global, init)| {
                let value = this.initialiser(&global.ty, init)?.expr;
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

fn declared_layout(qualifiers: &Qualifiers) -> Option<Layout> {
    [("std140", Layout::Std140), ("std430", Layout::Std430)]
        .into_iter()
        .find(|(name, _)| qualifiers.has(name))
        .map(|(_, layout)| layout)
}
