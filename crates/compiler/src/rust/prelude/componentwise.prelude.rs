// What glam's vectors of every length share. The file is repeated with each length in place of the underscore and N.

impl<T> Vector_N<T> {
    const ZERO: Self = Self::splat(0 as T);
    const ONE: Self = Self::splat(1 as T);
    const NEG_ONE: Self = -Self::ONE;
    const X: Self = Self::axis(0);
    const Y: Self = Self::axis(1);
    const Z: Self = Self::axis(2);
    const W: Self = Self::axis(3);
    const NEG_X: Self = Self::ZERO - Self::X;
    const NEG_Y: Self = Self::ZERO - Self::Y;
    const NEG_Z: Self = Self::ZERO - Self::Z;
    const MIN: Self = Self::splat(T::MIN);
    const MAX: Self = Self::splat(T::MAX);
    const INFINITY: Self = Self::splat(T::INFINITY);
    const NEG_INFINITY: Self = Self::splat(T::NEG_INFINITY);
    const NAN: Self = Self::splat(T::NAN);

    fn axis(axis: u32) -> Self { Vector_N::<u32>::positions().components(|component| (component == axis) as u32 as T) }
    fn splat(value: T) -> Self { Vector_N::<u32>::positions().components(|_| value) }
    fn components<U>(self, f: impl Fn(T) -> U) -> Vector_N<U> { self.zip(self, |a, _| f(a)) }
    fn map(self, mut f: impl FnMut(T) -> T) -> Self { self.components(|component| f(component)) }
    fn from_array(array: Self::Array) -> Self { reinterpret(array) }
    fn to_array(&self) -> Self::Array { reinterpret(*self) }
    fn with_x(self, x: T) -> Self { Self { x, ..self } }
    fn with_y(self, y: T) -> Self { Self { y, ..self } }
    fn with_z(self, z: T) -> Self { Self { z, ..self } }
    fn select(mask: Vector_N<bool>, a: Self, b: Self) -> Self {
        mask.zip(a.zip(b, |a, b| (a, b)), |mask, (a, b)| if mask { a } else { b })
    }

    fn min(self, other: Self) -> Self { self.zip(other, T::lesser) }
    fn max(self, other: Self) -> Self { self.zip(other, T::greater) }
    fn clamp(self, low: Self, high: Self) -> Self { self.max(low).min(high) }
    fn min_element(self) -> T { self.reduce(T::lesser) }
    fn max_element(self) -> T { self.reduce(T::greater) }
    fn element_sum(self) -> T { self.reduce(|a, b| a + b) }
    fn element_product(self) -> T { self.reduce(|a, b| a * b) }
    fn length_squared(self) -> T { self.dot(self) }
    fn distance_squared(self, other: Self) -> T { (self - other).length_squared() }
    fn abs(self) -> Self { self.components(T::abs) }
    fn signum(self) -> Self { self.components(T::signum) }
    fn rem_euclid(self, other: Self) -> Self { self.zip(other, T::rem_euclid) }
    fn div_euclid(self, other: Self) -> Self { self.zip(other, T::div_euclid) }
    fn wrapping_add(self, other: Self) -> Self { self + other }
    fn wrapping_sub(self, other: Self) -> Self { self - other }
    fn wrapping_mul(self, other: Self) -> Self { self * other }
    fn saturating_add(self, other: Self) -> Self { self.zip(other, T::saturating_add) }
    fn saturating_sub(self, other: Self) -> Self { self.zip(other, T::saturating_sub) }

    fn cmpeq(self, other: Self) -> Vector_N<bool> { self.zip(other, |a, b| a == b) }
    fn cmpne(self, other: Self) -> Vector_N<bool> { self.zip(other, |a, b| a != b) }
    fn cmplt(self, other: Self) -> Vector_N<bool> { self.zip(other, |a, b| a < b) }
    fn cmple(self, other: Self) -> Vector_N<bool> { self.zip(other, |a, b| a <= b) }
    fn cmpgt(self, other: Self) -> Vector_N<bool> { other.cmplt(self) }
    fn cmpge(self, other: Self) -> Vector_N<bool> { other.cmple(self) }
}

impl<T> Vec_NSwizzles for Vector_N<T> {
    fn xy(self) -> Vector2<T> { Vector2::new(self.x, self.y) }
    fn yx(self) -> Vector2<T> { Vector2::new(self.y, self.x) }
    fn xz(self) -> Vector2<T> { Vector2::new(self.x, self.z) }
    fn yz(self) -> Vector2<T> { Vector2::new(self.y, self.z) }
    fn zw(self) -> Vector2<T> { Vector2::new(self.z, self.w) }
    fn xyz(self) -> Vector3<T> { Vector3::new(self.x, self.y, self.z) }
    fn yzx(self) -> Vector3<T> { Vector3::new(self.y, self.z, self.x) }
    fn zxy(self) -> Vector3<T> { Vector3::new(self.z, self.x, self.y) }
}

impl<T> Sum for Vector_N<T> { fn sum<I>(items: I) -> Self { items.fold(Self::ZERO, |total: Self, item| total + item) } }
impl<T> Sum<&Vector_N<T>> for Vector_N<T> { fn sum<I>(items: I) -> Self { items.fold(Self::ZERO, |total: Self, item| total + item) } }

trait Vec_NSwizzles {}

impl Vector_N<bool> {
    const TRUE: Self = Self::splat(true);
    const FALSE: Self = Self::splat(false);

    fn any(self) -> bool { self.reduce(|a, b| a | b) }
    fn all(self) -> bool { self.reduce(|a, b| a & b) }
    fn test(self, component: usize) -> bool { self[component] }
    fn bitmask(self) -> u32 { self.zip(Vector_N::<u32>::positions(), |is_set, component| (is_set as u32) << component).reduce(|a, b| a | b) }
}

impl Vector_N<f32> {
    fn length(self) -> f32 { self.length_squared().sqrt() }
    fn length_recip(self) -> f32 { op_inverse_sqrt(self.length_squared()) }
    fn distance(self, other: Self) -> f32 { (self - other).length() }
    fn normalize(self) -> Self { self * self.length_recip() }
    fn try_normalize(self) -> Option<Self> {
        let scale = self.length_recip();
        (scale.is_finite() && scale > 0.0).then_some(self * scale)
    }
    fn normalize_or(self, fallback: Self) -> Self { self.try_normalize().unwrap_or(fallback) }
    fn normalize_or_zero(self) -> Self { self.normalize_or(Self::ZERO) }
    fn normalize_and_length(self) -> (Self, f32) {
        match self.try_normalize() { Some(unit) => (unit, self.length()), None => (Self::X, 0.0) }
    }
    fn is_normalized(self) -> bool { (self.length_squared() - 1.0).abs() <= 2e-4 }
    fn is_finite(self) -> bool { self.components(f32::is_finite).all() }
    fn is_nan(self) -> bool { self.is_nan_mask().any() }
    fn is_nan_mask(self) -> Vector_N<bool> { self.components(f32::is_nan) }
    fn is_negative_bitmask(self) -> u32 { self.components(f32::is_sign_negative).bitmask() }
    fn abs_diff_eq(self, other: Self, most: f32) -> bool { (self - other).abs().cmple(Self::splat(most)).all() }
    fn copysign(self, sign: Self) -> Self { self.zip(sign, f32::copysign) }
    fn floor(self) -> Self { self.components(f32::floor) }
    fn ceil(self) -> Self { self.components(f32::ceil) }
    fn trunc(self) -> Self { self.components(f32::trunc) }
    fn round(self) -> Self { self.components(f32::round) }
    fn fract(self) -> Self { self - self.trunc() }
    fn fract_gl(self) -> Self { self - self.floor() }
    fn recip(self) -> Self { self.components(f32::recip) }
    fn sqrt(self) -> Self { self.components(f32::sqrt) }
    fn exp(self) -> Self { self.components(f32::exp) }
    fn exp2(self) -> Self { self.components(f32::exp2) }
    fn ln(self) -> Self { self.components(f32::ln) }
    fn log2(self) -> Self { self.components(f32::log2) }
    fn sin(self) -> Self { self.components(f32::sin) }
    fn cos(self) -> Self { self.components(f32::cos) }
    fn powf(self, exponent: f32) -> Self { self.components(|component| component.powf(exponent)) }
    fn saturate(self) -> Self { self.clamp(Self::ZERO, Self::ONE) }
    fn mul_add(self, a: Self, b: Self) -> Self { self.zip(a.zip(b, |a, b| (a, b)), |component, (a, b)| component.mul_add(a, b)) }
    fn lerp(self, other: Self, t: f32) -> Self { self * (1.0 - t) + other * t }
    fn midpoint(self, other: Self) -> Self { (self + other) * 0.5 }
    fn project_onto(self, other: Self) -> Self { other * (self.dot(other) / other.dot(other)) }
    fn project_onto_normalized(self, unit: Self) -> Self { unit * self.dot(unit) }
    fn reject_from(self, other: Self) -> Self { self - self.project_onto(other) }
    fn reject_from_normalized(self, unit: Self) -> Self { self - self.project_onto_normalized(unit) }
    fn reflect(self, normal: Self) -> Self { self - 2.0 * self.dot(normal) * normal }
    fn refract(self, normal: Self, eta: f32) -> Self {
        let cosine = normal.dot(self);
        let k = 1.0 - eta * eta * (1.0 - cosine * cosine);
        if k >= 0.0 { eta * self - (eta * cosine + k.sqrt()) * normal } else { Self::ZERO }
    }
}

impl<T> Index<usize> for Vector_N<T> {
    fn index(&self, component: usize) -> &T { let array: &Self::Array = reinterpret(self); &array[component] }
}

impl<T> IndexMut<usize> for Vector_N<T> {
    fn index_mut(&mut self, component: usize) -> &mut T { let array: &mut Self::Array = reinterpret(self); &mut array[component] }
}

impl<T, const N: usize> From<[T; N]> for Vector_N<T> { fn from(array: [T; N]) -> Self { reinterpret(array) } }
impl<T, const N: usize> From<Vector_N<T>> for [T; N] { fn from(vector: Vector_N<T>) -> Self { reinterpret(vector) } }

impl<T> Neg for Vector_N<T> { fn neg(self) -> Self { self.components(|a| -a) } }
impl<T> Not for Vector_N<T> { fn not(self) -> Self { self.components(|a| !a) } }

impl<T> Add for Vector_N<T> { fn add(self, other: Self) -> Self { self.zip(other, |a, b| a + b) } }
impl<T> Add<T> for Vector_N<T> { fn add(self, b: T) -> Self { self.components(|a| a + b) } }
impl<T: Component> Add<Vector_N<T>> for T { fn add(self, other: Vector_N<T>) -> Vector_N<T> { other.components(|b| self + b) } }
impl<T> Sub for Vector_N<T> { fn sub(self, other: Self) -> Self { self.zip(other, |a, b| a - b) } }
impl<T> Sub<T> for Vector_N<T> { fn sub(self, b: T) -> Self { self.components(|a| a - b) } }
impl<T: Component> Sub<Vector_N<T>> for T { fn sub(self, other: Vector_N<T>) -> Vector_N<T> { other.components(|b| self - b) } }
impl<T> Mul for Vector_N<T> { fn mul(self, other: Self) -> Self { self.zip(other, |a, b| a * b) } }
impl<T> Mul<T> for Vector_N<T> { fn mul(self, b: T) -> Self { self.components(|a| a * b) } }
impl<T: Component> Mul<Vector_N<T>> for T { fn mul(self, other: Vector_N<T>) -> Vector_N<T> { other.components(|b| self * b) } }
impl<T> Div for Vector_N<T> { fn div(self, other: Self) -> Self { self.zip(other, |a, b| a / b) } }
impl<T> Div<T> for Vector_N<T> { fn div(self, b: T) -> Self { self.components(|a| a / b) } }
impl<T: Component> Div<Vector_N<T>> for T { fn div(self, other: Vector_N<T>) -> Vector_N<T> { other.components(|b| self / b) } }
impl<T> Rem for Vector_N<T> { fn rem(self, other: Self) -> Self { self.remainder(other) } }
impl<T> Rem<T> for Vector_N<T> { fn rem(self, b: T) -> Self { self % Self::splat(b) } }
impl<T: Component> Rem<Vector_N<T>> for T { fn rem(self, other: Vector_N<T>) -> Vector_N<T> { Vector_N::splat(self) % other } }
impl<T> BitAnd for Vector_N<T> { fn bitand(self, other: Self) -> Self { self.zip(other, |a, b| a & b) } }
impl<T> BitAnd<T> for Vector_N<T> { fn bitand(self, b: T) -> Self { self.components(|a| a & b) } }
impl<T> BitOr for Vector_N<T> { fn bitor(self, other: Self) -> Self { self.zip(other, |a, b| a | b) } }
impl<T> BitOr<T> for Vector_N<T> { fn bitor(self, b: T) -> Self { self.components(|a| a | b) } }
impl<T> BitXor for Vector_N<T> { fn bitxor(self, other: Self) -> Self { self.zip(other, |a, b| a ^ b) } }
impl<T> BitXor<T> for Vector_N<T> { fn bitxor(self, b: T) -> Self { self.components(|a| a ^ b) } }
impl<T, U> Shl<Vector_N<U>> for Vector_N<T> { fn shl(self, other: Vector_N<U>) -> Self { self.zip(other, |a, b| a << b) } }
impl<T> Shl<u32> for Vector_N<T> { fn shl(self, b: u32) -> Self { self.components(|a| a << b) } }
impl<T> Shl<i32> for Vector_N<T> { fn shl(self, b: i32) -> Self { self.components(|a| a << b) } }
impl<T, U> Shr<Vector_N<U>> for Vector_N<T> { fn shr(self, other: Vector_N<U>) -> Self { self.zip(other, |a, b| a >> b) } }
impl<T> Shr<u32> for Vector_N<T> { fn shr(self, b: u32) -> Self { self.components(|a| a >> b) } }
impl<T> Shr<i32> for Vector_N<T> { fn shr(self, b: i32) -> Self { self.components(|a| a >> b) } }
