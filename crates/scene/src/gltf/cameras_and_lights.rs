//! Cameras and punctual lights.

use std::f32::consts::{FRAC_PI_2, PI};

use glam::{Affine3A, DVec3, UVec2, Vec3};
use raywarp_files::Result;

use super::Reader;
use super::document::Item;
use super::json::{self, LightKind};
use crate::{Camera, Falloff, FovAxis, Light, LoadOptions, Projection, stage};

impl Reader<'_> {
    /// The exposure is lowered if a white surface under the lights would be at least this many stops above 1.
    const MAX_STOPS: f32 = 4.0;

    /// The transform of a node without its scale, as a [`Camera::to_world`]. glTF's cameras and lights face -z.
    fn pose(&self, node: usize, origin: DVec3) -> Affine3A {
        let to_world = self.transforms[node];
        let forward = (-to_world.z_axis).normalize_or(DVec3::NEG_Z);
        let up =
            to_world.y_axis.reject_from_normalized(forward).normalize_or(forward.any_orthonormal_vector());
        let turn = Camera::look_at(Vec3::ZERO, forward.as_vec3(), up.as_vec3());
        Affine3A::from_translation((to_world.translation - origin).as_vec3()) * turn
    }

    /// Lists the cameras of `nodes`, and takes the one that `options` asks for.
    pub(super) fn camera(&mut self, nodes: &[usize], origin: DVec3, options: &LoadOptions) -> Result<()> {
        let mut cameras = Vec::new();
        for &index in nodes {
            if let Some(camera) = self.root.nodes[index].camera {
                let (json, part) =
                    self.document.part("nodes", index).follow("cameras", &self.root.cameras, camera)?;
                cameras.push((index, json, part));
            }
        }
        cameras.sort_by_key(|(_, _, part)| part.index);
        let name = |&(node, json, _): &(usize, &json::Camera, Item)| {
            Some(&self.root.nodes[node].name).filter(|name| !name.is_empty()).unwrap_or(&json.name).clone()
        };
        self.scene.origin.cameras = cameras.iter().map(name).collect();
        let Some(chosen) = options.camera.choose(&mut self.scene, self.document.file)? else { return Ok(()) };
        let (node, json, part) = cameras[chosen];

        let axis = FovAxis::Y;
        let perspective = json.perspective.as_ref().filter(|_| json.kind != "orthographic");
        let (lens, projection, aspect) = match (perspective, &json.orthographic) {
            (Some(lens), _) => (lens, stage::pinhole(lens.yfov, axis), lens.aspect_ratio),
            (None, Some(lens)) => (
                lens,
                Projection::Orthographic { half_extent: lens.ymag.abs(), axis },
                Some((lens.xmag / lens.ymag).abs()),
            ),
            (None, None) => return Err(part.invalid("it is neither perspective nor orthographic")),
        };
        let to_world = self.pose(node, origin);
        self.scene.camera =
            Camera { to_world, projection, near_clip: lens.znear, far_clip: lens.zfar, ..Camera::default() };
        self.scene.camera.check().map_err(|problem| part.invalid(problem))?;
        if let Some(aspect) = aspect.filter(|aspect| aspect.is_normal() && *aspect > 0.0) {
            let size =
                glam::Vec2::new(aspect, aspect.recip()).min(glam::Vec2::ONE) * stage::RESOLUTION.x as f32;
            self.scene.film.resolution = size.round().as_uvec2().max(UVec2::ONE);
        }
        Ok(())
    }

    /// Adds the lights of `nodes`. Candela and lux are kept, so that a pixel of 1 is 1 cd/m², as for emission.
    pub(super) fn lights(&mut self, nodes: &[usize], origin: DVec3) -> Result<()> {
        if self.root.extensions.punctual.lights.is_empty() {
            return Ok(());
        }
        let [min, max] = self.scene.bounds().unwrap_or_default();
        // This estimates the illuminance at the middle of the scene.
        let mut lux = 0.0;
        for &index in nodes {
            let Some(link) = &self.root.nodes[index].extensions.light else { continue };
            let lights = &self.root.extensions.punctual.lights;
            let (json, part) = self.document.part("nodes", index).follow("lights", lights, link.light)?;
            let (to_world, intensity) = (self.pose(index, origin), Vec3::from(json.color) * json.intensity);
            let (position, direction) = (to_world.translation.into(), to_world.z_axis.into());
            let kind = json.kind.ok_or_else(|| part.invalid("it has no type"))?;
            let cutoff_angle = json.spot.outer_cone_angle.min(FRAC_PI_2);
            let [beam_angle, cutoff_angle] = match kind {
                LightKind::Spot => [json.spot.inner_cone_angle.min(cutoff_angle), cutoff_angle],
                _ => [PI; 2],
            };
            // Some exporters write a range of 0 for none.
            let light = match (kind, json.range.filter(|range| range.is_normal() && *range > 0.0)) {
                (LightKind::Directional, _) => Light::Distant { direction, irradiance: intensity },
                (_, Some(range)) => {
                    Light::Ranged { position, direction, intensity, beam_angle, cutoff_angle, range }
                }
                (LightKind::Point, None) => Light::Point { position, intensity },
                (LightKind::Spot, None) => {
                    let falloff = Falloff::Quadratic;
                    Light::Spot { to_world, intensity, beam_angle, cutoff_angle, falloff, texture: None }
                }
            };
            light.check(&self.scene).map_err(|problem| part.invalid(problem))?;
            if intensity == Vec3::ZERO {
                continue;
            }
            self.scene.lights.push(light);
            if matches!(light, Light::Distant { .. }) {
                lux += intensity.max_element();
                continue;
            }
            let distance = position.distance(min.midpoint(max)).max(min.distance(max) / 4.0);
            lux += intensity.max_element() / (distance * distance);
        }
        // Exporters that convert watts to lumens make lights some hundred times too bright for a display.
        let stops = (lux / PI).log2().round();
        if (Self::MAX_STOPS..64.0).contains(&stops) {
            self.scene.settings.exposure = -stops;
            let text = format!("the lights give about {lux:.0} lux, so the default is --exposure -{stops}");
            self.scene.notice(self.document.file, &text);
        }
        Ok(())
    }
}
