//! A film's sums on the host, where they can be stored, added to another's, and averaged.

use std::io;

use glam::{DVec3, UVec2, Vec3};
use rayon::prelude::*;
use raywarp_job::checkpoint::{Reader, Writer, damaged};
use raywarp_kernel::Buffer;

use crate::Rendering;
use crate::kernels::film::Sum;

/// The planes of a film that has layers: radiance, its square, albedo, normal and depth.
pub(crate) const LAYERED_PLANES: usize = 5;
/// The fewest pixels that are worth a task of their own.
const GRAIN: usize = 1 << 12;

/// They are kept lane by lane and with their residues, so a film that takes them up goes on exactly as the first would.
#[derive(Clone, Debug)]
pub(crate) struct Totals {
    pub size: UVec2,
    pub lanes: u32,
    pub spp: u64,
    /// The radiance, and then any layers.
    pub planes: Vec<Vec<Sum>>,
}

/// One plane of sums, on the host or on a device.
pub(crate) trait Plane {
    fn len(&self) -> usize;

    /// Hands the sums to `visit` in order, a piece at a time, until that fails.
    fn try_for_pieces(&self, visit: impl FnMut(&[Sum]) -> io::Result<()>) -> io::Result<()>;
}

impl Plane for Vec<Sum> {
    fn len(&self) -> usize {
        self.as_slice().len()
    }

    fn try_for_pieces(&self, mut visit: impl FnMut(&[Sum]) -> io::Result<()>) -> io::Result<()> {
        visit(self)
    }
}

impl Plane for Buffer<Sum> {
    fn len(&self) -> usize {
        Buffer::len(self)
    }

    fn try_for_pieces(&self, mut visit: impl FnMut(&[Sum]) -> io::Result<()>) -> io::Result<()> {
        let mut result = Ok(());
        let read = self.read_in_pieces(|sums| {
            if result.is_ok() {
                result = visit(sums);
            }
        });
        read.map_err(io::Error::other).and(result)
    }
}

/// Writes `planes` to a checkpoint, as [`Totals::read`] reads them.
pub(crate) fn write(out: &mut Writer, spp: u64, lanes: u32, planes: &[impl Plane]) -> io::Result<()> {
    out.value((spp, lanes))?;
    for plane in planes {
        out.start_array(plane.len())?;
        plane.try_for_pieces(|sums| out.extend(sums.iter().map(|sum| (sum.radiance, sum.residue))))?;
    }
    out.start_array(planes[0].len())?;
    planes[0].try_for_pieces(|sums| out.extend(sums.iter().map(|sum| (sum.rays, sum.invalid))))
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

impl Totals {
    /// The same samples, with `lanes` sums to a pixel.
    pub fn with_lanes(self, lanes: u32) -> Self {
        if lanes == self.lanes {
            return self;
        }
        let planes = vec![
            vec![Sum::default(); self.size.element_product() as usize * lanes as usize];
            self.planes.len()
        ];
        let mut own = Self { size: self.size, lanes, spp: 0, planes };
        own.absorb(&self);
        own
    }

    /// Adds other samples of the same pixels and planes.
    pub fn absorb(&mut self, other: &Totals) {
        self.spp += other.spp;
        for (own, theirs) in self.planes.iter_mut().zip(&other.planes) {
            let pixels = own.par_chunks_mut(self.lanes as usize);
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
        write(out, self.spp, self.lanes, &self.planes)
    }

    pub fn read(file: &mut Reader, size: UVec2, has_layers: bool) -> io::Result<Self> {
        let (spp, lanes): (u64, u32) = file.value()?;
        let sums = u64::from(size.x) * u64::from(size.y) * u64::from(lanes);
        let mut planes = Vec::new();
        for _ in 0..if has_layers { LAYERED_PLANES } else { 1 } {
            let plane = file.mapped_array(|(radiance, residue): (Vec3, Vec3)| Sum {
                radiance,
                residue,
                ..Sum::default()
            })?;
            if plane.is_empty() || plane.len() as u64 != sums {
                return Err(damaged());
            }
            planes.push(plane);
        }
        planes[0].iter_mut().zip(file.array()?).for_each(|(sum, counts)| (sum.rays, sum.invalid) = counts);
        Ok(Self { size, lanes, spp, planes })
    }
}
