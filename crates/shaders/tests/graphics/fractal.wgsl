struct View { centre: vec2f, @size(24) zoom: f32, @align(32) depth: u32 }
struct Varyings { @builtin(position) position: vec4f, @location(0) uv: vec2f }
@group(0) @binding(0) var<uniform> view: View;
@group(1) @binding(0) var texture: texture_2d<f32>;
@group(1) @binding(1) var linear: sampler;
@group(1) @binding(2) var<storage, read_write> visits: array<atomic<u32>>;
override gain2 = 0.5;

fn carpet(map: texture_2d<f32>, p: vec2f, depth: u32) -> vec4f {
    atomicAdd(&visits[depth % arrayLength(&visits)], 1);
    if depth == 0 { return textureSampleLevel(map, linear, p, 0, vec2(1, 0)); }
    return gain2 * max(carpet(map, fract(3 * p), depth - 1), carpet(map, p.yx, depth - 1));
}

fn corner(n: u32) -> vec2f {
    if n == 0 { return vec2f(-1); }
    return corner(n - 1).yx * vec2f(-3, 1);
}

@vertex fn vertex1(@builtin(vertex_index) index: u32) -> Varyings {
    return Varyings(vec4f(corner(index), 0, 1), corner(index));
}

@fragment fn fragment1(in: Varyings) -> @location(0) vec4f {
    return textureSample(texture, linear, in.uv) * carpet(texture, in.uv * view.zoom + view.centre + dpdx(in.uv), view.depth);
}
