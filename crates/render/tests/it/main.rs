//! Tests of the renderer.

mod agreement;
mod attributes;
mod contacts;
mod edits;
mod emitters;
mod geometry;
mod guiding;
mod integrators;
mod large;
mod light_paths;
mod light_tracer;
mod lights;
mod materials;
mod media;
mod panes;
mod paths;
mod solids;
mod stage;
mod textures;
