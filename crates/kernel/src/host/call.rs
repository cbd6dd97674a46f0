//! A kernel together with its arguments, ready for any device.

use std::ops::Range;

use super::{ConcreteType, ItemPath, Storage, StorageMut, TransferError};
use crate::{Bindings, GangFunctions};

/// A buffer argument, by how the kernel uses it.
pub enum Argument<'a> {
    /// `&[T]` or a `Table`.
    Read(&'a dyn Storage),
    /// `&mut T`: thread `i` has element `i` to itself.
    Own(&'a mut dyn StorageMut),
    /// A slice of cells, or a `StorageTexture`.
    Cells(&'a mut dyn StorageMut),
}

impl Argument<'_> {
    /// The buffer, whatever its use.
    pub fn storage(&self) -> &dyn Storage {
        match self {
            Self::Read(storage) => *storage,
            Self::Own(storage) | Self::Cells(storage) => &**storage,
        }
    }
}

/// A kernel's arguments, flattened in parameter and field order.
#[derive(Default)]
pub struct Arguments<'a> {
    /// The words of every `Data` value, and the length of every buffer in its place among them.
    pub uniforms: Vec<u32>,
    /// The words of every `Spec`, and the length of every `DynList` in its place among them.
    pub constants: Vec<u32>,
    /// The kernel's generic arguments, and then the type behind every `Dyn` and of every item of a `DynList`.
    pub types: Vec<ConcreteType>,
    /// Every table and buffer.
    pub buffers: Vec<Argument<'a>>,
    /// Every `Native`. Its position here is one of the constants.
    pub natives: Vec<&'a dyn GangFunctions>,
    /// Whether the kernel is marked `strict_floats`.
    pub has_strict_floats: bool,
}

impl<'a> Arguments<'a> {
    /// Appends a parameter that is passed by value. Being `Copy`, it holds no table.
    pub fn value<T: Bindings + Copy>(&mut self, value: T) {
        let mut parts = Arguments::default();
        value.bind(&mut parts);
        self.uniforms.append(&mut parts.uniforms);
        self.constants.append(&mut parts.constants);
    }

    /// Appends a buffer. A runtime refuses one whose length does not fit a word.
    pub fn buffer(&mut self, buffer: Argument<'a>) {
        self.uniforms.push(buffer.storage().values() as u32);
        self.buffers.push(buffer);
    }
}

/// Runs some threads of a kernel natively.
pub type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Makes the job for a range of threads. The ranges must follow each other from thread 0, be whole
/// [workgroups](Call::workgroup_size), and stay below [`Call::thread_limit`].
pub type Dealer<'a> = Box<dyn FnMut(Range<u32>) -> Job<'a> + Send + 'a>;

/// Which form of a call a runtime wants.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    /// The function that rustc compiled.
    Native,
    /// The arguments for the compiled IR.
    Compiled,
}

/// A call in the form that [`Target`] asked for.
pub enum Prepared<'a> {
    /// The jobs of a native launch.
    Native(Dealer<'a>),
    /// The arguments of a compiled launch.
    Compiled(Arguments<'a>),
}

/// A kernel with its arguments, as `name::call(..)` returns it. Launch it on a device.
#[must_use = "a call does nothing until a device launches it"]
pub struct Call<'a> {
    /// The kernel.
    pub entry: ItemPath,
    /// The length of the shortest `&mut` buffer, which is the most threads that can run.
    pub thread_limit: usize,
    /// The `N` of its `Workgroup<N>`, or 1 if it takes none.
    pub workgroup_size: u32,
    /// Turns the arguments into the form that a device needs.
    pub prepare: Box<dyn FnOnce(Target) -> Result<Prepared<'a>, TransferError> + Send + 'a>,
}
