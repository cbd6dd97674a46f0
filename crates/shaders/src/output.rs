//! Writes a lowered module through naga's back ends, with its bindings and names.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use naga::back::{glsl, hlsl, msl, spv, wgsl};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy, Layouter};
use naga::valid::ModuleInfo;
use naga::{AddressSpace, Expression, MathFunction, Module, ResourceBinding, ShaderStage, TypeInner};

use crate::error::{Error, Result};
use crate::{Language, Shader};

/// What `lower` writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// SPIR-V 1.3, for Vulkan 1.1.
    SpirV,
    /// WGSL.
    Wgsl,
    /// GLSL 4.50 for OpenGL. It holds one entry point, which must be for this stage if one is given.
    Glsl(Option<ShaderStage>),
    /// Metal Shading Language 2.4.
    Msl,
    /// HLSL for shader model 6.0.
    Hlsl,
}

impl Format {
    /// The format of a file named `*.spv`, `*.metal`, `*.msl`, `*.hlsl`, or as a [`Language`] is.
    pub fn of(path: &Path) -> Option<Self> {
        match (&*path.extension()?.to_str()?.to_ascii_lowercase(), Language::of(path)) {
            ("spv", _) => Some(Self::SpirV),
            ("metal" | "msl", _) => Some(Self::Msl),
            ("hlsl", _) => Some(Self::Hlsl),
            (_, Some(Language::Wgsl)) => Some(Self::Wgsl),
            (_, Some(Language::Glsl(stage))) => Some(Self::Glsl(stage)),
            (_, None) => None,
        }
    }
}

/// A valid module on its way out.
pub(crate) struct Output<'a> {
    pub shader: &'a Shader,
    pub module: &'a Module,
    pub info: &'a ModuleInfo,
    pub notes: &'a mut Vec<String>,
}

fn refused(format: &str, reason: impl std::fmt::Display) -> Error {
    Error::Request(format!("the shader cannot be written as {format}: {reason}"))
}

impl Output<'_> {
    pub fn write(mut self, format: Format) -> Result<Vec<u8>> {
        if !matches!(format, Format::SpirV | Format::Glsl(_)) {
            for (sampler, texture) in &self.shader.parsed.combined {
                let (sampler, texture) = (describe(sampler), describe(texture));
                self.notes.push(format!(
                    "the combined sampler at {texture} is now a texture there and a sampler at {sampler}"
                ));
            }
        }
        if !matches!(format, Format::Glsl(_)) {
            for (new, old) in &self.shader.parsed.moved {
                let mut globals = self.shader.module().global_variables.iter().map(|(_, global)| global);
                let name = globals
                    .find(|global| global.binding == Some(*new))
                    .map(|global| self.shader.names(global).swap_remove(0));
                self.notes.push(format!(
                    "`{}` shared the binding {}, and is now at {}",
                    name.unwrap_or_default(),
                    describe(old),
                    describe(new)
                ));
            }
        }
        Ok(match format {
            Format::SpirV => self.spirv()?,
            Format::Wgsl => self.wgsl()?.into_bytes(),
            Format::Glsl(_) => self.glsl()?.into_bytes(),
            Format::Msl => self.msl()?.into_bytes(),
            Format::Hlsl => self.hlsl()?.into_bytes(),
        })
    }

    /// WGSL promises that no index leaves its variable, and GLSL does not. Buffers are the graphics API's to guard.
    fn bounds(&self) -> BoundsCheckPolicies {
        // wgpu cannot read the SPIR-V that clamps a signed index, and naga cannot write any that skips an atomic.
        let has_atomics = self.module.types.iter().any(|(_, ty)| matches!(ty.inner, TypeInner::Atomic(_)));
        let shares =
            self.module.global_variables.iter().any(|(_, global)| global.space == AddressSpace::WorkGroup);
        let index = match (self.is_wgsl(), has_atomics && shares) {
            (false, _) => BoundsCheckPolicy::Unchecked,
            (true, false) => BoundsCheckPolicy::ReadZeroSkipWrite,
            (true, true) => BoundsCheckPolicy::Restrict,
        };
        BoundsCheckPolicies { index, ..Default::default() }
    }

    /// WGSL also promises that workgroup memory starts at zero.
    fn is_wgsl(&self) -> bool {
        self.shader.language == Language::Wgsl
    }

    fn spirv(&self) -> Result<Vec<u8>> {
        // Vulkan lets a texture and a sampler at one binding read a combined descriptor.
        let combined =
            self.shader.parsed.combined.iter().map(|&(sampler, ResourceBinding { group, binding })| {
                (
                    sampler,
                    spv::BindingInfo {
                        descriptor_set: group,
                        binding,
                        binding_array_size: None,
                        external_texture: false,
                    },
                )
            });
        let options = spv::Options {
            lang_version: (1, 3),
            flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
            binding_map: combined.collect(),
            bounds_check_policies: self.bounds(),
            zero_initialize_workgroup_memory: match self.is_wgsl() {
                true => spv::ZeroInitializeWorkgroupMemoryMode::Polyfill,
                false => spv::ZeroInitializeWorkgroupMemoryMode::None,
            },
            force_loop_bounding: false,
            ..Default::default()
        };
        let words = spv::write_vec(self.module, self.info, &options, None)
            .map_err(|error| refused("SPIR-V", error))?;
        Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
    }

    /// naga's writer leaves out `@size` and `@align`, so members that need a size carry it there in their names.
    fn wgsl(&self) -> Result<String> {
        let (mut module, mut sized) = (self.module.clone(), HashMap::new());
        for (handle, member, size) in self.explicit_sizes()? {
            let mut ty = module.types[handle].clone();
            if let TypeInner::Struct { members, .. } = &mut ty.inner {
                let marker = format!("raywarp_member{}x", sized.len());
                sized
                    .insert(marker.clone(), (members[member].name.replace(marker).unwrap_or_default(), size));
            }
            module.types.replace(handle, ty);
        }
        let text = wgsl::write_string(&module, self.info, wgsl::WriterFlags::empty())
            .map_err(|error| refused("WGSL", error))?;
        let text = replace_words(&text, |word, after| {
            let (name, size) = sized.get(word)?;
            Some(if after.starts_with(':') { format!("@size({size}) {name}") } else { name.clone() })
        });

        // It also puts `_` after a name that ends in a digit.
        let overrides = module.overrides.iter().map(|(_, declared)| &declared.name);
        let globals = module.global_variables.iter().map(|(_, global)| &global.name);
        let names =
            overrides.chain(globals).flatten().chain(module.entry_points.iter().map(|entry| &entry.name));
        let with_digit = names.filter(|name| name.ends_with(|last: char| last.is_ascii_digit()));
        let is_free = |name: &&String| !naga::keywords::wgsl::RESERVED_SET.contains(name);
        Ok(restore_names(&text, with_digit.filter(is_free).map(|name| (format!("{name}_"), name.clone()))))
    }

    /// The struct members that take more room than their types imply: the struct, the position, and the bytes.
    fn explicit_sizes(&self) -> Result<Vec<(naga::Handle<naga::Type>, usize, u32)>> {
        let (mut layouts, mut found) = (Layouter::default(), Vec::new());
        layouts.update(self.module.to_ctx()).map_err(|error| Error::Internal(error.to_string()))?;
        let is_predeclared =
            |ty| self.module.special_types.predeclared_types.values().any(|&special| special == ty);
        for (handle, ty) in self.module.types.iter().filter(|(_, ty)| self.is_wgsl() && ty.name.is_some()) {
            let TypeInner::Struct { members, span } = &ty.inner else { continue };
            for (position, member) in members.iter().enumerate() {
                let (next_type, next) =
                    members.get(position + 1).map_or((handle, *span), |next| (next.ty, next.offset));
                if layouts[next_type].alignment.round_up(member.offset + layouts[member.ty].size) < next
                    && !is_predeclared(handle)
                {
                    found.push((handle, position, next - member.offset));
                }
            }
        }
        Ok(found)
    }

    /// One number for each binding, for an API without groups. Group 0 keeps its numbers.
    fn slots(&mut self, format: &str) -> Result<BTreeMap<ResourceBinding, u8>> {
        let bindings = self.module.global_variables.iter().filter_map(|(_, global)| global.binding);
        let (mut slots, mut next) = (BTreeMap::from_iter(bindings.map(|binding| (binding, 0))), 0);
        for (binding, slot) in &mut slots {
            let number = if binding.group == 0 { binding.binding } else { next };
            if binding.group != 0 {
                self.notes.push(format!(
                    "{format} has no groups, so {} is now binding {number}",
                    describe(binding)
                ));
            }
            // Two more may follow the last.
            *slot = u8::try_from(number)
                .ok()
                .filter(|&slot| slot < 250)
                .ok_or_else(|| refused(format, "a binding is too high"))?;
            next = number + 1;
        }
        Ok(slots)
    }

    /// The module has one entry point by now.
    fn glsl(&mut self) -> Result<String> {
        if let Some(&(ty, ..)) = self.explicit_sizes()?.first() {
            let name = self.module.types[ty].name.as_deref().unwrap_or_default();
            return Err(refused(
                "GLSL",
                format!("`{name}` uses @size or @align; pad it with members instead"),
            ));
        }
        let entry = &self.module.entry_points[0];
        let mut binding_map = self.slots("GLSL")?;
        for (new, old) in &self.shader.parsed.moved {
            binding_map.insert(*new, binding_map.get(old).copied().unwrap_or_default());
        }
        let options = glsl::Options {
            version: glsl::Version::Desktop(450),
            writer_flags: glsl::WriterFlags::empty(),
            binding_map,
            zero_initialize_workgroup_memory: self.is_wgsl(),
        };
        let pipeline = glsl::PipelineOptions {
            shader_stage: entry.stage,
            entry_point: entry.name.clone(),
            multiview: None,
        };
        let mut text = String::new();
        glsl::Writer::new(
            &mut text,
            &with_named_packs(self.module),
            self.info,
            &options,
            &pipeline,
            self.bounds(),
        )
        .and_then(|mut writer| writer.write())
        .map_err(|error| refused("GLSL", error))?;

        // naga names resources after their bindings. A name from WGSL could be a keyword here.
        let stage = match entry.stage {
            ShaderStage::Vertex => "vs",
            ShaderStage::Fragment => "fs",
            _ => "cs",
        };
        let names = self.module.global_variables.iter().filter_map(|(_, global)| {
            let written = match (global.binding, global.space) {
                (Some(ResourceBinding { group, binding }), _) => {
                    format!("_group_{group}_binding_{binding}_{stage}")
                }
                (None, AddressSpace::Immediate) => format!("_immediates_binding_{stage}"),
                _ => return None,
            };
            Some((written, global.name.clone().filter(|_| !self.is_wgsl())?))
        });
        Ok(restore_names(&text, names))
    }

    fn msl(&mut self) -> Result<String> {
        let slots = self.slots("MSL")?;
        let next = slots.values().max().map_or(0, |last| last + 1);
        let mut resources = msl::EntryPointResources {
            immediates_buffer: Some(next),
            sizes_buffer: Some(next + 1),
            ..Default::default()
        };
        for (_, global) in self.module.global_variables.iter() {
            let Some((binding, slot)) = global.binding.map(|binding| (binding, slots[&binding])) else {
                continue;
            };
            let target = resources.resources.entry(binding).or_default();
            (target.buffer, target.texture, target.mutable) = (Some(slot), Some(slot), true);
            target.sampler = Some(msl::BindSamplerTarget::Resource(slot));
        }
        let options = msl::Options {
            lang_version: (2, 4),
            per_entry_point_map: self
                .module
                .entry_points
                .iter()
                .map(|entry| (entry.name.clone(), resources.clone()))
                .collect(),
            fake_missing_bindings: false,
            bounds_check_policies: self.bounds(),
            zero_initialize_workgroup_memory: self.is_wgsl(),
            ..Default::default()
        };
        let pipeline = msl::PipelineOptions { allow_and_force_point_size: false, ..Default::default() };
        let (text, written) = msl::write_string(self.module, self.info, &options, &pipeline)
            .map_err(|error| refused("MSL", error))?;
        if self.has_immediates() {
            self.notes.push(format!("the push constants are buffer {next}"));
        }
        if text.contains("_mslBufferSizes") {
            self.notes.push(format!(
                "buffer {} must hold the bytes in each buffer of unknown length: see `_mslBufferSizes`",
                next + 1
            ));
        }
        self.note_entry_names("MSL", written.entry_point_names).map(|()| text)
    }

    fn hlsl(&mut self) -> Result<String> {
        let bindings = self.module.global_variables.iter().filter_map(|(_, global)| global.binding);
        let register = bindings.map(|binding| binding.binding.saturating_add(1)).max().unwrap_or(0);
        let options = hlsl::Options {
            shader_model: hlsl::ShaderModel::V6_0,
            immediates_target: Some(hlsl::BindTarget { register, ..Default::default() }),
            zero_initialize_workgroup_memory: self.is_wgsl(),
            restrict_indexing: self.is_wgsl(),
            ..Default::default()
        };
        let mut text = String::new();
        let written = hlsl::Writer::new(&mut text, &options, &Default::default())
            .write(self.module, self.info, None)
            .map_err(|error| refused("HLSL", error))?;
        if self.has_immediates() {
            self.notes.push(format!("the push constants are in register b{register}"));
        }
        if text.contains("nagaSamplerHeap") {
            self.notes.push(
                "samplers come from a heap, through a buffer of indices: see `nagaSamplerHeap`".to_owned(),
            );
        }
        self.note_entry_names("HLSL", written.entry_point_names).map(|()| text)
    }

    fn has_immediates(&self) -> bool {
        self.module.global_variables.iter().any(|(_, global)| global.space == AddressSpace::Immediate)
    }

    fn note_entry_names(
        &mut self,
        format: &str,
        names: Vec<Result<String, impl std::fmt::Display>>,
    ) -> Result<()> {
        for (entry, name) in self.module.entry_points.iter().zip(names) {
            let name = name.map_err(|error| refused(format, error))?;
            if name != entry.name {
                self.notes.push(format!("in {format} the entry point `{}` is called `{name}`", entry.name));
            }
        }
        Ok(())
    }
}

/// naga's GLSL for `pack4xU8` lacks parentheses, which a variable of its own makes up for.
fn with_named_packs(module: &Module) -> Module {
    let mut module = module.clone();
    let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
    for function in module.functions.iter_mut().map(|(_, function)| function).chain(entries) {
        for (handle, expression) in function.expressions.iter() {
            if let Expression::Math { fun: MathFunction::Pack4xU8 | MathFunction::Pack4xU8Clamp, .. } =
                expression
            {
                function.named_expressions.entry(handle).or_insert_with(|| "packed_bytes".to_owned());
            }
        }
    }
    module
}

pub(crate) fn describe(binding: &ResourceBinding) -> String {
    format!("{}:{}", binding.group, binding.binding)
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Replaces each identifier for which `new`, given it and the text after it, has a replacement.
fn replace_words(mut text: &str, new: impl Fn(&str, &str) -> Option<String>) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(first) = text.chars().next() {
        let (run, after) = text.split_at(text.find(|c| is_word(c) != is_word(first)).unwrap_or(text.len()));
        out += new(run, after).as_deref().unwrap_or(run);
        text = after;
    }
    out
}

/// Gives things their own names back, from pairs of the written name and the own one, where those are free.
fn restore_names(text: &str, pairs: impl Iterator<Item = (String, String)>) -> String {
    let mut taken = HashSet::<String>::from_iter(text.split(|c| !is_word(c)).map(str::to_owned));
    let is_plain = |name: &str| name.is_ascii() && !name.starts_with("gl_") && !name.contains("__");
    let names =
        HashMap::<_, _>::from_iter(pairs.filter(|(_, own)| is_plain(own) && taken.insert(own.clone())));
    replace_words(text, |word, _| names.get(word).cloned())
}
