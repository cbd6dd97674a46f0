//! The Disney BSDF (Burley 2012 and 2015), as Mitsuba's `principled` has it.

use std::f32::consts::PI;

use glam::{Vec2, Vec3, Vec4};
use raywarp_scene::{Material, Scene, TextureId};

use super::prepare::{constant, is_zero};
use super::record::{
    ANISOTROPIC, BERRY, DISNEY_ANISOTROPY, DISNEY_FLATNESS, DISNEY_GLASS, DISNEY_SHEEN, FIRST_SCALAR, GGX,
    SECOND_LOBE,
};
use super::{Builder, Draft, Model, Parameters, fresnel, transmitted_share};
use crate::kernels::texture::luminance;

/// The base colour, which [`Model::begin`] turns into the diffuse lobe's. It also fills the others.
pub const BASE: usize = 0;
/// What the terms that follow Schlick's curve reflect head-on.
const HEAD_ON: usize = 1;
pub const SHEEN: usize = 2;
pub const TRANSMITTANCE: usize = 3;

pub struct Principled;

impl Model for Principled {
    const TRANSMITS: bool = true;
    /// The lobes are added with no regard for each other's energy.
    const ALBEDO: [f32; 2] = [0.4, 1.5];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Principled(it) = *material else { return None };
        let (scene, mut draft) = (builder.scene, builder.draft(&[it.base_color], None));
        draft.connect_scalars(scene, &[it.metallic, it.roughness, it.spec_trans, it.spec_tint]);
        connect_shapes(&mut draft, scene, [it.sheen, it.sheen_tint, it.flatness, it.anisotropic]);
        draft.connect(scene, FIRST_SCALAR + 8, it.clearcoat);
        draft.connect(scene, FIRST_SCALAR + 9, it.clearcoat_gloss);
        draft.feature_for(scene, DISNEY_GLASS, it.spec_trans);
        draft.feature_for(scene, SECOND_LOBE | BERRY, it.clearcoat);
        // Facets between equal indices could not spread what they transmit.
        draft.parameters.eta = if it.eta == 1.0 && material.transmits(scene) { 1.001 } else { it.eta };
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let base_color = constant(scene, color);
        let [none, some, half, most] = [0.0, 0.3, 0.5, 0.8].map(|value| scene.add_scalar(value));
        let plain = raywarp_scene::Principled {
            base_color,
            roughness: half,
            anisotropic: none,
            metallic: some,
            spec_trans: none,
            eta: 1.5,
            spec_tint: none,
            sheen: none,
            sheen_tint: none,
            flatness: none,
            clearcoat: none,
            clearcoat_gloss: none,
        };
        let cloth = raywarp_scene::Principled {
            sheen: most,
            sheen_tint: half,
            flatness: some,
            clearcoat: most,
            ..plain
        };
        let glass = raywarp_scene::Principled {
            roughness: most,
            anisotropic: half,
            spec_trans: most,
            spec_tint: half,
            ..plain
        };
        [plain, cloth, glass].map(Material::Principled).into()
    }

    /// Leaves the weights of Schlick's curve and of the exact Fresnel term in place of `metallic` and `spec_tint`.
    #[inline]
    fn begin(parameters: &mut Parameters, to_viewer: Vec3, _tables: &[Vec4]) -> f32 {
        let [metallic, roughness, spec_trans, spec_tint] = parameters.scalars[0].to_array();
        let base = parameters.colors[BASE];
        let hue = hue(base);
        parameters.alpha = alphas(parameters, roughness);

        let has_glass = parameters.uses(DISNEY_GLASS);
        let glass = if has_glass { (1.0 - metallic) * spec_trans } else { 0.0 };
        // From inside there is nothing but the glass.
        let outside = f32::from(!(has_glass && parameters.inside));
        // Mitsuba drops all specular reflection where the dielectric has none.
        let reflects = if parameters.eta == 1.0 { 0.0 } else { outside };
        let (dielectric, tinted) = ((1.0 - metallic) * outside, (1.0 - metallic) * spec_tint);
        parameters.colors[BASE] = base * (dielectric - glass * outside);
        parameters.colors[HEAD_ON] =
            (base * metallic + hue * (tinted * fresnel::head_on(parameters.eta))) * reflects;
        parameters.scalars[0].x = (metallic + tinted) * reflects;
        parameters.scalars[0].w = (dielectric - tinted) * reflects + glass * (1.0 - outside);

        let mut diffuse = parameters.colors[BASE].abs().element_sum();
        // Rough facets reflect more than the flat surface where that reflects least.
        let mut specular = Self::specular(parameters, to_viewer.z, false).abs().element_sum().max(0.03);
        let mut coat = 0.0;
        if parameters.uses(DISNEY_SHEEN) {
            diffuse += begin_sheen(parameters, hue, dielectric);
        }
        if has_glass {
            parameters.colors[TRANSMITTANCE] = base.max(Vec3::ZERO).sqrt() * glass;
            specular += parameters.colors[TRANSMITTANCE].abs().element_sum();
        }
        if parameters.uses(BERRY) {
            let (strength, gloss) = (parameters.scalars[2].x, parameters.scalars[2].y);
            parameters.second.alpha = Vec2::splat((0.1 - 0.099 * gloss).clamp(1e-3, 0.1));
            coat = 0.12 * strength.abs() * outside;
        }
        parameters.share_samples(diffuse, specular, coat)
    }

    #[inline]
    fn diffuse(parameters: &Parameters, to_viewer: Vec3, to_light: Vec3, _tables: &[Vec4]) -> Vec3 {
        // This is twice the squared cosine between either direction and the one halfway.
        let closeness = (1.0 + to_viewer.dot(to_light)).max(0.0);
        let retro = parameters.scalars[0].y * closeness;
        let (view, light) = (fresnel::schlick(to_viewer.z), fresnel::schlick(to_light.z));
        let mut shape =
            (1.0 - 0.5 * view) * (1.0 - 0.5 * light) + retro * (view + light + view * light * (retro - 1.0));
        if parameters.uses(DISNEY_FLATNESS) {
            let grazing = (1.0 + (0.5 * retro - 1.0) * view) * (1.0 + (0.5 * retro - 1.0) * light);
            let flat = 1.25 * (grazing * (1.0 / (to_viewer.z + to_light.z.abs()) - 0.5) + 0.5);
            shape += (flat - shape) * parameters.scalars[1].z;
        }
        let color = parameters.colors[BASE] * shape;
        if parameters.uses(DISNEY_SHEEN) {
            color + parameters.colors[SHEEN] * fresnel::schlick((0.5 * closeness).sqrt())
        } else {
            color
        }
    }

    #[inline]
    fn specular(parameters: &Parameters, cos: f32, transmitted: bool) -> Vec3 {
        let exact = fresnel::dielectric(cos, parameters.eta);
        if parameters.uses(DISNEY_GLASS) && transmitted {
            return parameters.colors[TRANSMITTANCE] * (1.0 - exact);
        }
        let (head_on, weights) = (parameters.colors[HEAD_ON], parameters.scalars[0]);
        head_on + (weights.x - head_on) * rise(cos, parameters.eta) + weights.w * exact
    }

    #[inline]
    fn transmission_chance(parameters: &Parameters, cos: f32) -> f32 {
        if parameters.uses(DISNEY_GLASS) { transmitted_share::<Self>(parameters, cos) } else { 0.0 }
    }

    #[inline]
    fn second(parameters: &Parameters, cos: f32, _to_light: Vec3) -> Vec3 {
        Vec3::splat(0.25 * parameters.scalars[2].x * (0.04 + 0.96 * rise(cos, parameters.eta)))
    }

    #[inline]
    fn albedo(parameters: &Parameters, to_viewer: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.colors[BASE]
            + parameters.colors[TRANSMITTANCE]
            + Self::specular(parameters, to_viewer.z, false)
    }
}

/// The colour at a luminance of 1.
#[inline]
pub fn hue(color: Vec3) -> Vec3 {
    if luminance(color) > 0.0 { color / luminance(color) } else { Vec3::ONE }
}

#[inline]
pub fn alphas(parameters: &Parameters, roughness: f32) -> Vec2 {
    let mut alpha = Vec2::splat(roughness * roughness);
    if parameters.uses(DISNEY_ANISOTROPY) {
        let aspect = (1.0 - 0.9 * parameters.scalars[1].w).max(1e-4).sqrt();
        alpha *= Vec2::new(1.0 / aspect, aspect);
    }
    alpha.max(Vec2::splat(1e-3))
}

/// Colours the sheen of a `share` of the surface, and gives about the sum of its albedo's channels.
#[inline]
pub fn begin_sheen(parameters: &mut Parameters, hue: Vec3, share: f32) -> f32 {
    let [sheen, sheen_tint, _, _] = parameters.scalars[1].to_array();
    parameters.colors[SHEEN] = Vec3::ONE.lerp(hue, sheen_tint) * (PI * sheen * share);
    0.02 * parameters.colors[SHEEN].abs().element_sum()
}

/// Connects the scalars that both Disney models have: `sheen`, `sheen_tint`, `flatness` and `anisotropic`.
pub fn connect_shapes(draft: &mut Draft, scene: &Scene, shapes: [TextureId; 4]) {
    let [sheen, _, flatness, anisotropic] = shapes;
    (FIRST_SCALAR + 4..).zip(shapes).for_each(|(input, texture)| draft.connect(scene, input, texture));
    draft.feature_for(scene, DISNEY_SHEEN, sheen);
    draft.feature_for(scene, DISNEY_FLATNESS, flatness);
    draft.feature_for(scene, DISNEY_ANISOTROPY, anisotropic);
    draft.flags |= GGX | if is_zero(scene, anisotropic) { 0 } else { ANISOTROPIC };
}

/// Schlick's curve, at the angle on the side of the lower index.
#[inline]
pub fn rise(cos: f32, eta: f32) -> f32 {
    fresnel::schlick(if eta > 1.0 { cos } else { (1.0 - (1.0 - cos * cos) / (eta * eta)).max(0.0).sqrt() })
}
