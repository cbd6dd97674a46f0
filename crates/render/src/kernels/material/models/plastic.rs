//! A diffuse base under a dielectric coat, smooth or rough.
//!
//! Light that the coat lets in bounces between the base and the coat's underside until it gets out,
//! and leaves as if it were diffuse, weighted by the coat's transmittance.

use glam::{Vec2, Vec3, Vec4};
use rayon::prelude::*;
use raywarp_kernel::Data;
use raywarp_scene::{Distribution, Material, Roughness, Scene};

use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::albedo_table::{self, Split};
use crate::kernels::material::examples::{constant, finishes};
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes, reflected_albedo};
use crate::kernels::material::lobes::{Microfacets, fresnel};
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::Setup;

/// A rough coat's table holds its transmittance at this many evenly spaced cosines from 0 to 1, as Mitsuba's does. Each entry
/// also holds the difference to the next, and the coat's inner reflectance.
const COSINES: u32 = 64;

#[derive(Clone, Copy, Data)]
pub struct Parameters {
    base: Rgb,
    tint: Rgb,
    /// Where the table of a rough coat starts.
    table: u32,
    /// The fraction of the base's light that the coat sends back to it is `returned + returned_by_albedo * base`.
    returned: f32,
    returned_by_albedo: f32,
}

#[derive(Clone, Copy, Data)]
pub struct Plastic {
    /// The diffuse lobe's colour, without the coat's transmittance towards the light.
    diffuse: Color,
    /// The factor on the coat's reflection.
    tint: Color,
    table: u32,
}

impl LobeModel for Plastic {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;
    const HAS_SPECULAR: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Plastic { eta, diffuse_reflectance, specular_reflectance, nonlinear, roughness } =
            *material
        else {
            return None;
        };
        let (table, inner) = match roughness {
            Some(roughness) => rough_coat(builder, roughness, eta),
            None => (0, smooth_reflectance(1.0 / eta)),
        };
        let (base, tint) = (builder.rgb(diffuse_reflectance), builder.rgb(specular_reflectance));
        let (returned, returned_by_albedo) = if nonlinear { (0.0, inner) } else { (inner, 0.0) };
        let parameters = Parameters { base, tint, table, returned, returned_by_albedo };
        Some(builder.draft::<Self>(parameters, Setup { roughness, eta, ..Setup::default() }))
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
    fn new(parameters: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        let (base, tint, table) =
            (context.color(parameters.base), context.color(parameters.tint), parameters.table);
        let through = transmittance(context, table, context.to_viewer.z);
        let escaping = Color::splat(1.0 - parameters.returned) - base * parameters.returned_by_albedo;
        let diffuse = base * through / (escaping * (context.eta * context.eta));
        // Each lobe is sampled in proportion to its light. A tilted coat reflects even where the
        // table says that it does not, hence the least weight.
        let diffuse_weight = diffuse.abs().sum();
        let specular_weight = tint.abs().sum() * (1.0 - through).max(0.01);
        lobes.diffuse_probability =
            if diffuse_weight > 0.0 { diffuse_weight / (diffuse_weight + specular_weight) } else { 0.0 };
        Self { diffuse, tint, table }
    }

    #[inline]
    fn diffuse(&self, context: &Context, to_light: Vec3) -> Color {
        self.diffuse * transmittance(context, self.table, to_light.z)
    }

    #[inline]
    fn specular(&self, context: &Context, cos: f32, _to_light: Vec3) -> Color {
        self.tint * fresnel::dielectric(cos, context.eta)
    }

    #[inline]
    fn albedo(&self, context: &Context) -> Color {
        reflected_albedo(self, context)
    }
}

/// The fraction of the light from outside that crosses the coat.
#[inline]
fn transmittance(context: &Context, table: u32, cos: f32) -> f32 {
    if context.alpha.x == 0.0 {
        return 1.0 - fresnel::dielectric(cos, context.eta);
    }
    let position = cos * (COSINES - 1) as f32;
    let below = (position as u32).min(COSINES - 2);
    let entry = context.tables[(table + below) as usize];
    entry.x + entry.y * (position - below as f32)
}

/// Where the table of a rough coat starts, and the fraction of diffuse light that the coat reflects from inside.
fn rough_coat(builder: &mut Builder, roughness: Roughness, eta: f32) -> (u32, f32) {
    let coat = Microfacets {
        // A valid scene gives plastic a constant, isotropic roughness.
        alpha: Vec2::splat(builder.constant_alpha(roughness.alpha_u).unwrap_or(1.0)),
        beckmann: roughness.distribution == Distribution::Beckmann,
        correlated: roughness.distribution == Distribution::CorrelatedGgx,
        bounded: false,
    };
    let key = [eta, coat.alpha.x, coat.beckmann.into(), coat.correlated.into()];
    let (start, table) = builder.table("plastic coat", &key, || tabulate(coat, eta));
    (start, table[0].z)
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

/// The fraction of the light from `incident` that a rough coat lets in, and the fraction that it would reflect from inside.
fn rough_shares(coat: Microfacets, eta: f32, incident: Vec3) -> (f32, f32) {
    let shares = albedo_table::integrate(|uv| {
        let split = Split::new(Some(coat), incident, eta, uv);
        let back = fresnel::dielectric(split.cos, 1.0 / eta) * split.reflected.shadowing;
        Vec4::new(split.transmitted(), back, 0.0, 0.0)
    });
    (shares.x, shares.y)
}
