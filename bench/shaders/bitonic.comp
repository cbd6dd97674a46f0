#version 450
// Workgroup memory and barriers with little else: each workgroup sorts 512 hashes (Batcher, 1968).
//
//   raywarp run bitonic.comp --threads 1048576 --buffer words=zeros:2097152

layout(local_size_x = 256) in;
layout(binding = 0) buffer Words { uint words[]; };
shared uint keys[512];

void main() {
    uint own = gl_LocalInvocationID.x, first = gl_WorkGroupID.x * 512u;
    for (uint at = own; at < 512u; at += 256u) {
        keys[at] = (first + at) * (first + at) * 2654435769u;
    }
    for (uint run = 2u; run <= 512u; run *= 2u) {
        for (uint gap = run / 2u; gap > 0u; gap /= 2u) {
            barrier();
            uint low = 2u * own - (own & (gap - 1u)), a = keys[low], b = keys[low + gap];
            if ((a > b) == ((low & run) == 0u)) {
                keys[low] = b;
                keys[low + gap] = a;
            }
        }
    }
    barrier();
    words[first + own] = keys[own];
    words[first + own + 256u] = keys[own + 256u];
}
