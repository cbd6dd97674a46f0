//! How surfaces scatter light. `docs/materials.md` describes the design.
//!
//! [`Materials::bsdf`] walks through a material's wrappers at a point, and gives the [`Bsdf`] of the model inside them. There
//! are two kinds of model:
//!
//! - A *lobe model* gives colours to a diffuse lobe, a specular lobe and a coat. All such models share the code that samples
//!   and evaluates those [`lobes`], and share their registers, so the lanes of a GPU stay together.
//! - A general [`Model`] has an `eval`, a `pdf` and a `sample` of its own. Other crates write models of this kind.

mod albedo_table;
mod bsdf;
mod compensation;
mod dispatch;
mod examples;
mod flags;
mod general;
mod layer;
mod lobe_model;
pub mod lobes;
mod mixture;
mod models;
mod opacity;
mod prepare;
mod record;
mod rgb;
mod setup;
mod tilt;
mod wrappers;

use glam::Vec4;
use raywarp_kernel::{Bindings, Data, DynList, Spec, Table};

pub use self::bsdf::Bsdf;
#[doc(hidden)]
pub use self::examples::{Examples, examples};
use self::general::DynModel;
pub(crate) use self::general::Replacement;
pub use self::general::{Model, Properties, ShadingPoint, Sides};
pub use self::lobes::{BsdfSample, Evaluation, TransportMode};
use self::models::LOBE_MODELS;
pub(crate) use self::models::key_names;
pub(super) use self::models::metallic_roughness::coat_reflectance;
use self::opacity::OpacityNode;
use self::record::{Binding, BindingsInUse, Extension, Record};
pub use self::rgb::Rgb;

/// The materials of a scene, under the scene's own ids.
#[derive(Debug, Bindings)]
pub struct Materials {
    records: Table<Record>,
    /// The extension of each record.
    extensions: Table<Extension>,
    /// The textures of the records' parameters.
    bindings: Table<Binding>,
    /// What the lobe models have tabulated.
    tables: Table<Vec4>,
    /// What shadow rays need of each material.
    opacities: Table<OpacityNode>,
    /// The [key](Self::key) of each material.
    keys: Table<u32>,
    general: DynList<dyn DynModel>,
    present: Spec<Present>,
}

/// What the scene's materials need. A shader holds no code for anything else.
#[derive(Clone, Copy, Debug, Data)]
struct Present {
    /// The union of the records' [`flags`]. The bits of the model's number mean nothing here.
    flags: u32,
    /// The union of the flags of the [`OpacityNode`]s.
    opacity_flags: u32,
    bindings: BindingsInUse,
    models: [ModelInUse; LOBE_MODELS],
    has_diffuse: bool,
    has_specular: bool,
    has_unlit: bool,
    has_rough_transmission: bool,
}

/// What a scene needs of one lobe model.
#[derive(Clone, Copy, Debug, Default, Data)]
struct ModelInUse {
    is_used: bool,
    /// The union of the features of the model's materials.
    features: u32,
}

impl Materials {
    /// A number for the model that shades most of `material`. Threads with one key run much the same code, so it is the key
    /// by which they [regroup](raywarp_kernel::regroup).
    #[inline]
    pub fn key(&self, material: u32) -> u32 {
        // With no bounds check, nothing is left of this where the key goes unused.
        self.keys.get(material as usize).map_or(0, |&key| key)
    }

    /// Whether any material has an [unlit colour](Bsdf::glow). In a shader this is a constant.
    #[inline]
    pub fn has_unlit(&self) -> bool {
        self.present.0.has_unlit
    }

    /// Whether any material spreads the light that it transmits, so that a shadow ray may leave by its far side. In a shader
    /// this is a constant.
    #[inline]
    pub(super) fn has_rough_transmission(&self) -> bool {
        self.present.0.has_rough_transmission
    }

    /// Whether any material may have a delta lobe.
    pub(crate) fn has_specular(&self) -> bool {
        self.present.0.has_specular || !self.general.is_empty()
    }

    /// Whether light can get through any material.
    pub(crate) fn has_transmission(&self) -> bool {
        self.present.0.flags & flags::TRANSMITS != 0
    }

    /// Whether `flags` has any of the bits of `any_of`. In a shader that is false at no cost if no material has them.
    #[inline]
    fn has(&self, flags: u32, any_of: u32) -> bool {
        self.present.0.flags & any_of != 0 && flags & any_of != 0
    }
}
