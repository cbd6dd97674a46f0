//! Decides which shapes are copied into world space, and which share a bottom-level BVH through instances.
//!
//! Copies are quicker to trace, and a scene with no instance has simpler kernels. So repeated shapes are copied,
//! the cheapest first, until the copies reach a budget.

use std::collections::BTreeMap;

use glam::{Affine3A, Mat3A};
use raywarp_scene::{Geometry, Instance, Mesh, MeshId, Roundness, Scene, Shape};

/// The primitives that copies may add to any scene. A scene with more than twice as many may grow by half.
const FREE_COPIES: usize = 1 << 20;

/// A copy of this many primitives takes about the memory of an instance, so it is not charged to the budget.
const TRIVIAL_SIZE: usize = 2;

/// A shape's index in the scene's list, and the shape in the space of its BVH.
pub type Member = (u32, Shape);

/// One instance of a bottom-level BVH.
pub struct Placement {
    /// The BVH's index in [`Plan::bvhs`].
    pub bvh: usize,
    pub to_world: Affine3A,
    /// The index of the ungrouped shape that this stands for, and whether that shape flips its normals. An
    /// instance of a group has 0 and false.
    pub shape: (u32, bool),
}

/// The shapes of each BVH, starting with the top-level one, and the instances of the others.
pub struct Plan {
    pub bvhs: Vec<Vec<Member>>,
    pub placements: Vec<Placement>,
}

/// Shapes that may appear more than once.
enum Repeat<'a> {
    /// The shapes of a group, and its instances.
    Group(Vec<Member>, Vec<&'a Instance>),
    /// The ungrouped shapes that have the same mesh.
    Mesh(Vec<Member>),
}

pub fn mesh_of<'a>(scene: &'a Scene, shape: &Shape) -> Option<&'a Mesh> {
    match shape.geometry {
        Geometry::Mesh(id) => Some(&scene[id]),
        _ => None,
    }
}

/// How many primitives a shape has.
pub fn size(scene: &Scene, shape: &Shape) -> usize {
    mesh_of(scene, shape).map_or(1, |mesh| mesh.triangles.len())
}

impl Plan {
    /// `budget` is the most primitives that copies may add, or `None` for the default.
    pub fn new(scene: &Scene, budget: Option<usize>) -> Self {
        let mut plan = Self { bvhs: vec![Vec::new()], placements: Vec::new() };
        let numbered = (0..).zip(scene.shapes.iter().copied());
        let mut ungrouped = Vec::from_iter(numbered.filter(|(_, shape)| shape.group.is_none()));
        let mut repeats = Vec::new();
        for (members, instances) in groups(scene) {
            // A shape that must stay round can be stretched only through an instance.
            if members.iter().any(is_round) && !instances.iter().all(|instance| keeps_angles(instance)) {
                plan.share(Repeat::Group(members, instances));
            } else if let [only] = instances[..] {
                ungrouped.extend(copies(&members, only));
            } else {
                repeats.push(Repeat::Group(members, instances));
            }
        }
        let mut users = BTreeMap::<MeshId, Vec<Member>>::new();
        for (index, shape) in ungrouped {
            match shape.geometry {
                Geometry::Mesh(id) => users.entry(id).or_default().push((index, shape)),
                _ => plan.bvhs[0].push((index, shape)),
            }
        }
        repeats.extend(users.into_values().map(Repeat::Mesh));

        let unique: usize = repeats.iter().map(|repeat| repeat.size(scene)).sum();
        let mut budget = budget.unwrap_or(FREE_COPIES.max(unique / 2));
        repeats.sort_by_cached_key(|repeat| repeat.cost(scene));
        for repeat in repeats {
            match budget.checked_sub(repeat.cost(scene)) {
                Some(rest) => {
                    budget = rest;
                    plan.copy(repeat);
                }
                None => plan.share(repeat),
            }
        }
        plan.bvhs[0].sort_by_key(|member| member.0);
        plan
    }

    fn copy(&mut self, repeat: Repeat) {
        match repeat {
            Repeat::Group(members, instances) => {
                self.bvhs[0].extend(instances.into_iter().flat_map(|instance| copies(&members, instance)));
            }
            Repeat::Mesh(users) => self.bvhs[0].extend(users),
        }
    }

    fn share(&mut self, repeat: Repeat) {
        let bvh = self.bvhs.len();
        match repeat {
            Repeat::Group(members, instances) => {
                let place =
                    |instance: &Instance| Placement { bvh, to_world: instance.to_world, shape: (0, false) };
                self.placements.extend(instances.into_iter().map(place));
                self.bvhs.push(members);
            }
            Repeat::Mesh(users) => {
                self.placements.extend(users.iter().map(|(index, shape)| Placement {
                    bvh,
                    to_world: shape.to_world,
                    shape: (*index, shape.flip_normals),
                }));
                let Shape { geometry, material, .. } = users[0].1;
                self.bvhs.push(vec![(0, Shape::new(geometry, Affine3A::IDENTITY, material))]);
            }
        }
    }
}

impl Repeat<'_> {
    /// The primitives in one copy. A shape with none counts as one, since it too takes time to copy.
    fn size(&self, scene: &Scene) -> usize {
        let shapes = match self {
            Self::Group(members, _) => &members[..],
            Self::Mesh(users) => &users[..1],
        };
        shapes.iter().map(|(_, shape)| size(scene, shape).max(1)).sum()
    }

    /// The primitives that copying adds.
    fn cost(&self, scene: &Scene) -> usize {
        let uses = match self {
            Self::Group(_, instances) => instances.len(),
            Self::Mesh(users) => users.len(),
        };
        match self.size(scene) {
            ..=TRIVIAL_SIZE => 0,
            size => size.saturating_mul(uses - 1),
        }
    }
}

/// The shapes and the instances of each group that has both.
fn groups(scene: &Scene) -> impl Iterator<Item = (Vec<Member>, Vec<&Instance>)> {
    let (members, mut instances) = (scene.groups(), BTreeMap::<_, Vec<_>>::new());
    scene.instances.iter().for_each(|instance| instances.entry(instance.group).or_default().push(instance));
    instances.into_iter().filter_map(move |(group, instances)| {
        let members = members.get(&group)?.iter().map(|&index| (index as u32, scene.shapes[index]));
        Some((members.collect(), instances))
    })
}

fn copies<'a>(members: &'a [Member], instance: &'a Instance) -> impl Iterator<Item = Member> + 'a {
    members.iter().map(|(index, shape)| (*index, instance.place(shape)))
}

fn is_round((_, shape): &Member) -> bool {
    shape.geometry.analytic().is_some_and(|analytic| analytic.roundness != Roundness::Any)
}

fn keeps_angles(instance: &Instance) -> bool {
    let metric = instance.to_world.matrix3.transpose() * instance.to_world.matrix3;
    (metric * metric.x_axis.x.recip()).abs_diff_eq(Mat3A::IDENTITY, 1e-5)
}
