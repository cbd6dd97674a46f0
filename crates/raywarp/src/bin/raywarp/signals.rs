//! Ctrl-C, SIGTERM, and the SIGHUP of a closed terminal.
//!
//! While a job has something to save, the first signal asks for the result so far, and a second ends the process at
//! once. At any other time the first signal ends it. Either way the process leaves no temporary or lock file, and ends
//! by that signal.

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// Signals within this time of the first count as one. `timeout` and schedulers signal both a process and its group.
const DEBOUNCE: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(20);

/// The number of the last signal that came, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// Whether Ctrl-C or SIGTERM has come since this was cleared. SIGHUP never counts as a second signal, since a terminal
/// that closes may send several.
static IS_REPEATED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Whether a job will notice a signal, and save its work.
static IS_DEFERRED: AtomicBool = AtomicBool::new(false);

/// Starts to catch the signals. One that the parent has turned off stays so, as SIGHUP does under `nohup`.
pub fn listen() {
    #[cfg(unix)]
    let signals = [SIGINT, SIGTERM, libc::SIGHUP].into_iter().filter(|&signal| !is_ignored(signal));
    #[cfg(not(unix))]
    let signals = [SIGINT, SIGTERM].into_iter();
    signals.for_each(catch);
    thread::spawn(|| {
        wait_until(has_come);
        if IS_DEFERRED.load(Relaxed) {
            thread::sleep(DEBOUNCE);
            IS_REPEATED.store(false, Relaxed);
            wait_until(|| IS_REPEATED.load(Relaxed));
        }
        pass_on();
    });
}

/// From now on, the first signal does not end the process. The caller must watch [`has_come`].
pub fn defer() {
    if !IS_DEFERRED.swap(true, Relaxed) {
        // A script makes what it runs in the background ignore Ctrl-C, but can still ask for the result with `kill
        // -INT`.
        [SIGINT, SIGTERM].into_iter().for_each(catch);
    }
}

/// Whether a signal has come.
pub fn has_come() -> bool {
    RECEIVED.load(Relaxed) != 0
}

/// Ends the process by the signal that came, if one did, so that a shell or a scheduler knows that it was cut short.
pub fn pass_on() {
    if let signal @ 1.. = RECEIVED.load(Relaxed) {
        raywarp::files::remove_temporaries();
        let _ = low_level::emulate_default_handler(signal as c_int);
    }
}

/// Installs the handlers for `signal`. If that fails, the signal keeps its usual effect.
fn catch(signal: c_int) {
    let _ = flag::register_usize(signal, RECEIVED.clone(), signal as usize);
    if [SIGINT, SIGTERM].contains(&signal) {
        let _ = flag::register(signal, IS_REPEATED.clone());
    }
}

fn wait_until(condition: impl Fn() -> bool) {
    while !condition() {
        thread::sleep(POLL);
    }
}

#[cfg(unix)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros are a valid `sigaction`. With no new action, the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
