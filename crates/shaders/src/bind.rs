//! Gives each global variable of a shader that runs by itself a memory.
//!
//! A job is compiled for its inputs, so uniforms, overrides and the lengths of buffers are constants.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;

use naga::{AddressSpace, Expression, GlobalVariable, Handle, ResourceBinding, TypeInner};
use raywarp_compiler::ir::{Access, MemoryKind, Stmt, Type, Value};
use raywarp_kernel::Buffer;

use crate::Setting;
use crate::error::{Error, Result};
use crate::glsl::PADDING;
use crate::import::{Image, Importer, Kind, Root, Shape};
use crate::npy::Layout;
use crate::padding::check_padding;
use crate::unit::{Origin, Unit};

type Global = Handle<GlobalVariable>;

/// The largest uniform or push constant, in bytes.
const MAX_UNIFORM_BYTES: u32 = 1 << 20;

/// A buffer or an image that the user gives.
#[derive(Debug)]
pub(crate) struct Input {
    pub global: Global,
    pub layout: Layout,
    pub words: Buffer<u32>,
}

impl Unit {
    /// The names by which a user may call a variable. A GLSL block has its own, and perhaps an instance's. With no
    /// instance, it also goes by its members'.
    pub(crate) fn names(&self, global: &GlobalVariable) -> Vec<String> {
        let (ty, mut names) = (&self.module().types[global.ty], Vec::from_iter(global.name.clone()));
        if let (TypeInner::Struct { members, .. }, None) = (&ty.inner, &global.name) {
            names.extend(members.iter().rev().filter_map(|member| member.name.clone()));
        }
        names.extend(ty.name.clone().filter(|_| self.origin != Origin::Wgsl));
        if let Some(ResourceBinding { group, binding }) = global.binding {
            names.extend((group == 0).then(|| binding.to_string()));
            names.push(format!("{group}:{binding}"));
        }
        names
    }

    /// The buffer or image with this name or binding. Of two at one binding, it is the one that is `used`.
    pub(crate) fn buffer_named(&self, name: &str, used: &[Global]) -> Result<Global> {
        let globals = &self.module().global_variables;
        let buffers = || {
            globals.iter().filter(|(_, global)| {
                matches!(global.space, AddressSpace::Storage { .. } | AddressSpace::Uniform)
                    || matches!(self.module().types[global.ty].inner, TypeInner::Image { .. })
            })
        };
        let named = buffers().filter(|(_, global)| self.names(global).iter().any(|known| known == name));
        named.map(|(handle, _)| handle).min_by_key(|handle| !used.contains(handle)).ok_or_else(|| {
            let known = Vec::from_iter(buffers().map(|(_, global)| format!("`{}`", self.names(global)[0])));
            Error::Request(format!("{} has no buffer `{name}`, only: {}", self.source.path, known.join(", ")))
        })
    }

    /// The variables that the function at `node` uses, or those that it calls.
    pub(crate) fn used_globals(&self, node: usize) -> Vec<Global> {
        let reached = self.graph.reached_from([node]);
        let functions = (0..reached.len()).filter(|&node| reached[node]).map(|node| self.function(node).0);
        let mut used = Vec::from_iter(functions.flat_map(|function| function.expressions.iter()).filter_map(
            |(_, expression)| {
                if let Expression::GlobalVariable(global) = *expression { Some(global) } else { None }
            },
        ));
        used.sort();
        used.dedup();
        used
    }
}

/// A uniform or push constant, or a member of one.
struct Field {
    /// The variable's position among the uniforms.
    uniform: usize,
    path: String,
    offset: u32,
    shape: Rc<Shape>,
}

impl Field {
    /// Appends the field and its members to `fields`.
    fn gather(self, fields: &mut Vec<Self>) {
        if let Kind::Struct(members) = &self.shape.kind {
            for member in members.iter().filter(|member| !member.name.starts_with(PADDING)) {
                let path = [&*self.path, &member.name].join(".").trim_start_matches('.').to_owned();
                Self { path, offset: self.offset + member.host_offset, shape: member.shape.clone(), ..self }
                    .gather(fields);
            }
        }
        fields.push(self);
    }
}

/// The offset and type of each scalar that is not padding.
pub(crate) fn scalars(shape: &Rc<Shape>, start: u32) -> Vec<(u32, Type)> {
    let is_padding = |index: &u32| matches!(&shape.kind, Kind::Struct(members) if members[*index as usize].name.starts_with(PADDING));
    if let Kind::Scalar(ty) | Kind::Atomic(ty) = shape.kind {
        return vec![(start, ty)];
    }
    let parts = (0..shape.count().unwrap_or(0))
        .filter(|index| !is_padding(index))
        .map(|index| shape.part(index, true));
    parts.flat_map(|(part, offset)| scalars(part, start + offset)).collect()
}

impl Importer<'_> {
    /// Takes the settings that name overrides, and returns the others.
    pub(crate) fn set_overrides<'s>(&mut self, settings: &'s [Setting]) -> Result<Vec<&'s Setting>> {
        let mut others = Vec::new();
        for setting in settings {
            match setting.as_override(self.shader.module())? {
                Some((handle, ty, bits)) => drop(self.overrides.insert(handle, Value::Const(ty, bits))),
                None => others.push(setting),
            }
        }
        Ok(others)
    }

    /// Makes `inputs` the module's first memories, in order. The other storage buffers and images are missing. The
    /// settings that are for textures are taken out of `settings`.
    pub(crate) fn bind_inputs(&mut self, inputs: &mut [Input], settings: &mut Vec<&Setting>) -> Result<()> {
        let (shader, module) = (self.shader, self.shader.module());
        for (handle, global) in module.global_variables.iter() {
            let (what, zeros) = match (global.space, &module.types[global.ty].inner) {
                (AddressSpace::Storage { .. }, _) => ("buffer", "WORDS"),
                (_, TypeInner::Image { .. } | TypeInner::Sampler { .. }) => ("image", "WIDTHxHEIGHT"),
                _ => continue,
            };
            let name = shader.names(global).into_iter().next().unwrap_or_default();
            let help = format!("give it with --buffer {name}=FILE.npy or --buffer {name}=zeros:{zeros}");
            self.bind(handle, Root::Missing { message: format!("there is no {what} for `{name}`"), help });
        }
        let mut given = HashSet::new();
        for Input { global: handle, layout, words } in inputs {
            let (global, names) =
                (&module.global_variables[*handle], shader.names(&module.global_variables[*handle]));
            let (name, needed) = (&names[0], fixed_bytes(module, global.ty) / 4);
            if !given.insert(*handle) {
                return Err(Error::Request(format!("the buffer `{name}` is given twice")));
            }
            let Some(words) = u32::try_from(words.len()).ok().filter(|&words| words >= needed) else {
                let problem = format!("it needs at least {needed} and under 2^32, but has {}", words.len());
                return Err(Error::Request(format!(
                    "the buffer `{name}` has the wrong number of words: {problem}"
                )));
            };
            // Stores and atomics widen the access. Only atomics keep a coherent buffer out of a GPU's near caches.
            let access = if global.memory_decorations.is_empty() { Access::Read } else { Access::Atomic };
            let memory = self.memory(name, MemoryKind::Buffer { access, element_words: 1 });
            let root = match module.types[global.ty].inner {
                _ if layout.word_count() != u64::from(words) => {
                    Err("its shape does not match its words".to_owned())
                }
                TypeInner::Image { dim, arrayed, class } => {
                    let sampling = settings.extract_if(.., |setting| names.contains(&setting.name)).last();
                    Image::new(memory, (dim, arrayed, class), layout, sampling.map(|setting| &*setting.value))
                        .map(Root::Image)
                }
                _ => check_padding(&self.shape(global.ty), layout).map(|()| Root::Hosted {
                    memory,
                    words,
                    unset: Vec::new(),
                }),
            };
            self.bind(
                *handle,
                root.map_err(|problem| {
                    Error::Request(format!("the array for `{name}` does not fit: {problem}"))
                })?,
            );
        }
        Ok(())
    }

    /// Gives the uniforms and push constants that no buffer holds their settings.
    pub(crate) fn bind_uniforms(&mut self, settings: &[&Setting]) -> Result<()> {
        let module = self.shader.module();
        let (mut uniforms, mut fields) = (Vec::new(), Vec::new());
        for (handle, global) in module.global_variables.iter() {
            if matches!(global.space, AddressSpace::Uniform | AddressSpace::Immediate)
                && !self.globals.contains_key(&handle)
            {
                let (bytes, path) = (fixed_bytes(module, global.ty), global.name.clone().unwrap_or_default());
                self.span = module.global_variables.get_span(handle);
                if bytes > MAX_UNIFORM_BYTES {
                    return Err(self.error(format!("a uniform may have {MAX_UNIFORM_BYTES} bytes at most")));
                }
                Field { uniform: uniforms.len(), path, offset: 0, shape: self.shape(global.ty) }
                    .gather(&mut fields);
                uniforms.push((handle, vec![None; bytes.div_ceil(4) as usize]));
            }
        }

        for setting in settings {
            let field = field_named(&fields, &setting.name)?;
            let (offsets, types): (Vec<_>, Vec<_>) = scalars(&field.shape, field.offset).into_iter().unzip();
            for (offset, word) in offsets.into_iter().zip(setting.words(&types)?) {
                uniforms[field.uniform].1[offset as usize] = Some(word);
            }
        }

        for (position, (handle, words)) in uniforms.into_iter().enumerate() {
            let leaves = fields
                .iter()
                .filter(|field| field.uniform == position && !matches!(field.shape.kind, Kind::Struct(_)));
            let unset: Vec<(Range<u32>, String)> = leaves
                .filter(|field| words.get(field.offset as usize) == Some(&None))
                .filter_map(|field| {
                    Some((
                        field.offset..scalars(&field.shape, field.offset).last()?.0 + 1,
                        field.path.clone(),
                    ))
                })
                .collect();
            let count = words.len() as u32;
            let memory = self.memory(
                "uniforms",
                MemoryKind::Constant(words.into_iter().map(Option::unwrap_or_default).collect()),
            );
            self.bind(handle, Root::Hosted { memory, words: count, unset });
        }
        Ok(())
    }

    /// Makes and initialises the private and workgroup variables among `used`. `local_index` is the thread's index in
    /// its workgroup of `size`. Returns whether there is a workgroup variable.
    pub(crate) fn bind_variables(&mut self, used: &[Global], local_index: Value, size: u32) -> Result<bool> {
        let (globals, mut shares) = (&self.shader.module().global_variables, false);
        for &handle in used {
            let (global, is_shared) = (&globals[handle], globals[handle].space == AddressSpace::WorkGroup);
            // For output in GLSL, uniforms are private variables that have a declaration.
            if !is_shared
                && (global.space != AddressSpace::Private || self.shader.parsed.declared.of(global).is_some())
            {
                continue;
            }
            self.span = globals.get_span(handle);
            let shape = self.shape(global.ty);
            let words = self.variable_words(&shape)?;
            let kind = if is_shared {
                MemoryKind::Workgroup { words, atomic: false }
            } else {
                MemoryKind::Private { words }
            };
            let memory = self.memory(global.name.as_deref().unwrap_or_default(), kind);
            self.bind(handle, Root::Dense { memory, cycle: None });
            let place = self.globals[&handle].clone();
            if is_shared {
                self.clear(&place, local_index, size)?;
            } else {
                let init = global.init.map(|init| self.global_value(init)).transpose()?;
                self.initialise(&place, init)?;
            }
            shares |= is_shared;
        }
        if shares {
            let site = self.site("");
            self.code.block.push(Stmt::Barrier(site));
        }
        Ok(shares)
    }

    fn bind(&mut self, handle: Global, root: Root) {
        let global = &self.shader.module().global_variables[handle];
        let (name, shape) = (self.shader.names(global).into_iter().next(), self.shape(global.ty));
        let place = self.variable(&name.unwrap_or_default(), root, shape);
        self.globals.insert(handle, place);
    }
}

fn field_named<'f>(fields: &'f [Field], name: &str) -> Result<&'f Field> {
    let list = |fields: &mut dyn Iterator<Item = &Field>| {
        Vec::from_iter(fields.filter(|field| !field.path.is_empty()).map(|field| format!("`{}`", field.path)))
            .join(", ")
    };
    let members = || {
        fields.iter().filter(|field| field.path.strip_suffix(name).is_some_and(|rest| rest.ends_with('.')))
    };
    match (fields.iter().find(|field| field.path == name), members().next(), members().count()) {
        (Some(field), ..) | (_, Some(field), 1) => Ok(field),
        (.., 0) => {
            let known = list(&mut fields.iter());
            Err(Error::Request(format!(
                "there is no uniform, push constant or override `{name}`; the uniforms are: {known}"
            )))
        }
        _ => Err(Error::Request(format!("`{name}` could be any of {}", list(&mut members())))),
    }
}

/// The size of a type, leaving out an array of unknown length at its end.
fn fixed_bytes(module: &naga::Module, ty: Handle<naga::Type>) -> u32 {
    match &module.types[ty].inner {
        TypeInner::Struct { members, .. } if let Some(last) = members.last() => {
            last.offset + fixed_bytes(module, last.ty)
        }
        TypeInner::Array { size: naga::ArraySize::Dynamic, .. } => 0,
        TypeInner::Image { .. } => 0,
        inner => inner.size(module.to_ctx()),
    }
}
