// Mutual recursion with pointers into a caller's frame, to an element chosen at run time, and to a private variable.
// threads: 1
// given: 4, 0, 0, 0
// expect: 4, 31, 54, 1004
// becomes: Machine, Loop
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
struct Tally { nodes: u32, sums: vec2u }
var<private> ticks = array(1u, 1000u);

fn even(n: u32, tally: ptr<function, Tally>) {
    var own = Tally();
    odd(n, &own);
    (*tally).nodes += own.nodes;
    (*tally).sums += own.sums;
}

fn add(cell: ptr<function, u32>, amount: u32) { *cell += amount; }

fn odd(n: u32, tally: ptr<function, Tally>) {
    add(&(*tally).nodes, 1);
    (*tally).sums[n % 2] += n;
    if n == 0 { return; }
    even(n - 1, tally);
    even(n - 1, tally);
}

fn tick(n: u32, cell: ptr<private, u32>) {
    if n > 0 {
        *cell += 1;
        tick(n - 1, cell);
    }
}

@compute @workgroup_size(1)
fn main() {
    var tally: Tally;
    even(data[0], &tally);
    data[1] = tally.nodes;
    data[2] = tally.sums.x + 3 * tally.sums.y;
    tick(data[0], &ticks[data[0] / 4]);
    data[3] = ticks[1];
}
