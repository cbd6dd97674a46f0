<scene version="3.0.0"><integrator type="volpath"><integer name="rr_depth" value="3"/></integrator>
<sensor type="orthographic"><film type="hdrfilm"><rfilter type="tent"/></film></sensor>
<emitter type="envmap"><string name="filename" value="sky.pfm"/></emitter><emitter type="point"/><emitter type="directional"/>
<shape type="shapegroup" id="group"><shape type="cube"><bsdf type="principled"/></shape></shape>
<shape type="instance"><ref id="group"/></shape>
<shape type="disk"><bsdf type="mask"><bsdf type="twosided"><bsdf type="roughplastic"/></bsdf>
<texture type="checkerboard" name="opacity"/></bsdf></shape>
<shape type="sphere"><bsdf type="blendbsdf"><float name="weight" value="0.25"/><bsdf type="principledthin"/>
<bsdf type="bumpmap"><texture type="bitmap"><string name="filename" value="sky.pfm"/></texture><bsdf type="thindielectric"/></bsdf>
</bsdf><medium type="heterogeneous" name="interior"/></shape>
<shape type="rectangle"><bsdf type="conductor"><string name="material" value="Au"/></bsdf></shape></scene>
