//! Turns a primitive into a mesh, in the pose that its morph weights and its skin give it.

use std::sync::Arc;

use glam::{Mat2, Mat3, Mat4, Vec2, Vec3, Vec4, Vec4Swizzles};
use raywarp_files::Result;

use super::Reader;
use super::accessor::Accessor;
use super::document::Item;
use super::json::{Attributes, Int, Primitive};
use crate::{Mesh, mesh};

pub const TRIANGLES: Int = Int(4);
const STRIP: Int = Int(5);
pub const FAN: Int = Int(6);

/// Everything that a mesh depends on. Primitives that differ only in their materials often have equal keys, and share a
/// mesh.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct MeshKey<'a> {
    mode: Int,
    indices: Option<Int>,
    attributes: &'a Attributes,
    /// Each morph target whose weight is not 0, with the bits of that weight.
    targets: Vec<(&'a Attributes, u32)>,
    skin: Option<Int>,
    required: RequiredAttributes,
}

/// The attributes that a material reads.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct RequiredAttributes {
    /// The file's number for each of the mesh's sets of texture coordinates.
    pub uv_sets: Vec<Int>,
    /// The tangent space, if the material has a normal map or anisotropy.
    pub tangents: Option<TangentSpace>,
}

/// The texture coordinates from which tangents are computed if the file has none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TangentSpace {
    uv_set: u32,
    /// The bits of the matrix that rotates and scales those coordinates.
    to_image: [u32; 4],
}

impl TangentSpace {
    pub fn new(uv_set: u32, to_image: Mat2) -> Self {
        Self { uv_set, to_image: to_image.to_cols_array().map(f32::to_bits) }
    }
}

impl<'a> MeshKey<'a> {
    pub fn new(
        primitive: &'a Primitive,
        weights: &[f32],
        skin: Option<Int>,
        required: RequiredAttributes,
    ) -> Self {
        let weighted = primitive.targets.iter().zip(weights).filter(|(_, weight)| **weight != 0.0);
        let targets = weighted.map(|(target, weight)| (target, weight.to_bits())).collect();
        Self {
            mode: primitive.mode,
            indices: primitive.indices,
            attributes: &primitive.attributes,
            targets,
            skin,
            required,
        }
    }
}

/// An attribute, and the weighted displacements of the morph targets.
struct Attribute<'a> {
    base: Accessor<'a>,
    displacements: Vec<(Accessor<'a>, f32)>,
}

impl Attribute<'_> {
    fn read<T>(&self, vertices: &[u32], convert: impl Fn(Vec4) -> T) -> Vec<T> {
        let value = |&vertex: &u32| {
            let displace =
                |sum: Vec4, (by, weight): &(Accessor, f32)| sum + by.displacement(vertex as usize) * weight;
            convert(self.displacements.iter().fold(self.base.vector(vertex as usize), displace))
        };
        vertices.iter().map(value).collect()
    }
}

/// A [`MeshKey`] whose accessors have been checked and budgeted, so that it can be decoded on any thread.
pub struct Plan<'a> {
    part: Item<'a>,
    mode: Int,
    indices: Option<Accessor<'a>>,
    positions: Attribute<'a>,
    normals: Option<Attribute<'a>>,
    tangents: Option<Attribute<'a>>,
    /// The tangent space, if the material needs tangents that the file lacks.
    tangent_space: Option<TangentSpace>,
    colors: Option<Attribute<'a>>,
    uv_sets: Vec<Option<Attribute<'a>>>,
    /// Sets of four joints and their weights.
    influences: Vec<[Attribute<'a>; 2]>,
    joints: Arc<[Mat4]>,
}

impl<'a> Reader<'a> {
    /// Plans the decoding of a mesh. `joints` holds the matrices of its skin.
    pub(super) fn plan(&self, key: &MeshKey, joints: Arc<[Mat4]>, part: Item<'a>) -> Result<Plan<'a>> {
        let no_positions = || part.invalid("it has no POSITION");
        let position = key.attributes.get("POSITION").ok_or_else(no_positions)?;
        let vertices = part.follow("accessors", &self.root.accessors, *position)?.0.count.0;
        let indices = key.indices.map(|indices| self.accessor(indices, &["SCALAR"], part)).transpose()?;
        if indices.as_ref().is_some_and(|indices| !indices.holds_indices()) {
            return Err(part.invalid("its indices must be unsigned integers"));
        }
        let corners = indices.as_ref().map_or(vertices, |indices| indices.count);
        self.budget.spend(corners, if key.mode == TRIANGLES { 8 } else { 16 }, part)?;

        let attribute = |name: &str, shapes: &[&str]| -> Result<Option<Attribute<'a>>> {
            let open = |index: Int| match self.accessor(index, shapes, part)? {
                short if short.count < vertices => {
                    Err(part.invalid(format!("it has {} of {name} for {vertices} vertices", short.count)))
                }
                accessor => self.budget.spend(corners.min(vertices) + 8, 16, part).map(|()| accessor),
            };
            let Some(&base) = key.attributes.get(name) else { return Ok(None) };
            let targets = key.targets.iter().filter_map(|(target, bits)| Some((*target.get(name)?, *bits)));
            let displacements = targets.map(|(index, bits)| Ok((open(index)?, f32::from_bits(bits))));
            Ok(Some(Attribute { base: open(base)?, displacements: displacements.collect::<Result<_>>()? }))
        };
        let positions = attribute("POSITION", &["VEC3"])?.ok_or_else(no_positions)?;
        let normals = attribute("NORMAL", &["VEC3"])?;
        // The specification says to ignore tangents that come without normals.
        let has_frame = key.required.tangents.is_some() && normals.is_some();
        let tangents = if has_frame { attribute("TANGENT", &["VEC4", "VEC3"])? } else { None };
        let tangent_space = key.required.tangents.filter(|_| tangents.is_none());
        if tangent_space.is_some() {
            self.budget.spend(corners, 16, part)?;
        }
        let uv_sets =
            key.required.uv_sets.iter().map(|Int(set)| attribute(&format!("TEXCOORD_{set}"), &["VEC2"]));
        let mut influences = Vec::new();
        while key.skin.is_some()
            && let Some(joints) = attribute(&format!("JOINTS_{}", influences.len()), &["VEC4"])?
            && let Some(weights) = attribute(&format!("WEIGHTS_{}", influences.len()), &["VEC4"])?
        {
            influences.push([joints, weights]);
        }
        Ok(Plan {
            part,
            mode: key.mode,
            indices,
            positions,
            normals,
            tangents,
            tangent_space,
            colors: attribute("COLOR_0", &["VEC3", "VEC4"])?,
            uv_sets: uv_sets.collect::<Result<_>>()?,
            influences,
            joints,
        })
    }
}

impl Plan<'_> {
    /// The number of indices, which is at least the number of triangles.
    pub fn corners(&self) -> usize {
        self.indices.as_ref().unwrap_or(&self.positions.base).count
    }

    pub fn decode(&self) -> Result<Mesh> {
        let count = self.positions.base.count as u32;
        let mut corners = self.indices.as_ref().map_or_else(|| (0..count).collect(), Accessor::indices);
        if let Some(stray) = corners.iter().find(|&&vertex| vertex >= count) {
            return Err(self.part.invalid(format!("it uses vertex {stray}, but has {count} vertices")));
        }
        // Many primitives may each use a small part of one long array, so only the vertices in use are read.
        let vertices =
            if corners.len() < count as usize { compact(&mut corners) } else { (0..count).collect() };

        // Exporters write NaN for the normals and tangents of triangles that have no area.
        let finite = |value: Vec4| if value.is_finite() { value } else { Vec4::ZERO };
        let mut uv_sets = self.uv_sets.iter().map(|set| match set {
            Some(set) => set.read(&vertices, |uv| finite(uv).xy()),
            None => vec![Vec2::ZERO; vertices.len()],
        });
        let mut mesh = Mesh {
            positions: self.positions.read(&vertices, Vec4::truncate),
            normals: self.normals.as_ref().map(|it| it.read(&vertices, |normal| finite(normal).xyz())),
            tangents: self.tangents.as_ref().map(|it| it.read(&vertices, finite)),
            colors: self
                .colors
                .as_ref()
                .map(|it| it.read(&vertices, |color| finite(color).clamp(Vec4::ZERO, Vec4::ONE))),
            uvs: uv_sets.next(),
            extra_uvs: uv_sets.collect(),
            attributes: Default::default(),
            triangles: match self.mode {
                STRIP => mesh::strip(&corners).collect(),
                FAN => mesh::fan(&corners).collect(),
                _ => corners.as_chunks().0.to_vec(),
            },
        };
        if !self.influences.is_empty() {
            self.skin(&mut mesh, &vertices)?;
        }
        mesh.check().map_err(|problem| self.part.invalid(problem))?;
        if let Some(TangentSpace { uv_set, to_image }) = self.tangent_space {
            mesh::add_tangents(&mut mesh, uv_set, Mat2::from_cols_array(&to_image.map(f32::from_bits)));
        }
        Ok(mesh)
    }

    /// Moves the mesh to world space by linear blend skinning.
    fn skin(&self, mesh: &mut Mesh, vertices: &[u32]) -> Result<()> {
        let mut mirrored = 0;
        for (index, &vertex) in vertices.iter().enumerate() {
            let (mut blend, mut total) = (Mat4::ZERO, 0.0);
            for influence in &self.influences {
                let [joints, weights] =
                    influence.each_ref().map(|it| it.base.vector(vertex as usize).to_array());
                for (joint, weight) in joints.into_iter().zip(weights).filter(|&(_, weight)| weight > 0.0) {
                    let missing = || format!("it uses joint {joint}, but its skin has {}", self.joints.len());
                    blend += *self.joints.get(joint as usize).ok_or_else(|| self.part.invalid(missing()))?
                        * weight;
                    total += weight;
                }
            }
            let blend = if total > 0.0 { blend / total } else { Mat4::IDENTITY };
            let linear = Mat3::from_mat4(blend);
            let sign = linear.determinant().signum();
            mirrored += usize::from(sign < 0.0);
            mesh.positions[index] = linear * mesh.positions[index] + blend.w_axis.xyz();
            if let Some(normals) = &mut mesh.normals {
                let normal: Vec3 = linear.inverse().transpose() * normals[index];
                normals[index] = normal.normalize_or_zero();
            }
            if let Some(tangents) = &mut mesh.tangents {
                tangents[index] =
                    (linear * tangents[index].xyz()).normalize_or_zero().extend(sign * tangents[index].w);
            }
        }
        if 2 * mirrored > vertices.len() {
            mesh.triangles.iter_mut().for_each(|triangle| triangle.swap(1, 2));
        }
        Ok(())
    }
}

/// Returns the vertices that `corners` use, and turns the corners into indices into that list.
fn compact(corners: &mut [u32]) -> Vec<u32> {
    let mut used = corners.to_vec();
    used.sort_unstable();
    used.dedup();
    corners.iter_mut().for_each(|corner| *corner = used.partition_point(|vertex| vertex < corner) as u32);
    used
}
