//! pbrt-v4's Lambertian base under a layer of dielectric.
//!
//! The base forgets where light came from, so the walk through the layer falls into three parts: the way
//! in, the returns to the base, and the way out. Tables of them give the walk's mean.

use glam::{Vec3, Vec4};
use raywarp_scene::{Coat, Material, Scene};

use super::grid::{self, Grid};
use super::layer::{Layer, seen_alpha};
use super::prepare::{constant, correlated};
use super::record::{COAT_VARIES, HAZY};
use super::{Builder, Draft, Model, Parameters, fresnel};
use crate::kernels::warp;

/// The base's albedo, which [`Model::begin`] turns into the diffuse light that reaches the viewer.
const BASE: usize = 0;
/// It also leaves the viewer's factor of the haze here.
const VIEWED_HAZE: usize = 1;

// The planes of the table.
/// The light that reaches the base, and the albedo of the top.
const WAY_IN: u32 = 0;
/// The share of the base's light that comes back to it, and the most times that light meets the base.
const RETURNS: u32 = 1;
/// What the medium sends back before the base is reached is this at the viewer times this at the light.
const HAZE: u32 = 2;
const PLANES: u32 = 3;

pub struct CoatedDiffuse;

impl Model for CoatedDiffuse {
    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::CoatedDiffuse { reflectance, coat } = *material else { return None };
        let (layer, mut draft) = Layer::draft(builder, &[reflectance], coat, None);
        let compute = || grid::tabulate([layer.alpha, Some(0.0)], |[alpha, _]| row(&layer, alpha));
        draft.parameters.tables[0] = builder.table("coated diffuse", &layer.key(), compute).0;
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let reflectance = constant(scene, color);
        let [rough, brushed] = [[0.1, 0.1], [0.15, 0.4]].map(|alphas| correlated(scene, Some(alphas)));
        let clear = Coat::default();
        let hazy =
            Coat { roughness: brushed, thickness: 0.3, albedo: color * color, g: 0.4, eta: 1.3, ..clear };
        [clear, Coat { roughness: rough, ..clear }, hazy]
            .map(|coat| Material::CoatedDiffuse { reflectance, coat })
            .into()
    }

    #[inline]
    fn begin(parameters: &mut Parameters, to_viewer: Vec3, tables: &[Vec4]) -> f32 {
        let way_in = look_up(parameters, tables, WAY_IN, to_viewer);
        let returns = grid_for(parameters, Vec3::Z).for_any_view(tables, RETURNS);
        let albedo = parameters.colors[BASE].saturate();
        let ratio = (albedo * returns.truncate()).clamp(Vec3::splat(1e-9), Vec3::splat(0.9999));
        let series = (1.0 - ratio.powf(returns.w)) / ((1.0 - ratio) * (parameters.eta * parameters.eta));
        parameters.colors[BASE] = albedo * way_in.truncate() * series;
        let mut diffuse = parameters.colors[BASE].element_sum();
        if parameters.uses(HAZY) {
            parameters.colors[VIEWED_HAZE] = look_up(parameters, tables, HAZE, to_viewer).truncate();
            diffuse += parameters.colors[VIEWED_HAZE].length_squared();
        }
        parameters.share_samples(diffuse, 3.0 * way_in.w.max(1e-3), 0.0)
    }

    #[inline]
    fn diffuse(parameters: &Parameters, _to_viewer: Vec3, to_light: Vec3, tables: &[Vec4]) -> Vec3 {
        let base = parameters.colors[BASE] * look_up(parameters, tables, WAY_IN, to_light).truncate();
        if parameters.uses(HAZY) {
            base + parameters.colors[VIEWED_HAZE] * look_up(parameters, tables, HAZE, to_light).truncate()
        } else {
            base
        }
    }

    #[inline]
    fn specular(parameters: &Parameters, cos: f32, _transmitted: bool) -> Vec3 {
        Vec3::splat(fresnel::dielectric(cos, parameters.eta))
    }
}

#[inline]
fn grid_for(parameters: &Parameters, direction: Vec3) -> Grid {
    let alpha =
        if parameters.uses(COAT_VARIES) { Some(seen_alpha(parameters.alpha, direction)) } else { None };
    Grid::new(parameters.tables[0], PLANES, alpha, None)
}

#[inline]
fn look_up(parameters: &Parameters, tables: &[Vec4], plane: u32, direction: Vec3) -> Vec4 {
    grid_for(parameters, direction).at(tables, plane, direction.z)
}

fn row(layer: &Layer, alpha: f32) -> Vec<[Vec4; PLANES as usize]> {
    let [returned, events] = layer.average(alpha, |mut walk| {
        walk.direction = warp::cosine_hemisphere(walk.random());
        let weight = if walk.reach_base(|_, _| ()) { walk.weight } else { Vec3::ZERO };
        [weight.extend(weight.max_element()), Vec4::splat(weight.max_element() * walk.events as f32)]
    });
    let round_trip = if returned.w > 0.0 { events.x / returned.w } else { 2.0 };
    let returns = returned.with_w(layer.coat.max_depth as f32 / round_trip);

    // Through a clear layer the way in depends on one facet alone, and needs few walks.
    let layer = Layer { walks: if layer.coat.albedo == Vec3::ZERO { 512 } else { layer.walks }, ..*layer };
    let entries = grid::for_each_view(|to_viewer| {
        layer.average(alpha, |mut walk| {
            let (reflected, mut haze) = (walk.enter(to_viewer), Vec3::ZERO);
            let weight = if walk.reach_base(|_, weight| haze += weight) { walk.weight } else { Vec3::ZERO };
            [weight.extend(reflected), haze.extend(0.0)]
        })
    });
    let scale = grid::mean(entries.iter().map(|[_, haze]| *haze)).max(Vec4::splat(1e-12)).sqrt();
    entries.iter().map(|&[way_in, haze]| [way_in, returns, haze / scale]).collect()
}
