//! The raywarp scene model, and a reader for each scene format.
