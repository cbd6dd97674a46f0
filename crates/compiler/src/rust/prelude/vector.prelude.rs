// glam's vectors: what depends on the length. `Vector3A` has the layout of `Vector3`.

struct Vector2<T> { x: T, y: T }
#[each($A: _, A)] struct Vector3$A<T> { x: T, y: T, z: T }
struct Vector4<T> { x: T, y: T, z: T, w: T }

#[each($N: 2, 3, 4)] trait Vec$NSwizzles {}

trait Component {}
#[each($F $B: f32 false, f64 true)] impl Component for $F { const IS_DOUBLE: bool = $B; fn has_sign(self) -> bool { self.is_sign_negative() } }
#[each($I: u32, i32)] impl Component for $I { const IS_DOUBLE: bool = false; fn has_sign(self) -> bool { self.is_negative() } }

#[each($P $K: _ f32, D f64, U u32, I i32, B bool)] #[each($N: 2, 3, 4)] type $PVec$N = Vector$N<$K>;
type Vec3A = Vector3A<f32>;
type BVec3A = Vector3A<bool>;
type BVec4A = BVec4;

#[each($p $K: _ f32, d f64, u u32, i i32, b bool)] fn $pvec2(x: $K, y: $K) -> Vector2<$K> { Vector2 { x, y } }
#[each($p $K: _ f32, d f64, u u32, i i32, b bool)] fn $pvec3(x: $K, y: $K, z: $K) -> Vector3<$K> { Vector3 { x, y, z } }
#[each($p $K: _ f32, d f64, u u32, i i32, b bool)] fn $pvec4(x: $K, y: $K, z: $K, w: $K) -> Vector4<$K> { Vector4 { x, y, z, w } }
fn vec3a(x: f32, y: f32, z: f32) -> Vec3A { Vector3A { x, y, z } }

impl<T> Vector2<T> {
    type Three = Vector3<T>;

    fn new(x: T, y: T) -> Self { Self { x, y } }
    fn positions() -> UVec2 { uvec2(0, 1) }
    fn zip<U, V>(self, other: Vector2<U>, f: impl Fn(T, U) -> V) -> Vector2<V> {
        Vector2 { x: f(self.x, other.x), y: f(self.y, other.y) }
    }
    fn reduce(self, f: impl Fn(T, T) -> T) -> T { f(self.x, self.y) }
    fn reduce_in_order(self, f: impl Fn(T, T) -> T) -> T { self.reduce(f) }
    fn min_position(self) -> usize { if self.x <= self.y { 0 } else { 1 } }
    fn max_position(self) -> usize { if self.x >= self.y { 0 } else { 1 } }
    fn remainder(self, other: Self) -> Self { self.zip(other, |a, b| a % b) }
    fn dot(self, other: Self) -> T { (self * other).element_sum() }
    fn extend(self, z: T) -> Vector3<T> { Vector3::new(self.x, self.y, z) }
    fn perp(self) -> Self { Self::new(-self.y, self.x) }
    fn perp_dot(self, other: Self) -> T { self.x * other.y - self.y * other.x }
    fn rotate(self, other: Self) -> Self { self * other.x + self.perp() * other.y }
    fn from_angle(angle: T) -> Self { Self::new(angle.cos(), angle.sin()) }
    fn to_angle(self) -> T { self.y.atan2(self.x) }
    fn rotate_angle(self, angle: T) -> Self { Self::from_angle(angle).rotate(self) }
    fn angle_to(self, other: Self) -> T { self.angle_between(other) * self.perp_dot(other).signum() }
    fn rotate_towards(self, goal: Self, most: T) -> Self {
        let angle = self.angle_to(goal);
        self.rotate_angle(limited_turn(angle.abs(), most) * angle.signum())
    }
}

/// How far to turn towards something at `angle`: by `most`, but past neither it nor its opposite.
fn limited_turn<T>(angle: T, most: T) -> T { most.clamp(angle - f64::consts::PI as T, angle) }

#[each($A: _, A)]
impl<T> Vector3$A<T> {
    type Three = Self;

    fn new(x: T, y: T, z: T) -> Self { Self { x, y, z } }
    fn positions() -> Vector3$A<u32> { Vector3$A::new(0, 1, 2) }
    fn zip<U, V>(self, other: Vector3$A<U>, f: impl Fn(T, U) -> V) -> Vector3$A<V> {
        Vector3$A { x: f(self.x, other.x), y: f(self.y, other.y), z: f(self.z, other.z) }
    }
    #[each($R: reduce, reduce_in_order)] fn $R(self, f: impl Fn(T, T) -> T) -> T { f(f(self.x, self.y), self.z) }
    fn min_position(self) -> usize { best_component(self.to_array(), |a, b| a < b) }
    fn max_position(self) -> usize { best_component(self.to_array(), |a, b| a > b) }
    fn dot(self, other: Self) -> T { (self * other).element_sum() }
    fn extend(self, w: T) -> Vector4<T> { Vector4::new(self.x, self.y, self.z, w) }
    fn truncate(self) -> Vector2<T> { self.xy() }
    fn cross(self, other: Self) -> Self { self.yzx() * other.zxy() - other.yzx() * self.zxy() }
    #[each($O: to_vec3a, as_vec3a)] fn $O(self) -> Vec3A { reinterpret(self.as_vec3()) }
    fn to_vec3(self) -> Vec3 { self.as_vec3() }
    fn from_vec4(v: Vector4<T>) -> Self { Self::new(v.x, v.y, v.z) }
    fn from_homogeneous(v: Vector4<T>) -> Self { Self::from_vec4(v) / v.w }
    fn to_homogeneous(self) -> Vector4<T> { self.extend(1.0) }
    fn rotate_x(self, angle: T) -> Self { self.with_yz(self.yz().rotate_angle(angle)) }
    fn rotate_y(self, angle: T) -> Self { self.with_zx(self.zx().rotate_angle(angle)) }
    fn rotate_z(self, angle: T) -> Self { self.with_xy(self.xy().rotate_angle(angle)) }
    /// Rodrigues' formula.
    fn rotate_axis(self, axis: Self, angle: T) -> Self {
        let ((sine, cosine), along) = (angle.sin_cos(), self.project_onto_normalized(axis));
        along + (self - along) * cosine + axis.cross(self) * sine
    }
    fn angle_to(self, other: Self, axis: Self) -> T { axis.dot(self.cross(other)).atan2(self.dot(other)) }
    /// The axis of the shortest turn to `goal`, or any that will do.
    fn axis_towards(self, goal: Self) -> Self { self.cross(goal).normalize_or(self.any_orthogonal_vector().normalize()) }
    fn rotate_towards(self, goal: Self, most: T) -> Self {
        self.rotate_axis(self.axis_towards(goal), limited_turn(self.angle_between(goal), most))
    }
    fn slerp(self, goal: Self, t: T) -> Self {
        let cosine = self.cosine_to(goal);
        let axis = if cosine > 3e-7 - 1.0 { self.axis_towards(goal) } else { self.any_orthogonal_vector().normalize() };
        let turned = self.rotate_axis(axis, t * cosine.angle_of_cosine()).with_length(self.length().lerp(goal.length(), t));
        if cosine < 1.0 - 3e-7 { turned } else { self.lerp(goal, t) }
    }
    fn any_orthogonal_vector(self) -> Self { self.cross(if self.x.abs() > self.y.abs() { Self::Y } else { Self::X }) }
    fn any_orthonormal_vector(self) -> Self { self.any_orthonormal_pair().1 }
    /// Duff et al., "Building an Orthonormal Basis, Revisited" (2017).
    fn any_orthonormal_pair(self) -> (Self, Self) {
        let sign = self.z.signum();
        let bend = (self / (sign + self.z)).with_z(1.0);
        (Self::X - sign * self.x * bend, sign * Self::Y - self.y * bend)
    }
}

impl<T> Vector4<T> {
    type Three = Vector3<T>;

    fn new(x: T, y: T, z: T, w: T) -> Self { Self { x, y, z, w } }
    fn positions() -> UVec4 { uvec4(0, 1, 2, 3) }
    fn zip<U, V>(self, other: Vector4<U>, f: impl Fn(T, U) -> V) -> Vector4<V> {
        Vector4 { x: f(self.x, other.x), y: f(self.y, other.y), z: f(self.z, other.z), w: f(self.w, other.w) }
    }
    fn reduce_in_order(self, f: impl Fn(T, T) -> T) -> T { f(self.xyz().reduce(&f), self.w) }
    // glam's SIMD code pairs the components in these two ways. `DVec4` has no such code.
    fn reduce(self, f: impl Fn(T, T) -> T) -> T { f(f(self.x, self.y), f(self.z, self.w)) }
    fn dot(self, other: Self) -> T { let p = self * other; if T::IS_DOUBLE { p.element_sum() } else { (p.x + p.z) + (p.y + p.w) } }
    fn min_position(self) -> usize { best_component(self.to_array(), |a, b| a < b) }
    fn max_position(self) -> usize { best_component(self.to_array(), |a, b| a > b) }
    fn truncate(self) -> Vector3<T> { self.xyz() }
    fn project(self) -> Vector3<T> { Vector3::from_homogeneous(self) }
}

// glam's SIMD code rounds the quotient down, unlike every other `%`.
#[each($V: Vec3A, Vec4)] impl $V { fn remainder(self, other: Self) -> Self { self - (self / other).floor() * other } }
#[each($V: Vec3, DVec3, UVec3, IVec3, DVec4, UVec4, IVec4)] impl $V { fn remainder(self, other: Self) -> Self { self.zip(other, |a, b| a % b) } }

/// The position of the best of three or four components. A later component must beat it to take its place.
fn best_component<T, const N: usize>(components: [T; N], beats: impl Fn(T, T) -> bool) -> usize {
    let better = |best: (T, u32), at: u32| if beats(components[at as usize], best.0) { (components[at as usize], at) } else { best };
    let best = better(better((components[0], 0), 1), 2);
    (if N == 4 { better(best, 3) } else { best }).1 as usize
}

impl<T> From<(T, T)> for Vector2<T> { fn from(components: (T, T)) -> Self { reinterpret(components) } }
impl<T> From<(T, T, T)> for Vector3<T> { fn from(components: (T, T, T)) -> Self { reinterpret(components) } }
impl<T> From<(T, T, T, T)> for Vector4<T> { fn from(components: (T, T, T, T)) -> Self { reinterpret(components) } }
impl<T> From<(T, T, T)> for Vector3A<T> { fn from(components: (T, T, T)) -> Self { reinterpret(components) } }
impl<T> From<Vector2<T>> for (T, T) { fn from(vector: Vector2<T>) -> Self { reinterpret(vector) } }
#[each($A: _, A)] impl<T> From<Vector3$A<T>> for (T, T, T) { fn from(vector: Vector3$A<T>) -> Self { reinterpret(vector) } }
impl<T> From<Vector4<T>> for (T, T, T, T) { fn from(vector: Vector4<T>) -> Self { reinterpret(vector) } }
impl<T> From<(Vector2<T>, T, T)> for Vector4<T> { fn from(parts: (Vector2<T>, T, T)) -> Self { reinterpret(parts) } }

#[each($V $A $B: Vector3 Vector2<T> T, Vector3A Vector2<T> T, Vector4 Vector3<T> T, Vector4 T Vector3<T>, Vector4 Vector3A<T> T,
    Vector4 Vector2<T> Vector2<T>)]
impl<T> From<($A, $B)> for $V<T> { fn from(parts: ($A, $B)) -> Self { reinterpret(parts) } }

#[each($A $B: Vec3 Vec3A, Vec3A Vec3)] impl From<$A> for $B { fn from(vector: $A) -> Self { reinterpret(vector) } }
