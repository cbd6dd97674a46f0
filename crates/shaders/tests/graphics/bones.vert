#version 330 core
// As written for OpenGL: loose uniforms, few locations, and a block at the binding of a buffer.
precision highp float;
layout(location = 0) in vec3 position;
in mat3 frame;
out Surface { vec3 normal; flat int bone; } surface;
uniform mat4 projection;
uniform int parents[8];
uniform float unused;
layout(binding = 0) uniform Pose { mat4 joints[8]; };
layout(binding = 0) readonly buffer Bones { int bones[]; };

mat4 toWorld(int bone) { return bone < 0 ? mat4(1) : toWorld(parents[bone]) * joints[bone]; }

void main() {
    surface.bone = bones[gl_VertexID];
    surface.normal = frame[2];
    gl_Position = projection * toWorld(surface.bone) * vec4(position, 1);
}
