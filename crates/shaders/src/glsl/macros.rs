//! Defines and expands macros.

use std::rc::Rc;

use super::ast::Name;
use super::lex::Token;
use super::preprocess::Preprocessor;
use crate::error::Result;

/// The most tokens that macros and includes may make, in all.
const MAX_EXPANDED: usize = 1 << 21;
/// How deeply macro calls may nest in each other's arguments.
const MAX_NESTING: usize = 200;

pub(super) struct Macro {
    pub parameters: Option<Vec<Name>>,
    pub body: Vec<Token>,
}

/// What is still to be read.
enum Input {
    Token(Token),
    EndOf(Name),
}

impl Preprocessor<'_> {
    /// Reads a `#define`. `line` starts with the macro's name.
    pub(super) fn definition(&self, line: &[Token]) -> Result<Macro> {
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

    pub(super) fn expand(&mut self, tokens: &[Token], depth: usize) -> Result<Vec<Token>> {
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

    pub(super) fn spend(&mut self, tokens: usize, name: &Token) -> Result<()> {
        self.expanded += tokens;
        match self.expanded > MAX_EXPANDED {
            true => Err(self.source.error(
                name.span,
                format!("with its includes, the shader's macros make more than {MAX_EXPANDED} tokens"),
            )),
            false => Ok(()),
        }
    }
}
