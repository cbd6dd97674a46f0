//! What one GPU has compiled from one program.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use raywarp_compiler::ir::{Access, MemoryId, MemoryKind, Module, TextureKind};
use raywarp_compiler::passes::{self, Suspension, Target};
use raywarp_compiler::shader::{Layout, Shader, Status};
use raywarp_kernel::Table;
use wgpu::{BufferBindingType, BufferUsages};

use super::context::Context;
use super::pace::Pace;
use crate::cache::Cache;
use crate::disk::Key;
use crate::persistent::Gauge;
use crate::{Error, Program};

/// Names a folder that receives the IR and the SPIR-V of each pipeline.
const DUMP_VARIABLE: &str = "RAYWARP_DUMP";

/// lavapipe silently miscompiles branches that nest more than 80 deep, and a shader's entry point adds a few.
const LAVAPIPE_BRANCH_DEPTH: usize = 72;

#[derive(Debug)]
pub(crate) struct Kernel {
    pub(super) shader: Arc<Shader>,
    /// The constant memories, by their index. As arrays in the shader, drivers would copy them for each thread.
    pub(super) constants: Vec<Table<u32>>,
    /// The buffers that stand for acceleration structures.
    pub(super) accelerators: Vec<MemoryId>,
    /// The buffers that stand for textures.
    pub(super) textures: Vec<(MemoryId, TextureKind)>,
    pub(super) pipelines: Cache<Layout, Pipeline>,
    pub(super) pace: Arc<Mutex<Pace>>,
    /// How to run the shader, if it is the suspended form of the kernel.
    pub(super) suspension: Option<Suspension>,
    /// Whether the shader and the driver together keep every access in range, so that wgpu need add no checks.
    is_confined: bool,
    pub(super) gauge: Gauge,
    /// See [`Program::is_interleaved`].
    pub(super) is_interleaved: bool,
}

/// A pipeline and its own small buffers. The queue runs in order, so one of each serves every dispatch.
#[derive(Debug)]
pub(super) struct Pipeline {
    pub compute: wgpu::ComputePipeline,
    pub bindings: wgpu::BindGroupLayout,
    pub uniforms: wgpu::Buffer,
    pub status: wgpu::Buffer,
    /// Whether it has never been dispatched. Some drivers put off compiling until then.
    pub cold: AtomicBool,
}

/// Refuses workgroups that are larger than the device's, or that have more memory.
fn check_workgroups(context: &Context, kernel: &str, module: &Module) -> Result<(), Error> {
    let (threads, device) = (module.workgroup_size.unwrap_or(1), &context.info.name);
    let (bytes, most) =
        (4 * module.workgroup_words(), context.device.limits().max_compute_workgroup_storage_size);
    let reason = if threads > context.largest_workgroup {
        format!("its workgroups have {threads} threads, and {device} allows {}", context.largest_workgroup)
    } else if bytes > most.into() {
        format!("its workgroups have {bytes} bytes of memory, and {device} allows {most}")
    } else {
        return Ok(());
    };
    Err(Error::arguments(kernel, reason))
}

impl Kernel {
    pub(super) fn new(context: &Context, program: &Program, target: Target) -> Result<Self, Error> {
        let mut is_confined = false;
        let (shader, suspension) = context.ledger.compiling(|| {
            let mut module = program.module().clone();
            if let [fewest, most] = context.features.subgroups.unwrap_or([1; 2])
                && fewest == most
            {
                passes::fix_subgroup_size(&mut module, most.min(target.workgroup_size.next_power_of_two()));
            }
            let (suspended, suspension) = passes::suspend(&module, target).map_err(Error::compile)?.unzip();
            // A conformant Vulkan keeps accesses within buffers by itself. MoltenVK need not.
            let is_robust = context.backend == wgpu::Backend::Vulkan
                && !cfg!(target_vendor = "apple")
                && program.textures.is_empty();
            is_confined = suspended.is_none()
                && passes::unroll(&mut module)
                && is_robust
                && passes::confine(&mut module);
            let shader = Shader::new(suspended.unwrap_or(module));
            let shader = shader.map_err(Error::compile)?.with_features(context.features);
            Ok::<_, Error>((shader.map_err(Error::compile)?, suspension))
        })?;
        check_workgroups(context, program.name(), shader.module())?;
        let depth = shader.module().branch_depth();
        if depth > LAVAPIPE_BRANCH_DEPTH && context.info.name.contains("llvmpipe") {
            return Err(Error::compile(format!(
                "its branches nest {depth} deep, and lavapipe gives wrong results past {LAVAPIPE_BRANCH_DEPTH}; \
                 write a long chain of `else if` as a `match` or a `switch`, or use another device"
            )));
        }
        let constants = Vec::from_iter(shader.module().memories.iter().map(|memory| match &memory.kind {
            MemoryKind::Constant(words) => words.clone().into(),
            _ => Table::default(),
        }));
        let pace = Arc::new(Mutex::new(Pace::new(context.info.kind, context.limits)));
        Ok(Self {
            accelerators: shader.module().accelerators(),
            textures: shader.module().textures(),
            shader: Arc::new(shader),
            constants,
            pipelines: Cache::default(),
            pace,
            suspension,
            is_confined,
            gauge: Gauge::default(),
            is_interleaved: program.is_interleaved,
        })
    }

    pub(super) fn pipeline(
        &self,
        context: &Context,
        name: &str,
        layout: &Layout,
    ) -> Result<Arc<Pipeline>, Error> {
        let compile = || {
            let module = self.shader.to_naga(layout);
            if let Some(folder) = std::env::var_os(DUMP_VARIABLE).filter(|folder| !folder.is_empty()) {
                let message = |error| {
                    format!("cannot write `{name}` to {} ({DUMP_VARIABLE}): {error}", folder.display())
                };
                self.dump(folder.as_ref(), name, layout, &module)
                    .map_err(|error| Error::compile(message(error)))?;
            }
            self.with_drivers_cache(context, layout, |cache| {
                Pipeline::new(context, name, self, layout, module, cache)
            })
        };
        self.pipelines.get_or_make(layout, || context.ledger.compiling(compile))
    }

    /// Runs `compile` with what the driver kept from its last run for this shader, and stores what it keeps now.
    fn with_drivers_cache(
        &self,
        context: &Context,
        layout: &Layout,
        compile: impl FnOnce(Option<&wgpu::PipelineCache>) -> Pipeline,
    ) -> Result<Pipeline, Error> {
        if !context.device.features().contains(wgpu::Features::PIPELINE_CACHE) {
            return context.guard(|| compile(None));
        }
        let key = Key::new(
            "pipeline",
            &(&context.identity, context.features, layout, self.shader.module().to_string()),
        );
        let stored = context.disk.get(&key);
        let descriptor =
            wgpu::PipelineCacheDescriptor { label: None, data: stored.as_deref(), fallback: true };
        let (pipeline, data) = context.guard(|| {
            // SAFETY: the data is what `get_data` gave below, for this model of GPU and this driver. `Disk` reads
            // only a folder that no other user can write, and has checked the data against its digest.
            let cache = unsafe { context.device.create_pipeline_cache(&descriptor) };
            (compile(Some(&cache)), cache.get_data())
        })?;
        if let Some(data) = data.filter(|data| Some(data) != stored.as_ref()) {
            context.disk.put(&key, &data);
        }
        Ok(pipeline)
    }

    /// Writes the IR and the SPIR-V to `folder`. That SPIR-V lacks the bounds checks that wgpu adds for the device.
    fn dump(
        &self,
        folder: &Path,
        name: &str,
        layout: &Layout,
        module: &naga::Module,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let text = self.shader.module().to_string();
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((&text, layout)) as u32;
        let stem = folder.join(format!("{}-{hash:08x}", name.replace(|c: char| !c.is_alphanumeric(), "_")));
        std::fs::create_dir_all(folder)?;
        std::fs::write(stem.with_extension("ir"), text)?;
        let info = naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all())
            .validate(module)?;
        let options = naga::back::spv::Options {
            lang_version: (1, 3),
            force_loop_bounding: false,
            ..Default::default()
        };
        let words = naga::back::spv::write_vec(module, &info, &options, None)?;
        Ok(std::fs::write(stem.with_extension("spv"), bytemuck::cast_slice::<_, u8>(&words))?)
    }
}

impl Pipeline {
    fn new(
        context: &Context,
        name: &str,
        kernel: &Kernel,
        layout: &Layout,
        module: naga::Module,
        cache: Option<&wgpu::PipelineCache>,
    ) -> Self {
        let (device, label) = (&context.device, Some(name));
        let checks = wgpu::ShaderRuntimeChecks {
            bounds_checks: !kernel.is_confined,
            force_loop_bounding: context.backend != wgpu::Backend::Vulkan,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        let source =
            wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Naga(Cow::Owned(module)) };
        // SAFETY: the bounds checks stay, unless `passes::confine` has clamped each index into the shader's own arrays,
        // it has no textures, and `robustBufferAccess`, which wgpu enables, guards its buffers. Loop bounding guards against compilers that may assume that a loop
        // ends and remove checks on that ground, as Metal's and DXC may, so those back ends keep it. SPIR-V
        // makes no such assumption: there an endless loop hangs until the driver resets the device.
        let module = unsafe { device.create_shader_module_trusted(source, checks) };

        let (uniform_type, uniform_usage) = match layout.uniforms_in_storage {
            true => (BufferBindingType::Storage { read_only: true }, BufferUsages::STORAGE),
            false => (BufferBindingType::Uniform, BufferUsages::UNIFORM),
        };
        let accesses =
            [Access::Atomic].into_iter().chain(layout.bindings.iter().map(|binding| binding.access));
        let storage_types =
            accesses.map(|access| BufferBindingType::Storage { read_only: access == Access::Read });
        let buffer = |ty| wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
        let buffers = [uniform_type].into_iter().chain(storage_types).map(buffer);
        let structures = vec![
            wgpu::BindingType::AccelerationStructure { vertex_return: false };
            kernel.accelerators.len()
        ];
        let textures = kernel.textures.iter().flat_map(|&(_, kind)| super::texture::binding_types(kind));
        let entries =
            Vec::from_iter(buffers.chain(structures).chain(textures).zip(0..).map(|(ty, binding)| {
                wgpu::BindGroupLayoutEntry {
                    binding,
                    visibility: wgpu::ShaderStages::COMPUTE,
                    ty,
                    count: None,
                }
            }));
        let bindings =
            device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
        let groups = wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: 0,
        };
        let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&device.create_pipeline_layout(&groups)),
            module: &module,
            entry_point: None,
            // The IR's workgroup memory is unspecified until it is written.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache,
        });

        let uniforms = context.buffer(
            "uniforms",
            4 * Layout::uniform_words(kernel.shader.module()) as u64,
            uniform_usage | BufferUsages::COPY_DST,
        );
        let status_usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let status = context.buffer("status", 4 * Status::WORDS as u64, status_usage);
        Self { compute, bindings, uniforms, status, cold: AtomicBool::new(true) }
    }
}
