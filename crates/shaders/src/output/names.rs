//! Keeps the names that a host can see: those of resources, their types and members, overrides and entry points.
//!
//! naga's writers put `_` after a name that ends in a digit, and number all but the first thing that has a name. So
//! such a name is replaced by a placeholder while naga writes, and whatever else could take it is renamed.

use std::collections::{HashMap, HashSet};

use naga::{AddressSpace, Handle, Module, Type, TypeInner};

use super::{Format, Output};
use crate::error::Result;
use crate::visit::functions_mut;

/// Starts each placeholder. Its position among the names follows, and then `x`.
const PLACEHOLDER: &str = "raywarp_name";
/// Starts the names that raywarp makes up.
pub(super) const MADE_UP: &str = "raywarp_";

#[derive(Default)]
pub(super) struct Names {
    /// The name that each placeholder stands for, and the other way round.
    kept: Vec<String>,
    placeholders: HashMap<String, String>,
    /// The names that are taken in the global scope.
    global: HashSet<String>,
    /// The names that were left to naga, which changes them only if the language reserves them.
    left: Vec<String>,
}

impl Names {
    /// The placeholder for a name.
    fn placeholder(&mut self, name: &str) -> String {
        let new = || {
            self.kept.push(name.to_owned());
            format!("{PLACEHOLDER}{}x", self.kept.len() - 1)
        };
        self.placeholders.entry(name.to_owned()).or_insert_with(new).clone()
    }

    /// Takes a name in the global scope for text that is not naga's, and returns its placeholder.
    pub fn reserve(&mut self, name: &str) -> String {
        self.global.insert(name.to_owned());
        self.placeholder(name)
    }

    /// Keeps a name, by a placeholder if it `is_legal` in the output. Returns false if another has taken it.
    fn keep(&mut self, name: &mut String, is_global: bool, is_legal: &dyn Fn(&str) -> bool) -> bool {
        if name.starts_with(MADE_UP) {
            return true;
        }
        if is_global && !self.global.insert(name.clone()) {
            return false;
        }
        if is_legal(name) {
            *name = self.placeholder(name);
        } else {
            self.left.push(name.clone());
        }
        true
    }

    /// Puts the names back in the place of their placeholders, which may be parts of longer names.
    pub fn restored(&self, text: &str) -> String {
        let mut pieces = text.split(PLACEHOLDER);
        let mut out = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let found = piece
                .split_once('x')
                .and_then(|(at, rest)| Some([self.kept.get(at.parse::<usize>().ok()?)?, rest]));
            out.extend(found.unwrap_or([PLACEHOLDER, piece]));
        }
        out
    }
}

impl Output<'_> {
    /// Prepares the module's names for naga's writer. `is_legal` says whether the language is sure to allow a name.
    pub(super) fn keep_names(&mut self, names: &mut Names, is_legal: &dyn Fn(&str) -> bool) {
        let (module, declared) = (&mut self.module, &self.shader.parsed.declared);
        let (mut others, mut pending) = (Vec::new(), Vec::new());
        for (_, global) in module.global_variables.iter_mut() {
            let is_seen = global.binding.is_some()
                || global.space == AddressSpace::Immediate
                || declared.of(global).is_some();
            pending.extend(is_seen.then_some(global.ty));
            others.extend(
                global
                    .name
                    .as_mut()
                    .and_then(|name| (!is_seen || !names.keep(name, true, is_legal)).then_some(name)),
            );
        }
        let overrides = module.overrides.iter_mut().filter_map(|(_, declared)| declared.name.as_mut());
        // GLSL's entry point is always `main`.
        let entries = module.entry_points.iter_mut().filter(|_| !matches!(self.format, Format::Glsl(_)));
        for name in overrides.chain(entries.map(|entry| &mut entry.name)) {
            if !names.keep(name, true, is_legal) {
                others.push(name);
            }
        }

        let (mut seen, mut kept) = (HashSet::new(), HashSet::new());
        while let Some(handle) = pending.pop() {
            match &module.types[handle].inner {
                _ if !seen.insert(handle) => {}
                TypeInner::Array { base, .. } | TypeInner::BindingArray { base, .. } => pending.push(*base),
                TypeInner::Struct { members, .. } => {
                    pending.extend(members.iter().map(|member| member.ty));
                    edit_type(&mut module.types, handle, |ty| {
                        kept.extend(
                            ty.name
                                .as_mut()
                                .is_some_and(|name| names.keep(name, true, is_legal))
                                .then_some(handle),
                        );
                        let TypeInner::Struct { members, .. } = &mut ty.inner else { return };
                        members
                            .iter_mut()
                            .flat_map(|member| &mut member.name)
                            .for_each(|name| _ = names.keep(name, false, is_legal));
                    });
                }
                _ => {}
            }
        }

        // From `base`, naga makes the names `base`, `base_` and `base_1`.
        let bases = names.global.iter().flat_map(|name| {
            [name, name.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix('_').unwrap_or(name)]
        });
        let bases = HashSet::<&str>::from_iter(bases.map(|base| base.trim_end_matches('_')));
        let step_aside = |name: &mut String| {
            while bases.contains(name.trim_end_matches('_')) {
                *name = format!("{}_own", name.trim_end_matches('_'));
            }
        };
        others.into_iter().for_each(step_aside);
        for handle in Vec::from_iter(
            module.types.iter().map(|(handle, _)| handle).filter(|handle| !kept.contains(handle)),
        ) {
            edit_type(&mut module.types, handle, |ty| ty.name.iter_mut().for_each(step_aside));
        }
        step_aside_in_code(module, &step_aside);
    }

    /// The text with its names. It notes those that the language reserves.
    pub(super) fn restore_names(&mut self, names: &Names, text: &str) -> Result<String> {
        let (mut written, mut called) = (HashSet::new(), HashSet::new());
        replace_words(text, |word, after| {
            written.insert(word);
            let is_attribute = text[..text.len() - after.len() - word.len()].ends_with('@');
            called.extend((after.starts_with(['(', '<']) && !is_attribute).then_some(word));
            None
        });
        let is_hiding = |name: &&String| names.global.contains(*name) && called.contains(name.as_str());
        if let Some(name) = names.kept.iter().find(is_hiding) {
            return Err(
                self.refused(format!("the name `{name}` would hide a built-in function that it needs"))
            );
        }
        for name in names.left.iter().filter(|name| written.contains(format!("{name}_").as_str())) {
            let note = format!("{} reserves the name `{name}`, so it is now `{name}_`", self.format.name());
            self.notes.extend((!self.notes.contains(&note)).then_some(note));
        }
        Ok(names.restored(text))
    }
}

/// Applies `step_aside` to the names of constants and functions, and of what is inside those.
fn step_aside_in_code(module: &mut Module, step_aside: &dyn Fn(&mut String)) {
    module.constants.iter_mut().flat_map(|(_, constant)| &mut constant.name).for_each(step_aside);
    for function in functions_mut(module) {
        // These are the names that naga would give.
        let arguments =
            function.arguments.iter_mut().map(|argument| argument.name.get_or_insert("param".to_owned()));
        let locals = function
            .local_variables
            .iter_mut()
            .map(|(_, local)| local.name.get_or_insert("local".to_owned()));
        arguments
            .chain(locals)
            .chain(function.named_expressions.values_mut())
            .chain(&mut function.name)
            .for_each(step_aside);
    }
}

pub(super) fn edit_type(
    types: &mut naga::UniqueArena<Type>,
    handle: Handle<Type>,
    edit: impl FnOnce(&mut Type),
) {
    let mut ty = types[handle].clone();
    edit(&mut ty);
    if types.get(&ty).is_none() {
        types.replace(handle, ty);
    }
}

/// Whether a name ends in a digit, and is still sure to be legal in a language of C's family. Those reserve such names
/// only for types, as `float4x4` or `uvec3`.
pub(super) fn is_numbered(name: &str) -> bool {
    const TYPES: [&str; 14] = [
        "bool", "char", "short", "int", "long", "half", "float", "double", "dword", "vec", "mat", "min",
        "packed_", "rgb",
    ];
    let is_type = |ty: &&str| {
        let rest =
            [name, name.trim_start_matches(['b', 'd', 'f', 'h', 'i', 'u']), name.trim_start_matches('u')]
                .map(|name| name.strip_prefix(ty));
        rest.into_iter()
            .flatten()
            .any(|rest| ty.ends_with('_') || rest.starts_with(|next: char| next.is_ascii_digit()))
    };
    name.ends_with(|last: char| last.is_ascii_digit()) && is_plain(name) && !TYPES.iter().any(is_type)
}

fn is_plain(name: &str) -> bool {
    name.is_ascii() && !name.starts_with("gl_") && !name.starts_with('_') && !name.contains("__")
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Replaces each identifier for which `new`, given it and the text after it, has a replacement.
pub(super) fn replace_words<'t>(
    mut text: &'t str,
    mut new: impl FnMut(&'t str, &'t str) -> Option<String>,
) -> String {
    let mut out = String::with_capacity(text.len());
    while let Some(first) = text.chars().next() {
        let (run, after) = text.split_at(text.find(|c| is_word(c) != is_word(first)).unwrap_or(text.len()));
        out += new(run, after).as_deref().unwrap_or(run);
        text = after;
    }
    out
}
