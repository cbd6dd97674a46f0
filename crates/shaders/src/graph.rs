//! A shader's call graph, and the functions that a GPU cannot take as they are.

use naga::{Expression, Function, Handle, SampleLevel, Span, Statement};
use raywarp_compiler::passes::call_groups;

use crate::Shader;
use crate::error::Result;
use crate::shader::Parsed;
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
        let (mut reached, mut pending) = (vec![false; self.callees.len()], Vec::from_iter(roots));
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                pending.extend(&self.callees[node]);
            }
        }
        reached
    }
}

impl Shader {
    /// Refuses what needs neighbouring threads in step, within the `members` of a group that is lowered: each
    /// thread takes its own way through a stack machine, or through a loop made from recursion.
    pub(crate) fn check_uniformity(
        &self,
        members: impl IntoIterator<Item = usize>,
        recursive: bool,
    ) -> Result<()> {
        let inside = self.graph.reached_from(members);
        let cause = if recursive { "recursion" } else { "calls that are too many to inline" };
        for node in (0..inside.len()).filter(|&node| inside[node]) {
            if let Some((span, what, help)) = needs_uniformity(self.function(node).0) {
                let message = format!(
                    "lowering would leave this {what} in non-uniform control flow, since `{}` runs within {cause}",
                    self.name(node)
                );
                return Err(self.error(span, message, Some(help)));
            }
        }
        Ok(())
    }
}

/// The place of something that only works in uniform control flow, its name, and a way out.
fn needs_uniformity(function: &Function) -> Option<(Span, &'static str, &'static str)> {
    const MOVE: &str = "move it before or after the outermost such call";
    let mut found = function.expressions.iter().find_map(|(handle, expression)| {
        let (what, help) = match expression {
            Expression::Derivative { .. } => ("derivative", "take it beforehand, and pass it as an argument"),
            Expression::ImageSample {
                level: SampleLevel::Auto | SampleLevel::Bias(_), gather: None, ..
            } => (
                "texture sample's implicit derivative",
                "sample with an explicit level or explicit gradients",
            ),
            Expression::WorkGroupUniformLoadResult { .. } => ("barrier", MOVE),
            Expression::SubgroupBallotResult | Expression::SubgroupOperationResult { .. } => {
                ("subgroup operation", MOVE)
            }
            _ => return None,
        };
        Some((function.expressions.get_span(handle), what, help))
    });
    walk(&function.body, &mut |statement, span| {
        if matches!(statement, Statement::ControlBarrier(_)) {
            found.get_or_insert((span, "barrier", MOVE));
        }
    });
    found
}
