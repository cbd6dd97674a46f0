//! The Disney BSDF (Burley 2012 and 2015), as Mitsuba's `principled` has it.

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use super::disney::{self, Shape};
use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::examples::constant;
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes, grey_sum, transmitted_share};
use crate::kernels::material::lobes::fresnel;
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::{CoatKind, Setup, bits};

const GLASS: u32 = disney::FIRST_OWN_FEATURE;
const CLEARCOAT: u32 = GLASS << 1;

/// The fields mean what those of [`raywarp_scene::Principled`] do.
#[derive(Clone, Copy, Data)]
pub struct Parameters {
    base_color: Rgb,
    metallic: f32,
    spec_tint: f32,
    spec_trans: f32,
    roughness: f32,
    shape: Shape,
    clearcoat: f32,
    clearcoat_gloss: f32,
}

#[derive(Clone, Copy, Data)]
pub struct Principled {
    diffuse: Color,
    /// The reflection of the terms that follow Schlick's approximation runs from `f0` at normal incidence to `f90`.
    f0: Color,
    roughness: f32,
    f90: f32,
    /// The weight of the dielectric's exact Fresnel term.
    exact_weight: f32,
    flatness: f32,
    clearcoat: f32,
    transmittance: Color,
    sheen: Color,
}

impl LobeModel for Principled {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;
    const HAS_SPECULAR: bool = true;
    const HAS_COAT: bool = true;
    const HAS_SPECULAR_TRANSMISSION: bool = true;
    /// The lobes are added with no regard for each other's energy.
    const ALBEDO_RANGE: [f32; 2] = [0.4, 1.5];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Principled(it) = *material else { return None };
        let (transmits, has_coat) = (builder.is_nonzero(it.spec_trans), builder.is_nonzero(it.clearcoat));
        let (shape, setup) = Shape::prepare(builder, [it.sheen, it.sheen_tint, it.flatness, it.anisotropic]);
        let parameters = Parameters {
            base_color: builder.rgb(it.base_color),
            metallic: builder.scalar(it.metallic),
            spec_tint: builder.scalar(it.spec_tint),
            spec_trans: builder.scalar(it.spec_trans),
            roughness: builder.scalar(it.roughness),
            shape,
            clearcoat: builder.scalar(it.clearcoat),
            clearcoat_gloss: builder.scalar(it.clearcoat_gloss),
        };
        let setup = Setup {
            // Facets between equal indices could not spread what they transmit.
            eta: if it.eta == 1.0 && transmits { 1.001 } else { it.eta },
            transmits,
            coat: has_coat.then_some(CoatKind::Gtr1),
            features: setup.features | bits([(GLASS, transmits), (CLEARCOAT, has_coat)]),
            ..setup
        };
        Some(builder.draft::<Self>(parameters, setup))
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

    #[inline]
    fn new(parameters: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        let Parameters { metallic, spec_tint, spec_trans, roughness, shape, clearcoat, .. } = parameters;
        let (base, hue) = (context.color(parameters.base_color), context.color(parameters.base_color.hue()));
        lobes.alpha = shape.alpha(context, roughness);

        let has_glass = context.has(GLASS);
        let glass = if has_glass { (1.0 - metallic) * spec_trans } else { 0.0 };
        // From inside there is nothing but the glass.
        let outside = f32::from(!(has_glass && context.is_inside));
        // Mitsuba drops all specular reflection where the dielectric has none.
        let reflects = if context.eta == 1.0 { 0.0 } else { outside };
        let (dielectric, tinted) = ((1.0 - metallic) * outside, (1.0 - metallic) * spec_tint);
        let diffuse = base * (dielectric - glass * outside);
        let mut diffuse_weight = diffuse.abs().sum();
        let model = Self {
            diffuse,
            f0: (base * metallic + hue * (tinted * fresnel::f0(context.eta))) * reflects,
            roughness,
            f90: (metallic + tinted) * reflects,
            exact_weight: (dielectric - tinted) * reflects + glass * (1.0 - outside),
            flatness: shape.flatness,
            clearcoat,
            transmittance: if has_glass { base.max(Color::ZERO).sqrt() * glass } else { Color::ZERO },
            sheen: shape.sheen(context, hue, dielectric, &mut diffuse_weight),
        };

        // Rough facets reflect more than the flat surface where that reflects least.
        let mut specular_weight =
            model.specular(context, context.to_viewer.z, Vec3::Z).abs().sum().max(grey_sum(0.01));
        let mut coat_weight = 0.0;
        if has_glass {
            specular_weight += model.transmittance.abs().sum();
        }
        if context.has(CLEARCOAT) {
            lobes.coat_alpha = Vec2::splat((0.1 - 0.099 * parameters.clearcoat_gloss).clamp(1e-3, 0.1));
            coat_weight = grey_sum(0.04) * clearcoat.abs() * outside;
        }
        lobes.weigh(diffuse_weight, specular_weight, coat_weight);
        model
    }

    #[inline]
    fn diffuse(&self, context: &Context, to_light: Vec3) -> Color {
        let Self { diffuse: color, sheen, roughness, flatness, .. } = *self;
        disney::Diffuse { color, sheen, roughness, flatness }.eval(context, to_light)
    }

    #[inline]
    fn specular(&self, context: &Context, cos: f32, to_light: Vec3) -> Color {
        let exact = fresnel::dielectric(cos, context.eta);
        if context.has(GLASS) && to_light.z < 0.0 {
            return self.transmittance * (1.0 - exact);
        }
        let schlick = self.f0 + (Color::splat(self.f90) - self.f0) * disney::schlick_weight(cos, context.eta);
        schlick + Color::splat(self.exact_weight * exact)
    }

    #[inline]
    fn transmission_probability(&self, context: &Context, cos: f32) -> f32 {
        if context.has(GLASS) { transmitted_share(self, context, cos) } else { 0.0 }
    }

    #[inline]
    fn coat(&self, context: &Context, cos: f32, _to_light: Vec3) -> Color {
        Color::splat(0.25 * self.clearcoat * (0.04 + 0.96 * disney::schlick_weight(cos, context.eta)))
    }

    #[inline]
    fn albedo(&self, context: &Context) -> Color {
        self.diffuse + self.transmittance + self.specular(context, context.to_viewer.z, Vec3::Z)
    }
}
