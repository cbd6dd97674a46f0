//! The Disney BSDF of a thin sheet (Burley 2015), as Mitsuba's `principledthin` has it.
//!
//! Its specular transmission and reflection differ in roughness. So the specular lobe only transmits, and the coat lobe
//! is the reflection.

use glam::Vec3;
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use super::disney::{self, Shape};
use super::principled::Principled;
use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::examples::constant;
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes, grey_sum};
use crate::kernels::material::lobes::fresnel;
use crate::kernels::material::opacity::may_be_pane;
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::{CoatKind, Setup};

/// The fields mean what those of [`raywarp_scene::PrincipledThin`] do.
#[derive(Clone, Copy, Data)]
pub struct Parameters {
    base_color: Rgb,
    diff_trans: f32,
    spec_tint: f32,
    spec_trans: f32,
    roughness: f32,
    shape: Shape,
}

#[derive(Clone, Copy, Data)]
pub struct PrincipledThin {
    diffuse_reflectance: Color,
    diffuse_transmittance: Color,
    roughness: f32,
    spec_tint: f32,
    spec_trans: f32,
    specular_transmittance: Color,
    /// The tinted reflectance at normal incidence.
    f0: Color,
    flatness: f32,
    sheen: Color,
}

impl LobeModel for PrincipledThin {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;
    const HAS_SPECULAR: bool = true;
    const HAS_COAT: bool = true;
    const HAS_SPECULAR_TRANSMISSION: bool = true;
    /// The edge of the specular transmission depends on which direction is the viewer's.
    const IS_RECIPROCAL: bool = false;
    const ALBEDO_RANGE: [f32; 2] = Principled::ALBEDO_RANGE;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::PrincipledThin(it) = *material else { return None };
        let has_glass = builder.is_nonzero(it.spec_trans);
        let (shape, setup) = Shape::prepare(builder, [it.sheen, it.sheen_tint, it.flatness, it.anisotropic]);
        let parameters = Parameters {
            base_color: builder.rgb(it.base_color),
            diff_trans: builder.scalar(it.diff_trans),
            spec_tint: builder.scalar(it.spec_tint),
            spec_trans: builder.scalar(it.spec_trans),
            roughness: builder.scalar(it.roughness),
            shape,
        };
        let setup = Setup {
            eta: it.eta,
            transmits: true,
            is_thin: true,
            is_translucent: true,
            may_be_pane: has_glass
                && may_be_pane(builder.scene, it.roughness, transmission_roughness(it.eta)),
            is_two_sided: true,
            coat: has_glass.then_some(CoatKind::Plain),
            ..setup
        };
        Some(builder.draft::<Self>(parameters, setup))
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

    #[inline]
    fn new(parameters: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        let Parameters { diff_trans, spec_tint, spec_trans, roughness, shape, .. } = parameters;
        let (base, hue) = (context.color(parameters.base_color), context.color(parameters.base_color.hue()));
        lobes.alpha = shape.alpha(context, transmission_roughness(context.eta) * roughness);
        lobes.coat_alpha = shape.alpha(context, roughness);

        let transmitted = 0.5 * diff_trans * (1.0 - spec_trans);
        let (reflected, base_weight) = (1.0 - spec_trans - transmitted, base.abs().sum());
        let mut diffuse_weight = base_weight * (reflected.abs() + transmitted.abs());
        let sheen = shape.sheen(context, hue, reflected, &mut diffuse_weight);
        lobes.diffuse_transmission_probability = base_weight * transmitted.abs() / diffuse_weight.max(1e-20);
        let reflectance = fresnel::dielectric(context.to_viewer.z, context.eta).max(0.01);
        lobes.weigh(diffuse_weight, base_weight * spec_trans.abs(), grey_sum(spec_trans.abs()) * reflectance);
        Self {
            diffuse_reflectance: base * reflected,
            diffuse_transmittance: base * transmitted,
            roughness,
            spec_tint,
            spec_trans,
            specular_transmittance: base * spec_trans,
            f0: hue * fresnel::f0(context.eta),
            flatness: shape.flatness,
            sheen,
        }
    }

    #[inline]
    fn diffuse(&self, context: &Context, to_light: Vec3) -> Color {
        if to_light.z < 0.0 {
            return self.diffuse_transmittance;
        }
        let Self { diffuse_reflectance: color, sheen, roughness, flatness, .. } = *self;
        disney::Diffuse { color, sheen, roughness, flatness }.eval(context, to_light)
    }

    #[inline]
    fn specular(&self, context: &Context, cos: f32, to_light: Vec3) -> Color {
        // Mitsuba transmits only light that lies behind the facet which would reflect its mirror image.
        let is_behind_facet = to_light.dot(context.to_viewer + to_light.with_z(-to_light.z)) < 0.0;
        let is_transmitted = to_light.z < 0.0 && is_behind_facet;
        self.specular_transmittance
            * if is_transmitted { 1.0 - fresnel::dielectric(cos, context.eta) } else { 0.0 }
    }

    #[inline]
    fn transmission_probability(&self, _context: &Context, _cos: f32) -> f32 {
        1.0
    }

    #[inline]
    fn coat(&self, context: &Context, cos: f32, _to_light: Vec3) -> Color {
        let tinted = self.f0.lerp(Color::ONE, disney::schlick_weight(cos, context.eta));
        Color::splat(fresnel::dielectric(cos, context.eta)).lerp(tinted, self.spec_tint) * self.spec_trans
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        self.diffuse_reflectance + self.diffuse_transmittance + self.specular_transmittance
    }
}

/// Burley's factor on the roughness of a thin sheet's transmission.
#[inline]
fn transmission_roughness(eta: f32) -> f32 {
    0.65 * eta - 0.35
}
