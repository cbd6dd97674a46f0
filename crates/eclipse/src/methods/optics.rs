//! A body's air as tables by height, one for each wavelength.

use std::f64::consts::TAU;

use glam::{Vec2, Vec4};
use rayon::prelude::*;

use crate::error::Result;
use crate::kernels::air::{Air, LEVELS, PHASE_BINS, bin_versine};
use crate::kernels::star::Band;
use crate::{Body, Constituent, Density, Phase, Spectrum};

/// How long the steps of a ray may be.
#[derive(Clone, Copy)]
pub struct Stepping {
    /// The fraction of the local scale height that one step may span.
    fineness: f64,
    /// The fraction of the whole atmosphere's height that one step may span.
    longest: f64,
    /// The optical depth of a grazing ray under which changes in the extinction do not matter.
    negligible: f64,
}

/// Steps that give a ray's bend and optical depth closely.
pub const FINE: Stepping = Stepping { fineness: 0.3, longest: 0.4 * 0.3, negligible: 0.01 };
/// Steps for gathering scattered light, which hardly depends on the exact bend, but in twilight comes from the thinnest
/// air.
pub const COARSE: Stepping = Stepping { fineness: 0.8, longest: 0.08, negligible: 1e-6 };

/// The densities of a body's air, from its opaque surface to a top.
pub struct Medium<'a> {
    pub body: &'a Body,
    pub radius: f64,
    pub thickness: f64,
    /// The density of the refracting gas at each level, less its density at the top, so that n has no jump there.
    gas: Vec<f64>,
    /// Each constituent, with its density by level.
    pub parts: Vec<(&'a Constituent, Vec<f64>)>,
}

/// The air at one wavelength, by level.
pub struct Optics {
    /// The refractivity n - 1.
    pub refractivity: Vec<f64>,
    pub extinction: Vec<f64>,
}

impl<'a> Medium<'a> {
    /// Samples the atmosphere of `body`. An airless body gets a shell of vacuum that is `vacuum` radii thick.
    pub fn new(body: &'a Body, vacuum: f64) -> Self {
        Self::sampled(body, vacuum, LEVELS)
    }

    /// Samples the atmosphere at this many `levels`. The kernels' [`Air`] needs the number that [`Self::new`] uses.
    pub fn sampled(body: &'a Body, vacuum: f64, levels: u32) -> Self {
        let (radius, air) = (body.opaque_radius(), body.atmosphere.as_ref());
        let thickness = air.map_or(vacuum * radius, |air| air.height - body.opaque_height);
        let sample = |density: &Density| {
            let height = |level| body.opaque_height + thickness * f64::from(level) / f64::from(levels - 1);
            Vec::from_iter((0..levels).map(|level| density.at(height(level))))
        };
        let refraction = air.and_then(|air| air.refraction.as_ref());
        let gas = refraction.map_or(vec![0.0; levels as usize], |refraction| sample(&refraction.density));
        let gas = gas.iter().map(|density| density - gas[gas.len() - 1]).collect();
        let parts =
            air.iter().flat_map(|air| &air.constituents).map(|part| (part, sample(&part.density))).collect();
        Self { body, radius, thickness, gas, parts }
    }

    pub fn top(&self) -> f64 {
        self.radius + self.thickness
    }

    /// The height between levels.
    pub fn spacing(&self) -> f64 {
        self.thickness / (self.gas.len() - 1) as f64
    }

    fn scatterers(&self) -> impl Iterator<Item = &(&'a Constituent, Vec<f64>)> {
        self.parts.iter().filter(|(part, _)| part.scattering != Spectrum::Constant(0.0))
    }

    /// Whether anything in it scatters.
    pub fn scatters(&self) -> bool {
        self.scatterers().next().is_some()
    }

    pub fn optics(&self, nm: f64) -> Optics {
        let refraction = self.body.atmosphere.as_ref().and_then(|air| air.refraction.as_ref());
        let unit = refraction.map_or(0.0, |refraction| refraction.refractivity.at(nm));
        let refractivity = Vec::from_iter(self.gas.iter().map(|density| unit * density));
        let mut extinction = vec![0.0; self.gas.len()];
        for (part, densities) in &self.parts {
            let unit = part.scattering.at(nm) + part.absorption.at(nm);
            extinction.iter_mut().zip(densities).for_each(|(sum, density)| *sum += unit * density);
        }
        Optics { refractivity, extinction }
    }

    fn gradient(&self, values: &[f64]) -> Vec<f64> {
        let slope = |level: usize| {
            let (below, above) = (level.saturating_sub(1), (level + 1).min(values.len() - 1));
            (values[above] - values[below]) / ((above - below) as f64 * self.spacing())
        };
        (0..values.len()).map(slope).collect()
    }

    /// The *lift* at each level: n r less the body's radius. n r is the impact parameter of a ray that is horizontal
    /// there.
    pub fn lifts(&self, optics: &Optics) -> Vec<f64> {
        let heights = (0..).map(|level| f64::from(level) * self.spacing());
        optics
            .refractivity
            .iter()
            .zip(heights)
            .map(|(excess, height)| height + (self.radius + height) * excess)
            .collect()
    }

    /// The depth below the top of the lowest impact parameter whose ray misses the ground.
    pub fn span(&self, optics: &Optics) -> f64 {
        self.thickness - self.lifts(optics).into_iter().fold(f64::INFINITY, f64::min)
    }

    pub fn bands(&self, wavelengths: &[f64]) -> Result<Vec<Band>> {
        let band = |&nm: &f64| {
            let limb = self.body.star.limb(nm)?.map(|term| term as f32);
            Ok(Band { limb, span: self.span(&self.optics(nm)) as f32, unused: 0.0 })
        };
        wavelengths.par_iter().map(band).collect::<Vec<_>>().into_iter().collect()
    }

    /// The height that a step may span at each level. It is short where the air changes quickly, unless there is
    /// too little to matter, and it shrinks ahead of such places.
    fn strides(&self, optics: &Optics, gradient: &[f64], stepping: Stepping) -> Vec<f64> {
        let Stepping { fineness, longest, negligible } = stepping;
        let chord = (self.radius * self.thickness).sqrt();
        let mut strides = vec![longest * self.thickness; LEVELS as usize];
        for (values, negligible) in [(&optics.extinction[..], negligible / chord), (gradient, 3e-5 / chord)] {
            for ((stride, value), change) in strides.iter_mut().zip(values).zip(self.gradient(values)) {
                *stride =
                    stride.min(fineness * (value.abs() + negligible) / change.abs()).max(self.spacing());
            }
        }
        // A step covers at most 0.6 of the way to a thin layer, or it could pass over it.
        let (last, growth) = (strides.len() - 1, (1.6 * fineness).min(0.6) * self.spacing());
        for level in 0..last {
            strides[level + 1] = strides[level + 1].min(strides[level] + growth);
        }
        for level in (0..last).rev() {
            strides[level] = strides[level].min(strides[level + 1] + growth);
        }
        strides
    }

    /// The tables with which kernels trace rays at `wavelengths`.
    pub fn air(&self, wavelengths: &[f64], stepping: Stepping) -> Air {
        let band = |&nm: &f64| {
            let optics = self.optics(nm);
            let gradient = self.gradient(&optics.refractivity);
            let units = Vec::from_iter(self.scatterers().map(|(part, _)| part.scattering.at(nm)));
            let (mut levels, mut shares) = (Vec::new(), Vec::new());
            for (level, stride) in self.strides(&optics, &gradient, stepping).into_iter().enumerate() {
                let extinction = optics.extinction[level];
                levels.push(Vec4::from(
                    [optics.refractivity[level], gradient[level], extinction, stride].map(|x| x as f32),
                ));
                for (unit, (_, densities)) in units.iter().zip(self.scatterers()) {
                    shares.push((unit * densities[level] / extinction.max(f64::MIN_POSITIVE)) as f32);
                }
            }
            (
                levels,
                (
                    shares,
                    Vec::from_iter(self.scatterers().flat_map(|(part, _)| phase_table(&part.phase, nm))),
                ),
            )
        };
        let (levels, (shares, phases)): (Vec<_>, (Vec<_>, Vec<_>)) = wavelengths.par_iter().map(band).unzip();
        Air {
            radius: self.radius as f32,
            thickness: self.thickness as f32,
            scatterers: self.scatterers().count() as u32,
            levels: levels.concat().into(),
            shares: shares.concat().into(),
            phases: phases.concat().into(),
        }
    }
}

/// Tabulates a phase function as a normalised step function. Each entry holds the CDF at the start of a bin, and the
/// value in the bin.
pub fn phase_table(phase: &Phase, nm: f64) -> Vec<Vec2> {
    let function = phase.at(nm);
    let (mut table, mut total) = (Vec::new(), 0.0);
    for bin in 0..PHASE_BINS {
        let (from, to) = (f64::from(bin_versine(bin)), f64::from(bin_versine(bin + 1)));
        let mean = (function(from) + 4.0 * function(from.midpoint(to)) + function(to)) / 6.0;
        table.push((total, mean));
        total += TAU * (to - from) * mean;
    }
    table.push((total, 0.0));
    table.into_iter().map(|(below, mean)| Vec2::new((below / total) as f32, (mean / total) as f32)).collect()
}
