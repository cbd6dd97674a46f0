//! Scattered light for the `gather` method: it is estimated on a [lattice](super::lattice) of places, and interpolated.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};

use glam::{UVec2, Vec3};
use rayon::prelude::*;
use raywarp_runtime::Device;

use super::gather::Observers;
use super::lattice::LatticePlan;
use super::optics::Medium;
use super::paths::{Paths, Request};
use super::refraction::refraction_table;
use super::{Progress, bands};
use crate::Body;
use crate::error::Result;
use crate::kernels::gather::Views;
use crate::kernels::scattered::{Lattice, ScatteredLight, Sector};
use crate::screens::view;

/// The absolute tolerance, as a fraction of the unshadowed light. Fainter light is gathered only to the accuracy of
/// this much.
const FAINTEST: f64 = 1e-12;
/// The fraction of the unscattered light near a node that counts as its background.
const BACKGROUND: f64 = 0.5;
/// The relative error of a node's prediction, beyond its noise, at which the lattice is refined round it. The next
/// level's predictions are 16 times better where the light is smooth, but no better at a kink, such as where the top of
/// the atmosphere passes into shadow.
const SURPLUS: f64 = 0.03;
/// The factor on the target standard error of a node that has no view in the cells next to it, and so has little weight
/// in any result.
const SLACK: f64 = 3.0;
/// The level from which nodes are so close that interpolation adds little error, and the factor on their target
/// standard error.
const FINE_SLACK: (u32, f64) = (3, 1.3);
/// The most wavelengths whose tables are on the device at once.
const BATCH: usize = 32;
/// The value that stands for no light, since the logarithm of 0 cannot be interpolated.
const DARKNESS: f32 = 1e-20;
/// The typical number of paths of a node of level 1, with its share of finer nodes. It only scales the progress.
const TYPICAL_PATHS: f64 = 1500.0;

/// What is gathered, and with how many paths.
#[derive(Clone, Copy)]
pub struct Goal {
    /// The part of the limb that is gathered, or `None` for the whole body. The lattice is refined only for the whole.
    pub sector: Option<Sector>,
    /// The number of paths from each node, or `None` for as many as the target accuracy takes.
    pub paths: Option<u32>,
}

/// A node at one wavelength.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct NodeBand {
    band: u32,
    node: [u32; 2],
}

/// Gathers scattered light at some wavelengths, from which the light at others is interpolated.
pub struct Gatherer<'a> {
    medium: &'a Medium<'a>,
    plan: &'a LatticePlan<'a>,
    wavelengths: Vec<f64>,
    /// The tables of the first batch of wavelengths, which is mostly the only one.
    first_batch: Paths,
}

/// The logarithms of scattered light at a [`Gatherer`]'s wavelengths, by band and lattice node.
pub struct Gathered {
    wavelengths: Vec<f64>,
    lattice: Lattice,
    logs: Vec<f32>,
    /// The largest relative standard error of a node next to a view, as a fraction of all the light there.
    pub uncertainty: f64,
}

impl<'a> Gatherer<'a> {
    /// Prepares to gather at `wavelengths`, which must increase.
    pub fn new(medium: &'a Medium, plan: &'a LatticePlan, wavelengths: Vec<f64>) -> Result<Self> {
        let first_batch = Paths::new(medium, &wavelengths[..wavelengths.len().min(BATCH)])?;
        Ok(Self { medium, plan, wavelengths, first_batch })
    }

    /// Gathers the light, and reports the fraction that is done to `progress`.
    pub fn gather(&self, device: &Device, goal: Goal, progress: impl Progress) -> Result<Gathered> {
        let (wavelengths, lattice) = (self.wavelengths.clone(), self.plan.lattice);
        let mut gathered = Gathered { wavelengths, lattice, logs: Vec::new(), uncertainty: 0.0 };
        // The total number of paths is not known in advance, so the progress only approaches 1.
        let nodes = (self.plan.nodes(1).count() * self.wavelengths.len()) as f64;
        let (typical, followed) = (nodes * goal.paths.map_or(TYPICAL_PATHS, f64::from), Cell::new(0.0));
        let count = |paths: f64| {
            followed.update(|followed| followed + paths);
            progress(followed.get() / followed.get().hypot(typical))
        };
        for (index, batch) in self.wavelengths.chunks(BATCH).enumerate() {
            let later = (index > 0).then(|| Paths::new(self.medium, batch)).transpose()?;
            let paths = later.as_ref().unwrap_or(&self.first_batch);
            self.refine(device, goal, (batch, paths), &mut gathered, &count)?;
        }
        Ok(gathered)
    }

    /// For each wavelength and node of level 1, the least fraction of the light that arrives unscattered near the node.
    fn unscattered(&self, device: &Device, wavelengths: &[f64]) -> Result<Vec<HashMap<UVec2, f32>>> {
        let Self { medium, plan, .. } = *self;
        let nodes = Vec::from_iter(plan.nodes(1));
        let views = nodes.iter().map(|&node| view(medium.body, medium.top(), plan.point(node), 1.0, 1.0));
        let views = Views { starts: (0..=nodes.len() as u32).collect(), views: views.collect() };
        let (refraction_table, bands) = (refraction_table(medium.body, wavelengths)?, 0..wavelengths.len());
        let go_on = |_| std::ops::ControlFlow::Continue(());
        let mut observers = Observers::new(device, views)?;
        observers.gather(device, &refraction_table, &ScatteredLight::default(), bands, go_on)?;
        let mut fractions = Vec::new();
        observers.fetch(&mut fractions)?;
        let least = |fractions: &[f32]| {
            let own: HashMap<_, _> = nodes.iter().copied().zip(fractions.iter().copied()).collect();
            let near = |node| plan.around(node, plan.stride(1)).map(|other| own[&other]).fold(1.0, f32::min);
            nodes.iter().map(|&node| (node, near(node))).collect()
        };
        Ok(fractions.chunks(nodes.len()).map(least).collect())
    }

    /// The request for the light at `spot`, which is a node of `level`.
    fn request(&self, spot: NodeBand, level: u32, unscattered: &[HashMap<UVec2, f32>]) -> Request {
        let (plan, node) = (self.plan, UVec2::from(spot.node));
        let (point, stride) = (plan.point(node), plan.stride(1));
        let nearest = (node + stride / 2) / stride * stride;
        let fraction = |least: &HashMap<_, f32>| FAINTEST + BACKGROUND * f64::from(least[&nearest]);
        let background = unscattered.get(spot.band as usize).map_or(0.0, fraction) * point.length_squared();
        let slack = match plan.clearance(node, level.max(1)) {
            ..=1.0 if level < FINE_SLACK.0 => 1.0,
            ..=1.0 => FINE_SLACK.1,
            ..=4.0 => SLACK,
            _ => SLACK * SLACK,
        };
        Request { node: plan.observer(point), band: spot.band, background, slack }
    }

    /// Adds the light at `wavelengths` to `gathered`, a level at a time.
    fn refine(
        &self,
        device: &Device,
        goal: Goal,
        (wavelengths, paths): (&[f64], &Paths),
        gathered: &mut Gathered,
        count: &impl Progress,
    ) -> Result<()> {
        let (plan, bands) = (self.plan, 0..wavelengths.len() as u32);
        let unscattered =
            if goal.sector.is_none() { self.unscattered(device, wavelengths)? } else { Vec::new() };
        let around = |spot: NodeBand, level: u32| {
            plan.around(spot.node.into(), plan.stride(level))
                .map(move |node| NodeBand { node: node.into(), ..spot })
        };
        let mut logs = vec![0.0; plan.len() * wavelengths.len()];
        let (mut known, mut mispredicted) = (HashSet::new(), Vec::new());
        for level in 0..=plan.finest {
            if level > 0 {
                logs.par_chunks_mut(plan.len()).for_each(|logs| plan.predict(logs, level));
            }
            let mut wanted: Vec<NodeBand> = if level <= 1 {
                let spots = |node: UVec2| bands.clone().map(move |band| NodeBand { band, node: node.into() });
                plan.nodes(level).flat_map(spots).collect()
            } else {
                mispredicted.drain(..).flat_map(|spot| around(spot, level)).collect()
            };
            loop {
                wanted.retain(|spot| {
                    (level == 0 || plan.clearance(spot.node.into(), level) <= 2.0) && known.insert(*spot)
                });
                if wanted.is_empty() {
                    break;
                }
                // Sorting makes neighbouring threads read the same tables.
                wanted.sort();
                let spots = std::mem::take(&mut wanted);
                let requests: Vec<_> =
                    spots.par_iter().map(|&spot| self.request(spot, level, &unscattered)).collect();
                let estimates =
                    paths.estimate(&device.widest(), (goal.sector, goal.paths), &requests, count)?;
                for ((spot, request), estimate) in spots.into_iter().zip(requests).zip(estimates) {
                    let log = &mut logs[spot.band as usize * plan.len() + plan.index(spot.node.into())];
                    let (predicted, light) = (f64::from(*log).exp(), estimate.light());
                    *log = (light as f32).max(DARKNESS).ln();
                    let error = estimate.error(request.background);
                    if request.slack < SLACK {
                        gathered.uncertainty = gathered.uncertainty.max(error);
                    }
                    let surplus = (light - predicted).abs() / (light.min(predicted) + request.background);
                    if level > 0 && goal.sector.is_none() && surplus > SURPLUS + 2.0 * error {
                        mispredicted.push(spot);
                        wanted.extend(around(spot, level));
                    }
                }
            }
        }
        gathered.logs.extend(logs);
        Ok(())
    }
}

impl Gathered {
    /// The table of three channels, each a sum over the gathered wavelengths with `weights`.
    pub fn mixed(&self, body: &Body, weights: &[Vec3]) -> ScatteredLight {
        let nodes = self.logs.len() / self.wavelengths.len();
        let log = |index: usize| {
            let light = self.logs[index % nodes..].iter().step_by(nodes).map(|log| log.exp());
            let sum: f32 = light.zip(weights).map(|(light, weight)| light * weight[index / nodes]).sum();
            sum.max(DARKNESS).ln()
        };
        let logs: Vec<f32> = (0..3 * nodes).into_par_iter().map(log).collect();
        self.table(body, logs, vec![0.0, 1.0, 2.0])
    }

    /// The table for `wavelengths`, which lie within the range of the gathered ones.
    pub fn scattered_light(mut self, body: &Body, wavelengths: &[f64]) -> ScatteredLight {
        let positions = wavelengths.iter().map(|&nm| bands::position(&self.wavelengths, nm)).collect();
        let logs = std::mem::take(&mut self.logs);
        self.table(body, logs, positions)
    }

    fn table(&self, body: &Body, logs: Vec<f32>, positions: Vec<f32>) -> ScatteredLight {
        let star_distance = body.star.distance as f32;
        ScatteredLight {
            star_distance,
            lattice: self.lattice,
            logs: logs.into(),
            positions: positions.into(),
        }
    }
}
