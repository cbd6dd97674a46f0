// `Option` and `Result`.

/// The argument of `expect`, as its position among the program's messages.
struct Message(u32);

#[intrinsic] fn assert_with(holds: bool, message: Message) {}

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
    fn succeed(value: T) -> Self { Some(value) }
}

impl<T, E> Try for Result<T, E> {
    fn branch(self) -> Self { self }
    fn fail<F>(error: F) -> Self { Err(E::from(error)) }
    fn succeed(value: T) -> Self { Ok(value) }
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
    fn expect(self, message: Message) -> T { assert_with(self.is_some(), message); match self { Some(value) => value } }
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
    fn and<U>(self, other: Option<U>) -> Option<U> { self.and_then(|_| other) }
    fn xor(self, other: Self) -> Self { if self.is_some() == other.is_some() { None } else { self.or(other) } }
    fn zip<U>(self, other: Option<U>) -> Option<(T, U)> { self.and_then(|a| other.map(|b| (a, b))) }
    fn inspect(self, f: impl FnOnce(&T)) -> Self { self.map(|value| { f(&value); value }) }
    fn ok_or_else<E>(self, error: impl FnOnce() -> E) -> Result<T, E> { match self { Some(value) => Ok(value), None => Err(error()) } }
    fn take_if(&mut self, test: impl FnOnce(&mut T) -> bool) -> Self { if self.as_mut().is_some_and(test) { self.take() } else { None } }
    fn insert(&mut self, value: T) -> &mut T { *self = Some(value); match self { Some(value) => value } }
    fn get_or_insert(&mut self, value: T) -> &mut T { self.get_or_insert_with(|| value) }
    fn get_or_insert_default(&mut self) -> &mut T { self.get_or_insert_with(|| T::default()) }
    fn get_or_insert_with(&mut self, make: impl FnOnce() -> T) -> &mut T {
        if self.is_none() { *self = Some(make()); }
        match self { Some(value) => value }
    }
    fn iter(&self) -> Once<&T> { Once(self.as_ref()) }
    fn iter_mut(&mut self) -> Once<&mut T> { Once(self.as_mut()) }
}

#[each($M: _, mut)]
impl<T> Option<&$M T> {
    fn copied(self) -> Option<T> { match self { Some(value) => Some(*value), None => None } }
    fn cloned(self) -> Option<T> { self.map(|value| T::clone(value)) }
}

impl<T> Option<Option<T>> { fn flatten(self) -> Option<T> { self.unwrap_or(None) } }
impl<A, B> Option<(A, B)> { fn unzip(self) -> (Option<A>, Option<B>) { (self.map(|it| it.0), self.map(|it| it.1)) } }
impl<T> From<T> for Option<T> { fn from(value: T) -> Self { Some(value) } }

impl<T, E> Result<T, E> {
    fn is_ok(&self) -> bool { matches!(self, Ok(_)) }
    fn is_err(&self) -> bool { matches!(self, Err(_)) }
    fn is_ok_and(self, test: impl FnOnce(T) -> bool) -> bool { self.ok().is_some_and(test) }
    fn is_err_and(self, test: impl FnOnce(E) -> bool) -> bool { self.err().is_some_and(test) }
    fn ok(self) -> Option<T> { match self { Ok(value) => Some(value), Err(_) => None } }
    fn err(self) -> Option<E> { match self { Ok(_) => None, Err(error) => Some(error) } }
    fn unwrap(self) -> T {
        assert!(self.is_ok(), "called `Result::unwrap()` on an `Err` value");
        match self { Ok(value) => value }
    }
    fn unwrap_err(self) -> E {
        assert!(self.is_err(), "called `Result::unwrap_err()` on an `Ok` value");
        match self { Err(error) => error }
    }
    fn expect(self, message: Message) -> T { self.ok().expect(message) }
    fn unwrap_or(self, default: T) -> T { self.ok().unwrap_or(default) }
    fn unwrap_or_default(self) -> T { self.ok().unwrap_or_default() }
    fn unwrap_or_else(self, default: impl FnOnce(E) -> T) -> T { self.map_or_else(default, |value| value) }
    fn map<U>(self, f: impl FnOnce(T) -> U) -> Result<U, E> { self.and_then(|value| Ok(f(value))) }
    fn map_err<F>(self, f: impl FnOnce(E) -> F) -> Result<T, F> { self.or_else(|error| Err(f(error))) }
    fn map_or<U>(self, default: U, f: impl FnOnce(T) -> U) -> U { self.ok().map_or(default, f) }
    fn map_or_else<U>(self, default: impl FnOnce(E) -> U, f: impl FnOnce(T) -> U) -> U {
        match self { Ok(value) => f(value), Err(error) => default(error) }
    }
    fn and<U>(self, other: Result<U, E>) -> Result<U, E> { self.and_then(|_| other) }
    fn or<F>(self, other: Result<T, F>) -> Result<T, F> { self.or_else(|_| other) }
    fn and_then<U>(self, f: impl FnOnce(T) -> Result<U, E>) -> Result<U, E> { match self { Ok(value) => f(value), Err(error) => Err(error) } }
    fn or_else<F>(self, f: impl FnOnce(E) -> Result<T, F>) -> Result<T, F> { match self { Ok(value) => Ok(value), Err(error) => f(error) } }
    fn as_ref(&self) -> Result<&T, &E> { match self { Ok(value) => Ok(value), Err(error) => Err(error) } }
}

#[each($T $t: Sum sum, Product product)]
impl<T, U> $T<Option<U>> for Option<T> {
    fn $t<I>(items: I) -> Self {
        let mut is_whole = true;
        let total = <T as $T<U>>::$t(items.map_while(|item| { is_whole = item.is_some(); item }));
        is_whole.then_some(total)
    }
}

/// An iterator of one item or none.
struct Once<T>(Option<T>);

impl<T> Iterator for Once<T> { type Item = T; fn next(&mut self) -> Option<T> { self.0.take() } }
impl<T> DoubleEndedIterator for Once<T> { fn next_back(&mut self) -> Option<T> { self.0.take() } }
impl<T> ExactSizeIterator for Once<T> { fn len(&self) -> usize { self.0.is_some() as usize } }

impl<T> IntoIterator for Option<T> { type Item = T; type IntoIter = Once<T>; fn into_iter(self) -> Once<T> { Once(self) } }
impl<T> IntoIterator for &Option<T> { type Item = &T; type IntoIter = Once<&T>; fn into_iter(self) -> Once<&T> { self.iter() } }
