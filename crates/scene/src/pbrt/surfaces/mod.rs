//! Triangles for the surfaces that the scene model lacks.

pub mod curve;
pub mod patch;
mod quadric;
pub mod subdivision;

use glam::{UVec2, Vec2, Vec3};
pub use quadric::Quadric;

use crate::Mesh;

/// A point of a parametric surface.
struct Vertex {
    position: Vec3,
    normal: Vec3,
    uv: Vec2,
}

/// Adds a grid of `cells` over `[0, 1]²` to a mesh. It faces along ∂p/∂u × ∂p/∂v. The vertices' normals and
/// texture coordinates are kept if the mesh has lists for them.
fn add_grid(mesh: &mut Mesh, cells: UVec2, vertex: impl Fn(Vec2) -> Vertex) {
    let (first, stride) = (mesh.positions.len() as u32, cells.x + 1);
    for y in 0..=cells.y {
        for x in 0..=cells.x {
            let Vertex { position, normal, uv } = vertex(UVec2::new(x, y).as_vec2() / cells.as_vec2());
            mesh.positions.push(position);
            mesh.normals.iter_mut().for_each(|normals| normals.push(normal));
            mesh.uvs.iter_mut().for_each(|uvs| uvs.push(uv));
            if x < cells.x && y < cells.y {
                let (low, high) = (first + y * stride + x, first + (y + 1) * stride + x);
                mesh.triangles.extend([[low, low + 1, high + 1], [low, high + 1, high]]);
            }
        }
    }
}

/// An empty mesh for [`add_grid`] to fill.
fn empty(has_normals: bool) -> Mesh {
    Mesh { normals: has_normals.then(Vec::new), uvs: Some(Vec::new()), ..Mesh::default() }
}

/// Some of a mesh's triangles, each with vertices of its own in the order of its corners.
pub fn unshared(mesh: &Mesh, triangles: &[[u32; 3]]) -> Mesh {
    fn spread<T: Copy>(values: &[T], corners: &[u32]) -> Vec<T> {
        corners.iter().map(|&vertex| values[vertex as usize]).collect()
    }
    let corners = triangles.as_flattened();
    Mesh {
        positions: spread(&mesh.positions, corners),
        normals: mesh.normals.as_ref().map(|values| spread(values, corners)),
        uvs: mesh.uvs.as_ref().map(|values| spread(values, corners)),
        tangents: mesh.tangents.as_ref().map(|values| spread(values, corners)),
        triangles: (0..corners.len() as u32).step_by(3).map(|first| [first, first + 1, first + 2]).collect(),
        ..Mesh::default()
    }
}

/// Gives each face pbrt's default texture coordinates. `sizes` holds the number of triangles in each face's fan.
pub fn set_default_uvs(mesh: &mut Mesh, sizes: &[usize]) {
    const SQUARE: [[Vec2; 3]; 2] = [[Vec2::ZERO, Vec2::X, Vec2::ONE], [Vec2::ZERO, Vec2::ONE, Vec2::Y]];
    let uvs = sizes.iter().flat_map(|&size| SQUARE.into_iter().cycle().take(size)).flatten().collect();
    *mesh = Mesh { uvs: Some(uvs), ..unshared(mesh, &mesh.triangles) };
}

/// Turns over the triangles that face away from their shading normals.
pub fn wind_by_normals(mesh: &mut Mesh) {
    let Some(normals) = &mesh.normals else { return };
    for triangle in &mut mesh.triangles {
        let [a, b, c] = triangle.map(|vertex| mesh.positions[vertex as usize]);
        let normal: Vec3 = triangle.iter().map(|&vertex| normals[vertex as usize]).sum();
        if (b - a).cross(c - a).dot(normal) < 0.0 {
            triangle.swap(1, 2);
        }
    }
}
