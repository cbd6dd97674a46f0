// Quicksort on a caller's array, and a recursion in which each call has an array of its own and passes it on.
// threads: 1
// given: 7, 3, 11, 0, 9, 4, 10, 1, 8, 6, 2, 5, 3
// expect: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 516
// becomes: Machine, Machine
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
alias Row = array<u32, 12>;
const SQUARES = Row(0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100, 121);

fn swap(row: ptr<function, Row>, i: i32, j: i32) {
    let old = row[i];
    row[i] = row[j];
    row[j] = old;
}

fn sort(row: ptr<function, Row>, low: i32, high: i32) {
    if low >= high { return; }
    var end = low;
    for (var i = low; i < high; i++) {
        if row[i] < row[high] { swap(row, i, end); end++; }
    }
    swap(row, end, high);
    sort(row, low, end - 1);
    sort(row, end + 1, high);
}

// Adds to each element of `outer`, and returns the sum of its own array, which its callee has added to.
fn spread(n: u32, outer: ptr<function, Row>) -> u32 {
    var own: Row;
    for (var i = 0u; i < 12; i++) { own[i] = n * i; outer[i] += SQUARES[n]; }
    var sum = 0u;
    if n > 0 { sum = spread(n - 1, &own); }
    for (var i = 0u; i < 12; i++) { sum += own[i]; }
    return sum;
}

@compute @workgroup_size(1)
fn main() {
    var row: Row;
    for (var i = 0; i < 12; i++) { row[i] = data[i]; }
    sort(&row, 0, 11);
    for (var i = 0; i < 12; i++) { data[i] = row[i]; }
    data[12] = spread(data[12], &row) + 6 * row[1];
}
