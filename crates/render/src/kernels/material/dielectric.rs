//! The boundary of glass or a liquid, smooth or rough.

use glam::Vec3;
use raywarp_scene::{Material, Scene};

use super::prepare::{constant, finishes};
use super::{Builder, Draft, Model, Parameters, fresnel};

const REFLECTANCE: usize = 0;
const TRANSMITTANCE: usize = 1;

pub struct Dielectric;

/// The tinted share of one side, at a boundary that reflects the fraction `reflected`.
#[inline]
pub fn share(parameters: &Parameters, reflected: f32, transmitted: bool) -> Vec3 {
    if transmitted {
        parameters.colors[TRANSMITTANCE] * (1.0 - reflected)
    } else {
        parameters.colors[REFLECTANCE] * reflected
    }
}

impl Model for Dielectric {
    const TRANSMITS: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Dielectric { eta, specular_reflectance, specular_transmittance, roughness } = *material
        else {
            return None;
        };
        // Facets between equal indices scatter nothing, so their lobe is a delta.
        let mut draft =
            builder.draft(&[specular_reflectance, specular_transmittance], roughness.filter(|_| eta != 1.0));
        draft.parameters.eta = eta;
        Some(draft)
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
    fn specular(parameters: &Parameters, cos: f32, transmitted: bool) -> Vec3 {
        share(parameters, fresnel::dielectric(cos, parameters.eta), transmitted)
    }

    #[inline]
    fn transmission_chance(parameters: &Parameters, cos: f32) -> f32 {
        1.0 - fresnel::dielectric(cos, parameters.eta)
    }
}
