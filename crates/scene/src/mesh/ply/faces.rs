//! The faces and triangle strips of a PLY file.

use glam::{Vec2, Vec3};
use raywarp_files::Result;

use super::Body;
use super::attribute::Channels;
use super::header::{Element, Property, Scalar, Storage};
use crate::mesh::raw::{RawMesh, select};
use crate::mesh::{Triangulator, fan, strip};

fn list_field(element: &Element, names: &[&str]) -> Option<usize> {
    element.properties.iter().position(|it| it.length.is_some() && names.contains(&it.name.as_str()))
}

pub fn index_field(element: &Element) -> Result<usize> {
    let field = list_field(element, &["vertex_indices", "vertex_index"]);
    field.ok_or_else(|| element.at.invalid("the faces lack a list of vertex_indices"))
}

fn vertex(value: f64, face: usize, vertex_count: u64) -> Result<u32, String> {
    if f64::from(value as u32) != value || value as u64 >= vertex_count {
        return Err(format!("face {face} uses vertex {value}, but there are {vertex_count} vertices"));
    }
    Ok(value as u32)
}

/// Reads triangle strips, in which an index of -1 starts a new strip.
pub fn read_strips(
    body: &mut Body,
    element: &Element,
    count: usize,
    vertex_count: u64,
) -> Result<Vec<[u32; 3]>> {
    let (indices, mut triangles, mut corners) = (index_field(element)?, Vec::new(), Vec::new());
    for face in 0..count {
        corners.clear();
        body.record(element, |field, value| {
            if field == indices {
                corners.push(if value == -1.0 { u32::MAX } else { vertex(value, face, vertex_count)? });
            }
            Ok(())
        })?;
        triangles.extend(corners.split(|&corner| corner == u32::MAX).flat_map(strip));
    }
    Ok(triangles)
}

/// A vertex with the texture coordinate and the colour that a face gives it.
#[derive(Clone, Copy, PartialEq)]
struct Corner {
    point: u32,
    uv: Vec2,
    color: Vec3,
}

/// Reads the faces into `raw`. In a `standalone` file they may be concave, and may have their own colour, texture
/// coordinates and texture, as MeshLab writes them.
pub fn read_faces(
    body: &mut Body,
    element: &Element,
    (count, vertex_count): (usize, u64),
    standalone: bool,
    attributes: &[String],
    raw: &mut RawMesh,
) -> Result<()> {
    let indices = index_field(element)?;
    if let Some(triangles) = read_plain_triangles(body, element, count) {
        raw.mesh.triangles = triangles;
        return Ok(());
    }
    // A file that has its faces before its vertices gets only their indices read.
    let standalone = standalone && raw.mesh.positions.len() as u64 == vertex_count;
    let uv_field = list_field(element, &["texcoord"]).filter(|_| standalone);
    let color = Channels::find(element, "color").filter(|_| standalone && raw.mesh.colors.is_none());
    let texture = element.scalar_field("texnumber").filter(|_| standalone);
    let splits_vertices = uv_field.is_some() || color.is_some();

    let (mut triangles, mut triangulator) = (Vec::new(), Triangulator::default());
    let (mut polygon, mut uvs, mut scalars) = (Vec::new(), Vec::new(), vec![0.0; element.properties.len()]);
    let mut corners = Vec::<Corner>::new();
    let wanted = Channels::of_wanted(element, attributes);
    let mut face_values = vec![Vec::new(); wanted.len()];
    let mut latest_corner = vec![u32::MAX; if splits_vertices { vertex_count as usize } else { 0 }];
    for face in 0..count {
        polygon.clear();
        uvs.clear();
        body.record(element, |field, value| {
            if field == indices {
                polygon.push(vertex(value, face, vertex_count)?);
            } else if Some(field) == uv_field {
                uvs.push(value as f32);
            } else {
                scalars[field] = value as f32;
            }
            Ok(())
        })?;
        if let Some(field) = texture {
            let material =
                Some(scalars[field] as usize).filter(|&it| scalars[field] >= 0.0 && it < raw.materials.len());
            if raw.runs.last().is_none_or(|run| run.material != material) {
                raw.start_run(triangles.len(), |run| run.material = material);
            }
        }
        for (index, point) in polygon.iter_mut().enumerate().filter(|_| splits_vertices) {
            let corner = Corner {
                point: *point,
                uv: uvs.as_chunks().0.get(index).map_or(Vec2::ZERO, |&uv| uv.into()),
                color: color.map_or(Vec3::ZERO, |it| it.fields.map(|field| scalars[field]).into()),
            };
            let latest = &mut latest_corner[*point as usize];
            if corners.get(*latest as usize) != Some(&corner) {
                *latest = corners.len() as u32;
                corners.push(corner);
            }
            *point = *latest;
        }
        if standalone {
            let point = |vertex: u32| if splits_vertices { corners[vertex as usize].point } else { vertex };
            let position = |vertex| raw.mesh.positions[point(vertex) as usize];
            triangulator
                .split(&polygon, position, &mut triangles)
                .map_err(|problem| body.invalid(problem))?;
        } else {
            triangles.extend(fan(&polygon));
        }
        for ((_, channels), values) in wanted.iter().zip(&mut face_values) {
            values.resize(triangles.len(), Vec3::from(channels.fields.map(|field| scalars[field])));
        }
    }
    for ((number, channels), values) in wanted.into_iter().zip(face_values) {
        raw.mesh.attributes.insert(number, channels.to_attribute(values, true));
    }
    if splits_vertices {
        raw.points = corners.iter().map(|corner| corner.point).collect();
        raw.mesh = select(&raw.mesh, &raw.points, Vec::new());
    }
    if uv_field.is_some() {
        raw.mesh.uvs = Some(corners.iter().map(|corner| corner.uv).collect());
    }
    if let Some(channels) = color {
        let values = corners.iter().map(|corner| corner.color).collect();
        raw.mesh.colors = Some(channels.to_colors(values, standalone));
    }
    raw.mesh.triangles = triangles;
    Ok(())
}

/// The fast path: reads all faces at once if each is a byte 3 and three little-endian 32-bit indices.
fn read_plain_triangles(body: &mut Body, element: &Element, count: usize) -> Option<Vec<[u32; 3]>> {
    let plain = matches!(
        element.properties[..],
        [Property { length: Some(Scalar::U8 | Scalar::I8), scalar: Scalar::I32 | Scalar::U32, .. }]
    );
    let records = body.rest.as_chunks::<13>().0.get(..count)?;
    if !plain || body.storage != Storage::LittleEndian || records.iter().any(|record| record[0] != 3) {
        return None;
    }
    body.rest = &body.rest[13 * count..];
    let triangle = |record: &[u8; 13]| {
        std::array::from_fn(|corner| u32::from_le_bytes(record[1..].as_chunks().0[corner]))
    };
    Some(records.iter().map(triangle).collect())
}
