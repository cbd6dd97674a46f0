//! Builds the [`LightBvh`] of the lights nearby.

use glam::{Vec3, Vec4};
use rayon::prelude::*;

use crate::kernels::geometry::ray::RELATIVE_MARGIN;
use crate::kernels::light::bounds::LightBounds;
use crate::kernels::light::bvh::{LEAF, LightBvh, Node};
use crate::kernels::light::{Emitter, NONE};

/// Groups of fewer lights than this are not worth a task of their own.
const GRAIN: usize = 2048;

/// An emitter in a BVH.
#[derive(Clone, Copy)]
pub(super) struct Member {
    pub bounds: LightBounds,
    /// The emitter's position in the scene's list of emitters.
    pub emitter: u32,
}

enum Branch {
    Emitter(u32),
    /// The children, each with its bounds and its setback.
    Node(Vec<(LightBounds, f32, Branch)>),
}

fn branch(members: &mut [Member]) -> Branch {
    if let [only] = members {
        return Branch::Emitter(only.emitter);
    }
    let fewest = if members.len() > GRAIN { 1 } else { 4 };
    let mut groups = vec![members];
    while groups.len() < 4
        && let Some(at) =
            (0..groups.len()).filter(|&at| groups[at].len() > 1).max_by_key(|&at| groups[at].len())
    {
        let (first, second) = split(groups.remove(at));
        groups.splice(at..at, [first, second]);
    }
    let child = |group: &mut [Member]| {
        let (bounds, setback) = bound(group);
        (bounds, setback, branch(group))
    };
    Branch::Node(groups.into_par_iter().with_min_len(fewest).map(child).collect())
}

/// A light's position and its axis, which are what it is sorted by.
fn coordinates(member: &Member) -> [Vec3; 2] {
    [member.bounds.centre, member.bounds.axis]
}

/// The ranges of some lights' [`coordinates`].
#[derive(Clone, Copy)]
struct Extent {
    low: [Vec3; 2],
    high: [Vec3; 2],
    intensity: f64,
    count: usize,
}

impl Extent {
    const EMPTY: Self =
        Self { low: [Vec3::INFINITY; 2], high: [Vec3::NEG_INFINITY; 2], intensity: 0.0, count: 0 };

    fn with(self, member: &Member) -> Self {
        let at = coordinates(member);
        Self {
            low: [0, 1].map(|kind| self.low[kind].min(at[kind])),
            high: [0, 1].map(|kind| self.high[kind].max(at[kind])),
            intensity: self.intensity + member.bounds.intensity,
            count: self.count + 1,
        }
    }

    fn middle(&self, kind: usize) -> Vec3 {
        self.low[kind].midpoint(self.high[kind])
    }

    fn diagonal(&self, kind: usize) -> f64 {
        self.low[kind].as_dvec3().distance(self.high[kind].as_dvec3())
    }
}

/// Splits two or more lights at the middle of one coordinate. It takes the split whose halves have the least extent in position
/// and in direction, weighted by their intensity.
fn split(members: &mut [Member]) -> (&mut [Member], &mut [Member]) {
    let whole = members.iter().fold(Extent::EMPTY, Extent::with);
    let is_above =
        |member: &Member, cut: usize| coordinates(member)[cut / 3][cut % 3] > whole.middle(cut / 3)[cut % 3];
    let mut halves = [[Extent::EMPTY; 2]; 6];
    for member in &*members {
        for (cut, halves) in halves.iter_mut().enumerate() {
            let half = &mut halves[usize::from(is_above(member, cut))];
            *half = half.with(member);
        }
    }
    let cost = |half: &Extent| {
        let size = half.diagonal(0) / whole.diagonal(0).max(f64::MIN_POSITIVE);
        half.intensity * (size * size + 0.1) * (1.0 + half.diagonal(1))
    };
    let cuts = (0..6).filter(|&cut| halves[cut].iter().all(|half| half.count > 0));
    let Some(cut) = cuts.min_by(|&a, &b| {
        f64::total_cmp(&halves[a].iter().map(cost).sum(), &halves[b].iter().map(cost).sum())
    }) else {
        return members.split_at_mut(members.len() / 2);
    };
    members.sort_by_key(|member| is_above(member, cut));
    members.split_at_mut(halves[cut][0].count)
}

/// The bounds of a group, and its [setback](Node::setback).
pub(super) fn bound(members: &[Member]) -> (LightBounds, f32) {
    let extent = members.iter().fold(Extent::EMPTY, Extent::with);
    let (centre, axis) = (extent.middle(0), extent.middle(1));
    let greatest = |value: &dyn Fn(&LightBounds) -> f32| {
        members.iter().map(|member| value(&member.bounds)).fold(f32::MIN, f32::max)
    };
    let radius = greatest(&|bounds| bounds.centre.distance(centre) + bounds.radius);
    let spread = greatest(&|bounds| bounds.axis.distance(axis) + bounds.spread);
    // A light with an axis and a size is flat, so its size adds nothing along that axis.
    let setback = greatest(&|bounds| {
        let offset = centre - bounds.centre;
        bounds.axis.dot(offset) + bounds.spread.abs() * (offset.length() + bounds.radius)
    });
    // Softening lengthens distances by up to half of the radius.
    let setback = setback - 0.5 * radius * spread.min(0.0);
    let margin = RELATIVE_MARGIN * (centre.abs().max_element() + radius);
    (
        LightBounds { centre, radius: radius + margin, axis, spread, intensity: extent.intensity },
        setback + margin,
    )
}

/// The nodes of one or more BVHs.
#[derive(Default)]
pub(super) struct Writer {
    nodes: Vec<Node>,
    links: Vec<u32>,
    /// Whether some member does not shine all round.
    pub is_directed: bool,
}

impl Writer {
    /// Adds a BVH of `members`, which all shine, and gives its root. Each emitter gets the link at which it hangs.
    pub fn add(&mut self, members: &mut [Member], emitters: &mut [Emitter]) -> u32 {
        self.is_directed |= members.iter().any(|member| member.bounds.axis != Vec3::ZERO);
        if members.is_empty() { LEAF } else { self.write(branch(members), NONE, emitters) }
    }

    /// All that was added, with the scene's BVH at `root`.
    pub fn finish(self, root: u32) -> LightBvh {
        LightBvh { root, nodes: self.nodes.into(), links: self.links.into() }
    }

    /// Adds a branch that hangs at `link`, and gives its entry in [`Node::children`].
    fn write(&mut self, branch: Branch, link: u32, emitters: &mut [Emitter]) -> u32 {
        let children = match branch {
            Branch::Node(children) => children,
            Branch::Emitter(emitter) => {
                emitters[emitter as usize].link = link;
                return LEAF | emitter;
            }
        };
        let (position, mut node) =
            (self.nodes.len(), Node { softening: Vec4::splat(1e-30), ..Node::default() });
        self.nodes.push(node);
        self.links.push(link);
        // Only ratios matter, and these cannot overflow.
        let total: f64 = children.iter().map(|(bounds, ..)| bounds.intensity).sum();
        for (place, (bounds, setback, child)) in children.into_iter().enumerate() {
            let set =
                |lanes: &mut [Vec4; 3], value: Vec3| (0..3).for_each(|axis| lanes[axis][place] = value[axis]);
            set(&mut node.centre, bounds.centre);
            set(&mut node.axis, bounds.axis);
            (node.radius[place], node.spread[place], node.setback[place]) =
                (bounds.radius, bounds.spread, setback);
            node.softening[place] += 0.25 * bounds.radius * bounds.radius;
            node.intensity[place] = (bounds.intensity / total) as f32;
            node.children[place] = self.write(child, (4 * position + place) as u32, emitters);
        }
        self.nodes[position] = node;
        position as u32
    }
}
