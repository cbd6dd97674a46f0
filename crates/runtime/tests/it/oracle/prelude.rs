//! Every function of the prelude against the real one, on edge values. `prelude.txt` lists the calls.

use std::collections::BTreeMap;
use std::fmt::Write;

use raywarp_compiler::rust::{Entry, Resident, unreached_prelude};
use raywarp_runtime::{Device, Program};

use super::{INPUT_WORDS, Input, Output, ask_rustc, library, outcomes};
use crate::random::Generator;

const FLOATS: [f32; 24] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    -0.5,
    2.0,
    -3.0,
    2.5,
    0.499_999_97,
    0.1,
    -0.2,
    89.0,
    -1e-9,
    8_388_609.0,
    5e9,
    3e19,
    f32::MAX,
    f32::MIN,
    f32::MIN_POSITIVE,
    1e-42,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];
/// Floats at which a GPU promises its usual accuracy, as long as the result is finite.
const TAME: [f32; 8] = [0.0, 1.0, -1.0, 0.5, -0.75, 2.0, -3.0, 0.125];
const INTEGERS: [i32; 12] = [0, 1, 2, 3, 5, 31, 32, 64, i32::MAX, i32::MIN, -2, -1];

/// The words of the input from here on are integers, whatever the type. The very last chooses the call.
const FIRST_INTEGER: usize = 16;
/// How many of the inputs at which a call panics are tried. Each needs a launch of its own.
const PANICS_FOR_A_CALL: usize = 6;

/// A unit that reaches the members of `Dyn` and `DynList`, which `objects.rs` holds to the real ones.
const OBJECTS: &str = "pub fn run(_: [u32; 20], _: &mut Out) {} trait Item {}
    #[kernel] fn objects(_: u32, one: &raywarp_kernel::Dyn<dyn Item>, many: &raywarp_kernel::DynList<dyn Item>) {
        many.with(0, |_| one.get());
    }";

/// What has no counterpart that a unit could call. `tables.rs`, `bindings.rs`, `natives.rs` and the tests of ray queries
/// hold these to the real ones.
const NEEDS_A_LAUNCH: [&str; 15] = [
    "deref",
    "call",
    "trace",
    "load",
    "store",
    "swap",
    "fetch_add",
    "fetch_sub",
    "fetch_and",
    "fetch_or",
    "fetch_xor",
    "fetch_min",
    "fetch_max",
    "compare_exchange",
    "compare_exchange_weak",
];

/// The calls for one type.
struct Group {
    ty: &'static str,
    /// The marks of their lines, which `prelude.txt` explains.
    marks: &'static str,
    calls: Vec<&'static str>,
}

fn groups() -> Vec<Group> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for line in include_str!("prelude.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let (head, calls) = line.split_once(": ").unwrap();
        let (types, marks) = head.split_at(head.find(['~', '@', '*']).unwrap_or(head.len()));
        for ty in types.split_whitespace() {
            groups.entry((ty, marks)).or_default().extend(calls.split(" ; "));
        }
    }
    groups.into_iter().map(|((ty, marks), calls)| Group { ty, marks, calls }).collect()
}

impl Group {
    fn is_approximate(&self) -> bool {
        self.marks.contains(['~', '@'])
    }

    fn is_double(&self) -> bool {
        self.ty == "f64" || self.ty.starts_with('D')
    }

    fn is_float(&self) -> bool {
        !self.ty.starts_with(['u', 'i', 'U', 'I', 'B'])
    }

    /// An expression of the group's type, from the words that start at `first`.
    fn value(&self, first: usize) -> String {
        let ty = self.ty;
        let length = ty.chars().find_map(|it| it.to_digit(10)).unwrap_or(4) as usize;
        let components = |first: usize, component: fn(usize) -> String| {
            Vec::from_iter((0..length).map(|at| component((first + 3 * at) % FIRST_INTEGER))).join(", ")
        };
        let float = |at| format!("f32::from_bits(input[{at}]) as F");
        let matrix = |columns: usize| {
            let columns = (0..columns).map(|at| components(first + 5 * at, float));
            format!("{ty}::from_cols_array(&[{}])", Vec::from_iter(columns).join(", "))
        };
        match ty {
            "f32" | "f64" => float(first),
            "f16" => format!("raywarp_kernel::f16::from_f32({})", float(first)),
            "u32" | "i32" => format!("input[{first}] as {ty}"),
            // The word's sign moves to the top of the narrow number, so that it has the same edges.
            "u8" | "i8" | "u16" | "i16" => {
                format!(
                    "(input[{first}] & !0 >> (33 - T::BITS) | input[{first}] >> 31 << (T::BITS - 1)) as T"
                )
            }
            "u64" | "i64" | "usize" | "isize" => {
                format!("((input[{}] as u64) << 32 | input[{first}] as u64) as {ty}", first + 3)
            }
            _ if ty.contains("Quat") => format!("{ty}::from_xyzw({})", components(first, float)),
            _ if ty.contains("Mat") => matrix(length),
            _ if ty.contains("Affine") => matrix(length + 1),
            _ if self.is_float() => format!("{ty}::new({})", components(first, float)),
            _ if ty.starts_with('B') => {
                format!("{ty}::new({})", components(first, |at| format!("input[{at}] % 2 == 0")))
            }
            _ => format!("{ty}::new({})", components(first, |at| format!("input[{at}] as _"))),
        }
    }

    fn unit(&self) -> String {
        let [a, b, c] = [0, 1, 2].map(|first| self.value(first));
        let (ty, float) = (self.ty, if self.is_double() { "f64" } else { "f32" });
        let mut text = format!(
            "use raywarp_kernel::{{Stack, f16, glam::*}}; use std::{{{float}::consts::*, cmp::*, iter, mem::*, num::*}};\n\
             type T = {ty}; type F = {float};\n\
             pub fn run(input: [u32; {INPUT_WORDS}], out: &mut Out) {{\n\
             let (a, b, c, s) = ({a}, {b}, {c}, f32::from_bits(input[13]) as F);\n\
             let (n, k, i) = (input[16], input[17] as i32, input[18] as usize);\n\
             let (mut o, mut all, r) = ((n < 3).then_some(a), [a, b, c, b, a], if n < 3 {{ Ok(a) }} else {{ Err(n) }});\n\
             match input[19] {{\n"
        );
        for (number, call) in self.calls.iter().enumerate() {
            writeln!(text, "{number} => {{ let value = {{ {call} }}; value.put(out) }}").unwrap();
        }
        text + "_ => {} } }"
    }

    /// For each call, pairs of edge values in the first components of `a` and `b`, and random ones elsewhere. A scalar
    /// gets every pair.
    fn inputs(&self, floats: &[f32]) -> Vec<Input> {
        let integers = INTEGERS.map(i32::cast_unsigned);
        let edges = if self.is_float() {
            floats.iter().map(|float| float.to_bits()).collect()
        } else {
            integers.to_vec()
        };
        let mut random = Generator::new(0, "");
        let mut inputs = Vec::new();
        let is_scalar = self.ty.starts_with(char::is_lowercase);
        for pair in (0..edges.len() * edges.len()).step_by(if is_scalar { 1 } else { 7 }) {
            // Half of the inputs keep the other components tame, so that one NaN does not hide all else.
            let pool = if pair % 2 == 0 { edges.len().min(8) } else { edges.len() };
            let mut input: Input = std::array::from_fn(|at| match at < FIRST_INTEGER {
                true => edges[random.below(pool)],
                false => integers[random.below(if pair % 3 == 0 { integers.len() } else { 5 })],
            });
            (input[0], input[1]) = (edges[pair / edges.len()], edges[pair % edges.len()]);
            if self.marks.contains('@') {
                input[..FIRST_INTEGER].fill_with(|| (random.below(4001) as f32 / 1000.0 - 2.0005).to_bits());
            }
            inputs.extend((0..self.calls.len() as u32).map(|call| {
                input[INPUT_WORDS - 1] = call;
                input
            }));
        }
        inputs
    }
}

/// Whether the outputs are the same, with floats allowed an error of `relative` plus `absolute`. All NaNs are one value,
/// and so are both zeros if any absolute error is allowed.
fn agree(expected: &Output, found: &Output, relative: f32, absolute: f32) -> bool {
    let floats = expected[expected.len() - 1];
    expected.iter().zip(found).enumerate().all(|(at, (&a, &b))| {
        let (x, y) = (f32::from_bits(a), f32::from_bits(b));
        let is_close =
            (x - y).abs() <= relative * x.abs() + absolute && x.is_finite() && (x != y || absolute > 0.0);
        a == b || at < 16 && floats >> at & 1 != 0 && (x.is_nan() && y.is_nan() || is_close)
    })
}

#[test]
fn every_function_of_the_prelude_has_a_call() {
    let units = Vec::from_iter(groups().iter().map(Group::unit).chain([OBJECTS.to_owned()]));
    let mut unreached =
        unreached_prelude(&library(units.iter().enumerate())).unwrap_or_else(|error| panic!("{error}"));
    let needs_a_launch = |place: &str| NEEDS_A_LAUNCH.iter().any(|name| place.ends_with(&format!(" {name}")));
    unreached.retain(|place| !(place.starts_with("kernel:") && needs_a_launch(place)));
    // What threads share cannot be tried by one thread. The kernels of `rust/{cells, workgroups, textures}.rs` try it.
    unreached.retain(|place| !["cell:", "workgroup:", "texture:"].iter().any(|file| place.starts_with(file)));
    assert!(unreached.is_empty(), "add calls of these to prelude.txt: {unreached:?}");
}

/// The interpreter is held to every edge. Other devices may flush subnormal numbers and lose the sign of zero, and where
/// they round in their own way they get tame values only.
#[test]
fn the_prelude_computes_what_std_and_glam_do() {
    let groups = groups();
    let units = Vec::from_iter(groups.iter().map(Group::unit));
    let normal = Vec::from_iter(FLOATS.into_iter().filter(|float| !float.is_subnormal()));
    let for_devices = |group: &Group| group.inputs(if group.is_approximate() { &TAME } else { &normal });
    let inputs = Vec::from_iter(groups.iter().map(|group| [group.inputs(&FLOATS), for_devices(group)]));
    let verdicts = ask_rustc(&units, &Vec::from_iter(inputs.iter().map(|both| both.concat())));
    let front_end = Resident::new(library(units.iter().enumerate()));
    let (lanes, gpu) = (raywarp_testing::every_lanes(), raywarp_testing::gpu());
    let mut wrong = BTreeMap::new();
    for (number, (group, verdict)) in groups.iter().zip(verdicts).enumerate() {
        let expected = verdict.unwrap_or_else(|message| panic!("{}: {message}", group.ty));
        let module = front_end.compile(&Entry::new(&format!("units::unit{number}"), "entry"));
        let program = Program::new(module.unwrap_or_else(|error| panic!("{error}"))).unwrap();
        let mut compare =
            |device: &Device, inputs: &[Input], expected: &[Option<Output>], tolerance: (f32, f32)| {
                let found = outcomes(device, &program, inputs, expected);
                for ((input, expected), found) in inputs.iter().zip(expected).zip(found) {
                    let agrees = expected
                        .zip(found)
                        .map_or(*expected == found, |(a, b)| agree(&a, &b, tolerance.0, tolerance.1));
                    if !agrees {
                        let call = group.calls[input[INPUT_WORDS - 1] as usize];
                        wrong
                            .entry(format!("{} `{call}` on {}", group.ty, device.name()))
                            .or_insert((*input, *expected, found));
                    }
                }
            };
        let ([edges, milder], relative) = (&inputs[number], if group.is_approximate() { 1e-5 } else { 0.0 });
        let (at_edges, at_milder) = expected.split_at(edges.len());
        let mut panics = vec![0; group.calls.len()];
        let cases = edges.iter().zip(at_edges).filter(|(input, expected)| {
            let count = &mut panics[input[INPUT_WORDS - 1] as usize];
            *count += usize::from(expected.is_none());
            expected.is_some() || *count <= PANICS_FOR_A_CALL
        });
        let (edges, at_edges): (Vec<Input>, Vec<_>) = cases.unzip();
        // The sign of a zero from glam's SIMD code depends on the processor.
        let absolute = if ["Vec3A", "Vec4", "Quat"].contains(&group.ty) { f32::from_bits(1) } else { 0.0 };
        let is_rearranged = group.marks.contains('@');
        let tolerance = if is_rearranged { (1e-4, 1e-4) } else { (relative, absolute) };
        compare(&Device::interpreter(), &edges, &at_edges, tolerance);

        let is_finite = |output: &Output| {
            (0..16)
                .all(|at| output[output.len() - 1] >> at & 1 == 0 || f32::from_bits(output[at]).is_finite())
        };
        let is_promised = |output: &Output| !group.is_approximate() || is_finite(output);
        let cases =
            milder.iter().zip(at_milder).filter(|(_, expected)| expected.as_ref().is_some_and(is_promised));
        let (milder, at_milder): (Vec<Input>, Vec<_>) = cases.unzip();
        let tolerance = if group.is_approximate() { (5e-4, 5e-4) } else { (0.0, f32::MIN_POSITIVE) };
        let devices = lanes.iter().chain(gpu.iter().filter(|_| !group.marks.contains('*')));
        devices.for_each(|device| compare(device, &milder, &at_milder, tolerance));
    }
    let report = wrong.iter().map(|(call, (input, expected, found))| {
        format!("{call}\n of {input:x?}\n is {found:x?}\nnot {expected:x?}\n")
    });
    assert!(wrong.is_empty(), "{}", String::from_iter(report));
}
