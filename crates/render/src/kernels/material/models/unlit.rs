//! A colour that the camera sees whatever the light. It has no lobes.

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
    color: Rgb,
}

#[derive(Clone, Copy, Data)]
pub struct Unlit {
    color: Color,
}

impl LobeModel for Unlit {
    type Parameters = Parameters;

    const IS_UNLIT: bool = true;
    const ALBEDO_RANGE: [f32; 2] = [0.0, 0.0];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Unlit { color } = *material else { return None };
        let parameters = Parameters { color: builder.rgb(color) };
        Some(builder.draft::<Self>(parameters, Setup { is_two_sided: true, ..Setup::default() }))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        vec![Material::Unlit { color: constant(scene, color) }]
    }

    #[inline]
    fn new(parameters: Parameters, context: &Context, _lobes: &mut Lobes) -> Self {
        Self { color: context.color(parameters.color) }
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        self.color
    }
}
