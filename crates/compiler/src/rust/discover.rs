//! Finds the files of a module tree on disk, by rustc's rules.

use std::path::{Path, PathBuf};

use super::load::{check_limits, items_at, marked_modules};
use super::parse::{is_test_only, name};
use super::{STACK_BYTES, SourceFile};

/// The files of the module whose `kernels!` is at `line` of `file`, and of its submodules.
pub struct Tree {
    /// The inline modules between the file and the `kernels!`.
    pub inline_modules: Vec<String>,
    /// The files, starting with that of the root.
    pub files: Vec<SourceFile>,
}

/// Reads a module tree. `is_crate_root` says whether `file` is where its crate starts.
///
/// It gives `None` if a file cannot be read or parsed, which rustc reports better, or if there is no such call.
pub fn discover(file: &Path, line: usize, is_crate_root: bool) -> Option<Tree> {
    let search = || search(file, line, is_crate_root);
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, search).ok()?.join().ok()?
    })
}

fn search(file: &Path, line: usize, is_crate_root: bool) -> Option<Tree> {
    let mut files = Vec::new();
    let syntax = read(file, "", &mut files)?;
    if syntax.items.is_empty() {
        return Some(Tree { inline_modules: Vec::new(), files });
    }
    let (way, _) =
        marked_modules(&syntax.items).into_iter().min_by_key(|(_, marked)| marked.abs_diff(line))?;
    let inline_modules = Vec::from_iter(way.iter().map(|module| name(&module.ident).to_string()));
    let mut folder = folder_of(file, is_crate_root)?;
    folder.extend(&inline_modules);
    let base = if way.is_empty() { file.parent()? } else { &folder };
    submodules(items_at(&syntax, &way), "", [&folder, base], &mut files)?;
    Some(Tree { inline_modules, files })
}

/// Reads and parses one file. A file past the limits is kept, for the check to refuse, and counts as empty here.
fn read(path: &Path, module: &str, files: &mut Vec<SourceFile>) -> Option<syn::File> {
    let text = std::fs::read_to_string(path).ok()?;
    let syntax = syn::parse_file(if check_limits(&text).is_ok() { &text } else { "" }).ok()?;
    files.push(SourceFile { module: module.to_owned(), path: path.to_str()?.to_owned(), text });
    Some(syntax)
}

/// Where the files of a file's submodules are.
fn folder_of(file: &Path, owns_its_folder: bool) -> Option<PathBuf> {
    Some(if owns_its_folder || file.ends_with("mod.rs") {
        file.parent()?.to_owned()
    } else {
        file.with_extension("")
    })
}

fn path_attribute(module: &syn::ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

/// Reads the files of the submodules among `items`. `base` is the folder that a `#[path]` among them starts from.
fn submodules(
    items: &[syn::Item],
    parent: &str,
    [folder, base]: [&Path; 2],
    files: &mut Vec<SourceFile>,
) -> Option<()> {
    for item in items {
        let syn::Item::Mod(module) = item else { continue };
        if is_test_only(&module.attrs) {
            continue;
        }
        let (name, explicit) = (name(&module.ident), path_attribute(module).map(|path| base.join(path)));
        let path = if parent.is_empty() { name.to_string() } else { format!("{parent}::{name}") };
        if let Some((_, items)) = &module.content {
            let folder = explicit.unwrap_or_else(|| folder.join(&*name));
            submodules(items, &path, [&folder, &folder], files)?;
            continue;
        }
        let usual = [folder.join(format!("{name}.rs")), folder.join(&*name).join("mod.rs")];
        // A module that is configured out need not have a file, and one that includes itself is rustc's to refuse.
        let is_new =
            |file: &&PathBuf| file.is_file() && files.iter().all(|known| Path::new(&known.path) != *file);
        if let Some(file) = explicit.iter().chain(&usual).find(is_new) {
            let syntax = read(file, &path, files)?;
            submodules(&syntax.items, &path, [&folder_of(file, explicit.is_some())?, file.parent()?], files)?;
        }
    }
    Some(())
}
