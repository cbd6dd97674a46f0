//! Turns a function that calls itself into a loop over its pieces.
//!
//! One iteration is a *step*: the function's start, then a return to the frame on top, then whatever follows calls. So
//! a thread that reaches a leaf goes on to its next call in the same step, and all lanes of a warp meet again at the
//! end of each step. A step pops at most one frame, and then pushes at most one.

use std::collections::HashMap;

use super::accumulate::{accumulate, would_reassociate};
use super::activation::{Activation, Frame, Frames};
use super::cycle::{Cycle, Lowering};
use super::stack::Stack;
use super::storage::StackStorage;
use crate::ir::{Builder, FunctionId, Label, Module, Op, Reg, SiteId, Stmt, Value};
use crate::passes::emit::{expand, for_each_list};
use crate::passes::error::CutError;
use crate::passes::split::{Cut, Piece, Split};

/// Rewrites the function `id`, and completes its `cycle`.
pub(super) fn build(
    module: &mut Module,
    id: FunctionId,
    storage: &mut StackStorage,
    cycle: &mut Cycle,
) -> Result<(), CutError> {
    let activation = Activation::new(id, &module.functions[id.index()]);
    let (mut code, mut body) = Builder::editing(module.functions[id.index()].clone());
    body.extend(code.function.results.is_empty().then_some(Stmt::Return(Vec::new())));
    let is_recursive = |stmt: &Stmt| matches!(stmt, Stmt::Call { function, .. } if *function == id);
    let mut split = Split::new(&mut code, body, &|stmt| is_recursive(stmt).then_some(Cut::After));

    let mut parameters = code.function.parameters.clone();
    split.analyse(&code, &parameters);
    let retraced = retrace(module, &mut code, &activation, &parameters, &split);
    let (is_retraced, own_parameters) = (retraced.is_some(), parameters.len());
    let frames = retraced.unwrap_or_else(|| {
        parameters.extend(accumulate(module, &mut code, &activation, &mut split));
        split.analyse(&code, &parameters);
        plan(&mut code, &Frames::new(&activation, &parameters, &split), &activation, &split)
    });
    // With several places to return to, each frame ends in a tag, which is the number of the piece that it returns to.
    let is_tagged = frames.len() > 1;
    let largest = frames.values().map(|(frame, _)| frame.saved.len() + usize::from(is_tagged)).max();
    let largest = largest.filter(|_| !is_retraced);
    let stack =
        largest.map(|words| Stack::new(module, &mut code, storage, words as u32, cycle)).transpose()?;
    if stack.is_none() && cycle.lowering == Lowering::Machine {
        let is_linear = is_retraced || parameters.len() > own_parameters;
        cycle.lowering = if is_linear { Lowering::Accumulated } else { Lowering::Loop };
    }
    let stack = stack.or_else(|| is_retraced.then(|| Stack::counter(&mut code)));

    let results = Vec::from_iter(
        code.function.results.clone().into_iter().map(|ty| code.variable("result", Value::Const(ty, 0))),
    );
    let (next, finished) = (code.variable("next", 0), code.label());
    let (start, unwind) = (split.pieces[0].label, order(&mut code, &mut split, is_tagged));
    let numbers = split.numbers();
    for piece in &mut split.pieces {
        for_each_list(&mut piece.body, &mut |list| {
            let Some(call) = activation.take_call(list) else { return };
            list.extend(code.nested(|code| {
                if let (Some(resume), Some(stack)) = (call.resume, &stack) {
                    let tag = is_tagged.then(|| numbers[&resume]);
                    stack.push(code, &frames[&resume].0.saved, tag, finished);
                }
                let passed = parameters.iter().copied().zip(call.arguments);
                code.assign_all(passed.filter(|&(_, value)| !activation.is_unassigned(value)));
                code.block.push(Stmt::Break(start));
            }));
        });
        expand(&mut piece.body, |stmt| {
            let Stmt::Return(values) = stmt else { return None };
            Some(code.nested(|code| {
                results.iter().zip(values).for_each(|(&reg, &value)| code.assign(reg, value));
                code.block.push(Stmt::Break(unwind.unwrap_or(finished)));
            }))
        });
        let Some(stack) = &stack else { continue };
        let entrance = code.nested(|code| {
            if Some(piece.label) == unwind {
                stack.break_if_empty(code, finished);
            }
            if let Some((frame, to)) = frames.get(&piece.label) {
                stack.pop(code, &frame.saved, is_tagged);
                code.block.extend(frame.recomputed.iter().cloned());
                to.iter().zip(&results).for_each(|(&reg, &result)| code.assign(reg, result.into()));
            } else if Some(piece.label) == unwind {
                let tag = stack.tag(code);
                code.assign(next, tag);
            }
        });
        piece.body.splice(..0, entrance);
    }

    let site = module.add_site(cycle.site.clone());
    run(&mut code, split, next, finished, site, stack.as_ref(), matches!(storage, StackStorage::Growing(_)));
    code.block.push(Stmt::Return(results.into_iter().map(Value::Reg).collect()));
    module.functions[id.index()] = code.into_function();
    if let StackStorage::Growing(pool) = storage {
        pool.machines.push(site);
    }
    Ok(())
}

/// For each piece that a call returns to, the call's frame and the registers that take its results.
type Plan = HashMap<Label, (Frame, Vec<Reg>)>;

fn plan(code: &mut Builder, frames: &Frames, activation: &Activation, split: &Split) -> Plan {
    let live = HashMap::<Label, _>::from_iter(split.pieces.iter().map(|piece| (piece.label, &piece.live)));
    let planned = activation.calls(split).into_iter().filter_map(|call| {
        let resume = call.resume?;
        Some((resume, (frames.of(code, &call, live[&resume]), call.to)))
    });
    planned.collect()
}

/// The plan for a linear recursion on floats whose one call needs nothing saved. It can go down and come back with
/// only a count of the depth, so it keeps the source's order of operations, which accumulators would not.
fn retrace(
    module: &Module,
    code: &mut Builder,
    activation: &Activation,
    parameters: &[Reg],
    split: &Split,
) -> Option<Plan> {
    let [call] = &activation.calls(split)[..] else { return None };
    would_reassociate(module, code, activation, split, call).then_some(())?;
    let frames = Frames::new(activation, parameters, split).retracing(&module.memories);
    Some(plan(code, &frames, activation, split))
        .filter(|plan| plan.values().all(|(frame, _)| frame.saved.is_empty()))
}

/// Puts the pieces in the order of a step. Returns the piece that a `Return` leads to, if there are frames.
fn order(code: &mut Builder, split: &mut Split, is_tagged: bool) -> Option<Label> {
    // A loop around a call needs no loop of its own: its next iteration is the next step.
    split.pieces.iter_mut().for_each(|piece| piece.head = None);
    split.pieces[1..].sort_by_key(|piece| piece.cut.is_none());
    if is_tagged {
        split.pieces.insert(1, Piece::new(code.label(), Vec::new(), 0));
    }
    split.pieces.get(1).filter(|piece| is_tagged || piece.cut.is_some()).map(|piece| piece.label)
}

/// Appends the loop of steps. If it is `sliced`, it lies in a second loop, and may be left for that one after any step.
fn run(
    code: &mut Builder,
    split: Split,
    next: Reg,
    finished: Label,
    site: SiteId,
    stack: Option<&Stack>,
    sliced: bool,
) {
    let numbers = split.numbers();
    let jumps_back = |(position, piece): (usize, &Piece)| {
        piece
            .jumps()
            .iter()
            .any(|label| numbers.get(label).is_some_and(|&to| (1..=position).contains(&(to as usize))))
    };
    let always_restarts = !split.pieces.iter().enumerate().any(jumps_back);
    let step = |code: &mut Builder| {
        if always_restarts {
            code.block.push(Stmt::Op { to: next, op: Op::Copy, operands: vec![Value::u32(0)] });
        }
        split.write(code, next);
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
