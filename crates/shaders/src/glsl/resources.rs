//! The resources that a host binds: blocks, textures, images, and the uniforms outside any block.

use std::collections::{HashMap, HashSet};

use naga::{
    AddressSpace, GlobalVariable, Handle, ImageClass, MemoryDecorations, ResourceBinding, Span, StorageAccess,
};

use super::ast::{Name, Qualifiers, TypeName};
use super::globals::Global;
use super::layout::Layout;
use super::textures::storage_format;
use super::types::{Image, Member, Ty};
use super::{Lowerer, Symbol};
use crate::Format;
use crate::error::Result;
use crate::output::describe;

/// The block that holds the uniforms which are declared outside any.
pub(crate) const LOOSE_BLOCK: &str = "LooseUniforms";

/// A resource, with its group and binding as they are declared.
struct Wanted {
    global: Handle<GlobalVariable>,
    name: String,
    group: u32,
    binding: Option<u32>,
}

/// What is settled once all declarations are known.
#[derive(Default)]
pub(super) struct Resources {
    loose: Vec<(Member, Span)>,
    wanted: Vec<Wanted>,
    /// The sampler and the texture of each combined one.
    combined: Vec<[Handle<GlobalVariable>; 2]>,
    shared_images: Vec<(Handle<GlobalVariable>, MemoryDecorations)>,
    /// The defaults that `layout(std430) uniform;` and `layout(std140) buffer;` set.
    default_layouts: [Option<Layout>; 2],
}

impl Lowerer<'_> {
    pub(super) fn defaults(&mut self, qualifiers: &Qualifiers) -> Result<()> {
        if qualifiers.has("uniform") || qualifiers.has("buffer") {
            self.check_layout(qualifiers, &["std140", "std430", "column_major"])?;
            self.resources.default_layouts[usize::from(qualifiers.has("buffer"))] =
                Some(self.layout_of(qualifiers));
            return Ok(());
        }
        self.stage_defaults(qualifiers)
    }

    /// The layout of a block.
    pub(super) fn layout_of(&self, qualifiers: &Qualifiers) -> Layout {
        let [uniforms, buffers] = self.resources.default_layouts;
        match () {
            () if qualifiers.has("std140") => Layout::Std140,
            () if qualifiers.has("std430") || qualifiers.has("push_constant") => Layout::Std430,
            () if qualifiers.has("buffer") => buffers.unwrap_or(Layout::Std430),
            () => uniforms.unwrap_or(Layout::Std140),
        }
    }

    pub(super) fn loose_uniform(&mut self, qualifiers: &Qualifiers, member: Member) -> Result<()> {
        self.check_layout(qualifiers, &["location"])?;
        if !self.keeps_declarations() {
            self.resources.loose.push((member, self.body.span));
            return Ok(());
        }
        let global = self.plain_uniform(qualifiers, &member.ty, &member.name)?;
        self.define(&member.name, Symbol::Global(global))
    }

    /// A uniform outside any block, for output in GLSL.
    fn plain_uniform(&mut self, qualifiers: &Qualifiers, ty: &Ty, name: &str) -> Result<Global> {
        let global = self.variable(name, ty, AddressSpace::Private, Layout::Natural, None)?;
        self.keep_declaration(&global, qualifiers, None).map(|()| global.read_only())
    }

    pub(super) fn note_push_constants(&mut self) {
        self.out.notes.push("OpenGL has no push constants, so they are now plain uniforms".to_owned());
    }

    /// A texture, a sampler, both combined, or an image if it `is_storage`.
    pub(super) fn opaque(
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
        let decorations = decorations(|word| qualifiers.has(word));
        if !decorations.is_empty() {
            if matches!(self.target.format, Some(Format::Wgsl | Format::Msl | Format::Hlsl)) {
                return Err(
                    self.cannot_keep("`coherent` or `volatile` for an image", "SPIR-V and GLSL have them")
                );
            }
            self.resources.shared_images.push((global.handle, decorations));
        }
        let group = self.want_binding(&global, name, qualifiers)?;
        if let Some(sampler) = ty.sampler() {
            let name = format!("{name}_sampler");
            let sampler = self.variable(&name, &sampler, AddressSpace::Handle, Layout::Natural, None)?.handle;
            self.resources.wanted.push(Wanted { global: sampler, name, group, binding: None });
            self.resources.combined.push([sampler, global.handle]);
            global.sampler = Some(sampler);
        }
        if self.keeps_declarations() && !matches!(ty, Ty::Sampler { .. }) {
            self.keep_declaration(&global, qualifiers, None)?;
        }
        Ok(global)
    }

    /// Records that a resource needs a binding, and returns its group.
    fn want_binding(&mut self, global: &Global, name: &str, qualifiers: &Qualifiers) -> Result<u32> {
        let (group, binding) =
            (self.layout_value(qualifiers, "set")?.unwrap_or(0), self.layout_value(qualifiers, "binding")?);
        self.resources.wanted.push(Wanted { global: global.handle, name: name.to_owned(), group, binding });
        Ok(group)
    }

    /// A block of uniforms or push constants, or a buffer.
    pub(super) fn resource(
        &mut self,
        qualifiers: &Qualifiers,
        ty: &Ty,
        name: &str,
        block: &TypeName,
    ) -> Result<Global> {
        self.check_layout(
            qualifiers,
            &["set", "binding", "std140", "std430", "push_constant", "column_major"],
        )?;
        let members = block.each_member().map(|(qualifiers, _)| qualifiers);
        let mut access = StorageAccess::LOAD;
        let is_read_only = qualifiers.has("readonly") || members.clone().all(|member| member.has("readonly"));
        access.set(StorageAccess::STORE, !is_read_only);
        let (layout, is_kept) = (self.layout_of(qualifiers), self.keeps_declarations());
        let (space, layout) = match (qualifiers.has("buffer"), qualifiers.has("push_constant")) {
            (true, _) => (AddressSpace::Storage { access }, if is_kept { Layout::Declared } else { layout }),
            (_, true) if is_kept => {
                self.note_push_constants();
                return self.plain_uniform(qualifiers, ty, name);
            }
            (_, true) => (AddressSpace::Immediate, layout),
            _ if is_kept && layout == Layout::Std430 => {
                return Err(self.cannot_keep("std430 for a block of uniforms", "use std140, or a buffer"));
            }
            _ if is_kept => (AddressSpace::Private, Layout::Natural),
            _ => (AddressSpace::Uniform, layout),
        };
        let path = Some(&*block.name).filter(|_| layout != Layout::Natural);
        let global = self.variable(name, ty, space, layout, path)?;
        self.out.module.global_variables[global.handle].memory_decorations =
            decorations(|word| members.clone().chain([qualifiers]).any(|qualifiers| qualifiers.has(word)));
        if matches!(space, AddressSpace::Storage { .. } | AddressSpace::Uniform) {
            self.want_binding(&global, &block.name, qualifiers)?;
        }
        if is_kept {
            self.keep_declaration(&global, qualifiers, Some(block))?;
        }
        Ok(if space == AddressSpace::Private { global.read_only() } else { global })
    }

    /// Gathers the loose uniforms in a block, and gives every resource a binding of its own.
    pub(super) fn finish_resources(&mut self) -> Result<()> {
        let loose = std::mem::take(&mut self.resources.loose);
        if let Some(&(_, span)) = loose.first() {
            self.body.span = span;
            let ty = self
                .structure(&LOOSE_BLOCK.into(), loose.iter().map(|(member, _)| member.clone()).collect())?;
            let block = self.variable("", &ty, AddressSpace::Uniform, Layout::Std140, Some(LOOSE_BLOCK))?;
            self.want_binding(&block, LOOSE_BLOCK, &Qualifiers::default())?;
            for ((member, span), position) in loose.iter().zip(0..) {
                self.body.span = *span;
                self.define_member(&block, member, position)?;
            }
            self.out
                .notes
                .push(format!("the uniforms outside any block now form the std140 block `{LOOSE_BLOCK}`"));
        }

        self.assign_bindings();
        let (Resources { combined, shared_images, .. }, out) = (&self.resources, &mut self.out);
        let binding = |global: Handle<GlobalVariable>| out.module.global_variables[global].binding;
        out.combined.extend(combined.iter().filter_map(|pair| binding(pair[0]).zip(binding(pair[1]))));
        out.shared_images
            .extend(shared_images.iter().filter_map(|&(image, how)| Some((binding(image)?, how))));
        Ok(())
    }

    /// OpenGL numbers each kind of resource apart. Where numbers collide, a storage buffer keeps its own.
    fn assign_bindings(&mut self) {
        let (mut wanted, is_kept) = (std::mem::take(&mut self.resources.wanted), self.keeps_declarations());
        let globals = &mut self.out.module.global_variables;
        wanted.sort_by_key(|wanted| !matches!(globals[wanted.global].space, AddressSpace::Storage { .. }));
        // In Vulkan and WebGPU the stages of a pipeline share their bindings.
        let shares = matches!(self.target.format, Some(Format::SpirV | Format::Wgsl));
        let others = self.target.fragment.filter(|_| shares).map(|fragment| &fragment.resources);
        let own = wanted
            .iter()
            .filter_map(|&Wanted { group, binding, .. }| Some(ResourceBinding { group, binding: binding? }));
        let explicit = HashSet::<ResourceBinding>::from_iter(own);
        let (mut next, mut taken) = (HashMap::new(), HashSet::new());
        for &ResourceBinding { group, binding } in
            explicit.iter().chain(others.into_iter().flat_map(HashMap::values))
        {
            let free = next.entry(group).or_insert(0);
            *free = binding.saturating_add(1).max(*free);
        }

        let samplers = HashSet::<_>::from_iter(self.resources.combined.iter().map(|pair| pair[0]));
        for Wanted { global, name, group, binding } in wanted {
            let declared = binding.map(|binding| ResourceBinding { group, binding });
            // Each stage has its own loose uniforms.
            let shared = others
                .and_then(|others| others.get(&name).copied())
                .filter(|shared| name != LOOSE_BLOCK && shared.group == group && !explicit.contains(shared));
            let binding = declared.or(shared).filter(|&binding| taken.insert(binding)).unwrap_or_else(|| {
                let free = next.entry(group).or_insert(0);
                ResourceBinding { group, binding: std::mem::replace(free, free.saturating_add(1)) }
            });
            match declared {
                _ if is_kept || samplers.contains(&global) => {}
                Some(old) if old == binding => {}
                Some(old) => self.out.notes.push(format!(
                    "`{name}` shared the binding {}, and is now at {}",
                    describe(&old),
                    describe(&binding)
                )),
                None => self
                    .out
                    .notes
                    .push(format!("`{name}` had no binding, and is now at {}", describe(&binding))),
            }
            globals[global].binding = Some(binding);
            self.out.linkage.resources.insert(name, binding);
        }
    }
}

fn decorations(has: impl Fn(&str) -> bool) -> MemoryDecorations {
    let mut decorations = MemoryDecorations::empty();
    decorations.set(MemoryDecorations::COHERENT, has("coherent"));
    decorations.set(MemoryDecorations::VOLATILE, has("volatile"));
    decorations
}
