//! Partial inlining: moves a recursion's base case to its callers, so that a call which reaches it needs no frame.
//!
//! In a walk of a tree, most calls are of leaves. The function is cut after its last early return, into a *head* and
//! the *rest*. The head is inlined where the rest calls it, and only the rest is then recursive. So a loop over children
//! keeps its counter and its sums in registers while it passes leaves.

use std::collections::BTreeSet;

use super::light::Light;
use crate::ir::{Builder, Function, FunctionId, Module, Reg, Stmt, Value, walk, walk_mut};
use crate::passes::emit::expand;
use crate::passes::inline::inline_call;
use crate::passes::liveness::{self, Region};

/// Peels the function `id`, if its one call of itself is in a loop and its head is light. Returns the new function that
/// holds its rest. A warp runs every copy of the head in each step, so with several calls peeling does not pay.
pub(super) fn peel(module: &mut Module, id: FunctionId) -> Option<FunctionId> {
    let (mut head, rest_id) =
        (module.functions[id.index()].clone(), FunctionId(module.functions.len() as u32));
    let mut sites = Vec::new();
    walk(&head.body, &mut |stmt| match stmt {
        Stmt::Call { function, site, .. } if *function == id => sites.push(*site),
        _ => {}
    });
    let [site] = sites[..] else { return None };
    let calls_in_loop = |stmt: &Stmt| matches!(stmt, Stmt::Loop { .. }) && holds_call(stmt, id);
    head.body.iter().any(|stmt| stmt.any(&calls_in_loop)).then_some(())?;

    let to = Vec::from_iter(head.results.clone().into_iter().map(|ty| head.register(ty)));
    let results = to.iter().copied().map(Value::Reg).collect();
    let call = Stmt::Call { to, function: rest_id, arguments: Vec::new(), site };
    let mut body = cut(&mut head.body, id, [call, Stmt::Return(results)]);
    let has_base_case = !matches!(head.body[..], [Stmt::Call { .. }, Stmt::Return(_)]);
    Light::of(module, [&head.body], rest_id).filter(|light| has_base_case && !light.may_be_cut)?;

    let mut known = BTreeSet::from_iter(head.parameters.iter().copied());
    walk(&head.body, &mut |stmt| known.extend(stmt.assigned()));
    let (mut code, _) = Builder::editing(module.functions[id.index()].clone());
    let region = Region { label: code.label(), body: &body, is_in_loop: false };
    let live = liveness::analyse(&head, &Vec::from_iter(known.iter().copied()), &[region]).remove(0);
    let parameters: Vec<Reg> = live.into_keys().filter(|reg| known.contains(reg)).collect();
    walk_mut(&mut head.body, &mut |stmt| match stmt {
        Stmt::Call { function, arguments, .. } if *function == rest_id => {
            arguments.extend(parameters.iter().copied().map(Value::Reg));
        }
        _ => {}
    });

    expand(&mut body, |stmt| match stmt {
        Stmt::Call { to, function, arguments, .. } if *function == id => {
            Some(code.nested(|code| inline_call(code, &head, to, arguments)))
        }
        _ => None,
    });
    module.functions[id.index()] = head;
    module.functions.push(Function { parameters, body, ..code.function });
    Some(rest_id)
}

fn holds_call(stmt: &Stmt, id: FunctionId) -> bool {
    stmt.any(&|inner| matches!(inner, Stmt::Call { function, .. } if *function == id))
}

/// Cuts `list` after the last exit that comes before its one call of `id`, outside any loop, and puts `ending` there.
/// Returns all that ran from that place on.
fn cut(list: &mut Vec<Stmt>, id: FunctionId, ending: [Stmt; 2]) -> Vec<Stmt> {
    let position = list.iter().take_while(|stmt| !holds_call(stmt, id)).count();
    let inner = match &mut list[position] {
        Stmt::Block { label, body } => vec![Stmt::Block { label: *label, body: cut(body, id, ending) }],
        branch @ (Stmt::If { .. } | Stmt::Switch { .. }) => {
            let arm = branch.bodies_mut().find(|arm| arm.iter().any(|stmt| holds_call(stmt, id)));
            cut(arm.expect("an arm holds the call"), id, ending)
        }
        _ => {
            let exits = |stmt: &Stmt| stmt.any(&|inner| matches!(inner, Stmt::Return(_) | Stmt::Break(_)));
            let after_exits = list[..position].iter().rposition(exits).map_or(0, |last| last + 1);
            return list.splice(after_exits.., ending).collect();
        }
    };
    [&inner, &list[position + 1..]].concat()
}
