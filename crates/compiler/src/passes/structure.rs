//! Rewrites labelled exits into the unlabelled ones of shading languages.
//!
//! Most exits need no jump at all. One at the very end of its block is dropped, and
//! `if c { a; break } rest` becomes `if c { a } else { rest }`. The same is done for `Continue`, so that a
//! loop's lanes meet at the end of its body and take its one back edge together. An exit that still has to
//! cross another construct sets a flag, leaves that construct, and is taken again behind it.

use crate::ir::{Function, Label, Module, Op, Stmt, Type, Value, falls_through, walk};

/// Statements move into a branch only above this depth, since shader compilers limit nesting.
const SINKING_DEPTH: usize = 40;

/// Rewrites the module's exits, so that afterwards:
///
/// - a `Continue` names the innermost loop;
/// - a `Break` names the innermost block or loop;
/// - no `Switch` lies between a `Break` and its target, except one that is a block's only statement.
pub fn structure(module: &mut Module) {
    for function in &mut module.functions {
        let (body, mut next_label) = (std::mem::take(&mut function.body), 0);
        walk(&body, &mut |stmt| {
            if let Stmt::Block { label, .. } | Stmt::Loop { label, .. } = stmt {
                next_label = next_label.max(label.0.saturating_add(1));
            }
        });
        function.body = Pass { function, next_label }.body(body, None, 0);
    }
}

struct Pass<'a> {
    function: &'a mut Function,
    next_label: u32,
}

impl Pass<'_> {
    /// Makes every construct inside `body` keep the rules of [`structure`]. `body` lies in the loop `innermost`.
    fn body(&mut self, body: Vec<Stmt>, innermost: Option<Label>, depth: usize) -> Vec<Stmt> {
        let mut out = Vec::with_capacity(body.len());
        for mut stmt in body {
            let (exit, innermost) = match stmt {
                Stmt::Block { label, .. } => (Some(Stmt::Break(label)), innermost),
                Stmt::Loop { label, .. } => (Some(Stmt::Continue(label)), Some(label)),
                _ => (None, innermost),
            };
            for inner in stmt.bodies_mut() {
                exit.iter().for_each(|exit| drop_exits(inner, exit, Stage::Before, depth));
                *inner = self.body(std::mem::take(inner), innermost, depth + 1);
                // Flags have turned exits from inner constructs into plain branches.
                exit.iter().for_each(|exit| drop_exits(inner, exit, Stage::After, depth));
            }
            match stmt {
                Stmt::Block { label, body } if !holds(&body, &Stmt::Break(label)) => out.extend(body),
                Stmt::Block { label, .. } | Stmt::Loop { label, .. } => {
                    self.seal(stmt, label, innermost, depth, &mut out)
                }
                Stmt::Switch { .. } => {
                    let label = Label(self.next_label);
                    self.next_label += 1;
                    self.seal(Stmt::Block { label, body: vec![stmt] }, label, innermost, depth, &mut out);
                }
                _ => out.push(stmt),
            }
        }
        out
    }

    /// Appends a block or loop to `out`. Each exit that crosses it becomes its own `Break`, and is taken again after
    /// it.
    fn seal(
        &mut self,
        mut construct: Stmt,
        label: Label,
        innermost: Option<Label>,
        depth: usize,
        out: &mut Vec<Stmt>,
    ) {
        let own = Stmt::Break(label);
        let mut crossing = Vec::new();
        construct.bodies().for_each(|body| find_exits(body, &mut crossing));
        crossing.retain(|exit| *exit != own && Some(exit) != innermost.map(Stmt::Continue).as_ref());
        // If the construct has no ordinary end, then reaching its end can stand for one exit, without a flag.
        let unflagged = if construct.falls_through() { None } else { crossing.pop() };

        let mut behind = Vec::new();
        for exit in crossing {
            let flag = self.function.register(Type::Bool);
            let set = |value| Stmt::Op { to: flag, op: Op::Copy, operands: vec![Value::bool(value)] };
            out.push(set(false));
            replace(&mut construct, &exit, &[set(true), own.clone()]);
            behind.push(Stmt::If { condition: Value::Reg(flag), then: vec![exit], otherwise: Vec::new() });
        }
        if let Some(exit) = unflagged {
            replace(&mut construct, &exit, std::slice::from_ref(&own));
            behind.push(exit);
        }
        if let Stmt::Block { body, .. } = &mut construct {
            drop_exits(body, &own, Stage::After, depth);
        }
        match construct {
            Stmt::Block { body, .. } if !holds(&body, &own) => out.extend(body),
            _ => out.push(construct),
        }
        out.extend(behind);
    }
}

/// Whether the constructs inside a body already keep the rules, which must then not be broken again.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Before,
    After,
}

/// Removes what it can of `exit`, a jump that does the same as running past the end of `body`.
fn drop_exits(body: &mut Vec<Stmt>, exit: &Stmt, stage: Stage, depth: usize) {
    let Some(first) = body.iter().position(|stmt| stmt.any(&|inner| inner == exit)) else { return };
    let (front, rest) = body.split_at_mut(first + 1);
    let holder = &mut front[first];
    let branches = matches!((&holder, stage), (Stmt::If { .. }, _) | (Stmt::Switch { .. }, Stage::Before));
    if !holder.falls_through() {
        body.truncate(first + 1);
    } else if branches
        && !rest.is_empty()
        && depth < SINKING_DEPTH
        && holder.bodies().filter(|arm| falls_through(arm)).count() == 1
    {
        let mut rest = body.split_off(first + 1);
        body[first].bodies_mut().filter(|arm| falls_through(arm)).for_each(|arm| arm.append(&mut rest));
    }

    match body.last_mut() {
        Some(last) if last == exit => drop(body.pop()),
        Some(last @ (Stmt::If { .. } | Stmt::Switch { .. })) => {
            last.bodies_mut().for_each(|arm| drop_exits(arm, exit, stage, depth + 1));
        }
        Some(last) if stage == Stage::Before => {
            if let Stmt::Block { label, .. } | Stmt::Loop { label, .. } = *last {
                replace(last, exit, &[Stmt::Break(label)]);
            }
        }
        _ => {}
    }
}

fn holds(body: &[Stmt], exit: &Stmt) -> bool {
    body.iter().any(|stmt| stmt.any(&|inner| inner == exit))
}

/// Lists, once each, the exits that leave `body`, whose own blocks and loops keep the rules.
fn find_exits(body: &[Stmt], exits: &mut Vec<Stmt>) {
    for stmt in body {
        match stmt {
            Stmt::Break(_) | Stmt::Continue(_) if !exits.contains(stmt) => exits.push(stmt.clone()),
            Stmt::If { .. } | Stmt::Switch { .. } => stmt.bodies().for_each(|arm| find_exits(arm, exits)),
            _ => {}
        }
    }
}

/// Puts `new` in the place of each `exit` inside `stmt`.
fn replace(stmt: &mut Stmt, exit: &Stmt, new: &[Stmt]) {
    for body in stmt.bodies_mut() {
        if let Some(position) = body.iter().position(|inner| inner == exit) {
            body.splice(position.., new.iter().cloned());
        }
        body.iter_mut().for_each(|inner| replace(inner, exit, new));
    }
}
