//! Puts a launch's buffers in a bind group, as planned.

use std::sync::Arc;

use raywarp_compiler::ir::{Access, Module};
use raywarp_compiler::shader::{Dispatch, Layout};

use super::Gpu;
use super::accelerator::Structure;
use super::allocation::Allocation;
use super::context::Context;
use super::kernel::Pipeline;
use super::plan::Plan;
use super::texture::BoundImage;
use crate::Error;

/// A memory's place in a pack.
struct Packed {
    own: wgpu::Buffer,
    pack: wgpu::Buffer,
    offset: u64,
    written: bool,
}

/// What a launch binds besides buffers.
pub(super) struct Handles {
    pub structures: Vec<Arc<Structure>>,
    pub images: Vec<BoundImage>,
}

/// Everything that a launch's dispatches share.
pub(super) struct Bound {
    pub pipeline: Arc<Pipeline>,
    pub group: wgpu::BindGroup,
    /// The words of the uniform binding. Each dispatch fills in the first.
    pub uniforms: Vec<u32>,
    /// The textures, in the order of the module's.
    pub images: Vec<BoundImage>,
    packed: Vec<Packed>,
    /// The packs, which are held so that their bytes are counted.
    _packs: Vec<Allocation>,
}

impl Bound {
    /// Binds a launch's buffers. `copies` has one for each memory in the plan, at that memory's index.
    pub fn new(
        gpu: &Arc<Gpu>,
        module: &Module,
        plan: &Plan,
        pipeline: Arc<Pipeline>,
        copies: &[Option<Arc<Allocation>>],
        Handles { structures, images }: Handles,
        arguments: &[u32],
    ) -> Result<Self, Error> {
        let mut uniforms = vec![0; Layout::uniform_words(module)];
        uniforms[Dispatch::WORDS..][..arguments.len()].copy_from_slice(arguments);

        let (mut packed, mut packs) = (Vec::new(), Vec::new());
        for group in plan.groups.iter().filter(|group| group.memories.len() > 1) {
            let (pack, mut offset) = (Allocation::new(gpu, group.words, 1)?, 0);
            for (memory, copy) in
                group.memories.iter().filter_map(|&memory| Some((memory, copies[memory].as_ref()?)))
            {
                uniforms[Layout::start_word(module, memory)] = (offset / 4) as u32 / group.binding.width;
                let written = module.memories[memory].kind.access() != Some(Access::Read);
                packed.push(Packed {
                    own: copy.pages[0].clone(),
                    pack: pack.pages[0].clone(),
                    offset,
                    written,
                });
                offset += copy.pages[0].size();
            }
            packs.push(pack);
        }

        let context = &gpu.context;
        if !packed.is_empty() {
            context.submit(|encoder| {
                for Packed { own, pack, offset, .. } in &packed {
                    encoder.copy_buffer_to_buffer(own, 0, pack, *offset, own.size());
                }
            })?;
        }
        let mut unbound_packs = packs.iter();
        let groups = plan.groups.iter().filter_map(|group| match group.memories[..] {
            [memory] => copies[memory].as_deref(),
            _ => unbound_packs.next(),
        });
        let of_images = images.iter().flat_map(|BoundImage { view, sampler, .. }| {
            [wgpu::BindingResource::TextureView(view)]
                .into_iter()
                .chain(sampler.iter().map(wgpu::BindingResource::Sampler))
        });
        let resources = [&pipeline.uniforms, &pipeline.status]
            .map(wgpu::Buffer::as_entire_binding)
            .into_iter()
            .chain(groups.flat_map(Allocation::bindings).map(wgpu::BindingResource::Buffer))
            .chain(structures.iter().map(|structure| structure.top.as_binding()))
            .chain(of_images);
        let entries =
            resources.zip(0..).map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource });
        let descriptor = wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.bindings,
            entries: &Vec::from_iter(entries),
        };
        let group = context.guard(|| context.device.create_bind_group(&descriptor))?;
        Ok(Self { pipeline, group, uniforms, images, packed, _packs: packs })
    }

    /// Starts a submission: sends the uniforms, and clears the status. Hold the queue's lock until it is submitted.
    pub fn begin(&self, context: &Context, encoder: &mut wgpu::CommandEncoder) {
        context.queue.write_buffer(&self.pipeline.uniforms, 0, bytemuck::cast_slice(&self.uniforms));
        encoder.clear_buffer(&self.pipeline.status, 0, None);
    }

    /// Sets the pipeline and the bind group for the next dispatch of `pass`.
    pub fn set(&self, pass: &mut wgpu::ComputePass) {
        pass.set_pipeline(&self.pipeline.compute);
        pass.set_bind_group(0, &self.group, &[]);
    }

    /// Copies what the launch wrote in packs back to the buffers, after its last dispatch.
    pub fn unpack(&self, context: &Context) -> Result<(), Error> {
        if self.packed.iter().any(|packed| packed.written) {
            context.submit(|encoder| {
                for Packed { own, pack, offset, .. } in self.packed.iter().filter(|packed| packed.written) {
                    encoder.copy_buffer_to_buffer(pack, *offset, own, 0, own.size());
                }
            })?;
        }
        Ok(())
    }
}
