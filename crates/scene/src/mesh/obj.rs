//! Wavefront OBJ. All groups and objects of a file make one mesh.

use std::collections::HashMap;

use glam::{Vec2, Vec3};

use super::fan;
use crate::error::{Location, Result, quoted};
use crate::{Mesh, files};

/// The index of an attribute that a corner does not give.
const NONE: u32 = u32::MAX;

pub fn decode(bytes: &[u8], file: &Location) -> Result<Mesh> {
    let mut reader = Reader::default();
    let mut continued = String::new();
    for (index, line) in files::text(bytes).lines().enumerate() {
        if let Some(start) = line.strip_suffix('\\').filter(|_| !line.starts_with('#')) {
            continued.extend([start, " "]);
            continue;
        }
        let read = if continued.is_empty() {
            reader.line(line)
        } else {
            reader.line(&(std::mem::take(&mut continued) + line))
        };
        read.map_err(|fault| fault.at(&file.line_after(index)))?;
    }
    reader.line(&continued).map_err(|fault| fault.at(file))?;
    Ok(reader.finish())
}

enum Fault {
    Invalid(String),
    FreeForm,
}

impl Fault {
    fn at(self, line: &Location) -> crate::Error {
        match self {
            Self::Invalid(problem) => line.invalid(problem),
            Self::FreeForm => line.unsupported("a free-form surface"),
        }
    }
}

/// The indices of a face corner's attributes. Each distinct corner becomes a vertex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Corner {
    position: u32,
    uv: u32,
    normal: u32,
}

#[derive(Default)]
struct Reader {
    positions: Vec<Vec3>,
    uvs: Vec<Vec2>,
    normals: Vec<Vec3>,
    vertices: Vec<Corner>,
    /// The first vertex at each position. Most corners match it, and need no hashing.
    first_vertex: Vec<u32>,
    later_vertices: HashMap<Corner, u32>,
    triangles: Vec<[u32; 3]>,
    polygon: Vec<u32>,
}

impl Reader {
    fn line(&mut self, line: &str) -> Result<(), Fault> {
        // Old Macs end lines with a carriage return alone.
        line.split('\r').try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &str) -> Result<(), Fault> {
        let mut words = statement.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
        match words.next().unwrap_or_default() {
            "v" => {
                self.positions.push(vector(&mut words)?);
                self.first_vertex.push(NONE);
            }
            "vn" => self.normals.push(vector(&mut words)?),
            "vt" => self.uvs.push(Vec2::new(number(words.next())?, number(words.next().or(Some("0")))?)),
            "f" | "fo" => {
                self.polygon.clear();
                for word in words {
                    let vertex = self.vertex(word)?;
                    self.polygon.push(vertex);
                }
                // Some exporters write a loose edge as a face with 2 corners.
                if self.polygon.len() < 2 {
                    return Err(Fault::Invalid("a face needs at least 3 corners".into()));
                }
                self.triangles.extend(fan(&self.polygon));
            }
            "surf" => return Err(Fault::FreeForm),
            // Names, materials, points and lines make no surface.
            other if other.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_' || byte == b'2') => {}
            other => return Err(Fault::Invalid(format!("{} is not an OBJ statement", quoted(other)))),
        }
        Ok(())
    }

    /// The vertex for a corner written `v`, `v/vt`, `v//vn` or `v/vt/vn`.
    fn vertex(&mut self, word: &str) -> Result<u32, Fault> {
        let malformed = || Fault::Invalid(format!("{} is not a face corner", quoted(word)));
        let mut parts = word.as_bytes().splitn(3, |&byte| byte == b'/');
        let mut index = |kind: &str, count: usize| {
            let Some(part) = parts.next().filter(|part| !part.is_empty()) else { return Ok(NONE) };
            let number = integer(part).ok_or_else(malformed)?;
            // Indices start at 1, and negative ones count back from the latest.
            let index = if number < 0 { count as i64 + number } else { number - 1 };
            u32::try_from(index).ok().filter(|&index| (index as usize) < count).ok_or_else(|| {
                Fault::Invalid(format!("the face uses {kind} {number}, but {count} are defined before it"))
            })
        };
        let corner = Corner {
            position: index("vertex", self.positions.len())?,
            uv: index("texture coordinate", self.uvs.len())?,
            normal: index("normal", self.normals.len())?,
        };
        let first = self.first_vertex.get_mut(corner.position as usize).ok_or_else(malformed)?;
        let slot = match self.vertices.get(*first as usize) {
            Some(&existing) if existing != corner => self.later_vertices.entry(corner).or_insert(NONE),
            _ => first,
        };
        if *slot == NONE {
            *slot = self.vertices.len() as u32;
            self.vertices.push(corner);
        }
        Ok(*slot)
    }

    fn finish(self) -> Mesh {
        Mesh {
            positions: self.gather(&self.positions, |corner| corner.position).unwrap_or_default(),
            normals: self.gather(&self.normals, |corner| corner.normal),
            uvs: self.gather(&self.uvs, |corner| corner.uv),
            triangles: self.triangles,
            ..Mesh::default()
        }
    }

    /// An attribute for each vertex, if any has it. It is zero at those that do not.
    fn gather<T: Copy + Default>(&self, values: &[T], index: impl Fn(&Corner) -> u32) -> Option<Vec<T>> {
        let value = |corner| values.get(index(corner) as usize).copied().unwrap_or_default();
        self.vertices
            .iter()
            .any(|corner| index(corner) != NONE)
            .then(|| self.vertices.iter().map(value).collect())
    }
}

fn integer(text: &[u8]) -> Option<i64> {
    let (sign, digits) = text.strip_prefix(b"-").map_or((1, text), |digits| (-1, digits));
    let valid = (1..=18).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
    valid.then(|| sign * digits.iter().fold(0, |value, digit| 10 * value + i64::from(digit - b'0')))
}

fn number(word: Option<&str>) -> Result<f32, Fault> {
    let word = word.ok_or_else(|| Fault::Invalid("the line has too few numbers".into()))?;
    let value = word.parse().ok().filter(|value: &f32| value.is_finite());
    value.ok_or_else(|| Fault::Invalid(format!("{} is not a finite number", quoted(word))))
}

fn vector<'a>(words: &mut impl Iterator<Item = &'a str>) -> Result<Vec3, Fault> {
    Ok(Vec3::new(number(words.next())?, number(words.next())?, number(words.next())?))
}
