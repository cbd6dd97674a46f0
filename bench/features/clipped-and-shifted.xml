<scene version="3.0.0">
    <integrator type="path"/>
    <sensor type="perspective">
        <float name="fov" value="60"/>
        <float name="near_clip" value="4.6"/>
        <float name="far_clip" value="7"/>
        <float name="principal_point_offset_x" value="0.1"/>
        <float name="principal_point_offset_y" value="-0.15"/>
        <transform name="to_world"><lookat origin="1, 3, 5" target="0, 0.5, 0" up="0, 1, 0"/></transform>
        <film type="hdrfilm">
            <integer name="width" value="96"/>
            <integer name="height" value="64"/>
            <rfilter type="box"/>
        </film>
    </sensor>
    <include filename="parts/stage.xml"/>
    <emitter type="constant"><rgb name="radiance" value="0.6, 0.8, 1"/></emitter>
</scene>
