//! A film's sums on the host, where they can be stored, added to another's, and averaged.

use std::borrow::Cow;
use std::io;

use glam::{DVec3, UVec2, Vec3};
use rayon::prelude::*;
use raywarp_job::checkpoint::{Reader, Writer, damaged};

use crate::Rendering;
use crate::kernels::film::Sum;

/// The planes of a film that has layers: radiance, its square, albedo, normal and depth.
pub(crate) const LAYERED_PLANES: usize = 5;
/// The fewest pixels that are worth a task of their own.
const GRAIN: usize = 1 << 12;

/// They are kept lane by lane and with their residues, so a film that takes them up goes on exactly as the first would.
#[derive(Debug)]
pub(crate) struct Totals<'a> {
    pub size: UVec2,
    pub lanes: u32,
    pub spp: u64,
    /// The radiance, and then any layers.
    pub planes: Vec<Cow<'a, [Sum]>>,
}

fn exact(sum: &Sum) -> DVec3 {
    sum.radiance.as_dvec3() + sum.residue.as_dvec3()
}

fn merge(sum: &mut Sum, other: &Sum) {
    if exact(sum) == DVec3::ZERO {
        (sum.radiance, sum.residue) = (other.radiance, other.residue);
    } else {
        let total = exact(sum) + exact(other);
        sum.radiance = total.as_vec3();
        sum.residue = (total - sum.radiance.as_dvec3()).as_vec3();
    }
    sum.rays = sum.rays.wrapping_add(other.rays);
    sum.invalid += other.invalid;
}

impl Totals<'_> {
    pub fn into_owned(self) -> Totals<'static> {
        let planes = self.planes.into_iter().map(|plane| plane.into_owned().into()).collect();
        Totals { size: self.size, lanes: self.lanes, spp: self.spp, planes }
    }

    /// Adds other samples of the same pixels and planes.
    pub fn absorb(&mut self, other: &Totals) {
        self.spp += other.spp;
        for (own, theirs) in self.planes.iter_mut().zip(&other.planes) {
            let pixels = own.to_mut().par_chunks_mut(self.lanes as usize);
            pixels.zip(theirs.par_chunks(other.lanes as usize)).with_min_len(GRAIN).for_each(
                |(own, theirs)| {
                    theirs.iter().enumerate().for_each(|(lane, sum)| merge(&mut own[lane % own.len()], sum));
                },
            );
        }
    }

    pub fn rays(&self) -> u64 {
        self.planes[0].iter().map(|sum| u64::from(sum.rays)).sum()
    }

    /// The means. With no samples they are black.
    pub fn develop(&self) -> Rendering {
        let (lanes, count) = (self.lanes as usize, self.spp.max(1) as f64);
        let mean = |plane: usize, pixel: usize| {
            self.planes[plane][pixel * lanes..][..lanes].iter().map(exact).sum::<DVec3>() / count
        };
        let variance = |pixel| {
            let spread = (mean(1, pixel) - mean(0, pixel) * mean(0, pixel)).max(DVec3::ZERO);
            if self.spp > 1 { spread / (count - 1.0) } else { DVec3::ZERO }
        };
        let pixels = || (0..self.size.element_product() as usize).into_par_iter().with_min_len(GRAIN);
        let rgb = |value: &(dyn Fn(usize) -> DVec3 + Sync)| {
            Vec::from_par_iter(pixels().map(|pixel| value(pixel).as_vec3().to_array())).into_flattened()
        };
        let planes = (0..self.planes.len()).map(|plane| match plane {
            1 => rgb(&variance),
            4 => pixels().map(|pixel| mean(plane, pixel).x as f32).collect(),
            _ => rgb(&|pixel| mean(plane, pixel)),
        });
        Rendering {
            paths: u64::from(self.size.element_product()) * self.spp,
            rays: self.rays(),
            invalid_paths: self.planes[0].iter().map(|sum| u64::from(sum.invalid)).sum(),
            ..Rendering::new(self.size.x, self.size.y, planes)
        }
    }

    pub fn write(&self, out: &mut Writer) -> io::Result<()> {
        out.value((self.spp, self.lanes))?;
        for plane in &self.planes {
            out.array(plane.iter().map(|sum| (sum.radiance, sum.residue)))?;
        }
        out.array(self.planes[0].iter().map(|sum| (sum.rays, sum.invalid)))
    }

    pub fn read(file: &mut Reader, size: UVec2, has_layers: bool) -> io::Result<Self> {
        let (spp, lanes): (u64, u32) = file.value()?;
        let sums = u64::from(size.x) * u64::from(size.y) * u64::from(lanes);
        let mut planes = Vec::new();
        for _ in 0..if has_layers { LAYERED_PLANES } else { 1 } {
            let pairs: Vec<(Vec3, Vec3)> = file.array()?;
            if pairs.is_empty() || pairs.len() as u64 != sums {
                return Err(damaged());
            }
            planes.push(Vec::from_iter(pairs.into_iter().map(|(radiance, residue)| Sum {
                radiance,
                residue,
                ..Sum::default()
            })));
        }
        planes[0].iter_mut().zip(file.array()?).for_each(|(sum, counts)| (sum.rays, sum.invalid) = counts);
        Ok(Self { size, lanes, spp, planes: planes.into_iter().map(Cow::Owned).collect() })
    }
}
