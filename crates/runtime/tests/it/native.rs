//! Kernels as rustc compiled them.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicU32, Ordering};

use raywarp_kernel::{Buffer, kernel, kernels};
use raywarp_runtime::{Device, DeviceKind, Error, Launch};

kernels!();

#[kernel]
fn square(index: u32, output: &mut u32, runs: &[AtomicU32]) {
    *output = index.wrapping_mul(index);
    runs[0].fetch_add(1, Ordering::Relaxed);
}

#[kernel]
fn refuse(index: u32, refused: u32) {
    assert!(index != refused, "not this one");
}

#[test]
fn every_thread_runs_once() -> Result<(), Error> {
    for threads in [0, 1, 3, 100_001] {
        let (mut output, mut runs) = (Buffer::zeroed(threads as usize), Buffer::zeroed(1));
        Device::cpu().launch(threads, square::call(&mut output, &mut runs))?;
        assert!(output.read()?.iter().copied().eq((0..threads).map(|index| index.wrapping_mul(index))));
        assert_eq!(runs.read()?, [threads]);
    }
    Ok(())
}

#[test]
fn a_panic_names_its_line() {
    let Err(Error::Panic { site, .. }) = Device::cpu().launch(1000, refuse::call(777)) else { panic!() };
    assert!(site.file.ends_with("native.rs"));
    assert_eq!(site.message, "not this one");
    assert!(include_str!("native.rs").lines().nth(site.line as usize - 1).unwrap().contains("!= refused"));
}

#[test]
fn more_threads_than_elements_are_refused() {
    let result = Device::cpu().launch(5, square::call(&mut Buffer::zeroed(4), &mut Buffer::zeroed(1)));
    let expected = "cannot launch `square`: 5 threads need an element each, but a `&mut` buffer has 4";
    assert_eq!(result.unwrap_err().to_string(), expected);
}

#[test]
fn progress_can_cancel() {
    let launch = Launch::new(u32::MAX).progress(|_| ControlFlow::Break(()));
    assert!(matches!(Device::cpu().launch(launch, refuse::call(u32::MAX)), Err(Error::Cancelled)));
}

#[test]
fn auto_opens_on_any_machine_and_never_a_software_adapter() -> Result<(), Error> {
    let device = Device::auto()?;
    assert_ne!(device.info().kind, DeviceKind::Software);
    assert_eq!(device.is_native(), device.info().kind == DeviceKind::Cpu);
    assert_eq!(device.notice(), None);
    Ok(())
}
