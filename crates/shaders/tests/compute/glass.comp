#version 450
// A ray that splits at glass, to a depth that the constants bound. The fractions are exact.
// threads: 2
// given: 0, 64
// expect: 4, 68
// becomes: Machine
// bounded
layout(local_size_x = 2) in;
layout(binding = 0) buffer Data { uint data[]; };
#define MAX_DEPTH 4
struct Ray { vec3 origin; vec2 weights[2]; };

vec3 trace(Ray ray, int depth) {
    if (depth >= MAX_DEPTH) return ray.origin;
    Ray reflected = ray, refracted = ray;
    reflected.origin.x += 4.0;
    refracted.origin.yz -= ray.weights[1];
    return mix(trace(refracted, depth + 1), trace(reflected, depth + 1), ray.weights[0].x);
}

void main() {
    uint i = gl_GlobalInvocationID.x;
    data[i] = uint(trace(Ray(vec3(data[i], 0, 0), vec2[](vec2(0.25), vec2(1))), 0).x);
}
