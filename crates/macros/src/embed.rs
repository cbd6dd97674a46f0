//! `kernels!`: embeds a module tree's source, and starts its check.

use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use raywarp_compiler::rust::{self, SourceFile, Tree};

use crate::manifest::{self, File, Header};

/// The file's module path below its crate, as far as Cargo's conventions tell. The guess is wrong for a module that has
/// `#[path]`, and the build-time check then cannot follow the paths in it that start with `crate`.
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

/// The path of the module around the macro's call, and the files of its tree.
fn discover() -> Option<(String, Vec<File>)> {
    let call = proc_macro::Span::call_site();
    let (file, line) = (call.local_file()?, call.line());
    let module = module_of(&file);
    let Tree { inline_modules, files } =
        crate::with_own_tokens(|| rust::discover(&file, line, module.is_empty()))?;
    let files = files.into_iter().map(|SourceFile { module, path, .. }| {
        let absolute = std::path::absolute(&path).unwrap_or_else(|_| PathBuf::from(&path));
        File { module, path, absolute_path: absolute.to_string_lossy().into_owned() }
    });
    let crate_name = std::env::var("CARGO_CRATE_NAME").unwrap_or_else(|_| "crate".to_owned());
    Some(([vec![crate_name], module, inline_modules].concat().join("::"), files.collect()))
}

pub fn expand(uses: &[syn::Path]) -> TokenStream {
    let krate = crate::kernel_crate();
    let names = Vec::from_iter(uses.iter().map(|path| path.to_token_stream().to_string().replace(' ', "")));
    // An editor expands macros with no file, and rustc reports a file that does not parse.
    let (module, files) = discover().unwrap_or_default();
    let header = Header { module, files, uses: names.clone() };
    let files = header.files.iter().map(|File { module, path, absolute_path }| {
        quote!(#krate::host::SourceFile { module: #module, path: #path, text: include_str!(#absolute_path) })
    });
    let check = manifest::gather(&header, uses, &quote!(#krate::generated::check_kernels));
    quote! {
        /// The kernel code of this module and its submodules.
        pub static KERNELS: #krate::host::Kernels = #krate::host::Kernels {
            module: module_path!(),
            files: &[#(#files),*],
            uses: &[#((#names, &#uses::KERNELS)),*],
        };
        #check
    }
}
