//! Energy compensation: gives a microfacet lobe back the light that would bounce between its facets (Turquin, "Practical
//! Multiple Scattering Compensation for Microfacet Models", 2019). Those further bounces deepen the lobe's colour.

use glam::{Vec2, Vec4};

use super::albedo_table::{self, AlbedoTable, Split};
use super::lobes::{Microfacets, fresnel};
use super::prepare::Builder;

/// The mean of Schlick's weight over the hemisphere.
const MEAN_SCHLICK_WEIGHT: f32 = 1.0 / 21.0;

/// What one bounce on a rough GGX boundary does to the light from one view.
pub struct FacetAlbedo {
    /// The albedo of facets that are white mirrors.
    pub mirror: f32,
    /// The mean of that albedo over all views.
    mean_mirror: f32,
    /// The mean [`fresnel_weight`] of the reflected light.
    pub fresnel_weight: f32,
    /// The albedo of facets of clear glass.
    pub glass: f32,
}

impl FacetAlbedo {
    /// Reads the [`table`] that begins at `start`.
    #[inline]
    pub fn look_up(tables: &[Vec4], start: u32, alpha: f32, cos: f32) -> Self {
        let entry = AlbedoTable::new(start, 1, Some(alpha), None).at(tables, 0, cos);
        Self { mirror: entry.x, mean_mirror: entry.y, fresnel_weight: entry.z, glass: entry.w }
    }

    /// The [`gain`] of a reflection whose reflectance at normal incidence is `f0`.
    #[inline]
    pub fn gain(&self, f0: f32) -> f32 {
        gain(raise(f0, MEAN_SCHLICK_WEIGHT), self.mirror, self.mean_mirror)
    }
}

/// The factor that gives back what a lobe loses, if each further bounce keeps the fraction `color`. On white facets, one
/// bounce has the `albedo` from this view, and the `mean_albedo` over all views.
#[inline]
pub fn gain(color: f32, albedo: f32, mean_albedo: f32) -> f32 {
    1.0 + color * (mean_albedo * (1.0 / albedo - 1.0)) / (1.0 - color * (1.0 - mean_albedo))
}

/// How far a dielectric's exact reflectance has risen from its value at normal incidence towards 1.
#[inline]
pub fn fresnel_weight(cos: f32, eta: f32) -> f32 {
    let f0 = fresnel::f0(eta);
    // No real substance has such an index, and its curve would dip before it rose.
    if eta > 10.0 {
        return fresnel::schlick_weight(cos);
    }
    ((fresnel::dielectric(cos, eta) - f0) / (1.0 - f0).max(1e-6)).clamp(0.0, 1.0)
}

/// The reflectance that has risen from `f0` towards 1 by `weight`.
#[inline]
pub fn raise(f0: f32, weight: f32) -> f32 {
    f0 + (1.0 - f0) * weight
}

/// On the host: where the table of [`FacetAlbedo`] for `eta` starts. Close indices share a table, which bounds their number.
pub fn table(builder: &mut Builder, eta: f32) -> u32 {
    let amplitude = ((eta - 1.0) / (eta + 1.0) * 100.0).round().clamp(-99.0, 99.0) / 100.0;
    let eta = (1.0 + amplitude) / (1.0 - amplitude);
    let row = |[alpha, _]: [f32; 2]| {
        let facets = Microfacets::ggx(Vec2::splat(alpha)).correlated();
        let sums = albedo_table::for_each_view(|to_viewer| {
            albedo_table::integrate(|uv| {
                let split = Split::new(Some(facets), to_viewer, eta, uv);
                let (mirror, glass) = (split.reflected.shadowing, split.returned() + split.transmitted());
                Vec4::new(mirror, 0.0, mirror * fresnel_weight(split.cos, eta), glass)
            })
        });
        let mean_mirror = albedo_table::mean(sums.iter().copied()).x;
        sums.iter().map(|sum| [Vec4::new(sum.x, mean_mirror, sum.z / sum.x, sum.w.max(0.01))]).collect()
    };
    builder.table("facet albedo", &[eta], || albedo_table::tabulate([None, Some(0.0)], row)).0
}
