//! The error of the passes that cut a function into pieces.

use crate::ir::{Site, VerifyError};

/// Why a module cannot be cut.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CutError {
    /// A stack would not fit a thread's own memory.
    #[error(
        "{}:{}:{}: `{function}` keeps {frame_words} words across this call, which is too many for {frames} frames",
        site.file, site.line, site.column
    )]
    LargeStack {
        /// The function's name.
        function: String,
        /// The call.
        site: Site,
        /// The frames that the stack was to hold.
        frames: u32,
        /// The words in one.
        frame_words: u32,
    },
    /// The result breaks a limit of the IR, such as that on nesting.
    #[error(transparent)]
    Invalid(#[from] VerifyError),
}
