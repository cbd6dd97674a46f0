//! Metals, smooth and rough.

use glam::Vec3;
use raywarp_kernel::Data;
use raywarp_scene::{Material, Scene};

use crate::kernels::color::Color;
use crate::kernels::material::Rgb;
use crate::kernels::material::examples::{constant, finishes};
use crate::kernels::material::lobe_model::{Context, LobeModel, Lobes};
use crate::kernels::material::lobes::fresnel;
use crate::kernels::material::prepare::{Builder, Draft};
use crate::kernels::material::setup::Setup;

#[derive(Clone, Copy, Data)]
pub struct Parameters {
    tint: Rgb,
    eta: Rgb,
    k: Rgb,
}

/// A metal whose relative index of refraction is `eta + i k`.
#[derive(Clone, Copy, Data)]
pub struct Conductor {
    tint: Color,
    eta: Color,
    k: Color,
}

impl LobeModel for Conductor {
    type Parameters = Parameters;

    const HAS_SPECULAR: bool = true;

    fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
        let Material::Conductor { eta, k, specular_reflectance, roughness } = *material else { return None };
        let parameters =
            Parameters { tint: builder.rgb(specular_reflectance), eta: builder.rgb(eta), k: builder.rgb(k) };
        Some(builder.draft::<Self>(parameters, Setup { roughness, ..Setup::default() }))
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
    fn new(Parameters { tint, eta, k }: Parameters, context: &Context, _lobes: &mut Lobes) -> Self {
        Self { tint: context.color(tint), eta: context.color(eta), k: context.color(k) }
    }

    #[inline]
    fn specular(&self, _context: &Context, cos: f32, _to_light: Vec3) -> Color {
        // An index with no real part absorbs nothing. It is how scenes ask for a plain mirror.
        if self.eta.is_zero() {
            return self.tint;
        }
        self.tint * fresnel::conductor(cos, self.eta, self.k)
    }

    #[inline]
    fn albedo(&self, context: &Context) -> Color {
        self.specular(context, context.to_viewer.z, Vec3::Z)
    }
}
