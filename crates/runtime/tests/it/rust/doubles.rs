//! `f64`, in software and on a GPU that has it.

use std::fmt::Debug;

use raywarp_kernel::host::Call;
use raywarp_kernel::{Buffer, Data, kernel};
use raywarp_runtime::{Device, Limits};

use super::{KERNELS, compared_on, devices};
use crate::random::Generator;

const EDGES: [f64; 16] = [
    0.0,
    1.0,
    0.5,
    2.5,
    0.499_999_999_999_999_94,
    4_503_599_627_370_497.0,
    2_147_483_648.5,
    4_294_967_296.0,
    9_223_372_036_854_775_808.0,
    3.402_823_567_797_336_6e38,
    f64::MAX,
    f64::MIN_POSITIVE,
    5e-324,
    1e-310,
    f64::INFINITY,
    f64::NAN,
];

/// Every pair of edges with either sign, then `count` random triples. Those have exponents that are near each other or
/// not, and significands that are short or not, so that sums cancel and ties occur.
fn triples(count: usize) -> Vec<[f64; 3]> {
    let (edges, mut random) = (EDGES.map(|edge| [edge, -edge]).concat(), Generator::new(0, ""));
    let mut triples = Vec::new();
    for (&a, &b) in edges.iter().flat_map(|a| edges.iter().map(move |b| (a, b))) {
        triples.push([a, b, edges[random.below(edges.len())]]);
    }
    for _ in 0..count {
        let spread = [2, 8, 64, 1024][random.below(4)];
        let [a, b, c] = [(); 3].map(|()| {
            let fraction = (random.below(1 << 26) as u64) << 26 | random.below(1 << 26) as u64;
            let (short, exponent) =
                (random.below(2) * random.below(53), 1024 - spread + random.below(2 * spread - 1));
            f64::from_bits(
                (random.below(2) as u64) << 63 | (exponent as u64) << 52 | fraction >> short << short,
            )
        });
        triples.push([a, b, if random.below(4) == 0 { -(a * b) } else { c }]);
    }
    triples
}

/// How many floats apart two are. NaNs are all one value.
fn ulps(a: f64, b: f64) -> u64 {
    match (a.is_nan(), b.is_nan()) {
        (true, true) => 0,
        (false, false) => a.to_bits().abs_diff(b.to_bits()),
        _ => u64::MAX,
    }
}

/// Holds `devices` to rustc's results. `agree` is given a measure of the distance between two floats.
///
/// A GPU's own arithmetic may flush subnormal numbers to zero. So such a GPU gets no tiny inputs, and all its tiny
/// results count as equal.
fn hold<T: Data + Debug>(
    devices: impl Iterator<Item = Device>,
    inputs: &[[f64; 3]],
    call: impl for<'a> Fn(&'a Buffer<[f64; 3]>, &'a mut Buffer<T>) -> Call<'a>,
    agree: impl Fn(&T, &T, &Device, &dyn Fn(f64, f64) -> u64) -> bool,
) {
    for device in devices.filter(|device| !device.is_native()) {
        let is_tiny = |x: f64| device.has_doubles() && x.abs() < 1e-290;
        let inputs = inputs.iter().copied().filter(|triple| triple.iter().all(|&x| x == 0.0 || !is_tiny(x)));
        let (inputs, distance) =
            (Buffer::from_iter(inputs), |a, b| if is_tiny(a) && is_tiny(b) { 0 } else { ulps(a, b) });
        let pair = [Device::cpu(), device.clone()].into_iter();
        compared_on(pair, inputs.len() as u32, &inputs, &call, |a, b| agree(a, b, &device, &distance));
    }
}

#[kernel]
fn basic(i: u32, inputs: &[[f64; 3]], out: &mut ([f64; 15], [i64; 8])) {
    let [a, b, _] = inputs[i as usize];
    let bits = a.to_bits() >> (i % 64);
    // A GPU may flush a subnormal `f32`.
    let single = if a.abs() < 1e-37 { 0.0 } else { a as f32 };
    let tests = u8::from(a < b) | u8::from(a <= b) << 1 | u8::from(a == b) << 2 | u8::from(a != b) << 3;
    *out = (
        [
            a + b,
            a - b,
            a * b,
            a / b,
            a % b,
            a.sqrt(),
            a.floor(),
            a.ceil(),
            a.round(),
            a.round_ties_even(),
            single as f64,
            bits as f64,
            bits as i64 as f64,
            bits as i32 as f64,
            (a + b) - a + a * b,
        ],
        [
            a as i64,
            a as u64 as i64,
            (a as i32).into(),
            (a as u32).into(),
            (a as i8).into(),
            (a as u16).into(),
            tests.into(),
            a.total_cmp(&b) as i64,
        ],
    );
}

#[test]
fn basic_operations_round_as_rustcs_do() {
    let software_gpu = raywarp_testing::limited_gpu(Limits { doubles: false, ..Limits::NONE });
    hold(devices().chain(software_gpu), &triples(4000), basic::call, |a, b, _, ulps| {
        a.1 == b.1 && a.0.iter().zip(b.0).all(|(&a, b)| ulps(a, b) == 0)
    });
}

#[kernel]
fn fused(i: u32, inputs: &[[f64; 3]], out: &mut [f64; 2]) {
    let [a, b, c] = inputs[i as usize];
    *out = [a.mul_add(b, c), a * b + c];
}

#[test]
fn a_fused_multiply_add_rounds_once_in_software() {
    hold(devices(), &triples(4000), fused::call, |a, b, device, ulps| {
        ulps(a[0], b[0]) == 0 || device.has_doubles() && ulps(a[1], b[0]) == 0
    });
}

#[kernel]
fn elementary(i: u32, inputs: &[[f64; 3]], out: &mut [f64; 20]) {
    let [a, b, _] = inputs[i as usize];
    *out = [
        a.exp(),
        a.exp2(),
        a.exp_m1(),
        a.ln(),
        a.log2(),
        a.log10(),
        a.ln_1p(),
        a.powf(b),
        a.abs().powf(b * 300.0),
        a.cbrt(),
        a.hypot(b),
        a.sin(),
        a.cos(),
        a.tan(),
        a.asin(),
        a.acos(),
        a.atan2(b),
        a.sinh(),
        a.cosh(),
        a.tanh(),
    ];
}

#[test]
fn elementary_functions_are_within_four_ulp() {
    // In software they are slow to compile and to interpret, so only the interpreter runs that, on every fifth input.
    let (all, gpu) = (triples(4000), raywarp_testing::gpu().filter(Device::has_doubles));
    let some = Vec::from_iter(all.iter().copied().step_by(5).take(400));
    for (device, inputs) in [(Some(Device::interpreter()), some), (gpu, all)] {
        hold(device.into_iter(), &inputs, elementary::call, |a, b, _, ulps| {
            a.iter().zip(b).all(|(&a, &b)| ulps(a, b) <= 4)
        });
    }
}

#[kernel]
fn by_default(i: u32, scale: f64, out: &mut (f64, f32)) {
    let mut time = 0.0;
    while time < 1.0 {
        time += 0.1;
    }
    *out = (time * scale + f64::from(i), (1.0 / 3.0) as f32);
}

#[test]
fn a_literal_is_a_double_by_default() {
    assert_eq!(super::run(2, |out| by_default::call(2.0, out))[0], (2.199_999_999_999_999_7, 1.0 / 3.0));
}
