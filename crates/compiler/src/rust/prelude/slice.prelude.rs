// Arrays and slices. In what is repeated for `&` and `&mut`, `$M` is the keyword and `$m` ends the name.

// A slice has fewer than 2³² elements, so these two work on words.
#[intrinsic] fn slice_length<T>(slice: &[T]) -> u32 {}
#[intrinsic] fn subslice<S>(slice: S, start: u32, length: u32) -> S {}
/// The same memory as `length` elements of another type. One of the two element types is an array of the other.
#[intrinsic] fn regrouped<A, B>(slice: A, length: u32) -> B {}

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
    fn as_mut_slice(&mut self) -> &mut [T] { self }
}

struct TryFromSliceError;

impl<T, const N: usize> TryFrom<&[T]> for [T; N] {
    type Error = TryFromSliceError;
    fn try_from(slice: &[T]) -> Result<Self, TryFromSliceError> {
        if slice.len() == N { Ok(from_fn(|i| slice[i])) } else { Err(TryFromSliceError) }
    }
}

impl<T> [T] {
    fn len(&self) -> usize { slice_length(self) as usize }
    fn is_empty(&self) -> bool { self.len() == 0 }
    fn swap(&mut self, a: usize, b: usize) { (self[a], self[b]) = (self[b], self[a]); }
    fn fill(&mut self, value: T) {
        for i in 0..self.len() { self[i] = if i + 1 == self.len() { value } else { T::clone(&value) }; }
    }
    fn reverse(&mut self) { for i in 0..self.len() / 2 { self.swap(i, self.len() - 1 - i); } }
    fn contains(&self, value: &T) -> bool { self.iter().any(|element| element == value) }
    fn copy_from_slice(&mut self, source: &[T]) { self.pair_with(source.len(), |this, i| this[i] = source[i]) }
    fn fill_with<F: FnMut() -> T>(&mut self, mut make: F) { for i in 0..self.len() { self[i] = make(); } }
    fn clone_from_slice(&mut self, source: &[T]) { self.pair_with(source.len(), |this, i| this[i] = T::clone(&source[i])) }
    fn swap_with_slice(&mut self, other: &mut [T]) { self.pair_with(other.len(), |this, i| swap(&mut this[i], &mut other[i])) }
    /// Visits each position of this slice and of another, which must have the same `length`.
    fn pair_with(&mut self, length: usize, mut visit: impl FnMut(&mut [T], usize)) {
        assert!(self.len() == length, "the slices have different lengths");
        for i in 0..self.len() { visit(self, i); }
    }
    fn copy_within<R: SliceIndex<T>>(&mut self, source: R, to: usize) {
        let ((from, _), count) = (source.ends(self.len()), self[source].len());
        assert!(to <= self.len() - count, "dest is out of bounds");
        for step in 0..count {
            let i = if to < from { step } else { count - 1 - step };
            self[to + i] = self[from + i];
        }
    }
    fn rotate_left(&mut self, count: usize) { self[..count].reverse(); self[count..].reverse(); self.reverse() }
    fn rotate_right(&mut self, count: usize) { self.rotate_left(self.len() - count) }
    fn starts_with(&self, start: &[T]) -> bool { start.len() <= self.len() && self[..start.len()] == *start }
    fn ends_with(&self, end: &[T]) -> bool { end.len() <= self.len() && self[self.len() - end.len()..] == *end }
    fn first_chunk<const N: usize>(&self) -> Option<&[T; N]> { if self.len() < N { None } else { Some(&from_fn(|i| self[i])) } }
    fn last_chunk<const N: usize>(&self) -> Option<&[T; N]> { self[self.len().saturating_sub(N)..].first_chunk::<N>() }
    fn array_windows<const N: usize>(&self) -> ArrayWindows<T, N> { ArrayWindows(self.windows(N)) }
    fn rchunks(&self, size: usize) -> RChunks<T> {
        assert!(size != 0, "chunk size must be non-zero");
        RChunks(self, size)
    }
    fn split<F: FnMut(&T) -> bool>(&self, is_separator: F) -> Split<T, F> { Split(Some(self), is_separator) }
    fn chunk_by<F: FnMut(&T, &T) -> bool>(&self, belong_together: F) -> ChunkBy<T, F> { ChunkBy(self, belong_together) }
    fn windows(&self, size: usize) -> Chunks<&[T]> {
        assert!(size != 0, "window size must be non-zero");
        Chunks::new(self, size, 1, (self.len() + 1).saturating_sub(size))
    }
}

#[each($M $m: _ _, mut _mut)]
impl<T> [T] {
    fn get$m<I: SliceIndex<T>>(&$M self, i: I) -> Option<&$M <I as SliceIndex<T>>::Output> {
        if i.is_within(self.len()) { Some(&$M self[i]) } else { None }
    }
    fn first$m(&$M self) -> Option<&$M T> { self.get$m(0usize) }
    fn last$m(&$M self) -> Option<&$M T> { self.get$m((slice_length(self) - 1) as usize) }
    fn split_at$m(&$M self, middle: usize) -> (&$M [T], &$M [T]) { (&$M self[..middle], &$M self[middle..]) }
    fn split_at$m_checked(&$M self, middle: usize) -> Option<(&$M [T], &$M [T])> {
        if middle <= self.len() { Some(self.split_at$m(middle)) } else { None }
    }
    fn split_first$m(&$M self) -> Option<(&$M T, &$M [T])> { if let [first, rest @ ..] = self { Some((first, rest)) } else { None } }
    fn split_last$m(&$M self) -> Option<(&$M T, &$M [T])> { if let [rest @ .., last] = self { Some((last, rest)) } else { None } }
    fn as_chunks$m<const N: usize>(&$M self) -> (&$M [[T; N]], &$M [T]) {
        (regrouped(&$M *self, (self.len() / N) as u32), &$M self[self.len() / N * N..])
    }
    fn iter$m(&$M self) -> Elements<&$M [T]> { Elements(self, 0..slice_length(self)) }
    fn chunks$m(&$M self, size: usize) -> Chunks<&$M [T]> { Chunks::new(self, size, size, self.len().div_ceil(size)) }
    fn chunks_exact$m(&$M self, size: usize) -> Chunks<&$M [T]> { Chunks::new(self, size, size, self.len() / size) }
}

#[each($M $m: _ _, mut _mut)]
impl<T, const N: usize> [[T; N]] { fn as_flattened$m(&$M self) -> &$M [T] { regrouped(self, (self.len() * N) as u32) } }

/// What can index a `[T]`.
trait SliceIndex<T> { type Output; }

impl<T> SliceIndex<T> for usize {
    type Output = T;
    fn is_within(self, length: usize) -> bool { self < length }
}

#[each($R: Range<usize>, RangeInclusive<usize>, RangeFrom<usize>, RangeTo<usize>, RangeToInclusive<usize>, RangeFull)]
impl<T> SliceIndex<T> for $R {
    type Output = [T];
    fn is_within(self, length: usize) -> bool { let (start, end) = self.ends(length); start <= end && end <= length }
}

fn slice_by<S, R>(slice: S, range: R) -> S {
    let (start, end) = range.ends(slice.len());
    assert!(start <= end && end <= slice.len(), "range out of bounds");
    subslice(slice, start as u32, (end - start) as u32)
}

impl<T, R> Index<R> for [T] { fn index(&self, range: R) -> &[T] { slice_by(self, range) } }
impl<T, R> IndexMut<R> for [T] { fn index_mut(&mut self, range: R) -> &mut [T] { slice_by(self, range) } }

/// The elements of a slice or array `S` whose positions are left.
struct Elements<S>(S, Range<u32>);

#[each($M: _, mut)]
impl<T> Elements<&$M [T]> {
    type Element = &$M T;
    fn at(&mut self, i: usize) -> &$M T { &$M self.0[i] }
}

/// The parts of a slice `S` that have this size and start this far apart.
struct Parts<S> { slice: S, size: usize, step: usize }

type Chunks<S> = Elements<Parts<S>>;

#[each($M: _, mut)]
impl<T> Chunks<&$M [T]> {
    type Element = &$M [T];
    fn new(slice: &$M [T], size: usize, step: usize, count: usize) -> Self { Elements(Parts { slice, size, step }, 0..count as u32) }
    fn at(&mut self, i: usize) -> &$M [T] {
        let rest = &$M self.0.slice[i * self.0.step..];
        &$M rest[..self.0.size.min(rest.len())]
    }
}

/// Only the iterator of `chunks_exact` has this method for rustc.
impl<T> Chunks<&[T]> {
    fn remainder(&self) -> &[T] { let Parts { slice, size, .. } = self.0; &slice[slice.len() / size * size..] }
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

struct ArrayWindows<T, const N: usize>(Chunks<&[T]>);

impl<T, const N: usize> Iterator for ArrayWindows<T, N> {
    type Item = &[T; N];
    fn next(&mut self) -> Option<&[T; N]> { self.0.next().and_then(|window| window.first_chunk::<N>()) }
}

// What is left of a slice, and how to cut the next part off it.
struct RChunks<T>(&[T], usize);
struct Split<T, F>(Option<&[T]>, F);
struct ChunkBy<T, F>(&[T], F);

impl<T> Iterator for RChunks<T> {
    type Item = &[T];
    fn next(&mut self) -> Option<&[T]> {
        let (rest, part) = self.0.split_at(self.0.len().saturating_sub(self.1));
        self.0 = rest;
        (!part.is_empty()).then_some(part)
    }
}

impl<T, F> Iterator for Split<T, F> {
    type Item = &[T];
    fn next(&mut self) -> Option<&[T]> {
        let rest = self.0?;
        let end = rest.iter().position(|element| (self.1)(element));
        self.0 = end.map(|end| &rest[end + 1..]);
        Some(&rest[..end.unwrap_or(rest.len())])
    }
}

impl<T, F> Iterator for ChunkBy<T, F> {
    type Item = &[T];
    fn next(&mut self) -> Option<&[T]> {
        let last = self.0.windows(2).position(|pair| !(self.1)(&pair[0], &pair[1]));
        let (part, rest) = self.0.split_at(last.map_or(self.0.len(), |last| last + 1));
        self.0 = rest;
        (!part.is_empty()).then_some(part)
    }
}

impl<T, const N: usize> IntoIterator for [T; N] {
    type Item = T;
    type IntoIter = Elements<[T; N]>;
    fn into_iter(self) -> Self::IntoIter { Elements(self, 0..N as u32) }
}

#[each($M $m: _ _, mut _mut)]
impl<T> IntoIterator for &$M [T] {
    type Item = &$M T;
    type IntoIter = Elements<&$M [T]>;
    fn into_iter(self) -> Self::IntoIter { self.iter$m() }
}

#[each($M $m: _ _, mut _mut)]
impl<T, const N: usize> IntoIterator for &$M [T; N] {
    type Item = &$M T;
    type IntoIter = Elements<&$M [T]>;
    fn into_iter(self) -> Self::IntoIter { self.iter$m() }
}
