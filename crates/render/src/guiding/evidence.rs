//! What a survey found, and what some foci would do to it.
//!
//! *Noise* is the mean square of the light that paths find at once. If aiming multiplies the density of a leg by some
//! *relief*, it divides the noise behind that leg by the same.

use std::ops::AddAssign;

use glam::Vec2;
use rayon::prelude::*;

use super::ellipsoid::{self, Moments};
use crate::kernels::focus::{self, FOCI, Focus, View};
use crate::kernels::survey::Leg;

/// The part that counts of what aiming takes from the other bounces. Russian roulette makes up for the rest.
const BOUNCE_PRICE: f32 = 0.85;
/// Foci are shaped as if they got this many times their rays. Otherwise each would shrink to its few brightest paths.
const SHAPING_BOOST: f32 = 5.0;

/// The spikes that one thread takes. They are fixed, so that sums do not depend on the number of threads.
const CHUNK: usize = 64;

/// A path that found much light at once.
pub(super) struct Spike {
    pub number: u32,
    pub noise: f32,
    /// See [`Route::bright`](crate::kernels::survey::Route::bright).
    pub legs: [Leg; 4],
}

pub(super) struct Evidence {
    pub spikes: Vec<Spike>,
    /// Some bounces, at random.
    pub typical: Vec<Leg>,
    pub has_sky: bool,
}

/// How a leg's origin sees each focus, and the shares of its rays that it wants to aim there.
fn wishes(leg: &Leg, foci: &[Focus]) -> ([View; FOCI], [Vec2; FOCI]) {
    let (mut views, mut shares) = ([View::default(); FOCI], [Vec2::ZERO; FOCI]);
    for ((focus, view), share) in foci.iter().zip(&mut views).zip(&mut shares) {
        *view = focus.view(leg.origin);
        *share = focus.rates * (view.exposure(focus, leg.facing) * view.distance());
    }
    (views, shares)
}

fn total(shares: &[Vec2; FOCI]) -> f32 {
    shares.iter().sum::<Vec2>().element_sum()
}

/// What each focus adds to the density of one leg and takes from it, as shares of that.
struct Effect<'a> {
    leg: &'a Leg,
    views: [View; FOCI],
    added: [Vec2; FOCI],
    taken: [Vec2; FOCI],
    relief: f32,
    boosted_relief: f32,
}

impl<'a> Effect<'a> {
    fn on(leg: &'a Leg, is_shadow: bool, foci: &[Focus]) -> Self {
        let (views, wanted) = wishes(leg, foci);
        let scales = focus::scales(wanted.iter().sum(), leg.breadth);
        let (price, finders) =
            if is_shadow { (Vec2::Y, Vec2::ZERO) } else { (BOUNCE_PRICE * Vec2::X, Vec2::X) };
        // Both kinds of aimed ray can find the sky.
        let finders = if leg.length == 0.0 { Vec2::ONE } else { finders };
        let mut added = [Vec2::ZERO; FOCI];
        for (index, focus) in foci.iter().enumerate().filter(|_| finders != Vec2::ZERO) {
            let density = ellipsoid::density(focus, &views[index], leg.direction);
            added[index] = wanted[index] * scales * finders * (density / leg.pdf);
        }
        let taken = wanted.map(|share| share * scales * price);
        let (relief, boosted_relief) =
            (1.0 + total(&added) - total(&taken), 1.0 + SHAPING_BOOST * total(&added));
        Self { leg, views, added, taken, relief, boosted_relief }
    }
}

/// What one focus does to the noise.
#[derive(Clone, Copy)]
pub(super) struct Account {
    /// Those of the rays that it helps, by how much.
    pub moments: Moments,
    /// How fast the noise falls with each rate by the rays that it adds, and rises by those that it takes.
    pub saving: Vec2,
    pub price: Vec2,
}

impl Account {
    const ZERO: Self = Self { moments: Moments::ZERO, saving: Vec2::ZERO, price: Vec2::ZERO };
}

impl AddAssign for Account {
    fn add_assign(&mut self, other: Self) {
        self.moments += other.moments;
        self.saving += other.saving;
        self.price += other.price;
    }
}

/// How some foci fare.
pub(super) struct Trial {
    /// The noise that is left of each spike.
    pub left: Vec<f32>,
    pub accounts: [Account; FOCI],
}

impl Trial {
    pub fn noise(&self) -> f32 {
        self.left.iter().sum()
    }
}

impl Evidence {
    /// The mean shares of its rays that a vertex wants to aim at each focus.
    pub fn demands(&self, foci: &[Focus]) -> [Vec2; FOCI] {
        let mut sums = [Vec2::ZERO; FOCI];
        for leg in &self.typical {
            sums.iter_mut().zip(wishes(leg, foci).1).for_each(|(sum, share)| *sum += share);
        }
        sums.map(|sum| sum / self.typical.len() as f32)
    }

    pub fn try_out(&self, foci: &[Focus]) -> Trial {
        let (mut left, mut accounts) = (vec![0.0; self.spikes.len()], [Account::ZERO; FOCI]);
        let chunks = self.spikes.par_chunks(CHUNK).zip(left.par_chunks_mut(CHUNK));
        for part in Vec::from_par_iter(chunks.map(|(spikes, left)| settle(spikes, foci, left))) {
            accounts.iter_mut().zip(part).for_each(|(all, own)| *all += own);
        }
        Trial { left, accounts }
    }
}

/// The accounts of `foci` for some spikes, and in `left` the noise that is left of each.
fn settle(spikes: &[Spike], foci: &[Focus], left: &mut [f32]) -> [Account; FOCI] {
    let (mut accounts, mut effects) = ([Account::ZERO; FOCI], Vec::new());
    for (Spike { noise, legs: [bounces @ .., shadow], .. }, left) in spikes.iter().zip(left) {
        let legs = bounces.iter().map(|leg| (leg, false)).chain([(shadow, true)]);
        effects.clear();
        effects.extend(
            legs.filter(|(leg, _)| leg.pdf > 0.0).map(|(leg, is_shadow)| Effect::on(leg, is_shadow, foci)),
        );
        *left = noise / effects.iter().map(|effect| effect.relief).product::<f32>();
        let boosted = noise / effects.iter().map(|effect| effect.boosted_relief).product::<f32>();
        for effect in &effects {
            let (share, boosted) = (*left / effect.relief, boosted * SHAPING_BOOST / effect.boosted_relief);
            for (index, (account, focus)) in accounts.iter_mut().zip(foci).enumerate() {
                account.price += effect.taken[index] * share;
                if effect.added[index] != Vec2::ZERO {
                    account.saving += effect.added[index] * share;
                    let weight = effect.added[index].element_sum() * boosted;
                    account.moments += Moments::of(focus, &effect.views[index], effect.leg.direction, weight);
                }
            }
        }
    }
    accounts
}
