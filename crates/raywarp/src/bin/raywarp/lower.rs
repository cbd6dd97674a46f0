//! `raywarp lower`.

use std::convert::Infallible;
use std::io::Write;
use std::path::PathBuf;

use raywarp::shaders::suspend::Protocol;
use raywarp::shaders::{Cycle, Format, Options, Preprocessing, ResourceBinding, Setting, Shader};

use crate::outputs::Outputs;
use crate::{Failure, tell};

/// The invocations under way at once for which the size of a suspended shader's buffer is given. They fill most GPUs.
const TYPICAL_THREADS: u32 = 1 << 16;

/// A shader's file, and what its preprocessor is given.
#[derive(clap::Args)]
pub struct Input {
    /// A .wgsl, .comp, .vert, .frag, .glsl or .spv file
    shader: PathBuf,
    /// Define a macro of GLSL's, as 1 if it has no value
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = parse_define)]
    defines: Vec<Setting>,
    /// Look in this folder too for the files that GLSL includes
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    include_folders: Vec<PathBuf>,
}

impl Input {
    /// Reads the shader, which may not be among the `outputs`.
    pub fn load(self, outputs: &Outputs) -> Result<Shader, Failure> {
        let Self { shader, defines, include_folders } = self;
        outputs.protect("the shader itself", [&shader])?;
        Ok(Shader::load_with(shader, &Preprocessing { defines, include_folders })?)
    }
}

/// Fails if a file that the shader has included is among the `outputs`.
pub fn protect_includes(shader: &Shader, outputs: &Outputs) -> Result<(), Failure> {
    outputs.protect("a file that the shader includes", shader.included_files())
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    /// The file to write: .spv, .wgsl, .glsl, .comp, .vert, .frag, .metal or .hlsl
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// How many calls deep a stack can go, where no bound is proven
    #[arg(long, value_name = "N", default_value_t = Options::default().max_depth, value_parser = clap::value_parser!(u32).range(1..))]
    max_depth: u32,
    /// Where to bind the buffer that reports an overflow [default: after the last binding of group 0]
    #[arg(long, value_name = "GROUP:BINDING", value_parser = parse_binding)]
    status: Option<ResourceBinding>,
    /// Make a compute shader stop before the watchdog, and go on when the host repeats the dispatch
    #[arg(long)]
    suspend: bool,
    /// Keep only this entry point
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Give an override or a specialisation constant its value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<Setting>,
    /// The fragment shader that a GLSL vertex shader is used with [default: the one of the same name beside it]
    #[arg(long, value_name = "FILE")]
    fragment: Option<PathBuf>,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { input, output: path, max_depth, status, suspend, entry, settings, fragment } = arguments;
    let endings = ".spv, .wgsl, .glsl, .comp, .vert, .frag, .metal or .hlsl";
    let format =
        Format::of(&path).ok_or_else(|| format!("{}: the name must end in {endings}", path.display()))?;
    let mut outputs = Outputs::default();
    outputs.claim("the lowered shader", &path)?;
    outputs.protect("the fragment shader", &fragment)?;
    let shader = input.load(&outputs)?;
    let lowered = shader.lower(format, &Options { max_depth, status, entry, settings, fragment, suspend })?;
    protect_includes(&shader, &outputs)?;
    raywarp::files::write_atomically(&path, |file| file.write_all(&lowered.code))?;

    lowered.cycles.iter().for_each(|cycle| tell(describe(cycle, max_depth)));
    if lowered.cycles.is_empty() && lowered.suspension.is_none() {
        tell("nothing is recursive, so the shader was only translated");
    }
    if let Some(ResourceBinding { group, binding }) = lowered.status {
        tell(format_args!(
            "note: bind a zeroed storage buffer of 16 words at {group}:{binding}; its first word is not zero after an overflow"
        ));
    }
    if let Some(protocol @ Protocol { binding: ResourceBinding { group, binding }, thread_bytes, .. }) =
        lowered.suspension
    {
        tell(format_args!(
            "note: bind a zeroed storage buffer of {} bytes at {group}:{binding} ({}, and {thread_bytes} for each invocation under way at once)",
            protocol.bytes(TYPICAL_THREADS),
            Protocol::HEADER_BYTES,
        ));
        tell(
            "note: repeat the dispatch until its second word is zero; its first word is not zero after a failure",
        );
    }
    lowered.notes.iter().for_each(|note| tell(format_args!("note: {note}")));
    Ok(())
}

fn describe(
    Cycle { functions, site, lowering, frame_words, depth, overflow }: &Cycle,
    max_depth: u32,
) -> String {
    let stack = match (frame_words, depth, overflow) {
        (0, _, None) => "no stack".to_owned(),
        (_, Some(depth), None) => {
            format!("frames of {} bytes, and a proven depth of {depth}", 4 * frame_words)
        }
        _ => format!("frames of {} bytes, and room for a depth of {max_depth}", 4 * frame_words),
    };
    format!("{}:{}: `{}` became {lowering}: {stack}", site.file, site.line, functions.join("`, `"))
}

fn parse_define(text: &str) -> Result<Setting, Infallible> {
    Ok(text.parse().unwrap_or_else(|_| Setting { name: text.to_owned(), value: "1".to_owned() }))
}

fn parse_binding(text: &str) -> Result<ResourceBinding, &'static str> {
    text.split_once(':')
        .and_then(|(group, binding)| {
            Some(ResourceBinding { group: group.parse().ok()?, binding: binding.parse().ok()? })
        })
        .ok_or("expected two numbers, such as 0:3")
}
