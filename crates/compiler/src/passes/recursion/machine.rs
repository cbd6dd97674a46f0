//! Turns a function that calls itself into a loop over its pieces.
//!
//! Each call becomes a push and a jump to the start, and each return a jump to the code that pops a frame. One iteration
//! of the loop is a [step](super::step).
//!
//! A *walk* is a [light](super::light) recursion that follows indices through a buffer, and has small frames or seldom
//! pushes one. It mostly waits for its loads. So its stack is in private memory, and its lanes are not refilled: those
//! that start together read the same nodes.

use std::collections::HashMap;

use super::accumulate::{accumulate, would_reassociate};
use super::activation::{Activation, Frame, Frames};
use super::cycle::{Cycle, Lowering};
use super::light::Light;
use super::linked::{Linked, add_fallback};
use super::stack::Stack;
use super::step::Step;
use super::storage::StackStorage;
use super::window::Window;
use crate::ir::{Builder, FunctionId, Label, Module, Reg, Stmt, Value};
use crate::passes::emit::{expand, for_each_list};
use crate::passes::error::CutError;
use crate::passes::split::{Cut, Split};

/// The most words in the frames of a walk that pushes one in most steps.
const SMALL_FRAME: usize = 2;
/// A walk's pieces of up to this many statements are copied to the jumps that lead to them.
const COPIED_SIZE: usize = 24;

/// Rewrites the function `id`, and completes its `cycle`.
pub(super) fn build(
    module: &mut Module,
    id: FunctionId,
    storage: &mut StackStorage,
    cycle: &mut Cycle,
) -> Result<(), CutError> {
    let (site, is_growing) =
        (module.add_site(cycle.site.clone()), matches!(storage, StackStorage::Growing(_)));
    let reserve = if let StackStorage::Linked(pool) = storage {
        Some(add_fallback(module, id, site, pool))
    } else {
        None
    };
    let light = Light::of(module, [&module.functions[id.index()].body], id);
    let may_be_walk = is_growing && light.is_some_and(|light| light.follows_indices);
    let activation = Activation::new(id, &module.functions[id.index()]);
    let (mut code, mut body) = Builder::editing(module.functions[id.index()].clone());
    body.extend(code.function.results.is_empty().then_some(Stmt::Return(Vec::new())));
    let is_recursive = |stmt: &Stmt| matches!(stmt, Stmt::Call { function, .. } if *function == id);
    let mut split = Split::new(&mut code, body, &|stmt| is_recursive(stmt).then_some(Cut::After));
    if may_be_walk {
        split.shorten(COPIED_SIZE);
    }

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
    let mut step = Step::arrange(&mut code, &mut split, is_tagged);
    let seldom_pushes = may_be_walk && step.repeat_loops(module, &mut code, &activation, &mut split);
    let is_walk = seldom_pushes || may_be_walk && largest.is_some_and(|words| words <= SMALL_FRAME);
    let stack: Option<Box<dyn Stack>> = match (largest.map(|words| words as u32), &mut *storage, reserve) {
        (None, ..) => None,
        (Some(words), StackStorage::Linked(pool), Some(reserve)) => {
            Some(Box::new(Linked::new(module, &mut code, (pool, reserve), words, cycle)))
        }
        (Some(words), storage, _) => {
            Some(Box::new(Window::new(module, &mut code, storage, words, is_walk, cycle)?))
        }
    };
    if stack.is_none() && cycle.lowering == Lowering::Machine {
        let is_linear = is_retraced || parameters.len() > own_parameters;
        cycle.lowering = if is_linear { Lowering::Accumulated } else { Lowering::Loop };
    }
    let stack = stack.or_else(|| is_retraced.then(|| Box::new(Window::counter(&mut code)) as _));

    let results = Vec::from_iter(
        code.function.results.clone().into_iter().map(|ty| code.variable("result", Value::Const(ty, 0))),
    );
    let (next, finished) = (code.variable("next", 0), code.label());
    let (start, unwind, numbers) = (split.pieces[0].label, step.unwind, split.numbers());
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

    step.write(&mut code, split, next, (finished, site), stack.as_deref(), is_growing);
    code.block.push(Stmt::Return(results.into_iter().map(Value::Reg).collect()));
    module.functions[id.index()] = code.into_function();
    if let StackStorage::Growing(pool) = storage
        && !is_walk
    {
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
