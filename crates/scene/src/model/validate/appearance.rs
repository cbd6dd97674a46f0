//! Checks materials and textures.

use glam::Vec3;

use super::{Check, in_range, positive};
use crate::{
    Coat, Distribution, Function, Material, Mesh, Principled, PrincipledThin, Roughness, Scene, Texture,
    TextureId,
};

/// Every item of `list` inside `whole`, at any depth. With `whole`, there are at most `limit`.
fn descendants<'a, T>(
    kind: &str,
    list: &'a [T],
    limit: u32,
    whole: &T,
    children: impl Fn(&T) -> Vec<u32>,
) -> Result<Vec<&'a T>, String> {
    let mut found = Vec::new();
    let mut pending = children(whole);
    while let Some(id) = pending.pop() {
        in_range(kind, id, list)?;
        found.push(&list[id as usize]);
        require!(found.len() < limit as usize, "it contains itself, or is made of more than {limit} {kind}s");
        pending.extend(children(&list[id as usize]));
    }
    Ok(found)
}

impl Texture {
    /// All that it is computed from, if that is in range and within the limit.
    fn check_parts<'a>(&self, scene: &'a Scene) -> Result<Vec<&'a Self>, String> {
        let children = |texture: &Self| texture.children().iter().map(|id| id.0).collect();
        descendants("texture", &scene.textures, Scene::MAX_TEXTURE_PARTS, self, children)
    }

    pub(crate) fn check(&self, scene: &Scene) -> Check {
        self.check_parts(scene)?;
        let mut finite = match *self {
            Self::Constant(color) | Self::Map(_, Function::Dot(color)) => color.is_finite(),
            Self::Checkerboard { color0, color1, to_uv } => {
                color0.is_finite() && color1.is_finite() && to_uv.is_finite()
            }
            Self::Map(_, Function::Affine { scale, offset }) => scale.is_finite() && offset.is_finite(),
            Self::Map(_, Function::Step(threshold)) => threshold.is_finite(),
            Self::Map(_, Function::Power(exponent)) => return positive("exponent", exponent),
            Self::Map(_, Function::Clamp { min, max }) => {
                require!(min <= max, "it clamps to {min} at least and {max} at most");
                min < f32::INFINITY && max > f32::NEG_INFINITY
            }
            Self::Volume(volume) => return volume.check(scene),
            Self::Projected { to_local, .. } => to_local.is_finite(),
            _ => true,
        };
        if let Some(sampler) = self.sampler() {
            in_range("image", sampler.image.0, &scene.images)?;
            let sets = 1 + Mesh::MAX_EXTRA_UVS;
            require!(
                (sampler.uv_set as usize) < sets,
                "a mesh has at most {sets} sets of texture coordinates"
            );
            finite = sampler.to_uv.is_finite();
        }
        require!(finite, "it holds a number that is not finite");
        Ok(())
    }
}

/// Checks the texture of a light that has no surface.
pub(crate) fn emitting(scene: &Scene, texture: TextureId) -> Check {
    in_range("texture", texture.0, &scene.textures)?;
    scene[texture].check_parts(scene)?;
    require!(scene.follows_uv(texture), "a light's texture can depend only on the first texture coordinates");
    Ok(())
}

impl Material {
    /// The textures of the material and of its parts must have passed their own checks.
    pub(crate) fn check(&self, scene: &Scene) -> Check {
        let children = |material: &Self| material.children().iter().map(|id| id.0).collect();
        let parts = descendants("material", &scene.materials, Scene::MAX_MATERIAL_PARTS, self, children)?;
        let mut textures = parts.iter().copied().chain([self]).flat_map(Self::textures);
        textures.try_for_each(|id| in_range("texture", id.0, &scene.textures))?;
        if let Self::Plastic { roughness: Some(rough), .. } = *self {
            let alpha = scene.constant(rough.alpha_u);
            let simple = alpha.is_some() && alpha == scene.constant(rough.alpha_v);
            require!(simple, "the roughness of plastic must be constant and isotropic");
        }
        match *self {
            Self::Dielectric { eta, .. } | Self::ThinDielectric { eta, .. } | Self::Plastic { eta, .. } => {
                positive("index of refraction", eta)
            }
            Self::Principled(Principled { eta, .. }) | Self::PrincipledThin(PrincipledThin { eta, .. }) => {
                positive("index of refraction", eta)
            }
            Self::MetallicRoughness(material) => {
                let scale = material.clearcoat_normals.map_or(1.0, |(_, scale)| scale);
                positive("index of refraction", material.eta).and(finite_scale(scale))
            }
            Self::CoatedDiffuse { coat, .. } => coat.check(),
            Self::CoatedConductor { roughness, coat, .. } => coat.check().and(not_beckmann(roughness)),
            Self::BumpMap { scale, .. } | Self::TangentNormalMap { scale, .. } => finite_scale(scale),
            Self::TwoSided { .. } => {
                let transmits = parts.iter().any(|part| part.transmits(scene));
                require!(!transmits, "a two-sided material cannot hold one that transmits light");
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

impl Coat {
    fn check(&self) -> Check {
        let Self { eta, roughness, thickness, albedo, g, .. } = *self;
        require!(thickness >= 0.0 && thickness.is_finite(), "the coat's thickness is negative or not finite");
        require!(albedo == albedo.clamp(Vec3::ZERO, Vec3::ONE), "the coat's albedo must be from 0 to 1");
        require!(g.abs() < 1.0, "the coat's g must be between -1 and 1");
        positive("index of refraction", eta).and(not_beckmann(roughness))
    }
}

fn not_beckmann(roughness: Option<Roughness>) -> Check {
    let beckmann = roughness.is_some_and(|rough| rough.distribution == Distribution::Beckmann);
    require!(!beckmann, "a coated material cannot have Beckmann's distribution");
    Ok(())
}

fn finite_scale(scale: f32) -> Check {
    require!(scale.is_finite(), "the scale of the bumps is not finite");
    Ok(())
}
