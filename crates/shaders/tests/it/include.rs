//! `#include`, and macros from outside a shader.

use raywarp_runtime::Device;
use raywarp_shaders::{Error, Format, Options, Preprocessing, Setup, Shader};
use tempfile::TempDir;

use crate::interface::has;

const DATA: &str = "#pragma once\nlayout(binding = 0) buffer Data { uint data[]; };";

/// Loads the first of the files, with `library` as an include folder.
fn load(files: &[(&str, &str)], defines: &[&str]) -> Result<Shader, Error> {
    let folder = TempDir::new().unwrap();
    for (path, text) in files.iter().map(|(name, text)| (folder.path().join(name), text)) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let defines = defines.iter().map(|define| define.parse().unwrap()).collect();
    Shader::load_with(
        folder.path().join(files[0].0),
        &Preprocessing { defines, include_folders: vec![folder.path().join("library")] },
    )
}

fn result(shader: &Shader) -> Result<u32, Error> {
    let mut job = shader.bind(&Setup::new(1), vec![("data".into(), vec![0].into())])?;
    job.run(&Device::cpu())?;
    Ok(job.buffer("data")?[0])
}

fn place(error: Error) -> (String, u32) {
    let Error::Source(error) = error else { panic!("{error}") };
    (error.file.rsplit(['/', '\\']).next().unwrap().to_owned(), error.line)
}

#[test]
fn includes_are_found_however_they_are_written() {
    for line in [
        "\"common/sum.glsl\"",
        "common/sum.glsl // No quotes.",
        "\"Common\\Sum.GLSL\"",
        "<common/sum.glsl>",
        "NAMED",
    ] {
        let main = format!(
            "#version 450\n#include <data.glsl>\n#include {line}\nvoid main() {{ data[0] = sum(TWICE(N)); }}"
        );
        let files = [
            ("a.comp", &*main),
            ("library/data.glsl", DATA),
            (
                "common/sum.glsl",
                "\u{feff}#include \"../library/data.glsl\"\r\n#include \"step.h\"\r\nuint sum(uint n) { return n == 0 ? 0 : STEP + sum(n - 1); }",
            ),
            ("common/step.h", "#define STEP 7 // No newline ends this."),
        ];
        // The files are gone by now, and the shader still has them.
        let shader = load(&files, &["N=3", "TWICE(x)=2 * (x)", "NAMED=\"common/sum.glsl\""]).unwrap();
        assert_eq!(shader.included_files().len(), 3);
        assert_eq!(result(&shader).unwrap(), 42, "{line}");
        assert_eq!(shader.lower(Format::SpirV, &Options::default()).unwrap().cycles[0].site.line, 3);
    }
}

#[test]
fn errors_name_the_included_file() {
    if !crate::has_glslang() {
        return;
    }
    let with = |text| {
        load(
            &[
                ("a.comp", "#version 450\n#include \"data.glsl\"\n#include \"b.glsl\"\nvoid main() { f(); }"),
                ("data.glsl", DATA),
                ("b.glsl", text),
            ],
            &[],
        )
    };
    for (text, line) in [
        ("\nvoid f() { x; }", 2),
        ("\n\n#if 1", 3),
        ("#include \"none.glsl\"", 1),
        ("double d;\n\n\nvoid f() { x; }", 4),
    ] {
        assert_eq!(place(with(text).unwrap_err()), ("b.glsl".to_owned(), line), "{text}");
    }
    assert_eq!(
        place(result(&with("\nvoid f() { data[5] = 1; }").unwrap()).unwrap_err()),
        ("b.glsl".to_owned(), 2)
    );
    has(
        &with("#include \"b.glsl\"\n#include \"b.glsl\"").unwrap_err().to_string(),
        &["includes nest more than 64 deep"],
    );
    has(&with("#include \".\"").unwrap_err().to_string(), &["not a regular file"]);
}

#[test]
fn includes_that_multiply_are_refused() {
    let files = Vec::from_iter(
        (0..40).map(|n| (format!("{n}.glsl"), format!("#include \"{}.glsl\"\n", n + 1).repeat(2))),
    );
    let files = files.iter().map(|(name, text)| (&**name, &**text)).chain([("40.glsl", "")]);
    has(&load(&Vec::from_iter(files), &[]).unwrap_err().to_string(), &["includes"]);
}

#[test]
fn a_macro_from_outside_stays_one_macro() {
    let with =
        |name, text, define| load(&[(name, text)], &[define]).map(drop).map_err(|error| error.to_string());
    assert_eq!(with("a.comp", "void main() {}", "A=1 \\"), Ok(()));
    for (define, expected) in
        [("A=1\n#define B", "one line"), ("A B=1", "name of a macro"), ("A=/*", "never closed")]
    {
        has(&with("a.comp", "void main() {} /**/", define).unwrap_err(), &[expected]);
    }
    has(&with("a.wgsl", "", "A=1").unwrap_err(), &["only GLSL has macros"]);
}

#[test]
fn the_extensions_are_those_of_the_compiler_that_reads_the_shader() {
    if !crate::has_glslang() {
        return;
    }
    let source = "#version 450\n#if defined(GL_EXT_shader_16bit_storage) && !defined(GL_EXT_none)\nvoid main() {}\n#else\n#error\n#endif";
    let shader = load(&[("a.comp", source)], &[]).unwrap();
    assert!(
        shader.lower(Format::SpirV, &Options::default()).is_ok()
            && shader.lower(Format::Wgsl, &Options::default()).is_err()
    );
}
