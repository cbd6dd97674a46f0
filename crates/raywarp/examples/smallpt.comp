#version 450
// The box of Kevin Beason's smallpt, traced as it is there: `radiance` calls itself, and twice at glass.
//
//   raywarp run smallpt.comp --threads 640x480 --set size=640,480 --set samples=256 \
//       --buffer image=zeros:921600 --save image=image.npy
//   numpy.load("image.npy").view("<f4").reshape(480, 640, 3)
//
// The walls are planes and the lamp is a disk, as in `raywarp render`: floats cannot hit smallpt's huge spheres.

layout(local_size_x = 8, local_size_y = 8) in;
layout(push_constant) uniform Settings { uvec2 size; uint samples; };
layout(binding = 0) buffer Image { float image[]; };

const float PI = 3.14159265;
const vec3 LOW = vec3(1, 0, 0), HIGH = vec3(99, 81.6, 170);
const vec3 LAMP = vec3(50, 81.465, 81.6);
const float LAMP_RADIUS = 17.998, BALL_RADIUS = 16.5;
const int DIFFUSE = 0, MIRROR = 1, GLASS = 2;

struct Ray { vec3 origin, direction; };
struct Hit { float t; vec3 normal, color, emission; int material; };

// A PCG generator (O'Neill 2014), in the 32-bit form of Jarzynski and Olano (2020).
float random(inout uint state) {
    state = state * 747796405u + 2891336453u;
    uint word = ((state >> ((state >> 28) + 4u)) ^ state) * 277803737u;
    return float(((word >> 22) ^ word) >> 8) / 16777216.0;
}

void hitBall(Ray ray, vec3 centre, int material, inout Hit hit) {
    vec3 toCentre = centre - ray.origin;
    float along = dot(toCentre, ray.direction);
    vec3 across = toCentre - along * ray.direction;
    float square = BALL_RADIUS * BALL_RADIUS - dot(across, across);
    if (square < 0.0) return;
    float t = along - sqrt(square) > 1e-2 ? along - sqrt(square) : along + sqrt(square);
    if (t > 1e-2 && t < hit.t) hit = Hit(t, normalize(t * ray.direction - toCentre), vec3(0.999), vec3(0), material);
}

Hit intersect(Ray ray) {
    bvec3 rises = greaterThan(ray.direction, vec3(0));
    vec3 t = abs(mix(LOW, HIGH, rises) - ray.origin) / max(abs(ray.direction), 1e-9);
    Hit hit = Hit(t.y, vec3(0, rises.y ? -1 : 1, 0), vec3(0.75), vec3(0), DIFFUSE);
    if (t.x < hit.t) hit = Hit(t.x, vec3(rises.x ? -1 : 1, 0, 0), rises.x ? vec3(0.25, 0.25, 0.75) : vec3(0.75, 0.25, 0.25), vec3(0), DIFFUSE);
    if (t.z < hit.t) hit = Hit(t.z, vec3(0, 0, rises.z ? -1 : 1), vec3(rises.z ? 0.0 : 0.75), vec3(0), DIFFUSE);

    float toLamp = (LAMP.y - ray.origin.y) / ray.direction.y;
    if (toLamp > 0.0 && toLamp < hit.t && distance(ray.origin + toLamp * ray.direction, LAMP) < LAMP_RADIUS) {
        hit = Hit(toLamp, vec3(0, -1, 0), vec3(0), vec3(rises.y ? 12 : 0), DIFFUSE);
    }
    hitBall(ray, vec3(27, 16.5, 47), MIRROR, hit);
    hitBall(ray, vec3(73, 16.5, 78), GLASS, hit);
    return hit;
}

// A direction whose density is the cosine to the normal: the normal plus a point on the unit sphere.
vec3 scatter(vec3 normal, inout uint state) {
    float z = 2.0 * random(state) - 1.0, angle = 2.0 * PI * random(state);
    return normalize(normal + 0.9999 * vec3(sqrt(1.0 - z * z) * vec2(cos(angle), sin(angle)), z));
}

vec3 radiance(Ray ray, int depth, inout uint state) {
    Hit hit = intersect(ray);
    vec3 point = ray.origin + hit.t * ray.direction, color = hit.color;
    float survival = min(max(color.r, max(color.g, color.b)), 0.95);
    if (survival == 0.0) return hit.emission;
    if (++depth > 5) {
        if (random(state) >= survival) return hit.emission;
        color /= survival;
    }

    if (hit.material == DIFFUSE) return hit.emission + color * radiance(Ray(point, scatter(hit.normal, state)), depth, state);
    Ray reflected = Ray(point, reflect(ray.direction, hit.normal));
    if (hit.material == MIRROR) return hit.emission + color * radiance(reflected, depth, state);

    bool enters = dot(ray.direction, hit.normal) < 0.0;
    vec3 facing = enters ? hit.normal : -hit.normal;
    float eta = enters ? 1.0 / 1.5 : 1.5;
    Ray refracted = Ray(point, refract(ray.direction, facing, eta));
    if (refracted.direction == vec3(0)) return hit.emission + color * radiance(reflected, depth, state);

    // Fresnel's equations, for unpolarised light.
    float before = -dot(ray.direction, facing), after = -dot(refracted.direction, facing);
    vec2 amplitudes = vec2(eta * before - after, before - eta * after) / vec2(eta * before + after, before + eta * after);
    float reflectance = 0.5 * dot(amplitudes, amplitudes);
    if (depth > 2) return hit.emission + color * radiance(random(state) < reflectance ? reflected : refracted, depth, state);
    return hit.emission + color * mix(radiance(refracted, depth, state), radiance(reflected, depth, state), reflectance);
}

void main() {
    uvec2 pixel = gl_GlobalInvocationID.xy;
    if (any(greaterThanEqual(pixel, size))) return;
    uint index = pixel.y * size.x + pixel.x, state = index;
    state = floatBitsToUint(random(state)) ^ index << 9;

    vec3 forward = normalize(vec3(0, -0.042612, -1)), right = vec3(1, 0, 0), down = cross(forward, right);
    vec3 sum = vec3(0);
    for (uint i = 0u; i < samples; i++) {
        vec2 film = 0.5135 * (vec2(pixel) + vec2(random(state), random(state)) - 0.5 * vec2(size)) / float(size.y);
        vec3 direction = forward + film.x * right + film.y * down;
        sum += radiance(Ray(vec3(50, 52, 295.6) + 130.0 * direction, normalize(direction)), 0, state);
    }
    for (uint channel = 0u; channel < 3u; channel++) image[3u * index + channel] = sum[channel] / float(samples);
}
