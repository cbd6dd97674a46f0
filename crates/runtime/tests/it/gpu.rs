//! Launches on a GPU: its limits, its caches, and the ways in which it fails.

use std::fmt::Write;
use std::ops::ControlFlow;

use raywarp_kernel::Buffer;
use raywarp_kernel::host::{Argument, Arguments};
use raywarp_runtime::{Device, Error, Launch, Limits, Program};
use raywarp_testing::{gpu, limited_gpu};

use crate::harness::{TIGHT, program, run};

/// `output[i] += input[i] + i`, failing where the input is the uniform.
fn accumulator() -> Program {
    program(
        r#"uniforms 1
        memory @input read 1
        memory @output own 1
        entry fn accumulate(%i:u32) {
          %in:u32 = load @input[%i]
          %fine:bool = ne %in, $0
          check %fine "refused"
          %sum:u32 = load @output[%i]
          %sum = add %sum, %in
          %sum = add %sum, %i
          store @output[%i] %sum
        }"#,
    )
}

fn arguments<'a>(refused: u32, input: &'a Buffer<u32>, output: &'a mut Buffer<u32>) -> Arguments<'a> {
    Arguments {
        uniforms: vec![refused],
        buffers: vec![Argument::Read(input), Argument::Own(output)],
        ..Arguments::default()
    }
}

fn agrees_with_the_interpreter(
    gpu: &Device,
    threads: u32,
    text: &str,
    uniforms: &[u32],
    contents: &[Vec<u32>],
) {
    let program = program(text);
    let [expected, found] = [&Device::interpreter(), gpu]
        .map(|device| run(device, threads, &program, uniforms, contents).unwrap());
    assert!(expected != contents && found == expected, "{text}");
}

#[test]
fn every_thread_runs_once_at_any_size() -> Result<(), Error> {
    let Some(gpu) = gpu() else { return Ok(()) };
    let program = accumulator();
    // The last two have more than 65,535 groups.
    for (threads, size) in [(0, 64), (1, 64), (1000, 100), (5000, u32::MAX), (200_003, 3), (5_000_001, 64)] {
        let (input, mut output) =
            (Buffer::zeroed(threads as usize + 9), Buffer::zeroed(threads as usize + 9));
        for _ in 0..2 {
            gpu.launch_program(
                Launch::new(threads).workgroup_size(size),
                &program,
                arguments(1, &input, &mut output),
            )?;
        }
        assert!(output.read()?.iter().copied().eq((0..threads).map(|index| 2 * index).chain([0; 9])));
    }
    Ok(())
}

#[test]
fn a_buffer_past_the_binding_limit_is_paged() {
    let Some(gpu) = limited_gpu(Limits { storage_bindings: 16, ..TIGHT }) else { return };
    // Elements of three words straddle the pages, and those of four do not.
    let text = "memory @triples read 3\nmemory @quads own 4\nmemory @cells atomic 1\nentry fn main(%i:u32) {
        %mirror:u32 = sub 1499, %i
        %x:u32, %y:u32, %z:u32 = load @triples[%mirror * 3]
        %p:u32, %q:u32 = load @quads[%i * 4 + 1]
        %old:u32 = atomic add @cells[%i * 3] %q
        %seen:u32 = atomic compare_swap @cells[%i * 3 + 1] %x, %p
        store @quads[%i * 4] %seen, %y, %z, %old\n}";
    agrees_with_the_interpreter(
        &gpu,
        1500,
        text,
        &[],
        &[4500, 6000, 4500].map(|words| Vec::from_iter(0..words)),
    );
}

#[test]
fn more_buffers_than_bindings_are_packed() {
    let Some(gpu) = limited_gpu(Limits { storage_bindings: 4, ..TIGHT }) else { return };
    let (mut memories, mut body, mut contents) = (String::new(), String::new(), Vec::new());
    for n in 0..18 {
        let (access, words) =
            [("read", 4), ("own", 2), ("atomic", 1), ("read", 3), ("own", 4), ("read", 2)][n % 6];
        writeln!(memories, "memory @m{n} {access} {words}").unwrap();
        let statement = match access {
            "read" => format!("%x, %y = load @m{n}[%i * {words}]\n%sum = add %sum, %x\n%sum = mul %sum, %y"),
            "own" => format!("%x = load @m{n}[%i * {words} + 1]\nstore @m{n}[%i * {words}] %x, %sum"),
            _ => format!("%x = atomic add @m{n}[%i] %sum"),
        };
        writeln!(body, "{statement}").unwrap();
        contents.push(Vec::from_iter((0..words * (10 + n as u32)).map(|word| 2 * word + 101 * n as u32)));
    }
    // The uniforms are too many for a uniform buffer too.
    let text = format!(
        "uniforms 100\n{memories}entry fn main(%i:u32) {{\n%sum:u32 = copy $99\n%x:u32 = copy 0\n%y:u32 = copy 0\n{body}}}"
    );
    agrees_with_the_interpreter(&gpu, 10, &text, &Vec::from_iter(0..100), &contents);
}

#[test]
fn buffers_that_cannot_be_bound_are_refused() {
    let Some(gpu) = limited_gpu(TIGHT) else { return };
    let error = run(&gpu, 1, &accumulator(), &[1], &[vec![0; 100_000], vec![0]]).unwrap_err();
    assert!(matches!(error, raywarp_runtime::Error::TooLarge { .. }), "{error}");
}

#[test]
fn a_function_may_have_hundreds_of_parameters() {
    let Some(gpu) = gpu() else { return };
    let all = |each: fn(u32) -> String| String::from_iter((0..300).map(each));
    let (parameters, sums) =
        (all(|n| format!("%p{n}:u32 ")), all(|n| format!("%p0 = mul %p0, 3\n%p0 = add %p0, %p{n}\n")));
    let text = format!(
        "memory @out own 1\nfn sum({parameters}) -> u32 {{\n{sums}return %p0\n}}\n\
         entry fn main(%i:u32) {{\n%s:u32 = call sum({})\nstore @out[%i] %s\n}}",
        all(|n| format!("{n} "))
    );
    agrees_with_the_interpreter(&gpu, 1, &text, &[], &[vec![0]]);
}

#[test]
fn buffers_follow_their_launches_from_device_to_device() -> Result<(), Error> {
    let (Some(first), Some(second)) = (gpu(), gpu()) else { return Ok(()) };
    let (program, input, mut output) = (accumulator(), Buffer::from(vec![10, 20]), Buffer::zeroed(2));
    for device in [&first, &second, &Device::interpreter(), &first, &first] {
        device.launch_program(2, &program, arguments(0, &input, &mut output))?;
    }
    output.write()?[0] += 1;
    first.launch_program(2, &program, arguments(0, &input, &mut output))?;
    assert_eq!(output.read()?, [61, 126]);
    Ok(())
}

#[test]
fn compiling_and_uploading_happen_once() -> Result<(), Error> {
    let Some(gpu) = gpu() else { return Ok(()) };
    let (program, input, mut output) = (accumulator(), Buffer::from(vec![1; 100]), Buffer::zeroed(100));
    gpu.launch_program(0, &program, arguments(0, &input, &mut output))?;
    let prepared = gpu.statistics();
    assert_eq!((prepared.submits, prepared.device_bytes), (0, 800));
    for _ in 0..50 {
        gpu.launch_program(100, &program, arguments(0, &input, &mut output))?;
    }
    gpu.finish()?;
    let after = gpu.statistics();
    assert_eq!(
        (after.submits, after.compile_time, after.peak_device_bytes),
        (50, prepared.compile_time, 800)
    );
    assert!(!after.longest_submission.is_zero() && after.longest_submission <= after.busy_time);
    drop((input, output));
    assert_eq!(gpu.statistics().device_bytes, 0);
    Ok(())
}

#[test]
fn threads_can_share_a_device() {
    let Some(gpu) = gpu() else { return };
    let (program, input) = (accumulator(), Buffer::from(vec![7; 300]));
    let launch = |refused| -> Result<u32, Error> {
        let mut output = Buffer::zeroed(300);
        (0..20)
            .try_for_each(|_| gpu.launch_program(300, &program, arguments(refused, &input, &mut output)))?;
        Ok(output.read()?[299])
    };
    std::thread::scope(|scope| {
        for refused in [0, 7, 1, 2] {
            scope.spawn(move || assert_eq!(launch(refused).ok(), (refused != 7).then_some(20 * 306)));
        }
    });
}

#[test]
fn a_failure_reaches_everything_computed_from_it() {
    let Some(gpu) = gpu() else { return };
    let (program, input) = (accumulator(), Buffer::from(vec![5]));
    let (mut middle, mut last, mut apart) = (Buffer::zeroed(1), Buffer::zeroed(1), Buffer::zeroed(1));
    gpu.launch_program(1, &program, arguments(5, &input, &mut middle)).unwrap();
    // The failure may or may not be known by now.
    let second = gpu.launch_program(1, &program, arguments(0, &middle, &mut last));
    let error = second.and_then(|()| Ok(last.read()?)).unwrap_err();
    assert_eq!(error.to_string(), "test.ir:7:1: `accumulate` panicked: refused");
    assert!(matches!(middle.read().map_err(Error::from), Err(Error::Panic { .. })));

    gpu.launch_program(1, &program, arguments(0, &input, &mut apart)).unwrap();
    assert_eq!(apart.read().unwrap(), [5]);
    gpu.finish().expect("the failure has been reported");
}

#[test]
fn progress_can_cancel() -> Result<(), Error> {
    let Some(gpu) = gpu() else { return Ok(()) };
    let (input, mut output) = (Buffer::from(vec![1; 1 << 20]), Buffer::zeroed(1 << 20));
    let launch = Launch::new(1 << 20)
        .progress(|done| if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) });
    assert!(matches!(
        gpu.launch_program(launch, &accumulator(), arguments(0, &input, &mut output)),
        Err(Error::Cancelled)
    ));
    assert!((1..1 << 20).contains(&output.read()?.iter().filter(|&&sum| sum != 0).count()));
    Ok(())
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(gpu) = gpu() else { return };
    let (program, input, mut output) = (accumulator(), Buffer::from(vec![1]), Buffer::zeroed(1));
    gpu.launch_program(1, &program, arguments(0, &input, &mut output)).unwrap();
    gpu.simulate_loss();
    let launched = gpu.launch_program(1, &program, arguments(0, &input, &mut output));
    for result in [launched, gpu.finish(), output.read().map(drop).map_err(Error::from)] {
        assert!(matches!(result, Err(Error::Lost { .. })), "{result:?}");
    }
}

#[test]
fn arguments_must_fit_the_program() {
    let (device, program, input) = (Device::interpreter(), accumulator(), Buffer::zeroed(4));
    let message = |threads: u32, arguments| {
        device.launch_program(threads, &program, arguments).unwrap_err().to_string()
    };
    let (mut short, mut huge) = (Buffer::zeroed(2), Buffer::zeroed(usize::MAX / 2));
    assert!(
        message(1, Arguments::default()).ends_with("it takes (1, 2) uniform words and buffers, not (0, 0)")
    );
    assert!(message(3, arguments(1, &input, &mut short)).ends_with("a `&mut` buffer has 2"));
    assert!(message(1, arguments(1, &input, &mut huge)).ends_with("a buffer must be under 16 GiB"));
}

#[test]
fn a_long_chain_of_branches_is_right_or_refused() {
    let Some(device) = gpu() else { return };
    for depth in [70, 90] {
        let mut text = String::from("memory @out own 1\nentry fn main(%i:u32) {\n");
        for arm in 0..depth {
            writeln!(
                text,
                "%is{arm}:bool = eq %i, {arm}\nif %is{arm} {{\nstore @out[%i] {}\n}} else {{",
                arm * arm
            )
            .unwrap();
        }
        text += &"}\n".repeat(depth as usize + 1);
        match run(&device, depth, &program(&text), &[], &[vec![0; depth as usize]]) {
            Ok(buffers) => assert_eq!(buffers[0], Vec::from_iter((0..depth).map(|arm| arm * arm))),
            Err(error) => assert!(depth == 90 && error.to_string().contains("nest 90 deep"), "{error}"),
        }
    }
}
