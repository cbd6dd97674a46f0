//! Chooses the loops in which lanes vote, and the branches that they may postpone.

use std::collections::HashMap;

use super::{Votes, Voting};
use crate::ir::{Builder, Label, Module, Operation, SiteId, Stmt, walk_mut};
use crate::passes::bounds::Loops;
use crate::passes::emit::expand;
use crate::passes::inline::{gather_in_entry, inline_call};
use crate::passes::simplify::simplify;
use crate::passes::unroll::repeat_body;

/// A cheaper branch is not worth a vote.
const COSTLY_BRANCH: u64 = 48;
/// The most branches that one loop postpones. Each takes a vote in every iteration.
const MOST_BRANCHES: usize = 8;
/// A loop with no such branch runs up to this many iterations for each vote, unless one is so heavy that the vote hardly counts.
const MOST_COPIES: u64 = 32;
const HEAVY_ITERATION: u64 = 96;
/// A guess at the iterations of a loop that does not vote.
const TYPICAL_ITERATIONS: u64 = 2;
/// A refill that costs more iterations than this counts as this many, so that a vote's sums do not overflow.
const DEAREST_REFILL: u64 = 1 << 12;

fn is_loop(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Loop { .. })
}

impl Voting {
    /// Chooses loops of a verified module that has no recursion, and inlines them into its entry. Returns `None`, and leaves
    /// the module alone, if there is none.
    ///
    /// A loop votes if constants do not bound it, and it is the only such loop or every thread comes to it after a regroup.
    /// If it has only one such loop within it, that votes in its place.
    pub fn of(module: &mut Module, votes: Votes) -> Option<Self> {
        let is_exchange =
            |stmt: &Stmt| matches!(stmt, Stmt::Foreign { operation: Operation::Subgroup(_), .. });
        let mut statements = module.functions.iter().flat_map(|function| &function.body);
        if votes == Votes::None
            || module.workgroup_size.is_some()
            || statements.any(|stmt| stmt.any(&is_exchange))
        {
            return None;
        }
        let mut gathered = module.clone();
        gather_in_entry(&mut gathered, &[], is_loop);
        simplify(&mut gathered);
        let (costs, entry) = (Loops::of(&gathered), gathered.entry.index());
        let (mut code, mut body) = Builder::editing(std::mem::take(&mut gathered.functions[entry]));

        let mut chosen = long_loops(&costs, &body);
        if chosen.len() > 1 {
            chosen.clear();
            after_regroups(&costs, &body, false, &mut chosen);
        }
        let (mut voted, mut outer) = (Vec::new(), Vec::new());
        for mut stmt in chosen {
            while let [inner] = long_loops(&costs, stmt.bodies().flatten())[..] {
                outer.extend(label_of(std::mem::replace(&mut stmt, inner)));
            }
            voted.extend(label_of(stmt));
        }
        if voted.is_empty() {
            return None;
        }

        let (postponed, refill_costs) = (HashMap::new(), HashMap::new());
        let mut voting = Self {
            costs,
            postpones: votes == Votes::All,
            voted: Vec::new(),
            outer: Vec::new(),
            postponed,
            refill_costs,
        };
        walk_mut(&mut body, &mut |stmt| {
            let Stmt::Loop { label, body, site } = stmt else { return };
            if voted.contains(label) || outer.contains(label) {
                *site = gathered.add_site(gathered.sites[site.index()].clone());
                if voted.contains(label) {
                    expose_branches(&gathered, &mut code, body);
                }
                if voted.contains(label) { &mut voting.voted } else { &mut voting.outer }.push(*site);
            }
        });
        code.block = body;
        gathered.functions[entry] = code.into_function();
        simplify(&mut gathered);
        *module = gathered;
        Some(voting)
    }

    fn cost(&self, body: &[Stmt]) -> u64 {
        self.costs.cost(body, &|_| TYPICAL_ITERATIONS)
    }

    /// Prepares `body` for [`Self::cut`]. It has a copy of the entry of `module`, or of a part of it, in a loop over threads.
    pub fn mark(&mut self, module: &mut Module, code: &mut Builder, body: &mut Vec<Stmt>) {
        // The module has gained buffers since the loops were chosen.
        self.costs = Loops::unknown(module);
        let is_voted = |stmt: &Stmt| matches!(stmt, Stmt::Loop { site, .. } if self.voted.contains(site));
        let is_within = |stmt: &Stmt| stmt.any(&is_voted);
        let refill = self.costs.cost(body, &|stmt| match stmt {
            _ if is_voted(stmt) => 0,
            _ if is_within(stmt) => 1,
            _ => TYPICAL_ITERATIONS,
        });
        expand(body, |stmt| {
            let Stmt::Loop { label, body, site } = stmt else { return None };
            if !self.voted.contains(site) {
                return None;
            }
            let (mut body, mut cost, earlier) = (body.clone(), self.cost(body).max(1), self.postponed.len());
            self.mark_branches(
                module,
                &mut body,
                *site,
                cost,
                earlier + if self.postpones { MOST_BRANCHES } else { 0 },
            );
            if self.postponed.len() == earlier && cost < HEAVY_ITERATION {
                cost = repeat_body(code, *label, &mut body, cost, MOST_COPIES);
            }
            self.refill_costs.insert(*site, refill.div_ceil(cost).min(DEAREST_REFILL) as u32);
            Some(vec![Stmt::Loop { label: *label, body, site: *site }])
        });
    }

    /// Marks the outermost costly arms in an iteration that costs `whole`, until `most` are marked in all. An arm that is
    /// nearly the whole iteration would save nothing by waiting.
    fn mark_branches(
        &mut self,
        module: &mut Module,
        body: &mut [Stmt],
        site: SiteId,
        whole: u64,
        most: usize,
    ) {
        for stmt in body.iter_mut().filter(|stmt| !is_loop(stmt)) {
            let is_branch = matches!(stmt, Stmt::If { .. } | Stmt::Switch { .. });
            for arm in stmt.bodies_mut() {
                let cost = self.cost(arm);
                if !is_branch || 8 * cost > 7 * whole {
                    self.mark_branches(module, arm, site, whole, most);
                } else if cost >= COSTLY_BRANCH && self.postponed.len() < most {
                    let marker = module.add_site(module.sites[site.index()].clone());
                    self.postponed.insert(marker, (256 * cost / whole) as u32);
                    arm.insert(0, Stmt::marker(marker));
                }
            }
        }
    }
}

/// Inlines the calls in an iteration that every lane makes.
fn expose_branches(module: &Module, code: &mut Builder, body: &mut Vec<Stmt>) {
    for mut stmt in std::mem::take(body) {
        if let Stmt::Call { to, function, arguments, .. } = &stmt {
            let callee = &module.functions[function.index()];
            let mut inlined = code.nested(|code| inline_call(code, callee, to, arguments));
            expose_branches(module, code, &mut inlined);
            body.append(&mut inlined);
            continue;
        }
        if let Stmt::Block { body, .. } = &mut stmt {
            expose_branches(module, code, body);
        }
        body.push(stmt);
    }
}

fn label_of(stmt: &Stmt) -> Option<Label> {
    if let Stmt::Loop { label, .. } = stmt { Some(*label) } else { None }
}

/// The outermost loops that constants do not bound, but for those that hold a regroup, which a schedule takes apart.
fn long_loops<'a>(costs: &Loops, body: impl IntoIterator<Item = &'a Stmt>) -> Vec<&'a Stmt> {
    let found = |stmt: &'a Stmt| match costs.is_unbounded(stmt) && !stmt.any(&Stmt::is_regroup) {
        true => vec![stmt],
        false => long_loops(costs, Vec::from_iter(stmt.bodies().flatten())),
    };
    body.into_iter().flat_map(found).collect()
}

/// Adds the long loops that no branch separates from the last regroup. `is_certain` says that of the start of `body`, and the
/// result says it of the end.
fn after_regroups<'a>(
    costs: &Loops,
    body: &'a [Stmt],
    mut is_certain: bool,
    found: &mut Vec<&'a Stmt>,
) -> bool {
    for stmt in body {
        match stmt {
            Stmt::Regroup { .. } => is_certain = true,
            // Lanes that have jumped to its end meet the others there.
            Stmt::Block { body, .. } => is_certain |= after_regroups(costs, body, is_certain, found),
            _ if stmt.any(&Stmt::is_regroup) => {
                stmt.bodies().for_each(|inner| _ = after_regroups(costs, inner, false, found));
                is_certain = false;
            }
            _ if costs.is_unbounded(stmt) && is_certain => {
                found.push(stmt);
                is_certain = false;
            }
            _ => is_certain &= !jumps_out(stmt),
        }
    }
    is_certain
}

/// Whether some path through `stmt` goes on elsewhere than behind it.
fn jumps_out(stmt: &Stmt) -> bool {
    let is_inside = |target: Label| {
        stmt.any(&|inner| matches!(inner, Stmt::Block { label, .. } | Stmt::Loop { label, .. } if *label == target))
    };
    stmt.any(&|inner| match inner {
        Stmt::Break(label) | Stmt::Continue(label) => !is_inside(*label),
        _ => matches!(inner, Stmt::Return(_)),
    })
}
