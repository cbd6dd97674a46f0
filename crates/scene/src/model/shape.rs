//! Surfaces and their geometry.

use std::collections::BTreeMap;

use glam::{Affine3A, Vec2, Vec3, Vec4};

use super::{Boundary, GroupId, MaterialId, MeshId, Solid, TextureId};

/// A surface placed in the world.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Shape {
    /// The surface in its own space.
    pub geometry: Geometry,
    /// Object space to world space. Normals go through its inverse transpose.
    pub to_world: Affine3A,
    /// How the surface scatters light.
    pub material: MaterialId,
    /// The radiance that leaves the side to which the shading normal points, equally in all directions.
    pub emission: Option<TextureId>,
    /// Whether the other side emits as well.
    pub emits_both_sides: bool,
    /// Whether the emission only lights other things, as a point light does, and is seen neither directly nor
    /// in mirrors.
    pub hides_emission: bool,
    /// Whether camera rays pass through the side behind the geometric normal. All other rays meet both sides.
    pub hides_back: bool,
    /// The media on the surface's two sides. Without this a ray stays in the medium that it is in.
    pub boundary: Option<Boundary>,
    /// The solid that the surface encloses, for formats that cannot name the medium outside.
    pub solid: Option<Solid>,
    /// Whether the geometric and shading normals are both reversed.
    pub flip_normals: bool,
    /// The group that the shape belongs to. A shape of a group appears only in that group's
    /// [instances](super::Instance), and its `to_world` leads to the group's space. It cannot emit: see
    /// [`Scene::place_grouped_emitters`](super::Scene::place_grouped_emitters).
    pub group: Option<GroupId>,
}

impl Shape {
    /// A shape that does not emit.
    pub fn new(geometry: Geometry, to_world: Affine3A, material: MaterialId) -> Self {
        Self {
            geometry,
            to_world,
            material,
            emission: None,
            emits_both_sides: false,
            hides_emission: false,
            hides_back: false,
            boundary: None,
            solid: None,
            flip_normals: false,
            group: None,
        }
    }

    /// Whether a triangle's geometric normal is opposite to `(b - a) × (c - a)` of its *world-space*
    /// corners, through a mirroring `to_world` or through `flip_normals`.
    pub fn reverses_winding(&self) -> bool {
        (self.to_world.matrix3.determinant() < 0.0) != self.flip_normals
    }
}

/// A surface in object space. φ is the angle from +x towards +y, in `[0, 2π)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Geometry {
    /// Triangles.
    Mesh(MeshId),
    /// The unit sphere, facing outwards, with uv = (φ / 2π, θ / π) for the angle θ from +z.
    /// Its `to_world` scales all axes alike.
    Sphere,
    /// The unit disk in the plane z = 0, facing +z, with uv = (radius, φ / 2π).
    Disk,
    /// The open tube of radius 1 from z = 0 to z = 1, facing outwards, with uv = (φ / 2π, z).
    /// Its `to_world` keeps the axes perpendicular and scales x and y alike.
    Cylinder,
}

impl Geometry {
    /// The facts about an analytic shape, or `None` for a mesh.
    pub fn analytic(self) -> Option<Analytic> {
        let (name, roundness, heights) = match self {
            Self::Mesh(_) => return None,
            Self::Sphere => ("sphere", Roundness::AllAxes, [-1.0, 1.0]),
            Self::Disk => ("disk", Roundness::Any, [0.0, 0.0]),
            Self::Cylinder => ("cylinder", Roundness::AboutZ, [0.0, 1.0]),
        };
        Some(Analytic {
            name,
            roundness,
            bounds: [Vec3::NEG_ONE.with_z(heights[0]), Vec3::ONE.with_z(heights[1])],
        })
    }
}

/// The facts about a [`Geometry`] that is not made of triangles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Analytic {
    /// The shape's name in messages.
    pub name: &'static str,
    /// The transforms that the shape allows.
    pub roundness: Roundness,
    /// The least and the greatest corner of its bounding box, in object space.
    pub bounds: [Vec3; 2],
}

/// What an analytic shape requires of its [`Shape::to_world`]. An [instance](super::Instance) may stretch any shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roundness {
    /// Any invertible transform will do.
    Any,
    /// The transform must keep the axes perpendicular, and scale x and y alike.
    AboutZ,
    /// The transform must keep the axes perpendicular, and scale all of them alike.
    AllAxes,
}

/// Indexed triangles. Some may have no area.
///
/// The geometric normal of triangle `[a, b, c]` is `(b - a) × (c - a)` in object space, so a mirrored
/// solid still faces outwards. See [`Shape::reverses_winding`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    /// The vertices, in object space.
    pub positions: Vec<Vec3>,
    /// A shading normal for each vertex: finite, but of any length, zero included. Without them
    /// the geometric normal shades.
    pub normals: Option<Vec<Vec3>>,
    /// Texture coordinates for each vertex. Without them a triangle's corners have (0, 0), (1, 0) and (0, 1).
    pub uvs: Option<Vec<Vec2>>,
    /// Further sets of texture coordinates for each vertex, numbered from 1. In place of a set that it
    /// lacks, a mesh has its first.
    pub extra_uvs: Vec<Vec<Vec2>>,
    /// A linear RGB colour and an opacity for each vertex. Without them the mesh is white and opaque.
    pub colors: Option<Vec<Vec4>>,
    /// A tangent for each vertex, which normal maps and anisotropy follow in place of ∂p/∂u. As in glTF, the
    /// bitangent is `w * normal × xyz` in object space.
    pub tangents: Option<Vec<Vec4>>,
    /// Further values for [`Texture::Attribute`](super::Texture::Attribute) to read, each under a number of the
    /// reader's choice.
    pub attributes: BTreeMap<u32, Attribute>,
    /// The vertex indices of each triangle.
    pub triangles: Vec<[u32; 3]>,
}

/// Finite values over a [`Mesh`]. A scalar has three equal channels.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    /// Whether there is a value for each triangle. Otherwise there is one for each vertex, and they are interpolated.
    pub is_by_face: bool,
    /// The values.
    pub values: Vec<Vec3>,
}

impl Mesh {
    /// The most sets in [`Self::extra_uvs`].
    pub const MAX_EXTRA_UVS: usize = 3;

    /// The square `[-1, 1]²` in the plane z = 0, facing +z, with uv (0, 0) at (-1, -1).
    pub fn rectangle() -> Self {
        let uvs = vec![Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE];
        Self {
            positions: uvs.iter().map(|uv| (2.0 * uv - 1.0).extend(0.0)).collect(),
            uvs: Some(uvs),
            triangles: vec![[1, 2, 0], [1, 3, 2]],
            ..Self::default()
        }
    }

    /// The cube `[-1, 1]³`, facing outwards, with all of `[0, 1]²` on each side as Mitsuba lays it out.
    pub fn cube() -> Self {
        // These are the directions in which u and v grow on each side.
        const SIDES: [(Vec3, Vec3); 6] = [
            (Vec3::Z, Vec3::X),
            (Vec3::NEG_X, Vec3::NEG_Z),
            (Vec3::Y, Vec3::NEG_Z),
            (Vec3::Y, Vec3::X),
            (Vec3::Y, Vec3::Z),
            (Vec3::NEG_Y, Vec3::X),
        ];
        const CORNERS: [Vec2; 4] = [Vec2::Y, Vec2::ONE, Vec2::X, Vec2::ZERO];
        let side = |(u, v): (Vec3, Vec3)| {
            CORNERS.map(|uv| v.cross(u) + (2.0 * uv.x - 1.0) * u + (2.0 * uv.y - 1.0) * v)
        };
        Self {
            positions: SIDES.into_iter().flat_map(side).collect(),
            uvs: Some(CORNERS.repeat(SIDES.len())),
            triangles: (0..24).step_by(4).flat_map(|i| [[i, i + 1, i + 2], [i + 3, i, i + 2]]).collect(),
            ..Self::default()
        }
    }
}
