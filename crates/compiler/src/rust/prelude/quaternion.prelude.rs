// glam's quaternions, and Euler angles.

enum EulerRot {
    ZYX, ZXY, #[default] YXZ, YZX, XYZ, XZY, ZYZ, ZXZ, YXY, YZY, XYX, XZX,
    ZYXEx, ZXYEx, YXZEx, YZXEx, XYZEx, XZYEx, ZYZEx, ZXZEx, YXYEx, YZYEx, XYXEx, XZXEx,
}

impl EulerRot {
    /// The axes of the three factors from left to right, and whether their angles are listed the other way round.
    fn factors(self) -> (usize, usize, usize, bool) {
        let (number, is_extrinsic) = (self as u32, self as u32 >= 12);
        // Each constant has a hexadecimal digit for each of the first six variants, from the right.
        let (first, second) = (0x001122u32 >> 4 * (number % 6) & 3, 0x212001u32 >> 4 * (number % 6) & 3);
        let third = if number % 12 < 6 { 3 - first - second } else { first };
        let (left, right) = if is_extrinsic { (third, first) } else { (first, third) };
        (left as usize, second as usize, right as usize, is_extrinsic)
    }

    /// The angles of the rotation whose matrix has `entry(row, column)`. In gimbal lock the right factor's is 0.
    fn angles<T>(self, entry: impl Fn(usize, usize) -> T) -> (T, T, T) {
        let (i, j, k, is_extrinsic) = self.factors();
        let (other, sign): (usize, T) = (3 - i - j, if j == (i + 1) % 3 { 1.0 } else { -1.0 });
        // The sine and cosine of each outer angle, times a common factor.
        let (left, right) = if k == i {
            ((-sign * entry(j, i), entry(other, i)), (-sign * entry(i, j), -entry(i, other)))
        } else {
            ((-sign * entry(j, k), entry(k, k)), (-sign * entry(i, j), entry(i, i)))
        };
        let factor = right.0.hypot(right.1);
        let b = if k == i { -sign * factor.atan2(entry(i, i)) } else { (sign * entry(i, k)).atan2(factor) };
        let (a, c) = if factor > 16.0 * T::EPSILON { (left.0.atan2(left.1), right.0.atan2(right.1)) }
            else { ((sign * entry(other, j)).atan2(entry(j, j)), 0.0) };
        if is_extrinsic { (c, b, a) } else { (a, b, c) }
    }
}

impl Mul<Vec3A> for Quat { fn mul(self, v: Vec3A) -> Vec3A { self.mul_vec3a(v) } }

#![each($D $d $F: _ _ f32, D d f64)]

struct $DQuat { x: $F, y: $F, z: $F, w: $F }

fn $dquat(x: $F, y: $F, z: $F, w: $F) -> $DQuat { $DQuat { x, y, z, w } }

impl $DQuat {
    const IDENTITY: Self = Self::from_vec4($DVec4::W);
    const NAN: Self = Self::from_vec4($DVec4::NAN);

    fn from_xyzw(x: $F, y: $F, z: $F, w: $F) -> Self { Self { x, y, z, w } }
    fn from_vec4(v: $DVec4) -> Self { reinterpret(v) }
    fn vector(self) -> $DVec4 { reinterpret(self) }
    fn from_array(array: [$F; 4]) -> Self { reinterpret(array) }
    fn to_array(&self) -> [$F; 4] { reinterpret(*self) }
    fn from_slice(slice: &[$F]) -> Self { Self::from_vec4($DVec4::from_slice(slice)) }
    fn write_to_slice(self, slice: &mut [$F]) { self.vector().write_to_slice(slice) }
    #[each($k $K: _ _, d D)] fn as_$kquat(self) -> $KQuat { reinterpret(self.vector().as_$kvec4()) }
    fn xyz(self) -> $DVec3 { self.vector().xyz() }

    fn from_axis_angle(axis: $DVec3, angle: $F) -> Self { Self::from_vec4((axis * (0.5 * angle).sin()).extend((0.5 * angle).cos())) }
    fn from_scaled_axis(v: $DVec3) -> Self { let (axis, angle) = v.normalize_and_length(); Self::from_axis_angle(axis, angle) }
    #[each($a $A: x X, y Y, z Z)] fn from_rotation_$a(angle: $F) -> Self { Self::from_axis_angle($DVec3::$A, angle) }
    fn from_euler(order: EulerRot, a: $F, b: $F, c: $F) -> Self {
        let (i, j, k, is_extrinsic) = order.factors();
        let (a, c) = if is_extrinsic { (c, a) } else { (a, c) };
        let turn = |axis: usize, angle: $F| Self::from_axis_angle($DVec3::AXES[axis], angle);
        turn(i, a) * turn(j, b) * turn(k, c)
    }
    /// The entries of a rotation's matrix give each row of `4 q qᵀ`. It takes one whose diagonal entry is not small, by the
    /// tests of Day, "Converting a Rotation Matrix to a Quaternion" (2015).
    fn from_rotation_axes(x: $DVec3, y: $DVec3, z: $DVec3) -> Self {
        let (sum, turn) = ($DVec3::new(y.z + z.y, z.x + x.z, x.y + y.x), $DVec3::new(y.z - z.y, z.x - x.z, x.y - y.x));
        let (trace, unit) = (x.x + y.y + z.z, |row: $DVec4, diagonal: $F| Self::from_vec4(row * (0.5 * diagonal.inverse_sqrt())));
        let squares = (2.0 * $DVec3::new(x.x, y.y, z.z) + (1.0 - trace)).extend(1.0 + trace);
        if z.z <= 0.0 {
            if y.y <= x.x { unit($DVec4::new(squares.x, sum.z, sum.y, turn.x), squares.x) }
            else { unit($DVec4::new(sum.z, squares.y, sum.x, turn.y), squares.y) }
        } else if x.x + y.y <= 0.0 { unit($DVec4::new(sum.y, sum.x, squares.z, turn.z), squares.z) }
        else { unit(turn.extend(squares.w), squares.w) }
    }
    fn from_mat3(m: &$DMat3) -> Self { Self::from_rotation_axes(m.x_axis, m.y_axis, m.z_axis) }
    fn from_mat3a(m: &Mat3A) -> Self { Self::from_mat3(&reinterpret(*m)) }
    #[each($o $T: mat4 $DMat4, affine3 $DAffine3, affine3a Affine3A)] fn from_$o(m: &$T) -> Self { Self::from_mat3(&m.linear()) }
    fn from_rotation_arc(from: $DVec3, to: $DVec3) -> Self {
        let cosine = from.dot(to);
        if !(cosine.abs() > 1.0 - 2.0 * $F::EPSILON) { Self::from_vec4(from.cross(to).extend(1.0 + cosine).normalize()) }
        else if cosine > 0.0 { Self::IDENTITY }
        else { Self::from_axis_angle(from.any_orthonormal_vector(), $F::consts::PI) }
    }
    fn from_rotation_arc_colinear(from: $DVec3, to: $DVec3) -> Self { Self::from_rotation_arc(from, if from.dot(to) < 0.0 { -to } else { to }) }
    fn from_rotation_arc_2d(from: $DVec2, to: $DVec2) -> Self {
        if from.dot(to) < 2.0 * $F::EPSILON - 1.0 { Self::from_vec4($DVec4::Z) } else { Self::from_rotation_arc(from.extend(0.0), to.extend(0.0)) }
    }
    fn to_axis_angle(self) -> ($DVec3, $F) {
        let sine = self.xyz().length();
        if sine >= 1e-8 { (self.xyz() / sine, 2.0 * sine.atan2(self.w)) } else { ($DVec3::X, 0.0) }
    }
    fn to_scaled_axis(self) -> $DVec3 { let (axis, angle) = self.to_axis_angle(); axis * angle }
    fn to_euler(self, order: EulerRot) -> ($F, $F, $F) { $DMat3::from_quat(self).to_euler(order) }

    #[each($O: conjugate, inverse)] fn $O(self) -> Self { Self::from_vec4((-self.xyz()).extend(self.w)) }
    fn normalize(self) -> Self { Self::from_vec4(self.vector().normalize()) }
    fn dot(self, other: Self) -> $F { self.vector().dot(other.vector()) }
    #[each($O: length, length_squared, length_recip)] fn $O(self) -> $F { self.vector().$O() }
    #[each($O: is_finite, is_nan, is_normalized)] fn $O(self) -> bool { self.vector().$O() }
    fn abs_diff_eq(self, other: Self, most: $F) -> bool { self.vector().abs_diff_eq(other.vector(), most) }
    fn angle_between(self, other: Self) -> $F { 2.0 * self.dot(other).abs().angle_of_cosine() }
    /// Whichever of this and its negative, which are one rotation, is nearer to `other`.
    fn nearer_to(self, other: Self) -> Self { if self.dot(other) < 0.0 { -self } else { self } }
    fn lerp(self, end: Self, t: $F) -> Self { Self::from_vec4(self.vector().lerp(end.nearer_to(self).vector(), t)).normalize() }
    fn slerp(self, end: Self, t: $F) -> Self {
        let (end, cosine) = (end.nearer_to(self), self.dot(end).abs());
        let angle = cosine.angle_of_cosine();
        if cosine > 1.0 - $F::EPSILON { self.lerp(end, t) } else { (self * (angle - t * angle).sin() + end * (t * angle).sin()) / angle.sin() }
    }
    fn is_near_identity(self) -> bool { self.w.abs() > 1.0 - 1e-6 }
    /// A negative angle turns towards the part of this that is perpendicular to the goal.
    fn rotate_towards(self, goal: Self, most: $F) -> Self {
        let end = if most < 0.0 && self.angle_between(goal) > 1e-4 { (self - goal * self.dot(goal)).normalize() } else { goal };
        let angle = self.angle_between(end);
        if angle <= 1e-4 { end } else { self.slerp(end, (most.abs() / angle).min(1.0)) }
    }
    fn mul_quat(self, other: Self) -> Self {
        let (a, b) = (self.xyz(), other.xyz());
        Self::from_vec4((self.w * b + other.w * a + a.cross(b)).extend(self.w * other.w - a.dot(b)))
    }
    fn mul_vec3(self, v: $DVec3) -> $DVec3 {
        let (b, w) = (self.xyz(), self.w);
        v * (w * w - b.dot(b)) + b * (2.0 * v.dot(b)) + b.cross(v) * (2.0 * w)
    }
    fn mul_vec3a(self, v: Vec3A) -> Vec3A { self.mul_vec3(v.into()).into() }
}

impl Default for $DQuat { fn default() -> Self { Self::IDENTITY } }
impl Neg for $DQuat { fn neg(self) -> Self { Self::from_vec4(-self.vector()) } }
impl Mul for $DQuat { fn mul(self, other: Self) -> Self { self.mul_quat(other) } }
impl Mul<$DVec3> for $DQuat { fn mul(self, v: $DVec3) -> $DVec3 { self.mul_vec3(v) } }
#[each($O $o $s: Add add +, Sub sub -)] impl $O for $DQuat { fn $o(self, other: Self) -> Self { Self::from_vec4(self.vector() $s other.vector()) } }
#[each($O $o $s: Mul mul *, Div div /)] impl $O<$F> for $DQuat { fn $o(self, number: $F) -> Self { Self::from_vec4(self.vector() $s number) } }
#[each($R: _, &)] impl Product<$R$DQuat> for $DQuat { fn product<I>(items: I) -> Self { items.fold(Self::IDENTITY, |total: Self, item| total * item) } }
#[each($T: $DVec4, [$F;4])] impl From<$DQuat> for $T { fn from(q: $DQuat) -> Self { reinterpret(q) } }
