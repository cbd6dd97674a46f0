//! `kernels!`: embeds a module tree's source.

use proc_macro2::TokenStream;
use quote::quote;

pub fn expand(_uses: &[syn::Path]) -> syn::Result<TokenStream> {
    let krate = crate::kernel_crate();
    Ok(quote! {
        /// The kernel code of this module and its submodules.
        pub static KERNELS: #krate::host::Kernels = #krate::host::Kernels { module: module_path!(), files: &[], uses: &[] };
    })
}
