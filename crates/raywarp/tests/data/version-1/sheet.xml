<scene version="0.5.0">
    <sensor type="perspective">
        <float name="fov" value="30"/>
        <transform name="toWorld"><lookat origin="0,0,4" target="0,0,0" up="0,1,0"/></transform>
    </sensor>
    <shape type="obj"><string name="filename" value="sheet.obj"/></shape>
    <emitter type="envmap"><string name="filename" value="sky.pfm"/></emitter>
</scene>
