//! The Disney BSDF of a thin sheet (Burley 2015), as Mitsuba's `principledthin` has it.
//!
//! The first specular lobe only transmits, and the second reflects, since the two differ in roughness.

use glam::{Vec3, Vec4};
use raywarp_scene::{Material, Scene};

use super::prepare::constant;
use super::principled::{self, BASE, Principled, TRANSMITTANCE};
use super::record::{DISNEY_SHEEN, MIRRORED, SECOND_LOBE, THIN, TRANSLUCENT};
use super::{Builder, Draft, Model, Parameters, fresnel};

/// The diffuse lobe's colour behind the sheet. The other colours are those of [`Principled`].
const BEHIND: usize = 1;

pub struct PrincipledThin;

impl Model for PrincipledThin {
    const TRANSMITS: bool = true;
    /// Where its transmission ends depends on which direction is the viewer's.
    const IS_RECIPROCAL: bool = false;
    const ALBEDO: [f32; 2] = Principled::ALBEDO;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::PrincipledThin(it) = *material else { return None };
        let (scene, mut draft) = (builder.scene, builder.draft(&[it.base_color], None));
        draft.connect_scalars(scene, &[it.diff_trans, it.roughness, it.spec_trans, it.spec_tint]);
        principled::connect_shapes(&mut draft, scene, [it.sheen, it.sheen_tint, it.flatness, it.anisotropic]);
        draft.feature_for(scene, SECOND_LOBE, it.spec_trans);
        draft.flags |= MIRRORED;
        draft.parameters.features |= THIN | TRANSLUCENT;
        draft.parameters.eta = it.eta;
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [some, most] = [0.4, 0.7].map(|value| scene.add_scalar(value));
        vec![Material::PrincipledThin(raywarp_scene::PrincipledThin {
            base_color: constant(scene, color),
            roughness: most,
            anisotropic: some,
            spec_trans: some,
            diff_trans: most,
            eta: 1.4,
            spec_tint: some,
            sheen: some,
            sheen_tint: most,
            flatness: some,
        })]
    }

    /// Leaves the tinted reflectance head-on in the last scalars.
    #[inline]
    fn begin(parameters: &mut Parameters, to_viewer: Vec3, _tables: &[Vec4]) -> f32 {
        let [diff_trans, roughness, glass, _] = parameters.scalars[0].to_array();
        let (base, through) = (parameters.colors[BASE], 0.5 * diff_trans * (1.0 - glass));
        let (hue, back) = (principled::hue(base), 1.0 - glass - through);
        parameters.alpha = principled::alphas(parameters, (0.65 * parameters.eta - 0.35) * roughness);
        parameters.second.alpha = principled::alphas(parameters, roughness);
        parameters.colors[BASE] = base * back;
        parameters.colors[BEHIND] = base * through;
        parameters.colors[TRANSMITTANCE] = base * glass;
        parameters.scalars[2] = (hue * fresnel::head_on(parameters.eta)).extend(0.0);

        let light = base.abs().element_sum();
        let mut diffuse = light * (back.abs() + through.abs());
        if parameters.uses(DISNEY_SHEEN) {
            diffuse += principled::begin_sheen(parameters, hue, back);
        }
        parameters.translucency = light * through.abs() / diffuse.max(1e-20);
        let reflected = 3.0 * glass.abs() * fresnel::dielectric(to_viewer.z, parameters.eta).max(0.01);
        parameters.share_samples(diffuse, light * glass.abs(), reflected)
    }

    #[inline]
    fn diffuse(parameters: &Parameters, to_viewer: Vec3, to_light: Vec3, tables: &[Vec4]) -> Vec3 {
        if to_light.z < 0.0 {
            parameters.colors[BEHIND]
        } else {
            Principled::diffuse(parameters, to_viewer, to_light, tables)
        }
    }

    #[inline]
    fn specular(parameters: &Parameters, cos: f32, transmitted: bool) -> Vec3 {
        let passed = if transmitted { 1.0 - fresnel::dielectric(cos, parameters.eta) } else { 0.0 };
        parameters.colors[TRANSMITTANCE] * passed
    }

    /// Mitsuba wants the light behind the facet that would reflect its mirror image.
    #[inline]
    fn hides(to_viewer: Vec3, to_light: Vec3) -> bool {
        to_light.dot(to_viewer + to_light.with_z(-to_light.z)) >= 0.0
    }

    #[inline]
    fn transmission_chance(_parameters: &Parameters, _cos: f32) -> f32 {
        1.0
    }

    #[inline]
    fn second(parameters: &Parameters, cos: f32, _to_light: Vec3) -> Vec3 {
        let tinted = parameters.scalars[2].truncate().lerp(Vec3::ONE, principled::rise(cos, parameters.eta));
        let plain = Vec3::splat(fresnel::dielectric(cos, parameters.eta));
        plain.lerp(tinted, parameters.scalars[0].w) * parameters.scalars[0].z
    }

    #[inline]
    fn albedo(parameters: &Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.colors[BASE] + parameters.colors[BEHIND] + parameters.colors[TRANSMITTANCE]
    }
}
