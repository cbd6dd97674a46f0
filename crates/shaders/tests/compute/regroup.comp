#version 450
// A signed key, in a function that returns a value, beside a recursion.
// threads: 3
// given: 5, 6, 10
// expect: 10, 8, 55
// becomes: Machine
layout(local_size_x = 3) in;
layout(binding = 0) buffer Data { int data[]; };

int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

int choose(int n) {
    regroup(n % 2);
    return n % 2 == 0 ? fibonacci(n) : 2 * n;
}

void main() {
    data[gl_GlobalInvocationID.x] = choose(data[gl_GlobalInvocationID.x]);
}
