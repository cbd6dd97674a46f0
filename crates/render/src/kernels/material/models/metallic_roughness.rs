//! glTF's metallic-roughness model with its extensions, layered as Cycles' principled BSDF is.
//!
//! Each layer passes on what it does not reflect towards the viewer, which is known as albedo scaling. The specular lobes
//! have [energy compensation](compensation).

use glam::{Vec2, Vec3, Vec4};
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use crate::kernels::color::Color;
use crate::kernels::frame::Frame;
use crate::kernels::material::Rgb;
use crate::kernels::material::albedo_table::{self, AlbedoTable};
use crate::kernels::material::compensation::{self, FacetAlbedo, fresnel_weight, raise};
use crate::kernels::material::examples::constant;
use crate::kernels::material::layer::effective_alpha;
use crate::kernels::material::lobe_model::{
    Axes, Context, Features, LobeModel, Lobes, grey_sum, transmitted_share,
};
use crate::kernels::material::lobes::{Microfacets, fresnel};
use crate::kernels::material::opacity::may_be_pane;
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::{CoatKind, Setup, bits};
use crate::kernels::material::tilt::{Orientation, tangent_space};
use crate::kernels::surface::Surface;
use crate::kernels::warp;

// The model's features.
const SHEEN: u32 = 1 << 0;
const TRANSMISSION: u32 = 1 << 1;
/// The transmission is that of a thin wall, and does not refract.
const THIN_WALL: u32 = 1 << 2;
const ANISOTROPY: u32 = 1 << 3;
const CLEARCOAT: u32 = 1 << 4;
/// The clear coat's normal may differ from the shading normal.
const CLEARCOAT_OWN_NORMAL: u32 = 1 << 5;
/// The clear coat has a normal map of its own.
const CLEARCOAT_MAP: u32 = 1 << 6;

const CLEARCOAT_ETA: f32 = 1.5;
/// A smoother sheen would shine only in a band that is too thin to sample.
const MIN_SHEEN_ALPHA: f32 = 0.01;

/// The textured fields mean what those of [`raywarp_scene::MetallicRoughness`] do. Those of an unused feature are 0.
#[derive(Clone, Copy, Default, Data)]
pub struct Parameters {
    base_color: Rgb,
    specular_color: Rgb,
    metallic: f32,
    roughness: f32,
    specular: f32,
    /// Where the table of [`FacetAlbedo`] starts, for a viewer outside.
    front_table: u32,
    transmission: f32,
    /// Where it starts for a viewer inside a solid.
    back_table: u32,
    anisotropy: f32,
    anisotropy_direction: Vec2,
    clearcoat: Clearcoat,
    sheen: Sheen,
}

#[derive(Clone, Copy, Default, Data)]
struct Clearcoat {
    strength: f32,
    roughness: f32,
    /// Where the table of its [`FacetAlbedo`] starts.
    table: u32,
    /// The texel of its normal map, and that map's scale.
    normal: Vec3,
    normal_scale: f32,
}

#[derive(Clone, Copy, Default, Data)]
struct Sheen {
    color: Rgb,
    roughness: f32,
    /// Where the table of its albedo starts.
    table: u32,
}

#[derive(Clone, Copy, Data)]
pub struct MetallicRoughness {
    diffuse: Color,
    /// The specular reflectance at normal incidence.
    f0: Color,
    /// What the specular reflectance gains from normal to grazing incidence.
    rise: Color,
    /// The share of that gain which is the metal's and follows Schlick's approximation. The rest follows the exact curve.
    schlick_share: f32,
    transmittance: Color,
    /// The dielectric reflects `dielectric_f0` plus up to `dielectric_rise`, and transmits the rest.
    dielectric_f0: f32,
    dielectric_rise: f32,
    /// The strength of the clear coat, with its energy compensation.
    clearcoat: f32,
    sheen: Color,
    sheen_alpha: f32,
    albedo: Color,
}

impl LobeModel for MetallicRoughness {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;
    const HAS_SPECULAR: bool = true;
    const HAS_COAT: bool = true;
    const HAS_SPECULAR_TRANSMISSION: bool = true;
    const IS_RECIPROCAL: bool = false;
    const ALBEDO_RANGE: [f32; 2] = [0.9, 1.0];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::MetallicRoughness(it) = *material else { return None };
        let [transmits, is_anisotropic, has_coat, has_sheen] =
            [it.transmission, it.anisotropy, it.clearcoat, it.sheen_color].map(|it| builder.is_nonzero(it));
        let (is_thin, is_solid) = (transmits && it.thin_walled, transmits && !it.thin_walled);
        let is_rough = is_anisotropic || builder.is_nonzero(it.roughness);
        let has_coat_map = has_coat && it.clearcoat_normals.is_some();
        let has_coat_normal = has_coat_map || has_coat && builder.has_maps;
        let mut parameters = Parameters {
            base_color: builder.rgb(it.base_color),
            specular_color: builder.rgb(it.specular_color),
            metallic: builder.scalar(it.metallic),
            roughness: builder.scalar(it.roughness),
            specular: builder.scalar(it.specular),
            front_table: compensation::table(builder, it.eta),
            transmission: builder.scalar(it.transmission),
            back_table: if is_solid { compensation::table(builder, 1.0 / it.eta) } else { 0 },
            clearcoat: if has_coat { Clearcoat::prepare(&it, builder) } else { Clearcoat::default() },
            sheen: if has_sheen { Sheen::prepare(&it, builder) } else { Sheen::default() },
            ..Parameters::default()
        };
        if is_anisotropic {
            parameters.anisotropy = builder.scalar(it.anisotropy);
            parameters.anisotropy_direction = it.anisotropy_direction.map(|axis| builder.scalar(axis)).into();
        }
        let setup = Setup {
            has_computed_roughness: is_rough,
            is_correlated: true,
            is_anisotropic,
            eta: if is_solid && is_rough { fresnel::rough_eta(it.eta) } else { it.eta },
            transmits,
            is_thin,
            may_be_pane: transmits
                && (is_thin || it.eta == 1.0)
                && may_be_pane(builder.scene, it.roughness, 1.0),
            is_two_sided: !is_solid,
            coat: has_coat.then_some(if has_coat_normal { CoatKind::OwnNormal } else { CoatKind::Plain }),
            features: bits([
                (SHEEN, has_sheen),
                (TRANSMISSION, transmits),
                (THIN_WALL, is_thin),
                (ANISOTROPY, is_anisotropic),
                (CLEARCOAT, has_coat),
                (CLEARCOAT_OWN_NORMAL, has_coat_normal),
                (CLEARCOAT_MAP, has_coat_map),
            ]),
            ..Setup::default()
        };
        Some(builder.draft::<Self>(parameters, setup))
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

    #[inline]
    fn orient(parameters: &Parameters, features: Features, surface: &Surface, axes: &mut Axes) {
        if features.has(ANISOTROPY) {
            let ((tangent, handedness), direction) =
                (tangent_space(surface), parameters.anisotropy_direction);
            let frame = Frame::along(surface.shading_normal, tangent);
            axes.tangent = frame.tangent * direction.x + frame.bitangent * (direction.y * handedness);
        }
        if features.has(CLEARCOAT_MAP) {
            let (mut orientation, coat) = (Orientation::of(surface), parameters.clearcoat);
            orientation.follow_tangent_map(surface, coat.normal, coat.normal_scale, axes.to_viewer);
            axes.coat_normal = orientation.normal;
        }
    }

    #[inline]
    fn new(parameters: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        // `reaching` is the share of the light that gets through the layers so far.
        let (mut clearcoat, mut coat_albedo, mut reaching) = (0.0, 0.0, 1.0);
        if context.has(CLEARCOAT) {
            (clearcoat, coat_albedo) = parameters.clearcoat.shade(context, lobes);
            reaching -= coat_albedo;
        }
        let (mut sheen, mut sheen_alpha, mut sheen_albedo) = (Color::ZERO, 0.0, Color::ZERO);
        if context.has(SHEEN) {
            (sheen, sheen_alpha, sheen_albedo) = parameters.sheen.shade(context, reaching);
            reaching -= sheen_albedo.max_channel();
        }

        let is_inside = context.has(TRANSMISSION) && context.is_inside;
        let facets = parameters.shade_facets(context, is_inside, lobes);
        // Total internal reflection cannot be turned down.
        let specular = if is_inside { 1.0 } else { parameters.specular.clamp(0.0, 1.0) };
        let (base, metallic) =
            (context.color(parameters.base_color).saturate(), parameters.metallic.clamp(0.0, 1.0));
        let tinted_f0 = (context.color(parameters.specular_color) * fresnel::f0(context.eta)).saturate();
        let passed = 1.0 - specular * tinted_f0.map(|f0| raise(f0, facets.fresnel_weight)).max_channel();

        let mut opaque = reaching * (1.0 - metallic);
        let (mut glass, mut transmittance, mut transmitted) = (Color::ZERO, Color::ZERO, Color::ZERO);
        if context.has(TRANSMISSION) {
            let transmission = parameters.transmission.clamp(0.0, 1.0);
            // Light crosses a solid's boundary twice, and takes the base colour once.
            let (tint, kept) =
                if context.has(THIN_WALL) { (base, facets.mirror) } else { (base.sqrt(), facets.glass) };
            glass = tint.map(|tint| compensation::gain(tint, kept, kept)) * (opaque * transmission);
            opaque *= 1.0 - transmission;
            transmittance = tint * glass;
            transmitted = transmittance * (passed * kept);
        }
        let metal = base.map(|f0| facets.gain(f0)) * (reaching * metallic);
        let dielectric = (tinted_f0.map(|f0| facets.gain(f0)) * opaque + glass) * specular;
        let metal_rise = metal * (Color::ONE - base);
        let rise = metal_rise + dielectric * (Color::ONE - tinted_f0);
        let (diffuse, f0) = (base * (opaque * passed), metal * base + dielectric * tinted_f0);
        let dielectric_f0 = specular * tinted_f0.max_channel();

        let diffuse_albedo = diffuse + sheen_albedo;
        // Some facet reflects, even where the table finds none that does.
        let specular_albedo = (f0 + rise * facets.fresnel_weight.max(1e-3)) * facets.mirror + transmitted;
        lobes.weigh(diffuse_albedo.sum(), specular_albedo.sum(), grey_sum(coat_albedo));
        Self {
            diffuse,
            f0,
            rise,
            schlick_share: metal_rise.sum() / rise.sum().max(1e-20),
            transmittance,
            dielectric_f0,
            dielectric_rise: specular - dielectric_f0,
            clearcoat,
            sheen,
            sheen_alpha,
            albedo: diffuse_albedo + specular_albedo + Color::splat(coat_albedo),
        }
    }

    #[inline]
    fn diffuse(&self, context: &Context, to_light: Vec3) -> Color {
        if context.has(SHEEN) && to_light.z > 0.0 {
            self.diffuse + self.sheen * charlie_sheen(self.sheen_alpha, context.to_viewer, to_light)
        } else {
            self.diffuse
        }
    }

    #[inline]
    fn specular(&self, context: &Context, cos: f32, to_light: Vec3) -> Color {
        let weight = fresnel_weight(cos, context.eta);
        if context.has(TRANSMISSION) && to_light.z < 0.0 {
            let passed = 1.0 - self.dielectric_f0 - self.dielectric_rise * weight;
            return self.transmittance * if weight < 1.0 { passed.max(0.0) } else { 0.0 };
        }
        self.f0 + self.rise * (weight + (fresnel::schlick_weight(cos) - weight) * self.schlick_share)
    }

    #[inline]
    fn transmission_probability(&self, context: &Context, cos: f32) -> f32 {
        if context.has(TRANSMISSION) { transmitted_share(self, context, cos) } else { 0.0 }
    }

    #[inline]
    fn coat(&self, _context: &Context, cos: f32, _to_light: Vec3) -> Color {
        Color::splat(self.clearcoat * coat_reflectance(cos))
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        self.albedo
    }
}

impl Parameters {
    /// Sets the roughness of the specular lobe, and looks up the albedo of its facets.
    #[inline]
    fn shade_facets(&self, context: &Context, is_inside: bool, lobes: &mut Lobes) -> FacetAlbedo {
        let roughness = self.roughness.clamp(0.0, 1.0);
        let mut alpha = (roughness * roughness).max(Microfacets::MIN_ALPHA);
        lobes.alpha = Vec2::splat(alpha);
        if context.has(ANISOTROPY) {
            let strength = self.anisotropy.clamp(0.0, 1.0);
            lobes.alpha.x += (1.0 - alpha) * strength * strength;
            // The tables are isotropic. This mean errs towards losing energy.
            alpha = lobes.alpha.element_product().sqrt();
        }
        let (table, cos) = (if is_inside { self.back_table } else { self.front_table }, context.to_viewer.z);
        let mut facets = FacetAlbedo::look_up(context.tables, table, alpha, cos);
        if context.has(ANISOTROPY) {
            let seen = FacetAlbedo::look_up(
                context.tables,
                table,
                effective_alpha(lobes.alpha, context.to_viewer),
                cos,
            );
            facets.fresnel_weight = facets.fresnel_weight.max(seen.fresnel_weight);
        }
        facets
    }
}

/// The share of the light that a smooth clear coat of full strength reflects.
#[inline]
pub fn coat_reflectance(cos: f32) -> f32 {
    fresnel::dielectric(cos, CLEARCOAT_ETA)
}

impl Clearcoat {
    fn prepare(material: &raywarp_scene::MetallicRoughness, builder: &mut Builder) -> Self {
        let (normal, normal_scale) = material
            .clearcoat_normals
            .map_or((Vec3::ZERO, 0.0), |(normals, scale)| (builder.vector(normals), scale));
        Self {
            strength: builder.scalar(material.clearcoat),
            roughness: builder.scalar(material.clearcoat_roughness),
            table: compensation::table(builder, CLEARCOAT_ETA),
            normal,
            normal_scale,
        }
    }

    /// Sets the roughness of the coat lobe. Gives the factor on its reflection, and its albedo.
    #[inline]
    fn shade(self, context: &Context, lobes: &mut Lobes) -> (f32, f32) {
        let (strength, roughness) = (self.strength.clamp(0.0, 1.0), self.roughness.clamp(0.0, 1.0));
        let (alpha, to_viewer) = ((roughness * roughness).max(1e-3), context.to_viewer);
        let cos =
            if context.has(CLEARCOAT_OWN_NORMAL) { to_viewer.dot(lobes.coat_normal) } else { to_viewer.z };
        let (facets, f0) =
            (FacetAlbedo::look_up(context.tables, self.table, alpha, cos), fresnel::f0(CLEARCOAT_ETA));
        lobes.coat_alpha = Vec2::splat(alpha);
        (strength * facets.gain(f0), strength * raise(f0, facets.fresnel_weight))
    }
}

impl Sheen {
    fn prepare(material: &raywarp_scene::MetallicRoughness, builder: &mut Builder) -> Self {
        let (color, roughness) =
            (builder.rgb(material.sheen_color), builder.scalar(material.sheen_roughness));
        Self { color, roughness, table: builder.table("sheen", &[], sheen_table).0 }
    }

    /// The sheen's colour, its α and its albedo, under the share of the light that is `reaching` it.
    #[inline]
    fn shade(self, context: &Context, reaching: f32) -> (Color, f32, Color) {
        let alpha = (self.roughness * self.roughness).clamp(MIN_SHEEN_ALPHA, 1.0);
        let albedo =
            AlbedoTable::new(self.table, 1, Some(alpha), None).at(context.tables, 0, context.to_viewer.z).x;
        // The lobe gains energy near the horizon unless it is held back.
        let color = context.color(self.color).saturate() * (reaching / albedo.max(1.0));
        (color, alpha, color * albedo.max(1e-3))
    }
}

/// π times the BRDF of `KHR_materials_sheen`: the Charlie distribution (Conty Estevez and Kulla 2017), with the visibility
/// of Neubelt and Pettineo (2013).
#[inline]
fn charlie_sheen(alpha: f32, to_viewer: Vec3, to_light: Vec3) -> f32 {
    let half = to_viewer + to_light;
    let sin2 = (half.truncate().length_squared() / half.length_squared().max(1e-20)).max(1e-20);
    let visibility = 0.25 / (to_viewer.z + to_light.z - to_viewer.z * to_light.z);
    (1.0 + 0.5 / alpha) * sin2.powf(0.5 / alpha) * visibility
}

/// On the host: the table of the albedo of a white sheen.
fn sheen_table() -> Vec<Vec4> {
    albedo_table::tabulate([None, Some(0.0)], |[alpha, _]| {
        albedo_table::for_each_view(|to_viewer| {
            // The lobe lies low, so directions are drawn uniformly and not by their cosine.
            [albedo_table::integrate(|uv| {
                let to_light = (warp::circle(uv.x) * (1.0 - uv.y * uv.y).sqrt()).extend(uv.y);
                Vec4::splat(2.0 * to_light.z * charlie_sheen(alpha.max(MIN_SHEEN_ALPHA), to_viewer, to_light))
            })]
        })
    })
}
