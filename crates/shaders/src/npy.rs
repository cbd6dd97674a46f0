//! NumPy's `.npy` files, as buffers of words.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use npyz::{
    DType, DTypeError, Endianness, NpyHeader, Order, Serialize, TypeChar, TypeWrite, WriteOptions,
    WriterBuilder,
};
use raywarp_compiler::ir::Type;

use crate::error::{Error, Result};

/// The largest record whose fields are compared with those of a buffer.
pub(crate) const MAX_RECORD_WORDS: usize = 1 << 14;

/// The type and shape of an array whose numbers all have 32 bits. Its elements may be records.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    dtype: DType,
    shape: Vec<u64>,
}

/// Reads an array's words, in row-major order.
pub fn read(path: &Path) -> Result<(Layout, Vec<u32>)> {
    let read = || -> io::Result<_> {
        let mut file = BufReader::new(File::open(path)?);
        let header = NpyHeader::from_reader(&mut file)
            .map_err(|error| io::Error::other(format!("not a .npy file ({error})")))?;
        let layout = Layout { dtype: header.dtype(), shape: header.shape().to_vec() };
        if !is_words(&layout.dtype) {
            let advice = "convert it, as with `array.astype('<f4')`, '<u4' or '<i4'";
            return Err(io::Error::other(format!(
                "a shader takes little-endian 32-bit numbers, not {}: {advice}",
                layout.dtype.descr()
            )));
        }
        if header.order() == Order::Fortran && layout.shape.iter().filter(|&&length| length > 1).count() > 1 {
            return Err(io::Error::other(
                "the array is in column-major order: save `numpy.ascontiguousarray(array)`",
            ));
        }
        let bytes = layout.word_count().saturating_mul(4);
        // Memory grows with the bytes that are really there, whatever the header claims.
        let (mut words, mut piece, mut rest) = (Vec::new(), vec![0; 1 << 16], bytes);
        while rest > 0 {
            let piece = &mut piece[..rest.min(1 << 16) as usize];
            file.read_exact(piece)
                .map_err(|error| io::Error::other(format!("its header promises {bytes} bytes ({error})")))?;
            words.try_reserve(piece.len() / 4).map_err(io::Error::other)?;
            words.extend(piece.as_chunks().0.iter().copied().map(u32::from_le_bytes));
            rest -= piece.len() as u64;
        }
        Ok((layout, words))
    };
    read().map_err(|error| Error::file(path, error))
}

fn plain(name: &str) -> DType {
    DType::Plain(name.parse().expect("the name is one of NumPy's"))
}

fn is_words(dtype: &DType) -> bool {
    match dtype {
        // Records mark their padding as raw data.
        DType::Plain(plain) if plain.type_char() == TypeChar::RawData => plain.size_field().is_multiple_of(4),
        DType::Plain(plain) => {
            let is_number = matches!(plain.type_char(), TypeChar::Float | TypeChar::Int | TypeChar::Uint);
            is_number && plain.size_field() == 4 && plain.endianness() == Endianness::Little
        }
        DType::Array(_, element) => is_words(element),
        DType::Record(fields) => fields.iter().all(|field| is_words(&field.dtype)),
    }
}

impl Layout {
    /// The layout of `count` unsigned words in a row.
    pub fn words(count: usize) -> Self {
        Self { dtype: plain("<u4"), shape: vec![count as u64] }
    }

    /// The layout of zeros for an image with these sizes, width first. They take the type of the image's texels.
    pub fn texels(sizes: &[u32]) -> Self {
        let shape = sizes.iter().rev().map(|&size| size.into()).chain([4]).collect();
        Self { dtype: plain("|V4"), shape }
    }

    /// The layout of floats.
    pub fn floats(shape: &[u64]) -> Self {
        Self { dtype: plain("<f4"), shape: shape.to_vec() }
    }

    /// A layout whose type is given as the header of a `.npy` file has it, such as `'<f4'` or `[('age', '<i4')]`.
    pub fn new(descr: &str, shape: &[u64]) -> Result<Self> {
        let dtype = DType::parse(descr).ok().filter(is_words);
        let dtype =
            dtype.ok_or_else(|| Error::Request(format!("a shader takes 32-bit numbers, not {descr}")))?;
        Ok(Self { dtype, shape: shape.to_vec() })
    }

    /// The length of each axis, the slowest first.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The number of words in the whole array. It saturates.
    pub fn word_count(&self) -> u64 {
        self.shape.iter().fold(self.element_words() as u64, |words, &length| words.saturating_mul(length))
    }

    /// Whether its elements are floats.
    pub fn holds_floats(&self) -> bool {
        matches!(&self.dtype, DType::Plain(plain) if plain.type_char() == TypeChar::Float)
    }

    /// Gives [untyped](Self::texels) zeros the type `kind`. Returns whether the elements are then of that sort.
    pub(crate) fn adopt(&mut self, kind: Type) -> bool {
        if self.dtype == plain("|V4") {
            self.dtype = plain(if kind == Type::F32 {
                "<f4"
            } else if kind == Type::I32 {
                "<i4"
            } else {
                "<u4"
            });
        }
        self.element_words() == 1 && self.holds_floats() == (kind == Type::F32)
    }

    /// If the elements are records, the offset of each of their numbers in words.
    pub(crate) fn field_offsets(&self) -> Option<Vec<u32>> {
        fn gather(dtype: &DType, next: &mut u32, offsets: &mut Vec<u32>) {
            match dtype {
                DType::Plain(plain) => {
                    offsets.extend((plain.type_char() != TypeChar::RawData).then_some(*next));
                    *next += plain.size_field() as u32 / 4;
                }
                DType::Array(length, element) => (0..*length).for_each(|_| gather(element, next, offsets)),
                DType::Record(fields) => fields.iter().for_each(|field| gather(&field.dtype, next, offsets)),
            }
        }
        let mut offsets = Vec::new();
        (matches!(self.dtype, DType::Record(_)) && self.element_words() <= MAX_RECORD_WORDS).then(|| {
            gather(&self.dtype, &mut 0, &mut offsets);
            offsets
        })
    }

    pub(crate) fn element_words(&self) -> usize {
        self.dtype.num_bytes().map_or(usize::MAX / 4, |bytes| bytes / 4)
    }

    /// Writes a file of this layout, which `words` must fill.
    pub fn write(&self, words: &[u32], out: impl Write) -> io::Result<()> {
        let mut writer =
            WriteOptions::new().dtype(self.dtype.clone()).shape(&self.shape).writer(out).begin_nd()?;
        words.chunks(self.element_words().max(1)).try_for_each(|element| writer.push(&Element(element)))?;
        writer.finish()
    }
}

/// The words of one element, whatever its type.
struct Element<'a>(&'a [u32]);

impl Serialize for Element<'_> {
    type TypeWriter = Self;

    fn writer(_: &DType) -> Result<Self, DTypeError> {
        Ok(Self(&[]))
    }
}

impl TypeWrite for Element<'_> {
    type Value = Self;

    fn write_one<W: Write>(&self, mut out: W, element: &Self) -> io::Result<()> {
        element.0.iter().try_for_each(|word| out.write_all(&word.to_le_bytes()))
    }
}
