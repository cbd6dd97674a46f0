<scene version="3.0.0">
    <integrator type="path"/>
    <include filename="parts/camera.xml"/>
    <include filename="parts/stage.xml"/>
    <emitter type="point"><point name="position" x="0" y="2" z="1"/><rgb name="intensity" value="9, 5, 2"/></emitter>
    <emitter type="directional"><vector name="direction" x="1" y="-1" z="0.5"/><rgb name="irradiance" value="0.5, 1, 2"/></emitter>
</scene>
