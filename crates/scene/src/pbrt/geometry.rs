//! The parameters that give a shape its geometry.

use std::f32::consts::TAU;

use glam::{Affine3A, Vec3};
use raywarp_files::Result;

use super::Builder;
use super::parameters::{Statement, Type};
use super::surfaces::Quadric;
use crate::Mesh;

impl Builder {
    /// The vertices of a mesh, and its faces of `N` corners.
    pub(super) fn vertices_and_faces<const N: usize>(
        &mut self,
        shape: &Statement,
    ) -> Result<(Mesh, Vec<[u32; N]>)> {
        shape.require("P", Type::Point3)?;
        let positions: Vec<Vec3> = shape.vectors("P", Type::Point3)?.unwrap_or_default();
        let count = positions.len();
        let mesh = Mesh {
            positions,
            normals: self.attribute(shape, "N", Type::Normal, count)?,
            uvs: self.attribute(shape, "uv", Type::Point2, count)?,
            ..Mesh::default()
        };
        if count == N && shape.find("indices", &[Type::Integer]).is_none() {
            return Ok((mesh, vec![std::array::from_fn(|corner| corner as u32)]));
        }
        let indices = shape.require("indices", Type::Integer)?;
        self.tolerate(indices.groups::<_, N>(&indices.integers), "the last face is left out");
        let faces = indices.integers.as_chunks::<N>().0;
        if let Some(bad) = faces.as_flattened().iter().find(|&&index| index < 0 || index as usize >= count) {
            return Err(indices.invalid(format!("uses vertex {bad}, but there are {count} vertices")));
        }
        Ok((mesh, faces.iter().map(|face| face.map(i32::cast_unsigned)).collect()))
    }

    /// A parameter that has a vector for each of `count` vertices.
    pub(super) fn attribute<V: From<[f32; N]>, const N: usize>(
        &mut self,
        shape: &Statement,
        name: &str,
        kind: Type,
        count: usize,
    ) -> Result<Option<Vec<V>>> {
        let Some(values) = shape.vectors(name, kind)? else { return Ok(None) };
        let misfit = |found| format!("\"{name}\" has values for {found} vertices, but there are {count}");
        let values = if values.len() == count {
            Ok(values)
        } else {
            Err(shape.location(name).invalid(misfit(values.len())))
        };
        Ok(self.tolerate(values, "it is ignored"))
    }
}

/// A quadric of radius 1 and the transform to the shape's own space, unless it has no area.
pub fn quadric(shape: &Statement) -> Result<Option<(Quadric, Affine3A)>> {
    let radius = shape.float("radius", 1.0)?;
    if radius < 0.0 {
        return Err(shape.location("radius").invalid("the radius must not be negative"));
    }
    let sweep = shape.float("phimax", 360.0)?.to_radians().clamp(0.0, TAU);
    let heights = |default: f32| {
        let (a, b) = (shape.float("zmin", -default)?, shape.float("zmax", default)?);
        Ok((a.min(b), a.max(b)))
    };
    let frame = |base: f32, height: f32| {
        Affine3A::from_translation(base * Vec3::Z) * Affine3A::from_scale(Vec3::new(radius, radius, height))
    };
    let (quadric, frame) = match shape.kind.as_str() {
        "sphere" => {
            let [bottom, top] = <[f32; 2]>::from(heights(radius)?).map(|z| (z / radius).clamp(-1.0, 1.0));
            (Quadric::Sphere { sweep, bottom, top }, frame(0.0, radius))
        }
        "disk" => {
            let hole = (shape.float("innerradius", 0.0)? / radius).clamp(0.0, 1.0);
            (Quadric::Disk { sweep, hole }, frame(shape.float("height", 0.0)?, radius))
        }
        _ => {
            let (bottom, top) = heights(1.0)?;
            (Quadric::Cylinder { sweep }, frame(bottom, top - bottom))
        }
    };
    Ok((quadric.area(frame) > 0.0).then_some((quadric, frame)))
}
