<!-- Materials whose values tabulate.py takes from Mitsuba. The images and the grid are noise. -->
<scene version="3.0.0">
  <sensor type="perspective"/>
  <bsdf type="diffuse" id="paint">
    <rgb name="reflectance" value="0.8, 0.5, 0.2"/>
  </bsdf>
  <bsdf type="roughconductor" id="copper">
    <string name="distribution" value="ggx"/>
    <float name="alpha" value="0.3"/>
    <rgb name="eta" value="0.2, 0.92, 1.1"/>
    <rgb name="k" value="3.9, 2.45, 2.14"/>
  </bsdf>
  <bsdf type="roughconductor" id="brushed">
    <string name="distribution" value="ggx"/>
    <float name="alpha_u" value="0.15"/>
    <float name="alpha_v" value="0.4"/>
    <rgb name="eta" value="0.2, 0.92, 1.1"/>
    <rgb name="k" value="3.9, 2.45, 2.14"/>
  </bsdf>
  <bsdf type="roughdielectric" id="glass">
    <string name="distribution" value="ggx"/>
    <float name="alpha" value="0.3"/>
    <rgb name="specular_reflectance" value="0.9, 0.8, 0.5"/>
    <rgb name="specular_transmittance" value="0.4, 0.7, 0.9"/>
  </bsdf>
  <shape type="sphere" id="diffuse">
    <ref id="paint"/>
  </shape>
  <shape type="sphere" id="bitmap">
    <bsdf type="diffuse">
      <texture type="bitmap" name="reflectance">
        <string name="filename" value="color.png"/>
        <transform name="to_uv"><scale x="2" y="1.5"/><rotate z="1" angle="30"/></transform>
      </texture>
    </bsdf>
  </shape>
  <shape type="sphere" id="bitmap-mirror">
    <bsdf type="diffuse">
      <texture type="bitmap" name="reflectance">
        <string name="filename" value="color.png"/>
        <string name="wrap_mode" value="mirror"/>
        <boolean name="raw" value="true"/>
      </texture>
    </bsdf>
  </shape>
  <shape type="sphere" id="bitmap-nearest">
    <bsdf type="diffuse">
      <texture type="bitmap" name="reflectance">
        <string name="filename" value="grey.png"/>
        <string name="wrap_mode" value="clamp"/>
        <string name="filter_type" value="nearest"/>
      </texture>
    </bsdf>
  </shape>
  <shape type="sphere" id="checkerboard">
    <bsdf type="diffuse">
      <texture type="checkerboard" name="reflectance">
        <transform name="to_uv"><scale x="2" y="1.5"/><rotate z="1" angle="30"/></transform>
      </texture>
    </bsdf>
  </shape>
  <shape type="sphere" id="mirror">
    <bsdf type="conductor"/>
  </shape>
  <shape type="sphere" id="conductor">
    <bsdf type="conductor">
      <rgb name="eta" value="0.2, 0.92, 1.1"/>
      <rgb name="k" value="3.9, 2.45, 2.14"/>
      <rgb name="specular_reflectance" value="0.9, 0.8, 0.5"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="conductor-ggx">
    <ref id="copper"/>
  </shape>
  <shape type="sphere" id="conductor-ggx-anisotropic">
    <ref id="brushed"/>
  </shape>
  <shape type="sphere" id="conductor-beckmann">
    <bsdf type="roughconductor">
      <float name="alpha_u" value="0.15"/>
      <float name="alpha_v" value="0.4"/>
      <rgb name="eta" value="0.2, 0.92, 1.1"/>
      <rgb name="k" value="3.9, 2.45, 2.14"/>
      <rgb name="specular_reflectance" value="0.9, 0.8, 0.5"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="conductor-textured">
    <bsdf type="roughconductor">
      <string name="distribution" value="ggx"/>
      <texture type="bitmap" name="alpha">
        <string name="filename" value="color.png"/>
      </texture>
      <texture type="bitmap" name="specular_reflectance">
        <string name="filename" value="color.png"/>
        <transform name="to_uv"><scale x="2" y="1.5"/><rotate z="1" angle="30"/></transform>
      </texture>
    </bsdf>
  </shape>
  <shape type="sphere" id="dielectric">
    <bsdf type="dielectric">
      <rgb name="specular_reflectance" value="0.9, 0.8, 0.5"/>
      <rgb name="specular_transmittance" value="0.4, 0.7, 0.9"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="dielectric-ggx">
    <ref id="glass"/>
  </shape>
  <shape type="sphere" id="dielectric-beckmann">
    <bsdf type="roughdielectric">
      <float name="alpha_u" value="0.15"/>
      <float name="alpha_v" value="0.4"/>
      <float name="int_ior" value="1"/>
      <float name="ext_ior" value="1.33"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="thin-dielectric">
    <bsdf type="thindielectric">
      <rgb name="specular_reflectance" value="0.9, 0.8, 0.5"/>
      <rgb name="specular_transmittance" value="0.4, 0.7, 0.9"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="null">
    <bsdf type="null"/>
  </shape>
  <shape type="sphere" id="plastic">
    <bsdf type="plastic">
      <rgb name="diffuse_reflectance" value="0.8, 0.4, 0.1"/>
      <rgb name="specular_reflectance" value="0.9, 0.8, 0.5"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="plastic-nonlinear">
    <bsdf type="plastic">
      <rgb name="diffuse_reflectance" value="0.8, 0.4, 0.1"/>
      <boolean name="nonlinear" value="true"/>
      <float name="int_ior" value="1.9"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="plastic-bubble">
    <bsdf type="plastic">
      <rgb name="diffuse_reflectance" value="0.8, 0.4, 0.1"/>
      <float name="int_ior" value="1"/>
      <float name="ext_ior" value="1.33"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="plastic-ggx">
    <bsdf type="roughplastic">
      <string name="distribution" value="ggx"/>
      <float name="alpha" value="0.1"/>
      <rgb name="diffuse_reflectance" value="0.8, 0.4, 0.1"/>
      <boolean name="nonlinear" value="true"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="plastic-ggx-matt">
    <bsdf type="roughplastic">
      <string name="distribution" value="ggx"/>
      <float name="alpha" value="0.5"/>
      <texture type="bitmap" name="diffuse_reflectance">
        <string name="filename" value="color.png"/>
      </texture>
      <rgb name="specular_reflectance" value="0.9, 0.8, 0.5"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="plastic-beckmann">
    <bsdf type="roughplastic">
      <float name="alpha" value="0.25"/>
      <rgb name="diffuse_reflectance" value="0.8, 0.4, 0.1"/>
      <float name="int_ior" value="1.9"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="plastic-polished">
    <bsdf type="roughplastic">
      <float name="alpha" value="0.005"/>
      <rgb name="diffuse_reflectance" value="0.8, 0.4, 0.1"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="two-sided">
    <bsdf type="twosided">
      <ref id="brushed"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="two-sides">
    <bsdf type="twosided">
      <ref id="paint"/>
      <ref id="copper"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="two-sides-twice">
    <bsdf type="twosided">
      <bsdf type="twosided">
        <ref id="paint"/>
        <ref id="copper"/>
      </bsdf>
    </bsdf>
  </shape>
  <shape type="sphere" id="mask">
    <bsdf type="mask">
      <texture type="bitmap" name="opacity">
        <string name="filename" value="color.png"/>
      </texture>
      <bsdf type="twosided">
        <ref id="paint"/>
      </bsdf>
    </bsdf>
  </shape>
  <shape type="sphere" id="blend">
    <bsdf type="blendbsdf">
      <texture type="bitmap" name="weight">
        <string name="filename" value="grey.png"/>
      </texture>
      <ref id="paint"/>
      <bsdf type="blendbsdf">
        <float name="weight" value="0.3"/>
        <ref id="copper"/>
        <ref id="glass"/>
      </bsdf>
    </bsdf>
  </shape>
  <shape type="sphere" id="bump">
    <bsdf type="bumpmap">
      <float name="scale" value="0.3"/>
      <texture type="bitmap" name="height">
        <string name="filename" value="grey.png"/>
        <transform name="to_uv"><scale x="2" y="1.5"/><rotate z="1" angle="30"/></transform>
      </texture>
      <ref id="copper"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="bump-outside-two-sided">
    <bsdf type="bumpmap">
      <float name="scale" value="0.3"/>
      <texture type="bitmap" name="height">
        <string name="filename" value="grey.png"/>
      </texture>
      <bsdf type="twosided">
        <ref id="paint"/>
      </bsdf>
    </bsdf>
  </shape>
  <shape type="sphere" id="bump-inside-two-sided">
    <bsdf type="twosided">
      <bsdf type="bumpmap">
        <float name="scale" value="0.3"/>
        <texture type="bitmap" name="height">
          <string name="filename" value="grey.png"/>
          <boolean name="raw" value="true"/>
        </texture>
        <ref id="paint"/>
      </bsdf>
    </bsdf>
  </shape>
  <shape type="sphere" id="bump-dielectric">
    <bsdf type="bumpmap">
      <float name="scale" value="0.3"/>
      <texture type="bitmap" name="height">
        <string name="filename" value="grey.png"/>
      </texture>
      <bsdf type="dielectric"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="normal-map">
    <bsdf type="normalmap">
      <texture type="bitmap" name="normalmap">
        <string name="filename" value="normals.png"/>
        <boolean name="raw" value="true"/>
      </texture>
      <ref id="brushed"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="normal-map-outside-two-sided">
    <bsdf type="normalmap">
      <texture type="bitmap" name="normalmap">
        <string name="filename" value="normals.png"/>
        <boolean name="raw" value="true"/>
      </texture>
      <bsdf type="twosided">
        <ref id="copper"/>
      </bsdf>
    </bsdf>
  </shape>
  <shape type="sphere" id="normal-map-inside-two-sided">
    <bsdf type="twosided">
      <bsdf type="normalmap">
        <texture type="bitmap" name="normalmap">
          <string name="filename" value="normals.png"/>
          <boolean name="raw" value="true"/>
        </texture>
        <ref id="brushed"/>
      </bsdf>
    </bsdf>
  </shape>
  <shape type="sphere" id="normal-map-dielectric">
    <bsdf type="normalmap">
      <texture type="bitmap" name="normalmap">
        <string name="filename" value="normals.png"/>
        <boolean name="raw" value="true"/>
      </texture>
      <ref id="glass"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled">
    <bsdf type="principled">
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-metal">
    <bsdf type="principled">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <float name="metallic" value="0.7"/>
      <float name="anisotropic" value="0.6"/>
      <float name="spec_tint" value="0.8"/>
      <float name="specular" value="0.9"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-cloth">
    <bsdf type="principled">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <float name="sheen" value="0.8"/>
      <float name="sheen_tint" value="0.6"/>
      <float name="flatness" value="0.4"/>
      <float name="roughness" value="0.8"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-coat">
    <bsdf type="principled">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <float name="clearcoat" value="0.9"/>
      <float name="clearcoat_gloss" value="0.3"/>
      <float name="metallic" value="0.2"/>
      <float name="specular" value="0"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-glass">
    <bsdf type="principled">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <float name="spec_trans" value="0.7"/>
      <float name="metallic" value="0.2"/>
      <float name="spec_tint" value="0.5"/>
      <float name="eta" value="1.4"/>
      <float name="clearcoat" value="1"/>
      <float name="sheen" value="1"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-bubble">
    <bsdf type="principled">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <float name="spec_trans" value="1"/>
      <float name="metallic" value="0.3"/>
      <float name="eta" value="0.75"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-textured">
    <bsdf type="principled">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <texture type="bitmap" name="roughness">
        <string name="filename" value="grey.png"/>
      </texture>
      <texture type="bitmap" name="metallic">
        <string name="filename" value="grey.png"/>
      </texture>
      <texture type="bitmap" name="anisotropic">
        <string name="filename" value="grey.png"/>
      </texture>
      <texture type="bitmap" name="clearcoat">
        <string name="filename" value="grey.png"/>
      </texture>
    </bsdf>
  </shape>
  <shape type="sphere" id="alpha-u-textured">
    <bsdf type="roughconductor">
      <texture type="bitmap" name="alpha_u">
        <string name="filename" value="grey.png"/>
      </texture>
      <float name="alpha_v" value="0.3"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="checkerboard-of-textures">
    <bsdf type="principled">
      <texture type="checkerboard" name="base_color">
        <rgb name="color1" value="0.9, 0.1, 0.3"/>
        <texture type="bitmap" name="color0">
          <string name="filename" value="grey.png"/>
        </texture>
      </texture>
      <texture type="checkerboard" name="roughness">
        <rgb name="color1" value="0.9, 0.1, 0.3"/>
        <texture type="bitmap" name="color0">
          <string name="filename" value="grey.png"/>
        </texture>
      </texture>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-thin">
    <bsdf type="principledthin">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <float name="diff_trans" value="0.8"/>
      <float name="sheen" value="0.7"/>
      <float name="sheen_tint" value="0.4"/>
      <float name="flatness" value="0.5"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="principled-thin-glass">
    <bsdf type="principledthin">
      <rgb name="base_color" value="0.8, 0.5, 0.2"/>
      <float name="spec_trans" value="0.8"/>
      <float name="spec_tint" value="0.6"/>
      <float name="anisotropic" value="0.5"/>
      <float name="roughness" value="0.9"/>
      <float name="eta" value="1.3"/>
    </bsdf>
  </shape>
  <shape type="sphere" id="volume">
    <bsdf type="diffuse">
      <texture type="volume" name="reflectance">
        <volume type="gridvolume" name="volume">
          <string name="filename" value="color.vol"/>
          <transform name="to_world"><translate x="-0.4" y="-0.6" z="-0.3"/><rotate z="1" angle="30"/></transform>
        </volume>
      </texture>
    </bsdf>
  </shape>
</scene>
