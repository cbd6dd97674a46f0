<scene version="3.0.0">
    <integrator type="path"/>
    <include filename="parts/camera.xml"/>
    <include filename="parts/stage.xml"/>
    <texture type="checkerboard" id="glow"><rgb name="color0" value="1, 0.3, 0.1"/><rgb name="color1" value="0.1, 0.5, 1"/></texture>
    <shape type="sphere">
        <point name="center" x="0" y="1" z="-1.5"/>
        <float name="radius" value="0.5"/>
        <emitter type="area"><ref name="radiance" id="glow"/></emitter>
    </shape>
    <shape type="disk">
        <transform name="to_world"><scale x="0.7" y="0.4"/><rotate y="1" angle="50"/><translate x="-2.3" y="1"/></transform>
        <emitter type="area"><ref name="radiance" id="glow"/></emitter>
    </shape>
    <!-- No cylinder: Mitsuba 3.9.1's light samples of a textured one are up to 3% off its own material samples, which raywarp matches. -->
    <shape type="rectangle">
        <transform name="to_world"><scale value="0.5"/><rotate y="1" angle="-40"/><translate x="2.3" y="1" z="-0.5"/></transform>
        <emitter type="area"><ref name="radiance" id="glow"/></emitter>
    </shape>
</scene>
