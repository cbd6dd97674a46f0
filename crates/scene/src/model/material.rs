//! How surfaces scatter light. A material that has the name of a Mitsuba 3 plugin means what that does.

use glam::Vec3;

use super::{MaterialId, Scene, TextureId};

/// A BSDF, or a wrapper around other materials.
///
/// Materials that do not transmit are black from behind unless they are inside a
/// [`TwoSided`](Material::TwoSided). A scalar parameter takes its texture's [`luminance`](super::luminance).
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Material {
    /// Lambertian reflection.
    Diffuse {
        /// The albedo.
        reflectance: TextureId,
    },
    /// A metal. With `eta` 0 and `k` 1 it reflects everything.
    Conductor {
        /// The real part of the relative index of refraction.
        eta: TextureId,
        /// The imaginary part of the relative index of refraction.
        k: TextureId,
        /// A factor on the reflection.
        specular_reflectance: TextureId,
        /// `None` for a smooth surface.
        roughness: Option<Roughness>,
    },
    /// The boundary of glass or a liquid. The normal points to the outside.
    Dielectric {
        /// The index of refraction inside over that outside.
        eta: f32,
        /// A factor on the reflection.
        specular_reflectance: TextureId,
        /// A factor on the transmission.
        specular_transmittance: TextureId,
        /// `None` for a smooth surface.
        roughness: Option<Roughness>,
    },
    /// A smooth sheet of glass with both of its faces in one surface, so that light passes unbent.
    ThinDielectric {
        /// The index of refraction of the sheet over that around it.
        eta: f32,
        /// A factor on the reflection.
        specular_reflectance: TextureId,
        /// A factor on the transmission.
        specular_transmittance: TextureId,
    },
    /// A diffuse base under a dielectric coat, with the reflections between the two.
    Plastic {
        /// The index of refraction of the coat over that outside.
        eta: f32,
        /// The albedo of the base.
        diffuse_reflectance: TextureId,
        /// A factor on the coat's reflection.
        specular_reflectance: TextureId,
        /// Whether the inner reflections deepen the colour, as they do in nature.
        nonlinear: bool,
        /// `None` for a smooth coat. A rough one is isotropic, with a constant alpha.
        roughness: Option<Roughness>,
    },
    /// The Disney BSDF.
    Principled(Principled),
    /// The Disney BSDF of a thin sheet. Both sides are shaded.
    PrincipledThin(PrincipledThin),
    /// glTF's material. Both sides are shaded.
    MetallicRoughness(MetallicRoughness),
    /// A Lambertian base under a layer of dielectric, as in pbrt-v4.
    CoatedDiffuse {
        /// The albedo of the base, clamped to `[0, 1]`.
        reflectance: TextureId,
        /// The layer.
        coat: Coat,
    },
    /// A metal under a layer of dielectric, as in pbrt-v4.
    CoatedConductor {
        /// The real part of the metal's index of refraction, relative to what is outside the coat.
        eta: TextureId,
        /// The imaginary part of the metal's index of refraction.
        k: TextureId,
        /// The metal's roughness, or `None` if it is smooth. Its distribution is not Beckmann's.
        roughness: Option<Roughness>,
        /// The layer.
        coat: Coat,
    },
    /// A thin sheet that is Lambertian to both sides, such as paper.
    DiffuseTransmission {
        /// The fraction that it reflects.
        reflectance: TextureId,
        /// The fraction that it transmits.
        transmittance: TextureId,
    },
    /// Shows a colour to the camera from both sides. It scatters nothing, and lights nothing.
    Unlit {
        /// The radiance that the camera sees.
        color: TextureId,
    },
    /// A material on each side. Neither transmits.
    TwoSided {
        /// The side to which the shading normal points.
        front: MaterialId,
        /// The other side, which is shaded as if it were the front.
        back: MaterialId,
    },
    /// A material with holes, through which light passes unchanged.
    Mask {
        /// The solid fraction: a scalar, clamped to `[0, 1]`.
        opacity: TextureId,
        /// The solid part.
        material: MaterialId,
    },
    /// `(1 - weight) * first + weight * second`.
    Blend {
        /// A scalar, clamped to `[0, 1]`.
        weight: TextureId,
        /// The material at weight 0.
        first: MaterialId,
        /// The material at weight 1.
        second: MaterialId,
    },
    /// A material shaded as if the surface were displaced along its normal.
    BumpMap {
        /// The scalar displacement.
        height: TextureId,
        /// World units for a `height` of 1.
        scale: f32,
        /// The material on the bumps.
        material: MaterialId,
    },
    /// A material shaded with normals from a texture.
    NormalMap {
        /// `(normal + 1) / 2`, in the shading frame.
        normals: TextureId,
        /// The material that they shade.
        material: MaterialId,
    },
    /// A material shaded with normals in glTF's tangent space: x along the mesh's tangents and y along
    /// its bitangents or, where it has none, x towards greater u and y towards lesser v.
    TangentNormalMap {
        /// `(normal + 1) / 2`.
        normals: TextureId,
        /// A factor on the normal's x and y.
        scale: f32,
        /// The material that they shade.
        material: MaterialId,
    },
    /// A null surface, through which light passes unchanged.
    Null,
}

/// The parameters of Burley's "Extending the Disney BRDF to a BSDF with Integrated Subsurface
/// Scattering" (2015). All but the colour and `eta` are scalars from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Principled {
    /// The colour of the diffuse and metallic reflections, and the square of that of transmission.
    pub base_color: TextureId,
    /// The square root of α.
    pub roughness: TextureId,
    /// How far highlights stretch along ∂p/∂u.
    pub anisotropic: TextureId,
    /// The share of metal.
    pub metallic: TextureId,
    /// The share of what is not metal that is glass. A material transmits unless this is the constant 0.
    pub spec_trans: TextureId,
    /// The index of refraction inside over that outside.
    pub eta: f32,
    /// How far the dielectric's reflection takes the hue of the base.
    pub spec_tint: TextureId,
    /// The strength of a diffuse reflection at grazing angles.
    pub sheen: TextureId,
    /// How far the sheen takes the hue of the base.
    pub sheen_tint: TextureId,
    /// How far the diffuse lobe is flattened, to look like scattering under the surface.
    pub flatness: TextureId,
    /// The strength of the clear coat, which is a second, colourless reflection.
    pub clearcoat: TextureId,
    /// The sharpness of the clear coat's reflection.
    pub clearcoat_gloss: TextureId,
}

/// The parameters of Burley's thin surface. Those that [`Principled`] has mean what they do there.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct PrincipledThin {
    /// The colour of the diffuse lobes and of transmission.
    pub base_color: TextureId,
    /// The square root of the reflection's α.
    pub roughness: TextureId,
    /// How far highlights stretch along ∂p/∂u.
    pub anisotropic: TextureId,
    /// The share of glass, which alone has a specular reflection.
    pub spec_trans: TextureId,
    /// Twice the share of the diffuse light that passes through.
    pub diff_trans: TextureId,
    /// The sheet's index of refraction.
    pub eta: f32,
    /// How far the reflection takes the hue of the base.
    pub spec_tint: TextureId,
    /// The strength of a diffuse reflection at grazing angles.
    pub sheen: TextureId,
    /// How far the sheen takes the hue of the base.
    pub sheen_tint: TextureId,
    /// How far the diffuse reflection is flattened.
    pub flatness: TextureId,
}

/// glTF 2.0's metallic-roughness model and its `KHR_materials_*` extensions. Scalars run from 0 to 1.
///
/// A specular-glossiness material is one with no metal, [`SPECULAR_GLOSSINESS_ETA`](Self::SPECULAR_GLOSSINESS_ETA),
/// its diffuse and specular colours as `base_color` and `specular_color`, and a roughness of 1 - glossiness.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct MetallicRoughness {
    /// The colour of the diffuse and metallic reflections, and of transmission.
    pub base_color: TextureId,
    /// The scalar share of metal.
    pub metallic: TextureId,
    /// The scalar square root of α.
    pub roughness: TextureId,
    /// How far α rises towards 1 along one direction: by the square of this scalar.
    pub anisotropy: TextureId,
    /// Scalars for the x and the y of that direction, in the space of [`Material::TangentNormalMap`].
    pub anisotropy_direction: [TextureId; 2],
    /// The dielectric's index of refraction.
    pub eta: f32,
    /// A scalar factor on the dielectric's reflection.
    pub specular: TextureId,
    /// A factor on the dielectric's reflection at normal incidence. It may pass 1.
    pub specular_color: TextureId,
    /// The scalar share of the light in the dielectric that passes through instead of being diffused.
    pub transmission: TextureId,
    /// Whether the surface is a thin sheet, or else the boundary of a solid, which refracts.
    pub thin_walled: bool,
    /// The scalar strength of the clear coat, which is a layer of index 1.5 over all else.
    pub clearcoat: TextureId,
    /// The scalar square root of the clear coat's α.
    pub clearcoat_roughness: TextureId,
    /// The clear coat's own normals and their scale, as in [`Material::TangentNormalMap`]. Maps around
    /// the material do not tilt the clear coat.
    pub clearcoat_normals: Option<(TextureId, f32)>,
    /// The colour of the sheen, which is a layer of fibres.
    pub sheen_color: TextureId,
    /// The scalar roughness of the sheen.
    pub sheen_roughness: TextureId,
}

impl MetallicRoughness {
    /// An index so high that `specular_color` is the reflectance at normal incidence. glTF writes it as an `ior` of 0.
    pub const SPECULAR_GLOSSINESS_ETA: f32 = 1e6;

    /// glTF's default material, a rough white metal, whose constants are added to `scene`.
    pub fn new(scene: &mut Scene) -> Self {
        let [zero, one] = [0.0, 1.0].map(|value| scene.add_scalar(value));
        Self {
            base_color: one,
            metallic: one,
            roughness: one,
            anisotropy: zero,
            anisotropy_direction: [one, zero],
            eta: 1.5,
            specular: one,
            specular_color: one,
            transmission: zero,
            thin_walled: true,
            clearcoat: zero,
            clearcoat_roughness: zero,
            clearcoat_normals: None,
            sheen_color: zero,
            sheen_roughness: zero,
        }
    }
}

/// A layer of dielectric, filled with a medium whose extinction is 1.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Coat {
    /// The layer's index of refraction over that outside.
    pub eta: f32,
    /// `None` for a smooth top. The distribution is not Beckmann's.
    pub roughness: Option<Roughness>,
    /// The optical depth straight through the layer.
    pub thickness: f32,
    /// The medium's single-scattering albedo.
    pub albedo: Vec3,
    /// The mean cosine of the medium's Henyey-Greenstein phase function, between -1 and 1.
    pub g: f32,
    /// Light that has not left after this many scattering events, once it is in, is lost.
    pub max_depth: u32,
}

impl Default for Coat {
    /// The defaults of pbrt-v4.
    fn default() -> Self {
        Self { eta: 1.5, roughness: None, thickness: 0.01, albedo: Vec3::ZERO, g: 0.0, max_depth: 10 }
    }
}

/// The microfacets of a rough surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Roughness {
    /// The distribution of the microfacets' normals.
    pub distribution: Distribution,
    /// The scalar α along the tangent ∂p/∂u, used as it is.
    pub alpha_u: TextureId,
    /// The scalar α along the bitangent. It is `alpha_u` on an isotropic surface.
    pub alpha_v: TextureId,
}

/// A distribution of microfacet normals (Walter et al. 2007).
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Distribution {
    /// Beckmann's distribution, whose slopes are Gaussian.
    Beckmann,
    /// The GGX or Trowbridge-Reitz distribution, which has longer tails.
    Ggx,
    /// GGX with height-correlated shadowing (Heitz 2014), as in pbrt-v4. It loses a little less energy.
    CorrelatedGgx,
}

impl Material {
    /// The materials directly inside this one.
    pub fn children(&self) -> Vec<MaterialId> {
        match *self {
            Self::TwoSided { front: a, back: b } | Self::Blend { first: a, second: b, .. } => vec![a, b],
            Self::Mask { material, .. }
            | Self::BumpMap { material, .. }
            | Self::NormalMap { material, .. }
            | Self::TangentNormalMap { material, .. } => {
                vec![material]
            }
            Self::Diffuse { .. }
            | Self::Conductor { .. }
            | Self::Dielectric { .. }
            | Self::ThinDielectric { .. }
            | Self::Plastic { .. }
            | Self::Principled(_)
            | Self::PrincipledThin(_)
            | Self::MetallicRoughness(_)
            | Self::CoatedDiffuse { .. }
            | Self::CoatedConductor { .. }
            | Self::DiffuseTransmission { .. }
            | Self::Unlit { .. }
            | Self::Null => Vec::new(),
        }
    }

    /// Whether light can pass through this material itself, whatever its children do. Its textures must be valid.
    pub fn transmits(&self, scene: &Scene) -> bool {
        match *self {
            Self::Principled(Principled { spec_trans: share, .. })
            | Self::MetallicRoughness(MetallicRoughness { transmission: share, .. }) => {
                scene.constant(share) != Some(Vec3::ZERO)
            }
            Self::Dielectric { .. }
            | Self::ThinDielectric { .. }
            | Self::DiffuseTransmission { .. }
            | Self::PrincipledThin(_)
            | Self::Mask { .. }
            | Self::Null => true,
            _ => false,
        }
    }

    /// Whether light can pass through a valid material or through any of its parts.
    pub fn has_transmitting_part(&self, scene: &Scene) -> bool {
        self.transmits(scene)
            || self.children().into_iter().any(|child| scene[child].has_transmitting_part(scene))
    }

    /// The index of refraction behind a valid material, if it or one of its parts is the boundary of a solid that light enters.
    pub fn refraction(&self, scene: &Scene) -> Option<f32> {
        match *self {
            Self::Dielectric { eta, .. } => Some(eta),
            Self::Principled(Principled { eta, .. })
            | Self::MetallicRoughness(MetallicRoughness { eta, thin_walled: false, .. }) => {
                self.transmits(scene).then_some(eta)
            }
            _ => self.children().into_iter().find_map(|child| scene[child].refraction(scene)),
        }
    }

    /// The textures of this material, without those of its children.
    pub fn textures(&self) -> Vec<TextureId> {
        let (mut textures, roughness) = match *self {
            Self::Conductor { eta, k, specular_reflectance, roughness } => {
                (vec![eta, k, specular_reflectance], roughness)
            }
            Self::Dielectric { specular_reflectance: a, specular_transmittance: b, roughness, .. }
            | Self::Plastic { diffuse_reflectance: a, specular_reflectance: b, roughness, .. } => {
                (vec![a, b], roughness)
            }
            Self::ThinDielectric { specular_reflectance: a, specular_transmittance: b, .. }
            | Self::DiffuseTransmission { reflectance: a, transmittance: b } => (vec![a, b], None),
            Self::CoatedDiffuse { reflectance, coat } => (vec![reflectance], coat.roughness),
            Self::CoatedConductor { eta, k, roughness, coat } => {
                let alphas = roughness.iter().flat_map(|rough| [rough.alpha_u, rough.alpha_v]);
                (alphas.chain([eta, k]).collect(), coat.roughness)
            }
            Self::Principled(it) => {
                let base =
                    [it.base_color, it.roughness, it.anisotropic, it.metallic, it.spec_trans, it.spec_tint];
                let layers = [it.sheen, it.sheen_tint, it.flatness, it.clearcoat, it.clearcoat_gloss];
                ([&base[..], &layers].concat(), None)
            }
            Self::PrincipledThin(it) => {
                let base = [it.base_color, it.roughness, it.anisotropic, it.spec_trans, it.diff_trans];
                ([&base[..], &[it.spec_tint, it.sheen, it.sheen_tint, it.flatness]].concat(), None)
            }
            Self::MetallicRoughness(it) => {
                let base = [
                    it.base_color,
                    it.metallic,
                    it.roughness,
                    it.specular,
                    it.specular_color,
                    it.transmission,
                ];
                let layers = [it.clearcoat, it.clearcoat_roughness, it.sheen_color, it.sheen_roughness];
                let normals = it.clearcoat_normals.map(|(normals, _)| normals);
                (
                    [&base[..], &layers, &[it.anisotropy], &it.anisotropy_direction, normals.as_slice()]
                        .concat(),
                    None,
                )
            }
            Self::Diffuse { reflectance: only }
            | Self::Mask { opacity: only, .. }
            | Self::Blend { weight: only, .. }
            | Self::BumpMap { height: only, .. }
            | Self::Unlit { color: only }
            | Self::NormalMap { normals: only, .. }
            | Self::TangentNormalMap { normals: only, .. } => (vec![only], None),
            Self::TwoSided { .. } | Self::Null => (Vec::new(), None),
        };
        textures.extend(roughness.iter().flat_map(|rough| [rough.alpha_u, rough.alpha_v]));
        textures
    }
}
