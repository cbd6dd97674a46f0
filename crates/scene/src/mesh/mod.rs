//! Decodes mesh files.

mod normals;
mod obj;
mod ply;
mod serialized;

pub use normals::smooth_normals;

use crate::Mesh;
use crate::error::{Location, Result};

/// A format of mesh files.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Obj,
    Ply,
    /// Mitsuba's own, which holds several meshes.
    Serialized,
}

/// A mesh as its file has it.
#[derive(Clone, Default)]
pub struct Decoded {
    pub mesh: Mesh,
    /// For each vertex, the first vertex that the file places at the same point. Without it, no two are.
    pub points: Option<Vec<u32>>,
    /// Whether the file asks to be shaded with geometric normals.
    pub flat: bool,
}

/// Decodes mesh number `part` of a file. The result is valid.
pub fn decode(format: Format, bytes: &[u8], part: u32, file: &Location) -> Result<Decoded> {
    let decoded = match format {
        Format::Obj => obj::decode(bytes, file)?,
        Format::Ply => Decoded { mesh: ply::decode(bytes, file)?, ..Decoded::default() },
        Format::Serialized => serialized::decode(bytes, part, file)?,
    };
    decoded.mesh.check().map_err(|problem| file.invalid(problem))?;
    Ok(decoded)
}

/// Splits a polygon into triangles around its first corner, as Mitsuba does.
fn fan(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    corners.windows(2).skip(1).map(|edge| [corners[0], edge[0], edge[1]])
}
