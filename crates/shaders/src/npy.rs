//! NumPy's `.npy` files, as buffers of words.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use npyz::{
    DType, DTypeError, Endianness, NpyHeader, Order, Serialize, TypeChar, TypeWrite, WriteOptions,
    WriterBuilder,
};

use crate::error::{Error, Result};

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
        let bytes = layout
            .shape
            .iter()
            .fold(4 * layout.element_words() as u64, |bytes, &length| bytes.saturating_mul(length));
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
        Self { dtype: <u32 as npyz::AutoSerialize>::default_dtype(), shape: vec![count as u64] }
    }

    fn element_words(&self) -> usize {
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
