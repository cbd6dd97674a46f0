//! Mitsuba's `.serialized` files, versions 3 to 5: zlib streams of little-endian arrays, one for each
//! mesh, followed by the offset of each and their number.

use std::collections::HashMap;
use std::io::Read;

use flate2::bufread::ZlibDecoder;
use glam::{Quat, Vec2, Vec3};

use super::Decoded;
use crate::Mesh;
use crate::error::{Location, Result};

/// Meshes deflate to no less than a tenth or so. A stream that inflates by more than this, and to
/// more than [`ALWAYS_ALLOWED`] bytes, is a bomb.
const MAX_INFLATION: u64 = 100;
const ALWAYS_ALLOWED: u64 = 32 << 20;
const LONGEST_NAME: u64 = 1 << 16;

pub fn decode(bytes: &[u8], part: u32, file: &Location) -> Result<Decoded> {
    let [0x1c, 0x04, version, 0, ..] = *bytes else {
        return Err(file.invalid("this is not a Mitsuba .serialized file"));
    };
    if !(3..=5).contains(&version) {
        return Err(file.unsupported(format!("version {version} of the .serialized format")));
    }
    let packed = if part == 0 { &bytes[4..] } else { locate(bytes, version, part, file)? };
    let allowed = (packed.len() as u64 * MAX_INFLATION).max(ALWAYS_ALLOWED);
    let mut stream = Stream { inflater: ZlibDecoder::new(packed), allowed, file };
    if version == 5 { read_interleaved(&mut stream) } else { read_arrays(&mut stream, version) }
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

/// Versions 3 and 4, which have an array for each attribute.
fn read_arrays(stream: &mut Stream, version: u8) -> Result<Decoded> {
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
        stream.vectors::<Vec3, 3>(vertex_count, doubles)?;
    }
    mesh.triangles = stream.words(triangle_count)?;
    // Mitsuba 3 ignores the flag for flat shading in these versions.
    Ok(Decoded { mesh, ..Decoded::default() })
}

/// Version 5, which has a record of 8 floats for each vertex and one of 4 words for each triangle.
fn read_interleaved(stream: &mut Stream) -> Result<Decoded> {
    const NORMALS: u64 = 0x1;
    const TANGENTS: u64 = 0x2;
    const UVS: u64 = 0x4;
    const FLAT: u64 = 0x10;
    let flags = stream.integer(4)?;
    let name_length = stream.integer(4)?;
    stream.bytes(name_length, 1)?;
    let (vertex_count, triangle_count) = (stream.integer(8)?, stream.integer(8)?);
    let (point_count, _normal_count) = (stream.integer(8)?, stream.integer(8)?);
    let vertices: Vec<[f32; 8]> = stream.vectors(vertex_count, false)?;
    let faces: Vec<[u32; 4]> = stream.words(triangle_count)?;
    let point_ids = (point_count > 0).then(|| stream.words::<1>(vertex_count)).transpose()?;

    let has = |flag| flags & flag != 0;
    let normal = |vertex: &[f32; 8]| {
        let stored = Vec3::from_slice(&vertex[3..]);
        if has(TANGENTS) { frame_normal(stored) } else { stored }
    };
    let mesh = Mesh {
        positions: vertices.iter().map(|vertex| Vec3::from_slice(vertex)).collect(),
        normals: has(NORMALS).then(|| vertices.iter().map(normal).collect()),
        uvs: has(UVS).then(|| vertices.iter().map(|vertex| Vec2::from_slice(&vertex[6..])).collect()),
        triangles: faces.iter().map(|&[a, b, c, _material]| [a, b, c]).collect(),
    };
    let mut first_vertex = HashMap::new();
    let points = point_ids.map(|ids| {
        ids.into_iter().zip(0..).map(|(id, vertex)| *first_vertex.entry(id).or_insert(vertex)).collect()
    });
    Ok(Decoded { mesh, points, flat: has(FLAT) })
}

/// The z axis of a tangent frame that is stored as its modified Rodrigues parameters.
fn frame_normal(parameters: Vec3) -> Vec3 {
    let squared = parameters.length_squared();
    Quat::from_vec4((2.0 * parameters).extend(1.0 - squared) / (1.0 + squared)) * Vec3::Z
}

struct Stream<'a> {
    inflater: ZlibDecoder<&'a [u8]>,
    /// How many more bytes may be inflated.
    allowed: u64,
    file: &'a Location,
}

impl Stream<'_> {
    /// Memory grows with the data that arrives, not with the count that the file claims.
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
        for _ in 0..LONGEST_NAME {
            if self.integer(1)? == 0 {
                return Ok(());
            }
        }
        Err(self.file.too_large(format!("the name of the mesh is longer than {LONGEST_NAME} bytes")))
    }

    fn words<const N: usize>(&mut self, count: u64) -> Result<Vec<[u32; N]>> {
        self.records(count, |words| words.map(u32::from_le_bytes))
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
