//! Reading, writing and assembling values.

use super::Lowerer;
use super::layout::Part;
use super::place::{Cell, Leaf, Leaves, Place, Root};
use crate::ir::{Access, Address, MemoryKind, Op, Stmt, Type, Value};
use crate::rust::error::Result;
use crate::rust::types::Ty;

/// Longer copies are loops.
const MAX_UNROLLED_WORDS: u32 = 64;

/// A run-time index into more constant words than this reads them from memory.
const MAX_SELECTED_WORDS: usize = 16;

impl Lowerer<'_> {
    /// The cell of a leaf that is not a word, which cannot be chosen at run time.
    pub fn cell(&self, place: &Place, part: usize) -> Result<Cell> {
        let (Root::Cells(cells), Some(position)) = (&place.root, place.position()) else {
            let error = self.error("an array of references can be indexed only by constants");
            return Err(error.help("keep indices in the array, and look them up when they are used"));
        };
        Ok(cells.get(position + part).cloned().unwrap_or(Cell::Fixed(Leaf::Undefined)))
    }

    /// Each position among `length` that word `word` of a place may be at, with the condition that it is.
    fn positions(&mut self, place: &Place, word: usize, length: usize) -> Vec<(usize, Value)> {
        if let Some(position) = place.position() {
            return Vec::from_iter(
                (position + word < length).then_some((position + word, Value::bool(true))),
            );
        }
        let positions = (place.offset as usize + word..length).step_by(place.stride.max(1) as usize);
        positions
            .zip(0..)
            .map(|(position, index)| (position, self.code.op(Op::Eq, &[place.index, Value::u32(index)])))
            .collect()
    }

    fn pick(
        &mut self,
        place: &Place,
        word: usize,
        ty: Type,
        length: usize,
        at: impl Fn(usize) -> Cell,
    ) -> Value {
        let mut picked = None;
        for (position, condition) in self.positions(place, word, length) {
            let value = match at(position) {
                Cell::Word(reg) => self.code.copy(Value::Reg(reg)),
                Cell::Fixed(Leaf::Word(value)) => value,
                _ => continue,
            };
            let value = self.code.bitcast(ty, value);
            picked = Some(picked.map_or(value, |other| self.code.op(Op::Select, &[condition, value, other])));
        }
        picked.unwrap_or(Value::Const(ty, 0))
    }

    pub fn address(place: &Place, word: u32) -> Option<Address> {
        let Root::Memory(memory) = place.root else { return None };
        Some(match place.position() {
            Some(position) => {
                let offset = (position as u32).wrapping_add(word);
                Address { memory, index: Value::u32(0), stride: 0, offset }
            }
            None => Address { memory, index: place.index, stride: place.stride, offset: place.offset + word },
        })
    }

    /// The place in a constant memory, if it is in many constant words.
    fn in_constant_memory(&mut self, place: &Place) -> Option<Place> {
        let Root::Words(words) = &place.root else { return None };
        let words = words.iter().map(|word| word.constant()).collect::<Option<Vec<_>>>();
        let kind = MemoryKind::Constant(words.filter(|words| words.len() > MAX_SELECTED_WORDS)?);
        let known = self.memories.iter().position(|memory| memory.kind == kind);
        let memory = known
            .map_or_else(|| self.add_memory("constant", kind), |known| crate::ir::MemoryId(known as u32));
        Some(Place { root: Root::Memory(memory), ..place.clone() })
    }

    /// Reads consecutive words, from the place's word (or part) `first`.
    pub fn load(&mut self, place: &Place, first: u32, types: &[Type]) -> Result<Vec<Value>> {
        if place.position().is_none()
            && let Some(place) = self.in_constant_memory(place)
        {
            return self.load(&place, first, types);
        }
        if let Some(from) = Self::address(place, first).filter(|_| !types.is_empty()) {
            let to = Vec::from_iter(types.iter().map(|&ty| self.code.function.register(ty)));
            self.code.block.push(Stmt::Load { to: to.clone(), from });
            return Ok(to.into_iter().map(Value::Reg).collect());
        }
        let words = (first as usize..).zip(types).map(|(word, &ty)| match &place.root {
            Root::Cells(cells) => self.pick(place, word, ty, cells.len(), |at| cells[at].clone()),
            Root::Words(words) => {
                self.pick(place, word, ty, words.len(), |at| Cell::Fixed(Leaf::Word(words[at])))
            }
            _ => Value::Const(ty, 0),
        });
        Ok(words.collect())
    }

    /// Writes consecutive words, from the place's word (or part) `first`.
    pub fn store(&mut self, place: &Place, first: u32, values: Vec<Value>) -> Result<()> {
        if let Some(to) = Self::address(place, first).filter(|_| !values.is_empty()) {
            self.code.block.push(Stmt::Store { to, values });
        } else if let Root::Cells(cells) = &place.root {
            for (word, value) in (first as usize..).zip(values) {
                for (position, condition) in self.positions(place, word, cells.len()) {
                    let Cell::Word(reg) = cells[position] else {
                        return Err(self.error("this cannot be assigned"));
                    };
                    let value = self.code.bitcast(self.code.type_of(Value::Reg(reg)), value);
                    let value = self.code.op(Op::Select, &[condition, value, Value::Reg(reg)]);
                    self.code.assign(reg, value);
                }
            }
        }
        Ok(())
    }

    /// Splits a place into runs of words and single other parts, each with its start in the root's units.
    fn runs(&self, place: &Place) -> Result<Vec<(u32, Vec<Part>)>> {
        let (mut runs, mut start) = (Vec::new(), 0);
        for run in
            self.layout(place.ty)?.parts.chunk_by(|a, b| matches!((a, b), (Part::Word(_), Part::Word(_))))
        {
            runs.push((start, run.to_vec()));
            start +=
                if let Part::Boxed(ty) = run[0] { self.extent(&place.root, ty)? } else { run.len() as u32 };
        }
        Ok(runs)
    }

    /// Where the boxed value that starts at `start` of a place is kept.
    fn boxed_part(&self, place: &Place, start: u32, ty: Ty) -> Result<Place> {
        Ok(match &place.root {
            Root::Cells(_) if let Cell::Fixed(leaf) = self.cell(place, start as usize)? => {
                self.pointee(&leaf, ty)
            }
            _ => Place { offset: place.offset + start, ty, ..place.clone() },
        })
    }

    pub fn read(&mut self, place: &Place) -> Result<Leaves> {
        if place.root == Root::Nowhere {
            return self.undefined(place.ty);
        }
        let mut leaves = match place.packed {
            Some(skipped) => self.read_packed(place, skipped)?,
            None => self.read_parts(place)?,
        };
        // A narrow integer may have come from any word, through a `Union` or a buffer.
        if let (Some(head), [Leaf::Word(word)]) = (self.cx.types.head(place.ty), &mut leaves[..]) {
            *word = self.wrap(*word, head);
        }
        Ok(leaves)
    }

    fn read_parts(&mut self, place: &Place) -> Result<Leaves> {
        let mut leaves = Vec::new();
        for (start, run) in self.runs(place)? {
            match run[0] {
                Part::Word(_) => {
                    let types = Vec::from_iter(
                        run.iter()
                            .filter_map(|part| if let Part::Word(ty) = part { Some(*ty) } else { None }),
                    );
                    leaves.extend(self.load(place, start, &types)?.into_iter().map(Leaf::Word));
                }
                Part::Reference => leaves.push(self.read_reference(self.cell(place, start as usize)?)?),
                Part::Boxed(ty) => leaves.push(self.freeze(self.boxed_part(place, start, ty)?)?),
            }
        }
        Ok(leaves)
    }

    pub fn write(&mut self, place: &Place, value: &[Leaf]) -> Result<()> {
        if place.root == Root::Nowhere {
            return Ok(());
        }
        if let Some(skipped) = place.packed {
            return self.write_packed(place, skipped, value[0].word());
        }
        let mut leaves = value.iter();
        for (start, run) in self.runs(place)? {
            let leaves = Vec::from_iter(leaves.by_ref().take(run.len()));
            match (run[0], leaves[0]) {
                (Part::Word(_), _) => {
                    self.store(place, start, leaves.iter().map(|leaf| leaf.word()).collect())?
                }
                (Part::Reference, Leaf::Place(to)) => {
                    self.write_reference(self.cell(place, start as usize)?, to)?
                }
                (Part::Boxed(ty), Leaf::Place(from)) => {
                    self.copy(&self.boxed_part(place, start, ty)?, from)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A boxed value as a leaf, copied if its memory can change.
    fn freeze(&mut self, place: Place) -> Result<Leaf> {
        let can_change = |memory: crate::ir::MemoryId| {
            let kind = &self.memories[memory.index()].kind;
            !matches!(kind, MemoryKind::Buffer { access: Access::Read, .. }) && !self.frozen.contains(&memory)
        };
        let kept = match place.root {
            Root::Nowhere => return Ok(Leaf::Undefined),
            Root::Memory(memory) if can_change(memory) => {
                let copy = self.allocate(place.ty, "copy")?;
                self.copy(&copy, &place)?;
                self.frozen.extend(Self::address(&copy, 0).map(|address| address.memory));
                copy
            }
            _ => self.narrow(&place)?,
        };
        Ok(Leaf::Place(Place { mutable: false, ..kept }.into()))
    }

    fn load_all(&mut self, place: &Place) -> Result<Vec<Value>> {
        let words = self.layout(place.ty)?.words as usize;
        match (&place.root, place.position()) {
            (Root::Words(all), Some(start)) if start + words <= all.len() => {
                Ok(all[start..start + words].to_vec())
            }
            _ => self.load(place, 0, &vec![Type::U32; words]),
        }
    }

    /// Copies a boxed value into memory.
    fn copy(&mut self, to: &Place, from: &Place) -> Result<()> {
        if let Some(ty) = self.shared.packed_words(to.ty) {
            return self.copy(&Place { ty, ..to.clone() }, &Place { ty, ..from.clone() });
        }
        let words = self.layout(to.ty)?.words;
        let length =
            self.shared.elements(to.ty).and_then(|(_, length)| length).filter(|_| words > MAX_UNROLLED_WORDS);
        let is_filled = |length: u64| match &from.root {
            Root::Words(all) => {
                all.len() as u32 == words
                    && all.iter().zip(&all[all.len() / length as usize..]).all(|(a, b)| a == b)
            }
            _ => false,
        };
        let source = match length {
            Some(length) if is_filled(length) => Some((length, from.clone(), false)),
            Some(length) if matches!(from.root, Root::Memory(_)) => Some((length, from.clone(), true)),
            Some(length) => self.in_constant_memory(from).map(|from| (length, from, true)),
            None => None,
        };
        let Some((length, from, advances)) = source else {
            let values = self.load_all(from)?;
            return self.store(to, 0, values);
        };
        self.count_to(length as u32, |this, index| {
            let from = this.element(&from, if advances { index } else { Value::u32(0) })?;
            let (values, to) = (this.load_all(&from)?, this.element(to, index)?);
            this.store(&to, 0, values)
        })
    }

    /// A value's words, as they would lie in memory.
    pub fn words(&mut self, value: &[Leaf], ty: Ty) -> Result<Vec<Value>> {
        let mut words = Vec::new();
        for (leaf, &part) in value.iter().zip(&self.layout(ty)?.parts) {
            match part {
                Part::Boxed(ty) => words.extend(self.load_all(&self.pointee(leaf, ty))?),
                _ => words.push(leaf.word()),
            }
        }
        Ok(words)
    }

    /// The value that lies in memory as `words`.
    pub fn value_of_words(&mut self, words: Vec<Value>, ty: Ty) -> Result<Leaves> {
        self.read(&Place::new(Root::Words(words.into()), ty, false))
    }

    /// A tuple, array, struct or variant, from all its fields in order.
    pub fn assemble(&mut self, ty: Ty, variant: usize, fields: Vec<(Leaves, Ty)>) -> Result<Leaves> {
        let layout = self.layout(ty)?;
        if self.shared.packed_words(ty).is_some() {
            let words = self.pack(&fields);
            return self.value_of_words(words, ty);
        }
        let tag = layout.is_enum.then_some(Value::u32(variant as u32));
        if layout.is_boxed {
            let mut words = Vec::from_iter(tag);
            for (value, ty) in fields {
                words.extend(self.words(&value, ty)?);
            }
            words.resize(layout.words as usize, Value::u32(0));
            return self.value_of_words(words, ty);
        }
        let leaves = fields.into_iter().flat_map(|(value, _)| value);
        let Some(tag) = tag else { return Ok(leaves.collect()) };
        let mut value = self.undefined(ty)?;
        value[0] = Leaf::Word(tag);
        let start = layout.variants[variant].first().map_or(0, |field| field.part as usize);
        for (position, leaf) in (start..).zip(leaves) {
            value[position] = match layout.parts[position] {
                Part::Word(ty) => Leaf::Word(self.code.bitcast(ty, leaf.word())),
                _ => leaf,
            };
        }
        Ok(value)
    }
}
