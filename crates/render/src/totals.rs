//! A film's sums on the host, where they can be stored, added to another's, and averaged.

use std::io;

use glam::{DVec3, UVec2, Vec3};
use rayon::prelude::*;
use raywarp_job::checkpoint::{Reader, Writer, damaged};
use raywarp_kernel::{Buffer, Data};

use crate::Rendering;
use crate::kernels::film::Accumulator;
use crate::splats::Splats;

/// The planes of a film that has layers: radiance, its square, albedo, normal and depth.
pub(crate) const LAYERED_PLANES: usize = 5;
/// The fewest pixels that are worth a task of their own.
const GRAIN: usize = 1 << 12;

/// A film's sums. Each accumulator is kept apart and with its residue, so a film that takes them up goes on exactly as the
/// first would have.
#[derive(Clone, Debug)]
pub(crate) struct Totals {
    pub size: UVec2,
    /// The number of accumulators for each pixel.
    pub accumulators: u32,
    pub spp: u64,
    /// The radiance, and then any layers.
    pub planes: Vec<Vec<Accumulator>>,
    pub splats: Splats,
}

/// An array on the host or on a device.
pub(crate) trait Array<T> {
    fn len(&self) -> usize;

    /// Hands the elements to `visit` in order, a piece at a time, until that fails.
    fn try_for_pieces(&self, visit: impl FnMut(&[T]) -> io::Result<()>) -> io::Result<()>;
}

impl<T> Array<T> for Vec<T> {
    fn len(&self) -> usize {
        self.as_slice().len()
    }

    fn try_for_pieces(&self, mut visit: impl FnMut(&[T]) -> io::Result<()>) -> io::Result<()> {
        visit(self)
    }
}

impl<T: Data> Array<T> for Buffer<T> {
    fn len(&self) -> usize {
        Buffer::len(self)
    }

    fn try_for_pieces(&self, mut visit: impl FnMut(&[T]) -> io::Result<()>) -> io::Result<()> {
        let mut result = Ok(());
        let read = self.read_in_pieces(|piece| {
            if result.is_ok() {
                result = visit(piece);
            }
        });
        read.map_err(io::Error::other).and(result)
    }
}

/// Writes a film's sums to a checkpoint, as [`Totals::read`] reads them. Splats come last, and only if there are any.
pub(crate) fn write(
    out: &mut Writer,
    spp: u64,
    accumulators: u32,
    planes: &[impl Array<Accumulator>],
    splats: &impl Array<u64>,
) -> io::Result<()> {
    out.value((spp, accumulators))?;
    for plane in planes {
        out.start_array(plane.len())?;
        plane.try_for_pieces(|sums| out.extend(sums.iter().map(|sum| (sum.sum, sum.residue))))?;
    }
    out.start_array(planes[0].len())?;
    planes[0].try_for_pieces(|sums| out.extend(sums.iter().map(|sum| (sum.rays, sum.invalid))))?;
    if splats.len() > 0 {
        out.start_array(splats.len())?;
        splats.try_for_pieces(|halves| out.extend(halves.iter().copied()))?;
    }
    Ok(())
}

fn exact(sum: &Accumulator) -> DVec3 {
    sum.sum.as_dvec3() + sum.residue.as_dvec3()
}

fn merge(sum: &mut Accumulator, other: &Accumulator) {
    if exact(sum) == DVec3::ZERO {
        (sum.sum, sum.residue) = (other.sum, other.residue);
    } else {
        let total = exact(sum) + exact(other);
        sum.sum = total.as_vec3();
        sum.residue = (total - sum.sum.as_dvec3()).as_vec3();
    }
    sum.rays = sum.rays.wrapping_add(other.rays);
    sum.invalid += other.invalid;
}

impl Totals {
    /// The same samples, with so many `accumulators` to a pixel.
    pub fn with_accumulators(self, accumulators: u32) -> Self {
        if accumulators == self.accumulators {
            return self;
        }
        let planes =
            vec![
                vec![Accumulator::default(); self.size.element_product() as usize * accumulators as usize];
                self.planes.len()
            ];
        let mut own = Self { size: self.size, accumulators, spp: 0, planes, splats: Splats::default() };
        own.absorb(&self);
        own
    }

    /// Adds other samples of the same pixels and planes.
    pub fn absorb(&mut self, other: &Totals) {
        self.spp += other.spp;
        self.splats.absorb(&other.splats);
        for (own, theirs) in self.planes.iter_mut().zip(&other.planes) {
            let pixels = own.par_chunks_mut(self.accumulators as usize);
            pixels.zip(theirs.par_chunks(other.accumulators as usize)).with_min_len(GRAIN).for_each(
                |(own, theirs)| {
                    theirs
                        .iter()
                        .enumerate()
                        .for_each(|(number, sum)| merge(&mut own[number % own.len()], sum));
                },
            );
        }
    }

    pub fn rays(&self) -> u64 {
        self.planes[0].iter().map(|sum| u64::from(sum.rays)).sum::<u64>() + self.splats.rays()
    }

    /// The means. With no samples they are black.
    pub fn develop(&self) -> Rendering {
        let (accumulators, count) = (self.accumulators as usize, self.spp.max(1) as f64);
        let mean = |plane: usize, pixel: usize| {
            self.planes[plane][pixel * accumulators..][..accumulators].iter().map(exact).sum::<DVec3>()
                / count
        };
        let variance = |pixel| {
            let spread = (mean(1, pixel) - mean(0, pixel) * mean(0, pixel)).max(DVec3::ZERO);
            // A pixel's splats come from independent paths, each with a tiny chance of reaching it.
            let of_splats = self.splats.squares(pixel) / (count * count);
            if self.spp > 1 { spread / (count - 1.0) + of_splats } else { DVec3::ZERO }
        };
        let pixels = || (0..self.size.element_product() as usize).into_par_iter().with_min_len(GRAIN);
        let rgb = |value: &(dyn Fn(usize) -> DVec3 + Sync)| {
            Vec::from_par_iter(pixels().map(|pixel| value(pixel).as_vec3().to_array())).into_flattened()
        };
        let planes = (0..self.planes.len()).map(|plane| match plane {
            0 => rgb(&|pixel| mean(plane, pixel) + self.splats.radiance(pixel) / count),
            1 => rgb(&variance),
            4 => pixels().map(|pixel| mean(plane, pixel).x as f32).collect(),
            _ => rgb(&|pixel| mean(plane, pixel)),
        });
        Rendering {
            paths: u64::from(self.size.element_product()) * self.spp,
            rays: self.rays(),
            invalid_paths: self.planes[0].iter().map(|sum| u64::from(sum.invalid)).sum::<u64>()
                + self.splats.invalid(),
            ..Rendering::new(self.size.x, self.size.y, planes)
        }
    }

    pub fn write(&self, out: &mut Writer) -> io::Result<()> {
        write(out, self.spp, self.accumulators, &self.planes, &self.splats.halves)
    }

    pub fn read(file: &mut Reader, size: UVec2, has_layers: bool) -> io::Result<Self> {
        let (spp, accumulators): (u64, u32) = file.value()?;
        let sums = u64::from(size.x) * u64::from(size.y) * u64::from(accumulators);
        let mut planes = Vec::new();
        for _ in 0..if has_layers { LAYERED_PLANES } else { 1 } {
            let plane = file.mapped_array(|(sum, residue): (Vec3, Vec3)| Accumulator {
                sum,
                residue,
                ..Accumulator::default()
            })?;
            if plane.is_empty() || plane.len() as u64 != sums {
                return Err(damaged());
            }
            planes.push(plane);
        }
        planes[0].iter_mut().zip(file.array()?).for_each(|(sum, counts)| (sum.rays, sum.invalid) = counts);
        let halves = if file.is_at_end() { Vec::new() } else { file.array()? };
        if ![0, Splats::length(size.as_dvec2().element_product() as u64, has_layers)]
            .contains(&(halves.len() as u64))
        {
            return Err(damaged());
        }
        Ok(Self { size, accumulators, spp, planes, splats: Splats { halves, has_layers } })
    }
}
