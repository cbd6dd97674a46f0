//! Moving references through variables and calls.
//!
//! A reference's *shape* is what is left of it without its run-time values: the memory or the registers
//! that it points into. A variable keeps one shape for life, and a function is compiled once for each
//! set of shapes that it is called with.

use super::Lowerer;
use super::place::{Cell, Leaf, Place, Root};
use crate::ir::Value;
use crate::rust::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SlotId(usize);

#[derive(Default)]
struct Slot {
    /// The reference, with a variable for each run-time value. The first assignment decides it.
    holder: Option<Leaf>,
    was_read_empty: bool,
}

/// The variables of one function that hold references.
#[derive(Default)]
pub struct Slots {
    slots: Vec<Slot>,
    /// Each slot that got its shape, in order, and whether it had been read before.
    shaped: Vec<(SlotId, bool)>,
}

/// The state of the slots at some time.
#[derive(Clone, Copy)]
pub struct SlotsMark {
    slots: usize,
    shaped: usize,
}

impl Slots {
    pub fn add(&mut self) -> SlotId {
        self.slots.push(Slot::default());
        SlotId(self.slots.len() - 1)
    }

    /// The reference in a slot, once it has been assigned.
    pub fn holder(&self, slot: SlotId) -> Option<&Leaf> {
        self.slots[slot.0].holder.as_ref()
    }

    pub fn mark(&self) -> SlotsMark {
        SlotsMark { slots: self.slots.len(), shaped: self.shaped.len() }
    }

    /// Whether a slot older than `mark` has got its shape since, and if so whether one was read before that.
    pub fn shaped_since(&self, mark: SlotsMark) -> Option<bool> {
        self.shaped[mark.shaped..].iter().filter(|(slot, _)| slot.0 < mark.slots).map(|&(_, late)| late).max()
    }
}

/// What a run-time value is to the leaf that holds it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A value that is only read.
    Value,
    /// A register that can be assigned through the leaf.
    Variable,
}

/// Rebuilds a leaf with other run-time values.
pub struct Rewrite<F> {
    pub replace: F,
    /// Set if a slot with no shape yet can be reached from a leaf.
    pub met_empty_slot: bool,
}

impl<F: FnMut(&mut Lowerer, Value, Role) -> Value> Rewrite<F> {
    pub fn new(replace: F) -> Self {
        Self { replace, met_empty_slot: false }
    }

    pub fn leaf(&mut self, lowerer: &mut Lowerer, leaf: &Leaf) -> Result<Leaf> {
        self.leaf_as(lowerer, leaf, Role::Value)
    }

    fn leaf_as(&mut self, lowerer: &mut Lowerer, leaf: &Leaf, role: Role) -> Result<Leaf> {
        let mut place = match leaf {
            Leaf::Word(value) => return Ok(Leaf::Word((self.replace)(lowerer, *value, role))),
            Leaf::Undefined => return Ok(Leaf::Undefined),
            Leaf::Place(place) => lowerer.narrow(place)?,
        };
        if place.stride != 0 {
            place.index = (self.replace)(lowerer, place.index, role);
        }
        place.length = place.length.map(|length| (self.replace)(lowerer, length, role));
        place.packed = place.packed.map(|skipped| (self.replace)(lowerer, skipped, role));
        match &place.root {
            Root::Cells(cells) => {
                let cells = cells.iter().map(|cell| self.cell(lowerer, cell, place.mutable, role));
                place.root = Root::Cells(cells.collect::<Result<_>>()?);
            }
            // Constants here are part of the shape. That carries a `Spec` or a constant table into a callee.
            Root::Words(words) => {
                let replace =
                    |&word| if let Value::Reg(_) = word { (self.replace)(lowerer, word, role) } else { word };
                place.root = Root::Words(words.iter().map(replace).collect());
            }
            Root::Memory(_) | Root::Nowhere => {}
        }
        Ok(Leaf::Place(place.into()))
    }

    /// Rebuilds one cell. What lies behind a shared reference cannot change, so it travels as a copy.
    fn cell(&mut self, lowerer: &mut Lowerer, cell: &Cell, mutable: bool, role: Role) -> Result<Cell> {
        Ok(match cell {
            Cell::Fixed(leaf) => Cell::Fixed(self.leaf_as(lowerer, leaf, role)?),
            Cell::Word(reg) if mutable => match (self.replace)(lowerer, Value::Reg(*reg), Role::Variable) {
                Value::Reg(reg) => Cell::Word(reg),
                value => Cell::Fixed(Leaf::Word(value)),
            },
            Cell::Word(reg) => Cell::Fixed(Leaf::Word((self.replace)(lowerer, Value::Reg(*reg), role))),
            Cell::Holder(holder) if mutable => Cell::Holder(self.leaf_as(lowerer, holder, Role::Variable)?),
            Cell::Holder(holder) => Cell::Fixed(self.leaf_as(lowerer, holder, role)?),
            Cell::Slot(slot) => match lowerer.slots.holder(*slot).cloned() {
                Some(holder) => self.cell(lowerer, &Cell::Holder(holder), mutable, role)?,
                None => {
                    self.met_empty_slot = true;
                    cell.clone()
                }
            },
        })
    }
}

impl Lowerer<'_> {
    /// The leaf with each value that it only reads replaced. The variables that it points at stay.
    fn map_values(
        &mut self,
        leaf: &Leaf,
        mut replace: impl FnMut(&mut Lowerer, Value) -> Value,
    ) -> Result<Leaf> {
        let replace = |lowerer: &mut Lowerer, value, role| {
            if role == Role::Value { replace(lowerer, value) } else { value }
        };
        Rewrite::new(replace).leaf(self, leaf)
    }

    fn values(&mut self, leaf: &Leaf) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        self.map_values(leaf, |_, value| {
            values.push(value);
            value
        })?;
        Ok(values)
    }

    pub fn read_reference(&mut self, cell: Cell) -> Result<Leaf> {
        let holder = match cell {
            Cell::Fixed(leaf) => return Ok(leaf),
            Cell::Holder(holder) => Some(holder),
            Cell::Slot(slot) => {
                let slot = &mut self.slots.slots[slot.0];
                slot.was_read_empty |= slot.holder.is_none();
                slot.holder.clone()
            }
            Cell::Word(_) => None,
        };
        holder.map_or(Ok(Leaf::Undefined), |holder| {
            self.map_values(&holder, |this, value| this.code.copy(value))
        })
    }

    pub fn write_reference(&mut self, cell: Cell, to: &Place) -> Result<()> {
        if to.root == Root::Nowhere {
            return Ok(());
        }
        let reference = self.most_general(to)?;
        let holder = match cell {
            Cell::Holder(holder) => holder,
            Cell::Slot(slot) if let Some(holder) = self.slots.holder(slot).cloned() => holder,
            Cell::Slot(slot) => {
                let variable = |this: &mut Lowerer, value| {
                    Value::Reg(this.code.function.register(this.code.type_of(value)))
                };
                let (holder, slots) = (self.map_values(&reference, variable)?, &mut self.slots);
                slots.slots[slot.0].holder = Some(holder.clone());
                slots.shaped.push((slot, slots.slots[slot.0].was_read_empty));
                holder
            }
            _ => return Err(self.error("this cannot be assigned")),
        };
        if let Leaf::Place(held) = &holder
            && self.ty(held.ty) != self.ty(to.ty)
        {
            let [one, other] = [held.ty, to.ty].map(|ty| self.cx.show(ty));
            let error =
                self.error(format!("this refers to a `{one}` on one path and to a `{other}` on another"));
            return Err(
                error.help("a `&dyn` has one concrete type in a kernel: make the call in each branch")
            );
        }
        let (values, variables) = (self.values(&reference)?, self.values(&holder)?);
        let mut next = variables.iter();
        let in_variables = self.map_values(&reference, |_, value| next.next().copied().unwrap_or(value))?;
        if in_variables != self.map_values(&holder, |_, value| value)? {
            let error =
                self.error("this reference does not point into the same array or variable on every path");
            return Err(error.help("choose between values or indices, not between references"));
        }
        for (variable, value) in variables.into_iter().zip(values) {
            if let Value::Reg(variable) = variable {
                self.code.assign(variable, value);
            }
        }
        Ok(())
    }

    /// A shared reference to plain words becomes one to a copy of them, which has the same shape wherever
    /// they came from.
    fn most_general(&mut self, to: &Place) -> Result<Leaf> {
        let is_plain = to.length.is_none()
            && self.shared.cell_access(to.ty).is_none()
            && self.layout(to.ty)?.plain().is_some();
        if to.mutable || !is_plain {
            return Ok(Leaf::Place(to.clone().into()));
        }
        let value = self.read(to)?;
        Ok(Leaf::Place(self.hold(value, to.ty, false, "")?.into()))
    }
}
