//! Native code that a kernel calls while it runs in a CPU's SIMD lanes.

use std::ops::Deref;

use crate::host::Arguments;
use crate::{Bindings, Data};

/// Host data with [functions](GangFunctions) that rustc alone compiles, as a field of a kernel's parameter.
///
/// A kernel in SIMD lanes can call them, and all its lanes then arrive together. That suits work which is quicker with
/// other code than a GPU's, such as traversing a BVH. Keep the calls behind a [`Spec`](crate::Spec), since no GPU can
/// make them.
#[derive(Debug, Default)]
pub struct Native<T>(pub T);

/// The functions of a [`Native`].
pub trait GangFunctions: Sync {
    /// Gives an output for the input of each lane. `function` is what the kernel passed to [`Native::call`].
    fn call(&self, function: u32, gang: &mut Gang);

    /// Does what [`Self::call`] does for all the gangs that a core has waiting, which lets the work of many lanes
    /// overlap.
    fn call_together(&self, function: u32, gangs: &mut [Gang]) {
        gangs.iter_mut().for_each(|gang| self.call(function, gang));
    }
}

/// The inputs and outputs of a *gang*: the threads that run side by side in SIMD lanes, and so make one call together.
pub struct Gang<'a> {
    /// A bit for each lane that takes part.
    pub lanes: u32,
    /// Each word of the input, for every lane.
    pub inputs: &'a [[u32; Gang::LANES]],
    /// Each word of the output, for every lane.
    pub outputs: &'a mut [[u32; Gang::LANES]],
}

impl Gang<'_> {
    /// The most lanes in a gang.
    pub const LANES: usize = 16;
    /// The most words in an input or an output.
    pub const MAX_WORDS: usize = 32;

    /// The lanes that take part.
    #[inline(always)]
    pub fn each_lane(&self) -> impl Iterator<Item = usize> + use<> {
        let mut rest = self.lanes;
        std::iter::from_fn(move || {
            let lane = (rest != 0).then(|| rest.trailing_zeros() as usize % Gang::LANES);
            rest &= rest.wrapping_sub(1);
            lane
        })
    }

    /// A lane's input.
    #[inline(always)]
    pub fn input<T: Data>(&self, lane: usize) -> T {
        let mut words = [0; Gang::MAX_WORDS];
        words.iter_mut().zip(&self.inputs[..T::WORDS]).for_each(|(word, lanes)| *word = lanes[lane]);
        T::decode(&words)
    }

    /// Sets a lane's output.
    #[inline(always)]
    pub fn output<T: Data>(&mut self, lane: usize, value: T) {
        let mut words = [0; Gang::MAX_WORDS];
        value.encode(&mut words);
        self.outputs[..T::WORDS].iter_mut().zip(words).for_each(|(lanes, word)| lanes[lane] = word);
    }
}

impl<T: GangFunctions> Native<T> {
    /// Calls one of the functions. `function` must be a constant below 256.
    pub fn call<I: Data, O: Data>(&self, function: u32, input: I) -> O {
        const { assert!(I::WORDS <= Gang::MAX_WORDS && O::WORDS <= Gang::MAX_WORDS) };
        let [mut inputs, mut outputs] = [[[0; Gang::LANES]; Gang::MAX_WORDS]; 2];
        Gang { lanes: 1, inputs: &[], outputs: &mut inputs }.output(0, input);
        self.0.call(
            function,
            &mut Gang { lanes: 1, inputs: &inputs[..I::WORDS], outputs: &mut outputs[..O::WORDS] },
        );
        Gang { lanes: 1, inputs: &outputs, outputs: &mut [] }.input(0)
    }
}

impl<T> Deref for Native<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: GangFunctions> Bindings for Native<T> {
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.constants.push(arguments.natives.len() as u32);
        arguments.natives.push(&self.0);
    }
}
