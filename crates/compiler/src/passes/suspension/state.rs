//! The state that lanes keep between dispatches, and what a host must do to run them.

use std::collections::{BTreeMap, BTreeSet};

use super::Lane;
use super::fuel::{self, Gated};
use crate::ir::{Address, Builder, MemoryId, MemoryKind, Module, Op, Reg, Stmt, Type, Value, walk};
use crate::passes::Cycle;
use crate::passes::emit::word_at;
use crate::passes::recursion::Pool;
use crate::passes::split::{Cut, END, Piece};

/// A private memory of more rows than this is copied by a loop. A smaller one may then stay in registers.
const UNROLLED_ROWS: u32 = 4;

/// The uniform words that a host sets for each dispatch, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// What each lane may burn, from 1 to 2³⁰. A lane always gets somewhere, however little it is.
    Fuel,
    /// 1 in a launch's first dispatch, which must run every lane, and then 0.
    Fresh,
    /// The lanes of the launch, in whole workgroups.
    Lanes,
    /// The first of them that this dispatch runs.
    FirstLane,
    /// The launch's first thread.
    FirstThread,
    /// The number of its threads, at most 2³¹.
    Threads,
    /// The words of the state that may be used. A stack that has been given words past them waits for more.
    Capacity,
    /// The most that the capacity can become. A stack that needs more overflows.
    StateLimit,
    /// The words that one stack may have in the state.
    StackLimit,
}

impl Control {
    /// The number of controls.
    pub const WORDS: usize = Self::StackLimit as usize + 1;

    /// Its value, if the controls start at the uniform word `first`.
    pub(in crate::passes) fn value(self, first: u32) -> Value {
        Value::Uniform(Type::U32, first + self as u32)
    }
}

/// Describes a suspended kernel to its host, which dispatches lanes until none is suspended.
///
/// The state is a header, then [`lane_words`](Self::lane_words) for each lane, then the chunks of stacks. Only the
/// header needs values before the first dispatch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// The buffer that holds the state.
    pub state: MemoryId,
    /// The words that each lane saves.
    pub lane_words: u32,
    /// A dispatch must run lanes in runs of this many: a workgroup if they share memory, and otherwise 1.
    pub together: u32,
    /// What became of the kernel's recursion.
    pub cycles: Vec<Cycle>,
}

impl Lanes {
    /// Each count is the sum of this many words, so that a warp's additions travel as one request.
    const COUNT_WORDS: u32 = 32;
    const SUSPENDED: u32 = 0;
    const FINISHED: u32 = Self::COUNT_WORDS;
    /// Set once a lane has stopped. Lanes that have not started by then sit the dispatch out, since they would
    /// make it longer while most of the GPU had nothing to do.
    const OVER: u32 = 4 * Self::COUNT_WORDS;
    /// The word of the header with the first thread that no lane has fetched. It starts as 0.
    pub const NEXT_THREAD_WORD: u32 = 2 * Self::COUNT_WORDS;
    /// The word of the header with the end of what has been given out. It starts as the end of the lanes' words.
    pub const USED_WORD: u32 = 3 * Self::COUNT_WORDS;
    /// The words in the header.
    pub const HEADER_WORDS: usize = 5 * Self::COUNT_WORDS as usize;

    /// The lanes that were suspended and the threads that finished, since these counts were last taken.
    pub fn take_counts(header: &mut [u32; Self::HEADER_WORDS]) -> [u32; 2] {
        header[Self::OVER as usize] = 0;
        [Self::SUSPENDED, Self::FINISHED].map(|first| {
            header[first as usize..][..Self::COUNT_WORDS as usize].iter_mut().map(std::mem::take).sum()
        })
    }
}

/// A lane's words of the state. Those of all lanes are interleaved, so that a warp's accesses are adjacent.
struct Saved<'a> {
    lane: &'a Lane,
    pool: &'a Pool,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Save,
    Restore,
}

/// A lane's part of a private or workgroup memory, which is taken as rows that `lanes` lanes share in turn.
struct Column {
    memory: MemoryId,
    words: u32,
    row_words: u32,
    lanes: u32,
    /// Where it starts among the lane's words.
    first: u32,
}

/// Appends the gated code, with all that saves and restores a lane. Returns the words that a lane needs.
pub(super) fn save_and_restore(
    module: &Module,
    code: &mut Builder,
    gated: Gated,
    lane: &Lane,
    pool: &Pool,
) -> u32 {
    let (saved, Gated { mut split, gate }) = (Saved { lane, pool }, gated);
    split.analyse(code, &[]);
    // The first word is the piece at which to go on. The memories follow, then the registers that most loops
    // need, and then the others.
    let (columns, first_common) = columns(module, &split.pieces, lane, pool);
    let common = common_registers(&split.pieces, lane);
    let first_register = first_common + common.len() as u32;
    let (stopped, end, mut lane_words) = (code.variable("stopped", END), split.end, first_register);
    for mut piece in std::mem::take(&mut split.pieces) {
        if piece.cut.take() == Some(Cut::Head) {
            let mut restored = piece.live.clone();
            restored.retain(|reg, _| common.binary_search(reg).is_ok());
            let is_own = |reg: &Reg| *reg != lane.fuel && !restored.contains_key(reg);
            let live = Vec::from_iter(piece.live.keys().copied().filter(is_own));
            lane_words = lane_words.max(first_register + live.len() as u32);
            let number = split.pieces.len() as u32;
            fuel::gate(code, &mut piece, gate, |code| {
                saved.registers(code, Direction::Save, &live, first_register);
                code.assign(stopped, number.into());
                lane.flag.inspect(|&flag| code.store_word(flag, 1));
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
    let over = word_at(pool.state, 0, Lanes::OVER);
    let run = |code: &mut Builder| {
        let common = |code: &mut Builder, direction| {
            columns.iter().for_each(|column| saved.column(code, direction, column));
            saved.registers(code, direction, &common, first_common);
        };
        saved.start(code, next, |code| common(code, Direction::Restore));
        match lane.flag {
            Some(flag) => code.store_word(flag, 0),
            None => {
                code.assign(gate, fuel::units(1));
                code.block.push(Stmt::Barrier(lane.site));
            }
        }
        split.write(code, next);
        code.when(Op::Ne, stopped, END, |code| {
            code.store_word(over, 1);
            common(code, Direction::Save);
        });
    };
    if lane.flag.is_some() {
        let is_over = code.load_word(over);
        let is_over = code.binary(Op::Ne, is_over, 0);
        code.branch(is_over, |code| code.assign(stopped, next.into()), run);
    } else {
        run(code);
    }

    saved.registers(code, Direction::Save, &[stopped], 0);
    let counter = code.binary(Op::Rem, lane.number, Lanes::COUNT_WORDS);
    code.when(Op::Ne, stopped, END, |code| {
        _ = code.atomic_add(word_at(pool.state, counter, Lanes::SUSPENDED), 1)
    });
    code.atomic_add(word_at(pool.state, counter, Lanes::FINISHED), lane.finished);
    lane_words
}

/// The registers, in order, that are live at most loops' heads. One piece of code saves them for all loops,
/// since a copy at each would grow with the square of the kernel, and take a driver minutes to compile.
fn common_registers(pieces: &[Piece], lane: &Lane) -> Vec<Reg> {
    let heads = Vec::from_iter(pieces.iter().filter(|piece| piece.cut == Some(Cut::Head)));
    let mut counts = BTreeMap::<Reg, usize>::new();
    heads.iter().flat_map(|head| head.live.keys()).for_each(|&reg| *counts.entry(reg).or_default() += 1);
    counts.retain(|&reg, count| reg != lane.fuel && *count > (heads.len() / 2).max(2));
    counts.into_keys().collect()
}

/// The columns of the memories that are in use, and the first of a lane's words behind them.
fn columns(module: &Module, pieces: &[Piece], lane: &Lane, pool: &Pool) -> (Vec<Column>, u32) {
    let (mut used, mut next) = (BTreeSet::new(), 1);
    for body in
        pieces.iter().map(|piece| &piece.body).chain(module.functions.iter().map(|function| &function.body))
    {
        walk(body, &mut |stmt| used.extend(stmt.access().map(|(address, _)| address.memory)));
    }
    let columns = Vec::from_iter(used.into_iter().filter_map(|memory| {
        let window = pool.windows.iter().find(|window| window.0 == memory);
        let (words, row_words, lanes) = match module.memories[memory.index()].kind {
            MemoryKind::Private { words } => (words, 4, 1),
            MemoryKind::Workgroup { .. } if lane.flag.is_some_and(|flag| flag.memory == memory) => {
                return None;
            }
            MemoryKind::Workgroup { words, .. } => {
                (words, window.map_or(1, |window| window.1), pool.group_size)
            }
            MemoryKind::Buffer { .. } | MemoryKind::Constant(_) => return None,
        };
        let first = next;
        next = words.div_ceil(lanes).saturating_add(next);
        Some(Column { memory, words, row_words, lanes, first })
    }));
    (columns, next)
}

impl Saved<'_> {
    /// Sets up a lane that goes on at the piece `next`, which is 0 if it has not yet run.
    fn start(&self, code: &mut Builder, next: Reg, restore: impl FnOnce(&mut Builder)) {
        let (pool, is_new) = (self.pool, code.binary(Op::Eq, next, 0));
        let new = |code: &mut Builder| {
            code.store_word(word_at(pool.lane, 0, 0), self.lane.place);
            (1..=pool.waits.len() as u32).for_each(|stack| code.store_word(word_at(pool.lane, 0, stack), 0));
        };
        code.branch(is_new, new, |code| code.when(Op::Ne, next, END, restore));
    }

    fn address(&self, code: &mut Builder, word: Value, offset: u32) -> Address {
        let word = code.binary(Op::Add, word, offset);
        let row = code.binary(Op::Mul, word, Control::Lanes.value(self.pool.controls));
        word_at(self.pool.state, code.binary(Op::Add, row, self.lane.number), Lanes::HEADER_WORDS as u32)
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
        let &Column { memory, words, row_words, lanes, first } = column;
        let copy = |code: &mut Builder, row: Value, count: u32| {
            let (rows, words) = (code.binary(Op::Mul, row, lanes), code.binary(Op::Mul, row, row_words));
            let index = if lanes == 1 { rows } else { code.binary(Op::Add, rows, self.lane.place) };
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
        let (rows, rest) = (words / (row_words * lanes), words % (row_words * lanes));
        match rows {
            ..=UNROLLED_ROWS => (0..rows).for_each(|row| copy(code, row.into(), row_words)),
            _ => code.count(rows, self.lane.site, |code, row| copy(code, row, row_words)),
        }
        match (rest, lanes) {
            (0, _) => {}
            (_, 1) => copy(code, rows.into(), rest),
            _ => code.when(Op::Lt, self.lane.place, rest, |code| copy(code, rows.into(), 1)),
        }
    }
}
