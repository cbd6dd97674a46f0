<scene version="3.0.0">
    <sensor type="perspective">
        <float name="fov" value="60"/>
        <transform name="to_world"><lookat origin="1, 3, 5" target="0, 0.5, 0" up="0, 1, 0"/></transform>
        <film type="hdrfilm">
            <integer name="width" value="96"/>
            <integer name="height" value="64"/>
            <rfilter type="box"/>
        </film>
    </sensor>
</scene>
