//! Copies primitives and vertex attributes to the gangs of a kernel in SIMD lanes.

use fearless_simd::prelude::*;
use raywarp_kernel::{Data, Gang};

use super::blocks::{self, SINGLE, WIDEST};
use super::steps::Tracer;
use super::vectors::{Vector, prefetch, transpose};
use crate::kernels::geometry::primitive::{Attributes, Primitive};

/// Takes the index of a primitive in each lane, and gives the [`Primitive`]. Triangles and singles have
/// separate loops, which lets each word go straight to its output.
#[inline(always)]
pub fn primitives<S: Simd, V: Vector<S>>(Tracer { bvh, words, .. }: Tracer<S, V>, gangs: &mut [Gang]) {
    for Gang { lanes, inputs, outputs } in gangs {
        let indices = &inputs[0];
        let singles = (0..Gang::LANES)
            .fold(0, |singles, lane| singles | u32::from(indices[lane] & SINGLE != 0) << lane);
        let mut gang =
            Gang { lanes: *lanes & !singles, inputs: &[], outputs: &mut outputs[..Primitive::WORDS] };
        for lane in gang.each_lane() {
            let triangle = blocks::triangle(words, V::LEN, indices[lane]);
            gang.output(lane, triangle);
            // The kernel is about to ask for the attributes.
            prefetch(bvh.attributes.as_ptr().wrapping_add(triangle.attributes as i32 as usize).cast(), 1);
        }
        gang.lanes = *lanes & singles;
        gang.each_lane().for_each(|lane| gang.output(lane, bvh.singles[(indices[lane] ^ SINGLE) as usize]));
    }
}

/// Takes the index of a triangle's attributes in each lane, and gives the [`Attributes`]. An idle lane gets
/// arbitrary ones.
#[inline(always)]
pub fn attributes<S: Simd, V: Vector<S>>(Tracer { bvh, simd, .. }: Tracer<S, V>, gangs: &mut [Gang]) {
    let Some(last) = bvh.attributes.len().checked_sub(1) else { return };
    for Gang { lanes, inputs, outputs } in gangs {
        let (indices, outputs) = (&inputs[0], &mut outputs[..Attributes::WORDS]);
        for first_lane in (0..Gang::LANES).step_by(V::LEN).filter(|first| *lanes >> first != 0) {
            for first_word in (0..Attributes::WORDS).step_by(V::LEN) {
                let mut rows = [V::word(simd, 0); WIDEST];
                for (row, &index) in rows.iter_mut().zip(&indices[first_lane..][..V::LEN]) {
                    let mut words = [0; Attributes::WORDS];
                    bvh.attributes[(index as usize).min(last)].encode(&mut words);
                    *row = V::load(simd, &words[first_word..]);
                }
                transpose(&mut rows);
                for (row, output) in rows.iter().zip(&mut outputs[first_word..][..V::LEN]) {
                    row.store(&mut output[first_lane..]);
                }
            }
        }
    }
}
