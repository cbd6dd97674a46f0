//! Types as trees of scalars.

use std::rc::Rc;

use naga::proc::TypeResolution;
use naga::{ArraySize, Handle, Scalar, TypeInner};
use raywarp_compiler::ir::Type;

use super::Importer;
use crate::error::Result;

/// The most words in a value that is handled as a whole.
const MAX_VALUE_WORDS: u32 = 1 << 14;
/// The most words in a private or workgroup variable.
const MAX_VARIABLE_WORDS: u32 = 1 << 20;

/// A type. Its scalars lie either *densely*, as in registers, or as the *host* lays them out in a buffer.
#[derive(Debug)]
pub(crate) struct Shape {
    pub ty: TypeResolution,
    pub kind: Kind,
    /// The number of its scalars. It saturates, and is `u32::MAX` for what cannot be flattened.
    pub words: u32,
    /// Whether it is or holds an array.
    pub has_array: bool,
    /// Whether it is or holds something of the kind `Other`.
    has_other: bool,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Scalar(Type),
    Atomic(Type),
    /// A vector, a matrix or an array. The stride is the host's, in words.
    Repeat {
        element: Rc<Shape>,
        count: Option<u32>,
        stride: u32,
    },
    Struct(Vec<Member>),
    /// A texture, a pointer, or a scalar of another width.
    Other,
}

#[derive(Debug)]
pub(crate) struct Member {
    pub name: String,
    pub shape: Rc<Shape>,
    dense_offset: u32,
    pub host_offset: u32,
}

impl Shape {
    fn new(ty: TypeResolution, kind: Kind, is_array: bool) -> Rc<Self> {
        let (words, has_array, has_other) = match &kind {
            Kind::Scalar(_) | Kind::Atomic(_) => (1, false, false),
            Kind::Repeat { element, count, .. } => {
                let words = element.words.saturating_mul(count.unwrap_or(u32::MAX));
                (words, is_array || element.has_array, element.has_other)
            }
            Kind::Struct(members) => members.iter().fold((0, false, false), |all: (u32, _, _), member| {
                let shape = &member.shape;
                (all.0.saturating_add(shape.words), all.1 || shape.has_array, all.2 || shape.has_other)
            }),
            Kind::Other => (u32::MAX, false, true),
        };
        Rc::new(Self { ty, kind, words, has_array, has_other })
    }

    /// How many members or elements it has, if that is known.
    pub fn count(&self) -> Option<u32> {
        match &self.kind {
            Kind::Repeat { count, .. } => *count,
            Kind::Struct(members) => Some(members.len() as u32),
            _ => Some(0),
        }
    }

    /// A member or element, and its offset in words.
    pub fn part(self: &Rc<Self>, index: u32, host: bool) -> (&Rc<Self>, u32) {
        match &self.kind {
            Kind::Repeat { element, stride, .. } => {
                (element, index.saturating_mul(if host { *stride } else { element.words }))
            }
            Kind::Struct(members) => {
                let member = &members[index as usize];
                (&member.shape, if host { member.host_offset } else { member.dense_offset })
            }
            _ => (self, 0),
        }
    }

    /// The offset and the type of each scalar.
    pub fn scalars(self: &Rc<Self>, host: bool) -> Vec<(u32, Type)> {
        fn gather(shape: &Rc<Shape>, host: bool, start: u32, all: &mut Vec<(u32, Type)>) {
            if let Kind::Scalar(ty) | Kind::Atomic(ty) = shape.kind {
                all.push((start, ty));
            }
            for index in 0..shape.count().unwrap_or(0) {
                let (part, offset) = shape.part(index, host);
                gather(part, host, start + offset, all);
            }
        }
        let mut all = Vec::new();
        gather(self, host, 0, &mut all);
        all
    }

    /// A name for each scalar of a variable.
    pub fn names(self: &Rc<Self>, variable: &str) -> Vec<String> {
        let part = |index: u32| match &self.kind {
            Kind::Struct(members) => format!("{variable}_{}", members[index as usize].name),
            _ if self.has_array || self.words > 4 => format!("{variable}_{index}"),
            _ => format!("{variable}_{}", ["x", "y", "z", "w"][index as usize]),
        };
        match self.count().unwrap_or(0) {
            0 => vec![variable.to_owned()],
            count => (0..count).flat_map(|index| self.part(index, false).0.names(&part(index))).collect(),
        }
    }
}

/// The IR's type for a scalar of 32 bits or a Boolean.
pub(crate) fn scalar_type(scalar: Scalar) -> Option<Type> {
    let types = [
        (Scalar::BOOL, Type::Bool),
        (Scalar::U32, Type::U32),
        (Scalar::I32, Type::I32),
        (Scalar::F32, Type::F32),
    ];
    types.into_iter().find(|&(known, _)| known == scalar).map(|(_, ty)| ty)
}

impl Importer<'_> {
    pub fn shape(&mut self, handle: Handle<naga::Type>) -> Rc<Shape> {
        if let Some(shape) = self.shapes.get(&handle) {
            return shape.clone();
        }
        let shape = self.build_shape(TypeResolution::Handle(handle));
        self.shapes.insert(handle, shape.clone());
        shape
    }

    pub(super) fn resolve(&mut self, ty: &TypeResolution) -> Rc<Shape> {
        match ty {
            TypeResolution::Handle(handle) => self.shape(*handle),
            TypeResolution::Value(_) => self.build_shape(ty.clone()),
        }
    }

    fn build_shape(&mut self, ty: TypeResolution) -> Rc<Shape> {
        let inner = ty.inner_with(&self.shader.module().types).clone();
        let mut repeat = |element, count: naga::VectorSize, stride| Kind::Repeat {
            element: self.build_shape(TypeResolution::Value(element)),
            count: Some(count.into()),
            stride,
        };
        let kind = match inner {
            TypeInner::Scalar(scalar) => scalar_type(scalar).map_or(Kind::Other, Kind::Scalar),
            TypeInner::Atomic(scalar) => scalar_type(scalar).map_or(Kind::Other, Kind::Atomic),
            TypeInner::Vector { size, scalar } => repeat(TypeInner::Scalar(scalar), size, 1),
            TypeInner::Matrix { columns, rows, scalar } => {
                repeat(TypeInner::Vector { size: rows, scalar }, columns, u32::from(rows).next_power_of_two())
            }
            TypeInner::Array { base, size, stride } => {
                let count = match size {
                    ArraySize::Constant(count) => Some(count.get()),
                    ArraySize::Pending(size) => self.overridden(size).ok().and_then(|size| size.constant()),
                    ArraySize::Dynamic => None,
                };
                Kind::Repeat { element: self.shape(base), count, stride: stride / 4 }
            }
            TypeInner::BindingArray { base, .. } => {
                Kind::Repeat { element: self.shape(base), count: None, stride: 0 }
            }
            TypeInner::Struct { ref members, .. } => {
                let mut end = 0;
                Kind::Struct(Vec::from_iter(members.iter().map(|member| {
                    let (shape, dense_offset): (_, u32) = (self.shape(member.ty), end);
                    end = dense_offset.saturating_add(shape.words);
                    let name = member.name.clone().unwrap_or_default();
                    Member { name, shape, dense_offset, host_offset: member.offset / 4 }
                })))
            }
            _ => Kind::Other,
        };
        Shape::new(ty, kind, matches!(inner, TypeInner::Array { .. }))
    }

    /// The types of a value's scalars.
    pub fn types(&self, shape: &Rc<Shape>) -> Result<Vec<Type>> {
        self.require_words(shape, MAX_VALUE_WORDS, "a value that is copied as a whole")?;
        Ok(shape.scalars(false).into_iter().map(|(_, ty)| ty).collect())
    }

    /// The words of a private or workgroup variable.
    pub fn variable_words(&self, shape: &Shape) -> Result<u32> {
        self.require_words(shape, MAX_VARIABLE_WORDS, "a variable outside a buffer").map(|()| shape.words)
    }

    fn require_words(&self, shape: &Shape, most: u32, what: &str) -> Result<()> {
        if shape.has_other {
            return Err(self.unsupported("a type that is not made of 32-bit numbers and Booleans"));
        }
        if shape.words > most {
            return Err(self.error(format!("{what} must have a fixed size, of {most} words at most")));
        }
        Ok(())
    }
}
