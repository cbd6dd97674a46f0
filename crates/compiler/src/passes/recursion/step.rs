//! Lays out the pieces of a stack machine as one *step*, and writes the loop of steps.
//!
//! A step is the function's start, then a return to the frame on top, then whatever follows calls. So a thread that
//! reaches a leaf goes on to its next call in the same step, and all lanes of a warp meet again at the end of each step.
//! A step pops at most one frame, and then pushes at most one.

use std::collections::HashMap;
use std::ops::Range;

use super::activation::Activation;
use super::light::Light;
use super::stack::Stack;
use crate::ir::{Builder, Label, Module, Op, Reg, SiteId, Stmt, Value};
use crate::passes::emit::for_each_list;
use crate::passes::split::{Piece, Split};

/// The iterations that a loop around a call may take in one step, as long as they make no call. It is enough for the
/// children of a node, and keeps the step too short to need suspending.
const ITERATIONS: u32 = 16;

pub(super) struct Step {
    /// The piece that a `Return` leads to, if there are frames.
    pub unwind: Option<Label>,
    /// The pieces that run up to [`ITERATIONS`] times.
    repeated: Range<usize>,
}

impl Step {
    /// Puts the pieces in the order of a step. If frames are tagged, it adds an empty piece for reading the tag.
    pub fn arrange(code: &mut Builder, split: &mut Split, is_tagged: bool) -> Self {
        // A loop around a call needs no loop of its own: its next iteration is the next step.
        split.pieces.iter_mut().for_each(|piece| piece.head = None);
        let ranks = reverse_postorder(split);
        split.pieces[1..].sort_by_key(|piece| piece.cut.is_none().then(|| ranks.get(&piece.label)));
        if is_tagged {
            split.pieces.insert(1, Piece::new(code.label(), Vec::new(), 0));
        }
        let unwind = split.pieces.get(1).filter(|piece| is_tagged || piece.cut.is_some());
        Self { unwind: unwind.map(|piece| piece.label), repeated: 0..0 }
    }

    /// If a light loop can go round without a call, as one over children does at a leaf, lets it do so within a step.
    /// Its calls move to pieces of their own behind it, so that the lanes push their frames together. Lanes then wait
    /// for each other at every node, which pays only if that makes them read the same ones. Returns whether there is
    /// such a loop.
    pub fn repeat_loops(
        &mut self,
        module: &Module,
        code: &mut Builder,
        activation: &Activation,
        split: &mut Split,
    ) -> bool {
        let first = split.pieces.iter().rposition(|piece| piece.cut.is_some()).unwrap_or(0) + 1;
        let light = Light::of(module, split.pieces[first..].iter().map(|piece| &piece.body), activation.id);
        if light.is_none_or(|light| light.may_be_cut) || !jumps_back(split, first) {
            return false;
        }
        self.repeated = first..split.pieces.len();
        let mut calls = Vec::new();
        for piece in &mut split.pieces[first..] {
            for_each_list(&mut piece.body, &mut |list| {
                if matches!(list[..], [.., Stmt::Call { function, .. }, _] if function == activation.id) {
                    let label = code.label();
                    calls.push(Piece::new(
                        label,
                        list.splice(list.len() - 2.., [Stmt::Break(label)]).collect(),
                        0,
                    ));
                }
            });
        }
        split.pieces.extend(calls);
        true
    }

    /// Appends the loop of steps, which has the label `finished`. If it is `sliced`, it lies in a second loop, and may be
    /// left for that one after any step.
    pub fn write(
        self,
        code: &mut Builder,
        mut split: Split,
        next: Reg,
        (finished, site): (Label, SiteId),
        stack: Option<&dyn Stack>,
        sliced: bool,
    ) {
        let always_restarts = !jumps_back(&split, 1);
        let mut step = |code: &mut Builder| {
            if always_restarts {
                code.assign(next, Value::u32(0));
            }
            let Range { start, end } = self.repeated;
            split.link(code, next);
            split.write_range(code, next, 0..start);
            if start < end {
                let left = code.variable("iterations", ITERATIONS);
                code.repeat(site, |code, label| {
                    split.write_range(code, next, start..end);
                    code.update(left, Op::Sub, 1);
                    code.break_when(Op::Eq, left, 0, label);
                    let offset = code.binary(Op::Sub, next, start as u32);
                    code.break_when(Op::Le, (end - start) as u32, offset, label);
                });
            }
            split.write_range(code, next, end..split.pieces.len());
        };
        let body = code.nested(|code| {
            if !sliced {
                return step(code);
            }
            code.repeat(site, |code, steps| {
                step(code);
                stack.inspect(|stack| stack.break_if_unbalanced(code, steps));
            });
            stack.inspect(|stack| stack.rebalance(code));
        });
        code.block.push(Stmt::Loop { label: finished, body, site });
    }
}

/// Whether a piece jumps back to itself or to another, among those from the position `first` on.
fn jumps_back(split: &Split, first: usize) -> bool {
    let numbers = split.numbers();
    split.pieces.iter().enumerate().any(|(position, piece)| {
        let mut targets = piece.jumps().into_iter().filter_map(|label| numbers.get(&label));
        targets.any(|&target| (first..=position).contains(&(target as usize)))
    })
}

/// Ranks the pieces so that a thread which has returned from a call gets as far as it can within the same step.
fn reverse_postorder(split: &Split) -> HashMap<Label, usize> {
    let mut unseen =
        HashMap::<Label, _>::from_iter(split.pieces.iter().map(|piece| (piece.label, piece.jumps())));
    // The search starts from the last of these.
    let roots = split.pieces[..1].iter().chain(split.pieces.iter().filter(|piece| piece.cut.is_some()));
    let mut path = Vec::from_iter(roots.filter_map(|piece| unseen.remove_entry(&piece.label)));
    let mut finished = Vec::new();
    while let Some((_, targets)) = path.last_mut() {
        match targets.pop() {
            Some(target) => path.extend(unseen.remove_entry(&target)),
            None => finished.extend(path.pop().map(|(label, _)| label)),
        }
    }
    finished.into_iter().rev().zip(0..).collect()
}
