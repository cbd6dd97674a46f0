//! The wgpu device, with every way in which it fails turned into an [`Error`].

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use raywarp_compiler::shader::Features;
use wgpu::{BufferUsages, ErrorFilter, PollType, SubmissionIndex};

use super::Limits;
use crate::assignment::{AMD, INTEL, NVIDIA};
use crate::disk::Disk;
use crate::persistent::Room;
use crate::statistics::Ledger;
use crate::{DeviceInfo, DeviceKind, Error, panic};

/// The makers whose instructions for `min` and `max` are IEEE 754's minNum and
/// maxNum. HLSL and Metal promise the same of any device. lavapipe's let a NaN through.
const MIN_NUM_VENDORS: [u32; 3] = [NVIDIA, AMD, INTEL];

/// With more workgroup memory than this, too few workgroups would run at once.
const WORKGROUP_BYTES: u32 = 32 << 10;

fn room(info: &DeviceInfo, device: &wgpu::Device, limits: &Limits) -> Room {
    // Before Mesa 25, lavapipe silently ends loops after 65,535 iterations, counted over all loops and 8 lanes.
    let wgpu::AdapterInfo { driver, driver_info, .. } = device.adapter_info();
    let mesa =
        driver_info.strip_prefix("Mesa ").and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    let ends_loops = driver == "llvmpipe" && mesa.is_none_or(|major| major < 25);
    Room {
        persistent_threads: match info.kind {
            DeviceKind::Discrete => 1 << 18,
            DeviceKind::Integrated | DeviceKind::OtherGpu => 1 << 15,
            DeviceKind::Cpu | DeviceKind::Software => 1 << 10,
        },
        state_words: (limits.binding_bytes.min(2 << 30) / 16 * 4) as u32,
        fuel: if ends_loops { 1 << 14 } else { 1 << 30 },
    }
}

fn shader_features(device: &wgpu::Device) -> Features {
    use wgpu::Features as F;
    let (has, info) = (|features| device.features().contains(features), device.adapter_info());
    Features {
        subgroups: has(F::SUBGROUP).then_some([info.subgroup_min_size, info.subgroup_max_size]),
        float_atomics: has(F::SHADER_FLOAT32_ATOMIC),
        wide_atomics: has(F::SHADER_INT64 | F::SHADER_INT64_ATOMIC_ALL_OPS),
        // Direct3D has no square root and no rounding of them.
        doubles: has(F::SHADER_F64 | F::SHADER_INT64) && info.backend == wgpu::Backend::Vulkan,
        coherent_buffers: has(F::MEMORY_DECORATION_COHERENT),
    }
}

/// A wgpu device and its queue.
pub(crate) type DeviceAndQueue<'a> = (&'a wgpu::Device, &'a wgpu::Queue);

#[derive(Debug)]
pub(super) struct Context {
    pub info: DeviceInfo,
    /// Whether the device belongs to the program that hosts raywarp.
    pub is_borrowed: bool,
    pub backend: wgpu::Backend,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: Limits,
    pub features: Features,
    pub largest_workgroup: u32,
    /// See [`Layout::min_skips_nan`](raywarp_compiler::shader::Layout::min_skips_nan).
    pub min_skips_nan: bool,
    /// The words of workgroup memory that a kernel's stacks may fill up to.
    pub workgroup_words: u32,
    pub room: Room,
    pub ledger: Ledger,
    pub disk: Disk,
    /// See [`Gpu::identity`](super::Gpu::identity).
    pub identity: String,
    /// Staging buffers that earlier reads have left. Making one takes longer than copying through it.
    pub staging: Mutex<Vec<wgpu::Buffer>>,
    /// Why the device can no longer be used.
    lost: Arc<OnceLock<String>>,
}

impl Context {
    pub fn open(
        adapter: &wgpu::Adapter,
        info: &DeviceInfo,
        limits: Limits,
        ledger: Ledger,
        disk: Disk,
    ) -> Result<Self, Error> {
        let limits = limits.within(&adapter.limits(), adapter.features(), &adapter.get_info());
        let mut required_features = adapter.features() & limits.shader_features();
        required_features.set(wgpu::Features::TIMESTAMP_QUERY, limits.timestamps);
        if disk.is_on() {
            required_features |= adapter.features() & wgpu::Features::PIPELINE_CACHE;
        }
        let mut experimental_features = wgpu::ExperimentalFeatures::disabled();
        if limits.ray_queries == Some(true) {
            required_features |= wgpu::Features::EXPERIMENTAL_RAY_QUERY;
            // SAFETY: this accepts that wgpu's ray queries may have bugs. Their only use is the fixed sequence
            // that the compiler writes, over opaque triangles, with all of wgpu's checks of queries on.
            experimental_features = unsafe { wgpu::ExperimentalFeatures::enabled() };
        }
        let descriptor = wgpu::DeviceDescriptor {
            experimental_features,
            label: Some("raywarp"),
            required_features,
            required_limits: limits.request(adapter),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))
            .map_err(|error| Error::Driver { device: info.name.clone(), message: error.to_string() })?;

        let context = Self { is_borrowed: false, ..Self::on((&device, &queue), info, limits, ledger, disk) };
        let (on_loss, on_error) = (context.lost.clone(), context.lost.clone());
        device.set_device_lost_callback(move |reason, message| {
            on_loss.get_or_init(|| if message.is_empty() { format!("{reason:?}") } else { message });
        });
        // By default wgpu panics on an error that no scope captures.
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| drop(on_error.set(error.to_string()))));
        Ok(context)
    }

    /// The context of a device that belongs to someone else.
    pub fn on(
        (device, queue): DeviceAndQueue,
        info: &DeviceInfo,
        limits: Limits,
        ledger: Ledger,
        disk: Disk,
    ) -> Self {
        let real = device.limits();
        let limits = limits.within(&real, device.features(), &device.adapter_info());
        let largest_workgroup =
            real.max_compute_workgroup_size_x.min(real.max_compute_invocations_per_workgroup);
        let wgpu::AdapterInfo { backend, vendor, device: model, name, driver, driver_info, .. } =
            device.adapter_info();
        let min_skips_nan = backend != wgpu::Backend::Vulkan || MIN_NUM_VENDORS.contains(&vendor);
        Self {
            is_borrowed: true,
            info: info.clone(),
            backend,
            min_skips_nan,
            features: shader_features(device),
            device: device.clone(),
            queue: queue.clone(),
            limits,
            largest_workgroup,
            workgroup_words: real.max_compute_workgroup_storage_size.min(WORKGROUP_BYTES) / 4,
            room: room(info, device, &limits),
            ledger,
            disk,
            identity: format!("{backend} {vendor:x}:{model:x} {name} {driver} {driver_info}"),
            staging: Mutex::default(),
            lost: Arc::default(),
        }
    }

    /// Runs `work`, and returns the first error of the wgpu calls that it makes on this thread.
    pub fn guard<T>(&self, work: impl FnOnce() -> T) -> Result<T, Error> {
        self.alive()?;
        let [internal, validation, memory] =
            [ErrorFilter::Internal, ErrorFilter::Validation, ErrorFilter::OutOfMemory]
                .map(|filter| self.device.push_error_scope(filter));
        let result = work();
        // An object that found no memory makes later calls invalid, so that error comes first.
        let errors = [memory, validation, internal].map(|scope| pollster::block_on(scope.pop()));
        self.alive()?;
        match errors.into_iter().flatten().next() {
            None => Ok(result),
            Some(wgpu::Error::OutOfMemory { .. }) => {
                Err(Error::OutOfMemory { device: self.info.name.clone() })
            }
            Some(error) => Err(Error::Driver { device: self.info.name.clone(), message: error.to_string() }),
        }
    }

    /// Records that the device cannot be trusted any more, and returns the first such reason.
    pub fn lose(&self, reason: impl ToString) -> Error {
        Error::Lost {
            device: self.info.name.clone(),
            reason: self.lost.get_or_init(|| reason.to_string()).clone(),
        }
    }

    pub fn alive(&self) -> Result<(), Error> {
        self.lost.get().map_or(Ok(()), |reason| Err(self.lose(reason)))
    }

    /// Makes the device useless to raywarp, and frees it if it is raywarp's own.
    pub fn destroy(&self) {
        if self.is_borrowed {
            return drop(self.lose("it was given up"));
        }
        self.device.destroy();
        // wgpu notices once the queue is idle. The error is there for whoever uses the device next.
        let _ = self.poll(PollType::wait_indefinitely());
    }

    /// Creates a buffer. Call it within [`Self::guard`].
    pub fn buffer(&self, label: &str, bytes: u64, usage: BufferUsages) -> wgpu::Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(label),
            size: bytes,
            usage,
            mapped_at_creation: false,
        })
    }

    /// Submits the commands that `record` gives, after the writes that it or anyone has queued.
    pub fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<SubmissionIndex, Error> {
        let index = self.guard(|| {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            record(&mut encoder);
            self.queue.submit([encoder.finish()])
        })?;
        index.ok_or_else(|| self.lose("it refused a submission"))
    }

    pub fn wait(&self, submission: SubmissionIndex) -> Result<(), Error> {
        self.poll(PollType::Wait { submission_index: Some(submission), timeout: None })
    }

    pub fn poll(&self, how: PollType) -> Result<(), Error> {
        // `poll` has no error for a lost device: it panics.
        panic::catch(|| self.device.poll(how))
            .map_err(|site| self.lose(site.message))?
            .map_err(|error| self.lose(error))?;
        self.alive()
    }
}

/// A buffer on its way to the host.
#[derive(Debug)]
pub(super) struct Readback {
    buffer: wgpu::Buffer,
    submission: SubmissionIndex,
    mapping: Receiver<Result<(), wgpu::BufferAsyncError>>,
    arrived: bool,
}

impl Readback {
    /// Creates a buffer that can be read back. Call it within [`Context::guard`].
    pub fn buffer(context: &Context, bytes: u64) -> wgpu::Buffer {
        context.buffer("readback", bytes, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    /// Submits the commands that fill `buffer`.
    pub fn submit(
        context: &Context,
        buffer: &wgpu::Buffer,
        record: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<Self, Error> {
        let (sender, mapping) = mpsc::channel();
        let submission = context.submit(|encoder| {
            record(encoder);
            // Nobody listens if the readback was dropped after an error.
            encoder.map_buffer_on_submit(buffer, wgpu::MapMode::Read, .., move |result| {
                drop(sender.send(result))
            });
        })?;
        Ok(Self { buffer: buffer.clone(), submission, mapping, arrived: false })
    }

    /// Whether a poll of the device has found it ready.
    pub fn has_arrived(&mut self) -> bool {
        self.arrived = self.arrived || self.mapping.try_recv() == Ok(Ok(()));
        self.arrived
    }

    /// Waits for it, and hands its words to `read`. The buffer can then be used again.
    pub fn read<T>(mut self, context: &Context, read: impl FnOnce(&[u32]) -> T) -> Result<T, Error> {
        while !self.arrived {
            context.wait(self.submission.clone())?;
            // Another thread's poll may have taken the callback, and not have called it yet.
            match self.mapping.recv_timeout(Duration::from_millis(10)) {
                Ok(Ok(())) => self.arrived = true,
                Err(RecvTimeoutError::Timeout) => {}
                _ => return Err(context.lose("a buffer could not be read back")),
            }
        }
        let view = self.buffer.get_mapped_range(..).map_err(|error| context.lose(error))?;
        let result = read(bytemuck::cast_slice(&view));
        drop(view);
        self.buffer.unmap();
        Ok(result)
    }
}
