//! Syntax, files, the graphics state, and what comes before the world.

use raywarp_scene::glam::{UVec2, Vec2, Vec3};
use raywarp_scene::{Crop, Filter, Mesh, Projection};

use super::*;
use crate::support::{assert_near, constant, to_ply};

#[test]
fn defaults() {
    let scene = world(TRIANGLE).pbrt();
    assert_eq!((scene.settings.spp, scene.settings.max_depth), (16, Some(6)));
    assert_eq!(scene.film.resolution, UVec2::new(1280, 720));
    assert_eq!(scene.film.filter, Filter::Gaussian { stddev: 0.5, radius: 1.5 });
    assert_near(scene.camera.half_extents(scene.film.resolution).extend(0.0), [16.0 / 9.0, 1.0, 0.0], 1e-5);
    let Material::Diffuse { reflectance } = surface(&scene) else { panic!() };
    assert_eq!(constant(&scene, reflectance), Vec3::splat(0.5));
}

#[test]
fn files_as_users_save_them() {
    let ply = to_ply(&Mesh::rectangle(), "binary_little_endian");
    let clean = world("Shape 'plymesh' 'string filename' ['tiles/né w.ply'] Translate 1 0 0 Shape 'sphere'")
        .with("tiles/né w.ply", &ply);
    let messy = file(
        "\u{feff}# a 'comment' [\r\nWorldBegin\tInclude 'Parts\\a.pbrt.gz'\r\nTranslate +1. 0e0 .0#\r\n\
         Shape'sphere'' float  radius '[ # ]\r\n 1]",
    );
    let part = r#"Shape "plymesh" "string filename" "tiles\\Né w.ply.gz""#;
    let messy = messy.with("parts/a.pbrt.gz", gzip(part)).with("tiles/né w.ply.gz", gzip(&ply));
    assert_eq!(messy.pbrt(), clean.pbrt());
    assert_eq!(messy.pbrt().origin.files.len(), 3);

    let packed = Folder::new().with("a.PBRT.gz", gzip("WorldBegin Shape \"disk\""));
    assert_eq!(load(packed.path("a.PBRT.gz"), &LoadOptions::default()).unwrap().shapes.len(), 1);
}

#[test]
fn a_long_list_is_read_in_order_and_keeps_count_of_lines() {
    let points: String = (0..60_000).map(|n| format!("{n} 0.5 -{n}\n")).collect();
    let text = format!("Shape 'trianglemesh' 'integer indices' [0 1 2] 'point3 P' [{points}]");
    let positions = &world(&text).pbrt().meshes[0].positions;
    assert!(positions.iter().copied().eq((0..60_000).map(|n| Vec3::new(n as f32, 0.5, -n as f32))));
    assert!(world(&format!("{text} Oops")).pbrt_error().starts_with("scene.pbrt:60002: 'Oops'"));
    assert!(
        world(&text.replace("50000 0.5", "50000 0,5")).pbrt_error().starts_with("scene.pbrt:50002: expected")
    );
}

#[test]
fn transforms_and_their_scopes() {
    let scene = file(&format!(
        "LookAt 0 0 5 0 0 0 0 1 0 Camera 'perspective' WorldBegin
         Translate 1 0 0 CoordinateSystem 'one'
         AttributeBegin Rotate 90 0 0 2 Scale 2 2 2 Translate 1 0 0 {TRIANGLE} AttributeEnd {TRIANGLE}
         Import 'up.pbrt' {TRIANGLE} Include 'up.pbrt' {TRIANGLE}
         Transform [2 0 0 0 0 2 0 0 0 0 2 0 2 4 6 2] ConcatTransform [1 0 0 0 0 1 0 0 0 0 1 0 1 0 0 1] {TRIANGLE}
         CoordSysTransform 'camera' Translate 1 0 1 {TRIANGLE} CoordSysTransform 'one' {TRIANGLE}"
    ));
    let scene = scene.with("up.pbrt", "Translate 0 7 0").pbrt();
    // pbrt's space is left-handed: looking down -z, the right of the picture is -x.
    let expected = [[1, 2, 0], [1, 0, 0], [1, 0, 0], [1, 7, 0], [2, 2, 3], [-1, 0, 4], [1, 0, 0]];
    assert_eq!(scene.shapes.len(), expected.len());
    for (shape, expected) in scene.shapes.iter().zip(expected) {
        assert_near(shape.to_world.translation.into(), expected.map(|x| x as f32), 1e-5);
    }
}

#[test]
fn attributes_are_defaults_and_names_may_be_defined_late() {
    let scene = world(
        "Attribute 'shape' 'float radius' 3 'float width' 1 NamedMaterial 'late'
         Shape 'sphere' Shape 'sphere' 'float radius' 9 'float radius' 2
         MakeNamedMaterial 'late' 'string type' 'dielectric'
         MakeNamedMaterial 'unused' 'string type' 'hair'",
    );
    let scene = scene.pbrt();
    assert_eq!(Vec::from_iter(scene.shapes.iter().map(|shape| shape.to_world.x_axis.x)), [3.0, 2.0]);
    assert!(matches!(surface(&scene), Material::Dielectric { eta: 1.5, roughness: None, .. }));
    assert_eq!(scene.origin.material_names, [("late".into(), scene.shapes[0].material)]);
}

#[test]
fn cameras() {
    let camera = |text: &str| {
        let film = "Film 'rgb' 'integer xresolution' 100 'integer yresolution' 200";
        let camera = file(&format!("{film} {text} WorldBegin")).pbrt().camera;
        (camera, camera.half_extents(UVec2::new(100, 200)).extend(0.0))
    };
    let (lens, extents) =
        camera("Scale 0.5 0.5 0.5 Camera 'perspective' 'float lensradius' 1 'float focaldistance' 4");
    assert_near(extents, [1.0, 2.0, 0.0], 1e-5);
    assert!(matches!(
        lens.projection,
        Projection::Perspective { aperture_radius: 2.0, focus_distance: 8.0, .. }
    ));

    let (shifted, extents) = camera("Camera 'perspective' 'float screenwindow' [0 1 -0.5 1.5]");
    assert_near(extents, [0.5, 1.0, 0.0], 1e-5);
    assert_eq!(shifted.principal_point_offset, Vec2::new(0.5, -0.25));

    let (mirrored, extents) =
        camera("Scale 0.1 0.1 1 Camera 'orthographic' 'float screenwindow' [1 -1 -2 2]");
    assert_near(extents, [10.0, 20.0, 0.0], 1e-4);
    assert_near(mirrored.to_world.x_axis.into(), Vec3::NEG_X, 1e-6);
}

#[test]
fn film_sampler_and_integrator() {
    let folder = file(
        "Film 'rgb' 'integer xresolution' 10 'integer yresolution' 10 'float cropwindow' [0.51 0.25 0 2]
         PixelFilter 'triangle' Sampler 'stratified' 'integer xsamples' 3 Option 'seed' 7
         Integrator 'bdpt' 'integer maxdepth' 0 'bool visualizeweights' false WorldBegin",
    );
    let scene = folder.pbrt();
    assert_eq!(scene.film.crop, Some(Crop { offset: UVec2::new(3, 0), size: UVec2::new(3, 10) }));
    assert_eq!(scene.film.filter, Filter::Tent { radius: 2.0 });
    assert_eq!((scene.settings.spp, scene.settings.seed, scene.settings.max_depth), (12, 7, Some(1)));
    assert_eq!(
        folder.relative(scene.notices.join("\n")),
        "scene.pbrt:3: raywarp's own integrator stands in for the integrator \"bdpt\""
    );
}
