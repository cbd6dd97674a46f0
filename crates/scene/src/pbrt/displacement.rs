//! Displacement mapping of meshes.

use std::collections::HashMap;

use glam::{Affine3A, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_files::{Location, Result};

use super::Builder;
use crate::{Geometry, ImageSampler, Interpolation, Mesh, Scene, Texture, TextureId, Wrap};

/// How a `plymesh` is displaced.
pub struct Displacement {
    /// How far each vertex moves along its normal, in the mesh's own space. It depends on uv alone.
    pub height: TextureId,
    /// Edges are first split until they are shorter than this in world space.
    pub edge_length: f32,
}

impl Builder {
    /// Gives a shape a displaced copy of its mesh. The mesh and the images must be loaded.
    pub(super) fn displace(
        &mut self,
        index: usize,
        displacement: &Displacement,
        at: &Location,
    ) -> Result<()> {
        let shape = self.scene.shapes[index];
        let Geometry::Mesh(original) = shape.geometry else { return Ok(()) };
        let Mesh { positions, normals, uvs: Some(uvs), triangles, .. } = &self.scene[original] else {
            return Err(at.invalid("a displaced mesh needs texture coordinates"));
        };
        if displacement.edge_length <= 0.0 {
            return Err(at.invalid("the length of a displaced mesh's edges must be positive"));
        }
        let normals = normals.clone().unwrap_or_else(|| mean_normals(positions, triangles));
        let mut vertices = Vertices { positions: positions.clone(), normals, uvs: uvs.clone() };
        let spend = |count| self.sources.spend(count, at);
        let triangles = vertices.refine(triangles, shape.to_world, displacement.edge_length, spend)?;

        let Vertices { mut positions, normals, uvs } = vertices;
        let scene = &self.scene;
        positions.par_iter_mut().zip(normals).zip(&uvs).for_each(|((position, normal), &uv)| {
            let height = scene.compute(displacement.height, &|part| value_at(scene, part, uv));
            *position += normal * height.unwrap_or_default().x;
        });
        let normals = Some(mean_normals(&positions, &triangles));
        let mesh = Mesh { positions, normals, uvs: Some(uvs), triangles, ..Mesh::default() };
        self.scene.shapes[index].geometry = self.add_mesh(mesh, at)?;
        Ok(())
    }
}

struct Vertices {
    positions: Vec<Vec3>,
    normals: Vec<Vec3>,
    uvs: Vec<Vec2>,
}

impl Vertices {
    /// Bisects the longest edge of each triangle until all are shorter than `longest`. Both triangles at an edge split
    /// it, so no cracks open. `spend` is told the number of triangles before they are made.
    fn refine(
        &mut self,
        triangles: &[[u32; 3]],
        to_world: Affine3A,
        longest: f32,
        mut spend: impl FnMut(u64) -> Result<()>,
    ) -> Result<Vec<[u32; 3]>> {
        let edges = |this: &Self, corners: [u32; 3]| {
            let [a, b, c] = corners.map(|vertex| this.positions[vertex as usize]);
            [b - a, c - b, a - c].map(|edge| to_world.transform_vector3(edge) / longest)
        };
        // This estimate is in general a lower bound on the number of pieces, so a mesh that is far too large is refused
        // at once.
        let estimate = |&triangle: &[u32; 3]| {
            let [ab, bc, ca] = edges(self, triangle);
            (2.0 * ab.cross(bc).length() + ab.length().max(bc.length()).max(ca.length()) + 1.0) as u64
        };
        let mut paid = triangles.iter().map(estimate).fold(0, u64::saturating_add);
        spend(paid)?;
        let (mut pending, mut done, mut midpoints) = (triangles.to_vec(), Vec::new(), HashMap::new());
        while let Some(mut triangle) = pending.pop() {
            let lengths = Vec3::from(edges(self, triangle).map(Vec3::length));
            if lengths.max_element() < 1.0 {
                done.push(triangle);
                continue;
            }
            paid = paid.checked_sub(1).map_or_else(|| spend(1).map(|()| 0), Ok)?;
            triangle.rotate_left(lengths.max_position());
            let [a, b, c] = triangle;
            let middle = *midpoints.entry([a.min(b), a.max(b)]).or_insert_with(|| self.add_midpoint(a, b));
            pending.extend([[a, middle, c], [middle, b, c]]);
        }
        Ok(done)
    }

    fn add_midpoint(&mut self, a: u32, b: u32) -> u32 {
        let (a, b) = (a as usize, b as usize);
        self.positions.push(self.positions[a].midpoint(self.positions[b]));
        self.normals.push((self.normals[a] + self.normals[b]).normalize_or_zero());
        self.uvs.push(self.uvs[a].midpoint(self.uvs[b]));
        self.uvs.len() as u32 - 1
    }
}

/// The mean normal of the triangles around each vertex. pbrt weights them all equally.
fn mean_normals(positions: &[Vec3], triangles: &[[u32; 3]]) -> Vec<Vec3> {
    let mut sums = vec![Vec3::ZERO; positions.len()];
    for triangle in triangles {
        let [a, b, c] = triangle.map(|vertex| positions[vertex as usize]);
        let normal = (b - a).cross(c - b).normalize_or_zero();
        triangle.iter().for_each(|&vertex| sums[vertex as usize] += normal);
    }
    sums.into_iter().map(Vec3::normalize_or_zero).collect()
}

/// The value of an image or a checkerboard.
fn value_at(scene: &Scene, texture: &Texture, uv: Vec2) -> Option<Vec3> {
    if let Texture::Checkerboard { color0, color1, to_uv } = *texture {
        let within = to_uv.transform_point2(uv).fract_gl();
        return Some(if (within.x > 0.5) == (within.y > 0.5) { color0 } else { color1 });
    }
    let ImageSampler { image, to_uv, interpolation, wrap, .. } = texture.sampler()?;
    let image = &scene[image];
    let texel = |at: Vec2| {
        let at = wrapped(at.x, image.width, wrap[0]).zip(wrapped(at.y, image.height, wrap[1]));
        at.map_or(Vec3::ZERO, |(x, y)| image.texel(x, y))
    };
    let at = to_uv.transform_point2(uv) * Vec2::new(image.width as f32, image.height as f32);
    if interpolation == Interpolation::Nearest {
        return Some(texel(at.floor()));
    }
    let (first, share) = ((at - 0.5).floor(), (at - 0.5).fract_gl());
    let row = |start: Vec2| texel(start).lerp(texel(start + Vec2::X), share.x);
    Some(row(first).lerp(row(first + Vec2::Y), share.y))
}

/// The index of the texel at a whole-numbered position. There is none where the image is black.
fn wrapped(position: f32, size: u32, wrap: Wrap) -> Option<u32> {
    let (position, size) = (position as i64, i64::from(size));
    let in_pair = position.rem_euclid(2 * size);
    Some(match wrap {
        Wrap::Repeat => in_pair % size,
        Wrap::Mirror => in_pair.min(2 * size - 1 - in_pair),
        Wrap::Clamp => position.clamp(0, size - 1),
        Wrap::Black => (0..size).contains(&position).then_some(position)?,
    } as u32)
}
