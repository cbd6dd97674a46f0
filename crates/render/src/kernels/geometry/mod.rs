//! The scene's surfaces, and what a ray finds among them.

pub(crate) mod analytic;
pub(crate) mod compressed;
mod hits;
pub(crate) mod instance;
pub(crate) mod primitive;
pub(crate) mod query;
pub(crate) mod ray;
mod skip;
mod spawn;
pub(crate) mod tiny;
pub(crate) mod triangle;
pub(crate) mod wide;

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Native, Spec, Table, is_native};

use self::compressed::{Node, Opaque};
use self::instance::Instance;
use self::primitive::{Attributes, Extra, Features, Primitive};
use self::query::Queries;
pub use self::ray::{Hit, Ray};
pub use self::skip::Skip;
use self::tiny::Tiny;
use self::wide::WideTree;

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

impl Bounds {
    /// The greatest size of a coordinate within it.
    pub(crate) fn reach(&self) -> f32 {
        self.min.abs().max(self.max.abs()).max_element()
    }
}

/// The surfaces of a scene, ready to trace. [`accel::build`](crate::accel::build) makes it.
#[derive(Debug, Bindings)]
pub struct Geometry {
    /// A box around every surface; the origin if there is none.
    pub bounds: Bounds,
    /// The triangles, shapes and instances of the scene. It is the same in every layout.
    pub(crate) size: u32,
    pub(crate) features: Spec<Features>,
    /// [`SMALL_STACK`] or [`LARGE_STACK`] in the GPU's layout, and 0 in the CPU's.
    pub(crate) stack_size: Spec<u32>,
    /// Whether the GPU's tree is so deep that the rays of a warp end far apart.
    pub(crate) is_deep: Spec<bool>,
    /// Whether any ray has a [`Skip`]. A renderer whose rays have none turns this off, and their cost with it.
    pub(crate) skips: Spec<bool>,
    pub(crate) opaque: Opaque,
    /// The GPU's trees. Their roots come first, starting with the world's.
    pub(crate) nodes: Table<Node>,
    /// The leaves of the GPU's tree.
    pub(crate) primitives: Table<Primitive>,
    pub(crate) attributes: Table<Attributes>,
    pub(crate) extras: Table<Extra>,
    pub(crate) instances: Table<Instance>,
    pub(crate) queries: Queries,
    /// The CPU's tree, with its own primitives and attributes.
    pub(crate) wide: Native<WideTree>,
    pub(crate) tiny: Tiny,
}

impl Geometry {
    /// The nearest hit along `ray`, or with `any_hit` the first that is found.
    #[inline]
    pub fn trace(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if self.queries.is_used.0 && !is_native() {
            self.trace_by_query(ray, any_hit)
        } else if self.stack_size.0 != 0 {
            self.trace_compressed(0, ray, any_hit)
        } else if is_native() {
            self.wide.trace(ray, any_hit)
        } else {
            let (any, nearest) = self.trace_in_lanes(any_hit.then_some(*ray), (!any_hit).then_some(*ray));
            any.or(nearest)
        }
    }

    /// Any hit along `shadow`, if there is such a ray, and the nearest hit along `ray`. On a GPU that is
    /// quicker than two calls of [`Self::trace`].
    #[inline(always)]
    pub fn trace_both(&self, shadow: Option<Ray>, ray: &Ray) -> (Option<Hit>, Option<Hit>) {
        if self.stack_size() == 0 && !is_native() {
            self.trace_in_lanes(shadow, Some(*ray))
        } else if !self.is_deep.0 || self.queries.is_used.0 {
            let blocker = shadow.and_then(|shadow| self.trace(&shadow, true));
            (blocker, if ray.t_max > 0.0 { self.trace(ray, false) } else { None })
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

    fn trace_in_lanes(&self, any: Option<Ray>, nearest: Option<Ray>) -> (Option<Hit>, Option<Hit>) {
        if self.is_tiny() {
            return (
                any.and_then(|ray| self.trace_tiny(&ray)),
                nearest.and_then(|ray| self.trace_tiny(&ray)),
            );
        }
        let absent = Ray { t_max: 0.0, ..Ray::new(Vec3::ZERO, Vec3::ZERO) };
        let (any, nearest): (Hit, Hit) =
            self.wide.call(WideTree::TRACE, (any.unwrap_or(absent), nearest.unwrap_or(absent)));
        (any.found(), nearest.found())
    }

    /// Walks the GPU's tree from the node at position `root`.
    pub(super) fn trace_compressed(&self, root: u32, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if self.stack_size() == SMALL_STACK {
            compressed::trace::<SMALL_STACK>(self, root, ray, any_hit)
        } else {
            compressed::trace::<LARGE_STACK>(self, root, ray, any_hit)
        }
    }
}
