//! The buffer of frames, for a recursion whose threads move between persistent threads or stages.

use raywarp_compiler::passes::Part;
use raywarp_kernel::Buffer;

use super::Run;

/// The most words of frames. A call that finds none left runs to its end without regrouping.
const MOST_WORDS: u32 = 1 << 27;

impl Run<'_, '_, '_> {
    /// The buffer for so many threads under way, unless the kernel takes none. It sets the part's words to match.
    pub(super) fn frames(&mut self, under_way: u32) -> Option<Buffer<u32>> {
        let (frame_words, sizes) = (self.frame_words?, self.sizes);
        let wanted = under_way.saturating_mul(sizes.frames).saturating_mul(frame_words.iter().sum());
        let words = wanted.max(sizes.least_frame_words).min(sizes.state_words / 2).min(MOST_WORDS);
        self.words[Part::FrameWords as usize] = words;
        self.words[Part::StackLimit as usize] =
            u32::try_from(self.launch.stack_limit / 4).unwrap_or(u32::MAX);
        Some(Buffer::zeroed(1 + words as usize + under_way as usize * frame_words.len()))
    }
}
