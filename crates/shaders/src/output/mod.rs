//! Writes a lowered module through naga's back ends, and keeps what they would lose of its interface and meaning.
//!
//! Each language has a file, which prepares the module for naga's writer and then amends what that wrote. What a
//! language cannot say is an error.

mod arithmetic;
mod glsl;
mod hlsl;
mod memory;
mod msl;
mod names;
mod overrides;
mod rewrite;
mod spirv;
mod types;
mod wgsl;

use std::collections::BTreeMap;
use std::path::Path;

use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::ModuleInfo;
use naga::{
    AddressSpace, Binding, BuiltIn, Expression, Module, ResourceBinding, ShaderStage, Span, TypeInner,
};
pub(crate) use rewrite::link;

use crate::error::{Error, Result};
use crate::unit::{Origin, Unit};
use crate::{Language, Setting};

/// Starts the name of each function whose float operations must be rounded as they are written.
pub(crate) const PRECISE: &str = "raywarp_precise";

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

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::SpirV => "SPIR-V",
            Self::Wgsl => "WGSL",
            Self::Glsl(_) => "GLSL",
            Self::Msl => "MSL",
            Self::Hlsl => "HLSL",
        }
    }
}

/// A module on its way out.
pub(crate) struct Output<'a> {
    pub shader: &'a Unit,
    pub format: Format,
    pub module: Module,
    pub notes: Vec<String>,
}

impl Output<'_> {
    pub fn write(&mut self, settings: &[Setting]) -> Result<Vec<u8>> {
        self.check_types(&self.validate()?)?;
        self.keep_memory_order()?;
        let overrides_are_fixed = self.settle_overrides(settings)?;
        if self.is_wgsl() {
            self.keep_arithmetic()?;
        }
        let parsed = &self.shader.parsed;
        if !matches!(self.format, Format::SpirV | Format::Glsl(_)) {
            for (sampler, texture) in &parsed.combined {
                let (sampler, texture) = (describe(sampler), describe(texture));
                self.notes.push(format!(
                    "the combined sampler at {texture} is now a texture there and a sampler at {sampler}"
                ));
            }
        }
        if parsed.counts_instances_from_zero && self.format != Format::Hlsl {
            self.notes.push("`gl_InstanceID` is now the instance index, so draw from instance 0".to_owned());
        }
        match self.format {
            Format::SpirV => self.spirv(),
            Format::Wgsl => self.wgsl(overrides_are_fixed).map(String::into_bytes),
            Format::Glsl(_) => self.glsl().map(String::into_bytes),
            Format::Msl => self.msl().map(String::into_bytes),
            Format::Hlsl => self.hlsl().map(String::into_bytes),
        }
    }

    fn validate(&self) -> Result<ModuleInfo> {
        self.shader.validate(&self.module)
    }

    /// An error for which no line can be given.
    fn refused(&self, reason: impl std::fmt::Display) -> Error {
        let (path, format) = (&self.shader.source.path, self.format.name());
        Error::Request(format!("{path} cannot be written as {format}: {reason}"))
    }

    /// Fails if naga could not write one of the entry points.
    fn check_entry_points(&self, names: Vec<Result<String, impl std::fmt::Display>>) -> Result<()> {
        names.into_iter().try_for_each(|name| name.map(drop)).map_err(|error| self.refused(error))
    }

    /// An error at something that the output's language has no way to say.
    fn lacks(&self, span: Span, what: &str, help: &str) -> Error {
        self.shader.error(span, format!("{} has no {what}", self.format.name()), Some(help))
    }

    /// WGSL promises that no index leaves its variable, and GLSL does not. Buffers are the graphics API's to guard.
    fn bounds(&self) -> BoundsCheckPolicies {
        // wgpu cannot read the SPIR-V that clamps a signed index, and naga cannot write any that skips an atomic.
        let has_atomics = self.module.types.iter().any(|(_, ty)| matches!(ty.inner, TypeInner::Atomic(_)));
        let index = match (self.is_wgsl(), has_atomics && self.has_variable_in(AddressSpace::WorkGroup)) {
            (false, _) => BoundsCheckPolicy::Unchecked,
            (true, false) => BoundsCheckPolicy::ReadZeroSkipWrite,
            (true, true) => BoundsCheckPolicy::Restrict,
        };
        BoundsCheckPolicies { index, ..Default::default() }
    }

    /// Whether the source is WGSL, which also promises that workgroup memory starts at zero.
    fn is_wgsl(&self) -> bool {
        self.shader.origin == Origin::Wgsl
    }

    fn has_variable_in(&self, space: AddressSpace) -> bool {
        self.module.global_variables.iter().any(|(_, global)| global.space == space)
    }

    /// Whether an entry point takes or gives this built-in value.
    fn has_built_in(&self, built_in: BuiltIn) -> bool {
        let is_it = |binding: &Option<Binding>| *binding == Some(Binding::BuiltIn(built_in));
        let holds = |ty, binding| match &self.module.types[ty].inner {
            TypeInner::Struct { members, .. } => members.iter().any(|member| is_it(&member.binding)),
            _ => is_it(binding),
        };
        self.module.entry_points.iter().map(|entry| &entry.function).any(|function| {
            function.arguments.iter().any(|argument| holds(argument.ty, &argument.binding))
                || function.result.iter().any(|result| holds(result.ty, &result.binding))
        })
    }

    /// One number for each binding, for an API without groups. Group 0 keeps its numbers, and the others follow it.
    fn ungrouped(&self) -> BTreeMap<ResourceBinding, u32> {
        let bindings = self.shader.parsed.bindings(&self.module);
        let (mut numbers, mut next) = (BTreeMap::from_iter(bindings.map(|binding| (binding, 0))), 0);
        for (binding, number) in &mut numbers {
            *number = if binding.group == 0 { binding.binding } else { next };
            next = number.saturating_add(1);
        }
        numbers
    }

    /// Gives each float operation of a precise function a variable of its own, for [`declare_precise`] to find.
    fn name_precise_operations(&mut self, info: &ModuleInfo) {
        let types = &self.module.types;
        for (handle, function) in self.module.functions.iter_mut() {
            let Some(name) = function.name.as_ref().and_then(|name| name.strip_prefix(PRECISE)) else {
                continue;
            };
            function.name = Some(name.to_owned());
            for (expr, expression) in function.expressions.iter() {
                let kind = info[handle][expr].ty.inner_with(types).scalar_kind();
                if let (Expression::Binary { .. } | Expression::Math { .. }, Some(naga::ScalarKind::Float)) =
                    (expression, kind)
                {
                    function.named_expressions.insert(expr, PRECISE.to_owned());
                }
            }
        }
    }
}

/// Puts `precise` before each variable that [`Output::name_precise_operations`] made, in GLSL or HLSL.
fn declare_precise(text: &str) -> String {
    map_lines(text, |line| {
        let declaration = line.trim_start();
        let is_precise =
            declaration.split(' ').nth(1)?.starts_with(PRECISE) && declaration.split(' ').nth(2)? == "=";
        is_precise.then(|| format!("{}precise {declaration}", &line[..line.len() - declaration.len()]))
    })
}

/// Replaces each line for which `new` has a replacement.
fn map_lines(text: &str, mut new: impl FnMut(&str) -> Option<String>) -> String {
    text.lines().map(|line| new(line).unwrap_or_else(|| line.to_owned()) + "\n").collect()
}

pub(crate) fn describe(binding: &ResourceBinding) -> String {
    format!("{}:{}", binding.group, binding.binding)
}
