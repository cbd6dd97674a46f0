// glam's matrices, which are stored by columns. `$D` starts the name of a type whose numbers are `$F`.

#[each($D $F: _ f32, D f64)]
struct $DMat2 { x_axis: $DVec2, y_axis: $DVec2 }
#[each($D $A: _ _, D _, _ A)]
struct $DMat3$A { x_axis: $DVec3$A, y_axis: $DVec3$A, z_axis: $DVec3$A }
#[each($D $F: _ f32, D f64)]
struct $DMat4 { x_axis: $DVec4, y_axis: $DVec4, z_axis: $DVec4, w_axis: $DVec4 }

#[each($D $d: _ _, D d)]
fn $dmat2(x: $DVec2, y: $DVec2) -> $DMat2 { $DMat2::from_cols(x, y) }
#[each($D $d $A $a: _ _ _ _, D d _ _, _ _ A a)]
fn $dmat3$a(x: $DVec3$A, y: $DVec3$A, z: $DVec3$A) -> $DMat3$A { $DMat3$A::from_cols(x, y, z) }
#[each($D $d: _ _, D d)]
fn $dmat4(x: $DVec4, y: $DVec4, z: $DVec4, w: $DVec4) -> $DMat4 { $DMat4::from_cols(x, y, z, w) }

#[each($D $F: _ f32, D f64)]
impl $DMat2 {
    fn from_cols(x_axis: $DVec2, y_axis: $DVec2) -> Self { Self { x_axis, y_axis } }
    fn from_rows(x: $DVec2, y: $DVec2) -> Self { Self::from_cols(x, y).transpose() }
    fn from_angle(angle: $F) -> Self { let x = $DVec2::from_angle(angle); Self::from_cols(x, x.perp()) }
    fn from_scale_angle(scale: $DVec2, angle: $F) -> Self { Self::from_angle(angle).mul_diagonal_scale(scale) }
    fn from_mat3(m: $DMat3) -> Self { Self::from_cols(m.x_axis.xy(), m.y_axis.xy()) }
    fn determinant(&self) -> $F { self.x_axis.perp_dot(self.y_axis) }
    fn adjugate(&self) -> Self { Self::from_rows(-self.y_axis.perp(), self.x_axis.perp()) }
}

#[each($D $F $A: _ f32 _, D f64 _, _ f32 A)]
impl $DMat3$A {
    fn from_cols(x_axis: $DVec3$A, y_axis: $DVec3$A, z_axis: $DVec3$A) -> Self { Self { x_axis, y_axis, z_axis } }
    fn from_rows(x: $DVec3$A, y: $DVec3$A, z: $DVec3$A) -> Self { Self::from_cols(x, y, z).transpose() }
    /// The matrix with these columns, be they aligned or not.
    fn from_axes(x: $DVec3, y: $DVec3, z: $DVec3) -> Self { reinterpret((x, y, z)) }
    fn from_mat2(m: $DMat2) -> Self { Self::from_axes(m.x_axis.extend(0.0), m.y_axis.extend(0.0), $DVec3::Z) }
    fn from_mat4(m: $DMat4) -> Self { Self::from_axes(m.x_axis.xyz(), m.y_axis.xyz(), m.z_axis.xyz()) }
    fn from_quat(q: $DQuat) -> Self {
        let twice = q.xyz() + q.xyz();
        let (square, mixed, turn) = (q.xyz() * twice, $DVec3::new(q.y * twice.z, q.x * twice.z, q.x * twice.y), q.w * twice);
        Self::rotation(1.0 - (square.yzx() + square.zxy()), mixed, turn)
    }
    fn from_axis_angle(axis: $DVec3, angle: $F) -> Self {
        let versine = 1.0 - angle.cos();
        Self::rotation(axis * axis * versine + angle.cos(), axis.yzx() * axis.zxy() * versine, axis * angle.sin())
    }
    /// The matrix with this diagonal, and off it the symmetric part `mixed` plus the cross product with `turn`.
    fn rotation(diagonal: $DVec3, mixed: $DVec3, turn: $DVec3) -> Self {
        let (plus, minus) = (mixed + turn, mixed - turn);
        reinterpret(((diagonal.x, plus.z, minus.y), (minus.z, diagonal.y, plus.x), (plus.y, minus.x, diagonal.z)))
    }
    fn from_rotation_x(angle: $F) -> Self { let (s, c) = angle.sin_cos(); Self::from_axes($DVec3::X, $DVec3::new(0.0, c, s), $DVec3::new(0.0, -s, c)) }
    fn from_rotation_y(angle: $F) -> Self { let (s, c) = angle.sin_cos(); Self::from_axes($DVec3::new(c, 0.0, -s), $DVec3::Y, $DVec3::new(s, 0.0, c)) }
    #[each($O: from_rotation_z, from_angle)] fn $O(angle: $F) -> Self { Self::from_mat2($DMat2::from_angle(angle)) }
    fn from_euler(order: EulerRot, a: $F, b: $F, c: $F) -> Self { Self::from_quat($DQuat::from_euler(order, a, b, c)) }
    fn to_euler(&self, order: EulerRot) -> ($F, $F, $F) { order.angles(|row, column| self.col(column)[row]) }
    fn from_scale(scale: $DVec2) -> Self { Self::from_diagonal(scale.extend(1.0)) }
    fn from_translation(offset: $DVec2) -> Self { Self::from($DAffine2::from_translation(offset)) }
    fn from_scale_angle_translation(scale: $DVec2, angle: $F, offset: $DVec2) -> Self {
        Self::from($DAffine2::from_scale_angle_translation(scale, angle, offset))
    }
    fn determinant(&self) -> $F { self.x_axis.dot(self.y_axis.cross(self.z_axis)) }
    fn adjugate(&self) -> Self { let Self { x_axis: x, y_axis: y, z_axis: z } = *self; Self::from_rows(y.cross(z), z.cross(x), x.cross(y)) }
    fn mul_vec3a(&self, v: Vec3A) -> Vec3A { reinterpret(self.mul_vec3(reinterpret(v))) }
    fn transform_vector2(&self, v: $DVec2) -> $DVec2 { self.x_axis.xy() * v.x + self.y_axis.xy() * v.y }
    fn transform_point2(&self, p: $DVec2) -> $DVec2 { self.transform_vector2(p) + self.z_axis.xy() }
}

#[each($M $V: Mat3 Vec3A, Mat3A Vec3)]
impl Mul<$V> for $M { fn mul(self, v: $V) -> $V { reinterpret(self.mul_vec3(reinterpret(v))) } }
#[each($A $B: Mat3 Mat3A, Mat3A Mat3)] impl From<$A> for $B { fn from(matrix: $A) -> Self { reinterpret(matrix) } }

#[each($D $F: _ f32, D f64)]
impl $DMat4 {
    fn from_cols(x_axis: $DVec4, y_axis: $DVec4, z_axis: $DVec4, w_axis: $DVec4) -> Self { Self { x_axis, y_axis, z_axis, w_axis } }
    fn from_rows(x: $DVec4, y: $DVec4, z: $DVec4, w: $DVec4) -> Self { Self::from_cols(x, y, z, w).transpose() }
    fn from_mat3_translation(m: $DMat3, offset: $DVec3) -> Self {
        Self::from_cols(m.x_axis.extend(0.0), m.y_axis.extend(0.0), m.z_axis.extend(0.0), offset.extend(1.0))
    }
    fn from_mat3a(m: Mat3A) -> Self { Self::from_mat3(reinterpret(m)) }
    fn from_euler(order: EulerRot, a: $F, b: $F, c: $F) -> Self { Self::from_mat3($DMat3::from_euler(order, a, b, c)) }
    fn to_euler(&self, order: EulerRot) -> ($F, $F, $F) { self.linear().to_euler(order) }
    fn linear(&self) -> $DMat3 { $DMat3::from_mat4(*self) }
    fn offset(&self) -> $DVec3 { self.w_axis.xyz() }
    /// The 2×2 minors of the first two columns and of the last two, three to a vector. Laplace's expansion by them is
    /// in Lengyel, "Foundations of Game Engine Development", volume 1, section 1.7.
    fn minors(&self) -> [$DVec3; 4] {
        let pair = |a: $DVec4, b: $DVec4| (a.xyz().cross(b.xyz()), a.xyz() * b.w - b.xyz() * a.w);
        reinterpret((pair(self.x_axis, self.y_axis), pair(self.z_axis, self.w_axis)))
    }
    fn determinant(&self) -> $F { let [s, u, t, v] = self.minors(); s.dot(v) + t.dot(u) }
    fn adjugate(&self) -> Self {
        let [s, u, t, v] = self.minors();
        let row = |c: $DVec4, p: $DVec3, q: $DVec3| (c.xyz().cross(q) + p * c.w).extend(-c.xyz().dot(p));
        Self::from_rows(row(self.y_axis, t, v), -row(self.x_axis, t, v), row(self.w_axis, s, u), -row(self.z_axis, s, u))
    }
    fn project_point3(&self, p: $DVec3) -> $DVec3 { self.mul_vec4(p.extend(1.0)).project() }
    fn project_point3a(&self, p: Vec3A) -> Vec3A { self.project_point3(p.into()).into() }
}

// What every size shares. `$M` has `$N` columns of type `$V<$F>`, and `$S` numbers in all. Its name starts with `$D`.
#![each($M $V $F $N $S $D: Mat2 Vector2 f32 2 4 _, Mat3 Vector3 f32 3 9 _, Mat3A Vector3A f32 3 9 _, Mat4 Vector4 f32 4 16 _,
    DMat2 Vector2 f64 2 4 D, DMat3 Vector3 f64 3 9 D, DMat4 Vector4 f64 4 16 D)]

impl $M {
    const ZERO: Self = Self::from_diagonal(Vector$N::<$F>::ZERO);
    const IDENTITY: Self = Self::from_diagonal(Vector$N::<$F>::ONE);
    const NAN: Self = Self::ZERO * $F::NAN;

    fn columns(&self) -> $V<$V<$F>> { reinterpret(*self) }
    fn from_fn(column: impl Fn(usize) -> $V<$F>) -> Self { reinterpret($V::<u32>::positions().components(|i| column(i as usize))) }
    fn map(&self, f: impl Fn($V<$F>) -> $V<$F>) -> Self { reinterpret(self.columns().components(f)) }
    fn zip(&self, other: &Self, f: impl Fn($V<$F>, $V<$F>) -> $V<$F>) -> Self { reinterpret(self.columns().zip(other.columns(), f)) }
    fn from_diagonal(diagonal: Vector$N<$F>) -> Self { Self::from_fn(|i| $V::<u32>::positions().components(|j| if j as usize == i { diagonal[i] } else { 0.0 })) }
    fn diagonal(&self) -> $V<$F> { self.columns().zip($V::<u32>::positions(), |column, i| column[i as usize]) }
    #[each($k: 3, 4)]
    fn from_mat$k_minor(whole: $DMat$k, column: usize, row: usize) -> Self {
        assert!(column <= $N && row <= $N, "index out of bounds");
        let skipping = |i: usize, gap: usize| i + (i >= gap) as usize;
        Self::from_fn(|i| $V::<u32>::positions().components(|j| whole.col(skipping(i, column))[skipping(j as usize, row)]))
    }
    fn from_cols_array(numbers: &[$F; $S]) -> Self { transmute(*numbers) }
    fn from_cols_array_2d(numbers: &[[$F; $N]; $N]) -> Self { transmute(*numbers) }
    fn from_cols_slice(numbers: &[$F]) -> Self { Self::from_fn(|i| $V::from_slice(&numbers[$N * i..])) }
    fn from_rows_array(numbers: &[$F; $S]) -> Self { Self::from_cols_array(numbers).transpose() }
    fn from_rows_slice(numbers: &[$F]) -> Self { Self::from_cols_slice(numbers).transpose() }
    fn to_cols_array(&self) -> [$F; $S] { transmute(*self) }
    fn to_cols_array_2d(&self) -> [[$F; $N]; $N] { transmute(*self) }
    fn to_rows_array(&self) -> [$F; $S] { self.transpose().to_cols_array() }
    fn write_cols_to_slice(&self, slice: &mut [$F]) { slice[..$S].copy_from_slice(&self.to_cols_array()) }
    #[each($k $K: _ _, d D)]
    fn as_$kmat$N(&self) -> $KMat$N { reinterpret(self.columns().components(|column| column.as_$kvec$N())) }
    fn col(&self, i: usize) -> $V<$F> { self.columns()[i] }
    fn col_mut(&mut self, i: usize) -> &mut $V<$F> { let columns: &mut [$V<$F>; $N] = reinterpret(self); &mut columns[i] }
    fn row(&self, i: usize) -> $V<$F> { self.columns().components(|column| column[i]) }
    fn set_row(&mut self, i: usize, row: $V<$F>) { let mut rows = self.transpose(); *rows.col_mut(i) = row; *self = rows.transpose(); }
    fn transpose(&self) -> Self { Self::from_fn(|i| self.row(i)) }
    fn inverse(&self) -> Self { self.adjugate() * self.determinant().recip() }
    fn try_inverse(&self) -> Option<Self> { Some(self.inverse()).filter(|inverse| inverse.is_finite()) }
    fn inverse_or_zero(&self) -> Self { self.try_inverse().unwrap_or(Self::ZERO) }
    fn is_finite(&self) -> bool { self.columns().components(|column| column.is_finite()).all() }
    fn is_nan(&self) -> bool { self.columns().components(|column| column.is_nan()).any() }
    fn abs_diff_eq(&self, other: Self, most: $F) -> bool { self.columns().zip(other.columns(), |a, b| a.abs_diff_eq(b, most)).all() }
    #[each($O: abs, recip)] fn $O(&self) -> Self { self.map(|column| column.$O()) }
    fn mul_vec$N(&self, v: Vector$N<$F>) -> Vector$N<$F> { reinterpret(self.mul_diagonal_scale(v).columns().reduce_in_order(|a, b| a + b)) }
    #[each($O: mul_transpose, transpose_mul)]
    fn $O_vec$N(&self, v: Vector$N<$F>) -> Vector$N<$F> { reinterpret(self.columns().components(|column| column.dot(reinterpret(v)))) }
    fn mul_diagonal_scale(&self, scale: Vector$N<$F>) -> Self { Self::from_fn(|i| self.col(i) * scale[i]) }
    #[each($o $s: add +, sub -, mul *)] fn $o_mat$N(&self, other: &Self) -> Self { *self $s *other }
    #[each($o $s: mul *, div /)] fn $o_scalar(&self, number: $F) -> Self { *self $s number }
}

impl Default for $M { fn default() -> Self { Self::IDENTITY } }
impl AsRef<[$F; $S]> for $M { fn as_ref(&self) -> &[$F; $S] { &self.to_cols_array() } }
impl Neg for $M { fn neg(self) -> Self { self.map(|column| -column) } }
impl Mul for $M { fn mul(self, other: Self) -> Self { other.map(|column| self * column) } }
impl Mul<$V<$F>> for $M { fn mul(self, v: $V<$F>) -> $V<$F> { reinterpret(self.mul_vec$N(reinterpret(v))) } }
impl Mul<$M> for $F { fn mul(self, matrix: $M) -> $M { matrix * self } }
#[each($O $o $s: Add add +, Sub sub -)] impl $O for $M { fn $o(self, other: Self) -> Self { self.zip(&other, |a, b| a $s b) } }
#[each($O $o $s: Mul mul *, Div div /)] impl $O<$F> for $M { fn $o(self, number: $F) -> Self { self.map(|column| column $s number) } }
#[each($R: _, &)] impl Sum<$R$M> for $M { fn sum<I>(items: I) -> Self { items.fold(Self::ZERO, |total: Self, item| total + item) } }
#[each($R: _, &)] impl Product<$R$M> for $M { fn product<I>(items: I) -> Self { items.fold(Self::IDENTITY, |total: Self, item| total * item) } }
