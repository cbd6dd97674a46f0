//! Estimates the size of a scene's BVH, by building one for each of a few small parts of the scene.
//!
//! No constant would do. On the CPU a leaf of fixed size holds a dozen triangles of a smooth mesh, but only one
//! or two of foliage or hair.

use glam::{Affine3A, Vec3};
use rayon::prelude::*;
use raywarp_scene::{Geometry, MaterialId, Mesh, Scene, Shape};

use super::parallel::GRAIN;
use super::plan::{Plan, mesh_of};
use super::{Layout, compressed, flatten, wide};

/// The number of parts that are built, and about how many triangles each has.
const PARTS: usize = 16;
const PART_TRIANGLES: usize = 4096;
/// About how many triangles are looked at to choose the parts' sizes.
const PROBES: usize = 1 << 15;

/// A triangle, in the space of the BVH at this index.
#[derive(Clone, Copy)]
struct Triangle {
    bvh: usize,
    vertices: [Vec3; 3],
}

impl Triangle {
    /// The Chebyshev distance between two triangles' centres. It is infinite if they are in different BVHs.
    fn distance(&self, other: &Self) -> f32 {
        let centre = |triangle: &Self| triangle.vertices.iter().sum::<Vec3>() / 3.0;
        if self.bvh == other.bvh { (centre(self) - centre(other)).abs().max_element() } else { f32::INFINITY }
    }
}

/// Every `step`th triangle of `plan`.
fn triangles<'a>(
    scene: &'a Scene,
    plan: &'a Plan,
    step: usize,
) -> impl ParallelIterator<Item = Triangle> + 'a {
    let mut before = 0_usize;
    let mut meshes = Vec::new();
    for (bvh, members) in plan.bvhs.iter().enumerate() {
        for (shape, mesh) in members.iter().filter_map(|(_, shape)| Some((shape, mesh_of(scene, shape)?))) {
            meshes.push((bvh, shape, mesh, before.next_multiple_of(step) - before));
            before += mesh.triangles.len();
        }
    }
    meshes.into_par_iter().flat_map(move |(bvh, shape, mesh, first)| {
        let faces = mesh.triangles.par_iter().skip(first).step_by(step).with_min_len(GRAIN);
        let place = move |vertex: u32| shape.to_world.transform_point3(mesh.positions[vertex as usize]);
        faces.map(move |face| Triangle { bvh, vertices: face.map(place) })
    })
}

/// The mean bytes of nodes and leaves for each of the `count` triangles of `plan`, unless they are too few to tell.
pub fn bytes_per_triangle(scene: &Scene, plan: &Plan, count: usize, layout: Layout) -> Option<f64> {
    if count < PART_TRIANGLES {
        return None;
    }
    // An odd step samples both triangles of the quads in a mesh.
    let step = (count / PROBES) | 1;
    let probes = Vec::from_par_iter(triangles(scene, plan, step));
    // Each part is a cube around one of the probes, so the mean over the parts weights every triangle alike.
    let cubes = Vec::from_iter((0..PARTS).map(|part| {
        let centre = probes[(2 * part + 1) * probes.len() / (2 * PARTS)];
        let mut distances = Vec::from_iter(probes.iter().map(|probe| probe.distance(&centre)));
        let rank = (PART_TRIANGLES / step).max(2).min(probes.len() - 1);
        (centre, distances.select_nth_unstable_by(rank, f32::total_cmp).1.min(f32::MAX))
    }));
    let cubes = &cubes;
    let members = triangles(scene, plan, 1).flat_map_iter(|triangle| {
        let holds = move |&part: &usize| triangle.distance(&cubes[part].0) <= cubes[part].1;
        (0..PARTS).filter(holds).map(move |part| (part, triangle.vertices))
    });
    // Only a heap of triangles in one place comes near this limit.
    let members = Vec::from_par_iter(members.take_any(16 * PARTS * PART_TRIANGLES));
    let of_part =
        |part| Vec::from_iter(members.iter().filter(|member| member.0 == part).flat_map(|member| member.1));
    let means =
        Vec::from_par_iter((0..PARTS).into_par_iter().filter_map(|part| measure(of_part(part), layout)));
    (!means.is_empty()).then(|| means.iter().sum::<f64>() / means.len() as f64)
}

/// The bytes for each triangle in a BVH of the triangles with these `vertices`.
fn measure(vertices: Vec<Vec3>, layout: Layout) -> Option<f64> {
    let count = u32::try_from(vertices.len() / 3).ok().filter(|&count| count > 0)?;
    let triangles = (0..count).map(|face| [0, 1, 2].map(|vertex| 3 * face + vertex)).collect();
    let mut part = Scene::default();
    let mesh = part.add_mesh(Mesh { positions: vertices, triangles, ..Mesh::default() });
    part.shapes.push(Shape::new(Geometry::Mesh(mesh), Affine3A::IDENTITY, MaterialId(0)));
    let mut flat = flatten::flatten(&part, &Plan::new(&part, None)).ok()?;
    let bytes = match layout.cpu_width() {
        Some(width) => size_of_val(wide::build::build(&mut flat, width).ok()?.0.words()),
        None => {
            let (bvh, _) = compressed::build(&mut flat).ok()?;
            size_of_val(&*bvh.nodes) + size_of_val(&*bvh.primitives)
        }
    };
    Some(bytes as f64 / f64::from(count))
}
