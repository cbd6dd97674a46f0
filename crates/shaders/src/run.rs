//! Runs a compute shader on a raywarp device.

use std::str::FromStr;

use naga::{Binding, BuiltIn, GlobalVariable, Handle, ShaderStage, Statement, TypeInner};
use raywarp_compiler::ir::{Access, Builder, Op, Stmt, Value};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Argument, Arguments};
use raywarp_runtime::{Device, Launch, Program, Schedule};

use crate::error::{Error, Result};
use crate::import::{Importer, Item};
use crate::source::with_deep_stack;
use crate::visit::walk;
use crate::{Setting, Shader};

/// The most threads in a workgroup, which is also what GPUs allow.
const MAX_GROUP_SIZE: u32 = 1024;

/// Which invocations run. A shader with barriers or workgroup memory runs whole workgroups, and any other runs
/// exactly these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// This many invocations, in workgroups that lie along x.
    Count(u32),
    /// This many invocations along x, y and z.
    Grid([u32; 3]),
}

/// Reads `1000`, `640x480` or `64x64x64`.
impl FromStr for Threads {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split(['x', 'X']).map(str::parse).collect::<Result<Vec<_>, _>>().as_deref() {
            Ok(&[count]) => Ok(Self::Count(count)),
            Ok(&[x, y]) => Ok(Self::Grid([x, y, 1])),
            Ok(&[x, y, z]) => Ok(Self::Grid([x, y, z])),
            _ => Err(Error::Request("expected a number below 2^32, or a grid such as 640x480".to_owned())),
        }
    }
}

/// How to run a shader.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The invocations.
    pub threads: Threads,
    /// The entry point, if the shader has several for compute.
    pub entry: Option<String>,
    /// The values of uniforms, push constants and overrides.
    pub settings: Vec<Setting>,
}

impl Setup {
    /// This many threads of the only compute entry point.
    pub fn new(threads: u32) -> Self {
        Self { threads: Threads::Count(threads), entry: None, settings: Vec::new() }
    }
}

/// A compute shader together with its inputs.
#[derive(Debug)]
pub struct Job<'a> {
    shader: &'a Shader,
    program: Program,
    threads: u32,
    schedule: Schedule,
    used: Vec<Handle<GlobalVariable>>,
    buffers: Vec<(Handle<GlobalVariable>, Buffer<u32>)>,
}

impl Shader {
    /// Compiles the shader for these inputs. Each buffer comes with its variable's name, its binding in group 0,
    /// or `GROUP:BINDING`.
    pub fn bind(&self, setup: &Setup, buffers: Vec<(String, Buffer<u32>)>) -> Result<Job<'_>> {
        if self.format.is_some() {
            // The shader was valid only with `VULKAN` defined. Reading it again for a run gives the error.
            self.reread(crate::glsl::Target::default())?;
        }
        let entry = self.entry_point(setup.entry.as_deref(), Some(ShaderStage::Compute))?;
        let node = self.graph.entry_points().start + entry;
        let used = self.used_globals(node);
        let named = buffers.into_iter().map(|(name, buffer)| Ok((self.buffer_named(&name, &used)?, buffer)));
        let buffers = named.collect::<Result<Vec<_>>>()?;

        let (program, threads) = with_deep_stack(|| {
            let entry = &self.module().entry_points[entry];
            let (mut importer, thread) = Importer::new(self, None, &entry.name);
            let uniform_settings = importer.set_overrides(&setup.settings)?;
            importer.bind_buffers(&buffers)?;
            importer.bind_uniforms(&uniform_settings)?;
            let grid = Grid::new(&mut importer, entry, setup.threads, thread)?;
            let shares = importer.bind_variables(&used, grid.local_index, grid.size)?;
            let workgroup_size = (shares || self.has_barrier(node)).then_some(grid.size);
            let threads = grid.launch(&mut importer.code, setup.threads, workgroup_size.is_some())?;
            let arguments =
                entry.function.arguments.iter().map(|argument| grid.argument(&importer, argument));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            importer.call(node, &arguments)?;
            Ok((Program::new(importer.finish(workgroup_size)?)?, threads))
        })?;
        Ok(Job { shader: self, program, threads, schedule: Schedule::Auto, used, buffers })
    }

    fn has_barrier(&self, node: usize) -> bool {
        let (reached, mut found) = (self.graph.reached_from([node]), false);
        for node in (0..reached.len()).filter(|&node| reached[node]) {
            walk(&self.function(node).0.body, &mut |statement, _| {
                found |= matches!(statement, Statement::ControlBarrier(_));
            });
        }
        found
    }
}

impl Job<'_> {
    /// The threads that a run launches, which is what its progress counts.
    pub fn threads(&self) -> u32 {
        self.threads
    }

    /// Sets how a GPU runs the shader, if that calls `regroup`.
    pub fn set_schedule(&mut self, schedule: Schedule) {
        self.schedule = schedule;
    }

    /// Compiles for `device` and uploads the buffers, so that [`Self::run`] only computes.
    pub fn prepare(&mut self, device: &Device) -> Result<()> {
        self.launch(device, Launch::new(0).schedule(self.schedule))
    }

    /// Runs every thread, and waits for them. The CPU interprets the shader.
    pub fn run(&mut self, device: &Device) -> Result<()> {
        self.run_with(device, |launch| launch)
    }

    /// Like [`Self::run`], after `adjust` has given the launch a progress callback or another stack limit.
    pub fn run_with<'l>(
        &mut self,
        device: &Device,
        adjust: impl FnOnce(Launch<'l>) -> Launch<'l>,
    ) -> Result<()> {
        self.launch(device, adjust(Launch::new(self.threads).schedule(self.schedule)))
    }

    /// The position, among those given to [`Shader::bind`], of the buffer with this name or binding.
    pub fn position(&self, name: &str) -> Result<usize> {
        let global = self.shader.buffer_named(name, &self.used)?;
        let position = self.buffers.iter().position(|(given, _)| *given == global);
        position.ok_or_else(|| Error::Request(format!("no buffer was given for `{name}`")))
    }

    /// The words of the buffer with this name or binding.
    pub fn buffer(&self, name: &str) -> Result<&[u32]> {
        Ok(self.buffers[self.position(name)?].1.read().map_err(raywarp_runtime::Error::from)?)
    }

    /// The buffers, in the order in which they were given.
    pub fn into_buffers(self) -> Vec<Buffer<u32>> {
        self.buffers.into_iter().map(|(_, buffer)| buffer).collect()
    }

    fn launch(&mut self, device: &Device, launch: Launch) -> Result<()> {
        let memories = self.buffers.iter_mut().zip(&self.program.module().memories);
        let buffers = memories.map(|((_, buffer), memory)| match memory.kind.access() {
            Some(Access::Read) => Argument::Read(buffer),
            _ => Argument::Cells(buffer),
        });
        let arguments = Arguments { buffers: buffers.collect(), ..Arguments::default() };
        let outcome = device.launch_program(launch, &self.program, arguments).and_then(|()| device.finish());
        outcome.map_err(|error| match error {
            raywarp_runtime::Error::Panic { site, .. }
            | raywarp_runtime::Error::StackOverflow { site, .. } => {
                self.shader.source.error(self.shader.source.span_of(&site), site.message)
            }
            other => other.into(),
        })
    }
}

/// Where a thread lies among the workgroups.
struct Grid {
    /// The threads in a workgroup.
    size: u32,
    extent: [u32; 3],
    groups: [u32; 3],
    local_index: Value,
    local: [Value; 3],
    group: [Value; 3],
    global: [Value; 3],
}

impl Grid {
    fn new(
        importer: &mut Importer,
        entry: &naga::EntryPoint,
        threads: Threads,
        thread: Value,
    ) -> Result<Self> {
        let mut extent = entry.workgroup_size;
        for (length, overridden) in extent.iter_mut().zip(entry.workgroup_size_overrides.unwrap_or_default())
        {
            if let Some(expression) = overridden {
                *length = importer.global_value(expression)?[0].constant().unwrap_or(0);
            }
        }
        let size = extent.into_iter().fold(1, u32::saturating_mul);
        if !(1..=MAX_GROUP_SIZE).contains(&size) {
            return Err(Error::Request(format!(
                "a workgroup must have 1 to {MAX_GROUP_SIZE} threads, not {extent:?}"
            )));
        }
        let groups = match threads {
            Threads::Count(count) => [count.div_ceil(size), 1, 1],
            Threads::Grid(counts) => [0, 1, 2].map(|axis| counts[axis].div_ceil(extent[axis])),
        };

        let code = &mut importer.code;
        let [local_index, index] = [Op::Rem, Op::Div].map(|op| code.op(op, &[thread, Value::u32(size)]));
        let (local, group) = (coordinates(code, local_index, extent), coordinates(code, index, groups));
        let mut global = [0, 1, 2].map(|axis| {
            let corner = code.op(Op::Mul, &[group[axis], Value::u32(extent[axis])]);
            code.op(Op::Add, &[corner, local[axis]])
        });
        if [extent, groups].iter().all(|counts| counts[1..] == [1, 1]) {
            global[0] = thread;
        }
        Ok(Self { size, extent, groups, local_index, local, group, global })
    }

    /// The threads to launch. Unless workgroups must be `whole`, the threads outside a grid return at once.
    fn launch(&self, code: &mut Builder, threads: Threads, whole: bool) -> Result<u32> {
        match threads {
            _ if whole => {}
            Threads::Count(count) => return Ok(count),
            Threads::Grid(counts) => {
                for (global, count) in self.global.into_iter().zip(counts) {
                    let condition = code.op(Op::Lt, &[global, Value::u32(count)]);
                    code.block.push(Stmt::If {
                        condition,
                        then: Vec::new(),
                        otherwise: vec![Stmt::Return(Vec::new())],
                    });
                }
            }
        }
        let all = self.groups.into_iter().try_fold(self.size, u32::checked_mul);
        all.ok_or_else(|| Error::Request("in whole workgroups, that is 2^32 threads or more".to_owned()))
    }

    fn argument(&self, importer: &Importer, argument: &naga::FunctionArgument) -> Result<Item> {
        let bindings = match &importer.shader.module().types[argument.ty].inner {
            TypeInner::Struct { members, .. } => members.iter().map(|member| &member.binding).collect(),
            _ => vec![&argument.binding],
        };
        let mut value = Vec::new();
        for binding in bindings {
            match binding {
                Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId)) => value.extend(self.global),
                Some(Binding::BuiltIn(BuiltIn::LocalInvocationId)) => value.extend(self.local),
                Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)) => value.push(self.local_index),
                Some(Binding::BuiltIn(BuiltIn::WorkGroupId)) => value.extend(self.group),
                Some(Binding::BuiltIn(BuiltIn::WorkGroupSize)) => value.extend(self.extent.map(Value::u32)),
                Some(Binding::BuiltIn(BuiltIn::NumWorkGroups)) => value.extend(self.groups.map(Value::u32)),
                _ => {
                    let name = argument.name.as_deref().unwrap_or_default();
                    return Err(Error::Request(format!(
                        "`{name}` needs subgroups, which a shader that raywarp runs lacks"
                    )));
                }
            }
        }
        Ok(Item::Value(value.into()))
    }
}

/// The place of the `index`th cell in a box, with x running fastest.
fn coordinates(code: &mut Builder, mut index: Value, counts: [u32; 3]) -> [Value; 3] {
    [0, 1, 2].map(|axis| {
        if counts[axis + 1..].iter().all(|&count| count == 1) {
            return std::mem::replace(&mut index, Value::u32(0));
        }
        let [here, rest] = [Op::Rem, Op::Div].map(|op| code.op(op, &[index, Value::u32(counts[axis])]));
        index = rest;
        here
    })
}
