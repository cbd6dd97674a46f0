//! What Mitsuba XML means. Figures marked "Mitsuba's" were printed by Mitsuba 3.9.1's `scalar_rgb`.

mod attributes;
mod legacy;
mod leniency;
mod materials_of_obj;

use raywarp_scene::glam::{Affine3A, UVec2, Vec2, Vec3, vec3};
use raywarp_scene::*;

use crate::support::*;

pub const EVERYTHING: &str = include_str!("everything.xml");

fn everything() -> Scene {
    Folder::new().with("scene.xml", EVERYTHING).load()
}

#[test]
fn settings_camera_and_film() {
    let scene = everything();
    assert_eq!(
        scene.settings,
        Settings {
            integrator: raywarp_scene::Integrator::Auto,
            guiding: raywarp_scene::Guiding::Auto,
            spp: 16,
            max_depth: Some(7),
            roulette: raywarp_scene::Roulette::Mitsuba,
            rr_depth: 3,
            seed: 9,
            hide_emitters: true,
            holes_are_bounces: true,
            share_samples: true,
            exposure: 0.0,
        }
    );
    let crop = Some(Crop { offset: UVec2::new(8, 0), size: UVec2::new(16, 32) });
    let filter = Filter::Gaussian { stddev: 0.25, radius: 1.0 };
    assert_eq!(scene.film, Film { resolution: UVec2::new(64, 32), crop, filter });
    assert_eq!(scene.camera.to_world, Camera::look_at(vec3(0.0, 1.0, 5.0), Vec3::Y, Vec3::Y));
    assert!(matches!(
        scene.camera.projection,
        Projection::Perspective { aperture_radius: 0.1, focus_distance: 4.0, .. }
    ));
    assert_near(
        scene.camera.half_extents(UVec2::new(36, 24)).extend(0.0),
        [18.0 / 35.0, 12.0 / 35.0, 0.0],
        1e-6,
    );
    assert!(scene.notices.is_empty());
}

#[test]
fn defaults_are_mitsubas() {
    let scene = sphere("").load();
    assert_eq!(scene.settings, Settings { spp: 4, holes_are_bounces: true, ..Settings::default() });
    assert_eq!(scene.film.resolution, UVec2::new(768, 576));
    assert_eq!((scene.camera.near_clip, scene.camera.far_clip), (0.01, 1e4));
    let Material::Diffuse { reflectance } = scene[scene.shapes[0].material] else { panic!() };
    assert_eq!(constant(&scene, reflectance), Vec3::splat(0.5));
}

#[test]
fn a_camera_ray_is_mitsubas() {
    let xml = "<scene version='3.0.0'><sensor type='perspective'>
        <float name='fov' value='50'/><string name='fov_axis' value='smaller'/>
        <float name='principal_point_offset_x' value='0.1'/><float name='principal_point_offset_y' value='0.2'/>
        <transform name='to_world'><lookat origin='1,2,3' target='0,0,0' up='0,1,0'/></transform>
        </sensor></scene>";
    let Scene { camera, film, .. } = Folder::new().with("scene.xml", xml).load();
    let centred = 2.0 * (Vec2::new(0.2, 0.3) + camera.principal_point_offset) - 1.0;
    let window = centred * camera.half_extents(film.resolution) * Vec2::new(1.0, -1.0);
    let direction = camera.to_world.transform_vector3(window.extend(1.0)).normalize();
    assert_near(direction, [-0.488321, -0.518722, -0.701762], 1e-5);
}

#[test]
fn materials_nest_and_share() {
    let scene = everything();
    let material = |shape: usize| scene[scene.shapes[shape].material];

    let Material::Mask { opacity, material: solid } = material(0) else { panic!() };
    // As a scalar, a checkerboard has the means of its colours, swapped.
    let Texture::Checkerboard { color0, color1, to_uv } = scene[opacity] else { panic!() };
    assert_near(vec3(color0.x, color1.z, to_uv.y_axis.y), [0.2, 0.4, 3.0], 1e-6);
    let Material::TwoSided { front, back } = scene[solid] else { panic!() };
    let Material::Plastic { eta, nonlinear: true, roughness: Some(rough), .. } = scene[front] else {
        panic!()
    };
    assert_eq!((eta, rough.distribution), (1.49 / 1.000277, Distribution::Beckmann));
    assert_eq!(constant(&scene, rough.alpha_u), Vec3::splat(0.1));
    assert!(matches!(scene[back], Material::Plastic { nonlinear: false, roughness: None, .. }));

    let Material::Blend { weight, first, second } = material(1) else { panic!() };
    let Material::Conductor { eta, k, roughness: Some(rough), .. } = scene[first] else { panic!() };
    assert_eq!([weight, rough.alpha_u, rough.alpha_v].map(|id| constant(&scene, id).x), [0.25, 0.05, 0.3]);
    assert_near(constant(&scene, eta), [0.143, 0.375, 1.442], 2e-3);
    assert_near(constant(&scene, k), [3.983, 2.386, 1.603], 2e-3);
    assert!(matches!(scene[second], Material::BumpMap { scale: 1.0, .. }));

    assert!(
        matches!(material(2), Material::Dielectric { eta, roughness: Some(_), .. } if eta == 1.333 / 1.000277)
    );
    assert!(matches!(material(3), Material::NormalMap { .. }));
    let Material::Diffuse { reflectance } = material(4) else { panic!() };
    assert_eq!(constant(&scene, reflectance), Vec3::ZERO, "an emitter is black by default");
}

#[test]
fn shapes_and_lights() {
    let scene = everything();
    let place = |shape: usize, point| scene.shapes[shape].to_world.transform_point3(point);
    assert_near(place(0, Vec3::Y), [0.0, 0.0, -4.0], 1e-6);
    assert_eq!(place(2, Vec3::X), vec3(2.5, 1.0, 0.0));
    assert_eq!(place(3, Vec3::Z), vec3(0.0, 2.0, 0.0));
    assert!(matches!(
        scene.shapes[4],
        Shape { geometry: Geometry::Disk, flip_normals: true, emission: Some(_), .. }
    ));

    let (beam_angle, cutoff_angle) = (30f32.to_radians(), 40f32.to_radians());
    let expected = [
        Light::Point { position: vec3(1.0, 2.0, 3.0), intensity: Vec3::ONE },
        Light::Spot {
            to_world: Affine3A::IDENTITY,
            intensity: Vec3::ONE,
            beam_angle,
            cutoff_angle,
            falloff: raywarp_scene::Falloff::Linear,
            texture: None,
        },
        Light::Distant { direction: Vec3::NEG_Y, irradiance: Vec3::ONE },
        Light::Constant { radiance: Vec3::splat(0.1) },
    ];
    assert_eq!(scene.lights, expected);
}

#[test]
fn transform_steps_act_in_their_order() {
    let steps =
        "<scale value='2'/><translate x='1'/><rotate z='1' angle='90'/><matrix value='1 0 0 0 0 1 0 1 0'/>";
    let scene = sphere(&format!("<transform name='to_world'>{steps}</transform>")).load();
    assert_near(scene.shapes[0].to_world.transform_point3(Vec3::X), [0.0, 0.0, 3.0], 1e-6);
    assert!(scene.shapes[0].flip_normals, "a mirror turns a sphere inside out");
}

#[test]
fn only_old_files_normalise_an_axis_of_rotation() {
    let body = "<shape type='disk'><transform name='to_world'><rotate z='2' angle='90'/></transform></shape>\
        <emitter type='point'/>";
    let x = |version| versioned(version, body).load().shapes[0].to_world.transform_point3(Vec3::X);
    assert_near(x("0.6.0"), Vec3::Y, 1e-6);
    assert_near(x("3.0.0"), 2.0 * Vec3::Y, 1e-6);
}

fn radiance(version: &str, value: &str) -> Vec3 {
    let folder = versioned(version, &format!("<emitter type='constant'>{value}</emitter>"));
    let scene = folder.with("lamp.spd", "# nm value\r\n400 0.1\r\n500\t0.5 # peak\r\n\r\n700 0.9").load();
    let Light::Constant { radiance } = scene.lights[0] else { panic!() };
    radiance
}

#[test]
fn spectra_become_mitsubas_rgb() {
    let ramp = "value='400:0.1, 500:0.5, 700:0.9'";
    for (value, expected) in [
        ("<float name='radiance' value='0.5'/>", [0.5; 3]),
        ("<spectrum name='radiance' value='0.5'/>", [0.602397, 0.474146, 0.454458]),
        (&format!("<spectrum name='radiance' {ramp}/>"), [0.917922, 0.565488, 0.241605]),
        ("<spectrum name='radiance' filename='lamp.spd'/>", [0.917922, 0.565488, 0.241605]),
        ("<spectrum name='radiance' type='d65'><float name='scale' value='2'/></spectrum>", [2.0; 3]),
    ] {
        assert_near(radiance("3.0.0", value), expected, 1e-5);
    }
    let scene = sphere(&format!("<bsdf type='diffuse'><spectrum name='reflectance' {ramp}/></bsdf>")).load();
    assert_near(constant(&scene, TextureId(0)), [0.775405, 0.593508, 0.277033], 1e-3);
}

#[test]
fn a_black_body_has_its_luminance_and_hue() {
    let new = radiance(
        "3.0.0",
        "<spectrum name='radiance' type='blackbody'><float name='temperature' value='2042'/></spectrum>",
    );
    // Platinum at its freezing point once defined the candela: 60 cd/cm². Luminance is 683 lm/W times ∫ȳ.
    assert!((luminance(new) * 683.0 * 106.857 / 60e4 - 1.0).abs() < 0.02, "{new}");
    assert!(new.x > 3.0 * new.y && new.y > 3.0 * new.z);
    assert_near(
        radiance("0.5.0", "<blackbody name='radiance' temperature='2042K' scale='2'/>"),
        2.0 * new,
        1e-4,
    );
}

#[test]
fn a_file_saved_in_other_ways_gives_the_same_scene() {
    let windows = format!("\u{feff}{}", EVERYTHING.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [windows.into_bytes(), utf16] {
        assert_eq!(Folder::new().with("scene.xml", bytes).load(), everything());
    }
}

#[test]
fn defines_override_defaults_and_the_longest_name_wins() {
    let folder = scene(
        "<default name='r' value='2'/><default name='r2' value='3'/>
         <shape type='sphere' id='\\$free'><point name='center' x='$r' y='$r2' z='$r5.5'/></shape>",
    );
    let centre = |defines| Vec3::from(folder.load_with(defines).unwrap().shapes[0].to_world.translation);
    assert_eq!(centre(&[]), vec3(2.0, 3.0, 25.5));
    assert_eq!(centre(&[("r", "7")]), vec3(7.0, 3.0, 75.5));
    assert_eq!(
        folder.relative(folder.load_with(&[("spp", "1")]).unwrap_err()),
        "scene.xml: the parameter \"spp\" is defined, but the scene does not use it"
    );
}

#[test]
fn includes_share_ids_and_keep_their_own_version() {
    let scene = scene("<shape type='disk'><ref id='late'/></shape><include filename='parts/a.xml'/>")
        .with(
            "parts/a.xml",
            "<scene version='3.0.0'><shape type='cube'><include filename='b.xml'/></shape></scene>",
        )
        .with(
            "parts/b.xml",
            "<bsdf version='0.6.0' type='dielectric' id='late'><float name='extIOR' value='1'/></bsdf>",
        )
        .load();
    assert_eq!(scene.shapes.len(), 2);
    assert!(matches!(scene.materials[..], [Material::Dielectric { eta: 1.5046, .. }]));
}

#[test]
fn files_are_found_as_on_windows_and_along_the_search_path() {
    let obj = to_obj(&Mesh::cube());
    let named = |name| format!("<shape type='obj'><string name='filename' value='{name}'/></shape>");
    let body = format!("{}{}<path value='more'/>", named(r"MODELS\Café Chair.OBJ"), named("mesh.obj"));
    let scene = scene(&body).with("models/café chair.obj", &obj).with("more/mesh.obj", &obj).load();
    assert_eq!(scene.meshes.len(), 2);
}

#[test]
fn what_no_shape_uses_stays_out_of_the_scene() {
    let body =
        "<bsdf type='bumpmap'><texture type='bitmap'><string name='filename' value='unread.png'/></texture>
        <bsdf type='diffuse' id='inner'/></bsdf><shape type='disk'><ref id='inner'/></shape>";
    let scene = scene(body).with("unread.png", "").load();
    assert_eq!((scene.materials.len(), scene.textures.len(), scene.images.len()), (1, 1, 0));
}

#[test]
fn the_origin_lists_files_and_material_names() {
    let folder = scene("<include filename='part.xml'/><alias id='paint' as='red'/>")
        .with("mesh.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")
        .with(
            "part.xml",
            format!(
                "<scene version='3.0.0'>{}</scene>",
                mesh_shape("obj", "<bsdf type='diffuse' id='paint'/>")
            ),
        );
    let scene = folder.load();
    assert_eq!(scene.origin.files, ["scene.xml", "mesh.obj", "part.xml"].map(|name| folder.path(name)));
    assert_eq!(
        scene.origin.material_names,
        ["paint", "red"].map(|name| (name.to_owned(), scene.shapes[0].material))
    );
}

#[test]
fn instances_share_the_shapes_of_their_group() {
    let instance = |x| {
        format!(
            "<shape type='instance'><ref id='g'/><transform name='to_world'><translate x='{x}'/></transform></shape>"
        )
    };
    let group = "<shape type='shapegroup' id='g'><shape type='cube'/><shape type='sphere'/></shape>";
    let loaded = scene(&format!("{}{group}<shape type='disk'/>{}", instance(1), instance(2))).load();
    let placed = loaded.placed_shapes().map(|(index, shape)| (index, shape.to_world.translation.x));
    assert_eq!(Vec::from_iter(placed), [(2, 0.0), (0, 1.0), (1, 1.0), (0, 2.0), (1, 2.0)]);

    let nested = format!("<shape type='shapegroup' id='g'>{}</shape>", instance(1));
    for (body, expected) in
        [(&*nested, "cannot hold the shape \"instance\""), ("<shape type='instance'/>", "needs a shapegroup")]
    {
        let error = scene(body).load_with(&[]).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_blend_of_two_diffuse_materials_is_one() {
    let diffuse = |color| format!("<bsdf type='diffuse'><rgb name='reflectance' value='{color}'/></bsdf>");
    for (weight, expected) in [(0.25, [0.75, 0.25, 0.0]), (2.0, [0.0, 1.0, 0.0])] {
        let parts = ["1, 0, 0", "0, 1, 0"].map(diffuse).concat();
        let scene =
            sphere(&format!("<bsdf type='blendbsdf'><float name='weight' value='{weight}'/>{parts}</bsdf>"))
                .load();
        let Material::Diffuse { reflectance } = scene[scene.shapes[0].material] else { panic!() };
        assert_near(scene.constant(reflectance).unwrap(), expected, 1e-6);
    }
}
