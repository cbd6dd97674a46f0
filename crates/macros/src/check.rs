//! The build-time check of a module tree's kernels against the subset.

use proc_macro2::TokenStream;
use quote::quote;
use raywarp_compiler::rust;
use syn::parse::Parser;

use crate::manifest;

/// Checks the tree that `manifest` describes, and exports the manifest.
pub fn expand(manifest: TokenStream) -> syn::Result<TokenStream> {
    let library = manifest::read.parse2(manifest.clone())?;
    let error = library.and_then(|library| crate::with_own_tokens(|| rust::check(&library).err()));
    let (export, error) = (manifest::export(&manifest), error.map(|error| late_error(&error.to_string())));
    Ok(quote!(#export #error))
}

/// An error that rustc reports only once the crate has passed its own checks, so that on ill-typed code its
/// message is the one shown.
fn late_error(message: &str) -> TokenStream {
    quote! {
        const _: () = {
            fn outside_the_kernel_subset<T>() {
                const { panic!("{}", #message) }
            }
            #[used]
            static REPORT: fn() = outside_the_kernel_subset::<()>;
        };
    }
}
