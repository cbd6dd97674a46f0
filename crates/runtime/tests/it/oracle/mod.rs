//! Tests that write Rust source, and hold the front end to what rustc makes of it.
//!
//! A *unit* is the text of a module with `pub fn run(input: [u32; INPUT_WORDS], out: &mut Out)`. rustc compiles many units
//! at once into a program that runs them on given inputs, without optimisation and with overflow wrapping.

mod prelude;
mod programs;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use raywarp_compiler::rust::{Library, SourceFile};
use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Argument, Arguments};
use raywarp_runtime::{Device, Error, Program};

const INPUT_WORDS: usize = 20;
/// The fields of `Out` in `support.txt`: sixteen words, how many were put, and a mask of those that are floats.
const OUTPUT_WORDS: usize = 18;

type Input = [u32; INPUT_WORDS];
type Output = [u32; OUTPUT_WORDS];

/// The units as modules `unit0` and so on, after the code that they share. Also gives the first line of each.
fn source<'a>(
    units: impl IntoIterator<Item = (usize, &'a String)>,
    attribute: &str,
) -> (String, Vec<(usize, usize)>) {
    let mut text = include_str!("support.txt").to_owned();
    let (mut line, mut starts) = (text.lines().count() + 1, Vec::new());
    for (number, unit) in units {
        starts.push((line, number));
        line += unit.lines().count() + 1;
        writeln!(
            text,
            "pub mod unit{number} {{ use crate::support::*; {}\n{attribute} pub fn entry(i: u32, inputs: &[[u32; \
             {INPUT_WORDS}]], out: &mut Out) {{ run(inputs[i as usize], out) }} }}",
            unit.trim_end()
        )
        .unwrap();
    }
    (text, starts)
}

/// The units as the front end takes them.
fn library<'a>(units: impl IntoIterator<Item = (usize, &'a String)>) -> Library {
    let text = source(units, "#[kernel]").0 + "kernels!();";
    let files = vec![SourceFile { module: String::new(), path: "units.rs".to_owned(), text }];
    Library { module: "units".to_owned(), files, uses: Vec::new() }
}

/// The newest build of `raywarp-kernel` beside this test, through which the units reach `glam`.
fn kernel_crate(folder: &Path) -> PathBuf {
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_kernel = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libraywarp_kernel-") && name.ends_with(".rlib")
    };
    files.filter(is_kernel).max_by_key(|path| path.metadata().unwrap().modified().unwrap()).unwrap()
}

/// What rustc's code gives for each input of a unit, or `None` where it panics. A unit that rustc refuses has its message.
type Verdict = Result<Vec<Option<Output>>, String>;

fn ask_rustc(units: &[String], inputs: &[Vec<Input>]) -> Vec<Verdict> {
    let folder = tempfile::tempdir().unwrap();
    let (file, program) = (folder.path().join("units.rs"), folder.path().join("units"));
    let dependencies = std::env::current_exe().unwrap().parent().unwrap().to_owned();
    let mut verdicts = vec![Ok(Vec::new()); units.len()];
    let mut valid = BTreeSet::from_iter(0..units.len());
    loop {
        let (text, starts) = source(valid.iter().map(|&number| (number, &units[number])), "");
        let entries = String::from_iter(valid.iter().map(|number| format!("{number} => unit{number}::run,")));
        std::fs::write(&file, text + &include_str!("main.txt").replace("ENTRIES", &entries)).unwrap();
        let compiled = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
            .args([
                "--edition=2024",
                "--cap-lints=allow",
                "--error-format=short",
                "-Cdebug-assertions=off",
                "-Ccodegen-units=1",
            ])
            .arg(format!("--extern=raywarp_kernel={}", kernel_crate(&dependencies).display()))
            .args([Path::new("-L"), &dependencies, &file, Path::new("-o"), &program])
            .output()
            .unwrap();
        if compiled.status.success() {
            break;
        }
        let (messages, before) = (String::from_utf8_lossy(&compiled.stderr), valid.len());
        for (_, message) in messages.lines().filter_map(|message| message.split_once("units.rs:")) {
            let line: usize = message.split(':').next().unwrap().parse().unwrap();
            if let Some(&(_, number)) = starts.iter().rfind(|&&(start, _)| start <= line)
                && valid.remove(&number)
            {
                verdicts[number] = Err(message.to_owned());
            }
        }
        assert!(valid.len() < before, "{messages}");
    }

    let runs = Vec::from_iter(
        valid.iter().flat_map(|&number| inputs[number].iter().map(move |input| (number, input))),
    );
    let words =
        Vec::from_iter(runs.iter().flat_map(|&(number, input)| [number as u32].into_iter().chain(*input)));
    std::fs::write(&file, bytemuck::cast_slice(&words)).unwrap();
    let ran = Command::new(&program).arg(&file).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let words = Vec::from_iter(ran.stdout.as_chunks().0.iter().copied().map(u32::from_ne_bytes));
    assert_eq!(words.len(), runs.len() * (1 + OUTPUT_WORDS));
    for ((number, _), answer) in runs.iter().zip(words.chunks(1 + OUTPUT_WORDS)) {
        verdicts[*number].as_mut().unwrap().push((answer[0] != 0).then(|| answer[1..].try_into().unwrap()));
    }
    verdicts
}

/// Runs a unit with a thread for each input. The error says where one of them panicked.
fn launch(device: &Device, program: &Program, inputs: &[Input]) -> Result<Vec<Output>, String> {
    let threads = inputs.len() as u32;
    let (inputs, mut outputs) = (Buffer::from(inputs.to_vec()), Buffer::<Output>::zeroed(inputs.len()));
    let buffers = vec![Argument::Read(&inputs), Argument::Own(&mut outputs)];
    let arguments = Arguments { uniforms: vec![threads; 2], buffers, ..Arguments::default() };
    match device.launch_program(threads, program, arguments).and_then(|()| device.finish()) {
        Ok(()) => Ok(outputs.into_vec().unwrap()),
        Err(error @ Error::Panic { .. }) => Err(error.to_string()),
        Err(error) => panic!("{}: {error}\n{}", device.name(), program.module()),
    }
}

/// What `device` gives for each input. Those at which rustc's code panics run alone, and the others together.
fn outcomes(
    device: &Device,
    program: &Program,
    inputs: &[Input],
    expected: &[Option<Output>],
) -> Vec<Option<Output>> {
    let calm =
        Vec::from_iter(inputs.iter().zip(expected).filter(|(_, it)| it.is_some()).map(|(input, _)| *input));
    let together = if calm.is_empty() { Ok(Vec::new()) } else { launch(device, program, &calm) };
    let mut together =
        together.inspect_err(|error| println!("{}: {error}", device.name())).into_iter().flatten();
    let alone = |input: &Input| launch(device, program, &[*input]).ok().map(|outputs| outputs[0]);
    inputs
        .iter()
        .zip(expected)
        .map(|(input, it)| if it.is_some() { together.next() } else { alone(input) })
        .collect()
}
