//! pbrt-v4's metal under a layer of dielectric.
//!
//! The second lobe is the metal's, seen through the coat and widened by its roughness. Light that the coat
//! traps or its medium scatters leaves diffusely. Tables of the walk through the layer give each its energy.

use glam::{Vec2, Vec3, Vec4};
use raywarp_scene::{Coat, Material, Scene};

use super::grid::{self, Grid, Split};
use super::layer::{Layer, fixed_alpha, seen_alpha};
use super::prepare::{are_equal, constant, correlated};
use super::record::{
    ANISOTROPIC, BASE_ANISOTROPIC, BASE_VARIES, COAT_VARIES, CORRELATED, HAZY, ROUGH, SECOND_LOBE, SUBMERGED,
};
use super::second_lobe::{bend, cover};
use super::{Builder, Draft, Model, Parameters, fresnel};

const ETA: usize = 0;
const K: usize = 1;
/// From [`Model::begin`]: the factor on the metal's lobe or, where all is smooth, its share of the mirror image.
const GAIN: usize = 2;
const DIFFUSE: usize = 3;

// The planes of the table, for a white metal.
/// Of light that the medium leaves alone: what gets out after one bounce on the metal and after more, the
/// [`convexity`] of the latter, and the share of it that was trapped.
const BOUNCES: u32 = 0;
/// The albedos of the second lobe without its gain, and of the top.
const LOBES: u32 = 1;
/// What the medium scatters out of light that never meets the metal.
const HAZE: u32 = 2;
/// What it scatters out of the rest.
const REFLECTED_HAZE: u32 = 3;
/// The [`convexity`] of that.
const HAZE_CURVE: u32 = 4;
const PLANES: u32 = 5;

/// The reflectance, beside 0 and 1, at which the tables are exact.
const GREY: f32 = 0.6;

pub struct CoatedConductor;

impl Model for CoatedConductor {
    const IS_RECIPROCAL: bool = false;
    const ALBEDO: [f32; 2] = [0.3, 1.0];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::CoatedConductor { eta, k, roughness, coat } = *material else { return None };
        let scene = builder.scene;
        let (layer, mut draft) = Layer::draft(builder, &[eta, k], coat, roughness);
        if let Some(rough) = roughness {
            draft.flags |= if layer.correlated { CORRELATED } else { 0 };
            if are_equal(scene, rough.alpha_u, rough.alpha_v) {
                draft.connect_scalars(scene, &[rough.alpha_u]);
            } else {
                draft.connect_scalars(scene, &[rough.alpha_u, rough.alpha_v]);
                draft.flags |= ANISOTROPIC;
                draft.parameters.features |= BASE_ANISOTROPIC;
            }
        }
        let alpha = fixed_alpha(scene, roughness);
        if alpha.is_none() {
            draft.parameters.features |= BASE_VARIES;
        }
        if roughness.is_some() || draft.flags & ROUGH != 0 {
            draft.parameters.features |= SECOND_LOBE | SUBMERGED;
        }
        let key = [layer.key(), vec![alpha.unwrap_or(-1.0)]].concat();
        let compute = || grid::tabulate([layer.alpha, alpha], |alphas| row(&layer, alphas));
        draft.parameters.tables[0] = builder.table("coated conductor", &key, compute).0;
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [eta, k] = [Vec3::ONE, 30.0 * color * color].map(|color| constant(scene, color));
        let [rough, brushed] = [[0.3, 0.3], [0.1, 0.25]].map(|alphas| correlated(scene, Some(alphas)));
        let clear = Coat::default();
        let hazy = Coat { roughness: rough, thickness: 0.2, albedo: color, g: -0.3, ..clear };
        [(None, clear), (brushed, clear), (rough, hazy)]
            .map(|(roughness, coat)| Material::CoatedConductor { eta, k, roughness, coat })
            .into()
    }

    #[inline]
    fn begin(parameters: &mut Parameters, to_viewer: Vec3, tables: &[Vec4]) -> f32 {
        let eta = parameters.eta;
        let scalars = parameters.scalars[0].max(Vec4::ZERO);
        let metal =
            Vec2::new(scalars.x, if parameters.uses(BASE_ANISOTROPIC) { scalars.y } else { scalars.x });
        let refracted = bend(to_viewer, 1.0 / cover(eta));
        let seen = |feature, alpha, view| {
            if parameters.uses(feature) { Some(seen_alpha(alpha, view)) } else { None }
        };
        let top = seen(COAT_VARIES, parameters.alpha, to_viewer);
        let grid = Grid::new(parameters.tables[0], PLANES, top, seen(BASE_VARIES, metal, refracted));
        let [once, again, curve, trapped] = grid.at(tables, BOUNCES, to_viewer.z).to_array();
        let lobes = grid.at(tables, LOBES, to_viewer.z);

        parameters.colors[ETA] /= eta;
        parameters.colors[K] /= eta;
        let first = metal_reflectance(parameters, refracted.z);
        // Trapped light meets the metal at lower angles than the view does.
        let later = metal_reflectance(parameters, refracted.z + (0.55 - refracted.z) * trapped);
        let again = again * convex(later, Vec3::splat(curve));
        let mut diffuse = first * again * trapped;
        if parameters.uses(HAZY) {
            let plane = |plane| grid.at(tables, plane, to_viewer.z).truncate();
            diffuse += plane(HAZE) + plane(REFLECTED_HAZE) * convex(first, plane(HAZE_CURVE));
        }
        let glossy = once + again * (1.0 - trapped);
        parameters.colors[DIFFUSE] = diffuse;
        parameters.albedo = diffuse + first * glossy + lobes.y;
        let (top, glossy_sum) = (3.0 * lobes.y.max(1e-3), (first * glossy).element_sum());
        if parameters.uses(SUBMERGED) {
            parameters.colors[GAIN] = glossy / lobes.x.max(1e-3);
            parameters.second.alpha = widened(metal, parameters.alpha, eta);
            parameters.share_samples(diffuse.element_sum(), top, glossy_sum.max(1e-3))
        } else {
            parameters.colors[GAIN] = first * glossy;
            parameters.share_samples(diffuse.element_sum(), top + glossy_sum, 0.0)
        }
    }

    /// It falls off as the coat's transmittance does, and has a mean of 1.
    #[inline]
    fn diffuse(parameters: &Parameters, _to_viewer: Vec3, to_light: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.colors[DIFFUSE] * (1.05 * (1.0 - fresnel::schlick(to_light.z)))
    }

    #[inline]
    fn specular(parameters: &Parameters, cos: f32, _transmitted: bool) -> Vec3 {
        let top = Vec3::splat(fresnel::dielectric(cos, parameters.eta));
        if parameters.uses(SUBMERGED) { top } else { top + parameters.colors[GAIN] }
    }

    #[inline]
    fn second(parameters: &Parameters, cos: f32, to_light: Vec3) -> Vec3 {
        let out = 1.0 - fresnel::dielectric(to_light.z, cover(parameters.eta));
        metal_reflectance(parameters, cos) * parameters.colors[GAIN] * out
    }

    #[inline]
    fn albedo(parameters: &Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.albedo
    }
}

#[inline]
fn metal_reflectance(parameters: &Parameters, cos: f32) -> Vec3 {
    fresnel::conductor(cos, parameters.colors[ETA], parameters.colors[K]).saturate()
}

/// The roughness of a metal that spreads light as far as `metal` does with two crossings of `top`.
#[inline]
fn widened(metal: Vec2, top: Vec2, eta: f32) -> Vec2 {
    // A slope of the top turns a ray as far as this much of it does on the metal.
    let crossing = top * (0.5 - 0.5 / eta);
    // GGX's long tails widen a sum by more than variances would, hence 3 for two crossings.
    (metal * metal + 3.0 * crossing * crossing).sqrt().max(Vec2::splat(1e-3))
}

/// The geometric series in `x` that starts with its first power, is 1 at 1, and has the ratio `convexity * x`.
#[inline]
fn convex(x: Vec3, convexity: Vec3) -> Vec3 {
    x * (1.0 - convexity) / (1.0 - x * convexity)
}

/// What makes [`convex`] of [`GREY`] equal `grey / white`.
fn convexity(grey: f32, white: f32) -> f32 {
    let ratio = if white > 0.0 { grey / white } else { GREY };
    ((GREY - ratio) / (GREY * (1.0 - ratio))).clamp(0.0, 0.999)
}

fn row(layer: &Layer, [top, metal]: [f32; 2]) -> Vec<[Vec4; PLANES as usize]> {
    let eta = cover(layer.coat.eta);
    let lobe = layer.facets(widened(Vec2::splat(metal), Vec2::splat(top), layer.coat.eta).x);
    grid::for_each_view(|to_viewer| {
        let [clear, lobes, haze, white_haze, grey_haze] = layer.average(top, |mut walk| {
            let [mut clear, mut haze, mut white_haze, mut grey_haze] = [Vec4::ZERO; 4];
            let (reflected, mut bounces) = (walk.enter(to_viewer), 0);
            while walk.reach_base(|walk, weight| match (walk.scattered, bounces) {
                (true, 0) => haze += weight.extend(0.0),
                (true, _) => {
                    white_haze += weight.extend(0.0);
                    grey_haze += weight.extend(0.0) * GREY.powi(bounces);
                }
                (false, 1) => clear.x += weight.x,
                (false, _) => {
                    clear += weight.x * Vec4::new(0.0, 1.0, GREY.powi(bounces - 1), walk.trapped.into())
                }
            }) {
                let bounce = Split::new(layer.facets(metal), -walk.direction, 1.0, walk.random()).reflected;
                walk.direction = bounce.direction;
                walk.weight *= bounce.lit;
                bounces += 1;
            }
            [clear, Vec4::splat(reflected), haze, white_haze, grey_haze]
        });
        let shape = grid::integrate(|uv| {
            let bounce = Split::new(lobe, bend(to_viewer, 1.0 / eta), 1.0, uv).reflected;
            Vec4::splat(bounce.lit * (1.0 - fresnel::dielectric(bounce.direction.z.abs(), 1.0 / eta)))
        });
        [
            Vec4::new(clear.x, clear.y, convexity(clear.z, clear.y), clear.w / clear.y.max(1e-12)),
            Vec4::new(shape.x, lobes.x, 0.0, 0.0),
            haze,
            white_haze,
            Vec4::from_array(std::array::from_fn(|channel| {
                convexity(grey_haze[channel], white_haze[channel])
            })),
        ]
    })
}
