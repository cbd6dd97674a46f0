//! Integrators, sensors, samplers, films and their filters.

use glam::{DAffine3, DVec3, UVec2, Vec2};

use super::Builder;
use super::object::{Class, Object};
use super::value;
use crate::error::Result;
use crate::{Camera, CameraChoice, Crop, Film, Filter, FovAxis, Projection, Roulette};

/// Path tracers that ignore media.
const PATH_TRACERS: &[&str] = &["path", "direct", "prb", "prb_basic"];
const VOLUME_TRACERS: &[&str] = &["volpath", "volpathmis", "volpath_simple", "prbvolpath"];
/// Integrators that converge to the path tracer's image in another way.
const OTHER_SOLVERS: &[&str] = &["ptracer", "bdpt", "mlt", "pssmlt", "erpt", "photonmapper", "ppm", "sppm"];
const SAMPLERS: &[&str] =
    &["independent", "stratified", "multijitter", "orthogonal", "ldsampler", "halton", "hammersley", "sobol"];
const DEFAULT_SPP: u32 = 4;

impl<'a> Builder<'a> {
    pub(super) fn settings_and_camera(&mut self, root: &'a Object, choice: &CameraChoice) -> Result<()> {
        if let Some(integrator) = self.child(root, Class::Integrator)? {
            self.read(integrator, Self::integrator)?;
        }
        let sensors = self.children(root, Class::Sensor);
        self.scene.origin.cameras = vec![String::new(); sensors.len()];
        let chosen = choice.choose(&mut self.scene, &root.at)?.unwrap_or(0);
        self.read(
            sensors.get(chosen).ok_or_else(|| root.at.invalid("the scene has no <sensor>"))?,
            Self::sensor,
        )
    }

    fn integrator(&mut self, integrator: &'a Object) -> Result<()> {
        let plugin = integrator.plugin.as_str();
        if OTHER_SOLVERS.contains(&plugin) {
            self.notice(&integrator.at, &format!("{integrator} is replaced by the path tracer"));
            integrator.properties.iter().for_each(|tuning| tuning.used.set(true));
        } else if !PATH_TRACERS.contains(&plugin) && !VOLUME_TRACERS.contains(&plugin) {
            self.substitute(integrator, "the path tracer is used");
        }
        integrator.ignore(&["timeout", "block_size", "samples_per_pass"]);
        if integrator.legacy && integrator.get_or("strict_normals", false)? {
            self.notice(integrator.location("strict_normals"), "strictNormals is ignored");
        }

        let settings = &mut self.scene.settings;
        settings.holes_are_bounces =
            PATH_TRACERS.contains(&plugin) || (plugin == "ptracer" && !integrator.legacy);
        settings.hide_emitters = integrator.get_or("hide_emitters", false)?;
        if plugin == "direct" {
            integrator.ignore(&["shading_samples", "emitter_samples", "bsdf_samples"]);
            settings.max_depth = Some(2);
        } else {
            // The differentiable integrators alone have a finite default.
            let default = if plugin.starts_with("prb") { 6 } else { -1 };
            settings.max_depth = match integrator.get_or::<i64>("max_depth", default)? {
                -1 => None,
                depth => Some(depth.try_into().map_err(|_| {
                    integrator
                        .location("max_depth")
                        .invalid("the maximum depth must be -1, for no limit, or at least 0")
                })?),
            };
            if let Some(depth) = integrator.get("rr_depth")? {
                (settings.roulette, settings.rr_depth) = (Roulette::Mitsuba, depth);
            }
        }
        settings.check().map_err(|problem| integrator.location("rr_depth").invalid(problem))?;
        // These start their roulette one segment later.
        settings.rr_depth = settings.rr_depth.saturating_add(VOLUME_TRACERS.contains(&plugin).into());
        Ok(())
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
        self.scene.settings.spp = DEFAULT_SPP;
        if let Some(sampler) = self.child(sensor, Class::Sampler)? {
            self.read(sampler, Self::sampler)?;
        }
        if let Some(film) = self.child(sensor, Class::Film)? {
            self.scene.film = self.read(film, Self::film)?;
        }
        Ok(())
    }

    /// The renderer has one sampler, so only the count and the seed matter.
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
            "ldrfilm" if film.legacy => {
                self.notice(&film.at, "the tone mapping of ldrfilm is not applied");
                film.ignore(&["tonemap_method", "gamma", "exposure", "key", "burn"]);
            }
            _ => self.substitute(film, "an RGB image is written"),
        }
        // The name of the output decides how it is stored.
        film.ignore(&["file_format", "component_format", "banner", "attach_log", "compensate"]);
        film.ignore(&["sample_border", "high_quality_edges"]);
        if film.choice("pixel_format", &[("rgb", false), ("rgba", true)])? {
            self.notice(film.location("pixel_format"), "no alpha channel is written");
        }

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

    fn filter(&mut self, filter: &Object) -> Result<Filter> {
        match filter.plugin.as_str() {
            "box" => Ok(Filter::Box),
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
