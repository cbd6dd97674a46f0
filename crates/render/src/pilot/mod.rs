//! The pilot: a render of a few thousand pixels on the host, from which the use of light paths is planned.
//!
//! It runs on the host so that no device compiles a kernel which the render will not need. It depends on the scene, its
//! settings and the pixels that are rendered, and on no clock or number of samples.
//!
//! 1. Camera paths find the places from which light could reach the camera. Targets are fitted to those.
//! 2. Light paths are aimed at the targets, which are then fitted to the light that camera paths find badly. In most scenes
//!    there is little of that, and the pilot ends.
//! 3. Otherwise both are repeated with more paths, and the most efficient strategy is chosen.

mod efficiency;
mod fit;
mod footprint;
mod paths;

use raywarp_kernel::Spec;
use raywarp_scene::Crop;

use self::efficiency::{Candidate, Model};
use self::paths::CameraPaths;
use crate::kernels::World;
use crate::kernels::bidirectional::{Footprint, Scope, Strategy};

/// The least and the most camera paths of the first, small pilot, and of the large one. A film has as many as it has pixels.
const SMALL: (u32, u32) = (1 << 10, 1 << 12);
const LARGE: (u32, u32) = (1 << 12, 1 << 15);
/// The rounds of light paths in the large pilot, each aimed by those before it.
const ROUNDS: u32 = 2;
/// The small pilot must promise this gain for the large one to run.
const PROMISING_GAIN: f32 = 1.1;

/// The radius of merging at the first sample, in widths of a pixel.
const FIRST_RADIUS: f32 = 1.25;
/// The radius in the pilot. It is that of about the hundredth sample.
const TYPICAL_RADIUS: f32 = 0.45 * FIRST_RADIUS;
/// The most gather points of a sample, which bounds their memory.
const MOST_POINTS: u32 = 1 << 22;
/// The fewest and the most light paths of a sample.
const PATHS: (f32, f32) = (64.0, (1 << 28) as f32);

/// What a pilot has decided. The default is plain path tracing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub strategy: Strategy,
    /// The predicted time of a sample, over that of its camera paths.
    pub cost: f32,
}

/// Plans the render of the pixels in `window`.
pub(crate) fn plan(world: &World, window: Crop) -> Plan {
    if !world.lights.kinds.0.nearby && !world.lights.kinds.0.at_infinity || world.settings.max_depth < 3 {
        return Plan::default();
    }
    let (pixels, footprint) = (window.size.element_product(), footprint::measure(world, window));
    let starts_at_infinity = !world.has_boundless_medium();
    let trace_from_camera = |(least, most): (u32, u32)| {
        let paths = pixels.clamp(least, most);
        // The pilot's pixels are as many as its camera paths, and that much wider.
        let width = footprint.width * (pixels as f32 / paths as f32).sqrt();
        let strategy = Strategy {
            scope: Spec(Scope::Shared),
            merges: Spec(true),
            paths,
            starts_at_infinity,
            footprint: Footprint { width, ..footprint },
            first_radius: TYPICAL_RADIUS,
            stride: 1,
            ..Strategy::default()
        };
        CameraPaths::trace(world, window, strategy)
    };

    // Light that no camera path finds must not be overlooked, so a scene that may have some gets the large pilot at once.
    let may_hide_light = world.lights.has_unreachable() && world.materials.has_specular();
    let mut camera = trace_from_camera(if may_hide_light { LARGE } else { SMALL });
    let mut model =
        Model::new(&camera, camera.trace_light_paths(world, fit::first_targets(world, &camera), 0));
    let mut targets = fit::targets(world, &camera, &model.hard_light());
    let best = model.best(&targets);
    if best.map_or(1.0, |best| best.gain) < PROMISING_GAIN {
        return Plan::default();
    }
    if !may_hide_light {
        camera = trace_from_camera(LARGE);
    }
    for round in 1..=ROUNDS {
        model = Model::new(&camera, camera.trace_light_paths(world, targets, round));
        if round < ROUNDS {
            targets = fit::targets(world, &camera, &model.hard_light());
        }
    }
    let Some(Candidate { scope, merges, ratio, stride, cost, .. }) = model.best(&targets) else {
        return Plan::default();
    };
    let stride = stride.max(pixels.div_ceil(MOST_POINTS));
    let strategy = Strategy {
        scope: Spec(scope),
        merges: Spec(merges),
        paths: (ratio * pixels as f32).clamp(PATHS.0, PATHS.1) as u32,
        targets,
        starts_at_infinity,
        footprint,
        first_radius: FIRST_RADIUS * (stride as f32).sqrt(),
        stride,
    };
    Plan { strategy, cost }
}
