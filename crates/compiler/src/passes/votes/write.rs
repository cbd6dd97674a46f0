//! Writes the votes.

use std::ops::Range;

use super::{Voting, release_registers};
use crate::ir::{Builder, Label, Op, Reg, SiteId, Stmt, SubgroupOp, Value, walk};
use crate::passes::split::Split;

/// The unit of a threshold.
const THRESHOLD_BITS: u32 = 4;
/// The unit of a branch's share of an iteration.
const SHARE_BITS: u32 = 8;

/// The number of active lanes for which `vote` is true.
fn count(code: &mut Builder, vote: Value) -> Value {
    code.subgroup(SubgroupOp::Ballot, &[vote]).into_iter().fold(Value::u32(0), |sum, word| {
        let lanes = code.op(Op::CountOnes, &[word]);
        code.binary(Op::Add, sum, lanes)
    })
}

/// The vote on leaving a loop for a refill.
///
/// Lanes leave once fewer are active than on average since the last refill, where that refill counts as iterations with
/// no active lane. By the marginal value theorem (Charnov, 1976) no other moment gives a higher average.
struct Refill {
    iterations: Reg,
    /// The sum of the active lanes over those iterations.
    work: Reg,
}

impl Refill {
    /// Appends the code that goes before the loop.
    fn new(code: &mut Builder, cost: u32, threshold: Value) -> Self {
        let scaled = code.binary(Op::Mul, threshold, cost);
        let iterations = code.binary(Op::Shr, scaled, THRESHOLD_BITS);
        Self { iterations: code.variable("iterations", iterations), work: code.variable("work", 0) }
    }

    /// Appends the vote with which an iteration starts, and returns the number of active lanes.
    fn vote(&self, code: &mut Builder, leave: Label) -> Value {
        let active = count(code, Value::bool(true));
        let at_this_rate = code.binary(Op::Mul, active, self.iterations);
        code.break_when(Op::Lt, at_this_rate, self.work, leave);
        code.update(self.work, Op::Add, active);
        code.update(self.iterations, Op::Add, 1);
        active
    }
}

/// The vote on running a branch, which passes once the lanes that wait have lost as much as the branch costs the active ones.
/// If lanes arrive steadily, that gives the least sum of the two.
struct Postponing {
    /// The iterations that lanes have waited, in all, since the branch last ran.
    waited: Reg,
    /// What the branch costs one lane.
    price: Value,
}

impl Postponing {
    /// Appends the code that goes before the loop. The first vote always passes, so a lane gets on however soon it leaves again.
    fn new(code: &mut Builder, share: u32, threshold: Value) -> Self {
        Self { waited: code.variable("waited", 1 << 31), price: code.binary(Op::Mul, threshold, share) }
    }

    /// Appends the vote, and returns whether this lane runs the branch now.
    fn vote(&self, code: &mut Builder, wants: Value, active: Value) -> Value {
        let waiting = count(code, wants);
        let loss = code.binary(Op::Mul, waiting, 1 << (THRESHOLD_BITS + SHARE_BITS));
        let (loss, cost) =
            (code.binary(Op::Add, loss, self.waited), code.binary(Op::Mul, active, self.price));
        let is_due = code.binary(Op::Le, cost, loss);
        let waited = code.op(Op::Select, &[is_due, 0.into(), loss]);
        code.assign(self.waited, waited);
        code.binary(Op::And, wants, is_due)
    }
}

impl Voting {
    /// Does what [`Split::write`] does, for code that was [cut](Self::cut) and analysed.
    pub fn write(&self, code: &mut Builder, mut split: Split, next: Reg, thresholds: [Value; 2]) {
        let voted = Self::pieces(&split);
        release_registers(code, &mut split, &voted, &self.costs);
        let shares = self.shares(&split);
        split.link(code, next);
        for range in voted {
            if let Some(site) = split.pieces[range.start].head.take() {
                let written = code.nested(|code| {
                    self.write_pieces(code, &mut split, range.clone(), (next, site), &shares, thresholds)
                });
                split.pieces[range.start].preamble = written;
            }
        }
        let all = 0..split.pieces.len();
        split.write_range(code, next, all);
    }

    /// For each piece that is a branch to postpone, its share of an iteration.
    fn shares(&self, split: &Split) -> Vec<Option<u32>> {
        let (numbers, mut shares) = (split.numbers(), vec![None; split.pieces.len()]);
        for piece in &split.pieces {
            let mut share = None;
            walk(&piece.body, &mut |stmt| match (share.take(), stmt) {
                (Some(share), Stmt::Break(label)) => shares[numbers[label] as usize] = Some(share),
                _ => share = stmt.marked_site().and_then(|site| self.postponed.get(&site).copied()),
            });
        }
        shares
    }

    /// Appends a loop that was taken apart, and leaves its pieces empty.
    fn write_pieces(
        &self,
        code: &mut Builder,
        split: &mut Split,
        range: Range<usize>,
        (next, site): (Reg, SiteId),
        shares: &[Option<u32>],
        [refill, postpone]: [Value; 2],
    ) {
        let (first, length) = (range.start as u32, range.len() as u32);
        let offset = code.binary(Op::Sub, next, first);
        code.when(Op::Lt, offset, length, |code| {
            let refill = Refill::new(code, self.refill_costs[&site], refill);
            let postponing = |share: &Option<u32>| share.map(|share| Postponing::new(code, share, postpone));
            let branches = Vec::from_iter(shares[range.clone()].iter().map(postponing));
            code.repeat(site, |code, label| {
                let active = refill.vote(code, label);
                split.forget(code, range.clone());
                for (position, branch) in range.zip(branches) {
                    let wants = code.binary(Op::Eq, next, position as u32);
                    let runs = branch.map_or(wants, |branch| branch.vote(code, wants, active));
                    code.branch(runs, |code| code.block.append(&mut split.pieces[position].body), |_| {});
                }
                let offset = code.binary(Op::Sub, next, first);
                code.break_when(Op::Le, length, offset, label);
            });
        });
    }
}
