//! A kernel that is ready to be scheduled, and the code that every schedule puts around it.

use super::carried::Carried;
use super::frames;
use super::part::Part;
use crate::ir::{Builder, Function, FunctionId, Module, Op, SiteId, Stmt, Value, walk};
use crate::passes::bounds::is_brief;
use crate::passes::calls::groups_of;
use crate::passes::emit::expand;
use crate::passes::error::CutError;
use crate::passes::inline::{gather_in_entry, inline_call};
use crate::passes::recursion::{FramePool, lower_recursion};
use crate::passes::simplify::simplify;
use crate::passes::votes::{Votes, Voting};

/// Keys are compared modulo this number.
pub(super) const KEYS: u32 = 32;

/// A recursion that regroups takes its whole stack along, if constants prove that it is no deeper than this. Any other
/// keeps its [frames] in a buffer.
const MOVABLE_DEPTH: u32 = 32;

/// A kernel whose regroups have been gathered in its entry.
#[derive(Debug)]
pub struct Regrouping {
    pub(super) module: Module,
    /// If [`Self::module`] has linked stacks: their memory, and the kernel with its recursion left as it was, which is
    /// quicker for threads that do not move.
    pub(super) linked: Option<(FramePool, Module)>,
    /// The first of the uniform words that hold the [`Part`].
    part: u32,
    /// The site of the first regroup, which also serves the code that a schedule adds.
    pub(super) site: SiteId,
}

pub(super) fn holds_regroup(body: &[Stmt]) -> bool {
    body.iter().any(|stmt| stmt.any(&Stmt::is_regroup))
}

/// The functions whose calls go through a stack machine.
pub(super) fn in_machines(module: &Module) -> Vec<usize> {
    groups_of(module).into_iter().flat_map(|group| group.members).collect()
}

impl Regrouping {
    /// Prepares a verified module. Returns `None` if it has no regroup that can take effect: a thread cannot leave a
    /// workgroup that shares memory or barriers.
    pub fn of(module: &Module) -> Option<Self> {
        let is_anywhere =
            |module: &Module| module.functions.iter().any(|function| holds_regroup(&function.body));
        if module.workgroup_size.is_some() || !is_anywhere(module) {
            return None;
        }
        let gathered = |mut module: Module| {
            let kept = in_machines(&module);
            gather_in_entry(&mut module, &kept, Stmt::is_regroup);
            simplify(&mut module);
            module
        };
        let mut module = module.clone();
        simplify(&mut module);
        module = gathered(module);
        let (part, mut linked) = (module.uniform_words, None);
        module.uniform_words += Part::WORDS as u32;
        if in_machines(&module).iter().any(|&member| holds_regroup(&module.functions[member].body)) {
            let mut lowered = module.clone();
            let cycles = lower_recursion(&mut lowered, MOVABLE_DEPTH);
            if cycles.is_ok_and(|cycles| cycles.iter().all(|cycle| cycle.overflow.is_none())) {
                module = gathered(lowered);
            } else if let Some((lowered, pool)) = frames::link_stacks(&module, part) {
                linked = Some((pool, std::mem::replace(&mut module, gathered(lowered))));
            }
        }

        let mut first = None;
        walk(&module.functions[module.entry.index()].body, &mut |stmt| {
            if let Stmt::Regroup { site, .. } = stmt {
                first = first.or(Some(*site));
            }
        });
        Some(Self { module, linked, part, site: first? })
    }

    /// If the sorted and the wavefront schedule take a buffer of frames, the words in one frame of each recursion that uses
    /// it. The buffer follows the kernel's own, is atomic, and must start as zeros. It has a word, then the words that
    /// [`Part::FrameWords`] says, and then one for each of those recursions in each slot of a wavefront.
    pub fn frame_words(&self) -> Option<&[u32]> {
        self.linked.as_ref().map(|(pool, _)| &pool.frame_words[..])
    }

    /// Whether a thread's arrays are small enough to move with it, as every schedule but the single one needs.
    pub fn can_move(&self) -> bool {
        Carried::words(&self.module) <= Carried::MOST_WORDS
    }

    /// Whether the kernel's threads are sure to end soon. `short_threads` promises that of its loops.
    pub fn is_brief(&self, short_threads: bool) -> bool {
        is_brief(&self.module, short_threads)
    }

    /// Whether the kernel has a loop in which lanes can [vote](crate::passes::votes).
    pub fn can_vote(&self) -> bool {
        Self::voting(&mut self.module.clone(), Votes::Refill).is_some()
    }

    /// The loops of `module`, which is this kernel, in which lanes are to vote.
    pub(super) fn voting(module: &mut Module, votes: Votes) -> Option<Voting> {
        if in_machines(module).is_empty() { Voting::of(module, votes) } else { None }
    }

    pub(super) fn thresholds(&self) -> [Value; 2] {
        [Part::Refill, Part::Postpone].map(|part| self.word(part))
    }

    pub(super) fn word(&self, part: Part) -> Value {
        part.value(self.part)
    }

    /// Appends the kernel, for the thread at `position` in the part.
    pub(super) fn run_thread(&self, code: &mut Builder, kernel: &Function, position: Value) {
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
pub(super) fn finish(mut module: Module, code: Builder) -> Result<Module, CutError> {
    module.entry = FunctionId(module.functions.len() as u32);
    module.functions.push(code.into_function());
    for function in &mut module.functions {
        expand(&mut function.body, |stmt| stmt.is_regroup().then(Vec::new));
    }
    module.verify()?;
    simplify(&mut module);
    Ok(module)
}
