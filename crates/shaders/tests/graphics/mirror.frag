#version 450
layout(location = 0) in vec2 uv;
layout(location = 1) flat in int first;
layout(location = 0) out vec4 color;
layout(constant_id = 1) const int RADII = 3;
layout(std140, binding = 0) uniform Scene { mat4 view; float radii[RADII]; bool tinted; } scene;
layout(binding = 1) uniform sampler2D albedo;
layout(binding = 2) uniform samplerCube sky;
layout(binding = 3) uniform sampler2DArrayShadow shadows;
layout(push_constant) uniform Push { layout(offset = 16) vec3 eye; int bounces; } push;
layout(constant_id = 0) const float GAIN = 1.0;

vec3 background(vec3 direction) { return textureLod(sky, direction, 0.0).rgb; }

vec3 trace(sampler2D map, vec3 direction, int bounce, inout float travelled) {
    if (bounce >= push.bounces) return background(direction);
    if (travelled > 100.0) discard;
    travelled += scene.radii[bounce % RADII];
    vec3 tint = scene.tinted ? textureLod(map, direction.xy, 1.0).rgb : texelFetch(map, textureSize(map, 0) / 2, 0).rgb;
    vec3 turned = mat3(scene.view) * direction;
    return GAIN * tint * max(trace(map, turned, bounce + 1, travelled), trace(map, -turned, bounce + 2, travelled));
}

void main() {
    float travelled = fwidth(uv.x);
    vec4 base = textureOffset(albedo, uv, ivec2(1, -1)) * texture(shadows, vec4(uv, 1, gl_FragCoord.z));
    color = base * vec4(trace(albedo, normalize(vec3(uv, 1) - push.eye), first, travelled), 1);
}
