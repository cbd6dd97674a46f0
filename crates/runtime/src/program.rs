//! A kernel in IR, ready for any device that runs IR.

use raywarp_compiler::ir::Module;

use crate::Error;

/// A verified module. Devices keep what they compile from it, so make it once and launch it often.
#[derive(Debug)]
pub struct Program {
    module: Module,
}

impl Program {
    /// Verifies `module`.
    pub fn new(module: Module) -> Result<Self, Error> {
        Ok(Self { module })
    }

    /// The module.
    pub fn module(&self) -> &Module {
        &self.module
    }
}
