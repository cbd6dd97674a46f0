//! Keeps a subgroup's lanes busy in a long loop whose number of iterations differs from thread to thread.
//!
//! The loop lies within a persistent thread's loop over the kernel's threads. Two kinds of vote steer it:
//!
//! - **Refill.** Once enough lanes have left the loop, the rest leave it too, and come back to it together with those that
//!   have found new work meanwhile (Aila and Laine, "Understanding the Efficiency of Ray Traversal on GPUs", 2009).
//! - **Postponing.** A lane waits before a costly branch until enough others want it (Ylitie, Karras and Laine, 2017).
//!
//! A vote only decides when a lane runs, so whatever it gives, the thread computes the same. On a device without
//! subgroups no lane ever leaves early.

mod choose;
mod write;

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::bounds::Loops;
use super::split::{Cut, Split};
use crate::ir::{Builder, Reg, SiteId, Stmt, Value, walk};

/// A piece of code that costs less needs few registers.
const LARGE_PIECE: u64 = 1000;

/// The kinds of vote that a kernel takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Votes {
    /// Lanes that have left a loop wait for the last.
    None,
    /// Only on refills.
    Refill,
    /// On postponing branches too.
    All,
}

/// How long lanes wait for each other, in sixteenths of what the costs of the code suggest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Thresholds {
    /// Scales the cost of a refill. The higher it is, the more lanes must be idle for one.
    pub refill: u16,
    /// Scales the cost of a branch. The higher it is, the more lanes must want the branch. At 0 none waits, and
    /// the kernel has no code for it.
    pub postpone: u16,
}

impl Thresholds {
    /// What the costs suggest.
    pub const USUAL: Self = Self { refill: 16, postpone: 16 };
}

/// The loops of a module's entry in which lanes vote. Each has a site of its own, by which it is known in any copy.
pub(super) struct Voting {
    costs: Loops,
    /// Whether branches are postponed.
    postpones: bool,
    /// The loops that vote.
    voted: Vec<SiteId>,
    /// The loops around those, which take one iteration for each refill.
    outer: Vec<SiteId>,
    /// The marker with which each branch starts that may be postponed, and its share of an iteration's cost, in 256ths.
    postponed: HashMap<SiteId, u32>,
    /// For each loop that votes, what a refill costs, in iterations.
    refill_costs: HashMap<SiteId, u32>,
}

impl Voting {
    /// How to cut at a statement that has been [marked](Self::mark).
    pub fn cut(&self, stmt: &Stmt) -> Option<Cut> {
        match stmt {
            Stmt::Loop { site, .. } if self.voted.contains(site) => Some(Cut::Vote),
            Stmt::Loop { site, .. } if self.outer.contains(site) => Some(Cut::Dissolve),
            _ => stmt.marked_site().filter(|site| self.postponed.contains_key(site)).map(|_| Cut::Branch),
        }
    }

    /// Whether `body` has a loop that votes.
    pub fn is_in(&self, body: &[Stmt]) -> bool {
        body.iter().any(|stmt| stmt.any(&|inner| self.cut(inner) == Some(Cut::Vote)))
    }

    /// The positions of the pieces of each loop that votes.
    pub fn pieces(split: &Split) -> Vec<Range<usize>> {
        let firsts = (0..split.pieces.len()).filter(|&at| split.pieces[at].cut == Some(Cut::Vote));
        firsts.map(|first| split.loop_at(first)).collect()
    }

    /// Appends `body`, which ends in the loop over threads, with its votes. `thresholds` has the words of [`Thresholds`].
    pub fn apply(&self, code: &mut Builder, body: Vec<Stmt>, thresholds: [Value; 2]) {
        let mut split = Split::new(code, body, &|stmt| self.cut(stmt));
        split.analyse(code, &[]);
        let next = code.variable("next", 0);
        self.write(code, split, next, thresholds);
    }
}

/// Clears the registers of the loops that vote at the start of each other piece that is large. A lane that runs such a piece has no use
/// for them, but to a driver's allocator they would seem live all through it.
fn release_registers(code: &mut Builder, split: &mut Split, voted: &[Range<usize>], costs: &Loops) {
    let pieces = voted.iter().flat_map(|range| &split.pieces[range.clone()]);
    let mut assigned = BTreeSet::<Reg>::new();
    split.pieces.iter().for_each(|piece| walk(&piece.body, &mut |stmt| assigned.extend(stmt.assigned())));
    let held = &BTreeSet::from_iter(pieces.flat_map(|piece| piece.live.keys().copied())) & &assigned;
    for (position, piece) in split.pieces.iter_mut().enumerate() {
        if piece.depth > 0
            && costs.cost(&piece.body, &|_| 1) >= LARGE_PIECE
            && !voted.iter().any(|range| range.contains(&position))
        {
            let unused = held.iter().filter(|reg| !piece.live.contains_key(reg));
            let clearing = code.nested(|code| unused.for_each(|&reg| code.zero(reg)));
            piece.body.splice(..0, clearing);
        }
    }
}
