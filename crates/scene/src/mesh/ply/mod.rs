//! The Stanford polygon format, as text and in both byte orders.
//!
//! Any layout is read one value at a time. The layout that nearly all large files have (little-endian
//! floats, and triangles of 32-bit indices) is also recognised and copied in bulk.

mod attribute;
mod faces;
mod header;
pub mod sizes;

use glam::{Vec2, Vec3};
use raywarp_files as files;
use raywarp_files::{Error, Location, Result, quoted};

use self::attribute::Channels;
use self::header::{Element, Header, Property, Scalar, Storage};
use super::raw::RawMesh;
use crate::Mesh;
use crate::stage::Recentring;

const UV_NAMES: [[&str; 2]; 4] =
    [["u", "v"], ["s", "t"], ["texture_u", "texture_v"], ["texture_s", "texture_t"]];

/// Decodes a file. With `standalone` it is read in full, and its positions are recentred. Without, it is read as
/// Mitsuba would, and keeps each of the named `attributes` that it has.
pub fn decode(
    bytes: &[u8],
    file: &Location,
    standalone: Option<Recentring>,
    attributes: &[String],
) -> Result<RawMesh> {
    let header = Header::parse(bytes, file)?;
    let mut body = Body { storage: header.storage, bytes, rest: &bytes[header.size..], file };
    let vertices = header.elements.iter().find(|element| element.name == "vertex");
    let vertices = vertices.ok_or_else(|| file.invalid("the file has no \"vertex\" element"))?;
    let mut raw = RawMesh { materials: header.textures, is_z_up: header.is_blenders, ..RawMesh::default() };
    if !raw.materials.is_empty() {
        raw.start_run(0, |run| run.material = Some(0));
    }
    let mut has_faces = false;
    for element in &header.elements {
        let count = body.plausible_count(element)?;
        match element.name.as_str() {
            "vertex" if std::ptr::eq(element, vertices) => {
                read_vertices(&mut body, element, count, standalone, attributes, &mut raw.mesh)?;
            }
            "face" | "tristrips" if count > 0 && std::mem::replace(&mut has_faces, true) => {
                return Err(element.at.unsupported("a second list of faces"));
            }
            "face" if count > 0 => {
                faces::read_faces(
                    &mut body,
                    element,
                    (count, vertices.count),
                    standalone.is_some(),
                    attributes,
                    &mut raw,
                )?;
            }
            "tristrips" if count > 0 => {
                raw.mesh.triangles = faces::read_strips(&mut body, element, count, vertices.count)?;
            }
            _ => (0..count).try_for_each(|_| body.record(element, |_, _| Ok(())))?,
        }
    }
    if standalone.is_some() && raw.points.is_empty() {
        raw.points = (0..raw.mesh.positions.len() as u32).collect();
    }
    if !body.rest.iter().all(|&byte| byte.is_ascii_whitespace() || byte == 0) {
        body.rest = body.rest.trim_ascii_start();
        return Err(body.invalid("the file holds more data than its header describes"));
    }
    Ok(raw)
}

fn read_vertices(
    body: &mut Body,
    element: &Element,
    count: usize,
    standalone: Option<Recentring>,
    attributes: &[String],
    mesh: &mut Mesh,
) -> Result<()> {
    let position =
        element.fields(["x", "y", "z"]).ok_or_else(|| element.at.invalid("the vertices lack x, y or z"))?;
    let normal = element.fields(["nx", "ny", "nz"]);
    let uv = UV_NAMES.iter().find_map(|&names| element.fields(names));
    let moved = standalone.filter(|recentring| *recentring != Recentring::NONE);

    // Any other layout is first converted to a table of little-endian floats.
    let width = element.properties.len();
    let is_float = |property: &Property| property.scalar == Scalar::F32 && property.length.is_none();
    let mut converted: Vec<[u8; 4]>;
    let table = if body.storage == Storage::LittleEndian
        && element.properties.iter().all(is_float)
        && moved.is_none()
    {
        body.take(count * width * 4)?.as_chunks().0
    } else {
        converted = vec![[0; 4]; count * width];
        for (vertex, row) in converted.chunks_exact_mut(width).enumerate() {
            body.record(element, |field, mut value| {
                if let Some(moved) = moved
                    && let Some(axis) = position.iter().position(|&it| it == field)
                {
                    value = moved.apply(value, axis);
                }
                row[field] = (value as f32).to_le_bytes();
                if !(value as f32).is_finite() && position.contains(&field) {
                    return Err(format!(
                        "the {} of vertex {vertex} is not finite",
                        element.properties[field].name
                    ));
                }
                Ok(())
            })?;
        }
        &converted[..]
    };
    mesh.positions = columns::<Vec3, 3>(table, width, position);
    mesh.normals = normal.map(|fields| columns::<Vec3, 3>(table, width, fields));
    mesh.uvs = uv.map(|fields| columns::<Vec2, 2>(table, width, fields));
    let values = |channels: Channels| columns::<Vec3, 3>(table, width, channels.fields);
    mesh.colors = Channels::find(element, "color").map(|it| it.to_colors(values(it), standalone.is_some()));
    for (number, channels) in Channels::of_wanted(element, attributes) {
        mesh.attributes.insert(number, channels.to_attribute(values(channels), false));
    }
    Ok(())
}

/// A vector for each row of a table of little-endian floats.
fn columns<V: From<[f32; N]>, const N: usize>(table: &[[u8; 4]], width: usize, fields: [usize; N]) -> Vec<V> {
    table.chunks_exact(width).map(|row| fields.map(|field| f32::from_le_bytes(row[field])).into()).collect()
}

/// The records that have not been read yet.
pub struct Body<'a> {
    storage: Storage,
    /// The whole file, of which `rest` is the end.
    bytes: &'a [u8],
    rest: &'a [u8],
    file: &'a Location,
}

impl<'a> Body<'a> {
    /// The number of records to read, once it is known that the file can hold them.
    fn plausible_count(&self, element: &Element) -> Result<usize> {
        match self.rest.len().checked_div(element.smallest_record(self.storage)) {
            None => Ok(0),
            Some(most) if element.count <= most as u64 => Ok(element.count as usize),
            Some(_) => Err(element.at.invalid(format!(
                "the file is cut short: {} bytes cannot hold {} {} records",
                self.rest.len(),
                element.count,
                quoted(&element.name)
            ))),
        }
    }

    /// Reads a record, and gives `visit` each value with the index of its field.
    fn record(
        &mut self,
        element: &Element,
        mut visit: impl FnMut(usize, f64) -> Result<(), String>,
    ) -> Result<()> {
        for (field, property) in element.properties.iter().enumerate() {
            let length = property.length.map_or(Ok(1.0), |scalar| self.value(scalar))?;
            if f64::from(length as u32) != length {
                return Err(self.invalid(format!("a list cannot have {length} items")));
            }
            for _ in 0..length as u32 {
                let value = self.value(property.scalar)?;
                visit(field, value).map_err(|problem| self.invalid(problem))?;
            }
        }
        Ok(())
    }

    fn value(&mut self, scalar: Scalar) -> Result<f64> {
        if self.storage == Storage::Ascii {
            self.rest = self.rest.trim_ascii_start();
            let length = self.rest.iter().position(u8::is_ascii_whitespace).unwrap_or(self.rest.len());
            let word = self.take(length.max(1))?;
            let value = str::from_utf8(word).ok().and_then(|word| word.parse().ok());
            return value
                .ok_or_else(|| self.invalid(format!("{} is not a number", quoted(&files::text(word)))));
        }
        let bytes = self.take(scalar.size())?;
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.storage == Storage::BigEndian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rfold(0, append)
        };
        Ok(match scalar {
            Scalar::U8 | Scalar::U16 | Scalar::U32 => f64::from(bits as u32),
            Scalar::I8 => f64::from(bits as i8),
            Scalar::I16 => f64::from(bits as i16),
            Scalar::I32 => f64::from(bits as i32),
            Scalar::I64 => bits as i64 as f64,
            Scalar::U64 => bits as f64,
            Scalar::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Scalar::F32 => f64::from(f32::from_bits(bits as u32)),
            Scalar::F64 => f64::from_bits(bits),
        })
    }

    fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..size).ok_or_else(|| self.invalid("the file is cut short"))
    }

    /// An error at the current line, if the file is text.
    #[cold]
    fn invalid(&self, problem: impl Into<String>) -> Error {
        if self.storage != Storage::Ascii {
            return self.file.invalid(problem);
        }
        let read = &self.bytes[..self.bytes.len() - self.rest.len()];
        self.file.line_after(read.iter().filter(|&&byte| byte == b'\n').count()).invalid(problem)
    }
}
