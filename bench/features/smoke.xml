<scene version="3.0.0">
    <integrator type="volpath"/>
    <include filename="parts/camera.xml"/>
    <include filename="parts/stage.xml"/>
    <shape type="cube">
        <transform name="to_world"><scale x="1.6" y="1.1" z="1.6"/><translate y="1.15"/></transform>
        <bsdf type="null"/>
        <medium type="heterogeneous" name="interior">
            <volume type="gridvolume" name="sigma_t">
                <string name="filename" value="parts/puff.vol"/>
                <transform name="to_world"><translate value="-0.5"/><scale x="3" y="2" z="3"/><translate y="1.15"/></transform>
            </volume>
            <volume type="gridvolume" name="albedo">
                <string name="filename" value="parts/tint.vol"/>
                <transform name="to_world"><translate value="-0.5"/><scale x="3" y="2" z="3"/><translate y="1.15"/></transform>
            </volume>
            <float name="scale" value="6"/>
        </medium>
    </shape>
    <emitter type="envmap"><string name="filename" value="parts/sky.pfm"/></emitter>
    <emitter type="directional"><vector name="direction" value="1, -2, -1"/><rgb name="irradiance" value="3"/></emitter>
</scene>
