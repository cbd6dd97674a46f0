//! Runs a compute shader on a raywarp device.

use std::str::FromStr;
use std::sync::Arc;

use naga::{GlobalVariable, Handle, ShaderStage};
use raywarp_compiler::ir::{Access, Value};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Argument, Arguments};
use raywarp_runtime::{Device, Launch, Program, Schedule};

use crate::Setting;
use crate::bind::Input;
use crate::error::{Error, Result};
use crate::grid::Grid;
use crate::import::{Importer, Mode};
use crate::npy::Layout;
use crate::unit::Unit;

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
    /// The values of uniforms, push constants and overrides, and how textures are sampled.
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
pub struct Job {
    shader: Arc<Unit>,
    program: Program,
    threads: u32,
    schedule: Schedule,
    used: Vec<Handle<GlobalVariable>>,
    inputs: Vec<Input>,
}

impl Job {
    pub(crate) fn new(
        shader: Arc<Unit>,
        setup: &Setup,
        arrays: Vec<(String, Layout, Buffer<u32>)>,
    ) -> Result<Self> {
        let entry = shader.entry_point(setup.entry.as_deref(), Some(ShaderStage::Compute))?;
        let used = shader.used_globals(shader.graph.entry_points().start + entry);
        let input = |(name, layout, words): (String, _, _)| {
            Ok(Input { global: shader.buffer_named(&name, &used)?, layout, words })
        };
        let mut inputs = arrays.into_iter().map(input).collect::<Result<Vec<_>>>()?;

        let (mut importer, thread) =
            Importer::new(&shader, Mode::Run, &shader.module().entry_points[entry].name);
        let mut settings = importer.set_overrides(&setup.settings)?;
        importer.bind_inputs(&mut inputs, &mut settings)?;
        importer.bind_uniforms(&settings)?;
        let extent = importer.workgroup_extent(entry)?;
        let groups = match setup.threads {
            Threads::Count(count) => [count.div_ceil(extent.iter().product()), 1, 1],
            Threads::Grid(counts) => [0, 1, 2].map(|axis| counts[axis].div_ceil(extent[axis])),
        };
        let grid = Grid::new(&mut importer.code, extent, groups.map(Value::u32), thread);
        let workgroup_size = importer.start_thread(entry, &grid)?;
        let mut threads = groups.into_iter().try_fold(grid.size(), u32::checked_mul);
        match setup.threads {
            _ if workgroup_size.is_some() => {}
            Threads::Count(count) => threads = Some(count),
            Threads::Grid(counts) => grid.return_outside(&mut importer.code, counts),
        }
        let threads = threads
            .ok_or_else(|| Error::Request("in whole workgroups, that is 2^32 threads or more".to_owned()))?;
        importer.call_entry_point(entry, &grid)?;
        let program = Program::new(importer.finish(workgroup_size)?)?;
        drop(importer);
        Ok(Self { shader, program, threads, schedule: Schedule::Auto, used, inputs })
    }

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

    /// Runs every thread, and waits for them.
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

    /// The position, among those given to [`crate::Shader::bind`], of the buffer with this name or binding.
    pub fn position(&self, name: &str) -> Result<usize> {
        let global = self.shader.buffer_named(name, &self.used)?;
        let position = self.inputs.iter().position(|input| input.global == global);
        position.ok_or_else(|| Error::Request(format!("no buffer was given for `{name}`")))
    }

    /// The words of the buffer with this name or binding.
    pub fn buffer(&self, name: &str) -> Result<&[u32]> {
        Ok(self.inputs[self.position(name)?].words.read().map_err(raywarp_runtime::Error::from)?)
    }

    /// The type and shape of the buffer or image with this name or binding.
    pub fn layout(&self, name: &str) -> Result<&Layout> {
        Ok(&self.inputs[self.position(name)?].layout)
    }

    /// The buffers, in the order in which they were given.
    pub fn into_buffers(self) -> Vec<Buffer<u32>> {
        self.inputs.into_iter().map(|input| input.words).collect()
    }

    fn launch(&mut self, device: &Device, launch: Launch) -> Result<()> {
        let memories =
            self.inputs.iter_mut().map(|input| &mut input.words).zip(&self.program.module().memories);
        let buffers = memories.map(|(buffer, memory)| match memory.kind.access() {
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
