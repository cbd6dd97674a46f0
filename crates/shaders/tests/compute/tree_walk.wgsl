// A tree whose depth is known only at run time. Calls lie in a loop, in a switch, in an argument and behind `&&`.
// threads: 1
// given: 0, 0, 0, 5, 6, 9, 7, 12, 0, 11, 0, 0, 13, 0, 0
// expect: 36, 3, 1, 5, 6, 9, 7, 12, 0, 11, 0, 0, 13, 0, 0
// becomes: Machine, Machine, Machine
struct Tree { sum: atomic<u32>, height: u32, is_odd: u32, words: array<u32> }
@group(0) @binding(0) var<storage, read_write> data: Tree;

// A node is a value and two positions, which count the three words before `words`.
fn word(node: u32, field: u32) -> u32 { return data.words[node - 3 + field]; }

fn visit(node: u32) {
    atomicAdd(&data.sum, word(node, 0));
    for (var side = 1u; side < 3; side++) {
        if word(node, side) == 0 { continue; }
        visit(word(node, side));
    }
}

fn height(node: u32) -> u32 {
    switch node {
        case 0u: { return 0; }
        case 1u, 2u, default: { return 1 + max(height(word(node, 1)), height(word(node, 2))); }
    }
}

fn all_odd(node: u32) -> bool {
    return node == 0 || (all_odd(word(node, 1)) && all_odd(word(node, 2)) && word(node, 0) % 2 == 1);
}

@compute @workgroup_size(1)
fn main() {
    visit(3);
    data.height = height(3);
    data.is_odd = u32(all_odd(3));
}
