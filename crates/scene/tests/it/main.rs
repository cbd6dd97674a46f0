//! Tests of the scene model and the readers, through files as users have them.

mod errors;
mod exr_layers;
mod gltf;
mod images;
mod limits;
mod media;
mod meshes;
mod mitsuba;
mod model;
mod names;
mod pbrt;
mod properties;
mod real_scenes;
mod spectra;
mod stage;
mod standalone;
mod support;
mod tangents;
