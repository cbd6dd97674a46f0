//! Hands gangs what they need to know of the primitives that they hit.

use fearless_simd::prelude::*;
use raywarp_kernel::{Data, Gang};

use super::blocks::{self, SINGLE, WIDEST};
use super::steps::Search;
use super::vectors::{Vector, prefetch, transpose};
use crate::kernels::geometry::primitive::{Attributes, Primitive};

/// From a hit's primitive to the [`Primitive`]. The triangles are fetched apart from the singles, which lets each word
/// go straight to its output.
#[inline(always)]
pub fn primitives<S: Simd, V: Vector<S>>(Search { tree, words, .. }: Search<S, V>, gangs: &mut [Gang]) {
    for Gang { lanes, inputs, outputs } in gangs {
        let indices = &inputs[0];
        let singles = (0..Gang::LANES)
            .fold(0, |singles, lane| singles | u32::from(indices[lane] & SINGLE != 0) << lane);
        let mut gang =
            Gang { lanes: *lanes & !singles, inputs: &[], outputs: &mut outputs[..Primitive::WORDS] };
        for lane in gang.each_lane() {
            let triangle = blocks::triangle(words, V::LEN, indices[lane]);
            gang.output(lane, triangle);
            prefetch(tree.attributes.as_ptr().wrapping_add(triangle.attributes as i32 as usize).cast(), 1);
        }
        gang.lanes = *lanes & singles;
        gang.each_lane().for_each(|lane| gang.output(lane, tree.singles[(indices[lane] ^ SINGLE) as usize]));
    }
}

/// From a primitive's `attributes` to the [`Attributes`]. An idle lane gets any.
#[inline(always)]
pub fn attributes<S: Simd, V: Vector<S>>(Search { tree, simd, .. }: Search<S, V>, gangs: &mut [Gang]) {
    let Some(last) = tree.attributes.len().checked_sub(1) else { return };
    for Gang { lanes, inputs, outputs } in gangs {
        let (indices, outputs) = (&inputs[0], &mut outputs[..Attributes::WORDS]);
        for first_lane in (0..Gang::LANES).step_by(V::LEN).filter(|first| *lanes >> first != 0) {
            for first_word in (0..Attributes::WORDS).step_by(V::LEN) {
                let mut rows = [V::word(simd, 0); WIDEST];
                for (row, &index) in rows.iter_mut().zip(&indices[first_lane..][..V::LEN]) {
                    let mut words = [0; Attributes::WORDS];
                    tree.attributes[(index as usize).min(last)].encode(&mut words);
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
