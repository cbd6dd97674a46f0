//! Writes the manual's list of what kernels may call, from the prelude itself.

use std::collections::{BTreeMap, BTreeSet};

use super::real;
use crate::rust::check::Solver;
use crate::rust::context::Context;
use crate::rust::program::{Def, ModuleId, PRELUDE, Program};

const INTRODUCTION: &str = "# What kernels may call

These are the parts of `std`, `glam` and `half` that [kernels](kernels.md) have, and the methods of raywarp's own types. Calling
another is a build error at that line. Numbers, vectors and matrices also have their operators, the usual `From` and `TryFrom`
conversions, `Sum` and `Product`. Vectors have every swizzle.

The page is written from the compiler's prelude, by `RAYWARP_BLESS=1 cargo test -p raywarp-compiler callable`.
";

/// The page, in Markdown.
pub fn manual(cx: &Context) -> String {
    let mut groups = BTreeMap::<Vec<&str>, Vec<&str>>::new();
    for (name, owners) in members(cx) {
        // The numbers, the vectors and the matrices each share rows, and other types have a row each.
        let mut families = BTreeMap::<_, Vec<_>>::new();
        owners.into_iter().for_each(|owner| families.entry(family(owner)).or_default().push(owner));
        families.into_values().for_each(|owners| groups.entry(owners).or_default().push(name));
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(owners, _)| (family(owners[0]), usize::MAX - owners.len()));
    let mut modules = BTreeMap::<Vec<&str>, Vec<String>>::new();
    for (path, names) in module_items(cx.program, PRELUDE, "") {
        modules.entry(Vec::from_iter(names)).or_default().push(path);
    }
    let mut modules = Vec::from_iter(modules.into_iter().map(|(names, paths)| row(&paths, &names)));
    modules.sort();
    format!(
        "{INTRODUCTION}\n## Methods and constants\n\n| Of | Members |\n|---|---|\n{}\n## Modules\n\n| In | Items |\n|---|---|\n{}",
        String::from_iter(groups.iter().map(|(owners, names)| row(owners, names))),
        modules.concat()
    )
}

fn row(owners: &[impl AsRef<str>], names: &[&str]) -> String {
    let owners = Vec::from_iter(owners.iter().map(AsRef::as_ref));
    format!("| `{}` | `{}` |\n", owners.join("` `"), names.join("` `"))
}

/// What a type is listed with, in the order of the page.
fn family(owner: &str) -> (u8, &str) {
    match owner {
        "f32" | "f64" => (1, ""),
        "f16" | "FloatExt" => (2, owner),
        _ if owner.starts_with(['u', 'i']) => (0, ""),
        _ if owner.contains("Vec") => (4, ""),
        _ if owner.contains("Mat") => (5, ""),
        _ if owner.contains("Affine") => (6, ""),
        _ if owner.contains("Quat") => (7, ""),
        _ => (3, owner),
    }
}

/// For each name, the real types and traits of which the prelude has such a member.
fn members<'c>(cx: &'c Context) -> BTreeMap<&'c str, Vec<&'static str>> {
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for owner in BTreeSet::from_iter(real::owners().chain(real::WHOLE.iter().copied())) {
        let (trait_id, ty) = (cx.builtin_trait(owner), Solver::new(cx).prelude_type(owner));
        for (name, found) in &cx.members {
            let is_there = found.iter().any(|(header, _)| {
                header.trait_id == trait_id
                    && (trait_id.is_some() || ty.is_some_and(|ty| cx.serving(ty)(header)))
            });
            if is_there && real::has_member(owner, name) {
                members.entry(&**name).or_default().push(if owner == "Elements" {
                    "ChunksExact"
                } else {
                    owner
                });
            }
        }
    }
    members
}

/// The names in each real module that `module` stands for or holds. `path` leads to `module`.
fn module_items<'p>(
    program: &'p Program,
    module: ModuleId,
    path: &str,
) -> BTreeMap<String, BTreeSet<&'p str>> {
    let mut items = BTreeMap::<_, BTreeSet<_>>::new();
    for ((_, name), (def, _)) in &program.modules[module.0].names {
        if let Def::Module(inner) = *def {
            for (path, names) in module_items(program, inner, &format!("{path}{name}::")) {
                items.entry(path).or_default().extend(names);
            }
        } else if module != PRELUDE {
            items.entry(path.trim_end_matches(':').to_owned()).or_default().insert(&**name);
        } else {
            // Of the names of a module that has several, the first is the usual one.
            let homes = real::EXPORTS.iter().filter_map(|(modules, _)| modules.split(' ').next());
            for home in homes.filter(|&home| home != real::STD_PRELUDE && real::exports(home, name)) {
                items.entry(home.to_owned()).or_default().insert(&**name);
            }
        }
    }
    items
}
