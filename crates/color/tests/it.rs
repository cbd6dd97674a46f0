//! Tests of spectra and colorimetry against values that the CIE publishes.

use glam::{DVec2, Vec3, dvec2};
use raywarp_color::*;

fn chromaticity(spectrum: &Spectrum, illuminant: Illuminant) -> DVec2 {
    let xyz = to_xyz(|nm| spectrum.at(nm), illuminant);
    xyz.truncate() / xyz.element_sum()
}

#[test]
fn standard_illuminants_have_their_chromaticities() {
    let (flat, a) = (Spectrum::constant(2.0), Spectrum::blackbody(2856.0, 0.0..=f64::INFINITY));
    assert!(chromaticity(&flat, Illuminant::None).abs_diff_eq(DVec2::splat(1.0 / 3.0), 2e-4));
    assert!(chromaticity(&flat, Illuminant::D65).abs_diff_eq(D65_WHITE, 2e-4));
    assert!(chromaticity(&a, Illuminant::None).abs_diff_eq(dvec2(0.44757, 0.40745), 2e-4));
}

#[test]
fn a_table_is_linear_between_its_samples_and_zero_outside_them() {
    let spectrum = Spectrum::regular(400.0, 600.0, &[1.0, 3.0, 2.0]).unwrap().scaled(2.0);
    assert_eq!([399.0, 400.0, 450.0, 600.0, 601.0].map(|nm| spectrum.at(nm)), [0.0, 2.0, 4.0, 4.0, 0.0]);
    assert_eq!(Spectrum::regular(400.0, 600.0, &[1.0]), Err(InvalidSamples));
    assert_eq!(Spectrum::regular(600.0, 400.0, &[1.0, 2.0]), Err(InvalidSamples));
}

#[test]
fn an_upsampled_reflectance_keeps_its_colour() {
    for color in [Vec3::new(0.8, 0.3, 0.1), Vec3::new(0.05, 0.6, 0.2), Vec3::splat(0.5)] {
        assert!(apply_to_spectrum(color.as_dvec3(), |value| value).as_vec3().abs_diff_eq(color, 2e-4));
    }
}
