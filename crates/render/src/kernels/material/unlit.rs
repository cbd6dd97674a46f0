//! A colour that the camera sees whatever the light.

use glam::{Vec3, Vec4};
use raywarp_scene::{Material, Scene};

use super::prepare::constant;
use super::record::MIRRORED;
use super::{Builder, Draft, Model, Parameters};

pub struct Unlit;

impl Model for Unlit {
    const GLOWS: bool = true;
    const ALBEDO: [f32; 2] = [0.0, 0.0];

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Unlit { color } = *material else { return None };
        let mut draft = builder.draft(&[color], None);
        draft.flags |= MIRRORED;
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        vec![Material::Unlit { color: constant(scene, color) }]
    }

    /// The colour is what a denoiser must keep.
    #[inline]
    fn albedo(parameters: &Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.colors[0]
    }
}
