//! Puts models from other crates in the place of a scene's materials.

use std::borrow::Cow;

use raywarp_scene::{InvalidScene, Material, MaterialId, Scene};

use super::Renderer;
use crate::Error;
use crate::kernels::material::{Model, Properties, Replacement, Sides};

impl Renderer {
    /// Renders `material` with a [`Model`] of your own, on any device, in every integrator and in the AOVs.
    ///
    /// `scene` is the scene that the renderer was made from. Wrappers around the material, such as masks and normal maps,
    /// still apply. The replacement outlasts [`Self::update_materials`], and ends only if the material is replaced again.
    /// After an error nothing has changed. `docs/extending.md` is the guide.
    pub fn replace_material(
        &mut self,
        scene: &Scene,
        material: MaterialId,
        model: impl Model + 'static,
    ) -> Result<(), Error> {
        self.replace_materials(scene, [material], model)
    }

    /// Like [`Self::replace_material`], with one model for many materials. A shader holds the model's code once for each call,
    /// so one call for all materials compiles sooner than a call for each.
    pub fn replace_materials(
        &mut self,
        scene: &Scene,
        materials: impl IntoIterator<Item = MaterialId>,
        model: impl Model + 'static,
    ) -> Result<(), Error> {
        let new = Replacement::new(materials, model);
        check(scene, &new)?;
        let before = self.replacements.clone();
        for older in &mut self.replacements {
            older.materials.retain(|id| !new.materials.contains(id));
        }
        self.replacements.push(new);
        self.replacements.retain(|replacement| !replacement.materials.is_empty());
        self.update_materials(scene).inspect_err(|_| self.replacements = before)
    }

    /// The scene, with a built-in material that lets light through as its model does in the place of each replaced one. The
    /// host reads that when it nests solids and finds contacts. The scene is copied only if it would say otherwise.
    pub(super) fn with_stand_ins<'a>(&self, scene: &'a Scene) -> Cow<'a, Scene> {
        let mut result = Cow::Borrowed(scene);
        for Replacement { properties: Properties { sides, .. }, materials, .. } in &self.replacements {
            for &id in materials.iter().filter(|id| id.index() < scene.materials.len()) {
                if matches!(sides, Sides::Transmitting { .. }) || scene[id].has_transmitting_part(scene) {
                    let scene = result.to_mut();
                    scene[id] = stand_in(scene, *sides);
                }
            }
        }
        result
    }
}

fn stand_in(scene: &mut Scene, sides: Sides) -> Material {
    let tint = scene.add_scalar(0.5);
    match sides {
        Sides::Front | Sides::Both => Material::Diffuse { reflectance: tint },
        Sides::Transmitting { eta: 1.0 } => {
            Material::DiffuseTransmission { reflectance: tint, transmittance: tint }
        }
        Sides::Transmitting { eta } => Material::Dielectric {
            eta,
            specular_reflectance: tint,
            specular_transmittance: tint,
            roughness: None,
        },
    }
}

fn check(scene: &Scene, replacement: &Replacement) -> Result<(), InvalidScene> {
    let count = scene.materials.len();
    if let Some(id) = replacement.materials.last().filter(|id| id.index() >= count) {
        return Err(InvalidScene {
            part: format!("material {}", id.0),
            problem: format!("the scene has only {count}"),
        });
    }
    match replacement.properties.sides {
        Sides::Transmitting { eta } if !(eta > 0.0 && eta.is_finite()) => Err(InvalidScene {
            part: "a custom material".into(),
            problem: format!("its index of refraction is {eta}, and must be positive"),
        }),
        _ => Ok(()),
    }
}
