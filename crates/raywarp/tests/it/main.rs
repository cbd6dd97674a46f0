//! Tests of the command line, and of whole renders against references.

mod cli;
mod compare;
mod jobs;
mod lights;
mod pbrt;
mod references;
