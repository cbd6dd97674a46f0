//! A smooth sheet of glass, through which light passes unbent.

use glam::Vec3;
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use super::dielectric::Tints;
use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::examples::constant;
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes};
use crate::kernels::material::lobes::fresnel;
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::Setup;

#[derive(Clone, Copy, Data)]
pub struct Parameters {
    reflectance: Rgb,
    transmittance: Rgb,
    /// The sheet's index of refraction. The specular lobe's own is 1, since the sheet bends no light.
    eta: f32,
}

#[derive(Clone, Copy, Data)]
pub struct ThinDielectric {
    tints: Tints,
    /// The fraction that the sheet reflects towards the viewer, with all the reflections between its two faces.
    reflected: f32,
}

impl LobeModel for ThinDielectric {
    type Parameters = Parameters;

    const HAS_SPECULAR: bool = true;
    const HAS_SPECULAR_TRANSMISSION: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::ThinDielectric { eta, specular_reflectance, specular_transmittance } = *material else {
            return None;
        };
        let (reflectance, transmittance) =
            (builder.rgb(specular_reflectance), builder.rgb(specular_transmittance));
        let setup = Setup { transmits: true, may_be_pane: true, ..Setup::default() };
        Some(builder.draft::<Self>(Parameters { reflectance, transmittance, eta }, setup))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [specular_reflectance, specular_transmittance] =
            [color * color, color].map(|tint| constant(scene, tint));
        vec![Material::ThinDielectric { eta: 1.5, specular_reflectance, specular_transmittance }]
    }

    #[inline]
    fn new(parameters: Parameters, context: &Context, _lobes: &mut Lobes) -> Self {
        let once = fresnel::dielectric(context.to_viewer.z, parameters.eta);
        let tints = Tints::new(context, parameters.reflectance, parameters.transmittance);
        Self { tints, reflected: 2.0 * once / (1.0 + once) }
    }

    #[inline]
    fn specular(&self, _context: &Context, _cos: f32, to_light: Vec3) -> Color {
        self.tints.fraction(self.reflected, to_light)
    }

    #[inline]
    fn transmission_probability(&self, _context: &Context, _cos: f32) -> f32 {
        1.0 - self.reflected
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        self.tints.albedo(self.reflected)
    }
}
