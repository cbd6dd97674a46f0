//! pbrt-v4's metal under a layer of dielectric.
//!
//! The specular lobe is the top of the layer. The coat lobe is the metal's reflection, which the layer refracts and widens
//! by its own roughness. Light that the layer traps or its medium scatters leaves diffusely. Tables of the walk through the
//! layer give each lobe its energy.

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;
use raywarp_scene::{Coat, Material, Scene};

use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::albedo_table::{self, AlbedoTable, Split};
use crate::kernels::material::examples::{constant, correlated};
use crate::kernels::material::layer::{Layer, effective_alpha, fixed_alpha, submerged_eta};
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes, grey_sum};
use crate::kernels::material::lobes::{bend, fresnel};
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::{CoatKind, Setup, bits};

// The model's features.
/// The table has a row for each roughness of the top.
const TOP_VARIES: u32 = 1 << 0;
/// The table has a row for each roughness of the metal.
const METAL_VARIES: u32 = 1 << 1;
/// The metal's two roughnesses differ.
const METAL_ANISOTROPIC: u32 = 1 << 2;
/// The top or the metal is rough. Otherwise both are mirrors, and the specular lobe holds the light of both.
const ROUGH: u32 = 1 << 3;
/// The layer's medium scatters.
const HAZY: u32 = 1 << 4;

// The planes of the table, which is made for a white metal.
/// Four numbers for the light that the medium does not scatter: the fraction that leaves after one bounce on the metal, the
/// fraction that leaves after more, the [`convexity`] of the latter, and the share of the latter that the top trapped.
const BOUNCES: u32 = 0;
/// The albedo of the coat lobe without its gain, and the albedo of the top.
const LOBES: u32 = 1;
/// The RGB light that the medium scatters out before it meets the metal.
const HAZE: u32 = 2;
/// The RGB light that the medium scatters, and that meets the metal before it leaves.
const REFLECTED_HAZE: u32 = 3;
/// The [`convexity`] of each channel of the reflected haze.
const HAZE_CONVEXITY: u32 = 4;
const PLANES: u32 = 5;

/// The reflectance, beside 0 and 1, at which the tables are exact.
const GREY: f32 = 0.6;

#[derive(Clone, Copy, Data)]
pub struct Parameters {
    eta: Rgb,
    k: Rgb,
    /// Where the layer's table starts.
    table: u32,
    /// The roughness of the metal, which is 0 if that is smooth.
    alpha_u: f32,
    alpha_v: f32,
}

#[derive(Clone, Copy, Data)]
pub struct CoatedConductor {
    /// The metal's index of refraction, relative to the layer.
    metal: Metal,
    /// The factor on the coat lobe or, if nothing is rough, the metal's part of the mirror reflection.
    gain: Color,
    diffuse: Color,
    albedo: Color,
}

#[derive(Clone, Copy, Data)]
struct Metal {
    eta: Color,
    k: Color,
}

impl Metal {
    #[inline]
    fn reflectance(self, cos: f32) -> Color {
        fresnel::conductor(cos, self.eta, self.k).saturate()
    }
}

impl LobeModel for CoatedConductor {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;
    const HAS_SPECULAR: bool = true;
    const HAS_COAT: bool = true;
    const IS_RECIPROCAL: bool = false;
    const ALBEDO_RANGE: [f32; 2] = [0.3, 1.0];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::CoatedConductor { eta, k, roughness, coat } = *material else { return None };
        let (layer, alpha) = (Layer::new(builder, coat, roughness), fixed_alpha(builder, roughness));
        let key = [layer.key(), vec![alpha.unwrap_or(-1.0)]].concat();
        let compute = || albedo_table::tabulate([layer.alpha, alpha], |alphas| row(&layer, alphas));
        let anisotropic = roughness.filter(|&roughness| builder.is_anisotropic(roughness));
        let parameters = Parameters {
            eta: builder.rgb(eta),
            k: builder.rgb(k),
            table: builder.table("coated conductor", &key, compute).0,
            alpha_u: roughness.map_or(0.0, |roughness| builder.scalar(roughness.alpha_u)),
            alpha_v: anisotropic.map_or(0.0, |roughness| builder.scalar(roughness.alpha_v)),
        };
        let is_rough = roughness.or(layer.coat.roughness).is_some();
        let setup = Setup {
            is_correlated: layer.correlated,
            is_anisotropic: anisotropic.is_some(),
            coat: is_rough.then_some(CoatKind::Submerged),
            features: bits([
                (TOP_VARIES, layer.alpha.is_none()),
                (METAL_VARIES, alpha.is_none()),
                (METAL_ANISOTROPIC, anisotropic.is_some()),
                (ROUGH, is_rough),
                (HAZY, layer.is_hazy()),
            ]),
            ..layer.setup()
        };
        Some(builder.draft::<Self>(parameters, setup))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [eta, k] = [Vec3::ONE, 30.0 * color * color].map(|color| constant(scene, color));
        let [rough, brushed] = [[0.3, 0.3], [0.1, 0.25]].map(|alphas| correlated(scene, alphas));
        let clear = Coat::default();
        let hazy = Coat { roughness: rough, thickness: 0.2, albedo: color, g: -0.3, ..clear };
        [(None, clear), (brushed, clear), (rough, hazy)]
            .map(|(roughness, coat)| Material::CoatedConductor { eta, k, roughness, coat })
            .into()
    }

    #[inline]
    fn new(parameters: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        let Context { to_viewer, eta, tables, .. } = *context;
        let alpha_v = if context.has(METAL_ANISOTROPIC) { parameters.alpha_v } else { parameters.alpha_u };
        let metal_alpha = Vec2::new(parameters.alpha_u, alpha_v).max(Vec2::ZERO);
        let refracted = bend(to_viewer, 1.0 / submerged_eta(eta));
        let row_alpha = |feature, alpha, view| {
            if context.has(feature) { Some(effective_alpha(alpha, view)) } else { None }
        };
        let top_alpha = row_alpha(TOP_VARIES, context.alpha, to_viewer);
        let table = AlbedoTable::new(
            parameters.table,
            PLANES,
            top_alpha,
            row_alpha(METAL_VARIES, metal_alpha, refracted),
        );
        let [once, again, convexity, trapped] = table.at(tables, BOUNCES, to_viewer.z).to_array();
        let [lobe_albedo, top_albedo, _, _] = table.at(tables, LOBES, to_viewer.z).to_array();

        let metal = Metal { eta: context.color(parameters.eta) / eta, k: context.color(parameters.k) / eta };
        let first = metal.reflectance(refracted.z);
        // Trapped light meets the metal at lower angles than the view does.
        let later = metal.reflectance(refracted.z + (0.55 - refracted.z) * trapped);
        let again = convex(later, Color::splat(convexity)) * again;
        let mut diffuse = first * again * trapped;
        if context.has(HAZY) {
            let plane = |plane| context.color(Rgb(table.at(tables, plane, to_viewer.z).truncate()));
            diffuse += plane(HAZE) + plane(REFLECTED_HAZE) * convex(first, plane(HAZE_CONVEXITY));
        }
        let glossy = Color::splat(once) + again * (1.0 - trapped);
        let (top_weight, glossy_weight) = (grey_sum(top_albedo.max(1e-3)), (first * glossy).sum());
        let gain = if context.has(ROUGH) {
            lobes.coat_alpha = widened(metal_alpha, context.alpha, eta);
            lobes.weigh(diffuse.sum(), top_weight, glossy_weight.max(1e-3));
            glossy / lobe_albedo.max(1e-3)
        } else {
            lobes.weigh(diffuse.sum(), top_weight + glossy_weight, 0.0);
            first * glossy
        };
        Self { metal, gain, diffuse, albedo: diffuse + first * glossy + Color::splat(top_albedo) }
    }

    /// The lobe falls off as the top's transmittance does, by a factor whose mean is 1.
    #[inline]
    fn diffuse(&self, _context: &Context, to_light: Vec3) -> Color {
        self.diffuse * (1.05 * (1.0 - fresnel::schlick_weight(to_light.z)))
    }

    #[inline]
    fn specular(&self, context: &Context, cos: f32, _to_light: Vec3) -> Color {
        let top = Color::splat(fresnel::dielectric(cos, context.eta));
        if context.has(ROUGH) { top } else { top + self.gain }
    }

    #[inline]
    fn coat(&self, context: &Context, cos: f32, to_light: Vec3) -> Color {
        let leaving = 1.0 - fresnel::dielectric(to_light.z, submerged_eta(context.eta));
        self.metal.reflectance(cos) * self.gain * leaving
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        self.albedo
    }
}

/// The roughness of a metal that spreads light as far as `metal` does with two crossings of `top`.
#[inline]
fn widened(metal: Vec2, top: Vec2, eta: f32) -> Vec2 {
    // A slope of the top turns a ray as far as a slope of `crossing` on the metal does.
    let crossing = top * (0.5 - 0.5 / eta);
    // GGX's long tails widen a sum by more than variances would, hence 3 for two crossings.
    (metal * metal + 3.0 * crossing * crossing).sqrt().max(Vec2::splat(1e-3))
}

/// The light that leaves after several bounces on a metal of reflectance `x`, over that for a white metal. It is the geometric
/// series that starts with the first power of `x`, and has the ratio `convexity * x`.
#[inline]
fn convex(x: Color, convexity: Color) -> Color {
    x * (Color::ONE - convexity) / (Color::ONE - x * convexity)
}

/// The convexity at which [`convex`] of [`GREY`] equals `grey / white`.
fn convexity(grey: f32, white: f32) -> f32 {
    let ratio = if white > 0.0 { grey / white } else { GREY };
    ((GREY - ratio) / (GREY * (1.0 - ratio))).clamp(0.0, 0.999)
}

/// On the host: the row of the table for these roughnesses of the top and of the metal.
fn row(layer: &Layer, [top, metal]: [f32; 2]) -> Vec<[Vec4; PLANES as usize]> {
    let eta = submerged_eta(layer.coat.eta);
    let lobe = layer.facets(widened(Vec2::splat(metal), Vec2::splat(top), layer.coat.eta).x);
    albedo_table::for_each_view(|to_viewer| {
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
                walk.weight *= bounce.shadowing;
                bounces += 1;
            }
            [clear, Vec4::splat(reflected), haze, white_haze, grey_haze]
        });
        let shape = albedo_table::integrate(|uv| {
            let bounce = Split::new(lobe, bend(to_viewer, 1.0 / eta), 1.0, uv).reflected;
            Vec4::splat(bounce.shadowing * (1.0 - fresnel::dielectric(bounce.direction.z.abs(), 1.0 / eta)))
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
