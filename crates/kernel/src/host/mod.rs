//! The contract between kernels and a runtime.
//!
//! Of all this, a kernel's author meets only [`Call`], which `name::call(..)` returns, and [`TransferError`].

mod call;
pub(crate) mod guard;
mod source;
mod storage;

pub use call::{Argument, Arguments, Call, Dealer, Job, Prepared, Target};
pub use guard::{Stop, Watch};
pub use source::{ConcreteType, ItemPath, Kernels, SourceFile};
pub use storage::{Mirror, Mirrors, Storage, StorageMut, TransferError};

pub use crate::texture::{Texels, TextureLayout};
