//! Every operation on every type, on the GPU against the interpreter.

use std::fmt::Write;

use raywarp_compiler::ir::{Op, Type};
use raywarp_runtime::Device;

use crate::harness::{program, run};

const TYPES: [Type; 4] = [Type::Bool, Type::U32, Type::I32, Type::F32];
const INTEGERS: [i32; 14] = [0, 1, 2, 7, 31, 32, 33, 1000, 0x0100_0001, i32::MAX, i32::MIN, -1000, -7, -1];
const FLOATS: [f32; 16] = [
    0.0,
    -0.0,
    0.5,
    -0.75,
    1.5,
    2.5,
    -3.5,
    1e9,
    2147483648.0,
    4294967040.0,
    4294967296.0,
    -3e9,
    f32::MAX,
    f32::INFINITY,
    f32::NEG_INFINITY,
    f32::NAN,
];
/// Inside the domain of every function, where GPUs promise some accuracy.
const TAME_FLOATS: [f32; 5] = [0.125, 0.3, 0.5, 0.8125, 0.9];

/// Whether the operation rounds in a way that each device chooses.
fn is_approximate(op: Op, to: Type) -> bool {
    use Op::*;
    let exact = [Copy, Exact, Convert, Bitcast, Neg, Abs, Floor, Ceil, Trunc, RoundEven];
    to == Type::F32 && !exact.contains(&op) && ![Min, Max, Lesser, Greater, Select].contains(&op)
}

fn agree(op: Op, to: Type, expected: u32, found: u32) -> bool {
    let (a, b) = (f32::from_bits(expected), f32::from_bits(found));
    match to {
        _ if is_approximate(op, to) => (a - b).abs() <= 1e-3,
        Type::F32 => a == b || (a.is_nan() && b.is_nan()),
        _ => expected == found,
    }
}

/// Runs, on each pair of `words`, the operations on `from` that are approximate, or those that are not.
fn compare(gpu: &Device, from: Type, approximate: bool, words: &[u32]) {
    // Each operation takes both words, then one word twice, then each constant as its second operand.
    let constants = words.iter().filter(|_| !approximate).map(|word| format!("{word}:TYPE"));
    let seconds = Vec::from_iter(["%b_TYPE".to_owned(), "%a_TYPE".to_owned()].into_iter().chain(constants));
    let pairs = Vec::from_iter(words.iter().flat_map(|&a| words.iter().map(move |&b| [a, b])));
    let mut text = format!(
        "memory @in read 2\nmemory @out own 1\nentry fn main(%i:u32) {{\n\
         %case:u32 = div %i, {count}\n%pair:u32 = rem %i, {count}\n%a:{from}, %b:u32 = load @in[%pair * 2]\n",
        count = pairs.len()
    );
    for ty in TYPES {
        writeln!(text, "%a_{ty}:{ty} = bitcast %a\n%b_{ty}:{ty} = bitcast %b").unwrap();
    }
    text += "switch %case {\n";

    let mut cases = Vec::new();
    for (&op, to) in Op::ALL.iter().flat_map(|op| TYPES.map(|to| (op, to))) {
        if op.evaluate(from, to, [0; 3]).is_none() || is_approximate(op, to) != approximate {
            continue;
        }
        let others = match op {
            Op::Shl | Op::Shr => Type::U32,
            Op::Select => to,
            _ => from,
        };
        for second in &seconds[..if op.arity() == 2 { seconds.len() } else { 1 }] {
            let operands =
                ["%a", second, "1:TYPE"][..op.arity()].join(", ").replace("TYPE", &others.to_string());
            let (n, line) = (cases.len(), format!("{} {operands}", op.name()));
            writeln!(text, "case {n} {{\n%r{n}:{to} = {line}\n%word:u32 = bitcast %r{n}\n}}").unwrap();
            cases.push((op, to, line));
        }
    }

    let program = program(&(text + "default {\n}\n}\nstore @out[%i] %word\n}"));
    let contents = [pairs.concat(), vec![0; cases.len() * pairs.len()]];
    let [expected, found] = [&Device::interpreter(), gpu]
        .map(|device| run(device, contents[1].len() as u32, &program, &[], &contents).unwrap());
    let inputs = cases.iter().flat_map(|case| pairs.iter().map(move |pair| (case, pair)));
    let mut wrong = String::new();
    for (((op, to, line), pair), (&expected, &found)) in inputs.zip(expected[1].iter().zip(&found[1])) {
        if !agree(*op, *to, expected, found) && wrong.len() < 4000 {
            writeln!(wrong, "{from} to {to}, `{line}` of {pair:x?}: {found:#x}, not {expected:#x}").unwrap();
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn operations_agree_with_the_interpreter() {
    for gpu in raywarp_testing::every_lanes().into_iter().chain(raywarp_testing::gpu()) {
        compare(&gpu, Type::Bool, false, &[0, 1]);
        compare(&gpu, Type::U32, false, &INTEGERS.map(i32::cast_unsigned));
        compare(&gpu, Type::I32, false, &INTEGERS.map(i32::cast_unsigned));
        compare(&gpu, Type::F32, false, &FLOATS.map(f32::to_bits));
        compare(&gpu, Type::F32, true, &TAME_FLOATS.map(f32::to_bits));
    }
}
