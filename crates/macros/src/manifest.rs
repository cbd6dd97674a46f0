//! How the source of one module tree reaches the build-time check of the trees that call it.
//!
//! A procedural macro cannot read another crate's `static`, but it can expand to a call of that crate's macro. So each
//! tree defines a macro, which is named `KERNELS` like its `static`. That macro appends the tree's *manifest* to its
//! arguments, and passes them on to the macro that the first argument names.
//!
//! A manifest is a [`Header`], followed by the manifest of each tree that the header uses.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicUsize, Ordering};

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use raywarp_compiler::rust::{Library, SourceFile};
use syn::parse::{Parse, ParseStream};

/// Where the files of one module tree are.
pub struct Header {
    /// The path of the tree's root, starting with its crate's name.
    pub module: String,
    pub files: Vec<File>,
    /// The paths by which the tree names those that it calls.
    pub uses: Vec<String>,
}

pub struct File {
    /// The file's module below the tree's root.
    pub module: String,
    /// The path that messages show.
    pub path: String,
    pub absolute_path: String,
}

impl ToTokens for Header {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { module, files, uses } = self;
        let files = files.iter().flat_map(|file| [&file.module, &file.path, &file.absolute_path]);
        tokens.extend(quote!(#module [#(#files)*] [#(#uses)*]));
    }
}

impl Parse for Header {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let string = |input: ParseStream| input.parse().map(|literal: syn::LitStr| literal.value());
        let list = || {
            let strings;
            syn::bracketed!(strings in input);
            std::iter::from_fn(|| (!strings.is_empty()).then(|| string(&strings)))
                .collect::<syn::Result<Vec<_>>>()
        };
        let (module, files, uses) = (string(input)?, list()?, list()?);
        let files = files.as_chunks().0.iter().cloned();
        let files = files.map(|[module, path, absolute_path]| File { module, path, absolute_path });
        Ok(Self { module, files: files.collect(), uses })
    }
}

/// Reads the files that a manifest lists. A tree with no files, or with one that is gone, gives `None`.
pub fn read(manifest: ParseStream) -> syn::Result<Option<Library>> {
    let Header { module, files, uses } = manifest.parse()?;
    let uses = uses.into_iter().map(|path| Ok((path, read(manifest)?))).collect::<syn::Result<_>>()?;
    let files = files.into_iter().map(|File { module, path, absolute_path }| {
        Some(SourceFile { module, path, text: std::fs::read_to_string(absolute_path).ok()? })
    });
    let files = files.collect::<Option<Vec<_>>>().filter(|files| !files.is_empty());
    Ok(files.map(|files| Library { module, files, uses }))
}

/// Calls the macro `last` with the manifest of the tree that has this `header`, and calls the modules `uses`.
pub fn gather(header: &Header, uses: &[syn::Path], last: &TokenStream) -> TokenStream {
    let mut steps = uses.iter().map(|path| quote!(#path::KERNELS)).chain([last.clone()]);
    let first = steps.next();
    quote!(#first! { #([#steps])* #header })
}

/// Defines the macro `KERNELS`, which hands `manifest` to other trees.
pub fn export(manifest: &TokenStream) -> TokenStream {
    // All the exported macros of a crate share one namespace, even those of a file that is included twice.
    static EXPORTED: AtomicUsize = AtomicUsize::new(0);
    let mut hasher = DefaultHasher::new();
    (manifest.to_string(), EXPORTED.fetch_add(1, Ordering::Relaxed)).hash(&mut hasher);
    let name = format_ident!("__kernels_{:x}", hasher.finish());
    quote! {
        #[doc(hidden)]
        #[macro_export]
        macro_rules! #name {
            ([$($next:tt)*] $($arguments:tt)*) => { $($next)*! { $($arguments)* #manifest } };
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        pub use #name as KERNELS;
    }
}
