//! Fits [targets](crate::kernels::bidirectional::target) to weighted places, by expectation maximisation.

use glam::Vec3;

use super::paths::CameraPaths;
use crate::kernels::World;
use crate::kernels::bidirectional::target::{TARGETS, Target};

pub(super) type Targets = [Target; TARGETS];

/// The most places that a fit reads.
const MOST_PLACES: usize = 384;
const ROUNDS: u32 = 10;
/// Each target is fitted as if it had this many places more, at a quarter of the radius of all. So one that few places
/// support stays wide.
const PRIOR_PLACES: f32 = 0.5;
/// The shares of the light paths that go to the whole scene and, once the hard light is known, to all that might cast some.
const SCENE_SHARE: f32 = 0.04;
const BROAD_SHARE: f32 = 0.08;

/// A point through which light may reach the camera.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub position: Vec3,
    /// The direction from which the light comes, or zero if that is not known.
    pub to_light: Vec3,
    pub weight: f32,
}

/// The targets for a scene of which only camera paths are known, and perhaps some `hidden` light. Most light paths go to
/// mirrors and glass.
pub(super) fn first_targets(world: &World, camera: &CameraPaths, hidden: &[Place]) -> Targets {
    let (found, least) = (&camera.findings, camera.strategy.footprint.width);
    let hidden = fit(hidden, 3, 0.25 * least);
    let count = if hidden.is_empty() { 3 } else { 2 };
    mix(
        world,
        [(0.6, hidden), (0.6, fit(&found.casters, count, least)), (0.36, fit(&found.vertices, count, least))],
    )
}

/// The targets for the `hard` light that the pilot has found.
pub(super) fn targets(world: &World, camera: &CameraPaths, hard: &[Place]) -> Targets {
    let (found, least) = (&camera.findings, camera.strategy.footprint.width);
    let broad = if found.casters.is_empty() { &found.vertices } else { &found.casters };
    let share = 1.0 - BROAD_SHARE - SCENE_SHARE;
    mix(world, [(share, fit(hard, TARGETS - 2, 0.25 * least)), (BROAD_SHARE, fit(broad, 1, least))])
}

/// One mixture of the whole scene and of some `groups`, each with its share. An empty group leaves its share to the others.
fn mix(world: &World, groups: impl IntoIterator<Item = (f32, Vec<Target>)>) -> Targets {
    let bounds = world.geometry.bounds;
    let radius = (0.25 * world.width()).max(1e-12);
    let scene =
        Target { centre: bounds.min.midpoint(bounds.max), radius, axis: Vec3::Z, probability: SCENE_SHARE };
    let mut all = vec![scene];
    for (share, group) in groups {
        all.extend(
            group.into_iter().map(|target| Target { probability: share * target.probability, ..target }),
        );
    }
    let total: f32 = all.iter().map(|target| target.probability).sum();
    std::array::from_fn(|index| match all.get(index) {
        Some(&target) => Target { probability: target.probability / total, ..target },
        None => Target { probability: 0.0, ..scene },
    })
}

/// At most [`MOST_PLACES`] of `places`, by systematic resampling. Each has a weight of 1, or a few times that if it is heavy.
fn resample(places: &[Place]) -> Vec<Place> {
    let sound =
        || places.iter().filter(|place| place.weight > 0.0 && (place.position * place.weight).is_finite());
    let (step, mut rest) =
        (sound().map(|place| f64::from(place.weight)).sum::<f64>() / MOST_PLACES as f64, 0.5);
    let keep = |place: &Place| {
        rest += f64::from(place.weight) / step;
        let copies = rest.floor();
        rest -= copies;
        (copies > 0.0).then_some(Place { weight: copies.sqrt() as f32, ..*place })
    };
    sound().filter_map(keep).collect()
}

/// Up to `count` targets for `places`, none with less than the `least` radius. Their probabilities add up to 1.
fn fit(places: &[Place], count: usize, least: f32) -> Vec<Target> {
    let places = resample(places);
    let Some(first) = places.first() else { return Vec::new() };
    let farthest = places.iter().map(|place| place.position.distance(first.position)).fold(least, f32::max);
    let mut targets =
        vec![Target { centre: first.position, radius: farthest, axis: Vec3::Z, probability: 1.0 }];
    (0..ROUNDS).for_each(|_| improve(&mut targets, &places, least, least));
    let prior = (0.25 * targets[0].radius).max(least);
    while targets.len() < count {
        // The next target starts at the place that a sum of the weights, each over its density, reaches halfway.
        let neglect = |place: &Place| {
            place.weight / targets.iter().map(|target| density(target, place)).sum::<f32>().sqrt()
        };
        let mut rest = 0.5 * places.iter().map(neglect).sum::<f32>();
        let halfway = places.iter().find(|place| {
            rest -= neglect(place);
            rest <= 0.0
        });
        let centre = halfway.unwrap_or(first).position;
        targets.push(Target { centre, radius: prior, axis: Vec3::Z, probability: 1.0 / count as f32 });
        (0..2).for_each(|_| improve(&mut targets, &places, prior, least));
    }
    (0..ROUNDS * u32::from(count > 1)).for_each(|_| improve(&mut targets, &places, prior, least));
    targets
}

/// The density of a target's rays at a place, if they ran square to the surface that the places lie on.
fn density(target: &Target, place: &Place) -> f32 {
    let spread2 = target.radius * target.radius + target.centre.distance_squared(place.position);
    (target.probability * (target.radius / spread2).powi(2)).max(f32::MIN_POSITIVE)
}

/// One round of expectation maximisation for a mixture of Student's t distributions. `prior` is the radius that a target
/// takes without places.
fn improve(targets: &mut [Target], places: &[Place], prior: f32, least: f32) {
    #[derive(Clone, Copy, Default)]
    struct Sums {
        weight: f32,
        pull: f32,
        shift: Vec3,
        spread: f32,
        axis: Vec3,
    }
    let mut sums = [Sums::default(); TARGETS];
    for place in places {
        let total: f32 = targets.iter().map(|target| density(target, place)).sum();
        for (target, sums) in targets.iter().zip(&mut sums) {
            let (weight, offset) =
                (place.weight * density(target, place) / total, place.position - target.centre);
            // Places in the tail pull less.
            let pull = 2.0 * weight / (1.0 + (offset / target.radius).length_squared());
            sums.weight += weight;
            sums.pull += pull;
            sums.shift += pull * offset;
            sums.spread += pull * offset.length_squared();
            sums.axis += weight * place.to_light;
        }
    }
    let total: f32 = sums.iter().map(|sums| sums.weight).sum();
    for (target, sums) in targets.iter_mut().zip(sums) {
        *target = Target {
            centre: target.centre + sums.shift / sums.pull.max(f32::MIN_POSITIVE),
            radius: ((sums.spread + PRIOR_PLACES * prior * prior) / (sums.weight + PRIOR_PLACES))
                .sqrt()
                .max(least),
            axis: sums.axis.normalize_or(Vec3::Z),
            probability: sums.weight / total,
        };
    }
}
