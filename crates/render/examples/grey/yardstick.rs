//! Runs a hand-written WGSL shader for the same job, straight through wgpu.
//!
//! Its entry point takes groups of 8 by 8 pixels. Binding 0 holds obvhs's compressed nodes as they lie in
//! memory; binding 1 a corner and two edges for each triangle, as `vec4f`s in the tree's order; and
//! binding 2 gets each pixel's mean radiance and ray count.

use glam::{Vec2, Vec3};
use obvhs::BvhBuildParams;
use obvhs::cwbvh::builder::build_cwbvh_from_tris;
use obvhs::triangle::Triangle;
use raywarp_scene::{Geometry, Scene};
use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{BufferUsages, PollType, ShaderRuntimeChecks};

use crate::kernel::{HEIGHT, TILE, WIDTH};
use crate::{Options, PIXELS, Result};

/// Times the shader on the GPU of this name, over two of obvhs's trees, with wgpu's checks on and off.
pub fn run(source: &str, scene: &Scene, gpu_name: &str, options: &Options) -> Result<()> {
    let gpu = Gpu::open(gpu_name)?;
    let triangles = triangles(scene);
    for (preset, parameters) in
        [("medium", BvhBuildParams::medium_build()), ("slow", BvhBuildParams::slow_build())]
    {
        let tree = build_cwbvh_from_tris(&triangles, parameters, &mut Default::default());
        let ordered = tree.primitive_indices.iter().map(|&index| triangles[index as usize]);
        let edges = Vec::from_iter(
            ordered.map(|t| [t.v0, t.v1 - t.v0, t.v2 - t.v0].map(|v| v.extend(0.0).to_array())),
        );
        let buffers = [
            gpu.upload(bytemuck::cast_slice(&tree.nodes)),
            gpu.upload(bytemuck::cast_slice(&edges)),
            gpu.upload(&vec![0; 8 * PIXELS as usize]),
        ];
        for (state, checks) in
            [("on", ShaderRuntimeChecks::checked()), ("off", ShaderRuntimeChecks::unchecked())]
        {
            let pipeline = gpu.compile(source, checks);
            let seconds = options.time(|| gpu.dispatch(&pipeline, &buffers))?;
            options.report(
                &format!("yardstick, {preset} tree, checks {state}"),
                seconds,
                &gpu.download(&buffers[2])?,
            );
        }
    }
    Ok(())
}

fn triangles(scene: &Scene) -> Vec<Triangle> {
    let mut triangles = Vec::new();
    for shape in &scene.shapes {
        let Geometry::Mesh(id) = shape.geometry else {
            eprintln!("the yardstick leaves out a {:?}", shape.geometry);
            continue;
        };
        let place =
            |index: u32| -> Vec3 { shape.to_world.transform_point3(scene[id].positions[index as usize]) };
        triangles.extend(scene[id].triangles.iter().map(|corners| {
            let [v0, v1, v2] = corners.map(|index| place(index).into());
            Triangle { v0, v1, v2 }
        }));
    }
    triangles
}

struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    fn open(name: &str) -> Result<Self> {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.flags = wgpu::InstanceFlags::empty();
        let instance = wgpu::Instance::new(descriptor.with_env());
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
        let adapter = adapters.iter().find(|adapter| name.contains(&adapter.get_info().name));
        let adapter = adapter.ok_or("a yardstick needs a GPU as the device")?;
        let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
        Ok(Self { device, queue })
    }

    fn upload(&self, contents: &[u8]) -> wgpu::Buffer {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        self.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
    }

    fn compile(&self, source: &str, checks: ShaderRuntimeChecks) -> wgpu::ComputePipeline {
        let source =
            wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) };
        // SAFETY: whoever names a yardstick vouches for its indices and loops, as the option's help says.
        let module = unsafe { self.device.create_shader_module_trusted(source, checks) };
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: Default::default(),
            cache: None,
        })
    }

    fn dispatch(&self, pipeline: &wgpu::ComputePipeline, buffers: &[wgpu::Buffer]) -> Result<()> {
        let entries = (0..)
            .zip(buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &Vec::from_iter(entries),
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups(WIDTH / TILE, HEIGHT / TILE, 1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
        self.device.poll(PollType::wait_indefinitely())?;
        Ok(())
    }

    fn download(&self, film: &wgpu::Buffer) -> Result<Vec<Vec2>> {
        let readable = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: film.size(),
            usage: BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        let mut encoder = self.device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(film, 0, &readable, 0, None);
        self.queue.submit([encoder.finish()]);
        // A failure to map shows in `get_mapped_range`.
        readable.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(PollType::wait_indefinitely())?;
        let bytes = readable.get_mapped_range(..)?;
        Ok(bytemuck::cast_slice(&bytes).iter().copied().map(Vec2::from_array).collect())
    }
}
