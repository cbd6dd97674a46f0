<scene version="3.0.0">
    <integrator type="volpath"/>
    <include filename="parts/camera.xml"/>
    <include filename="parts/stage.xml"/>
    <shape type="cube">
        <transform name="to_world"><scale x="3" y="2" z="2.5"/><translate y="1.5"/></transform>
        <bsdf type="null"/>
        <medium type="homogeneous" name="interior">
            <rgb name="sigma_t" value="0.2, 0.3, 0.4"/>
            <rgb name="albedo" value="0.9, 0.8, 0.7"/>
            <phase type="hg"><float name="g" value="0.4"/></phase>
        </medium>
    </shape>
    <emitter type="spot">
        <transform name="to_world"><lookat origin="-2, 4.5, 1" target="0, 0, 0" up="0, 1, 0"/></transform>
        <rgb name="intensity" value="80"/>
    </emitter>
    <emitter type="constant"><rgb name="radiance" value="0.1"/></emitter>
</scene>
