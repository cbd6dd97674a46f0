<scene version="3.0.0">
    <integrator type="path"/>
    <include filename="parts/camera.xml"/>
    <include filename="parts/stage.xml"/>
    <emitter type="spot">
        <transform name="to_world"><lookat origin="-2, 4, 2" target="0, 0, 0" up="0, 1, 0"/></transform>
        <rgb name="intensity" value="40"/>
        <float name="cutoff_angle" value="35"/>
        <float name="beam_width" value="15"/>
        <texture type="checkerboard" name="texture"><rgb name="color0" value="1, 0.2, 0.2"/><rgb name="color1" value="0.2, 0.5, 1"/></texture>
    </emitter>
</scene>
