//! The interface between the renderer and an integrator, and the integrators that come with it.

mod auto;
mod launcher;
mod light;
mod path;

use raywarp_kernel::Buffer;
use raywarp_scene as scene;

pub use self::auto::forced_light_paths;
pub use self::launcher::Launcher;
pub(crate) use self::launcher::{Measurements, Observer, Stop};
pub(crate) use self::path::memory as path_tracer_memory;
use crate::Error;
use crate::kernels::bidirectional::Strategy;
use crate::kernels::{Estimate, Pass, World};

/// A method of estimating the light that reaches the camera, as its host sees it: the code that launches its kernels.
///
/// The renderer divides the samples into passes, paces them, and adds each to the film. An integrator traces one pass at a
/// time. So that shards and resumed renders agree, a sample must depend only on the world, its cell and its number.
///
/// `docs/extending.md` has an example.
pub trait Integrator: Send {
    /// Stores an estimate for each thread of the pass, and adds any splats.
    fn trace(&mut self, work: &mut Work) -> Result<(), Error>;

    /// Studies `world` before a film is made of its pixels in `window`, and so before any other method is called for that film.
    fn plan(&mut self, _world: &World, _window: scene::Crop) -> Workload {
        Workload::default()
    }

    /// Starts a new film, perhaps of a changed world, with a pass that has no threads. Launching the kernels for it compiles
    /// them and uploads the scene.
    fn prepare(&mut self, work: &mut Work) -> Result<(), Error> {
        self.trace(work)
    }

    /// Whether its kernels call [`Pass::splat`]. The film then keeps 48 more bytes for each pixel.
    fn splats(&self) -> bool {
        false
    }

    /// The number of the first sample after `sample` that is traced in another way, such as the first to use what has been
    /// learned. No pass holds both.
    fn end_of_phase(&self, _world: &World, _sample: u32) -> u32 {
        u32::MAX
    }
}

/// What an integrator does beside the kernel that [`Launcher::launch`] runs. The default is nothing.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Workload {
    /// The time that it takes, over that kernel's. Passes are that much smaller.
    pub extra_cost: f32,
    /// How the default integrator uses light paths. Each film has its own, since one renderer may fill several by turns.
    pub(crate) strategy: Strategy,
}

/// One pass, with the arguments for its kernels.
#[non_exhaustive]
pub struct Work<'a> {
    /// The scene.
    pub world: &'a World,
    /// The samples, and the cells of the film.
    pub pass: &'a Pass,
    /// An element for each thread, to be set to a [`Pass::estimate`].
    pub estimates: &'a mut Buffer<Estimate>,
    /// The sums for [`Pass::splat`]. It is empty unless the integrator [splats](Integrator::splats).
    pub splats: &'a mut Buffer<u64>,
    /// The film's [`Workload::strategy`].
    pub(crate) strategy: &'a Strategy,
    /// Launches a kernel with a thread for each sample of each cell.
    pub launcher: Launcher<'a>,
}

/// The integrator that a scene's settings name.
pub(crate) fn built_in(name: scene::Integrator) -> Box<dyn Integrator> {
    match name {
        scene::Integrator::Auto => Box::new(auto::Auto::new(None)),
        scene::Integrator::Path => Box::new(path::PathTracer::new()),
        scene::Integrator::Light => Box::new(light::LightTracer),
    }
}
