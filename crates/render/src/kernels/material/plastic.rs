//! A diffuse base under a dielectric coat, smooth or rough.
//!
//! Light that the coat lets in bounces between the base and the coat's underside until it gets out,
//! and leaves as if it were diffuse, weighted by the coat's transmittance.

use glam::{Vec3, Vec4};
use rayon::prelude::*;
use raywarp_scene::{Distribution, Material, Scene};

use super::grid::{self, Split};
use super::microfacet::Microfacets;
use super::prepare::{constant, finishes};
use super::{Builder, Draft, Model, Parameters, fresnel};

/// The base's albedo, which [`Model::begin`] turns into the diffuse light that reaches the viewer.
const BASE: usize = 0;
const TINT: usize = 1;
/// The fraction of the base's light that comes back to it is `x + y * albedo`.
const RETURNED: usize = 2;

/// A rough coat's table holds its transmittance at this many evenly spaced cosines from 0 to 1, as
/// Mitsuba's does. With each are the rise to the next, and the coat's inner reflectance.
const COSINES: u32 = 64;

pub struct Plastic;

impl Model for Plastic {
    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Plastic { eta, diffuse_reflectance, specular_reflectance, nonlinear, roughness } =
            *material
        else {
            return None;
        };
        let mut draft = builder.draft(&[diffuse_reflectance, specular_reflectance], roughness);
        let parameters = &mut draft.parameters;
        parameters.eta = eta;
        let inner = roughness.map_or(smooth_reflectance(1.0 / eta), |roughness| {
            let coat = Microfacets {
                alpha: parameters.alpha,
                beckmann: roughness.distribution == Distribution::Beckmann,
                correlated: roughness.distribution == Distribution::CorrelatedGgx,
                bounded: false,
            };
            let key = [eta, coat.alpha.x, coat.beckmann.into(), coat.correlated.into()];
            let (start, table) = builder.table("plastic coat", &key, || tabulate(coat, eta));
            parameters.tables[0] = start;
            table[0].z
        });
        parameters.colors[RETURNED] = inner * if nonlinear { Vec3::Y } else { Vec3::X };
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [diffuse_reflectance, specular_reflectance] =
            [color * color, color].map(|tint| constant(scene, tint));
        let mut examples = Vec::new();
        for (eta, nonlinear, alpha) in [(1.5, false, 0.1), (1.9, true, 0.4)] {
            for roughness in finishes(scene, &[[alpha; 2]]) {
                examples.push(Material::Plastic {
                    eta,
                    diffuse_reflectance,
                    specular_reflectance,
                    nonlinear,
                    roughness,
                });
            }
        }
        examples
    }

    #[inline]
    fn begin(parameters: &mut Parameters, to_viewer: Vec3, tables: &[Vec4]) -> f32 {
        let (albedo, returned) = (parameters.colors[BASE], parameters.colors[RETURNED]);
        let through = transmittance(parameters, to_viewer.z, tables);
        let kept = (1.0 - returned.x - albedo * returned.y) * (parameters.eta * parameters.eta);
        parameters.colors[BASE] = albedo * through / kept;
        // Each lobe is sampled in proportion to its light. A tilted coat reflects even where the
        // table says that it does not, hence the least weight.
        let diffuse = parameters.colors[BASE].abs().element_sum();
        let specular = parameters.colors[TINT].abs().element_sum() * (1.0 - through).max(0.01);
        if diffuse > 0.0 { diffuse / (diffuse + specular) } else { 0.0 }
    }

    #[inline]
    fn diffuse(parameters: &Parameters, _to_viewer: Vec3, to_light: Vec3, tables: &[Vec4]) -> Vec3 {
        parameters.colors[BASE] * transmittance(parameters, to_light.z, tables)
    }

    #[inline]
    fn specular(parameters: &Parameters, cos: f32, _transmitted: bool) -> Vec3 {
        parameters.colors[TINT] * fresnel::dielectric(cos, parameters.eta)
    }
}

/// The fraction of the light from outside that crosses the coat.
#[inline]
fn transmittance(parameters: &Parameters, cos: f32, tables: &[Vec4]) -> f32 {
    if parameters.alpha.x == 0.0 {
        return 1.0 - fresnel::dielectric(cos, parameters.eta);
    }
    let position = cos * (COSINES - 1) as f32;
    let below = (position as u32).min(COSINES - 2);
    let entry = tables[(parameters.tables[0] + below) as usize];
    entry.x + entry.y * (position - below as f32)
}

/// The fraction of diffuse light that a smooth boundary reflects, by the fits that Mitsuba uses:
/// Egan and Hilgeman's (1973) below 1, and d'Eon and Irving's (2011) above.
fn smooth_reflectance(eta: f32) -> f32 {
    if eta < 1.0 {
        0.0636 / eta + 0.6681 + 0.7099 * eta - 1.4399 * eta * eta
    } else {
        [0.919317, -3.4793, 6.75335, -7.80989, 4.98554, -1.36881]
            .iter()
            .rfold(0.0, |sum, term| sum / eta + term)
    }
}

fn tabulate(coat: Microfacets, eta: f32) -> Vec<Vec4> {
    let (through, reflected): (Vec<f32>, Vec<f32>) = (0..COSINES)
        .into_par_iter()
        .map(|index| {
            let cos = (index as f32 / (COSINES - 1) as f32).max(1e-6);
            let (through, back) = rough_shares(coat, eta, Vec3::new((1.0 - cos * cos).sqrt(), 0.0, cos));
            (through, back * cos)
        })
        .unzip();
    // The plain mean counts both ends in full. It is a little above the integral, as Mitsuba's is.
    let inner = 2.0 * reflected.iter().sum::<f32>() / COSINES as f32;
    through.windows(2).map(|pair| Vec4::new(pair[0], pair[1] - pair[0], inner, 0.0)).collect()
}

/// The fraction of the light from `incident` that a rough coat lets in, and that it reflects from inside.
fn rough_shares(coat: Microfacets, eta: f32, incident: Vec3) -> (f32, f32) {
    let shares = grid::integrate(|uv| {
        let split = Split::new(Some(coat), incident, eta, uv);
        let back = fresnel::dielectric(split.cos, 1.0 / eta) * split.reflected.lit;
        Vec4::new(split.transmitted(), back, 0.0, 0.0)
    });
    (shares.x, shares.y)
}
