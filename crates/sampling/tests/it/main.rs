//! Tests of the sampler and the warps.

mod sampler;
mod warps;
