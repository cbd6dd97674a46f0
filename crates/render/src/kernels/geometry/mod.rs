//! The scene's surfaces, and the rays that are traced against them.
//!
//! [`Geometry`] is the interface. Behind it, one of the layouts in `traversal` finds the primitives along a
//! ray, `intersect` tests them, and `interpolate` computes the [`Surface`](super::surface::Surface) at a hit.

pub(crate) mod instance;
mod interpolate;
mod intersect;
pub(crate) mod primitive;
pub(crate) mod ray;
mod skip;
mod spawn;
pub(crate) mod transform;
pub(crate) mod traversal;
pub(crate) mod triangle;
pub(crate) mod watertight;

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Dyn, Spec, Table, is_native};

use self::instance::Instance;
use self::primitive::{Extra, Features};
pub use self::ray::{Hit, Ray};
pub use self::skip::Skip;
use self::traversal::Traversal;

/// An axis-aligned bounding box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Data)]
pub struct Bounds {
    /// The least coordinates.
    pub min: Vec3,
    /// The greatest coordinates.
    pub max: Vec3,
}

impl Bounds {
    /// The largest magnitude of a coordinate within the box.
    #[inline]
    pub(crate) fn magnitude(&self) -> f32 {
        self.min.abs().max(self.max.abs()).max_element()
    }
}

/// The surfaces of a scene in an acceleration structure. [`accel::build`](crate::accel::build) makes it.
#[derive(Debug, Bindings)]
pub struct Geometry {
    /// A box around every surface, or the origin if there is none.
    pub bounds: Bounds,
    /// The number of the scene's triangles, shapes and instances, which does not depend on the layout.
    pub(crate) size: u32,
    pub(crate) features: Spec<Features>,
    /// Whether rays may have a [`Skip`]. A renderer whose rays have none turns this off, which removes their cost.
    pub(crate) skips: Spec<bool>,
    pub(crate) extras: Table<Extra>,
    pub(crate) instances: Table<Instance>,
    /// The acceleration structure. A shader holds the code of its concrete type alone.
    pub(crate) traversal: Dyn<dyn Traversal>,
}

impl Geometry {
    /// The closest hit along `ray`, or with `any_hit` the first hit that is found.
    #[inline]
    pub fn trace(&self, ray: &Ray, any_hit: bool) -> Option<Hit> {
        self.traversal.get().trace(self, ray, any_hit)
    }

    /// Any hit along `shadow`, if there is such a ray, and the closest hit along `ray`. This is quicker than
    /// two calls of [`Self::trace`], both on a GPU and in SIMD lanes.
    #[inline]
    pub fn trace_both(&self, shadow: Option<Ray>, ray: &Ray) -> (Option<Hit>, Option<Hit>) {
        self.traversal.get().trace_both(self, shadow, ray)
    }

    /// The index in the scene's list of the shape that was hit. This is quicker than [`Self::surface`].
    #[inline]
    pub fn shape(&self, hit: &Hit) -> u32 {
        let primitive = self.traversal.get().primitive(hit.primitive);
        primitive.shape_through(self.instance(&primitive, hit.instance))
    }

    /// The result of [`Self::shape`] in a GPU's layouts, and `None` in a CPU's. It cannot fail, so a driver drops
    /// its code if the result is unused.
    #[inline]
    pub(crate) fn shape_on_gpu(&self, hit: &Hit) -> Option<u32> {
        // rustc could not remove the virtual call, and its code never sorts threads.
        if is_native() {
            return None;
        }
        let primitive = self.traversal.get().primitive_on_gpu(hit.primitive);
        primitive.map(|primitive| primitive.shape_through(self.instance(&primitive, hit.instance)))
    }
}
