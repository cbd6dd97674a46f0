//! Area lights that are given by their `power`. pbrt makes a light of each face, with all of that power.

use std::collections::BTreeMap;

use glam::Vec3;
use raywarp_files::{Location, Result};

use super::Builder;
use super::shape::Faces;
use super::surfaces::unshared;
use crate::{Geometry, Mesh, Shape};

/// Faces whose areas are within this factor of each other may share one radiance.
const ALIKE: f64 = 1.01;

/// Faces of about the same area.
#[derive(Default)]
struct AreaBin {
    faces: u32,
    area: f64,
    triangles: Vec<[u32; 3]>,
}

impl Builder {
    /// Divides a shape's emission, which is that of a unit area, by the area of each face. Faces of different sizes
    /// become shapes of their own.
    pub(super) fn spread_power(&mut self, index: usize, faces: &Faces, at: &Location) -> Result<()> {
        let shape = self.scene.shapes[index];
        let parts = match (faces, shape.geometry) {
            (&Faces::Quadric(area), geometry) => vec![(geometry, area)],
            (_, Geometry::Mesh(id)) => {
                let sizes = faces.sizes(self.scene[id].triangles.len())?;
                let bins = bin_by_area(&self.scene[id], &shape, &sizes);
                let is_whole = bins.len() == 1;
                let part = |bin: AreaBin| {
                    let own = (!is_whole).then(|| unshared(&self.scene[id], &bin.triangles));
                    let geometry = own.map_or(shape.geometry, |own| Geometry::Mesh(self.scene.add_mesh(own)));
                    (geometry, (bin.area / f64::from(bin.faces)) as f32)
                };
                bins.into_values().map(part).collect()
            }
            _ => unreachable!("only a quadric has no mesh"),
        };
        for (number, (geometry, area)) in parts.into_iter().enumerate() {
            let emission = shape.emission.map(|emission| self.scaled(emission, Vec3::splat(area.recip())));
            let part = Shape { geometry, emission, ..shape };
            part.check(&self.scene).map_err(|problem| at.invalid(problem))?;
            if number == 0 { self.scene.shapes[index] = part } else { self.scene.shapes.push(part) }
        }
        Ok(())
    }
}

/// Sorts the faces into bins by their area, and leaves out those that have none. `sizes` holds the number of triangles
/// in each face.
fn bin_by_area(mesh: &Mesh, shape: &Shape, sizes: &[usize]) -> BTreeMap<i32, AreaBin> {
    let area_of = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|vertex| mesh.positions[vertex as usize]);
        let [first, second] = [b - a, c - a].map(|edge| shape.to_world.transform_vector3(edge).as_dvec3());
        first.cross(second).length() / 2.0
    };
    let (mut bins, mut rest) = (BTreeMap::<_, AreaBin>::new(), &mesh.triangles[..]);
    for &size in sizes {
        let face = rest.split_off(..size).unwrap_or_default();
        let area: f64 = face.iter().map(area_of).sum();
        if (area as f32).is_normal() {
            let bin = bins.entry(area.log(ALIKE).round() as i32).or_default();
            (bin.faces, bin.area) = (bin.faces + 1, bin.area + area);
            bin.triangles.extend(face);
        }
    }
    bins
}
