//! The macros that `raywarp-kernel` re-exports.

mod check;
mod derive;
mod embed;
mod entry;
mod guard;
mod manifest;

use proc_macro::TokenStream;
use proc_macro_crate::{FoundCrate, crate_name};
use quote::{format_ident, quote};
use syn::parse_macro_input;

/// Makes the enclosing module, with all its submodules, available as kernel code.
///
/// It defines `KERNELS`, which must be in scope at each `#[kernel]` function. Host code may stand in the
/// same modules, since only what a kernel reaches has to keep to the subset. To call the kernel code of
/// other crates, list the modules that hold their own `kernels!`: `kernels!(other_crate::kernels);`.
///
/// With `kernels!(; unchecked_reads)`, a GPU and SIMD lanes do not check this code's indices into tables and read-only buffers.
/// An index out of range then reads zeros or another element, and fails only in rustc's code.
#[proc_macro]
pub fn kernels(input: TokenStream) -> TokenStream {
    embed::expand(&parse_macro_input!(input as raywarp_compiler::rust::Options).uses).into()
}

/// The last step of [`kernels!`], which checks the kernels once the source of all that they call is known.
#[doc(hidden)]
#[proc_macro]
pub fn check_kernels(input: TokenStream) -> TokenStream {
    finish(check::expand(input.into()))
}

/// Marks an entry point, and defines `name::call(..)`, which takes every parameter after the first.
///
/// | Parameter | The host passes | Meaning |
/// |---|---|---|
/// | first, `u32` | | The thread's index |
/// | `T`, `&T` | the same | One `Bindings` value for all threads |
/// | `&[T]` | `&Buffer<T>` | A read-only array |
/// | `&mut T` | `&mut Buffer<T>` | The element at the thread's index |
/// | `&[SyncCell<T>]` | `&mut Buffer<T>` | Cells that any thread reads and writes |
/// | `&[AtomicU32]` and its kin | `&mut Buffer<u32>` | Atomic cells |
/// | `&StorageTexture` | `&mut Texture` | A texture that any thread writes |
/// | `&Workgroup<N>` | | The thread's workgroup |
///
/// The function may be generic over constants and `Linkable` types. With `#[kernel(strict_floats)]`, every device rounds
/// its `f32` arithmetic as rustc's code does.
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, item: TokenStream) -> TokenStream {
    syn::custom_keyword!(strict_floats);
    let is_strict = parse_macro_input!(options as Option<strict_floats>).is_some();
    let mut function = parse_macro_input!(item as syn::ItemFn);
    let glue = guard::poll_in_loops(&mut function).and_then(|()| entry::expand(&function, is_strict));
    let glue = glue.unwrap_or_else(syn::Error::into_compile_error);
    quote!(#function #glue).into()
}

/// Marks a function that is recursive, or whose loops may run for a long time.
///
/// On the CPU it then checks the depth of the stack, so that an overflow is an error and not a crash, and it stops
/// when its launch is cancelled. On a GPU every function does both, and the attribute costs nothing.
#[proc_macro_attribute]
pub fn unbounded(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as syn::parse::Nothing);
    let mut function = parse_macro_input!(item as syn::ItemFn);
    let error = guard::poll_in_loops(&mut function).err().map(syn::Error::into_compile_error);
    guard::limit_depth(&mut function);
    quote!(#function #error).into()
}

/// Lets a struct or enum of `Data` be a buffer element or a kernel parameter.
#[proc_macro_derive(Data)]
pub fn derive_data(input: TokenStream) -> TokenStream {
    finish(derive::data(&parse_macro_input!(input)))
}

/// Lets a struct of tables, specialisation constants, `Data` and other such structs be a kernel parameter.
#[proc_macro_derive(Bindings)]
pub fn derive_bindings(input: TokenStream) -> TokenStream {
    finish(derive::bindings(&parse_macro_input!(input)))
}

/// Lets a type of kernel code stand behind a `Dyn` or in a `DynList`. `KERNELS` must be in scope.
#[proc_macro_derive(Linkable)]
pub fn derive_linkable(input: TokenStream) -> TokenStream {
    derive::linkable(parse_macro_input!(input)).into()
}

/// Runs `work` with `syn` on its own tokens in place of rustc's, since only those know the lines of a text.
fn with_own_tokens<T>(work: impl FnOnce() -> T) -> T {
    proc_macro2::fallback::force();
    let outcome = work();
    proc_macro2::fallback::unforce();
    outcome
}

fn finish(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// The path of `raywarp-kernel`, for a crate that depends on it or on `raywarp`.
fn kernel_crate() -> proc_macro2::TokenStream {
    let name = |found, own: &str| match found {
        FoundCrate::Itself => format_ident!("{own}"),
        FoundCrate::Name(name) => format_ident!("{name}"),
    };
    match (crate_name("raywarp-kernel"), crate_name("raywarp")) {
        (Ok(found), _) => {
            let name = name(found, "raywarp_kernel");
            quote!(::#name)
        }
        (_, Ok(found)) => {
            let name = name(found, "raywarp");
            quote!(::#name::kernel)
        }
        _ => quote!(::raywarp_kernel),
    }
}
