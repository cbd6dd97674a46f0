// Iterators. Each adaptor calls the same methods of the iterator inside it as that of `std` does, since a user's
// iterator may override them.

trait IntoIterator {
    type Item;
    type IntoIter: Iterator<Item = Self::Item>;
    fn into_iter(self) -> Self::IntoIter;
}

impl<I: Iterator> IntoIterator for I {
    type IntoIter = I;
    fn into_iter(self) -> I { self }
}

trait Sum<A = Self> {}
trait Product<A = Self> {}
trait ExactSizeIterator: Iterator { fn len(&self) -> usize; }

trait DoubleEndedIterator: Iterator {
    fn next_back(&mut self) -> Option<Self::Item>;
    fn nth_back(&mut self, skipped: usize) -> Option<Self::Item> {
        for _ in 0..skipped { self.next_back()?; }
        self.next_back()
    }
    fn rfold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut total: B, mut f: F) -> B {
        while let Some(item) = self.next_back() { total = f(total, item); }
        total
    }
}

trait Iterator {
    type Item;
    fn next(&mut self) -> Option<Self::Item>;
    /// The next item as `try_fold` gets it. In `std` the methods that take many items go through that.
    fn try_fold_step(&mut self) -> Option<Self::Item> { self.next() }
    fn by_ref(&mut self) -> &mut Self { self }
    fn enumerate(self) -> Enumerate<Self> { Enumerate(self, 0) }
    fn zip<U>(self, other: U) -> Zip<Self, U::IntoIter> { Zip(self, other.into_iter()) }
    fn rev(self) -> Rev<Self> { Rev(self) }
    fn map<B, F: FnMut(Self::Item) -> B>(self, f: F) -> Map<Self, F, B> { Map(self, f, PhantomData) }
    fn filter<F: FnMut(&Self::Item) -> bool>(self, test: F) -> Filter<Self, F> { Filter(self, test) }
    fn copied(self) -> Copied<Self> { Copied(self) }
    fn take(self, count: usize) -> Take<Self> { Take(self, count) }
    fn skip(self, count: usize) -> Skip<Self> { Skip(self, count) }
    fn step_by(self, step: usize) -> StepBy<Self> {
        assert!(step != 0, "the step is zero");
        StepBy { inner: self, gap: step - 1, is_first: true }
    }
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        for _ in 0..skipped { self.try_fold_step()?; }
        self.next()
    }
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut total: B, mut f: F) -> B {
        while let Some(item) = self.try_fold_step() { total = f(total, item); }
        total
    }
    fn for_each<F: FnMut(Self::Item)>(self, mut f: F) { self.fold((), |(), item| f(item)) }
    fn sum<S: Sum<Self::Item>>(self) -> S { <S as Sum<Self::Item>>::sum(self) }
    fn product<S: Product<Self::Item>>(self) -> S { <S as Product<Self::Item>>::product(self) }
    fn count(self) -> usize { self.fold(0, |count, _| count + 1) }
    fn reduce<F: FnMut(Self::Item, Self::Item) -> Self::Item>(mut self, f: F) -> Option<Self::Item> {
        match self.next() { Some(first) => Some(self.fold(first, f)), None => None }
    }
    fn min(self) -> Option<Self::Item> { self.reduce(|a, b| if b < a { b } else { a }) }
    fn max(self) -> Option<Self::Item> { self.reduce(|a, b| if b < a { a } else { b }) }
    fn find<F: FnMut(&Self::Item) -> bool>(&mut self, test: F) -> Option<Self::Item> { first_match(self, test) }
    fn position<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> Option<usize> { first_position(self, test) }
    fn any<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> bool { first_position(self, test).is_some() }
    fn all<F: FnMut(Self::Item) -> bool>(&mut self, mut test: F) -> bool { first_position(self, |item| !test(item)).is_none() }
}

fn first_match<I, F: FnMut(&I::Item) -> bool>(items: &mut I, mut test: F) -> Option<I::Item> {
    loop {
        match items.try_fold_step() { Some(item) if !test(&item) => {} found => break found }
    }
}

fn first_position<I, F: FnMut(I::Item) -> bool>(items: &mut I, mut test: F) -> Option<usize> {
    let mut position = 0;
    loop {
        match items.try_fold_step() { Some(item) if test(item) => break Some(position), Some(_) => position += 1, None => break None }
    }
}

impl<I: Iterator> Iterator for &mut I {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { I::next(*self) }
    fn try_fold_step(&mut self) -> Option<I::Item> { I::try_fold_step(*self) }
    fn nth(&mut self, skipped: usize) -> Option<I::Item> { I::nth(*self, skipped) }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for &mut I {
    fn next_back(&mut self) -> Option<I::Item> { I::next_back(*self) }
}

struct Zip<A, B>(A, B);

impl<A, B> Iterator for Zip<A, B> {
    type Item = (A::Item, B::Item);
    fn next(&mut self) -> Option<Self::Item> { self.0.next().and_then(|a| self.1.next().map(|b| (a, b))) }
}

/// An iterator, and the position of its next item.
struct Enumerate<I>(I, usize);

impl<I> Iterator for Enumerate<I> {
    type Item = (usize, I::Item);
    fn next(&mut self) -> Option<Self::Item> { self.0.next().map(|item| (replace(&mut self.1, self.1 + 1), item)) }
    fn try_fold_step(&mut self) -> Option<Self::Item> { self.0.try_fold_step().map(|item| (replace(&mut self.1, self.1 + 1), item)) }
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.0.nth(skipped).map(|item| (replace(&mut self.1, self.1 + skipped + 1) + skipped, item))
    }
    fn count(self) -> usize { self.0.count() }
    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, total: B, mut f: F) -> B {
        let mut position = self.1;
        self.0.fold(total, |total, item| f(total, (replace(&mut position, position + 1), item)))
    }
}

impl<I> DoubleEndedIterator for Enumerate<I> {
    fn next_back(&mut self) -> Option<(usize, I::Item)> { self.0.next_back().map(|item| (self.1 + self.0.len(), item)) }
}

impl<I> ExactSizeIterator for Enumerate<I> { fn len(&self) -> usize { self.0.len() } }

struct Rev<I>(I);

impl<I> Iterator for Rev<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.0.next_back() }
    fn nth(&mut self, skipped: usize) -> Option<I::Item> { self.0.nth_back(skipped) }
    fn fold<B, F: FnMut(B, I::Item) -> B>(self, total: B, f: F) -> B { self.0.rfold(total, f) }
}

struct Map<I, F, B>(I, F, PhantomData<B>);

impl<I, F, B> Iterator for Map<I, F, B> {
    type Item = B;
    fn next(&mut self) -> Option<B> { self.0.next().map(|item| (self.1)(item)) }
    fn try_fold_step(&mut self) -> Option<B> { self.0.try_fold_step().map(|item| (self.1)(item)) }
    fn fold<C, G: FnMut(C, B) -> C>(mut self, total: C, mut g: G) -> C { self.0.fold(total, |total, item| g(total, (self.1)(item))) }
}

impl<I, F, B> DoubleEndedIterator for Map<I, F, B> {
    fn next_back(&mut self) -> Option<B> { self.0.next_back().map(|item| (self.1)(item)) }
}

impl<I, F, B> ExactSizeIterator for Map<I, F, B> { fn len(&self) -> usize { self.0.len() } }

struct Filter<I, F>(I, F);

impl<I, F> Iterator for Filter<I, F> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.0.find(|item| (self.1)(item)) }
    fn try_fold_step(&mut self) -> Option<I::Item> { first_match(&mut self.0, |item| (self.1)(item)) }
    fn fold<B, G: FnMut(B, I::Item) -> B>(mut self, total: B, mut g: G) -> B {
        self.0.fold(total, |total, item| if (self.1)(&item) { g(total, item) } else { total })
    }
}

struct Copied<I>(I);

impl<T> &T { type Target = T; }

impl<I> Iterator for Copied<I> {
    type Item = I::Item::Target;
    fn next(&mut self) -> Option<Self::Item> { self.0.next().copied() }
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> { self.0.nth(skipped).copied() }
    fn fold<B, F: FnMut(B, Self::Item) -> B>(self, total: B, mut f: F) -> B { self.0.fold(total, |total, item| f(total, *item)) }
}

/// An iterator, and how many more of its items may be taken.
struct Take<I>(I, usize);

impl<I> Iterator for Take<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { if self.1 == 0 { None } else { self.1 = self.1.step_down(0); self.0.next() } }
    fn try_fold_step(&mut self) -> Option<I::Item> { if self.1 == 0 { None } else { self.1 = self.1.step_down(0); self.0.try_fold_step() } }
    fn nth(&mut self, skipped: usize) -> Option<I::Item> {
        let left = self.1;
        self.1 = left.saturating_sub(skipped).saturating_sub(1);
        if left == 0 { None } else { self.0.nth(skipped.min(left - 1)).filter(|_| skipped < left) }
    }
}

/// An iterator, and how many of its items are still to be skipped.
struct Skip<I>(I, usize);

impl<I> Iterator for Skip<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { if self.1 > 0 { self.0.nth(replace(&mut self.1, 0)) } else { self.0.next() } }
    fn nth(&mut self, skipped: usize) -> Option<I::Item> { self.0.nth(replace(&mut self.1, 0).saturating_add(skipped)) }
    fn try_fold_step(&mut self) -> Option<I::Item> { if self.skip_all() { self.0.try_fold_step() } else { None } }
    fn count(mut self) -> usize { if self.skip_all() { self.0.count() } else { 0 } }
    fn fold<B, F: FnMut(B, I::Item) -> B>(mut self, total: B, f: F) -> B { if self.skip_all() { self.0.fold(total, f) } else { total } }
}

impl<I> Skip<I> {
    /// Whether there were that many items.
    fn skip_all(&mut self) -> bool { self.1 == 0 || self.0.nth(replace(&mut self.1, 0) - 1).is_some() }
}

struct StepBy<I> { inner: I, gap: usize, is_first: bool }

impl<I> Iterator for StepBy<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.inner.nth(if replace(&mut self.is_first, false) { 0 } else { self.gap }) }
    fn try_fold_step(&mut self) -> Option<I::Item> { if replace(&mut self.is_first, false) { self.inner.next() } else { self.inner.nth(self.gap) } }
    fn nth(&mut self, mut skipped: usize) -> Option<I::Item> {
        if replace(&mut self.is_first, false) {
            let first = self.inner.next();
            if skipped == 0 { return first; }
            skipped -= 1;
        }
        self.inner.nth(skipped.saturating_add(1).saturating_mul(self.gap + 1) - 1)
    }
}

/// The elements of a slice or array `S` whose positions are left.
struct Elements<S>(S, Range<u32>);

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

impl<S> Iterator for Elements<S> {
    type Item = Self::Element;
    fn next(&mut self) -> Option<Self::Item> {
        if self.1.is_empty() { None } else { Some(self.at(replace(&mut self.1.start, self.1.start + 1) as usize)) }
    }
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> { self.1.nth(skipped).map(|i| self.at(i as usize)) }
}

impl<S> DoubleEndedIterator for Elements<S> {
    fn next_back(&mut self) -> Option<Self::Element> { self.1.next_back().map(|i| self.at(i as usize)) }
}

impl<S> ExactSizeIterator for Elements<S> { fn len(&self) -> usize { self.1.len() } }

impl<T> [T] {
    fn iter(&self) -> Elements<&[T]> { Elements(self, 0..slice_length(self)) }
    fn iter_mut(&mut self) -> Elements<&mut [T]> { Elements(self, 0..slice_length(self)) }
}

impl<T, const N: usize> IntoIterator for [T; N] {
    type IntoIter = Elements<[T; N]>;
    fn into_iter(self) -> Self::IntoIter { Elements(self, 0..N as u32) }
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
