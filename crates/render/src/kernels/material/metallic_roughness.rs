//! glTF's metallic-roughness model with its extensions, layered as Cycles' principled BSDF is.
//!
//! Each layer passes on what it does not reflect towards the viewer. Specular lobes are scaled to make up
//! for light that would bounce between facets (Turquin, "Practical Multiple Scattering Compensation for
//! Microfacet Models", 2019), and those bounces deepen their colour.

use glam::{Vec2, Vec3, Vec4};
use raywarp_scene::{Material, Scene};

use super::grid::{self, Grid, Split};
use super::layer::seen_alpha;
use super::microfacet::Microfacets;
use super::prepare::{constant, is_zero};
use super::record::{
    ANISOTROPIC, CORRELATED, FIRST_SCALAR, FOURTH_COLOR, GGX, GLTF_ANISOTROPY, GLTF_CLEARCOAT, GLTF_GLASS,
    GLTF_SHEEN, MIRRORED, SECOND_LOBE, SECOND_NORMALS, SECOND_UNTILTED, THIN,
};
use super::{Builder, Draft, Model, Parameters, fresnel, transmitted_share};
use crate::kernels::warp;

/// The base colour, which [`Model::begin`] turns into the diffuse lobe's.
const BASE: usize = 0;
/// The specular colour, which it turns into what the specular lobe reflects head-on.
const HEAD_ON: usize = 1;
const SHEEN: usize = 2;
/// The clear coat's normal, which it replaces.
const TRANSMITTANCE: usize = 3;

// The tables.
const FRONT: usize = 0;
const BACK: usize = 1;
const COAT: usize = 2;
const FIBRES: usize = 3;

const COAT_ETA: f32 = 1.5;
/// The mean of Schlick's curve over the hemisphere.
const MEAN_RISE: f32 = 1.0 / 21.0;
/// Smoother fibres would shine only in a band too thin to sample.
const LEAST_SHEEN_ALPHA: f32 = 0.01;

pub struct MetallicRoughness;

impl Model for MetallicRoughness {
    const TRANSMITS: bool = true;
    const IS_RECIPROCAL: bool = false;
    const ALBEDO: [f32; 2] = [0.9, 1.0];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::MetallicRoughness(it) = *material else { return None };
        let scene = builder.scene;
        let mut draft = builder.draft(&[it.base_color, it.specular_color, it.sheen_color], None);
        let base = [it.metallic, it.roughness, it.specular, it.transmission];
        let layers = [it.clearcoat, it.clearcoat_roughness, it.sheen_roughness, it.anisotropy];
        draft.connect_scalars(scene, &[base, layers].concat());
        if !is_zero(scene, it.anisotropy) {
            draft.flags |= ANISOTROPIC | GGX;
            draft.parameters.features |= GLTF_ANISOTROPY;
            for (input, texture) in (FIRST_SCALAR + 9..).zip(it.anisotropy_direction) {
                draft.connect(scene, input, texture);
            }
        }
        draft.feature_for(scene, GLTF_SHEEN, it.sheen_color);
        draft.feature_for(scene, GLTF_CLEARCOAT | SECOND_LOBE, it.clearcoat);
        draft.feature_for(scene, GLTF_GLASS | if it.thin_walled { THIN } else { 0 }, it.transmission);
        let is_solid = material.transmits(scene) && !it.thin_walled;
        draft.flags |= CORRELATED | if is_solid { 0 } else { MIRRORED };
        if !is_zero(scene, it.roughness) {
            draft.flags |= GGX;
        }
        if draft.parameters.uses(GLTF_CLEARCOAT) {
            if let Some((normals, scale)) = it.clearcoat_normals {
                draft.connect(scene, FOURTH_COLOR, normals);
                draft.parameters.scalars[2].x = scale;
                draft.parameters.features |= SECOND_NORMALS | SECOND_UNTILTED;
            } else if builder.tilts {
                draft.parameters.features |= SECOND_UNTILTED;
            }
            draft.parameters.tables[COAT] = boundary_table(builder, COAT_ETA);
        }

        let parameters = &mut draft.parameters;
        parameters.eta =
            if is_solid && draft.flags & GGX != 0 { fresnel::scattering_eta(it.eta) } else { it.eta };
        parameters.tables[FRONT] = boundary_table(builder, it.eta);
        if is_solid {
            parameters.tables[BACK] = boundary_table(builder, 1.0 / it.eta);
        }
        if parameters.uses(GLTF_SHEEN) {
            parameters.tables[FIBRES] = builder.table("sheen", &[], sheen_table).0;
        }
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        use raywarp_scene::MetallicRoughness as Gltf;
        let [tint, normals] = [color, Vec3::new(0.55, 0.45, 1.0)].map(|color| constant(scene, color));
        let [none, some, most, all] = [0.0, 0.4, 0.7, 1.0].map(|value| scene.add_scalar(value));
        let metal = Gltf { base_color: tint, ..Gltf::new(scene) };
        let paint = Gltf { metallic: none, roughness: some, specular_color: tint, ..metal };
        let layers = Gltf {
            clearcoat: most,
            clearcoat_roughness: some,
            sheen_color: tint,
            sheen_roughness: most,
            ..paint
        };
        [
            metal,
            Gltf { anisotropy: some, anisotropy_direction: [some, most], ..paint },
            Gltf { specular_color: some, eta: Gltf::SPECULAR_GLOSSINESS_ETA, ..paint },
            Gltf { metallic: some, specular: most, ..layers },
            Gltf { roughness: none, sheen_color: none, clearcoat_normals: Some((normals, 0.8)), ..layers },
            Gltf { transmission: most, roughness: most, ..paint },
            Gltf { transmission: all, roughness: most, thin_walled: false, ..paint },
            Gltf { transmission: most, roughness: none, thin_walled: false, ..paint },
        ]
        .map(Material::MetallicRoughness)
        .into()
    }

    /// Leaves in the last scalars how far the reflection rises at grazing angles, and the share of that rise
    /// which follows Schlick's curve. The first two become the dielectric's head-on reflectance and its rise.
    #[inline]
    fn begin(parameters: &mut Parameters, to_viewer: Vec3, tables: &[Vec4]) -> f32 {
        let (mut coat, mut sheen, mut reaching) = (0.0, Vec3::ZERO, 1.0);
        if parameters.uses(GLTF_CLEARCOAT) {
            coat = begin_coat(parameters, to_viewer, tables);
            reaching -= coat;
        }
        if parameters.uses(GLTF_SHEEN) {
            sheen = begin_sheen(parameters, to_viewer.z, reaching, tables);
            reaching -= sheen.max_element();
        }

        let [metallic, roughness, specular, transmission] = parameters.scalars[0].saturate().to_array();
        let inside = parameters.uses(GLTF_GLASS) && parameters.inside;
        // Total internal reflection cannot be turned down.
        let specular = if inside { 1.0 } else { specular };
        let mut alpha = (roughness * roughness).max(1e-4);
        parameters.alpha = Vec2::splat(alpha);
        if parameters.uses(GLTF_ANISOTROPY) {
            let strength = parameters.scalars[1].w.clamp(0.0, 1.0);
            parameters.alpha.x += (1.0 - alpha) * strength * strength;
            // The tables are isotropic. This mean errs towards losing energy.
            alpha = parameters.alpha.element_product().sqrt();
        }
        let table = if inside { parameters.tables[BACK] } else { parameters.tables[FRONT] };
        let mut facets = Facets::look_up(tables, table, alpha, to_viewer.z);
        if parameters.uses(GLTF_ANISOTROPY) {
            let seen = seen_alpha(parameters.alpha, to_viewer);
            facets.rise = facets.rise.max(Facets::look_up(tables, table, seen, to_viewer.z).rise);
        }
        let base = parameters.colors[BASE].saturate();
        let head_on = (parameters.colors[HEAD_ON] * fresnel::head_on(parameters.eta)).saturate();
        let passed = 1.0 - specular * raise(head_on, facets.rise).max_element();

        let mut opaque = reaching * (1.0 - metallic);
        let (mut glass, mut transmitted) = (Vec3::ZERO, Vec3::ZERO);
        if parameters.uses(GLTF_GLASS) {
            // Light crosses a solid's boundary twice, and takes the base colour once.
            let (tint, kept) =
                if parameters.uses(THIN) { (base, facets.kept) } else { (base.sqrt(), facets.glass_kept) };
            glass = gain(tint, kept, kept) * (opaque * transmission);
            opaque *= 1.0 - transmission;
            parameters.colors[TRANSMITTANCE] = tint * glass;
            parameters.scalars[0].x = specular * head_on.max_element();
            parameters.scalars[0].y = specular - parameters.scalars[0].x;
            transmitted = tint * glass * (passed * kept);
        }
        let metal = facets.gain(base) * (reaching * metallic);
        let dielectric = (facets.gain(head_on) * opaque + glass) * specular;
        let metal_rise = metal * (1.0 - base);
        let rise = metal_rise + dielectric * (1.0 - head_on);
        parameters.colors[BASE] = base * (opaque * passed);
        parameters.colors[HEAD_ON] = metal * base + dielectric * head_on;
        parameters.scalars[2] = rise.extend(metal_rise.element_sum() / rise.element_sum().max(1e-20));

        let diffuse = parameters.colors[BASE] + sheen;
        // Some facet reflects, even where the table finds none that does.
        let specular =
            (parameters.colors[HEAD_ON] + rise * facets.rise.max(1e-3)) * facets.kept + transmitted;
        parameters.albedo = diffuse + specular + coat;
        parameters.share_samples(diffuse.element_sum(), specular.element_sum(), 3.0 * coat)
    }

    #[inline]
    fn diffuse(parameters: &Parameters, to_viewer: Vec3, to_light: Vec3, _tables: &[Vec4]) -> Vec3 {
        if parameters.uses(GLTF_SHEEN) && to_light.z > 0.0 {
            parameters.colors[BASE]
                + parameters.colors[SHEEN] * fibres(parameters.scalars[1].z, to_viewer, to_light)
        } else {
            parameters.colors[BASE]
        }
    }

    #[inline]
    fn specular(parameters: &Parameters, cos: f32, transmitted: bool) -> Vec3 {
        let curve = dielectric_rise(cos, parameters.eta);
        if parameters.uses(GLTF_GLASS) && transmitted {
            let passed = 1.0 - parameters.scalars[0].x - parameters.scalars[0].y * curve;
            return parameters.colors[TRANSMITTANCE] * if curve < 1.0 { passed.max(0.0) } else { 0.0 };
        }
        let rise = parameters.scalars[2];
        parameters.colors[HEAD_ON] + rise.truncate() * (curve + (fresnel::schlick(cos) - curve) * rise.w)
    }

    #[inline]
    fn transmission_chance(parameters: &Parameters, cos: f32) -> f32 {
        if parameters.uses(GLTF_GLASS) { transmitted_share::<Self>(parameters, cos) } else { 0.0 }
    }

    #[inline]
    fn second(parameters: &Parameters, cos: f32, _to_light: Vec3) -> Vec3 {
        Vec3::splat(parameters.scalars[1].x * coat_reflectance(cos))
    }

    #[inline]
    fn albedo(parameters: &Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.albedo
    }
}

/// The share of the light that a smooth clear coat of full strength reflects.
#[inline]
pub fn coat_reflectance(cos: f32) -> f32 {
    fresnel::dielectric(cos, COAT_ETA)
}

/// Sets the clear coat up, and gives its albedo.
#[inline]
fn begin_coat(parameters: &mut Parameters, to_viewer: Vec3, tables: &[Vec4]) -> f32 {
    let [strength, roughness, _, _] = parameters.scalars[1].saturate().to_array();
    let alpha = (roughness * roughness).max(1e-3);
    let cos =
        if parameters.uses(SECOND_UNTILTED) { to_viewer.dot(parameters.second.normal) } else { to_viewer.z };
    let facets = Facets::look_up(tables, parameters.tables[COAT], alpha, cos);
    let head_on = Vec3::splat(fresnel::head_on(COAT_ETA));
    parameters.second.alpha = Vec2::splat(alpha);
    parameters.scalars[1].x = strength * facets.gain(head_on).x;
    strength * raise(head_on, facets.rise).x
}

/// Sets the sheen up under the share of the light that is `reaching` it, and gives its albedo.
#[inline]
fn begin_sheen(parameters: &mut Parameters, cos: f32, reaching: f32, tables: &[Vec4]) -> Vec3 {
    let roughness = parameters.scalars[1].z;
    let alpha = (roughness * roughness).clamp(LEAST_SHEEN_ALPHA, 1.0);
    let albedo = Grid::new(parameters.tables[FIBRES], 1, Some(alpha), None).at(tables, 0, cos).x;
    parameters.scalars[1].z = alpha;
    // The lobe gains energy near the horizon unless it is held back.
    parameters.colors[SHEEN] = parameters.colors[SHEEN].saturate() * (reaching / albedo.max(1.0));
    parameters.colors[SHEEN] * albedo.max(1e-3)
}

/// π times the BRDF of `KHR_materials_sheen`: Conty Estevez and Kulla's distribution (2017), with the
/// visibility of Neubelt and Pettineo (2013).
#[inline]
fn fibres(alpha: f32, to_viewer: Vec3, to_light: Vec3) -> f32 {
    let half = to_viewer + to_light;
    let sin2 = (half.truncate().length_squared() / half.length_squared().max(1e-20)).max(1e-20);
    let visibility = 0.25 / (to_viewer.z + to_light.z - to_viewer.z * to_light.z);
    (1.0 + 0.5 / alpha) * sin2.powf(0.5 / alpha) * visibility
}

/// How far a dielectric's reflectance has risen from its head-on value towards 1.
#[inline]
fn dielectric_rise(cos: f32, eta: f32) -> f32 {
    let head_on = fresnel::head_on(eta);
    // No real substance has such an index, and its curve would dip before it rose.
    if eta > 10.0 {
        return fresnel::schlick(cos);
    }
    ((fresnel::dielectric(cos, eta) - head_on) / (1.0 - head_on).max(1e-6)).clamp(0.0, 1.0)
}

#[inline]
fn raise(head_on: Vec3, rise: f32) -> Vec3 {
    head_on + (1.0 - head_on) * rise
}

/// The factor that gives back what a lobe loses, if each further bounce keeps `color`. One bounce on white
/// facets keeps `kept` from this view, and `mean_kept` over all views.
#[inline]
fn gain(color: Vec3, kept: f32, mean_kept: f32) -> Vec3 {
    1.0 + color * (mean_kept * (1.0 / kept - 1.0)) / (1.0 - color * (1.0 - mean_kept))
}

/// What a rough boundary does to the light from one view, in one bounce.
struct Facets {
    /// The albedo of white mirror facets.
    kept: f32,
    /// That, over all views.
    mean_kept: f32,
    /// The mean [`dielectric_rise`] of the reflected light.
    rise: f32,
    /// The albedo of clear glass facets.
    glass_kept: f32,
}

impl Facets {
    #[inline]
    fn look_up(tables: &[Vec4], start: u32, alpha: f32, cos: f32) -> Self {
        let entry = Grid::new(start, 1, Some(alpha), None).at(tables, 0, cos);
        Self { kept: entry.x, mean_kept: entry.y, rise: entry.z, glass_kept: entry.w }
    }

    /// The [`gain`] of a reflection.
    #[inline]
    fn gain(&self, head_on: Vec3) -> Vec3 {
        gain(raise(head_on, MEAN_RISE), self.kept, self.mean_kept)
    }
}

/// The start of the table of [`Facets`]. Close indices share one, which bounds the number of tables.
fn boundary_table(builder: &mut Builder, eta: f32) -> u32 {
    let amplitude = ((eta - 1.0) / (eta + 1.0) * 100.0).round().clamp(-99.0, 99.0) / 100.0;
    let eta = (1.0 + amplitude) / (1.0 - amplitude);
    let row = |[alpha, _]: [f32; 2]| {
        let facets = Microfacets::ggx(alpha, true);
        let sums = grid::for_each_view(|to_viewer| {
            grid::integrate(|uv| {
                let split = Split::new(Some(facets), to_viewer, eta, uv);
                let lit = split.reflected.lit;
                Vec4::new(
                    lit,
                    0.0,
                    lit * dielectric_rise(split.cos, eta),
                    split.returned() + split.transmitted(),
                )
            })
        });
        let mean_kept = grid::mean(sums.iter().copied()).x;
        sums.iter().map(|sum| [Vec4::new(sum.x, mean_kept, sum.z / sum.x, sum.w.max(0.01))]).collect()
    };
    builder.table("glTF boundary", &[eta], || grid::tabulate([None, Some(0.0)], row)).0
}

/// The albedo of white fibres.
fn sheen_table() -> Vec<Vec4> {
    grid::tabulate([None, Some(0.0)], |[alpha, _]| {
        grid::for_each_view(|to_viewer| {
            // The lobe lies low, so directions are drawn evenly and not by their cosine.
            [grid::integrate(|uv| {
                let to_light = (warp::circle(uv.x) * (1.0 - uv.y * uv.y).sqrt()).extend(uv.y);
                Vec4::splat(2.0 * to_light.z * fibres(alpha.max(LEAST_SHEEN_ALPHA), to_viewer, to_light))
            })]
        })
    })
}
