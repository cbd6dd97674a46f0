//! Makes a kernel able to stop when its fuel runs out, and to go on in a later dispatch.
//!
//! The new entry is run by a fixed number of [persistent threads](super::state). So the state that is saved grows with
//! their number, and not with that of the kernel's own threads. The steps are:
//!
//! 1. Recursion becomes loops, with stacks that grow into the state.
//! 2. Every function with a loop or a barrier is inlined into the [loop over the kernel's threads](persistent).
//! 3. A persistent thread that finishes a recursion early is [refilled](refill) with work, and so, by
//!    [votes](super::votes), is one that leaves a long loop early. If the kernel has barriers, a
//!    whole [workgroup] is made to stop together instead, and lanes [wait for each other](rendezvous) where they converge.
//! 4. Each loop without a small bound burns [fuel], and is cut at its head, where the live values are [saved](save).

mod fuel;
mod persistent;
mod refill;
mod rendezvous;
mod save;
mod workgroup;

use self::persistent::PersistentThread;
use self::rendezvous::{Rendezvous, converges};
use super::bounds::Loops;
use super::calls::groups_of;
use super::emit::word_at;
use super::error::CutError;
use super::inline::gather_in_entry;
use super::recursion::{self, Cycle, StackPool, StackStorage};
use super::simplify::simplify;
use super::state::Control;
use super::votes::{Thresholds, Votes, Voting};
use crate::ir::{Access, Builder, Function, MemoryId, MemoryKind, Module, Site, Stmt, Value};

/// Describes a suspended kernel to its host, which dispatches persistent threads until none is suspended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspension {
    /// The buffer that holds the state. The saved words follow its [header](super::StateHeader).
    pub state: MemoryId,
    /// The words that each persistent thread saves.
    pub saved_words: u32,
    /// A dispatch must run persistent threads in runs of this many: a workgroup if they share memory, and otherwise 1.
    pub together: u32,
    /// What became of the kernel's recursion.
    pub cycles: Vec<Cycle>,
}

/// What a suspended kernel may assume of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The persistent threads in a workgroup. It must be the module's own [`Module::workgroup_size`], if it has one.
    pub workgroup_size: u32,
    /// The words of memory that a workgroup may have.
    pub workgroup_words: u32,
    /// Whether loops are known to end soon. Then only recursion is a reason to cut.
    pub short_threads: bool,
    /// Whether lanes are to [vote](super::votes) in a long loop.
    pub has_votes: bool,
}

/// The suspendable form of a verified module, and how to run it. `None` if its threads are sure to be short.
///
/// The state is a new buffer after the others, and the [controls](Control) are new uniform words after the others.
pub fn suspend(module: &Module, target: Target) -> Result<Option<(Module, Suspension)>, CutError> {
    if target.short_threads && groups_of(module).is_empty() {
        return Ok(None);
    }
    let mut module = module.clone();
    simplify(&mut module);
    let mut pool = add_state(&mut module, target);
    let cycles = recursion::lower(&mut module, &mut StackStorage::Growing(&mut pool))?;
    let may_be_cut = |stmt: &Stmt| matches!(stmt, Stmt::Loop { .. } | Stmt::Barrier(_)) || converges(stmt);
    gather_in_entry(&mut module, &[], may_be_cut);
    simplify(&mut module);
    let loops = Loops::of(&module);
    if cycles.is_empty() && loops.are_all_bounded() {
        return Ok(None);
    }

    let mut voting =
        (target.has_votes && cycles.is_empty()).then(|| Voting::of(&mut module, Votes::All)).flatten();
    let kernel = module.functions[module.entry.index()].clone();
    let site =
        module.add_site(Site { file: kernel.name.clone(), line: 0, column: 0, message: String::new() });
    let has_barriers = module.workgroup_size.is_some();
    let flag =
        (!has_barriers).then(|| module.add_memory("flag", MemoryKind::Workgroup { words: 1, atomic: true }));
    let (mut code, persistent) =
        PersistentThread::start(&kernel, &pool, site, flag.map(|flag| word_at(flag, 0, 0)));
    let start = std::mem::take(&mut code.block);
    let is_refilled = !has_barriers && refill::pays(&kernel.body, &loops, &pool);
    code.block = code.nested(|code| match has_barriers {
        true => persistent.run_thread(code, &kernel, &pool),
        false => persistent.run_threads(code, &kernel, &pool),
    });
    if is_refilled {
        let loops = loops_of(&mut module, &code);
        refill::refill(&mut code, &loops, &pool);
    }
    if let Some(voting) = &mut voting {
        let (mut body, Thresholds { refill, postpone }) =
            (std::mem::take(&mut code.block), Thresholds::USUAL);
        voting.mark(&mut module, &mut code, &mut body);
        voting.apply(&mut code, body, [refill, postpone].map(|word| Value::u32(word.into())));
    }
    let rendezvous = Rendezvous::add(&mut module, &mut code, persistent.fuel);
    let loops = loops_of(&mut module, &code);
    let gated = match has_barriers {
        true => workgroup::in_rounds(&mut module, &mut code, &loops, &persistent, &pool, rendezvous),
        false => fuel::meter(&mut code, &loops, &persistent, &pool),
    };
    code.block = start;
    let saved_words = save::save_and_restore(&module, &mut code, gated, &persistent, &pool);

    module.functions[module.entry.index()] = code.into_function();
    module.workgroup_size = Some(target.workgroup_size);
    module.verify()?;
    Ok(Some((
        module,
        Suspension {
            state: pool.state,
            saved_words,
            together: if has_barriers { target.workgroup_size } else { 1 },
            cycles,
        },
    )))
}

/// The bounds of the loops in `code`, which is to be the entry.
fn loops_of(module: &mut Module, code: &Builder) -> Loops {
    module.functions[module.entry.index()] = Function { body: code.block.clone(), ..code.function.clone() };
    Loops::of(module)
}

/// Adds the state and the controls, and shares what is left of the workgroup memory among the stacks.
fn add_state(module: &mut Module, target: Target) -> StackPool {
    let stacks = groups_of(module).len() as u32;
    let state = module.add_buffer("state", Access::Atomic, 1);
    let controls = module.uniform_words;
    module.uniform_words += Control::WORDS as u32;

    let taken = module.memories.iter().map(|memory| match memory.kind {
        MemoryKind::Workgroup { words, .. } => words.next_multiple_of(4),
        _ => 0,
    });
    let taken = taken.fold(workgroup::VOTE_WORDS, u32::saturating_add);
    StackPool {
        state,
        controls,
        bookkeeping: module.add_memory("bookkeeping", MemoryKind::Private { words: 1 + stacks }),
        workgroup_size: target.workgroup_size,
        workgroup_words: target.workgroup_words.saturating_sub(taken) / stacks.max(1),
        windows: Vec::new(),
        machines: Vec::new(),
        waits: Vec::new(),
    }
}
