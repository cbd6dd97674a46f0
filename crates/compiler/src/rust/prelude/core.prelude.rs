// The language's traits, and `std::mem`.

#[intrinsic] fn reinterpret<A, B>(value: A) -> B {}
/// Like `reinterpret`, for types that agree in memory but not in registers.
#[intrinsic] fn transmute<A, B>(value: A) -> B {}
#[intrinsic] fn uninitialised<T>() -> T {}
#[intrinsic] fn derived_default<T>() -> T {}
#[intrinsic] fn derived_clone<T>(value: &T) -> T {}
#[intrinsic] fn derived_eq<T>(a: &T, b: &T) -> bool {}
#[intrinsic] fn derived_ne<T>(a: &T, b: &T) -> bool {}

trait Add<R = Self> { type Output; fn add(self, other: R) -> Self::Output; }
trait Sub<R = Self> { type Output; fn sub(self, other: R) -> Self::Output; }
trait Mul<R = Self> { type Output; fn mul(self, other: R) -> Self::Output; }
trait Div<R = Self> { type Output; fn div(self, other: R) -> Self::Output; }
trait Rem<R = Self> { type Output; fn rem(self, other: R) -> Self::Output; }
trait BitAnd<R = Self> { type Output; fn bitand(self, other: R) -> Self::Output; }
trait BitOr<R = Self> { type Output; fn bitor(self, other: R) -> Self::Output; }
trait BitXor<R = Self> { type Output; fn bitxor(self, other: R) -> Self::Output; }
trait Shl<R = Self> { type Output; fn shl(self, other: R) -> Self::Output; }
trait Shr<R = Self> { type Output; fn shr(self, other: R) -> Self::Output; }
trait Neg { type Output; fn neg(self) -> Self::Output; }
trait Not { type Output; fn not(self) -> Self::Output; }
trait AddAssign<R = Self> {} trait SubAssign<R = Self> {} trait MulAssign<R = Self> {} trait DivAssign<R = Self> {}
trait RemAssign<R = Self> {} trait BitAndAssign<R = Self> {} trait BitOrAssign<R = Self> {} trait BitXorAssign<R = Self> {}
trait ShlAssign<R = Self> {} trait ShrAssign<R = Self> {}
trait Index<I> { type Output; } trait IndexMut<I>: Index<I> {} trait Deref { type Target; } trait DerefMut: Deref {}
trait Drop {} trait Copy: Clone {} trait Eq: PartialEq {}
trait Clone { fn clone(&self) -> Self; }
trait Default { fn default() -> Self; }
trait From<T> { fn from(value: T) -> Self; }
trait Into<T> { fn into(self) -> T; }
trait TryFrom<T> { type Error; fn try_from(value: T) -> Result<Self, Self::Error>; }
trait TryInto<T> { fn try_into(self) -> Result<T, <T as TryFrom<Self>>::Error>; }
trait AsRef<T> { fn as_ref(&self) -> &T; }
trait PartialEq<R = Self> {
    fn eq(&self, other: &R) -> bool;
    fn ne(&self, other: &R) -> bool { !<Self as PartialEq<R>>::eq(self, other) }
}

impl<T> Clone for T { fn clone(&self) -> T { derived_clone(self) } }
impl<T> Default for T { fn default() -> T { derived_default() } }
impl<T> PartialEq for T {
    fn eq(&self, other: &T) -> bool { derived_eq(self, other) }
    fn ne(&self, other: &T) -> bool { derived_ne(self, other) }
}
impl<T> From<T> for T { fn from(value: T) -> T { value } }
impl<T, U: From<T>> Into<U> for T { fn into(self) -> U { <U as From<T>>::from(self) } }
impl<T, U: TryFrom<T>> TryInto<U> for T {
    fn try_into(self) -> Result<U, <U as TryFrom<T>>::Error> { <U as TryFrom<T>>::try_from(self) }
}

fn swap<T>(a: &mut T, b: &mut T) { (*a, *b) = (*b, *a); }
fn replace<T>(place: &mut T, value: T) -> T { let old = *place; *place = value; old }
fn take<T>(place: &mut T) -> T { replace(place, T::default()) }
fn drop<T>(_: T) {}
fn identity<T>(value: T) -> T { value }

struct PhantomData<T>;
