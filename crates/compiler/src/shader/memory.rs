//! Loads and stores, a vector at a time, wherever the layout has put the memory.

use naga::{Expression, Handle, Statement, SwitchCase, SwitchValue, TypeInner};

use super::builder::{Builder, Expr};
use super::globals::{Global, cell_scalar, intern};
use super::{Layout, Placement};
use crate::ir::{Address, CellType, MemoryId, MemoryKind, Op};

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

    /// Gives `act` a pointer to the atomic at `place`, and that atomic's type. What `act` returns must have that type.
    pub fn at_cell(
        &mut self,
        place: &Place,
        mut act: impl FnMut(&mut Self, Expr, CellType) -> Option<Expr>,
    ) -> Option<Expr> {
        let cell = self.globals.shader.cells[place.memory.index()];
        self.access(place, 0, place.width, &mut |this, pointer| act(this, pointer, cell))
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
                let ty = match self.globals.shader.cells[memory] {
                    CellType::U32 => self.globals.words(width),
                    cell => intern(&mut self.globals.out, TypeInner::Scalar(cell_scalar(cell))),
                };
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
