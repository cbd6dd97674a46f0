//! Forward Monte Carlo: emits photons from the star, and traces them through the atmosphere.
//!
//! A photon has one wavelength, and leaves as two rays. One is its unscattered light, times the transmittance. The
//! other is a next-event estimate of all its scattered light: one collision of its random walk is picked at random, and
//! a ray from there is sent down the shadow.

use std::f32::consts::TAU;
use std::sync::atomic::AtomicU64;

use glam::{UVec2, Vec2, Vec3};
use raywarp_kernel::{Data, Spec, kernel};
use raywarp_sampling::sampler::Sampler;

use super::air::{Air, Flight, FlightEnd, OPAQUE};
use super::star::Band;
use super::tally::{Counter, Exit, RUN, count, units};
use super::walk::{Collision, ImpactDistribution, walk};
use super::{KERNELS, deflect};

/// Where photons come from, and where scattered ones are sent.
#[derive(Clone, Copy, Data, Debug)]
pub struct Source {
    /// The versine, 1 - cos, of the star's angular radius.
    pub versine: f32,
    /// The inverse of the star's distance.
    pub inverse_distance: f32,
    /// The fraction of the photons that pass over the limb. The rest are aimed at the ground.
    pub limb_share: f32,
    /// The weight of a km² of the beam, in the tally's fixed-point units.
    pub units: f32,
    /// The distribution of scattered rays: uniform in ln(q + x) up to q = y, where q is the versine of their angle to
    /// the axis.
    pub spread: Vec2,
    /// Whether unscattered light is tallied.
    pub unscattered: bool,
    /// Selects the random numbers.
    pub seed: u32,
}

/// The photons of one launch. A *stream* is one batch of one wavelength, with random numbers of its own.
#[derive(Clone, Copy, Data, Debug)]
pub struct Round {
    /// The number of the launch's first stream.
    pub first_stream: u32,
    /// The band of the launch's first stream.
    pub first_band: u32,
    /// The number of streams of each band.
    pub batches: u32,
    /// The number of photons of a stream, over all rounds.
    pub photons: u32,
    /// The streams below this number have one photon more.
    pub fuller_streams: u32,
    /// The number of [runs](RUN) that each stream has in a round.
    pub runs: u32,
    /// This round's number. A round takes every `rounds`th run, so that all rounds cost the same. Each stream starts at
    /// a random run, so that any subset of the rounds is an unbiased sample.
    pub number: u32,
    /// The number of rounds.
    pub rounds: u32,
}

impl Source {
    /// Samples a direction for scattered light, and returns it with the inverse of its density.
    #[inline]
    fn sample_direction(self, point: Vec2) -> (Vec3, f32) {
        let range = (self.spread.y / self.spread.x).ln_1p();
        let versine = (self.spread.x * (point.x * range).exp_m1()).min(2.0);
        (deflect(Vec3::X, versine, point.y), TAU * range * (versine + self.spread.x))
    }
}

#[inline]
fn exit(flight: Flight, weight: f32, dither: f32) -> Exit {
    let (position, direction) = (flight.ray.position(), flight.ray.direction);
    Exit { position, weight: weight * flight.escaping(), direction, dither }
}

#[inline]
fn account(counters: &[AtomicU64], thread: u32, end: FlightEnd, amount: u64) {
    let counter = match end {
        FlightEnd::Space => Counter::Escaped,
        FlightEnd::Ground => Counter::Grounded,
        FlightEnd::Collision => Counter::Absorbed,
    };
    count(counters, thread, counter, amount);
}

/// Traces one photon.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn trace(
    thread: u32,
    air: &Air,
    bands: &[Band],
    source: Source,
    round: Round,
    scattering: Spec<bool>,
    counters: &[AtomicU64],
    exits: &mut [Exit; 2],
) {
    *exits = [Exit::default(); 2];
    let (run, stream) = (thread / RUN % round.runs, thread / RUN / round.runs);
    let (band, stream) = (round.first_band + stream / round.batches, round.first_stream + stream);
    let key = UVec2::new(stream & 0xffff, stream >> 16);
    let shift = Sampler::new(source.seed, key, u32::MAX).point_bits(0).x % round.rounds;
    let number = (run * round.rounds + (round.number + shift) % round.rounds) * RUN + thread % RUN;
    let photons = round.photons + u32::from(stream < round.fuller_streams);
    if number >= photons {
        return;
    }
    let sampler = Sampler::new(source.seed, key, number);
    let (star, jitter, dither) = (bands[band as usize], sampler.point(1), sampler.number(2));

    // The shadow is symmetric about its axis, so every photon can pass on the side of +y.
    let impacts = ImpactDistribution {
        top: air.radius + air.thickness,
        span: star.span,
        limb_share: source.limb_share,
    };
    let (depth, width) = impacts.sample(((number as f32 + jitter.x) / photons as f32).min(1.0));
    let (direction, radiance) = star.sample(Vec3::X, source.versine, sampler.point(0));
    let mut start = air.entering(depth);
    (start.direction, start.outward) = (direction, (Vec3::Y - direction * direction.y).normalize());
    let start = start.bent(-start.impact * source.inverse_distance);
    let weight =
        source.units * TAU * start.impact * width * radiance * (round.photons as f32 / photons as f32);

    let whole = air.propagate(band, start, OPAQUE);
    exits[0] = exit(whole, if source.unscattered { weight } else { 0.0 }, dither);
    let unscattered = weight * (-whole.depth).exp();
    let (mut rest, mut end) = (weight - unscattered, FlightEnd::Collision);
    if scattering.0 {
        let (mut picked, mut collisions) =
            (Collision { ray: start, weight: 0.0, order: 0, probability: 0.0 }, 0.0);
        let (left, fate) = walk(air, band, (start, whole), (jitter.y, sampler), |collision| {
            collisions = (collision.order + 1) as f32;
            if collision.probability * collisions < 1.0 {
                picked = collision;
            }
        });
        (rest, end) = (weight * left, fate);
        if collisions > 0.0 {
            let (direction, solid_angle) = source.sample_direction(sampler.point(3));
            let share =
                picked.weight * collisions * air.scattering(band, picked.ray, direction) * solid_angle;
            exits[1] =
                exit(air.propagate(band, picked.ray.towards(direction), OPAQUE), weight * share, dither);
        }
    }
    count(counters, thread, Counter::Photons, 1);
    count(counters, thread, Counter::Crossed, u64::from(exits[0].weight > 0.0));
    count(counters, thread, Counter::Entered, units(weight, dither));
    account(counters, thread, whole.end, units(unscattered, dither));
    account(counters, thread, end, units(rest, dither));
}
