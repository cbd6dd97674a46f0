//! Ctrl-C and SIGTERM. The first asks for the result so far, and a second ends the process at once.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// Signals within this time of the first count as one. `timeout` and schedulers signal both a process and its group.
const ECHO: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(20);

/// The number of the signal that came, or 0.
static RECEIVED: OnceLock<Arc<AtomicUsize>> = OnceLock::new();

/// Whether a signal has come. Until this is first called, one ends the process as usual, since there is nothing to save.
pub fn has_come() -> bool {
    RECEIVED.get_or_init(listen).load(Relaxed) != 0
}

fn listen() -> Arc<AtomicUsize> {
    let (received, is_armed) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    for signal in [SIGINT, SIGTERM] {
        // If a signal cannot be caught, it keeps its usual effect.
        let _ = flag::register_usize(signal, received.clone(), signal as usize)
            .and_then(|_| flag::register_conditional_default(signal, is_armed.clone()));
    }
    let watched = received.clone();
    thread::spawn(move || {
        while watched.load(Relaxed) == 0 {
            thread::sleep(POLL);
        }
        thread::sleep(ECHO);
        is_armed.store(true, Relaxed);
    });
    received
}

/// Ends the process by the signal that came, if one did, so that a shell or a scheduler knows that it was cut short.
pub fn pass_on() {
    if let Some(signal @ 1..) = RECEIVED.get().map(|received| received.load(Relaxed)) {
        let _ = low_level::emulate_default_handler(signal as i32);
    }
}
