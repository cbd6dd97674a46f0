//! What the files of Mitsuba 0.5 and 0.6 mean. The expected values follow from the source of 0.6.

use super::*;

/// A scene with a light, in which `body` starts on line 2.
pub fn old(body: &str) -> Folder {
    versioned("0.5.0", &format!("{body}<emitter type='point'/>"))
}

fn material(bsdf: &str) -> (Scene, Material) {
    let scene = old(&format!("<shape type='disk'>{bsdf}</shape>")).load();
    let material = scene[scene.shapes[0].material];
    (scene, material)
}

#[test]
fn old_spellings_give_the_same_scene() {
    let mut old =
        EVERYTHING.replace("3.0.0", "0.6.0").replace("lookat", "lookAt").replace("int_ior", "intIOR");
    for letter in 'a'..='z' {
        old = old.replace(&format!("_{letter}"), &letter.to_ascii_uppercase().to_string());
    }
    assert!(old.contains("maxDepth"));
    let snake_case = Folder::new().with("scene.xml", EVERYTHING.replace("3.0.0", "0.6.0")).load();
    let (old, new) = (Folder::new().with("scene.xml", old).load(), everything());
    assert_eq!(old, snake_case);
    assert_eq!(
        (old.settings, old.camera, old.film, old.lights),
        (new.settings, new.camera, new.film, new.lights)
    );
    assert!(old.notices.is_empty(), "{:?}", old.notices);
}

#[test]
fn colours_are_alike_wherever_they_are() {
    assert_near(radiance("0.6.0", "<srgb name='radiance' value='#ff8000'/>"), [1.0, 0.21586, 0.0], 1e-5);
    assert_near(radiance("0.6.0", "<rgb name='radiance' value='#ff3300'/>"), [1.0, 0.2, 0.0], 1e-6);
    assert_eq!(radiance("0.6.0", "<spectrum name='radiance' value='1, 2, 3'/>"), vec3(1.0, 2.0, 3.0));
    assert_eq!(radiance("0.6.0", "<spectrum name='radiance' value='2'/>"), Vec3::splat(2.0));
    for (inside, expected) in [
        ("<spectrum name='reflectance' value='400:0.1, 500:0.5, 700:0.9'/>", [0.917922, 0.565488, 0.241605]),
        ("<rgb name='reflectance' value='2, 1, 0'/>", [0.99, 0.495, 0.0]),
        (
            "<rgb name='reflectance' value='2'/><boolean name='ensureEnergyConservation' value='false'/>",
            [2.0; 3],
        ),
    ] {
        let (scene, Material::Diffuse { reflectance }) =
            material(&format!("<bsdf type='diffuse'>{inside}</bsdf>"))
        else {
            panic!()
        };
        assert_near(constant(&scene, reflectance), expected, 1e-5);
    }
}

#[test]
fn differences_from_old_mitsuba_get_a_notice() {
    let xml = "<scene version='0.5.0'><emitter type='point'/>
        <integrator type='bdpt'><integer name='maxDepth' value='5'/><boolean name='lightImage' value='false'/></integrator>
        <sensor type='perspective'><film type='ldrfilm'><float name='gamma' value='2.2'/><float name='exposure' value='2'/></film></sensor>
        <shape type='disk'><float name='radius' value='2'/></shape>
        </scene>";
    let folder = Folder::new().with("scene.xml", xml);
    let scene = folder.load();
    assert_eq!(
        folder.relative(scene.notices.join("\n")),
        "scene.xml:2: the integrator \"bdpt\" is replaced by raywarp's own\n\
         scene.xml:3: a PNG gets raywarp's tone curve and sRGB, not the curve of this ldrfilm\n\
         scene.xml:4: the shape \"disk\" makes no use of \"radius\""
    );
    assert_eq!((scene.settings.max_depth, scene.settings.exposure), (Some(5), 2.0));
}

#[test]
fn a_scene_has_its_own_defaults() {
    assert_eq!(old("").load().settings.max_depth, Some(2));
    assert!(versioned("0.5.0", "").error().contains("a scene without emitters is not supported"));
    let last = old("<sensor type='orthographic'/>").load().camera;
    assert!(matches!(last.projection, Projection::Orthographic { .. }));

    let blind = "<scene version='0.5.0'><shape type='cube'/><emitter type='point'/></scene>";
    let to_world = Folder::new().with("scene.xml", blind).load().camera.to_world;
    assert_near(to_world.transform_point3(Vec3::X), [-1.0, 0.0, -2.0 - 2f32.sqrt()], 1e-5);
}

#[test]
fn a_conductor_is_copper_in_air() {
    let (scene, Material::Conductor { eta, k, .. }) = material("<bsdf type='conductor'/>") else { panic!() };
    assert_near(constant(&scene, eta) * 1.000277, [0.20101, 0.92375, 1.1022], 1e-5);
    assert_near(constant(&scene, k) * 1.000277, [3.9133, 2.453, 2.1421], 1e-5);
    let gold = "<bsdf type='conductor'><string name='material' value='Au'/><spectrum name='k' value='3'/>\
                <float name='extEta' value='2'/></bsdf>";
    let (scene, Material::Conductor { eta, k, .. }) = material(gold) else { panic!() };
    assert_eq!([eta, k].map(|part| constant(&scene, part).z), [0.721, 1.5]);
}

#[test]
fn a_mixture_gives_each_part_its_weight() {
    fn albedo(scene: &Scene, material: Material) -> Vec3 {
        match material {
            Material::Blend { weight, first, second } => {
                albedo(scene, scene[first]).lerp(albedo(scene, scene[second]), constant(scene, weight).x)
            }
            _ => constant(scene, material.textures()[0]),
        }
    }
    let parts = ["1,0,0", "0,1,0", "0,0,1"]
        .map(|it| format!("<bsdf type='diffuse'><rgb name='reflectance' value='{it}'/></bsdf>"));
    for (weights, expected) in [("0.1, 0.2; 0.3", [0.1, 0.2, 0.3]), ("0 1 3", [0.0, 0.25, 0.75])] {
        let (scene, mixture) = material(&format!(
            "<bsdf type='mixturebsdf'><string name='weights' value='{weights}'/>{}</bsdf>",
            parts.concat()
        ));
        assert_near(albedo(&scene, mixture), expected, 1e-6);
    }
}

#[test]
fn textures_are_scaled_before_they_are_offset() {
    let (scene, Material::Mask { opacity, .. }) = material(
        "<bsdf type='mask'><bsdf type='diffuse'/><texture type='scale' name='opacity'><float name='scale' value='2'/>
         <texture type='checkerboard'><float name='uscale' value='4'/><float name='uoffset' value='0.25'/></texture>
         </texture></bsdf>",
    ) else {
        panic!()
    };
    let Texture::Checkerboard { color0, color1, to_uv } = scene[opacity] else { panic!() };
    assert_eq!((color0.x, color1.x, to_uv.transform_point2(Vec2::ONE)), (0.8, 0.4, Vec2::new(4.25, 1.0)));
}

#[test]
fn a_bitmap_has_a_channel_a_gamma_and_two_wrap_modes() {
    let folder = old(
        "<shape type='disk'><bsdf type='diffuse'><texture type='bitmap' name='reflectance'>
         <string name='filename' value='a.png'/><string name='channel' value='g'/><float name='gamma' value='2.2'/>
         <string name='wrapMode' value='mirror'/><string name='wrapModeV' value='zero'/></texture></bsdf></shape>",
    );
    raywarp_image::write(folder.path("a.png"), 1, 1, &[0.5; 3]).unwrap();
    let scene = folder.load();
    let Texture::Map(input, Function::Power(2.2)) = scene[scene.materials[0].textures()[0]] else { panic!() };
    let sampler = scene[input].sampler().unwrap();
    assert_eq!((sampler.channel, sampler.wrap), (Channel::Green, [Wrap::Mirror, Wrap::Black]));
    assert!(matches!(scene[sampler.image].pixels, Pixels::U8(_, Encoding::Linear)));
}

#[test]
fn a_sphere_is_scaled_about_its_centre_and_never_inverted() {
    let body = "<shape type='sphere'><point name='center' x='1' y='0' z='0'/>\
                <transform name='toWorld'><scale value='-2'/></transform></shape>";
    let shape = old(body).load().shapes[0];
    assert_eq!(
        (shape.to_world.transform_point3(Vec3::Y), shape.flip_normals),
        (vec3(-1.0, -2.0, 0.0), false)
    );
}

#[test]
fn a_medium_starts_from_a_preset_and_needs_no_bsdf() {
    for (inside, extinction, albedo) in [
        ("<spectrum name='sigmaS' value='1'/><spectrum name='sigmaA' value='3'/>", 4.0, 0.25),
        ("<spectrum name='sigmaS' value='0.8'/>", 4.0, 0.2),
        (
            "<spectrum name='sigmaT' value='2'/><spectrum name='albedo' value='0.5'/><float name='g' value='0.5'/>",
            1.5,
            1.0 / 3.0,
        ),
        ("<string name='material' value='ketchup'/><float name='scale' value='0.01'/>", 0.241, 0.18 / 0.241),
    ] {
        let scene = old(&format!(
            "<integrator type='volpath'/><shape type='cube'><medium type='homogeneous' name='interior'>{inside}</medium></shape>"
        ))
        .load();
        let medium = scene.media[0];
        assert_near(
            vec3(medium.extinction.color.x, medium.albedo.color.x, 0.0),
            [extinction, albedo, 0.0],
            1e-5,
        );
        assert_eq!(scene[scene.shapes[0].material], Material::Null);
    }
}

#[test]
fn a_grid_has_its_outer_samples_on_its_box() {
    let folder = old(
        "<integrator type='volpath'/><shape type='cube'><medium type='heterogeneous' name='interior'>
         <volume type='gridvolume' name='density'><string name='filename' value='smoke.vol'/></volume></medium></shape>",
    );
    let scene = folder.with("smoke.vol", crate::media::vol(4, &[1.0; 8])).load();
    let to_world = scene.media[0].extinction.volume.unwrap().to_world;
    assert_near(to_world.transform_point3(vec3(0.25, 0.5, 0.875)), [1.0, 2.0, 3.0], 1e-6);
}

/// The shading normals at the origin of two triangles at a right angle, which repeat the vertices of their edge.
fn normals_of_fold(between: &str, properties: &str) -> Vec<Vec3> {
    let obj =
        format!("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 0\nv 0 1 0\nv 0 0 1\ns off\nf 1 2 3\n{between}\nf 4 5 6");
    let mesh = old(&mesh_shape("obj", properties)).with("mesh.obj", obj).load().meshes.remove(0);
    mesh.triangles.iter().map(|corners| mesh.normals.as_ref().unwrap()[corners[0] as usize].round()).collect()
}

#[test]
fn equal_vertices_are_smoothed_within_a_group_up_to_an_angle() {
    let (smooth, creased) = ([vec3(1.0, 0.0, 1.0); 2], [Vec3::Z, Vec3::X]);
    let angle = |degrees| format!("<float name='maxSmoothAngle' value='{degrees}'/>");
    assert_eq!(normals_of_fold("", ""), smooth);
    assert_eq!(normals_of_fold("g other", ""), creased);
    assert_eq!(normals_of_fold("g other", "<boolean name='collapse' value='true'/>"), smooth);
    assert_eq!(normals_of_fold("", &angle(91)), smooth);
    assert_eq!(normals_of_fold("", &angle(89)), creased);
    assert_eq!(normals_of_fold("g other", "<integer name='shapeIndex' value='1'/>"), [Vec3::X]);
}

#[test]
fn the_colours_of_vertices_are_srgb_unless_the_shape_says_otherwise() {
    let fields =
        ["x", "y", "z", "red", "green", "blue"].map(|name| format!("property float {name}\n")).concat();
    let ply = format!(
        "ply\nformat ascii 1.0\nelement vertex 1\n{fields}element face 1\nproperty list uchar int vertex_indices\n\
         end_header\n0 0 0 1 0.2 0\n3 0 0 0\n"
    );
    for (is_srgb, green) in [(true, 0.0331), (false, 0.2)] {
        let inside = format!(
            "<boolean name='srgb' value='{is_srgb}'/><bsdf type='diffuse'><texture type='vertexcolors' name='reflectance'/></bsdf>"
        );
        let scene = old(&mesh_shape("ply", &inside)).with("mesh.ply", &ply).load();
        assert_eq!(scene[scene.materials[0].textures()[0]], Texture::VertexColor(Channel::Rgb));
        assert_near(scene.meshes[0].colors.as_ref().unwrap()[0].truncate(), [1.0, green, 0.0], 1e-4);
    }
}
