#version 460
// Recursion among arrays of resources, 8-bit numbers, subgroups and specialisation constants.
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(constant_id = 0) const int LIGHTS = 4;
layout(constant_id = 1) const int STEPS = 2;
layout(constant_id = 2) const float FADE = 0.5;
layout(binding = 0) uniform sampler2D maps[];
layout(binding = 1) readonly buffer Links { u8vec2 links[]; } meshes[3];
layout(set = 1, binding = 0, row_major) uniform Scene { mat3 turn; vec4 lights[LIGHTS]; };
layout(location = 0) in vec2 uv;
layout(location = 1) flat in uint mesh;
layout(location = 0) out vec4 color;

vec4 layers(sampler2D mask, uint8_t node) {
    u8vec2 next = meshes[nonuniformEXT(mesh)].links[node];
    vec2 places[STEPS];
    for (int i = 0; i < STEPS; i++) places[i] = (turn * vec3(uv, i)).xy;
    if (textureLod(mask, uv, 0.0).x < 0.0) discard;
    if (next.x == next.y) return textureLod(maps[nonuniformEXT(uint(node))], places[node % STEPS], 0.0);
    return max(layers(mask, next.x), FADE * layers(mask, next.y));
}

void main() {
    color = subgroupAdd(layers(maps[0], uint8_t(0))) * lights[LIGHTS - 1] + texture(maps[1], uv);
}
