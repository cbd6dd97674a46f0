//! What kernels have of `std`, `glam` and `raywarp_kernel`, written in the subset itself.
//!
//! rustc never sees these files. They leave out the bounds that it would ask for, since each instance is
//! checked on its own, and an `#[intrinsic]` has its body in `lower::intrinsic`. The one-file tests hold
//! them to the real libraries.

/// Each file's name and text. A file that serves several types is repeated with each one's name put in.
pub fn files() -> Vec<(&'static str, String)> {
    let repeated = |text: &str, placeholder, names: &[&str]| {
        names.iter().map(|name| text.replace(placeholder, name)).collect()
    };
    vec![
        ("core", include_str!("core.prelude.rs").to_owned()),
        ("iter", include_str!("iter.prelude.rs").to_owned()),
        ("kernel", include_str!("kernel.prelude.rs").to_owned()),
        ("number", include_str!("number.prelude.rs").to_owned()),
        ("integer", repeated(include_str!("integer.prelude.rs"), "Integer", &["u32", "i32", "usize", "u64"])),
        ("lanes", repeated(include_str!("lanes.prelude.rs"), "LanesN", &["Lanes2", "Lanes3", "Lanes4"])),
        ("vector", include_str!("vector.prelude.rs").to_owned()),
        ("matrix", include_str!("matrix.prelude.rs").to_owned()),
    ]
}
