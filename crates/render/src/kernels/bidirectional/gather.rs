//! Gather points.
