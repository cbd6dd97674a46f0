//! Finds the items in a file of the prelude without parsing them, and repeats those that have `#[each]`.
//!
//! `#[each($A $B: a b, c d)]` repeats an item, once with `a` and `b` in place of `$A` and `$B`, and once with `c` and
//! `d`. `#![each(..)]` repeats the rest of the file. A value of `_` stands for nothing, and one such as `x|y` is a list
//! for an `#[each]` further in.

use std::borrow::Cow;
use std::rc::Rc;

/// An item, or a member of an `impl`, a trait or a module.
pub struct Piece {
    /// What each `#[each]` before it holds.
    repeats: Vec<&'static str>,
    /// Its text, with its other attributes.
    pub text: &'static str,
    /// The part of the text before the braces, or all of it.
    pub head: &'static str,
    /// `fn`, `impl`, `const` or the like.
    pub keyword: &'static str,
    /// The word after the keyword.
    pub name: &'static str,
    pub members: Vec<Piece>,
}

/// What each placeholder stands for in one repetition.
#[derive(Clone, Default)]
pub struct Substitution(Rc<[(&'static str, String)]>);

impl Substitution {
    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some((before, rest)) = text.split_once('$') else { return text.into() };
        let mut result = before.to_owned();
        for part in rest.split('$') {
            let known = self.0.iter().find_map(|(name, value)| Some((&**value, part.strip_prefix(name)?)));
            let (value, after) = known.unwrap_or(("$", part));
            result.extend([value, after]);
        }
        result.into()
    }

    /// This substitution, extended by each row of an `#[each]`.
    fn rows(&self, repeat: &'static str) -> Vec<Self> {
        let (names, rows) = repeat.split_once(':').unwrap_or_default();
        let separator = if rows.contains(',') { ',' } else { '|' };
        let extended = |row: &str| {
            let values = row.split_whitespace().map(|value| if value == "_" { "" } else { value }.to_owned());
            let names = names.split_whitespace().map(|name| name.trim_start_matches('$'));
            Self(self.0.iter().cloned().chain(names.zip(values)).collect())
        };
        self.apply(rows).split(separator).map(extended).collect()
    }
}

impl Piece {
    /// The substitution for each repetition of this piece, inside one repetition of what surrounds it.
    pub fn repetitions(&self, outer: &Substitution) -> Vec<Substitution> {
        self.repeats.iter().fold(vec![outer.clone()], |known, repeat| {
            known.iter().flat_map(|substitution| substitution.rows(repeat)).collect()
        })
    }
}

/// The pieces of a file, or of what stands between the braces of an `impl`, a trait or a module.
pub fn outline(mut text: &'static str) -> Vec<Piece> {
    let (mut pieces, mut of_file, mut of_piece) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        text = text.trim_start();
        let repeat = |start| text.strip_prefix(start)?.split_once(")]");
        if text.is_empty() {
            return pieces;
        } else if text.starts_with("//") {
            text = text.split_once('\n').map_or("", |(_, rest)| rest);
        } else if let Some((rows, rest)) = repeat("#![each(") {
            of_file.push(rows);
            text = rest;
        } else if let Some((rows, rest)) = repeat("#[each(") {
            of_piece.push(rows);
            text = rest;
        } else {
            let piece = first_piece(text, of_file.iter().copied().chain(of_piece.drain(..)).collect());
            text = &text[piece.text.len()..];
            pieces.push(piece);
        }
    }
}

fn first_piece(text: &'static str, repeats: Vec<&'static str>) -> Piece {
    let mut bare = text;
    while let Some((_, rest)) = bare.strip_prefix("#[").and_then(|attribute| attribute.split_once(']')) {
        bare = rest.trim_start();
    }
    let mut words = bare.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '$');
    let (keyword, name) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let (open, end) = extent(text, matches!(keyword, "const" | "type" | "use"));
    let inside = open.filter(|_| matches!(keyword, "impl" | "trait" | "mod"));
    let members = inside.map(|open| outline(&text[open + 1..end - 1])).unwrap_or_default();
    Piece { repeats, text: &text[..end], head: &text[..open.unwrap_or(end)], keyword, name, members }
}

/// The position of the first item's opening brace, if it has one, and of its end.
fn extent(text: &str, needs_semicolon: bool) -> (Option<usize>, usize) {
    let (bytes, mut at, mut depth, mut open) = (text.as_bytes(), 0, 0, None);
    while at < bytes.len() {
        let skip_to = |end| text[at + 1..].find(end).map_or(bytes.len(), |length| at + 1 + length);
        match bytes[at] {
            b'"' => at = skip_to('"'),
            b'/' if bytes.get(at + 1) == Some(&b'/') => at = skip_to('\n'),
            b'{' if depth == 0 => (open, depth) = (open.or(Some(at)), 1),
            b'{' | b'(' | b'[' => depth += 1,
            b'}' if depth == 1 && !needs_semicolon => return (open, at + 1),
            b'}' | b')' | b']' => depth -= 1,
            b';' if depth == 0 => return (open, at + 1),
            _ => {}
        }
        at += 1;
    }
    (open, bytes.len())
}
