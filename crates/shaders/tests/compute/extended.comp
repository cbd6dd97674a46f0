#version 450
// The corners of core GLSL: extended arithmetic, an index into a swizzle, and a condition that declares a variable.
// threads: 1
// given: 4294967295, 4294967293, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0
// expect: 4294967295, 4294967293, 1, 4294967292, 3, 1, 4294967294, 1, 4294967295, 4294967293, 9, 5
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint data[]; };

void main() {
    umulExtended(data[0], data[1], data[3], data[4]);
    uaddCarry(data[0], data[2], data[5]);
    data[6] = usubBorrow(data[2], 3u, data[7]);
    ivec2 high, low;
    imulExtended(ivec2(data[0], data[1]), ivec2(3, data[2]), high, low);
    data[8] = high.y;
    data[9] = low.x;
    uvec4 v = uvec4(0);
    v.wzy[data[2]] = 9u;
    data[10] = v.z;
    while (bool more = data[11] < 5u) data[11] += uint(more);
}
