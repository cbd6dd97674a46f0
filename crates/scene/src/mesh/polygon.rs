//! Splits polygons and strips into triangles.

use earcut::Earcut;
use glam::{DVec2, DVec3, Vec3};

/// Splits a polygon into triangles around its first corner, as Mitsuba does.
pub fn fan(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    corners.windows(2).skip(1).map(|edge| [corners[0], edge[0], edge[1]])
}

/// The triangles of a strip, all wound as the first is.
pub fn strip(corners: &[u32]) -> impl Iterator<Item = [u32; 3]> {
    corners
        .windows(3)
        .enumerate()
        .map(|(index, three)| [three[0], three[1 + index % 2], three[2 - index % 2]])
}

/// Triangulates polygons that may be concave, or have holes joined to their outline. It reuses its buffers between
/// polygons.
#[derive(Default)]
pub struct Triangulator {
    clipper: Earcut<f64>,
    points: Vec<DVec3>,
    outline: Vec<[f64; 2]>,
    indices: Vec<u32>,
}

impl Triangulator {
    /// The most corners of a concave polygon. The time of ear clipping can grow with their square, or faster.
    const MAX_CORNERS: usize = 10_000;

    /// Appends triangles that are wound as the polygon is.
    pub fn split(
        &mut self,
        corners: &[u32],
        position: impl Fn(u32) -> Vec3,
        triangles: &mut Vec<[u32; 3]>,
    ) -> Result<(), String> {
        if corners.len() <= 3 || self.flatten(corners, position) {
            triangles.extend(fan(corners));
            return Ok(());
        }
        if corners.len() > Self::MAX_CORNERS {
            return Err(format!(
                "a concave face has {} corners, and the limit is {}",
                corners.len(),
                Self::MAX_CORNERS
            ));
        }
        self.clipper.earcut_slice(&self.outline, &[], &mut self.indices);
        for &[a, b, c] in self.indices.as_chunks().0 {
            let wound =
                if self.turn([a, b, c].map(|corner| corner as usize)) < 0.0 { [a, c, b] } else { [a, b, c] };
            triangles.push(wound.map(|corner| corners[corner as usize]));
        }
        Ok(())
    }

    /// Sets `outline` to the polygon as it is seen from its front, and says whether a fan covers it.
    fn flatten(&mut self, corners: &[u32], position: impl Fn(u32) -> Vec3) -> bool {
        let first = position(corners[0]).as_dvec3();
        self.points.clear();
        self.points.extend(corners.iter().map(|&corner| position(corner).as_dvec3() - first));
        let normal: DVec3 = self.points.windows(2).map(|edge| edge[0].cross(edge[1])).sum();
        let axis = normal.abs().max_position();
        let flat = |point: &DVec3| [point[(axis + 1) % 3] * normal[axis].signum(), point[(axis + 2) % 3]];
        self.outline.clear();
        self.outline.extend(self.points.iter().map(flat));
        (2..corners.len()).all(|corner| self.turn([0, corner - 1, corner]) >= 0.0)
    }

    /// Twice the signed area of three corners of the outline, which is positive if they run anticlockwise.
    fn turn(&self, corners: [usize; 3]) -> f64 {
        let [a, b, c] = corners.map(|corner| DVec2::from(self.outline[corner]));
        (b - a).perp_dot(c - a)
    }
}
