//! References through calls, structs, variables and branches.

use raywarp_kernel::{Buffer, Data, kernel};

use super::{KERNELS, compared};

#[derive(Clone, Copy, Data, Debug, Default, PartialEq)]
struct Item {
    weight: u32,
    next: u32,
}

struct Random(u32);

impl Random {
    fn next(&mut self) -> u32 {
        for _ in 0..2 {
            self.0 = self.0.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
            self.0 ^= self.0 >> 16;
            self.0 = self.0.rotate_left(self.0 & 7).wrapping_add(self.0 >> 9);
        }
        self.0
    }
}

struct Reader<'a> {
    rest: &'a [Item],
    random: &'a mut Random,
    taken: u32,
}

impl Reader<'_> {
    fn skip_some(&mut self) -> u32 {
        let mut total = 0;
        for _ in 0..self.random.next() % 3 {
            let Some((first, rest)) = self.rest.split_first() else { return total };
            (self.rest, self.taken) = (rest, self.taken + 1);
            total += first.weight;
        }
        total
    }
}

fn heaviest(items: &[Item]) -> Option<&Item> {
    let mut best: Option<&Item> = None;
    for item in items {
        if best.is_none_or(|best| item.weight > best.weight) {
            best = Some(item);
        }
    }
    best
}

fn last_pair(items: &[Item]) -> u32 {
    let (mut previous, mut total): (Option<&[Item]>, u32) = (None, 0);
    for start in 0..items.len() {
        if let Some(previous) = previous {
            total += previous[0].weight * previous.len() as u32;
        }
        previous = Some(&items[start..]);
    }
    total
}

fn field(item: &mut Item) -> &mut u32 {
    &mut item.next
}

#[kernel]
fn borrow(i: u32, items: &[Item], out: &mut [u32; 7]) {
    let mut random = Random(i);
    let mut reader = Reader { rest: &items[i as usize..], random: &mut random, taken: 0 };
    let skipped = reader.skip_some() + reader.skip_some();
    let taken = reader.taken;

    let mut own = Item { weight: i, ..Item::default() };
    *field(&mut own) += 3;
    let chosen = if i.is_multiple_of(2) { &own } else { &items[i as usize] };
    let mut link = &items[0];
    for _ in 0..i {
        link = &items[link.next as usize];
    }
    let heaviest = heaviest(&items[..i as usize]).map_or(0, |item| item.weight);
    *out = [heaviest, chosen.next, link.weight, skipped, taken, random.0, last_pair(items)];
    std::mem::swap(&mut out[3], &mut own.weight);
    out[4] += own.weight;
}

#[test]
fn references_behave_as_in_rustc() {
    let items = Buffer::from_iter((0..10).map(|i| Item { weight: i * 7 % 10, next: (i + 3) % 10 }));
    let output = compared(10, &items, borrow::call, PartialEq::eq);
    assert_eq!(output[5][..4], [8, 8, 5, 5]);
}
