#version 460
// A path tracer on ray queries, in a tetrahedron with a lamp, a pane of glass and two matte faces. Paths split at the
// glass. With ITERATIVE it has a stack of its own in place of recursion, and with APART its query has its own function.
#extension GL_EXT_ray_query : require
#extension GL_EXT_scalar_block_layout : require
layout(local_size_x = 8, local_size_y = 4) in;
layout(binding = 0, scalar) buffer Picture { vec3 pixels[]; };
layout(binding = 2) uniform accelerationStructureEXT scene;
layout(constant_id = 0) const int MAX_DEPTH = 6;

const int LAMP = 0, GLASS = 1, SAMPLES = 4;
const vec3 NORMALS[4] = vec3[](vec3(1, 1, 1), vec3(1, -1, -1), vec3(-1, 1, -1), vec3(-1, -1, 1));
const vec3 LIGHT = vec3(4, 3, 2), SKY = vec3(0.1, 0.2, 0.5), ALBEDO = vec3(0.75, 0.5, 0.25);

struct Ray { vec3 origin, direction; uint seed; };

float random(inout uint seed) {
    seed = seed * 747796405u + 2891336453u;
    return float((seed ^ seed >> 15) * 277803737u >> 8) / 16777216.0;
}

#define QUERY(ray, face, distance) \
    rayQueryEXT query; \
    rayQueryInitializeEXT(query, scene, gl_RayFlagsOpaqueEXT, 0xff, ray.origin, 1e-3, ray.direction, 1e3); \
    while (rayQueryProceedEXT(query)) {} \
    face = -1; \
    if (rayQueryGetIntersectionTypeEXT(query, true) == gl_RayQueryCommittedIntersectionTriangleEXT) { \
        face = rayQueryGetIntersectionPrimitiveIndexEXT(query, true); \
        distance = rayQueryGetIntersectionTEXT(query, true); \
    }

void intersect(Ray ray, out int face, out float distance) { QUERY(ray, face, distance) }

// The ray that goes on inside from a hit, and the one that passes through the face.
Ray scatter(Ray ray, int face, float distance, out Ray passed) {
    vec3 normal = normalize(NORMALS[face]), point = ray.origin + distance * ray.direction;
    float z = 2.0 * random(ray.seed) - 1.0, angle = 6.2831853 * random(ray.seed);
    vec3 diffuse = normalize(1.001 * normal + vec3(sqrt(1.0 - z * z) * vec2(cos(angle), sin(angle)), z));
    passed = Ray(point, ray.direction, ~ray.seed);
    return Ray(point, face == GLASS ? reflect(ray.direction, normal) : diffuse, ray.seed);
}

#ifndef ITERATIVE
vec3 trace(Ray ray, int depth) {
    if (depth == MAX_DEPTH) return vec3(0);
    int face;
    float distance;
#ifdef APART
    intersect(ray, face, distance);
#else
    QUERY(ray, face, distance)
#endif
    if (face < 0) return SKY;
    if (face == LAMP) return LIGHT;
    Ray passed, next = scatter(ray, face, distance, passed);
    if (face == GLASS) return 0.25 * trace(next, depth + 1) + 0.75 * trace(passed, depth + 1);
    return ALBEDO * trace(next, depth + 1);
}
#else
vec3 trace(Ray first, int firstDepth) {
    struct Task { Ray ray; vec3 weight; int depth; } tasks[16];
    tasks[0] = Task(first, vec3(1), firstDepth);
    vec3 sum = vec3(0);
    for (int count = 1; count > 0;) {
        Task task = tasks[--count];
        if (task.depth == MAX_DEPTH) continue;
        int face;
        float distance;
        intersect(task.ray, face, distance);
        if (face <= LAMP) {
            sum += task.weight * (face < 0 ? SKY : LIGHT);
            continue;
        }
        Ray passed, next = scatter(task.ray, face, distance, passed);
        tasks[count++] = Task(next, task.weight * (face == GLASS ? vec3(0.25) : ALBEDO), task.depth + 1);
        if (face == GLASS) tasks[count++] = Task(passed, 0.75 * task.weight, task.depth + 1);
    }
    return sum;
}
#endif

void main() {
    uvec2 size = gl_NumWorkGroups.xy * gl_WorkGroupSize.xy;
    uint index = gl_GlobalInvocationID.y * size.x + gl_GlobalInvocationID.x, seed = index;
    for (int i = 0; i < SAMPLES; i++) {
        vec2 position = (gl_GlobalInvocationID.xy + vec2(random(seed), random(seed))) / size;
        pixels[index] += trace(Ray(vec3(0), normalize(vec3(4.0 * position - 2.0, 1)), seed), 0) / SAMPLES;
    }
}
