//! Mitsuba's `.serialized` files, versions 3 and 4: zlib streams of little-endian arrays, one for each
//! mesh, followed by the offset of each and their number.

use std::io::Read;

use flate2::bufread::ZlibDecoder;
use glam::Vec3;
use raywarp_files::{Location, Result};

use crate::Mesh;

/// A stream that inflates by more than this factor, and to more than [`ALWAYS_ALLOWED`] bytes, is a decompression bomb.
/// Real meshes inflate about tenfold at most.
const MAX_INFLATION: u64 = 50;
const ALWAYS_ALLOWED: u64 = 32 << 20;
const MAX_NAME_BYTES: u64 = 1 << 16;

pub fn decode(bytes: &[u8], part: u32, keeps_colors: bool, file: &Location) -> Result<Mesh> {
    let [0x1c, 0x04, version, 0, ..] = *bytes else {
        return Err(file.invalid("this is not a Mitsuba .serialized file"));
    };
    if !matches!(version, 3 | 4) {
        return Err(file.unsupported(format!("version {version} of the .serialized format")));
    }
    let packed = if part == 0 { &bytes[4..] } else { locate(bytes, version, part, file)? };
    let allowed = (packed.len() as u64 * MAX_INFLATION).max(ALWAYS_ALLOWED);
    read_mesh(&mut Stream { inflater: ZlibDecoder::new(packed), allowed, file }, version, keeps_colors)
}

/// The bytes from the stream of mesh `part` to the end of the file.
fn locate<'a>(bytes: &'a [u8], version: u8, part: u32, file: &Location) -> Result<&'a [u8]> {
    let (rest, count) = bytes.split_at(bytes.len() - 4);
    let count = integer(count);
    if u64::from(part) >= count {
        return Err(file.invalid(format!("there is no shape_index {part}: the file holds {count} meshes")));
    }
    let width = if version == 3 { 4 } else { 8 };
    let offset = rest.rchunks_exact(width).nth((count - 1 - u64::from(part)) as usize).map(integer);
    let stream =
        offset.and_then(|offset| bytes.get(usize::try_from(offset).ok()?..)?.strip_prefix(&bytes[..4]));
    stream.ok_or_else(|| file.invalid("the table of meshes at the end of the file is damaged"))
}

fn integer(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Reads one mesh. Like Mitsuba 3, this ignores the flag that asks for flat shading.
fn read_mesh(stream: &mut Stream, version: u8, keeps_colors: bool) -> Result<Mesh> {
    const NORMALS: u64 = 0x1;
    const UVS: u64 = 0x2;
    const COLORS: u64 = 0x8;
    const DOUBLES: u64 = 0x2000;
    let flags = stream.integer(4)?;
    if version == 4 {
        stream.skip_name()?;
    }
    let (vertex_count, triangle_count) = (stream.integer(8)?, stream.integer(8)?);
    let doubles = flags & DOUBLES != 0;
    let has = |flag| flags & flag != 0;
    let mut mesh = Mesh { positions: stream.vectors(vertex_count, doubles)?, ..Mesh::default() };
    mesh.normals = has(NORMALS).then(|| stream.vectors(vertex_count, doubles)).transpose()?;
    mesh.uvs = has(UVS).then(|| stream.vectors(vertex_count, doubles)).transpose()?;
    if has(COLORS) {
        let colors = stream.vectors::<Vec3, 3>(vertex_count, doubles)?;
        mesh.colors = keeps_colors.then(|| colors.iter().map(|color| color.extend(1.0)).collect());
    }
    mesh.triangles = stream.records(triangle_count, |indices| indices.map(u32::from_le_bytes))?;
    Ok(mesh)
}

struct Stream<'a> {
    inflater: ZlibDecoder<&'a [u8]>,
    /// How many more bytes may be inflated.
    allowed: u64,
    file: &'a Location,
}

impl Stream<'_> {
    /// Inflates `count` items. Memory grows with the data that arrives, not with the count that the file claims.
    fn bytes(&mut self, count: u64, item_size: usize) -> Result<Vec<u8>> {
        let size = count.saturating_mul(item_size as u64);
        self.allowed = self.allowed.checked_sub(size).ok_or_else(|| {
            self.file.too_large(format!(
                "the mesh claims {count} items, over {MAX_INFLATION} times the size of the file"
            ))
        })?;
        let mut bytes = Vec::new();
        match self.inflater.by_ref().take(size).read_to_end(&mut bytes) {
            Ok(read) if read as u64 == size => Ok(bytes),
            _ => Err(self.file.invalid("the file is damaged or cut short")),
        }
    }

    fn integer(&mut self, size: usize) -> Result<u64> {
        Ok(integer(&self.bytes(1, size)?))
    }

    fn skip_name(&mut self) -> Result<()> {
        for _ in 0..MAX_NAME_BYTES {
            if self.integer(1)? == 0 {
                return Ok(());
            }
        }
        Err(self.file.too_large(format!("the name of the mesh is longer than {MAX_NAME_BYTES} bytes")))
    }

    fn vectors<V: From<[f32; N]>, const N: usize>(&mut self, count: u64, doubles: bool) -> Result<Vec<V>> {
        if doubles {
            self.records(count, |values| values.map(|bytes| f64::from_le_bytes(bytes) as f32).into())
        } else {
            self.records(count, |values| values.map(f32::from_le_bytes).into())
        }
    }

    /// Reads `count` records of `N` values, each `SIZE` bytes long.
    fn records<T, const N: usize, const SIZE: usize>(
        &mut self,
        count: u64,
        convert: impl Fn([[u8; SIZE]; N]) -> T,
    ) -> Result<Vec<T>> {
        Ok(self.bytes(count, N * SIZE)?.as_chunks().0.as_chunks().0.iter().copied().map(convert).collect())
    }
}
