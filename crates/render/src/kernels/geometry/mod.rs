//! The scene's surfaces, and what a ray finds among them.

pub(crate) mod analytic;
pub(crate) mod compressed;
pub(crate) mod primitive;
pub(crate) mod ray;
pub(crate) mod triangle;
pub(crate) mod wide;

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Spec, Table, is_native};

use self::compressed::{Node, Opaque};
use self::primitive::{Attributes, Features, Primitive};
pub use self::ray::{Hit, Ray};
use self::wide::WideTree;
use super::surface::Surface;

/// The stack that serves nearly every scene, in entries.
pub(crate) const SMALL_STACK: usize = 16;
/// The stack that serves any scene: the builder makes no tree deeper than this.
pub(crate) const LARGE_STACK: usize = 64;

/// An axis-aligned box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Bounds {
    /// The least coordinates.
    pub min: Vec3,
    /// The greatest coordinates.
    pub max: Vec3,
}

/// The surfaces of a scene, ready to trace. [`accel::build`](crate::accel::build) makes it.
#[derive(Debug, Bindings)]
pub struct Geometry {
    /// A box around every surface; the origin if there is none.
    pub bounds: Bounds,
    pub(crate) features: Spec<Features>,
    /// [`SMALL_STACK`] or [`LARGE_STACK`] in the GPU's layout, and 0 in the CPU's.
    pub(crate) stack_size: Spec<u32>,
    /// Whether the GPU's tree is so deep that the rays of a warp end far apart.
    pub(crate) is_deep: Spec<bool>,
    pub(crate) opaque: Opaque,
    /// The GPU's tree, whose first node is the root.
    pub(crate) nodes: Table<Node>,
    /// The leaves of the GPU's tree, or the analytic shapes of the CPU's.
    pub(crate) primitives: Table<Primitive>,
    pub(crate) attributes: Table<Attributes>,
    pub(crate) wide: WideTree,
}

impl Geometry {
    /// The nearest hit along `ray`, or with `any_hit` the first that is found.
    #[inline]
    pub fn trace(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if is_native() {
            match self.stack_size() {
                0 => crate::accel::simd::trace(self, ray, any_hit),
                _ => self.trace_compressed(ray, any_hit),
            }
        } else {
            assert!(self.stack_size() != 0, "this geometry was built for the CPU alone");
            self.trace_compressed(ray, any_hit)
        }
    }

    /// Whether there is a `shadow` ray that hits nothing, and the nearest hit along `ray`. On a GPU that is
    /// quicker than two calls of [`Self::trace`].
    #[inline(always)]
    pub fn trace_both(&self, shadow: Option<Ray>, ray: &Ray) -> (bool, Option<Hit>) {
        if !self.is_deep.0 {
            let is_clear = shadow.is_some_and(|shadow| self.trace(&shadow, true).is_none());
            (is_clear, if ray.t_max > 0.0 { self.trace(ray, false) } else { None })
        } else if self.stack_size() == SMALL_STACK {
            compressed::trace_both::<SMALL_STACK>(self, shadow, ray)
        } else {
            compressed::trace_both::<LARGE_STACK>(self, shadow, ray)
        }
    }

    /// The entries that a traversal's stack needs: [`SMALL_STACK`] or [`LARGE_STACK`], as a constant in
    /// a shader. It is 0 in the CPU's layout, which has no such traversal.
    #[inline]
    pub(crate) fn stack_size(&self) -> usize {
        self.stack_size.0 as usize
    }

    fn trace_compressed(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if self.stack_size() == SMALL_STACK {
            compressed::trace::<SMALL_STACK>(self, ray, any_hit)
        } else {
            compressed::trace::<LARGE_STACK>(self, ray, any_hit)
        }
    }

    /// The surface at a hit that [`Self::trace`] found along `ray`.
    #[inline]
    pub fn surface(&self, ray: &Ray, hit: &Hit) -> Surface {
        let features = self.features.0;
        let primitive = if is_native() {
            crate::accel::simd::primitive(self, hit.primitive)
        } else {
            self.primitives[hit.primitive as usize]
        };
        if features.analytic() && primitive.kind() != Primitive::TRIANGLE {
            return analytic::surface(&primitive, ray, hit, &features);
        }
        let mut surface = triangle::surface(&primitive, ray, hit);
        if (features.normals || features.uvs) && primitive.attributes != Primitive::NO_ATTRIBUTES {
            triangle::interpolate(&mut surface, &self.attributes[primitive.attributes as usize], &features);
        }
        surface
    }
}
