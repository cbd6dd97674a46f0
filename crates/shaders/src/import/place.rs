//! Variables, and loads and stores through pointers into them.

use std::ops::Range;
use std::rc::Rc;

use naga::Expression;
use raywarp_compiler::ir::{Access, Address, MemoryId, MemoryKind, Op, Reg, Stmt, Type, Value};

use super::foreign::Action;
use super::{Image, Importer, Item, Kind, Shape};
use crate::error::Result;

/// An array that is indexed at run time stays in registers up to this many words, and is read with selects.
const MAX_SELECTED_WORDS: u32 = 8;
/// Any variable stays in registers up to this many words.
const MAX_REGISTER_WORDS: u32 = 64;

/// Where a variable's scalars are.
pub(crate) enum Root {
    /// In these registers or constants.
    Values(Rc<[Value]>),
    /// In a private, workgroup or constant memory, densely. A local variable of a recursive function says
    /// which cycle would overwrite it.
    Dense { memory: MemoryId, cycle: Option<usize> },
    /// In a memory of this many words, as the host lays them out. Those in `unset` have been given no value.
    Hosted { memory: MemoryId, words: u32, unset: Vec<(Range<u32>, String)> },
    /// In the module that the IR goes back into, where this expression stands for it.
    Foreign { origin: Expression, is_pointer: bool, is_constant: bool },
    /// In a buffer of texels.
    Image(Image),
    /// Nowhere. Any use of the variable is an error with this message.
    Missing { message: String, help: String },
}

/// A part of a variable.
#[derive(Clone)]
pub(crate) struct Place {
    pub(super) variable: usize,
    /// The index of each member or element on the way from the variable. An index that is not constant is within its
    /// bounds, or else a check has failed.
    pub(super) steps: Vec<Value>,
    pub shape: Rc<Shape>,
}

impl Importer<'_> {
    /// A variable of the current function. `is_indexed` says whether it may be indexed at run time.
    pub(super) fn local(&mut self, name: &str, shape: Rc<Shape>, is_indexed: bool) -> Result<Place> {
        let words = self.variable_words(&shape)?;
        if words > if is_indexed && shape.has_array { MAX_SELECTED_WORDS } else { MAX_REGISTER_WORDS } {
            let memory = self.memory(name, MemoryKind::Private { words });
            let place = self.variable(name, Root::Dense { memory, cycle: self.frame.cycle }, shape);
            self.frame.arrays.push(place.clone());
            return Ok(place);
        }
        let registers = self.registers(&shape)?;
        self.name(&values(&registers), name, &shape);
        Ok(self.variable(name, Root::Values(values(&registers)), shape))
    }

    /// New registers for a value.
    pub(super) fn registers(&mut self, shape: &Rc<Shape>) -> Result<Vec<Reg>> {
        self.locate(self.span)?;
        Ok(self.types(shape)?.into_iter().map(|ty| self.code.function.register(ty)).collect())
    }

    /// Gives the registers among `value` that have no name those of a variable.
    pub(super) fn name(&mut self, value: &[Value], name: &str, shape: &Rc<Shape>) {
        for (scalar, name) in value.iter().zip(shape.names(name)).filter(|_| !name.is_empty()) {
            if let Value::Reg(reg) = scalar {
                self.code.function.registers[reg.index()].name.get_or_insert(name);
            }
        }
    }

    /// The member or element of `place` at `index`.
    pub(super) fn step(&mut self, place: &Place, index: Value) -> Place {
        let (mut index, count) = (self.code.bitcast(Type::U32, index), self.length(place));
        let variable = self.variables[place.variable].clone();
        if let Some(count) = count.filter(|&count| index.constant().is_none_or(|index| index >= count)) {
            if !self.is_embedded() {
                let holds = self.code.op(Op::Lt, &[index, Value::u32(count)]);
                let name = if variable.name.is_empty() {
                    "this array".into()
                } else {
                    format!("`{}`", variable.name)
                };
                let site = self.site(&format!("an index into {name} is out of range: the length is {count}"));
                self.code.block.push(Stmt::Check { holds, site });
            }
            if index.constant().is_some() {
                index = Value::u32(0);
            } else if self.is_embedded() && matches!(variable.root, Root::Dense { .. }) {
                index = self.code.op(Op::Min, &[index, Value::u32(count - 1)]);
            }
        }
        let shape = place.shape.part(index.constant().unwrap_or(0), false).0.clone();
        Place { variable: place.variable, steps: [&place.steps[..], &[index]].concat(), shape }
    }

    /// How many members or elements the place has, if that is known.
    pub(super) fn length(&self, place: &Place) -> Option<u32> {
        match (&self.variables[place.variable].root, &place.shape.kind) {
            (Root::Hosted { words, .. }, &Kind::Repeat { count: None, stride, .. }) => {
                words.saturating_sub(self.terms(place, true).1).checked_div(stride)
            }
            _ => place.shape.count(),
        }
    }

    /// The place's run-time indices with their strides, and its offset.
    fn terms(&self, place: &Place, host: bool) -> (Vec<(Value, u32)>, u32) {
        let (mut shape, mut terms, mut start) = (&self.variables[place.variable].shape, Vec::new(), 0u32);
        for &step in &place.steps {
            let (part, offset) = shape.part(step.constant().unwrap_or(1), host);
            match step.constant() {
                Some(_) => start = start.saturating_add(offset),
                None => terms.push((step, offset)),
            }
            shape = part;
        }
        (terms, start)
    }

    /// The address of a place in memory, and whether it is laid out as on the host. The memory is made to allow
    /// `access`, or atomics if the place is one.
    pub(super) fn address(&mut self, place: &Place, mut access: Access) -> Result<(Address, bool)> {
        let variable = self.variables[place.variable].clone();
        let (memory, host) = match &variable.root {
            Root::Dense { memory, .. } => (*memory, false),
            Root::Hosted { memory, .. } => (*memory, true),
            Root::Missing { message, help } => return Err(self.shader.error(self.span, message, Some(help))),
            Root::Values(_) | Root::Foreign { .. } | Root::Image(_) => {
                return Err(self.unsupported("this access"));
            }
        };
        if matches!(place.shape.kind, Kind::Atomic(_)) {
            access = Access::Atomic;
        }
        match (&mut self.memories[memory.index()].kind, access) {
            (MemoryKind::Buffer { access: allowed, .. }, Access::Atomic)
            | (MemoryKind::Buffer { access: allowed @ Access::Read, .. }, _) => *allowed = access,
            (MemoryKind::Workgroup { atomic, .. }, Access::Atomic) => *atomic = true,
            _ => {}
        }

        let (terms, offset) = self.terms(place, host);
        let stride = terms.iter().fold(0, |stride, term| greatest_divisor(stride, term.1));
        let index = terms.into_iter().fold(Value::u32(0), |sum, (index, step)| {
            let term = self.code.op(Op::Mul, &[index, Value::u32(step / stride.max(1))]);
            self.code.op(Op::Add, &[sum, term])
        });
        Ok((Address { memory, index, stride, offset }, host))
    }

    pub(super) fn load(&mut self, place: &Place) -> Result<Rc<[Value]>> {
        let variable = self.variables[place.variable].clone();
        if let Root::Values(all) = &variable.root {
            let mut loaded = Vec::new();
            for (condition, range) in self.candidates(place) {
                let earlier = std::mem::take(&mut loaded);
                loaded.extend(all[range].iter().enumerate().map(|(word, &value)| match earlier.get(word) {
                    Some(&earlier) if earlier != value => {
                        self.code.op(Op::Select, &[condition, value, earlier])
                    }
                    _ => self.code.copy(value),
                }));
            }
            return Ok(loaded.into());
        }
        if let Root::Foreign { is_constant, .. } = variable.root {
            let place_item = (Item::Place(place.clone()), place.shape.clone());
            return self.call_foreign(Action::Load, &[place_item], Some(place.shape.clone()), is_constant);
        }

        let (address, host) = self.address(place, Access::Read)?;
        let registers = self.registers(&place.shape)?;
        for (from, run) in runs(address, &place.shape, host) {
            if let Root::Hosted { unset, .. } = &variable.root
                && let Some((_, name)) = unset.iter().find(|(words, _)| {
                    words.start < from.offset + run.len() as u32 && from.offset < words.end
                })
            {
                let help = format!("give it one with --set {name}=VALUE");
                return Err(self.shader.error(self.span, format!("`{name}` has no value"), Some(&help)));
            }
            self.code.block.push(Stmt::Load { to: registers[run].to_vec(), from });
        }
        Ok(values(&registers))
    }

    pub fn store(&mut self, place: &Place, value: &[Value]) -> Result<()> {
        match &self.variables[place.variable].clone().root {
            Root::Values(all) => {
                for (condition, range) in self.candidates(place) {
                    for (&old, &new) in all[range].iter().zip(value) {
                        if let Value::Reg(reg) = old {
                            let chosen = self.code.op(Op::Select, &[condition, new, old]);
                            self.code.assign(reg, chosen);
                        }
                    }
                }
            }
            Root::Foreign { .. } => {
                let inputs = [Item::Place(place.clone()), Item::Value(value.into())];
                self.call_foreign(
                    Action::Store,
                    &inputs.map(|item| (item, place.shape.clone())),
                    None,
                    false,
                )?;
            }
            _ => {
                let (address, host) = self.address(place, Access::Shared)?;
                for (to, run) in runs(address, &place.shape, host) {
                    self.code.block.push(Stmt::Store { to, values: value[run].to_vec() });
                }
            }
        }
        Ok(())
    }

    /// Each range of a variable's registers that the place may be, with the condition under which it is.
    fn candidates(&mut self, place: &Place) -> Vec<(Value, Range<usize>)> {
        let (mut shape, mut found) =
            (self.variables[place.variable].shape.clone(), vec![(Value::bool(true), 0)]);
        for &step in &place.steps {
            let indices = step.constant().map_or(0..shape.count().unwrap_or(0), |index| index..index + 1);
            let pairs = found.into_iter().flat_map(|outer| indices.clone().map(move |index| (outer, index)));
            found = Vec::from_iter(pairs.map(|((condition, start), index)| {
                let here = self.code.op(Op::Eq, &[step, Value::u32(index)]);
                (self.code.op(Op::And, &[condition, here]), start + shape.part(index, false).1 as usize)
            }));
            shape = shape.part(indices.start, false).0.clone();
        }
        found.into_iter().map(|(condition, start)| (condition, start..start + shape.words as usize)).collect()
    }

    /// Gives a whole variable the value of `init`, or zeros.
    pub fn initialise(&mut self, place: &Place, init: Option<Rc<[Value]>>) -> Result<()> {
        if init.is_none() && place.shape.words > MAX_REGISTER_WORDS {
            return self.clear(place, Value::u32(0), 1);
        }
        let value = init.map_or_else(|| self.zeros(&place.shape), Ok)?;
        self.store(place, &value)
    }

    /// Zeroes every `step`th word of a variable in memory, from word `first` on.
    pub fn clear(&mut self, place: &Place, first: Value, step: u32) -> Result<()> {
        let (address, _) = self.address(place, Access::Shared)?;
        let (label, site, word) = (self.code.label(), self.site(""), self.code.function.register(Type::U32));
        self.code.assign(word, first);
        let body = self.nested(|this| {
            let (code, index) = (&mut this.code, Value::Reg(word));
            let condition = code.op(Op::Lt, &[index, Value::u32(place.shape.words)]);
            code.block.push(Stmt::If { condition, then: Vec::new(), otherwise: vec![Stmt::Break(label)] });
            code.block.push(Stmt::Store {
                to: Address { index, stride: 1, ..address },
                values: vec![Value::u32(0)],
            });
            let next = code.op(Op::Add, &[index, Value::u32(step)]);
            code.assign(word, next);
            Ok(())
        })?;
        self.code.block.push(Stmt::Loop { label, body, site });
        Ok(())
    }

    pub(super) fn zeros(&self, shape: &Rc<Shape>) -> Result<Rc<[Value]>> {
        Ok(self.types(shape)?.into_iter().map(|ty| Value::Const(ty, 0)).collect())
    }
}

pub(super) fn values(registers: &[Reg]) -> Rc<[Value]> {
    registers.iter().copied().map(Value::Reg).collect()
}

/// The runs of a value's scalars that are consecutive in memory, each with its address.
fn runs(start: Address, shape: &Rc<Shape>, host: bool) -> Vec<(Address, Range<usize>)> {
    let (scalars, mut done) = (shape.scalars(host), 0);
    Vec::from_iter(scalars.chunk_by(|a, b| a.0 + 1 == b.0).map(|run| {
        done += run.len();
        (Address { offset: start.offset.saturating_add(run[0].0), ..start }, done - run.len()..done)
    }))
}

fn greatest_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_divisor(b, a % b) }
}
