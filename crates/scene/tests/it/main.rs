//! Tests of the scene model, the readers and the image writers, through files as users have them.

mod bare;
mod errors;
mod gltf;
mod images;
mod limits;
mod media;
mod meshes;
mod mitsuba;
mod model;
mod output;
mod pbrt;
mod properties;
mod real_scenes;
mod stage;
mod support;
