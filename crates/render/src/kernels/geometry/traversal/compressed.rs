//! The GPU's traversal of a compressed 8-wide BVH, after Ylitie, Karras and Laine (2017).
//!
//! An instance takes the place of a [node](super::compressed_node). So instances too are visited from near to
//! far, and one loop walks both the top-level BVH and the bottom-level ones.

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Linkable, Spec, Table};

use super::Traversal;
use super::compressed_node::{HiddenConstants, Node};
use crate::kernels::KERNELS;
use crate::kernels::geometry::primitive::{Attributes, Features, Primitive};
use crate::kernels::geometry::triangle::Shear;
use crate::kernels::geometry::{Geometry, Hit, Ray};

/// The most levels in a BVH, those of its instances included. The traversal's stack holds at most one entry for each.
pub(crate) const MAX_DEPTH: usize = 64;
/// The stack that serves nearly every scene. A shader clears its stack in every thread, so the full one would cost short
/// paths up to a quarter of their time.
pub(crate) const SHORT_STACK: usize = 16;

/// The layout for a GPU.
#[derive(Bindings, Linkable)]
pub(crate) struct CompressedBvh {
    /// The nodes of the top-level BVH and of all bottom-level ones. Their roots come first, starting with the
    /// top level's.
    pub nodes: Table<Node>,
    /// The primitives, in the order of the leaves.
    pub primitives: Table<Primitive>,
    pub attributes: Table<Attributes>,
    /// Whether the BVH is so deep that the threads of a warp finish far apart.
    pub is_deep: Spec<bool>,
    /// Whether the BVH has at most [`SHORT_STACK`] levels.
    pub fits_short_stack: Spec<bool>,
    pub constants: HiddenConstants,
}

impl CompressedBvh {
    /// Traces a ray through the BVH whose root is the node at index `root`.
    #[inline]
    pub(super) fn trace_from(&self, geometry: &Geometry, root: u32, ray: &Ray, any_hit: bool) -> Option<Hit> {
        self.traverse::<false>(geometry, root, ray, any_hit, ray).1.found()
    }

    /// Traces the `first` ray. With `CONTINUES`, if that is an any-hit ray, the same loop goes on to the
    /// closest hit of the `second`.
    ///
    /// Gives the hit of the first ray if the loop went on, and the hit of the last ray that it traced.
    #[inline]
    fn traverse<const CONTINUES: bool>(
        &self,
        geometry: &Geometry,
        root: u32,
        first: &Ray,
        any_hit: bool,
        second: &Ray,
    ) -> (Hit, Hit) {
        if self.fits_short_stack.0 {
            self.traverse_with::<CONTINUES, SHORT_STACK>(geometry, root, first, any_hit, second)
        } else {
            self.traverse_with::<CONTINUES, MAX_DEPTH>(geometry, root, first, any_hit, second)
        }
    }

    /// [`Self::traverse`] with a stack of `N` entries.
    #[inline]
    fn traverse_with<const CONTINUES: bool, const N: usize>(
        &self,
        geometry: &Geometry,
        root: u32,
        first: &Ray,
        any_hit: bool,
        second: &Ray,
    ) -> (Hit, Hit) {
        let (mut stack, mut earlier) = (NodeStack { groups: [NodeGroup::default(); N], len: 0 }, Hit::NONE);
        let mut state = RayState::start(geometry, root, first, any_hit);
        // With the restart at the top and one exit at the bottom, NVIDIA's compiler copies the fewest registers.
        let mut is_over = false;
        loop {
            if CONTINUES && is_over {
                earlier = state.hit();
                (state, stack.len) = (RayState::start(geometry, root, second, false), 0);
            }
            let given = |any_hit: bool| if CONTINUES && !any_hit { *second } else { *first };
            is_over = !state.step(self, geometry, given, &mut stack);
            if is_over & !(CONTINUES & state.any_hit) {
                break;
            }
        }
        (earlier, state.hit())
    }

    /// A copy that shares nothing with the original, on the host or on a device.
    pub fn duplicate(&self) -> Self {
        Self {
            nodes: self.nodes.to_vec().into(),
            primitives: self.primitives.to_vec().into(),
            attributes: self.attributes.to_vec().into(),
            ..*self
        }
    }
}

impl Traversal for CompressedBvh {
    #[inline]
    fn trace(&self, geometry: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit> {
        self.trace_from(geometry, 0, ray, any_hit)
    }

    /// In a deep BVH one loop traces `shadow` and then `ray`, so that no thread waits for its warp between the two.
    #[inline]
    fn trace_both(&self, geometry: &Geometry, shadow: Option<Ray>, ray: &Ray) -> (Option<Hit>, Option<Hit>) {
        if !self.is_deep.0 {
            return self.trace_in_turn(geometry, shadow, ray);
        }
        let (blocker, hit) =
            self.traverse::<true>(geometry, 0, &shadow.unwrap_or(*ray), shadow.is_some(), ray);
        (blocker.found(), hit.found())
    }

    #[inline]
    fn primitive(&self, index: u32) -> Primitive {
        self.primitives[index as usize]
    }

    #[inline]
    fn primitive_on_gpu(&self, index: u32) -> Option<Primitive> {
        self.primitives.get(index as usize).copied()
    }

    #[inline]
    fn attributes(&self, index: u32) -> Attributes {
        self.attributes[index as usize]
    }
}

/// The children of one node that a ray has yet to visit.
#[derive(Clone, Copy, Debug, Default, Data)]
struct NodeGroup {
    /// The node's [`Node::first_child`].
    first: u32,
    /// The slots to visit in the low byte, and all slots that hold a node in the high byte.
    slots: u32,
}

/// The groups that a ray has postponed. An empty group marks the point at which the ray leaves an instance.
///
/// `N` is a power of 2, and no less than the BVH's levels. So the stack cannot be full, and a shader does not spend a thirtieth of
/// its traversal on checking that.
struct NodeStack<const N: usize> {
    groups: [NodeGroup; N],
    len: u32,
}

impl<const N: usize> NodeStack<N> {
    #[inline]
    fn push(&mut self, group: NodeGroup) {
        debug_assert!((self.len as usize) < N, "the BVH is deeper than its builder said");
        self.groups[self.len as usize & (N - 1)] = group;
        self.len += 1;
    }

    /// Removes the top group, of which there must be one.
    #[inline]
    fn pop(&mut self) -> NodeGroup {
        self.len -= 1;
        self.groups[self.len as usize & (N - 1)]
    }
}

impl NodeGroup {
    #[inline]
    fn is_empty(&self) -> bool {
        self.slots & 0xff == 0
    }

    /// Removes the child that comes first in a ray's [`RaySetup::slot_order`], and returns its index.
    #[inline]
    fn take_first(&mut self, slot_order: u32) -> u32 {
        let slot = prefer(prefer(prefer(self.slots & 0xff, slot_order), slot_order >> 8), slot_order >> 16);
        self.slots ^= slot;
        self.first + (self.slots >> 24 & (slot - 1)).count_ones()
    }
}

/// The `slots` that are also `preferred`, or all of them if none is.
#[inline]
fn prefer(slots: u32, preferred: u32) -> u32 {
    if slots & preferred != 0 { slots & preferred } else { slots }
}

/// The primitives of one node that a ray has yet to test.
#[derive(Clone, Copy, Debug, Default)]
struct PrimitiveGroup {
    /// The node's [`Node::first_primitive`].
    first: u32,
    /// All its primitives, as the bits of [`Node::contents`] without the low byte.
    present: u32,
    /// Those of them that are left to test.
    hits: u32,
}

impl PrimitiveGroup {
    #[inline]
    fn is_empty(&self) -> bool {
        self.hits == 0
    }

    /// Removes the first primitive, and returns its index.
    #[inline]
    fn take_first(&mut self) -> u32 {
        let below = self.hits - 1;
        let index = self.first + (self.present & below & !self.hits).count_ones();
        self.hits &= below;
        index
    }
}

/// What the box and triangle tests precompute from a ray's direction.
#[derive(Clone, Copy, Debug)]
struct RaySetup {
    inverse: Vec3,
    shear: Shear,
    /// A byte for each axis, which holds the slots on the side that is visited first.
    slot_order: u32,
}

impl RaySetup {
    #[inline]
    fn of(ray: &Ray, is_far_first: bool, features: &Features) -> Self {
        let inverse = ray.inverse_direction();
        let x: u32 = if inverse.x < 0.0 { 0xaa } else { 0x55 };
        let y: u32 = if inverse.y < 0.0 { 0xcc } else { 0x33 };
        let z: u32 = if inverse.z < 0.0 { 0xf0 } else { 0x0f };
        Self {
            inverse,
            shear: Shear::new(ray.direction, inverse, features),
            slot_order: (z | y << 8 | x << 16) ^ if is_far_first { 0xff_ffff } else { 0 },
        }
    }
}

/// The state of one ray's traversal. Every step takes the same stack, which is empty at the start.
///
/// A GPU copies each changing value at the joins of a step's branches. So what only rare branches need of the ray is not here: a
/// step is given a function from [`Self::any_hit`] to the ray in world space.
#[derive(Clone, Copy, Debug)]
struct RayState {
    /// The ray in the space of the current BVH, cut short at the closest hit so far.
    ray: Ray,
    setup: RaySetup,
    /// The instance that the ray entered last.
    instance: u32,
    /// Whether the first hit ends the traversal.
    any_hit: bool,
    group: NodeGroup,
    /// The primitives that are being tested.
    pending: PrimitiveGroup,
    /// The primitives of a node that the ray has visited meanwhile.
    waiting: PrimitiveGroup,
    hit_primitive: u32,
    hit_u: f32,
    hit_v: f32,
    hit_instance: u32,
}

impl RayState {
    /// The state of a ray that is about to visit the node at index `root`.
    #[inline]
    fn start(geometry: &Geometry, root: u32, ray: &Ray, any_hit: bool) -> Self {
        Self {
            ray: *ray,
            setup: RaySetup::of(ray, any_hit && ray.is_unbounded(), &geometry.features.0),
            instance: 0,
            any_hit,
            group: NodeGroup { first: root, slots: 1 },
            pending: PrimitiveGroup::default(),
            waiting: PrimitiveGroup::default(),
            hit_primitive: Hit::NONE.primitive,
            hit_u: 0.0,
            hit_v: 0.0,
            hit_instance: 0,
        }
    }

    /// Visits a node and tests primitives. Returns false once the traversal is over.
    ///
    /// In a deep BVH a step tests one primitive, since more would keep a warp waiting for its fullest leaf. The ray goes on
    /// through the nodes meanwhile, until it finds more primitives: the speculative traversal of Aila and Laine (2009). With
    /// instances it cannot, since a node may take it to another space.
    #[inline]
    fn step<const N: usize>(
        &mut self,
        bvh: &CompressedBvh,
        geometry: &Geometry,
        given: impl Fn(bool) -> Ray,
        stack: &mut NodeStack<N>,
    ) -> bool {
        let features = &geometry.features.0;
        let is_free = if features.instances { self.pending.is_empty() } else { self.waiting.is_empty() };
        if is_free & self.has_nodes(stack) {
            self.visit_node(bvh, features, &given, stack);
        }
        if self.pending.is_empty() {
            self.pending = self.waiting;
            self.waiting.hits = 0;
        }
        if !bvh.is_deep.0 {
            while !self.pending.is_empty() {
                self.test_primitive(bvh, geometry, &given);
            }
        } else if !self.pending.is_empty() {
            self.test_primitive(bvh, geometry, &given);
        }
        let has_work = (self.pending.hits | self.waiting.hits != 0) | self.has_nodes(stack);
        has_work & !(self.any_hit & (self.hit_primitive != Hit::NONE.primitive))
    }

    #[inline]
    fn has_nodes<const N: usize>(&self, stack: &NodeStack<N>) -> bool {
        self.group.slots & 0xff | stack.len != 0
    }

    /// Visits the next node. There is one, unless all that is left is to leave an instance.
    #[inline]
    fn visit_node<const N: usize>(
        &mut self,
        bvh: &CompressedBvh,
        features: &Features,
        given: &impl Fn(bool) -> Ray,
        stack: &mut NodeStack<N>,
    ) {
        if self.group.is_empty() {
            self.group = stack.pop();
            if features.instances && self.group.is_empty() {
                if stack.len == 0 {
                    return;
                }
                self.group = stack.pop();
                self.change_space(given(self.any_hit), features);
            }
        }
        let node = bvh.nodes[self.group.take_first(self.setup.slot_order) as usize];
        if !self.group.is_empty() {
            stack.push(self.group);
        }
        if features.instances && node.is_instance() {
            stack.push(NodeGroup::default());
            self.group = NodeGroup { first: node.first_child, slots: 1 };
            self.instance = node.first_primitive;
            self.change_space(node.instance_transform().ray(&given(self.any_hit)), features);
            return;
        }
        let hits = node.intersect(&self.ray, self.setup.inverse, bvh.constants);
        self.group = NodeGroup { first: node.first_child, slots: node.contents << 24 | hits & 0xff };
        self.waiting =
            PrimitiveGroup { first: node.first_primitive, present: node.contents >> 8, hits: hits >> 8 };
    }

    /// Continues with `ray`, which is the same ray in another space.
    #[inline]
    fn change_space(&mut self, ray: Ray, features: &Features) {
        self.ray = Ray { t_max: self.ray.t_max, ..ray };
        self.setup = RaySetup::of(&ray, self.any_hit && self.ray.is_unbounded(), features);
    }

    /// Tests the first pending primitive, and records any hit on it.
    #[inline]
    fn test_primitive(&mut self, bvh: &CompressedBvh, geometry: &Geometry, given: &impl Fn(bool) -> Ray) {
        let (index, shear, instance) = (self.pending.take_first(), self.setup.shear, self.instance);
        let ray = Ray { skip: given(self.any_hit).skip, ..self.ray };
        geometry.intersect(&bvh.primitives[index as usize], index, instance, &ray, &shear, |hit| {
            self.ray.t_max = hit.t;
            self.hit_primitive = index;
            self.hit_u = hit.u;
            self.hit_v = hit.v;
            self.hit_instance = instance;
        });
    }

    /// The closest hit so far.
    #[inline]
    fn hit(&self) -> Hit {
        Hit {
            t: self.ray.t_max,
            primitive: self.hit_primitive,
            u: self.hit_u,
            v: self.hit_v,
            instance: self.hit_instance,
        }
    }
}
