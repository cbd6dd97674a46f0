//! `raywarp lower`.

use std::io::Write;
use std::path::PathBuf;

use raywarp::shaders::{Cycle, Format, Options, ResourceBinding, Setting, Shader};

use crate::outputs::Outputs;
use crate::{Failure, tell};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .wgsl, .comp, .vert, .frag or .glsl file
    shader: PathBuf,
    /// The file to write: .spv, .wgsl, .glsl, .comp, .vert, .frag, .metal or .hlsl
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// How many calls deep a stack can go, where no bound is proven
    #[arg(long, value_name = "N", default_value_t = Options::default().max_depth, value_parser = clap::value_parser!(u32).range(1..))]
    max_depth: u32,
    /// Where to bind the buffer that reports an overflow [default: after the last binding of group 0]
    #[arg(long, value_name = "GROUP:BINDING", value_parser = parse_binding)]
    status: Option<ResourceBinding>,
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
    let Arguments { shader, output: path, max_depth, status, entry, settings, fragment } = arguments;
    let endings = ".spv, .wgsl, .glsl, .comp, .vert, .frag, .metal or .hlsl";
    let format =
        Format::of(&path).ok_or_else(|| format!("{}: the name must end in {endings}", path.display()))?;
    let mut outputs = Outputs::default();
    outputs.claim("the lowered shader", &path)?;
    outputs.protect("the shader itself", [&shader])?;
    outputs.protect("the fragment shader", &fragment)?;
    let lowered =
        Shader::load(shader)?.lower(format, &Options { max_depth, status, entry, settings, fragment })?;
    raywarp::files::write_atomically(&path, |file| file.write_all(&lowered.code))?;

    lowered.cycles.iter().for_each(|cycle| tell(describe(cycle, max_depth)));
    if lowered.cycles.is_empty() {
        tell("nothing is recursive, so the shader was only translated");
    }
    if let Some(ResourceBinding { group, binding }) = lowered.status {
        tell(format_args!(
            "note: bind a zeroed storage buffer of 16 words at {group}:{binding}; its first word is not zero after an overflow"
        ));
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

fn parse_binding(text: &str) -> Result<ResourceBinding, &'static str> {
    text.split_once(':')
        .and_then(|(group, binding)| {
            Some(ResourceBinding { group: group.parse().ok()?, binding: binding.parse().ok()? })
        })
        .ok_or("expected two numbers, such as 0:3")
}
