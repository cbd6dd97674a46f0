//! Mesh files as Mitsuba 0.x reads them. An OBJ file becomes a shape for each of its materials, and any mesh may
//! ask for creases.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;
use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};

use super::mtl::Library;
use crate::assets::{MeshRequest, group};
use crate::mesh::{self, Format, RawMesh, Run, Smoothing, VERTEX_COLOR};
use crate::mitsuba::Builder;
use crate::mitsuba::object::{Class, Object, Property};
use crate::stage::Recentring;
use crate::{Geometry, MaterialId, Mesh, MeshId, Shape};

/// A shape's request for a mesh file.
pub struct MeshFile<'a> {
    object: &'a Object,
    /// The index of the shape. It takes the file's first part, and the other parts become copies of it.
    shape: usize,
    key: MeshKey,
    /// The bsdfs that replace materials of the file, each with the property that names the material.
    replacements: Vec<(&'a Property, MaterialId)>,
    reads_library: bool,
}

/// Everything that decides which meshes a file gives.
#[derive(Clone, PartialEq, Eq, Hash)]
struct MeshKey {
    path: PathBuf,
    format: Format,
    /// The index of the mesh in a `.serialized` file.
    part: u32,
    /// The only section of an OBJ file that is wanted, among those that have faces.
    section: Option<usize>,
    /// Whether all of an OBJ file is one section, with the last material.
    is_collapsed: bool,
    splits_materials: bool,
    flip_v: bool,
    flat: bool,
    /// The bits of the cosine of `maxSmoothAngle`.
    cos_crease: Option<u32>,
    has_linear_colors: bool,
}

/// The meshes that a [`MeshKey`] decodes to.
struct Parts {
    /// Each mesh, with the name of its material.
    meshes: Vec<(Option<String>, Mesh)>,
    keeps_normals: bool,
    library: Option<(String, Location)>,
}

impl<'a> Builder<'a> {
    /// Requests the file of the shape that is being read.
    pub(in crate::mitsuba) fn legacy_mesh(&mut self, object: &'a Object, request: MeshRequest) -> Result<()> {
        let MeshRequest { shape, path, format, part, flip_v, flat, .. } = request;
        let is_obj = format == Format::Obj;
        let (mut replacements, mut has_one_material) = (Vec::new(), !is_obj);
        for (property, bsdf) in self.named_children(object, Class::Bsdf).into_iter().filter(|_| is_obj) {
            if property.name.is_empty() {
                (replacements, has_one_material) = (Vec::new(), true);
            } else {
                replacements.push((property, self.material(bsdf)?));
            }
        }
        let reads_library = is_obj && object.get_or("load_materials", true)? && !has_one_material;
        let angle: Option<f32> = object.get("max_smooth_angle")?;
        let key = MeshKey {
            path,
            format,
            part,
            section: if is_obj { object.get_or::<i64>("shape_index", -1)?.try_into().ok() } else { None },
            is_collapsed: is_obj && object.get_or("collapse", false)?,
            splits_materials: reads_library || !replacements.is_empty(),
            flip_v,
            flat: flat || angle.is_some_and(|angle| angle <= 0.0),
            cos_crease: angle.map(|angle| angle.to_radians().cos().to_bits()),
            has_linear_colors: format == Format::Ply && !object.get_or("srgb", true)?,
        };
        self.legacy_meshes.push(MeshFile { object, shape, key, replacements, reads_library });
        Ok(())
    }

    /// Decodes the files in parallel, and gives their shapes meshes and materials.
    pub(in crate::mitsuba) fn load_legacy_meshes(&mut self) -> Result<()> {
        let requests = std::mem::take(&mut self.legacy_meshes);
        let alike = group(&requests, |request| &request.key);
        let (recipes, attributes) =
            (Vec::from_iter(alike.iter().map(|it| &it[0].key)), &self.assets.attributes);
        let decoded: Vec<_> = recipes.par_iter().with_max_len(1).map(|it| it.decode(attributes)).collect();
        let mut libraries = HashMap::new();
        for (requests, parts) in alike.iter().zip(decoded) {
            let Parts { meshes, keeps_normals, library } =
                parts.map_err(|error| error.named_at(requests[0].object.location("filename")))?;
            if meshes.iter().all(|(_, mesh)| mesh.triangles.is_empty()) {
                self.scene.notices.push(format!("{}: the mesh has no faces", requests[0].key.path.display()));
            }
            let meshes =
                Vec::from_iter(meshes.into_iter().map(|(name, mesh)| (name, self.scene.add_mesh(mesh))));
            for request in requests {
                let mut none = Library::default();
                let library = match library.as_ref().filter(|_| request.reads_library) {
                    Some((name, at)) => self.library(name, at, &mut libraries)?,
                    None => &mut none,
                };
                self.add_parts(request, &meshes, keeps_normals, library)?;
            }
        }
        Ok(())
    }

    fn add_parts(
        &mut self,
        request: &MeshFile<'a>,
        meshes: &[(Option<String>, MeshId)],
        keeps_normals: bool,
        library: &mut Library,
    ) -> Result<()> {
        let mut whole = self.scene.shapes[request.shape];
        // The winding is that of the transformed vertices, which only the reader of `.serialized` files corrects.
        let is_mirrored = whole.to_world.matrix3.determinant() < 0.0;
        whole.flip_normals ^= is_mirrored && !keeps_normals && request.key.format != Format::Serialized;
        let mut replacements: HashMap<_, _> =
            request.replacements.iter().map(|it| (&it.0.spelling, it.1)).collect();
        for (index, (name, mesh)) in meshes.iter().enumerate() {
            let material = match name.as_ref().map(|name| (name, replacements.remove(name))) {
                Some((name, None)) => self.library_material(library, name)?,
                other => other.and_then(|(_, replacement)| replacement),
            };
            let part = Shape {
                geometry: Geometry::Mesh(*mesh),
                material: material.unwrap_or(whole.material),
                ..whole
            };
            if index == 0 {
                self.scene.shapes[request.shape] = part;
            } else {
                self.scene.shapes.push(part);
                self.shape_objects.push(request.object);
            }
        }
        for (property, _) in
            request.replacements.iter().filter(|it| replacements.contains_key(&it.0.spelling))
        {
            let name = quoted(&property.spelling);
            self.notice(
                &property.at,
                &format!("no face has the material {name}, so the bsdf of that name is not used"),
            );
        }
        Ok(())
    }
}

impl MeshKey {
    fn decode(&self, attributes: &[String]) -> Result<Parts> {
        let file = Location::file(&self.path);
        let bytes = files::read_unpacked(&file)?;
        let mut raw = match self.format {
            Format::Serialized => RawMesh {
                mesh: mesh::decode(self.format, &bytes, self.part, attributes, &file)?,
                ..RawMesh::default()
            },
            _ => mesh::decode_raw(self.format, &bytes, Recentring::NONE, &file)?,
        };
        drop(bytes);
        self.adjust_vertices(&mut raw.mesh, attributes.iter().any(|name| name == VERTEX_COLOR));
        let (keeps_normals, library) = (raw.mesh.normals.is_some(), raw.libraries.pop());
        let is_smoothed = !keeps_normals && !self.flat;
        if !is_smoothed && !self.splits_materials && self.section.is_none() {
            return Ok(Parts { meshes: vec![(None, raw.mesh)], keeps_normals, library });
        }

        raw.runs = self.runs(&raw, is_smoothed);
        raw.cos_crease = self.cos_crease.map(f32::from_bits);
        if is_smoothed {
            raw.points = points(&raw.mesh, self.format == Format::Obj || self.cos_crease.is_some());
        }
        let names = std::mem::take(&mut raw.materials);
        let wanted = raw.into_meshes().into_iter().filter(|part| part.0 != Some(UNWANTED));
        let mut meshes =
            Vec::from_iter(wanted.map(|(material, mesh)| (material.map(|it| names[it].0.clone()), mesh)));
        if meshes.is_empty() {
            meshes.push((None, Mesh::default()));
        }
        Ok(Parts { meshes, keeps_normals, library })
    }

    fn adjust_vertices(&self, mesh: &mut Mesh, keeps_colors: bool) {
        if self.flat || self.cos_crease.is_some() {
            mesh.normals = None;
        }
        if self.flip_v {
            mesh.uvs.iter_mut().flatten().for_each(|uv| uv.y = 1.0 - uv.y);
        }
        if !keeps_colors || self.format == Format::Obj {
            mesh.colors = None;
        }
        // The decoder took the colours for sRGB, which this undoes.
        for color in mesh.colors.iter_mut().flatten().filter(|_| self.has_linear_colors) {
            *color = color.map(|value| f32::from(raywarp_color::to_srgb8(value)) / 255.0);
        }
    }

    /// The runs of `raw` as Mitsuba 0.x sees them. It ignores smoothing groups, and smooths each section separately.
    fn runs(&self, raw: &RawMesh, is_smoothed: bool) -> Vec<Run> {
        let (spans, last_material) = (raw.spans(), raw.runs.last().and_then(|run| run.material));
        let sections = spans.chunk_by(|a, b| self.is_collapsed || a.0.section == b.0.section);
        let run = |(number, spans): (usize, &[(Run, usize)])| Run {
            material: match spans[0].0.material {
                _ if self.section.is_some_and(|wanted| wanted != number) => Some(UNWANTED),
                _ if !self.splits_materials => None,
                _ if self.is_collapsed => last_material,
                own => own,
            },
            smoothing: if is_smoothed { Smoothing::Group(number as u32) } else { Smoothing::Flat },
            ..spans[0].0
        };
        sections.enumerate().map(run).collect()
    }
}

/// The material index that marks the faces which are left out.
const UNWANTED: usize = usize::MAX;

/// For each vertex, the vertex that it is smoothed with. If the mesh `is_welded`, that is the first with the same
/// position and texture coordinates. Otherwise it is the vertex itself.
fn points(mesh: &Mesh, is_welded: bool) -> Vec<u32> {
    let mut first = HashMap::new();
    let point = |vertex: u32| {
        let uv = mesh.uvs.as_ref().map(|uvs| uvs[vertex as usize]).unwrap_or_default();
        let [x, y, z] = mesh.positions[vertex as usize].to_array();
        // Adding zero makes -0 and 0 one value.
        *first.entry([x, y, z, uv.x, uv.y].map(|value| (value + 0.0).to_bits())).or_insert(vertex)
    };
    let vertices = 0..mesh.positions.len() as u32;
    if is_welded { vertices.map(point).collect() } else { vertices.collect() }
}
