//! Reads WGSL through naga, which refuses recursion.
//!
//! Each function's definition is renamed, and a stub with its name and signature is appended. Every call then
//! reaches a stub, so naga sees no cycle, and still checks each call.

use std::collections::HashMap;
use std::ops::Range;

use naga::Span;
use raywarp_compiler::limits::Nesting;

use crate::error::Result;
use crate::source::Source;
use crate::unit::{Parsed, REGROUP};

/// Marks a renamed definition.
const SUFFIX: &str = "_raywarp_definition";

pub(crate) fn parse(source: &Source) -> Result<Parsed> {
    let text = Rewritten::new(source, &declarations(source)?);
    let mut module = naga::front::wgsl::parse_str(&text.text).map_err(|error| {
        let (span, label) = error.labels().next().unwrap_or((Span::UNDEFINED, ""));
        let mut message = error.message().to_owned();
        if !message.contains(label) {
            message += &format!(": {label}");
        }
        source.diagnose(text.origin(span), &message.replace(SUFFIX, ""), error.notes().next())
    })?;

    let handles = module.functions.iter().map(|(handle, function)| (function.name.clone(), handle));
    let (handles, mut definitions) = (HashMap::<_, _>::from_iter(handles), HashMap::new());
    for (handle, function) in module.functions.iter_mut() {
        if let Some(name) = function.name.as_ref().and_then(|name| name.strip_suffix(SUFFIX)) {
            function.name = Some(name.to_owned());
            definitions.extend(handles.get(&function.name).map(|&stub| (stub, handle)));
        }
    }
    Ok(Parsed { module, definitions, pieces: text.pieces, ..Parsed::default() })
}

/// Where the parts of a function's declaration lie.
struct Declaration {
    /// The bytes from `fn` up to the body.
    signature: Range<usize>,
    name_end: usize,
    /// The bytes from after `->` up to the body.
    result: Option<Range<usize>>,
}

/// The words and other characters of `text`, each with its position.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || !(c.is_ascii() || c.is_whitespace());
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            if rest.starts_with("//") {
                let is_break = |c| matches!(c, '\n'..='\r' | '\u{85}' | '\u{2028}' | '\u{2029}');
                rest = &rest[rest.find(is_break)?..];
            } else if rest.starts_with("/*") {
                rest = after_block_comment(rest)?;
            } else {
                let word = rest.find(|c| !is_word(c)).unwrap_or(rest.len());
                let length =
                    if rest.starts_with("->") { 2 } else { word.max(rest.chars().next()?.len_utf8()) };
                let token = (text.len() - rest.len(), &rest[..length]);
                rest = &rest[length..];
                return Some(token);
            }
        }
    })
}

/// The text after a block comment. WGSL's block comments nest.
fn after_block_comment(text: &str) -> Option<&str> {
    let (mut depth, mut at) = (0, 0);
    loop {
        match text.as_bytes().get(at..at + 2)? {
            b"/*" => (depth, at) = (depth + 1, at + 2),
            b"*/" if depth == 1 => return Some(&text[at + 2..]),
            b"*/" => (depth, at) = (depth - 1, at + 2),
            _ => at += 1,
        }
    }
}

/// The functions that are not entry points. It also enforces the limits on nesting.
fn declarations(source: &Source) -> Result<Vec<Declaration>> {
    let (mut found, mut current) = (Vec::new(), None::<Declaration>);
    let (mut previous, mut is_entry_point) = ("", false);
    let (mut nesting, mut open) = (Nesting::default(), 0);
    for (at, token) in tokens(&source.text) {
        let end = at + token.len();
        match (token, &mut current) {
            _ if open > 0 => {}
            ("compute" | "vertex" | "fragment", _) if previous == "@" => is_entry_point = true,
            ("fn", _) if !std::mem::take(&mut is_entry_point) => {
                current = Some(Declaration { signature: at..at, name_end: end, result: None });
            }
            (_, Some(declaration)) if previous == "fn" => declaration.name_end = end,
            ("->", Some(declaration)) => declaration.result = Some(end..end),
            ("{", Some(declaration)) => {
                declaration.signature.end = at;
                declaration.result.iter_mut().for_each(|result| result.end = at);
                found.extend(current.take());
            }
            _ => {}
        }
        if !nesting.admits(token) {
            return Err(source.error(Span::from(at..end), Nesting::MESSAGE));
        }
        open += i32::from(matches!(token, "(" | "[" | "{")) - i32::from(matches!(token, ")" | "]" | "}"));
        previous = token;
    }
    Ok(found)
}

/// Whether `text` calls [`REGROUP`], and declares nothing of that name.
fn needs_regroup(text: &str) -> bool {
    let pairs = || tokens(text).zip(tokens(text).skip(1)).map(|((_, first), (_, second))| (first, second));
    text.contains(REGROUP)
        && pairs().any(|pair| pair == (REGROUP, "("))
        && !pairs().any(|pair| matches!(pair, ("fn" | "struct" | "alias", REGROUP)))
}

/// The text that naga reads.
struct Rewritten {
    text: String,
    pieces: Pieces,
}

/// For each piece of a rewritten text, where it starts, and the part of the source that it stands for.
#[derive(Debug, Default)]
pub(crate) struct Pieces(Vec<(usize, Range<usize>)>);

impl Pieces {
    /// The place in the source of a place in the rewritten text.
    pub fn origin(&self, span: Span) -> Span {
        let position = |at: usize| match self.0[..self.0.partition_point(|piece| piece.0 <= at)].last() {
            Some((start, origin)) => origin.end.min(origin.start + (at - start)),
            None => at,
        };
        span.to_range().map_or(span, |range| Span::from(position(range.start)..position(range.end)))
    }
}

impl Rewritten {
    fn new(source: &Source, declarations: &[Declaration]) -> Self {
        let mut rewritten = Self { text: String::new(), pieces: Pieces::default() };
        let mut copy = |range: Range<usize>, then: &str| {
            rewritten.pieces.0.push((rewritten.text.len(), range.clone()));
            rewritten.text.extend([&source.text[range], then]);
        };
        let mut copied = 0;
        for declaration in declarations {
            copy(copied..declaration.name_end, SUFFIX);
            copied = declaration.name_end;
        }
        // The stubs come only after a text that ends between declarations, lest an error quote them.
        copy(copied..source.text.len(), "\n");
        let balance: i32 = tokens(&source.text).map(|(_, t)| i32::from(t == "{") - i32::from(t == "}")).sum();
        if balance == 0 && tokens(&source.text).last().is_some_and(|(_, last)| last == "}" || last == ";") {
            for Declaration { signature, result, .. } in declarations {
                match result {
                    Some(result) => {
                        copy(signature.clone(), "{ var raywarp_result:");
                        copy(result.clone(), "; return raywarp_result; }\n");
                    }
                    None => copy(signature.clone(), "{}\n"),
                }
            }
            if needs_regroup(&source.text) {
                copy(0..0, &format!("fn {REGROUP}(key: u32) {{}}\n"));
            }
        }
        rewritten
    }

    fn origin(&self, span: Span) -> Span {
        self.pieces.origin(span)
    }
}
