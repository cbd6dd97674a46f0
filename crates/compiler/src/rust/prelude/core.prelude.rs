// The language's traits, `Option`, `Result`, arrays and slices.

#[intrinsic] fn reinterpret<A, B>(value: A) -> B {}
#[intrinsic] fn uninitialised<T>() -> T {}
#[intrinsic] fn derived_default<T>() -> T {}
#[intrinsic] fn derived_clone<T>(value: &T) -> T {}
#[intrinsic] fn derived_eq<T>(a: &T, b: &T) -> bool {}
#[intrinsic] fn derived_ne<T>(a: &T, b: &T) -> bool {}
// A slice has fewer than 2³² elements, so these two work on words.
#[intrinsic] fn slice_length<T>(slice: &[T]) -> u32 {}
#[intrinsic] fn subslice<S>(slice: S, start: u32, length: u32) -> S {}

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
trait Drop {} trait Copy: Clone {} trait Eq: PartialEq {} trait PartialOrd<R = Self>: PartialEq<R> {} trait Ord: Eq + PartialOrd {}
trait Clone { fn clone(&self) -> Self; }
trait Default { fn default() -> Self; }
trait From<T> { fn from(value: T) -> Self; }
trait Into<T> { fn into(self) -> T; }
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

fn swap<T>(a: &mut T, b: &mut T) { (*a, *b) = (*b, *a); }
fn replace<T>(place: &mut T, value: T) -> T { let old = *place; *place = value; old }
fn take<T>(place: &mut T) -> T { replace(place, T::default()) }
fn min<T>(a: T, b: T) -> T { a.min(b) }
fn max<T>(a: T, b: T) -> T { a.max(b) }

struct PhantomData<T>;

impl bool {
    fn then_some<T>(self, value: T) -> Option<T> { if self { Some(value) } else { None } }
    fn then<T>(self, make: impl FnOnce() -> T) -> Option<T> { if self { Some(make()) } else { None } }
}

enum Option<T> { None, Some(T) }
enum Result<T, E> { Ok(T), Err(E) }

/// What `?` needs.
trait Try {}

impl<T> Try for Option<T> {
    fn branch(self) -> Result<T, ()> { match self { Some(value) => Ok(value), None => Err(()) } }
    fn fail(_: ()) -> Self { None }
}

impl<T, E> Try for Result<T, E> {
    fn branch(self) -> Self { self }
    fn fail<F>(error: F) -> Self { Err(E::from(error)) }
}

impl<T> Option<T> {
    fn is_some(&self) -> bool { matches!(self, Some(_)) }
    fn is_none(&self) -> bool { matches!(self, None) }
    fn is_some_and(self, test: impl FnOnce(T) -> bool) -> bool { self.map_or(false, test) }
    fn is_none_or(self, test: impl FnOnce(T) -> bool) -> bool { self.map_or(true, test) }
    fn unwrap(self) -> T {
        assert!(self.is_some(), "called `Option::unwrap()` on a `None` value");
        match self { Some(value) => value }
    }
    fn unwrap_or(self, default: T) -> T { match self { Some(value) => value, None => default } }
    fn unwrap_or_default(self) -> T { self.unwrap_or_else(|| T::default()) }
    fn unwrap_or_else(self, default: impl FnOnce() -> T) -> T { match self { Some(value) => value, None => default() } }
    fn map<U>(self, f: impl FnOnce(T) -> U) -> Option<U> { match self { Some(value) => Some(f(value)), None => None } }
    fn map_or<U>(self, default: U, f: impl FnOnce(T) -> U) -> U { match self { Some(value) => f(value), None => default } }
    fn map_or_else<U>(self, default: impl FnOnce() -> U, f: impl FnOnce(T) -> U) -> U {
        match self { Some(value) => f(value), None => default() }
    }
    fn and_then<U>(self, f: impl FnOnce(T) -> Option<U>) -> Option<U> { match self { Some(value) => f(value), None => None } }
    fn filter(self, test: impl FnOnce(&T) -> bool) -> Self { match self { Some(value) if test(&value) => self, _ => None } }
    fn or(self, other: Self) -> Self { if self.is_some() { self } else { other } }
    fn or_else(self, other: impl FnOnce() -> Self) -> Self { if self.is_some() { self } else { other() } }
    fn ok_or<E>(self, error: E) -> Result<T, E> { match self { Some(value) => Ok(value), None => Err(error) } }
    fn take(&mut self) -> Self { replace(self, None) }
    fn replace(&mut self, value: T) -> Self { replace(self, Some(value)) }
    fn as_ref(&self) -> Option<&T> { match self { Some(value) => Some(value), None => None } }
    fn as_mut(&mut self) -> Option<&mut T> { match self { Some(value) => Some(value), None => None } }
}

impl<T> Option<&T> {
    fn copied(self) -> Option<T> { match self { Some(value) => Some(*value), None => None } }
}

impl<T, E> Result<T, E> {
    fn is_ok(&self) -> bool { matches!(self, Ok(_)) }
    fn is_err(&self) -> bool { matches!(self, Err(_)) }
    fn ok(self) -> Option<T> { match self { Ok(value) => Some(value), Err(_) => None } }
    fn unwrap_or(self, default: T) -> T { self.ok().unwrap_or(default) }
    fn map<U>(self, f: impl FnOnce(T) -> U) -> Result<U, E> { match self { Ok(value) => Ok(f(value)), Err(error) => Err(error) } }
}

fn from_fn<T, const N: usize, F: FnMut(usize) -> T>(mut make: F) -> [T; N] {
    let mut array: [T; N] = uninitialised();
    for i in 0..N {
        array[i] = make(i);
    }
    array
}

impl<T, const N: usize> [T; N] {
    fn map<F: FnMut(T) -> U, U>(self, mut f: F) -> [U; N] { from_fn(|i| f(self[i])) }
    fn as_slice(&self) -> &[T] { self }
}

impl<T> [T] {
    fn len(&self) -> usize { slice_length(self) as usize }
    fn is_empty(&self) -> bool { self.len() == 0 }
    fn get(&self, i: usize) -> Option<&T> { if i < self.len() { Some(&self[i]) } else { None } }
    fn get_mut(&mut self, i: usize) -> Option<&mut T> { if i < self.len() { Some(&mut self[i]) } else { None } }
    fn first(&self) -> Option<&T> { self.get(0) }
    fn last(&self) -> Option<&T> { self.get((slice_length(self) - 1) as usize) }
    fn split_at(&self, middle: usize) -> (&[T], &[T]) { (&self[..middle], &self[middle..]) }
    fn split_at_mut(&mut self, middle: usize) -> (&mut [T], &mut [T]) { (&mut self[..middle], &mut self[middle..]) }
    fn split_first(&self) -> Option<(&T, &[T])> { if self.is_empty() { None } else { Some((&self[0], &self[1..])) } }
    fn swap(&mut self, a: usize, b: usize) { (self[a], self[b]) = (self[b], self[a]); }
    fn fill(&mut self, value: T) {
        for i in 0..self.len() { self[i] = if i + 1 == self.len() { value } else { T::clone(&value) }; }
    }
    fn reverse(&mut self) { for i in 0..self.len() / 2 { self.swap(i, self.len() - 1 - i); } }
    fn contains(&self, value: &T) -> bool { self.iter().any(|element| element == value) }
    fn copy_from_slice(&mut self, source: &[T]) {
        assert!(self.len() == source.len(), "the slices have different lengths");
        for i in 0..self.len() { self[i] = source[i]; }
    }
    fn partition_point(&self, mut is_before: impl FnMut(&T) -> bool) -> usize {
        let (mut start, mut end) = (0, slice_length(self));
        while start < end {
            let middle = start + (end - start) / 2;
            if is_before(&self[middle as usize]) { start = middle + 1 } else { end = middle }
        }
        start as usize
    }
}

fn slice_by<S, R>(slice: S, range: R) -> S {
    let (start, end) = range.ends(slice.len());
    assert!(start <= end && end <= slice.len(), "range out of bounds");
    subslice(slice, start as u32, (end - start) as u32)
}

impl<T, R> Index<R> for [T] { fn index(&self, range: R) -> &[T] { slice_by(self, range) } }
impl<T, R> IndexMut<R> for [T] { fn index_mut(&mut self, range: R) -> &mut [T] { slice_by(self, range) } }
