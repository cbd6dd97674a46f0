// glam's vectors: what depends on the length.

struct Vector2<T> { x: T, y: T }
struct Vector3<T> { x: T, y: T, z: T }
struct Vector4<T> { x: T, y: T, z: T, w: T }

trait Component {}
impl Component for f32 {} impl Component for u32 {} impl Component for i32 {}

type Vec2 = Vector2<f32>; type UVec2 = Vector2<u32>; type IVec2 = Vector2<i32>; type BVec2 = Vector2<bool>;
type Vec3 = Vector3<f32>; type UVec3 = Vector3<u32>; type IVec3 = Vector3<i32>; type BVec3 = Vector3<bool>;
type Vec4 = Vector4<f32>; type UVec4 = Vector4<u32>; type IVec4 = Vector4<i32>; type BVec4 = Vector4<bool>;

fn vec2(x: f32, y: f32) -> Vec2 { Vec2::new(x, y) }
fn vec3(x: f32, y: f32, z: f32) -> Vec3 { Vec3::new(x, y, z) }
fn vec4(x: f32, y: f32, z: f32, w: f32) -> Vec4 { Vec4::new(x, y, z, w) }
fn uvec2(x: u32, y: u32) -> UVec2 { UVec2::new(x, y) }
fn uvec3(x: u32, y: u32, z: u32) -> UVec3 { UVec3::new(x, y, z) }
fn uvec4(x: u32, y: u32, z: u32, w: u32) -> UVec4 { UVec4::new(x, y, z, w) }
fn ivec2(x: i32, y: i32) -> IVec2 { IVec2::new(x, y) }
fn ivec3(x: i32, y: i32, z: i32) -> IVec3 { IVec3::new(x, y, z) }
fn ivec4(x: i32, y: i32, z: i32, w: i32) -> IVec4 { IVec4::new(x, y, z, w) }

impl<T> Vector2<T> {
    type Array = [T; 2];

    fn new(x: T, y: T) -> Self { Self { x, y } }
    fn positions() -> UVec2 { uvec2(0, 1) }
    fn zip<U, V>(self, other: Vector2<U>, f: impl Fn(T, U) -> V) -> Vector2<V> {
        Vector2 { x: f(self.x, other.x), y: f(self.y, other.y) }
    }
    fn reduce(self, f: impl Fn(T, T) -> T) -> T { f(self.x, self.y) }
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
    fn as_vec2(self) -> Vec2 { self.components(|component| component as f32) }
    fn as_uvec2(self) -> UVec2 { self.components(|component| component as u32) }
    fn as_ivec2(self) -> IVec2 { self.components(|component| component as i32) }
}

impl<T> Vector3<T> {
    type Array = [T; 3];

    fn new(x: T, y: T, z: T) -> Self { Self { x, y, z } }
    fn positions() -> UVec3 { uvec3(0, 1, 2) }
    fn zip<U, V>(self, other: Vector3<U>, f: impl Fn(T, U) -> V) -> Vector3<V> {
        Vector3 { x: f(self.x, other.x), y: f(self.y, other.y), z: f(self.z, other.z) }
    }
    fn reduce(self, f: impl Fn(T, T) -> T) -> T { f(f(self.x, self.y), self.z) }
    fn min_position(self) -> usize { best_component(self.to_array(), |a, b| a < b) }
    fn max_position(self) -> usize { best_component(self.to_array(), |a, b| a > b) }
    fn remainder(self, other: Self) -> Self { self.zip(other, |a, b| a % b) }
    fn dot(self, other: Self) -> T { (self * other).element_sum() }
    fn extend(self, w: T) -> Vector4<T> { Vector4::new(self.x, self.y, self.z, w) }
    fn truncate(self) -> Vector2<T> { self.xy() }
    fn cross(self, other: Self) -> Self { self.yzx() * other.zxy() - other.yzx() * self.zxy() }
    fn as_vec3(self) -> Vec3 { self.components(|component| component as f32) }
    fn as_uvec3(self) -> UVec3 { self.components(|component| component as u32) }
    fn as_ivec3(self) -> IVec3 { self.components(|component| component as i32) }
}

impl<T> Vector4<T> {
    type Array = [T; 4];

    fn new(x: T, y: T, z: T, w: T) -> Self { Self { x, y, z, w } }
    fn positions() -> UVec4 { uvec4(0, 1, 2, 3) }
    fn zip<U, V>(self, other: Vector4<U>, f: impl Fn(T, U) -> V) -> Vector4<V> {
        Vector4 { x: f(self.x, other.x), y: f(self.y, other.y), z: f(self.z, other.z), w: f(self.w, other.w) }
    }
    // glam's SIMD code pairs the components in these two ways.
    fn reduce(self, f: impl Fn(T, T) -> T) -> T { f(f(self.x, self.y), f(self.z, self.w)) }
    fn dot(self, other: Self) -> T { let p = self * other; (p.x + p.z) + (p.y + p.w) }
    fn min_position(self) -> usize { best_component(self.to_array(), |a, b| a < b) }
    fn max_position(self) -> usize { best_component(self.to_array(), |a, b| a > b) }
    fn truncate(self) -> Vector3<T> { self.xyz() }
    fn with_w(self, w: T) -> Self { Self { w, ..self } }
    fn as_vec4(self) -> Vec4 { self.components(|component| component as f32) }
    fn as_uvec4(self) -> UVec4 { self.components(|component| component as u32) }
    fn as_ivec4(self) -> IVec4 { self.components(|component| component as i32) }
}

// glam's SIMD code for `Vec4` rounds the quotient down, unlike every other `%`.
impl Vec4 { fn remainder(self, other: Self) -> Self { self - (self / other).floor() * other } }
impl UVec4 { fn remainder(self, other: Self) -> Self { self.zip(other, |a, b| a % b) } }
impl IVec4 { fn remainder(self, other: Self) -> Self { self.zip(other, |a, b| a % b) } }

/// The position of the best of three or four components. A later component must beat it to take its place.
fn best_component<T, const N: usize>(components: [T; N], beats: impl Fn(T, T) -> bool) -> usize {
    let better = |best: (T, u32), at: u32| if beats(components[at as usize], best.0) { (components[at as usize], at) } else { best };
    let best = better(better((components[0], 0), 1), 2);
    (if N == 4 { better(best, 3) } else { best }).1 as usize
}

impl<T> From<(T, T)> for Vector2<T> { fn from(components: (T, T)) -> Self { reinterpret(components) } }
impl<T> From<(T, T, T)> for Vector3<T> { fn from(components: (T, T, T)) -> Self { reinterpret(components) } }
impl<T> From<(T, T, T, T)> for Vector4<T> { fn from(components: (T, T, T, T)) -> Self { reinterpret(components) } }
