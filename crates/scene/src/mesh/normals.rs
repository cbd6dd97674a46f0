//! Vertex normals for meshes whose files have none.

use glam::{Mat3A, Vec3, Vec3A};

use crate::Mesh;

/// Object-space normals that average the triangles around each vertex, weighted by their angles there
/// (Thürmer and Wüthrich 1998, "Computing vertex normals from polygonal facets").
///
/// As in Mitsuba the average is taken after `stretch`, in world space, since angles change with it.
pub fn smooth_normals(mesh: &Mesh, stretch: Mat3A) -> Vec<Vec3> {
    let mut sums = vec![Vec3A::ZERO; mesh.positions.len()];
    for triangle in &mesh.triangles {
        let corners = triangle.map(|vertex| stretch * Vec3A::from(mesh.positions[vertex as usize]));
        let edges = [0, 1, 2].map(|from| corners[(from + 1) % 3] - corners[from]);
        let cross = edges[0].cross(edges[1]);
        let Some(normal) = cross.try_normalize() else { continue };
        for (corner, &vertex) in triangle.iter().enumerate() {
            let angle = cross.length().atan2(-edges[corner].dot(edges[(corner + 2) % 3]));
            sums[vertex as usize] += normal * angle;
        }
    }
    // A mirror reverses the winding, and with it the cross products.
    let to_object = stretch.transpose() * stretch.determinant().signum();
    sums.into_iter().map(|sum| (to_object * sum).normalize_or_zero().into()).collect()
}

/// A triangle's unit normal, which is zero if it has no area, and its angle at one corner.
pub fn corner_angle(corners: [Vec3A; 3], at: usize) -> (Vec3, f32) {
    let [first, second] = [1, 2].map(|step| (corners[(at + step) % 3] - corners[at]).normalize_or_zero());
    let cross = first.cross(second);
    (cross.normalize_or_zero().into(), cross.length().atan2(first.dot(second)))
}
