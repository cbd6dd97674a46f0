//! Parses Wavefront's material libraries, with the PBR statements that Blender and tinyobjloader added.

use std::collections::{BTreeMap, HashMap};

use glam::{Affine2, Vec2, Vec3};
use raywarp_color as spectrum;
use raywarp_files::{Location, Result, quoted};

use crate::mesh::obj::{argument, statements};
use crate::{Channel, Encoding};

/// A property that may have a value, an image, or both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Slot {
    Ambient,
    Diffuse,
    Specular,
    Emission,
    Filter,
    Exponent,
    Ior,
    Opacity,
    Transparency,
    Model,
    Roughness,
    Metallic,
    Sheen,
    Clearcoat,
    ClearcoatRoughness,
    Anisotropy,
    AnisotropyRotation,
    Bump,
    Normal,
}

impl Slot {
    /// The statements that give a value.
    const VALUES: [(&str, Self); 18] = [
        ("ka", Self::Ambient),
        ("kd", Self::Diffuse),
        ("ks", Self::Specular),
        ("ke", Self::Emission),
        ("tf", Self::Filter),
        ("kt", Self::Filter),
        ("ns", Self::Exponent),
        ("ni", Self::Ior),
        ("d", Self::Opacity),
        ("tr", Self::Transparency),
        ("illum", Self::Model),
        ("pr", Self::Roughness),
        ("pm", Self::Metallic),
        ("ps", Self::Sheen),
        ("pc", Self::Clearcoat),
        ("pcr", Self::ClearcoatRoughness),
        ("aniso", Self::Anisotropy),
        ("anisor", Self::AnisotropyRotation),
    ];

    /// The slot of a statement that gives an image. Blender has its own use for two of them.
    fn of_map(keyword: &str, is_blenders: bool) -> Option<Self> {
        Some(match keyword {
            "map_kd" => Self::Diffuse,
            "map_ks" => Self::Specular,
            "map_ke" | "map_emissive" => Self::Emission,
            "map_d" | "map_opacity" => Self::Opacity,
            "map_ns" if is_blenders => Self::Roughness,
            "map_ns" => Self::Exponent,
            "map_refl" | "refl" if is_blenders => Self::Metallic,
            "map_pr" => Self::Roughness,
            "map_pm" => Self::Metallic,
            "map_ps" => Self::Sheen,
            "map_pc" => Self::Clearcoat,
            "map_pcr" => Self::ClearcoatRoughness,
            "bump" | "map_bump" => Self::Bump,
            "norm" | "map_norm" | "map_normal" | "map_kn" => Self::Normal,
            _ => return None,
        })
    }

    pub fn encoding(self) -> Encoding {
        if matches!(self, Self::Diffuse | Self::Specular | Self::Emission) {
            Encoding::Srgb
        } else {
            Encoding::Linear
        }
    }
}

/// An image, and the options of its statement.
pub struct Map {
    pub name: String,
    pub at: Location,
    /// The transform of the options `-o` and `-s`, with v upwards.
    pub to_uv: Affine2,
    pub clamps: bool,
    /// Whether `-blendu` and `-blendv` are off.
    pub is_blocky: [bool; 2],
    pub channel: Option<Channel>,
    /// The transfer curve that `-colorspace` names.
    pub encoding: Option<Encoding>,
    /// The turbulence that `-t` asks for.
    turbulence: [f32; 3],
    /// The offset and the gain that `-mm` applies to the image's values.
    pub range: [f32; 2],
    pub bump_scale: f32,
    /// Whether the [first release](crate::FirstRelease) did not know the statement.
    pub is_new_since_first_release: bool,
}

/// What a library says of one material.
#[derive(Default)]
pub struct Description {
    /// Whether Blender wrote the library. It gives several statements a meaning of its own.
    pub is_blenders: bool,
    pub values: BTreeMap<Slot, Vec3>,
    pub maps: BTreeMap<Slot, Map>,
    /// The statements that would change the material's appearance, and that cannot be rendered.
    pub unsupported: Vec<(String, Location)>,
    /// More such statements, which matter only on a mesh with texture coordinates.
    pub unsupported_with_uvs: Vec<(String, Location)>,
    /// The statements that belong to no known version of the format.
    pub unknown: Vec<(String, Location)>,
}

impl Description {
    /// A matte surface in the colours of an image.
    pub fn of_photograph(name: &str, at: &Location) -> Self {
        Self { maps: [(Slot::Diffuse, Map::new(name, at))].into(), ..Self::default() }
    }

    fn statement(&mut self, keyword: &str, rest: &str, at: &Location) -> Result<()> {
        if let Some(slot) = meaning(&Slot::VALUES, keyword) {
            match next_word(rest) {
                ("spectral" | "-halo", _) => {
                    self.unsupported.push((format!("{keyword} {}", next_word(rest).0), at.clone()))
                }
                ("xyz", rest) => {
                    _ = self.values.insert(slot, spectrum::xyz_to_rgb(triple(rest, at)?.as_dvec3()).as_vec3())
                }
                _ => _ = self.values.insert(slot, triple(rest, at)?),
            }
        } else if let Some(slot) = Slot::of_map(keyword, self.is_blenders) {
            let is_new_since_first_release =
                matches!(keyword, "map_emissive" | "map_normal" | "map_pc" | "map_pcr");
            let map = Map { is_new_since_first_release, ..Map::parse(rest, at)? };
            // Some exporters write every statement, with or without a file.
            if !map.name.is_empty() {
                if map.turbulence != [0.0; 3] {
                    self.unsupported_with_uvs.push((format!("{keyword} -t"), at.clone()));
                }
                self.maps.insert(slot, map);
            }
        } else if !rest.is_empty() && !keyword.starts_with('#') {
            let list = match keyword {
                "disp" | "map_disp" | "decal" | "map_decal" | "map_tr" => &mut self.unsupported_with_uvs,
                // These statements fake light that the path tracer computes, or ask for antialiasing.
                "map_ka" | "map_ao" | "refl" | "map_refl" | "sharpness" | "map_aat" => return Ok(()),
                _ => &mut self.unknown,
            };
            list.push((keyword.into(), at.clone()));
        }
        Ok(())
    }
}

/// Adds the materials of a library to `materials`. Of two with one name, the later counts.
pub fn parse(text: &str, file: &Location, materials: &mut HashMap<String, Description>) -> Result<()> {
    let is_blenders = text.starts_with("# Blender");
    let mut current = None;
    statements(text, |statement, line| {
        let (keyword, rest) = (next_word(statement).0.to_ascii_lowercase(), argument(statement));
        if keyword == "newmtl" {
            materials.insert(rest.into(), Description { is_blenders, ..Description::default() });
            current = Some(rest.to_owned());
        } else if let Some(description) = current.as_ref().and_then(|name| materials.get_mut(name)) {
            description.statement(&keyword, rest, &file.line_after(line))?;
        }
        Ok(())
    })
}

fn next_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_once(char::is_whitespace).unwrap_or((text, ""))
}

fn meaning<T: Copy>(choices: &[(&str, T)], word: &str) -> Option<T> {
    choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(word)).map(|choice| choice.1)
}

fn number(word: &str) -> Option<f32> {
    word.parse().ok().filter(|value: &f32| value.is_finite())
}

/// Parses three numbers, or one that stands for all three.
fn triple(text: &str, at: &Location) -> Result<Vec3> {
    let words = text.split_whitespace().take_while(|word| !word.starts_with('#')).take(3);
    let parse =
        |word| number(word).ok_or_else(|| at.invalid(format!("{} is not a finite number", quoted(word))));
    match words.map(parse).collect::<Result<Vec<_>>>()?[..] {
        [all] => Ok(Vec3::splat(all)),
        [red, green, blue] => Ok(Vec3::new(red, green, blue)),
        _ => Err(at.invalid("the line must have 1 or 3 numbers")),
    }
}

impl Map {
    fn new(name: &str, at: &Location) -> Self {
        let (name, at) = (name.into(), at.clone());
        Self {
            name,
            at,
            to_uv: Affine2::IDENTITY,
            clamps: false,
            is_blocky: [false; 2],
            channel: None,
            encoding: None,
            turbulence: [0.0; 3],
            range: [0.0, 1.0],
            bump_scale: 1.0,
            is_new_since_first_release: false,
        }
    }

    /// Parses the argument of a map statement. Options may come before the name and after it, and the name may hold
    /// spaces.
    fn parse(mut rest: &str, at: &Location) -> Result<Self> {
        let mut map = Self::new("", at);
        let (mut offset, mut scale) = ([0.0; 3], [1.0; 3]);
        let mut name = None;
        while let (word, after) = next_word(rest)
            && !word.is_empty()
            && word != "#"
        {
            let (start, value) = (rest.trim_start(), next_word(after));
            rest = after;
            let mut numbers = |slots: &mut [f32]| {
                for (index, slot) in slots.iter_mut().enumerate() {
                    match number(next_word(rest).0) {
                        Some(value) => (*slot, rest) = (value, next_word(rest).1),
                        None if index == 0 => return Err(at.invalid(format!("{word} needs a number"))),
                        None => break,
                    }
                }
                Ok(())
            };
            match word.to_ascii_lowercase().as_str() {
                "-o" => numbers(&mut offset)?,
                "-s" => numbers(&mut scale)?,
                "-mm" => numbers(&mut map.range)?,
                "-bm" => numbers(std::slice::from_mut(&mut map.bump_scale))?,
                "-t" => numbers(&mut map.turbulence)?,
                "-clamp" => (map.clamps, rest) = (value.0.eq_ignore_ascii_case("on"), value.1),
                "-blendu" => (map.is_blocky[0], rest) = (value.0.eq_ignore_ascii_case("off"), value.1),
                "-blendv" => (map.is_blocky[1], rest) = (value.0.eq_ignore_ascii_case("off"), value.1),
                "-colorspace" => {
                    let encodings = [("srgb", Encoding::Srgb), ("linear", Encoding::Linear)];
                    (map.encoding, rest) = (meaning(&encodings, value.0), value.1);
                }
                "-imfchan" => {
                    let channels = [
                        ("r", Channel::Red),
                        ("g", Channel::Green),
                        ("b", Channel::Blue),
                        ("m", Channel::Alpha),
                    ];
                    (map.channel, rest) = (meaning(&channels, value.0), value.1);
                }
                "-boost" | "-cc" | "-texres" | "-type" => rest = value.1,
                _ => {
                    let start: &str = name.get_or_insert(start);
                    map.name.push_str(start[map.name.len()..start.len() - after.len()].trim_end());
                }
            }
        }
        let [offset, scale] = [offset, scale].map(|values| Vec2::from_slice(&values));
        Ok(Self { to_uv: Affine2::from_scale_angle_translation(scale, 0.0, offset), ..map })
    }
}
