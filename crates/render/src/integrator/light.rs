//! The host of the [light tracer](crate::kernels::integrator::light).

use super::auto::Grids;
use super::{Integrator, Work};
use crate::Error;
use crate::kernels::World;
use crate::kernels::bidirectional::Strategy;
use crate::kernels::guiding::Guide;
use crate::kernels::integrator::light::trace_light_path;

/// The stages of [`trace_light_path`].
const STAGES: &[&str] = &["camera rays and emission", "connections and bounces", "shading"];

pub(super) struct LightTracer;

impl Integrator for LightTracer {
    fn trace(&mut self, work: &mut Work) -> Result<(), Error> {
        let (unguided, strategy) = (&Guide::default(), &Strategy::of_light_tracer());
        let Grids { heads, links, spots, viewers } = &Grids::new(0, 0);
        work.launcher.launch_with_stages(
            STAGES,
            trace_light_path::call(
                work.world,
                unguided,
                strategy,
                work.pass,
                heads,
                links,
                spots,
                viewers,
                work.splats,
                work.estimates,
            ),
        )
    }

    fn prepare(&mut self, work: &mut Work) -> Result<(), Error> {
        check(work.world).map_err(|feature| Error::Unsupported { integrator: "light tracer", feature })?;
        self.trace(work)
    }

    fn splats(&self) -> bool {
        true
    }
}

/// Names the light in `world` at which no light path can start, if there is any.
fn check(world: &World) -> Result<(), &'static str> {
    if world.media.emit() {
        return Err("a medium that emits");
    }
    if world.has_boundless_medium() && (world.lights.kinds.0.at_infinity || world.lights.has_environment()) {
        return Err("a light at infinity beyond a medium that has no boundary");
    }
    Ok(())
}
