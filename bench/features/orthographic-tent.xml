<scene version="3.0.0">
    <integrator type="path"/>
    <sensor type="orthographic">
        <transform name="to_world"><scale x="3" y="3"/><lookat origin="1, 3, 5" target="0, 0.5, 0" up="0, 1, 0"/></transform>
        <film type="hdrfilm">
            <integer name="width" value="96"/>
            <integer name="height" value="64"/>
            <rfilter type="tent"/>
        </film>
    </sensor>
    <include filename="parts/stage.xml"/>
    <emitter type="constant"><rgb name="radiance" value="0.6, 0.8, 1"/></emitter>
</scene>
