//! What a stack machine asks of its stack.

use crate::ir::{Builder, Label, Reg, Value};

/// Each method appends the code for one operation. A *tagged* frame ends in a word that says where its call returns to.
pub(super) trait Stack {
    /// Saves a frame. If the stack cannot hold it, a check fails, and the code may break to `abandon`.
    fn push(&self, code: &mut Builder, saved: &[Reg], tag: Option<u32>, abandon: Label);

    /// Restores the frame on top, and removes it.
    fn pop(&self, code: &mut Builder, saved: &[Reg], is_tagged: bool);

    /// The tag of the frame on top.
    fn tag(&self, code: &mut Builder) -> Value;

    fn break_if_empty(&self, code: &mut Builder, label: Label);

    /// Breaks if the stack needs [rebalancing](Self::rebalance) before the next step.
    fn break_if_unbalanced(&self, _: &mut Builder, _: Label) {}

    /// Makes the stack ready to pop a frame, and to push one.
    fn rebalance(&self, _: &mut Builder) {}
}
