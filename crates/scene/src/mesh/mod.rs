//! Decodes mesh files.

mod normals;
pub mod obj;
mod ply;
mod polygon;
mod raw;
mod serialized;
mod tangents;

use glam::{Vec2, Vec3};
pub use normals::smooth_normals;
pub use ply::sizes::face_sizes as ply_face_sizes;
use polygon::Triangulator;
pub use polygon::{fan, strip};
pub use raw::{RawMesh, Run, Smoothing};
use raywarp_files::{Location, Result};
pub use tangents::add_tangents;

use crate::Mesh;
use crate::stage::Recentring;

/// A format of mesh files.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Obj,
    Ply,
    /// Mitsuba's own format, whose files hold several meshes.
    Serialized,
}

/// Mitsuba's name for the attribute that [`Mesh::colors`] holds.
pub const VERTEX_COLOR: &str = "vertex_color";

/// Decodes mesh number `part` of a file to a valid mesh. It keeps each of the named `attributes` that the file has,
/// under its index in that list.
pub fn decode(
    format: Format,
    bytes: &[u8],
    part: u32,
    attributes: &[String],
    file: &Location,
) -> Result<Mesh> {
    if bytes.is_empty() {
        return Err(file.invalid("the file is empty"));
    }
    let mut mesh = match format {
        Format::Obj => obj::decode(bytes, file, None)?.mesh,
        Format::Ply => ply::decode(bytes, file, None, attributes)?.mesh,
        Format::Serialized => {
            serialized::decode(bytes, part, attributes.iter().any(|name| name == VERTEX_COLOR), file)?
        }
    };
    zero_undefined_values(&mut mesh);
    mesh.check().map_err(|problem| file.invalid(problem))?;
    Ok(mesh)
}

/// Decodes everything in an OBJ or PLY file, its materials and smoothing groups included. The mesh is valid.
pub fn decode_raw(format: Format, bytes: &[u8], recentring: Recentring, file: &Location) -> Result<RawMesh> {
    let mut raw = match format {
        Format::Obj => obj::decode(bytes, file, Some(recentring))?,
        _ => ply::decode(bytes, file, Some(recentring), &[])?,
    };
    zero_undefined_values(&mut raw.mesh);
    raw.mesh.check().map_err(|problem| file.invalid(problem))?;
    Ok(raw)
}

/// Zeroes the normals and texture coordinates that are not finite. Scanners and converters write NaN where they could
/// not compute one.
fn zero_undefined_values(mesh: &mut Mesh) {
    mesh.uvs.iter_mut().flatten().filter(|it| !it.is_finite()).for_each(|it| *it = Vec2::ZERO);
    mesh.normals.iter_mut().flatten().filter(|it| !it.is_finite()).for_each(|it| *it = Vec3::ZERO);
}
