//! Tangents for meshes whose files have none.

use std::collections::HashMap;

use glam::{Mat2, Vec2, Vec3, Vec3A, Vec4};

use super::normals::corner_angle;
use crate::Mesh;

/// Gives a mesh the tangents against which normal maps are baked (MikkTSpace: Mikkelsen 2008, "Simulation of
/// Wrinkled Surfaces Revisited"). Each is the angle-weighted mean over the corners that have the same position,
/// normal, texture coordinates and handedness. Vertices are split where their corners differ.
///
/// `to_image` takes the texture coordinates of set `uv_set` to the map's, in which x runs along the tangent and
/// y against the bitangent.
pub fn add_tangents(mesh: &mut Mesh, uv_set: u32, to_image: Mat2) {
    let extra = uv_set.checked_sub(1).and_then(|set| mesh.extra_uvs.get(set as usize));
    let Some(uvs) = extra.or(mesh.uvs.as_ref()) else { return };
    let mut sums = Vec::<Vec4>::new();
    // This caches the index of each vertex's latest sum, and that sum's normal and handedness. Most corners find theirs
    // here, and need no hashing.
    let mut latest = vec![(u32::MAX, Vec4::ZERO); mesh.positions.len()];
    let mut sums_by_key = HashMap::with_capacity(mesh.positions.len());
    let mut sum_of_corner = Vec::with_capacity(3 * mesh.triangles.len());
    for triangle in &mesh.triangles {
        let vertices = triangle.map(|vertex| vertex as usize);
        let points = vertices.map(|vertex| Vec3A::from(mesh.positions[vertex]));
        let [along_x, along_y] = gradients(points, vertices.map(|vertex| uvs[vertex]), to_image);
        for (corner, vertex) in vertices.into_iter().enumerate() {
            let (face_normal, angle) = corner_angle(points, corner);
            let normal =
                mesh.normals.as_ref().and_then(|all| all[vertex].try_normalize()).unwrap_or(face_normal);
            let tangent = along_x.reject_from_normalized(normal).normalize_or_zero();
            let frame = normal.extend(if normal.cross(tangent).dot(along_y) > 0.0 { -1.0 } else { 1.0 });
            if latest[vertex].1 != frame {
                // Adding 0 gives both zeros the same bits.
                let bits = |values: Vec4| (values + 0.0).to_array().map(f32::to_bits);
                let key = [points[corner].extend(0.0), uvs[vertex].extend(0.0).extend(0.0), frame].map(bits);
                let sum = *sums_by_key.entry(key).or_insert_with(|| {
                    sums.push(Vec3::ZERO.extend(frame.w));
                    sums.len() as u32 - 1
                });
                latest[vertex] = (sum, frame);
            }
            sums[latest[vertex].0 as usize] += (tangent * angle).extend(0.0);
            sum_of_corner.push(latest[vertex].0);
        }
    }

    let mut sum_of_vertex = Vec::from_iter(latest.into_iter().map(|(sum, _)| sum));
    let (mut originals, mut copies) = (Vec::new(), HashMap::new());
    for (vertex, sum) in mesh.triangles.as_flattened_mut().iter_mut().zip(sum_of_corner) {
        if sum_of_vertex[*vertex as usize] != sum {
            *vertex = *copies.entry((*vertex, sum)).or_insert_with(|| {
                originals.push(*vertex);
                sum_of_vertex.push(sum);
                sum_of_vertex.len() as u32 - 1
            });
        }
    }
    mesh.normals.iter_mut().chain([&mut mesh.positions]).for_each(|values| repeat(values, &originals));
    mesh.uvs.iter_mut().chain(&mut mesh.extra_uvs).for_each(|values| repeat(values, &originals));
    mesh.colors.iter_mut().for_each(|values| repeat(values, &originals));
    let unit = |sum: &Vec4| sum.truncate().normalize_or_zero().extend(sum.w);
    mesh.tangents =
        Some(sum_of_vertex.iter().map(|&sum| sums.get(sum as usize).map_or(Vec4::W, unit)).collect());
}

/// The directions on a triangle in which the image's x and y grow. They are zero if it covers no area of the image.
fn gradients([a, b, c]: [Vec3A; 3], [p, q, r]: [Vec2; 3], to_image: Mat2) -> [Vec3; 2] {
    let (first, second) = (to_image * (q - p), to_image * (r - p));
    let area = first.perp_dot(second);
    let scaled = [(b - a) * second.y - (c - a) * first.y, (c - a) * first.x - (b - a) * second.x];
    scaled.map(|direction| (direction / area).normalize_or_zero().into())
}

/// Appends a copy of the value at each of `indices`.
fn repeat<T: Copy>(values: &mut Vec<T>, indices: &[u32]) {
    indices.iter().for_each(|&index| values.push(values[index as usize]));
}
