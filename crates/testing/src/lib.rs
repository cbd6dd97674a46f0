//! Helpers for tests that need something which a fresh machine lacks.

pub mod chi_square;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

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

/// A newly opened GPU, which may be a software adapter, or `None` after saying that the test is skipped.
#[cfg(feature = "gpu")]
pub fn gpu() -> Option<raywarp_runtime::Device> {
    limited_gpu(raywarp_runtime::Limits::NONE)
}

/// Like [`gpu`], with lowered limits.
///
/// # Panics
/// If there is a GPU that cannot be opened.
#[cfg(feature = "gpu")]
pub fn limited_gpu(limits: raywarp_runtime::Limits) -> Option<raywarp_runtime::Device> {
    use raywarp_runtime::{Device, Error, Selector};
    match Device::open_with_limits(&Selector::Gpu, limits) {
        Err(Error::NoDevice { .. } | Error::Withheld { .. }) => {
            skip("a GPU");
            None
        }
        opened => Some(opened.expect("the GPU opens")),
    }
}

/// A temporary folder with the files of `shared/scenes/NAME.tar.xz`, or `None` after saying that the test
/// is skipped.
///
/// # Panics
/// If `tar` cannot unpack them.
pub fn unpack_scene(name: &str) -> Option<TempDir> {
    let archive = shared(&format!("scenes/{name}.tar.xz"))?;
    let folder = TempDir::new().expect("a temporary folder can be made");
    let status = Command::new("tar")
        .arg("-xf")
        .arg(&archive)
        .arg("--strip-components=1")
        .current_dir(&folder)
        .status();
    assert!(status.is_ok_and(|status| status.success()), "tar could not unpack {}", archive.display());
    Some(folder)
}

/// The CPU's SIMD device, or `None` after saying that the test is skipped. A processor without the instructions is not
/// a set-up error, so this does not panic under `RAYWARP_NO_SKIP`.
#[cfg(feature = "gpu")]
pub fn lanes() -> Option<raywarp_runtime::Device> {
    let widest = raywarp_runtime::Device::cpu().widest();
    if widest.is_native() {
        let _ = writeln!(std::io::stderr(), "SKIPPED: SIMD lanes need a processor with AVX2");
        return None;
    }
    Some(widest)
}

/// A GPU with ray queries, which may be a software adapter, or `None` after saying that the test is skipped. Many GPUs
/// lack them, so this panics only where [`gpu`] does.
#[cfg(feature = "gpu")]
pub fn ray_queries() -> Option<raywarp_runtime::Device> {
    let device =
        limited_gpu(raywarp_runtime::Limits { ray_queries: Some(true), ..raywarp_runtime::Limits::NONE })?;
    if !device.has_ray_queries() {
        let _ = writeln!(std::io::stderr(), "SKIPPED: {} has no ray queries", device.name());
        return None;
    }
    Some(device)
}

/// A SIMD device for each instruction set that the CPU has.
#[cfg(feature = "gpu")]
pub fn every_lanes() -> Vec<raywarp_runtime::Device> {
    let mut devices = Vec::from_iter(
        lanes().into_iter().flat_map(|widest| [widest, raywarp_runtime::Device::avx2().widest()]),
    );
    devices.dedup_by_key(|device| device.lanes());
    devices
}
