//! A thin sheet that is Lambertian to both sides.

use glam::{Vec3, Vec4};
use raywarp_scene::{Material, Scene};

use super::prepare::constant;
use super::record::TRANSLUCENT;
use super::{Builder, Draft, Model, Parameters};

const REFLECTANCE: usize = 0;
const TRANSMITTANCE: usize = 1;

pub struct DiffuseTransmission;

impl Model for DiffuseTransmission {
    const TRANSMITS: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::DiffuseTransmission { reflectance, transmittance } = *material else { return None };
        let mut draft = builder.draft(&[reflectance, transmittance], None);
        draft.parameters.features = TRANSLUCENT;
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [reflectance, transmittance] =
            [0.7 * color, 0.3 * color * color].map(|tint| constant(scene, tint));
        vec![Material::DiffuseTransmission { reflectance, transmittance }]
    }

    #[inline]
    fn begin(parameters: &mut Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> f32 {
        let back = parameters.colors[REFLECTANCE].abs().element_sum();
        let through = parameters.colors[TRANSMITTANCE].abs().element_sum();
        parameters.translucency = through / (through + back).max(1e-20);
        1.0
    }

    #[inline]
    fn diffuse(parameters: &Parameters, _to_viewer: Vec3, to_light: Vec3, _tables: &[Vec4]) -> Vec3 {
        if to_light.z < 0.0 { parameters.colors[TRANSMITTANCE] } else { parameters.colors[REFLECTANCE] }
    }

    #[inline]
    fn albedo(parameters: &Parameters, _to_viewer: Vec3, _tables: &[Vec4]) -> Vec3 {
        parameters.colors[REFLECTANCE] + parameters.colors[TRANSMITTANCE]
    }
}
