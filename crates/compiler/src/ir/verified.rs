//! A type for the modules that have passed the verifier.

use std::ops::Deref;

use super::{Module, VerifyError};

/// A module that has passed [`Module::verify`], and that cannot be changed. Code whose soundness depends on the rules of
/// the IR takes one of these, and so need not verify it again.
#[derive(Clone, Debug)]
pub struct VerifiedModule(Module);

impl Module {
    /// [Verifies](Self::verify) the module, and records that in its type.
    pub fn verified(self) -> Result<VerifiedModule, VerifyError> {
        self.verify().map(|()| VerifiedModule(self))
    }
}

impl Deref for VerifiedModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}
