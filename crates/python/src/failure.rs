//! Turns the library's errors into the exceptions of `raywarp.errors`.

use std::fmt::Display;
use std::path::Path;

use pyo3::exceptions::PyMemoryError;
use pyo3::{PyErr, PyTypeInfo, import_exception};
use raywarp::kernel::host::TransferError;
use raywarp::scene::{ErrorKind, InvalidScene};
use raywarp::{denoise, eclipse, render, runtime, scene, shaders};

import_exception!(raywarp.errors, Error);
import_exception!(raywarp.errors, InputError);
import_exception!(raywarp.errors, UnsupportedError);
import_exception!(raywarp.errors, ShaderError);
import_exception!(raywarp.errors, FileError);
import_exception!(raywarp.errors, DeviceError);

/// A Python exception that can be created without holding the GIL.
pub struct Failure {
    exception: PyErr,
    /// Whether the device must be reopened.
    pub is_device_lost: bool,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    /// An `InputError`.
    pub fn input(message: impl Display) -> Self {
        Self::new::<InputError>(message)
    }

    fn new<E: PyTypeInfo>(message: impl Display) -> Self {
        PyErr::new::<E, _>(message.to_string()).into()
    }

    fn at<E: PyTypeInfo>(message: impl Display, path: &Path, line: Option<impl Into<u64>>) -> Self {
        PyErr::new::<E, _>((message.to_string(), path.to_owned(), line.map(Into::into))).into()
    }

    /// A `FileError` if the file is missing, and otherwise an `InputError`, for errors that do not distinguish the two.
    fn in_file(message: impl Display, path: &Path, line: Option<u64>) -> Self {
        match line.is_some() || path.is_file() {
            true => Self::at::<InputError>(message, path, line),
            false => Self::at::<FileError>(message, path, line),
        }
    }
}

impl From<PyErr> for Failure {
    fn from(exception: PyErr) -> Self {
        Self { exception, is_device_lost: false }
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.exception
    }
}

impl From<InvalidScene> for Failure {
    fn from(error: InvalidScene) -> Self {
        Self::input(error)
    }
}

impl From<scene::Error> for Failure {
    fn from(error: scene::Error) -> Self {
        let scene::Location { path, line } = &error.location;
        match error.kind {
            ErrorKind::Io => Self::at::<FileError>(&error, path, *line),
            ErrorKind::Unsupported => Self::at::<UnsupportedError>(&error, path, *line),
            _ => Self::at::<InputError>(&error, path, *line),
        }
    }
}

impl From<runtime::Error> for Failure {
    fn from(error: runtime::Error) -> Self {
        match error {
            runtime::Error::Transfer(TransferError::OutOfMemory { .. }) => Self::new::<PyMemoryError>(error),
            runtime::Error::Arguments { .. } => Self::input(error),
            runtime::Error::Lost { .. } | runtime::Error::Driver { .. } => {
                Self { is_device_lost: true, ..Self::new::<DeviceError>(error) }
            }
            _ => Self::new::<DeviceError>(error),
        }
    }
}

impl From<render::Error> for Failure {
    fn from(error: render::Error) -> Self {
        match error {
            render::Error::Device(error) => error.into(),
            _ => Self::input(error),
        }
    }
}

impl From<eclipse::Error> for Failure {
    fn from(error: eclipse::Error) -> Self {
        match error {
            eclipse::Error::Device(error) => error.into(),
            eclipse::Error::File { ref path, line, .. } => Self::in_file(&error, path, line),
            _ => Self::input(error),
        }
    }
}

impl From<shaders::Error> for Failure {
    fn from(error: shaders::Error) -> Self {
        match error {
            shaders::Error::Runtime(error) => error.into(),
            shaders::Error::Source(at) => Self::at::<ShaderError>(&at, at.file.as_ref(), Some(at.line)),
            shaders::Error::File { ref path, .. } => Self::in_file(&error, path, None),
            shaders::Error::Request(_) => Self::input(error),
            _ => Self::new::<Error>(error),
        }
    }
}

impl From<denoise::Error> for Failure {
    fn from(error: denoise::Error) -> Self {
        Self::new::<Error>(error)
    }
}
