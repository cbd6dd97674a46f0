//! A null surface, through which light passes unchanged. The holes of masks are made of it.

use glam::Vec3;
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use crate::kernels::color::Color;
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes};
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::Setup;

#[derive(Clone, Copy, Data)]
pub struct Null;

impl LobeModel for Null {
    type Parameters = Self;

    const HAS_SPECULAR: bool = true;
    const HAS_SPECULAR_TRANSMISSION: bool = true;
    const IS_NULL: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Null = material else { return None };
        Some(builder.draft::<Self>(Null, Setup { transmits: true, ..Setup::default() }))
    }

    fn examples(_scene: &mut Scene, _color: Vec3) -> Vec<Material> {
        vec![Material::Null]
    }

    #[inline]
    fn new(parameters: Self, _context: &Context, _lobes: &mut Lobes) -> Self {
        parameters
    }

    #[inline]
    fn specular(&self, _context: &Context, _cos: f32, to_light: Vec3) -> Color {
        Color::splat(f32::from(to_light.z < 0.0))
    }

    #[inline]
    fn transmission_probability(&self, _context: &Context, _cos: f32) -> f32 {
        1.0
    }

    #[inline]
    fn albedo(&self, _context: &Context) -> Color {
        Color::ONE
    }
}
