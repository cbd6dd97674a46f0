//! Less usual scenes that Mitsuba 3.9.1 renders.

use super::*;

fn transform(steps: &str) -> String {
    format!("<transform name='to_world'>{steps}</transform>")
}

#[test]
fn an_integrator_inside_another_gives_the_image() {
    let path = "<integrator type='volpathmis' name='image'><integer name='max_depth' value='3'/>\
                <boolean name='use_spectral_mis' value='false'/></integrator>";
    let aov = format!(
        "<integrator type='aov'><string name='aovs' value='d:depth'/>{path}<integrator type='direct'/></integrator>"
    );
    let moment = |inner: &str| {
        format!("<integrator type='moment'><boolean name='hide_emitters' value='true'/>{inner}</integrator>")
    };
    let expected = scene(path).load().settings;
    assert_eq!((expected.max_depth, expected.holes_are_bounces), (Some(3), false));
    for body in [moment(path), moment(&aov), aov] {
        assert_eq!(scene(&body).load().settings, expected);
    }
}

#[test]
fn an_area_emitter_shines_from_the_shapes_that_refer_to_it() {
    let lamp = "<emitter type='area' id='lamp'><rgb name='radiance' value='2'/><ref id='fog'/></emitter>";
    let scene = scene(&format!(
        "<shape type='disk'><ref id='lamp'/></shape>{lamp}<medium type='homogeneous' id='fog'/><emitter type='area'/>"
    ))
    .load();
    assert_eq!(constant(&scene, scene.shapes[0].emission.unwrap()), Vec3::splat(2.0));
    assert!(scene.lights.is_empty() && scene.notices[0].ends_with("is in no shape, and gives no light"));
}

#[test]
fn every_class_of_object_can_be_referred_to() {
    let xml = "<scene version='3.0.0'>
        <integrator type='moment'><integrator type='volpath'/></integrator>
        <sensor type='perspective'><ref id='film'/><ref id='sampler'/><ref id='fog'/></sensor>
        <film type='hdrfilm' id='film'><ref id='filter'/></film><rfilter type='box' id='filter'/>
        <sampler type='independent' id='sampler'><integer name='sample_count' value='7'/></sampler>
        <medium type='homogeneous' id='fog'><ref id='phase'/><ref name='albedo' id='volume'/></medium>
        <phase type='hg' id='phase'/><volume type='constvolume' id='volume'><ref name='value' id='grey'/></volume>
        <spectrum type='uniform' id='grey'><float name='value' value='0.25'/></spectrum>
        <shape type='disk' id='disk'/><shape type='shapegroup' id='group'><ref id='disk'/></shape>
        <shape type='instance'><ref id='group'/></shape></scene>";
    let scene = Folder::new().with("scene.xml", xml).load();
    assert_eq!((scene.film.filter, scene.settings.spp, scene.placed_shapes().count()), (Filter::Box, 7, 2));
    assert_eq!(
        scene.media,
        [Medium { anisotropy: 0.8, ..Medium::homogeneous(Vec3::ONE, Vec3::splat(0.25)) }]
    );
}

#[test]
fn a_later_object_replaces_one_of_the_same_name() {
    let scene = sphere("<bsdf type='diffuse' name='bsdf'/><bsdf type='null' name='bsdf'/>").load();
    assert_eq!(scene.materials, [Material::Null]);
}

#[test]
fn a_merge_is_the_shapes_that_it_holds() {
    let shapes = "<shape type='cube'/><shape type='sphere'/>";
    assert_eq!(scene(&format!("<shape type='merge'>{shapes}</shape>")).load(), scene(shapes).load());
}

#[test]
fn a_stretched_sphere_stays_round_and_a_cylinder_does_not() {
    let stretch = transform("<scale x='2' y='3'/>");
    assert_eq!(sphere(&stretch).load().shapes[0].to_world, Affine3A::from_scale(Vec3::splat(2.0)));
    let scene = scene(&format!("<shape type='cylinder'>{stretch}</shape>")).load();
    let placed = scene.placed_shapes().map(|(_, shape)| shape.to_world);
    assert_eq!(Vec::from_iter(placed), [Affine3A::from_scale(vec3(2.0, 3.0, 1.0))]);
}

#[test]
fn a_scale_of_zero_flattens_a_shape_or_hides_it() {
    let flat = transform("<scale x='2' z='0'/><rotate x='1' angle='-90'/>");
    let shape = scene(&format!("<shape type='rectangle'>{flat}</shape>")).load().shapes[0];
    assert_near(shape.to_world.transform_point3(Vec3::ONE), [2.0, 0.0, -1.0], 1e-4);
    assert!(!shape.reverses_winding());
    assert!(sphere("<float name='radius' value='0'/>").load().shapes.is_empty());
}

#[test]
fn a_two_sided_material_may_be_allowed_to_transmit() {
    let both = |inner: &str| {
        sphere(&format!(
            "<bsdf type='twosided'><boolean name='allow_transmission' value='true'/>{inner}</bsdf>"
        ))
    };
    let scene = both("<bsdf type='mask'><bsdf type='diffuse'/></bsdf>").load();
    let Material::Mask { material, .. } = scene[scene.shapes[0].material] else { panic!() };
    assert!(matches!(scene[material], Material::TwoSided { .. }));
    assert!(both("<bsdf type='dielectric'/>").error().contains("with --approximate"));
}

#[test]
fn values_at_the_edge_of_their_range_are_mended_as_in_mitsuba() {
    let spot = scene("<emitter type='spot'><float name='beam_width' value='30'/></emitter>").load().lights[0];
    assert!(matches!(spot, Light::Spot { beam_angle, .. } if beam_angle == 20f32.to_radians()));
    let glass =
        "<bsdf type='principled'><float name='eta' value='1'/><float name='spec_trans' value='1'/></bsdf>";
    assert!(matches!(sphere(glass).load().materials[0], Material::Principled(Principled { eta: 1.001, .. })));

    let sky = scene("<emitter type='envmap'><string name='filename' value='sky.pfm'/></emitter>");
    raywarp_image::write(sky.path("sky.pfm"), 1, 2, &[1.0, 1.0, 1.0, 2.0, 2.0, 2.0]).unwrap();
    let sky = sky.load();
    let Light::EnvironmentMap { image, .. } = sky.lights[0] else { panic!() };
    assert_eq!([0, 1, 2].map(|row| sky[image].texel(0, row).x), [1.0, 2.0, 2.0]);
}
