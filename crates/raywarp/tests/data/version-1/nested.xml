<scene version="3.0.0">
    <integrator type="moment"><integrator type="path"><integer name="max_depth" value="2"/></integrator></integrator>
    <sensor type="perspective"/>
    <emitter type="constant"/>
</scene>
