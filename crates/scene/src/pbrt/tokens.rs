//! The words, strings and lists of numbers of one file.

use std::borrow::Cow;

use rayon::prelude::*;
use raywarp_files::{Error, Location, Result, quoted};

/// A list longer than this many bytes is parsed by several threads, in pieces of this size.
const PIECE: usize = 1 << 18;

/// A type that a word can stand for.
pub trait Number: Copy + Send + Sync {
    /// The type's name with its article, for messages.
    const NAME: &str;

    fn parse(word: &str) -> Option<Self>;
}

impl Number for f32 {
    const NAME: &str = "a finite number";

    fn parse(word: &str) -> Option<Self> {
        word.parse().ok().filter(|value: &Self| value.is_finite())
    }
}

impl Number for i32 {
    const NAME: &str = "a 32-bit integer";

    fn parse(word: &str) -> Option<Self> {
        word.parse().ok()
    }
}

/// The part of a file that has not been read yet.
pub struct Tokens<'a> {
    rest: &'a str,
    file: &'a Location,
    /// The number of line ends before `rest`.
    lines: usize,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str, file: &'a Location) -> Self {
        Self { rest: text, file, lines: 0 }
    }

    /// Passes over blanks and comments, and gives the first byte of the next token.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let bytes = self.rest.as_bytes();
            let blanks = bytes.iter().position(|byte| !byte.is_ascii_whitespace()).unwrap_or(bytes.len());
            self.skip(blanks);
            if !self.rest.starts_with('#') {
                return self.rest.bytes().next();
            }
            self.skip(self.rest.find(['\n', '\r']).unwrap_or(self.rest.len()));
        }
    }

    fn skip(&mut self, length: usize) {
        let (skipped, rest) = self.rest.split_at(length);
        self.lines += skipped.bytes().filter(|&byte| byte == b'\n').count();
        self.rest = rest;
    }

    /// Where the next token is.
    pub fn location(&mut self) -> Location {
        self.peek();
        self.file.line_after(self.lines)
    }

    /// The next token, as it is written.
    fn upcoming(&mut self) -> &'a str {
        let ends_word = |byte: u8| byte.is_ascii_whitespace() || matches!(byte, b'"' | b'[' | b']' | b'#');
        let length = match self.peek() {
            Some(b'[' | b']') => Some(1),
            Some(b'"') => self.rest[1..].find(['"', '\n']).map(|inside| inside + 2),
            _ => self.rest.bytes().position(ends_word),
        };
        &self.rest[..length.unwrap_or(self.rest.len())]
    }

    /// The error for a next token that is not `wanted`.
    #[cold]
    pub fn expected(&mut self, wanted: &str) -> Error {
        let found = match self.upcoming() {
            "" => "the file ends".into(),
            token if token.starts_with('"') => {
                format!("found the string {}", quoted(token.trim_matches('"')))
            }
            token => format!("found {}", quoted(token)),
        };
        self.location().invalid(format!("expected {wanted}, but {found}"))
    }

    /// The value that `meaning` gives to the next token, which is described as `wanted`.
    pub fn word<T>(&mut self, wanted: &str, meaning: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let word = self.upcoming();
        let value = meaning(word).ok_or_else(|| self.expected(wanted))?;
        self.skip(word.len());
        Ok(value)
    }

    pub fn number<T: Number>(&mut self) -> Result<T> {
        self.word(T::NAME, T::parse)
    }

    /// Reads `true` or `false`, which early versions of pbrt-v4 wrote in quotes.
    pub fn boolean(&mut self) -> Result<bool> {
        self.word("true or false", |word| word.trim_matches('"').parse().ok())
    }

    /// Reads a string in quotes. A backslash escapes only itself and quotes, so that it can separate folders.
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a string in quotes"));
        }
        let (inside, mut value, mut start) = (&self.rest[1..], Cow::Borrowed(""), 0);
        let mut bytes = inside.bytes().enumerate().peekable();
        while let Some((index, byte)) = bytes.next() {
            match byte {
                b'"' => {
                    self.rest = &inside[index + 1..];
                    return Ok(value + &inside[start..index]);
                }
                b'\\' if bytes.next_if(|(_, next)| matches!(next, b'\\' | b'"' | b'\'')).is_some() => {
                    value += &inside[start..index];
                    start = index + 1;
                }
                b'\n' => break,
                _ => {}
            }
        }
        Err(self.location().invalid("the string has no closing quote"))
    }

    /// Passes over `[` if that is next.
    fn open(&mut self) -> bool {
        let opens = self.peek() == Some(b'[');
        self.skip(usize::from(opens));
        opens
    }

    /// Whether the next value, or the first of the next list, is a string.
    pub fn strings_follow(&self) -> bool {
        let mut ahead = Self { ..*self };
        ahead.open();
        ahead.peek() == Some(b'"')
    }

    /// Reads one item, or any number of them in brackets.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if !self.open() {
            return Ok(vec![item(self)?]);
        }
        let mut items = Vec::new();
        while self.peek() != Some(b']') {
            items.push(item(self)?);
        }
        self.skip(1);
        Ok(items)
    }

    /// Reads a [`list`](Self::list) of numbers. The lists of meshes are nearly all of a large file, so a list without
    /// comments or faults is parsed in bulk.
    pub fn numbers<T: Number>(&mut self) -> Result<Vec<T>> {
        if self.peek() == Some(b'[')
            && let Some(end) = self.rest.find(']')
            && let Some(numbers) = parse_all(&self.rest[1..end])
        {
            self.skip(end + 1);
            return Ok(numbers);
        }
        self.list(Self::number)
    }

    /// `N` numbers in a row, with or without brackets.
    pub fn array<const N: usize>(&mut self) -> Result<[f64; N]> {
        let bracketed = self.open();
        let mut values = [0.0; N];
        for value in &mut values {
            *value = self.number::<f32>()?.into();
        }
        if bracketed {
            self.word(&format!("] after {N} numbers"), |word| (word == "]").then_some(()))?;
        }
        Ok(values)
    }
}

/// The words of `text`, if all are numbers.
fn parse_all<T: Number>(text: &str) -> Option<Vec<T>> {
    let parse = |piece: &str| piece.split_ascii_whitespace().map(T::parse).collect::<Option<Vec<T>>>();
    if text.len() <= PIECE {
        return parse(text);
    }
    let (mut pieces, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let overhang = rest.bytes().skip(PIECE).position(|byte| byte.is_ascii_whitespace());
        let (piece, after) = rest.split_at(overhang.map_or(rest.len(), |overhang| PIECE + overhang));
        pieces.push(piece);
        rest = after;
    }
    Some(pieces.into_par_iter().map(parse).collect::<Option<Vec<_>>>()?.concat())
}

/// The numbers of a file that holds nothing else but comments.
pub fn number_file(text: &str, file: &Location) -> Result<Vec<f32>> {
    let mut tokens = Tokens::new(text, file);
    std::iter::from_fn(|| tokens.peek().map(|_| tokens.number())).collect()
}
