//! How values lie in buffers.
//!
//! naga's natural layout is std430's. Where std140 or an `offset` asks for more room, SPIR-V is told the offsets and
//! strides. For the other languages, members of padding provide it, so that they keep the layout without being told.

use std::num::NonZeroU32;
use std::rc::Rc;

use naga::proc::Alignment;
use naga::{ArraySize, Handle, Span, StructMember, TypeInner};

use super::Lowerer;
use super::types::{Kind, Ty, UINT};
use crate::Format;
use crate::error::Result;

/// Starts the name of each member that is padding.
pub(crate) const PADDING: &str = "raywarp_pad";
/// The most bytes of padding in one place.
const MAX_PADDING: u32 = 4096;
/// The most bytes in a type.
const MAX_BYTES: u64 = (1 << 31) - 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Layout {
    /// naga's own layout, for memory that no host sees.
    Natural,
    Std430,
    Std140,
    /// The layout of a buffer in GLSL output, which the driver works out from the source's own qualifiers.
    Declared,
}

impl Layout {
    /// The least alignment of an array, a matrix or a struct.
    fn least_alignment(self) -> Alignment {
        if self == Self::Std140 { Alignment::SIXTEEN } else { Alignment::ONE }
    }
}

/// How a value that is stored differs from one that is computed with.
#[derive(Clone)]
pub(super) enum Form {
    Plain,
    Atomic,
    /// Booleans, as unsigned integers.
    Words,
    /// An array, or the columns of a matrix. If `is_padded`, each element is the first member of a struct.
    Elements {
        element: Rc<Form>,
        is_padded: bool,
    },
    /// For each member, its position among those with the padding.
    Members(Rc<[(u32, Form)]>),
}

pub(super) struct Stored {
    pub handle: Handle<naga::Type>,
    pub form: Form,
}

/// A struct while it is laid out.
#[derive(Default)]
struct Members {
    members: Vec<StructMember>,
    end: u32,
}

impl Lowerer<'_> {
    pub(super) fn intern(&mut self, inner: TypeInner) -> Handle<naga::Type> {
        self.out.module.types.insert(naga::Type { name: None, inner }, self.body.span)
    }

    /// The type that values are computed in.
    pub(super) fn plain(&mut self, ty: &Ty) -> Result<Handle<naga::Type>> {
        match *ty {
            Ty::Struct(index) if let Some(handle) = self.structs[index].plain => Ok(handle),
            Ty::Struct(index) => {
                let handle = self.stored_struct(index, Layout::Natural, None)?.handle;
                Ok(*self.structs[index].plain.insert(handle))
            }
            Ty::Array(ref element, count) => {
                self.plain(element).and_then(|element| self.array(element, count, Alignment::ONE))
            }
            _ => ty.simple().map(|inner| self.intern(inner)).ok_or_else(|| self.error("this has no value")),
        }
    }

    /// The type in which `ty` is stored. `path` names it among the atomics.
    pub(super) fn stored(&mut self, ty: &Ty, layout: Layout, path: Option<&str>) -> Result<Stored> {
        let is_atomic = self.known.as_ref().zip(path).is_some_and(|(uses, path)| uses.atomics.contains(path));
        let stored = match *ty {
            _ if layout == Layout::Natural && path.is_none() => None,
            Ty::Vector(kind, 1) if is_atomic => {
                Some(Stored { handle: self.intern(TypeInner::Atomic(kind.scalar())), form: Form::Atomic })
            }
            Ty::Vector(Kind::Bool, count) if layout != Layout::Natural => {
                Some(Stored { handle: self.plain(&Ty::Vector(Kind::Uint, count))?, form: Form::Words })
            }
            Ty::Matrix { columns, rows: 2 } if layout == Layout::Std140 => {
                Some(self.stored_array(&Ty::Vector(Kind::Float, 2), Some(columns), layout, None)?)
            }
            Ty::Array(ref element, count) => Some(self.stored_array(element, count, layout, path)?),
            Ty::Struct(index) => Some(self.stored_struct(index, layout, path)?),
            _ => None,
        };
        let handle = self.plain(ty)?;
        Ok(stored.filter(|stored| stored.handle != handle).unwrap_or(Stored { handle, form: Form::Plain }))
    }

    fn stored_array(
        &mut self,
        element: &Ty,
        count: Option<u32>,
        layout: Layout,
        path: Option<&str>,
    ) -> Result<Stored> {
        let Stored { mut handle, form } = self.stored(element, layout, path)?;
        let least = layout.least_alignment();
        let is_padded = self.pads() && !least.is_aligned(self.measure(handle)?.to_stride());
        if is_padded {
            let mut wrapper = Members::default();
            self.append(&mut wrapper, "value", handle, 0)?;
            handle = self.close(wrapper, "Padded", Alignment::SIXTEEN)?;
        }
        Ok(Stored {
            handle: self.array(handle, count, least)?,
            form: Form::Elements { element: form.into(), is_padded },
        })
    }

    /// An array whose stride is a multiple of `least`.
    fn array(
        &mut self,
        base: Handle<naga::Type>,
        count: Option<u32>,
        least: Alignment,
    ) -> Result<Handle<naga::Type>> {
        let stride = least.round_up(self.measure(base)?.to_stride());
        self.check_size(u64::from(stride) * u64::from(count.unwrap_or(1)))?;
        let size = count.and_then(NonZeroU32::new).map_or(ArraySize::Dynamic, ArraySize::Constant);
        Ok(self.intern(TypeInner::Array { base, size, stride }))
    }

    pub(super) fn stored_struct(
        &mut self,
        index: usize,
        layout: Layout,
        path: Option<&str>,
    ) -> Result<Stored> {
        let (name, members) = (self.structs[index].name.clone(), self.structs[index].members.clone());
        let (mut laid, mut forms) = (Members::default(), Vec::new());
        let least = layout.least_alignment();
        for member in members.iter() {
            let path = path.map(|path| format!("{path}.{}", member.name));
            let Stored { handle, form } = self.stored(&member.ty, layout, path.as_deref())?;
            let own = self.measure(handle)?.alignment;
            let alignment = if let Ty::Vector(..) = member.ty { own } else { own.max(least) };
            let given = member.offset.filter(|_| matches!(layout, Layout::Std140 | Layout::Std430));
            let offset = given.unwrap_or(alignment.round_up(laid.end));
            if !alignment.is_aligned(offset) {
                return Err(
                    self.error(format!("the offset of `{}` must be a multiple of {alignment}", member.name))
                );
            }
            if offset < laid.end {
                return Err(
                    self.error(format!("the offset of `{}` lies within the member before it", member.name))
                );
            }
            self.append(&mut laid, &member.name, handle, offset)?;
            forms.push((laid.members.len() as u32 - 1, form));
        }
        // Nothing may follow an array of unknown length, and nothing follows a block.
        let is_outermost = path.is_some_and(|path| !path.contains('.')) && layout != Layout::Natural;
        let handle = self.close(laid, &name, if is_outermost { Alignment::ONE } else { least })?;
        Ok(Stored { handle, form: Form::Members(forms.into()) })
    }

    /// Adds a member at `offset`, or where its alignment next allows.
    fn append(&mut self, laid: &mut Members, name: &str, ty: Handle<naga::Type>, offset: u32) -> Result<()> {
        let measured = self.measure(ty)?;
        self.pad(laid, offset, measured.alignment)?;
        let offset = measured.alignment.round_up(laid.end);
        self.check_size(u64::from(offset) + u64::from(measured.size))?;
        laid.members.push(StructMember { name: Some(name.to_owned()), ty, binding: None, offset });
        laid.end = offset + measured.size;
        Ok(())
    }

    /// Whether gaps need members to fill them.
    fn pads(&self) -> bool {
        self.target.format != Some(Format::SpirV)
    }

    /// Pads until rounding up to `alignment` reaches `offset`.
    fn pad(&mut self, laid: &mut Members, offset: u32, alignment: Alignment) -> Result<()> {
        if !self.pads() {
            laid.end = offset.max(laid.end);
            return self.check_size(offset.into());
        }
        if offset.saturating_sub(laid.end) > MAX_PADDING {
            return Err(self.error(format!("an offset may skip {MAX_PADDING} bytes at most")));
        }
        while alignment.round_up(laid.end) < offset {
            let (name, ty) = (Some(format!("{PADDING}{}", laid.members.len())), self.plain(&UINT)?);
            laid.members.push(StructMember { name, ty, binding: None, offset: laid.end });
            laid.end += self.measure(ty)?.size;
        }
        Ok(())
    }

    /// The struct, with a size that is a multiple of `least`.
    fn close(&mut self, mut laid: Members, name: &str, least: Alignment) -> Result<Handle<naga::Type>> {
        let alignment = laid
            .members
            .iter()
            .map(|member| self.layouter[member.ty].alignment)
            .max()
            .unwrap_or(Alignment::ONE);
        let end = least.round_up(laid.end);
        self.pad(&mut laid, end, alignment)?;
        let inner = TypeInner::Struct { span: alignment.round_up(laid.end), members: laid.members };
        let name = Some(name.to_owned()).filter(|name| !name.is_empty());
        Ok(self.out.module.types.insert(naga::Type { name, inner }, Span::UNDEFINED))
    }

    fn measure(&mut self, ty: Handle<naga::Type>) -> Result<naga::proc::TypeLayout> {
        let updated = self.layouter.update(self.out.module.to_ctx());
        updated.map(|()| self.layouter[ty]).map_err(|error| self.error(error.inner.to_string()))
    }

    fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes <= MAX_BYTES {
            Ok(())
        } else {
            Err(self.error("a type must be under 2 GiB: leave the length of its array open"))
        }
    }
}
