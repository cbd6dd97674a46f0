#version 450
// A tight loop whose length varies.
//
//   raywarp run mandelbrot.comp --threads 512x512 --buffer words=zeros:262144

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) buffer Words { uint words[]; };

void main() {
    vec2 c = vec2(gl_GlobalInvocationID.xy) / 256.0 - vec2(1.5, 1.0), z = vec2(0.0);
    uint steps = 0u;
    for (; steps < 2000u && dot(z, z) < 4.0; steps++) {
        z = vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;
    }
    words[gl_GlobalInvocationID.y * 512u + gl_GlobalInvocationID.x] = steps;
}
