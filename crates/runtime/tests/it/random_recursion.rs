//! Seeded random recursive programs: before the passes, with fixed stacks, and suspended at several fuels.
//!
//! With `--nocapture` the tests print how many programs had each shape, and how many really suspended.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Mutex;

use rayon::prelude::*;
use raywarp_compiler::passes::{self, Lowering};
use raywarp_runtime::{Device, Launch, Program};

use crate::harness::{after_passes, program, run};
use crate::random::{Generator, seeds};

const THREADS: u32 = 8;
const GROUP: u32 = 2;
/// The most recursive calls that a thread makes, and so the greatest depth.
const CALLS: u32 = 24;
const TYPES: [&str; 3] = ["u32", "u32", "f32"];

/// Functions `r0`, `r1` and so on, which may all call each other. Each returns some of a sum, a trace and a float.
#[derive(Default)]
pub struct Cycle {
    /// The number of results of each.
    results: Vec<usize>,
    current: usize,
    /// The forms of call that the program may use.
    forms: Vec<&'static str>,
    shapes: BTreeSet<&'static str>,
}

impl Generator {
    fn cycle(&mut self) -> &mut Cycle {
        self.cycle.as_mut().unwrap()
    }

    /// Calls a function, and returns the registers that hold its results.
    fn call(&mut self, callee: usize, depth: &str, argument: &str) -> Vec<String> {
        let results = Vec::from_iter(
            TYPES[..self.cycle().results[callee]]
                .iter()
                .map(|&ty| self.define(ty, format!("copy {}", if ty == "f32" { "0.0" } else { "0" }))),
        );
        let constant = if self.below(8) == 0 { "%b" } else { "%k" };
        let extra = if callee % 2 == 1 { ", true" } else { "" };
        self.line(format!(
            "{} = call r{callee}({depth}, {constant}, {argument}, %c{extra})",
            results.join(", ")
        ));
        results
    }

    pub fn recursive_call(&mut self) {
        let (forms, functions) = (self.cycle().forms.clone(), self.cycle().results.len());
        let (mut form, callee, current) = (self.pick(&forms), self.below(functions), self.cycle().current);
        if matches!(form, "tail" | "linear") && self.cycle().results[callee] < self.cycle().results[current] {
            form = "sum";
        }
        let around = [("loop", "in a loop"), ("case", "in a switch"), ("default", "in a switch")];
        let around =
            Vec::from_iter(around.iter().filter(|(word, _)| self.around.iter().any(|open| open == word)));
        let kind = if callee == current { "direct" } else { "mutual" };
        self.cycle().shapes.extend([form, kind].into_iter().chain(around.iter().map(|(_, shape)| *shape)));

        let left = self.define("u32", "load @calls[0]".to_owned());
        let least = self.define("u32", format!("min {left}, %p"));
        let goes_on = self.define("bool", format!("ne {least}, 0"));
        self.line(format!("if {goes_on} {{"));
        let [fewer, depth] = [&left, "%p"].map(|count| self.define("u32", format!("sub {count}, 1")));
        self.line(format!("store @calls[0] {fewer}"));
        let argument = self.value();
        match form {
            "tail" | "linear" => {
                let mut results = self.call(callee, &depth, &argument);
                results.truncate(self.cycle().results[current]);
                for (result, ty) in results.iter_mut().zip(TYPES).filter(|_| form == "linear") {
                    (0..self.below(3)).for_each(|_| *result = self.affine(result, ty));
                }
                self.line(format!("return {}", results.join(", ")));
            }
            "sum" => {
                let results = self.call(callee, &depth, &argument);
                self.line(format!("%s = add %s, {}", results[0]));
                results.get(2).inspect(|float| self.line(format!("%x = add %x, {float}")));
            }
            "behind &&" => {
                let bit = self.small(1);
                let holds = self.define("bool", format!("eq {bit}, 0"));
                self.line(format!("if {holds} {{"));
                let result = self.call(callee, &depth, &argument).remove(0);
                self.line(format!("{holds} = lt {result}, %b\n}}\n%a = select {holds}, %a, %c"));
            }
            "in an argument" => {
                let inner = self.call(callee, &depth, &argument).remove(0);
                let outer = self.call(current, &depth, &inner).remove(0);
                self.line(format!("%a = xor {outer}, {inner}"));
            }
            "array in a frame" => {
                let words =
                    Vec::from_iter((0..5).map(|_| self.define("u32", "copy 0".to_owned()))).join(", ");
                self.line(format!("{words} = load @scratch[0]"));
                let result = self.call(callee, &depth, &argument).remove(0);
                self.line(format!("store @scratch[0] {words}\n%b = add %b, {result}"));
            }
            _ => {
                let results = self.call(callee, &depth, "%b");
                ["%b", "%c", "%x"]
                    .iter()
                    .zip(results)
                    .for_each(|(to, result)| self.line(format!("{to} = copy {result}")));
            }
        }
        self.line("}");
    }

    /// One affine step. Floats stay small multiples of a half, so their arithmetic is exact.
    fn affine(&mut self, value: &str, ty: &str) -> String {
        let (term, factor) = match ty {
            "f32" => (self.pick(&["1.5", "-3.0", "%y"]).to_owned(), "-1.0".to_owned()),
            _ => (self.value(), self.value()),
        };
        let last =
            if ty == "f32" { format!("fma {value}, {factor}, {term}") } else { format!("add %s, {value}") };
        let steps =
            [format!("add {term}, {value}"), format!("sub {term}, {value}"), format!("sub {value}, {term}")];
        let step = self.pick(&[&steps[..], &[format!("mul {factor}, {value}"), last]].concat());
        self.define(ty, step)
    }

    fn function(&mut self, number: usize) {
        let results = self.cycle().results[number];
        (self.cycle().current, self.fixed) = (number, vec!["%p".to_owned(), "%k".to_owned()]);
        self.ending = format!("return {}", ["%s", "%c", "%x"][..results].join(", "));
        let (extra, types) = (if number % 2 == 1 { ", %odd:bool" } else { "" }, TYPES[..results].join(", "));
        self.line(format!(
            "fn r{number}(%p:u32, %k:u32, %b:u32, %c:u32{extra}) -> {types} {{\n%a:u32 = mul %b, 5\n%s:u32 = xor %b, %k\n\
             %low:u32 = and %b, 7\n%y:f32 = convert %low\n%x:f32 = copy %y"
        ));
        let depth = 1 + self.below(3);
        self.body("if true {".to_owned(), depth);
        self.line("}");
        if self.below(4) > 0 {
            self.recursive_call();
        }
        self.line("%s = add %s, %a\n%s = add %s, %c");
        self.line(self.ending.clone() + "\n}");
    }
}

pub fn generate(seed: u64) -> (String, BTreeSet<&'static str>) {
    const FORMS: [&str; 7] =
        ["tail", "linear", "sum", "behind &&", "in an argument", "array in a frame", "in and out"];
    let head = "uniforms 1\nmemory @out own 3\nmemory @scratch private 5\nmemory @calls private 1\n";
    let mut generator = Generator::new(seed, head);
    let has_barriers = generator.below(6) == 0;
    let results = Vec::from_iter((0..generator.pick(&[1, 1, 2, 3])).map(|_| 1 + generator.below(3)));
    let forms = Vec::from_iter((0..1 + generator.below(4)).map(|_| generator.pick(&FORMS)));
    let shapes = [(has_barriers, "barriers"), (results.iter().any(|&count| count > 1), "several results")];
    let shapes = shapes.into_iter().filter_map(|(has, shape)| has.then_some(shape)).collect();
    generator.cycle = Some(Cycle { results: results.clone(), current: 0, forms, shapes });
    if has_barriers {
        generator.line(format!("group {GROUP}\nmemory @passed workgroup {GROUP}"));
    }
    (0..results.len()).for_each(|number| generator.function(number));

    let depth = generator.pick(&["3", "%depth", "%depth"]);
    generator.line(
        "entry fn main(%i:u32) {\nstore @scratch[0] 1, 2, 3, 4, 5\n%c:u32 = mul %i, 0x9e3779b9\n%k:u32 = shr %c, 9\n\
         %b:u32 = copy %i\n%depth:u32 = shr %c, 26\n%x:f32 = copy 0.0\n%turn:u32 = copy 0\nloop 'turns {",
    );
    generator.line(format!("store @calls[0] {CALLS}"));
    let returned = generator.call(0, depth, "%b");
    ["%b", "%c", "%x"]
        .iter()
        .zip(returned)
        .for_each(|(to, result)| generator.line(format!("{to} = add {to}, {result}")));
    if has_barriers {
        generator.line(format!(
            "%local_index:u32 = rem %i, {GROUP}\n%other:u32 = xor %local_index, 1\nstore @passed[%local_index] %b\nbarrier\n\
             %b = load @passed[%other]\nbarrier"
        ));
    }
    let turns = generator.pick(&["1", "2", "$0"]);
    generator.line(format!(
        "%turn = add %turn, 1\n%over:bool = eq %turn, {turns}\nif %over {{\nbreak 'turns\n}}\n}}\n\
         %twice:f32 = add %x, %x\n%whole:i32 = convert %twice\nstore @out[%i * 3] %b, %c, %whole\n}}"
    ));
    (generator.text, generator.cycle.unwrap().shapes)
}

/// The output, and whether it took more than one dispatch.
fn results(device: &Device, program: &Program, fuel: Option<u32>) -> (Vec<Vec<u32>>, bool) {
    let mut reports = 0;
    let launch = Launch::new(THREADS).workgroup_size(GROUP).progress(|_| {
        reports += 1;
        ControlFlow::Continue(())
    });
    let launch = fuel.into_iter().fold(launch, Launch::fuel);
    let output = run(device, launch, program, &[2], &[vec![0; 3 * THREADS as usize]]);
    (output.unwrap_or_else(|error| panic!("{error}\n{}", program.module())), reports > 1)
}

/// Compares `count` programs on `device`, at each fuel, with the interpreter's run of the original.
fn compare(device: &Device, count: u64, fuels: &[u32]) {
    let (interpreter, tally) = (Device::interpreter(), Mutex::new(BTreeMap::<&str, u64>::new()));
    seeds(count).into_par_iter().for_each(|seed| {
        let (text, mut shapes) = generate(seed);
        let original = program(&text);
        let expected = results(&interpreter, &original, None).0;
        // A long run gives each program one of the fuels, to get through more of them.
        let fuels = if seed < 1000 { fuels } else { &fuels[seed as usize % fuels.len()..][..1] };
        for &fuel in fuels {
            let (found, suspended) = results(device, &original, Some(fuel));
            assert_eq!(found, expected, "seed {seed} at fuel {fuel}:\n{text}");
            shapes.extend(suspended.then_some("suspended"));
        }
        let mut module = original.module().clone();
        let cycles = passes::lower_recursion(&mut module, 2 * CALLS).unwrap();
        let [.., fixed] = after_passes(&module);
        assert_eq!(results(&interpreter, &fixed, None).0, expected, "seed {seed}:\n{text}\n{module}");

        shapes.extend(cycles.iter().map(|cycle| match cycle.lowering {
            Lowering::Loop => "became a loop",
            Lowering::Accumulated => "became accumulators",
            Lowering::Machine | Lowering::Outlined => "became a machine",
        }));
        let mut tally = tally.lock().unwrap();
        shapes.into_iter().chain(["programs"]).for_each(|shape| *tally.entry(shape).or_default() += 1);
        if tally["programs"].is_multiple_of(500) {
            println!("{}: {tally:?}", device.name());
        }
    });
    let tally = tally.into_inner().unwrap();
    println!("{}: {tally:?}", device.name());
    assert!(2 * tally["suspended"] > tally["programs"] && 4 * tally["became a machine"] > tally["programs"]);
}

#[test]
fn in_the_interpreter() {
    compare(&Device::interpreter(), 300, &[60, 2000]);
}

#[test]
fn in_simd_lanes() {
    raywarp_testing::every_lanes().iter().for_each(|lanes| compare(lanes, 60, &[150, 1 << 13]));
}

#[test]
fn on_the_gpu() {
    raywarp_testing::gpu().inspect(|gpu| compare(gpu, 40, &[150, 3000, 1 << 13]));
}
