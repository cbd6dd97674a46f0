//! Media, their phase functions and their volumes.

use glam::{DAffine3, UVec3, Vec3};
use raywarp_files::Result;

use super::color::Role;
use super::object::{Class, Object};
use super::value::Value;
use super::{Builder, legacy};
use crate::spectral::SpectralColor;
use crate::{Boundary, Field, Grid, Interpolation, Medium, MediumId, Quantity, Volume, vol};

/// A [`Field`] that is not yet in the scene: its colour, and the volume that the colour multiplies.
type SpectralField = (SpectralColor, Option<Volume>);

impl<'a> Builder<'a> {
    /// The media on the sides of a shape.
    pub(super) fn boundary(&mut self, shape: &'a Object) -> Result<Option<Boundary>> {
        let mut side =
            |name| self.named(shape, name, Class::Medium).map_or(Ok(None), |medium| self.medium(medium));
        let (inside, outside) = (side("interior")?, side("exterior")?);
        for (property, _) in self.named_children(shape, Class::Medium) {
            if !matches!(property.name.as_str(), "interior" | "exterior") {
                self.notice(
                    &property.at,
                    "as in Mitsuba, a shape's medium counts only if its name is interior or exterior",
                );
            }
        }
        Ok(inside.or(outside).map(|_| Boundary { inside, outside }))
    }

    /// The id of a medium, or `None` if the scene's integrator ignores media.
    pub(super) fn medium(&mut self, medium: &'a Object) -> Result<Option<MediumId>> {
        if self.scene.settings.holes_are_bounces {
            self.notice(&medium.at, "as in Mitsuba, this integrator ignores media; \"volpath\" renders them");
            return Ok(None);
        }
        if let Some(&id) = self.media.get(&std::ptr::from_ref(medium)) {
            return Ok(Some(id));
        }
        let Some(found) = self.read(medium, Self::medium_plugin)? else { return Ok(None) };
        found.check(&self.scene).map_err(|problem| medium.at.invalid(problem))?;
        let id = self.scene.add_medium(found);
        self.media.insert(medium, id);
        Ok(Some(id))
    }

    /// Reads the medium that is added next, and keeps its spectra.
    fn medium_plugin(&mut self, medium: &'a Object) -> Result<Option<Medium>> {
        let is_homogeneous = match medium.plugin.as_str() {
            "homogeneous" => true,
            "heterogeneous" => false,
            _ => {
                self.substitute(medium, "it is left out");
                return Ok(None);
            }
        };
        medium.ignore(&["sample_emitters", "has_spectral_extinction"]);
        let (mut extinction, albedo);
        if medium.legacy {
            medium.ignore(&[
                "strategy",
                "medium_sampling_weight",
                "sampling_density",
                "channel",
                "method",
                "step_size",
            ]);
        }
        if medium.legacy && is_homogeneous {
            [extinction, albedo] = self.legacy_coefficients(medium)?.map(|color| (color, None));
        } else {
            let name = if medium.legacy && medium.has("density") { "density" } else { "sigma_t" };
            extinction = self.field(medium, name, 1.0, !is_homogeneous)?;
            albedo = self.field(medium, "albedo", 0.75, false)?;
        }
        extinction.0 = extinction.0 * medium.get_or::<f32>("scale", 1.0)?;
        if is_homogeneous && extinction.1.or(albedo.1).is_some() {
            return Err(medium.at.invalid("a homogeneous medium cannot hold a grid"));
        }
        let anisotropy = match self.child(medium, Class::Phase)? {
            Some(phase) => self.read(phase, Self::anisotropy)?,
            None => 0.0,
        };
        let id = MediumId(self.scene.media.len() as u32);
        let [extinction, albedo] = [(Quantity::Extinction(id), extinction), (Quantity::Albedo(id), albedo)]
            .map(|(quantity, (color, volume))| Field {
                color: self.scene.spectra.keep(quantity, color),
                volume,
            });
        Ok(Some(Medium { extinction, albedo, anisotropy, emission: Field::constant(Vec3::ZERO) }))
    }

    fn anisotropy(&mut self, phase: &'a Object) -> Result<f32> {
        match phase.plugin.as_str() {
            "hg" => return phase.get_or("g", 0.8),
            "isotropic" => {}
            _ => self.substitute(phase, "the medium scatters evenly"),
        }
        Ok(0.0)
    }

    /// Reads the colour or the volume that the property `name` gives. If it `is_bounded`, even a constant gets a
    /// volume, for its box.
    pub(super) fn field(
        &mut self,
        owner: &'a Object,
        name: &str,
        default: f32,
        is_bounded: bool,
    ) -> Result<SpectralField> {
        let ((color, mut volume), to_world) = match self.named(owner, name, Class::Volume) {
            Some(volume) => (self.read(volume, Self::volume)?, volume.to_world()?),
            None => ((self.color(owner, name, Role::Unbounded, default)?, None), DAffine3::IDENTITY),
        };
        if is_bounded && volume.is_none() {
            let grid = self.scene.add_grid(Grid { size: UVec3::ONE, channels: 1, values: vec![1.0] });
            volume = Some(Volume {
                grid,
                to_world: to_world.as_affine3a(),
                interpolation: Interpolation::Nearest,
            });
        }
        Ok((color, volume))
    }

    fn volume(&mut self, volume: &'a Object) -> Result<SpectralField> {
        const FILTERS: &[(&str, Interpolation)] =
            &[("trilinear", Interpolation::Bilinear), ("nearest", Interpolation::Nearest)];
        let mut to_world = volume.to_world()?.as_affine3a();
        match volume.plugin.as_str() {
            "gridvolume" => {}
            "constvolume" => {
                return Ok((self.color(volume, "value", Role::Unbounded, 1.0)?, None));
            }
            _ => return Err(volume.unknown_plugin()),
        }
        volume.ignore(&["raw", "accel", "max_value"]);
        if volume.choice("wrap_mode", &[("clamp", false), ("repeat", true), ("mirror", true)])? {
            self.approximate(volume, "wrap_mode", "a grid that repeats", "its edges continue");
        }
        let (path, named_at) = self.file(volume)?;
        let (grid, bounds) = match self.grids.get(&path) {
            Some(&known) => known,
            None => {
                let (grid, bounds) = vol::read(&path).map_err(|error| error.named_at(named_at))?;
                *self.grids.entry(path).or_insert((self.scene.add_grid(grid), bounds))
            }
        };
        if volume.legacy {
            to_world *= legacy::grid_box(volume, bounds, self.scene[grid].size)?;
        } else if volume.get_or("use_grid_bbox", false)? {
            to_world *= bounds;
        }
        let volume = Volume { grid, to_world, interpolation: volume.choice("filter_type", FILTERS)? };
        Ok((Vec3::ONE.into(), Some(volume)))
    }

    /// The property `name`, if it is an object of `class`. Only then is it marked as used.
    pub(super) fn named(&self, owner: &'a Object, name: &str, class: Class) -> Option<&'a Object> {
        let property = owner.properties.iter().find(|property| property.name == name)?;
        let Value::Object(index) = property.value else { return None };
        Some(&self.objects[index]).filter(|object| object.class == class).inspect(|_| property.used.set(true))
    }
}
