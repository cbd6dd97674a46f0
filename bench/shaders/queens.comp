#version 450
// Recursion with little else: the ways to finish a board of 6 to 9 queens.
//
//   raywarp run queens.comp --threads 32768 --buffer words=zeros:32768

layout(local_size_x = 64) in;
layout(binding = 0) buffer Words { uint words[]; };

uint ways(uint board, uint columns, uint left, uint right) {
    if (columns == board) {
        return 1u;
    }
    uint total = 0u;
    for (uint open = board & ~(columns | left | right); open != 0u; open &= open - 1u) {
        uint queen = open & (0u - open);
        total += ways(board, columns | queen, (left | queen) << 1, (right | queen) >> 1);
    }
    return total;
}

void main() {
    uint hash = gl_GlobalInvocationID.x * 2654435769u, size = 6u + (hash >> 30), first = 1u << ((hash >> 8) % size);
    words[gl_GlobalInvocationID.x] = ways((1u << size) - 1u, first, first << 1, first >> 1);
}
