<?xml version="1.0" encoding="utf-8"?>
<!-- Each plugin that needs no other file -- with a comment that strict XML forbids. -->
<scene version="3.0.0">
  <default name="spp" value="16"/>
  <integrator type="path">
    <integer name="max_depth" value="7"/>
    <integer name="rr_depth" value="3"/>
    <boolean name="hide_emitters" value="true"/>
  </integrator>
  <sensor type="thinlens">
    <string name="focal_length" value="35mm"/>
    <float name="aperture_radius" value="0.1"/>
    <float name="focus_distance" value="4"/>
    <transform name="to_world"><lookat origin="0, 1, 5" target="0, 1, 0" up="0, 1, 0"/></transform>
    <sampler type="stratified">
      <integer name="sample_count" value="$spp"/>
      <integer name="seed" value="9"/>
    </sampler>
    <film type="hdrfilm">
      <integer name="width" value="64"/>
      <integer name="height" value="32"/>
      <integer name="crop_offset_x" value="8"/>
      <integer name="crop_width" value="16"/>
      <rfilter type="gaussian"><float name="stddev" value="0.25"/></rfilter>
    </film>
  </sensor>

  <texture type="checkerboard" id="squares">
    <rgb name="color0" value="0.9, 0.3, 0"/>
    <transform name="to_uv"><scale x="2" y="3"/></transform>
  </texture>
  <bsdf type="roughplastic" id="paint">
    <ref name="diffuse_reflectance" id="squares"/>
    <boolean name="nonlinear" value="true"/>
  </bsdf>
  <alias id="paint" as="red"/>

  <shape type="rectangle">
    <transform name="to_world">
      <rotate x="1" angle="-90"/>
      <matrix value="4 0 0 0  0 4 0 0  0 0 4 0  0 0 0 1"/>
    </transform>
    <bsdf type="mask">
      <ref name="opacity" id="squares"/>
      <bsdf type="twosided"><ref id="red"/><bsdf type="plastic"/></bsdf>
    </bsdf>
  </shape>
  <shape type="cube">
    <bsdf type="blendbsdf">
      <float name="weight" value="0.25"/>
      <bsdf type="roughconductor">
        <string name="material" value="Au"/>
        <string name="distribution" value="ggx"/>
        <float name="alpha_u" value="0.05"/>
        <float name="alpha_v" value="0.3"/>
      </bsdf>
      <bsdf type="bumpmap"><ref id="squares"/><bsdf type="conductor"/></bsdf>
    </bsdf>
  </shape>
  <shape type="sphere">
    <point name="center" x="2" y="1" z="0"/>
    <float name="radius" value="0.5"/>
    <bsdf type="roughdielectric"><string name="int_ior" value="water"/></bsdf>
  </shape>
  <shape type="cylinder">
    <point name="p1" value="0, 2, 0"/>
    <bsdf type="normalmap"><rgb name="normalmap" value="0.5, 0.5, 1"/><bsdf type="thindielectric"/></bsdf>
  </shape>
  <shape type="disk">
    <boolean name="flip_normals" value="true"/>
    <emitter type="area"><spectrum name="radiance" value="400:1, 700:2"/></emitter>
  </shape>

  <emitter type="point"><point name="position" value="1, 2, 3"/></emitter>
  <emitter type="spot"><float name="cutoff_angle" value="40"/></emitter>
  <emitter type="directional"><vector name="direction" value="0, -2, 0"/></emitter>
  <emitter type="constant"><rgb name="radiance" value="0.1"/></emitter>
</scene>
