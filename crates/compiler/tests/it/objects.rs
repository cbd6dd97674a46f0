//! What the front end makes of trait objects, and of the libraries that declare their types.

use raywarp_compiler::passes;
use raywarp_compiler::rust::{ConcreteType, Entry, Library, check, compile};

use crate::library;

const SHADE: &str = "use raywarp_kernel::{Dyn, DynList}; kernels!();
    pub trait Shade { fn shade(&self, x: u32) -> u32; }\n";

fn ir(library: &Library, entry: &Entry) -> String {
    let mut module = compile(library, entry).unwrap();
    passes::simplify(&mut module);
    module.to_string()
}

/// The kernel `user::run`, with the type `name` of a crate of this `text` behind its one trait object.
fn plugged(name: &str, text: &str, uses: Option<&Library>) -> Entry {
    let uses = Vec::from_iter(uses.map(|used| ("user".to_owned(), Some(used.clone()))));
    let module = "plugin".to_owned();
    Entry {
        libraries: vec![Library { module: module.clone(), uses, ..library(text, &[]) }],
        types: vec![ConcreteType::Named { library: 0, module, name: name.to_owned(), arguments: Vec::new() }],
        ..Entry::new("user", "run")
    }
}

#[test]
fn an_empty_list_leaves_no_trace() {
    let kernel = |parameter: &str, call: &str| {
        let text = format!(
            "{SHADE} #[kernel] fn run(i: u32, {parameter} out: &mut u32) {{ let mut x = i * i; {call} *out = x; }}"
        );
        let text = ir(&library(&text, &[]), &Entry { constants: vec![0], ..Entry::new("user", "run") });
        // The names of registers are left out, since they number those that were never used too.
        Vec::from_iter(text.split_whitespace().filter(|word| !word.contains('%')).map(str::to_owned))
    };
    let call = "if let Some(y) = list.with(i as usize, |item| { x += 1; item.shade(x) }) { x = y; }
                if !list.is_empty() || list.len() > 1 { x *= 3; }";
    assert_eq!(kernel("list: &DynList<dyn Shade>,", call), kernel("", ""));
}

#[test]
fn a_concrete_type_must_be_kernel_code_with_its_impl() {
    let run =
        "#[kernel] fn run(i: u32, item: &Dyn<dyn Shade>, out: &mut u32) { *out = item.get().shade(i); }";
    let user = library(&format!("{SHADE} {run}"), &[]);
    let plugin = |body: &str| {
        format!(
            "kernels!(); #[derive(Bindings, Linkable)] struct Toon;
            impl user::Shade for Toon {{ fn shade(&self, x: u32) -> u32 {{ {body} }} }}"
        )
    };
    assert!(ir(&user, &plugged("Toon", &plugin("x * 77"), Some(&user))).contains("77"));
    for (entry, expected) in [
        (plugged("Other", &plugin("x"), Some(&user)), "the type `Other` is not part of this `kernels!()`"),
        (plugged("Toon", &plugin("x"), None), "a `kernels!(..)` that lists the kernels of the trait"),
        (plugged("Toon", &plugin("x as u128 as u32"), Some(&user)), "x as u128"),
    ] {
        let error = compile(&user, &entry).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_check_goes_on_into_a_library_and_past_it() {
    let other = "kernels!(); pub fn hash(x: u32) -> u32 { x * 3 }";
    let other = Library { module: "other".to_owned(), ..library(other, &[]) };
    let text =
        "kernels!(other); #[kernel] fn run(i: u32, out: &mut u32) { *out = other::hash(i) as u128 as u32; }";
    let user = Library { uses: vec![("other".to_owned(), Some(other))], ..library(text, &[]) };
    assert!(check(&user).unwrap_err().message.contains("`u128`"));
}

#[test]
fn a_program_and_its_library_may_have_one_name() {
    let text = "kernels!(user); #[kernel] fn run(i: u32, out: &mut u32) { *out = user::scaled(i); }";
    let used = library("kernels!(); pub fn scaled(x: u32) -> u32 { x * 77 }", &[]);
    let mut program = Library { uses: vec![("user".to_owned(), Some(used))], ..library(text, &[]) };
    program.files[0].path = "src/main.rs".to_owned();
    assert!(ir(&program, &Entry::new("user", "run")).contains("77"));
}
