//! GLSL's types, and the names of them.

use std::rc::Rc;

use naga::{ImageClass, ImageDimension, Scalar, ScalarKind, TypeInner, VectorSize};

use super::ast::{Declaration, Lengths, Name, TypeName};
use super::{Lowerer, Symbol};
use crate::error::Result;

/// The most members in a struct, counting those of the structs inside it.
const MAX_MEMBERS: usize = 1 << 14;

/// A kind of scalar. Each converts implicitly to the later ones, but for `Bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Bool,
    Int,
    Uint,
    Float,
}

impl Kind {
    pub fn scalar(self) -> Scalar {
        match self {
            Self::Bool => Scalar::BOOL,
            Self::Int => Scalar::I32,
            Self::Uint => Scalar::U32,
            Self::Float => Scalar::F32,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Image {
    pub dim: ImageDimension,
    pub arrayed: bool,
    pub class: ImageClass,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ty {
    Void,
    /// A vector, or a scalar as a vector of one.
    Vector(Kind, u32),
    Matrix {
        columns: u32,
        rows: u32,
    },
    /// An array. With no length, it is as long as its buffer, or as its initialiser.
    Array(Rc<Ty>, Option<u32>),
    /// Indexes the lowerer's structs.
    Struct(usize),
    Image(Image),
    Sampler {
        comparison: bool,
    },
    /// An image and a sampler, such as `sampler2D`.
    Combined(Image),
}

pub(super) const BOOL: Ty = Ty::Vector(Kind::Bool, 1);
pub(super) const INT: Ty = Ty::Vector(Kind::Int, 1);
pub(super) const UINT: Ty = Ty::Vector(Kind::Uint, 1);
pub(super) const FLOAT: Ty = Ty::Vector(Kind::Float, 1);

pub(super) struct Struct {
    pub name: Name,
    pub members: Rc<[Member]>,
    /// The number of its members, counting those of the structs inside it.
    weight: usize,
    /// Its type outside buffers, once that is made.
    pub plain: Option<naga::Handle<naga::Type>>,
}

#[derive(Clone)]
pub(super) struct Member {
    pub name: Name,
    pub ty: Ty,
    /// The offset that `layout(offset = ..)` gives.
    pub offset: Option<u32>,
}

pub(super) fn size(count: u32) -> VectorSize {
    match count {
        2 => VectorSize::Bi,
        3 => VectorSize::Tri,
        _ => VectorSize::Quad,
    }
}

impl Ty {
    pub fn is_opaque(&self) -> bool {
        matches!(self, Self::Image(_) | Self::Sampler { .. } | Self::Combined(_))
    }

    /// naga's form of a type that refers to no other. That of a combined sampler is its image's.
    pub fn simple(&self) -> Option<TypeInner> {
        Some(match *self {
            Self::Vector(kind, 1) => TypeInner::Scalar(kind.scalar()),
            Self::Vector(kind, count) => TypeInner::Vector { size: size(count), scalar: kind.scalar() },
            Self::Matrix { columns, rows } => {
                TypeInner::Matrix { columns: size(columns), rows: size(rows), scalar: Scalar::F32 }
            }
            Self::Image(Image { dim, arrayed, class }) | Self::Combined(Image { dim, arrayed, class }) => {
                TypeInner::Image { dim, arrayed, class }
            }
            Self::Sampler { comparison } => TypeInner::Sampler { comparison },
            Self::Void | Self::Array(..) | Self::Struct(_) => return None,
        })
    }

    /// The built-in type with this name. A storage image gets its format from its declaration.
    pub fn named(name: &str) -> Option<Self> {
        let digit = |text: &str| text.parse().ok().filter(|count| (2..=4).contains(count) && text.len() == 1);
        match name {
            "void" => return Some(Self::Void),
            "bool" => return Some(BOOL),
            "int" => return Some(INT),
            "uint" => return Some(UINT),
            "float" => return Some(FLOAT),
            "sampler" | "samplerShadow" => return Some(Self::Sampler { comparison: name != "sampler" }),
            _ if let Some(shape) = name.strip_prefix("mat") => {
                let (columns, rows) = shape.split_once('x').unwrap_or((shape, shape));
                return Some(Self::Matrix { columns: digit(columns)?, rows: digit(rows)? });
            }
            _ => {}
        }
        [("", Kind::Float), ("i", Kind::Int), ("u", Kind::Uint), ("b", Kind::Bool)].into_iter().find_map(
            |(prefix, kind)| {
                let name = name.strip_prefix(prefix)?;
                match name.strip_prefix("vec") {
                    Some(count) => Some(Self::Vector(kind, digit(count)?)),
                    None => Self::image_named(name, kind.scalar().kind).filter(|_| kind != Kind::Bool),
                }
            },
        )
    }

    fn image_named(name: &str, kind: ScalarKind) -> Option<Self> {
        let dimensions = [
            ("1D", ImageDimension::D1),
            ("2D", ImageDimension::D2),
            ("3D", ImageDimension::D3),
            ("Cube", ImageDimension::Cube),
        ];
        let (dim, (family, mut rest)) =
            dimensions.into_iter().find_map(|(text, dim)| Some((dim, name.split_once(text)?)))?;
        let [multi, arrayed, is_depth] =
            ["MS", "Array", "Shadow"].map(|word| rest.strip_prefix(word).map(|after| rest = after).is_some());
        let class = if is_depth { ImageClass::Depth { multi } } else { ImageClass::Sampled { kind, multi } };
        match (family, rest) {
            ("sampler", "") => Some(Self::Combined(Image { dim, arrayed, class })),
            ("texture" | "image", "") => Some(Self::Image(Image { dim, arrayed, class })),
            _ => None,
        }
    }
}

impl Lowerer<'_> {
    /// The type of this name, if it is one's.
    pub(super) fn type_named(&self, name: &str) -> Option<Ty> {
        match self.symbols.lookup(name) {
            Some(Symbol::Struct(ty)) => Some(ty.clone()),
            _ => Ty::named(name),
        }
    }

    /// The type that is named, or declared.
    pub(super) fn resolve(&mut self, name: &TypeName) -> Result<Ty> {
        self.body.span = name.span;
        let ty = match &name.members {
            Some(members) => {
                let members = self.members(members, &[])?;
                self.body.span = name.span;
                let ty = self.structure(&name.name, members)?;
                self.define(&name.name, Symbol::Struct(ty.clone())).map(|()| ty)?
            }
            None => self.type_named(&name.name).ok_or_else(|| {
                let is_wide = ["double", "dvec", "dmat"].iter().any(|wide| name.name.starts_with(wide))
                    || name.name.ends_with("_t");
                let reason = if is_wide {
                    "is not supported: numbers in GLSL must have 32 bits"
                } else {
                    "is not a type"
                };
                self.error(format!("`{}` {reason}", name.name))
            })?,
        };
        self.with_lengths(ty, &name.lengths)
    }

    pub(super) fn members(
        &mut self,
        declarations: &[Declaration],
        known_layouts: &[&str],
    ) -> Result<Vec<Member>> {
        let mut members = Vec::new();
        for Declaration { qualifiers, ty, declarators } in declarations {
            self.check_layout(qualifiers, known_layouts)?;
            let (base, offset) = (self.resolve(ty)?, self.layout_value(qualifiers, "offset")?);
            for declarator in declarators {
                self.marked.add(qualifiers, &declarator.name);
                members.push(Member {
                    name: declarator.name.clone(),
                    ty: self.with_lengths(base.clone(), &declarator.lengths)?,
                    offset,
                });
            }
        }
        Ok(members)
    }

    pub(super) fn structure(&mut self, name: &Name, members: Vec<Member>) -> Result<Ty> {
        let weight = members.iter().map(|member| 1 + self.weight(&member.ty)).sum();
        if !(1..=MAX_MEMBERS).contains(&weight) {
            return Err(self.error(format!(
                "a struct must have 1 to {MAX_MEMBERS} members, counting those of its members"
            )));
        }
        if members.iter().any(|member| member.ty.is_opaque()) {
            return Err(self.error("a struct cannot hold a sampler or an image"));
        }
        self.structs.push(Struct { name: name.clone(), members: members.into(), weight, plain: None });
        Ok(Ty::Struct(self.structs.len() - 1))
    }

    fn weight(&self, ty: &Ty) -> usize {
        match ty {
            Ty::Struct(index) => self.structs[*index].weight,
            Ty::Array(element, _) => 1 + self.weight(element),
            _ => 0,
        }
    }

    pub(super) fn with_lengths(&mut self, element: Ty, lengths: &Lengths) -> Result<Ty> {
        if element.is_opaque() && !lengths.is_empty() {
            return Err(self.error("arrays of samplers and images are not supported"));
        }
        lengths.iter().rev().try_fold(element, |element, length| {
            let count = length.as_ref().map(|length| self.integer(length)).transpose()?;
            match count {
                Some(0 | 0x8000_0000..) => Err(self.error("an array's length must be positive")),
                _ => Ok(Ty::Array(element.into(), count)),
            }
        })
    }

    /// How many columns, components, elements or members it has.
    pub(super) fn count(&self, ty: &Ty) -> Option<u32> {
        match *ty {
            Ty::Vector(_, count @ 2..) | Ty::Matrix { columns: count, .. } => Some(count),
            Ty::Array(_, count) => count,
            Ty::Struct(index) => Some(self.structs[index].members.len() as u32),
            _ => None,
        }
    }

    /// The type of a column, component, element or member.
    pub(super) fn part_type(&self, ty: &Ty, position: u32) -> Ty {
        match ty {
            Ty::Vector(kind, _) => Ty::Vector(*kind, 1),
            Ty::Matrix { rows, .. } => Ty::Vector(Kind::Float, *rows),
            Ty::Array(element, _) => (**element).clone(),
            Ty::Struct(index) => self.structs[*index]
                .members
                .get(position as usize)
                .map_or(Ty::Void, |member| member.ty.clone()),
            _ => Ty::Void,
        }
    }

    pub(super) fn describe(&self, ty: &Ty) -> String {
        match *ty {
            Ty::Void => "void".to_owned(),
            Ty::Vector(kind, 1) => format!("{kind:?}").to_lowercase(),
            Ty::Vector(kind, count) => format!("{}vec{count}", ["b", "i", "u", ""][kind as usize]),
            Ty::Matrix { columns, rows } => format!("mat{columns}x{rows}"),
            Ty::Array(ref element, count) => {
                format!(
                    "{}[{}]",
                    self.describe(element),
                    count.map(|count| count.to_string()).unwrap_or_default()
                )
            }
            Ty::Struct(index) => self.structs[index].name.to_string(),
            Ty::Image(_) => "image".to_owned(),
            Ty::Sampler { .. } | Ty::Combined(_) => "sampler".to_owned(),
        }
    }
}
