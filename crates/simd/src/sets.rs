//! What is known of masks before they are computed: each is a Boolean function of unknown conditions, kept as an
//! ordered binary decision diagram (Bryant, 1986), in which equal functions are one node.

use std::collections::HashMap;

/// The most new steps in one operation. Past that its result counts as a condition of its own, which only
/// loses knowledge.
const BUDGET: u32 = 256;

/// The lanes in which a function of the conditions holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Set(u32);

impl Set {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(1);
}

/// A test of the newest condition that a set depends on, and what is left if that fails and if it holds.
type Node = (u32, [Set; 2]);

pub struct Sets {
    nodes: Vec<Node>,
    by_node: HashMap<Node, Set>,
    chosen: HashMap<[Set; 3], Set>,
}

impl Default for Sets {
    fn default() -> Self {
        let nodes = vec![(0, [Set::NONE; 2]), (0, [Set::ALL; 2])];
        Self { nodes, by_node: HashMap::new(), chosen: HashMap::new() }
    }
}

impl Sets {
    /// A set about which nothing is known.
    pub fn unknown(&mut self) -> Set {
        self.intern((self.nodes.len() as u32, [Set::NONE, Set::ALL]))
    }

    /// `a` within `condition`, and `b` outside it.
    pub fn choose(&mut self, condition: Set, a: Set, b: Set) -> Set {
        self.within_budget([condition, a, b], &mut { BUDGET }).unwrap_or_else(|| self.unknown())
    }

    /// Whether `set` is sure to have all of `lanes`, or sure to have none.
    pub fn decides(&mut self, lanes: Set, set: Set) -> Option<bool> {
        match self.within_budget([lanes, set, Set::NONE], &mut { BUDGET })? {
            Set::NONE => Some(false),
            common => (common == lanes).then_some(true),
        }
    }

    fn intern(&mut self, node: Node) -> Set {
        *self.by_node.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Set(self.nodes.len() as u32 - 1)
        })
    }

    fn within_budget(&mut self, sets: [Set; 3], budget: &mut u32) -> Option<Set> {
        match sets {
            [Set::ALL, only, _] | [Set::NONE, _, only] | [only, Set::ALL, Set::NONE] => return Some(only),
            [_, a, b] if a == b => return Some(a),
            _ if let Some(&known) = self.chosen.get(&sets) => return Some(known),
            _ => *budget = budget.checked_sub(1)?,
        }
        let nodes = sets.map(|set| (set, self.nodes[set.0 as usize]));
        let newest = nodes.iter().map(|(_, (condition, _))| *condition).max()?;
        let given = |side: usize| {
            nodes.map(|(set, (condition, sides))| if condition == newest { sides[side] } else { set })
        };
        let sides = [self.within_budget(given(0), budget)?, self.within_budget(given(1), budget)?];
        let set = if sides[0] == sides[1] { sides[0] } else { self.intern((newest, sides)) };
        self.chosen.insert(sets, set);
        Some(set)
    }
}
