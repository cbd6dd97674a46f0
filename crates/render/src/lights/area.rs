//! Turns emitting shapes into sources in world space.

use std::collections::HashMap;
use std::f64::consts::{PI, TAU};

use glam::{Mat3, Vec2, Vec3};
use raywarp_scene::{Geometry, Mesh, Scene, Shape, Texture};

use super::tree::Glow;
use super::{Nearby, emitter, mean_brightness};
use crate::kernels::light::area::{Corners, Cylinder, Disk, Patch, Sphere};
use crate::kernels::light::{Emitter, NONE, Source};

/// A vertex normal whose cosine to the face's is above this does not change which side emits.
const FLAT: f32 = 1.0 - 1e-6;

/// The emitters of all shapes.
pub(super) fn gather(scene: &Scene) -> Nearby {
    let mut means = HashMap::new();
    let mut lights = Nearby { faces_of_shape: vec![NONE; scene.shapes.len()], ..Nearby::default() };
    for (index, shape) in scene.shapes.iter().enumerate() {
        let Some(emission) = shape.emission else { continue };
        let (color, texture) = match scene[emission] {
            Texture::Constant(color) => (color, None),
            _ => (Vec3::ONE, Some(emission)),
        };
        let (sources, source_of_face) = match shape.geometry {
            Geometry::Mesh(mesh) => patches(shape, &scene[mesh], texture.is_some(), &mut lights.corners),
            Geometry::Sphere => (vec![sphere(shape)], vec![0]),
            Geometry::Disk => (vec![disk(shape)], vec![0]),
            Geometry::Cylinder => (vec![cylinder(shape)], vec![0]),
        };
        if sources.is_empty() {
            continue;
        }
        lights.faces_of_shape[index] = lights.emitter_of_face.len() as u32;
        let first = lights.emitters.len() as u32;
        lights.emitter_of_face.extend(source_of_face.iter().map(|source| first + source));
        let radiance = *means.entry(emission).or_insert_with(|| mean_brightness(scene, emission));
        for (source, area) in sources {
            let mut glow = glow(source, area * radiance, &lights.corners);
            if shape.emits_both_sides {
                glow = Glow::round(glow.centre, glow.radius, glow.intensity);
            }
            let (density, emits_both_sides) = (area.recip() as f32, shape.emits_both_sides);
            lights.push(
                Emitter {
                    density,
                    emits_both_sides,
                    is_hidden: shape.hides_emission,
                    ..emitter(source, color, texture)
                },
                glow,
            );
        }
    }
    lights
}

/// The bounds of a surface whose area times its radiance is `intensity`.
fn glow(source: Source, intensity: f64, corners: &[Corners]) -> Glow {
    match source {
        Source::Patch(Patch { corner, edge_u, edge_v, normal, is_triangle, corners: position }) => {
            let middle = (edge_u + edge_v) / if is_triangle { 3.0 } else { 2.0 };
            let radius = [Vec3::ZERO, edge_u, edge_v]
                .map(|point| point.distance(middle))
                .into_iter()
                .fold(0.0, f32::max);
            let leaning = corners.get(position as usize).into_iter().flat_map(|corners| corners.normals);
            let spread = leaning.map(|leaning| leaning.distance(normal)).fold(0.0, f32::max);
            Glow { centre: corner + middle, radius, axis: normal, spread, intensity }
        }
        Source::Disk(Disk { centre, axis_x, axis_y, normal }) => {
            let radius =
                (axis_x.length_squared().max(axis_y.length_squared()) + axis_x.dot(axis_y).abs()).sqrt();
            Glow { centre, radius, axis: normal, spread: 0.0, intensity }
        }
        // A convex body shows a quarter of its area, on average.
        Source::Sphere(sphere) => Glow::round(sphere.centre, sphere.radius, intensity / 4.0),
        Source::Cylinder(Cylinder { base, to_world, .. }) => {
            let half = to_world.z_axis / 2.0;
            Glow::round(base + half, (half + to_world.x_axis).length(), intensity / 4.0)
        }
        _ => unreachable!("{source:?} has no surface"),
    }
}

/// The shape's origin and axes in the world, and 1 or -1 for the way that it faces.
fn placement(shape: &Shape) -> (Vec3, Mat3, f32) {
    let facing = if shape.flip_normals { -1.0 } else { 1.0 };
    (shape.to_world.translation.into(), shape.to_world.matrix3.into(), facing)
}

fn sphere(shape: &Shape) -> (Source, f64) {
    let (centre, axes, _) = placement(shape);
    let radius = axes.x_axis.length();
    let faces_inwards = shape.flip_normals || shape.emits_both_sides;
    let sphere = Sphere { centre, radius, to_local: axes.inverse(), faces_inwards };
    (Source::Sphere(sphere), 4.0 * PI * f64::from(radius).powi(2))
}

fn disk(shape: &Shape) -> (Source, f64) {
    let (centre, Mat3 { x_axis, y_axis, .. }, _) = placement(shape);
    let cross = x_axis.as_dvec3().cross(y_axis.as_dvec3());
    let normal = cross.normalize().as_vec3() * if shape.reverses_winding() { -1.0 } else { 1.0 };
    (Source::Disk(Disk { centre, axis_x: x_axis, axis_y: y_axis, normal }), PI * cross.length())
}

fn cylinder(shape: &Shape) -> (Source, f64) {
    let (base, to_world, facing) = placement(shape);
    let (radius, length) = (to_world.x_axis.length(), to_world.z_axis.length());
    let cylinder = Cylinder { base, to_world, curvature: facing / radius };
    (Source::Cylinder(cylinder), TAU * f64::from(radius) * f64::from(length))
}

/// The triangles that have an area. Neighbours in the list that form a plain parallelogram become one
/// patch, over which samples are better spread. The second list gives each triangle's patch.
fn patches(
    shape: &Shape,
    mesh: &Mesh,
    is_textured: bool,
    corners: &mut Vec<Corners>,
) -> (Vec<(Source, f64)>, Vec<u32>) {
    let (_, axes, facing) = placement(shape);
    let normal_to_world = axes.inverse().transpose() * facing;
    let winding = if shape.reverses_winding() { -1.0 } else { 1.0 };
    let mut sources: Vec<(Source, f64)> = Vec::new();
    let mut source_of_face = vec![0; mesh.triangles.len()];
    for (triangle, source) in mesh.triangles.iter().zip(&mut source_of_face) {
        let vertices = triangle.map(|index| index as usize);
        let [a, b, c] = vertices.map(|i| shape.to_world.transform_point3(mesh.positions[i]));
        let cross = (b - a).as_dvec3().cross((c - a).as_dvec3());
        let Some(normal) = cross.try_normalize().map(|normal| normal.as_vec3() * winding) else { continue };
        let normals = mesh.normals.as_ref().map_or([normal; 3], |normals| {
            vertices.map(|i| (normal_to_world * normals[i]).normalize_or(normal))
        });
        let mut patch =
            Patch { corner: a, edge_u: b - a, edge_v: c - a, normal, is_triangle: true, corners: NONE };
        if is_textured || normals.iter().any(|vertex_normal| vertex_normal.dot(normal) < FLAT) {
            let uvs =
                mesh.uvs.as_ref().map_or([Vec2::ZERO, Vec2::X, Vec2::Y], |uvs| vertices.map(|i| uvs[i]));
            patch.corners = corners.len() as u32;
            corners.push(Corners { normals, uvs });
        }
        let area = cross.length() / 2.0;
        if let Some((Source::Patch(previous), previous_area)) = sources.last_mut()
            && let Some(joined) = parallelogram(previous, &patch)
        {
            (*previous, *previous_area) = (joined, *previous_area + area);
        } else {
            sources.push((Source::Patch(patch), area));
        }
        *source = sources.len() as u32 - 1;
    }
    (sources, source_of_face)
}

/// The parallelogram that two plain triangles form, if they do.
fn parallelogram(first: &Patch, second: &Patch) -> Option<Patch> {
    let is_plain = |patch: &Patch| patch.is_triangle && patch.corners == NONE;
    if !is_plain(first) || !is_plain(second) || first.normal.dot(second.normal) < FLAT {
        return None;
    }
    let points = |patch: &Patch| [patch.corner, patch.corner + patch.edge_u, patch.corner + patch.edge_v];
    let (ours, theirs) = (points(first), points(second));
    let tolerance = 1e-5 * first.edge_u.length().min(first.edge_v.length());
    let has = |point: Vec3| theirs.iter().any(|other| other.abs_diff_eq(point, tolerance));
    (0..3).find_map(|i| {
        let [corner, u, v] = [i, i + 1, i + 2].map(|i| ours[i % 3]);
        let joined = Patch { corner, edge_u: u - corner, edge_v: v - corner, is_triangle: false, ..*first };
        (has(u) && has(v) && has(u + joined.edge_v)).then_some(joined)
    })
}
