//! Which triangles of a PLY file's mesh belong to one face.

use raywarp_files::{Location, Result};

use super::Body;
use super::faces::index_field;
use super::header::Header;

/// The number of triangles in the fan of each face. A file of strips has no faces.
pub fn face_sizes(bytes: &[u8], file: &Location) -> Result<Vec<usize>> {
    let header = Header::parse(bytes, file)?;
    let mut body = Body { storage: header.storage, bytes, rest: &bytes[header.size..], file };
    let mut sizes = Vec::new();
    for element in &header.elements {
        let count = body.plausible_count(element)?;
        let indices = (element.name == "face" && count > 0).then(|| index_field(element)).transpose()?;
        for _ in 0..count {
            let mut corners = 0usize;
            body.record(element, |field, _| {
                corners += usize::from(Some(field) == indices);
                Ok(())
            })?;
            sizes.extend(indices.map(|_| corners.saturating_sub(2)));
        }
    }
    Ok(sizes)
}
