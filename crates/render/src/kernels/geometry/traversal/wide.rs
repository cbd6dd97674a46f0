//! The kernels' side of the CPU's wide BVH.
//!
//! The traversal is native code, in [`accel::wide`](crate::accel::wide). A kernel that rustc compiled calls it
//! directly, one ray at a time. A kernel in SIMD lanes makes a [`Native`] call, which hands over the rays of
//! all a core's gangs at once.

use glam::Vec3;
use raywarp_kernel::{Bindings, Data, Gang, GangFunctions, Linkable, Native, is_native};

use super::Traversal;
use crate::accel::wide::Bvh;
use crate::kernels::KERNELS;
use crate::kernels::geometry::primitive::{Attributes, Primitive};
use crate::kernels::geometry::{Geometry, Hit, Ray, Skip};

/// The native function from an any-hit [`StaticRay`] and a closest-hit one to a [`Hit`] for each.
const TRACE: u32 = 0;
/// The native function from a [`Hit::primitive`] to the [`Primitive`].
const PRIMITIVE: u32 = 1;
/// The native function from a [`Primitive::attributes`] to the [`Attributes`].
const ATTRIBUTES: u32 = 2;

/// A [`Ray`] without its time, which no static geometry depends on. Only these words cross into native code.
#[derive(Clone, Copy, Data)]
pub(crate) struct StaticRay {
    pub origin: Vec3,
    pub direction: Vec3,
    pub t_max: f32,
    pub skip: Skip,
}

impl StaticRay {
    /// Converts a ray. An absent ray gets no length, which the traversal takes as a miss.
    #[inline]
    fn of(ray: Option<Ray>) -> Self {
        let ray = ray.unwrap_or(Ray { t_max: 0.0, ..Ray::new(Vec3::ZERO, Vec3::ZERO) });
        Self { origin: ray.origin, direction: ray.direction, t_max: ray.t_max, skip: ray.skip }
    }

    /// The ray at time 0.
    #[inline]
    pub fn to_ray(self) -> Ray {
        Ray { t_max: self.t_max, skip: self.skip, ..Ray::new(self.origin, self.direction) }
    }
}

/// The receiving end of the native calls.
struct Callee(Bvh);

impl GangFunctions for Callee {
    fn call(&self, function: u32, gang: &mut Gang) {
        self.call_together(function, std::slice::from_mut(gang));
    }

    fn call_together(&self, function: u32, gangs: &mut [Gang]) {
        match function {
            TRACE => self.0.trace_gangs(gangs),
            PRIMITIVE => self.0.fetch_primitives(gangs),
            _ => self.0.fetch_attributes(gangs),
        }
    }
}

/// The layout for a CPU.
#[derive(Bindings, Linkable)]
pub(crate) struct WideBvh {
    native: Native<Callee>,
}

impl WideBvh {
    pub fn new(bvh: Bvh) -> Self {
        Self { native: Native(Callee(bvh)) }
    }

    #[inline]
    fn bvh(&self) -> &Bvh {
        &self.native.0.0
    }

    fn trace_in_lanes(&self, any: Option<Ray>, closest: Option<Ray>) -> (Option<Hit>, Option<Hit>) {
        let (any, closest): (Hit, Hit) =
            self.native.call(TRACE, (StaticRay::of(any), StaticRay::of(closest)));
        (any.found(), closest.found())
    }
}

impl Traversal for WideBvh {
    #[inline]
    fn trace(&self, _: &Geometry, ray: &Ray, any_hit: bool) -> Option<Hit> {
        if is_native() {
            self.bvh().trace(ray, any_hit)
        } else {
            let (any, closest) = self.trace_in_lanes(any_hit.then_some(*ray), (!any_hit).then_some(*ray));
            any.or(closest)
        }
    }

    #[inline]
    fn trace_both(&self, geometry: &Geometry, shadow: Option<Ray>, ray: &Ray) -> (Option<Hit>, Option<Hit>) {
        if is_native() {
            self.trace_in_turn(geometry, shadow, ray)
        } else {
            self.trace_in_lanes(shadow, Some(*ray))
        }
    }

    #[inline]
    fn primitive(&self, index: u32) -> Primitive {
        if is_native() { self.bvh().primitive(index) } else { self.native.call(PRIMITIVE, index) }
    }

    #[inline]
    fn attributes(&self, index: u32) -> Attributes {
        if is_native() { self.bvh().attributes(index) } else { self.native.call(ATTRIBUTES, index) }
    }
}
