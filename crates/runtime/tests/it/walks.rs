//! Walks of a tree in a buffer, whose base cases are inlined and whose loops over children go round within a step.

use std::ops::Range;

use raywarp_compiler::ir::MemoryKind;
use raywarp_compiler::passes::{self, Target};
use raywarp_kernel::{Buffer, Data, kernel, kernels, unbounded};
use raywarp_runtime::{Device, Launch};

use crate::harness::parse;
use crate::random::Generator;

kernels!();

#[derive(Clone, Copy, Data)]
struct Node {
    key: u32,
    first: u32,
    end: u32,
}

impl Node {
    fn children(&self) -> Range<u32> {
        self.first..self.end
    }
}

/// The order of the halvings and sums shows in the result, and each of them is exact or rounded alike everywhere.
#[unbounded]
fn weigh(nodes: &[Node], at: u32, query: u32) -> f32 {
    let node = nodes[at as usize];
    if node.first == node.end || (node.key ^ query).is_multiple_of(499) {
        return (node.key % 100) as f32;
    }
    let mut sum = 0.0;
    for child in node.children() {
        sum += weigh(nodes, child, query);
    }
    sum * 0.5 + 1.0
}

/// Its base cases are arms of a `match` with work behind it, and its loop has exits.
#[unbounded]
fn trace(nodes: &[Node], at: u32, depth: u32, hash: &mut u32) -> bool {
    let node = nodes[at as usize];
    let found = match (node.key ^ *hash) % 1024 {
        0 => return true,
        1 | 2 => false,
        _ => {
            let mut found = false;
            for child in node.children() {
                if (*hash ^ child).is_multiple_of(64) {
                    continue;
                }
                found = trace(nodes, child, depth + 1, hash);
                if found && depth.is_multiple_of(2) {
                    break;
                }
            }
            found
        }
    };
    *hash = hash.wrapping_mul(31) ^ node.key ^ depth;
    found
}

#[kernel]
fn walk(thread: u32, nodes: &[Node], answers: &mut [u32; 3]) {
    let mut hash = thread;
    let found = trace(nodes, 0, 0, &mut hash);
    *answers = [weigh(nodes, 0, thread).to_bits(), hash, found as u32];
}

/// A tree that is deeper than a stack's window, and has nodes with more children than a step visits.
fn tree() -> Buffer<Node> {
    let (mut random, mut nodes) = (Generator::new(1, ""), vec![Node { key: 1, first: 0, end: 0 }]);
    let mut parent = 0;
    for _ in 0..60 {
        let (first, count) = (nodes.len(), random.pick(&[1, 2, 5, 40]));
        nodes.extend((0..count).map(|_| Node { key: random.below(1 << 30) as u32, first: 0, end: 0 }));
        (nodes[parent].first, nodes[parent].end) = (first as u32, nodes.len() as u32);
        parent = first + random.below(count);
    }
    nodes.into()
}

#[test]
fn every_device_agrees_with_rustc() {
    let nodes = tree();
    let answers = |device: &Device, fuel| {
        let mut answers = Buffer::zeroed(50);
        device.launch(Launch::new(50).fuel(fuel), walk::call(&nodes, &mut answers)).unwrap();
        answers.into_vec().unwrap()
    };
    let (expected, gpu) = (answers(&Device::cpu(), 1), raywarp_testing::gpu());
    for device in [Device::interpreter()].into_iter().chain(raywarp_testing::every_lanes()).chain(gpu) {
        [3000, 1 << 14]
            .into_iter()
            .for_each(|fuel| assert_eq!(answers(&device, fuel), expected, "{}", device.name()));
    }
}

#[test]
fn only_a_walk_that_seldom_pushes_leaves_workgroup_memory_free() {
    let is_private = |fetch: &str, second_call: &str| {
        let module = parse(&format!(
            "memory @nodes read 2\nmemory @out own 1\nfn f(%at:u32) -> f32, f32 {{\n{fetch}
             %leaf:bool = eq %child, %end\n%x:f32 = convert %at\n%y:f32 = copy 1.0\nif %leaf {{\nreturn %x, %y\n}}
             loop 'children {{\n%done:bool = eq %child, %end\nif %done {{\nreturn %x, %y\n}}
             %a:f32, %b:f32 = call f(%child)\n%x = max %x, %a\n%y = add %y, %b\n{second_call}\n%child = add %child, 1\n}}\n}}
             entry fn main(%i:u32) {{\n%x:f32, %y:f32 = call f(%i)\n%z:f32 = add %x, %y\nstore @out[%i] %z\n}}"
        ));
        let target =
            Target { workgroup_size: 64, workgroup_words: 8192, short_threads: false, has_votes: false };
        let memories = passes::suspend(&module, target).unwrap().unwrap().0.memories;
        matches!(
            memories.iter().find(|memory| memory.name == "stack").unwrap().kind,
            MemoryKind::Private { .. }
        )
    };
    let load = "%child:u32, %end:u32 = load @nodes[%at * 2]";
    assert!(is_private(load, ""));
    assert!(!is_private(load, "%a, %b = call f(%end)\n%x = min %x, %a"));
    assert!(!is_private("%child:u32 = shr %at, 2\n%end:u32 = shr %at, 1", ""));
}
