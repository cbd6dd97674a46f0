#version 460
// A walk over a tree of buffer references, which keeps numbers of 16 and 64 bits across its calls.
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(buffer_reference) buffer Node;
layout(buffer_reference, scalar, buffer_reference_align = 8) buffer Node { Node children[2]; uint64_t weight; };
layout(binding = 0, scalar) buffer Data { Node root; uint64_t total; double thirds; float halves; int count; };
layout(constant_id = 3) const uint SCALE = 3;

struct Sums { uint64_t total; f16vec2 halves; dvec2 thirds; };

Sums walk(Node node, inout int16_t count) {
    Sums sums = Sums(node.weight * SCALE, f16vec2(0.5hf, 1.0hf), dvec2(1.0lf / 3.0lf));
    count--;
    for (int side = 0; side < 2; side++) {
        if (uint64_t(node.children[side]) == 0ul) continue;
        Sums below = walk(node.children[side], count);
        sums = Sums(sums.total + below.total, sums.halves + below.halves.yx, sums.thirds + below.thirds);
    }
    return sums;
}

void main() {
    int16_t visited = 0s;
    Sums sums = walk(root, visited);
    total = sums.total;
    thirds = sums.thirds.y;
    halves = float(sums.halves.x);
    count = visited;
}
