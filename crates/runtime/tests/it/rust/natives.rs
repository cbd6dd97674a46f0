//! Calls of native code, from the CPU's threads and lanes.

use raywarp_kernel::{Buffer, Gang, GangFunctions, Native, kernel};
use raywarp_runtime::{Device, Error};

use super::KERNELS;

struct Words(Vec<String>);

impl GangFunctions for Words {
    fn call(&self, function: u32, gang: &mut Gang) {
        for lane in gang.each_lane() {
            let (position, is_doubled): (u32, bool) = gang.input(lane);
            let length = self.0[position as usize].len() as u32 * (1 + u32::from(is_doubled));
            gang.output(lane, (length + function, length as f32 / 2.0));
        }
    }
}

#[kernel]
fn measure(i: u32, first: &Native<Words>, second: &Native<Words>, out: &mut (u32, f32)) {
    *out = if i.is_multiple_of(3) { first.call(100, (i, true)) } else { second.call(0, (i / 2, false)) };
}

#[test]
fn each_lane_gets_its_own_answer_and_a_panic_is_an_error() {
    let words = |letters: &str| Native(Words((0..20).map(|count| letters.repeat(count)).collect()));
    let (first, second) = (words("a"), words("abc"));
    for device in [Device::cpu(), Device::interpreter()].into_iter().chain(raywarp_testing::every_lanes()) {
        let mut out = Buffer::zeroed(22);
        device.launch(20, measure::call(&first, &second, &mut out)).unwrap();
        assert_eq!(out.read().unwrap()[17..], [(24, 12.0), (136, 18.0), (27, 13.5), (0, 0.0), (0, 0.0)]);
        let error = device.launch(22, measure::call(&first, &second, &mut out)).unwrap_err();
        assert!(matches!(&error, Error::Panic { site, .. } if site.file.ends_with("natives.rs")), "{error}");
    }
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let error = gpu.launch(1, measure::call(&first, &second, &mut Buffer::zeroed(1))).unwrap_err();
    assert!(error.to_string().contains("calls native code"), "{error}");
}

#[kernel]
fn measure_often(i: u32, words: &Native<Words>, out: &mut u32) {
    let mut sum = i;
    for turn in 0..i / 16 % 5 {
        if (i / 32 + turn).is_multiple_of(2) {
            let (length, _): (u32, f32) = words.call(1, (sum % 20, true));
            sum += length;
        }
        let (length, _): (u32, f32) = words.call(0, (sum % 20, false));
        sum = 3 * sum + length;
    }
    *out = sum;
}

#[test]
fn gangs_that_wait_at_different_calls_keep_their_own_values() {
    let words = Native(Words((0..20).map(|count| "ab".repeat(count)).collect()));
    let devices = [Device::cpu()].into_iter().chain(raywarp_testing::every_lanes());
    super::compared_on(devices, 5000, &words, measure_often::call, PartialEq::eq);
}
