//! The source of kernel code, and the names of the items in it.

use std::fmt::{self, Display, Formatter};
use std::hash::{Hash, Hasher};

/// The kernel code of one module tree, as [`kernels!`](crate::kernels) embeds it. Each is a `static`, and is compared by
/// its address.
#[derive(Debug)]
pub struct Kernels {
    /// The `module_path!()` of the tree's root.
    pub module: &'static str,
    /// The files of the tree, starting with the one that holds its root.
    pub files: &'static [SourceFile],
    /// The trees that this one calls, each with the path by which its source names it.
    pub uses: &'static [(&'static str, &'static Kernels)],
}

impl PartialEq for Kernels {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Kernels {}

impl Hash for Kernels {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher);
    }
}

/// One file of kernel code.
#[derive(Debug)]
pub struct SourceFile {
    /// The file's module below the tree's root, such as `shapes::sphere`; empty for the root.
    pub module: &'static str,
    /// The path that messages show.
    pub path: &'static str,
    /// The file's text.
    pub text: &'static str,
}

/// Names a `#[kernel]` function or a [`Linkable`](crate::Linkable) type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemPath {
    /// The code that holds the item.
    pub kernels: &'static Kernels,
    /// The `module_path!()` of the item.
    pub module: &'static str,
    /// The item's name.
    pub name: &'static str,
}

/// The type behind a [`Dyn`](crate::Dyn), or one of its generic arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ConcreteType {
    /// A struct or enum, with its generic arguments.
    Named(ItemPath, Vec<ConcreteType>),
    /// A type of the language or of `glam`, with its generic arguments. An array is named `[]`, and a tuple `()`.
    Builtin(&'static str, Vec<ConcreteType>),
    /// The value of a const generic.
    Number(u64),
}

impl Display for ConcreteType {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let arguments = match self {
            Self::Number(number) => return number.fmt(formatter),
            Self::Named(ItemPath { module, name, .. }, arguments) => {
                write!(formatter, "{module}::{name}").map(|()| arguments)
            }
            Self::Builtin(name, arguments) => formatter.write_str(name).map(|()| arguments),
        };
        let arguments = Vec::from_iter(arguments?.iter().map(Self::to_string));
        if arguments.is_empty() { Ok(()) } else { write!(formatter, "<{}>", arguments.join(", ")) }
    }
}
