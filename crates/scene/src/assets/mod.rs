//! Loads the meshes and images of a scene, in parallel and each file once.
//!
//! A reader only records its requests here. It thus finishes the scene's text, and reports any fault in it, before a
//! large file is opened.

mod finder;
mod images;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::PathBuf;

use glam::Mat3A;
use rayon::prelude::*;
use raywarp_files as files;
use raywarp_files::{Location, Result};

pub use self::finder::Finder;
pub use self::images::Images;
use crate::{Encoding, Geometry, ImageId, Mesh, Scene, mesh};

/// A request for a shape's mesh from a file.
pub struct MeshRequest {
    /// The index of the shape.
    pub shape: usize,
    pub path: PathBuf,
    pub format: mesh::Format,
    /// The index of the mesh, in a file that holds several.
    pub part: u32,
    /// Whether v becomes `1 - v`.
    pub flip_v: bool,
    /// Whether the mesh is flat shaded, even if the file has vertex normals.
    pub flat: bool,
    /// Whether a mesh that is not `flat` gets vertex normals if its file has none.
    pub smooth: bool,
    /// Whether a mirroring transform turns the mesh inside out. It never does so to a mesh that keeps its file's
    /// normals.
    pub mirror_inverts: bool,
    pub named_at: Location,
}

/// The files that a scene needs.
#[derive(Default)]
pub struct Assets {
    meshes: Vec<MeshRequest>,
    pub images: Images<'static>,
    /// Mitsuba's names of the attributes that meshes keep. An attribute's number is its position here.
    pub attributes: Vec<String>,
}

impl Assets {
    /// Requests a mesh, which [`Self::load`] will make the geometry of its shape.
    pub fn mesh(&mut self, request: MeshRequest) {
        self.meshes.push(request);
    }

    /// Requests an image, and returns the id that it will have.
    pub fn image(&mut self, path: PathBuf, encoding: Encoding, named_at: &Location) -> ImageId {
        self.images.file(path, encoding, named_at)
    }

    /// Loads everything into `scene`, which has no images yet. Of several faults, the same one is
    /// reported on every run.
    pub fn load(self, scene: &mut Scene) -> Result<()> {
        let mesh_files = group(&self.meshes, |request| (&request.path, request.format));
        // Files differ greatly in size, so each is a task of its own.
        let (images, meshes): (_, Vec<_>) = rayon::join(
            || self.images.load(0),
            || {
                mesh_files
                    .par_iter()
                    .with_max_len(1)
                    .map(|requests| load_mesh_file(requests, &self.attributes, scene))
                    .collect()
            },
        );
        images?.add_to(scene);
        for file in meshes {
            for Variant { mesh, shading, requests } in file? {
                if mesh.triangles.is_empty() {
                    scene.notices.push(format!("{}: the mesh has no faces", requests[0].path.display()));
                }
                let id = scene.add_mesh(mesh);
                for request in requests {
                    let shape = &mut scene.shapes[request.shape];
                    shape.geometry = Geometry::Mesh(id);
                    let mirrored = shape.to_world.matrix3.determinant() < 0.0;
                    shape.flip_normals ^= mirrored && request.mirror_inverts && shading != Shading::FromFile;
                }
            }
        }
        Ok(())
    }
}

/// A finished mesh and the requests that it meets.
struct Variant<'a> {
    mesh: Mesh,
    shading: Shading,
    requests: Vec<&'a MeshRequest>,
}

/// Loads the meshes for `requests`, which all name the same file.
fn load_mesh_file<'a>(
    requests: &[&'a MeshRequest],
    attributes: &[String],
    scene: &Scene,
) -> Result<Vec<Variant<'a>>> {
    let file = Location::file(&requests[0].path);
    let bytes = files::read_unpacked(&file).map_err(|error| error.named_at(&requests[0].named_at))?;
    let load_part = |requests: Vec<&'a MeshRequest>| {
        let MeshRequest { format, part, ref named_at, .. } = *requests[0];
        let decoded = mesh::decode(format, &bytes, part, attributes, &file)
            .map_err(|error| error.named_at(named_at))?;
        Ok(variants(decoded, requests, scene))
    };
    let parts = group(requests.iter().copied(), |request| request.part);
    let parts: Vec<Result<Vec<Variant>>> = parts.into_par_iter().map(load_part).collect();
    Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Where a mesh's shading normals come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shading {
    Flat,
    FromFile,
    /// They are computed from the faces, under the linear transform that has these bits.
    Smooth([u32; 9]),
}

/// Makes one mesh for each distinct way in which shapes use `decoded`.
fn variants<'a>(decoded: Mesh, requests: Vec<&'a MeshRequest>, scene: &Scene) -> Vec<Variant<'a>> {
    let has_normals = decoded.normals.is_some();
    let shading = |request: &MeshRequest| match request.flat {
        true => Shading::Flat,
        false if has_normals => Shading::FromFile,
        false if !request.smooth => Shading::Flat,
        false => Shading::Smooth(
            stretch(scene.shapes[request.shape].to_world.matrix3).to_cols_array().map(f32::to_bits),
        ),
    };
    let finish = |(mut mesh, requests): (Mesh, Vec<&'a MeshRequest>)| {
        let shading = shading(requests[0]);
        match shading {
            Shading::Flat => mesh.normals = None,
            Shading::FromFile => {}
            Shading::Smooth(bits) => {
                let stretch = Mat3A::from_cols_array(&bits.map(f32::from_bits));
                mesh.normals = Some(mesh::smooth_normals(&mesh, stretch));
            }
        }
        if requests[0].flip_v {
            mesh.uvs.iter_mut().flatten().for_each(|uv| uv.y = 1.0 - uv.y);
        }
        Variant { mesh, shading, requests }
    };
    let uses = group(requests, |request| (request.flip_v, shading(request)));
    std::iter::repeat_n(decoded, uses.len()).zip(uses).map(finish).collect()
}

/// Returns the identity if `linear` preserves angles, so that rotated and scaled copies share a mesh, and otherwise
/// `linear`.
fn stretch(linear: Mat3A) -> Mat3A {
    let metric = linear.transpose() * linear;
    let keeps_angles = (metric * metric.x_axis.x.recip()).abs_diff_eq(Mat3A::IDENTITY, 1e-4);
    if keeps_angles { Mat3A::IDENTITY } else { linear }
}

/// Gathers the items with equal keys, in the order of their first appearance.
pub fn group<T: Copy, K: Eq + Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(T) -> K) -> Vec<Vec<T>> {
    let (mut groups, mut indices) = (Vec::<Vec<T>>::new(), HashMap::new());
    for item in items {
        let index = *indices.entry(key(item)).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(item);
    }
    groups
}
