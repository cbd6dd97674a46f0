//! Makes the persistent threads of a workgroup stop together, so that none waits at a barrier for one that has left.
//!
//! The kernel runs in *rounds*, with a single barrier between them. In a round each persistent thread runs up to its
//! next barrier, or its end, or until it is out of fuel. If one ran out, the whole workgroup stops. The others are then
//! *held* at their barrier, and skip the rounds until all have arrived.

use super::fuel::{self, Gated};
use super::persistent::PersistentThread;
use super::rendezvous::Rendezvous;
use crate::ir::{Builder, MemoryId, MemoryKind, Module, Op, Reg, Stmt, Type, Value};
use crate::passes::bounds::Loops;
use crate::passes::emit::{for_each_list, word_at};
use crate::passes::recursion::StackPool;
use crate::passes::split::{Cut, END, Split};
use crate::passes::state::Control;

/// The words of workgroup memory for votes. A vote is the number of the last round in which some persistent thread ran
/// out of fuel, or did not reach its end. Odd and even rounds have a pair each, since a fast thread votes again while a
/// slow one still reads.
pub(super) const VOTE_WORDS: u32 = 4;

/// Takes the statements of `code`, which run one thread of the kernel, and runs them in rounds. Each persistent thread
/// takes every [`Control::PersistentThreads`]th thread of the kernel.
pub(super) fn in_rounds(
    module: &mut Module,
    code: &mut Builder,
    loops: &Loops,
    persistent: &PersistentThread,
    pool: &StackPool,
    rendezvous: Option<Rendezvous>,
) -> Gated {
    let votes = module.add_memory("votes", MemoryKind::Workgroup { words: VOTE_WORDS, atomic: false });
    let split = fuel::meter(code, loops, persistent, pool).split;
    let [resume, round] = ["resume", "round"].map(|name| code.variable(name, 0));
    let (is_held, going) = (code.variable("held", Value::bool(false)), code.function.register(Type::I32));
    code.assign(persistent.thread, persistent.number.into());
    rendezvous.inspect(|rendezvous| rendezvous.start(code));
    code.when(Op::Eq, persistent.local_index, 0, |code| {
        (0..VOTE_WORDS).for_each(|word| code.store_word(word_at(votes, 0, word), 0))
    });
    code.block.push(Stmt::Barrier(persistent.site));

    let mut rounds = None;
    code.repeat(persistent.site, |code, label| {
        rounds = Some(label);
        code.break_when(Op::Le, Control::Threads.value(pool.controls), persistent.thread, label);
        let ran_out = code.variable("ran_out", Value::bool(false));
        code.branch(is_held, |_| {}, |code| run_to_barrier(code, split, persistent.fuel, resume, ran_out));

        code.update(round, Op::Add, 1);
        code.update(persistent.fuel, Op::Sub, fuel::units(64));
        let unfinished = code.binary(Op::Ne, resume, END);
        let [stops, is_busy] = vote(code, votes, round, [ran_out.into(), unfinished], persistent);
        rendezvous.inspect(|rendezvous| rendezvous.end_round(code, ran_out));
        let arrived = code.op(Op::Not, &[ran_out.into()]);
        let held = code.binary(Op::And, stops, arrived);
        code.assign(is_held, held);
        let next_thread = |code: &mut Builder| {
            code.zero(resume);
            code.update(persistent.thread, Op::Add, Control::PersistentThreads.value(pool.controls));
            code.update(persistent.finished, Op::Add, 1);
        };
        code.branch(stops, |code| code.zero(going), |code| code.branch(is_busy, |_| {}, next_thread));
    });
    let (body, cut) = (std::mem::take(&mut code.block), |stmt: &Stmt| {
        matches!(stmt, Stmt::Loop { label, .. } if Some(*label) == rounds).then_some(Cut::Head)
    });
    Gated { split: Split::new(code, body, &cut), gate: going }
}

/// Appends code that runs from the piece `resume`, and leaves there the piece at which to go on, or [`END`].
fn run_to_barrier(code: &mut Builder, mut split: Split, fuel: Reg, resume: Reg, ran_out: Reg) {
    split.analyse(code, &[]);
    let (numbers, end) = (split.numbers(), split.end);
    for piece in &mut split.pieces {
        for_each_list(&mut piece.body, &mut |list| {
            if let [.., Stmt::Barrier(_), Stmt::Break(behind)] = list[..] {
                list.truncate(list.len() - 2);
                list.extend(code.nested(|code| code.assign(resume, numbers[&behind].into())));
                list.push(Stmt::Break(end));
            }
        });
        if piece.cut == Some(Cut::Head) {
            let number = numbers[&piece.label];
            fuel::gate(code, piece, fuel, |code| {
                code.assign(resume, number.into());
                code.assign(ran_out, Value::bool(true));
                code.block.push(Stmt::Break(end));
            });
        }
    }
    let is_empty = code.binary(Op::Le, fuel, fuel::units(0));
    code.branch(
        is_empty,
        |code| code.assign(ran_out, Value::bool(true)),
        |code| {
            let next = code.variable("next", resume);
            code.assign(resume, END.into());
            split.write(code, next);
        },
    );
}

/// Appends a barrier, and returns for each condition whether it holds anywhere in the workgroup.
fn vote(
    code: &mut Builder,
    votes: MemoryId,
    round: Reg,
    conditions: [Value; 2],
    persistent: &PersistentThread,
) -> [Value; 2] {
    let parity = code.binary(Op::And, round, 1);
    let words = [0, 2].map(|offset| word_at(votes, parity, offset));
    for (condition, word) in conditions.into_iter().zip(words) {
        code.branch(condition, |code| code.store_word(word, round), |_| {});
    }
    code.block.push(Stmt::Barrier(persistent.site));
    words.map(|word| {
        let last = code.load_word(word);
        code.binary(Op::Eq, last, round)
    })
}
