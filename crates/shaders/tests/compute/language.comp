#version 450
// The meaning of GLSL's constructs. The first word gets the line of a check that fails.
// threads: 1
// given: 0, 0, 0
// expect: 0, 0, 1
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { uint failed; int zero; uint finished; };
#define CHECK(holds) if (!(holds)) failed = __LINE__
#define NEAR(a, b) CHECK(distance(a, b) < 1e-3)

#define LEVEL(n, below) int level##n(int x) { return below + 1; }
LEVEL(0, x) LEVEL(1, level0(x)) \
    LEVEL(2, level1(x))
#define TWICE(x) ((x) + (x))
#define twice TWICE
#if defined(TWICE) && !defined NOTHING && (__VERSION__ >= 450 || 1 / 0)
const int CHOSEN = twice(TWICE(1));
#elif 1
#error not this branch
#else
not even ' tokens
#endif

struct Inner { vec2 v; bool b; };
struct Outer { Inner inner[2]; mat2 m; };
const float WEIGHTS[] = float[](1, 2, 4, 8, 16, 32, 64, 128, 256, 512);
const int SIDE = CHOSEN / 2 + 1;
layout(constant_id = 3) const int SCALE = 5;
int computed = zero + 7, counter;
shared uint cells[2];

int next() { return ++counter; }
float half_of(const in int x) { if (x == 0) return 0; return x / 2.0; }
int kind(int x) { return 1; }
int kind(float x) { return 2; }
void both(inout int a, inout int b) { a = 1; b += 10; }
void fill(out vec2 v) { v = vec2(3, 4); }
int cascade(int x) {
    int sum = 0;
    switch (x) {
        case 0: sum += 1;
        case 1: case 2: sum += 10; if (x == 2) break;
        default: sum += 100; break;
        case 7: return -1;
    }
    return sum;
}

void main() {
    float one = zero + 1;
    CHECK(level2(zero) == 3 && CHOSEN == 4 && SCALE == 5 && computed == 7);
    CHECK(half_of(zero) == 0 && half_of(3) == 1.5 && kind(one) == 2 && kind(zero) == 1 && kind(1u) == 2);
    CHECK(cascade(zero) == 111 && cascade(1) == 110 && cascade(2) == 10 && cascade(5) == 100 && cascade(7) == -1);
    CHECK(0x10 + 010 + 1e1 + .5f == 34.5 && -7 / (zero + 2) == -3 && -uint(one) == 0xffffffffu && (true ^^ false));

    // Each operand is evaluated once, and only where it should be.
    int grid[2][SIDE], plain = 1;
    CHECK(grid.length() == 2 && grid[0].length() == 3 && WEIGHTS.length() == 10 && WEIGHTS[zero + 9] == 512);
    grid[1][2] = 5;
    grid[next()][2] += 1;
    CHECK(counter == 1 && grid[1][2] == 6);
    CHECK(!(zero != 0 && next() > 0) && (zero == 0 || next() > 0) && (zero == 0 ? 1 : next()) == 1 && counter == 1);
    both(grid[counter++][2], plain);
    CHECK(counter == 2 && grid[1][2] == 1 && plain == 11);
    int passes = 0;
    do { if (++passes < 9) continue; } while (passes < 3);
    for (int i = 0, j = 4; i < j; i++, j--) { if (i == 0) continue; passes += 10; }
    CHECK(passes == 13);

    vec4 v = vec4(one, vec2(2, 3), 4);
    v.wx = v.xw;
    v.zyx.xy *= 2.0;
    CHECK(v == vec4(4, 4, 6, 1) && one.xx == vec2(1) && ivec2(v) == ivec2(4) && v[zero + 2] == 6);
    fill(v.yw);
    CHECK(v.yw == vec2(3, 4) && (ivec2(1, -8) >> zero + 1) == ivec2(0, -4) && bvec2(vec2(0, one)) == bvec2(false, true));

    Outer a = { { { vec2(one), true }, Inner(vec2(2), false) }, mat2(2) }, b = a;
    CHECK(a == b);
    b.inner[zero + 1].v.y++;
    CHECK(a != b && b.inner[1].v.y == 3);
    mat3x2 wide = mat3x2(one, 2, 3, 4, 5, 6);
    CHECK(wide * vec3(1, 0, 1) == vec2(6, 8) && vec2(1, 1) * wide == vec3(3, 7, 11) && (wide * transpose(wide))[1] == vec2(44, 56));
    CHECK(mat3(wide)[2] == vec3(5, 6, 1) && (-wide + 1.0)[1] == vec2(-2, -3) && outerProduct(vec2(1, 2), vec3(one, 2, 3))[2] == vec2(3, 6));
    NEAR(inverse(mat2(wide)) * vec2(1, 2), vec2(1, 0));

    mat4 skew = mat4(2, 0, 1, 3, one, 1, 0, 2, 0, 3, 1, 1, 4, 1, 2, 0);
    NEAR(inverse(skew) * (skew * v), v);
    NEAR(mod(-one, 3.0), 2.0);
    NEAR(vec3(atan(one, one), clamp(vec2(-1, 5), 0.0, one)), vec3(0.785398, 0, 1));
    CHECK(mix(vec2(1), vec2(2), bvec2(zero, 1)) == vec2(1, 2) && step(one, vec2(0, 1)) == vec2(0, 1));
    float whole;
    int exponent;
    CHECK(modf(2.5 * one, whole) == 0.5 && whole == 2 && frexp(12 * one, exponent) == 0.75 && exponent == 4);
    CHECK(isnan(uintBitsToFloat(0x7fc00000u + zero)) && isinf(intBitsToFloat(0x7f800000 + zero)) && !isinf(one));
    CHECK(findMSB(zero) == -1 && findLSB(zero + 8u) == 3 && bitCount(zero + 7) == 3 && bitfieldExtract(zero + 0xf0, 4, 4) == -1);

    cells[1] = 5u;
    CHECK(atomicAdd(cells[zero + 1], 2u) == 5u && atomicMax(cells[1], 3u) == 7u && cells[1] == 7u);
    finished = gl_WorkGroupSize.x * gl_NumWorkGroups.x;
}
