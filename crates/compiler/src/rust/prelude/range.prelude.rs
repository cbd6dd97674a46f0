// Ranges.

struct Range<T> { start: T, end: T }
struct RangeInclusive<T> { start: T, end: T, is_exhausted: bool }
struct RangeFrom<T>(T);
struct RangeTo<T>(T);
struct RangeToInclusive<T>(T);
struct RangeFull;

fn range<T>(start: T, end: T) -> Range<T> { Range { start, end } }

/// The next value of a counter that is below `end`.
fn successor<T>(counter: T, end: T) -> T { counter.step_up(end) }

impl<T> Range<T> {
    fn ends(self, _: usize) -> (T, T) { (self.start, self.end) }
    fn contains(&self, value: &T) -> bool { self.start <= *value && *value < self.end }
    fn is_empty(&self) -> bool { !(self.start < self.end) }
    fn distance(&self) -> usize { if self.is_empty() { 0 } else { self.end.abs_diff(self.start) as usize } }
}

impl<T> Iterator for Range<T> {
    type Item = T;
    fn next(&mut self) -> Option<T> { if self.is_empty() { None } else { Some(replace(&mut self.start, self.start.step_up(self.end))) } }
    fn count(self) -> usize { self.distance() }
    fn nth(&mut self, skipped: usize) -> Option<T> {
        self.start += skipped.min(self.distance()) as T;
        self.next()
    }
}

impl<T> DoubleEndedIterator for Range<T> {
    fn next_back(&mut self) -> Option<T> { if self.is_empty() { None } else { self.end = self.end.step_down(self.start); Some(self.end) } }
}

impl<T> ExactSizeIterator for Range<T> { fn len(&self) -> usize { self.distance() } }

impl<T> RangeInclusive<T> {
    fn new(start: T, end: T) -> Self { Self { start, end, is_exhausted: false } }
    fn ends(self, _: usize) -> (T, T) {
        let end = self.end.saturating_add(1);
        (if self.is_exhausted { end } else { self.start }, end)
    }
    fn start(&self) -> &T { &self.start }
    fn end(&self) -> &T { &self.end }
    fn contains(&self, value: &T) -> bool { !self.is_exhausted && self.start <= *value && *value <= self.end }
    fn is_empty(&self) -> bool { self.is_exhausted || !(self.start <= self.end) }
}

impl<T> Iterator for RangeInclusive<T> {
    type Item = T;
    fn next(&mut self) -> Option<T> {
        if self.is_empty() { None } else { self.is_exhausted = self.start == self.end; Some(replace(&mut self.start, self.start.step_up(self.end))) }
    }
}

impl<T> DoubleEndedIterator for RangeInclusive<T> {
    fn next_back(&mut self) -> Option<T> {
        if self.is_empty() { None } else { self.is_exhausted = self.start == self.end; Some(replace(&mut self.end, self.end.step_down(self.start))) }
    }
}

impl<T> ExactSizeIterator for RangeInclusive<T> {
    fn len(&self) -> usize { if self.is_empty() { 0 } else { self.end.abs_diff(self.start) as usize + 1 } }
}

impl<T> RangeFrom<T> { fn contains(&self, value: &T) -> bool { self.0 <= *value } }
impl<T> RangeTo<T> { fn contains(&self, value: &T) -> bool { *value < self.0 } }
impl<T> RangeToInclusive<T> { fn contains(&self, value: &T) -> bool { *value <= self.0 } }

impl<T> Iterator for RangeFrom<T> {
    type Item = T;
    fn next(&mut self) -> Option<T> { Some(replace(&mut self.0, self.0 + 1)) }
}

impl RangeFrom<usize> { fn ends(self, length: usize) -> (usize, usize) { (self.0, length) } }
impl RangeTo<usize> { fn ends(self, _: usize) -> (usize, usize) { (0, self.0) } }
impl RangeToInclusive<usize> { fn ends(self, length: usize) -> (usize, usize) { (0..=self.0).ends(length) } }
impl RangeFull { fn ends(self, length: usize) -> (usize, usize) { (0, length) } }
