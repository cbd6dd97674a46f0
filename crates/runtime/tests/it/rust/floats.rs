//! Where floats could differ between devices: NaN, infinity, rounding, casts and the library functions.

use raywarp_kernel::{Buffer, kernel};

use super::{KERNELS, close, compared};

#[kernel]
fn exact(i: u32, input: &[f32], out: &mut ([f32; 10], [u32; 3])) {
    let x = input[i as usize];
    let flags =
        [x.is_nan(), x.is_finite(), x.is_infinite(), x < 1.0, x >= 1.0, x != 1.0, x.is_sign_negative()];
    *out = (
        [
            x.min(1.0),
            2f32.max(x),
            x.clamp(-1.0, 1.0),
            x.round(),
            x.round_ties_even(),
            x.floor(),
            x.ceil(),
            x.signum(),
            3f32.copysign(x),
            x.abs(),
        ],
        [x as u32, x as i32 as u32, flags.iter().fold(0, |all, &flag| all * 2 + u32::from(flag))],
    );
}

#[test]
fn special_values_behave_as_in_rustc() {
    let input = [
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        0.0,
        -0.0,
        0.499_999_97,
        0.5,
        -1.5,
        2.5,
        8_388_609.0,
        3e9,
        -3e9,
        5e9,
    ];
    let input = Buffer::from(input.to_vec());
    let agree = |a: &([f32; 10], [u32; 3]), b: &([f32; 10], [u32; 3])| close(0.0)(&a.0, &b.0) && a.1 == b.1;
    let output = compared(input.len() as u32, &input, exact::call, agree);
    assert_eq!((&output[0].0[..2], output[0].1), (&[1.0, 2.0][..], [0, 0, 0b100_0010]));
}

#[kernel]
fn library(i: u32, out: &mut [f32; 27]) {
    let x = (i as f32 - 20.0) * 0.125;
    let (positive, unit) = (x.abs() + 0.01, x / 2.6);
    *out = [
        x.exp(),
        x.exp2(),
        (x * 1e-4).exp_m1() * 1e4,
        positive.ln(),
        (x * 1e-4).ln_1p() * 1e4,
        positive.log10(),
        positive.sqrt(),
        x.cbrt(),
        x.hypot(0.3),
        x.powf(3.0),
        x.powf(0.5),
        x.powi(5),
        positive.powi(i as i32 % 23 - 3),
        x.sin(),
        x.cos(),
        unit.tan(),
        unit.asin(),
        unit.acos(),
        x.atan(),
        x.atan2(i as f32 % 3.0 - 1.0),
        x.sinh(),
        x.cosh(),
        x.tanh(),
        x % 0.75,
        x.rem_euclid(0.75),
        x.div_euclid(0.7),
        x.to_degrees() * std::f32::consts::FRAC_1_PI,
    ];
}

#[test]
fn library_functions_agree_to_a_gpus_precision() {
    let output = compared(41, &(), |(), out| library::call(out), close(5e-4));
    assert_eq!(output[4][9], -8.0);
}
