//! Workgroup memory, barriers and subgroups, and kernels that are generic.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use raywarp_kernel::glam::{IVec2, Vec3};
use raywarp_kernel::{Buffer, Data, Subgroup, SyncCell, Workgroup, kernel, unbounded};
use raywarp_runtime::{Device, Error, Launch, Limits};

use super::{KERNELS, devices};

/// Devices with subgroups of every size.
fn with_subgroups() -> impl Iterator<Item = Device> {
    let plain = raywarp_testing::limited_gpu(Limits { subgroups: false, ..Limits::NONE });
    devices().chain([2, 64, 128].map(Device::interpreter_with_subgroups)).chain(plain)
}

#[kernel]
fn reverse<T: Data, const N: usize>(_: u32, group: &Workgroup<N>, value: &mut T) {
    let tile = group.scratch::<[SyncCell<T>; N]>();
    tile[N - 1 - group.local_index() as usize].set(*value);
    group.barrier();
    *value = tile[group.local_index() as usize].get();
}

#[test]
fn a_generic_kernel_exchanges_through_workgroup_memory() {
    for device in devices() {
        let mut pairs = Buffer::from_iter((0..300).map(|i| (Vec3::splat(i as f32), [i as u8; 5])));
        device.launch(300, reverse::call::<_, 100>(&mut pairs)).unwrap();
        let expected =
            (0..300).map(|i| i / 100 * 100 + 99 - i % 100).map(|i| (Vec3::splat(i as f32), [i as u8; 5]));
        assert!(pairs.read().unwrap().iter().copied().eq(expected), "{}", device.name());
        let mut bytes = Buffer::from_iter(0..12_u8);
        device.launch(12, reverse::call::<_, 6>(&mut bytes)).unwrap();
        assert_eq!(bytes.read().unwrap(), [5, 4, 3, 2, 1, 0, 11, 10, 9, 8, 7, 6], "{}", device.name());
        let error = device.launch(10, reverse::call::<_, 6>(&mut bytes)).unwrap_err();
        assert_eq!(error.to_string(), "cannot launch `reverse`: 10 threads are not whole workgroups of 6");
    }
}

#[unbounded]
fn fibonacci(n: u32) -> u32 {
    if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
}

/// Counts the calls from the workgroup so far.
fn count_call(group: &Workgroup<32>) -> u32 {
    let calls = group.shared::<AtomicU32>();
    calls.fetch_add(1, Relaxed);
    group.barrier();
    let count = calls.load(Relaxed);
    group.barrier();
    count
}

#[kernel]
fn histogram(i: u32, group: &Workgroup<32>, result: &mut [u32; 3]) {
    let bins = group.shared::<[[AtomicU32; 7]; 5]>();
    bins[i as usize % 5][6].fetch_add(fibonacci(i % 11), Relaxed);
    *result = [group.index(), count_call(group) + count_call(group), bins[2][6].load(Relaxed)];
}

#[test]
fn shared_memory_starts_as_zeros_in_every_workgroup() {
    for device in devices() {
        // With more workgroups than persistent ones, memory is used again.
        for launch in [Launch::new(2048), Launch::new(2048).fuel(2000)] {
            let mut results = Buffer::zeroed(2048);
            device.launch(launch, histogram::call(&mut results)).unwrap();
            for (result, group) in results.read().unwrap().iter().zip((0..).map(|i| i / 32)) {
                let bin =
                    (32 * group..32 * group + 32).filter(|i| i % 5 == 2).map(|i| fibonacci(i % 11)).sum();
                assert_eq!(*result, [group, 32 + 64, bin], "{}", device.name());
            }
        }
    }
}

#[derive(Clone, Copy, Data, Debug, PartialEq)]
struct Exchanged {
    place: [u32; 2],
    votes: [bool; 3],
    sets: [u32; 4],
    shuffled: [(u64, bool); 5],
    sums: (Vec3, u32),
    extremes: [IVec2; 2],
    bits: [u32; 3],
}

fn tagged(i: u32) -> (u64, bool) {
    (u64::from(i) << 31, i % 2 == 1)
}

#[kernel]
fn exchange(i: u32, group: &Workgroup<128>, result: &mut Exchanged) {
    let (lanes, value, pair) = (group.subgroup(), tagged(i), IVec2::new(i as i32, -(i as i32)));
    let peers = lanes.matching(i % 3 + 4 * i, 2);
    *result = Exchanged {
        place: [lanes.size(), lanes.lane()],
        votes: [lanes.is_first(), lanes.any(i == 70), lanes.all(i != 70)],
        sets: [
            lanes.count(lanes.ballot(i % 4 == 1)),
            lanes.count(peers),
            lanes.rank(peers),
            lanes.lowest(peers),
        ],
        shuffled: [
            lanes.shuffle(value, 3 * i),
            lanes.shuffle_xor(value, 5),
            lanes.shuffle_up(value, 3),
            lanes.shuffle_down(value, 2),
            lanes.broadcast_first(value),
        ],
        sums: (lanes.sum(Vec3::new(1.0, i as f32, -0.5)), lanes.prefix_sum(i)),
        extremes: [lanes.min(pair), lanes.max(pair)],
        bits: [lanes.and(i), lanes.or(i), lanes.xor(i * i)],
    };
}

#[test]
fn subgroups_exchange_at_any_size() {
    for device in with_subgroups() {
        let mut results = Buffer::zeroed(256);
        device.launch(256, exchange::call(&mut results)).unwrap();
        for (found, i) in results.read().unwrap().iter().zip(0..) {
            let size = found.place[0];
            assert!(device.subgroup_sizes().contains(&size), "{size} on {}", device.name());
            let (lane, first, last) = (i % size, i - i % size, i - i % size + size - 1);
            let (all, peers) = (|| first..=last, || (first..=last).filter(|other| other % 3 == i % 3));
            let (up, down) = (if lane >= 3 { i - 3 } else { i }, if lane + 2 < size { i + 2 } else { i });
            let counts = [
                all().filter(|other| other % 4 == 1).count(),
                peers().count(),
                peers().filter(|&other| other < i).count(),
            ];
            let expected = Exchanged {
                place: [size, lane],
                votes: [lane == 0, all().contains(&70), !all().contains(&70)],
                sets: [counts[0] as u32, counts[1] as u32, counts[2] as u32, peers().min().unwrap() - first],
                shuffled: [first + 3 * i % size, first + (lane ^ 5) % size, up, down, first].map(tagged),
                sums: (all().map(|other| Vec3::new(1.0, other as f32, -0.5)).sum(), (first..i).sum()),
                extremes: [
                    IVec2::new(first as i32, -(last as i32)),
                    IVec2::new(last as i32, -(first as i32)),
                ],
                bits: [first, last, all().fold(0, |bits, other| bits ^ (other * other))],
            };
            assert_eq!(*found, expected, "thread {i} on {}", device.name());
        }
    }
}

/// Appends the multiples of 3 to `list`, with one atomic addition for the lanes that run together.
#[kernel]
fn compact(i: u32, length: &[AtomicU32], list: &[SyncCell<u32>]) {
    let mut rest = i;
    while rest >= 3 {
        rest -= 3;
    }
    if rest == 0 {
        let lanes = Subgroup::active();
        let (all, mut start) = (lanes.ballot(true), 0);
        if lanes.is_first() {
            start = length[0].fetch_add(lanes.count(all), Relaxed);
        }
        list[(lanes.broadcast_first(start) + lanes.rank(all)) as usize].set(i);
    }
}

#[test]
fn active_lanes_share_an_atomic() {
    for device in with_subgroups() {
        let (mut length, mut list) = (Buffer::zeroed(1), Buffer::zeroed(334));
        device.launch(Launch::new(1000).fuel(500), compact::call(&mut length, &mut list)).unwrap();
        let mut list = list.into_vec().unwrap();
        list.sort_unstable();
        assert!(list.into_iter().eq((0..1000).step_by(3)), "{}", device.name());
    }
}

#[kernel]
fn diverge(i: u32, group: &Workgroup<64>, at_barrier: bool, depth: u32, sum: &mut u32) {
    *sum = fibonacci(depth);
    if i != 9 {
        if at_barrier {
            group.barrier();
        } else {
            *sum += group.subgroup().sum(i);
        }
    }
}

fn divergence(device: &Device, at_barrier: bool, depth: u32) -> Error {
    let (mut sums, launch) = (Buffer::zeroed(64), Launch::new(64).fuel(5000).stack_limit(1 << 20));
    device
        .launch(launch, diverge::call(at_barrier, depth, &mut sums))
        .and_then(|()| device.finish())
        .unwrap_err()
}

#[test]
fn threads_that_stay_away_fail_the_launch() {
    for device in devices().filter(|device| *device.subgroup_sizes().start() > 1) {
        let message = divergence(&device, false, 3).to_string();
        assert!(message.ends_with("only some threads of the subgroup reached this exchange"), "{message}");
    }
    let mut sums = Buffer::zeroed(64);
    let [native, interpreted] = [Device::cpu(), Device::interpreter()]
        .map(|device| device.launch(64, diverge::call(true, 3, &mut sums)).unwrap_err().to_string());
    assert!(
        native.contains("workgroups.rs:")
            && native.ends_with("only some threads of the workgroup reached this barrier"),
        "{native}"
    );
    assert_eq!(native, interpreted);
}

#[test]
fn a_stack_overflows_within_a_workgroup_as_anywhere() {
    assert!(matches!(divergence(&Device::cpu(), true, 1 << 30), Error::StackOverflow { .. }));
}

#[kernel]
fn hoard(i: u32, group: &Workgroup<64>, value: &mut u32) {
    let cells = group.shared::<[SyncCell<u32>; 100_000]>();
    cells[i as usize].set(i);
    *value = cells[i as usize * 7].get();
}

#[test]
fn too_much_workgroup_memory_is_refused() {
    let Some(gpu) = raywarp_testing::gpu() else { return };
    let message = gpu.launch(64, hoard::call(&mut Buffer::zeroed(64))).unwrap_err().to_string();
    assert!(
        message.starts_with("cannot launch `hoard`: its workgroups have 400000 bytes of memory, and "),
        "{message}"
    );
}
