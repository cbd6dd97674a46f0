//! Runs raywarp kernels on GPUs and on CPU threads.
