//! The raywarp path tracer.
