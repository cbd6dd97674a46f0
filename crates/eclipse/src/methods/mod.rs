//! The host's side of each method: the tables that its kernels read, and their launches.

pub mod gather;
pub mod glow;
pub mod optics;
pub mod photons;
