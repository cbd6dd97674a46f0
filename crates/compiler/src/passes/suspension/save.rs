//! Saves a persistent thread's live registers and memories when it is suspended, and restores them when it goes on.

use std::collections::{BTreeMap, BTreeSet};

use super::fuel::{self, Gated};
use super::persistent::PersistentThread;
use crate::ir::{Address, Builder, MemoryId, MemoryKind, Module, Op, Reg, Stmt, Type, Value, walk};
use crate::passes::emit::word_at;
use crate::passes::recursion::StackPool;
use crate::passes::split::{Cut, END, Piece};
use crate::passes::state::{Control, StateHeader};

/// A private memory of more rows than this is copied by a loop. A smaller one may then stay in registers.
const UNROLLED_ROWS: u32 = 4;

/// The words that a persistent thread saves. Those of all persistent threads are interleaved, so that a warp's accesses
/// coalesce.
struct Saved<'a> {
    persistent: &'a PersistentThread,
    pool: &'a StackPool,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Save,
    Restore,
}

/// One persistent thread's part of a private or workgroup memory. The memory is taken as rows, which go in turn to each
/// of the `sharers` persistent threads that share it.
struct Column {
    memory: MemoryId,
    words: u32,
    row_words: u32,
    sharers: u32,
    /// Where the column starts among the saved words.
    first: u32,
}

/// Appends the gated code, with all that saves and restores a persistent thread. Returns the words that each one saves.
pub(super) fn save_and_restore(
    module: &Module,
    code: &mut Builder,
    gated: Gated,
    persistent: &PersistentThread,
    pool: &StackPool,
) -> u32 {
    let (saved, Gated { mut split, gate }) = (Saved { persistent, pool }, gated);
    split.analyse(code, &[]);
    // The first word is the piece at which to go on. The memories follow, then the registers that most loops
    // need, and then the others.
    let (columns, first_common) = columns(module, &split.pieces, persistent, pool);
    let common = common_registers(&split.pieces, persistent);
    let first_register = first_common + common.len() as u32;
    let (stopped, end, mut saved_words) = (code.variable("stopped", END), split.end, first_register);
    for mut piece in std::mem::take(&mut split.pieces) {
        if piece.cut.take() == Some(Cut::Head) {
            let mut restored = piece.live.clone();
            restored.retain(|reg, _| common.binary_search(reg).is_ok());
            let is_own = |reg: &Reg| *reg != persistent.fuel && !restored.contains_key(reg);
            let live = Vec::from_iter(piece.live.keys().copied().filter(is_own));
            saved_words = saved_words.max(first_register + live.len() as u32);
            let number = split.pieces.len() as u32;
            fuel::gate(code, &mut piece, gate, |code| {
                saved.registers(code, Direction::Save, &live, first_register);
                code.assign(stopped, number.into());
                persistent.flag.inspect(|&flag| code.store_word(flag, 1));
                code.block.push(Stmt::Break(end));
            });
            let mut restore =
                code.nested(|code| saved.registers(code, Direction::Restore, &live, first_register));
            restore.push(Stmt::Break(piece.label));
            let entry = Piece::new(code.label(), restore, piece.depth - usize::from(piece.head.is_some()));
            split.pieces.push(Piece { cut: Some(Cut::Head), live: restored, ..entry });
        }
        split.pieces.push(piece);
    }

    let next = code.variable("next", 0);
    code.when(Op::Eq, Control::Fresh.value(pool.controls), 0, |code| {
        saved.registers(code, Direction::Restore, &[next], 0)
    });
    let over = word_at(pool.state, 0, StateHeader::OVER);
    let run = |code: &mut Builder| {
        let common = |code: &mut Builder, direction| {
            columns.iter().for_each(|column| saved.column(code, direction, column));
            saved.registers(code, direction, &common, first_common);
        };
        saved.start(code, next, |code| common(code, Direction::Restore));
        match persistent.flag {
            Some(flag) => code.store_word(flag, 0),
            None => {
                code.assign(gate, fuel::units(1));
                code.block.push(Stmt::Barrier(persistent.site));
            }
        }
        split.write(code, next);
        code.when(Op::Ne, stopped, END, |code| {
            code.store_word(over, 1);
            common(code, Direction::Save);
        });
    };
    if persistent.flag.is_some() {
        let is_over = code.load_word(over);
        let is_over = code.binary(Op::Ne, is_over, 0);
        code.branch(is_over, |code| code.assign(stopped, next.into()), run);
    } else {
        run(code);
    }

    saved.registers(code, Direction::Save, &[stopped], 0);
    let counter = code.binary(Op::Rem, persistent.number, StateHeader::COUNT_WORDS);
    code.when(Op::Ne, stopped, END, |code| {
        _ = code.atomic_add(word_at(pool.state, counter, StateHeader::SUSPENDED), 1)
    });
    code.atomic_add(word_at(pool.state, counter, StateHeader::FINISHED), persistent.finished);
    saved_words
}

/// The registers, in order, that are live at most loops' heads. One piece of code saves them for all loops,
/// since a copy at each would grow with the square of the kernel, and take a driver minutes to compile.
fn common_registers(pieces: &[Piece], persistent: &PersistentThread) -> Vec<Reg> {
    let heads = Vec::from_iter(pieces.iter().filter(|piece| piece.cut == Some(Cut::Head)));
    let mut counts = BTreeMap::<Reg, usize>::new();
    heads.iter().flat_map(|head| head.live.keys()).for_each(|&reg| *counts.entry(reg).or_default() += 1);
    counts.retain(|&reg, count| reg != persistent.fuel && *count > (heads.len() / 2).max(2));
    counts.into_keys().collect()
}

/// The columns of the memories that are in use, and the first of the saved words after them.
fn columns(
    module: &Module,
    pieces: &[Piece],
    persistent: &PersistentThread,
    pool: &StackPool,
) -> (Vec<Column>, u32) {
    let (mut used, mut next) = (BTreeSet::new(), 1);
    for body in
        pieces.iter().map(|piece| &piece.body).chain(module.functions.iter().map(|function| &function.body))
    {
        walk(body, &mut |stmt| used.extend(stmt.access().map(|(address, _)| address.memory)));
    }
    let columns = Vec::from_iter(used.into_iter().filter_map(|memory| {
        let window = pool.windows.iter().find(|window| window.0 == memory);
        let (words, row_words, sharers) = match module.memories[memory.index()].kind {
            MemoryKind::Private { words } => (words, 4, 1),
            MemoryKind::Workgroup { .. } if persistent.flag.is_some_and(|flag| flag.memory == memory) => {
                return None;
            }
            MemoryKind::Workgroup { words, .. } => {
                (words, window.map_or(1, |window| window.1), pool.workgroup_size)
            }
            MemoryKind::Buffer { .. } | MemoryKind::Constant(_) => return None,
        };
        let first = next;
        next = words.div_ceil(sharers).saturating_add(next);
        Some(Column { memory, words, row_words, sharers, first })
    }));
    (columns, next)
}

impl Saved<'_> {
    /// Sets up a persistent thread that goes on at the piece `next`, which is 0 if it has not yet run.
    fn start(&self, code: &mut Builder, next: Reg, restore: impl FnOnce(&mut Builder)) {
        let (pool, is_new) = (self.pool, code.binary(Op::Eq, next, 0));
        let new = |code: &mut Builder| {
            code.store_word(word_at(pool.bookkeeping, 0, 0), self.persistent.local_index);
            (1..=pool.waits.len() as u32)
                .for_each(|stack| code.store_word(word_at(pool.bookkeeping, 0, stack), 0));
        };
        code.branch(is_new, new, |code| code.when(Op::Ne, next, END, restore));
    }

    fn address(&self, code: &mut Builder, word: Value, offset: u32) -> Address {
        let word = code.binary(Op::Add, word, offset);
        let row = code.binary(Op::Mul, word, Control::PersistentThreads.value(self.pool.controls));
        word_at(self.pool.state, code.binary(Op::Add, row, self.persistent.number), StateHeader::WORDS as u32)
    }

    fn registers(
        &self,
        code: &mut Builder,
        direction: Direction,
        registers: &[Reg],
        first: impl Into<Value>,
    ) {
        let first = first.into();
        for (&reg, offset) in registers.iter().zip(0..) {
            let address = self.address(code, first, offset);
            match direction {
                Direction::Save => code.store_word(address, reg),
                Direction::Restore => code.block.push(Stmt::Load { to: vec![reg], from: address }),
            }
        }
    }

    fn column(&self, code: &mut Builder, direction: Direction, column: &Column) {
        let &Column { memory, words, row_words, sharers, first } = column;
        let copy = |code: &mut Builder, row: Value, count: u32| {
            let (rows, words) = (code.binary(Op::Mul, row, sharers), code.binary(Op::Mul, row, row_words));
            let index =
                if sharers == 1 { rows } else { code.binary(Op::Add, rows, self.persistent.local_index) };
            let (address, first) =
                (Address { memory, index, stride: row_words, offset: 0 }, code.binary(Op::Add, words, first));
            let registers = Vec::from_iter((0..count).map(|_| code.function.register(Type::U32)));
            if direction == Direction::Save {
                code.block.push(Stmt::Load { to: registers.clone(), from: address });
            }
            self.registers(code, direction, &registers, first);
            if direction == Direction::Restore {
                code.block.push(Stmt::Store {
                    to: address,
                    values: registers.into_iter().map(Value::Reg).collect(),
                });
            }
        };
        let (rows, rest) = (words / (row_words * sharers), words % (row_words * sharers));
        match rows {
            ..=UNROLLED_ROWS => (0..rows).for_each(|row| copy(code, row.into(), row_words)),
            _ => code.count(rows, self.persistent.site, |code, row| copy(code, row, row_words)),
        }
        match (rest, sharers) {
            (0, _) => {}
            (_, 1) => copy(code, rows.into(), rest),
            _ => code.when(Op::Lt, self.persistent.local_index, rest, |code| copy(code, rows.into(), 1)),
        }
    }
}
