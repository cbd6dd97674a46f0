//! Values and places as they exist at compile time, and the way from a place to its parts.
//!
//! A reference is a [`Place`]: which registers or which memory it points into is known here, and only an
//! index and a length are left to run time.

use std::rc::Rc;

use super::Lowerer;
use super::layout::Part;
use super::shape::SlotId;
use crate::ir::{self, Access, MemoryId, MemoryKind, Op, Reg, Value};
use crate::rust::error::Result;
use crate::rust::types::{Head, Ty};

/// A value: one leaf for each [`Part`] of its type.
pub type Leaves = Vec<Leaf>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Leaf {
    /// A scalar. Nothing assigns to its register while the value is in use.
    Word(Value),
    /// A reference, or where a boxed value is kept.
    Place(Rc<Place>),
    /// A reference or boxed value that has no meaning, such as the one in a `None`.
    Undefined,
}

/// Holds one leaf of a variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// A leaf that never changes, though what a place points at may.
    Fixed(Leaf),
    Word(Reg),
    /// A reference that can be assigned.
    Slot(SlotId),
    /// A slot that belongs to a calling function: a reference whose run-time values are all variables.
    Holder(Leaf),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// The cells of a variable, one for each [`Part`]. The other roots are laid out by words.
    Cells(Rc<[Cell]>),
    /// Read-only values, of any IR type.
    Words(Rc<[Value]>),
    Memory(MemoryId),
    /// What an undefined reference points at. It reads as zeros.
    Nowhere,
}

/// The value at `index * stride + offset` of a root.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub root: Root,
    pub index: Value,
    /// The step of the index, or 0 where there is no index. A slice's stride divides the size of its elements.
    pub stride: u32,
    pub offset: u32,
    /// The length of a slice.
    pub length: Option<Value>,
    /// How many elements lie between the start of that word and the value, in a [packed](super::packed) array.
    pub packed: Option<Value>,
    pub ty: Ty,
    pub mutable: bool,
}

impl Place {
    pub fn new(root: Root, ty: Ty, mutable: bool) -> Self {
        Self { root, index: Value::u32(0), stride: 0, offset: 0, length: None, packed: None, ty, mutable }
    }

    /// The position in the root, if it is known now.
    pub fn position(&self) -> Option<usize> {
        self.index.constant().map(|index| index as usize * self.stride as usize + self.offset as usize)
    }

    pub fn borrowed(self, mutable: bool) -> Leaves {
        vec![Leaf::Place(Self { mutable, ..self }.into())]
    }
}

impl Leaf {
    /// The value of a word; zero for any other leaf.
    pub fn word(&self) -> Value {
        match self {
            Self::Word(value) => *value,
            _ => Value::u32(0),
        }
    }
}

pub fn undefined(part: Part) -> Leaf {
    match part {
        Part::Word(ty) => Leaf::Word(Value::Const(ty, 0)),
        _ => Leaf::Undefined,
    }
}

fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Lowerer<'_> {
    pub fn undefined(&self, ty: Ty) -> Result<Leaves> {
        Ok(self.layout(ty)?.parts.iter().copied().map(undefined).collect())
    }

    pub fn add_memory(&mut self, name: &str, kind: MemoryKind) -> MemoryId {
        self.memories.push(ir::Memory::new(name, kind));
        MemoryId(self.memories.len() as u32 - 1)
    }

    /// A new private memory for a boxed value.
    pub fn allocate(&mut self, ty: Ty, name: &str) -> Result<Place> {
        let memory = self.add_memory(name, MemoryKind::Private { words: self.layout(ty)?.words });
        Ok(Place::new(Root::Memory(memory), ty, true))
    }

    /// A place that can be assigned. It starts with no value.
    pub fn variable(&mut self, ty: Ty, name: &str) -> Result<Place> {
        let mut cells = Vec::new();
        for &part in &self.layout(ty)?.parts {
            cells.push(match part {
                Part::Word(ty) => {
                    let reg = self.code.function.register(ty);
                    self.code.function.registers[reg.index()].name =
                        Some(name.to_owned()).filter(|name| !name.is_empty());
                    Cell::Word(reg)
                }
                Part::Reference => Cell::Slot(self.slots.add()),
                Part::Boxed(ty) => Cell::Fixed(Leaf::Place(self.allocate(ty, name)?.into())),
            });
        }
        self.unbox(Place::new(Root::Cells(cells.into()), ty, true))
    }

    /// A place that holds `value`. It costs nothing unless it is `mutable`.
    pub fn hold(&mut self, value: Leaves, ty: Ty, mutable: bool, name: &str) -> Result<Place> {
        if !mutable {
            return self.unbox(Place::new(
                Root::Cells(value.into_iter().map(Cell::Fixed).collect()),
                ty,
                false,
            ));
        }
        let variable = self.variable(ty, name)?;
        self.write(&variable, &value)?;
        Ok(variable)
    }

    /// Follows the cell of a boxed value to where that value is kept.
    fn unbox(&self, place: Place) -> Result<Place> {
        if !matches!(place.root, Root::Cells(_)) || !self.layout(place.ty)?.is_boxed {
            return Ok(place);
        }
        Ok(match self.cell(&place, 0)? {
            Cell::Fixed(Leaf::Place(kept)) => Place { mutable: place.mutable, ..Place::clone(&kept) },
            _ => Place::new(Root::Nowhere, place.ty, place.mutable),
        })
    }

    /// What a reference to a `ty` points at.
    pub fn pointee(&self, reference: &Leaf, ty: Ty) -> Place {
        match reference {
            Leaf::Place(place) => Place::clone(place),
            _ => {
                let length = (self.cx.types.head(ty) == Some(Head::Slice)).then_some(Value::u32(0));
                Place { length, ..Place::new(Root::Nowhere, ty, true) }
            }
        }
    }

    /// What the reference at `place` points at.
    pub fn through(&mut self, place: &Place) -> Result<Place> {
        let reference = self.read(place)?;
        Ok(self.pointee(&reference[0], self.cx.types.pointee(place.ty).unwrap_or(place.ty)))
    }

    /// The size of a `ty` in the units of `root`.
    pub fn extent(&self, root: &Root, ty: Ty) -> Result<u32> {
        let layout = self.layout(ty)?;
        Ok(if matches!(root, Root::Cells(_)) { layout.parts.len() as u32 } else { layout.words })
    }

    /// A field of a tuple, struct or variant, or an element of an array.
    pub fn field(&self, place: &Place, variant: usize, position: usize) -> Result<Place> {
        let (ty, offset) = match self.shared.elements(place.ty) {
            Some((ty, Some(_))) if self.shared.packed_bits(ty).is_some() => {
                return Ok(Place { ty, packed: Some(Value::u32(position as u32)), ..self.narrow(place)? });
            }
            Some((element, _)) => (element, self.extent(&place.root, element)?.wrapping_mul(position as u32)),
            None => {
                let field = self.layout(place.ty)?.variants[variant][position];
                (field.ty, if matches!(place.root, Root::Cells(_)) { field.part } else { field.word })
            }
        };
        self.unbox(Place { ty, offset: place.offset.wrapping_add(offset), length: None, ..place.clone() })
    }

    /// The position of an enum's variant.
    pub fn tag(&mut self, place: &Place) -> Result<Value> {
        Ok(self.load(place, 0, &[ir::Type::U32])?[0])
    }

    /// The same place, in a root that holds no cells or words but its own.
    pub fn narrow(&self, place: &Place) -> Result<Place> {
        let (Some(start), None, None) = (place.position(), place.length, place.packed) else {
            return Ok(place.clone());
        };
        let range = start..start + self.extent(&place.root, place.ty)? as usize;
        let root = match &place.root {
            Root::Cells(cells) => cells.get(range).map(|cells| Root::Cells(cells.into())),
            Root::Words(words) => words.get(range).map(|words| Root::Words(words.into())),
            _ => return Ok(place.clone()),
        };
        Ok(Place::new(root.unwrap_or(Root::Nowhere), place.ty, place.mutable))
    }

    /// An array as a slice.
    pub fn unsize(&mut self, place: &Place) -> Result<Place> {
        let Some((element, Some(length))) = self.shared.elements(place.ty) else { return Ok(place.clone()) };
        let packed = self.shared.packed_bits(element).map(|_| Value::u32(0));
        let slice = self.slice_at(&self.narrow(place)?, element, Value::u32(length as u32))?;
        Ok(Place { packed, ..slice })
    }

    /// The slice of `length` values of type `element` that starts where `place` does.
    fn slice_at(&mut self, place: &Place, element: Ty, length: Value) -> Result<Place> {
        let stride = gcd(place.stride, self.extent(&place.root, element)?).max(1);
        let index = self.code.op(Op::Mul, &[place.index, Value::u32(place.stride / stride)]);
        let ty = self.cx.types.make(Head::Slice, &[element]);
        Ok(Place { index, stride, length: Some(length), ty, ..place.clone() })
    }

    /// A slice as one of type `ty`, whose elements are arrays of its own or the other way round.
    pub fn regrouped(&mut self, slice: &Place, ty: Ty, length: Value) -> Result<Place> {
        let element = self.shared.elements(ty).map_or(ty, |(element, _)| element);
        if slice.packed.is_some() || self.shared.packed_bits(element).is_some() {
            let error =
                self.error("kernels cannot regroup an array of 8- or 16-bit numbers, which is packed");
            return Err(error.help("slice it with a range, or use `chunks` or `flatten`"));
        }
        self.slice_at(slice, element, length)
    }

    /// A slice without its first `count` elements. Its length is left as it was.
    pub fn advance(&mut self, slice: &Place, count: Value) -> Result<Place> {
        if let Some(skipped) = slice.packed {
            return Ok(Place { packed: Some(self.code.op(Op::Add, &[skipped, count])), ..slice.clone() });
        }
        let element = self.shared.elements(slice.ty).map_or(slice.ty, |(element, _)| element);
        let step = self.extent(&slice.root, element)?.checked_div(slice.stride).unwrap_or(0);
        let steps = self.code.op(Op::Mul, &[count, Value::u32(step)]);
        Ok(Place { index: self.code.op(Op::Add, &[slice.index, steps]), ..slice.clone() })
    }

    /// An element of an array or slice, after a check of the index.
    pub fn element(&mut self, place: &Place, index: Value) -> Result<Place> {
        if let (Some((_, Some(length))), Some(index)) = (self.shared.elements(place.ty), index.constant())
            && u64::from(index) < length
        {
            return self.field(place, 0, index as usize);
        }
        let slice = self.unsize(place)?;
        let access =
            if let Root::Memory(id) = slice.root { self.memories[id.index()].kind.access() } else { None };
        if !(access == Some(Access::Read)
            && self.cx.program.files[self.span.file as usize].has_unchecked_reads)
        {
            let in_range = self.code.op(Op::Lt, &[index, slice.length.unwrap_or(Value::u32(0))]);
            self.check(in_range, "index out of bounds");
        }
        let rest = self.advance(&slice, index)?;
        self.field(&rest, 0, 0)
    }
}
