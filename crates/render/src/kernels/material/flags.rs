//! The first word of a material's record: its model's number, and flags that the shared code reads.
//!
//! No model reads these flags. What only one model cares about is among its own [features](super::lobe_model::Features).

// The options of the shared lobes.
/// The specular lobe is rough, with Beckmann's distribution.
pub const BECKMANN: u32 = 1 << 0;
/// The specular lobe is rough, with the GGX distribution.
pub const GGX: u32 = 1 << 1;
pub const ROUGH: u32 = BECKMANN | GGX;
/// The specular lobe and the coat have height-correlated masking and shadowing.
pub const CORRELATED: u32 = 1 << 2;
/// The specular lobe and the coat use bounded VNDF sampling.
pub const BOUNDED: u32 = 1 << 3;
/// Light can pass through the material. One without this flag is black from behind.
pub const TRANSMITS: u32 = 1 << 4;
/// The specular lobe transmits as a thin sheet does, and does not refract.
pub const THIN: u32 = 1 << 5;
/// The diffuse lobe transmits too.
pub const TRANSLUCENT: u32 = 1 << 6;
/// The material has a coat lobe. The next three flags are the [kinds](super::setup::CoatKind) of that lobe.
pub const COAT: u32 = 1 << 7;
pub const COAT_GTR1: u32 = 1 << 8;
pub const COAT_SUBMERGED: u32 = 1 << 9;
pub const COAT_OWN_NORMAL: u32 = 1 << 10;

// How the shading frame is oriented.
/// The frame's x axis must follow the surface's tangent.
pub const ANISOTROPIC: u32 = 1 << 11;
/// The back is shaded as the mirror image of the front. This makes a material two-sided without a wrapper's record.
pub const MIRRORED: u32 = 1 << 12;

// The kinds of [wrapper](super::wrappers).
/// The first child is on the front, and the second is on the back.
pub const TWO_SIDED: u32 = 1 << 13;
/// The input's luminance is the weight of the second child.
pub const BLEND: u32 = 1 << 14;
/// The input's x and y are the slope of a height.
pub const BUMP_MAP: u32 = 1 << 15;
/// The input is a normal in the shading frame.
pub const NORMAL_MAP: u32 = 1 << 16;
/// The input is a normal in glTF's tangent space.
pub const TANGENT_MAP: u32 = 1 << 17;
pub const TILTED: u32 = BUMP_MAP | NORMAL_MAP | TANGENT_MAP;
pub const WRAPPER: u32 = TWO_SIDED | BLEND | TILTED;

// What else must be loaded for the record.
/// Textures drive some of the parameters.
pub const TEXTURED: u32 = 1 << 18;
/// The parameters go on in an extension of the record.
pub const EXTENDED: u32 = 1 << 19;

/// The bits from this one on hold the model's number plus 1. They are 0 in a wrapper, and where a surface is black.
const MODEL_SHIFT: u32 = 20;

/// The bits that name the model with this number.
#[inline]
pub const fn of_model(number: usize) -> u32 {
    (number as u32 + 1) << MODEL_SHIFT
}

/// Whether `flags` name the model with this number.
#[inline]
pub const fn is_model(flags: u32, number: usize) -> bool {
    flags >> MODEL_SHIFT == number as u32 + 1
}

/// The number of the model that `flags` name.
pub const fn model(flags: u32) -> u32 {
    (flags >> MODEL_SHIFT) - 1
}
