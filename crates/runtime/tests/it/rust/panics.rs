//! What panics natively fails the launch on every device, with the same line.

use raywarp_kernel::{Buffer, Stack, kernel};
use raywarp_runtime::Error;

use super::{KERNELS, devices};

#[kernel]
fn fail(i: u32, case: u32, values: &[i32], out: &mut i32) {
    let mut stack = Stack::<u32, 6>::new();
    let n = i as usize;
    match case {
        0 => *out = values[n],                              // index out of bounds
        1 => *out = [1, 2, 3][n],                           // index out of bounds
        2 => *out = 6 / (i as i32 - 7),                     // divide by zero
        3 => *out = i32::MIN / (i as i32 * 2 - 15),         // divide with overflow
        4 => (0..i).for_each(|k| stack.push(k)),            // the stack is full
        5 => *out = *values.get(n).unwrap(),                // on a `None` value
        6 => assert!(i < 7, "too many threads"),            // too many threads
        7 => *out = values[..n].len() as i32,               // range
        _ => *out = if i < 7 { 1 } else { unreachable!() }, // unreachable
    }
}

#[test]
fn a_panic_names_its_line_on_every_device() {
    let is_case = |line: &&str| line.contains(" => ") && line.contains(" // ") && !line.contains("contains");
    let cases = (1..).zip(include_str!("panics.rs").lines()).filter(|(_, line)| is_case(line));
    let cases = Vec::from_iter(cases.map(|(number, line)| (number, line.rsplit("// ").next().unwrap())));
    assert_eq!(cases.len(), 9);
    let values = Buffer::from(vec![1, 2, 3]);
    for device in devices() {
        for (case, &(line, message)) in (0..).zip(&cases) {
            let mut out = Buffer::zeroed(8);
            match device.launch(8, fail::call(case, &values, &mut out)).and_then(|()| device.finish()) {
                Err(Error::Panic { site, .. }) => {
                    assert!(
                        site.file.ends_with("panics.rs") && site.line == line,
                        "{}: {site:?}",
                        device.name()
                    );
                    assert!(site.message.contains(message), "{}: {site:?}", device.name());
                }
                other => panic!("case {case} on {}: {other:?}", device.name()),
            }
        }
    }
}
