// Ranges and iterators. An iterator that can run backwards also has `next_back` and `len`.

struct Range<T> { start: T, end: T }
struct RangeInclusive<T> { start: T, end: T, is_exhausted: bool }
struct RangeFrom<T>(T);
struct RangeTo<T>(T);
struct RangeToInclusive<T>(T);
struct RangeFull;

fn range<T>(start: T, end: T) -> Range<T> { Range { start, end } }

impl<T> Range<T> {
    fn ends(self, _: usize) -> (T, T) { (self.start, self.end) }
    fn contains(&self, value: &T) -> bool { self.start <= *value && *value < self.end }
    fn is_empty(&self) -> bool { !(self.start < self.end) }
    fn len(&self) -> usize { if self.is_empty() { 0 } else { (self.end - self.start) as usize } }
    fn next_back(&mut self) -> Option<T> { if self.is_empty() { None } else { self.end -= 1; Some(self.end) } }
}

impl<T> Iterator for Range<T> {
    type Item = T;
    fn next(&mut self) -> Option<T> { if self.is_empty() { None } else { Some(replace(&mut self.start, self.start + 1)) } }
}

impl<T> RangeInclusive<T> {
    fn new(start: T, end: T) -> Self { Self { start, end, is_exhausted: false } }
    fn ends(self, _: usize) -> (T, T) { (self.start, self.end + 1) }
    fn contains(&self, value: &T) -> bool { self.start <= *value && *value <= self.end }
    fn is_empty(&self) -> bool { self.is_exhausted || !(self.start <= self.end) }
    fn len(&self) -> usize { if self.is_empty() { 0 } else { (self.end - self.start) as usize + 1 } }
    fn next_back(&mut self) -> Option<T> {
        if self.is_empty() { None } else { self.is_exhausted = self.start == self.end; Some(replace(&mut self.end, self.end - 1)) }
    }
}

impl<T> Iterator for RangeInclusive<T> {
    type Item = T;
    fn next(&mut self) -> Option<T> {
        if self.is_empty() { None } else { self.is_exhausted = self.start == self.end; Some(replace(&mut self.start, self.start + 1)) }
    }
}

impl<T> Iterator for RangeFrom<T> {
    type Item = T;
    fn next(&mut self) -> Option<T> { Some(replace(&mut self.0, self.0 + 1)) }
}

impl RangeFrom<usize> { fn ends(self, length: usize) -> (usize, usize) { (self.0, length) } }
impl RangeTo<usize> { fn ends(self, _: usize) -> (usize, usize) { (0, self.0) } }
impl RangeToInclusive<usize> { fn ends(self, _: usize) -> (usize, usize) { (0, self.0 + 1) } }
impl RangeFull { fn ends(self, length: usize) -> (usize, usize) { (0, length) } }

trait IntoIterator {}

impl<I: Iterator> IntoIterator for I {
    type IntoIter = I;
    fn into_iter(self) -> I { self }
}

trait Iterator {
    fn enumerate(self) -> Zip<RangeFrom<usize>, Self> { Zip(0.., self) }
    fn zip<U>(self, other: U) -> Zip<Self, U::IntoIter> { Zip(self, other.into_iter()) }
    fn rev(self) -> Rev<Self> { Rev(self) }
    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> Map<Self, F, B> { Map(self, f, PhantomData) }
    fn filter<F: FnMut(&Self::Item) -> bool>(self, test: F) -> Filter<Self, F> { Filter(self, test) }
    fn copied(self) -> Copied<Self> { Copied(self) }
    fn take(self, count: usize) -> Take<Self> { Take(self, count) }
    fn skip(self, count: usize) -> StepBy<Self> { StepBy { inner: self, gap: count, later_gaps: 0 } }
    fn step_by(self, step: usize) -> StepBy<Self> {
        assert!(step != 0, "the step is zero");
        StepBy { inner: self, gap: 0, later_gaps: step - 1 }
    }
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        for _ in 0..skipped { self.next(); }
        self.next()
    }
    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, mut total: B, mut f: F) -> B {
        for item in self { total = f(total, item); }
        total
    }
    fn for_each<F: FnMut(Self::Item)>(self, mut f: F) { for item in self { f(item); } }
    fn sum<S>(self) -> S { self.fold(S::default(), |total, item| total + item) }
    fn product<S>(self) -> S { self.fold(1 as S, |total, item| total * item) }
    fn count(self) -> usize { self.fold(0, |count, _| count + 1) }
    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(mut self, f: F) -> Option<Self::Item> {
        match self.next() { Some(first) => Some(self.fold(first, f)), None => None }
    }
    fn min(self) -> Option<Self::Item> { self.reduce(|a, b| if b < a { b } else { a }) }
    fn max(self) -> Option<Self::Item> { self.reduce(|a, b| if b < a { a } else { b }) }
    fn find<F: FnMut(&Self::Item) -> bool>(&mut self, mut test: F) -> Option<Self::Item> {
        loop {
            match self.next() { Some(item) if !test(&item) => {} found => break found }
        }
    }
    fn position<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> Option<usize> {
        let mut position = 0;
        loop {
            match self.next() { Some(item) if test(item) => break Some(position), Some(_) => position += 1, None => break None }
        }
    }
    fn any<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> bool { self.position(test).is_some() }
    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool { !self.any(|item| !test(item)) }
}

struct Zip<A, B>(A, B);

impl<A, B> Iterator for Zip<A, B> {
    type Item = (A::Item, B::Item);
    fn next(&mut self) -> Option<Self::Item> { self.0.next().and_then(|a| self.1.next().map(|b| (a, b))) }
}

impl<I> Zip<RangeFrom<usize>, I> {
    fn len(&self) -> usize { self.1.len() }
    fn next_back(&mut self) -> Option<(usize, I::Item)> { self.1.next_back().map(|item| (self.0.0 + self.1.len(), item)) }
}

struct Rev<I>(I);

impl<I> Iterator for Rev<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.0.next_back() }
}

struct Map<I, F, B>(I, F, PhantomData<B>);

impl<I, F, B> Iterator for Map<I, F, B> {
    type Item = B;
    fn next(&mut self) -> Option<B> { self.0.next().map(|item| (self.1)(item)) }
}

impl<I, F, B> Map<I, F, B> {
    fn len(&self) -> usize { self.0.len() }
    fn next_back(&mut self) -> Option<B> { self.0.next_back().map(|item| (self.1)(item)) }
}

struct Filter<I, F>(I, F);

impl<I, F> Iterator for Filter<I, F> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.0.find(|item| (self.1)(item)) }
}

struct Copied<I>(I);

impl<T> &T { type Target = T; }

impl<I> Iterator for Copied<I> {
    type Item = I::Item::Target;
    fn next(&mut self) -> Option<Self::Item> { self.0.next().copied() }
}

struct Take<I>(I, usize);

impl<I> Iterator for Take<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { if self.1 == 0 { None } else { self.1 -= 1; self.0.next() } }
}

struct StepBy<I> { inner: I, gap: usize, later_gaps: usize }

impl<I> Iterator for StepBy<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.inner.nth(replace(&mut self.gap, self.later_gaps)) }
}

impl<T> Range<T> {
    fn nth(&mut self, skipped: usize) -> Option<T> {
        self.start += skipped.min(self.len()) as T;
        self.next()
    }
}

/// The elements of a slice or array `S` whose positions are left.
struct Elements<S>(S, Range<usize>);

impl<T> Elements<&[T]> {
    type Element = &T;
    fn at(&mut self, i: usize) -> &T { &self.0[i] }
}

impl<T> Elements<&mut [T]> {
    type Element = &mut T;
    fn at(&mut self, i: usize) -> &mut T { &mut self.0[i] }
}

impl<T, const N: usize> Elements<[T; N]> {
    type Element = T;
    fn at(&mut self, i: usize) -> T { self.0[i] }
}

impl<S> Elements<S> {
    fn len(&self) -> usize { self.1.len() }
    fn next_back(&mut self) -> Option<Self::Element> { self.1.next_back().map(|i| self.at(i)) }
}

impl<S> Iterator for Elements<S> {
    type Item = Self::Element;
    fn next(&mut self) -> Option<Self::Item> {
        if self.1.is_empty() { None } else { Some(self.at(replace(&mut self.1.start, self.1.start + 1))) }
    }
}

impl<T> [T] {
    fn iter(&self) -> Elements<&[T]> { Elements(self, 0..self.len()) }
    fn iter_mut(&mut self) -> Elements<&mut [T]> { Elements(self, 0..self.len()) }
}

impl<T, const N: usize> IntoIterator for [T; N] {
    type IntoIter = Elements<[T; N]>;
    fn into_iter(self) -> Self::IntoIter { Elements(self, 0..N) }
}

impl<T> IntoIterator for &[T] {
    type IntoIter = Elements<&[T]>;
    fn into_iter(self) -> Self::IntoIter { self.iter() }
}

impl<T> IntoIterator for &mut [T] {
    type IntoIter = Elements<&mut [T]>;
    fn into_iter(self) -> Self::IntoIter { self.iter_mut() }
}

impl<T, const N: usize> IntoIterator for &[T; N] {
    type IntoIter = Elements<&[T]>;
    fn into_iter(self) -> Self::IntoIter { self.iter() }
}

impl<T, const N: usize> IntoIterator for &mut [T; N] {
    type IntoIter = Elements<&mut [T]>;
    fn into_iter(self) -> Self::IntoIter { self.iter_mut() }
}
