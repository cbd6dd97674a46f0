<!-- A floor and a few things to cast shadows and show highlights. -->
<scene version="3.0.0">
    <shape type="rectangle">
        <transform name="to_world"><scale value="4"/><rotate x="1" angle="-90"/></transform>
        <bsdf type="diffuse">
            <texture type="checkerboard" name="reflectance">
                <rgb name="color0" value="0.7, 0.6, 0.5"/>
                <rgb name="color1" value="0.1, 0.2, 0.3"/>
                <transform name="to_uv"><scale value="3"/></transform>
            </texture>
        </bsdf>
    </shape>
    <shape type="sphere">
        <point name="center" x="-1" y="0.6" z="0"/>
        <float name="radius" value="0.6"/>
        <bsdf type="roughconductor"><float name="alpha" value="0.3"/></bsdf>
    </shape>
    <shape type="cube">
        <transform name="to_world"><scale value="0.5"/><rotate y="1" angle="30"/><translate x="1" y="0.51" z="0.5"/></transform>
        <bsdf type="diffuse"><rgb name="reflectance" value="0.2, 0.7, 0.3"/></bsdf>
    </shape>
</scene>
