//! Tests of the renderer.

mod chi_square;
mod edits;
mod geometry;
mod guiding;
mod large;
mod lights;
mod materials;
mod media;
mod paths;
mod sampler;
mod stage;
mod textures;
mod warps;
