//! Accessors, which are typed arrays in buffer views. Any component type is accepted for any attribute, which covers
//! `KHR_mesh_quantization`.

use std::array::from_fn;

use glam::{Mat4, Vec4};
use raywarp_files::{Result, quoted};

use super::Reader;
use super::document::Item;
use super::json::{Int, SparsePart};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Component {
    I8,
    U8,
    I16,
    U16,
    U32,
    F32,
}

impl Component {
    fn of(code: Int, part: Item) -> Result<Self> {
        Ok(match code.0 {
            5120 => Self::I8,
            5121 => Self::U8,
            5122 => Self::I16,
            5123 => Self::U16,
            5125 => Self::U32,
            5126 => Self::F32,
            other => return Err(part.invalid(format!("{other} is not a component type"))),
        })
    }

    fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }

    /// The bits of value number `index` in `bytes`.
    fn bits(self, bytes: &[u8], index: usize) -> u32 {
        match self.size() {
            1 => bytes[index].into(),
            2 => u16::from_le_bytes(bytes.as_chunks().0[index]).into(),
            _ => u32::from_le_bytes(bytes.as_chunks().0[index]),
        }
    }

    fn value(self, bits: u32, normalized: bool) -> f32 {
        let (value, max) = match self {
            Self::F32 => return f32::from_bits(bits),
            Self::I8 => (f32::from(bits as i8), 127.0),
            Self::U8 => (bits as f32, 255.0),
            Self::I16 => (f32::from(bits as i16), 32767.0),
            Self::U16 => (bits as f32, 65535.0),
            Self::U32 => (bits as f32, u32::MAX as f32),
        };
        if normalized { (value / max).max(-1.0) } else { value }
    }
}

/// An array whose bounds have been checked: reading any of its `count` elements is safe.
pub struct Accessor<'a> {
    pub count: usize,
    /// The number of components in an element.
    width: usize,
    component: Component,
    normalized: bool,
    bytes: &'a [u8],
    stride: usize,
    /// The indices of a sparse accessor's replaced elements, in increasing order. `replacements` holds their values.
    replaced: Vec<u32>,
    replacements: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Checks and opens the accessor `index`, to which `by` refers. Its type must be one of `shapes`.
    pub(super) fn accessor(&self, index: Int, shapes: &[&str], by: Item) -> Result<Accessor<'a>> {
        let (json, part) = by.follow("accessors", &self.root.accessors, index)?;
        let width = match json.shape.as_str() {
            shape if !shapes.contains(&shape) => {
                let (found, wanted) = (quoted(shape), shapes.join(" or "));
                return Err(part.invalid(format!("its type is {found}, but {by} needs {wanted}")));
            }
            "SCALAR" => 1,
            "VEC2" => 2,
            "VEC3" => 3,
            "VEC4" => 4,
            _ => 16,
        };
        let (component, Int(count)) = (Component::of(json.component_type, part)?, json.count);
        let size = width * component.size();
        let slice = |view: Int, Int(start), length: usize| {
            let (bytes, view) = part.follow("bufferViews", self.views, view)?;
            let end = length.saturating_add(start);
            let too_long = || format!("it ends at byte {end} of {view}, which has {}", bytes.len());
            bytes.get(start..end).ok_or_else(|| part.invalid(too_long()))
        };

        // An accessor without a view holds zeros.
        let (mut bytes, mut stride) = (&[0; 64][..], 0);
        if let Some(view) = json.buffer_view.filter(|_| count > 0) {
            stride = match part.follow("bufferViews", &self.root.buffer_views, view)?.0.byte_stride.0 {
                0 => size,
                given if given >= size => given,
                given => {
                    return Err(part.invalid(format!("its elements of {size} bytes are {given} apart")));
                }
            };
            bytes = slice(view, json.byte_offset, (count - 1).saturating_mul(stride).saturating_add(size))?;
        }
        let (mut replaced, mut replacements) = (Vec::new(), &[][..]);
        if let Some(sparse) = &json.sparse {
            let (kind, Int(number)) = (Component::of(sparse.indices.component_type, part)?, sparse.count);
            let packed = |it: &SparsePart, size: usize| slice(it.buffer_view, it.byte_offset, number * size);
            let indices = packed(&sparse.indices, kind.size())?;
            replacements = packed(&sparse.values, size)?;
            self.budget.spend(number, 4, part)?;
            replaced.extend((0..number).map(|index| kind.bits(indices, index)));
            if !replaced.is_sorted_by(|a, b| a < b)
                || replaced.last().is_some_and(|&last| last as usize >= count)
            {
                return Err(part.invalid("its sparse indices must increase, and stay below its count"));
            }
        }
        Ok(Accessor {
            count,
            width,
            component,
            normalized: json.normalized,
            bytes,
            stride,
            replaced,
            replacements,
        })
    }
}

impl Accessor<'_> {
    /// The bytes from the start of an element on.
    fn element(&self, index: usize) -> &[u8] {
        match self.replaced.binary_search(&(index as u32)) {
            Ok(rank) => &self.replacements[rank * self.width * self.component.size()..],
            Err(_) => &self.bytes[index * self.stride..],
        }
    }

    /// The components of an element, padded to `N` with `fill`.
    fn values<const N: usize>(&self, index: usize, fill: f32) -> [f32; N] {
        let element = self.element(index);
        let value = |at| self.component.value(self.component.bits(element, at), self.normalized);
        from_fn(|at| if at < self.width { value(at) } else { fill })
    }

    /// An element, padded with ones.
    pub fn vector(&self, index: usize) -> Vec4 {
        self.values(index, 1.0).into()
    }

    /// An element, padded with zeros.
    pub fn displacement(&self, index: usize) -> Vec4 {
        self.values(index, 0.0).into()
    }

    pub fn matrix(&self, index: usize) -> Mat4 {
        Mat4::from_cols_array(&self.values(index, 0.0))
    }

    pub fn holds_indices(&self) -> bool {
        matches!(self.component, Component::U8 | Component::U16 | Component::U32)
    }

    /// All elements of a scalar accessor that [holds indices](Self::holds_indices).
    pub fn indices(&self) -> Vec<u32> {
        (0..self.count).map(|index| self.component.bits(self.element(index), 0)).collect()
    }
}
