//! Sums a range of a binary search tree in two ways: by recursion, and with a `Stack`.
//!
//! `cargo run --release --example tree_walk -- [DEVICE]`

use std::error::Error;

use raywarp::kernel::{Buffer, Data, Stack, kernel, kernels, unbounded};
use raywarp::runtime::Device;

kernels!();

/// The width of each thread's range of keys.
const WIDTH: u32 = 1000;

#[derive(Clone, Copy, Data)]
struct Node {
    key: u32,
    /// The nodes with smaller and with larger keys. The root is no one's child, so 0 is none.
    children: [u32; 2],
}

impl Node {
    fn share(&self, low: u32) -> u32 {
        if (low..low + WIDTH).contains(&self.key) { self.key } else { 0 }
    }

    /// The child on this side, if it may hold keys of the range.
    fn child(&self, side: usize, low: u32) -> Option<u32> {
        let overlaps = if side == 0 { self.key > low } else { self.key < low + WIDTH };
        if overlaps && self.children[side] != 0 { Some(self.children[side]) } else { None }
    }
}

/// Works at any depth.
#[unbounded]
fn sum_recursively(nodes: &[Node], at: u32, low: u32) -> u32 {
    let node = nodes[at as usize];
    let mut sum = node.share(low);
    for side in 0..2 {
        if let Some(child) = node.child(side, low) {
            sum += sum_recursively(nodes, child, low);
        }
    }
    sum
}

/// Fails the launch, naming the line of the `push`, if 64 entries are too few.
fn sum_with_stack(nodes: &[Node], low: u32) -> u32 {
    let (mut pending, mut sum) = (Stack::<u32, 64>::new(), 0);
    pending.push(0);
    while let Some(at) = pending.pop() {
        let node = nodes[at as usize];
        sum += node.share(low);
        for side in 0..2 {
            if let Some(child) = node.child(side, low) {
                pending.push(child);
            }
        }
    }
    sum
}

#[kernel]
fn walk(low: u32, nodes: &[Node], sums: &mut [u32; 2]) {
    *sums = [sum_recursively(nodes, 0, low), sum_with_stack(nodes, low)];
}

fn main() -> Result<(), Box<dyn Error>> {
    const KEYS: u32 = 1 << 16;
    // An odd factor shuffles the keys, each of which comes once.
    let mut nodes =
        Vec::from_iter((0..KEYS).map(|n| Node { key: n.wrapping_mul(40_503) % KEYS, children: [0; 2] }));
    for new in 1..nodes.len() {
        let (key, mut at) = (nodes[new].key, 0);
        while at != new {
            let side = usize::from(key > nodes[at].key);
            let child = &mut nodes[at].children[side];
            *child = if *child == 0 { new as u32 } else { *child };
            at = *child as usize;
        }
    }

    let device = Device::open(&std::env::args().nth(1).as_deref().unwrap_or("auto").parse()?)?;
    let mut sums = Buffer::zeroed(KEYS as usize);
    device.launch(KEYS, walk::call(&Buffer::from(nodes), &mut sums))?;
    for (low, sums) in (0..).zip(sums.read()?) {
        assert_eq!(*sums, [(low..KEYS.min(low + WIDTH)).sum::<u32>(); 2], "from {low}");
    }
    println!("{}: both walks got all {KEYS} sums right", device.name());
    Ok(())
}
