//! Tests of the renderer.

mod chi_square;
mod materials;
mod textures;
mod warps;
