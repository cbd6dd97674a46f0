//! Single-ray traversal, for the host and for kernels that rustc compiled.

use fearless_simd::prelude::*;
use raywarp_kernel::Data;

use super::blocks::{LEAF, SINGLE};
use super::stacks::DONE;
use super::state::RayVector;
use super::steps::{Cursor, Tracer};
use super::vectors::Vector;
use crate::kernels::geometry::{Hit, Ray, watertight};

/// The closest hit along `ray`, or with `any_hit` the first hit that is found.
#[inline(always)]
pub fn trace<S: Simd, V: Vector<S>>(mut tracer: Tracer<S, V>, ray: &Ray, any_hit: bool) -> Option<Hit> {
    let simd = tracer.simd;
    let (can_hit, limits) = tracer.state.start(simd, 0, RayVector::<V>::splat(simd, ray), any_hit);
    if can_hit == 0 {
        return None;
    }
    let mut cursor = Cursor { ray: 0, child: 0, top: tracer.stacks.bottom(0), limit: limits[0] };
    loop {
        let (Cursor { ray: number, child, limit, .. }, mut child_hits) = (cursor, None);
        match child & DONE {
            0 => child_hits = Some(tracer.state.test_node(number, tracer.block(child), limit)),
            LEAF => {
                let triangles = tracer.state.shear_leaf(number, tracer.block(child ^ LEAF));
                let hits =
                    tracer.state.test_leaf(number, &triangles, watertight::normaliser(triangles.edges));
                if hits.lanes != 0 {
                    cursor.limit =
                        tracer.record_closest(number, child ^ LEAF, &hits, || *ray).unwrap_or(limit);
                }
            }
            SINGLE if tracer.is_instance(child) => {
                tracer.enter_instances(std::slice::from_mut(&mut cursor), |_| *ray);
                if cursor.is_in_instance() {
                    continue;
                }
            }
            SINGLE => tracer.visit_shape(&mut cursor, *ray),
            _ if cursor.is_in_instance() && limit >= 0.0 => tracer.leave_instance(&mut cursor),
            _ => return Hit::decode(&tracer.state.hit.each_ref().map(|column| column.0[0])).found(),
        }
        (cursor.child, cursor.top) = tracer.stacks.advance(simd, cursor.top, child_hits, cursor.limit);
    }
}
