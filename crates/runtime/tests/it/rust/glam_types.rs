//! The prelude's vectors and matrices against the real glam.

use raywarp_kernel::glam::*;
use raywarp_kernel::kernel;

use super::{KERNELS, close, compared};

fn mix(v: Vec3) -> f32 {
    v.dot(vec3(1.0, 0.37, -0.61))
}

fn mix2(v: Vec2) -> f32 {
    mix(v.extend(0.0))
}

#[kernel]
fn vectors(i: u32, out: &mut [f32; 28]) {
    let a = vec3(i as f32 * 0.5 - 3.25, 1.5, (i % 4) as f32 - 1.75);
    let (b, n) = (Vec3::from([2.0, -1.0, 0.5]), vec3(1.0, 2.0, 2.0) / 3.0);
    let mut c = a;
    c[i as usize % 3] += 2.0;
    c *= 0.5;
    c.y -= 1.0;
    let cells = (a.abs().as_uvec3() << 2u32 | UVec3::X) % 5;
    *out = [
        mix(2.0 * a - b / 4.0 + -a * b + 1.0),
        mix(a.cross(b)),
        mix(a.normalize()),
        mix((a * (i % 2) as f32).normalize_or(Vec3::NEG_Y)),
        a.length() + a.distance(b) + a.length_recip(),
        mix(a.min(b) + a.max(b) * 3.0 + a.clamp(Vec3::NEG_ONE, Vec3::ONE)),
        a.min_element() + 2.0 * a.max_element() + a.element_product(),
        (a.min_position() + 3 * a.max_position()) as f32,
        mix(Vec3::select(a.cmplt(b) & !a.cmpge(Vec3::ZERO), a, b)),
        (a.cmpgt(b).bitmask() + 8 * a.is_negative_bitmask()) as f32,
        mix(a.lerp(b, 0.3) + a.midpoint(b)),
        mix(a.reflect(n)),
        mix(a.normalize().refract(n, 1.3)),
        mix(a.project_onto(b) + 2.0 * a.reject_from_normalized(n)),
        mix(a.floor() + 2.0 * a.fract() + 3.0 * a.fract_gl() + a.signum()),
        mix(a.mul_add(b, n).copysign(b).recip()),
        mix(a.abs().powf(1.5) + (a * 0.1).exp() + a.map(|lane| lane * lane)),
        mix(a.yzx() + 2.0 * a.zxy().with_y(4.0)),
        mix(c),
        mix(cells.as_vec3()) + (a.as_ivec3() / 2).abs().element_sum() as f32,
        mix2(a.truncate().perp() + a.xz().rotate(Vec2::from_angle(0.4))),
        a.xy().perp_dot(b.xy()),
        a.extend(2.0).dot(Vec4::splat(0.5) + Vec4::W) + a.extend(-9.0).min_element(),
        <[f32; 3]>::from(a)[i as usize % 3],
        f32::from(a == b || a != c),
        f32::from(a.is_finite() && !a.is_nan() && a.abs_diff_eq(a + 0.01, 0.02)),
        a.normalize_and_length().1,
        0.25.lerp(a.x, 0.75),
    ];
}

#[test]
fn vectors_match_glam() {
    let output = compared(16, &(), |(), out| vectors::call(out), close(1e-4));
    assert_eq!(output[7][23..26], [1.5, 1.0, 1.0]);
}

#[kernel]
fn matrices(i: u32, given: Mat4, out: &mut [f32; 12]) {
    let (v, angle) = (vec3(1.0, i as f32, -2.0), i as f32 * 0.4);
    let q = Quat::from_axis_angle(vec3(2.0, 1.0, 2.0) / 3.0, angle);
    let m = Mat3::from_rotation_y(angle) * Mat3::from_mat4(given);
    let flat = Mat2::from_angle(angle) * Mat2::from_cols(vec2(1.0, 2.0), vec2(0.5, 3.0));
    *out = [
        mix(given.transform_point3(v)),
        mix(given.transform_vector3(v)),
        mix((given * Mat4::from_translation(v).transpose() * v.extend(1.0)).truncate()),
        mix(m * v),
        mix(m.inverse() * v),
        mix(m.transpose().col(i as usize % 3) + 2.0 * m.row(1)) + m.determinant(),
        mix(q * v),
        mix((q * Quat::from_axis_angle(Vec3::X, 1.0)).inverse() * v),
        mix(Mat3::from_quat(q) * Mat3::default() * v),
        mix2(flat.inverse() * v.xy()),
        flat.determinant(),
        mix2(Mat3::from_rotation_z(angle).transform_point2(Mat2::IDENTITY * v.xy())),
    ];
}

#[test]
fn matrices_match_glam() {
    let given = Mat4::from_cols(
        vec4(2.0, 0.5, 0.0, 0.0),
        vec4(-1.0, 1.0, 0.25, 0.0),
        vec4(0.0, 1.0, 3.0, 0.0),
        vec4(4.0, 5.0, 6.0, 1.0),
    );
    let output = compared(8, &(), |(), out| matrices::call(given, out), close(1e-3));
    assert_eq!(output[0][10], 2.0);
}
