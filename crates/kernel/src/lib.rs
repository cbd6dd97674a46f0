//! What raywarp kernels may use: buffers, atomics, stacks and specialisation constants.
