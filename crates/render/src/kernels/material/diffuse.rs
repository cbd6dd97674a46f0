//! Lambertian reflection.

use glam::{Vec3, Vec4};
use raywarp_scene::{Material, Scene};

use super::prepare::constant;
use super::{Builder, Draft, Model, Parameters};

const REFLECTANCE: usize = 0;

pub struct Diffuse;

impl Model for Diffuse {
    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Diffuse { reflectance } = *material else { return None };
        Some(builder.draft(&[reflectance], None))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        vec![Material::Diffuse { reflectance: constant(scene, color) }]
    }

    #[inline]
    fn begin(_parameters: &mut Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> f32 {
        1.0
    }

    #[inline]
    fn diffuse(parameters: &Parameters, _to_viewer: Vec3, _to_light: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.colors[REFLECTANCE]
    }
}
