//! The naga types that carry SPIR-V's values, as [`crate::spv::wrapper`] describes them.
//!
//! A matrix is an array of its columns, since only an array can have any stride.

use std::collections::HashMap;
use std::num::NonZeroU32;

use naga::proc::{Alignment, Layouter};
use naga::{
    AddressSpace, ArraySize, Handle, Scalar, ScalarKind, Span, StorageAccess, StructMember, TypeInner,
    VectorSize,
};
use rspirv::dr::Instruction;
use spirv::{Decoration, StorageClass, Word};

use super::{Lifter, Purpose};
use crate::error::Result;
use crate::spv::index::{Index, Type};

pub(super) type Ty = Handle<naga::Type>;

/// How the matrices in a member of a block are laid out: their stride, and whether that is between rows.
type MatrixLayout = Option<(u32, bool)>;

#[derive(Default)]
pub(super) struct Types {
    known: HashMap<(Word, MatrixLayout), Ty>,
    layouts: Layouter,
}

/// Whether the argument for a parameter can be copied into rewritten code, or else is a resource or a part of one.
pub(in crate::spv) fn is_copyable(index: &Index, parameter: &Instruction) -> bool {
    match index.ty(parameter.result_type.unwrap_or(0)) {
        Type::Pointer(class, _) => class == StorageClass::Function,
        other => !matches!(other, Type::Opaque(_)),
    }
}

pub(super) fn vector_size(count: u32) -> VectorSize {
    match count {
        2 => VectorSize::Bi,
        3 => VectorSize::Tri,
        _ => VectorSize::Quad,
    }
}

pub(super) fn address_space(class: StorageClass) -> Option<AddressSpace> {
    Some(match class {
        StorageClass::Function => AddressSpace::Function,
        StorageClass::Private | StorageClass::Input => AddressSpace::Private,
        StorageClass::Workgroup => AddressSpace::WorkGroup,
        StorageClass::Uniform => AddressSpace::Uniform,
        StorageClass::StorageBuffer => {
            AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE }
        }
        StorageClass::PushConstant => AddressSpace::Immediate,
        StorageClass::UniformConstant => AddressSpace::Handle,
        _ => return None,
    })
}

impl Lifter<'_> {
    pub(super) fn ty(&mut self, id: Word) -> Result<Ty> {
        self.laid_out(id, None)
    }

    pub(super) fn intern(&mut self, inner: TypeInner) -> Ty {
        self.out.module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED)
    }

    /// The type of one or more 32-bit numbers or Booleans.
    pub(super) fn numbers(&mut self, kind: ScalarKind, count: u32) -> Ty {
        let scalar = if kind == ScalarKind::Bool { Scalar::BOOL } else { Scalar { kind, width: 4 } };
        self.intern(if count == 1 {
            TypeInner::Scalar(scalar)
        } else {
            TypeInner::Vector { size: vector_size(count), scalar }
        })
    }

    fn laid_out(&mut self, id: Word, matrices: MatrixLayout) -> Result<Ty> {
        if let Some(&known) = self.types.known.get(&(id, matrices)) {
            return Ok(known);
        }
        let (index, is_run) = (self.index, self.purpose == Purpose::Run);
        let is_word = |scalar: Scalar| scalar.width == 4 || scalar == Scalar::BOOL;
        let ty = match (index.ty(id), index.numbers(id)) {
            (_, Some((scalar, _))) if is_run && !is_word(scalar) => {
                return Err(self.unsupported("a number that does not have 32 bits"));
            }
            (Type::Address, _) if is_run => return Err(self.unsupported("a buffer reference")),
            (Type::Address | Type::Scalar(Scalar { width: 8, .. }), _) => self.numbers(ScalarKind::Uint, 2),
            (Type::Scalar(scalar), _) => self.numbers(scalar.kind, 1),
            (Type::Vector(part, count), Some((scalar, _))) if matches!(index.ty(part), Type::Scalar(_)) => {
                match scalar.width {
                    8 => self.ty(part).and_then(|part| self.array(part, Some(count), None))?,
                    _ => self.numbers(scalar.kind, count),
                }
            }
            (Type::Matrix(column, count), Some((scalar, all)))
                if matches!(index.ty(column), Type::Vector(..)) =>
            {
                match matrices {
                    Some((stride, true)) => {
                        let number = self.numbers(scalar.kind, 1);
                        self.array(number, Some(all / count), Some(stride))
                            .and_then(|column| self.array(column, Some(count), Some(4)))?
                    }
                    _ => self.ty(column).and_then(|column| {
                        self.array(column, Some(count), matrices.map(|(stride, _)| stride))
                    })?,
                }
            }
            (Type::Array(element, length), _) if is_run || length.is_some() => {
                let unknown = |this: &Self| this.unsupported("an array of this length");
                let length = length
                    .map(|length| self.constants.number(index, length).ok_or_else(|| unknown(self)))
                    .transpose()?;
                let element = self.laid_out(element, matrices)?;
                self.array(element, length, self.placement(id, None, Decoration::ArrayStride))?
            }
            (Type::Struct(members), _) => self.structure(id, &members)?,
            (Type::Pointer(StorageClass::UniformConstant, ty), _) if is_run => self.ty(ty)?,
            (Type::Pointer(class, ty), _)
                if let Some(space) = address_space(class)
                    && (class == StorageClass::Function || self.purpose != Purpose::Recursion) =>
            {
                let base = self.ty(ty)?;
                self.intern(TypeInner::Pointer { base, space })
            }
            _ if is_run && let Some(inner) = self.handle_type(id) => self.intern(inner),
            _ => {
                return Err(self
                    .unsupported(&format!("a value of the kind `Op{}`", index.definition(id).class.opname)));
            }
        };
        self.types.known.insert((id, matrices), ty);
        Ok(ty)
    }

    /// An offset or a stride. Only a run reads buffers itself, and so needs them.
    fn placement(&self, id: Word, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        self.index.decoration(id, member, decoration).filter(|_| self.purpose == Purpose::Run)
    }

    /// The size and the alignment that naga gives a type.
    fn measure(&mut self, ty: Ty) -> Result<(u32, Alignment)> {
        let is_measured = self.types.layouts.update(self.out.module.to_ctx()).is_ok();
        let layout = is_measured.then(|| self.types.layouts[ty]).filter(|layout| layout.size > 0);
        layout
            .map(|layout| (layout.size, layout.alignment))
            .ok_or_else(|| self.unsupported("so large a type, or an array of resources,"))
    }

    fn array(&mut self, base: Ty, length: Option<u32>, stride: Option<u32>) -> Result<Ty> {
        let (size, alignment) = self.measure(base)?;
        let stride = stride.unwrap_or(alignment.round_up(size));
        let size = length
            .map(NonZeroU32::new)
            .map_or(Some(ArraySize::Dynamic), |length| length.map(ArraySize::Constant));
        let size = size.filter(|_| {
            stride > 0 && stride.checked_mul(length.unwrap_or(1)).is_some_and(|bytes| bytes < 1 << 30)
        });
        let size = size.ok_or_else(|| self.unsupported("an array of this size"))?;
        Ok(self.intern(TypeInner::Array { base, size, stride }))
    }

    fn structure(&mut self, id: Word, types: &[Word]) -> Result<Ty> {
        let (mut members, mut end, mut largest) = (Vec::new(), 0u32, Alignment::ONE);
        for (&ty, position) in types.iter().zip(0..) {
            let placement = |decoration| self.placement(id, Some(position), decoration);
            let matrices = placement(Decoration::MatrixStride)
                .map(|stride| (stride, placement(Decoration::RowMajor).is_some()));
            let (given, ty) = (placement(Decoration::Offset), self.laid_out(ty, matrices)?);
            let (size, alignment) = self.measure(ty)?;
            let offset = given.unwrap_or(alignment.round_up(end));
            end = offset
                .checked_add(size)
                .filter(|&end| end < 1 << 30)
                .ok_or_else(|| self.unsupported("so large a struct"))?
                .max(end);
            largest = largest.max(if given.is_some() { Alignment::ONE } else { alignment });
            let name = self.index.member_name(id, position).or_else(|| Some(format!("member_{position}")));
            members.push(StructMember { name, ty, binding: None, offset });
        }
        let inner = TypeInner::Struct { members, span: largest.round_up(end) };
        Ok(self.out.module.types.insert(naga::Type { name: self.index.name(id), inner }, Span::UNDEFINED))
    }
}
