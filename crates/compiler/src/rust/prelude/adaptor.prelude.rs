// Iterator adaptors. Each calls the same methods of the iterator inside it as that of `std` does, since a user's
// iterator may override them.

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

#[each($M: _, mut)] impl<T> &$M T { type Target = T; }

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

#[each($A: Rev, Copied, Cloned)]
impl<I> ExactSizeIterator for $A<I> { fn len(&self) -> usize { self.0.len() } }
impl<A, B> ExactSizeIterator for Zip<A, B> { fn len(&self) -> usize { self.0.len().min(self.1.len()) } }
impl<I> ExactSizeIterator for Take<I> { fn len(&self) -> usize { self.0.len().min(self.1) } }
impl<I> ExactSizeIterator for Skip<I> { fn len(&self) -> usize { self.0.len().saturating_sub(self.1) } }

impl<I> ExactSizeIterator for StepBy<I> {
    fn len(&self) -> usize { if self.is_first { self.inner.len().div_ceil(self.gap + 1) } else { self.inner.len() / (self.gap + 1) } }
}

impl<I> DoubleEndedIterator for Rev<I> { fn next_back(&mut self) -> Option<I::Item> { self.0.next() } }
impl<I> DoubleEndedIterator for Copied<I> { fn next_back(&mut self) -> Option<I::Item::Target> { self.0.next_back().copied() } }
impl<I> DoubleEndedIterator for Skip<I> { fn next_back(&mut self) -> Option<I::Item> { if Self::len(self) > 0 { self.0.next_back() } else { None } } }
impl<I, F> DoubleEndedIterator for Filter<I, F> { fn next_back(&mut self) -> Option<I::Item> { self.0.rfind(|item| (self.1)(item)) } }

impl<A, B> DoubleEndedIterator for Zip<A, B> {
    fn next_back(&mut self) -> Option<(A::Item, B::Item)> {
        let length = Self::len(self);
        for _ in length..self.0.len() { self.0.next_back(); }
        for _ in length..self.1.len() { self.1.next_back(); }
        self.0.next_back().zip(self.1.next_back())
    }
}

impl<I> DoubleEndedIterator for Take<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        if self.1 == 0 { None } else { self.0.nth_back(self.0.len().saturating_sub(replace(&mut self.1, self.1 - 1))) }
    }
}

impl<I> DoubleEndedIterator for StepBy<I> {
    fn next_back(&mut self) -> Option<I::Item> {
        self.inner.nth_back((self.inner.len() + if self.is_first { self.gap } else { 0 }) % (self.gap + 1))
    }
}

struct Cloned<I>(I);

/// An iterator, and whether it has ended.
struct Fuse<I>(I, bool);
struct Chain<A, B>(Fuse<A>, Fuse<B>);
struct Inspect<I, F>(I, F);
struct FilterMap<I, F, B>(I, F, PhantomData<B>);

impl<I> Iterator for Cloned<I> { type Item = I::Item::Target; fn next(&mut self) -> Option<Self::Item> { self.0.next().cloned() } }
impl<I> DoubleEndedIterator for Cloned<I> { fn next_back(&mut self) -> Option<I::Item::Target> { self.0.next_back().cloned() } }

impl<I> Fuse<I> {
    fn unless_ended<T>(&mut self, step: impl FnOnce(&mut I) -> Option<T>) -> Option<T> {
        let item = if self.1 { None } else { step(&mut self.0) };
        self.1 = item.is_none();
        item
    }
}

impl<I> Iterator for Fuse<I> { type Item = I::Item; fn next(&mut self) -> Option<I::Item> { self.unless_ended(|it| I::next(it)) } }
impl<I> DoubleEndedIterator for Fuse<I> { fn next_back(&mut self) -> Option<I::Item> { self.unless_ended(|it| I::next_back(it)) } }

impl<A, B> Iterator for Chain<A, B> {
    type Item = A::Item;
    fn next(&mut self) -> Option<A::Item> { self.0.next().or_else(|| self.1.next()) }
}

impl<A, B> DoubleEndedIterator for Chain<A, B> {
    fn next_back(&mut self) -> Option<A::Item> { self.1.next_back().or_else(|| self.0.next_back()) }
}

impl<I, F> Iterator for Inspect<I, F> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.0.next().inspect(|item| (self.1)(item)) }
}

/// The first result of `f` that is not `None`, for the items that `next` gives.
fn first_some<T, B>(mut next: impl FnMut() -> Option<T>, mut f: impl FnMut(T) -> Option<B>) -> Option<B> {
    loop {
        match next() { Some(item) => if let Some(found) = f(item) { break Some(found) }, None => break None }
    }
}

impl<I, F, B> Iterator for FilterMap<I, F, B> {
    type Item = B;
    fn next(&mut self) -> Option<B> { first_some(|| self.0.try_fold_step(), |item| (self.1)(item)) }
}

impl<I, F, B> DoubleEndedIterator for FilterMap<I, F, B> {
    fn next_back(&mut self) -> Option<B> { first_some(|| self.0.next_back(), |item| (self.1)(item)) }
}

struct MapWhile<I, F, B>(I, F, PhantomData<B>);

impl<I, F, B> Iterator for MapWhile<I, F, B> {
    type Item = B;
    fn next(&mut self) -> Option<B> { self.0.next().and_then(|item| (self.1)(item)) }
}

struct Scan<I, S, F, B>(I, S, F, PhantomData<B>);

impl<I, S, F, B> Iterator for Scan<I, S, F, B> {
    type Item = B;
    fn next(&mut self) -> Option<B> { self.0.next().and_then(|item| (self.2)(&mut self.1, item)) }
}

// An iterator, a test, and whether an item has failed the test.
struct TakeWhile<I, F>(I, F, bool);
struct SkipWhile<I, F>(I, F, bool);

impl<I, F> Iterator for TakeWhile<I, F> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> {
        if self.2 { None } else { self.0.next().filter(|item| { self.2 = !(self.1)(item); !self.2 }) }
    }
}

impl<I, F> Iterator for SkipWhile<I, F> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.0.find(|item| { self.2 = self.2 || !(self.1)(item); self.2 }) }
}

/// An iterator of iterables, and the iterator `J` of the one that is under way.
struct Flatten<I, J>(Fuse<I>, Option<J>);

impl<I, J> Iterator for Flatten<I, J> {
    type Item = J::Item;
    fn next(&mut self) -> Option<J::Item> {
        loop {
            if let Some(inner) = &mut self.1 && let Some(item) = J::next(inner) { break Some(item); }
            self.1 = self.0.next().map(|iterable| IntoIterator::into_iter(iterable));
            if self.1.is_none() { break None; }
        }
    }
}

struct Cycle<I> { first: I, current: I }

impl<I> Iterator for Cycle<I> {
    type Item = I::Item;
    fn next(&mut self) -> Option<I::Item> { self.current.next().or_else(|| { self.current = I::clone(&self.first); self.current.next() }) }
}

struct Peekable<I, T> { inner: I, next: Option<T>, has_peeked: bool }

impl<I, T> Peekable<I, T> {
    fn peek(&mut self) -> Option<&T> {
        if !replace(&mut self.has_peeked, true) { self.next = self.inner.next(); }
        self.next.as_ref()
    }
    fn next_if(&mut self, test: impl FnOnce(&T) -> bool) -> Option<T> { if self.peek().is_some_and(test) { self.next() } else { None } }
    fn next_if_eq(&mut self, expected: &T) -> Option<T> { self.next_if(|item| item == expected) }
}

impl<I, T> Iterator for Peekable<I, T> {
    type Item = T;
    fn next(&mut self) -> Option<T> { if replace(&mut self.has_peeked, false) { self.next } else { self.inner.next() } }
}
