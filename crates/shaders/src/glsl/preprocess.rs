//! Macros and conditionals.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use naga::{Literal, ShaderStage, Span};

use super::ast::{Expr, ExprKind, Name};
use super::lex::Token;
use super::parse::Parser;
use crate::error::Result;
use crate::source::Source;

/// The most tokens that macros may make, in all.
const MAX_EXPANDED: usize = 1 << 21;
/// How deeply macro calls may nest in each other's arguments.
const MAX_NESTING: usize = 200;

/// The macro that is defined when the output is SPIR-V for Vulkan.
pub(crate) const VULKAN: &str = "VULKAN";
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

/// What the preprocessor leaves.
pub(super) struct Preprocessed {
    pub tokens: Vec<Token>,
    /// Whether `#pragma STDGL invariant(all)` was among the directives.
    pub is_invariant: bool,
}

struct Macro {
    parameters: Option<Vec<Name>>,
    body: Vec<Token>,
}

/// An `#if` whose `#endif` is still to come.
struct Conditional {
    span: Span,
    is_active: bool,
    /// Whether no later branch may be taken.
    is_settled: bool,
}

struct Preprocessor<'a> {
    source: &'a Source,
    macros: HashMap<Name, Rc<Macro>>,
    conditionals: Vec<Conditional>,
    /// The macros whose expansions are being read.
    expanding: HashSet<Name>,
    expanded: usize,
    /// How far `#line` has moved `__LINE__`.
    line_shift: i64,
    is_invariant: bool,
}

/// What is still to be read.
enum Input {
    Token(Token),
    EndOf(Name),
}

pub(super) fn preprocess(
    source: &Source,
    tokens: &[Token],
    stage: Option<ShaderStage>,
    is_for_vulkan: bool,
) -> Result<Preprocessed> {
    let (macros, conditionals, expanding, expanded, line_shift, is_invariant) = Default::default();
    let mut state =
        Preprocessor { source, macros, conditionals, expanding, expanded, line_shift, is_invariant };
    let stage = stage.map(|stage| format!("GL_{stage:?}_SHADER").to_uppercase());
    let flags = EXTENSIONS.into_iter().chain(["GL_FRAGMENT_PRECISION_HIGH"]).chain(stage.as_deref());
    let numbers = [("__VERSION__", "450"), ("__FILE__", "0"), ("__LINE__", "__LINE__")];
    for (name, value) in
        flags.map(|flag| (flag, "1")).chain(numbers).chain(is_for_vulkan.then_some((VULKAN, "100")))
    {
        state.predefine(name, value);
    }
    let (mut out, mut rest) = (Vec::new(), tokens);
    while let [first, others @ ..] = rest {
        let is_directive = first.is("#");
        let length = others.iter().position(|token| token.starts_line && (is_directive || token.is("#")));
        let (run, after) = rest.split_at(1 + length.unwrap_or(others.len()));
        if is_directive {
            state.directive(&run[1..])?;
        } else if state.is_active() {
            out.append(&mut state.expand(run, 0)?);
        }
        rest = after;
    }
    let out = Preprocessed { tokens: out, is_invariant: state.is_invariant };
    state.conditionals.last().map_or(Ok(out), |open| Err(source.error(open.span, "this has no `#endif`")))
}

impl Preprocessor<'_> {
    fn is_active(&self) -> bool {
        self.conditionals.last().is_none_or(|innermost| innermost.is_active)
    }

    fn predefine(&mut self, name: &str, value: &str) {
        let value = Token { text: value.into(), span: Span::UNDEFINED, starts_line: false, is_final: false };
        self.macros.insert(name.into(), Rc::new(Macro { parameters: None, body: vec![value] }));
    }

    fn directive(&mut self, line: &[Token]) -> Result<()> {
        let [directive, rest @ ..] = line else { return Ok(()) };
        let fail = |message: &str| self.source.error(directive.span, message);
        let name =
            || rest.first().filter(|name| name.is_word()).ok_or_else(|| fail("a macro's name must follow"));
        match &*directive.text {
            "if" | "ifdef" | "ifndef" => {
                let is_active = self.is_active()
                    && match &*directive.text {
                        "if" => self.condition(rest, directive.span)?,
                        test => self.macros.contains_key(&name()?.text) == (test == "ifdef"),
                    };
                let is_settled = is_active || !self.is_active();
                self.conditionals.push(Conditional { span: directive.span, is_active, is_settled });
            }
            "elif" | "else" | "endif" => {
                let Conditional { span, is_settled, .. } =
                    self.conditionals.pop().ok_or_else(|| fail("this has no `#if`"))?;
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
                let (name, definition) = (name()?.text.clone(), self.definition(rest)?);
                self.macros.insert(name, Rc::new(definition));
            }
            "undef" => drop(self.macros.remove(&name()?.text)),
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
            }
            "line" => {
                let numbers = self.expand(rest, 0)?;
                let next: u32 = numbers
                    .first()
                    .and_then(|line| line.text.parse().ok())
                    .ok_or_else(|| fail("a line's number must follow"))?;
                self.line_shift = i64::from(next) - i64::from(self.source.site(directive.span, "").line) - 1;
                if let Some(file) = numbers.get(1).filter(|file| file.text.parse::<u32>().is_ok()) {
                    self.predefine("__FILE__", &file.text);
                }
            }
            "pragma" => {
                self.is_invariant |=
                    rest.iter().map(|word| &*word.text).eq(["STDGL", "invariant", "(", "all", ")"])
            }
            // What an extension adds is an error where it is used, unless it is supported.
            "extension" => {}
            "error" => return Err(fail("the shader reports an error")),
            "include" => {
                let help = "put the files together first, as `glslc -E` does";
                return Err(self.source.advise(directive.span, "`#include` is not supported", help));
            }
            _ => return Err(fail("there is no such directive")),
        }
        Ok(())
    }

    /// Reads a `#define`. `line` starts with the macro's name.
    fn definition(&self, line: &[Token]) -> Result<Macro> {
        let touches = |next: &Token| {
            next.span.to_range().map(|next| next.start) == line[0].span.to_range().map(|name| name.end)
        };
        let Some(open) = line.get(1).filter(|open| open.is("(") && touches(open)) else {
            return Ok(Macro { parameters: None, body: line[1..].to_vec() });
        };
        let close = line
            .iter()
            .position(|token| token.is(")"))
            .ok_or_else(|| self.source.error(open.span, "this is never closed"))?;
        let parameters = line[2..close].iter().filter(|token| !token.is(",")).map(|token| token.text.clone());
        Ok(Macro { parameters: Some(parameters.collect()), body: line[close + 1..].to_vec() })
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
        let condition = Parser::new(self.source, &self.expand(&tokens, 0)?, span).whole_expression()?;
        let value = evaluate(&condition)
            .ok_or_else(|| self.source.error(condition.span, "this is not an integer constant"))?;
        Ok(value != 0)
    }

    fn expand(&mut self, tokens: &[Token], depth: usize) -> Result<Vec<Token>> {
        let mut input = Vec::from_iter(tokens.iter().rev().cloned().map(Input::Token));
        let mut out = Vec::new();
        while let Some(mut token) = self.next(&mut input) {
            token.is_final |= self.expanding.contains(&token.text);
            let next = || {
                input
                    .iter()
                    .rev()
                    .find_map(|next| if let Input::Token(next) = next { Some(next) } else { None })
            };
            let applies = |found: &&Rc<Macro>| {
                !token.is_final && (found.parameters.is_none() || next().is_some_and(|next| next.is("(")))
            };
            let Some(found) = self.macros.get(&token.text).filter(applies).cloned() else {
                if token.is("__LINE__") {
                    let line = i64::from(self.source.site(token.span, "").line) + self.line_shift;
                    token.text = line.to_string().into();
                }
                out.push(token);
                continue;
            };
            let arguments = match &found.parameters {
                Some(parameters) => self.arguments(&token, parameters.len(), &mut input)?,
                None => Vec::new(),
            };
            let replacement = self.substitute(&token, &found, &arguments, depth)?;
            self.expanding.insert(token.text.clone());
            input.push(Input::EndOf(token.text));
            input.extend(replacement.into_iter().rev().map(Input::Token));
        }
        Ok(out)
    }

    fn next(&mut self, input: &mut Vec<Input>) -> Option<Token> {
        loop {
            match input.pop()? {
                Input::Token(token) => return Some(token),
                Input::EndOf(name) => drop(self.expanding.remove(&name)),
            }
        }
    }

    /// Reads from the parenthesis after a macro's `name` to its partner.
    fn arguments(&mut self, name: &Token, count: usize, input: &mut Vec<Input>) -> Result<Vec<Vec<Token>>> {
        let (mut arguments, mut current, mut open) = (Vec::new(), Vec::new(), 0);
        self.next(input);
        loop {
            let token = self
                .next(input)
                .ok_or_else(|| self.source.error(name.span, "this macro's arguments never end"))?;
            self.spend(1, name)?;
            match &*token.text {
                ")" if open == 0 => break,
                "," if open == 0 => arguments.push(std::mem::take(&mut current)),
                text => {
                    open += i32::from(text == "(") - i32::from(text == ")");
                    current.push(token);
                }
            }
        }
        if count > 0 || !current.is_empty() {
            arguments.push(current);
        }
        match arguments.len() {
            given if given == count => Ok(arguments),
            given => {
                Err(self.source.error(name.span, format!("this macro takes {count} arguments, not {given}")))
            }
        }
    }

    fn substitute(
        &mut self,
        name: &Token,
        found: &Macro,
        arguments: &[Vec<Token>],
        depth: usize,
    ) -> Result<Vec<Token>> {
        if depth > MAX_NESTING {
            return Err(self
                .source
                .error(name.span, format!("macros nest more than {MAX_NESTING} deep here")));
        }
        let mut out = Vec::<Token>::new();
        for (at, token) in found.body.iter().enumerate().filter(|(_, token)| !token.is("##")) {
            let [pastes_left, pastes_right] =
                [at.wrapping_sub(1), at + 1].map(|at| found.body.get(at).is_some_and(|t| t.is("##")));
            let mut tokens =
                match found.parameters.iter().flatten().position(|parameter| *parameter == token.text) {
                    Some(position) if pastes_left || pastes_right => arguments[position].clone(),
                    Some(position) => self.expand(&arguments[position], depth + 1)?,
                    None => vec![Token { span: name.span, ..token.clone() }],
                };
            if let Some(first) = tokens.first_mut()
                && let Some(left) = out.pop_if(|_| pastes_left)
            {
                self.spend(left.text.len() + first.text.len(), name)?;
                *first = Token { text: [&*left.text, &first.text].concat().into(), is_final: false, ..left };
            }
            self.spend(tokens.len() + 1, name)?;
            out.append(&mut tokens);
        }
        Ok(out)
    }

    fn spend(&mut self, tokens: usize, name: &Token) -> Result<()> {
        self.expanded += tokens;
        match self.expanded > MAX_EXPANDED {
            true => Err(self.source.error(name.span, format!("macros make more than {MAX_EXPANDED} tokens"))),
            false => Ok(()),
        }
    }
}

/// The value of a condition. A name that is no macro is 0.
fn evaluate(expr: &Expr) -> Option<i64> {
    Some(match &expr.kind {
        ExprKind::Literal(Literal::I32(value)) => (*value).into(),
        ExprKind::Literal(Literal::U32(value)) => (*value).into(),
        ExprKind::Name(_) => 0,
        ExprKind::Unary(op, operand) => match (*op, evaluate(operand)?) {
            ("-", value) => value.wrapping_neg(),
            ("!", value) => (value == 0).into(),
            ("~", value) => !value,
            (_, value) => value,
        },
        ExprKind::Binary(op, operands) => match (*op, evaluate(&operands[0])?, evaluate(&operands[1])) {
            ("&&", 0, _) => 0,
            ("||", a, _) if a != 0 => 1,
            (op, a, b) => apply(op, a, b?)?,
        },
        _ => return None,
    })
}

fn apply(op: &str, a: i64, b: i64) -> Option<i64> {
    Some(match op {
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        "<<" => a.wrapping_shl(b as u32),
        ">>" => a.wrapping_shr(b as u32),
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" | "||" => (b != 0).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        _ => return None,
    })
}
