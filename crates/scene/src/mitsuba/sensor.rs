//! Sensors, samplers, films and their filters.

use glam::{DAffine3, DVec3, UVec2, Vec2};
use raywarp_files::{Result, quoted};

use super::object::{Class, Object};
use super::{Builder, value};
use crate::{Camera, CameraChoice, Crop, Film, Filter, FovAxis, Projection};

const SAMPLERS: &[&str] =
    &["independent", "stratified", "multijitter", "orthogonal", "ldsampler", "halton", "hammersley", "sobol"];
const DEFAULT_SPP: u32 = 4;

impl<'a> Builder<'a> {
    pub(super) fn camera(&mut self, root: &'a Object, choice: &CameraChoice) -> Result<()> {
        let sensors = self.children(root, Class::Sensor);
        self.scene.origin.cameras = vec![String::new(); sensors.len()];
        self.scene.settings.spp = DEFAULT_SPP;
        let chosen = match sensors.len() {
            count @ 2.. if root.legacy && *choice == CameraChoice::First => {
                self.notice(
                    &root.at,
                    &format!("the last of {count} cameras is used; --camera chooses another"),
                );
                count - 1
            }
            _ => choice.choose(&mut self.scene, &root.at)?.unwrap_or(0),
        };
        match sensors.get(chosen) {
            Some(sensor) => self.read(sensor, Self::sensor),
            None if root.legacy || *choice == CameraChoice::Framed => Ok(()),
            None => Err(root.at.invalid("the scene has no <sensor>")),
        }
    }

    fn sensor(&mut self, sensor: &'a Object) -> Result<()> {
        let far_clip = sensor.get_or("far_clip", 1e4)?;
        let focus_distance = sensor.get_or("focus_distance", far_clip)?;
        let perspective = |aperture_radius| {
            let (fov, axis) = field_of_view(sensor)?;
            Ok(Projection::Perspective { fov, axis, aperture_radius, focus_distance })
        };
        let mut principal_point_offset = Vec2::ZERO;
        let projection = match sensor.plugin.as_str() {
            "perspective" => {
                principal_point_offset.x = sensor.get_or("principal_point_offset_x", 0.0)?;
                principal_point_offset.y = sensor.get_or("principal_point_offset_y", 0.0)?;
                perspective(0.0)?
            }
            "thinlens" => perspective(sensor.require("aperture_radius")?)?,
            "orthographic" => Projection::Orthographic { half_extent: 1.0, axis: FovAxis::X },
            _ => return Err(sensor.unknown_plugin()),
        };
        // Nothing moves while the shutter is open.
        sensor.ignore(&["shutter_open", "shutter_close"]);
        // Mitsuba's camera has +x to the left.
        let to_world = (sensor.to_world()? * DAffine3::from_scale(DVec3::new(-1.0, 1.0, 1.0))).as_affine3a();
        let near_clip = sensor.get_or("near_clip", 1e-2)?;
        self.scene.camera = Camera { to_world, projection, near_clip, far_clip, principal_point_offset };
        self.scene.camera.check().map_err(|problem| sensor.at.invalid(problem))?;

        if let Some(medium) = self.child(sensor, Class::Medium)? {
            self.scene.camera_medium = self.medium(medium)?;
        }
        if let Some(sampler) = self.child(sensor, Class::Sampler)? {
            self.read(sampler, Self::sampler)?;
        }
        if let Some(film) = self.child(sensor, Class::Film)? {
            self.scene.film = self.read(film, Self::film)?;
        }
        Ok(())
    }

    /// Reads a sampler's count and seed. Its type does not matter, since the renderer has one sampler.
    fn sampler(&mut self, sampler: &'a Object) -> Result<()> {
        if !SAMPLERS.contains(&sampler.plugin.as_str()) {
            self.substitute(sampler, "only its sample count and seed are used");
        }
        sampler.ignore(&["jitter", "strength", "dimension", "scramble"]);
        self.scene.settings.spp = sampler.get_or("sample_count", DEFAULT_SPP)?;
        self.scene.settings.seed = sampler.get_or("seed", 0)?;
        self.scene.settings.check().map_err(|problem| sampler.location("sample_count").invalid(problem))
    }

    fn film(&mut self, film: &'a Object) -> Result<Film> {
        match film.plugin.as_str() {
            "hdrfilm" => {}
            "ldrfilm" if film.legacy => self.tone_mapping(film)?,
            _ => self.substitute(film, "an RGB image is written"),
        }
        // The name of the output file decides how the image is stored.
        film.ignore(&["file_format", "component_format", "banner", "attach_log", "compensate"]);
        film.ignore(&["sample_border", "high_quality_edges"]);
        self.pixel_format(film)?;

        let default = Film::default();
        let pair =
            |x, y, default: UVec2| Ok(UVec2::new(film.get_or(x, default.x)?, film.get_or(y, default.y)?));
        let resolution = pair("width", "height", default.resolution)?;
        let crop = Crop {
            offset: pair("crop_offset_x", "crop_offset_y", UVec2::ZERO)?,
            size: pair("crop_width", "crop_height", resolution)?,
        };
        let is_cropped = crop != Crop { offset: UVec2::ZERO, size: resolution };
        let filter = match self.child(film, Class::Filter)? {
            Some(object) => self.read(object, Self::filter)?,
            None => default.filter,
        };
        let result = Film { resolution, crop: is_cropped.then_some(crop), filter };
        result.check().map_err(|problem| film.at.invalid(problem))?;
        Ok(result)
    }

    fn pixel_format(&mut self, film: &Object) -> Result<()> {
        let at = film.location("pixel_format");
        let given = film.get_or("pixel_format", "rgb")?.to_ascii_lowercase();
        // Mitsuba 0.x takes a list, with a format for each integrator. The first is the image's.
        let format = given.split([',', ' ']).find(|word| !word.is_empty()).unwrap_or_default();
        film.ignore(&["channel_names"]);
        match format {
            "rgb" => {}
            "rgba" => self.notice(at, "no alpha channel is written"),
            "xyz" | "xyza" => self.notice(at, "the image is written in RGB, not in XYZ"),
            "luminance" | "luminance_alpha" | "luminancealpha" | "spectrum" | "spectrumalpha" => {
                let feature = format!("the pixel format {}", quoted(format));
                self.scene.approximate(at.unsupported(feature), "an RGB image is written");
            }
            _ => return Err(at.invalid(format!("no pixel format is named {}", quoted(format)))),
        }
        Ok(())
    }

    fn filter(&mut self, filter: &Object) -> Result<Filter> {
        match filter.plugin.as_str() {
            "box" => {
                if filter.legacy && filter.get_or("radius", 0.5)? != 0.5 {
                    self.approximate(filter, "radius", "a box filter of this radius", "it covers one pixel");
                }
                Ok(Filter::Box)
            }
            "tent" if filter.legacy => Ok(Filter::Tent { radius: 1.0 }),
            "tent" => Ok(Filter::Tent { radius: filter.get_or("radius", 1.0)? }),
            "gaussian" => {
                let stddev = filter.get_or("stddev", 0.5)?;
                Ok(Filter::Gaussian { stddev, radius: 4.0 * stddev })
            }
            _ => {
                self.substitute(filter, "a Gaussian is used");
                Ok(Film::default().filter)
            }
        }
    }
}

fn field_of_view(sensor: &Object) -> Result<(f32, FovAxis)> {
    const AXES: &[(&str, FovAxis)] = &[
        ("x", FovAxis::X),
        ("y", FovAxis::Y),
        ("diagonal", FovAxis::Diagonal),
        ("smaller", FovAxis::Smaller),
        ("larger", FovAxis::Larger),
    ];
    sensor.exclusive("fov", "focal_length")?;
    if let Some(degrees) = sensor.get::<f32>("fov")? {
        return Ok((degrees.to_radians(), sensor.choice("fov_axis", AXES)?));
    }
    // A focal length is that of a lens in front of a film of 36 by 24 mm.
    let text: &str = sensor.get_or("focal_length", "50mm")?;
    let millimetres = value::number(text.trim_end_matches("mm"), sensor.location("focal_length"))?;
    Ok(((2.0 * (36f64.hypot(24.0) / (2.0 * millimetres)).atan()) as f32, FovAxis::Diagonal))
}
