//! What a GPU offers at most.

use std::time::Duration;

/// Limits that the runtime works around, so that users never meet them. Lowering them, with
/// [`Device::open_with_limits`](crate::Device::open_with_limits), lets small tests reach that code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The bytes in one storage binding. Larger buffers are paged. The shader's own status needs 8 KiB.
    pub binding_bytes: u64,
    /// The storage bindings of one kernel, of which the status takes one. Past it, buffers are packed.
    pub storage_bindings: u32,
    /// The bytes in a uniform buffer. Larger arguments go in a storage buffer.
    pub uniform_bytes: u64,
    /// The workgroups along one axis of a dispatch.
    pub groups_per_axis: u32,
    /// The bytes in one piece of an upload or download.
    pub transfer_bytes: u64,
    /// Whether the GPU may time its own work. Otherwise the host's clock does.
    pub timestamps: bool,
    /// Whether to offer the adapter's ray queries, if it has them. `None` offers those of hardware, and not a
    /// software adapter's.
    pub ray_queries: Option<bool>,
    /// Whether shaders may use the adapter's subgroups. Otherwise each thread is a subgroup of its own.
    pub subgroups: bool,
    /// Whether shaders may use the adapter's float and 64-bit atomics. Otherwise they are emulated, where that is possible.
    pub atomics: bool,
    /// Whether shaders may use the adapter's 64-bit floats. Otherwise they are computed in software.
    pub doubles: bool,
    /// The time that a submission aims at.
    pub submission: Duration,
}

impl Limits {
    /// Lowers nothing.
    pub const NONE: Self = Self {
        binding_bytes: u64::MAX,
        storage_bindings: u32::MAX,
        uniform_bytes: u64::MAX,
        groups_per_axis: u32::MAX,
        transfer_bytes: u64::MAX,
        timestamps: true,
        ray_queries: None,
        subgroups: true,
        atomics: true,
        doubles: true,
        submission: super::pace::AIM,
    };

    /// These limits, lowered to what an adapter or a device offers.
    pub(super) fn within(
        self,
        real: &wgpu::Limits,
        features: wgpu::Features,
        info: &wgpu::AdapterInfo,
    ) -> Self {
        let &wgpu::AdapterInfo { backend, device_type, .. } = info;
        // wgpu documents them for Vulkan alone.
        let ray_queries = self.ray_queries.unwrap_or(device_type != wgpu::DeviceType::Cpu)
            && backend == wgpu::Backend::Vulkan
            && features.contains(wgpu::Features::EXPERIMENTAL_RAY_QUERY);
        // One binding is the uniforms'.
        let all_bindings = real
            .max_buffers_and_acceleration_structures_per_shader_stage
            .min(real.max_bindings_per_bind_group);
        Self {
            binding_bytes: self
                .binding_bytes
                .max(8 << 10)
                .min(real.max_storage_buffer_binding_size)
                .min(real.max_buffer_size),
            storage_bindings: self
                .storage_bindings
                .min(real.max_storage_buffers_per_shader_stage)
                .min(all_bindings - 1),
            uniform_bytes: self.uniform_bytes.min(real.max_uniform_buffer_binding_size),
            groups_per_axis: self
                .groups_per_axis
                .clamp(1, real.max_compute_workgroups_per_dimension.min(0xffff)),
            transfer_bytes: self.transfer_bytes.min(16 << 20),
            ray_queries: Some(ray_queries),
            timestamps: self.timestamps && features.contains(wgpu::Features::TIMESTAMP_QUERY),
            submission: self.submission.min(Self::NONE.submission),
            ..self
        }
    }

    /// The optional features that shaders may use, where the adapter has them.
    pub(crate) fn shader_features(&self) -> wgpu::Features {
        use wgpu::Features as F;
        let mut features =
            F::FLOAT32_FILTERABLE | F::BGRA8UNORM_STORAGE | F::MEMORY_DECORATION_COHERENT | F::SHADER_INT64;
        features.set(F::SHADER_F64, self.doubles);
        features.set(F::SUBGROUP, self.subgroups);
        features.set(F::SHADER_FLOAT32_ATOMIC | F::SHADER_INT64_ATOMIC_ALL_OPS, self.atomics);
        features
    }

    /// What to ask of the adapter: all that it has, except where these limits are lower.
    pub(super) fn request(&self, adapter: &wgpu::Adapter) -> wgpu::Limits {
        wgpu::Limits {
            max_storage_buffer_binding_size: self.binding_bytes,
            max_storage_buffers_per_shader_stage: self.storage_bindings,
            max_uniform_buffer_binding_size: self.uniform_bytes,
            max_compute_workgroups_per_dimension: self.groups_per_axis,
            ..adapter.limits()
        }
    }

    /// The words in each page of a buffer of `words` words. It is `words` itself if they fit one binding.
    pub(super) fn page_words(&self, words: u64) -> u64 {
        let most = self.binding_bytes / 4;
        if words <= most { words } else { 1 << most.ilog2() }
    }
}
