//! Why a shadow could not be computed.

use std::path::{Path, PathBuf};

/// A failure, which displays as one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A value is impossible, or outside the data or a limit. The message names it.
    #[error("{0}")]
    Invalid(String),
    /// An input file cannot be read, or has a fault.
    #[error("{}{}: {message}", path.display(), line.map_or(String::new(), |line| format!(":{line}")))]
    File {
        /// The file.
        path: PathBuf,
        /// The line, counted from 1.
        line: Option<u64>,
        /// What is wrong.
        message: String,
    },
    /// An output file cannot be written.
    #[error(transparent)]
    Output(#[from] raywarp_files::Error),
    /// The receiver of a stream of results could not write them.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] raywarp_runtime::Error),
    /// The checkpoint cannot be used.
    #[error(transparent)]
    Job(#[from] raywarp_job::Error),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn file(path: &Path, line: Option<u64>, message: impl ToString) -> Self {
        Self::File { path: path.to_owned(), line, message: message.to_string() }
    }

    /// Attributes this error to the file `path`, unless it already names a file.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Invalid(message) => Self::file(path, None, message),
            other => other,
        }
    }
}

impl From<raywarp_kernel::host::TransferError> for Error {
    fn from(error: raywarp_kernel::host::TransferError) -> Self {
        Self::Device(error.into())
    }
}

/// Returns [`Error::Invalid`] with a formatted message, unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::Invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Refuses a `value` outside `low..=high`, NaN included.
pub(crate) fn within(what: &str, value: f64, low: f64, high: f64) -> Result<()> {
    let show =
        |x: f64| if x == 0.0 || (1e-3..1e10).contains(&x.abs()) { format!("{x}") } else { format!("{x:e}") };
    require!(
        (low..=high).contains(&value),
        "{what} is {}, but must be from {} to {}",
        show(value),
        show(low),
        show(high)
    );
    Ok(())
}
