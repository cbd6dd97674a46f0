//! Splits GLSL into tokens.

use std::ops::Range;
use std::rc::Rc;

use naga::Span;

use crate::error::Result;
use crate::source::Source;

/// The operators of more than one character, longest first.
const OPERATORS: [&str; 22] = [
    "<<=", ">>=", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "^^", "+=", "-=", "*=", "/=",
    "%=", "&=", "|=", "^=", "##",
];

#[derive(Clone, Debug)]
pub(crate) struct Token {
    pub text: Rc<str>,
    /// Where it is written or, if a macro made it, where that was used.
    pub span: Span,
    pub starts_line: bool,
    /// Whether it names a macro that must not be expanded, because it came from that macro.
    pub is_final: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub fn is_word(&self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }
}

/// The tokens of the file at `range` of the source.
pub(super) fn tokens(source: &Source, range: Range<usize>) -> Result<Vec<Token>> {
    let (mut tokens, mut rest, mut starts_line) = (Vec::new(), &source.text[range.clone()], true);
    while let Some(first) = rest.chars().next() {
        let start = range.end - rest.len();
        let length = if rest.starts_with("//") {
            rest.match_indices('\n')
                .map(|(end, _)| end)
                .find(|&end| !rest[..end].ends_with('\\'))
                .unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            let unclosed = || source.error(Span::from(start..start + 2), "this comment is never closed");
            comment.find("*/").ok_or_else(unclosed)? + 4
        } else if rest.starts_with("\\\n") {
            2
        } else if first.is_whitespace() {
            starts_line |= first == '\n';
            first.len_utf8()
        } else {
            let length = token_length(rest, first);
            let (span, starts_line) = (Span::from(start..start + length), std::mem::take(&mut starts_line));
            tokens.push(Token { text: rest[..length].into(), span, starts_line, is_final: false });
            length
        };
        rest = &rest[length..];
    }
    Ok(tokens)
}

fn token_length(text: &str, first: char) -> usize {
    if first == '"' {
        let mut is_escaped = false;
        let end = text[1..].find(|c| {
            let ends = c == '\n' || c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            ends
        });
        return end.filter(|&end| text[1 + end..].starts_with('"')).map_or(1, |end| end + 2);
    }
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let is_number = text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit());
    if !is_word(first) && !is_number {
        return OPERATORS
            .iter()
            .find(|operator| text.starts_with(**operator))
            .map_or(first.len_utf8(), |op| op.len());
    }
    let (is_hexadecimal, mut previous) = (text.starts_with("0x") || text.starts_with("0X"), ' ');
    let end = text.find(|c: char| {
        let is_exponent_sign = matches!((std::mem::replace(&mut previous, c), c), ('e' | 'E', '+' | '-'));
        !(is_word(c) || is_number && (c == '.' || is_exponent_sign && !is_hexadecimal))
    });
    end.unwrap_or(text.len())
}
