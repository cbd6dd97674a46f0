//! What a lobe model tells the shared code about one of its materials, on the host.

use glam::Vec2;
use raywarp_scene::{Distribution, Roughness};

use super::flags::{
    ANISOTROPIC, BECKMANN, BOUNDED, COAT, COAT_GTR1, COAT_OWN_NORMAL, COAT_SUBMERGED, CORRELATED, GGX,
    MIRRORED, THIN, TRANSLUCENT, TRANSMITS,
};

/// The options of the shared lobes for one material. The default is smooth, opaque, and black from behind.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// The microfacets of the specular lobe, if the scene gives their α directly.
    pub roughness: Option<Roughness>,
    /// Whether the specular lobe has GGX microfacets whose α the model computes at each point.
    pub has_computed_roughness: bool,
    /// Whether masking and shadowing are height-correlated. A `roughness` can ask for that too.
    pub is_correlated: bool,
    /// Whether a lobe depends on the direction of the tangent. A `roughness` can ask for that too.
    pub is_anisotropic: bool,
    /// The index of refraction behind the surface, over that in front of it.
    pub eta: f32,
    /// Whether any lobe transmits.
    pub transmits: bool,
    /// Whether the specular lobe transmits as a thin sheet does, and does not refract.
    pub is_thin: bool,
    /// Whether the diffuse lobe transmits.
    pub is_translucent: bool,
    /// Whether light may go straight through the specular lobe at some points, so that shadow rays must look at it.
    pub may_be_pane: bool,
    /// Whether the back is shaded as the mirror image of the front.
    pub is_two_sided: bool,
    pub coat: Option<CoatKind>,
    /// The model's own [features](super::lobe_model::Features).
    pub features: u32,
}

/// The kinds of [`CoatLobe`](super::lobes::CoatLobe).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CoatKind {
    /// GGX around the shading normal.
    Plain,
    /// GGX around a normal that the maps around the material do not tilt.
    OwnNormal,
    /// The clear coat of the Disney BSDF.
    Gtr1,
    /// GGX under the boundary of the specular lobe.
    Submerged,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            roughness: None,
            has_computed_roughness: false,
            is_correlated: false,
            is_anisotropic: false,
            eta: 1.0,
            transmits: false,
            is_thin: false,
            is_translucent: false,
            may_be_pane: false,
            is_two_sided: false,
            coat: None,
            features: 0,
        }
    }
}

impl Setup {
    /// The flags of a record with these options. `alpha` is the record's roughness, which is 0 if it varies.
    pub(super) fn flags(&self, alpha: Vec2) -> u32 {
        let distribution = self.roughness.map(|roughness| roughness.distribution);
        let is_beckmann = distribution == Some(Distribution::Beckmann);
        let is_ggx = self.has_computed_roughness || distribution.is_some() && !is_beckmann;
        // Up to an α of 0.2, too few facets reflect into the surface for bounded sampling to pay.
        let may_be_very_rough = alpha.min_element() == 0.0 || alpha.min_element() > 0.2;
        bits([
            (BECKMANN, is_beckmann),
            (GGX, is_ggx),
            (CORRELATED, self.is_correlated || distribution == Some(Distribution::CorrelatedGgx)),
            (BOUNDED, is_ggx && may_be_very_rough && (self.is_thin || !self.transmits)),
            (ANISOTROPIC, self.is_anisotropic),
            (TRANSMITS, self.transmits),
            (THIN, self.is_thin),
            (TRANSLUCENT, self.is_translucent),
            (MIRRORED, self.is_two_sided),
            (COAT, self.coat.is_some()),
            (COAT_OWN_NORMAL, self.coat == Some(CoatKind::OwnNormal)),
            (COAT_GTR1, self.coat == Some(CoatKind::Gtr1)),
            (COAT_SUBMERGED, self.coat == Some(CoatKind::Submerged)),
        ])
    }
}

/// The union of the bits whose condition holds.
pub fn bits<const N: usize>(conditions: [(u32, bool); N]) -> u32 {
    conditions.into_iter().filter(|&(_, holds)| holds).fold(0, |all, (bit, _)| all | bit)
}
