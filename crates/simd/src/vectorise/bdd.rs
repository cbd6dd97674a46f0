//! Reduced ordered binary decision diagrams (Bryant, 1986), which hold what is known of masks when compiling.
//!
//! Each mask is a Boolean function of conditions about which nothing is known. Equal functions are one node
//! of the diagram, so it is cheap to ask whether one mask lies within another.

use crate::HashMap;

/// The most new steps in one operation. Past that, its result counts as a condition of its own, which only
/// loses knowledge.
const BUDGET: u32 = 256;

/// The set of the lanes in which a Boolean function of the conditions holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LaneSet(u32);

impl LaneSet {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(1);
}

/// The newest condition that a set depends on, and the set where that condition is false and where it is
/// true.
type Node = (u32, [LaneSet; 2]);

pub(super) struct Diagram {
    /// The node of each set.
    nodes: Vec<Node>,
    by_node: HashMap<Node, LaneSet>,
    /// The results of [`Self::if_then_else`] so far.
    results: HashMap<[LaneSet; 3], LaneSet>,
}

impl Default for Diagram {
    fn default() -> Self {
        let nodes = vec![(0, [LaneSet::NONE; 2]), (0, [LaneSet::ALL; 2])];
        Self { nodes, by_node: HashMap::default(), results: HashMap::default() }
    }
}

impl Diagram {
    /// The set of a new condition, about which nothing is known.
    pub fn unknown(&mut self) -> LaneSet {
        self.intern((self.nodes.len() as u32, [LaneSet::NONE, LaneSet::ALL]))
    }

    /// The set that equals `a` within `condition`, and `b` outside it.
    pub fn if_then_else(&mut self, condition: LaneSet, a: LaneSet, b: LaneSet) -> LaneSet {
        self.within_budget([condition, a, b], &mut { BUDGET }).unwrap_or_else(|| self.unknown())
    }

    /// `Some(true)` if `set` is sure to have all of `lanes`, and `Some(false)` if it is sure to have none of
    /// them.
    pub fn decides(&mut self, lanes: LaneSet, set: LaneSet) -> Option<bool> {
        match self.within_budget([lanes, set, LaneSet::NONE], &mut { BUDGET })? {
            LaneSet::NONE => Some(false),
            common => (common == lanes).then_some(true),
        }
    }

    fn intern(&mut self, node: Node) -> LaneSet {
        *self.by_node.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            LaneSet(self.nodes.len() as u32 - 1)
        })
    }

    /// Computes [`Self::if_then_else`] of `sets`, or gives `None` if that takes more than `budget` new steps.
    fn within_budget(&mut self, sets: [LaneSet; 3], budget: &mut u32) -> Option<LaneSet> {
        match sets {
            [LaneSet::ALL, only, _] | [LaneSet::NONE, _, only] | [only, LaneSet::ALL, LaneSet::NONE] => {
                return Some(only);
            }
            [_, a, b] if a == b => return Some(a),
            _ if let Some(&known) = self.results.get(&sets) => return Some(known),
            _ => *budget = budget.checked_sub(1)?,
        }
        let nodes = sets.map(|set| (set, self.nodes[set.0 as usize]));
        let newest = nodes.iter().map(|(_, (condition, _))| *condition).max()?;
        let given = |side: usize| {
            nodes.map(|(set, (condition, sides))| if condition == newest { sides[side] } else { set })
        };
        let sides = [self.within_budget(given(0), budget)?, self.within_budget(given(1), budget)?];
        let set = if sides[0] == sides[1] { sides[0] } else { self.intern((newest, sides)) };
        self.results.insert(sets, set);
        Some(set)
    }
}
