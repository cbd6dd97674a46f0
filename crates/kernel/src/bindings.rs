//! Kernel parameters that every thread shares.

use crate::host::{Argument, Arguments};
use crate::{Data, Table};

/// What a kernel can take by value or by `&`: [`Data`], [`Spec`], [`Table`], [`Dyn`](crate::Dyn),
/// [`DynList`](crate::DynList), and structs of these with `#[derive(Bindings)]`.
pub trait Bindings: Sync {
    /// Appends this value's parts, in field order.
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>);
}

/// A specialisation constant. Its value is compiled into the shader, so code that it turns off costs
/// nothing, and each new value compiles a new pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spec<T>(pub T);

fn append<T: Data>(value: &T, words: &mut Vec<u32>) {
    let start = words.len();
    words.resize(start + T::WORDS, 0);
    value.encode(&mut words[start..]);
}

impl<T: Data> Bindings for T {
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
        append(self, &mut arguments.uniforms);
    }
}

impl<T: Data> Bindings for Spec<T> {
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
        append(&self.0, &mut arguments.constants);
    }
}

impl<T: Data> Bindings for Table<T> {
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.buffer(Argument::Read(self));
    }
}
