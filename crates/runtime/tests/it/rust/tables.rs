//! Reads of tables of every size, which SIMD lanes make in several ways.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use raywarp_kernel::{Buffer, kernel};
use raywarp_runtime::Error;

use super::{KERNELS, compared_on};

#[kernel]
fn read(i: u32, records: &[[u32; 3]], out: &mut [u32; 5]) {
    let own = records[(7 * i) as usize % records.len()];
    let found = i.is_multiple_of(3).then(|| records[i as usize % records.len()][1]);
    let mut sum = 0;
    for index in 0..5 {
        if index < records.len() {
            sum += records[index][2] * i;
        }
    }
    *out = [own[0], own[1], own[2], found.unwrap_or(1), sum];
}

#[test]
fn a_table_of_any_size_gives_its_elements() {
    let devices = [vec![raywarp_runtime::Device::cpu()], raywarp_testing::every_lanes()].concat();
    for len in [1, 2, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129] {
        let records = Buffer::from_iter((0..len).map(|index| [index, 1000 + index, index * index]));
        compared_on(devices.iter().cloned(), 300, &records, read::call, PartialEq::eq);
    }
}

#[kernel]
fn read_fifth(i: u32, words: &[u32], from: u32, out: &mut u32) {
    *out = if i >= from { words[4] } else { 1 };
}

#[test]
fn a_check_that_all_threads_share_fails_only_if_one_makes_it() {
    for device in raywarp_testing::every_lanes() {
        let (words, mut out) = (Buffer::from(vec![0; 4]), Buffer::zeroed(40));
        device.launch(40, read_fifth::call(&words, 40, &mut out)).unwrap();
        assert_eq!(out.read().unwrap(), [1; 40]);
        let error = device.launch(40, read_fifth::call(&words, 39, &mut out)).unwrap_err();
        assert!(matches!(error, Error::Panic { .. }), "{error}");
    }
}

#[kernel]
fn take_tickets(i: u32, counter: &[AtomicU32], first: &mut u32) {
    *first = if i % 4 == 1 { 0 } else { counter[0].fetch_add(i % 4 + 1, Relaxed) };
}

#[test]
fn lanes_that_share_a_counter_get_tickets_of_their_own() {
    for device in raywarp_testing::every_lanes() {
        let (mut counter, mut firsts) = (Buffer::<u32>::zeroed(1), Buffer::zeroed(400));
        device.launch(400, take_tickets::call(&mut counter, &mut firsts)).unwrap();
        let takers = (0..).zip(firsts.read().unwrap()).filter(|(i, _)| i % 4 != 1);
        let mut tickets = Vec::from_iter(takers.flat_map(|(i, &first)| first..=first + i % 4));
        tickets.sort_unstable();
        assert_eq!(tickets, Vec::from_iter(0..800));
    }
}
