//! What kernels have of `std`, `glam`, `half` and `raywarp_kernel`, written in the subset itself.
//!
//! rustc never sees these files. They leave out the bounds that it would ask for, since each instance is
//! checked on its own. An `#[intrinsic]` has its body in `lower`, `#[each]` [repeats](outline) an item for several
//! types, and a function is inlined unless it has `#[inline(never)]`. A test holds each function to the real one.

mod declare;
mod manual;
mod outline;
pub mod real;

use std::collections::BTreeMap;

pub use self::declare::declare;
pub use self::manual::manual;

use super::context::Context;
use super::program::{ItemId, PRELUDE};

macro_rules! files {
    ($($name:literal,)*) => { &[$(($name, include_str!(concat!($name, ".prelude.rs")))),*] };
}

/// Each file's name and text.
const FILES: &[(&str, &str)] = files![
    "core",
    "option",
    "order",
    "slice",
    "iter",
    "adaptor",
    "range",
    "kernel",
    "cell",
    "workgroup",
    "texture",
    "integer",
    "wide",
    "float",
    "single",
    "double",
    "elementary",
    "half",
    "componentwise",
    "vector",
    "matrix",
    "quaternion",
    "affine",
    "camera",
];

/// The functions and constants that lowering has not called in any of their repetitions, as `file:line name`.
pub fn unreached(cx: &Context) -> Vec<String> {
    let (program, reached) = (cx.program, cx.reached.borrow());
    let mut places = BTreeMap::new();
    for (id, item) in program.items.iter().enumerate().filter(|(_, it)| it.module == PRELUDE && it.has_body) {
        let (_, is_reached) = places.entry((item.span.file, item.span.column)).or_insert((&item.name, false));
        *is_reached |= reached.contains(&ItemId(id));
    }
    let describe = |((file, byte), (name, _))| {
        let file = &program.files[file as usize];
        format!("{}:{} {name}", file.path, file.text[..=byte as usize].lines().count())
    };
    places.into_iter().filter(|&(_, (_, is_reached))| !is_reached).map(describe).collect()
}
