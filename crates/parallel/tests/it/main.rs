//! Reductions, scans and sorts against the standard library's, on every kind of device and at several sizes of subgroup.

use std::fmt::Debug;

use glam::Vec3;
use raywarp_kernel::{Buffer, Data, Linkable, Workgroup, kernel, kernels};
use raywarp_parallel::{Key, Max, Min, Operator, Scanner, Sorter, Sum, group};
use raywarp_runtime::{Device, Launch, Limits};

kernels!(raywarp_parallel);

fn devices() -> impl Iterator<Item = Device> {
    let plain = raywarp_testing::limited_gpu(Limits { subgroups: false, ..Limits::NONE });
    let interpreters = [4, 32, 128].map(Device::interpreter_with_subgroups);
    [Device::cpu()]
        .into_iter()
        .chain(interpreters)
        .chain(raywarp_testing::lanes())
        .chain(raywarp_testing::gpu())
        .chain(plain)
}

/// Lengths around the edges of tiles. The last, which the interpreter is spared, has several tiles in each span.
fn lengths(device: &Device, longest: usize) -> Vec<usize> {
    let is_quick = device.name() != "interpreter";
    [0, 1, 2, 97, 3840, 4097, 9001].into_iter().chain(is_quick.then_some(longest)).collect()
}

fn hash(index: usize) -> u32 {
    let mixed = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}

fn check_scans<T: Data + Debug + Linkable + PartialEq>(
    longest: usize,
    value: impl Fn(usize) -> T,
    operator: &impl Operator<T>,
) {
    for device in devices() {
        let mut scanner = Scanner::new(&device);
        for len in lengths(&device, longest) {
            let (input, mut output) = (Buffer::from_iter((0..len).map(&value)), Buffer::zeroed(len));
            let mut expected = vec![operator.identity()];
            (0..len).for_each(|index| expected.push(operator.combine(expected[index], value(index))));
            let case = format!("{len} on {}, subgroups of {:?}", device.name(), device.subgroup_sizes());
            assert_eq!(scanner.reduce(&input, operator).unwrap().read().unwrap(), &expected[len..], "{case}");
            scanner.exclusive_scan(&input, operator, &mut output).unwrap();
            assert!(output.read().unwrap() == &expected[..len], "exclusive, {case}");
            scanner.inclusive_scan(&input, operator, &mut output).unwrap();
            assert!(output.read().unwrap() == &expected[1..], "inclusive, {case}");
        }
    }
}

#[test]
fn sums_wrap_and_extremes_are_found() {
    check_scans(1_100_000, hash, &Sum);
    check_scans(20_000, |index| Vec3::new(hash(index) as f32, -(index as f32), 1.0), &Min);
    let device = Device::cpu();
    assert_eq!(raywarp_parallel::reduce(&device, &Buffer::from(vec![-7_i64, -2, -5]), &Max).unwrap(), -2);
}

/// The map from `x` to `scale * x + offset`, with padding that makes it a large element.
#[derive(Clone, Copy, Data, Debug, Linkable, PartialEq)]
struct Affine {
    scale: u32,
    offset: u32,
    is_odd: [bool; 2],
}

/// Composes maps, which does not commute.
#[derive(Clone, Copy, Data, Linkable)]
struct Compose;

impl Operator<Affine> for Compose {
    fn identity(&self) -> Affine {
        Affine { scale: 1, offset: 0, is_odd: [false; 2] }
    }

    fn combine(&self, first: Affine, then: Affine) -> Affine {
        let offset = first.offset.wrapping_mul(then.scale).wrapping_add(then.offset);
        Affine {
            scale: first.scale.wrapping_mul(then.scale),
            offset,
            is_odd: [first.is_odd[0] != then.is_odd[0], false],
        }
    }
}

#[test]
fn an_operator_of_ones_own_keeps_its_order() {
    check_scans(
        400_000,
        |index| Affine { scale: hash(index) | 1, offset: index as u32, is_odd: [true, false] },
        &Compose,
    );
}

#[kernel]
fn scan_in_rounds(thread: u32, workgroup: &Workgroup<64>, rounds: u32, result: &mut [u32; 2]) {
    *result = [thread, 0];
    for _ in 0..rounds {
        // Threads take different times, so a low fuel suspends them at different places.
        let mut steps = 0;
        while steps < thread % 7 * 9 {
            steps += 1;
        }
        let (before, total) = group::exclusive_scan(workgroup, result[0] % 1000 + steps, &Sum);
        *result = [before, total];
    }
}

#[test]
fn a_workgroup_scans_in_a_kernel_that_is_suspended() {
    let mut expected = Vec::from_iter((0..192).map(|thread| [thread, 0]));
    for _ in 0..3 {
        for (threads, first) in expected.chunks_mut(64).zip([0, 64, 128]) {
            let mut total = 0;
            for (result, thread) in threads.iter_mut().zip(first..) {
                (result[0], total) = (total, total + result[0] % 1000 + thread % 7 * 9);
            }
            threads.iter_mut().for_each(|result| result[1] = total);
        }
    }
    for device in devices() {
        for launch in [Launch::new(192), Launch::new(192).fuel(300)] {
            let mut results = Buffer::zeroed(192);
            device.launch(launch, scan_in_rounds::call(3, &mut results)).unwrap();
            assert_eq!(
                results.read().unwrap(),
                expected,
                "{}, subgroups of {:?}",
                device.name(),
                device.subgroup_sizes()
            );
        }
    }
}

fn check_sort<K: Key + Debug>(
    has_values: bool,
    longest: usize,
    key: impl Fn(usize) -> K,
    order: impl Fn(&K, &K) -> std::cmp::Ordering,
) {
    for device in devices() {
        let mut sorter = Sorter::new(&device);
        for len in lengths(&device, longest).into_iter().filter(|&len| len != 3840 && len != 9001) {
            let (mut keys, mut values) =
                (Buffer::from_iter((0..len).map(&key)), Buffer::from_iter(0..len as u32));
            if has_values { sorter.sort_pairs(&mut keys, &mut values) } else { sorter.sort(&mut keys) }
                .unwrap();
            let mut expected = Vec::from_iter(0..len as u32);
            expected.sort_by(|&a, &b| order(&key(a as usize), &key(b as usize)));
            let case = format!("{len} on {}, subgroups of {:?}", device.name(), device.subgroup_sizes());
            assert!(
                keys.read().unwrap().iter().zip(&expected).all(|(found, &index)| order(
                    found,
                    &key(index as usize)
                )
                .is_eq()),
                "{case}"
            );
            assert!(!has_values || values.read().unwrap() == expected, "values, {case}");
        }
    }
}

#[test]
fn keys_are_sorted() {
    check_sort(false, 300_000, |index| f32::from_bits(hash(index)), f32::total_cmp);
}

#[test]
fn pairs_keep_the_order_of_equal_keys() {
    check_sort(true, 20_000, |index| (hash(index) as i32 as i64 >> 26) * 0x0123_4567_89ab_cdef, i64::cmp);
}

#[test]
fn lengths_that_differ_are_refused() {
    let (device, mut three, mut two) = (Device::cpu(), Buffer::<u32>::zeroed(3), Buffer::<u32>::zeroed(2));
    let error = raywarp_parallel::sort_pairs(&device, &mut three, &mut two).unwrap_err();
    assert_eq!(error.to_string(), "cannot launch `sort`: there are 3 keys, but 2 values");
    let error = Scanner::new(&device).inclusive_scan(&three, &Sum, &mut two).unwrap_err();
    assert_eq!(error.to_string(), "cannot launch `scan`: the input has 3 elements, but the output 2");
}
