//! Makes the schedules of a kernel that [regroups](Stmt::Regroup).
//!
//! | Schedule | Cut at | Live values go |
//! |---|---|---|
//! | [single](turns) | The heads of the loops that hold a regroup | Nowhere: a lane keeps its thread |
//! | [sorted](swap) | Those, and each regroup | To another lane, through workgroup memory |
//! | [wavefront](stages) | Each regroup | To a slot of a buffer, which joins a [queue] |
//!
//! Each gives ordinary modules. Where those still have recursion or long loops, [`suspend`](super::suspend) takes
//! them as it takes any other.

mod carried;
mod gain;
mod queue;
mod stages;
mod swap;
mod turns;

pub use gain::Gains;
pub use stages::{Stage, Wavefront};
pub use swap::Swapping;

use self::carried::Carried;
use super::inline::{gather_in_entry, inline_call};
use super::{CutError, expand, groups_of, is_brief, lower_recursion, simplify};
use crate::ir::{Builder, Function, FunctionId, Module, Op, SiteId, Stmt, Type, Value, walk};

/// Keys are told apart modulo this.
const KEYS: u32 = 32;

/// A recursion that constants prove to be no deeper can regroup, and takes its stack along.
const MOVABLE_DEPTH: u32 = 32;

/// The uniform words that say which of a launch's threads a schedule is to run, in their order. They follow the
/// kernel's own.
///
/// Threads are taken in *runs* of [`Self::RUN`], and runs in blocks. Block `i * Stride % Blocks` comes `i`th, so
/// any stretch of that order can be an even sample of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The launch's last thread. Those that the order has past it do nothing.
    LastThread,
    /// The base-2 logarithm of the runs in a block.
    BlockShift,
    /// The number of blocks, at most 65,536.
    Blocks,
    /// At most `Blocks`, and with no factor in common with it.
    Stride,
    /// The run of the order at which the part starts.
    FirstRun,
    /// The threads in the part, at most 2³¹.
    Threads,
    /// The threads that each team takes, or the slots of a wavefront.
    Share,
    /// The teams that take a whole share. Those after them take [less](Self::TAPER), so that all cores end together.
    WholeShares,
}

impl Part {
    /// The number of these words.
    pub const WORDS: usize = Self::WholeShares as usize + 1;
    /// A whole share is this many of the smaller ones.
    pub const TAPER: u32 = 4;
    /// The threads in a run.
    pub const RUN: u32 = 64;
}

/// A kernel whose regroups have been gathered in its entry.
#[derive(Debug)]
pub struct Regrouping {
    module: Module,
    /// The first word of the [`Part`].
    part: u32,
    /// The site of the first regroup, which also serves the code that a schedule adds.
    site: SiteId,
}

fn is_regroup(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Regroup { .. })
}

fn holds_regroup(body: &[Stmt]) -> bool {
    body.iter().any(|stmt| stmt.any(&is_regroup))
}

/// The functions whose calls go through a stack machine.
fn in_machines(module: &Module) -> Vec<usize> {
    groups_of(module).into_iter().flat_map(|group| group.members).collect()
}

impl Regrouping {
    /// `None` if a verified module has no regroup that can take effect. A thread cannot leave a workgroup that
    /// shares memory or barriers, nor a stack that has no bound.
    pub fn of(module: &Module) -> Option<Self> {
        let is_anywhere =
            |module: &Module| module.functions.iter().any(|function| holds_regroup(&function.body));
        if module.group_size.is_some() || !is_anywhere(module) {
            return None;
        }
        let gathered = |mut module: Module| {
            let kept = in_machines(&module);
            gather_in_entry(&mut module, &kept, is_regroup);
            simplify(&mut module);
            module
        };
        let mut module = module.clone();
        simplify(&mut module);
        module = gathered(module);
        if in_machines(&module).iter().any(|&member| holds_regroup(&module.functions[member].body)) {
            let mut lowered = module.clone();
            let cycles = lower_recursion(&mut lowered, MOVABLE_DEPTH);
            if cycles.is_ok_and(|cycles| cycles.iter().all(|cycle| cycle.overflow.is_none())) {
                module = gathered(lowered);
            }
        }

        let mut first = None;
        walk(&module.functions[module.entry.index()].body, &mut |stmt| {
            if let Stmt::Regroup { site, .. } = stmt {
                first = first.or(Some(*site));
            }
        });
        let part = module.uniform_words;
        module.uniform_words += Part::WORDS as u32;
        Some(Self { module, part, site: first? })
    }

    /// Whether a thread's arrays are small enough to move with it, as every schedule but the single one needs.
    pub fn can_move(&self) -> bool {
        Carried::words(&self.module) <= Carried::MOST_WORDS
    }

    /// Whether its threads are sure to end soon. `short_threads` promises that of its loops.
    pub fn is_brief(&self, short_threads: bool) -> bool {
        is_brief(&self.module, short_threads)
    }

    fn word(&self, part: Part) -> Value {
        Value::Uniform(Type::U32, self.part + part as u32)
    }

    /// Appends the kernel, for the thread at `position` in the part.
    fn run_thread(&self, code: &mut Builder, kernel: &Function, position: Value) {
        let label = code.label();
        let body = code.nested(|code| {
            let run = code.binary(Op::Shr, position, Part::RUN.ilog2());
            let run = code.binary(Op::Add, run, self.word(Part::FirstRun));
            let run = code.variable("run", run);
            code.when(Op::Ne, self.word(Part::Stride), 1, |code| {
                let rank = code.binary(Op::Shr, run, self.word(Part::BlockShift));
                let scattered = code.binary(Op::Mul, rank, self.word(Part::Stride));
                let block = code.binary(Op::Rem, scattered, self.word(Part::Blocks));
                let change = code.binary(Op::Xor, rank, block);
                let change = code.binary(Op::Shl, change, self.word(Part::BlockShift));
                code.update(run, Op::Xor, change);
            });
            let (first, within) =
                (code.binary(Op::Mul, run, Part::RUN), code.binary(Op::And, position, Part::RUN - 1));
            let (thread, last) = (code.binary(Op::Or, first, within), self.word(Part::LastThread));
            // The first test is for a run whose threads' numbers have wrapped around.
            let last_run = code.binary(Op::Shr, last, Part::RUN.ilog2());
            code.break_when(Op::Lt, last_run, run, label);
            code.break_when(Op::Lt, last, thread, label);
            inline_call(code, kernel, &[], &[thread]);
        });
        code.block.push(Stmt::Block { label, body });
    }
}

/// `module` with `code` as its entry, and no regroup left.
fn finish(mut module: Module, code: Builder) -> Result<Module, CutError> {
    module.entry = FunctionId(module.functions.len() as u32);
    module.functions.push(code.into_function());
    for function in &mut module.functions {
        expand(&mut function.body, |stmt| is_regroup(stmt).then(Vec::new));
    }
    module.verify()?;
    simplify(&mut module);
    Ok(module)
}
