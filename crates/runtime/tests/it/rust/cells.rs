//! Scattering through `SyncCell`, and atomics of every type.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicI64, AtomicU32, AtomicU64};

use raywarp_kernel::glam::Vec4;
use raywarp_kernel::{AtomicF32, Buffer, Data, SyncCell, add_with_carry, kernel};
use raywarp_runtime::{Device, Limits};

use super::{KERNELS, devices};

const THREADS: u32 = 1001;

/// A GPU that has neither float nor 64-bit atomics.
fn plain_gpu() -> Option<Device> {
    raywarp_testing::limited_gpu(Limits { atomics: false, ..Limits::NONE })
}

#[derive(Clone, Copy, Data, Debug, PartialEq)]
enum Shape {
    Point,
    Run(bool, [u32; 6]),
}

fn shape(i: u32) -> Shape {
    if i % 3 == 1 { Shape::Point } else { Shape::Run(i % 2 == 1, [i; 6]) }
}

#[kernel]
fn scatter(i: u32, vectors: &[SyncCell<Vec4>], shapes: &[SyncCell<Shape>], bytes: &[SyncCell<u8>]) {
    let to = (i * 10 % THREADS) as usize;
    let cell = &vectors[to];
    cell.set(cell.get() + i as f32);
    shapes[to].set(shape(i));
    bytes[to].set(bytes[to].get().wrapping_add(i as u8));
}

#[test]
fn threads_write_anywhere() {
    for device in devices() {
        let (mut vectors, mut bytes) = (Buffer::from(vec![Vec4::Y; 1001]), Buffer::from(vec![7; 1001]));
        let mut shapes = Buffer::zeroed(1001);
        device.launch(THREADS, scatter::call(&mut vectors, &mut shapes, &mut bytes)).unwrap();
        for (i, to) in (0..THREADS).map(|i| (i, (i * 10 % THREADS) as usize)) {
            let found = (vectors.read().unwrap()[to], shapes.read().unwrap()[to], bytes.read().unwrap()[to]);
            assert_eq!(found, (Vec4::Y + i as f32, shape(i), (i + 7) as u8), "{}", device.name());
        }
        let mut short = Buffer::zeroed(1000);
        let outcome = device
            .launch(THREADS, scatter::call(&mut short, &mut shapes, &mut bytes))
            .and_then(|()| device.finish());
        assert!(outcome.unwrap_err().to_string().contains("index out of bounds"), "{}", device.name());
    }
}

#[kernel]
fn tally(
    i: u32,
    sums: &[AtomicF32],
    floats: &[AtomicF32],
    signed: &[AtomicI32],
    wide: &[AtomicU64],
    words: &[AtomicU32],
) {
    let number = i as i32 - 400;
    sums[0].fetch_add(number as f32, Relaxed);
    sums[1].fetch_sub(0.5, Relaxed);
    floats[0].fetch_min(number as f32, Relaxed);
    floats[1].fetch_max(number as f32, Relaxed);
    signed[0].fetch_min(number, Relaxed);
    signed[1].fetch_max(number, Relaxed);
    signed[2].fetch_add(number, Relaxed);
    wide[0].fetch_add(0xffff_fff0 + u64::from(i), Relaxed);
    wide[1].fetch_sub(u64::from(i) << 25, Relaxed);
    words[0].fetch_add(u32::from(add_with_carry(&wide[2], u64::MAX / 4)), Relaxed);
    words[1].update(Relaxed, Relaxed, |old| old.wrapping_mul(3));
}

#[test]
fn atomics_add_up_also_where_they_are_emulated() {
    for device in devices().chain(plain_gpu()) {
        let (mut sums, mut floats, mut signed) = (Buffer::zeroed(2), Buffer::zeroed(2), Buffer::zeroed(3));
        let (mut wide, mut words) = (Buffer::zeroed(3), Buffer::from(vec![0, 1]));
        device
            .launch(THREADS, tally::call(&mut sums, &mut floats, &mut signed, &mut wide, &mut words))
            .unwrap();
        let name = device.name();
        assert_eq!(
            [sums.read().unwrap(), floats.read().unwrap()],
            [[100_100.0, -500.5], [-400.0, 600.0]],
            "{name}"
        );
        assert_eq!(signed.read().unwrap(), [-400, 600, 100_100], "{name}");
        let expected = [
            1001 * 0xffff_fff0 + 500_500,
            (500_500_u64 << 25).wrapping_neg(),
            (u64::MAX / 4).wrapping_mul(1001),
        ];
        assert_eq!(wide.read().unwrap(), expected, "{name}");
        assert_eq!(words.read().unwrap(), [250, 3_u32.wrapping_pow(THREADS)], "{name}");
    }
}

#[kernel]
fn take_tickets(i: u32, unsigned: &[AtomicU64], signed: &[AtomicI64], ticket: &mut u64) {
    *ticket = unsigned[0].fetch_add(1 << 31, Relaxed);
    unsigned[1].fetch_max(u64::from(i) << 30 | 5, Relaxed);
    let _ = unsigned[2].compare_exchange(0, 1 << 40, Relaxed, Relaxed);
    signed[0].fetch_min((i64::from(i) - 400) << 33, Relaxed);
    signed[1].fetch_max((i64::from(i) - 400) << 33, Relaxed);
}

#[test]
fn wide_atomics_give_old_values_or_are_refused() {
    let run = |device: &Device| {
        let (mut unsigned, mut signed, mut tickets) =
            (Buffer::zeroed(3), Buffer::zeroed(2), Buffer::zeroed(1001));
        device.launch(THREADS, take_tickets::call(&mut unsigned, &mut signed, &mut tickets))?;
        let mut tickets = tickets.into_vec()?;
        tickets.sort_unstable();
        assert!(tickets.into_iter().eq((0..1001).map(|ticket| ticket << 31)), "{}", device.name());
        assert_eq!(unsigned.read()?, [1001 << 31, 1000 << 30 | 5, 1 << 40], "{}", device.name());
        assert_eq!(signed.read()?, [-400 << 33, 600 << 33], "{}", device.name());
        Ok::<_, raywarp_runtime::Error>(())
    };
    for device in devices().chain(plain_gpu()) {
        let wanted = raywarp_runtime::wgpu::Features::SHADER_INT64_ATOMIC_ALL_OPS;
        match device.wgpu().is_none_or(|(gpu, _)| gpu.features().contains(wanted)) {
            true => run(&device).unwrap(),
            false => assert!(
                run(&device)
                    .unwrap_err()
                    .to_string()
                    .starts_with("the device has no 64-bit atomics for `unsigned`")
            ),
        }
    }
}
