//! `kernels!`: embeds a module tree's source, and checks it against the subset.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use raywarp_compiler::rust::{self, Library, Tree};

/// The file's module path below its crate, as far as Cargo's conventions tell. A wrong guess only leaves the
/// check to the first launch.
fn module_of(file: &Path) -> Vec<String> {
    let file = file.with_extension("");
    let names = Vec::from_iter(file.iter().map(|name| name.to_string_lossy().into_owned()));
    let top =
        names.iter().rposition(|name| ["src", "tests", "examples", "benches", "bin"].contains(&&**name));
    let Some(top) = top else { return Vec::new() };
    let target_names = usize::from(names[top] != "src");
    let below = names.iter().skip(top + 1 + target_names);
    below.filter(|name| !["mod", "lib", "main"].contains(&name.as_str())).cloned().collect()
}

/// Reads and checks the tree around the macro's call. `syn` knows the lines of a text only when it uses its
/// own tokens in place of the compiler's.
fn read_and_check(uses: &[String]) -> Option<(Library, Option<String>)> {
    let call = proc_macro::Span::call_site();
    let (file, line) = (call.local_file()?, call.line());
    let module = module_of(&file);
    proc_macro2::fallback::force();
    let checked = rust::discover(&file, line, module.is_empty()).map(|Tree { inline_modules, files }| {
        let module = [vec!["crate".to_owned()], module, inline_modules].concat().join("::");
        let library = Library { module, files, uses: uses.iter().map(|path| (path.clone(), None)).collect() };
        let error = rust::check(&library).err();
        (library, error.map(|error| error.to_string()))
    });
    proc_macro2::fallback::unforce();
    checked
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

pub fn expand(uses: &[syn::Path]) -> syn::Result<TokenStream> {
    let names = Vec::from_iter(uses.iter().map(|path| path.to_token_stream().to_string().replace(' ', "")));
    // An editor expands macros with no file, and rustc reports a file that does not parse.
    let (files, error) =
        read_and_check(&names).map_or((Vec::new(), None), |(library, error)| (library.files, error));
    let krate = crate::kernel_crate();
    let files = files.iter().map(|rust::SourceFile { module, path, .. }| {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| PathBuf::from(path));
        let absolute = absolute.to_string_lossy();
        quote!(#krate::host::SourceFile { module: #module, path: #path, text: include_str!(#absolute) })
    });
    let error = error.as_deref().map(late_error);
    Ok(quote! {
        /// The kernel code of this module and its submodules.
        pub static KERNELS: #krate::host::Kernels = #krate::host::Kernels {
            module: module_path!(),
            files: &[#(#files),*],
            uses: &[#((#names, &#uses::KERNELS)),*],
        };
        #error
    })
}
