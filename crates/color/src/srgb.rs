//! Linear sRGB, which is the working colour space: conversions to it, and its transfer curve.

use glam::{DMat3, DVec2, DVec3, Mat3, Vec3};

/// The matrix from CIE XYZ to linear sRGB, rounded as in Mitsuba and pbrt.
pub const XYZ_TO_RGB: DMat3 = DMat3::from_cols_array_2d(&[
    [3.240479, -0.969256, 0.055648],
    [-1.537150, 1.875991, -0.204043],
    [-0.498535, 0.041556, 1.057311],
]);

/// Converts CIE XYZ to linear sRGB.
pub fn xyz_to_rgb(xyz: DVec3) -> DVec3 {
    XYZ_TO_RGB * xyz
}

/// The XYZ colour of `chromaticity` whose components sum to 1.
fn xyz_of(chromaticity: DVec2) -> DVec3 {
    chromaticity.extend(1.0 - chromaticity.element_sum())
}

/// The matrix to linear sRGB from the colour space with these chromaticities. It does no chromatic adaptation.
pub fn primaries_to_rgb(primaries: [DVec2; 3], white: DVec2) -> Mat3 {
    let [red, green, blue] = primaries.map(xyz_of);
    let to_xyz = DMat3::from_cols(red, green, blue);
    let scales = to_xyz.inverse() * (xyz_of(white) / white.y);
    (XYZ_TO_RGB * to_xyz * DMat3::from_diagonal(scales)).as_mat3()
}

/// The chromaticity of sRGB's white.
pub const D65_WHITE: DVec2 = DVec2::new(0.3127, 0.329);

/// The Bradford chromatic adaptation from the white point `from` to the white point `to`, as a matrix in linear sRGB.
pub fn adaptation(from: DVec2, to: DVec2) -> Mat3 {
    const XYZ_TO_CONES: DMat3 = DMat3::from_cols_array_2d(&[
        [0.8951, -0.7502, 0.0389],
        [0.2664, 1.7135, -0.0685],
        [-0.1614, 0.0367, 1.0296],
    ]);
    let [from, to] = [from, to].map(|white| XYZ_TO_CONES * (xyz_of(white) / white.y));
    let to_cones = XYZ_TO_CONES * XYZ_TO_RGB.inverse();
    (to_cones.inverse() * DMat3::from_diagonal(to / from) * to_cones).as_mat3()
}

/// Encodes a linear value with the sRGB transfer curve. NaN becomes 0.
pub fn to_srgb8(linear: f32) -> u8 {
    let encoded = if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 };
    (encoded * 255.0 + 0.5) as u8
}

/// Undoes the sRGB transfer curve (IEC 61966-2-1).
pub fn srgb_to_linear(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

/// The CIE luminance Y of a linear colour.
pub fn luminance(color: Vec3) -> f32 {
    color.dot(Vec3::new(0.212671, 0.715160, 0.072169))
}
