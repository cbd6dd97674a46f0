//! Participating media.

use std::collections::HashMap;

use glam::{Affine3A, UVec3, Vec3};
use raywarp_files::{Result, quoted};

use super::color::Spectrum;
use super::directives::Reference;
use super::parameters::{Statement, Type};
use super::{Builder, named};
use crate::{Field, Grid, Interpolation, Medium, MediumId, Volume};

/// The integral of ȳ over the wavelength in nm. Emission that pbrt does not normalise is this much brighter.
const Y_INTEGRAL: f32 = 106.857;

/// The box of a grid medium.
struct Lattice {
    size: UVec3,
    to_world: Affine3A,
}

impl Builder {
    /// The medium of a name. `None` is a vacuum.
    pub(super) fn medium(&mut self, reference: Option<&Reference>) -> Result<Option<MediumId>> {
        let Some(Reference { name, at }) = reference else { return Ok(None) };
        if let Some(&id) = self.media.get(name) {
            return Ok(id);
        }
        let statement = self.declared.media.get(name, at)?;
        let mut id = None;
        if !self.sees_media {
            self.scene.notice(
                at,
                "the scene's integrator ignores media, as it does in pbrt; \"volpath\" shows them",
            );
        } else if let Some(medium) = self.read(&statement, Self::make_medium)? {
            medium.check(&self.scene).map_err(|problem| statement.at.invalid(problem))?;
            id = Some(self.scene.add_medium(medium));
        }
        self.media.insert(name.clone(), id);
        Ok(id)
    }

    fn make_medium(&mut self, medium: &Statement) -> Result<Option<Medium>> {
        let mut made = match medium.kind.as_str() {
            "homogeneous" => {
                let mut made = self.even_medium(medium)?;
                made.emission.color *= medium.float("Lescale", 1.0)?;
                made
            }
            "uniformgrid" => self.density_grid(medium)?,
            "rgbgrid" => self.rgb_grid(medium)?,
            _ => {
                self.substitute(medium, "it is left out");
                return Ok(None);
            }
        };
        made.extinction.color *= medium.float("scale", 1.0)?;
        made.anisotropy = medium.float("g", 0.0)?.clamp(-0.99, 0.99);
        Ok(Some(made))
    }

    fn even_medium(&mut self, medium: &Statement) -> Result<Medium> {
        let name = medium.string("preset", "")?;
        let unknown = || medium.location("preset").invalid(format!("there is no preset {}", quoted(name)));
        let preset = (!name.is_empty()).then(|| named::medium(name).ok_or_else(unknown));
        let (absorption, scattering) = match preset.and_then(|it| self.tolerate(it, "it is ignored")) {
            Some(coefficients) => coefficients,
            None => (self.filter_color(medium, "sigma_a", 1.0)?, self.filter_color(medium, "sigma_s", 1.0)?),
        };
        let glow = self.spectrum(medium, "Le")?.map_or(Vec3::ZERO, |spectrum| spectrum.photometric());
        let emission = Field::constant(self.sensed(glow));
        Ok(Medium {
            emission,
            ..Medium::homogeneous(absorption + scattering, albedo(absorption, scattering))
        })
    }

    fn density_grid(&mut self, medium: &Statement) -> Result<Medium> {
        let lattice = Lattice::new(medium)?;
        let mut made = self.even_medium(medium)?;
        medium.require("density", Type::Float)?;
        let density = lattice.values::<1>(medium, "density", Type::Float)?.unwrap_or_default();
        made.extinction.volume = Some(self.volume(medium, &lattice, lattice.faded(density))?);

        let scales = lattice.values::<1>(medium, "Lescale", Type::Float)?;
        let offset = medium.float("temperatureoffset", medium.float("temperaturecutoff", 0.0)?)?;
        let factor = medium.float("temperaturescale", 1.0)?;
        if let Some(temperatures) = lattice.values::<1>(medium, "temperature", Type::Float)? {
            let mut colors = HashMap::new();
            let glow = |(index, &[temperature]): (usize, &[f32; 1])| {
                let kelvin = (temperature - offset) * factor;
                // Steps of at most 0.1% keep the number of spectra to integrate small.
                let step =
                    if kelvin > 100.0 { kelvin.min(1e9).to_bits() & !0x1fff } else { return [0.0; 3] };
                let color = *colors
                    .entry(step)
                    .or_insert_with(|| self.sensed(Spectrum::Blackbody(f32::from_bits(step).into()).light()));
                (color * scales.map_or(1.0, |scales| scales[index][0])).to_array()
            };
            let glow = temperatures.iter().enumerate().map(glow).collect();
            made.emission =
                Field { color: Vec3::splat(Y_INTEGRAL), volume: Some(self.volume(medium, &lattice, glow)?) };
        } else if let Some(scales) = scales {
            made.emission.volume = Some(self.volume(medium, &lattice, scales.to_vec())?);
        }
        Ok(made)
    }

    fn rgb_grid(&mut self, medium: &Statement) -> Result<Medium> {
        let lattice = Lattice::new(medium)?;
        let [absorption, scattering, glow] =
            ["sigma_a", "sigma_s", "Le"].map(|name| lattice.values::<3>(medium, name, Type::Rgb));
        let (absorption, scattering) = (absorption?, scattering?);
        let count = absorption
            .or(scattering)
            .ok_or_else(|| medium.invalid("lacks \"sigma_a\" and \"sigma_s\""))?
            .len();
        let voxel = |values: Option<&[[f32; 3]]>, index: usize| {
            values.map_or(Vec3::ONE, |values| medium.space.filter_to_srgb(values[index].into()))
        };
        let (extinctions, albedos): (Vec<_>, _) = (0..count)
            .map(|index| (voxel(absorption, index), voxel(scattering, index)))
            .map(|(absorption, scattering)| {
                ((absorption + scattering).to_array(), albedo(absorption, scattering).to_array())
            })
            .unzip();

        let mut made = Medium::homogeneous(Vec3::ONE, Vec3::ONE);
        made.extinction.volume = Some(self.volume(medium, &lattice, lattice.faded(&extinctions))?);
        made.albedo.volume = Some(self.volume(medium, &lattice, albedos)?);
        let strength = Y_INTEGRAL * medium.float("Lescale", 1.0)?;
        if let Some(glow) = glow? {
            let sensed =
                |&color: &[f32; 3]| self.sensed(Spectrum::Rgb(color.into(), medium.space).light()).to_array();
            let glow = glow.iter().map(sensed).collect();
            made.emission =
                Field { color: Vec3::splat(strength), volume: Some(self.volume(medium, &lattice, glow)?) };
        }
        Ok(made)
    }

    fn volume<const N: usize>(
        &mut self,
        medium: &Statement,
        lattice: &Lattice,
        voxels: Vec<[f32; N]>,
    ) -> Result<Volume> {
        self.sources.spend(voxels.len() as u64, &medium.at)?;
        let grid = Grid { size: lattice.size, channels: N as u32, values: voxels.into_flattened() };
        grid.check().map_err(|problem| medium.at.invalid(problem))?;
        Ok(Volume {
            grid: self.scene.add_grid(grid),
            to_world: lattice.to_world,
            interpolation: Interpolation::Bilinear,
        })
    }
}

fn albedo(absorption: Vec3, scattering: Vec3) -> Vec3 {
    scattering / (absorption + scattering).max(Vec3::splat(f32::MIN_POSITIVE))
}

impl Lattice {
    fn new(medium: &Statement) -> Result<Self> {
        let size = UVec3::new(medium.count("nx", 1)?, medium.count("ny", 1)?, medium.count("nz", 1)?);
        let (a, b) = (medium.point("p0", Vec3::ZERO)?, medium.point("p1", Vec3::ONE)?);
        let to_box = Affine3A::from_translation(a.min(b)) * Affine3A::from_scale((b - a).abs());
        Ok(Self { size, to_world: medium.to_world.as_affine3a() * to_box })
    }

    /// A parameter with `N` numbers for each voxel.
    fn values<'a, const N: usize>(
        &self,
        medium: &'a Statement,
        name: &str,
        kind: Type,
    ) -> Result<Option<&'a [[f32; N]]>> {
        let Some(parameter) = medium.find(name, &[kind]) else { return Ok(None) };
        let (values, UVec3 { x, y, z }) = (parameter.groups(&parameter.floats)?, self.size);
        if values.len() as u128 != u128::from(x) * u128::from(y) * u128::from(z) {
            return Err(
                parameter.invalid(format!("has {} voxels, but the grid has {x} by {y} by {z}", values.len()))
            );
        }
        Ok(Some(values))
    }

    /// pbrt's grids fade towards 0 beyond their outermost voxels, where the model's continue. Taking an eighth
    /// from those voxels gives each ray across a face the same optical depth.
    fn faded<const N: usize>(&self, voxels: &[[f32; N]]) -> Vec<[f32; N]> {
        let share =
            |at: usize, size: u32| 1.0 - (f32::from(at == 0) + f32::from(at + 1 == size as usize)) / 8.0;
        let (UVec3 { x, y, z }, row) = (self.size, self.size.x as usize);
        let faded = |(index, voxel): (usize, &[f32; N])| {
            let rows = index / row;
            voxel.map(|value| {
                value * share(index % row, x) * share(rows % y as usize, y) * share(rows / y as usize, z)
            })
        };
        voxels.iter().enumerate().map(faded).collect()
    }
}
