//! Gather points: the vertices that the camera sees through mirrors and glass, with which light paths are merged.
//!
//! As in stochastic progressive photon mapping (Hachisuka and Jensen, 2009), the camera's vertices are stored and the
//! light's are not. A sample has at most one gather point for each pixel, so memory does not depend on the light paths.
//!
//! The points lie in a hash grid with a *level* for each radius. A cell is two radii wide, and a point is linked into the
//! lists of the eight cells that it can reach. A light vertex then reads one list. The order of a list depends on the
//! threads' timing, but every merging is a [splat](crate::kernels::splat), so the image does not.

use std::f32::consts::PI;
use std::sync::atomic::{AtomicU32, Ordering};

use glam::{UVec3, Vec2, Vec3};
use raywarp_kernel::Data;

use super::Strategy;
use crate::kernels::color::Color;
use crate::kernels::light::PackedNormal;
use crate::kernels::sampler::hash;
use crate::kernels::transport::Site;
use crate::kernels::world::World;

/// The levels for each doubling of the radius.
const LEVELS_AN_OCTAVE: f32 = 2.0;
/// Marks the levels of points in media.
const IN_MEDIUM: u32 = 1 << 16;
/// The lists of a grid for each gather point. Eight lists make a block, for the two by two by two cells that share a hash.
const LISTS_A_POINT: u32 = 4;
/// The cells from the camera within which a float tells them apart.
const FARTHEST_CELL: f32 = 8e6;

/// Where a gather point is. A light vertex reads this of every point in its list, and the rest only of those in reach.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Spot {
    pub position: Vec3,
    /// Its level, counting from 1. It is 0 if the camera path found no gather point.
    pub level: u32,
}

/// The camera path that leads to a gather point.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Viewer {
    /// The unit vector back along the path.
    pub direction: Vec3,
    /// The pixel, numbered row by row.
    pub pixel: u32,
    /// The path's throughput, over the area or the volume of the merging.
    pub importance: Color,
    /// The path's number of segments.
    pub segments: u32,
    /// Its [`CameraSide::so_far`](super::mis::CameraSide::so_far).
    pub joining: Vec2,
    /// The normal of the true surface, or zero in a medium.
    pub normal: PackedNormal,
    /// Rounds the size up to a multiple of four words, which loads fastest.
    pub padding: u32,
}

/// For each of a point's eight cells, one more than the position of the next point in that cell's list, or 0 at its end.
pub(crate) type Links = [u32; 8];

/// The gather points of some samples, each of which has a grid of its own.
#[derive(Clone, Copy)]
pub(crate) struct GatherPoints<'a> {
    /// For each list, one more than the position of its first point, or 0.
    pub heads: &'a [u32],
    pub links: &'a [Links],
    pub spots: &'a [Spot],
    pub viewers: &'a [Viewer],
}

/// The shape of one sample's hash grid.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    /// The position of its first list.
    first_list: u32,
    /// Its number of blocks of lists.
    blocks: u32,
    /// The radius of merging at the first level.
    radius: f32,
}

/// The number of lists in the grid of a sample that has so many gather points.
#[inline]
pub(crate) fn lists(points: u32) -> u32 {
    ((points * LISTS_A_POINT / 8) | 1) * 8
}

#[inline]
fn level_of(widening: f32, site: &Site) -> u32 {
    let level = (widening.log2() * LEVELS_AN_OCTAVE + 1.5).clamp(1.0, 200.0) as u32;
    if site.is_in_medium() { level + IN_MEDIUM } else { level }
}

impl Grid {
    /// The grid at this `position` among those of a launch, for so many gather `points` and this [radius](Strategy::radius).
    #[inline]
    pub fn new(strategy: &Strategy, position: u32, points: u32, radius: f32) -> Self {
        let count = lists(points);
        Self { first_list: position * count, blocks: count / 8, radius: radius * strategy.footprint.width }
    }

    /// The gather point at `site`, and the inverse of the area or the cross section within which it merges.
    #[inline]
    pub fn place(&self, world: &World, strategy: &Strategy, site: &Site) -> (Spot, Color) {
        let level = level_of(strategy.widening(world, site), site);
        let radius = self.radius_at(level);
        let size = PI * radius * radius * if site.is_in_medium() { 4.0 / 3.0 * radius } else { 1.0 };
        let inverse =
            site.scattering.map(|channel| if channel > 0.0 { (channel * size).recip() } else { 0.0 });
        (Spot { position: site.position, level }, inverse)
    }

    /// Adds the point at this `position` among all to the lists of the cells that it reaches.
    #[inline(always)]
    pub fn link(&self, world: &World, heads: &[AtomicU32], position: u32, spot: Spot) -> Links {
        let (at, mut links) = (self.coordinates(world, spot.position, spot.level), [0; 8]);
        let lowest = (at - 0.5).floor();
        // Further out, neighbouring cells would have the same coordinates, and a list could become a ring.
        if !at.abs().cmplt(Vec3::splat(FARTHEST_CELL)).all() {
            return links;
        }
        for parity in 0..8u32 {
            let step = (UVec3::new(parity, parity >> 1, parity >> 2) ^ lowest.as_ivec3().as_uvec3()) & 1;
            let corner = lowest + step.as_vec3();
            if at.distance_squared(at.clamp(corner, corner + 1.0)) <= 0.25 {
                let list = self.list(corner, spot.level);
                links[parity as usize] = heads[list as usize].swap(position + 1, Ordering::Relaxed);
            }
        }
        links
    }

    #[inline]
    fn radius_at(&self, level: u32) -> f32 {
        self.radius * ((level % IN_MEDIUM - 1) as f32 / LEVELS_AN_OCTAVE).exp2()
    }

    /// A position in cells from the camera.
    #[inline]
    fn coordinates(&self, world: &World, position: Vec3, level: u32) -> Vec3 {
        (position - world.camera.position) * (0.5 / self.radius_at(level))
    }

    /// The list of the cell with this lowest `corner`. Its last three bits are the parities of the cell's coordinates, so the
    /// eight cells of a point never share a list.
    #[inline]
    fn list(&self, corner: Vec3, level: u32) -> u32 {
        let cell = corner.as_ivec3().as_uvec3();
        let block = hash(hash(hash(cell.x >> 1 ^ level << 24) ^ cell.y >> 1) ^ cell.z >> 1) % self.blocks;
        self.first_list + block * 8 + (cell.x & 1) + (cell.y & 1) * 2 + (cell.z & 1) * 4
    }
}

/// The search for the gather points that have a light path's vertex within their radius.
pub(crate) struct Search {
    /// The level of the list that is being read, and the last level to read.
    level: u32,
    last_level: u32,
    /// The list's place in its block.
    parity: u32,
    /// One more than the position of the next point in the list, or 0 at its end.
    next: u32,
    radius2: f32,
}

impl Search {
    /// The search around `site`.
    #[inline]
    pub fn new(world: &World, strategy: &Strategy, grid: Grid, site: &Site) -> Self {
        // A point within reach may lie at a distance from the camera that gives it the next level.
        let widening = strategy.widening(world, site);
        let reach = grid.radius_at(level_of(widening, site) + 1) * strategy.footprint.nearness;
        let slack = reach * if site.is_in_medium() { super::MEDIUM_WIDENING } else { 1.0 };
        let (first_level, last_level) =
            (level_of((widening - slack).max(0.5), site), level_of(widening + slack, site));
        Self { level: first_level - 1, last_level, parity: 0, next: 0, radius2: 0.0 }
    }

    /// The viewer of the next point. The threads of a GPU skip the points that are out of reach in here, and then merge together.
    #[inline(always)]
    pub fn next(&mut self, world: &World, points: GatherPoints, grid: Grid, site: &Site) -> Option<Viewer> {
        loop {
            let (mut found, mut offset) = (0, Vec3::ZERO);
            while self.next != 0 && found == 0 {
                let spot = points.spots[self.next as usize - 1];
                offset = spot.position - site.position;
                if spot.level == self.level && offset.length_squared() < self.radius2 {
                    found = self.next;
                }
                self.next = points.links[self.next as usize - 1][self.parity as usize % 8];
            }
            if found != 0 {
                let viewer = points.viewers[found as usize - 1];
                if !is_other_layer(site.normal, viewer.normal.unpack(), offset) {
                    return Some(viewer);
                }
            } else if self.level < self.last_level {
                self.level += 1;
                let list = grid.list(grid.coordinates(world, site.position, self.level).floor(), self.level);
                (self.parity, self.next) = (list % 8, points.heads[list as usize]);
                self.radius2 = grid.radius_at(self.level) * grid.radius_at(self.level);
            } else {
                return None;
            }
        }
    }
}

/// Whether two points with these normals, and this `offset` between them, lie on surfaces that run one above the other. On one
/// surface the offset leaves the plane by no more than the surface turns.
#[inline]
fn is_other_layer(normal: Vec3, other_normal: Vec3, offset: Vec3) -> bool {
    let (height, turn2) = (normal.dot(offset), 2.0 * (1.0 - normal.dot(other_normal).abs()));
    height * height > offset.length_squared() * (turn2 + 0.01)
}
