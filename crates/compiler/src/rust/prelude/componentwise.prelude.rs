// What glam's vectors of every length share. `$V` has `$N` components, which are named `$C`.

#![each($V $N $C: Vector2 2 x|y, Vector3 3 x|y|z, Vector3A 3 x|y|z, Vector4 4 x|y|z|w)]

impl<T> $V<T> {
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
    const NEG_W: Self = Self::ZERO - Self::W;
    const AXES: [Self; $N] = reinterpret($V::<u32>::positions().components(|axis| Self::axis(axis)));
    const MIN: Self = Self::splat(T::MIN);
    const MAX: Self = Self::splat(T::MAX);
    const INFINITY: Self = Self::splat(T::INFINITY);
    const NEG_INFINITY: Self = Self::splat(T::NEG_INFINITY);
    const NAN: Self = Self::splat(T::NAN);

    fn axis(axis: u32) -> Self { $V::<u32>::positions().components(|component| (component == axis) as u32 as T) }
    fn splat(value: T) -> Self { $V::<u32>::positions().components(|_| value) }
    fn components<U>(self, f: impl Fn(T) -> U) -> $V<U> { self.zip(self, |a, _| f(a)) }
    fn map(self, mut f: impl FnMut(T) -> T) -> Self { self.components(|component| f(component)) }
    fn from_array(array: [T; $N]) -> Self { reinterpret(array) }
    fn to_array(&self) -> [T; $N] { reinterpret(*self) }
    fn from_slice(slice: &[T]) -> Self { $V::<u32>::positions().components(|i| slice[i as usize]) }
    fn write_to_slice(self, slice: &mut [T]) { self.zip($V::<u32>::positions(), |component, i| slice[i as usize] = component); }
    #[each($c: $C)] fn with_$c(self, $c: T) -> Self { Self { $c, ..self } }
    #[each($k $K: _ f32, d f64, u u32, i i32)]
    fn as_$kvec$N(self) -> Vector$N<$K> { reinterpret(self.components(|component| component as $K)) }
    fn select(mask: $V<bool>, a: Self, b: Self) -> Self {
        mask.zip(a.zip(b, |a, b| (a, b)), |mask, (a, b)| if mask { a } else { b })
    }

    fn min(self, other: Self) -> Self { self.zip(other, T::lesser) }
    fn max(self, other: Self) -> Self { self.zip(other, T::greater) }
    fn clamp(self, low: Self, high: Self) -> Self { self.max(low).min(high) }
    fn min_element(self) -> T { self.reduce(T::lesser) }
    fn max_element(self) -> T { self.reduce(T::greater) }
    #[each($O $s: sum +, product *)]
    fn element_$O(self) -> T { if T::IS_DOUBLE { self.reduce_in_order(|a, b| a $s b) } else { self.reduce(|a, b| a $s b) } }
    fn dot_into_vec(self, other: Self) -> Self { Self::splat(self.dot(other)) }
    fn length_squared(self) -> T { self.dot(self) }
    fn distance_squared(self, other: Self) -> T { (self - other).length_squared() }
    fn abs(self) -> Self { self.components(T::abs) }
    fn signum(self) -> Self { self.components(T::signum) }
    fn is_negative_mask(self) -> $V<bool> { self.components(T::has_sign) }
    fn is_negative_bitmask(self) -> u32 { self.is_negative_mask().bitmask() }
    fn manhattan_distance(self, other: Self) -> u32 { self.zip(other, T::abs_diff).element_sum() }
    fn chebyshev_distance(self, other: Self) -> u32 { self.zip(other, T::abs_diff).max_element() }
    #[each($O: rem_euclid, div_euclid, wrapping_add, wrapping_sub, wrapping_mul, wrapping_div, saturating_add, saturating_sub,
        saturating_mul, saturating_div)]
    fn $O(self, other: Self) -> Self { self.zip(other, T::$O) }
    #[each($O: wrapping_add, saturating_add)] #[each($k $K: signed i32, unsigned u32)]
    fn $O_$k(self, other: $V<$K>) -> Self { self.zip(other, T::$O_$k) }
    #[each($O: checked_add, checked_sub, checked_mul, checked_div)]
    fn $O(self, other: Self) -> Option<Self> {
        let results = self.zip(other, T::$O);
        results.components(|it| it.is_some()).all().then_some(results.components(|it| it.unwrap_or(0)))
    }

    fn cmpeq(self, other: Self) -> $V<bool> { self.zip(other, |a, b| a == b) }
    fn cmpne(self, other: Self) -> $V<bool> { self.zip(other, |a, b| a != b) }
    fn cmplt(self, other: Self) -> $V<bool> { self.zip(other, |a, b| a < b) }
    fn cmple(self, other: Self) -> $V<bool> { self.zip(other, |a, b| a <= b) }
    fn cmpgt(self, other: Self) -> $V<bool> { other.cmplt(self) }
    fn cmpge(self, other: Self) -> $V<bool> { other.cmple(self) }
}

impl<T> Vec$NSwizzles for $V<T> {
    #[each($a: $C)] #[each($b: $C)]
    fn $a$b(self) -> Vector2<T> { Vector2::new(self.$a, self.$b) }
    #[each($a: $C)] #[each($b: $C)] #[each($c: $C)]
    fn $a$b$c(self) -> Self::Three { reinterpret((self.$a, self.$b, self.$c)) }
    #[each($a: $C)] #[each($b: $C)] #[each($c: $C)] #[each($d: $C)]
    fn $a$b$c$d(self) -> Vector4<T> { Vector4::new(self.$a, self.$b, self.$c, self.$d) }
    #[each($a: $C)] #[each($b: $C)]
    fn with_$a$b(self, new: Vector2<T>) -> Self { self.with_$a(new.x).with_$b(new.y) }
    #[each($a: $C)] #[each($b: $C)] #[each($c: $C)]
    fn with_$a$b$c(self, new: Vector3<T>) -> Self { self.with_$a$b(new.xy()).with_$c(new.z) }
}

#[each($R: _, &)] impl<T> Sum<$R$V<T>> for $V<T> { fn sum<I>(items: I) -> Self { items.fold(Self::ZERO, |total: Self, item| total + item) } }
#[each($R: _, &)] impl<T> Product<$R$V<T>> for $V<T> { fn product<I>(items: I) -> Self { items.fold(Self::ONE, |total: Self, item| total * item) } }

impl $V<bool> {
    const TRUE: Self = Self::splat(true);
    const FALSE: Self = Self::splat(false);

    fn any(self) -> bool { self.reduce(|a, b| a | b) }
    fn all(self) -> bool { self.reduce(|a, b| a & b) }
    fn test(self, component: usize) -> bool { self[component] }
    fn set(&mut self, component: usize, value: bool) { self[component] = value }
    fn bitmask(self) -> u32 { self.zip($V::<u32>::positions(), |is_set, component| (is_set as u32) << component).reduce(|a, b| a | b) }
}

#[each($F: f32, f64)]
impl $V<$F> {
    fn length(self) -> $F { self.length_squared().sqrt() }
    fn length_recip(self) -> $F { self.length_squared().inverse_sqrt() }
    fn distance(self, other: Self) -> $F { (self - other).length() }
    fn normalize(self) -> Self { self * self.length_recip() }
    fn try_normalize(self) -> Option<Self> {
        let scale = self.length_recip();
        (scale.is_finite() && scale > 0.0).then_some(self * scale)
    }
    fn normalize_or(self, fallback: Self) -> Self { self.try_normalize().unwrap_or(fallback) }
    fn normalize_or_zero(self) -> Self { self.normalize_or(Self::ZERO) }
    fn normalize_and_length(self) -> (Self, $F) {
        match self.try_normalize() { Some(unit) => (unit, self.length()), None => (Self::X, 0.0) }
    }
    fn is_normalized(self) -> bool { (self.length_squared() - 1.0).abs() <= 2e-4 }
    fn is_finite(self) -> bool { self.is_finite_mask().all() }
    fn is_finite_mask(self) -> $V<bool> { self.components($F::is_finite) }
    fn is_nan(self) -> bool { self.is_nan_mask().any() }
    fn is_nan_mask(self) -> $V<bool> { self.components($F::is_nan) }
    fn abs_diff_eq(self, other: Self, most: $F) -> bool { (self - other).abs().cmple(Self::splat(most)).all() }
    fn copysign(self, sign: Self) -> Self { self.zip(sign, $F::copysign) }
    #[each($O: floor, ceil, trunc, round, fract, fract_gl, recip, sqrt, exp, exp2, ln, log2, sin, cos)]
    fn $O(self) -> Self { self.components($F::$O) }
    fn sin_cos(self) -> (Self, Self) { (self.sin(), self.cos()) }
    fn step(self, value: Self) -> Self { self.zip(value, $F::step) }
    fn smoothstep(self, start: Self, end: Self) -> Self { ((self - start) / (end - start)).saturate().components(|t| t.smoothstep(0.0, 1.0)) }
    fn lerp_monotonic(self, other: Self, t: $F) -> Self { self + t * (other - self) }
    fn move_towards(self, goal: Self, most: $F) -> Self {
        let distance = self.distance(goal);
        if distance <= most.max(1e-4) { goal } else { self + (goal - self) / distance * most }
    }
    fn with_length(self, length: $F) -> Self { self / self.length() * length }
    fn clamp_length_min(self, least: $F) -> Self { if self.length_squared() < least * least { self.with_length(least) } else { self } }
    fn clamp_length_max(self, most: $F) -> Self { if self.length_squared() > most * most { self.with_length(most) } else { self } }
    fn clamp_length(self, least: $F, most: $F) -> Self {
        if self.length_squared() < least * least { self.with_length(least) } else { self.clamp_length_max(most) }
    }
    fn cosine_to(self, other: Self) -> $F { self.dot(other) / (self.length() * other.length()) }
    fn angle_between(self, other: Self) -> $F { self.cosine_to(other).angle_of_cosine() }
    fn powf(self, exponent: $F) -> Self { self.components(|component| component.powf(exponent)) }
    fn saturate(self) -> Self { self.clamp(Self::ZERO, Self::ONE) }
    fn mul_add(self, a: Self, b: Self) -> Self { self.zip(a.zip(b, |a, b| (a, b)), |component, (a, b)| component.mul_add(a, b)) }
    fn lerp(self, other: Self, t: $F) -> Self { self * (1.0 - t) + other * t }
    fn midpoint(self, other: Self) -> Self { (self + other) * 0.5 }
    fn project_onto(self, other: Self) -> Self { other * (self.dot(other) / other.dot(other)) }
    fn project_onto_normalized(self, unit: Self) -> Self { unit * self.dot(unit) }
    fn reject_from(self, other: Self) -> Self { self - self.project_onto(other) }
    fn reject_from_normalized(self, unit: Self) -> Self { self - self.project_onto_normalized(unit) }
    fn reflect(self, normal: Self) -> Self { self - 2.0 * self.dot(normal) * normal }
    fn refract(self, normal: Self, eta: $F) -> Self {
        let cosine = normal.dot(self);
        let k = 1.0 - eta * eta * (1.0 - cosine * cosine);
        if k >= 0.0 { eta * self - (eta * cosine + k.sqrt()) * normal } else { Self::ZERO }
    }
}

impl<T> Index<usize> for $V<T> {
    fn index(&self, component: usize) -> &T { let array: &[T; $N] = reinterpret(self); &array[component] }
}

impl<T> IndexMut<usize> for $V<T> {
    fn index_mut(&mut self, component: usize) -> &mut T { let array: &mut [T; $N] = reinterpret(self); &mut array[component] }
}

impl<T> From<[T; $N]> for $V<T> { fn from(array: [T; $N]) -> Self { reinterpret(array) } }
impl<T> From<$V<T>> for [T; $N] { fn from(vector: $V<T>) -> Self { reinterpret(vector) } }
impl<T> AsRef<[T; $N]> for $V<T> { fn as_ref(&self) -> &[T; $N] { reinterpret(self) } }
#[each($A $B: u32 i32, i32 u32)]
impl TryFrom<$V<$A>> for $V<$B> {
    type Error = TryFromIntError;
    fn try_from(vector: $V<$A>) -> Result<Self, TryFromIntError> {
        $B::try_from(vector.reduce(|a, b| a | b)).map(|_| vector.components(|component| component as $B))
    }
}
impl<T: Component> From<$V<bool>> for $V<T> { fn from(mask: $V<bool>) -> Self { mask.components(T::from) } }
#[each($K: f32, u32, i32)] impl From<$V<$K>> for $V<f64> { fn from(vector: $V<$K>) -> Self { vector.components(f64::from) } }

impl<T> Neg for $V<T> { fn neg(self) -> Self { self.components(|a| -a) } }
impl<T> Not for $V<T> { fn not(self) -> Self { self.components(|a| !a) } }

#[each($O $o $s: Add add +, Sub sub -, Mul mul *, Div div /, BitAnd bitand &, BitOr bitor |, BitXor bitxor ^)]
impl<T> $O for $V<T> { fn $o(self, other: Self) -> Self { self.zip(other, |a, b| a $s b) } }
#[each($O $o $s: Add add +, Sub sub -, Mul mul *, Div div /, BitAnd bitand &, BitOr bitor |, BitXor bitxor ^)]
impl<T> $O<T> for $V<T> { fn $o(self, b: T) -> Self { self.components(|a| a $s b) } }
#[each($O $o $s: Add add +, Sub sub -, Mul mul *, Div div /)]
impl<T: Component> $O<$V<T>> for T { fn $o(self, other: $V<T>) -> $V<T> { other.components(|b| self $s b) } }
impl<T: Component> Rem<$V<T>> for T { fn rem(self, other: $V<T>) -> $V<T> { $V::splat(self) % other } }
impl<T> Rem for $V<T> { fn rem(self, other: Self) -> Self { self.remainder(other) } }
impl<T> Rem<T> for $V<T> { fn rem(self, b: T) -> Self { self % Self::splat(b) } }
#[each($O $o $s: Shl shl <<, Shr shr >>)]
impl<T, U> $O<$V<U>> for $V<T> { fn $o(self, other: $V<U>) -> Self { self.zip(other, |a, b| a $s b) } }
#[each($O $o $s: Shl shl <<, Shr shr >>)]
impl<T, U: Whole> $O<U> for $V<T> { fn $o(self, b: U) -> Self { self.components(|a| a $s b) } }
