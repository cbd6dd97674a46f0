//! The types and global variables of the naga module.

use std::collections::HashMap;
use std::num::NonZeroU32;

use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, Scalar, Span, StorageAccess, TypeInner, VectorSize,
};

use super::layout::{STATUS_BINDING, UNIFORM_BINDING};
use super::subgroup::Lanes;
use super::texture::{self, TextureGlobals};
use super::{Binding, Host, Layout, Placement, Shader};
use crate::ir::{Access, CellType, MemoryId, MemoryKind, Stmt, Type};

pub(super) type Global = Handle<GlobalVariable>;

/// The naga module while it is written.
pub(super) struct Globals<'a> {
    pub shader: &'a Shader,
    pub layout: &'a Layout,
    pub out: naga::Module,
    /// The bindings of a launch. An embedded kernel has none, and has a host instead.
    launch: Option<Launch>,
    pub host: Option<&'a mut dyn Host>,
    /// The variable for each of the layout's bindings.
    pub bindings: Vec<Global>,
    /// The acceleration structure that each buffer of a ray query stands for.
    pub accelerators: HashMap<MemoryId, Global>,
    /// The variables of the texture that each such buffer stands for.
    pub textures: HashMap<MemoryId, TextureGlobals>,
    /// The array of each private or workgroup memory that is used.
    pub privates: Vec<Option<Global>>,
    /// The record of failed checks, if the kernel has checks.
    pub failure: Option<Failure>,
    /// The subgroup's built-in values, once a function has needed them.
    pub lanes: Option<Lanes>,
    /// The kinds of memory whose stores a barrier makes visible.
    pub barrier: naga::Barrier,
    /// The functions written so far.
    pub functions: Vec<Handle<naga::Function>>,
}

/// A thread's record of its checks. Each does `if !failed { site = this }; failed |= !holds`, which is one
/// select, since a GPU merges the `|` into the comparison that gave `holds`.
#[derive(Clone, Copy)]
pub(super) struct Failure {
    pub failed: Global,
    pub site: Global,
}

/// The bindings that every launch has.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub uniforms: Global,
    pub status: Global,
}

impl<'a> Globals<'a> {
    /// A new module with the bindings of `layout`.
    pub fn new(shader: &'a Shader, layout: &'a Layout) -> Self {
        let mut out = naga::Module::default();
        let words = array(&mut out, 4, Some(Layout::uniform_words(&shader.module) as u32));
        let read_only = AddressSpace::Storage { access: StorageAccess::LOAD };
        let space = if layout.uniforms_in_storage { read_only } else { AddressSpace::Uniform };
        let uniforms = variable(&mut out, "uniforms", words, space, Some(UNIFORM_BINDING));
        let status = storage(
            &mut out,
            "status",
            Binding { access: Access::Atomic, width: 1, cell: CellType::U32 },
            STATUS_BINDING,
        );
        let numbered = layout.bindings.iter().zip(Layout::FIRST_BUFFER..);
        // Across a fence, one workgroup reads what another has stored, so those buffers must bypass a core's cache.
        let mut statements = shader.module.functions.iter().flat_map(|function| &function.body);
        let is_coherent =
            shader.features.coherent_buffers && statements.any(|stmt| stmt.any(&|stmt| *stmt == Stmt::Fence));
        let bindings = Vec::from_iter(numbered.map(|(&binding, number)| {
            let placement = Some(Placement::Whole((number - Layout::FIRST_BUFFER) as usize));
            let own = layout.placements.iter().position(|&other| other == placement);
            let global = storage(
                &mut out,
                own.map_or("buffer", |memory| &shader.module.memories[memory].name),
                binding,
                number,
            );
            let decorations = &mut out.global_variables[global].memory_decorations;
            decorations
                .set(naga::MemoryDecorations::COHERENT, is_coherent && binding.access == Access::Shared);
            global
        }));
        let mut numbers = Layout::FIRST_BUFFER + layout.bindings.len() as u32..;
        let accelerators = HashMap::from_iter(shader.module.accelerators().into_iter().map(|memory| {
            let ty = intern(&mut out, TypeInner::AccelerationStructure { vertex_return: false });
            (
                memory,
                variable(
                    &mut out,
                    &shader.module.memories[memory.index()].name,
                    ty,
                    AddressSpace::Handle,
                    numbers.next(),
                ),
            )
        }));
        let textures = HashMap::from_iter(shader.module.textures().into_iter().map(|(memory, kind)| {
            (
                memory,
                texture::declare(&mut out, &shader.module.memories[memory.index()].name, kind, &mut numbers),
            )
        }));
        Self {
            launch: Some(Launch { uniforms, status }),
            bindings,
            accelerators,
            textures,
            ..Self::within(out, shader, layout)
        }
    }

    /// Adds to `out` the variables that need no binding.
    pub fn within(mut out: naga::Module, shader: &'a Shader, layout: &'a Layout) -> Self {
        let module = &shader.module;
        // naga zeroes every variable. As globals, private memories pay for that once a thread, not once a call.
        let privates = Vec::from_iter(module.memories.iter().zip(&shader.widths).map(|(memory, &width)| {
            let width = width?;
            let (ty, space) = match memory.kind {
                MemoryKind::Private { words } => (array(&mut out, width, Some(words)), AddressSpace::Private),
                MemoryKind::Workgroup { words, atomic: true } => {
                    (atomics(&mut out, CellType::U32, Some(words)), AddressSpace::WorkGroup)
                }
                MemoryKind::Workgroup { words, .. } => {
                    (array(&mut out, width, Some(words)), AddressSpace::WorkGroup)
                }
                MemoryKind::Buffer { .. } | MemoryKind::Constant(_) => return None,
            };
            Some(variable(&mut out, &memory.name, ty, space, None))
        }));
        let failure = shader.can_fail[module.entry.index()].then(|| {
            let [failed, site] = [("failed", Type::Bool), ("failed_site", Type::U32)].map(|(name, ty)| {
                let ty = intern(&mut out, TypeInner::Scalar(scalar(ty)));
                variable(&mut out, name, ty, AddressSpace::Private, None)
            });
            Failure { failed, site }
        });
        // Waiting for the stores to a buffer is slow, and needless if no thread can read them.
        let mut barrier = naga::Barrier::WORK_GROUP;
        barrier.set(naga::Barrier::STORAGE, shader.may_read_stores());
        let (bindings, accelerators, textures, functions) = Default::default();
        Self {
            shader,
            layout,
            out,
            launch: None,
            host: None,
            bindings,
            accelerators,
            textures,
            privates,
            failure,
            lanes: None,
            barrier,
            functions,
        }
    }

    pub fn launch(&self) -> Launch {
        self.launch.expect("an embedded kernel has no bindings")
    }

    /// Writes the first `count` functions.
    pub fn write_functions(&mut self, count: usize) {
        for function in &self.shader.module.functions[..count] {
            let written = super::function::write(self, function);
            self.functions.push(self.out.functions.append(written, Span::UNDEFINED));
        }
    }

    pub fn scalar(&mut self, ty: Type) -> Handle<naga::Type> {
        intern(&mut self.out, TypeInner::Scalar(scalar(ty)))
    }

    /// The type of `width` words: a `u32`, or a vector of them.
    pub fn words(&mut self, width: u32) -> Handle<naga::Type> {
        words(&mut self.out, width)
    }

    /// A struct with members of these types.
    pub fn tuple(&mut self, types: &[Type]) -> Handle<naga::Type> {
        let members = Vec::from_iter(types.iter().zip(0..).map(|(&ty, index)| naga::StructMember {
            name: None,
            ty: self.scalar(ty),
            binding: None,
            offset: 4 * index,
        }));
        intern(&mut self.out, TypeInner::Struct { span: 4 * members.len() as u32, members })
    }
}

pub(super) fn scalar(ty: Type) -> Scalar {
    match ty {
        Type::Bool => Scalar::BOOL,
        Type::U32 => Scalar::U32,
        Type::I32 => Scalar::I32,
        Type::F32 => Scalar::F32,
    }
}

pub(super) fn intern(out: &mut naga::Module, inner: TypeInner) -> Handle<naga::Type> {
    out.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED)
}

fn words(out: &mut naga::Module, width: u32) -> Handle<naga::Type> {
    let size = match width {
        1 => return intern(out, TypeInner::Scalar(Scalar::U32)),
        2 => VectorSize::Bi,
        3 => VectorSize::Tri,
        _ => VectorSize::Quad,
    };
    intern(out, TypeInner::Vector { size, scalar: Scalar::U32 })
}

/// An array of vectors of `width` words. It holds at least `length` words, or as many as are bound.
fn array(out: &mut naga::Module, width: u32, length: Option<u32>) -> Handle<naga::Type> {
    let base = words(out, width);
    array_of(out, base, width, length)
}

/// The scalar of a binding's atomics.
pub(super) fn cell_scalar(cell: CellType) -> Scalar {
    match cell {
        CellType::U32 | CellType::I32 => Scalar::U32,
        CellType::F32 => Scalar::F32,
        CellType::U64 | CellType::I64 => Scalar::U64,
    }
}

fn atomics(out: &mut naga::Module, cell: CellType, length: Option<u32>) -> Handle<naga::Type> {
    let base = intern(out, TypeInner::Atomic(cell_scalar(cell)));
    array_of(out, base, if cell.is_wide() { 2 } else { 1 }, length)
}

fn array_of(
    out: &mut naga::Module,
    base: Handle<naga::Type>,
    width: u32,
    length: Option<u32>,
) -> Handle<naga::Type> {
    let vectors = length.map(|length| NonZeroU32::new(length.div_ceil(width)).unwrap_or(NonZeroU32::MIN));
    let size = vectors.map_or(ArraySize::Dynamic, ArraySize::Constant);
    intern(out, TypeInner::Array { base, size, stride: 4 * width })
}

fn storage(out: &mut naga::Module, name: &str, binding: Binding, number: u32) -> Global {
    let ty = if binding.access == Access::Atomic {
        atomics(out, binding.cell, None)
    } else {
        array(out, binding.width, None)
    };
    let mut access = StorageAccess::LOAD;
    access.set(StorageAccess::STORE, binding.access != Access::Read);
    variable(out, name, ty, AddressSpace::Storage { access }, Some(number))
}

pub(super) fn variable(
    out: &mut naga::Module,
    name: &str,
    ty: Handle<naga::Type>,
    space: AddressSpace,
    binding: Option<u32>,
) -> Global {
    let variable = GlobalVariable {
        name: Some(name.to_owned()),
        space,
        binding: binding.map(|binding| naga::ResourceBinding { group: 0, binding }),
        ty,
        init: None,
        memory_decorations: naga::MemoryDecorations::empty(),
    };
    out.global_variables.append(variable, Span::UNDEFINED)
}
