//! Lambertian reflection.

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
}

#[derive(Clone, Copy, Data)]
pub struct Diffuse {
    reflectance: Color,
}

impl LobeModel for Diffuse {
    type Parameters = Parameters;

    const HAS_DIFFUSE: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Diffuse { reflectance } = *material else { return None };
        let parameters = Parameters { reflectance: builder.rgb(reflectance) };
        Some(builder.draft::<Self>(parameters, Setup::default()))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        vec![Material::Diffuse { reflectance: constant(scene, color) }]
    }

    #[inline]
    fn new(parameters: Parameters, context: &Context, lobes: &mut Lobes) -> Self {
        lobes.diffuse_probability = 1.0;
        Self { reflectance: context.color(parameters.reflectance) }
    }

    #[inline]
    fn diffuse(&self, _context: &Context, _to_light: Vec3) -> Color {
        self.reflectance
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        self.reflectance
    }
}
