//! One launch on a GPU, from its arguments to its last submission.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use raywarp_compiler::ir::Access;
use raywarp_compiler::passes::Target;
use raywarp_kernel::host::{Arguments, Storage};

use super::accelerator::Structure;
use super::allocation::Allocation;
use super::bind::{Bound, Handles};
use super::plan::Plan;
use super::queue::Ticket;
use super::slices::Slices;
use super::suspended::{Spare, State, Suspended};
use super::texture::Image;
use super::{Gpu, Kernel};
use crate::launch::Whole;
use crate::{Error, Launch, Program, lock, mirror, persistent};

/// The most submissions in flight: one running, one ready to follow it, and one to cover a late host.
const DEPTH: usize = 3;

/// The device's copy of each memory that the shader uses.
type Copies = Vec<Option<Arc<Allocation>>>;

/// naga and drivers recurse over the shader, so a thread that compiles gets this many bytes of stack.
pub(crate) const COMPILER_STACK: usize = 16 << 20;

/// Runs `compile` in a thread with such a stack, and `meanwhile` in this one.
pub(crate) fn compile_aside<T: Send, U>(
    kernel: &str,
    compile: impl FnOnce() -> Result<T, Error> + Send,
    meanwhile: impl FnOnce() -> U,
) -> (Result<T, Error>, U) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("raywarp compile".into()).stack_size(COMPILER_STACK);
        let (compiling, other) = (thread.spawn_scoped(scope, compile), meanwhile());
        let crashed = |_| Err(Error::compile(format!("the shader compiler crashed on `{kernel}`")));
        (compiling.map_err(Error::compile).and_then(|thread| thread.join().unwrap_or_else(crashed)), other)
    })
}

/// A kernel that is compiled and bound.
pub(super) struct Ready {
    kernel: Arc<Kernel>,
    pub bound: Bound,
    pub ticket: Arc<Ticket>,
    copies: Copies,
    state: Option<State>,
}

impl Ready {
    /// Drops the other devices' copies of the buffers that it is about to write.
    pub fn claim(&self, arguments: &mut Arguments, device: u64) {
        for (argument, _) in arguments.buffers.iter_mut().zip(&self.copies).filter(|(_, copy)| copy.is_some())
        {
            mirror::claim(argument, device);
        }
        for (texture, _) in &self.kernel.textures {
            mirror::claim(&mut arguments.buffers[texture.index()], device);
        }
    }
}

impl Gpu {
    /// Launches `program`, which the arguments must fit.
    pub fn launch(
        self: &Arc<Self>,
        launch: &mut Launch,
        program: &Program,
        mut arguments: Arguments,
        spare: &Spare,
    ) -> Result<(), Error> {
        let (context, ready) = (&self.context, self.ready(launch, program, &arguments, spare)?);
        if launch.threads == 0 {
            ready.state.into_iter().for_each(|state| spare.keep(state));
            return Ok(());
        }
        ready.claim(&mut arguments, self.id);
        let Ready { kernel, mut bound, ticket, copies, state } = ready;
        let new_data = copies.iter().flatten().filter(|copy| copy.take_new_data()).count() > 0;
        lock(&kernel.pace).begin(launch.cost, &arguments.uniforms, new_data);
        let outcome = match (state, &kernel.suspension) {
            (Some(mut state), Some(suspension)) => {
                let (kernel, arguments, ticket, bound) = (&*kernel, &arguments, &ticket, &mut bound);
                let mut host = Suspended { gpu: self, kernel, arguments, ticket, bound, state: &mut state };
                let size = ticket.workgroup_size as u32;
                persistent::run(&mut host, launch, suspension, size, context.room, &kernel.gauge)
                    .map(|()| spare.keep(state))
            }
            _ => self.submit_all(launch, &ticket, &mut bound),
        };
        outcome.and(bound.unpack(context))
    }

    /// Compiles the pipeline for a launch whose first buffers have these `words`, and whose other buffers are small.
    pub fn compile(&self, target: Target, program: &Program, words: &[u64]) -> Result<(), Error> {
        let (kernel, workgroup_size) = (self.kernel(target, program)?, target.workgroup_size);
        let words = |memory: usize| {
            words.get(memory).copied().unwrap_or_else(|| mirror::words(&kernel.constants[memory]))
        };
        let plan = self.plan(&kernel, words, |_| false, workgroup_size)?;
        kernel.pipeline(&self.context, program.name(), &plan.layout).map(drop)
    }

    /// What `launch` lets the kernel assume.
    pub fn target(&self, launch: &Launch, program: &Program) -> Target {
        let workgroup_size = launch.workgroup_size.min(self.context.largest_workgroup);
        Target {
            workgroup_size: program.module().workgroup_size.unwrap_or(workgroup_size),
            workgroup_words: self.context.workgroup_words,
            short_threads: launch.short_threads || launch.whole.is_some(),
            has_votes: self.has_subgroups(),
        }
    }

    fn kernel(&self, target: Target, program: &Program) -> Result<Arc<Kernel>, Error> {
        program.kernels.get_or_make(&(self.id, target), || Kernel::new(&self.context, program, target))
    }

    pub(super) fn ready(
        self: &Arc<Self>,
        launch: &Launch,
        program: &Program,
        arguments: &Arguments,
        spare: &Spare,
    ) -> Result<Ready, Error> {
        let target = self.target(launch, program);
        let (kernel, workgroup_size) = (self.kernel(target, program)?, target.workgroup_size);
        let state = kernel.suspension.as_ref().map(|_| spare.take(self)).transpose()?;
        let (mut bound, copies) =
            self.bind(program.name(), &kernel, arguments, state.as_ref(), workgroup_size)?;

        let memories = &kernel.shader.module().memories;
        let used = || {
            let buffers =
                copies.iter().enumerate().filter_map(|(memory, copy)| Some((&copy.as_ref()?.taint, memory)));
            let textures = bound.images.iter().zip(&kernel.textures);
            buffers.chain(textures.map(|(bound, (texture, _))| (&bound.image.taint, texture.index())))
        };
        let written = used().filter(|&(_, memory)| memories[memory].kind.access() != Some(Access::Read));
        used().try_for_each(|(taint, _)| taint.report())?;
        let ticket = Arc::new(Ticket {
            kernel: program.name().to_owned(),
            shader: kernel.shader.clone(),
            pace: launch.whole.as_ref().map_or(&kernel.pace, |whole| &whole.pacer.0).clone(),
            workgroup_size: workgroup_size.into(),
            inputs: used().map(|(taint, _)| taint.clone()).collect(),
            outputs: written.map(|(taint, _)| taint.clone()).collect(),
            own: Default::default(),
            finished: Default::default(),
            nanoseconds: Default::default(),
        });
        self.warm_up(&ticket, &mut bound)?;
        Ok(Ready { kernel, bound, ticket, copies, state })
    }

    fn plan(
        &self,
        kernel: &Kernel,
        words: impl Fn(usize) -> u64,
        is_borrowed: impl Fn(usize) -> bool,
        workgroup_size: u32,
    ) -> Result<Plan, Error> {
        let (context, memories) = (&self.context, &kernel.shader.module().memories);
        let alone = |memory: usize| {
            let is_written = memories[memory].kind.access() != Some(Access::Read);
            kernel.is_interleaved && is_written
                || is_borrowed(memory)
                || kernel.suspension.as_ref().is_some_and(|suspension| suspension.state.index() == memory)
        };
        Plan::new(context, &kernel.shader, words, alone, workgroup_size)
            .ok_or_else(|| Error::TooLarge { device: context.info.name.clone() })
    }

    /// Compiles and uploads whatever is missing, and binds the buffers.
    pub(super) fn bind(
        self: &Arc<Self>,
        name: &str,
        kernel: &Kernel,
        arguments: &Arguments,
        state: Option<&State>,
        workgroup_size: u32,
    ) -> Result<(Bound, Copies), Error> {
        let (context, module) = (&self.context, kernel.shader.module());
        let storage = |memory: usize| -> &dyn Storage {
            arguments.buffers.get(memory).map_or(&kernel.constants[memory], |argument| argument.storage())
        };
        let state_memory = kernel.suspension.as_ref().map(|suspension| suspension.state.index());
        let state_at = |memory| state.filter(|_| Some(memory) == state_memory).map(|state| &state.words);
        let words =
            |memory| state_at(memory).map_or_else(|| mirror::words(storage(memory)), |state| state.len());
        let is_borrowed = |memory| {
            mirror::existing(storage(memory), self.id).is_some_and(|copy: Arc<Allocation>| copy.is_borrowed)
        };
        let plan = self.plan(kernel, words, is_borrowed, workgroup_size)?;

        let upload = || -> Result<Copies, Error> {
            let copy = |memory| {
                let copy =
                    || state_at(memory).cloned().map_or_else(|| Allocation::of(self, storage(memory)), Ok);
                kernel.shader.binding(memory).map(|_| copy()).transpose()
            };
            (0..module.memories.len()).map(copy).collect()
        };
        let (pipeline, copies) = match kernel.pipelines.get(&plan.layout) {
            Some(pipeline) => (Ok(pipeline), upload()),
            None => compile_aside(name, || kernel.pipeline(context, name, &plan.layout), upload),
        };
        let (pipeline, copies) = (pipeline?, copies?);
        let structures =
            kernel.accelerators.iter().map(|memory| Structure::of(self, name, storage(memory.index())));
        let images = kernel
            .textures
            .iter()
            .map(|&(memory, kind)| Image::bind(self, name, storage(memory.index()), kind));
        let handles = Handles {
            structures: structures.collect::<Result<_, _>>()?,
            images: images.collect::<Result<_, _>>()?,
        };
        Ok((Bound::new(self, module, &plan, pipeline, &copies, handles, &arguments.uniforms)?, copies))
    }

    /// Dispatches no threads, so that what a driver does at a pipeline's first use is not taken for run time.
    pub(super) fn warm_up(&self, ticket: &Arc<Ticket>, bound: &mut Bound) -> Result<(), Error> {
        if !bound.pipeline.cold.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        let (context, mut queue) = (&self.context, lock(&self.queue));
        queue.wait_until(context, 0)?;
        context.ledger.compiling(|| {
            queue.submit(context, ticket, bound, Slices::idle(), None)?;
            queue.wait_until(context, 0)
        })
    }

    fn submit_whole(
        &self,
        ticket: &Arc<Ticket>,
        bound: &mut Bound,
        mut slices: Slices,
        &Whole { work, cost, .. }: &Whole,
    ) -> Result<(), Error> {
        let (context, mut queue) = (&self.context, lock(&self.queue));
        queue.wait_until(context, DEPTH - 1)?;
        let pace = lock(&ticket.pace);
        // While the pace holds the work back by far, the next launch is better sized after this one's time.
        let (sample, is_undersized) =
            (pace.sample(work, cost), pace.is_growing() && 2 * work > pace.threads(cost));
        drop(pace);
        while slices.remaining() > 0 {
            queue.submit(context, ticket, bound, slices.take(u64::MAX), Some(sample))?;
        }
        if is_undersized { queue.wait_until(context, 0) } else { Ok(()) }
    }

    fn submit_all(&self, launch: &mut Launch, ticket: &Arc<Ticket>, bound: &mut Bound) -> Result<(), Error> {
        let (context, cost) = (&self.context, launch.cost.unwrap_or(1.0));
        let mut slices =
            Slices::new(launch.threads, ticket.workgroup_size as u32, context.limits.groups_per_axis);
        if let Some(whole) = &launch.whole {
            return self.submit_whole(ticket, bound, slices, whole);
        }
        while slices.remaining() > 0 {
            let mut queue = lock(&self.queue);
            queue.wait_until(context, DEPTH - 1)?;
            // While submissions are far too small, each waits for the measurement of the one before.
            let undersized = || {
                let pace = lock(&ticket.pace);
                pace.is_growing() && pace.threads(cost) < slices.remaining()
            };
            while let Some(fewer) = queue.in_flight().checked_sub(1).filter(|_| undersized()) {
                queue.wait_until(context, fewer)?;
            }
            ticket.own.report()?;

            let pace = lock(&ticket.pace);
            let dispatch = slices.take(pace.threads(cost));
            let sample = pace.sample(u64::from(dispatch.slots) * ticket.workgroup_size, cost);
            drop(pace);
            queue.submit(context, ticket, bound, dispatch, Some(sample))?;
            drop(queue);
            launch.report(ticket.finished.load(Ordering::Relaxed).min(launch.threads.into()) as u32)?;
        }
        Ok(())
    }
}
