// glam's view and projection matrices. The camera looks along `$Z` times the z axis.

#![each($D $d $F: _ _ f32, D d f64)]

mod $dcamera {
    #[each($h $Z: rh -1.0, lh 1.0)]
    mod $h {
        mod view {
            fn look_to_mat3(direction: $DVec3, up: $DVec3) -> $DMat3 { $DMat3::viewing($Z * direction, up) }
            fn look_to_quat(direction: $DVec3, up: $DVec3) -> $DQuat { $DQuat::from_mat3(&$DMat3::viewing($Z * direction, up)) }
            #[each($o $T: mat3 $DMat3, quat $DQuat)]
            fn look_at_$o(eye: $DVec3, target: $DVec3, up: $DVec3) -> $T { $dcamera::$h::view::look_to_$o((target - eye).normalize(), up) }
            #[each($o $T: mat4 $DMat4, affine3 $DAffine3, affine3a Affine3A)]
            fn look_to_$o(eye: $DVec3, direction: $DVec3, up: $DVec3) -> $T {
                let rotation = $DMat3::viewing($Z * direction, up);
                $T::from_mat3_translation(rotation, -(rotation * eye))
            }
            #[each($o $T: mat4 $DMat4, affine3 $DAffine3, affine3a Affine3A)]
            fn look_at_$o(eye: $DVec3, target: $DVec3, up: $DVec3) -> $T { $dcamera::$h::view::look_to_$o(eye, (target - eye).normalize(), up) }
        }

        mod proj {
            // Up is `$Y` in clip space, and depth runs from `$L` to 1.
            #[each($p $Y $L: opengl 1.0 -1.0, directx 1.0 0.0, vulkan -1.0 0.0)]
            mod $p {
                fn perspective(fov: $F, aspect: $F, near: $F, far: $F) -> $DMat4 {
                    $DMat4::pinhole(fov, aspect, $Y, $Z, $DMat4::depth_between(near, far, $L))
                }
                fn perspective_infinite(fov: $F, aspect: $F, near: $F) -> $DMat4 { $DMat4::pinhole(fov, aspect, $Y, $Z, (1.0, ($L - 1.0) * near)) }
                fn perspective_infinite_reverse(fov: $F, aspect: $F, near: $F) -> $DMat4 { $DMat4::pinhole(fov, aspect, $Y, $Z, (0.0, near)) }
                fn frustum(left: $F, right: $F, bottom: $F, top: $F, near: $F, far: $F) -> $DMat4 {
                    let (scale, shift) = $DMat4::window(left, right, bottom, top, $Y);
                    $DMat4::projecting(scale * near, shift, $Z, $DMat4::depth_between(near, far, $L))
                }
                fn orthographic(left: $F, right: $F, bottom: $F, top: $F, near: $F, far: $F) -> $DMat4 {
                    let ((scale, shift), slope) = ($DMat4::window(left, right, bottom, top, $Y), (1.0 - $L) / (far - near));
                    $DMat4::from_mat3_translation($DMat3::from_diagonal(scale.extend($Z * slope)), shift.extend($L - near * slope))
                }
            }
        }
    }
}

impl $DMat3 {
    /// The rotation that takes the unit vector `z` to the z axis, and `up` as near to the y axis as it can.
    fn viewing(z: $DVec3, up: $DVec3) -> Self { let x = up.cross(z).normalize(); Self::from_rows(x, z.cross(x), z) }
}

impl $DMat4 {
    /// The scale and the shift that take a rectangle to the square from -1 to 1.
    fn window(left: $F, right: $F, bottom: $F, top: $F, up: $F) -> ($DVec2, $DVec2) {
        let inverse = $DVec2::new(1.0 / (right - left), up / (top - bottom));
        (2.0 * inverse, -$DVec2::new(left + right, bottom + top) * inverse)
    }
    /// `a` and `b` for which the depth `a + b / distance` runs from `least` at `near` to 1 at `far`.
    fn depth_between(near: $F, far: $F, least: $F) -> ($F, $F) {
        ((far - least * near) / (far - near), (least - 1.0) * far * near / (far - near))
    }
    fn projecting(scale: $DVec2, shift: $DVec2, forward: $F, (a, b): ($F, $F)) -> Self {
        Self::from_cols($DVec4::ZERO.with_x(scale.x), $DVec4::ZERO.with_y(scale.y), forward * shift.extend(a).extend(1.0), $DVec4::ZERO.with_z(b))
    }
    fn pinhole(fov: $F, aspect: $F, up: $F, forward: $F, depth: ($F, $F)) -> Self {
        Self::projecting($DVec2::new(aspect.recip(), up) / (0.5 * fov).tan(), $DVec2::ZERO, forward, depth)
    }
}
