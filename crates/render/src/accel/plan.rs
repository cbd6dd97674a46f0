//! Decides which shapes are copied into world space, and which share a tree through instances.
//!
//! Copies are quicker to trace, and a scene with no instance has simpler kernels. So whatever repeats is copied,
//! the cheapest first, until the copies reach a budget.

use std::collections::BTreeMap;

use glam::{Affine3A, Mat3A};
use raywarp_scene::{Geometry, Instance, Mesh, MeshId, Scene, Shape};

/// The primitives that copies may add to any scene. A larger one may grow by half.
const FREE_COPIES: usize = 1 << 20;

/// The most primitives whose copy takes about the memory of an instance.
const TRIVIAL_SIZE: usize = 2;

/// A shape in the space of its tree, and its position in the scene's list.
pub type Member = (u32, Shape);

/// One use of a shared tree.
pub struct Placement {
    /// The tree's position in [`Plan::trees`].
    pub tree: usize,
    pub to_world: Affine3A,
    /// The position of the ordinary shape that this stands for, and whether it reverses its normals. An instance
    /// of a group has 0 and false.
    pub shape: (u32, bool),
}

/// The shapes of each tree, the world's first, and where the others appear.
pub struct Plan {
    pub trees: Vec<Vec<Member>>,
    pub placements: Vec<Placement>,
}

/// Something that appears more than once.
enum Repeat<'a> {
    Group(Vec<Member>, Vec<&'a Instance>),
    /// The ordinary shapes that have one mesh.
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
    /// `budget` is the most primitives that copies may add, if not the usual number.
    pub fn new(scene: &Scene, budget: Option<usize>) -> Self {
        let mut plan = Self { trees: vec![Vec::new()], placements: Vec::new() };
        let numbered = (0..).zip(scene.shapes.iter().copied());
        let mut ordinary = Vec::from_iter(numbered.filter(|(_, shape)| shape.group.is_none()));
        let mut repeats = Vec::new();
        for (members, instances) in groups(scene) {
            // Spheres and cylinders must be round in world space.
            if members.iter().any(is_round) && !instances.iter().all(|instance| keeps_angles(instance)) {
                plan.share(Repeat::Group(members, instances));
            } else if let [only] = instances[..] {
                ordinary.extend(copies(&members, only));
            } else {
                repeats.push(Repeat::Group(members, instances));
            }
        }
        let mut users = BTreeMap::<MeshId, Vec<Member>>::new();
        for (index, shape) in ordinary {
            match shape.geometry {
                Geometry::Mesh(id) => users.entry(id).or_default().push((index, shape)),
                _ => plan.trees[0].push((index, shape)),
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
        plan.trees[0].sort_by_key(|member| member.0);
        plan
    }

    fn copy(&mut self, repeat: Repeat) {
        match repeat {
            Repeat::Group(members, instances) => {
                self.trees[0].extend(instances.into_iter().flat_map(|instance| copies(&members, instance)));
            }
            Repeat::Mesh(users) => self.trees[0].extend(users),
        }
    }

    fn share(&mut self, repeat: Repeat) {
        let tree = self.trees.len();
        match repeat {
            Repeat::Group(members, instances) => {
                let place =
                    |instance: &Instance| Placement { tree, to_world: instance.to_world, shape: (0, false) };
                self.placements.extend(instances.into_iter().map(place));
                self.trees.push(members);
            }
            Repeat::Mesh(users) => {
                self.placements.extend(users.iter().map(|(index, shape)| Placement {
                    tree,
                    to_world: shape.to_world,
                    shape: (*index, shape.flip_normals),
                }));
                let Shape { geometry, material, .. } = users[0].1;
                self.trees.push(vec![(0, Shape::new(geometry, Affine3A::IDENTITY, material))]);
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
    matches!(shape.geometry, Geometry::Sphere | Geometry::Cylinder)
}

fn keeps_angles(instance: &Instance) -> bool {
    let metric = instance.to_world.matrix3.transpose() * instance.to_world.matrix3;
    (metric * metric.x_axis.x.recip()).abs_diff_eq(Mat3A::IDENTITY, 1e-5)
}
