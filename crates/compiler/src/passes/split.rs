//! The splitter: cuts structured code into pieces that can each be entered, and joins them up again.
//!
//! Only the constructs around a cut are taken apart, so all other code keeps its shape. A piece ends in jumps,
//! which are `Break`s to the labels of pieces. A pass edits the pieces, with the help of their [live](Piece::live)
//! registers, and [`Split::write`] makes structured code of them:
//!
//! ```text
//! if next == 0 { ..; next = 1 }
//! if next in 1..3 {
//!     loop {                          // A loop of the source that holds a cut.
//!         if next == 1 { ..; next = 2 }
//!         if next == 2 { ..; next = 1 or 3 }
//!         if next not in 1..3 { break }
//!     }
//! }
//! if next == 3 { .. }
//! ```
//!
//! A forward jump takes effect at once, and lanes that went different ways meet again at each `if`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::emit::expand;
use super::liveness::{self, Live, Region};
use crate::ir::{Builder, Label, Op, Reg, SiteId, Stmt, Value, falls_through, walk, walk_mut};

/// A piece of no more plain statements than this is copied to the jumps that lead to it.
const COPIED_SIZE: usize = 8;

/// The number of [`Split::end`], which no piece has.
pub(super) const END: u32 = u32::MAX;

/// How to cut at a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cut {
    /// A piece starts after the statement, which is then followed by the jump to that piece.
    After,
    /// Like `After`, at the start of a branch that a [vote](super::votes) may postpone.
    Branch,
    /// A piece starts with this loop, or with its body if that holds a cut too.
    Head,
    /// A piece starts with the body of this loop, in which lanes [vote](super::votes).
    Vote,
    /// A piece starts with this loop's body, whose next iteration waits for that of the loop around it.
    Dissolve,
}

#[derive(Clone)]
pub(super) struct Piece {
    pub label: Label,
    pub body: Vec<Stmt>,
    /// The cut at which the piece starts. Only a piece that has one may be entered from outside.
    pub cut: Option<Cut>,
    /// How many of the loops that were taken apart enclose the piece.
    pub depth: usize,
    /// The site of the innermost such loop, if that loop starts with this piece.
    pub head: Option<SiteId>,
    /// The registers that are live at the piece's start, once [`Split::analyse`] has run.
    pub live: Live,
    /// Code that every thread runs on passing this piece, whichever piece the thread is bound for.
    pub preamble: Vec<Stmt>,
}

impl Piece {
    pub fn new(label: Label, body: Vec<Stmt>, depth: usize) -> Self {
        Self { label, body, cut: None, depth, head: None, live: Live::new(), preamble: Vec::new() }
    }

    /// The list that each iteration runs, for a piece that [`Cut::Head`] started.
    pub fn iteration(&mut self) -> &mut Vec<Stmt> {
        match (self.head, &self.body[..]) {
            (None, [Stmt::Loop { .. }, ..]) => self.body[0].bodies_mut().next().expect("a loop has a body"),
            _ => &mut self.body,
        }
    }

    /// The label of each `Break` in the piece.
    pub fn jumps(&self) -> Vec<Label> {
        let mut labels = Vec::new();
        walk(&self.body, &mut |stmt| {
            if let Stmt::Break(label) = stmt {
                labels.push(*label);
            }
        });
        labels
    }
}

/// Code in pieces. It starts at the first, and only the back edges of loops jump backwards.
#[derive(Clone)]
pub(super) struct Split {
    pub pieces: Vec<Piece>,
    /// The target of the jump that stands for running past the end of the code.
    pub end: Label,
}

impl Split {
    /// Cuts `body` wherever `cut` says.
    pub fn new(code: &mut Builder, body: Vec<Stmt>, cut: &dyn Fn(&Stmt) -> Option<Cut>) -> Self {
        let (start, end) = (code.label(), code.label());
        let pieces = vec![Piece::new(start, Vec::new(), 0)];
        let mut splitter = Splitter { code, cut, pieces, depth: 0, heads: HashMap::new() };
        splitter.pieces[0].body = splitter.sequence(body, end);

        let Splitter { mut pieces, heads, .. } = splitter;
        for piece in &mut pieces {
            walk_mut(&mut piece.body, &mut |stmt| match stmt {
                Stmt::Continue(label) if let Some(&head) = heads.get(label) => *stmt = Stmt::Break(head),
                _ => {}
            });
        }
        let mut split = Self { pieces, end };
        split.shorten(COPIED_SIZE);
        split
    }

    /// Leaves fewer pieces, by copying those of up to `copied_size` plain statements to the jumps that lead to them.
    pub fn shorten(&mut self, copied_size: usize) {
        self.drop_unreached();
        self.shorten_jumps(copied_size);
        self.drop_unreached();
    }

    pub fn drop_unreached(&mut self) {
        let mut reached = HashSet::from([self.pieces[0].label]);
        self.pieces.retain(|piece| reached.contains(&piece.label) && (reached.extend(piece.jumps()), true).1);
    }

    /// The code that runs from the piece `first` on. If no loop is left in it, its pieces come in an order in which
    /// every jump goes forwards.
    pub fn starting_at(&self, first: Label) -> Self {
        let numbers = self.numbers();
        let targets = |position: usize| {
            let targets = self.pieces[position].jumps().into_iter().filter(|label| *label != self.end);
            Vec::from_iter(targets.filter_map(|label| Some(*numbers.get(&label)? as usize)))
        };
        let first = numbers[&first] as usize;
        let (mut arrivals, mut pending) = (HashMap::from([(first, 0)]), targets(first));
        while let Some(position) = pending.pop() {
            if !arrivals.contains_key(&position) {
                pending.extend(targets(position));
            }
            *arrivals.entry(position).or_default() += 1;
        }

        // Kahn's algorithm (1962).
        let (mut order, mut ready) = (Vec::new(), Vec::from_iter((arrivals[&first] == 0).then_some(first)));
        while let Some(position) = ready.pop() {
            order.push(Piece { depth: 0, head: None, ..self.pieces[position].clone() });
            for target in targets(position) {
                arrivals.entry(target).and_modify(|count| *count -= 1);
                ready.extend((arrivals[&target] == 0).then_some(target));
            }
        }
        if order.len() < arrivals.len() {
            let reached = |(position, piece): (usize, &Piece)| match arrivals.contains_key(&position) {
                true => piece.clone(),
                false => Piece { head: piece.head, ..Piece::new(piece.label, Vec::new(), piece.depth) },
            };
            order = self.pieces.iter().enumerate().map(reached).collect();
        }
        Self { pieces: order, end: self.end }
    }

    /// Puts a piece in the place of the jumps to it if it is tiny, or just continues the only one that has such a jump.
    fn shorten_jumps(&mut self, copied_size: usize) {
        let mut arrivals = HashMap::<Label, usize>::new();
        self.pieces.iter().flat_map(Piece::jumps).for_each(|label| *arrivals.entry(label).or_default() += 1);
        let numbers = self.numbers();
        for position in (0..self.pieces.len()).rev() {
            let (earlier, later) = self.pieces.split_at_mut(position + 1);
            let piece = &mut earlier[position];
            let inner = |label: &Label| (*numbers.get(label)? as usize).checked_sub(position + 1);
            let is_plain = |target: &Piece| target.cut.is_none() && target.head.is_none();
            if let Some(Stmt::Break(label)) = piece.body.last()
                && let Some(target) = inner(label).and_then(|offset| later.get_mut(offset))
                && is_plain(target)
                && (arrivals[label], target.depth) == (1, piece.depth)
            {
                piece.body.pop();
                piece.body.append(&mut target.body);
            }
            expand(&mut piece.body, |stmt| {
                let Stmt::Break(label) = stmt else { return None };
                let target = later.get(inner(label)?).filter(|target| is_plain(target))?;
                let is_cheap =
                    |stmt: &Stmt| matches!(stmt, Stmt::Op { .. } | Stmt::Break(_) | Stmt::Return(_));
                let is_tiny = target.body.len() <= copied_size && target.body.iter().all(is_cheap);
                is_tiny.then(|| {
                    target.jumps().into_iter().for_each(|label| *arrivals.entry(label).or_default() += 1);
                    target.body.clone()
                })
            });
        }
    }

    /// Finds what is live at each piece, given the registers that hold values at the start.
    pub fn analyse(&mut self, code: &Builder, inputs: &[Reg]) {
        let regions = self.pieces.iter().map(|piece| Region {
            label: piece.label,
            body: &piece.body,
            is_in_loop: piece.depth > 0,
        });
        let live = liveness::analyse(&code.function, inputs, &Vec::from_iter(regions));
        self.pieces.iter_mut().zip(live).for_each(|(piece, live)| piece.live = live);
    }

    /// The value of `next` that stands for each label: its piece's position, or [`END`].
    pub fn numbers(&self) -> HashMap<Label, u32> {
        self.pieces.iter().map(|piece| piece.label).zip(0..).chain([(self.end, END)]).collect()
    }

    /// Appends code that runs from the piece whose number is in `next`, until a jump leads to the end, or
    /// backwards within no loop.
    pub fn write(mut self, code: &mut Builder, next: Reg) {
        self.link(code, next);
        self.write_range(code, next, 0..self.pieces.len());
    }

    /// Turns each jump into an assignment to `next`, as [`Self::write_range`] needs.
    pub fn link(&mut self, code: &mut Builder, next: Reg) {
        let numbers = self.numbers();
        for piece in &mut self.pieces {
            let label = code.label();
            expand(&mut piece.body, |stmt| {
                let Stmt::Break(target) = stmt else { return None };
                let number = Value::u32(*numbers.get(target)?);
                Some(vec![Stmt::Op { to: next, op: Op::Copy, operands: vec![number] }, Stmt::Break(label)])
            });
            piece.body = vec![Stmt::Block { label, body: std::mem::take(&mut piece.body) }];
        }
    }

    /// Appends the pieces at these positions, and leaves them empty.
    pub fn write_range(&mut self, code: &mut Builder, next: Reg, mut range: Range<usize>) {
        while !range.is_empty() {
            let (first, piece) = (range.start, &mut self.pieces[range.start]);
            let Some(site) = piece.head.take() else {
                code.block.append(&mut piece.preamble);
                code.when(Op::Eq, next, first as u32, |code| code.block.append(&mut piece.body));
                range.start += 1;
                continue;
            };
            let length = self.loop_at(first).len().min(range.len());
            range.start += length;

            let offset = code.binary(Op::Sub, next, first as u32);
            code.when(Op::Lt, offset, length as u32, |code| {
                code.repeat(site, |code, label| {
                    self.forget(code, first..first + length);
                    self.write_range(code, next, first..first + length);
                    let offset = code.binary(Op::Sub, next, first as u32);
                    code.break_when(Op::Le, length as u32, offset, label);
                });
            });
        }
    }

    /// The positions of the pieces of the loop that starts with the one at `first`.
    pub fn loop_at(&self, first: usize) -> Range<usize> {
        let depth = self.pieces[first].depth;
        let is_outside = |piece: &Piece| piece.depth < depth + usize::from(piece.head.is_some());
        first..first + 1 + self.pieces[first + 1..].iter().take_while(|piece| !is_outside(piece)).count()
    }

    /// Clears the registers that pass between the pieces of a loop within one iteration. No later analysis can
    /// tell that the piece that assigns one always runs first, so each would seem live all the way round.
    pub fn forget(&self, code: &mut Builder, range: Range<usize>) {
        let pieces = &self.pieces[range];
        let mut passing = BTreeSet::from_iter(pieces.iter().flat_map(|piece| piece.live.keys()));
        for entry in pieces[..1].iter().chain(pieces.iter().filter(|piece| piece.cut.is_some())) {
            passing.retain(|reg| !entry.live.contains_key(reg));
        }
        passing.into_iter().for_each(|&reg| code.zero(reg));
    }
}

struct Splitter<'a> {
    code: &'a mut Builder,
    cut: &'a dyn Fn(&Stmt) -> Option<Cut>,
    pieces: Vec<Piece>,
    depth: usize,
    /// The first piece of each loop that was taken apart.
    heads: HashMap<Label, Label>,
}

impl Splitter<'_> {
    /// Returns what `body` does up to its first cut. The rest becomes pieces, which end in a jump to `then`.
    fn sequence(&mut self, body: Vec<Stmt>, then: Label) -> Vec<Stmt> {
        // The statements in `out` belong to the piece at `open`. If there is no such piece yet, they are the `start`.
        let (mut start, mut open, mut out) = (Vec::new(), None, Vec::new());
        let mut close = |this: &mut Self, open: Option<usize>, out: Vec<Stmt>| {
            *open.map_or(&mut start, |open| &mut this.pieces[open].body) = out;
        };
        for mut stmt in body {
            let cut = (self.cut)(&stmt);
            let holds_cut =
                stmt.bodies().flatten().any(|inner| inner.any(&|inner| (self.cut)(inner).is_some()));
            let (label, mut kept) = match stmt {
                Stmt::Loop { label, body, site }
                    if holds_cut || matches!(cut, Some(Cut::Vote | Cut::Dissolve)) =>
                {
                    out.push(Stmt::Break(self.take_apart(label, body, site, cut)));
                    (label, None)
                }
                Stmt::Block { label, body } if holds_cut => {
                    out.extend(self.sequence(body, label));
                    (label, None)
                }
                _ if holds_cut => {
                    let join = self.code.label();
                    stmt.bodies_mut().for_each(|arm| *arm = self.sequence(std::mem::take(arm), join));
                    out.push(stmt);
                    (join, None)
                }
                _ if cut.is_some() => (self.code.label(), Some(stmt)),
                _ => {
                    out.push(stmt);
                    continue;
                }
            };
            let cut = cut.filter(|_| kept.is_some());
            out.extend(kept.take_if(|_| cut != Some(Cut::Head)));
            out.extend(cut.map(|_| Stmt::Break(label)));
            close(self, open.replace(self.pieces.len()), std::mem::replace(&mut out, Vec::from_iter(kept)));
            self.pieces.push(Piece { cut, ..Piece::new(label, Vec::new(), self.depth) });
        }
        if falls_through(&out) {
            out.push(Stmt::Break(then));
        }
        close(self, open, out);
        start
    }

    /// Turns a loop's body into pieces, and returns the label of the first.
    fn take_apart(&mut self, label: Label, body: Vec<Stmt>, site: SiteId, cut: Option<Cut>) -> Label {
        let (first, position, outside) = (self.code.label(), self.pieces.len(), self.depth);
        let head = (cut != Some(Cut::Dissolve)).then_some(site);
        self.depth += usize::from(head.is_some());
        self.heads.insert(label, first);
        self.pieces.push(Piece { cut, head, ..Piece::new(first, Vec::new(), self.depth) });
        self.pieces[position].body = self.sequence(body, first);
        self.depth = outside;
        first
    }
}
