// glam's matrices, which are stored by columns, and its quaternion.

struct Mat2 { x_axis: Vec2, y_axis: Vec2 }
struct Mat3 { x_axis: Vec3, y_axis: Vec3, z_axis: Vec3 }
struct Mat4 { x_axis: Vec4, y_axis: Vec4, z_axis: Vec4, w_axis: Vec4 }
struct Quat { x: f32, y: f32, z: f32, w: f32 }

impl Default for Mat2 { fn default() -> Self { Self::IDENTITY } }
impl Default for Mat3 { fn default() -> Self { Self::IDENTITY } }
impl Default for Mat4 { fn default() -> Self { Self::IDENTITY } }
impl Default for Quat { fn default() -> Self { Self::IDENTITY } }

impl Mat2 {
    const ZERO: Self = Self::from_cols(Vec2::ZERO, Vec2::ZERO);
    const IDENTITY: Self = Self::from_cols(Vec2::X, Vec2::Y);

    fn from_cols(x_axis: Vec2, y_axis: Vec2) -> Self { Self { x_axis, y_axis } }
    fn from_angle(angle: f32) -> Self { Self::from_cols(Vec2::from_angle(angle), Vec2::from_angle(angle).perp()) }
    fn col(&self, i: usize) -> Vec2 { [self.x_axis, self.y_axis][i] }
    fn row(&self, i: usize) -> Vec2 { vec2(self.x_axis[i], self.y_axis[i]) }
    fn transpose(&self) -> Self { Self::from_cols(self.row(0), self.row(1)) }
    fn determinant(&self) -> f32 { self.x_axis.perp_dot(self.y_axis) }
    fn inverse(&self) -> Self { Self::from_cols(-self.y_axis.perp(), self.x_axis.perp()).transpose() * self.determinant().recip() }
    fn mul_vec2(&self, v: Vec2) -> Vec2 { self.x_axis * v.x + self.y_axis * v.y }
}

impl Mul<Vec2> for Mat2 { fn mul(self, v: Vec2) -> Vec2 { self.mul_vec2(v) } }
impl Mul<f32> for Mat2 { fn mul(self, s: f32) -> Self { Self::from_cols(self.x_axis * s, self.y_axis * s) } }
impl Mul for Mat2 { fn mul(self, m: Self) -> Self { Self::from_cols(self * m.x_axis, self * m.y_axis) } }

impl Mat3 {
    const ZERO: Self = Self::from_diagonal(Vec3::ZERO);
    const IDENTITY: Self = Self::from_diagonal(Vec3::ONE);

    fn from_cols(x_axis: Vec3, y_axis: Vec3, z_axis: Vec3) -> Self { Self { x_axis, y_axis, z_axis } }
    fn from_diagonal(d: Vec3) -> Self { Self::from_cols(vec3(d.x, 0.0, 0.0), vec3(0.0, d.y, 0.0), vec3(0.0, 0.0, d.z)) }
    fn from_mat4(m: Mat4) -> Self { Self::from_cols(m.x_axis.xyz(), m.y_axis.xyz(), m.z_axis.xyz()) }
    fn from_quat(q: Quat) -> Self {
        let twice = q.xyz() + q.xyz();
        let (square, mixed, turn) = (q.xyz() * twice, vec3(q.y * twice.z, q.x * twice.z, q.x * twice.y), q.w * twice);
        Self::rotation(1.0 - (square.yzx() + square.zxy()), mixed, turn)
    }
    fn from_axis_angle(axis: Vec3, angle: f32) -> Self {
        let versine = 1.0 - angle.cos();
        Self::rotation(axis * axis * versine + angle.cos(), axis.yzx() * axis.zxy() * versine, axis * angle.sin())
    }
    /// The matrix with this diagonal, and off it the symmetric part `mixed` plus the cross product with `turn`.
    fn rotation(diagonal: Vec3, mixed: Vec3, turn: Vec3) -> Self {
        let (plus, minus) = (mixed + turn, mixed - turn);
        Self::from_cols(vec3(diagonal.x, plus.z, minus.y), vec3(minus.z, diagonal.y, plus.x), vec3(plus.y, minus.x, diagonal.z))
    }
    fn from_rotation_x(angle: f32) -> Self { let (s, c) = angle.sin_cos(); Self::from_cols(Vec3::X, vec3(0.0, c, s), vec3(0.0, -s, c)) }
    fn from_rotation_y(angle: f32) -> Self { let (s, c) = angle.sin_cos(); Self::from_cols(vec3(c, 0.0, -s), Vec3::Y, vec3(s, 0.0, c)) }
    fn from_rotation_z(angle: f32) -> Self { let (s, c) = angle.sin_cos(); Self::from_cols(vec3(c, s, 0.0), vec3(-s, c, 0.0), Vec3::Z) }
    fn col(&self, i: usize) -> Vec3 { [self.x_axis, self.y_axis, self.z_axis][i] }
    fn row(&self, i: usize) -> Vec3 { vec3(self.x_axis[i], self.y_axis[i], self.z_axis[i]) }
    fn transpose(&self) -> Self { Self::from_cols(self.row(0), self.row(1), self.row(2)) }
    fn determinant(&self) -> f32 { self.x_axis.dot(self.y_axis.cross(self.z_axis)) }
    fn inverse(&self) -> Self {
        let (x, y, z) = (self.x_axis, self.y_axis, self.z_axis);
        Self::from_cols(y.cross(z), z.cross(x), x.cross(y)).transpose() * self.determinant().recip()
    }
    fn mul_vec3(&self, v: Vec3) -> Vec3 { self.x_axis * v.x + self.y_axis * v.y + self.z_axis * v.z }
    fn mul_transpose_vec3(&self, v: Vec3) -> Vec3 { vec3(self.x_axis.dot(v), self.y_axis.dot(v), self.z_axis.dot(v)) }
    fn transform_vector2(&self, v: Vec2) -> Vec2 { self.x_axis.xy() * v.x + self.y_axis.xy() * v.y }
    fn transform_point2(&self, p: Vec2) -> Vec2 { self.transform_vector2(p) + self.z_axis.xy() }
}

impl Mul<Vec3> for Mat3 { fn mul(self, v: Vec3) -> Vec3 { self.mul_vec3(v) } }
impl Mul<f32> for Mat3 { fn mul(self, s: f32) -> Self { Self::from_cols(self.x_axis * s, self.y_axis * s, self.z_axis * s) } }
impl Mul for Mat3 { fn mul(self, m: Self) -> Self { Self::from_cols(self * m.x_axis, self * m.y_axis, self * m.z_axis) } }

impl Mat4 {
    const ZERO: Self = Self::from_cols(Vec4::ZERO, Vec4::ZERO, Vec4::ZERO, Vec4::ZERO);
    const IDENTITY: Self = Self::from_cols(Vec4::X, Vec4::Y, Vec4::Z, Vec4::W);

    fn from_cols(x_axis: Vec4, y_axis: Vec4, z_axis: Vec4, w_axis: Vec4) -> Self { Self { x_axis, y_axis, z_axis, w_axis } }
    fn from_translation(t: Vec3) -> Self { Self { w_axis: t.extend(1.0), ..Self::IDENTITY } }
    fn col(&self, i: usize) -> Vec4 { [self.x_axis, self.y_axis, self.z_axis, self.w_axis][i] }
    fn row(&self, i: usize) -> Vec4 { vec4(self.x_axis[i], self.y_axis[i], self.z_axis[i], self.w_axis[i]) }
    fn transpose(&self) -> Self { Self::from_cols(self.row(0), self.row(1), self.row(2), self.row(3)) }
    fn mul_vec4(&self, v: Vec4) -> Vec4 { self.x_axis * v.x + self.y_axis * v.y + self.z_axis * v.z + self.w_axis * v.w }
    fn transform_vector3(&self, v: Vec3) -> Vec3 { Mat3::from_mat4(*self) * v }
    fn transform_point3(&self, p: Vec3) -> Vec3 { self.transform_vector3(p) + self.w_axis.xyz() }
    fn project_point3(&self, p: Vec3) -> Vec3 { let h = self.mul_vec4(p.extend(1.0)); h.xyz() / h.w }
}

impl Mul<Vec4> for Mat4 { fn mul(self, v: Vec4) -> Vec4 { self.mul_vec4(v) } }
impl Mul for Mat4 {
    fn mul(self, m: Self) -> Self { Self::from_cols(self * m.x_axis, self * m.y_axis, self * m.z_axis, self * m.w_axis) }
}

impl Quat {
    const IDENTITY: Self = Self::from_xyzw(0.0, 0.0, 0.0, 1.0);

    fn from_xyzw(x: f32, y: f32, z: f32, w: f32) -> Self { Self { x, y, z, w } }
    fn from_vec4(v: Vec4) -> Self { reinterpret(v) }
    fn from_axis_angle(axis: Vec3, angle: f32) -> Self { Self::from_vec4((axis * (0.5 * angle).sin()).extend((0.5 * angle).cos())) }
    fn xyz(self) -> Vec3 { vec3(self.x, self.y, self.z) }
    fn conjugate(self) -> Self { Self::from_vec4((-self.xyz()).extend(self.w)) }
    fn inverse(self) -> Self { self.conjugate() }
    fn normalize(self) -> Self { Self::from_vec4(self.xyz().extend(self.w).normalize()) }
    fn mul_vec3(self, v: Vec3) -> Vec3 {
        let (b, w) = (self.xyz(), self.w);
        v * (w * w - b.dot(b)) + b * (2.0 * v.dot(b)) + b.cross(v) * (2.0 * w)
    }
}

impl Mul<Vec3> for Quat { fn mul(self, v: Vec3) -> Vec3 { self.mul_vec3(v) } }
impl Mul for Quat {
    fn mul(self, q: Self) -> Self {
        let (a, b) = (self.xyz(), q.xyz());
        Self::from_vec4((self.w * b + q.w * a + a.cross(b)).extend(self.w * q.w - a.dot(b)))
    }
}
