//! File input and output for the other raywarp crates.
//!
//! - An [`Error`] names a file and a line, and displays as one line.
//! - [`read`] and [`read_unpacked`] refuse input that might never end.
//! - A [`Finder`] finds the files that another file names, however its author spelled them.
//! - With [`write_atomically`] a file appears whole or not at all, and a [`FileLock`] keeps other jobs from writing it.

mod atomic;
mod error;
mod find;
mod lock;
mod locked_file;
mod path;
mod read;
mod text;

pub use atomic::{check_writable, copy_access, write_atomically, write_atomically_as, write_durably};
pub use error::{Error, ErrorKind, Location, Result};
pub use find::{Finder, name_of};
pub use lock::FileLock;
pub use locked_file::remove_temporaries;
pub use path::{canonical, extension, folder, is_same_file, resolve};
pub use read::{open, read, read_unpacked};
pub use text::{quoted, stray_byte, text};
