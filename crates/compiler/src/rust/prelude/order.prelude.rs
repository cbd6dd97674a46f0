// Orderings.

/// The position of a variant of `Ordering`, or 3 for values that have no order.
#[intrinsic] fn derived_order<T>(a: &T, b: &T, is_total: bool) -> u32 {}

mod cmp {
    pub enum Ordering { Less = -1, Equal = 0, Greater = 1 }
}

impl cmp::Ordering {
    fn is_eq(self) -> bool { matches!(self, Equal) }
    fn is_ne(self) -> bool { !self.is_eq() }
    fn is_lt(self) -> bool { matches!(self, Less) }
    fn is_gt(self) -> bool { matches!(self, Greater) }
    fn is_le(self) -> bool { !self.is_gt() }
    fn is_ge(self) -> bool { !self.is_lt() }
    fn reverse(self) -> Self { match self { Less => Greater, Equal => Equal, Greater => Less } }
    fn then(self, other: Self) -> Self { self.then_with(|| other) }
    fn then_with(self, other: impl FnOnce() -> Self) -> Self { if self.is_eq() { other() } else { self } }
}

trait PartialOrd<R = Self>: PartialEq<R> {
    fn partial_cmp(&self, other: &R) -> Option<cmp::Ordering>;
    #[each($O: lt, le, gt, ge)]
    fn $O(&self, other: &R) -> bool { <Self as PartialOrd<R>>::partial_cmp(self, other).is_some_and(|order| order.is_$O()) }
}

trait Ord: Eq + PartialOrd {
    fn cmp(&self, other: &Self) -> cmp::Ordering;
    fn min(self, other: Self) -> Self { if other < self { other } else { self } }
    fn max(self, other: Self) -> Self { if other < self { self } else { other } }
    fn clamp(self, low: Self, high: Self) -> Self {
        assert!(low <= high, "min > max");
        if self < low { low } else if self > high { high } else { self }
    }
}

impl<T> Ord for T { fn cmp(&self, other: &T) -> cmp::Ordering { reinterpret(derived_order(self, other, true)) } }

impl<T> PartialOrd for T {
    fn partial_cmp(&self, other: &T) -> Option<cmp::Ordering> {
        let outcome = derived_order(self, other, false);
        (outcome < 3).then_some(reinterpret(outcome))
    }
}

fn min<T>(a: T, b: T) -> T { <T as Ord>::min(a, b) }
fn max<T>(a: T, b: T) -> T { <T as Ord>::max(a, b) }
fn min_by<T, F: FnOnce(&T, &T) -> cmp::Ordering>(a: T, b: T, compare: F) -> T { if compare(&a, &b).is_le() { a } else { b } }
fn max_by<T, F: FnOnce(&T, &T) -> cmp::Ordering>(a: T, b: T, compare: F) -> T { if compare(&a, &b).is_gt() { a } else { b } }

#[each($E: min, max)]
fn $E_by_key<T, F: FnMut(&T) -> K, K>(a: T, b: T, mut key: F) -> T { $E_by(a, b, |a, b| <K as Ord>::cmp(&key(a), &key(b))) }

struct Reverse<T>(T);

impl<T> Ord for Reverse<T> { fn cmp(&self, other: &Self) -> cmp::Ordering { <T as Ord>::cmp(&other.0, &self.0) } }

impl<T> PartialOrd for Reverse<T> {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> { <T as PartialOrd>::partial_cmp(&other.0, &self.0) }
}

/// Compares two sequences by their first items that are not equal, or else by their lengths.
fn lexicographic<A, B>(
    mut these: A, mut those: B, mut compare: impl FnMut(A::Item, B::Item) -> Option<cmp::Ordering>
) -> Option<cmp::Ordering> {
    loop {
        match (these.next(), those.next()) {
            (Some(a), Some(b)) => match compare(a, b) { Some(Equal) => {} order => break order },
            (a, b) => break a.is_some().partial_cmp(&b.is_some()),
        }
    }
}

impl<T> PartialEq for [T] {
    fn eq(&self, other: &Self) -> bool { self.len() == other.len() && Iterator::eq(self.iter(), other.iter()) }
}

impl<T> Ord for [T] { fn cmp(&self, other: &Self) -> cmp::Ordering { Iterator::cmp(self.iter(), other.iter()) } }
impl<T, const N: usize> Ord for [T; N] { fn cmp(&self, other: &Self) -> cmp::Ordering { Iterator::cmp(self.iter(), other.iter()) } }

impl<T> PartialOrd for [T] {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> { Iterator::partial_cmp(self.iter(), other.iter()) }
}

impl<T, const N: usize> PartialOrd for [T; N] {
    fn partial_cmp(&self, other: &Self) -> Option<cmp::Ordering> { Iterator::partial_cmp(self.iter(), other.iter()) }
}

// Every sort is an insertion sort. That is stable, works in place, and suits the short arrays that one thread has.
impl<T> [T] {
    fn sort_with(&mut self, mut is_less: impl FnMut(&T, &T) -> bool) {
        for next in 1..slice_length(self) {
            let (value, mut hole) = (self[next as usize], next);
            while hole > 0 && is_less(&value, &self[(hole - 1) as usize]) {
                self[hole as usize] = self[(hole - 1) as usize];
                hole -= 1;
            }
            self[hole as usize] = value;
        }
    }
    #[each($S: sort, sort_unstable)]
    fn $S(&mut self) { self.sort_with(|a, b| a < b) }
    #[each($S: sort_by, sort_unstable_by)]
    fn $S<F: FnMut(&T, &T) -> cmp::Ordering>(&mut self, mut compare: F) { self.sort_with(|a, b| compare(a, b).is_lt()) }
    #[each($S: sort_by_key, sort_unstable_by_key)]
    fn $S<K, F: FnMut(&T) -> K>(&mut self, mut key: F) { self.sort_with(|a, b| key(a) < key(b)) }

    fn around(&mut self, i: usize) -> (&mut [T], &mut T, &mut [T]) { (&mut self[..i], &mut self[i], &mut self[i + 1..]) }
    fn select_nth_unstable(&mut self, i: usize) -> (&mut [T], &mut T, &mut [T]) { self.sort(); self.around(i) }
    fn select_nth_unstable_by<F: FnMut(&T, &T) -> cmp::Ordering>(&mut self, i: usize, compare: F) -> (&mut [T], &mut T, &mut [T]) {
        self.sort_by(compare);
        self.around(i)
    }
    fn select_nth_unstable_by_key<K, F: FnMut(&T) -> K>(&mut self, i: usize, key: F) -> (&mut [T], &mut T, &mut [T]) {
        self.sort_by_key(key);
        self.around(i)
    }

    fn is_sorted(&self) -> bool { self.iter().is_sorted() }
    fn is_sorted_by<F: FnMut(&T, &T) -> bool>(&self, mut test: F) -> bool { self.iter().is_sorted_by(|a, b| test(*a, *b)) }
    fn is_sorted_by_key<F: FnMut(&T) -> K, K>(&self, key: F) -> bool { self.iter().is_sorted_by_key(key) }

    fn partition_point(&self, mut is_before: impl FnMut(&T) -> bool) -> usize {
        let (mut start, mut end) = (0, slice_length(self));
        while start < end {
            let middle = start + (end - start) / 2;
            if is_before(&self[middle as usize]) { start = middle + 1 } else { end = middle }
        }
        start as usize
    }
    /// Of several matches it finds the last.
    fn binary_search_by<F: FnMut(&T) -> cmp::Ordering>(&self, mut compare: F) -> Result<usize, usize> {
        let end = self.partition_point(|element| compare(element).is_le());
        if end > 0 && compare(&self[end - 1]).is_eq() { Ok(end - 1) } else { Err(end) }
    }
    fn binary_search(&self, value: &T) -> Result<usize, usize> { self.binary_search_by(|element| <T as Ord>::cmp(element, value)) }
    fn binary_search_by_key<K, F: FnMut(&T) -> K>(&self, value: &K, mut key: F) -> Result<usize, usize> {
        self.binary_search_by(|element| <K as Ord>::cmp(&key(element), value))
    }
}
