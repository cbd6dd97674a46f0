//! Decodes Wavefront OBJ files.

use std::collections::HashMap;

use glam::{Vec2, Vec3, Vec4};
use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};

use super::raw::{RawMesh, Smoothing, float_white, linear_colors};
use super::{Triangulator, fan};
use crate::Mesh;
use crate::stage::Recentring;

/// The index of an attribute that a corner does not give.
const NONE: u32 = u32::MAX;
/// The colour of a vertex that has none, in a file where others do.
pub const NO_COLOR: Vec4 = Vec4::NEG_ONE;

/// Decodes a file. With `standalone` it is read in full, and its positions are recentred. Without, only what Mitsuba 3
/// uses is read.
pub fn decode(bytes: &[u8], file: &Location, standalone: Option<Recentring>) -> Result<RawMesh> {
    let mut reader = Reader { standalone, ..Reader::default() };
    statements(&files::text(bytes), |statement, line| {
        let at = || file.line_after(line);
        reader.statement(statement, at).map_err(|fault| fault.at(&at()))
    })?;
    Ok(reader.finish())
}

/// Calls `read` with each statement of an OBJ or MTL file, and with the index of the statement's last line.
pub fn statements(text: &str, mut read: impl FnMut(&str, usize) -> Result<()>) -> Result<()> {
    // Old Macs end lines with a carriage return alone.
    let mut read_line = |line: &str, index| line.split('\r').try_for_each(|statement| read(statement, index));
    let (mut continued, mut last) = (String::new(), 0);
    for (index, line) in text.lines().enumerate() {
        // In the code pages of East Asia, a backslash can be the second byte of a character.
        let continues = |start: &&str| {
            !line.starts_with('#') && start.chars().next_back().and_then(files::stray_byte).is_none()
        };
        if let Some(start) = line.strip_suffix('\\').filter(continues) {
            continued.extend([start, " "]);
            last = index;
        } else if continued.is_empty() {
            read_line(line, index)?;
        } else {
            read_line(&(std::mem::take(&mut continued) + line), index)?;
        }
    }
    read_line(&continued, last)
}

/// The rest of a statement after its keyword, such as a name with spaces in it.
pub fn argument(statement: &str) -> &str {
    statement.trim().split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim_start())
}

enum Fault {
    Invalid(String),
    Unsupported(&'static str),
}

impl Fault {
    fn at(self, line: &Location) -> crate::Error {
        match self {
            Self::Invalid(problem) => line.invalid(problem),
            Self::Unsupported(feature) => line.unsupported(feature),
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
    standalone: Option<Recentring>,
    /// The result, except for its mesh and its points, which [`Self::finish`] adds.
    raw: RawMesh,
    material_numbers: HashMap<String, usize>,
    positions: Vec<Vec3>,
    /// The colour of each position, up to the last position that has one.
    colors: Vec<Option<Vec3>>,
    uvs: Vec<Vec2>,
    normals: Vec<Vec3>,
    vertices: Vec<Corner>,
    /// The first vertex at each position. Most corners match it, and need no hashing.
    first_vertex: Vec<u32>,
    later_vertices: HashMap<Corner, u32>,
    triangles: Vec<[u32; 3]>,
    polygon: Vec<u32>,
    triangulator: Triangulator,
}

impl Reader {
    fn statement(&mut self, statement: &str, at: impl Fn() -> Location) -> Result<(), Fault> {
        let mut words = statement.split_ascii_whitespace().take_while(|word| !word.starts_with('#'));
        let is_standalone = self.standalone.is_some();
        // Exporters write these for the normals of faces that have no area.
        let is_undefined = || {
            is_standalone
                && ["nan", "#ind", "inf"].iter().any(|word| statement.to_ascii_lowercase().contains(word))
        };
        match words.next().unwrap_or_default() {
            "v" => self.position(&mut words)?,
            "vn" => self.normals.push(or_zero(vector(&mut words), is_undefined)?),
            "vt" => {
                let uv =
                    number(words.next()).and_then(|u| Ok(Vec2::new(u, number(words.next().or(Some("0")))?)));
                self.uvs.push(or_zero(uv, is_undefined)?);
            }
            "mtllib" if is_standalone => self.raw.libraries.push((argument(statement).into(), at())),
            "usemtl" if is_standalone => {
                let (name, materials) = (argument(statement), &mut self.raw.materials);
                let number = *self.material_numbers.entry(name.into()).or_insert_with(|| {
                    materials.push((name.into(), at()));
                    materials.len() - 1
                });
                self.raw.start_run(self.triangles.len(), |run| {
                    (run.material, run.section) = (Some(number), run.section + 1)
                });
            }
            "g" if is_standalone => self.raw.start_run(self.triangles.len(), |run| run.section += 1),
            "s" if is_standalone => {
                let smoothing = match words.next().unwrap_or("off").to_ascii_lowercase().as_str() {
                    "off" | "0" | "null" => Smoothing::Flat,
                    group => Smoothing::Group(group.parse().unwrap_or(u32::MAX)),
                };
                self.raw.start_run(self.triangles.len(), |run| run.smoothing = smoothing);
            }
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
                if is_standalone {
                    let position =
                        |vertex: u32| self.positions[self.vertices[vertex as usize].position as usize];
                    self.triangulator
                        .split(&self.polygon, position, &mut self.triangles)
                        .map_err(Fault::Invalid)?;
                } else {
                    self.triangles.extend(fan(&self.polygon));
                }
            }
            "surf" => return Err(Fault::Unsupported("a free-form surface")),
            "call" if is_standalone => return Err(Fault::Unsupported("calling another file")),
            "p" | "l" | "curv" => _ = self.raw.first_line.get_or_insert_with(at),
            "" if is_standalone && let Some(digits) = statement.strip_prefix("#MRGB ") => {
                self.polypaint(digits)
            }
            // Other statements, such as names, do not affect the surface.
            other if other.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_' || byte == b'2') => {}
            other => return Err(Fault::Invalid(format!("{} is not an OBJ statement", quoted(other)))),
        }
        Ok(())
    }

    /// Reads a position, and the colour that scanners write after it.
    fn position<'a>(&mut self, words: &mut impl Iterator<Item = &'a str>) -> Result<(), Fault> {
        let position = match self.standalone {
            Some(moved) if moved != Recentring::NONE => {
                let mut coordinate = |axis| number(words.next()).map(|value| moved.apply(value, axis) as f32);
                Vec3::new(coordinate(0)?, coordinate(1)?, coordinate(2)?)
            }
            _ => vector(words)?,
        };
        if self.standalone.is_some()
            && let [Some(red), Some(green), Some(blue)] = [words.next(), words.next(), words.next()]
        {
            self.colors.resize(self.positions.len(), None);
            self.colors.push(Some(vector(&mut [red, green, blue].into_iter())?));
        }
        self.positions.push(position);
        self.first_vertex.push(NONE);
        Ok(())
    }

    /// Reads ZBrush's vertex colours, which are in comments and in vertex order. Each is a mask, red, green and blue in
    /// hexadecimal.
    fn polypaint(&mut self, digits: &str) {
        for word in digits.trim().as_bytes().as_chunks::<8>().0 {
            let bits = str::from_utf8(word).ok().and_then(|word| u32::from_str_radix(word, 16).ok());
            let color = |bits: u32| Vec3::from_slice(&bits.to_be_bytes().map(f32::from)[1..]) / 255.0;
            self.colors.push(bits.map(color));
        }
    }

    /// The vertex for a corner written `v`, `v/vt`, `v//vn` or `v/vt/vn`.
    fn vertex(&mut self, word: &str) -> Result<u32, Fault> {
        let malformed = || Fault::Invalid(format!("{} is not a face corner", quoted(word)));
        let mut parts = word.as_bytes().splitn(3, |&byte| byte == b'/');
        let is_standalone = self.standalone.is_some();
        let mut index = |kind: &str, count: usize| {
            let Some(part) = parts.next().filter(|part| !part.is_empty()) else { return Ok(NONE) };
            let number = integer(part).ok_or_else(malformed)?;
            // Exporters write 0, or the vertex's own index, for an attribute that the file lacks.
            if is_standalone && kind != "vertex" && (number == 0 || count == 0) {
                return Ok(NONE);
            }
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

    fn finish(self) -> RawMesh {
        let colors = (!self.colors.is_empty()).then(|| {
            let given = |corner: &Corner| self.colors.get(corner.position as usize).copied().flatten();
            let white = float_white(&self.vertices.iter().filter_map(given).collect::<Vec<_>>());
            let values = self.vertices.iter().map(|corner| given(corner).unwrap_or_default());
            let colors = linear_colors(values.collect(), white).into_iter().zip(&self.vertices);
            colors.map(|(color, corner)| given(corner).map_or(NO_COLOR, |_| color)).collect()
        });
        let mesh = Mesh {
            positions: self.gather(&self.positions, |corner| corner.position).unwrap_or_default(),
            normals: self.gather(&self.normals, |corner| corner.normal),
            uvs: self.gather(&self.uvs, |corner| corner.uv),
            colors,
            triangles: self.triangles,
            ..Mesh::default()
        };
        RawMesh { mesh, points: self.vertices.iter().map(|corner| corner.position).collect(), ..self.raw }
    }

    /// Gathers an attribute for each vertex, if any vertex has it. It is zero at the others.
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

fn or_zero<T: Default>(value: Result<T, Fault>, is_excused: impl Fn() -> bool) -> Result<T, Fault> {
    value.or_else(|fault| if is_excused() { Ok(T::default()) } else { Err(fault) })
}

fn number<T: std::str::FromStr + Copy + Into<f64>>(word: Option<&str>) -> Result<T, Fault> {
    let word = word.ok_or_else(|| Fault::Invalid("the line has too few numbers".into()))?;
    let value = word.parse().ok().filter(|&value: &T| value.into().is_finite());
    value.ok_or_else(|| Fault::Invalid(format!("{} is not a finite number", quoted(word))))
}

fn vector<'a>(words: &mut impl Iterator<Item = &'a str>) -> Result<Vec3, Fault> {
    Ok(Vec3::new(number(words.next())?, number(words.next())?, number(words.next())?))
}
