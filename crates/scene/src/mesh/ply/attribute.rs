//! The colours and other attributes among the fields of vertices or faces.

use glam::{Vec3, Vec4};

use super::header::{Element, Scalar};
use crate::mesh::VERTEX_COLOR;
use crate::mesh::raw::{float_white, linear_colors};
use crate::{Attribute, srgb_to_linear};

const COLOR_NAMES: [[&str; 3]; 3] =
    [["red", "green", "blue"], ["r", "g", "b"], ["diffuse_red", "diffuse_green", "diffuse_blue"]];

/// Where an attribute is in the records of an element.
#[derive(Clone, Copy)]
pub struct Channels {
    /// The field of each channel. A scalar has the same one three times.
    pub fields: [usize; 3],
    scalar: Scalar,
    /// Whether the fields are named as Mitsuba writes them, such as `color_0`.
    is_mitsubas: bool,
}

impl Channels {
    /// Finds the attribute `name` as Mitsuba does. It makes the attribute `heat` of the fields `heat_0` to `heat_2`,
    /// `heat_1` to `heat_3` or `heat_x` to `heat_z`, or of the first of these alone. It makes `heat_color` of `heat_r`
    /// to `heat_b`.
    pub fn find(element: &Element, name: &str) -> Option<Self> {
        let suffixed = |stem: &str, suffixes: [char; 3]| match suffixes
            .map(|suffix| element.scalar_field(&format!("{stem}_{suffix}")))
        {
            [Some(first), Some(second), Some(third)] => Some([first, second, third]),
            [Some(only), None, _] => Some([only; 3]),
            _ => None,
        };
        let plain = COLOR_NAMES.iter().filter(|_| name == "color").find_map(|&names| element.fields(names));
        let sequences = [['0', '1', '2'], ['1', '2', '3'], ['x', 'y', 'z']];
        let fields = plain
            .or_else(|| sequences.into_iter().find_map(|suffixes| suffixed(name, suffixes)))
            .or_else(|| suffixed(name.strip_suffix("_color")?, ['r', 'g', 'b']))?;
        Some(Self { fields, scalar: element.properties[fields[0]].scalar, is_mitsubas: plain.is_none() })
    }

    /// Finds each of the attributes `names` that the element has, with its index among the names. Vertex colours are
    /// left out, since a mesh has a field of its own for them.
    pub fn of_wanted(element: &Element, names: &[String]) -> Vec<(u32, Self)> {
        let find = |name: &str| Self::find(element, name.strip_prefix(&element.name)?.strip_prefix('_')?);
        let wanted = (0..).zip(names).filter(|(_, name)| *name != VERTEX_COLOR);
        wanted.filter_map(|(number, name)| Some((number, find(name)?))).collect()
    }

    /// Makes an attribute. As in Mitsuba, floats are linear, and integers are sRGB with the type's greatest value for
    /// 1.
    pub fn to_attribute(self, mut values: Vec<Vec3>, is_by_face: bool) -> Attribute {
        if let Some(white) = self.scalar.greatest_integer() {
            values.iter_mut().for_each(|value| *value = (*value / white).map(srgb_to_linear));
        }
        Attribute { is_by_face, values }
    }

    /// Makes linear colours. The programs that write `standalone` files store sRGB in floats too, and bytes in wider
    /// integers.
    pub fn to_colors(self, values: Vec<Vec3>, standalone: bool) -> Vec<Vec4> {
        let white = match self.scalar.greatest_integer() {
            Some(white) if !standalone || self.scalar == Scalar::U16 => white,
            Some(_) => 255.0,
            None if standalone && !self.is_mitsubas => float_white(&values),
            None => return values.iter().map(|color| color.extend(1.0)).collect(),
        };
        linear_colors(values, white)
    }
}
