// The iterator traits. The types that their methods return are in `adaptor.prelude.rs`.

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
    fn rfind<F: FnMut(&Self::Item) -> bool>(&mut self, test: F) -> Option<Self::Item> { Rev(self).find(test) }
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
    fn cloned(self) -> Cloned<Self> { Cloned(self) }
    fn chain<U>(self, other: U) -> Chain<Self, U::IntoIter> where U::IntoIter: Iterator<Item = Self::Item> {
        Chain(self.fuse(), other.into_iter().fuse())
    }
    fn fuse(self) -> Fuse<Self> { Fuse(self, false) }
    fn cycle(self) -> Cycle<Self> { Cycle { first: Self::clone(&self), current: self } }
    fn peekable(self) -> Peekable<Self, Self::Item> { Peekable { inner: self, next: None, has_peeked: false } }
    fn inspect<F: FnMut(&Self::Item)>(self, f: F) -> Inspect<Self, F> { Inspect(self, f) }
    fn filter_map<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> FilterMap<Self, F, B> { FilterMap(self, f, PhantomData) }
    fn map_while<B, F: FnMut(Self::Item) -> Option<B>>(self, f: F) -> MapWhile<Self, F, B> { MapWhile(self, f, PhantomData) }
    fn scan<S, B, F: FnMut(&mut S, Self::Item) -> Option<B>>(self, state: S, f: F) -> Scan<Self, S, F, B> { Scan(self, state, f, PhantomData) }
    fn take_while<F: FnMut(&Self::Item) -> bool>(self, test: F) -> TakeWhile<Self, F> { TakeWhile(self, test, false) }
    fn skip_while<F: FnMut(&Self::Item) -> bool>(self, test: F) -> SkipWhile<Self, F> { SkipWhile(self, test, false) }
    fn flatten(self) -> Flatten<Self, Self::Item::IntoIter> { Flatten(self.fuse(), None) }
    fn flat_map<U, F: FnMut(Self::Item) -> U>(self, f: F) -> Flatten<Map<Self, F, U>, U::IntoIter> { self.map(f).flatten() }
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
    #[each($E: min, max)]
    fn $E_by<F: FnMut(&Self::Item, &Self::Item) -> cmp::Ordering>(self, mut compare: F) -> Option<Self::Item> {
        self.reduce(|a, b| $E_by(a, b, |a, b| compare(a, b)))
    }
    #[each($E: min, max)]
    fn $E_by_key<K, F: FnMut(&Self::Item) -> K>(self, mut key: F) -> Option<Self::Item> {
        self.map(|item| (key(&item), item)).$E_by(|a, b| <K as Ord>::cmp(&a.0, &b.0)).map(|(_, item)| item)
    }
    fn last(self) -> Option<Self::Item> { self.fold(None, |_, item| Some(item)) }
    fn try_fold<B, F: FnMut(B, Self::Item) -> R, R>(&mut self, mut total: B, mut f: F) -> R {
        while let Some(item) = self.try_fold_step() { total = f(total, item)?; }
        <R as Try>::succeed(total)
    }
    fn try_for_each<F: FnMut(Self::Item) -> R, R>(&mut self, mut f: F) -> R { self.try_fold((), |(), item| f(item)) }
    fn partial_cmp<U>(self, other: U) -> Option<cmp::Ordering> { lexicographic(self, other.into_iter(), |a, b| PartialOrd::partial_cmp(&a, &b)) }
    fn cmp<U>(self, other: U) -> cmp::Ordering { lexicographic(self, other.into_iter(), |a, b| Some(Ord::cmp(&a, &b))).unwrap_or(Equal) }
    fn eq<U>(self, other: U) -> bool { lexicographic(self, other.into_iter(), |a, b| (a == b).then_some(Equal)) == Some(Equal) }
    fn ne<U>(self, other: U) -> bool { !Iterator::eq(self, other) }
    fn is_sorted(self) -> bool { self.is_sorted_by(|a, b| a <= b) }
    fn is_sorted_by_key<F: FnMut(Self::Item) -> K, K>(self, key: F) -> bool { self.map(key).is_sorted() }
    fn is_sorted_by<F: FnMut(&Self::Item, &Self::Item) -> bool>(mut self, mut test: F) -> bool {
        let Some(mut last) = self.next() else { return true };
        self.all(|item| { let holds = test(&last, &item); last = item; holds })
    }
    fn find_map<B, F: FnMut(Self::Item) -> Option<B>>(&mut self, f: F) -> Option<B> { FilterMap(self, f, PhantomData).next() }
    fn rposition<F: FnMut(Self::Item) -> bool>(&mut self, test: F) -> Option<usize> {
        let length = Self::len(self);
        Rev(self).position(test).map(|from_end| length - 1 - from_end)
    }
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

impl<I: ExactSizeIterator> ExactSizeIterator for &mut I { fn len(&self) -> usize { I::len(*self) } }

mod iter {
    fn empty<T>() -> Once<T> { Once(None) }
    fn once<T>(item: T) -> Once<T> { Once(Some(item)) }
    fn repeat<T>(item: T) -> Repeat<T> { Repeat(item) }
    fn repeat_n<T>(item: T, count: usize) -> Take<Repeat<T>> { Take(Repeat(item), count) }
    fn repeat_with<T, F: FnMut() -> T>(make: F) -> RepeatWith<F, T> { RepeatWith(make, PhantomData) }
    fn from_fn<T, F: FnMut() -> Option<T>>(next: F) -> FromFn<F, T> { FromFn(next, PhantomData) }
    fn successors<T, F: FnMut(&T) -> Option<T>>(first: Option<T>, next: F) -> Successors<T, F> { Successors(first, next) }
    fn zip<A, B>(a: A, b: B) -> Zip<A::IntoIter, B::IntoIter> { Zip(a.into_iter(), b.into_iter()) }
}

struct Repeat<T>(T);
struct RepeatWith<F, T>(F, PhantomData<T>);
struct FromFn<F, T>(F, PhantomData<T>);
struct Successors<T, F>(Option<T>, F);

impl<T> Iterator for Repeat<T> { type Item = T; fn next(&mut self) -> Option<T> { Some(T::clone(&self.0)) } }
impl<F, T> Iterator for RepeatWith<F, T> { type Item = T; fn next(&mut self) -> Option<T> { Some((self.0)()) } }
impl<F, T> Iterator for FromFn<F, T> { type Item = T; fn next(&mut self) -> Option<T> { (self.0)() } }

impl<T, F> Iterator for Successors<T, F> {
    type Item = T;
    fn next(&mut self) -> Option<T> { self.0.take().inspect(|item| self.0 = (self.1)(item)) }
}
