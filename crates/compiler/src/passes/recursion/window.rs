//! The stack of a thread that stays where it is.
//!
//! A stack is rows of 1, 2 or 4 words in a *window*. The window is the whole stack if its depth is fixed. Otherwise it
//! holds the top, and the rest lies in a linked list of chunks in the launch's [state](crate::passes::state). A
//! persistent thread keeps the chunks that it has emptied in a second list, and uses them again.
//!
//! Where there is room, the window is in workgroup memory, interleaved with those of the rest of the workgroup. Then
//! lanes at different depths still use different banks, whereas in private memory each depth costs a warp its own
//! access. A [walk](super::machine) is the exception: it needs the warps and the cache that workgroup memory would take
//! away.

use super::cycle::Cycle;
use super::stack::Stack;
use super::storage::StackStorage;
use crate::ir::{Address, Builder, Label, MemoryId, MemoryKind, Module, Op, Reg, SiteId, Stmt, Value};
use crate::passes::emit::word_at;
use crate::passes::error::CutError;
use crate::passes::state::{Control, StateHeader};

/// The most words in a frame, and in a stack of fixed depth.
const FRAME_LIMIT: u32 = 1 << 14;
const FIXED_LIMIT: u32 = 1 << 22;
/// A window should hold this many of the largest frames, and this many words. With more, too few workgroups run at
/// once.
const WINDOW_FRAMES: u32 = 9;
const WINDOW_WORDS: u32 = 24;
/// The words in the private window of a walk, unless its frames need more.
const WALK_WORDS: u32 = 80;
/// A window must hold this many frames, or else nearly every step would move a chunk.
const FEWEST_FRAMES: u32 = 5;

pub(super) struct Window {
    /// The memory of the window, or `None` if the frames are only counted.
    window: Option<MemoryId>,
    row_words: u32,
    /// How many stacks share the window's memory. Row `r` of stack `s` has the index `r * interleaved + s`.
    interleaved: u32,
    /// The rows of the window, and of the largest frame.
    rows: u32,
    frame_rows: u32,
    /// The index of the first free row.
    top: Reg,
    /// The check that fails if the stack is full, unless it cannot be.
    overflow: Option<SiteId>,
    chunks: Option<Chunks>,
}

/// The part of a stack below its window. A chunk is the address of the next, or 0, and then its rows.
struct Chunks {
    state: MemoryId,
    controls: u32,
    rows: u32,
    /// The address of the first full chunk, the words in all full chunks, and the word that holds the address of the
    /// first empty chunk.
    full: Reg,
    words: Reg,
    empty: Address,
    /// The least `top` with which a step may start.
    low: Reg,
    wait: SiteId,
}

impl Window {
    /// Appends the code that starts a stack for frames of up to `frame_words`, and describes it in `cycle`.
    pub fn new(
        module: &mut Module,
        code: &mut Builder,
        storage: &mut StackStorage,
        frame_words: u32,
        is_walk: bool,
        cycle: &mut Cycle,
    ) -> Result<Self, CutError> {
        cycle.frame_words = frame_words;
        // A walk's frames compete for the cache with its nodes, so they get no padding.
        let padding = u32::from(!is_walk);
        let fits = |&width: &u32| {
            frame_words >= width - 1 && frame_words.next_multiple_of(width) - frame_words <= padding
        };
        let row_words = [4, 2].into_iter().find(fits).filter(|_| frame_words > 1).unwrap_or(1);
        let frame_rows = frame_words.div_ceil(row_words).max(1);
        let padded = frame_rows * row_words;

        let (frames, shared_frames) = match storage {
            StackStorage::Fixed(depth) => (*depth, 0),
            StackStorage::Growing(_) if is_walk => (WINDOW_FRAMES.max(WALK_WORDS / padded), 0),
            StackStorage::Linked(_) => unreachable!("a linked stack has no window"),
            StackStorage::Growing(pool) => {
                let room = pool.workgroup_words / pool.workgroup_size / padded;
                let wanted = WINDOW_FRAMES.max(WINDOW_WORDS / padded);
                (if room >= FEWEST_FRAMES { wanted.min(room) } else { wanted }, room)
            }
        };
        let proven = cycle.depth.filter(|&depth| depth <= frames);
        let frames = proven.unwrap_or(frames).max(1);
        if frame_words > FRAME_LIMIT || frames.saturating_mul(padded) > FIXED_LIMIT {
            let (function, site) = (cycle.functions[0].clone(), cycle.site.clone());
            return Err(CutError::LargeStack { function, site, frames, frame_words });
        }
        if proven.is_none() {
            cycle.add_overflow(module);
        }

        let (words, top) = (frames * padded, code.variable("top", 0));
        let (window, interleaved) = match storage {
            StackStorage::Growing(pool) if frames <= shared_frames => {
                let kind = MemoryKind::Workgroup { words: words * pool.workgroup_size, atomic: false };
                let (window, local_index) =
                    (module.add_memory("stack", kind), code.load_word(word_at(pool.bookkeeping, 0, 0)));
                code.assign(top, local_index);
                pool.windows.push((window, row_words));
                (window, pool.workgroup_size)
            }
            _ => (module.add_memory("stack", MemoryKind::Private { words }), 1),
        };
        let rows = frames * frame_rows;
        let chunks = match storage {
            StackStorage::Growing(pool) if proven.is_none() => {
                pool.waits.push(module.add_site(cycle.site.clone()));
                Some(Chunks {
                    state: pool.state,
                    controls: pool.controls,
                    rows: (rows - frame_rows) / 2,
                    full: code.variable("full", 0),
                    words: code.variable("spilled", 0),
                    empty: word_at(pool.bookkeeping, 0, pool.waits.len() as u32),
                    low: code.variable("low", 0),
                    wait: pool.waits[pool.waits.len() - 1],
                })
            }
            _ => None,
        };
        Ok(Self {
            window: Some(window),
            row_words,
            interleaved,
            rows,
            frame_rows,
            top,
            overflow: cycle.overflow,
            chunks,
        })
    }

    /// Appends the code that starts a stack of any depth, for frames that have nothing in them.
    pub fn counter(code: &mut Builder) -> Self {
        let top = code.variable("depth", 0);
        Self {
            window: None,
            row_words: 1,
            interleaved: 1,
            rows: 0,
            frame_rows: 1,
            top,
            overflow: None,
            chunks: None,
        }
    }

    /// The row that lies `rows` above the one with this index.
    fn row(&self, index: impl Into<Value>, rows: u32) -> Address {
        let (index, stride) = (index.into(), self.row_words);
        let memory = self.window.expect("a stack that only counts has no rows");
        Address { memory, index, stride, offset: rows * self.interleaved * stride }
    }

    /// The rows that a frame takes. Even an empty frame takes one, so that frames can be counted.
    fn rows_of(&self, saved: &[Reg], is_tagged: bool) -> u32 {
        (saved.len() as u32 + u32::from(is_tagged)).div_ceil(self.row_words).max(1)
    }

    /// The least `top` with which another frame might not fit.
    fn high(&self) -> u32 {
        (self.rows - self.frame_rows + 1) * self.interleaved
    }

    fn spill(&self, code: &mut Builder, chunks: &Chunks, overflow: SiteId) {
        let size = 1 + chunks.rows * self.row_words;
        let control = |control: Control| control.value(chunks.controls);
        let check = |code: &mut Builder, words: Value, limit| {
            let holds = code.binary(Op::Le, words, control(limit));
            code.block.push(Stmt::Check { holds, site: overflow });
        };
        code.update(chunks.words, Op::Add, size);
        check(code, chunks.words.into(), Control::StackLimit);

        let empty = code.load_word(chunks.empty);
        let (chunk, has_none) = (code.variable("chunk", empty), code.binary(Op::Eq, empty, 0));
        let allocate = |code: &mut Builder| {
            let new = code.atomic_add(word_at(chunks.state, 0, StateHeader::USED), size);
            code.assign(chunk, new);
            let end = code.binary(Op::Add, chunk, size);
            check(code, end, Control::StateLimit);
            code.when(Op::Lt, control(Control::Capacity), end, |code| {
                code.repeat(chunks.wait, |code, label| {
                    code.break_when(Op::Le, end, control(Control::Capacity), label)
                });
            });
        };
        code.branch(has_none, allocate, |code| {
            let second = code.load_word(word_at(chunks.state, chunk, 0));
            code.store_word(chunks.empty, second);
        });
        code.store_word(word_at(chunks.state, chunk, 0), chunks.full);
        code.assign(chunks.full, chunk.into());

        self.for_rows(code, chunks, chunks.rows, overflow, |code, index, in_chunk| {
            self.copy_row(code, self.row(index, 0), in_chunk);
        });
        self.for_rows(code, chunks, self.rows - chunks.rows, overflow, |code, index, _| {
            self.copy_row(code, self.row(index, chunks.rows), self.row(index, 0));
        });
        code.update(self.top, Op::Sub, chunks.rows * self.interleaved);
        code.assign(chunks.low, Value::u32(self.frame_rows * self.interleaved));
    }

    fn refill(&self, code: &mut Builder, chunks: &Chunks, site: SiteId) {
        self.for_rows(code, chunks, self.frame_rows - 1, site, |code, index, _| {
            self.copy_row(code, self.row(index, 0), self.row(index, chunks.rows));
        });
        self.for_rows(code, chunks, chunks.rows, site, |code, index, in_chunk| {
            self.copy_row(code, in_chunk, self.row(index, 0));
        });
        code.update(self.top, Op::Add, chunks.rows * self.interleaved);
        code.update(chunks.words, Op::Sub, 1 + chunks.rows * self.row_words);

        let link = word_at(chunks.state, chunks.full, 0);
        let (below, empty) = (code.load_word(link), code.load_word(chunks.empty));
        code.store_word(link, empty);
        code.store_word(chunks.empty, chunks.full);
        code.assign(chunks.full, below);
        code.when(Op::Eq, below, 0, |code| code.zero(chunks.low));
    }

    /// Runs `body` for each of the stack's lowest `count` rows, with the row's index and its address in the first full
    /// chunk.
    fn for_rows(
        &self,
        code: &mut Builder,
        chunks: &Chunks,
        count: u32,
        site: SiteId,
        body: impl FnOnce(&mut Builder, Value, Address),
    ) {
        let local_index = code.binary(Op::Rem, self.top, self.interleaved);
        code.count(count, site, |code, row| {
            let (rows, words) =
                (code.binary(Op::Mul, row, self.interleaved), code.binary(Op::Mul, row, self.row_words));
            let (index, word) =
                (code.binary(Op::Add, local_index, rows), code.binary(Op::Add, chunks.full, words));
            body(code, index, word_at(chunks.state, word, 1));
        });
    }

    fn copy_row(&self, code: &mut Builder, from: Address, to: Address) {
        let values = code.load_words(from, self.row_words);
        code.block.push(Stmt::Store { to, values });
    }
}

impl Stack for Window {
    fn push(&self, code: &mut Builder, saved: &[Reg], tag: Option<u32>, abandon: Label) {
        let rows = self.rows_of(saved, tag.is_some());
        if let (Some(site), None) = (self.overflow, &self.chunks) {
            code.when(Op::Lt, self.rows - rows, self.top, |code| {
                code.block.extend([Stmt::Check { holds: Value::bool(false), site }, Stmt::Break(abandon)]);
            });
        }
        let mut words = Vec::from_iter(saved.iter().map(|&reg| Value::Reg(reg)));
        words.resize((rows * self.row_words) as usize - usize::from(tag.is_some()), Value::u32(0));
        words.extend(tag.map(Value::u32));
        for (row, values) in
            (0..).zip(words.chunks(self.row_words as usize)).filter(|_| self.window.is_some())
        {
            code.block.push(Stmt::Store { to: self.row(self.top, row), values: values.to_vec() });
        }
        code.update(self.top, Op::Add, rows * self.interleaved);
    }

    fn pop(&self, code: &mut Builder, saved: &[Reg], is_tagged: bool) {
        code.update(self.top, Op::Sub, self.rows_of(saved, is_tagged) * self.interleaved);
        for (row, to) in (0..).zip(saved.chunks(self.row_words as usize)) {
            code.block.push(Stmt::Load { to: to.to_vec(), from: self.row(self.top, row) });
        }
    }

    fn tag(&self, code: &mut Builder) -> Value {
        let last = code.binary(Op::Sub, self.top, self.interleaved);
        code.load_word(Address { offset: self.row_words - 1, ..self.row(last, 0) })
    }

    fn break_if_empty(&self, code: &mut Builder, label: Label) {
        code.break_when(Op::Lt, self.top, self.interleaved, label);
    }

    /// Breaks unless the window has room for a frame, and holds the one on top.
    fn break_if_unbalanced(&self, code: &mut Builder, label: Label) {
        let Some(chunks) = &self.chunks else { return };
        let (is_low, is_high) =
            (code.binary(Op::Lt, self.top, chunks.low), code.binary(Op::Le, self.high(), self.top));
        let either = code.binary(Op::Or, is_low, is_high);
        code.branch(either, |code| code.block.push(Stmt::Break(label)), |_| {});
    }

    /// Moves a chunk out of the window or into it, if the next step needs that.
    fn rebalance(&self, code: &mut Builder) {
        let (Some(chunks), Some(overflow)) = (&self.chunks, self.overflow) else { return };
        code.when(Op::Le, self.high(), self.top, |code| self.spill(code, chunks, overflow));
        code.when(Op::Lt, self.top, chunks.low, |code| self.refill(code, chunks, overflow));
    }
}
