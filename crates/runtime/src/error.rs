//! What can go wrong between choosing a device and reading a result.

use std::sync::Arc;

use raywarp_compiler::interpreter::Fault;
use raywarp_compiler::ir::Site;
use raywarp_kernel::host::TransferError;

/// Why a device could not be opened, or a launch failed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No device fits the selector.
    #[error("no device matches `{wanted}`; this machine has: {}", available.join(", "))]
    NoDevice {
        /// The selector, as written.
        wanted: String,
        /// The name of every device, in the order of their indices.
        available: Vec<String>,
    },
    /// No device fits the selector, and a variable such as `CUDA_VISIBLE_DEVICES` keeps some from this process.
    #[error("no device matches `{wanted}`, and {reason}")]
    Withheld {
        /// The selector, as written.
        wanted: String,
        /// Which variable withholds what.
        reason: String,
    },
    /// The kernel could not be compiled for the device.
    #[error("{0}")]
    Compile(Arc<dyn std::error::Error + Send + Sync>),
    /// The launch does not fit the kernel or its buffers.
    #[error("cannot launch `{kernel}`: {reason}")]
    Arguments {
        /// The kernel's name.
        kernel: String,
        /// What is wrong.
        reason: String,
    },
    /// A thread panicked: it failed an assertion, indexed out of range, or overfilled a stack.
    #[error("{}:{}:{}: `{kernel}` panicked: {}", site.file, site.line, site.column, site.message)]
    Panic {
        /// The kernel's name.
        kernel: String,
        /// Where and why.
        site: Site,
    },
    /// A thread recursed past [`Launch::stack_limit`](crate::Launch::stack_limit), or past what the GPU has
    /// room for.
    #[error("{}:{}:{}: in `{kernel}`, {}", site.file, site.line, site.column, site.message)]
    StackOverflow {
        /// The kernel's name.
        kernel: String,
        /// The recursive function, in the message, and a line of it.
        site: Site,
    },
    /// The interpreter saw an access outside a memory, which no check had guarded.
    #[error(transparent)]
    OutOfRange(Box<Fault>),
    /// The progress callback stopped the launch. Some of its threads have run.
    #[error("the launch was cancelled")]
    Cancelled,
    /// A buffer or texture cannot be shared with wgpu.
    #[error("cannot share this with wgpu: {reason}")]
    Interop {
        /// Why not.
        reason: String,
    },
    /// The device has no room for the launch.
    #[error("{device} has run out of memory")]
    OutOfMemory {
        /// The device's name.
        device: String,
    },
    /// The launch's buffers need more bindings than the device has, or an accelerator is past the driver's limits.
    #[error("the data exceeds all that {device} can bind")]
    TooLarge {
        /// The device's name.
        device: String,
    },
    /// The device was reset or removed, or it dropped work. What it held is gone: open it again.
    #[error("{device} was lost: {reason}")]
    Lost {
        /// The device's name.
        device: String,
        /// What the driver said, or what was observed.
        reason: String,
    },
    /// The driver refused a request.
    #[error("{device}: {message}")]
    Driver {
        /// The device's name.
        device: String,
        /// What the driver said.
        message: String,
    },
    /// The host has no room for a buffer.
    #[error(transparent)]
    Transfer(TransferError),
}

impl Error {
    /// Wraps an error of the compiler.
    pub(crate) fn compile(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Compile(error.into().into())
    }

    /// The error for a thread that failed at `site`.
    pub(crate) fn failed(kernel: &str, site: Site) -> Self {
        let kernel = kernel.to_owned();
        if site.is_overflow() { Self::StackOverflow { kernel, site } } else { Self::Panic { kernel, site } }
    }

    pub(crate) fn arguments(kernel: &str, reason: impl Into<String>) -> Self {
        Self::Arguments { kernel: kernel.to_owned(), reason: reason.into() }
    }
}

impl From<TransferError> for Error {
    /// Recovers the launch's own error, where that is why a buffer could not be read.
    fn from(error: TransferError) -> Self {
        match &error {
            TransferError::Device(cause) => cause.downcast_ref().cloned(),
            TransferError::OutOfMemory { .. } => None,
        }
        .unwrap_or(Self::Transfer(error))
    }
}

impl From<Error> for TransferError {
    fn from(error: Error) -> Self {
        Self::Device(Arc::new(error))
    }
}
