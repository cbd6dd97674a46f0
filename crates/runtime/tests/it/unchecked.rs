//! What `kernels!(; unchecked_reads)` leaves unchecked, and what it does not.

use raywarp_kernel::{Buffer, kernel, kernels};
use raywarp_runtime::{Device, Error};

kernels!(; unchecked_reads);

#[kernel]
fn read(thread: u32, values: &[u32], out: &mut u32) {
    *out = values[thread as usize * 1000];
}

#[kernel]
fn read_an_array(thread: u32, out: &mut u32) {
    let values = [thread, 2, 3];
    *out = values[thread as usize];
}

fn compiling_devices() -> impl Iterator<Item = Device> {
    raywarp_testing::gpu().into_iter().chain(raywarp_testing::every_lanes())
}

#[test]
fn a_read_out_of_range_stays_within_its_buffer() {
    let values = Buffer::from(vec![5, 6, 7]);
    for device in compiling_devices() {
        let mut out = Buffer::zeroed(8);
        device.launch(8, read::call(&values, &mut out)).unwrap();
        let out = out.into_vec().unwrap();
        assert!(out[0] == 5 && out.iter().all(|value| [0, 5, 6, 7].contains(value)), "{out:?}");
    }
    let outcome = Device::cpu().launch(8, read::call(&values, &mut Buffer::zeroed(8)));
    assert!(matches!(outcome, Err(Error::Panic { .. })), "{outcome:?}");
}

#[test]
fn an_index_into_an_array_is_still_checked() {
    for device in compiling_devices() {
        let outcome = device.launch(8, read_an_array::call(&mut Buffer::zeroed(8)));
        let outcome = outcome.and_then(|()| device.finish());
        assert!(matches!(outcome, Err(Error::Panic { .. })), "{}: {outcome:?}", device.name());
    }
}
