//! pbrt-v4's Lambertian base under a layer of dielectric.
//!
//! The base forgets where light came from, so the walk through the layer falls into three parts: the way
//! in, the returns to the base, and the way out. Tables of them give the walk's mean.

use glam::{Vec3, Vec4};
use raywarp_kernel::Data;
use raywarp_scene::{Coat, Material, Scene};

use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::albedo_table::{self, AlbedoTable};
use crate::kernels::material::examples::{constant, correlated};
use crate::kernels::material::layer::{Layer, effective_alpha};
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes, grey_sum, reflected_albedo};
use crate::kernels::material::lobes::fresnel;
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::{Setup, bits};
use crate::kernels::warp;

// The model's features.
/// The table has a row for each roughness of the coat.
const COAT_VARIES: u32 = 1 << 0;
/// The coat's medium scatters.
const HAZY: u32 = 1 << 1;

// The planes of the table. Each holds an RGB value, and the first two hold a scalar after it.
/// The light that reaches the base, and the albedo of the top of the coat.
const WAY_IN: u32 = 0;
/// The share of the base's light that comes back to it, and the most times that light meets the base.
const RETURNS: u32 = 1;
/// The haze is the light that the medium sends back before it reaches the base. It is the product of this plane's values for
/// the viewer and for the light.
const HAZE: u32 = 2;
const PLANES: u32 = 3;

#[derive(Clone, Copy, Data)]
pub struct Parameters {
    reflectance: Rgb,
    /// Where the coat's table starts.
    table: u32,
}

#[derive(Clone, Copy, Data)]
pub struct CoatedDiffuse {
    /// The base's light that reaches the viewer, without the factor for the way in from the light.
    base: Color,
    table: u32,
    /// The viewer's factor of the haze.
    haze: Color,
}

impl LobeModel for CoatedDiffuse {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;
    const HAS_SPECULAR: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::CoatedDiffuse { reflectance, coat } = *material else { return None };
        let layer = Layer::new(builder, coat, None);
        let compute = || albedo_table::tabulate([layer.alpha, Some(0.0)], |[alpha, _]| row(&layer, alpha));
        let table = builder.table("coated diffuse", &layer.key(), compute).0;
        let parameters = Parameters { reflectance: builder.rgb(reflectance), table };
        let features = bits([(COAT_VARIES, layer.alpha.is_none()), (HAZY, layer.is_hazy())]);
        Some(builder.draft::<Self>(parameters, Setup { features, ..layer.setup() }))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let reflectance = constant(scene, color);
        let [rough, brushed] = [[0.1, 0.1], [0.15, 0.4]].map(|alphas| correlated(scene, alphas));
        let clear = Coat::default();
        let hazy =
            Coat { roughness: brushed, thickness: 0.3, albedo: color * color, g: 0.4, eta: 1.3, ..clear };
        [clear, Coat { roughness: rough, ..clear }, hazy]
            .map(|coat| Material::CoatedDiffuse { reflectance, coat })
            .into()
    }

    #[inline]
    fn new(Parameters { reflectance, table }: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        let way_in = look_up(context, table, WAY_IN, context.to_viewer);
        let returns = rows(context, table, Vec3::Z).for_any_view(context.tables, RETURNS);
        let albedo = context.color(reflectance).saturate();
        // The returns to the base are a geometric series, which pbrt's limit on the depth cuts short.
        let ratio = (albedo * color(context, returns)).max(Color::splat(1e-9)).min(Color::splat(0.9999));
        let series = (Color::ONE - ratio.map(|ratio| ratio.powf(returns.w)))
            / ((Color::ONE - ratio) * (context.eta * context.eta));
        let base = albedo * color(context, way_in) * series;
        let (mut haze, mut diffuse_weight) = (Color::ZERO, base.sum());
        if context.has(HAZY) {
            haze = color(context, look_up(context, table, HAZE, context.to_viewer));
            diffuse_weight += (haze * haze).sum();
        }
        lobes.weigh(diffuse_weight, grey_sum(way_in.w.max(1e-3)), 0.0);
        Self { base, table, haze }
    }

    #[inline]
    fn diffuse(&self, context: &Context, to_light: Vec3) -> Color {
        let base = self.base * color(context, look_up(context, self.table, WAY_IN, to_light));
        if context.has(HAZY) {
            base + self.haze * color(context, look_up(context, self.table, HAZE, to_light))
        } else {
            base
        }
    }

    #[inline]
    fn specular(&self, context: &Context, cos: f32, _to_light: Vec3) -> Color {
        Color::splat(fresnel::dielectric(cos, context.eta))
    }

    #[inline]
    fn albedo(&self, context: &Context) -> Color {
        reflected_albedo(self, context)
    }
}

/// The rows of the table for the roughness that the coat has from `direction`.
#[inline]
fn rows(context: &Context, table: u32, direction: Vec3) -> AlbedoTable {
    let alpha = if context.has(COAT_VARIES) { Some(effective_alpha(context.alpha, direction)) } else { None };
    AlbedoTable::new(table, PLANES, alpha, None)
}

#[inline]
fn look_up(context: &Context, table: u32, plane: u32, direction: Vec3) -> Vec4 {
    rows(context, table, direction).at(context.tables, plane, direction.z)
}

/// The colour in an entry of the table.
#[inline]
fn color(context: &Context, entry: Vec4) -> Color {
    context.color(Rgb(entry.truncate()))
}

/// On the host: the row of the table for a coat of roughness `alpha`.
fn row(layer: &Layer, alpha: f32) -> Vec<[Vec4; PLANES as usize]> {
    let [returned, events] = layer.average(alpha, |mut walk| {
        walk.direction = warp::cosine_hemisphere(walk.random());
        let weight = if walk.reach_base(|_, _| ()) { walk.weight } else { Vec3::ZERO };
        [weight.extend(weight.max_element()), Vec4::splat(weight.max_element() * walk.events as f32)]
    });
    let round_trip = if returned.w > 0.0 { events.x / returned.w } else { 2.0 };
    let returns = returned.with_w(layer.coat.max_depth as f32 / round_trip);

    // Through a clear layer the way in depends on one facet alone, and needs few walks.
    let layer = Layer { walks: if layer.is_hazy() { layer.walks } else { 512 }, ..*layer };
    let entries = albedo_table::for_each_view(|to_viewer| {
        layer.average(alpha, |mut walk| {
            let (reflected, mut haze) = (walk.enter(to_viewer), Vec3::ZERO);
            let weight = if walk.reach_base(|_, weight| haze += weight) { walk.weight } else { Vec3::ZERO };
            [weight.extend(reflected), haze.extend(0.0)]
        })
    });
    let scale = albedo_table::mean(entries.iter().map(|[_, haze]| *haze)).max(Vec4::splat(1e-12)).sqrt();
    entries.iter().map(|&[way_in, haze]| [way_in, returns, haze / scale]).collect()
}
