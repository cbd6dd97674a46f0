//! A node of the compressed 8-wide BVH, and the test of a ray against its children's boxes.
//!
//! The node follows Ylitie, Karras and Laine, "Efficient Incoherent Ray Traversal on GPUs Through Compressed
//! Wide BVHs", 2017, but gives each slot fixed bits in the hit mask. A child that is hit then costs one OR with
//! a constant, and population counts turn bits into indices afterwards.

use glam::{Mat3, UVec2, UVec4, Vec3, Vec4};
use raywarp_kernel::{Data, is_native};

use crate::kernels::geometry::Ray;
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::ray::BOX_SLACK;
use crate::kernels::geometry::transform::ToObject;
use crate::kernels::geometry::watertight::Real;

/// The most primitives in one slot of a node.
pub(crate) const LEAF_SIZE: u32 = 3;

/// The float in which bits 8 to 15 count whole units.
const MANTISSA_BIAS: f32 = 32768.0;

/// Constants of the box test, which reach the shader as uniforms.
///
/// If NVIDIA's compiler saw their values, it would choose instructions of the unit that the comparisons already
/// keep busy.
#[derive(Clone, Copy, Debug, Data)]
pub(crate) struct HiddenConstants {
    mantissa_bias: u32,
    byte_shift: u32,
    one: u32,
}

impl Default for HiddenConstants {
    fn default() -> Self {
        Self { mantissa_bias: MANTISSA_BIAS.to_bits(), byte_shift: 1 << 8, one: 1 }
    }
}

impl HiddenConstants {
    /// The same `value`, of which a driver no longer knows the factors.
    #[inline]
    fn hide(&self, value: f32) -> f32 {
        f32::from_bits(value.to_bits().wrapping_mul(self.one))
    }

    /// The same constants, with a bias that seems to depend on `any` word. It then lies in a register, and so can share an
    /// instruction with a literal mask.
    #[inline]
    fn in_registers(self, any: u32) -> Self {
        Self { mantissa_bias: self.mantissa_bias | any & self.one.wrapping_sub(1), ..self }
    }
}

/// A node with up to eight children, which takes five 16-byte loads.
///
/// Bits 0, 1 and 2 of a slot's number say whether its child lies towards +x, +y and +z.
#[derive(Clone, Copy, Debug, Default, Data)]
pub(crate) struct Node {
    /// The least corner of the grid to which the children's boxes are quantised.
    pub origin: Vec3,
    /// The grid's spacing in x. It is negative in the [node of an instance](Self::of_instance).
    pub spacing_x: f32,
    /// The index of the first child that is a node. The other such children follow it in slot order.
    pub first_child: u32,
    /// The index of the first primitive. The other primitives follow it in slot order.
    pub first_primitive: u32,
    /// Bit `s` is set if slot `s` holds a node, and bit `8 + 3 * s + i` if it holds an `i`th primitive.
    pub contents: u32,
    /// The grid's spacing in y. The low half of this word is also the high half of the spacing in z.
    pub spacing_yz: u32,
    /// The quantised bounds on each axis, as bytes: the eight lower bounds, then the eight upper bounds.
    pub planes: [UVec4; 3],
}

impl Node {
    /// The node that stands for the instance at `index`. It holds the instance's transform in place of boxes,
    /// the root of its BVH as `first_child`, and `index` as `first_primitive`.
    pub fn of_instance(instance: &Instance, index: u32) -> Self {
        let ToObject { origin, linear } = instance.transform.to_object;
        let planes = linear.to_cols_array_2d().map(|[x, y, z]| [x, y, z, 0.0].map(f32::to_bits).into());
        let (first_child, first_primitive) = (instance.root, index);
        Self { origin, spacing_x: -1.0, first_child, first_primitive, planes, ..Self::default() }
    }

    /// The same node, once its BVH has been appended to tables that hold this many nodes and primitives.
    pub fn offset_by(&self, nodes: u32, primitives: u32) -> Self {
        let first_primitive = self.first_primitive + if self.is_instance() { 0 } else { primitives };
        Self { first_child: self.first_child + nodes, first_primitive, ..*self }
    }

    #[inline]
    pub(super) fn is_instance(&self) -> bool {
        self.spacing_x < 0.0
    }

    /// The transform in the node of an instance.
    #[inline]
    pub(super) fn instance_transform(&self) -> ToObject {
        let axis =
            |bits: UVec4| Vec3::new(f32::from_bits(bits.x), f32::from_bits(bits.y), f32::from_bits(bits.z));
        let linear = Mat3::from_cols(axis(self.planes[0]), axis(self.planes[1]), axis(self.planes[2]));
        ToObject { origin: self.origin, linear }
    }

    /// The grid's spacing on each axis.
    #[inline]
    pub fn spacing(&self) -> Vec3 {
        Vec3::new(self.spacing_x, f32::from_bits(self.spacing_yz), f32::from_bits(self.spacing_yz << 16))
    }

    /// The bits of [`Self::contents`] that belong to children whose boxes the ray hits. `inverse` holds the
    /// reciprocals of its direction.
    #[inline]
    pub(super) fn intersect(&self, ray: &Ray, inverse: Vec3, constants: HiddenConstants) -> u32 {
        let (step, start) = (self.spacing() * inverse, (self.origin - ray.origin) * inverse);
        let constants = constants.in_registers(self.contents);
        let x = Slabs::new(self.planes[0], step.x, start.x, inverse.x < 0.0, constants);
        let y = Slabs::new(self.planes[1], step.y, start.y, inverse.y < 0.0, constants);
        let z = Slabs::new(self.planes[2], step.z, start.z, inverse.z < 0.0, constants);
        if is_native() {
            return hits_on_host([x, y, z], ray.t_max) & self.contents;
        }
        let t_max = ray.t_max.to_bits() as i32;
        // The loop over the slots is unrolled, since every shift and mask must become a constant.
        let hits = slot_hits::<0>(&x, &y, &z, t_max)
            | slot_hits::<1>(&x, &y, &z, t_max)
            | slot_hits::<2>(&x, &y, &z, t_max)
            | slot_hits::<3>(&x, &y, &z, t_max)
            | slot_hits::<4>(&x, &y, &z, t_max)
            | slot_hits::<5>(&x, &y, &z, t_max)
            | slot_hits::<6>(&x, &y, &z, t_max)
            | slot_hits::<7>(&x, &y, &z, t_max);
        hits & self.contents
    }
}

/// A node's planes on one axis, as one ray meets them. Grid line `q` is at the distance `start + q * step`.
struct Slabs {
    near: UVec2,
    far: UVec2,
    step: f32,
    start: f32,
    biased_start: f32,
    constants: HiddenConstants,
}

impl Slabs {
    #[inline]
    fn new(planes: UVec4, step: f32, start: f32, is_reversed: bool, constants: HiddenConstants) -> Self {
        let (lower, upper) = (UVec2::new(planes.x, planes.y), UVec2::new(planes.z, planes.w));
        let near = if is_reversed { upper } else { lower };
        let far = if is_reversed { lower } else { upper };
        // Otherwise NVIDIA's compiler takes the factor that `step` and `start` share out of each plane's sum.
        let step = constants.hide(step);
        Self { near, far, step, start, biased_start: step.times_plus(-MANTISSA_BIAS, start), constants }
    }

    /// The bits of the distance to a slot's plane. Read as signed integers, positive floats keep their order
    /// and negative ones stay negative, and some GPUs compare three integers in one instruction.
    ///
    /// Two bytes of a word become floats by being placed in a mantissa, and two by a conversion, so that
    /// neither unit of the GPU is the bottleneck. Without `mul_add`, a driver refactors the sum into more work.
    #[inline]
    fn distance<const SLOT: u32>(&self, planes: UVec2) -> i32 {
        let (word, byte) = (if SLOT < 4 { planes.x } else { planes.y }, SLOT % 4);
        let word = if byte % 2 == 0 { word.wrapping_mul(self.constants.byte_shift) } else { word };
        let distance = if byte < 2 {
            f32::from_bits(word & 0xff00 | self.constants.mantissa_bias).mul_add(self.step, self.biased_start)
        } else {
            ((word >> 24) as f32).mul_add(self.step, self.start)
        };
        distance.to_bits() as i32
    }
}

/// All the bits that a slot has in [`Node::contents`] if the ray hits its box, and otherwise 0.
#[inline]
fn slot_hits<const SLOT: u32>(x: &Slabs, y: &Slabs, z: &Slabs, t_max: i32) -> u32 {
    let near = x.distance::<SLOT>(x.near).max(y.distance::<SLOT>(y.near)).max(z.distance::<SLOT>(z.near));
    let far = x.distance::<SLOT>(x.far).min(y.distance::<SLOT>(y.far)).min(z.distance::<SLOT>(z.far));
    let (near, far) = (f32::from_bits(near.max(0) as u32), f32::from_bits(far.min(t_max) as u32));
    if near <= far * BOX_SLACK { slot_bits(SLOT) } else { 0 }
}

#[inline]
fn slot_bits(slot: u32) -> u32 {
    1 << slot | 7 << (8 + LEAF_SIZE * slot)
}

/// The [`slot_hits`] of all slots, four at a time. The host traces a GPU's BVH too, while a render waits for its pilot.
#[inline]
fn hits_on_host(axes: [Slabs; 3], t_max: f32) -> u32 {
    let hits = [0, 1].map(|half| {
        let (near, far) = axes.iter().fold((Vec4::ZERO, Vec4::splat(t_max)), |(near, far), axis| {
            let distances =
                |word: u32| Vec4::from_array(word.to_le_bytes().map(f32::from)) * axis.step + axis.start;
            (near.max(distances(axis.near[half])), far.min(distances(axis.far[half])))
        });
        near.cmple(far * BOX_SLACK).bitmask()
    });
    (0..8).map(|slot| slot_bits(slot) * ((hits[0] | hits[1] << 4) >> slot & 1)).sum()
}
