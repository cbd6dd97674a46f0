//! What kernels have of `std`, `glam` and `raywarp_kernel`, written in the subset itself.
//!
//! rustc never sees these files. They leave out the bounds that it would ask for, since each instance is
//! checked on its own, and an `#[intrinsic]` has its body in `lower::intrinsic`. A test holds each of their
//! functions to the real one.

pub mod real;

use super::context::Context;
use super::program::{ItemId, ItemKind, PRELUDE};

/// Each file's name and text. A file that serves several types is repeated with each one's name put in.
pub fn files() -> Vec<(&'static str, String)> {
    let repeated = |text: &str, placeholder, names: &[&str]| {
        names.iter().map(|name| text.replace(placeholder, name)).collect()
    };
    vec![
        ("core", include_str!("core.prelude.rs").to_owned()),
        ("iter", include_str!("iter.prelude.rs").to_owned()),
        ("range", include_str!("range.prelude.rs").to_owned()),
        ("kernel", include_str!("kernel.prelude.rs").to_owned()),
        ("number", include_str!("number.prelude.rs").to_owned()),
        ("integer", repeated(include_str!("integer.prelude.rs"), "Integer", &["u32", "i32", "usize", "u64"])),
        ("componentwise", repeated(include_str!("componentwise.prelude.rs"), "_N", &["2", "3", "4"])),
        ("vector", include_str!("vector.prelude.rs").to_owned()),
        ("matrix", include_str!("matrix.prelude.rs").to_owned()),
    ]
}

/// The functions and constants that lowering has not called in any of their repetitions, as `file:line name`.
pub fn unreached(cx: &Context) -> Vec<String> {
    let (program, reached) = (cx.program, cx.reached.borrow());
    let mut places = std::collections::BTreeMap::new();
    for (id, item) in program.items.iter().enumerate() {
        if item.module == PRELUDE && item.kind != ItemKind::Alias && item.body.is_some() {
            let file = &program.files[item.span.file as usize];
            let copies = file.text.matches(file.text.lines().next().unwrap_or_default()).count();
            let line = (item.span.line as usize - 1) % (file.text.lines().count() / copies) + 1;
            *places.entry((&file.path, line, &item.name)).or_insert(false) |= reached.contains(&ItemId(id));
        }
    }
    let unreached = places.into_iter().filter(|&(_, is_reached)| !is_reached);
    unreached.map(|((file, line, name), _)| format!("{file}:{line} {name}")).collect()
}
