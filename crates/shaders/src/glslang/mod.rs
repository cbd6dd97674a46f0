//! Compiles GLSL to SPIR-V with glslang, which has every extension.
//!
//! raywarp's own preprocessor runs first. glslang gets one token a line, so that each line number that it reports, in
//! an error or in the SPIR-V, leads to a span of the source.

#[cfg_attr(not(feature = "glslang"), path = "absent.rs")]
mod ffi;

use std::collections::HashMap;

use naga::{ShaderStage, Span};
use raywarp_compiler::limits::Nesting;

use crate::error::{Error, Result};
use crate::glsl::{Glsl, LOOSE_BLOCK, Preprocessed, Reader, Token, preprocess};
use crate::source::Source;
use crate::spv::Binary;
use crate::{Lowered, Options};

/// The most members in a struct, counting those of its members. glslang takes time for each.
const MAX_MEMBERS: u64 = 1 << 16;

/// The dialect in which GLSL is compiled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    /// Vulkan's own, as `glslangValidator -V` has them.
    Vulkan,
    /// With loose uniforms, and with bindings and locations left out.
    OpenGl,
    /// Like `OpenGl`, but `VULKAN` is not defined.
    Run,
}

/// How to compile.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "glslang"), expect(dead_code))]
struct Request {
    stage: ShaderStage,
    /// The name of a block for loose uniforms, if those are taken. Missing bindings and locations are then chosen too.
    loose_block: Option<&'static str>,
    /// The minor version of Vulkan to write for, from 1 to 3.
    vulkan: u32,
}

/// One module in two forms.
pub(crate) struct Compiled {
    pub words: Vec<u32>,
    /// The same with `OpLine`s.
    pub with_lines: Vec<u32>,
    pub is_recursive: bool,
}

impl Glsl {
    pub fn compile(&self, rules: Rules) -> Result<Binary> {
        let text = self.preprocess_for_glslang(rules)?;
        check_limits(&text)?;
        let (lines, stage) = (lines(&text), text.stage(self.stage));
        if !lines.first().is_some_and(|first| first.text.starts_with("#version")) {
            return Err(Error::file(
                self.source.path.as_ref(),
                "glslang takes only a shader that starts with `#version`",
            ));
        }
        let code = String::from_iter(lines.iter().flat_map(|token| [&token.text, "\n"]));
        let span = |line: u32| Some(lines.get((line as usize).checked_sub(1)?)?.span);

        // The oldest version that will do suits the most hosts.
        let mut request =
            Request { stage, loose_block: (rules != Rules::Vulkan).then_some(LOOSE_BLOCK), vulkan: 1 };
        let mut binary = loop {
            match ffi::compile(&code, request) {
                Ok(compiled) => {
                    let binary = Binary::compiled(text.source.clone(), &compiled, &|line| {
                        span(line).unwrap_or_default()
                    })?;
                    if request.vulkan > 1 || !binary.needs_version_1_4() {
                        break binary;
                    }
                }
                Err(log) if request.vulkan < 3 && log.to_uppercase().contains("SPIR") => {}
                Err(log) => return Err(first_error(&text.source, &log, span)),
            }
            request.vulkan += 1;
        };
        let mut notes = text.notes.clone();
        notes.extend((request.vulkan > 1).then(|| format!("the shader needs Vulkan 1.{}", request.vulkan)));
        if rules == Rules::OpenGl {
            notes.push(format!(
                "missing bindings and locations follow the order of the declarations: {}",
                binary.describe_interface()
            ));
        }
        binary.notes = notes;
        Ok(binary)
    }

    fn preprocess_for_glslang(&self, rules: Rules) -> Result<Preprocessed> {
        let request =
            Request { stage: self.stage.unwrap_or(ShaderStage::Fragment), loose_block: None, vulkan: 1 };
        let has_extension = |version: Option<&str>, name: &str| {
            let probe = format!("{}\n#ifdef {name}\nknown\n#endif\n", version.unwrap_or_default());
            ffi::preprocess(&probe, request).is_some_and(|text| text.contains("known"))
        };
        preprocess(self, rules != Rules::Run, Reader::Glslang(&has_extension))
    }

    /// The preprocessed text as a lowered shader, if glslang takes it and nothing in it needs rewriting.
    pub fn pass_through(&self, stage: Option<ShaderStage>, options: &Options) -> Option<Lowered> {
        let (text, binary) = (self.preprocess_for_glslang(Rules::Run).ok()?, self.compile(Rules::Run).ok()?);
        let lowered = binary.lower(options).ok()?;
        let is_unchanged =
            lowered.cycles.is_empty() && lowered.suspension.is_none() && options.settings.is_empty();
        let note = "raywarp cannot translate this shader, so it is only preprocessed, and stays written for its own API";
        let notes = text.notes.iter().cloned().chain([note.to_owned()]).collect();
        (is_unchanged && stage.is_none_or(|stage| stage == text.stage(self.stage))).then(|| Lowered {
            code: print(&text).into_bytes(),
            notes,
            ..lowered
        })
    }
}

/// The first error in glslang's log. `span` gives the place that one of its lines stands for.
fn first_error(source: &Source, log: &str, span: impl Fn(u32) -> Option<Span>) -> Error {
    let first = log.lines().find_map(|line| line.split_once("ERROR: ")).map_or(log, |(_, rest)| rest);
    let located = first.strip_prefix("0:").and_then(|rest| rest.split_once(": "));
    match located.and_then(|(line, message)| Some((span(line.parse().ok()?)?, message))) {
        Some((span, message)) => source.error(span, message.trim_start_matches("'' :").trim()),
        None => Error::file(source.path.as_ref(), first.trim()),
    }
}

/// The tokens, with the directives among them.
fn lines(text: &Preprocessed) -> Vec<&Token> {
    let (mut lines, mut done) = (Vec::new(), 0);
    for (position, directive) in &text.directives {
        lines.extend(text.tokens[done..*position].iter().chain([directive]));
        done = *position;
    }
    lines.extend(&text.tokens[done..]);
    lines
}

/// The tokens as text, with the source's own spacing between those that are neighbours there.
fn print(text: &Preprocessed) -> String {
    let (source, mut out, mut last) = (text.source.text.as_str(), String::new(), None::<&Token>);
    let is_verbatim = |token: &Token| source[token.span] == *token.text;
    for token in lines(text) {
        let start = token.span.to_range().unwrap_or(0..0).start;
        let line_start = source[..start].rfind('\n').map_or(0, |end| end + 1);
        if let Some(last) = last {
            let end = last.span.to_range().unwrap_or(0..0).end;
            if last.text.starts_with('#')
                || token.text.starts_with('#')
                || token.starts_line && is_verbatim(token)
            {
                out.extend([
                    "\n".to_owned(),
                    source[line_start..start].chars().take_while(|c| c.is_whitespace()).collect(),
                ]);
            } else if end != start || !is_verbatim(last) || !is_verbatim(token) {
                out.push(' ');
            }
        }
        out += &token.text;
        last = Some(token);
    }
    out + "\n"
}

/// Refuses what would overflow glslang's stack, or keep it busy for hours.
fn check_limits(text: &Preprocessed) -> Result<()> {
    let mut nesting = Nesting::default();
    if let Some(token) = text.tokens.iter().find(|token| !nesting.admits(&token.text)) {
        return Err(text.source.error(token.span, Nesting::MESSAGE));
    }
    let (mut members, mut rest) = (HashMap::<&str, u64>::new(), &text.tokens[..]);
    while let [keyword, name, after @ ..] = rest {
        rest = &rest[1..];
        if !keyword.is("struct") {
            continue;
        }
        let (body, after) =
            after.split_at(after.iter().position(|token| token.is("}")).unwrap_or(after.len()));
        let count = body.split(|token| token.is(";")).map(|declaration| {
            let each = declaration.iter().find_map(|token| members.get(&*token.text)).unwrap_or(&1);
            each * (1 + declaration.iter().filter(|token| token.is(",")).count() as u64)
        });
        let count = count.sum();
        if count > MAX_MEMBERS {
            let message =
                format!("a struct may have {MAX_MEMBERS} members at most, counting those of its members");
            return Err(text.source.error(name.span, message));
        }
        members.insert(&name.text, count);
        rest = after;
    }
    Ok(())
}
