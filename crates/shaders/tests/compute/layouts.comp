#version 450
// A std140 block, each of whose words starts out holding its own position.
// threads: 1
// given: 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39
// expect: 4, 1, 2, 3, 8, 5, 6, 7, 4, 9, 10, 11, 12, 13, 14, 15, 16, 1, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 120, 34, 39
layout(local_size_x = 1) in;
struct Pair { uint first; bool second; };
layout(std140, binding = 0) buffer Data {
    uint head;          // 0
    uint spaced[2];     // 4 and 8
    uvec3 triple;       // 12
    uint filler;        // 15
    Pair pair;          // 16
    mat2 square;        // 20 and 24
    layout(offset = 128) uvec2 placed; // 32
    int swapped;        // 34
    uvec2 last;         // 36
    uint count;         // 38
} data;

void main() {
    uint copy[2] = data.spaced;
    data.head = copy[0];
    data.spaced = uint[](copy[1], copy[0]);
    Pair pair = data.pair;
    data.pair = pair;
    atomicExchange(data.count, atomicCompSwap(data.swapped, 0, 1));
    data.last.y = data.triple.z + data.filler + pair.first + uint(pair.second) + floatBitsToUint(data.square[1].y) + data.placed.y + 16u;
}
