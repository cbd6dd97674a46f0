//! The kernels of the built-in integrators. Their hosts are in [`crate::integrator`].

pub(crate) mod light;
pub(crate) mod path;
pub(crate) mod training;

/// The radiance of a path that is inside more solids than it can keep track of. It is not valid, so the film counts it.
const OVERFLOW: f32 = f32::MAX;
