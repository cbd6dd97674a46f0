//! What the Rust front end says of code outside its subset.
//!
//! Each file in `subset` marks the line of its error with `//~ message | help`.

mod objects;

use std::path::Path;

use raywarp_compiler::ir::Module;
use raywarp_compiler::rust::{Entry, Library, SourceFile, callable, check, compile};

fn library(text: &str, uses: &[&str]) -> Library {
    let files =
        vec![SourceFile { module: String::new(), path: "src/lib.rs".to_owned(), text: text.to_owned() }];
    Library {
        module: "user".to_owned(),
        files,
        uses: uses.iter().map(|&path| (path.to_owned(), None)).collect(),
    }
}

#[test]
fn each_error_has_its_line_and_a_way_out() {
    let files =
        Vec::from_iter(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/subset").read_dir().unwrap());
    assert!(files.len() > 10);
    for file in files {
        let clean = std::fs::read_to_string(file.unwrap().path()).unwrap();
        let (line, marked) = (1..)
            .zip(clean.lines())
            .find_map(|(line, text)| Some((line, text.split_once("//~ ")?.1)))
            .unwrap();
        let (message, help) = marked.split_once(" | ").unwrap();
        for text in [clean.clone(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
            let error = check(&library(&text, &[])).expect_err(&clean);
            let shown = error.to_string();
            assert!(error.line == line && error.message.contains(message), "{shown}");
            assert!(shown.rsplit_once("help: ").is_some_and(|(_, shown)| shown.contains(help)), "{shown}");
        }
    }
}

#[test]
fn the_caret_is_under_the_fault() {
    let text = "kernels!();\n#[kernel]\nfn run(é: u32, out: &mut u32) { *out = é as u128 as u32; }\n";
    let expected = "\
`u128` is not available in kernels
  --> src/lib.rs:3:45
  |
3 | fn run(é: u32, out: &mut u32) { *out = é as u128 as u32; }
  |                                             ^^^^
  |
  = help: use two `u64`s";
    assert_eq!(check(&library(text, &[])).unwrap_err().to_string(), expected);
}

#[test]
fn one_build_reports_every_error_once() {
    let text = "kernels!();
        fn helper(x: f32) -> f32 { x.to_string().len() as f32 } //~
        #[kernel] fn first(i: u32, out: &mut f32) {
            let list: Vec<f32> = Default::default(); //~
            let mut total = 0.0;
            for item in list.iter() { total += item; }
            if i > 2 { format!(); } //~
            else { *out = (i as u128) as f32; } //~
            *out += helper(total);
        }
        #[kernel] fn second(i: u32, a: &[f32], b: &[f32], out: &mut f32) {
            let chosen = if i > 2 { a } else { b }; //~
            *out = chosen[0];
        }
        #[kernel] fn third(_: u32, out: &mut f32) { *out = helper(1.0); }";
    let shown = check(&library(text, &[])).unwrap_err().to_string();
    let found =
        shown.split("src/lib.rs:").skip(1).map(|rest| rest.split(':').next().unwrap().parse().unwrap());
    let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with("//~")).map(|(line, _)| line);
    assert_eq!(found.collect::<Vec<u32>>(), marked.collect::<Vec<_>>(), "{shown}");
}

#[test]
fn the_page_of_what_is_callable_is_current() {
    let (path, page) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/callable.md"), callable().unwrap());
    if std::env::var_os("RAYWARP_BLESS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(stored.lines().eq(page.lines()), "docs/callable.md is stale: run this test with RAYWARP_BLESS=1");
}

#[test]
fn doubles_are_left_to_a_device_that_has_them() {
    let text =
        "kernels!(); #[kernel] fn run(_: u32, a: f64, out: &mut f64) { *out = (a * (1.0 / 3.0)).sqrt(); }";
    let code = |has_doubles| {
        let entry = Entry { has_doubles, ..Entry::new("user", "run") };
        compile(&library(text, &[]), &entry).unwrap().to_string()
    };
    assert_eq!([false, true].map(|it| code(it).matches("foreign pure double").count()), [0, 2]);
    assert!(Module::parse("run", &code(true)).unwrap().verify().is_ok());
}

#[test]
fn a_crate_whose_source_is_missing_is_checked_at_launch() {
    let text = "kernels!(other::kernels);\n#[kernel]\nfn run(i: u32, out: &mut u32) { *out = other::kernels::hash(i); }";
    check(&library(text, &["other::kernels"])).unwrap();
    check(&library(text, &[])).unwrap_err();
}

#[test]
fn the_renderers_kernels_do_not_hide_the_prelude() {
    let text = "use raywarp::kernel::glam::Vec3;\nkernels!(raywarp::render::kernels);\n\
                #[kernel]\nfn run(i: u32, out: &mut Vec3) { *out = Vec3::splat(i as f32); }";
    check(&library(text, &["raywarp::render::kernels"])).unwrap();
}

#[test]
fn imports_reach_an_inline_module_from_around_it() {
    let inner =
        "mod inner { use super::*; kernels!(); #[kernel] fn run(_: u32, out: &mut f32) { *out = PI; } }";
    let within = |outer: &str| Library {
        module: "user::inner".to_owned(),
        ..library(&format!("{outer} {inner}"), &[])
    };
    check(&within("use std::f32::consts::*;")).unwrap();
    check(&within("use std::f32::consts::*; const PI: f32 = 3.0;")).unwrap_err();
}

#[test]
fn an_index_costs_no_high_word() {
    let kernel = |ty: &str| {
        let text = format!(
            "kernels!(); #[kernel] fn run(i: u32, values: &[u32], out: &mut u32) {{
                for k in 0..i as {ty} {{ *out += values[(i as {ty} * 3 + k % 5 + 1) as usize]; }}
            }}"
        );
        compile(&library(&text, &[]), &Entry::new("user", "run")).unwrap().to_string().lines().count()
    };
    assert!(kernel("usize") <= kernel("u32"));
}

#[test]
fn only_a_measured_rounding_error_is_made_exact() {
    let is_protected = |value: &str| {
        let text = format!(
            "kernels!(); #[kernel] fn run(_: u32, a: f32, b: f32, t: f32, out: &mut f32) {{ *out = {value}; }}"
        );
        let mut module = compile(&library(&text, &[]), &Entry::new("user", "run")).unwrap();
        raywarp_compiler::passes::keep_cancellations(&mut module);
        module.to_string().contains(" exact ")
    };
    for ordinary in ["a * b + t", "a + (b - a) * t", "(a + t * b) - a", "(a + b) + a"] {
        assert!(!is_protected(ordinary), "{ordinary}");
    }
    for measuring in
        ["(a + b) - a", "((a + t * b) - a) - t * b", "(t * b + 4e6) - 4e6", "a.mul_add(b, -(a * b))"]
    {
        assert!(is_protected(measuring), "{measuring}");
    }
}

#[test]
fn specs_reach_through_calls_structs_and_loops() {
    let text = "use raywarp_kernel::Spec;
        kernels!();
        struct State { present: u32, flags: u32, value: f32 }
        impl State {
            fn has(&self, flag: u32) -> bool { self.present & flag != 0 && self.flags & flag != 0 }
            fn step(&mut self) {
                if self.has(1) { self.value = self.value.sin(); }
                if self.has(2) { self.value = self.value.exp(); self.present = 3; }
            }
        }
        #[kernel]
        fn run(i: u32, present: Spec<u32>, out: &mut f32) {
            let mut state = State { present: present.0, flags: i, value: *out };
            for _ in 0..i { state.step(); }
            *out = state.value;
        }";
    for (present, expected) in [(0, [false, false]), (1, [true, false]), (2, [true, true])] {
        let entry = Entry { constants: vec![present], ..Entry::new("user", "run") };
        let code = compile(&library(text, &[]), &entry).unwrap().to_string();
        assert_eq!([" sin ", " exp "].map(|op| code.contains(op)), expected, "{code}");
    }
}
