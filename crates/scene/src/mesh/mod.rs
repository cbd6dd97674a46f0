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

/// Decodes mesh number `part` of a file. The result is valid.
pub fn decode(format: Format, bytes: &[u8], part: u32, file: &Location) -> Result<Mesh> {
    if bytes.is_empty() {
        return Err(file.invalid("the file is empty"));
    }
    let mesh = match format {
        Format::Obj => obj::decode(bytes, file)?,
        Format::Ply => ply::decode(bytes, file)?,
        Format::Serialized => serialized::decode(bytes, part, file)?,
    };
    mesh.check().map_err(|problem| file.invalid(problem))?;
    Ok(mesh)
}

/// Splits a polygon into triangles around its first corner, as Mitsuba does.
fn fan(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    corners.windows(2).skip(1).map(|edge| [corners[0], edge[0], edge[1]])
}
