//! A shader as the user gives it, and the choice of a front end for each purpose.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use naga::ShaderStage;
use raywarp_kernel::Buffer;

use crate::error::{Error, Result};
use crate::glsl::{Glsl, Preprocessing, Target};
use crate::glslang::Rules;
use crate::npy::Layout;
use crate::source::{Source, read_bytes, read_text, with_deep_stack};
use crate::spv::{Binary, MAX_BINARY_BYTES};
use crate::unit::{Origin, Unit};
use crate::{Format, Job, Lowered, Options, Setup, wgsl};

/// A shading language.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// WGSL.
    Wgsl,
    /// GLSL for this stage. With none, the stage is told from the built-in names that the shader uses.
    Glsl(Option<ShaderStage>),
}

impl Language {
    /// The language of a file named `*.wgsl`, `*.comp`, `*.vert`, `*.frag`, `*.frag.glsl` or `*.glsl`.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = |path: &Path| Some(path.extension()?.to_str()?.to_ascii_lowercase());
        let stage = |extension: &str| match extension {
            "comp" | "cs" => Some(ShaderStage::Compute),
            "vert" | "vs" => Some(ShaderStage::Vertex),
            "frag" | "fs" => Some(ShaderStage::Fragment),
            _ => None,
        };
        match &*extension(path)? {
            "wgsl" => Some(Self::Wgsl),
            "glsl" => Some(Self::Glsl(extension(&path.with_extension("")).and_then(|inner| stage(&inner)))),
            other => Some(Self::Glsl(Some(stage(other)?))),
        }
    }
}

/// A shader in WGSL, GLSL or SPIR-V, which may be recursive.
#[derive(Debug)]
pub struct Shader(Form);

#[derive(Debug)]
enum Form {
    Wgsl(Arc<Unit>),
    /// GLSL is read anew for each purpose, since its macros and its interface depend on that.
    Glsl(Box<Glsl>),
    SpirV(Box<Binary>),
}

impl Shader {
    /// Reads a file: SPIR-V if it is named `*.spv`, and otherwise the [language of its name](Language::of).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_with(path, &Preprocessing::default())
    }

    /// Like [`Self::load`], with macros and include folders for GLSL.
    pub fn load_with(path: impl AsRef<Path>, preprocessing: &Preprocessing) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        if Format::of(path) == Some(Format::SpirV) {
            preprocessing.refuse(&name)?;
            return Self::from_spirv(&name, &read_bytes(path, MAX_BINARY_BYTES)?);
        }
        let unknown =
            || Error::file(path, "a shader's name must end in .wgsl, .comp, .vert, .frag, .glsl or .spv");
        let language = Language::of(path).ok_or_else(unknown)?;
        Self::read(Source::new(&name, &read_text(path)?)?, language, Some(path), preprocessing)
    }

    /// Reads `text`. Errors call it `name`.
    pub fn parse(name: &str, text: &str, language: Language) -> Result<Self> {
        Self::parse_with(name, text, language, &Preprocessing::default())
    }

    /// Like [`Self::parse`], with macros and include folders for GLSL.
    pub fn parse_with(
        name: &str,
        text: &str,
        language: Language,
        preprocessing: &Preprocessing,
    ) -> Result<Self> {
        Self::read(Source::new(name, text)?, language, None, preprocessing)
    }

    /// Reads a SPIR-V module. Errors call it `name`.
    pub fn from_spirv(name: &str, bytes: &[u8]) -> Result<Self> {
        let binary = with_deep_stack(|| Binary::read(name, bytes))?;
        Ok(Self(Form::SpirV(Box::new(binary))))
    }

    fn read(
        source: Source,
        language: Language,
        file: Option<&Path>,
        preprocessing: &Preprocessing,
    ) -> Result<Self> {
        with_deep_stack(|| {
            let Language::Glsl(stage) = language else {
                preprocessing.refuse(&source.path)?;
                let parsed = wgsl::parse(&source)?;
                return Ok(Self(Form::Wgsl(Arc::new(Unit::new(source, Origin::Wgsl, parsed)?))));
            };
            let glsl = Glsl::new(source, stage, file, preprocessing);
            check(&glsl)?;
            Ok(Self(Form::Glsl(Box::new(glsl))))
        })
    }

    /// The files that the shader has included so far. Lowering and binding may add some, since they define other macros.
    pub fn included_files(&self) -> Vec<PathBuf> {
        if let Form::Glsl(glsl) = &self.0 { glsl.included_files() } else { Vec::new() }
    }

    /// Writes the shader without recursion.
    pub fn lower(&self, format: Format, options: &Options) -> Result<Lowered> {
        with_deep_stack(|| match &self.0 {
            Form::Wgsl(unit) => unit.lower(format, options),
            Form::Glsl(glsl) => lower_glsl(glsl, format, options),
            Form::SpirV(binary) if format == Format::SpirV => binary.lower(options),
            Form::SpirV(binary) => {
                let problem = format!("SPIR-V is lowered only to SPIR-V, not to {}", format.name());
                Err(Error::file(binary.source.path.as_ref(), problem))
            }
        })
    }

    /// Compiles the shader for these inputs. Each buffer comes with its variable's name, its binding in group 0,
    /// or `GROUP:BINDING`.
    pub fn bind(&self, setup: &Setup, buffers: Vec<(String, Buffer<u32>)>) -> Result<Job> {
        let flat = |(name, buffer): (_, Buffer<u32>)| (name, Layout::words(buffer.len()), buffer);
        self.bind_arrays(setup, buffers.into_iter().map(flat).collect())
    }

    /// Like [`Self::bind`], for arrays that have a type and a shape. Those give an image its size, and an array whose
    /// shape shows another padding than its buffer's is refused.
    pub fn bind_arrays(&self, setup: &Setup, arrays: Vec<(String, Layout, Buffer<u32>)>) -> Result<Job> {
        with_deep_stack(|| {
            let (unit, setup) = match &self.0 {
                Form::Wgsl(unit) => return Job::new(unit.clone(), setup, arrays),
                Form::Glsl(glsl) => match glsl.translate(Target::default()) {
                    Ok(unit) => (unit, setup.clone()),
                    // A run never defines `VULKAN`.
                    Err(error) => {
                        glsl.compile(Rules::Run).map_err(|other| likelier(error, other))?.for_run(setup)?
                    }
                },
                Form::SpirV(binary) => binary.for_run(setup)?,
            };
            Job::new(Arc::new(unit), &setup, arrays)
        })
    }
}

/// Fails unless some front end takes the shader for some purpose.
fn check(glsl: &Glsl) -> Result<()> {
    let Err(own) = glsl.translate(Target::default()) else { return Ok(()) };
    let for_vulkan = Target { format: Some(Format::SpirV), ..Target::default() };
    if glsl.translate(for_vulkan).is_ok() {
        return Ok(());
    }
    let Err(other) = glsl.compile(Rules::Vulkan).or_else(|_| glsl.compile(Rules::OpenGl)) else {
        return Ok(());
    };
    glsl.compile(Rules::Run).map(drop).map_err(|_| likelier(own, other))
}

/// The error to show when raywarp's `own` front end and glslang both refuse a shader. Where they stop at different
/// places, the former has met something that it does not know. glslang names the token after a fault, or no place.
fn likelier(own: Error, glslang: Error) -> Error {
    match (&own, &glslang) {
        (Error::Source(a), Error::Source(b))
            if a.file != b.file || !(a.line..=a.line + 1).contains(&b.line) =>
        {
            glslang
        }
        // glslang has compiled it.
        (_, Error::Request(_)) => glslang,
        _ => own,
    }
}

/// glslang compiles what is written for Vulkan. raywarp's own front end translates to the other languages, and gives
/// what is written for OpenGL the bindings and locations that Vulkan needs.
fn lower_glsl(glsl: &Glsl, format: Format, options: &Options) -> Result<Lowered> {
    let for_vulkan = (format == Format::SpirV).then(|| glsl.compile(Rules::Vulkan).ok()).flatten();
    if let Some(binary) = for_vulkan.as_ref().filter(|binary| !binary.mixes_kinds_at_a_binding()) {
        return binary.lower(options);
    }
    let error = match glsl.translate(Target { format: Some(format), ..Target::default() }) {
        Ok(unit) => return glsl.link(unit, format, options.fragment.as_deref())?.lower(format, options),
        Err(error) => error,
    };
    match format {
        Format::SpirV => match for_vulkan.map_or_else(|| glsl.compile(Rules::OpenGl), Ok) {
            Ok(binary) => binary.lower(options),
            Err(other) => Err(likelier(error, other)),
        },
        Format::Glsl(stage) => glsl.pass_through(stage, options).ok_or(error),
        _ => Err(error),
    }
}
