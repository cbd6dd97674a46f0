//! Gathers kernel code into one [`Program`]: the prelude, a library and the libraries that it uses.

use std::collections::HashMap;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Token;
use syn::parse::{Parse, ParseStream};

use super::ast::Span;
use super::error::{Error, Result};
use super::parse::{Parser, ends_with, name, span_in};
use super::program::{Def, File, Module, ModuleId, Namespace, PRELUDE, Program};
use super::{Library, prelude};
use crate::limits::{MAX_SOURCE_BYTES, Nesting};

/// Refuses a file that is too long or too deeply nested to parse. Other mistakes are left to the parser.
/// Gives the tokens, if they could be read.
pub fn check_limits(text: &str) -> syn::Result<Option<TokenStream>> {
    fn check(tokens: TokenStream, nesting: &mut Nesting) -> syn::Result<()> {
        for token in tokens {
            let (span, mut inner, mut close) = (token.span(), TokenStream::new(), None);
            let text = match token {
                TokenTree::Group(group) => {
                    (inner, close) =
                        (group.stream(), Some(if group.delimiter() == Delimiter::Brace { "}" } else { ")" }));
                    "(".to_owned()
                }
                other => other.to_string(),
            };
            if !nesting.admits(&text) {
                return Err(syn::Error::new(span, Nesting::MESSAGE));
            }
            if let Some(close) = close {
                check(inner, nesting)?;
                nesting.admits(close);
            }
        }
        Ok(())
    }

    if text.len() > MAX_SOURCE_BYTES {
        let message = format!("a file of kernel code may have {} MiB at most", MAX_SOURCE_BYTES >> 20);
        return Err(syn::Error::new(proc_macro2::Span::call_site(), message));
    }
    let Ok(tokens) = text.parse::<TokenStream>() else { return Ok(None) };
    check(tokens.clone(), &mut Nesting::default()).map(|()| Some(tokens))
}

/// What a call of `kernels!` says.
#[derive(Default)]
pub struct Options {
    /// The module trees that its own calls.
    pub uses: Vec<syn::Path>,
    /// Whether its tree's indices into read-only buffers go unchecked.
    pub has_unchecked_reads: bool,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        syn::custom_keyword!(unchecked_reads);
        let (mut options, is_at_end) = (Self::default(), || input.is_empty() || input.peek(Token![;]));
        while !is_at_end() {
            options.uses.push(input.parse()?);
            if !is_at_end() {
                input.parse::<Token![,]>()?;
            }
        }
        if input.parse::<Option<Token![;]>>()?.is_some() {
            options.has_unchecked_reads = input.parse::<unchecked_reads>().map(|_| true)?;
        }
        Ok(options)
    }
}

impl Options {
    /// Those of the `kernels!` among `items`. rustc reports a call that does not parse.
    fn among(items: &[syn::Item]) -> Self {
        let parsed = |item: &syn::Item| match item {
            syn::Item::Macro(call) if ends_with(&call.mac.path, "kernels") => call.mac.parse_body().ok(),
            _ => None,
        };
        items.iter().find_map(parsed).unwrap_or_default()
    }
}

/// The way through inline modules to each `kernels!` among `items`, with the line of the call.
pub fn marked_modules(items: &[syn::Item]) -> Vec<(Vec<&syn::ItemMod>, usize)> {
    let mut found = Vec::new();
    for item in items {
        match item {
            syn::Item::Macro(call) if ends_with(&call.mac.path, "kernels") => {
                found.push((Vec::new(), call.mac.bang_token.span.start().line));
            }
            syn::Item::Mod(module @ syn::ItemMod { content: Some((_, items)), .. }) => {
                found.extend(
                    marked_modules(items)
                        .into_iter()
                        .map(|(way, line)| ([&[module], &way[..]].concat(), line)),
                );
            }
            _ => {}
        }
    }
    found
}

/// The items of the last module on the `way` from a file.
pub fn items_at<'a>(file: &'a syn::File, way: &[&'a syn::ItemMod]) -> &'a [syn::Item] {
    way.last().and_then(|module| module.content.as_ref()).map_or(&file.items, |(_, items)| items)
}

fn segments(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.split(':').filter(|segment| !segment.is_empty())
}

/// What tells one library from another: its module path and its first file. The path alone does not, since a package's
/// library and its program have the same crate name.
fn identity(library: &Library) -> (String, String) {
    (library.module.clone(), library.files.first().map(|file| file.path.clone()).unwrap_or_default())
}

#[derive(Default)]
pub struct Loader {
    pub program: Program,
    /// The root module and the first file of each library that has been loaded, by its [`identity`].
    roots: HashMap<(String, String), (ModuleId, u32)>,
}

impl Loader {
    /// Loads the prelude and `library`, and returns the library's root module.
    pub fn load(&mut self, library: &Library) -> Result<ModuleId> {
        prelude::declare(&mut self.program)?;
        self.link(library)
    }

    /// Adds `library` and those that it uses, unless they are loaded already, and returns its root module.
    pub fn link(&mut self, library: &Library) -> Result<ModuleId> {
        let root = self.library(library)?;
        self.program.implement_trait_objects();
        Ok(root)
    }

    /// What a loaded library defines as `name`, in the module with the full path `module`.
    pub fn find(&self, library: &Library, module: &str, namespace: Namespace, name: &str) -> Option<Def> {
        let defined = |module, namespace, name: &str| {
            self.program.defined(module, namespace, name.trim_start_matches("r#"))
        };
        let submodule = |parent, name| match defined(parent, Namespace::Types, name)? {
            Def::Module(id) => Some(id),
            _ => None,
        };
        let (below, (root, _)) = (module.strip_prefix(&library.module)?, self.roots[&identity(library)]);
        defined(segments(below).try_fold(root, submodule)?, namespace, name)
    }

    /// The first line of a loaded library.
    pub fn start_of(&self, library: &Library) -> Span {
        Span { file: self.roots[&identity(library)].1, line: 1, ..Span::default() }
    }

    fn parse(&mut self, path: &str, text: String) -> Result<(u32, syn::File)> {
        let file = self.program.files.len() as u32;
        let tokens = check_limits(&text);
        // Only `parse_file` knows a first line of `#!`, but it has to read the tokens again.
        let parse = |tokens: Option<_>| tokens.and_then(|tokens| syn::parse2(tokens).ok());
        let syntax = tokens.and_then(|tokens| parse(tokens).map_or_else(|| syn::parse_file(&text), Ok));
        self.program.files.push(File {
            path: path.to_owned(),
            text,
            is_prelude: false,
            has_unchecked_reads: false,
        });
        Ok((file, syntax.map_err(|error| Error::new(span_in(file, error.span()), error.to_string()))?))
    }

    /// The module at `path` below `parent`. Those on the way are made if they are not there.
    fn descend<'a>(&mut self, parent: ModuleId, path: impl Iterator<Item = &'a str>) -> ModuleId {
        path.fold(parent, |parent, name| self.program.submodule(parent, name))
    }

    fn library(&mut self, library: &Library) -> Result<ModuleId> {
        if let Some(&(root, _)) = self.roots.get(&identity(library)) {
            return Ok(root);
        }
        let externs = self.program.add_module(Module::default());
        let crate_root = self.program.add_module(Module { externs: Some(externs), ..Module::default() });
        let root = self.descend(crate_root, segments(&library.module).skip(1));
        self.roots.insert(identity(library), (root, self.program.files.len() as u32));
        let mut options = Options::default();
        for source in &library.files {
            let (file, syntax) = self.parse(&source.path, source.text.clone())?;
            let mut items = &syntax.items[..];
            if source.module.is_empty() {
                let ends_module_path = |way: &[&syn::ItemMod]| {
                    way.iter()
                        .rev()
                        .zip(segments(&library.module).rev())
                        .all(|(module, last)| *name(&module.ident) == *last)
                };
                let ways =
                    marked_modules(items).into_iter().map(|(way, _)| way).filter(|way| ends_module_path(way));
                let unmarked = || {
                    Error::new(
                        Span { file, line: 1, ..Span::default() },
                        "this file has no `kernels!()` at the level of a module",
                    )
                };
                let way = ways.max_by_key(Vec::len).ok_or_else(unmarked)?;
                let around = Vec::from_iter(self.program.ancestors(root).skip(1));
                for (depth, module) in (0..way.len()).rev().zip(around) {
                    Parser { program: &mut self.program, file, module }
                        .surroundings(items_at(&syntax, &way[..depth]));
                }
                items = items_at(&syntax, &way);
                options = Options::among(items);
            }
            self.program.files[file as usize].has_unchecked_reads = options.has_unchecked_reads;
            let module = self.descend(root, segments(&source.module));
            Parser { program: &mut self.program, file, module }.items(items);
        }
        for (path, used) in &library.uses {
            let target = match used {
                Some(used) => self.library(used)?,
                None => self.program.add_module(Module { is_unlinked: true, ..Module::default() }),
            };
            self.mount(path, target, [externs, crate_root, root]);
        }
        Ok(root)
    }

    /// Makes `path`, as it is written in the library's root, lead to `target`.
    fn mount(&mut self, path: &str, target: ModuleId, [externs, crate_root, root]: [ModuleId; 3]) {
        let mut names = Vec::from_iter(segments(path));
        let Some(last) = names.pop() else { return };
        let parent = names.into_iter().fold(externs, |parent, name| match name {
            "crate" => crate_root,
            "super" => self.program.modules[if parent == externs { root.0 } else { parent.0 }]
                .parent
                .unwrap_or(parent),
            // This module hides the prelude's root of the same name.
            "raywarp" if parent == externs => {
                let library = self.program.submodule(parent, name);
                self.program.define(library, Namespace::Types, "kernel", Def::Module(PRELUDE));
                library
            }
            _ => self.program.submodule(parent, name),
        });
        self.program.define(parent, Namespace::Types, last, Def::Module(target));
    }
}
