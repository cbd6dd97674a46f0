//! Trait objects whose concrete types are compiled into a kernel.

use std::fmt::{self, Debug, Formatter};
use std::sync::Arc;

use glam::{
    DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, Mat2, Mat3, Mat4, Quat, UVec2, UVec3, UVec4, Vec2, Vec3, Vec3A,
    Vec4,
};
use half::f16;

use crate::host::{Arguments, ConcreteType};
use crate::{Bindings, Data};

/// A type that can stand behind a [`Dyn`], in a [`DynList`], or as a generic argument of a kernel. For the first two, make it a supertrait of the trait that kernels call.
///
/// Implement it with `#[derive(Linkable)]`, beside a derive of [`Bindings`] or [`Data`](crate::Data). The type must be
/// part of the code of a [`kernels!`](crate::kernels), whose `KERNELS` must be in scope. Its type parameters must be
/// `Linkable` too.
pub trait Linkable: Bindings + Send + Sync {
    /// Says where the type's source is.
    #[doc(hidden)]
    fn concrete_type() -> ConcreteType
    where
        Self: Sized;

    /// Says where the source of this value's type is.
    #[doc(hidden)]
    fn concrete_type_of_value(&self) -> ConcreteType;
}

macro_rules! builtin {
    ($([$($generics:tt)*] $ty:ty = $name:expr, $arguments:expr;)*) => {$(
        impl<$($generics)*> Linkable for $ty {
            fn concrete_type() -> ConcreteType {
                ConcreteType::Builtin($name, $arguments.into())
            }

            fn concrete_type_of_value(&self) -> ConcreteType {
                Self::concrete_type()
            }
        }
    )*};
    ($($name:ident)*) => { builtin! { $([] $name = stringify!($name), [];)* } };
}

builtin!(bool u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64 DVec2 DVec3 DVec4 Vec3A Vec2 Vec3 Vec4 UVec2 UVec3 UVec4 IVec2 IVec3 IVec4 Mat2 Mat3 Mat4 Quat);
builtin! {
    [T: Linkable + Data, const N: usize] [T; N] = "[]", [T::concrete_type(), ConcreteType::Number(N as u64)];
    [T: Linkable + Data] Option<T> = "Option", [T::concrete_type()];
    [A: Linkable + Data, B: Linkable + Data] (A, B) = "()", [A::concrete_type(), B::concrete_type()];
    [A: Linkable + Data, B: Linkable + Data, C: Linkable + Data] (A, B, C) = "()", [A::concrete_type(), B::concrete_type(), C::concrete_type()];
}

/// A trait object that kernels can call, such as `Dyn<dyn Shade>` where `trait Shade: Linkable`.
///
/// It lets another crate plug a type of its own into a library's kernels. Where rustc compiled the kernel, a call is
/// virtual. In a shader the concrete type is compiled in, like the value of a [`Spec`](crate::Spec): calls are static,
/// and each new type compiles a new pipeline.
pub struct Dyn<T: ?Sized>(Arc<T>);

impl<T: ?Sized> Dyn<T> {
    /// Wraps an object. `Dyn::new(Arc::new(value))` coerces the value to the trait object that is wanted.
    pub fn new(object: Arc<T>) -> Self {
        Self(object)
    }

    /// The object.
    #[inline]
    pub fn get(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> Clone for Dyn<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Linkable + ?Sized> Debug for Dyn<T> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        write!(formatter, "Dyn({})", self.0.concrete_type_of_value())
    }
}

impl<T: Linkable + ?Sized> Bindings for Dyn<T> {
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.types.push(self.0.concrete_type_of_value());
        T::bind(&self.0, arguments);
    }
}

/// Any number of trait objects, of any mix of types, among which a kernel chooses by an index.
///
/// A shader holds the code of each item once for each call of [`Self::with`], and nothing at all for an empty list.
pub struct DynList<T: ?Sized>(Vec<Dyn<T>>);

impl<T: ?Sized> DynList<T> {
    /// Appends an item. Its index is the length before the call.
    pub fn push(&mut self, item: Arc<T>) {
        self.0.push(Dyn(item));
    }

    /// The number of items, which is a constant in a shader.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no items, which is a constant in a shader.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Calls `visit` with the item at `index`, or returns `None` if there is no such item.
    #[inline]
    pub fn with<R>(&self, index: usize, visit: impl FnOnce(&T) -> R) -> Option<R> {
        self.0.get(index).map(|item| visit(item.get()))
    }
}

impl<T: ?Sized> Default for DynList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: ?Sized> Clone for DynList<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> FromIterator<Arc<T>> for DynList<T> {
    fn from_iter<I: IntoIterator<Item = Arc<T>>>(items: I) -> Self {
        Self(items.into_iter().map(Dyn).collect())
    }
}

impl<T: Linkable + ?Sized> Debug for DynList<T> {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<T: Linkable + ?Sized> Bindings for DynList<T> {
    fn bind<'a>(&'a self, arguments: &mut Arguments<'a>) {
        arguments.constants.push(self.0.len() as u32);
        self.0.iter().for_each(|item| item.bind(arguments));
    }
}
