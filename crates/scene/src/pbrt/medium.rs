//! Participating media.

use std::collections::HashMap;

use glam::{Affine3A, UVec3, Vec3};
use raywarp_files::{Result, quoted};

use super::color::ColorValue;
use super::directives::Reference;
use super::parameters::{Statement, Type};
use super::{Builder, named};
use crate::spectral::SpectralColor;
use crate::{Field, Grid, Interpolation, Medium, MediumId, Quantity, Volume};

/// The integral of ȳ over the wavelength in nm. Emission that pbrt does not normalise is this much brighter.
const Y_INTEGRAL: f32 = 106.857;

/// The box of a grid medium.
struct GridBox {
    size: UVec3,
    to_world: Affine3A,
}

/// A medium that is not yet in the scene. Each array is in the order extinction, albedo, emission.
struct SpectralMedium {
    colors: [SpectralColor; 3],
    /// The volumes that the colours multiply.
    volumes: [Option<Volume>; 3],
}

impl Builder {
    /// The medium that a name refers to. `None` is a vacuum.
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

    /// Reads the medium that is added next, and keeps its spectra.
    fn make_medium(&mut self, medium: &Statement) -> Result<Option<Medium>> {
        let SpectralMedium { colors: [extinction, albedo, emission], volumes } = match medium.kind.as_str() {
            "homogeneous" => {
                let [extinction, albedo, emission] = self.coefficients(medium)?;
                SpectralMedium {
                    colors: [extinction, albedo, emission * medium.float("Lescale", 1.0)?],
                    volumes: [None; 3],
                }
            }
            "uniformgrid" => self.density_grid(medium)?,
            "rgbgrid" => self.rgb_grid(medium)?,
            _ => {
                self.substitute(medium, "it is left out");
                return Ok(None);
            }
        };
        let id = MediumId(self.scene.media.len() as u32);
        let mut field =
            |quantity, color, volume| Field { color: self.scene.spectra.keep(quantity, color), volume };
        Ok(Some(Medium {
            extinction: field(Quantity::Extinction(id), extinction * medium.float("scale", 1.0)?, volumes[0]),
            albedo: field(Quantity::Albedo(id), albedo, volumes[1]),
            emission: field(Quantity::Emission(id), emission, volumes[2]),
            anisotropy: medium.float("g", 0.0)?.clamp(-0.99, 0.99),
        }))
    }

    /// The extinction, albedo and emission of a medium, where its density is 1.
    fn coefficients(&mut self, medium: &Statement) -> Result<[SpectralColor; 3]> {
        let name = medium.string("preset", "")?;
        let unknown = || medium.location("preset").invalid(format!("there is no preset {}", quoted(name)));
        let preset = (!name.is_empty()).then(|| named::medium(name).ok_or_else(unknown));
        let (absorption, scattering) = match preset.and_then(|it| self.tolerate(it, "it is ignored")) {
            Some((absorption, scattering)) => (absorption.into(), scattering.into()),
            None => (self.reflectance(medium, "sigma_a", 1.0)?, self.reflectance(medium, "sigma_s", 1.0)?),
        };
        let emission = self.color(medium, "Le")?.map_or(Vec3::ZERO.into(), |color| color.photometric());
        Ok([
            SpectralColor::combine([&absorption, &scattering], |[a, s]| a + s),
            SpectralColor::combine([&absorption, &scattering], |[a, s]| albedo(a, s)),
            self.sensed(emission),
        ])
    }

    fn density_grid(&mut self, medium: &Statement) -> Result<SpectralMedium> {
        let grid_box = GridBox::new(medium)?;
        let mut made = SpectralMedium { colors: self.coefficients(medium)?, volumes: [None; 3] };
        medium.require("density", Type::Float)?;
        let density = grid_box.values::<1>(medium, "density", Type::Float)?.unwrap_or_default();
        made.volumes[0] = Some(self.volume(medium, &grid_box, grid_box.faded(density))?);

        let scales = grid_box.values::<1>(medium, "Lescale", Type::Float)?;
        let offset = medium.float("temperatureoffset", medium.float("temperaturecutoff", 0.0)?)?;
        let factor = medium.float("temperaturescale", 1.0)?;
        if let Some(temperatures) = grid_box.values::<1>(medium, "temperature", Type::Float)? {
            let mut colors = HashMap::new();
            let emission = |(index, &[temperature]): (usize, &[f32; 1])| {
                let kelvin = (temperature - offset) * factor;
                // Steps of at most 0.1% keep the number of spectra to integrate small.
                let step =
                    if kelvin > 100.0 { kelvin.min(1e9).to_bits() & !0x1fff } else { return [0.0; 3] };
                let color = *colors.entry(step).or_insert_with(|| {
                    self.sensed(ColorValue::Blackbody(f32::from_bits(step).into()).emission()).rgb
                });
                (color * scales.map_or(1.0, |scales| scales[index][0])).to_array()
            };
            let emission = temperatures.iter().enumerate().map(emission).collect();
            made.colors[2] = Vec3::splat(Y_INTEGRAL).into();
            made.volumes[2] = Some(self.volume(medium, &grid_box, emission)?);
        } else if let Some(scales) = scales {
            made.volumes[2] = Some(self.volume(medium, &grid_box, scales.to_vec())?);
        }
        Ok(made)
    }

    fn rgb_grid(&mut self, medium: &Statement) -> Result<SpectralMedium> {
        let grid_box = GridBox::new(medium)?;
        let [absorption, scattering, emission] =
            ["sigma_a", "sigma_s", "Le"].map(|name| grid_box.values::<3>(medium, name, Type::Rgb));
        let (absorption, scattering) = (absorption?, scattering?);
        let count = absorption
            .or(scattering)
            .ok_or_else(|| medium.invalid("lacks \"sigma_a\" and \"sigma_s\""))?
            .len();
        let voxel = |values: Option<&[[f32; 3]]>, index: usize| {
            values.map_or(Vec3::ONE, |values| medium.space.reflectance_to_srgb(values[index].into()))
        };
        let (extinctions, albedos): (Vec<_>, _) = (0..count)
            .map(|index| (voxel(absorption, index), voxel(scattering, index)))
            .map(|(absorption, scattering)| {
                ((absorption + scattering).to_array(), albedo(absorption, scattering).to_array())
            })
            .unzip();

        let mut made = SpectralMedium {
            colors: [Vec3::ONE, Vec3::ONE, Vec3::ZERO].map(SpectralColor::from),
            volumes: [None; 3],
        };
        made.volumes[0] = Some(self.volume(medium, &grid_box, grid_box.faded(&extinctions))?);
        made.volumes[1] = Some(self.volume(medium, &grid_box, albedos)?);
        let strength = Y_INTEGRAL * medium.float("Lescale", 1.0)?;
        if let Some(emission) = emission? {
            let sensed = |&color: &[f32; 3]| {
                self.sensed(ColorValue::Rgb(color.into(), medium.space).emission()).rgb.to_array()
            };
            let emission = emission.iter().map(sensed).collect();
            made.colors[2] = Vec3::splat(strength).into();
            made.volumes[2] = Some(self.volume(medium, &grid_box, emission)?);
        }
        Ok(made)
    }

    fn volume<const N: usize>(
        &mut self,
        medium: &Statement,
        grid_box: &GridBox,
        voxels: Vec<[f32; N]>,
    ) -> Result<Volume> {
        self.sources.spend(voxels.len() as u64, &medium.at)?;
        let grid = Grid { size: grid_box.size, channels: N as u32, values: voxels.into_flattened() };
        grid.check().map_err(|problem| medium.at.invalid(problem))?;
        Ok(Volume {
            grid: self.scene.add_grid(grid),
            to_world: grid_box.to_world,
            interpolation: Interpolation::Bilinear,
        })
    }
}

fn albedo(absorption: Vec3, scattering: Vec3) -> Vec3 {
    scattering / (absorption + scattering).max(Vec3::splat(f32::MIN_POSITIVE))
}

impl GridBox {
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

    /// Dims the outermost voxels by an eighth. pbrt's grids fade towards 0 beyond those voxels, while the scene model's
    /// continue, and this gives a ray across a face the same optical depth in both.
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
