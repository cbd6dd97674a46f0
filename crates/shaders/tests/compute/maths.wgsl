// The built-in functions that the IR spells out. The first word counts the checks, up to one that fails.
// threads: 1
// given: 0, 0
// expect: 26, 0
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<private> failed = false;

fn check(holds: bool) {
    failed |= !holds;
    data[0] += u32(!failed);
}

fn near(a: vec4f, b: vec4f) { check(distance(a, b) < 2e-3); }

@compute @workgroup_size(1)
fn main() {
    let u = data[1];
    let i = i32(u);
    let one = f32(u + 1);
    near(vec4(sinh(one), cosh(one), tanh(one), tanh(-20 * one)), vec4(1.175201, 1.543081, 0.761594, -1));
    near(vec4(asinh(-one), acosh(2 * one), atanh(one / 2), degrees(one)), vec4(-0.881374, 1.316958, 0.549306, 57.29578));
    near(vec4(radians(one), fract(-1.25 * one), sign(-3 * one), saturate(2 * one)), vec4(0.017453, 0.75, -1, 1));
    near(vec4(smoothstep(0, 4, one), mix(2, 6, one / 4), ldexp(3 * one, i - 2), round(2.5 * one)), vec4(0.15625, 3, 0.75, 2));
    near(vec4(cross(vec3(one, 2, 3), vec3(4, 5, 6)), length(vec2(3, 4 * one))), vec4(-3, 6, -3, 5));
    near(vec4(normalize(vec2(3, 4 * one)), reflect(vec2(one, -1), vec2(0, 1))), vec4(0.6, 0.8, 1, 1));
    near(vec4(refract(vec2(0.6, -0.8), vec2(0, one), 0.5), refract(vec2(0.6, -0.8), vec2(0, one), 2)), vec4(0.3, -0.953939, 0, 0));
    near(vec4(faceForward(vec2(one, 2), vec2(1, 0), vec2(1, 0)), -5.5 % (2 * one), step(one, 1)), vec4(-1, -2, -1.5, 1));
    let m = mat4x4f(2, 0, 1, 3, one, 1, 0, 2, 0, 3, 1, 1, 4, 1, 2, 0);
    near(vec4(determinant(m), determinant(mat2x2f(one, 2, 3, 4)), transpose(m)[3].xy), vec4(-32, -2, 3, 2));
    near((m * m)[1], vec4(11, 3, 5, 5));
    let parts = modf(vec2(-1.5, 2.25) * one);
    near(vec4(parts.fract, parts.whole), vec4(-0.5, 0.25, -1, 2));
    let split = frexp(vec2(-10, 0) * one);
    near(vec4(split.fract, vec2f(split.exp)), vec4(-0.625, 0, 4, 0));

    check(countLeadingZeros(u) == 32 && countLeadingZeros(i + 1) == 31 && countTrailingZeros(u) == 32 && countTrailingZeros(i - 4) == 2);
    check(firstLeadingBit(i - 1) == -1 && firstLeadingBit(i - 5) == 2 && firstTrailingBit(u + 12) == 2 && sign(i - 9) + sign(i + 2) * 3 == 2);
    check(reverseBits(i + 1) == -2147483647 - 1 && countOneBits(i - 1) == 32 && abs(u + 3) == 3);
    check(extractBits(u + 0xabcd, 4, 8) == 0xbc && extractBits(i - 1, u + 3, 0) == 0 && extractBits(i - 2, u + 30, 9) == -1);
    check(insertBits(u + 0xffff, 0x12, 4, 8) == 0xf12f && insertBits(u, 7, u, 32) == 7 && insertBits(u + 1, 7, u, 0) == 1);
    check(pack4x8unorm(vec4(0, one, 0.2, 7)) == 0xff33ff00 && pack4x8snorm(vec4(-one, 1, 0, -7)) == 0x81007f81);
    check(pack2x16unorm(vec2(one, 0)) == 0xffff && pack2x16snorm(vec2(-one, 1)) == 0x7fff8001);
    near(unpack4x8unorm(u + 0xff33ff00) + unpack4x8snorm(u + 0x80007f81), vec4(-1, 2, 0.2, 0));
    near(vec4(unpack2x16unorm(u + 0xffff), unpack2x16snorm(u + 0x7fff8000)), vec4(1, 0, -1, 1));
    check(pack2x16float(vec2(one, -65504)) == 0xfbff3c00 && pack2x16float(vec2(0, 0.25 * one)) == 0x34000000);
    check(all(unpack2x16float(u + 0xfbff3555) == vec2(0.333251953125, -65504)) && quantizeToF16(1.0001 * one) == 1);
    check(pack4xI8(vec4(i - 1, 2, 3, 260)) == 0x040302ff && pack4xU8Clamp(vec4(u + 300, 1, 2, 3)) == 0x030201ff);
    check(all(unpack4xI8(u + 0x040302ff) == vec4(-1, 2, 3, 4)) && pack4xI8Clamp(vec4(i - 200, 200, 0, 0)) == 0x7f80);
    check(dot4U8Packed(u + 0x01020304, 0xff000001) == 259 && dot4I8Packed(u + 0x01020304, 0xff000001) == 3);
}
