//! The full contents of an OBJ or PLY file, before they are split by material and given normals.

use glam::{Vec3, Vec3Swizzles, Vec4, vec3};
use rayon::prelude::*;
use raywarp_files::Location;

use super::normals::corner_angle;
use crate::{Mesh, srgb_to_linear};

/// Where a file gives no normals and no smoothing groups, faces that differ by more than 40° meet in a crease.
const COS_CREASE: f32 = 0.766;

/// How faces without normals are shaded.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Smoothing {
    /// The file does not say, so faces are smooth up to the [crease angle](COS_CREASE).
    #[default]
    UpToCreases,
    Flat,
    /// Faces are smooth with the others of this smoothing group.
    Group(u32),
}

/// Consecutive triangles with the same properties, from `start` to the start of the next run.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub start: usize,
    /// An index into [`RawMesh::materials`].
    pub material: Option<usize>,
    pub smoothing: Smoothing,
    /// The number of an OBJ file's `g` and `usemtl` statements so far.
    pub section: u32,
}

#[derive(Default)]
pub struct RawMesh {
    /// All the faces. A zero normal stands for one that the file does not give.
    pub mesh: Mesh,
    /// The index of each vertex's position in the file. Vertices with the same index are smoothed together.
    pub points: Vec<u32>,
    /// Triangles before the first run have the default run's properties.
    pub runs: Vec<Run>,
    /// The cosine of the angle from which faces meet in a crease even within a smoothing group.
    pub cos_crease: Option<f32>,
    /// The names of an OBJ file's materials or of a PLY file's textures, and where they first appear.
    pub materials: Vec<(String, Location)>,
    /// Whether the file is known to have +z upwards, and its front towards -y.
    pub is_z_up: bool,
    /// An OBJ file's `mtllib` statements.
    pub libraries: Vec<(String, Location)>,
    /// Where an OBJ file has its first point, line or curve, which are not among the triangles.
    pub first_line: Option<Location>,
}

impl RawMesh {
    /// Puts a tetrahedron around each point of `cloud`, about as large as the gaps between the points.
    pub fn of_points(cloud: &Mesh) -> Self {
        const CORNERS: [Vec3; 4] =
            [Vec3::ONE, vec3(1.0, -1.0, -1.0), vec3(-1.0, 1.0, -1.0), vec3(-1.0, -1.0, 1.0)];
        const FACES: [[u32; 3]; 4] = [[0, 1, 2], [0, 3, 1], [0, 2, 3], [1, 3, 2]];
        let count = cloud.positions.len() as u32;
        // Scans have stray points, so the box leaves out a hundredth on each side.
        let size = Vec3::from([0, 1, 2].map(|axis| {
            let (mut values, strays) =
                (Vec::from_iter(cloud.positions.iter().map(|it| it[axis])), count as usize / 100);
            let [low, high] = [strays, count as usize - 1 - strays]
                .map(|rank| *values.select_nth_unstable_by(rank, f32::total_cmp).1);
            high - low
        }));
        let spacing = (size.dot(size.yzx()) / count as f32).sqrt().max(size.max_element() / count as f32);
        let radius = if spacing.is_normal() { 0.6 * spacing } else { 1.0 };

        let vertices: Vec<u32> = (0..4 * count).map(|vertex| vertex / 4).collect();
        let triangles = (0..count).flat_map(|point| FACES.map(|face| face.map(|corner| 4 * point + corner)));
        let mut mesh = Mesh { normals: None, ..select(cloud, &vertices, triangles.collect()) };
        mesh.positions
            .iter_mut()
            .zip(CORNERS.iter().cycle())
            .for_each(|(point, corner)| *point += radius * corner);
        Self { mesh, runs: vec![Run { smoothing: Smoothing::Flat, ..Run::default() }], ..Self::default() }
    }

    /// Starts a run at triangle `start`. It has the properties of the last run, as altered by `change`.
    pub fn start_run(&mut self, start: usize, change: impl FnOnce(&mut Run)) {
        let mut run = Run { start, ..self.runs.last().copied().unwrap_or_default() };
        change(&mut run);
        self.runs.push(run);
    }

    /// Each run that has triangles, with the index at which it ends.
    pub fn spans(&self) -> Vec<(Run, usize)> {
        let ends = self.runs.iter().map(|run| run.start).chain([self.mesh.triangles.len()]);
        [Run::default()]
            .iter()
            .chain(&self.runs)
            .copied()
            .zip(ends)
            .filter(|(run, end)| run.start < *end)
            .collect()
    }

    /// Splits the faces into one mesh, with normals, for each material.
    pub fn into_meshes(mut self) -> Vec<(Option<usize>, Mesh)> {
        let mut spans = self.spans();
        self.add_normals(&spans);
        spans.sort_by_key(|(run, _)| run.material);
        let mut renumbered = vec![u32::MAX; self.mesh.positions.len()];
        let extract = |spans: &[(Run, usize)]| {
            let mut vertices = Vec::new();
            let mut renumber = |vertex: u32| {
                let number = &mut renumbered[vertex as usize];
                if vertices.get(*number as usize) != Some(&vertex) {
                    *number = vertices.len() as u32;
                    vertices.push(vertex);
                }
                *number
            };
            let triangles = spans.iter().flat_map(|(run, end)| &self.mesh.triangles[run.start..*end]);
            let triangles = triangles.map(|triangle| triangle.map(&mut renumber)).collect();
            (spans[0].0.material, select(&self.mesh, &vertices, triangles))
        };
        spans.chunk_by(|a, b| a.0.material == b.0.material).map(extract).collect()
    }

    /// Gives each corner that lacks a normal the angle-weighted mean normal of the faces that it is smoothed with, and
    /// splits vertices whose corners differ. Flat faces keep zero normals, which select the geometric normal.
    fn add_normals(&mut self, spans: &[(Run, usize)]) {
        let mesh = &mut self.mesh;
        let is_complete = mesh.normals.as_ref().is_some_and(|normals| !normals.contains(&Vec3::ZERO));
        if is_complete || spans.iter().all(|(run, _)| run.smoothing == Smoothing::Flat) {
            return;
        }
        let smoothing =
            |corner: u32| spans[spans.partition_point(|&(_, end)| end <= corner as usize / 3)].0.smoothing;
        let mut normals = mesh.normals.take().unwrap_or_else(|| vec![Vec3::ZERO; mesh.positions.len()]);
        let mut triangles = std::mem::take(&mut mesh.triangles);
        let mut sources: Vec<u32> = (0..normals.len() as u32).collect();
        let mut is_taken = vec![false; normals.len()];

        let (mut corners, ends) = corners_by_point(triangles.as_flattened(), &self.points, &normals);
        // These describe one point at a time. A patch is a set of faces that are smoothed together, and holds its first
        // face's normal and its sum of normals. A member is a corner, with its patch and its vertex.
        let (mut patches, mut members) = (Vec::<(Vec3, Vec3)>::new(), Vec::new());
        for range in ends.windows(2) {
            let around = &mut corners[range[0] as usize..range[1] as usize];
            around.sort_by_key(|&corner| smoothing(corner));
            for group in around.chunk_by(|&a, &b| smoothing(a) == smoothing(b)) {
                let kind = smoothing(group[0]);
                let cos_crease =
                    if kind == Smoothing::UpToCreases { Some(COS_CREASE) } else { self.cos_crease };
                for &corner in group {
                    let triangle = triangles[corner as usize / 3];
                    let points =
                        triangle.map(|vertex| mesh.positions[sources[vertex as usize] as usize].into());
                    let (normal, angle) = corner_angle(points, corner as usize % 3);
                    let joins = |&(first, _): &(Vec3, Vec3)| {
                        normal == Vec3::ZERO || cos_crease.is_none_or(|cos| first.dot(normal) > cos)
                    };
                    let patch = patches.iter().position(joins).unwrap_or_else(|| {
                        patches.push((normal, Vec3::ZERO));
                        patches.len() - 1
                    });
                    patches[patch].1 += if kind == Smoothing::Flat { Vec3::ZERO } else { normal * angle };
                    members.push((patch, triangle[corner as usize % 3], corner));
                }
                members.sort_unstable();
                for alike in members.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
                    let (patch, mut vertex, _) = alike[0];
                    if std::mem::replace(&mut is_taken[vertex as usize], true) {
                        sources.push(vertex);
                        normals.push(Vec3::ZERO);
                        vertex = sources.len() as u32 - 1;
                    }
                    normals[vertex as usize] = patches[patch].1.normalize_or_zero();
                    alike.iter().for_each(|member| triangles.as_flattened_mut()[member.2 as usize] = vertex);
                }
                patches.clear();
                members.clear();
            }
        }
        *mesh = Mesh { normals: Some(normals), ..select(mesh, &sources, triangles) };
    }
}

/// The corners that have no normal, sorted by their points, and the index at which each point's corners start.
fn corners_by_point(vertices: &[u32], points: &[u32], normals: &[Vec3]) -> (Vec<u32>, Vec<u32>) {
    let lacking = || {
        let corners = (0u32..).zip(vertices).filter(|&(_, &vertex)| normals[vertex as usize] == Vec3::ZERO);
        corners.map(|(corner, &vertex)| (corner, points[vertex as usize] as usize))
    };
    let mut bounds = vec![0; points.iter().max().map_or(0, |&last| last as usize) + 3];
    lacking().for_each(|(_, point)| bounds[point + 2] += 1);
    let mut total = 0;
    for bound in &mut bounds {
        total += *bound;
        *bound = total;
    }
    let mut corners = vec![0; total as usize];
    for (corner, point) in lacking() {
        corners[bounds[point + 1] as usize] = corner;
        bounds[point + 1] += 1;
    }
    (corners, bounds)
}

/// Makes a mesh of `triangles`, whose vertices are the listed `vertices` of `mesh`.
pub fn select(mesh: &Mesh, vertices: &[u32], triangles: Vec<[u32; 3]>) -> Mesh {
    fn pick<T: Copy>(values: &[T], vertices: &[u32]) -> Vec<T> {
        vertices.iter().map(|&vertex| values[vertex as usize]).collect()
    }
    Mesh {
        positions: pick(&mesh.positions, vertices),
        normals: mesh.normals.as_ref().map(|values| pick(values, vertices)),
        uvs: mesh.uvs.as_ref().map(|values| pick(values, vertices)),
        colors: mesh.colors.as_ref().map(|values| pick(values, vertices)),
        triangles,
        ..Mesh::default()
    }
}

/// Converts sRGB values, in which `white` stands for 1, to opaque linear colours.
pub fn linear_colors(colors: Vec<Vec3>, white: f32) -> Vec<Vec4> {
    let linear =
        |color: Vec3| color.map(|value| srgb_to_linear((value / white).max(0.0)).min(1.0)).extend(1.0);
    colors.into_par_iter().map(linear).collect()
}

/// The value that stands for white among colours that are written as floats. Files use both 1 and 255.
pub fn float_white(colors: &[Vec3]) -> f32 {
    if colors.iter().any(|color| color.max_element() >= 2.0) { 255.0 } else { 1.0 }
}
