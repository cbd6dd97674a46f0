//! The GPU's traversal of a compressed 8-wide tree.
//!
//! It follows Ylitie, Karras and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed
//! Wide BVHs", 2017, but gives each slot of a node fixed bits in the hit mask. A child that is hit then
//! costs one OR with a constant, and bit counts turn bits into indices afterwards.
//!
//! An instance takes the place of a node, so instances too are visited from near to far, and one loop walks
//! both levels.

use glam::{Mat3, UVec2, UVec4, Vec3};
use raywarp_kernel::{Data, Stack};

use super::Geometry;
use super::instance::{Entrance, Instance};
use super::primitive::{Features, Primitive};
use super::ray::{BOX_SLACK, Hit, Ray};
use super::triangle::Shear;

/// The most primitives in one slot of a node.
pub const LEAF_SIZE: u32 = 3;

/// The float in which bits 8 to 15 count whole units.
const MANTISSA_BIAS: f32 = 32768.0;

/// Two constants that reach the shader as arguments. Seeing their values, NVIDIA's compiler would choose
/// instructions of the unit that the comparisons already keep busy.
#[derive(Clone, Copy, Debug, Data)]
pub struct Opaque {
    mantissa_bias: u32,
    byte_shift: u32,
}

impl Opaque {
    pub const VALUES: Self = Self { mantissa_bias: MANTISSA_BIAS.to_bits(), byte_shift: 1 << 8 };
}

/// Up to eight children, in five 16-byte loads.
///
/// Bits 0, 1 and 2 of a slot's number say whether its child lies towards +x, +y and +z.
#[derive(Clone, Copy, Debug, Default, Data)]
pub struct Node {
    /// The least corner of the grid on which the children's boxes lie.
    pub origin: Vec3,
    /// The grid's spacing in x. It is negative in the [node of an instance](Self::of_instance).
    pub spacing_x: f32,
    /// The position of the first child that is a node. The others follow it in slot order.
    pub first_child: u32,
    /// The position of the first primitive. The others follow it in slot order.
    pub first_primitive: u32,
    /// Bit `s` is set if slot `s` holds a node, and bit `8 + 3 * s + i` if it holds an `i`th primitive.
    pub contents: u32,
    /// The spacing in y, whose low half is also the high half of the spacing in z.
    pub spacing_yz: u32,
    /// For each axis, grid lines as bytes: the eight lower bounds, then the eight upper bounds.
    pub planes: [UVec4; 3],
}

impl Node {
    /// The node that leads into the instance at position `index`.
    pub fn of_instance(instance: &Instance, index: u32) -> Self {
        let Entrance { origin, to_local } = instance.entrance;
        let planes = to_local.to_cols_array_2d().map(|[x, y, z]| [x, y, z, 0.0].map(f32::to_bits).into());
        let (first_child, first_primitive) = (instance.root, index);
        Self { origin, spacing_x: -1.0, first_child, first_primitive, planes, ..Self::default() }
    }

    /// The node for lists that have this many more nodes and primitives before those of its tree.
    pub fn after(&self, nodes: u32, primitives: u32) -> Self {
        let first_primitive = self.first_primitive + if self.is_instance() { 0 } else { primitives };
        Self { first_child: self.first_child + nodes, first_primitive, ..*self }
    }

    #[inline]
    fn is_instance(&self) -> bool {
        self.spacing_x < 0.0
    }

    /// In the node of an instance, the way into that.
    #[inline]
    fn entrance(&self) -> Entrance {
        let axis =
            |bits: UVec4| Vec3::new(f32::from_bits(bits.x), f32::from_bits(bits.y), f32::from_bits(bits.z));
        let to_local = Mat3::from_cols(axis(self.planes[0]), axis(self.planes[1]), axis(self.planes[2]));
        Entrance { origin: self.origin, to_local }
    }

    /// The grid's spacing.
    #[inline]
    pub fn spacing(&self) -> Vec3 {
        Vec3::new(self.spacing_x, f32::from_bits(self.spacing_yz), f32::from_bits(self.spacing_yz << 16))
    }

    /// The bits of [`Self::contents`] that belong to children whose boxes the ray meets.
    #[inline]
    fn intersect(&self, ray: &Ray, inverse: Vec3, opaque: Opaque) -> u32 {
        let (step, start) = (self.spacing() * inverse, (self.origin - ray.origin) * inverse);
        let x = Slabs::new(self.planes[0], step.x, start.x, inverse.x < 0.0, opaque);
        let y = Slabs::new(self.planes[1], step.y, start.y, inverse.y < 0.0, opaque);
        let z = Slabs::new(self.planes[2], step.z, start.z, inverse.z < 0.0, opaque);
        let limit = ray.t_max.to_bits() as i32;
        // Written out, since every shift and mask must become a constant.
        let hits = slot_hits::<0>(&x, &y, &z, limit)
            | slot_hits::<1>(&x, &y, &z, limit)
            | slot_hits::<2>(&x, &y, &z, limit)
            | slot_hits::<3>(&x, &y, &z, limit)
            | slot_hits::<4>(&x, &y, &z, limit)
            | slot_hits::<5>(&x, &y, &z, limit)
            | slot_hits::<6>(&x, &y, &z, limit)
            | slot_hits::<7>(&x, &y, &z, limit);
        hits & self.contents
    }
}

/// A node's planes on one axis, as a ray meets them: grid line `q` is at distance `start + q * step`.
struct Slabs {
    near: UVec2,
    far: UVec2,
    step: f32,
    start: f32,
    biased_start: f32,
    opaque: Opaque,
}

impl Slabs {
    #[inline]
    fn new(planes: UVec4, step: f32, start: f32, is_reversed: bool, opaque: Opaque) -> Self {
        let (lower, upper) = (UVec2::new(planes.x, planes.y), UVec2::new(planes.z, planes.w));
        let near = if is_reversed { upper } else { lower };
        let far = if is_reversed { lower } else { upper };
        Self { near, far, step, start, biased_start: step.mul_add(-MANTISSA_BIAS, start), opaque }
    }

    /// The bits of the distance to a slot's plane. Read as signed integers, positive floats keep their
    /// order and negative ones stay negative, and some GPUs compare three integers in one instruction.
    ///
    /// Two bytes of a word become floats by being placed in a mantissa, and two by a conversion, which keeps
    /// either unit from being the bottleneck. Without `mul_add` a driver refactors the sum into more work.
    #[inline]
    fn distance<const SLOT: u32>(&self, planes: UVec2) -> i32 {
        let (word, byte) = (if SLOT < 4 { planes.x } else { planes.y }, SLOT % 4);
        let word = if byte % 2 == 0 { word.wrapping_mul(self.opaque.byte_shift) } else { word };
        let distance = if byte < 2 {
            f32::from_bits(word & 0xff00 | self.opaque.mantissa_bias).mul_add(self.step, self.biased_start)
        } else {
            ((word >> 24) as f32).mul_add(self.step, self.start)
        };
        distance.to_bits() as i32
    }
}

#[inline]
fn slot_hits<const SLOT: u32>(x: &Slabs, y: &Slabs, z: &Slabs, limit: i32) -> u32 {
    let near = x.distance::<SLOT>(x.near).max(y.distance::<SLOT>(y.near)).max(z.distance::<SLOT>(z.near));
    let far = x.distance::<SLOT>(x.far).min(y.distance::<SLOT>(y.far)).min(z.distance::<SLOT>(z.far));
    let (near, far) = (f32::from_bits(near.max(0) as u32), f32::from_bits(far.min(limit) as u32));
    if near <= far * BOX_SLACK { 1 << SLOT | 7 << (8 + LEAF_SIZE * SLOT) } else { 0 }
}

/// The children of one node that a ray has yet to visit. It is what a traversal's stack holds.
/// There, an empty one marks the way out of an instance.
#[derive(Clone, Copy, Debug, Default, Data)]
struct Siblings {
    first: u32,
    /// The slots to visit in the low byte, and all slots that hold a node in the high byte.
    slots: u32,
}

impl Siblings {
    #[inline]
    fn is_empty(&self) -> bool {
        self.slots & 0xff == 0
    }

    /// Removes the sibling that comes first along the ray, and returns its position.
    #[inline]
    fn take_nearest(&mut self, near_sides: u32) -> u32 {
        let slot = prefer(prefer(prefer(self.slots & 0xff, near_sides), near_sides >> 8), near_sides >> 16);
        self.slots ^= slot;
        self.first + (self.slots >> 24 & (slot - 1)).count_ones()
    }
}

#[inline]
fn prefer(slots: u32, preferred: u32) -> u32 {
    if slots & preferred != 0 { slots & preferred } else { slots }
}

/// What the tests of boxes and triangles need to know of a ray's direction.
#[derive(Clone, Copy, Debug)]
struct Heading {
    inverse: Vec3,
    shear: Shear,
    /// A byte for each axis, of the slots on the side that the search starts from.
    near_sides: u32,
}

impl Heading {
    #[inline]
    fn of(ray: &Ray, from_afar: bool, features: &Features) -> Self {
        let inverse = ray.inverse_direction();
        let x: u32 = if inverse.x < 0.0 { 0xaa } else { 0x55 };
        let y: u32 = if inverse.y < 0.0 { 0xcc } else { 0x33 };
        let z: u32 = if inverse.z < 0.0 { 0xf0 } else { 0x0f };
        Self {
            inverse,
            shear: Shear::new(ray.direction, inverse, features),
            near_sides: (z | y << 8 | x << 16) ^ if from_afar { 0xff_ffff } else { 0 },
        }
    }
}

/// A ray on its way through the tree. Each step takes the same stack, which is empty at the start and again
/// at the end.
#[derive(Clone, Copy, Debug)]
struct Traversal {
    /// The ray as it was given.
    world_ray: Ray,
    /// The ray in the space of the current tree, cut short at the nearest hit so far.
    ray: Ray,
    heading: Heading,
    /// The instance that the ray entered last.
    instance: u32,
    /// Whether the first hit ends the traversal.
    any_hit: bool,
    siblings: Siblings,
    /// The primitives to test, as bits of the last node's `contents` without its low byte.
    pending: u32,
    /// All of that node's primitives, in the same form.
    present: u32,
    first_primitive: u32,
    hit_primitive: u32,
    hit_u: f32,
    hit_v: f32,
    hit_instance: u32,
}

impl Traversal {
    /// A traversal that is about to visit the node at position `root`.
    #[inline]
    fn start(geometry: &Geometry, root: u32, ray: &Ray, any_hit: bool) -> Self {
        Self {
            world_ray: *ray,
            ray: *ray,
            heading: Heading::of(ray, any_hit && ray.is_open(), &geometry.features.0),
            instance: 0,
            any_hit,
            siblings: Siblings { first: root, slots: 1 },
            pending: 0,
            present: 0,
            first_primitive: 0,
            hit_primitive: Hit::NONE.primitive,
            hit_u: 0.0,
            hit_v: 0.0,
            hit_instance: 0,
        }
    }

    /// Visits a node, unless the last one has primitives left, and tests primitives. In a deep tree it tests
    /// two at most, since more would keep a warp waiting for its fullest leaf. Returns false once the
    /// traversal is over.
    #[inline]
    fn step<const N: usize>(&mut self, geometry: &Geometry, stack: &mut Stack<Siblings, N>) -> bool {
        if self.pending == 0 {
            self.visit_node(geometry, stack);
        }
        if !geometry.is_deep.0 {
            while self.pending != 0 {
                let index = self.take_primitive();
                self.test_primitive(geometry, stack, index, geometry.primitives[index as usize]);
            }
        } else if self.pending != 0 {
            // Both loads start before either test. A lone primitive is tested twice, which is quicker than a branch.
            let first = self.take_primitive();
            let second = if self.pending != 0 { self.take_primitive() } else { first };
            let pair = (geometry.primitives[first as usize], geometry.primitives[second as usize]);
            self.test_primitive(geometry, stack, first, pair.0);
            self.test_primitive(geometry, stack, second, pair.1);
        }
        (self.pending | self.siblings.slots & 0xff | stack.len() as u32) != 0
    }

    /// Visits the next node, if one is left.
    #[inline]
    fn visit_node<const N: usize>(&mut self, geometry: &Geometry, stack: &mut Stack<Siblings, N>) {
        let features = geometry.features.0;
        if self.siblings.is_empty() {
            let Some(siblings) = stack.pop() else { return };
            self.siblings = siblings;
            if features.instances && siblings.is_empty() {
                let Some(siblings) = stack.pop() else { return };
                self.siblings = siblings;
                self.change_space(self.world_ray, &features);
            }
        }
        let node = geometry.nodes[self.siblings.take_nearest(self.heading.near_sides) as usize];
        if !self.siblings.is_empty() {
            stack.push(self.siblings);
        }
        if features.instances && node.is_instance() {
            stack.push(Siblings::default());
            self.siblings = Siblings { first: node.first_child, slots: 1 };
            self.instance = node.first_primitive;
            self.change_space(node.entrance().local(&self.world_ray), &features);
            return;
        }
        let hits = node.intersect(&self.ray, self.heading.inverse, geometry.opaque);
        self.siblings = Siblings { first: node.first_child, slots: node.contents << 24 | hits & 0xff };
        self.pending = hits >> 8;
        self.present = node.contents >> 8;
        self.first_primitive = node.first_primitive;
    }

    /// Goes on with `ray`, which is the same ray in another space.
    #[inline]
    fn change_space(&mut self, ray: Ray, features: &Features) {
        self.ray = Ray { t_max: self.ray.t_max, ..ray };
        self.heading = Heading::of(&ray, self.any_hit && self.ray.is_open(), features);
    }

    /// Removes the first pending primitive, and returns its position.
    #[inline]
    fn take_primitive(&mut self) -> u32 {
        let below = self.pending - 1;
        let index = self.first_primitive + (self.present & below & !self.pending).count_ones();
        self.pending &= below;
        index
    }

    /// Tests the primitive at position `index`.
    #[inline]
    fn test_primitive<const N: usize>(
        &mut self,
        geometry: &Geometry,
        stack: &mut Stack<Siblings, N>,
        index: u32,
        primitive: Primitive,
    ) {
        if let Some(hit) =
            geometry.intersect(&primitive, index, self.instance, &self.ray, &self.heading.shear)
        {
            self.ray.t_max = hit.t;
            self.hit_primitive = index;
            self.hit_u = hit.u;
            self.hit_v = hit.v;
            self.hit_instance = self.instance;
            if self.any_hit {
                self.pending = 0;
                self.siblings.slots = 0;
                stack.clear();
            }
        }
    }

    /// The nearest hit so far.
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

/// Runs a whole traversal with a stack of `N` entries.
#[inline]
pub fn trace<const N: usize>(geometry: &Geometry, root: u32, ray: &Ray, any_hit: bool) -> Option<Hit> {
    let mut stack = Stack::<Siblings, N>::new();
    let mut traversal = Traversal::start(geometry, root, ray, any_hit);
    while traversal.step(geometry, &mut stack) {}
    traversal.hit().found()
}

/// Traces `shadow` and then `ray` in one loop, so that no thread waits for its warp between the two.
#[inline]
pub fn trace_both<const N: usize>(
    geometry: &Geometry,
    shadow: Option<Ray>,
    ray: &Ray,
) -> (Option<Hit>, Option<Hit>) {
    let mut stack = Stack::<Siblings, N>::new();
    let mut traversal = Traversal::start(geometry, 0, &shadow.unwrap_or(*ray), shadow.is_some());
    let mut blocker = Hit::NONE;
    loop {
        if !traversal.step(geometry, &mut stack) {
            if !traversal.any_hit {
                break;
            }
            blocker = traversal.hit();
            traversal = Traversal::start(geometry, 0, ray, false);
        }
    }
    (blocker.found(), traversal.hit().found())
}
