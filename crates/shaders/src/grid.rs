//! Makes a kernel of a compute entry point: the IR numbers its threads in a row, and a shader in three dimensions.

use naga::{Binding, BuiltIn, Statement, TypeInner};
use raywarp_compiler::ir::{Builder, Op, Stmt, Value};

use crate::error::{Error, Result};
use crate::graph::marked;
use crate::import::{Importer, Item};
use crate::visit::walk;

/// The most threads in a workgroup, which is also what GPUs allow.
const MAX_GROUP_SIZE: u32 = 1024;

/// Where a thread lies among the workgroups.
pub(crate) struct Grid {
    /// The threads of a workgroup along each axis, and the workgroups.
    extent: [u32; 3],
    groups: [Value; 3],
    local_index: Value,
    local: [Value; 3],
    group: [Value; 3],
    global: [Value; 3],
}

impl Grid {
    pub fn new(code: &mut Builder, extent: [u32; 3], groups: [Value; 3], thread: Value) -> Self {
        let (size, sides) = (Value::u32(extent.iter().product()), extent.map(Value::u32));
        let [local_index, index] = [Op::Rem, Op::Div].map(|op| code.op(op, &[thread, size]));
        let (local, group) = (coordinates(code, local_index, sides), coordinates(code, index, groups));
        let mut global = [0, 1, 2].map(|axis| {
            let corner = code.op(Op::Mul, &[group[axis], sides[axis]]);
            code.op(Op::Add, &[corner, local[axis]])
        });
        if [sides, groups].iter().all(|counts| counts[1..] == [Value::u32(1); 2]) {
            global[0] = thread;
        }
        Self { extent, groups, local_index, local, group, global }
    }

    /// The threads in a workgroup.
    pub fn size(&self) -> u32 {
        self.extent.iter().product()
    }

    /// Makes the threads outside a box of these `counts` return.
    pub fn return_outside(&self, code: &mut Builder, counts: [u32; 3]) {
        for (global, count) in self.global.into_iter().zip(counts) {
            let condition = code.op(Op::Lt, &[global, Value::u32(count)]);
            code.block.push(Stmt::If {
                condition,
                then: Vec::new(),
                otherwise: vec![Stmt::Return(Vec::new())],
            });
        }
    }

    fn built_in(&self, built_in: BuiltIn) -> Option<Vec<Value>> {
        Some(match built_in {
            BuiltIn::GlobalInvocationId => self.global.into(),
            BuiltIn::LocalInvocationId => self.local.into(),
            BuiltIn::LocalInvocationIndex => vec![self.local_index],
            BuiltIn::WorkGroupId => self.group.into(),
            BuiltIn::WorkGroupSize => self.extent.map(Value::u32).into(),
            BuiltIn::NumWorkGroups => self.groups.into(),
            _ => return None,
        })
    }
}

impl Importer<'_> {
    /// The threads along each axis of a workgroup, for the entry point at this position.
    pub(crate) fn workgroup_extent(&mut self, entry: usize) -> Result<[u32; 3]> {
        let entry = &self.shader.module().entry_points[entry];
        let mut extent = entry.workgroup_size;
        for (length, overridden) in extent.iter_mut().zip(entry.workgroup_size_overrides.unwrap_or_default())
        {
            if let Some(expression) = overridden {
                *length = self.global_constant(expression)?.unwrap_or(0);
            }
        }
        match extent.into_iter().fold(1, u32::saturating_mul) {
            1..=MAX_GROUP_SIZE => Ok(extent),
            _ => Err(Error::Request(format!(
                "a workgroup must have 1 to {MAX_GROUP_SIZE} threads, not {extent:?}"
            ))),
        }
    }

    /// Initialises the variables of an entry point. Returns the size of a workgroup, if its threads work together.
    pub(crate) fn start_thread(&mut self, entry: usize, grid: &Grid) -> Result<Option<u32>> {
        let (shader, node) = (self.shader, self.shader.graph.entry_points().start + entry);
        let mut is_joint = self.bind_variables(&shader.used_globals(node), grid.local_index, grid.size())?;
        for node in marked(&shader.graph.reached_from([node])) {
            walk(&shader.function(node).0.body, &mut |statement, _| {
                is_joint |= matches!(statement, Statement::ControlBarrier(_));
            });
        }
        Ok(is_joint.then_some(grid.size()))
    }

    pub(crate) fn call_entry_point(&mut self, entry: usize, grid: &Grid) -> Result<()> {
        let (module, mut arguments) = (self.shader.module(), Vec::new());
        for argument in &module.entry_points[entry].function.arguments {
            let bindings = match &module.types[argument.ty].inner {
                TypeInner::Struct { members, .. } => members.iter().map(|member| &member.binding).collect(),
                _ => vec![&argument.binding],
            };
            let values = bindings.into_iter().map(|binding| match binding {
                Some(Binding::BuiltIn(built_in)) => grid.built_in(*built_in),
                _ => None,
            });
            let name = argument.name.as_deref().unwrap_or_default();
            let refused = || Error::Request(self.mode.refusal(&format!("`{name}` needs subgroups, which")).0);
            arguments
                .push(Item::Value(values.collect::<Option<Vec<_>>>().ok_or_else(refused)?.concat().into()));
        }
        self.call(self.shader.graph.entry_points().start + entry, &arguments).map(drop)
    }
}

/// The place of the `index`th cell in a box, with x running fastest.
fn coordinates(code: &mut Builder, mut index: Value, counts: [Value; 3]) -> [Value; 3] {
    [0, 1, 2].map(|axis| {
        if counts[axis + 1..].iter().all(|&count| count == Value::u32(1)) {
            return std::mem::replace(&mut index, Value::u32(0));
        }
        let [here, rest] = [Op::Rem, Op::Div].map(|op| code.op(op, &[index, counts[axis]]));
        index = rest;
        here
    })
}
