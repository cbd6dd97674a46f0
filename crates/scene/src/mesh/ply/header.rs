//! The text that starts a PLY file and describes its records.

use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Ascii,
    LittleEndian,
    BigEndian,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    F32,
    F64,
}

impl Scalar {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "char" | "int8" => Self::I8,
            "uchar" | "uint8" => Self::U8,
            "short" | "int16" => Self::I16,
            "ushort" | "uint16" => Self::U16,
            "int" | "int32" => Self::I32,
            "uint" | "uint32" => Self::U32,
            "long" | "int64" => Self::I64,
            "ulong" | "uint64" => Self::U64,
            "half" | "float16" => Self::F16,
            "float" | "float32" => Self::F32,
            "double" | "float64" => Self::F64,
            _ => return None,
        })
    }

    pub fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// The greatest value, unless this is a floating-point type.
    pub fn greatest_integer(self) -> Option<f32> {
        let bits = 8 * self.size() as i32;
        match self {
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some(2f32.powi(bits) - 1.0),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => Some(2f32.powi(bits - 1) - 1.0),
            Self::F16 | Self::F32 | Self::F64 => None,
        }
    }
}

/// One field of a record.
pub struct Property {
    pub name: String,
    /// The type of the length, if the field is a list.
    pub length: Option<Scalar>,
    pub scalar: Scalar,
}

/// A run of records with the same fields.
pub struct Element {
    pub name: String,
    pub count: u64,
    pub properties: Vec<Property>,
    pub at: Location,
}

pub struct Header {
    pub storage: Storage,
    pub elements: Vec<Element>,
    /// The images that `comment TextureFile` lines name.
    pub textures: Vec<(String, Location)>,
    /// Whether Blender wrote the file, as it does with z upwards.
    pub is_blenders: bool,
    /// Where the records start in the file.
    pub size: usize,
}

impl Header {
    pub fn parse(bytes: &[u8], file: &Location) -> Result<Self> {
        let (mut storage, mut elements, mut size) = (None, Vec::<Element>::new(), 0);
        let (mut textures, mut is_blenders) = (Vec::new(), false);
        // Old Macs end lines with a carriage return alone.
        let end = if matches!(bytes, [_, _, _, b'\r', next, ..] if *next != b'\n') { b'\r' } else { b'\n' };
        for (index, line) in bytes.split_inclusive(|&byte| byte == end).enumerate() {
            size += line.len();
            let (at, line) = (file.line_after(index), files::text(line));
            let malformed = || at.invalid(format!("{} is not a PLY header line", quoted(line.trim())));
            let scalar = |name| Scalar::named(name).ok_or_else(malformed);
            let words: Vec<&str> =
                line.trim_end_matches(['\0', '\r', '\n']).split_ascii_whitespace().take(6).collect();
            match words[..] {
                [magic] if index == 0 && magic.eq_ignore_ascii_case("ply") => {}
                _ if index == 0 => return Err(at.invalid("a PLY file must start with the line \"ply\"")),
                ["format", "ascii", _] => storage = Some(Storage::Ascii),
                ["format", "binary_little_endian", _] => storage = Some(Storage::LittleEndian),
                ["format", "binary_big_endian", _] => storage = Some(Storage::BigEndian),
                ["element", name, count] => {
                    let count = count.parse().map_err(|_| malformed())?;
                    elements.push(Element { name: name.into(), count, properties: Vec::new(), at });
                }
                ["property", ref types @ .., name] => {
                    let (length, scalar) = match *types {
                        [item] => (None, scalar(item)?),
                        ["list", length, item] => (Some(scalar(length)?), scalar(item)?),
                        _ => return Err(malformed()),
                    };
                    let element = elements
                        .last_mut()
                        .ok_or_else(|| at.invalid("the property belongs to no element"))?;
                    element.properties.push(Property { name: name.into(), length, scalar });
                }
                ["comment", keyword, _, ..] if keyword.eq_ignore_ascii_case("TextureFile") => {
                    textures.extend(line.split_once(keyword).map(|(_, name)| (name.trim().into(), at)));
                }
                ["comment", "Created", _, "Blender", ..] => is_blenders = true,
                ["end_header"] => {
                    let storage = storage.ok_or_else(|| at.invalid("the header has no format line"))?;
                    return Ok(Self { storage, elements, textures, is_blenders, size });
                }
                ["format" | "element" | "property" | "end_header", ..] => return Err(malformed()),
                // Anything else is a comment, which some exporters write without the keyword.
                _ => {}
            }
        }
        Err(file.invalid("the file ends before \"end_header\""))
    }
}

impl Element {
    /// The index of the field `name`, which is not a list.
    pub fn scalar_field(&self, name: &str) -> Option<usize> {
        self.properties.iter().position(|property| property.name == name && property.length.is_none())
    }

    /// The indices of the fields with these names, if it has them all.
    pub fn fields<const N: usize>(&self, names: [&str; N]) -> Option<[usize; N]> {
        let found = names.map(|name| self.scalar_field(name));
        found.iter().all(Option::is_some).then(|| found.map(Option::unwrap_or_default))
    }

    /// The fewest bytes that a record can take.
    pub fn smallest_record(&self, storage: Storage) -> usize {
        let size = |property: &Property| property.length.unwrap_or(property.scalar).size();
        if storage == Storage::Ascii { self.properties.len() } else { self.properties.iter().map(size).sum() }
    }
}
