//! Images: reading and writing their files, tone mapping them, and drawing plots.
//!
//! | To | Use |
//! |---|---|
//! | Read EXR, PNG, JPEG and the other common formats | [`read`], or a [`Decoder`] for textures |
//! | Write EXR, PFM or PNG | [`write()`], or [`write_toned`] with a [`Tone`] |
//! | Read or write an EXR file with any channels | [`Channels`] |
//! | Draw a plot, as SVG or PNG | [`Canvas`] |

mod canvas;
mod decode;
mod exr;
mod pfm;
mod pixels;
mod tone;
mod write;

pub use self::canvas::Canvas;
pub use self::decode::{Convention, Decoder, MAX_INFLATION, read};
pub use self::exr::{Channels, read_attributes};
pub use self::pixels::{Encoding, Image, Pixels};
pub use self::tone::{Curve, Tone};
pub use self::write::{Format, check, write, write_toned};
