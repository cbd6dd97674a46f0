//! Metals, smooth and rough.

use glam::Vec3;
use raywarp_scene::{Material, Scene};

use super::prepare::{constant, finishes};
use super::{Builder, Draft, Model, Parameters, fresnel};

const TINT: usize = 0;
const ETA: usize = 1;
const K: usize = 2;

pub struct Conductor;

impl Model for Conductor {
    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Conductor { eta, k, specular_reflectance, roughness } = *material else { return None };
        Some(builder.draft(&[specular_reflectance, eta, k], roughness))
    }

    fn examples(scene: &mut Scene, color: Vec3) -> Vec<Material> {
        let specular_reflectance = constant(scene, color);
        let mut examples = Vec::new();
        for (eta, k, alphas) in [
            (Vec3::ZERO, Vec3::ONE, [0.7, 0.7]),
            (Vec3::new(0.2, 0.92, 1.1), Vec3::new(3.9, 2.45, 2.14), [0.1, 0.35]),
        ] {
            let (eta, k) = (constant(scene, eta), constant(scene, k));
            for roughness in finishes(scene, &[alphas]) {
                examples.push(Material::Conductor { eta, k, specular_reflectance, roughness });
            }
        }
        examples
    }

    #[inline]
    fn specular(parameters: &Parameters, cos: f32, _transmitted: bool) -> Vec3 {
        let colors = parameters.colors;
        // An index with no real part absorbs nothing. It is how scenes ask for a plain mirror.
        if colors[ETA] == Vec3::ZERO {
            return colors[TINT];
        }
        colors[TINT] * fresnel::conductor(cos, colors[ETA], colors[K])
    }
}
