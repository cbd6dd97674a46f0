//! The elements that give a property its value: numbers, vectors, colours and transforms.

use glam::{DAffine3, DMat3, DMat4, DVec3, DVec4, Vec3};
use raywarp_color::Spectrum;
use raywarp_files::{Location, Result, quoted};

use super::xml::Element;
use crate::srgb_to_linear;

pub enum Value {
    Boolean(bool),
    Integer(i64),
    Float(f64),
    String(String),
    Vector(DVec3),
    Rgb(Vec3),
    /// The same value at every wavelength.
    Uniform(f64),
    Spectrum(Spectrum),
    Transform(Box<DAffine3>),
    /// A nested object, by its index in the document.
    Object(usize),
    /// The id of an object. None are left in a finished document.
    Reference(String),
}

/// Takes the value out of a property element, or gives `None` for another element. `legacy` admits
/// the forms of Mitsuba 0.5 and 0.6.
pub fn parse(element: &mut Element, legacy: bool) -> Result<Option<Value>> {
    let at = &element.at.clone();
    Ok(Some(match element.tag.as_str() {
        "string" => Value::String(element.require("value")?),
        "float" => Value::Float(number(&element.require("value")?, at)?),
        "integer" => {
            let text = element.require("value")?;
            Value::Integer(
                text.trim()
                    .parse()
                    .map_err(|_| at.invalid(format!("{} is not an integer", quoted(&text))))?,
            )
        }
        "boolean" => {
            let text = element.require("value")?;
            let value = text.trim().to_ascii_lowercase().parse();
            Value::Boolean(
                value.map_err(|_| at.invalid(format!("{} is neither true nor false", quoted(&text))))?,
            )
        }
        "point" | "vector" => Value::Vector(vector(element, 0.0)?),
        "rgb" if legacy => Value::Rgb(hex_or_numbers(&element.require("value")?, at)?),
        "rgb" => Value::Rgb(one_or_three(&element.require("value")?, at)?.as_vec3()),
        "srgb" if legacy => Value::Rgb(hex_or_numbers(&element.require("value")?, at)?.map(srgb_to_linear)),
        "spectrum" => spectrum(&element.require("value")?, legacy, at)?,
        "ref" => Value::Reference(element.require("id")?),
        "transform" => Value::Transform(transform(element, legacy)?.into()),
        _ => return Ok(None),
    }))
}

/// A number that is finite in 32 bits.
pub fn number(text: &str, at: &Location) -> Result<f64> {
    let value = text.trim().parse().ok().filter(|&value: &f64| (value as f32).is_finite());
    value.ok_or_else(|| at.invalid(format!("{} is not a finite number", quoted(text))))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| character == ',' || character.is_whitespace())
        .filter(|word| !word.is_empty())
}

pub fn numbers(text: &str, at: &Location) -> Result<Vec<f64>> {
    words(text).map(|word| number(word, at)).collect()
}

pub fn one_or_three(text: &str, at: &Location) -> Result<DVec3> {
    match numbers(text, at)?[..] {
        [all] => Ok(DVec3::splat(all)),
        [x, y, z] => Ok(DVec3::new(x, y, z)),
        _ => Err(at.invalid(format!("{} must be 1 or 3 numbers", quoted(text)))),
    }
}

/// A vector given by `value`, or by any of `x`, `y` and `z`.
fn vector(element: &mut Element, default: f64) -> Result<DVec3> {
    if let Some(text) = element.take("value") {
        return one_or_three(&text, &element.at);
    }
    let mut axis = |name| element.take(name).map_or(Ok(default), |text| number(&text, &element.at));
    Ok(DVec3::new(axis("x")?, axis("y")?, axis("z")?))
}

/// Parses a colour that is written as numbers, or as `#rrggbb`.
fn hex_or_numbers(text: &str, at: &Location) -> Result<Vec3> {
    let hex = text.trim().strip_prefix('#').filter(|digits| digits.len() == 6);
    match hex.and_then(|digits| u32::from_str_radix(digits, 16).ok()).map(u32::to_be_bytes) {
        Some([_, red, green, blue]) => Ok(Vec3::from([red, green, blue].map(f32::from)) / 255.0),
        None => Ok(one_or_three(text, at)?.as_vec3()),
    }
}

/// Parses a spectrum that is written as one number, or as `wavelength:value` pairs.
fn spectrum(text: &str, legacy: bool, at: &Location) -> Result<Value> {
    let malformed = || at.invalid(format!("{} must be one number or wavelength:value pairs", quoted(text)));
    if !text.contains(':') {
        return match numbers(text, at)?[..] {
            [value] => Ok(Value::Uniform(value)),
            [red, green, blue] if legacy => Ok(Value::Rgb(DVec3::new(red, green, blue).as_vec3())),
            _ => Err(malformed()),
        };
    }
    let pair = |word: &str| {
        let (nm, value) = word.split_once(':').ok_or_else(malformed)?;
        Ok((number(nm, at)?, number(value, at)?))
    };
    tabulated(words(text).map(pair).collect::<Result<_>>()?, at).map(Value::Spectrum)
}

/// Parses an `.spd` file, which has a wavelength and a value on each line, and comments after `#`.
pub fn spectrum_file(text: &str, file: &Location) -> Result<Spectrum> {
    let mut samples = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let at = file.line_after(index);
        match numbers(line.split('#').next().unwrap_or_default(), &at)?[..] {
            [] => {}
            [nm, value] => samples.push((nm, value)),
            _ => return Err(at.invalid("a line must hold a wavelength and a value")),
        }
    }
    tabulated(samples, file)
}

pub fn tabulated(samples: Vec<(f64, f64)>, at: &Location) -> Result<Spectrum> {
    Spectrum::tabulated(samples).map_err(|error| at.invalid(error.to_string()))
}

/// The x and y axes that Mitsuba chooses for a unit z axis.
pub fn frame(z: DVec3, legacy: bool) -> (DVec3, DVec3) {
    if !legacy {
        return z.any_orthonormal_pair();
    }
    let y = if z.x.abs() > z.y.abs() { DVec3::Y.cross(z) } else { z.cross(DVec3::X) }.normalize();
    (y.cross(z), y)
}

/// The product of an element's children, of which the first acts first.
fn transform(element: &mut Element, legacy: bool) -> Result<DAffine3> {
    let mut product = DAffine3::IDENTITY;
    for mut step in std::mem::take(&mut element.children) {
        product = transform_step(&mut step, legacy)? * product;
        step.finish()?;
        if !product.as_affine3a().is_finite() {
            return Err(step.at.invalid("the transform is not finite"));
        }
    }
    Ok(product)
}

fn transform_step(step: &mut Element, legacy: bool) -> Result<DAffine3> {
    let at = &step.at.clone();
    match step.tag.as_str() {
        "translate" => Ok(DAffine3::from_translation(vector(step, 0.0)?)),
        "scale" => Ok(DAffine3::from_scale(vector(step, 1.0)?)),
        "rotate" => {
            let given = vector(step, 0.0)?;
            let unit = given.try_normalize().ok_or_else(|| at.invalid("the axis of rotation is zero"))?;
            // Mitsuba 3 puts the axis into Rodrigues' formula as it is, so a longer one also stretches.
            let axis = if legacy { unit } else { given };
            let (sin, cos) = number(&step.require("angle")?, at)?.to_radians().sin_cos();
            let [x, y, z] =
                DVec3::AXES.map(|v| cos * v + sin * axis.cross(v) + (1.0 - cos) * axis.dot(v) * axis);
            Ok(DAffine3::from_cols(x, y, z, DVec3::ZERO))
        }
        "lookat" | "lookAt" => {
            let origin = one_or_three(&step.require("origin")?, at)?;
            let forward = (one_or_three(&step.require("target")?, at)? - origin).try_normalize();
            let forward = forward.ok_or_else(|| at.invalid("the target is at the origin"))?;
            let up = step.take("up").map(|text| one_or_three(&text, at)).transpose()?;
            let up = up.filter(|&up| up != DVec3::ZERO).unwrap_or(frame(forward, legacy).0);
            let left = up.cross(forward).try_normalize();
            let left = left.ok_or_else(|| at.invalid("the up vector lies along the line of sight"))?;
            Ok(DAffine3::from_cols(left, forward.cross(left), forward, origin))
        }
        "matrix" => {
            let rows = numbers(&step.require("value")?, at)?;
            let matrix = match rows.len() {
                9 => DMat4::from_mat3(DMat3::from_cols_slice(&rows)).transpose(),
                16 => DMat4::from_cols_slice(&rows).transpose(),
                count => {
                    return Err(
                        at.invalid(format!("a matrix must have 9 or 16 numbers, but this has {count}"))
                    );
                }
            };
            if !matrix.row(3).abs_diff_eq(DVec4::W, 1e-4) {
                return Err(at.invalid("the last row of a matrix must be 0 0 0 1"));
            }
            Ok(DAffine3::from_mat4(matrix))
        }
        _ => Err(step.misplaced("transform")),
    }
}
