//! The integrator, the sampler, the film and its filter.

use glam::{IVec2, Mat3, UVec2, Vec2};
use raywarp_files::{Location, Result, quoted};

use super::Builder;
use super::color::{self, ColorSpace};
use super::parameters::{Statement, Type};
use super::tokens::Tokens;
use crate::{Crop, Filter};

const DEFAULT_FILTER: Filter = Filter::Gaussian { stddev: 0.5, radius: 1.5 };

impl Builder {
    pub(super) fn settings_and_camera(&mut self, main: &Location) -> Result<()> {
        type Reader = fn(&mut Builder, &Statement) -> Result<()>;
        let parts: [(&str, &str, Reader); 5] = [
            ("integrator", "volpath", Self::integrator),
            ("sampler", "zsobol", Self::sampler),
            ("filter", "gaussian", Self::filter),
            ("film", "rgb", Self::film),
            ("camera", "perspective", Self::camera),
        ];
        for (class, default, reader) in parts {
            let statement = self.declared.options.remove(class);
            let statement = statement.unwrap_or_else(|| Statement::implicit(class, default, main));
            self.read(&statement, reader)?;
            let check =
                self.scene.settings.check().and(self.scene.film.check()).and(self.scene.camera.check());
            check.map_err(|problem| statement.at.invalid(problem))?;
        }
        let medium = self.declared.camera_medium.take();
        self.scene.camera_medium = self.medium(medium.as_ref())?;
        Ok(())
    }

    /// Reads what follows `Option`.
    pub(super) fn option(&mut self, tokens: &mut Tokens, at: &Location) -> Result<()> {
        let declaration = tokens.string()?;
        let name = declaration.split_ascii_whitespace().next_back().unwrap_or_default();
        match name.replace(['-', '_'], "").to_ascii_lowercase().as_str() {
            "seed" => self.scene.settings.seed = tokens.number::<i32>()?.cast_unsigned(),
            "disablepixeljitter" | "disablewavelengthjitter" | "forcediffuse" => {
                if tokens.boolean()? {
                    self.scene
                        .approximate(at.unsupported(format!("the option {}", quoted(name))), "it stays off");
                }
            }
            "disabletexturefiltering" | "pixelstats" | "wavefront" => drop(tokens.boolean()?),
            "displacementedgescale" => self.declared.edge_scale = tokens.number()?,
            "msereferenceimage" | "msereferenceout" | "rendercoordsys" => drop(tokens.string()?),
            _ => return Err(at.invalid(format!("{} is not an option", quoted(name)))),
        }
        Ok(())
    }

    fn integrator(&mut self, integrator: &Statement) -> Result<()> {
        let kind = integrator.kind.as_str();
        // pbrt counts a path's bounces, which are one fewer than its segments.
        self.scene.settings.max_depth = Some(integrator.count("maxdepth", 5)? + 1);
        self.sees_media = !matches!(kind, "path" | "simplepath" | "randomwalk" | "lightpath" | "sppm");
        if integrator.flag("regularize", false)? {
            self.scene.notice(
                integrator.location("regularize"),
                "paths are not regularised, so caustics stay sharp",
            );
        }
        match kind {
            "path" | "volpath" | "simplepath" | "simplevolpath" | "randomwalk" => {
                integrator.ignore(&["lightsampler", "samplelights", "samplebsdf"]);
            }
            "bdpt" | "lightpath" | "mlt" | "sppm" => {
                self.scene
                    .notices
                    .push(format!("{}: raywarp's own integrator stands in for {integrator}", integrator.at));
                integrator.ignore_all();
            }
            _ => self.substitute(integrator, "raywarp's own is used"),
        }
        Ok(())
    }

    fn sampler(&mut self, sampler: &Statement) -> Result<()> {
        sampler.ignore(&["randomization", "jitter"]);
        let settings = &mut self.scene.settings;
        settings.seed = sampler.integer("seed", settings.seed.cast_signed())?.cast_unsigned();
        settings.spp = match sampler.kind.as_str() {
            "stratified" => sampler.count("xsamples", 4)?.saturating_mul(sampler.count("ysamples", 4)?),
            "independent" => sampler.count("pixelsamples", 4)?,
            _ => sampler.count("pixelsamples", 16)?,
        };
        Ok(())
    }

    fn filter(&mut self, filter: &Statement) -> Result<()> {
        let mut radius = |default| {
            let (x, y) = (filter.float("xradius", default)?, filter.float("yradius", default)?);
            if x != y {
                self.scene
                    .approximate(filter.at.unsupported("a filter with two radii"), "their mean is used");
            }
            Ok(x.midpoint(y))
        };
        self.scene.film.filter = match filter.kind.as_str() {
            "gaussian" => Filter::Gaussian { stddev: filter.float("sigma", 0.5)?, radius: radius(1.5)? },
            "triangle" => Filter::Tent { radius: radius(2.0)? },
            "box" => {
                if radius(0.5)? != 0.5 {
                    let cause = filter.at.unsupported("a box filter of another size than a pixel");
                    self.scene.approximate(cause, "it covers one pixel");
                }
                Filter::Box
            }
            _ => {
                self.substitute(filter, "a Gaussian is used");
                DEFAULT_FILTER
            }
        };
        Ok(())
    }

    fn film(&mut self, film: &Statement) -> Result<()> {
        film.ignore(&[
            "filename",
            "savefp16",
            "diagonal",
            "coordinatesystem",
            "nbuckets",
            "lambdamin",
            "lambdamax",
        ]);
        match film.kind.as_str() {
            "rgb" => {}
            "gbuffer" | "spectral" => {
                self.scene.notice(&film.at, "of this film's channels, only RGB is written")
            }
            _ => self.substitute(film, "an RGB image is written"),
        }
        if film.space != ColorSpace::Srgb {
            self.scene.notice(&film.at, "the image is written with the primaries of sRGB");
        }
        if film.find("maxcomponentvalue", &[Type::Float]).is_some() {
            self.scene.notice(film.location("maxcomponentvalue"), "bright samples are not clamped");
        }
        let resolution = UVec2::new(film.count("xresolution", 1280)?, film.count("yresolution", 720)?);
        self.scene.film.resolution = resolution;
        let window = self.tolerate(film.array("cropwindow", Type::Float), "it is ignored").flatten();
        let bounds = film.find("pixelbounds", &[Type::Integer]);
        let bounds = bounds.and_then(|it| self.tolerate(it.exactly(&it.integers).copied(), "it is ignored"));
        self.scene.film.crop = crop(window, bounds, resolution);
        self.sensor(film)
    }

    fn sensor(&mut self, film: &Statement) -> Result<()> {
        self.exposure = film.float("iso", 100.0)? / 100.0;
        if self.exposure <= 0.0 {
            return Err(film.location("iso").invalid("the ISO speed must be positive"));
        }
        // pbrt calibrates a camera's curves on a colour chart, so that they give nearly the observer's colours.
        let is_camera = film.string("sensor", "cie1931")? != "cie1931";
        if is_camera {
            self.scene
                .notice(film.location("sensor"), "the CIE observer stands in for the camera's colour curves");
        }
        let kelvin = match film.float("whitebalance", 0.0)? {
            0.0 if is_camera => 6500.0,
            0.0 => return Ok(()),
            kelvin @ 1000.0.. => kelvin,
            _ => {
                return Err(film
                    .location("whitebalance")
                    .invalid("the white balance must be at least 1000 K"));
            }
        };
        let balance = color::white_balance(kelvin.into(), film.space.white());
        if !balance.abs_diff_eq(Mat3::IDENTITY, 2e-3) {
            self.scene.spectra.white_balance = Some(balance);
        }
        Ok(())
    }
}

/// The crop of a film. `window` is in fractions of the film, and `bounds` in pixels. Both are in the order left, right,
/// top, bottom.
fn crop(window: Option<[f32; 4]>, bounds: Option<[i32; 4]>, resolution: UVec2) -> Option<Crop> {
    let corners = match (window, bounds) {
        (Some([left, right, top, bottom]), _) => [Vec2::new(left, top), Vec2::new(right, bottom)]
            .map(|corner| (corner * resolution.as_vec2()).ceil().as_ivec2()),
        (None, Some([left, right, top, bottom])) => [IVec2::new(left, top), IVec2::new(right, bottom)],
        (None, None) => return None,
    };
    let [a, b] = corners.map(|corner| corner.max(IVec2::ZERO).as_uvec2().min(resolution));
    Some(Crop { offset: a.min(b), size: a.max(b) - a.min(b) })
}
