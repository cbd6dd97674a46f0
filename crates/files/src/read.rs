//! Reads input files.

use std::fs;
use std::io::Read;

use flate2::bufread::MultiGzDecoder;

use crate::{ErrorKind, Location, Result};

/// Opens a file. Devices and pipes, which may never end, are refused.
pub fn open(file: &Location) -> Result<fs::File> {
    match fs::metadata(&file.path) {
        Ok(metadata) if !metadata.is_file() => Err(unreadable(file, "it is not a regular file")),
        _ => fs::File::open(&file.path).map_err(|error| unreadable(file, error)),
    }
}

/// Reads the whole of a file that [`open`] accepts.
pub fn read(file: &Location) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(file)?.read_to_end(&mut bytes).map_err(|error| unreadable(file, error))?;
    Ok(bytes)
}

fn unreadable(file: &Location, reason: impl std::fmt::Display) -> crate::Error {
    file.error(ErrorKind::Io, format!("cannot read the file: {reason}"))
}

/// Reads a whole file, and decompresses it if it is gzip. A decompression bomb is refused.
pub fn read_unpacked(file: &Location) -> Result<Vec<u8>> {
    /// A stream may grow to this many bytes plus [`MAX_INFLATION`] times its size. Real meshes and scenes grow about
    /// tenfold.
    const ALWAYS_ALLOWED: usize = 64 << 20;
    const MAX_INFLATION: usize = 100;
    const STEP: u64 = 1 << 20;
    let packed = read(file)?;
    if !packed.starts_with(&[0x1f, 0x8b]) {
        return Ok(packed);
    }
    let damaged = |error| file.invalid(format!("cannot unpack the file: {error}"));
    let (mut decoder, mut bytes) = (MultiGzDecoder::new(packed.as_slice()), Vec::new());
    while decoder.by_ref().take(STEP).read_to_end(&mut bytes).map_err(damaged)? > 0 {
        let consumed = packed.len() - decoder.get_ref().len();
        if bytes.len() > ALWAYS_ALLOWED + MAX_INFLATION * consumed {
            return Err(file.too_large(format!("the file unpacks to over {MAX_INFLATION} times its size")));
        }
    }
    Ok(bytes)
}
