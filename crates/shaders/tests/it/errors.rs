//! What a user is told about a shader that cannot be taken.

use raywarp_shaders::{Error, Format, Options};

use crate::cases::Case;

/// Checks that lowering fails with `expected`, at the line that ends in `//!`.
fn refused(name: &str, text: &str, expected: &str) {
    let outcome =
        Case::new(name, text).parse().and_then(|shader| shader.lower(Format::SpirV, &Options::default()));
    let Err(Error::Source(error)) = outcome else { panic!("{text}\ngave {:?}", outcome.err()) };
    let line = text.lines().position(|line| line.ends_with("//!")).unwrap() + 1;
    let report = error.to_string();
    assert!(error.line as usize == line && error.message.contains(expected), "{report}");
    assert!(report.contains('^') && report.len() < 2000 && !report.contains("raywarp_"), "{report}");
}

#[test]
fn wgsl() {
    for (text, expected) in [
        ("fn f(n: u32) -> u32 {\nreturn f(n) +; //!\n}", "expected expression"),
        ("fn f(n: u32) -> u32 {\nreturn f(n, n); //!\n}", "arguments"),
        ("fn f(n: u32) -> u32 {\nreturn f(1.5f); //!\n}", ""),
        ("fn a() {}\nfn f(n: vec9) { //!\nf(n); }", "vec9"),
        ("fn f(n: u32) -> u32 {\nreturn g(n); //!\n}", "`g`"),
        ("fn f() {\nworkgroupBarrier(); //!\nf(); f(); }\n@compute @workgroup_size(1) fn main() { f(); }", "barrier in non-uniform control flow"),
        (
            "fn g(x: f32) -> f32 {\nreturn dpdx(x); //!\n}\nfn f(x: f32) -> f32 { if x < 0 { return g(x); } return f(x - 1); }
            @fragment fn main() -> @location(0) f32 { return f(3); }",
            "derivative in non-uniform control flow, since `g` runs within recursion",
        ),
        ("fn f(n: u32) {\nvar wide = u64(n); //!\nf(u32(wide)); }\n@compute @workgroup_size(1) fn main() { f(1); }", "32-bit"),
    ] {
        refused("test.wgsl", text, expected);
    }
}

#[test]
fn glsl() {
    for (text, expected) in [
        ("void main() {\nint x = 1 //!\nx++; }", "expected `;` after this"),
        ("void main() {\nint x = 1.5; //!\n}", "expected a `int`, not a `float`"),
        ("#define BAD y\nvoid main() {\nint x = BAD; //!\n}", "`y` is not declared"),
        ("void main() {\nvec2 v = vec2(1) * vec3(1); //!\n}", "`*` does not apply to a `vec2` and a `vec3`"),
        ("void main() {\nfloat x = vec2(1).z; //!\n}", "has no member `z`"),
        ("float f(float x);\nvoid main() {\nf(1.0); //!\n}", "never defined"),
        ("void main() {\ncross(1.0, true); //!\n}", "there is no function `cross(float, bool)`"),
        ("const int N = 1;\nvoid main() {\nN = 2; //!\n}", "cannot be changed"),
        ("void main() {\nbreak; //!\n}", "break"),
        ("void main() { int x;\natomicAdd(x, 1); //!\n}", "in a buffer or a shared variable"),
        ("void main() {\ndouble x; //!\n}", "must have 32 bits"),
        ("\nlayout(row_major) uniform U { mat4 m; }; //!", "`row_major` is not supported"),
        ("\n#ifdef X //!\nvoid main() {}", "no `#endif`"),
        (
            "uniform sampler2D s;\nvec4 f(vec2 p) {\nreturn texture(s, p) + f(p); //!\n}\nvoid main() { f(vec2(0)); }",
            "implicit derivative in non-uniform control flow",
        ),
    ] {
        refused("test.frag", text, expected);
    }
}

#[test]
fn deep_and_huge_source_is_refused() {
    const MANY: usize = 100_000;
    let nested =
        |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(MANY), close.repeat(MANY));
    let statements = [
        format!("x = {};", nested("(", "1", ")")),
        format!("x = {};", nested("- ", "1", "")),
        format!("x = {};", nested("", "x", "+x")),
        format!("x = {};", nested("", "x", ".x")),
        nested("{", "", "}"),
        nested("if (x > 0) {} else ", "{}", ""),
    ];
    for statement in statements {
        refused("test.wgsl", &format!("fn f() {{ var x = 0;\n{statement} //!\n}}"), "nested too deeply");
        refused("test.comp", &format!("void main() {{ int x;\n{statement} //!\n}}"), "nested too deeply");
    }
    refused(
        "test.wgsl",
        &format!("alias A = {}; //!", nested("ptr<function, ", "u32", ">")),
        "nested too deeply",
    );
    refused(
        "test.comp",
        &format!("#define D(x) x x\n{}1{} //!", "D(".repeat(60), ")".repeat(60)),
        "macros make more than",
    );
    let structs: String = (1..40).map(|n| format!("struct S{n} {{ S{0} a, b; }};", n - 1)).collect();
    refused("test.comp", &format!("struct S0 {{ int a; }};\n{structs} //!"), "members");
    let error = Case::new("test.wgsl", &" ".repeat(5 << 20)).parse().unwrap_err().to_string();
    assert!(error.contains("4 MiB at most"), "{error}");
}

#[test]
fn padding_may_be_a_shaders_first_integer() {
    Case::new("test.frag", "uniform U { float a; float b[2]; }; void main() {}").shader();
}

#[test]
fn source_just_within_the_limits_is_taken() {
    let sum = "x + ".repeat(900);
    let (open, close) = ("if (x > 0) {".repeat(90), "}".repeat(90));
    for case in [
        Case::new(
            "test.wgsl",
            &format!(
                "fn f(x: i32) {{ {open} f({sum} x); {close} }} @compute @workgroup_size(1) fn main() {{ f(1); }}"
            ),
        ),
        Case::new(
            "test.comp",
            &format!("void f(int x) {{ f({sum} x); {open} f(x); {close} }} void main() {{ f(1); }}"),
        ),
    ] {
        assert_eq!(case.shader().lower(Format::SpirV, &Options::default()).unwrap().cycles.len(), 1);
    }
}

#[test]
fn deep_rust_is_refused_too() {
    use raywarp_compiler::rust::{Library, SourceFile, check};
    for (open, close) in [("(", ")"), ("-", ""), ("|a, b| ", ""), ("1 + ", "")] {
        let text = format!("kernels!();\nfn f() {{ {}1{} }}", open.repeat(100_000), close.repeat(100_000));
        let files = vec![SourceFile { module: String::new(), path: "deep.rs".to_owned(), text }];
        let error = check(&Library { module: "deep".to_owned(), files, uses: Vec::new() }).unwrap_err();
        assert!(error.line == 2 && error.message.contains("nested too deeply"), "{error}");
    }
}
