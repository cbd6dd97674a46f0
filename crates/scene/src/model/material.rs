//! How surfaces scatter light. Each material means what the Mitsuba 3 plugin of its name means.

use super::{MaterialId, TextureId};

/// A scattering model.
///
/// Materials that do not transmit are black from behind unless they are inside a
/// [`TwoSided`](Material::TwoSided). A scalar parameter takes its texture's [`luminance`](super::luminance).
#[derive(Clone, Copy, Debug, PartialEq)]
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
    /// Light passes unchanged.
    Null,
}

/// The microfacets of a rough surface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Roughness {
    /// The distribution of their normals.
    pub distribution: Distribution,
    /// The scalar α along the tangent ∂p/∂u, used as it is.
    pub alpha_u: TextureId,
    /// The scalar α along the bitangent. It is `alpha_u` on an isotropic surface.
    pub alpha_v: TextureId,
}

/// A distribution of microfacet normals (Walter et al. 2007).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Gaussian slopes.
    Beckmann,
    /// Trowbridge and Reitz's, with longer tails.
    Ggx,
}

impl Material {
    /// The materials directly inside this one.
    pub fn children(&self) -> Vec<MaterialId> {
        match *self {
            Self::TwoSided { front: a, back: b } | Self::Blend { first: a, second: b, .. } => vec![a, b],
            Self::Mask { material, .. }
            | Self::BumpMap { material, .. }
            | Self::NormalMap { material, .. } => {
                vec![material]
            }
            Self::Diffuse { .. }
            | Self::Conductor { .. }
            | Self::Dielectric { .. }
            | Self::ThinDielectric { .. }
            | Self::Plastic { .. }
            | Self::Null => Vec::new(),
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
            Self::ThinDielectric { specular_reflectance: a, specular_transmittance: b, .. } => {
                (vec![a, b], None)
            }
            Self::Diffuse { reflectance: only }
            | Self::Mask { opacity: only, .. }
            | Self::Blend { weight: only, .. }
            | Self::BumpMap { height: only, .. }
            | Self::NormalMap { normals: only, .. } => (vec![only], None),
            Self::TwoSided { .. } | Self::Null => (Vec::new(), None),
        };
        textures.extend(roughness.iter().flat_map(|rough| [rough.alpha_u, rough.alpha_v]));
        textures
    }
}
