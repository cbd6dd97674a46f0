//! A path tracer for any GPU or none, on a kernel compiler that anyone can use.
