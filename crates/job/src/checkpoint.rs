//! The file that holds a job's state.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 19 | `raywarp checkpoint` and a line feed |
//! | 4 | The format's version |
//! | 4 + n | The length of the header, and that as JSON: the job's [`Identity`], and when it was last interrupted |
//! | any | The job's own arrays, each a length in 8 bytes and then the 32-bit words of its elements |
//! | 16 | The [`Digest`] of all before it |
//!
//! Numbers are little-endian. A field may be added to the header without a new version, if it has a default.

use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, Take, Write};
use std::path::Path;

use raywarp_kernel::Data;
use serde::{Deserialize, Serialize};

use crate::partial::Stamp;
use crate::{Digest, Error, Identity};

const MAGIC: &[u8] = b"raywarp checkpoint\n";
/// The version of the format, which covers the jobs' own arrays too.
const VERSION: u32 = 1;
const CHECKSUM_BYTES: u64 = 16;
/// The number of elements that are converted at a time.
const CHUNK: usize = 1 << 14;

#[derive(Serialize, Deserialize)]
pub(crate) struct Header {
    #[serde(flatten)]
    pub identity: Identity,
    /// When the job was last interrupted, by which its partial results are recognised.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted: Option<Stamp>,
}

/// Writes a job's arrays to a checkpoint.
pub struct Writer<'a> {
    out: &'a mut dyn Write,
    digest: Digest,
}

impl Writer<'_> {
    /// Appends an array.
    pub fn array<T: Data>(&mut self, values: impl ExactSizeIterator<Item = T>) -> io::Result<()> {
        self.start_array(values.len())?;
        self.extend(values)
    }

    /// Starts an array of `length` elements, which calls of [`Self::extend`] must then give.
    pub fn start_array(&mut self, length: usize) -> io::Result<()> {
        self.bytes(&(length as u64).to_le_bytes())
    }

    /// Appends elements of the array that was started.
    pub fn extend<T: Data>(&mut self, mut values: impl ExactSizeIterator<Item = T>) -> io::Result<()> {
        let mut words = Vec::new();
        while values.len() > 0 {
            words.resize(values.len().min(CHUNK) * T::WORDS, 0);
            words.chunks_exact_mut(T::WORDS).zip(&mut values).for_each(|(words, value)| value.encode(words));
            words.iter_mut().for_each(|word| *word = word.to_le());
            self.bytes(bytemuck::cast_slice(&words))?;
        }
        Ok(())
    }

    /// Appends an array of one element.
    pub fn value(&mut self, value: impl Data) -> io::Result<()> {
        self.array([value].into_iter())
    }

    fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.digest.write_all(bytes)?;
        self.out.write_all(bytes)
    }
}

/// Reads a job's arrays from a checkpoint, in the order in which they were written.
pub struct Reader(Take<BufReader<File>>);

impl Reader {
    /// The next array.
    pub fn array<T: Data>(&mut self) -> io::Result<Vec<T>> {
        self.mapped_array(|value| value)
    }

    /// The next array, with `convert` applied to each element.
    pub fn mapped_array<T: Data, U>(&mut self, mut convert: impl FnMut(T) -> U) -> io::Result<Vec<U>> {
        let length = u64::from_le_bytes(self.bytes()?);
        if length > self.0.limit() / (4 * T::WORDS as u64) {
            return Err(damaged());
        }
        let length = length as usize;
        let (mut values, mut words) = (Vec::with_capacity(length), Vec::new());
        while values.len() < length {
            words.resize((length - values.len()).min(CHUNK) * T::WORDS, 0);
            self.0.read_exact(bytemuck::cast_slice_mut(&mut words))?;
            words.iter_mut().for_each(|word| *word = u32::from_le(*word));
            values.extend(words.chunks_exact(T::WORDS).map(T::decode).map(&mut convert));
        }
        Ok(values)
    }

    /// The next array's only element.
    pub fn value<T: Data>(&mut self) -> io::Result<T> {
        self.array()?.pop().ok_or_else(damaged)
    }

    /// Whether all arrays have been read.
    pub fn is_at_end(&self) -> bool {
        self.0.limit() == 0
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }

    /// Opens a file whose kind, version and checksum are right, and reads its header.
    fn open(path: &Path) -> io::Result<(Self, Header)> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let length = metadata.len().saturating_sub(CHECKSUM_BYTES);
        let mut reader = Self(BufReader::with_capacity(1 << 18, File::open(path)?).take(metadata.len()));
        if !reader.bytes::<{ MAGIC.len() }>().is_ok_and(|start| start == MAGIC) {
            return Err(io::Error::other("it is not a checkpoint"));
        }
        let version = u32::from_le_bytes(reader.bytes().map_err(|_| damaged())?);
        if version != VERSION {
            return Err(io::Error::other(format!(
                "its format is version {version}, and this release reads {VERSION}"
            )));
        }

        let (mut file, mut digest, mut checksum) = (reader.0.into_inner(), Digest::default(), Vec::new());
        file.rewind()?;
        io::copy(&mut file.by_ref().take(length), &mut digest)?;
        file.read_to_end(&mut checksum)?;
        if checksum != digest.finish().to_le_bytes() {
            return Err(damaged());
        }

        file.rewind()?;
        let mut reader = Self(file.take(length));
        reader.bytes::<{ MAGIC.len() + 4 }>()?;
        let json_bytes = u32::from_le_bytes(reader.bytes()?);
        let header = serde_json::from_reader(reader.0.by_ref().take(json_bytes.into()))?;
        Ok((reader, header))
    }
}

/// The error for contents that no job writes.
pub fn damaged() -> io::Error {
    io::Error::other("it is damaged")
}

/// Loads the checkpoint at `path`: its header, and what `read` makes of the rest. There is none if there is no such
/// file.
pub(crate) fn load<T>(
    path: &Path,
    identity: &Identity,
    read: impl FnOnce(&mut Reader) -> io::Result<T>,
) -> Result<Option<(Header, T)>, Error> {
    let state =
        Reader::open(path).and_then(|(mut reader, header)| match header.identity.difference(identity) {
            Some(difference) => Err(io::Error::other(difference)),
            None => Ok((header, read(&mut reader)?)),
        });
    match state {
        Ok(state) => Ok(Some(state)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::Checkpoint { path: path.to_owned(), reason: error.to_string() }),
    }
}

/// The identity of the checkpoint at `path`, if it can be read.
pub(crate) fn identity(path: &Path) -> Option<Identity> {
    Reader::open(path).ok().map(|(_, header)| header.identity)
}

/// Replaces the checkpoint at `path`, or else leaves it as it was.
pub(crate) fn save(
    path: &Path,
    header: &Header,
    write: impl FnOnce(&mut Writer) -> io::Result<()>,
) -> Result<(), Error> {
    Ok(raywarp_files::write_durably(path, |out| {
        let (mut writer, json) = (Writer { out, digest: Digest::default() }, serde_json::to_vec(header)?);
        writer.bytes(&[MAGIC, &VERSION.to_le_bytes(), &(json.len() as u32).to_le_bytes(), &json].concat())?;
        write(&mut writer)?;
        writer.out.write_all(&writer.digest.finish().to_le_bytes())
    })?)
}
