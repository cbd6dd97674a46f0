//! Turns a scene's shapes into world-space primitives.

use glam::{Mat3A, Vec2, Vec3, Vec3A};
use rayon::prelude::*;
use raywarp_scene::{Geometry, Mesh, Scene, Shape};

use super::{BuildError, GRAIN, MAX_COORDINATE, MAX_PRIMITIVES, allocate};
use crate::kernels::geometry::primitive::{Attributes, Features, Primitive};

/// Every primitive of a scene, in the order of its shapes and their faces.
pub struct Flattened {
    pub primitives: Vec<Primitive>,
    pub attributes: Vec<Attributes>,
    pub features: Features,
}

pub fn flatten(scene: &Scene) -> Result<Flattened, BuildError> {
    let mesh_of = |shape: &Shape| match shape.geometry {
        Geometry::Mesh(id) => Some(&scene[id]),
        _ => None,
    };
    let counts = |shape: &Shape| match mesh_of(shape) {
        Some(mesh) if mesh.normals.is_some() || mesh.uvs.is_some() => [mesh.triangles.len(); 2],
        Some(mesh) => [mesh.triangles.len(), 0],
        None => [1, 0],
    };
    let [count, attribute_count] = [0, 1].map(|i| scene.shapes.iter().map(|shape| counts(shape)[i]).sum());
    if scene.shapes.len().max(count) > MAX_PRIMITIVES {
        return Err(BuildError::TooManyPrimitives { count: scene.shapes.len().max(count) });
    }
    let (mut primitives, mut attributes) = (allocate(count)?, allocate(attribute_count)?);

    let (mut free_primitives, mut free_attributes) = (&mut primitives[..], &mut attributes[..]);
    let mut jobs = Vec::with_capacity(scene.shapes.len());
    for shape in &scene.shapes {
        let first_attribute = (attribute_count - free_attributes.len()) as u32;
        let [own, own_attributes] = counts(shape);
        let primitives = free_primitives.split_off_mut(..own).unwrap_or_default();
        let attributes = free_attributes.split_off_mut(..own_attributes).unwrap_or_default();
        jobs.push((shape, primitives, attributes, first_attribute));
    }
    jobs.into_par_iter().with_max_len(1).enumerate().for_each(|(index, job)| {
        let (shape, primitives, attributes, first_attribute) = job;
        let is_flipped = if mesh_of(shape).is_some() { shape.reverses_winding() } else { shape.flip_normals };
        let tag = index as u32 | if is_flipped { Primitive::FLIPPED } else { 0 };
        match mesh_of(shape) {
            Some(mesh) => {
                place_triangles(
                    shape,
                    mesh,
                    tag,
                    (!attributes.is_empty()).then_some(first_attribute),
                    primitives,
                );
                place_attributes(shape, mesh, attributes);
            }
            None => primitives[0] = analytic(shape, tag),
        }
    });

    let in_range = |point: &Vec3| point.abs().cmple(Vec3::splat(MAX_COORDINATE)).all();
    if let Some(stray) = primitives.par_iter().find_first(|p| ![p.a, p.b, p.c].iter().all(in_range)) {
        return Err(BuildError::OutOfRange { shape: stray.shape() as usize });
    }
    let has = |geometry| scene.shapes.iter().any(|shape| shape.geometry == geometry);
    let features = Features {
        spheres: has(Geometry::Sphere),
        disks: has(Geometry::Disk),
        cylinders: has(Geometry::Cylinder),
        normals: scene.shapes.iter().filter_map(mesh_of).any(|mesh| mesh.normals.is_some()),
        uvs: scene.shapes.iter().filter_map(mesh_of).any(|mesh| mesh.uvs.is_some()),
    };
    Ok(Flattened { primitives, attributes, features })
}

fn place_triangles(
    shape: &Shape,
    mesh: &Mesh,
    tag: u32,
    first_attribute: Option<u32>,
    out: &mut [Primitive],
) {
    out.par_iter_mut().zip(&mesh.triangles).enumerate().with_min_len(GRAIN).for_each(
        |(face, (out, corners))| {
            let [a, b, c] = corners.map(|i| shape.to_world.transform_point3(mesh.positions[i as usize]));
            let attributes = first_attribute.map_or(Primitive::NO_ATTRIBUTES, |first| first + face as u32);
            *out = Primitive { a, tag, b, face: face as u32, c, attributes };
        },
    );
}

fn place_attributes(shape: &Shape, mesh: &Mesh, out: &mut [Attributes]) {
    // The cofactors are the inverse transpose times the determinant, and exist for a flattened shape too.
    let linear = shape.to_world.matrix3;
    let size = linear.to_cols_array().iter().fold(f32::MIN_POSITIVE, |size, x| size.max(x.abs()));
    let [x, y, z] = [linear.x_axis, linear.y_axis, linear.z_axis].map(|axis| axis / size);
    let sign = if shape.reverses_winding() { -1.0 } else { 1.0 };
    let to_world = Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y)) * sign;
    out.par_iter_mut().zip(&mesh.triangles).with_min_len(GRAIN).for_each(|(out, corners)| {
        if let Some(normals) = &mesh.normals {
            out.normals =
                corners.map(|i| (to_world * Vec3A::from(normals[i as usize])).normalize_or_zero().into());
        }
        out.uvs = match &mesh.uvs {
            Some(uvs) => corners.map(|i| uvs[i as usize]),
            None => [Vec2::ZERO, Vec2::X, Vec2::Y],
        };
    });
}

fn analytic(shape: &Shape, tag: u32) -> Primitive {
    let axes = shape.to_world.matrix3;
    let is_mirrored = shape.reverses_winding() != shape.flip_normals;
    let (kind, second_axis) = match shape.geometry {
        Geometry::Cylinder => (Primitive::CYLINDER, axes.z_axis),
        Geometry::Disk => (Primitive::DISK, axes.y_axis),
        _ => (Primitive::SPHERE, axes.y_axis),
    };
    Primitive {
        a: shape.to_world.translation.into(),
        tag: tag | kind | if is_mirrored { Primitive::MIRRORED } else { 0 },
        b: axes.x_axis.into(),
        face: 0,
        c: second_axis.into(),
        attributes: Primitive::NO_ATTRIBUTES,
    }
}
