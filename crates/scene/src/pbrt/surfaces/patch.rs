//! Bilinear patches.

use std::ops::{Add, Mul};

use glam::{UVec2, Vec2, Vec3};
use raywarp_files::Result;

use super::{Vertex, add_grid, empty};
use crate::Mesh;

/// How far the triangles may be from the patches, as a share of the size of the whole mesh.
const TOLERANCE: f32 = 2e-4;

/// Tessellates `patches`, which index the vertices of `mesh` and have their corners at uv (0, 0), (1, 0), (0, 1) and
/// (1, 1). `spend` is first told the number of triangles.
pub fn tessellate(mesh: &Mesh, patches: &[[u32; 4]], spend: impl FnOnce(u64) -> Result<()>) -> Result<Mesh> {
    let (low, high) =
        mesh.positions.iter().fold((Vec3::MAX, Vec3::MIN), |(low, high), &p| (low.min(p), high.max(p)));
    let twist = |patch: &[u32; 4]| {
        let [a, b, c, d] = patch.map(|vertex| mesh.positions[vertex as usize]);
        (a - b - c + d).length()
    };
    // A cell is at most a quarter of its twist from its two triangles. All patches get the same grid, so
    // that no cracks open between them.
    let worst = patches.iter().map(twist).fold(0.0, f32::max);
    let cells = ((worst / (4.0 * TOLERANCE * low.distance(high))).sqrt().ceil() as u32).clamp(1, 64);
    spend(2 * u64::from(cells * cells) * patches.len() as u64)?;

    let mut result = empty(mesh.normals.is_some() || cells > 1);
    for patch in patches {
        let [a, b, c, d] = patch.map(|vertex| mesh.positions[vertex as usize]);
        add_grid(&mut result, UVec2::splat(cells), |at| Vertex {
            position: blend(&mesh.positions, patch, at),
            normal: match &mesh.normals {
                Some(normals) => blend(normals, patch, at),
                None => (b - a).lerp(d - c, at.y).cross((c - a).lerp(d - b, at.x)).normalize_or_zero(),
            },
            uv: mesh.uvs.as_ref().map_or(at, |uvs| blend(uvs, patch, at)),
        });
    }
    Ok(result)
}

fn blend<V: Copy + Add<Output = V> + Mul<f32, Output = V>>(values: &[V], patch: &[u32; 4], at: Vec2) -> V {
    let [a, b, c, d] = patch.map(|vertex| values[vertex as usize]);
    (a * (1.0 - at.x) + b * at.x) * (1.0 - at.y) + (c * (1.0 - at.x) + d * at.x) * at.y
}
