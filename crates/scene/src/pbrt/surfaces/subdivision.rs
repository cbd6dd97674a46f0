//! Loop's subdivision surfaces, with the weights that pbrt uses.

use std::collections::HashMap;

use glam::{Mat3A, Vec3};

use crate::Mesh;
use crate::mesh::smooth_normals;

/// Splits each triangle in four `levels` times, and moves the vertices to the limit surface.
///
/// As in pbrt, the result faces the side from which the triangles run clockwise.
pub fn limit_surface(mut positions: Vec<Vec3>, mut triangles: Vec<[u32; 3]>, levels: u32) -> Mesh {
    for _ in 0..levels {
        let (edges, sides) = edges(&positions, &triangles);
        let first_new = positions.len() as u32;
        let midpoints = Vec::from_iter(edges.iter().map(|edge| {
            let ends = positions[edge.ends[0] as usize] + positions[edge.ends[1] as usize];
            if edge.is_crease() { ends / 2.0 } else { (3.0 * ends + edge.opposite) / 8.0 }
        }));
        positions = relaxed(&positions, &edges, 1.0 / 8.0, neighbour_weight);
        positions.extend(midpoints);
        let split = |(&[a, b, c], sides): (&[u32; 3], [u32; 3])| {
            let [ab, bc, ca] = sides.map(|edge| first_new + edge);
            [[a, ab, ca], [ab, b, bc], [ca, bc, c], [ab, bc, ca]]
        };
        triangles = triangles.iter().zip(sides).flat_map(split).collect();
    }
    let limit_weight = |valence| (valence + 3.0 / (8.0 * neighbour_weight(valence))).recip();
    let positions = relaxed(&positions, &edges(&positions, &triangles).0, 1.0 / 5.0, limit_weight);
    triangles.iter_mut().for_each(|triangle| triangle.swap(1, 2));
    let mut mesh = Mesh { positions, triangles, ..Mesh::default() };
    mesh.normals = Some(smooth_normals(&mesh, Mat3A::IDENTITY));
    mesh
}

/// The weight of each neighbour of a vertex inside the surface.
fn neighbour_weight(valence: f32) -> f32 {
    if valence == 3.0 { 3.0 / 16.0 } else { 3.0 / (8.0 * valence) }
}

struct Edge {
    ends: [u32; 2],
    triangles: u32,
    /// The sum of the third corners of its triangles.
    opposite: Vec3,
}

impl Edge {
    /// Whether it is on the border, or joins more than two triangles.
    fn is_crease(&self) -> bool {
        self.triangles != 2
    }
}

/// The edges of a mesh, and for each triangle the edge from each of its corners to the next.
fn edges(positions: &[Vec3], triangles: &[[u32; 3]]) -> (Vec<Edge>, Vec<[u32; 3]>) {
    let (mut edges, mut numbers) = (Vec::new(), HashMap::with_capacity(3 * triangles.len() / 2));
    let mut side = |[from, to, third]: [u32; 3]| {
        let ends = [from.min(to), from.max(to)];
        let number = *numbers.entry(ends).or_insert_with(|| {
            edges.push(Edge { ends, triangles: 0, opposite: Vec3::ZERO });
            edges.len() - 1
        });
        edges[number].triangles += 1;
        edges[number].opposite += positions[third as usize];
        number as u32
    };
    let sides = triangles.iter().map(|&[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]].map(&mut side)).collect();
    (edges, sides)
}

/// Each vertex, moved towards its neighbours by `weight(valence)` each. A vertex on a crease follows only its
/// two neighbours there, and one where creases meet stays.
fn relaxed(positions: &[Vec3], edges: &[Edge], crease_weight: f32, weight: impl Fn(f32) -> f32) -> Vec<Vec3> {
    // Each vertex has the sum of the vectors to its neighbours, and their number: once over all edges, and once over
    // creases.
    let mut pulls = vec![[(Vec3::ZERO, 0u32); 2]; positions.len()];
    for edge in edges {
        let [a, b] = edge.ends.map(|vertex| vertex as usize);
        for (from, to) in [(a, b), (b, a)] {
            for (sum, count) in &mut pulls[from][..=usize::from(edge.is_crease())] {
                *sum += positions[to] - positions[from];
                *count += 1;
            }
        }
    }
    let moved = |(&position, [(all, valence), (along, creases)]): (&Vec3, [(Vec3, u32); 2])| match creases {
        0 if valence > 0 => position + all * weight(valence as f32),
        2 => position + along * crease_weight,
        _ => position,
    };
    positions.iter().zip(pulls).map(moved).collect()
}
