// glam's affine transforms, and what `Mat4` shares with them.

/// The columns of a transform, which it shows through `Deref`.
struct Axes2<V> { x_axis: V, y_axis: V, z_axis: V }
struct Axes3<V> { x_axis: V, y_axis: V, z_axis: V, w_axis: V }

#[each($D $F: _ f32, D f64)]
impl $DAffine2 {
    fn from_cols(x: $DVec2, y: $DVec2, translation: $DVec2) -> Self { reinterpret((x, y, translation)) }
    fn from_mat2_translation(matrix2: $DMat2, translation: $DVec2) -> Self { Self { matrix2, translation } }
    fn from_mat2(m: $DMat2) -> Self { Self::from_mat2_translation(m, $DVec2::ZERO) }
    fn from_mat3(m: $DMat3) -> Self { Self::from_mat2_translation($DMat2::from_mat3(m), m.z_axis.xy()) }
    fn from_scale(scale: $DVec2) -> Self { Self::from_mat2($DMat2::from_diagonal(scale)) }
    fn from_angle(angle: $F) -> Self { Self::from_mat2($DMat2::from_angle(angle)) }
    fn from_translation(offset: $DVec2) -> Self { Self::from_mat2_translation($DMat2::IDENTITY, offset) }
    fn from_angle_translation(angle: $F, offset: $DVec2) -> Self { Self::from_mat2_translation($DMat2::from_angle(angle), offset) }
    fn from_scale_angle_translation(scale: $DVec2, angle: $F, offset: $DVec2) -> Self {
        Self::from_mat2_translation($DMat2::from_scale_angle(scale, angle), offset)
    }
    fn to_scale_angle_translation(&self) -> ($DVec2, $F, $DVec2) {
        let $DMat2 { x_axis: x, y_axis: y } = self.matrix2;
        ($DVec2::new(x.length() * x.perp_dot(y).signum(), y.length()), (-y.perp()).to_angle(), self.translation)
    }
    fn transform_vector2(&self, v: $DVec2) -> $DVec2 { self.matrix2 * v }
    fn transform_point2(&self, p: $DVec2) -> $DVec2 { self.matrix2 * p + self.translation }
}

#[each($D $A: _ _, D _, _ A)]
impl From<$DAffine2> for $DMat3$A {
    fn from(it: $DAffine2) -> Self { Self::from_axes(it.x_axis.extend(0.0), it.y_axis.extend(0.0), it.translation.extend(1.0)) }
}

#[each($D $A: _ _, D _, _ A)]
impl $DAffine3$A {
    fn from_cols(x: $DVec3$A, y: $DVec3$A, z: $DVec3$A, translation: $DVec3$A) -> Self { reinterpret((x, y, z, translation)) }
    fn from_mat3_translation(m: $DMat3, offset: $DVec3) -> Self { reinterpret((m, offset)) }
    fn from_mat4(m: $DMat4) -> Self { Self::from_mat3_translation(m.linear(), m.offset()) }
    fn linear(&self) -> $DMat3 { reinterpret(self.matrix3) }
    fn offset(&self) -> $DVec3 { reinterpret(self.translation) }
}

#[each($D $A: _ _, D _, _ A)]
impl From<$DAffine3$A> for $DMat4 { fn from(it: $DAffine3$A) -> Self { Self::from_mat3_translation(it.linear(), it.offset()) } }
#[each($T $M: Affine2 Mat3, DAffine2 DMat3, Affine3 Mat4, DAffine3 DMat4, Affine3A Mat4)]
impl Mul<$M> for $T { fn mul(self, m: $M) -> $M { $M::from(self) * m } }
#[each($T $M: Affine2 Mat3, DAffine2 DMat3, Affine3 Mat4, DAffine3 DMat4, Affine3A Mat4)]
impl Mul<$T> for $M { fn mul(self, transform: $T) -> $M { self * $M::from(transform) } }
#[each($A $B: Affine3 Affine3A, Affine3A Affine3)] impl From<$A> for $B { fn from(transform: $A) -> Self { reinterpret(transform) } }

// The transforms of space. Each has `from_mat3_translation`, and gives those two parts as `linear` and `offset`.
#[each($T $D $F: Mat4 _ f32, Affine3 _ f32, Affine3A _ f32, DMat4 D f64, DAffine3 D f64)]
impl $T {
    fn from_mat3(m: $DMat3) -> Self { Self::from_mat3_translation(m, $DVec3::ZERO) }
    fn from_translation(offset: $DVec3) -> Self { Self::from_mat3_translation($DMat3::IDENTITY, offset) }
    fn from_scale(scale: $DVec3) -> Self { Self::from_mat3($DMat3::from_diagonal(scale)) }
    fn from_quat(rotation: $DQuat) -> Self { Self::from_mat3($DMat3::from_quat(rotation)) }
    fn from_axis_angle(axis: $DVec3, angle: $F) -> Self { Self::from_mat3($DMat3::from_axis_angle(axis, angle)) }
    #[each($a: x, y, z)] fn from_rotation_$a(angle: $F) -> Self { Self::from_mat3($DMat3::from_rotation_$a(angle)) }
    fn from_rotation_translation(rotation: $DQuat, offset: $DVec3) -> Self { Self::from_mat3_translation($DMat3::from_quat(rotation), offset) }
    fn from_scale_rotation_translation(scale: $DVec3, rotation: $DQuat, offset: $DVec3) -> Self {
        Self::from_mat3_translation($DMat3::from_quat(rotation).mul_diagonal_scale(scale), offset)
    }
    /// A reflection goes to the scale along x.
    fn to_scale_rotation_translation(&self) -> ($DVec3, $DQuat, $DVec3) {
        let linear = self.linear();
        let scale = linear.columns().components(|axis| axis.length()) * $DVec3::ONE.with_x(linear.determinant().signum());
        (scale, $DQuat::from_mat3(&linear.mul_diagonal_scale(scale.recip())), self.offset())
    }
    fn transform_vector3(&self, v: $DVec3) -> $DVec3 { self.linear() * v }
    fn transform_point3(&self, p: $DVec3) -> $DVec3 { self.linear() * p + self.offset() }
    #[each($O: transform_vector3, transform_point3)] fn $Oa(&self, v: Vec3A) -> Vec3A { self.$O(v.into()).into() }
}

// What every size shares. A transform in `$N` dimensions has `$C` columns, and `$S` numbers in all.
#![each($D $F $A $N $C $S: _ f32 _ 2 3 6, D f64 _ 2 3 6, _ f32 _ 3 4 12, D f64 _ 3 4 12, _ f32 A 3 4 12)]

struct $DAffine$N$A { matrix$N: $DMat$N$A, translation: $DVec$N$A }

impl $DAffine$N$A {
    #[each($K $L: ZERO ZERO, IDENTITY ZERO, NAN NAN)]
    const $K: Self = Self { matrix$N: $DMat$N$A::$K, translation: $DVec$N$A::$L };

    fn from_cols_array(numbers: &[$F; $S]) -> Self { transmute(*numbers) }
    fn from_cols_array_2d(numbers: &[[$F; $N]; $C]) -> Self { transmute(*numbers) }
    fn from_cols_slice(numbers: &[$F]) -> Self { Self::from_cols_array(&from_fn(|i| numbers[i])) }
    fn to_cols_array(&self) -> [$F; $S] { transmute(*self) }
    fn to_cols_array_2d(&self) -> [[$F; $N]; $C] { transmute(*self) }
    fn write_cols_to_slice(&self, slice: &mut [$F]) { slice[..$S].copy_from_slice(&self.to_cols_array()) }
    #[each($k $K: _ _, d D)]
    fn as_$kaffine$N(&self) -> $KAffine$N { reinterpret((self.matrix$N.as_$kmat$N(), self.translation.as_$kvec$N())) }
    fn is_finite(&self) -> bool { self.matrix$N.is_finite() && self.translation.is_finite() }
    fn is_nan(&self) -> bool { self.matrix$N.is_nan() || self.translation.is_nan() }
    fn abs_diff_eq(&self, other: Self, most: $F) -> bool {
        self.matrix$N.abs_diff_eq(other.matrix$N, most) && self.translation.abs_diff_eq(other.translation, most)
    }
    fn inverse(&self) -> Self { let matrix$N = self.matrix$N.inverse(); Self { matrix$N, translation: -(matrix$N * self.translation) } }
}

impl Default for $DAffine$N$A { fn default() -> Self { Self::IDENTITY } }
impl Deref for $DAffine$N$A { fn deref(&self) -> &Axes$N<$DVec$N$A> { reinterpret(self) } }
impl DerefMut for $DAffine$N$A { fn deref_mut(&mut self) -> &mut Axes$N<$DVec$N$A> { reinterpret(self) } }

impl Mul for $DAffine$N$A {
    fn mul(self, other: Self) -> Self {
        Self { matrix$N: self.matrix$N * other.matrix$N, translation: self.matrix$N * other.translation + self.translation }
    }
}
