//! Copies one function's statements into another.

use std::collections::HashMap;

use super::emit::expand;
use crate::ir::{Builder, Function, FunctionId, Label, Module, Reg, SiteId, Stmt, Value, walk_mut};

/// Adds the registers and labels of `function` to `code`. Returns the function's parameters and body, renumbered to
/// match.
pub(super) fn graft(code: &mut Builder, function: &Function) -> (Vec<Reg>, Vec<Stmt>) {
    let first = code.function.registers.len() as u32;
    code.function.registers.extend(function.registers.iter().cloned());
    let mut body = relabelled(code, &function.body);
    rename(&mut body, |reg| Reg(reg.0 + first));
    (function.parameters.iter().map(|reg| Reg(reg.0 + first)).collect(), body)
}

fn rename(body: &mut [Stmt], new: impl Fn(Reg) -> Reg) {
    walk_mut(body, &mut |stmt| {
        for operand in stmt.operands_mut() {
            if let Value::Reg(reg) = operand {
                *reg = new(*reg);
            }
        }
        stmt.assigned_mut().iter_mut().for_each(|reg| *reg = new(*reg));
    });
}

/// A copy of `body` in which each block and loop has a new label of `code`.
pub(super) fn relabelled(code: &mut Builder, body: &[Stmt]) -> Vec<Stmt> {
    let (mut body, mut labels) = (body.to_vec(), HashMap::<Label, Label>::new());
    walk_mut(&mut body, &mut |stmt| match stmt {
        Stmt::Block { label, .. } | Stmt::Loop { label, .. } => {
            *label = *labels.entry(*label).or_insert_with(|| code.label());
        }
        Stmt::Break(label) | Stmt::Continue(label) => *label = *labels.get(label).unwrap_or(label),
        _ => {}
    });
    body
}

/// Appends the body of `callee` in the place of a call.
pub(super) fn inline_call(code: &mut Builder, callee: &Function, to: &[Reg], arguments: &[Value]) {
    let ((parameters, mut body), label) = (graft(code, callee), code.label());
    // An argument that the call overwrites, as it does with a `&mut`, serves as the parameter. Otherwise a cut within the
    // callee would see two registers for one variable.
    let mut shared = HashMap::<Reg, Reg>::new();
    for (parameter, &value) in parameters.into_iter().zip(arguments) {
        match value {
            Value::Reg(reg) if to.contains(&reg) && !shared.values().any(|&taken| taken == reg) => {
                shared.insert(parameter, reg);
            }
            _ => code.assign(parameter, value),
        }
    }
    rename(&mut body, |reg| *shared.get(&reg).unwrap_or(&reg));
    expand(&mut body, |stmt| {
        let Stmt::Return(values) = stmt else { return None };
        Some(code.nested(|code| {
            let results = to.iter().copied().zip(values.iter().copied());
            match shared.is_empty() {
                true => results.for_each(|(reg, value)| code.assign(reg, value)),
                false => code.assign_all(results),
            }
            code.block.push(Stmt::Break(label));
        }))
    });
    code.block.push(Stmt::Block { label, body });
}

/// Gives `module` a new entry, which runs what `prologue` appends for a thread's index, and then calls the old one.
pub(super) fn wrap_entry(module: &mut Module, site: SiteId, prologue: impl FnOnce(&mut Builder, Reg)) {
    let (mut code, index) = Builder::entry(&module.functions[module.entry.index()].name);
    prologue(&mut code, index);
    code.block.push(Stmt::Call {
        to: Vec::new(),
        function: module.entry,
        arguments: vec![index.into()],
        site,
    });
    module.entry = FunctionId(module.functions.len() as u32);
    module.functions.push(code.into_function());
}

/// Inlines each function that holds a statement for which `test` is true, or calls one that does, so that all
/// those statements end up in the entry. The `kept` functions are not inlined, and must include every cycle.
pub(super) fn gather_in_entry(module: &mut Module, kept: &[usize], test: impl Fn(&Stmt) -> bool) {
    let mut holds = vec![false; module.functions.len()];
    for FunctionId(id) in module.callees_first() {
        let (mut code, mut body) = Builder::editing(std::mem::take(&mut module.functions[id as usize]));
        expand(&mut body, |stmt| match stmt {
            Stmt::Call { to, function, arguments, .. } if holds[function.index()] => Some(
                code.nested(|code| inline_call(code, &module.functions[function.index()], to, arguments)),
            ),
            _ => None,
        });
        holds[id as usize] = !kept.contains(&(id as usize)) && body.iter().any(|stmt| stmt.any(&test));
        module.functions[id as usize] = Function { body, ..code.function };
    }
}
