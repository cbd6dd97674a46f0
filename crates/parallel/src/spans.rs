//! Divides an array among workgroups.

use raywarp_kernel::{Data, Workgroup};
use raywarp_runtime::{Error, Launch};

/// An array has fewer elements than this, so that an index into its last tile fits a word.
const MOST_ELEMENTS: usize = (1 << 32) - (1 << 24);

/// An array cut into *tiles*, which a workgroup handles at once, and runs of tiles called *spans*, one for each workgroup.
#[derive(Clone, Copy, Data, Debug)]
pub struct Spans {
    /// The number of spans.
    pub count: u32,
    /// The tiles in a span, but for the last.
    tiles_each: u32,
    /// The tiles in the array. The last may be partly empty.
    tiles: u32,
}

impl Spans {
    /// Cuts an array of `len` elements, which is not empty, into at most `most` spans.
    pub fn new(kernel: &str, len: usize, tile: usize, most: u32) -> Result<Self, Error> {
        if len >= MOST_ELEMENTS {
            return Err(refusal(
                kernel,
                format!("{len} elements are too many: it takes fewer than {MOST_ELEMENTS}"),
            ));
        }
        let tiles = len.div_ceil(tile) as u32;
        let tiles_each = tiles.div_ceil(most);
        Ok(Self { count: tiles.div_ceil(tiles_each), tiles_each, tiles })
    }

    /// The launch of a workgroup of `threads` for each span.
    pub fn launch(&self, threads: usize) -> Launch<'static> {
        Launch::new(self.count * threads as u32).cost(self.tiles_each.into()).short_threads()
    }

    /// The numbers of the tiles in a span.
    #[inline]
    pub fn tiles(&self, span: u32) -> std::ops::Range<u32> {
        span * self.tiles_each..((span + 1) * self.tiles_each).min(self.tiles)
    }
}

pub fn refusal(kernel: &str, reason: String) -> Error {
    Error::Arguments { kernel: kernel.to_owned(), reason }
}

/// The element at `index`, or else the last one.
#[inline]
pub fn clamped<T: Copy>(values: &[T], index: u32) -> T {
    values[index.min(values.len() as u32 - 1) as usize]
}

/// Calls `visit` with the place in the tile and the element, for each of a thread's elements of the tile that starts at
/// `first`. Neighbouring threads get neighbouring elements.
#[inline]
pub fn for_each_striped<T, const N: usize, const ITEMS: usize>(
    group: &Workgroup<N>,
    values: &[T],
    first: u32,
    mut visit: impl FnMut(usize, &T),
) {
    if first + (N * ITEMS) as u32 <= values.len() as u32 {
        // Its length is a constant, so an index into it needs no check. With no branch among the reads, a GPU starts them
        // all at once.
        let tile = &values[first as usize..][..N * ITEMS];
        for item in 0..ITEMS as u32 {
            let place = (item * N as u32 + group.local_index()) as usize;
            visit(place, &tile[place]);
        }
    } else {
        let mut place = group.local_index();
        while first + place < values.len() as u32 {
            visit(place as usize, &values[(first + place) as usize]);
            place += N as u32;
        }
    }
}
