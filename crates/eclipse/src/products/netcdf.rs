//! Writes NetCDF's classic format, with 64-bit offsets (CDF-2).
//!
//! It is a header, the fixed variables, and then one record after another, so it can be written as a stream.

use std::io::{self, Write};

const DIMENSION_LIST: u32 = 10;
const VARIABLE_LIST: u32 = 11;
const ATTRIBUTE_LIST: u32 = 12;
const CHAR: u32 = 2;
const FLOAT: u32 = 5;
const DOUBLE: u32 = 6;

/// A variable. One whose first dimension is number 0 has a part in each record.
pub struct Variable<'a> {
    pub name: &'a str,
    pub dimensions: &'a [u32],
    pub attributes: Vec<(&'a str, &'a str)>,
    /// Whether its values are `f64`, and not `f32`.
    pub double: bool,
}

#[derive(Default)]
struct Header(Vec<u8>);

impl Header {
    fn word(&mut self, word: u32) {
        self.0.extend(word.to_be_bytes());
    }

    fn text(&mut self, text: &str) {
        self.word(text.len() as u32);
        self.0.extend(text.bytes());
        self.0.resize(self.0.len().next_multiple_of(4), 0);
    }

    fn list<T>(&mut self, tag: u32, items: &[T], mut each: impl FnMut(&mut Self, &T)) {
        self.word(if items.is_empty() { 0 } else { tag });
        self.word(items.len() as u32);
        items.iter().for_each(|item| each(self, item));
    }

    fn attributes(&mut self, attributes: &[(&str, &str)]) {
        self.list(ATTRIBUTE_LIST, attributes, |header, (name, value)| {
            header.text(name);
            header.word(CHAR);
            header.text(value);
        });
    }
}

/// The header of a file whose first dimension counts the records. The values must follow in the order of
/// `variables`, in which the fixed ones come first.
pub fn header(dimensions: &[(&str, usize)], attributes: &[(&str, &str)], variables: &[Variable]) -> Vec<u8> {
    let starting_at = |mut offset: u64| {
        let mut header = Header(b"CDF\x02".to_vec());
        header.word(dimensions[0].1 as u32);
        let mut lengths = dimensions.to_vec();
        lengths[0].1 = 0;
        header.list(DIMENSION_LIST, &lengths, |header, (name, length)| {
            header.text(name);
            header.word(*length as u32);
        });
        header.attributes(attributes);
        header.list(VARIABLE_LIST, variables, |header, variable| {
            header.text(variable.name);
            header.word(variable.dimensions.len() as u32);
            variable.dimensions.iter().for_each(|&dimension| header.word(dimension));
            header.attributes(&variable.attributes);
            let values: usize =
                variable.dimensions.iter().map(|&dimension| lengths[dimension as usize].1.max(1)).product();
            let (kind, bytes) = if variable.double { (DOUBLE, 8 * values) } else { (FLOAT, 4 * values) };
            header.word(kind);
            header.word(bytes as u32);
            header.0.extend(offset.to_be_bytes());
            offset += bytes as u64;
        });
        header.0
    };
    starting_at(starting_at(0).len() as u64)
}

/// Writes `values` as `encode` gives their bytes, in pieces that stay in the cache.
pub fn write_values<T: Copy, const N: usize>(
    out: &mut impl Write,
    values: &[T],
    encode: impl Fn(T) -> [u8; N],
) -> io::Result<()> {
    values.chunks(1 << 16).try_for_each(|piece| {
        out.write_all(Vec::from_iter(piece.iter().copied().map(&encode)).as_flattened())
    })
}
