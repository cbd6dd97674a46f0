//! Writes a kernel's functions into a naga module that someone else has made.

use naga::{Expression, Handle};

use super::globals::Globals;
use super::{Body, Layout, Shader, function};

/// The owner of a module into which a kernel is written.
pub trait Host {
    /// Appends a [foreign operation](crate::ir::Stmt::Foreign) to `body`, and returns its results.
    fn foreign(
        &mut self,
        module: &mut naga::Module,
        body: &mut Body,
        operation: u32,
        operands: &[Handle<Expression>],
    ) -> Vec<Handle<Expression>>;

    /// Appends what the entry does in place of returning. `failed` says whether a check has failed, if any can.
    fn leave(&mut self, module: &mut naga::Module, body: &mut Body, failed: Option<Handle<Expression>>);
}

impl Shader {
    /// Appends the functions and private memories to `module`. The entry is returned instead, with no signature,
    /// for the host to put where it likes. Its thread index is 0.
    ///
    /// # Panics
    /// If the kernel reads uniforms or has memories that need a binding.
    pub fn embed(&self, module: &mut naga::Module, host: &mut dyn Host) -> naga::Function {
        let layout = Layout {
            workgroup_size: 1,
            uniforms_in_storage: false,
            // Shading languages promise no more than the bare instruction.
            min_skips_nan: true,
            bindings: Vec::new(),
            placements: vec![None; self.module.memories.len()],
        };
        let mut globals = Globals::within(std::mem::take(module), self, &layout);
        globals.host = Some(host);
        globals.write_functions(self.module.entry.index());
        let entry = function::write_embedded(&mut globals, &self.module.functions[self.module.entry.index()]);
        *module = globals.out;
        entry
    }
}
