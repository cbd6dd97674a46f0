<scene version="3.0.0">
    <default name="scale" value="1"/>
    <sensor type="perspective">
        <film type="hdrfilm"><integer name="width" value="3"/><integer name="height" value="2"/></film>
    </sensor>
    <emitter type="envmap"><string name="filename" value="sky.pfm"/><float name="scale" value="$scale"/></emitter>
</scene>
