<scene version="3.0.0">
    <include filename="parts/camera.xml"/>
    <include filename="parts/stage.xml"/>
    <integrator type="path"><boolean name="hide_emitters" value="true"/></integrator>
    <emitter type="constant"><rgb name="radiance" value="0.6, 0.8, 1"/></emitter>
    <!-- Mitsuba 3.9.1 misplaces hits on a sphere behind a hidden emitter, so none is behind this one. -->
    <shape type="sphere">
        <point name="center" x="0.1" y="1.9" z="0"/>
        <float name="radius" value="0.4"/>
        <emitter type="area"><rgb name="radiance" value="4, 3, 2"/></emitter>
    </shape>
</scene>
