//! A Vulkan host that knows nothing of raywarp, and hands SPIR-V to the driver as it is.
//!
//! Binding 0 is a buffer of data, binding 1 the status or the state, and binding 2 a tetrahedron around the origin.

use wgpu::util::DeviceExt;
use wgpu::{BufferUsages as Usage, Features};

/// The corners of the tetrahedron. Face `n` lies opposite corner `n`.
const CORNERS: [[f32; 3]; 4] = [[1.0, 1.0, 1.0], [1.0, -1.0, -1.0], [-1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]];

pub struct Host {
    device: wgpu::Device,
    queue: wgpu::Queue,
    scene: wgpu::Tlas,
}

/// What the buffers hold in the end, and how often the shader was dispatched.
pub struct Outcome {
    pub data: Vec<u32>,
    pub state: Vec<u32>,
    pub dispatches: u32,
}

impl Host {
    /// `None` after saying that the test is skipped.
    pub fn open() -> Option<Self> {
        raywarp_testing::ray_queries()?;
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
        let required_features = Features::EXPERIMENTAL_RAY_QUERY
            | Features::PASSTHROUGH_SHADERS
            | Features::SHADER_F16
            | Features::SHADER_F64
            | Features::SHADER_I16
            | Features::SHADER_INT64;
        let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN));
        let Some(adapter) =
            adapters.into_iter().find(|adapter| adapter.features().contains(required_features))
        else {
            raywarp_testing::skip("a Vulkan device with ray queries and numbers of 16 and 64 bits");
            return None;
        };
        // SAFETY: the tests use ray queries as wgpu documents them.
        let experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        let descriptor = wgpu::DeviceDescriptor {
            required_features,
            required_limits: adapter.limits(),
            experimental_features,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).unwrap();
        Some(Self { scene: tetrahedron(&device, &queue), device, queue })
    }

    pub fn buffer(&self, words: &[u32]) -> wgpu::Buffer {
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST | Usage::BLAS_INPUT;
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents: bytemuck::cast_slice(words),
            usage,
        })
    }

    /// A buffer whose words depend on its own address.
    #[cfg(not(target_vendor = "apple"))]
    pub fn linked_buffer(&self, words: impl Fn(u64) -> Vec<u32>) -> wgpu::Buffer {
        let buffer = self.buffer(&words(0));
        // SAFETY: both handles are alive and only read, and wgpu gives an input of an acceleration structure an address.
        let address = unsafe {
            let raw = buffer.as_hal::<wgpu::hal::api::Vulkan>().unwrap().raw_handle();
            let device = self.device.as_hal::<wgpu::hal::api::Vulkan>().unwrap();
            device
                .raw_device()
                .get_buffer_device_address(&ash::vk::BufferDeviceAddressInfo::default().buffer(raw))
        };
        self.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(&words(address)));
        buffer
    }

    /// Repeats a dispatch of SPIR-V or WGSL until the second word of the state is zero, and then once more if `again`.
    pub fn run(
        &self,
        code: &[u8],
        [x, y, z]: [u32; 3],
        data: &wgpu::Buffer,
        state: &[u32],
        again: bool,
    ) -> Outcome {
        let (state, storage) = (self.buffer(state), wgpu::BufferBindingType::Storage { read_only: false });
        let buffer =
            wgpu::BindingType::Buffer { ty: storage, has_dynamic_offset: false, min_binding_size: None };
        let kinds = [
            (0, buffer),
            (1, buffer),
            (2, wgpu::BindingType::AccelerationStructure { vertex_return: false }),
        ]
        .map(|(binding, ty)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty,
            count: None,
        });
        let layout = self
            .device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &kinds });
        let entries =
            [(0, data.as_entire_binding()), (1, state.as_entire_binding()), (2, self.scene.as_binding())]
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let group = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        });
        let layouts =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(&layout)], ..Default::default() };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&self.device.create_pipeline_layout(&layouts)),
            module: &self.module(code),
            entry_point: Some("main"),
            compilation_options: Default::default(),
            cache: None,
        });
        let dispatch = || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &group, &[]);
            pass.dispatch_workgroups(x, y, z);
            drop(pass);
            self.queue.submit([encoder.finish()]);
            self.read(&state)[1] != 0
        };
        let dispatches =
            1 + (0..100_000).position(|_| !dispatch()).expect("the shader never finishes") as u32;
        assert!(!again || !dispatch());
        Outcome { data: self.read(data), state: self.read(&state), dispatches }
    }

    fn module(&self, code: &[u8]) -> wgpu::ShaderModule {
        if !code.starts_with(&0x0723_0203u32.to_le_bytes()) {
            let source = wgpu::ShaderSource::Wgsl(String::from_utf8_lossy(code));
            return self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
        }
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            entry_points: vec![wgpu::PassthroughShaderEntryPoint {
                name: "main".into(),
                workgroup_size: (1, 1, 1),
            }]
            .into(),
            spirv: Some(bytemuck::pod_collect_to_vec(code).into()),
            ..Default::default()
        };
        // SAFETY: these are the tests' own shaders, which `spirv-val` checks and which stay within their buffers.
        unsafe { self.device.create_shader_module_passthrough(descriptor) }
    }

    fn read(&self, buffer: &wgpu::Buffer) -> Vec<u32> {
        let (sender, receiver) = std::sync::mpsc::channel();
        wgpu::util::DownloadBuffer::read_buffer(&self.device, &self.queue, &buffer.slice(..), move |bytes| {
            sender.send(bytemuck::pod_collect_to_vec(&bytes.unwrap())).unwrap();
        });
        self.device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
        receiver.recv().unwrap()
    }
}

fn tetrahedron(device: &wgpu::Device, queue: &wgpu::Queue) -> wgpu::Tlas {
    let corners = Vec::from_iter((0..4).flat_map(|face| (1..4).map(move |step| CORNERS[(face + step) % 4])));
    let vertices = wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(&corners),
        usage: Usage::BLAS_INPUT,
    };
    let size = wgpu::BlasTriangleGeometrySizeDescriptor {
        vertex_format: wgpu::VertexFormat::Float32x3,
        vertex_count: 12,
        index_format: None,
        index_count: None,
        flags: wgpu::AccelerationStructureGeometryFlags::OPAQUE,
    };
    let (flags, update_mode) =
        (wgpu::AccelerationStructureFlags::empty(), wgpu::AccelerationStructureUpdateMode::Build);
    let sizes = wgpu::BlasGeometrySizeDescriptors::Triangles { descriptors: vec![size.clone()] };
    let blas = device.create_blas(&wgpu::CreateBlasDescriptor { label: None, flags, update_mode }, sizes);
    let mut tlas =
        device.create_tlas(&wgpu::CreateTlasDescriptor { label: None, max_instances: 1, flags, update_mode });
    tlas[0] = Some(wgpu::TlasInstance::from_blas_transformed(
        &blas,
        std::array::from_fn(|at| f32::from(at % 5 == 0)),
    ));
    let vertex_buffer = &device.create_buffer_init(&vertices);
    let geometry = wgpu::BlasGeometries::TriangleGeometries(vec![wgpu::BlasTriangleGeometry {
        size: &size,
        vertex_buffer,
        first_vertex: 0,
        vertex_stride: 12,
        index_buffer: None,
        first_index: None,
        transform_buffer: None,
        transform_buffer_offset: None,
    }]);
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.build_acceleration_structures([&wgpu::BlasBuildEntry { blas: &blas, geometry }], [&tlas]);
    queue.submit([encoder.finish()]);
    tlas
}
