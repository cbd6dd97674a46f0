//! The boundary of glass or a liquid, smooth or rough.

use glam::Vec3;
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::examples::{constant, finishes};
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes};
use crate::kernels::material::lobes::fresnel;
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::Setup;

#[derive(Clone, Copy, Data)]
pub struct Parameters {
    reflectance: Rgb,
    transmittance: Rgb,
}

#[derive(Clone, Copy, Data)]
pub struct Dielectric {
    tints: Tints,
}

impl LobeModel for Dielectric {
    type Parameters = Parameters;

    const HAS_SPECULAR: bool = true;
    const HAS_SPECULAR_TRANSMISSION: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Dielectric { eta, specular_reflectance, specular_transmittance, roughness } = *material
        else {
            return None;
        };
        let (reflectance, transmittance) =
            (builder.rgb(specular_reflectance), builder.rgb(specular_transmittance));
        // Facets between equal indices scatter nothing, so light goes straight through them.
        let (roughness, may_be_pane) = (roughness.filter(|_| eta != 1.0), eta == 1.0);
        let setup = Setup { roughness, eta, transmits: true, may_be_pane, ..Setup::default() };
        Some(builder.draft::<Self>(Parameters { reflectance, transmittance }, setup))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [specular_reflectance, specular_transmittance] =
            [color, color * color].map(|tint| constant(scene, tint));
        let example = |roughness| Material::Dielectric {
            eta: 1.5,
            specular_reflectance,
            specular_transmittance,
            roughness,
        };
        finishes(scene, &[[0.5, 0.5], [0.4, 0.2]]).into_iter().map(example).collect()
    }

    #[inline]
    fn new(parameters: Parameters, context: &Context, _lobes: &mut Lobes) -> Self {
        Self { tints: Tints::new(context, parameters.reflectance, parameters.transmittance) }
    }

    #[inline]
    fn specular(&self, context: &Context, cos: f32, to_light: Vec3) -> Color {
        self.tints.fraction(fresnel::dielectric(cos, context.eta), to_light)
    }

    #[inline]
    fn transmission_probability(&self, context: &Context, cos: f32) -> f32 {
        1.0 - fresnel::dielectric(cos, context.eta)
    }

    #[inline]
    fn albedo(&self, context: &Context) -> Color {
        self.tints.albedo(fresnel::dielectric(context.to_viewer.z, context.eta))
    }
}

/// The factors on the light that a boundary reflects and transmits.
#[derive(Clone, Copy, Data)]
pub struct Tints {
    reflectance: Color,
    transmittance: Color,
}

impl Tints {
    #[inline]
    pub fn new(context: &Context, reflectance: Rgb, transmittance: Rgb) -> Self {
        Self { reflectance: context.color(reflectance), transmittance: context.color(transmittance) }
    }

    /// The light that goes to the side of `to_light`, at a boundary that reflects the fraction `reflected`.
    #[inline]
    pub fn fraction(&self, reflected: f32, to_light: Vec3) -> Color {
        if to_light.z < 0.0 { self.transmittance * (1.0 - reflected) } else { self.reflectance * reflected }
    }

    /// The light that goes to either side.
    #[inline]
    pub fn albedo(&self, reflected: f32) -> Color {
        self.transmittance.lerp(self.reflectance, reflected)
    }
}
