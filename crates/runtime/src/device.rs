//! One launch API over every kind of device.

use std::ops::RangeInclusive;
use std::panic::resume_unwind;
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;

use raywarp_compiler::ir::SubgroupOp;
use raywarp_kernel::host::{Arguments, Call, ItemPath, Prepared, Target};
use raywarp_simd::InstructionSet;

use crate::cache::Cache;
use crate::disk::Disk;
use crate::gpu::{Gpu, Spare, compile_aside};
use crate::link::Variant;
use crate::schedule::{Pool, Schedules};
use crate::select::{Inventory, inventory};
use crate::statistics::Ledger;
use crate::{
    DeviceInfo, DeviceKind, Error, Launch, Limits, Program, Schedule, Selector, StageTime, Statistics,
};
use crate::{gangs, interpret, mirror, panic, print, textures, threads};

/// Something that runs kernels. Clones share it, and any thread may use it.
#[derive(Clone, Debug)]
pub struct Device(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    info: DeviceInfo,
    notice: Option<String>,
    /// The limits that the device was opened with.
    limits: Limits,
    /// The number that its copies of buffers carry.
    id: u64,
    /// A GPU, or `None` for the CPU.
    gpu: Option<Arc<Gpu>>,
    /// The spare state of suspended launches. It keeps the GPU alive, so the GPU cannot hold it.
    spare: Spare,
    pool: Mutex<Option<Pool>>,
    disk: Disk,
    target: Target,
    /// The instruction set in whose SIMD lanes the CPU runs IR. With none, it uses the interpreter.
    lanes: Option<InstructionSet>,
    /// The lanes in one of the interpreter's subgroups.
    subgroup_size: u32,
    /// What [`Device::widest`] gives, if that is another device.
    wider: Option<Device>,
    programs: Cache<Variant, Program>,
    ledger: Ledger,
}

impl Shared {
    fn new(info: DeviceInfo, target: Target) -> Self {
        let id = mirror::new_device_id();
        Self {
            info,
            notice: None,
            limits: Limits::NONE,
            id,
            gpu: None,
            spare: Spare::default(),
            pool: Mutex::default(),
            disk: Disk::from_environment(),
            target,
            lanes: None,
            subgroup_size: 1,
            wider: None,
            programs: Cache::default(),
            ledger: Ledger::default(),
        }
    }
}

impl Device {
    /// The best hardware GPU, or the CPU if there is none.
    pub fn auto() -> Result<Self, Error> {
        Self::open(&Selector::Auto)
    }

    /// The CPU, running the kernels that rustc compiled.
    pub fn cpu() -> Self {
        Self::cpu_with_notice(None)
    }

    fn cpu_with_notice(notice: Option<String>) -> Self {
        Self::with_lanes("cpu", InstructionSet::available().next(), notice)
    }

    /// Like [`Self::cpu`], but its [widest](Self::widest) form uses no more than AVX2, if the processor has that.
    pub fn avx2() -> Self {
        Self::with_lanes("avx2", InstructionSet::available().find(|&set| set == InstructionSet::Avx2), None)
    }

    fn with_lanes(name: &str, lanes: Option<InstructionSet>, notice: Option<String>) -> Self {
        let mut shared = Shared { notice, ..Shared::new(DeviceInfo::on_cpu(name), Target::Native) };
        shared.wider = lanes.map(|_| {
            let compiled = Shared::new(shared.info.clone(), Target::Compiled);
            Self(Arc::new(Shared { lanes, ledger: shared.ledger.clone(), ..compiled }))
        });
        Self(Arc::new(shared))
    }

    /// Like [`Self::cpu`], but its own [widest](Self::widest) form on every processor.
    pub fn scalar() -> Self {
        Self::with_lanes("scalar", None, None)
    }

    /// The form of this device that runs the most threads at once. For a CPU with AVX2 or AVX-512 that is one which
    /// compiles a kernel's IR for its SIMD lanes, and so follows a GPU's rules. Any other device
    /// is its own widest form.
    pub fn widest(&self) -> Self {
        self.0.wider.as_ref().unwrap_or(self).clone()
    }

    /// On a CPU, how many consecutive threads a core runs together.
    pub fn gang(&self) -> Option<u32> {
        self.0.gpu.is_none().then_some(if self.0.lanes.is_some() {
            raywarp_simd::THREADS_IN_FLIGHT as u32
        } else {
            1
        })
    }

    /// If kernels run in a CPU's SIMD lanes, how many threads share each instruction.
    pub fn lanes(&self) -> Option<usize> {
        self.0.lanes.map(InstructionSet::lanes)
    }

    /// The CPU, interpreting the IR that a GPU would get. It is slow, and checks every access.
    pub fn interpreter() -> Self {
        Self::interpreter_with_subgroups(32)
    }

    /// The interpreter with another size of subgroup than 32, to test that a kernel is right at any. `size` is rounded up
    /// to a power of two, and is at most 128.
    pub fn interpreter_with_subgroups(size: u32) -> Self {
        let subgroup_size = size.min(SubgroupOp::MOST_LANES).next_power_of_two();
        Self(Arc::new(Shared {
            subgroup_size,
            ..Shared::new(DeviceInfo::on_cpu("interpreter"), Target::Compiled)
        }))
    }

    /// The sizes that a subgroup may have. Some GPUs choose one for each kernel. Under rustc a thread is a subgroup.
    pub fn subgroup_sizes(&self) -> RangeInclusive<u32> {
        let on_cpu = self.lanes().map_or(self.0.subgroup_size, |lanes| lanes as u32);
        let [fewest, most] = self.0.gpu.as_ref().and_then(|gpu| gpu.subgroups()).unwrap_or([on_cpu; 2]);
        fewest..=most
    }

    /// Whether it is a GPU that has `f64` of its own. Other GPUs, SIMD lanes and the interpreter use software.
    pub fn has_doubles(&self) -> bool {
        self.0.gpu.as_ref().is_some_and(|gpu| gpu.has_doubles())
    }

    /// The device that `selector` picks. The names `interpreter`, `scalar` and `avx2` pick the devices that those
    /// functions give.
    pub fn open(selector: &Selector) -> Result<Self, Error> {
        Self::open_with_limits(selector, Limits::NONE)
    }

    /// Like [`Self::open`], but a GPU behaves as if it offered no more than `limits`.
    pub fn open_with_limits(selector: &Selector, limits: Limits) -> Result<Self, Error> {
        Self::open_among(&LazyLock::new(inventory), selector, limits)
    }

    /// Opens several devices at once. `selector` may be what [`Self::open`] takes, a list of such with commas, or
    /// `all`: every hardware GPU of the best kind, or else the CPU.
    pub fn open_all(selector: &Selector) -> Result<Vec<Self>, Error> {
        Self::open_all_with_limits(selector, Limits::NONE)
    }

    /// Like [`Self::open_all`], but each GPU behaves as if it offered no more than `limits`.
    pub fn open_all_with_limits(selector: &Selector, limits: Limits) -> Result<Vec<Self>, Error> {
        let inventory: &LazyLock<Inventory> = &LazyLock::new(inventory);
        thread::scope(|scope| {
            let open = |part| scope.spawn(move || Self::open_among(inventory, &part, limits));
            let opening = Vec::from_iter(selector.parts(|| &inventory.infos).into_iter().map(open));
            opening
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    }

    /// The GPU behind a wgpu device that the caller owns. Kernels run on its `queue`, and can
    /// [use its buffers](Self::wrap_buffer) and [textures](Self::wrap_texture) in place.
    ///
    /// Any features and limits will do, and [`Self::wgpu_features`] names those that kernels can use. The device's
    /// callbacks are left alone, and raywarp never destroys it.
    pub fn from_wgpu(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let mut shared = Shared::new(DeviceInfo::of_adapter(device.adapter_info()), Target::Compiled);
        let gpu = Gpu::borrowing(
            (device, queue),
            &shared.info,
            shared.id,
            shared.ledger.clone(),
            shared.disk.clone(),
        );
        shared.gpu = Some(Arc::new(gpu));
        Self(Arc::new(shared))
    }

    /// The features that make kernels faster, or let them do more. Request those that the adapter has.
    pub fn wgpu_features() -> wgpu::Features {
        Limits::NONE.shader_features() | wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::PIPELINE_CACHE
    }

    /// Opens a GPU again after [`Error::Lost`], with submissions half as long, since a watchdog is the likeliest
    /// cause. Its statistics go on. The CPU is never lost, and gives itself.
    pub fn reopen(&self) -> Result<Self, Error> {
        let Some(lost) = &self.0.gpu else { return Ok(self.clone()) };
        if lost.is_borrowed() {
            return Err(Error::Lost {
                device: self.name().to_owned(),
                reason: "only its owner can open it again".into(),
            });
        }
        // The lost GPU's buffers may live on, and must not hold the memory that the new device needs.
        lost.destroy();
        let (Inventory { infos, adapters, .. }, info) = (inventory(), self.info());
        let Some(adapter) =
            infos.iter().zip(adapters).find_map(|(found, adapter)| adapter.filter(|_| found == info))
        else {
            return Err(Error::Lost { device: info.name.clone(), reason: "it is no longer listed".into() });
        };
        let limits = Limits { submission: self.0.limits.submission / 2, ..self.0.limits };
        let shared =
            Shared { ledger: self.0.ledger.clone(), limits, ..Shared::new(info.clone(), Target::Compiled) };
        Self::on_gpu(shared, &adapter)
    }

    fn open_among(
        inventory: &LazyLock<Inventory>,
        selector: &Selector,
        limits: Limits,
    ) -> Result<Self, Error> {
        // Loading the graphics drivers takes time, which these have no need to spend.
        match selector {
            Selector::Cpu => return Ok(Self::cpu()),
            Selector::Name(name) if name.eq_ignore_ascii_case("interpreter") => {
                return Ok(Self::interpreter());
            }
            Selector::Name(name) if name.eq_ignore_ascii_case("scalar") => return Ok(Self::scalar()),
            Selector::Name(name) if name.eq_ignore_ascii_case("avx2") => return Ok(Self::avx2()),
            _ => {}
        }
        let Inventory { infos, adapters, withheld, doubt } = &**inventory;
        let index = selector.choose(infos).map_err(|error| match withheld.clone() {
            Some(reason) => Error::Withheld { wanted: selector.to_string(), reason },
            None => error,
        })?;
        let (info, Some(adapter)) = (&infos[index], &adapters[index]) else {
            let withheld = withheld.as_ref().filter(|_| *selector == Selector::Auto);
            return Ok(Self::cpu_with_notice(withheld.map(|reason| format!("{reason}, so the CPU is used"))));
        };
        let notice = match info.kind {
            DeviceKind::Software => (*selector == Selector::Gpu).then(|| {
                let reason = withheld.as_deref().unwrap_or("there is no hardware GPU");
                format!("{reason}, so the software adapter {} is used", info.name)
            }),
            _ => doubt.clone(),
        };
        Self::on_gpu(Shared { notice, limits, ..Shared::new(info.clone(), Target::Compiled) }, adapter)
    }

    fn on_gpu(mut shared: Shared, adapter: &wgpu::Adapter) -> Result<Self, Error> {
        let gpu = Gpu::open(
            adapter,
            &shared.info,
            shared.limits,
            shared.id,
            shared.ledger.clone(),
            shared.disk.clone(),
        )?;
        shared.gpu = Some(Arc::new(gpu));
        Ok(Self(Arc::new(shared)))
    }

    /// The limits that it was opened with, which [`Self::reopen`] lowers.
    pub fn limits(&self) -> Limits {
        self.0.limits
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.0.info.name
    }

    /// The device's description.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// Whether kernels run as rustc compiled them, so that `is_native()` is true in them.
    pub fn is_native(&self) -> bool {
        matches!(self.0.target, Target::Native)
    }

    /// Whether kernels can call the functions of a [`Native`](raywarp_kernel::Native).
    pub fn calls_natives(&self) -> bool {
        self.is_native() || self.0.lanes.is_some()
    }

    /// Whether kernels can trace an [`Accelerator`](raywarp_kernel::Accelerator). See [`Limits::ray_queries`].
    pub fn has_ray_queries(&self) -> bool {
        self.0.gpu.as_ref().is_some_and(|gpu| gpu.has_ray_queries())
    }

    /// Whether its driver fits a kernel's registers to a [large workgroup](Launch::workgroup_size), as NVIDIA's does. That is then a
    /// way to have more warps in flight.
    pub fn bounds_registers_by_workgroup(&self) -> bool {
        self.0.gpu.as_ref().is_some_and(|gpu| gpu.is_nvidia())
    }

    /// Something that the user should be told about the choice, such as that `gpu` took a software adapter.
    pub fn notice(&self) -> Option<&str> {
        self.0.notice.as_deref()
    }

    /// Runs a kernel. `launch` is the number of threads, or a [`Launch`].
    ///
    /// On a GPU this returns once the last of the work is submitted, so that launches follow each other with
    /// no gap. A failure that comes later is reported by [`Self::finish`], and by every use of a buffer that
    /// the launch wrote.
    pub fn launch<'a>(&self, launch: impl Into<Launch<'a>>, call: Call) -> Result<(), Error> {
        let (mut launch, kernel) = (launch.into(), call.entry.name);
        launch.check(kernel, call.thread_limit, call.workgroup_size)?;
        match (call.prepare)(self.0.target)? {
            Prepared::Native(_) if launch.profile.is_some() => {
                Err(Error::arguments(kernel, format!("{} runs it with no lanes to profile", self.name())))
            }
            Prepared::Compiled(arguments) if launch.profile.is_some() => self.launch_program(
                launch,
                &Variant::new(call.entry, &arguments, self.has_doubles()).link_with_markers()?,
                arguments,
            ),
            Prepared::Native(dealer) => {
                threads::run_in_gangs(&mut launch, &Arc::default(), call.workgroup_size, dealer, |job| {
                    panic::catch(job).map_err(|site| Error::failed(kernel, site))
                })
            }
            Prepared::Compiled(arguments) => {
                let program = self.program(call.entry, &arguments)?;
                self.launch_program(launch, &program, arguments)
            }
        }
    }

    /// Compiles a kernel and uploads its arguments, both at once, without running it.
    ///
    /// For a workgroup size of your own, or short threads, launch no threads with those settings instead.
    pub fn prepare(&self, call: Call) -> Result<(), Error> {
        self.launch(0, call)
    }

    /// Does ahead of time the compiling that this launch would start with, and uploads nothing. So several threads can
    /// compile kernels that share large buffers, while one uploads them.
    pub fn compile<'a>(&self, launch: impl Into<Launch<'a>>, call: Call) -> Result<(), Error> {
        let Prepared::Compiled(arguments) = (call.prepare)(self.0.target)? else { return Ok(()) };
        let (mut launch, program) = (launch.into(), self.program(call.entry, &arguments)?);
        launch.threads = 0;
        self.check(&launch, &program, &arguments)?;
        if program.prints || !program.textures.is_empty() && self.0.gpu.is_none() {
            // Another program runs in its place, and is compiled at the launch.
            return Ok(());
        }
        match self.schedules(&launch, &program) {
            Some(schedules) => schedules.compile(self, &launch, &program, &arguments),
            None => self.compile_as_it_is(&launch, &program, &arguments),
        }
    }

    /// Compiles `program` for a launch whose first buffers are like those of `arguments`.
    pub(crate) fn compile_as_it_is(
        &self,
        launch: &Launch,
        program: &Program,
        arguments: &Arguments,
    ) -> Result<(), Error> {
        match (&self.0.gpu, self.0.lanes) {
            (Some(gpu), _) => {
                let (target, words) = (gpu.target(launch, program), mirror::lengths(arguments));
                compile_aside(program.name(), || gpu.compile(target, program, &words), || ()).0
            }
            (_, Some(set)) => {
                gangs::compile(set, &self.0.ledger, program, &mirror::elements(arguments)).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The schedules of a program that regroups. Unless it is asked for one, the interpreter runs a kernel as it was written.
    fn schedules<'a>(&self, launch: &Launch, program: &'a Program) -> Option<&'a Schedules> {
        let is_scheduled =
            self.0.gpu.is_some() || self.0.lanes.is_some() || launch.schedule != Schedule::Auto;
        let analyse = || self.0.ledger.compiling(|| Schedules::of(program));
        is_scheduled.then(|| program.schedules.get_or_init(analyse))?.as_ref()
    }

    /// Runs a kernel that is already IR. The CPU runs it in its SIMD lanes, and interprets it if it has none or if a
    /// buffer is too large for them.
    pub fn launch_program<'a>(
        &self,
        launch: impl Into<Launch<'a>>,
        program: &Program,
        arguments: Arguments,
    ) -> Result<(), Error> {
        let mut launch = launch.into();
        if let Some(wider) = self.0.wider.as_ref().filter(|_| gangs::can_reach(&arguments)) {
            return wider.launch_program(launch, program, arguments);
        }
        self.check(&launch, program, &arguments)?;
        if program.prints {
            return print::launch(self, launch, program, arguments);
        }
        if !program.textures.is_empty() && self.0.gpu.is_none() {
            return textures::launch(self, launch, program, arguments);
        }
        if let Some(profile) = launch.profile.take() {
            return profile.take(self, launch, program, arguments);
        }
        match self.schedules(&launch, program) {
            Some(schedules) => schedules.launch(self, &mut launch, program, arguments),
            None => self.run(&mut launch, program, arguments),
        }
    }

    /// Refuses a program that needs what this device lacks, or that the launch and arguments do not fit.
    fn check(&self, launch: &Launch, program: &Program, arguments: &Arguments) -> Result<(), Error> {
        program.check(launch, arguments)?;
        if program.has_ray_queries && !self.has_ray_queries() {
            return Err(Error::arguments(
                program.name(),
                format!("it makes ray queries, which {} cannot", self.name()),
            ));
        }
        if program.calls_natives && self.0.gpu.is_some() {
            return Err(Error::arguments(
                program.name(),
                format!("it calls native code, which {} cannot", self.name()),
            ));
        }
        Ok(())
    }

    /// Runs `program` as it is. The arguments must fit it.
    pub(crate) fn run(
        &self,
        launch: &mut Launch,
        program: &Program,
        arguments: Arguments,
    ) -> Result<(), Error> {
        match &self.0.gpu {
            Some(gpu) => gpu.launch(launch, program, arguments, &self.0.spare),
            None if let Some(set) = self.0.lanes => {
                gangs::launch(self.0.id, set, &self.0.ledger, launch, program, arguments)
            }
            None => interpret::launch(self.0.id, self.0.subgroup_size, launch, program, arguments),
        }
    }

    /// Waits for every launch, and reports a failure that nothing has reported yet.
    pub fn finish(&self) -> Result<(), Error> {
        self.0.gpu.as_ref().map_or(Ok(()), |gpu| gpu.finish())
    }

    /// What the device has done so far.
    pub fn statistics(&self) -> Statistics {
        self.0.ledger.read()
    }

    /// The time of each stage of the kernels that have run in the wavefront schedule.
    pub fn stage_times(&self) -> Vec<StageTime> {
        self.0.ledger.stages()
    }

    /// Makes a GPU fail as a driver's reset would, to test how a program recovers. The CPU ignores it.
    pub fn simulate_loss(&self) {
        self.0.gpu.iter().for_each(|gpu| gpu.destroy());
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.0.gpu.as_ref()
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.0.ledger
    }

    pub(crate) fn disk(&self) -> &Disk {
        &self.0.disk
    }

    pub(crate) fn pool(&self) -> &Mutex<Option<Pool>> {
        &self.0.pool
    }

    fn program(&self, entry: ItemPath, arguments: &Arguments) -> Result<Arc<Program>, Error> {
        let variant = Variant::new(entry, arguments, self.has_doubles());
        let link = || variant.link(&self.0.disk);
        self.0.programs.get_or_make(&variant, || self.0.ledger.compiling(link))
    }
}
