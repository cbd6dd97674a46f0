//! Loads, stores and atomics, a vector at a time, wherever the layout has put the memory.

use naga::{
    AtomicFunction, CollectiveOperation, Expression, Handle, PredeclaredType, Scalar, Statement,
    SubgroupOperation, SwitchCase, SwitchValue,
};

use super::builder::{Builder, Expr};
use super::globals::Global;
use super::{Layout, Placement};
use crate::ir::{Address, AtomicOp, MemoryId, MemoryKind, Op, Type};

/// An [`Address`] whose index has been evaluated.
pub(super) struct Place {
    memory: MemoryId,
    /// The words in one of the memory's vectors.
    width: u32,
    /// Whether the stride is a multiple of the width, so that each word's component is known now.
    aligned: bool,
    /// The index times the stride: in vectors if aligned, else in words.
    base: Expr,
    offset: u32,
}

/// Consecutive words of an access that lie in one vector.
struct Run {
    /// The positions of the words in the access.
    words: std::ops::Range<usize>,
    /// The component of the vector that holds the first word, if the place is aligned.
    component: u32,
}

impl Place {
    fn runs(&self, count: usize) -> Vec<Run> {
        let mut runs = Vec::new();
        let mut start = 0;
        while start < count {
            let component = self.offset.wrapping_add(start as u32) % self.width;
            let end = count.min(start + if self.aligned { (self.width - component) as usize } else { 1 });
            runs.push(Run { words: start..end, component });
            start = end;
        }
        runs
    }
}

impl Builder<'_, '_> {
    pub fn place(&mut self, address: &Address, index: Expr) -> Place {
        let &Address { memory, stride, offset, .. } = address;
        let layout = self.globals.layout;
        let width = match layout.placements[memory.index()] {
            Some(Placement::Whole(first) | Placement::Packed(first) | Placement::Paged { first, .. }) => {
                layout.bindings[first].width
            }
            None => self.globals.shader.widths[memory.index()].unwrap_or(1),
        };
        let aligned = stride % width == 0;
        let base = self.with_constant(Op::Mul, index, if aligned { stride / width } else { stride });
        Place { memory, width, aligned, base, offset }
    }

    /// The words at `place`, for the positions that are `wanted`.
    pub fn load_words(&mut self, place: &Place, wanted: &[bool]) -> Vec<(usize, Expr)> {
        let mut loaded = Vec::new();
        for run in place.runs(wanted.len()) {
            let positions = Vec::from_iter(run.words.clone().filter(|&position| wanted[position]));
            if let [position] = positions[..] {
                loaded.push((
                    position,
                    self.access(place, position, 1, &mut |this, pointer| Some(this.load(pointer))),
                ));
            } else if !positions.is_empty() {
                let load = &mut |this: &mut Self, pointer| Some(this.load(pointer));
                let vector = self.access(place, run.words.start, place.width, load);
                for position in positions {
                    let component = run.component + (position - run.words.start) as u32;
                    loaded.push((position, vector.map(|vector| self.member(vector, component))));
                }
            }
        }
        loaded.into_iter().filter_map(|(position, word)| Some((position, word?))).collect()
    }

    pub fn store_words(&mut self, place: &Place, words: &[Expr]) {
        let store = |this: &mut Self, position, width, value| {
            this.access(place, position, width, &mut |this, pointer| {
                this.store(pointer, value);
                None
            });
        };
        for run in place.runs(words.len()) {
            if place.width > 1 && run.words.len() == place.width as usize {
                let (ty, components) = (self.globals.words(place.width), words[run.words.clone()].to_vec());
                let vector = self.expr(Expression::Compose { ty, components });
                store(self, run.words.start, place.width, vector);
            } else {
                run.words.for_each(|position| store(self, position, 1, words[position]));
            }
        }
    }

    /// Does an atomic operation. Returns the cell's old value, if it is `wanted` or comes for free.
    pub fn atomic(&mut self, place: &Place, op: AtomicOp, operands: &[Expr], wanted: bool) -> Option<Expr> {
        self.access(place, 0, 1, &mut |this, pointer| {
            let fun = match op {
                AtomicOp::Load => return Some(this.load(pointer)),
                AtomicOp::CompareSwap => return Some(this.compare_swap(pointer, operands[0], operands[1])),
                AtomicOp::Census => return Some(this.census(pointer)),
                AtomicOp::Swap if !wanted => {
                    this.store(pointer, operands[0]);
                    return None;
                }
                AtomicOp::Swap => AtomicFunction::Exchange { compare: None },
                AtomicOp::Add => AtomicFunction::Add,
                AtomicOp::Sub => AtomicFunction::Subtract,
                AtomicOp::And => AtomicFunction::And,
                AtomicOp::Or => AtomicFunction::InclusiveOr,
                AtomicOp::Xor => AtomicFunction::ExclusiveOr,
                AtomicOp::Min => AtomicFunction::Min,
                AtomicOp::Max => AtomicFunction::Max,
            };
            let ty = this.globals.scalar(Type::U32);
            let result = wanted.then(|| this.expr(Expression::AtomicResult { ty, comparison: false }));
            this.push(Statement::Atomic { pointer, fun, value: operands[0], result });
            result
        })
    }

    fn census(&mut self, pointer: Expr) -> Expr {
        let (ty, argument) = (self.globals.scalar(Type::U32), self.u32(1));
        let [lanes, rank] =
            [CollectiveOperation::Reduce, CollectiveOperation::ExclusiveScan].map(|collective_op| {
                let (op, result) =
                    (SubgroupOperation::Add, self.expr(Expression::SubgroupOperationResult { ty }));
                self.push(Statement::SubgroupCollectiveOperation { op, collective_op, argument, result });
                result
            });
        let zero = self.u32(0);
        let is_first = self.on_words(Op::Eq, rank, zero);
        self.when(is_first, |this| {
            this.push(Statement::Atomic { pointer, fun: AtomicFunction::Max, value: lanes, result: None });
        });
        self.select(is_first, lanes, zero)
    }

    /// Metal's exchange may fail although the cell held `expected`, so this tries until the outcome is real.
    fn compare_swap(&mut self, pointer: Expr, expected: Expr, value: Expr) -> Expr {
        let ty = self
            .globals
            .out
            .generate_predeclared_type(PredeclaredType::AtomicCompareExchangeWeakResult(Scalar::U32));
        let word = self.globals.scalar(Type::U32);
        let variable = self.local(None, word);
        let body = self.nested(|this| {
            let result = this.expr(Expression::AtomicResult { ty, comparison: true });
            let fun = AtomicFunction::Exchange { compare: Some(expected) };
            this.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
            let (old, exchanged) = (this.member(result, 0), this.member(result, 1));
            this.store(variable, old);
            let differed = this.on_words(Op::Ne, old, expected);
            let settled = this.op(Op::Or, Type::Bool, Type::Bool, &[exchanged, differed]);
            this.when(settled, |this| this.push(Statement::Break));
        });
        self.push(Statement::Loop { body, continuing: naga::Block::new(), break_if: None });
        self.load(variable)
    }

    /// Gives `act` a pointer to the word at `position` of the access, or to its whole vector if `width` is
    /// the place's. Returns what `act` does, which must have that width too.
    fn access(
        &mut self,
        place: &Place,
        position: usize,
        width: u32,
        act: &mut dyn FnMut(&mut Self, Expr) -> Option<Expr>,
    ) -> Option<Expr> {
        let offset = place.offset.wrapping_add(position as u32);
        let (vector, component) = if place.aligned {
            (self.with_constant(Op::Add, place.base, offset / place.width), self.u32(offset % place.width))
        } else {
            let word = self.with_constant(Op::Add, place.base, offset);
            (
                self.with_constant(Op::Div, word, place.width),
                self.with_constant(Op::And, word, place.width - 1),
            )
        };
        let mut act_in = |this: &mut Self, array: Global, vector| {
            let array = this.global(array);
            let pointer = this.index(array, vector);
            let pointer = if width < place.width { this.index(pointer, component) } else { pointer };
            act(this, pointer)
        };

        let (module, memory) = (&self.globals.shader.module, place.memory.index());
        match self.globals.layout.placements[memory] {
            Some(Placement::Whole(binding)) => act_in(self, self.globals.bindings[binding], vector),
            Some(Placement::Packed(binding)) => {
                let start = self.uniform(Layout::start_word(module, memory));
                let vector = self.on_words(Op::Add, start, vector);
                act_in(self, self.globals.bindings[binding], vector)
            }
            Some(Placement::Paged { first, pages, page_words }) => {
                let ty = self.globals.words(width);
                self.in_page(first..first + pages, page_words / place.width, vector, ty, &mut act_in)
            }
            None => {
                let (MemoryKind::Private { words } | MemoryKind::Workgroup { words, .. }) =
                    module.memories[memory].kind
                else {
                    return None;
                };
                // naga refuses a constant index that is out of range, even behind a check.
                let last = words.saturating_sub(1) / place.width;
                let vector = self.literal(vector).map_or(vector, |vector| self.u32(vector.min(last)));
                act_in(self, self.globals.privates[memory]?, vector)
            }
        }
    }

    /// Runs `act` on the one of `bindings` that holds `vector`. What it returns must have type `ty`.
    fn in_page(
        &mut self,
        bindings: std::ops::Range<usize>,
        page_vectors: u32,
        vector: Expr,
        ty: Handle<naga::Type>,
        act: &mut dyn FnMut(&mut Self, Global, Expr) -> Option<Expr>,
    ) -> Option<Expr> {
        let selector = self.with_constant(Op::Div, vector, page_vectors);
        let within = self.with_constant(Op::And, vector, page_vectors - 1);
        let mut result = None;
        let cases = Vec::from_iter(bindings.clone().zip(0..).map(|(binding, page)| {
            let body = self.nested(|this| {
                if let Some(value) = act(this, this.globals.bindings[binding], within) {
                    let variable = *result.get_or_insert_with(|| this.local(None, ty));
                    this.store(variable, value);
                }
            });
            let value =
                if binding + 1 == bindings.end { SwitchValue::Default } else { SwitchValue::U32(page) };
            SwitchCase { value, body, fall_through: false }
        }));
        self.push(Statement::Switch { selector, cases });
        result.map(|variable| self.load(variable))
    }

    /// A pointer to an element of the array or vector behind `base`.
    pub fn index(&mut self, base: Expr, index: Expr) -> Expr {
        match self.literal(index) {
            Some(index) if index < i32::MAX as u32 => self.member(base, index),
            _ => self.expr(Expression::Access { base, index }),
        }
    }
}
