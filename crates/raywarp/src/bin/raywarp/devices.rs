//! `raywarp devices`.

use std::env;

use raywarp::runtime::devices;

use crate::{Failure, print};

/// Turns off Mesa's Vulkan layer for ordering GPUs, where it would only print errors.
///
/// The layer asks a Wayland compositor which GPU has the display. Without `XDG_RUNTIME_DIR`, as on most servers, there can
/// be none, and libwayland says so on standard error. It stays on for a user who chooses GPUs through it.
///
/// # Safety
/// No other thread may be running, since this changes the environment.
pub unsafe fn quieten_mesa() {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let needs_layer = ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"].into_iter().any(is_set);
    if cfg!(target_os = "linux") && !needs_layer {
        // SAFETY: the caller promises that no other thread can read the environment.
        unsafe { env::set_var("NODEVICE_SELECT", "1") };
    }
}

pub fn run() -> Result<(), Failure> {
    let devices = devices();
    let width = devices.iter().map(|device| device.name.chars().count()).max().unwrap_or(0);
    for (index, device) in devices.iter().enumerate() {
        print(format_args!("{index}  {:width$}  {:14}  {}", device.name, device.kind, device.details))?;
    }
    Ok(())
}
