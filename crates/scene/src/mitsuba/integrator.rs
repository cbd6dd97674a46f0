//! Integrators.

use raywarp_files::Result;

use super::Builder;
use super::object::{Class, Object};
use crate::Roulette;

/// Path tracers that ignore media.
const PATH_TRACERS: &[&str] = &["path", "direct", "direct_projective", "prb", "prb_basic", "prb_projective"];
const VOLUME_TRACERS: &[&str] = &["volpath", "volpathmis", "volpath_simple", "prbvolpath"];
/// Integrators that converge to the path tracer's image in another way.
const OTHER_SOLVERS: &[&str] = &["ptracer", "bdpt", "mlt", "pssmlt", "erpt", "photonmapper", "ppm", "sppm"];
/// Integrators whose image is that of the first one inside them, and what they add to it.
const WRAPPERS: &[(&str, &str)] = &[
    ("aov", "its further channels are not written; --layers gives albedo, normals and depth"),
    ("moment", "its second moments are not written"),
    ("stokes", "polarisation is not traced"),
    ("multichannel", "its further channels are not written"),
    ("adaptive", "all pixels get the same number of samples"),
    ("irrcache", "irradiance is traced, not cached"),
];
/// Properties that only tune how an integrator works, or how it finds derivatives.
const TUNING: &[&str] = &[
    "timeout",
    "block_size",
    "samples_per_pass",
    "use_spectral_mis",
    "sppc",
    "sppp",
    "sppi",
    "guiding",
    "guiding_proj",
    "guiding_rounds",
    "project_seed",
];
/// The depth of direct lighting: the emitters that the camera sees, and the light that is scattered once.
const DIRECT_DEPTH: Option<u32> = Some(2);

impl<'a> Builder<'a> {
    pub(super) fn settings(&mut self, root: &'a Object) -> Result<()> {
        match self.child(root, Class::Integrator)? {
            Some(integrator) => return self.read(integrator, Self::integrator),
            None if root.legacy => {
                self.scene.settings.max_depth = DIRECT_DEPTH;
                self.scene.origin.first_release.ignored_integrator = true;
            }
            None => {}
        }
        Ok(())
    }

    fn integrator(&mut self, integrator: &'a Object) -> Result<()> {
        let plugin = integrator.plugin.as_str();
        if let Some((_, difference)) = WRAPPERS.iter().find(|wrapper| wrapper.0 == plugin)
            && let Some(&inner) = self.children(integrator, Class::Integrator).first()
        {
            if integrator.get_or("indirect_only", false)? {
                self.approximate(
                    integrator,
                    "indirect_only",
                    "indirect light alone",
                    "all light is rendered",
                );
            }
            self.notice(&integrator.at, &format!("{integrator} gives the image of {inner}: {difference}"));
            integrator.properties.iter().for_each(|tuning| tuning.used.set(true));
            self.scene.origin.first_release.ignored_integrator = true;
            return self.read(inner, Self::integrator);
        }
        if OTHER_SOLVERS.contains(&plugin) {
            self.notice(&integrator.at, &format!("{integrator} is replaced by raywarp's own"));
            integrator.properties.iter().for_each(|tuning| tuning.used.set(true));
        } else if !PATH_TRACERS.contains(&plugin) && !VOLUME_TRACERS.contains(&plugin) {
            self.substitute(integrator, "raywarp's own is used");
        }
        integrator.ignore(TUNING);
        if integrator.legacy && integrator.get_or("strict_normals", false)? {
            self.notice(integrator.location("strict_normals"), "strictNormals is ignored");
        }

        let settings = &mut self.scene.settings;
        settings.holes_are_bounces =
            PATH_TRACERS.contains(&plugin) || (plugin == "ptracer" && !integrator.legacy);
        settings.hide_emitters = integrator.get_or("hide_emitters", false)?;
        if plugin.starts_with("direct") {
            return self.direct(integrator);
        }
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
        settings.check().map_err(|problem| integrator.location("rr_depth").invalid(problem))?;
        // Mitsuba's volume tracers start Russian roulette one segment later than its path tracer.
        settings.rr_depth = settings.rr_depth.saturating_add(VOLUME_TRACERS.contains(&plugin).into());
        Ok(())
    }

    fn direct(&mut self, integrator: &Object) -> Result<()> {
        self.scene.settings.max_depth = DIRECT_DEPTH;
        integrator.ignore(&["shading_samples"]);
        if integrator.plugin == "direct_projective" {
            integrator.ignore(&["max_depth", "rr_depth"]);
        }
        for (name, missed) in
            [("emitter_samples", "point, spot and directional lights"), ("bsdf_samples", "mirrors and glass")]
        {
            if integrator.get::<i64>(name)? == Some(0) {
                let text =
                    format!("{missed} are rendered, though Mitsuba needs these samples to find their light");
                self.notice(integrator.location(name), &text);
            }
        }
        Ok(())
    }
}
