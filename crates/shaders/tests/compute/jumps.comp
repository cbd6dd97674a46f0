#version 450
// Every way out of a loop and a switch within recursion, with a table, matrices and a variable of the workgroup.
// threads: 2
// given: 5, 7
// expect: 18014, 61331
// becomes: Machine
layout(local_size_x = 2) in;
layout(binding = 0) buffer Data { uint data[]; };
const uint PRIMES[12] = uint[](2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37);
shared uint calls;

uint mixed(uint n, inout uint trail) {
    atomicAdd(calls, 1u);
    uint sum = uint((inverse(mat2(2, 0, 0, 0.5)) * vec2(2 * n, 1)).x), i = 0u;
    do {
        switch ((n + i) % 5u) {
        case 0u: sum += PRIMES[n];
        case 1u: sum ^= 8u; break;
        case 2u: continue;
        case 3u: if (i > 2u) return sum;
        default: if (i < n && n > 1u) sum += mixed(n - 2u, trail);
        }
        trail = trail * 3u + i;
        if (sum > 200u) break;
    } while (++i < n);
    return sum;
}

void main() {
    uint trail = 1u, index = gl_LocalInvocationIndex;
    if (index == 0u) calls = 0u;
    barrier();
    uint sum = mixed(data[index], trail);
    barrier();
    data[index] = (sum * 1000u + calls) ^ trail;
}
