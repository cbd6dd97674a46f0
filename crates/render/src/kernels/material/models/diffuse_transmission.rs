//! A thin sheet that is Lambertian to both sides.

use glam::Vec3;
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::examples::constant;
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes};
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::Setup;

#[derive(Clone, Copy, Data)]
pub struct Parameters {
    reflectance: Rgb,
    transmittance: Rgb,
}

#[derive(Clone, Copy, Data)]
pub struct DiffuseTransmission {
    reflectance: Color,
    transmittance: Color,
}

impl LobeModel for DiffuseTransmission {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::DiffuseTransmission { reflectance, transmittance } = *material else { return None };
        let parameters =
            Parameters { reflectance: builder.rgb(reflectance), transmittance: builder.rgb(transmittance) };
        Some(
            builder.draft::<Self>(
                parameters,
                Setup { transmits: true, is_translucent: true, ..Setup::default() },
            ),
        )
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [reflectance, transmittance] =
            [0.7 * color, 0.3 * color * color].map(|tint| constant(scene, tint));
        vec![Material::DiffuseTransmission { reflectance, transmittance }]
    }

    #[inline]
    fn new(parameters: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        let reflectance = context.color(parameters.reflectance);
        let transmittance = context.color(parameters.transmittance);
        let (reflected, transmitted) = (reflectance.abs().sum(), transmittance.abs().sum());
        lobes.diffuse_probability = 1.0;
        lobes.diffuse_transmission_probability = transmitted / (transmitted + reflected).max(1e-20);
        Self { reflectance, transmittance }
    }

    #[inline]
    fn diffuse(&self, _context: &Context, to_light: Vec3) -> Color {
        if to_light.z < 0.0 { self.transmittance } else { self.reflectance }
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        self.reflectance + self.transmittance
    }
}
