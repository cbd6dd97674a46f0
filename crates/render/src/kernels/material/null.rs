//! A surface that light does not notice.

use glam::Vec3;
use raywarp_scene::{Material, Scene};

use super::{Builder, Draft, Model, Parameters};

pub struct Null;

impl Model for Null {
    const TRANSMITS: bool = true;
    const IS_HOLE: bool = true;

    fn prepare(material: &Material, _builder: &mut Builder) -> Option<Draft> {
        matches!(material, Material::Null).then(Draft::default)
    }

    fn examples(_scene: &mut Scene, _color: Vec3) -> Vec<Material> {
        vec![Material::Null]
    }

    #[inline]
    fn specular(_parameters: &Parameters, _cos: f32, transmitted: bool) -> Vec3 {
        if transmitted { Vec3::ONE } else { Vec3::ZERO }
    }

    #[inline]
    fn transmission_chance(_parameters: &Parameters, _cos: f32) -> f32 {
        1.0
    }
}
