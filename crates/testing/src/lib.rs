//! Helpers for tests that need something which a fresh machine lacks.

use std::io::Write;
use std::path::{Path, PathBuf};

/// Says that the current test skips what needs `missing`.
///
/// # Panics
/// If `RAYWARP_NO_SKIP` is set, as it is in CI.
pub fn skip(missing: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    assert!(
        std::env::var_os("RAYWARP_NO_SKIP").is_none(),
        "{test} needs {missing}, and RAYWARP_NO_SKIP is set"
    );
    // The test harness hides `eprintln!` from a test that passes, but not a direct write.
    let _ = writeln!(std::io::stderr(), "SKIPPED: {test} needs {missing}");
}

/// A file of the `shared` folder beside the checkout, or `None` after saying that the test is skipped.
pub fn shared(path: &str) -> Option<PathBuf> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path);
    if !file.exists() {
        skip(&format!("../shared/{path}"));
        return None;
    }
    Some(file)
}
