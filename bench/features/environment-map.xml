<scene version="3.0.0">
    <integrator type="path"/>
    <include filename="parts/camera.xml"/>
    <include filename="parts/stage.xml"/>
    <emitter type="envmap">
        <string name="filename" value="parts/sky.pfm"/>
        <float name="scale" value="0.5"/>
        <transform name="to_world"><rotate y="1" angle="40"/><rotate x="1" angle="-25"/></transform>
    </emitter>
</scene>
