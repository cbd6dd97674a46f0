//! Makes a kernel able to stop when its fuel runs out, and to go on in a later dispatch.
//!
//! The new entry is run by a fixed number of *lanes*, each of which runs the kernel's threads one after another.
//! So the [state] that is saved grows with the lanes, and not with the threads. The steps are:
//!
//! 1. Recursion becomes loops, with stacks that grow into the state.
//! 2. Every function with a loop or a barrier is inlined into the loop over threads.
//! 3. Lanes that finish a recursion early are [refilled](refill), or a [group]'s lanes are made to stop together.
//! 4. Each loop without a small bound burns [fuel], and is cut at its head.

mod fuel;
mod group;
mod refill;
mod state;

pub use state::{Control, Lanes};

use super::bounds::Loops;
use super::calls::groups_of;
use super::emit::word_at;
use super::inline::{gather_in_entry, inline_call};
use super::recursion::{self, CutError, Home, Pool};
use super::simplify;
use crate::ir::{
    Access, Address, Builder, Function, MemoryKind, Module, Op, Reg, Site, SiteId, Stmt, Type, Value,
};

/// What a suspended kernel may assume of its launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The lanes in a workgroup. It must be the module's own [`Module::group_size`], if it has one.
    pub group_size: u32,
    /// The words of memory that a workgroup may have.
    pub workgroup_words: u32,
    /// Whether loops are known to end soon. Then only recursion is a reason to cut.
    pub short_threads: bool,
}

/// The registers that every part of the new entry uses.
struct Lane {
    /// The lane's number in the launch.
    number: Reg,
    /// Its number modulo the size of a workgroup, which no other lane of its workgroup has.
    place: Value,
    /// Its thread, counted from [`Control::FirstThread`].
    thread: Reg,
    /// The fuel that it has left in this dispatch, an `I32`.
    fuel: Reg,
    /// The threads that it has finished in this dispatch.
    finished: Reg,
    /// The site of the loop over threads.
    site: SiteId,
    /// The word that is set once a lane of the workgroup has stopped, unless the group stops at a barrier.
    flag: Option<Address>,
}

/// The suspendable form of a verified module, and how to run it. `None` if its threads are sure to be short.
///
/// The state is a new buffer after the others, and the [controls](Control) are new uniform words after the others.
pub fn suspend(module: &Module, target: Target) -> Result<Option<(Module, Lanes)>, CutError> {
    if target.short_threads && groups_of(module).is_empty() {
        return Ok(None);
    }
    let mut module = module.clone();
    simplify(&mut module);
    let mut pool = add_state(&mut module, target);
    let cycles = recursion::lower(&mut module, &mut Home::Growing(&mut pool))?;
    gather_in_entry(&mut module, &[], |stmt| matches!(stmt, Stmt::Loop { .. } | Stmt::Barrier(_)));
    simplify(&mut module);
    let loops = Loops::of(&module);
    if cycles.is_empty() && loops.are_all_bounded() {
        return Ok(None);
    }

    let kernel = module.functions[module.entry.index()].clone();
    let site =
        module.add_site(Site { file: kernel.name.clone(), line: 0, column: 0, message: String::new() });
    let is_group = module.group_size.is_some();
    let flag =
        (!is_group).then(|| module.add_memory("flag", MemoryKind::Workgroup { words: 1, atomic: true }));
    let (mut code, lane) = start_lane(&kernel, &pool, site, flag.map(|flag| word_at(flag, 0, 0)));
    let start = std::mem::take(&mut code.block);
    let is_refilled = !is_group && refill::pays(&kernel.body, &loops, &pool);
    code.block = code.nested(|code| match is_group {
        true => run_thread(code, &kernel, &lane, &pool),
        false => run_threads(code, &kernel, &lane, &pool),
    });
    if is_refilled {
        let loops = loops_of(&mut module, &code);
        refill::refill(&mut code, &loops, &pool);
    }
    let loops = loops_of(&mut module, &code);
    let gated = match is_group {
        true => group::in_rounds(&mut module, &mut code, &loops, &lane, &pool),
        false => fuel::meter(&mut code, &loops, &lane, &pool),
    };
    code.block = start;
    let lane_words = state::save_and_restore(&module, &mut code, gated, &lane, &pool);

    module.functions[module.entry.index()] = code.into_function();
    module.group_size = Some(target.group_size);
    module.verify()?;
    Ok(Some((
        module,
        Lanes {
            state: pool.state,
            lane_words,
            together: if is_group { target.group_size } else { 1 },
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
fn add_state(module: &mut Module, target: Target) -> Pool {
    let stacks = groups_of(module).len() as u32;
    let state = module.add_buffer("state", Access::Atomic, 1);
    let controls = module.uniform_words;
    module.uniform_words += Control::WORDS as u32;

    let taken = module.memories.iter().map(|memory| match memory.kind {
        MemoryKind::Workgroup { words, .. } => words.next_multiple_of(4),
        _ => 0,
    });
    let taken = taken.fold(group::VOTE_WORDS, u32::saturating_add);
    Pool {
        state,
        controls,
        lane: module.add_memory("lane", MemoryKind::Private { words: 1 + stacks }),
        group_size: target.group_size,
        workgroup_words: target.workgroup_words.saturating_sub(taken) / stacks.max(1),
        windows: Vec::new(),
        machines: Vec::new(),
        waits: Vec::new(),
    }
}

/// The new entry, with what it does at the start of each dispatch.
fn start_lane(kernel: &Function, pool: &Pool, site: SiteId, flag: Option<Address>) -> (Builder, Lane) {
    let (mut code, index) = Builder::entry(&kernel.name);
    let number = code.binary(Op::Add, index, Control::FirstLane.value(pool.controls));
    let fuel = code.bitcast(Type::I32, Control::Fuel.value(pool.controls));
    let lane = Lane {
        number: code.variable("lane", number),
        place: code.binary(Op::Rem, number, pool.group_size),
        thread: code.function.register(Type::U32),
        fuel: code.variable("fuel", fuel),
        finished: code.variable("finished", 0),
        site,
        flag,
    };
    (code, lane)
}

/// Appends the loop over threads, in which a lane takes the next thread that no lane has.
fn run_threads(code: &mut Builder, kernel: &Function, lane: &Lane, pool: &Pool) {
    code.repeat(lane.site, |code, label| {
        let next = code.atomic_add(word_at(pool.state, 0, Lanes::NEXT_THREAD_WORD), 1);
        code.assign(lane.thread, next);
        code.break_when(Op::Le, Control::Threads.value(pool.controls), lane.thread, label);
        run_thread(code, kernel, lane, pool);
        code.update(lane.finished, Op::Add, 1);
    });
}

fn run_thread(code: &mut Builder, kernel: &Function, lane: &Lane, pool: &Pool) {
    let index = code.binary(Op::Add, Control::FirstThread.value(pool.controls), lane.thread);
    inline_call(code, kernel, &[], &[index]);
}
