//! The pilot: a render of a few thousand pixels on the host, from which the use of light paths is planned.
//!
//! It runs on the host so that no device compiles a kernel which the render will not need. It depends on the scene, its
//! settings and the pixels that are rendered, and on no clock or number of samples.
//!
//! 1. Camera paths find the places from which light could reach the camera. Under a point, a spot or a sun, some light paths
//!    try each shape that may cast a caustic. Targets are fitted to both.
//! 2. Light paths are aimed at the targets, which are then fitted to the light that camera paths find badly. In most scenes
//!    there is little of that, and the pilot ends.
//! 3. Otherwise both are repeated with more paths, and the most efficient strategy is chosen.

mod efficiency;
mod fit;
mod footprint;
mod paths;
mod suspects;

use raywarp_kernel::Spec;
use raywarp_scene::Crop;

pub(crate) use self::efficiency::Choice;
use self::efficiency::Model;
use self::paths::CameraPaths;
pub(crate) use self::suspects::suspects;
use crate::guiding;
use crate::kernels::World;
use crate::kernels::bidirectional::{Footprint, Scope, Strategy};

/// The camera paths of the small pilot.
const SMALL: u32 = 1 << 11;
/// The large one has a camera path for so many pixels, within these bounds.
const PIXELS_A_PATH: u32 = 32;
const LARGE: (u32, u32) = (1 << 13, 1 << 15);
/// The rounds of light paths in the large pilot, each aimed by those before it.
const ROUNDS: u32 = 2;

/// The radius of merging at the first sample, in widths of a pixel.
const FIRST_RADIUS: f32 = 1.25;
/// The radius in the pilot. It is that of about the hundredth sample.
const TYPICAL_RADIUS: f32 = 0.45 * FIRST_RADIUS;
/// The most gather points of a sample, which bounds their memory.
const MOST_POINTS: u32 = 1 << 22;
/// The fewest and the most light paths of a sample.
const PATHS: (f32, f32) = (64.0, (1 << 28) as f32);

/// The strategy for the pixels in `window`, and the predicted time of its samples over that of their camera paths. It is `None`
/// where plain path tracing is best, unless a choice is `forced`.
pub(crate) fn plan(world: &World, window: Crop, forced: Option<Choice>) -> Option<(Strategy, f32)> {
    if !world.lights.kinds.0.nearby && !world.lights.kinds.0.at_infinity || world.settings.max_depth < 3 {
        return None;
    }
    let (pixels, footprint) = (window.size.element_product(), footprint::measure(world, window));
    let (is_boundless, camera_worth) = (Spec(world.has_boundless_medium()), guiding::expected_gain(world));
    let trace_from_camera = |paths: u32| {
        // The pilot's pixels are as many as its camera paths, and that much wider.
        let width = footprint.width * (pixels as f32 / paths as f32).sqrt();
        let strategy = Strategy {
            scope: Spec(Scope::Shared),
            merges: Spec(true),
            paths,
            camera_worth: 1.0,
            is_boundless,
            footprint: Footprint { width, ..footprint },
            first_radius: TYPICAL_RADIUS,
            stride: 1,
            ..Strategy::default()
        };
        CameraPaths::trace(world, window, strategy)
    };

    let large = (pixels / PIXELS_A_PATH).clamp(LARGE.0, LARGE.1);

    // Light that no camera path finds must not be overlooked, so a scene that may have some gets the large pilot at once.
    let may_hide_light = world.lights.has_unreachable() && world.materials.has_specular();
    let mut camera = trace_from_camera(if may_hide_light && forced.is_none() { large } else { SMALL });
    let hidden = if may_hide_light { camera.try_suspects(world) } else { Vec::new() };
    let mut surroundings = Vec::new();
    let mut trace_from_lights = |camera: &CameraPaths, targets, round| {
        let (strategy, findings) = camera.trace_light_paths(world, targets, round);
        surroundings.extend_from_slice(&findings.surroundings);
        Model::new(camera, strategy, findings)
    };
    let mut model = trace_from_lights(&camera, fit::first_targets(world, &camera, &hidden), 0);
    let mut targets = fit::targets(world, &camera, &model.hard_light());
    let choose = |model: &Model, targets: &_| forced.or_else(|| model.best(targets, camera_worth));
    choose(&model, &targets)?;
    if !may_hide_light && forced.is_none() {
        camera = trace_from_camera(large);
    }
    for round in (1..=ROUNDS).filter(|_| forced.is_none()) {
        model = trace_from_lights(&camera, targets, round);
        if round < ROUNDS {
            targets = fit::targets(world, &camera, &model.hard_light());
        }
    }
    surroundings.dedup();
    let choice = choose(&model, &targets)?;
    let (Choice { scope, merges, ratio }, stride) =
        (choice, choice.stride().max(pixels.div_ceil(MOST_POINTS)));
    let strategy = Strategy {
        scope: Spec(scope),
        merges: Spec(merges),
        paths: (ratio * pixels as f32).clamp(PATHS.0, PATHS.1) as u32,
        camera_worth,
        targets,
        is_boundless,
        lights_share_surroundings: Spec(surroundings.len() == 1),
        surroundings: surroundings.pop().unwrap_or_default(),
        footprint,
        first_radius: FIRST_RADIUS * (stride as f32).sqrt(),
        stride,
    };
    Some((strategy, model.cost(choice)))
}
