//! Tests of the renderer.

mod attributes;
mod chi_square;
mod contacts;
mod edits;
mod emitters;
mod geometry;
mod guiding;
mod large;
mod light_tracer;
mod lights;
mod materials;
mod media;
mod panes;
mod paths;
mod sampler;
mod solids;
mod stage;
mod textures;
mod warps;
