//! A Rust kernel as a shader for any host, with a description of its bindings. `docs/hosting.md` is the manual.

use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{AddressSpace, ImageClass, StorageAccess, TypeInner};
use raywarp_compiler::ir::{MemoryKind, Module, Site};
use raywarp_compiler::passes;
pub use raywarp_compiler::shader::Features;
use raywarp_compiler::shader::{Dispatch, Layout, Placement, Shader};
use raywarp_kernel::host::Call;
use raywarp_runtime::Linked;
use serde::Serialize;

use crate::Format;
use crate::error::{Error, Result};

/// How to export a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The threads in a workgroup, unless the kernel takes a `Workgroup<N>`.
    pub workgroup_size: u32,
    /// The calls that a recursion's stack holds, where constants prove no bound.
    pub max_depth: u32,
    /// What the shader may use beyond WebGPU's core.
    pub features: Features,
}

impl Default for Options {
    fn default() -> Self {
        Self { workgroup_size: 64, max_depth: 64, features: Features::default() }
    }
}

/// A shader whose entry point is `main`, and all that its host must know.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// The SPIR-V or WGSL.
    #[serde(skip)]
    pub code: Vec<u8>,
    /// The threads in a workgroup. A dispatch's workgroups are numbered along x, and then along y.
    pub workgroup_size: u32,
    /// The bindings of group 0 that the shader uses.
    pub bindings: Vec<Binding>,
    /// The values in the uniform buffer.
    pub parameters: Vec<Parameter>,
    /// The uniform buffer for the call that was exported, with no threads.
    pub uniforms: Vec<u32>,
    /// What has failed if the first word of the buffer `status` is not 0, but 1 more than a position here.
    pub failures: Vec<String>,
}

/// One binding of an exported kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Binding {
    /// Its number in group 0.
    pub binding: u32,
    /// The name of its parameter or field. The others are `uniforms`, `status` and `constant`.
    pub name: String,
    /// What is bound.
    pub kind: BindingKind,
    /// The bytes in an element of a parameter's buffer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub element_bytes: Option<u32>,
    /// The contents of a buffer that holds the kernel's constants.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub words: Option<Vec<u32>>,
}

/// What a [`Binding`] takes. `Read` and `ReadWrite` are storage buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum BindingKind {
    Uniform,
    Read,
    ReadWrite,
    Texture,
    StorageTexture,
    Sampler,
    Accelerator,
}

/// One value in the uniform buffer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its path from the kernel's parameter, such as `camera.origin`. `threads` is the number of threads, and `NAME.len`
    /// that of a buffer's elements.
    pub name: String,
    /// Its type in Rust, which is laid out as words with no padding.
    #[serde(rename = "type")]
    pub ty: String,
    /// Its first byte.
    pub offset: u32,
}

impl Exported {
    /// All but the code, as JSON.
    pub fn description(&self) -> String {
        serde_json::to_string_pretty(self).expect("it holds only text, numbers and lists")
    }
}

/// Compiles the kernel of `call` to SPIR-V or WGSL, with that call's `Spec`s, generic arguments and trait objects.
pub fn kernel(call: Call, format: Format, options: &Options) -> Result<Exported> {
    let name = call.entry.name;
    let refuse =
        |reason: &dyn std::fmt::Display| Error::Request(format!("`{name}` cannot be exported: {reason}"));
    let Linked { mut module, inputs, uniforms: arguments, .. } = Linked::new(call, options.features.doubles)?;
    let workgroup_size = module.workgroup_size.unwrap_or(options.workgroup_size);
    if !matches!(format, Format::SpirV | Format::Wgsl) {
        return Err(refuse(&"the formats are SPIR-V and WGSL"));
    } else if !(1..=1024).contains(&workgroup_size) {
        return Err(refuse(&"a workgroup has from 1 to 1024 threads"));
    } else if module.calls_host() {
        return Err(refuse(&"it calls native code"));
    }
    passes::lower_recursion(&mut module, options.max_depth).map_err(|error| refuse(&error))?;
    passes::unroll(&mut module);
    let shader = Shader::new(module).map_err(|error| refuse(&error))?;
    let shader = shader.with_features(options.features).map_err(|error| refuse(&error))?;

    let (layout, module) = (layout(&shader, workgroup_size), shader.module());
    let written = shader.to_plain_naga(&layout);
    let internal = |error: &dyn std::fmt::Debug| Error::Internal(format!("{error:?}"));
    let info = Validator::new(ValidationFlags::all(), Capabilities::all())
        .validate(&written)
        .map_err(|error| internal(&error))?;
    let code = if format == Format::Wgsl {
        let text = naga::back::wgsl::write_string(&written, &info, naga::back::wgsl::WriterFlags::empty());
        text.map_err(|error| refuse(&error))?.into_bytes()
    } else {
        let index = naga::proc::BoundsCheckPolicy::Restrict;
        let bounds_check_policies = naga::proc::BoundsCheckPolicies { index, ..Default::default() };
        let options = naga::back::spv::Options {
            lang_version: (1, 3),
            bounds_check_policies,
            force_loop_bounding: false,
            ..Default::default()
        };
        let words =
            naga::back::spv::write_vec(&written, &info, &options, None).map_err(|error| refuse(&error))?;
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    };

    let mut uniforms = vec![0; Layout::uniform_words(module)];
    uniforms[Dispatch::WORDS..][..arguments.len()].copy_from_slice(&arguments);
    let own = inputs.into_iter().map(|input| Parameter {
        name: input.path,
        ty: input.ty,
        offset: 4 * (Dispatch::WORDS as u32 + input.word),
    });
    let failure = |Site { file, line, column, message }: &Site| format!("{file}:{line}:{column}: {message}");
    Ok(Exported {
        code,
        workgroup_size,
        bindings: bindings(module, &layout, &written, &info),
        parameters: [Parameter { name: "threads".to_owned(), ty: "u32".to_owned(), offset: 0 }]
            .into_iter()
            .chain(own)
            .collect(),
        uniforms,
        failures: module.sites.iter().map(failure).collect(),
    })
}

/// The layout in which each memory has a binding to itself.
fn layout(shader: &Shader, workgroup_size: u32) -> Layout {
    let mut bindings = Vec::new();
    let place = |memory| {
        bindings.push(shader.binding(memory)?);
        Some(Placement::Whole(bindings.len() - 1))
    };
    let placements = (0..shader.module().memories.len()).map(place).collect();
    Layout { workgroup_size, uniforms_in_storage: false, min_skips_nan: false, bindings, placements }
}

fn bindings(module: &Module, layout: &Layout, written: &naga::Module, info: &ModuleInfo) -> Vec<Binding> {
    let placed = Vec::from_iter(
        module.memories.iter().zip(&layout.placements).filter_map(|(memory, place)| place.map(|_| memory)),
    );
    let used =
        written.global_variables.iter().filter(|&(handle, _)| !info.get_entry_point(0)[handle].is_empty());
    Vec::from_iter(used.filter_map(|(_, global)| {
        let kind = match (global.space, &written.types[global.ty].inner) {
            (AddressSpace::Uniform, _) => BindingKind::Uniform,
            (AddressSpace::Storage { access }, _) if access.contains(StorageAccess::STORE) => {
                BindingKind::ReadWrite
            }
            (AddressSpace::Storage { .. }, _) => BindingKind::Read,
            (_, TypeInner::Image { class: ImageClass::Storage { .. }, .. }) => BindingKind::StorageTexture,
            (_, TypeInner::Image { .. }) => BindingKind::Texture,
            (_, TypeInner::Sampler { .. }) => BindingKind::Sampler,
            _ => BindingKind::Accelerator,
        };
        let binding = global.binding.as_ref()?.binding;
        let memory =
            binding.checked_sub(Layout::FIRST_BUFFER).and_then(|position| placed.get(position as usize));
        let (element_bytes, words) = match memory.map(|memory| &memory.kind) {
            Some(MemoryKind::Buffer { element_words, .. }) => (Some(4 * element_words), None),
            Some(MemoryKind::Constant(words)) => {
                (None, Some([words, &[0; 3][..words.len().wrapping_neg() % 4]].concat()))
            }
            _ => (None, None),
        };
        Some(Binding { binding, name: global.name.clone()?, kind, element_bytes, words })
    }))
}
