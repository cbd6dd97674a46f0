//! A smooth sheet of glass, through which light passes unbent.

use glam::{Vec3, Vec4};
use raywarp_scene::{Material, Scene};

use super::prepare::constant;
use super::{Builder, Draft, Model, Parameters, dielectric, fresnel};

/// After the two tints. Its x is the sheet's index of refraction, and its y the fraction that
/// the sheet reflects to the viewer.
const SHEET: usize = 2;

pub struct ThinDielectric;

impl Model for ThinDielectric {
    const TRANSMITS: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::ThinDielectric { eta, specular_reflectance, specular_transmittance } = *material else {
            return None;
        };
        let mut draft = builder.draft(&[specular_reflectance, specular_transmittance], None);
        draft.parameters.colors[SHEET].x = eta;
        Some(draft)
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let [specular_reflectance, specular_transmittance] =
            [color * color, color].map(|tint| constant(scene, tint));
        vec![Material::ThinDielectric { eta: 1.5, specular_reflectance, specular_transmittance }]
    }

    #[inline]
    fn begin(parameters: &mut Parameters, to_viewer: Vec3, _tables: &[Vec4]) -> f32 {
        let once = fresnel::dielectric(to_viewer.z, parameters.colors[SHEET].x);
        // The sum of the reflections between the two faces.
        parameters.colors[SHEET].y = 2.0 * once / (1.0 + once);
        0.0
    }

    #[inline]
    fn specular(parameters: &Parameters, _cos: f32, transmitted: bool) -> Vec3 {
        dielectric::share(parameters, parameters.colors[SHEET].y, transmitted)
    }

    #[inline]
    fn transmission_chance(parameters: &Parameters, _cos: f32) -> f32 {
        1.0 - parameters.colors[SHEET].y
    }
}
