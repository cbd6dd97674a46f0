//! A shader's call graph, and the functions that a GPU cannot take as they are.

use std::collections::BTreeSet;

use naga::{Expression, Function, Handle, SampleLevel, Span, Statement};
use raywarp_compiler::passes::call_groups;

use crate::error::Result;
use crate::unit::Parsed;
use crate::unit::Unit;
use crate::visit::walk;

/// The nodes are the module's functions, then its entry points. Calls to stubs lead to their definitions.
#[derive(Debug)]
pub(crate) struct Graph {
    pub handles: Vec<Handle<Function>>,
    /// For each node, the callee of each of its calls.
    pub callees: Vec<Vec<usize>>,
    /// For each node on a cycle that an entry point reaches, a number that is the cycle's alone.
    pub cycles: Vec<Option<usize>>,
    /// The functions that inlining would copy too often.
    pub overgrown: Vec<usize>,
}

impl Parsed {
    /// The function that a call to `stub` runs.
    pub fn definition(&self, stub: Handle<Function>) -> Handle<Function> {
        self.definitions.get(&stub).copied().unwrap_or(stub)
    }
}

impl Graph {
    pub fn new(parsed: &Parsed) -> Self {
        let module = &parsed.module;
        let entries = module.entry_points.iter().map(|entry| &entry.function);
        let (mut callees, mut sizes) = (Vec::new(), Vec::new());
        for function in module.functions.iter().map(|(_, function)| function).chain(entries) {
            let mut called = Vec::new();
            walk(&function.body, &mut |statement, _| {
                if let Statement::Call { function, .. } = *statement {
                    called.push(parsed.definition(function).index());
                }
            });
            callees.push(called);
            sizes.push(function.expressions.len() as u64 + 1);
        }

        let (mut cycles, mut overgrown) = (vec![None; callees.len()], Vec::new());
        let entries = module.functions.len()..callees.len();
        for group in entries.flat_map(|entry| call_groups(&callees, &sizes, entry)) {
            if group.recursive {
                group.members.iter().for_each(|&node| cycles[node] = group.members.iter().copied().min());
            } else {
                overgrown.extend(group.members);
            }
        }
        Self {
            handles: module.functions.iter().map(|(handle, _)| handle).collect(),
            callees,
            cycles,
            overgrown,
        }
    }

    pub fn entry_points(&self) -> std::ops::Range<usize> {
        self.handles.len()..self.callees.len()
    }

    /// For each node, whether it is one of `roots` or runs during one.
    pub fn reached_from(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        reached(&self.callees, roots)
    }
}

/// For each function, whether it is one of `roots` or runs during one.
pub(crate) fn reached(callees: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let (mut reached, mut pending) = (vec![false; callees.len()], Vec::from_iter(roots));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            pending.extend(&callees[node]);
        }
    }
    reached
}

/// The positions that are marked.
pub(crate) fn marked(marks: &[bool]) -> impl Iterator<Item = usize> {
    (0..marks.len()).filter(|&node| marks[node])
}

/// Which functions of a shader are rewritten.
pub(crate) struct Plan {
    /// For each function, whether the chosen entry points reach it, and whether it goes through the IR.
    pub used: Vec<bool>,
    pub imported: Vec<bool>,
    /// The imported functions that are entry points, or that the rest calls.
    pub roots: Vec<usize>,
}

impl Plan {
    /// Imports the functions that `must` be. A root's arguments must be copied into the IR, so for a function that
    /// `needs_caller`, such as one that takes a texture, the callers are imported too.
    pub fn new(
        callees: &[Vec<usize>],
        entries: &[usize],
        must: impl IntoIterator<Item = usize>,
        needs_caller: impl Fn(usize) -> bool,
    ) -> Self {
        let (used, mut callers) =
            (reached(callees, entries.iter().copied()), vec![Vec::new(); callees.len()]);
        for caller in marked(&used) {
            callees[caller]
                .iter()
                .filter(|&&callee| needs_caller(callee))
                .for_each(|&callee| callers[callee].push(caller));
        }
        let imported = reached(&callers, must.into_iter().filter(|&node| used[node]));
        let called = marked(&used).filter(|&node| !imported[node]).flat_map(|node| &callees[node]);
        let roots = BTreeSet::from_iter(called.chain(entries).copied().filter(|&node| imported[node]));
        Self { used, imported, roots: roots.into_iter().collect() }
    }

    /// The functions that are used and stay as they are.
    pub fn untouched(&self) -> impl Iterator<Item = usize> {
        marked(&self.used).filter(|&node| !self.imported[node])
    }
}

/// What only works while neighbouring threads are in step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Collective {
    Derivative,
    ImplicitSample,
    Barrier,
    Subgroup,
}

impl Collective {
    /// The message and the way out, if it is in `function`, which runs within a group that is lowered.
    pub fn refusal(self, function: &str, is_recursive: bool) -> (String, &'static str) {
        const MOVE: &str = "move it before or after the outermost such call";
        let (what, help) = match self {
            Self::Derivative => ("derivative", "take it beforehand, and pass it as an argument"),
            Self::ImplicitSample => (
                "texture sample's implicit derivative",
                "sample with an explicit level or explicit gradients",
            ),
            Self::Barrier => ("barrier", MOVE),
            Self::Subgroup => ("subgroup operation", MOVE),
        };
        let cause = if is_recursive { "recursion" } else { "calls that are too many to inline" };
        (
            format!(
                "lowering would leave this {what} in non-uniform control flow, since `{function}` runs within {cause}"
            ),
            help,
        )
    }
}

impl Unit {
    /// Refuses what needs neighbouring threads in step, within the `members` of a group that is lowered: each
    /// thread takes its own way through a stack machine, or through a loop made from recursion.
    pub(crate) fn check_uniformity(
        &self,
        members: impl IntoIterator<Item = usize>,
        recursive: bool,
    ) -> Result<()> {
        for node in marked(&self.graph.reached_from(members)) {
            if let Some((span, collective)) = first_collective(self.function(node).0) {
                let (message, help) = collective.refusal(self.name(node), recursive);
                return Err(self.error(span, message, Some(help)));
            }
        }
        Ok(())
    }
}

fn first_collective(function: &Function) -> Option<(Span, Collective)> {
    let mut found = function.expressions.iter().find_map(|(handle, expression)| {
        let collective = match expression {
            Expression::Derivative { .. } => Collective::Derivative,
            Expression::ImageSample {
                level: SampleLevel::Auto | SampleLevel::Bias(_), gather: None, ..
            } => Collective::ImplicitSample,
            Expression::WorkGroupUniformLoadResult { .. } => Collective::Barrier,
            Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. } => {
                Collective::Subgroup
            }
            _ => return None,
        };
        Some((function.expressions.get_span(handle), collective))
    });
    walk(&function.body, &mut |statement, span| {
        if matches!(statement, Statement::ControlBarrier(_)) {
            found.get_or_insert((span, Collective::Barrier));
        }
    });
    found
}
