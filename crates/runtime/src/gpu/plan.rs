//! Fits a launch's buffers to the bindings that the device has.

use raywarp_compiler::shader::{Binding, Layout, Placement, Shader};

use super::Limits;
use super::allocation::padded;
use super::context::Context;

/// Memories that are bound together: one, in as many pages as it needs, or several in a pack.
#[derive(Debug)]
pub(super) struct Group {
    pub binding: Binding,
    pub memories: Vec<usize>,
    /// The padded words of all of them.
    pub words: u64,
}

impl Group {
    fn pages(&self, limits: &Limits) -> usize {
        self.words.div_ceil(limits.page_words(self.words)) as usize
    }
}

/// A layout, and the groups that fill its bindings, in order.
pub(super) struct Plan {
    pub layout: Layout,
    pub groups: Vec<Group>,
}

impl Plan {
    /// Plans the bindings, or returns `None` if the memories cannot all be bound. `words` gives the size of each memory
    /// that needs a binding. Those that must be `alone` are never packed.
    pub fn new(
        context: &Context,
        shader: &Shader,
        words: impl Fn(usize) -> u64,
        alone: impl Fn(usize) -> bool,
        workgroup_size: u32,
    ) -> Option<Self> {
        let (limits, memories) = (&context.limits, shader.module().memories.len());
        let mut groups = Vec::from_iter((0..memories).filter_map(|memory| {
            Some(Group {
                binding: shader.binding(memory)?,
                memories: vec![memory],
                words: padded(words(memory)),
            })
        }));
        let uniforms_in_storage = 4 * Layout::uniform_words(shader.module()) as u64 > limits.uniform_bytes;
        // The status takes one binding.
        let available =
            (limits.storage_bindings as usize).checked_sub(1 + usize::from(uniforms_in_storage))?;
        let needed: usize = groups.iter().map(|group| group.pages(limits)).sum();
        for _ in available..needed {
            merge_smallest(&mut groups, &alone, limits)?;
        }
        // A steady order lets launches with other sizes share the pipeline.
        groups.sort_by_key(|group| group.memories.iter().min().copied());

        let mut layout = Layout {
            workgroup_size,
            uniforms_in_storage,
            min_skips_nan: context.min_skips_nan,
            bindings: Vec::new(),
            placements: vec![None; memories],
        };
        for group in &groups {
            let (first, pages) = (layout.bindings.len(), group.pages(limits));
            let placement = match (group.memories.len(), pages) {
                (1, 1) => Placement::Whole(first),
                (1, _) => {
                    Placement::Paged { first, pages, page_words: limits.page_words(group.words) as u32 }
                }
                _ => Placement::Packed(first),
            };
            layout.bindings.resize(first + pages, group.binding);
            group.memories.iter().for_each(|&memory| layout.placements[memory] = Some(placement));
        }
        Some(Self { layout, groups })
    }
}

/// Packs two groups into one. They are small ones, since a pack is copied together at each launch.
fn merge_smallest(groups: &mut Vec<Group>, alone: impl Fn(usize) -> bool, limits: &Limits) -> Option<()> {
    groups.sort_by_key(|group| group.words);
    let mut pairs = (0..groups.len()).flat_map(|larger| (0..larger).map(move |smaller| (smaller, larger)));
    let (smaller, larger, binding) = pairs.find_map(|(smaller, larger)| {
        let (a, b) = (&groups[smaller], &groups[larger]);
        let may_share = [a, b].iter().all(|group| !alone(group.memories[0]));
        let fits = 4 * (a.words + b.words) <= limits.binding_bytes;
        let binding = a.binding.shared_with(b.binding).filter(|_| may_share && fits)?;
        Some((smaller, larger, binding))
    })?;
    let (other, pack) = (groups.remove(larger), &mut groups[smaller]);
    pack.binding = binding;
    pack.words += other.words;
    pack.memories.extend(other.memories);
    Some(())
}
