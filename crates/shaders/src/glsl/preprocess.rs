//! The preprocessor, which serves both raywarp's own front end and glslang.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use naga::{ShaderStage, Span};

use super::Glsl;
use super::ast::Name;
use super::condition::evaluate;
use super::include::Includes;
use super::lex::{self, Token};
use super::macros::Macro;
use super::parse::Parser;
use crate::error::Result;
use crate::source::Source;

/// The macro that is defined when the output is SPIR-V for Vulkan.
const VULKAN: &str = "VULKAN";
/// The extensions of which all that a shader can use is supported. Each is a macro too.
const EXTENSIONS: [&str; 12] = [
    "GL_ARB_compute_shader",
    "GL_ARB_derivative_control",
    "GL_ARB_explicit_attrib_location",
    "GL_ARB_explicit_uniform_location",
    "GL_ARB_separate_shader_objects",
    "GL_ARB_shader_bit_encoding",
    "GL_ARB_shader_image_size",
    "GL_ARB_shader_storage_buffer_object",
    "GL_ARB_shading_language_420pack",
    "GL_ARB_texture_query_levels",
    "GL_EXT_control_flow_attributes",
    "GL_OES_standard_derivatives",
];

/// The compiler that the tokens are for, which decides what extensions there are.
#[derive(Clone, Copy)]
pub(crate) enum Reader<'a> {
    Own,
    /// The function says whether glslang defines a macro, under a `#version` line.
    Glslang(&'a dyn Fn(Option<&str>, &str) -> bool),
}

/// What the preprocessor leaves.
pub(crate) struct Preprocessed {
    /// The shader's text together with what it includes.
    pub source: Source,
    pub tokens: Vec<Token>,
    /// Each `#version`, `#extension` and `#pragma` as one token, with the position of the token that follows it.
    pub directives: Vec<(usize, Token)>,
    /// Whether `#pragma STDGL invariant(all)` was among the directives.
    pub is_invariant: bool,
    pub notes: Vec<String>,
}

/// An `#if` whose `#endif` is still to come.
struct Conditional {
    span: Span,
    is_active: bool,
    /// Whether no later branch may be taken.
    is_settled: bool,
}

pub(super) struct Preprocessor<'a> {
    pub source: Source,
    includes: Includes<'a>,
    reader: Reader<'a>,
    pub macros: HashMap<Name, Rc<Macro>>,
    conditionals: Vec<Conditional>,
    /// The macros whose expansions are being read.
    pub expanding: HashSet<Name>,
    pub expanded: usize,
    /// How far `#line` has moved `__LINE__`.
    pub line_shift: i64,
    /// The names about which glslang has been asked.
    asked: HashSet<Name>,
    tokens: Vec<Token>,
    directives: Vec<(usize, Token)>,
    is_invariant: bool,
}

pub(crate) fn preprocess(glsl: &Glsl, is_for_vulkan: bool, reader: Reader) -> Result<Preprocessed> {
    let (macros, conditionals, expanding, expanded, line_shift, asked) = Default::default();
    let (tokens, directives, is_invariant, notes) = Default::default();
    let mut state = Preprocessor {
        source: glsl.source.clone(),
        includes: Includes::new(glsl),
        reader,
        macros,
        conditionals,
        expanding,
        expanded,
        line_shift,
        asked,
        tokens,
        directives,
        is_invariant,
    };
    let stage = glsl.stage.map(|stage| format!("GL_{stage:?}_SHADER").to_uppercase());
    let extensions = EXTENSIONS.into_iter().filter(|_| matches!(reader, Reader::Own));
    let flags = extensions.chain(["GL_FRAGMENT_PRECISION_HIGH"]).chain(stage.as_deref());
    let numbers = [("__VERSION__", "450"), ("__FILE__", "0"), ("__LINE__", "__LINE__")];
    for (name, value) in
        flags.map(|flag| (flag, "1")).chain(numbers).chain(is_for_vulkan.then_some((VULKAN, "100")))
    {
        state.predefine(name, value);
    }
    for define in &glsl.preprocessing.defines {
        let range = state.source.add(&format!("-D {}", define.name), &define.as_directive()?)?;
        state.file(&lex::tokens(&state.source, range)?)?;
    }
    state.file(&lex::tokens(&state.source, 0..glsl.source.text.len())?)?;

    let Preprocessor { source, tokens, directives, is_invariant, .. } = state;
    let mut out = Preprocessed { source, tokens, directives, is_invariant, notes };
    out.fix_workgroup_size();
    Ok(out)
}

impl Preprocessed {
    /// The `known` stage, or else the one that the built-in names suggest.
    pub fn stage(&self, known: Option<ShaderStage>) -> ShaderStage {
        known.unwrap_or(match () {
            () if self.mentions("local_size_") => ShaderStage::Compute,
            () if self.mentions("gl_Position") => ShaderStage::Vertex,
            () => ShaderStage::Fragment,
        })
    }

    pub fn mentions(&self, prefix: &str) -> bool {
        self.tokens.iter().any(|token| token.text.starts_with(prefix))
    }

    /// Only OpenGL lets a dispatch choose the size of its workgroups.
    fn fix_workgroup_size(&mut self) {
        let Some(at) = self.tokens.iter().position(|token| token.is("local_size_variable")) else { return };
        let fixed =
            ["local_size_x", "=", "32"].map(|text| Token { text: text.into(), ..self.tokens[at].clone() });
        self.tokens.splice(at..=at, fixed);
        self.directives
            .iter_mut()
            .filter(|(position, _)| *position > at)
            .for_each(|(position, _)| *position += 2);
        self.notes.push(
            "a workgroup must have a fixed size, so `local_size_variable` is now `local_size_x = 32`"
                .to_owned(),
        );
    }
}

impl Preprocessor<'_> {
    /// Reads the tokens of one file.
    fn file(&mut self, mut rest: &[Token]) -> Result<()> {
        let (outer, line_shift) =
            (std::mem::take(&mut self.conditionals), std::mem::take(&mut self.line_shift));
        while let [first, others @ ..] = rest {
            let is_directive = first.is("#");
            let length = others.iter().position(|token| token.starts_line && (is_directive || token.is("#")));
            let (run, after) = rest.split_at(1 + length.unwrap_or(others.len()));
            if is_directive {
                self.directive(&run[1..])?;
            } else if self.is_active() {
                let mut expanded = self.expand(run, 0)?;
                self.tokens.append(&mut expanded);
            }
            rest = after;
        }
        self.line_shift = line_shift;
        let unclosed = std::mem::replace(&mut self.conditionals, outer).pop();
        unclosed.map_or(Ok(()), |open| Err(self.source.error(open.span, "this has no `#endif`")))
    }

    /// Reads the file that the `rest` of an `#include` names.
    fn include(&mut self, directive: &Token, rest: &[Token]) -> Result<()> {
        let named = match rest {
            [name] if self.macros.contains_key(&name.text) => self.expand(rest, 0)?,
            _ => rest.to_vec(),
        };
        let Some(tokens) = self.includes.enter(&mut self.source, directive.span, &named)? else {
            return Ok(());
        };
        self.spend(tokens.len() + 1, directive)?;
        self.file(&tokens)?;
        self.includes.leave();
        Ok(())
    }

    /// Keeps a directive that the compiler must see.
    fn keep(&mut self, line: &[Token]) {
        let text = format!("#{}", Vec::from_iter(line.iter().map(|word| &*word.text)).join(" "));
        self.directives.push((self.tokens.len(), Token { text: text.into(), ..line[0].clone() }));
    }

    /// Defines the names in a condition that are extensions of glslang's, if that is the reader.
    fn define_extensions(&mut self, line: &[Token]) {
        let Reader::Glslang(has_extension) = self.reader else { return };
        for name in line.iter().map(|token| &token.text).filter(|name| name.starts_with("GL_")) {
            let version =
                self.directives.iter().map(|(_, line)| &*line.text).find(|line| line.starts_with("#version"));
            if !self.macros.contains_key(name)
                && self.asked.insert(name.clone())
                && has_extension(version, name)
            {
                self.predefine(name, "1");
            }
        }
    }

    fn is_active(&self) -> bool {
        self.conditionals.last().is_none_or(|innermost| innermost.is_active)
    }

    fn predefine(&mut self, name: &str, value: &str) {
        let value = Token { text: value.into(), span: Span::UNDEFINED, starts_line: false, is_final: false };
        self.macros.insert(name.into(), Rc::new(Macro { parameters: None, body: vec![value] }));
    }

    fn directive(&mut self, line: &[Token]) -> Result<()> {
        let [directive, rest @ ..] = line else { return Ok(()) };
        let fail = |this: &Self, message: &str| this.source.error(directive.span, message);
        let name = |this: &Self| {
            rest.first().filter(|name| name.is_word()).ok_or_else(|| fail(this, "a macro's name must follow"))
        };
        if directive.text.contains("if") {
            self.define_extensions(rest);
        }
        match &*directive.text {
            "if" | "ifdef" | "ifndef" => {
                let is_active = self.is_active()
                    && match &*directive.text {
                        "if" => self.condition(rest, directive.span)?,
                        test => self.macros.contains_key(&name(self)?.text) == (test == "ifdef"),
                    };
                let is_settled = is_active || !self.is_active();
                self.conditionals.push(Conditional { span: directive.span, is_active, is_settled });
            }
            "elif" | "else" | "endif" => {
                let Conditional { span, is_settled, .. } =
                    self.conditionals.pop().ok_or_else(|| fail(self, "this has no `#if`"))?;
                if !directive.is("endif") {
                    let is_active =
                        !is_settled && (directive.is("else") || self.condition(rest, directive.span)?);
                    self.conditionals.push(Conditional {
                        span,
                        is_active,
                        is_settled: is_settled || is_active,
                    });
                }
            }
            _ if !self.is_active() => {}
            "define" => {
                let (name, definition) = (name(self)?.text.clone(), self.definition(rest)?);
                self.macros.insert(name, Rc::new(definition));
            }
            "undef" => drop(self.macros.remove(&name(self)?.text)),
            "version" => {
                let version = rest.first().map_or("450", |version| &version.text);
                self.predefine("__VERSION__", version);
                let profiles: &[_] = match (rest.get(1).map(|profile| &*profile.text), version) {
                    (Some("es"), _) | (_, "100") => &["GL_ES", "GL_es_profile"],
                    (Some("compatibility"), _) => &["GL_core_profile", "GL_compatibility_profile"],
                    (_, "110" | "120" | "130" | "140") => &[],
                    _ => &["GL_core_profile"],
                };
                profiles.iter().for_each(|profile| self.predefine(profile, "1"));
                self.keep(line);
            }
            "line" => {
                let numbers = self.expand(rest, 0)?;
                let next: u32 = numbers
                    .first()
                    .and_then(|line| line.text.parse().ok())
                    .ok_or_else(|| fail(self, "a line's number must follow"))?;
                self.line_shift = i64::from(next) - i64::from(self.source.site(directive.span, "").line) - 1;
                if let Some(file) = numbers.get(1).filter(|file| file.text.parse::<u32>().is_ok()) {
                    self.predefine("__FILE__", &file.text);
                }
            }
            "pragma" if matches!(rest, [word] if word.is("once")) => self.includes.once(),
            "pragma" => {
                self.is_invariant |=
                    rest.iter().map(|word| &*word.text).eq(["STDGL", "invariant", "(", "all", ")"]);
                self.keep(line);
            }
            // What an extension adds is an error where it is used, unless it is supported. No `#include` is left.
            "extension" if rest.first().is_some_and(|name| name.text.contains("_include")) => {}
            "extension" => self.keep(line),
            "error" => return Err(fail(self, "the shader reports an error")),
            "include" => self.include(directive, rest)?,
            _ => return Err(fail(self, "there is no such directive")),
        }
        Ok(())
    }

    fn condition(&mut self, mut line: &[Token], span: Span) -> Result<bool> {
        let mut tokens = Vec::new();
        while let [first, rest @ ..] = line {
            let (name, after) = match rest {
                [open, name, close, after @ ..] if first.is("defined") && open.is("(") && close.is(")") => {
                    (Some(name), after)
                }
                [name, after @ ..] if first.is("defined") => (Some(name), after),
                _ => (None, rest),
            };
            let text =
                name.map(|name| if self.macros.contains_key(&name.text) { "1".into() } else { "0".into() });
            tokens.push(Token { text: text.unwrap_or_else(|| first.text.clone()), ..first.clone() });
            line = after;
        }
        let tokens = self.expand(&tokens, 0)?;
        let condition = Parser::new(&self.source, &tokens, span).whole_expression()?;
        let value = evaluate(&condition)
            .ok_or_else(|| self.source.error(condition.span, "this is not an integer constant"))?;
        Ok(value != 0)
    }
}
