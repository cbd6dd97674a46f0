//! Bad input, unsupported features, and small files that ask for unbounded work.

use super::*;

#[test]
fn faults_are_named_with_their_line() {
    let sphere = |material: &str| format!("{material} Shape 'sphere'");
    for (body, expected) in [
        ("Sphere", "2: 'Sphere' is not a directive after WorldBegin"),
        ("Translate 1 2\nShape 'disk'", "3: expected a finite number, but found 'Shape'"),
        ("Translate 1 2 3 4", "2: expected a directive, but found '4'"),
        ("Shape 'disk' 'float radius' [1", "2: expected a finite number, but the file ends"),
        ("Shape 'disk' 'float radius' [\nnan]", "3: expected a finite number, but found 'nan'"),
        ("Shape 'disk\n'", "2: the string has no closing quote"),
        ("Shape 'disk' 'radius' 1", "2: 'radius' is not a parameter's type and name"),
        ("Shape 'disk'\n'float radius' [1 2]", "3: 'float radius' must have 1 value, but has 2"),
        (
            "Shape 'disk' 'integer radius' 1",
            "2: the shape 'disk' has no parameter 'integer radius'; with --approximate, it is ignored",
        ),
        (
            &format!("{TRIANGLE}\n'integer indices' [0 1 3]"),
            "3: 'integer indices' uses vertex 3, but there are 3 vertices",
        ),
        ("Scale 1e30 1 1 Scale 1e30 1 1 Shape 'disk'", "2: its transform cannot be inverted"),
        ("Shape 'plymesh' 'string filename' 'no.ply'", "2: cannot find 'no.ply'"),
        ("AttributeBegin\n", "2: this block is never ended"),
        ("ObjectBegin 'a'\nAttributeEnd", "3: AttributeEnd cannot end the block of scene.pbrt:2"),
        ("ObjectInstance 'a'", "2: there is no object 'a'"),
        (&sphere("NamedMaterial 'a'\n"), "2: there is no material 'a'"),
        (
            &sphere("Material 'diffuse' 'rgb reflectance' [0 -1 0]"),
            "2: 'rgb reflectance' must not be negative",
        ),
        (
            &sphere("Material 'matte'"),
            "2: the material 'matte' belongs to pbrt-v3: convert the scene with `pbrt --upgrade`",
        ),
        (
            "Texture 't' 'float' 'constant'\nTexture 't' 'float' 'fbm'",
            "3: the float texture 't' is defined twice",
        ),
        (
            "Texture 't' 'float' 'scale' 'texture tex' 't' Shape 'disk' 'texture alpha' 't'",
            "2: the texture 'scale' refers to itself",
        ),
        ("Include 'scene.pbrt'", "2: scene.pbrt includes itself"),
    ] {
        assert_eq!(
            world(body).pbrt_error().replace('\'', "`"),
            format!("scene.pbrt:{expected}").replace('\'', "`")
        );
    }
    assert_eq!(file(TRIANGLE).pbrt_error(), "scene.pbrt:1: 'Shape' is not a directive before WorldBegin");
    assert_eq!(file("").pbrt_error(), "scene.pbrt: the file has no WorldBegin, so it is not a whole scene");
    let included = world("Include 'a.pbrt'").with("a.pbrt", "\n\nRotate 1 0 0 0");
    assert_eq!(included.pbrt_error(), "a.pbrt:3: the axis of rotation is zero");
}

#[test]
fn what_pbrt_only_reports_gets_a_note_and_pbrts_picture() {
    let patch = "Shape 'bilinearmesh' 'point3 P' [0 0 0 1 0 0 0 1 0 1 1 0]";
    let curve = "Shape 'curve' 'point3 P' [0 0 0 1 0 0 2 0 0 3 0 0]";
    // The faulty text replaces the # of each scene, and then the text that pbrt takes it for.
    for (scene, faulty, meant) in [
        (format!("WorldBegin {TRIANGLE} #"), "'point2 uv' [0 0 1 0]", ""),
        (format!("WorldBegin {TRIANGLE} #"), "'normal N' [0 0 1]", ""),
        (format!("WorldBegin {TRIANGLE} #"), "'vector3 S' [0 0 1]", ""),
        (format!("WorldBegin {TRIANGLE} 'integer indices' [0 2 1 #]"), "0 9", ""),
        (format!("WorldBegin {patch} #"), "'point2 uv' [0 0] 'normal N' [0 0 1]", ""),
        (format!("WorldBegin {patch} 'integer indices' [0 1 2 3 #]"), "0", ""),
        (format!("WorldBegin {curve} 'string type' '#'"), "round", "cylinder"),
        ("# WorldBegin LightSource 'point' 'rgb I' [1 0 0]".into(), "ColorSpace 'xyz'", ""),
        ("WorldBegin LightSource 'point' #".into(), "'spectrum I' [550 1]", "'rgb I' [0 0 0]"),
        ("Camera 'perspective' # WorldBegin".into(), "'float screenwindow' [0 1]", ""),
        ("Camera 'perspective' # WorldBegin LightSource 'point'".into(), "'float shutteropen' 3", "'float shutterclose' 2"),
        ("Film 'rgb' # WorldBegin".into(), "'float cropwindow' [0 1] 'integer pixelbounds' [0 1 2]", ""),
        ("MakeNamedMedium 'm' 'string type' 'homogeneous' # MediumInterface 'm' Camera 'perspective' WorldBegin".into(), "'string preset' 'Tea'", ""),
        ("WorldBegin Texture 't' 'float' 'checkerboard' # Shape 'sphere' 'texture alpha' 't'".into(), "'string mapping' 'cubic'", ""),
    ] {
        let [mut found, expected] = [faulty, meant].map(|text| file(&scene.replace('#', text)).pbrt());
        assert!(found.notices[0].ends_with(", as in pbrt"), "{faulty}");
        found.notices.clone_from(&expected.notices);
        assert_eq!(found, expected, "{faulty}");
    }
}

#[test]
fn a_real_scene_that_pbrt_refuses_too() {
    let Some(folder) = raywarp_testing::unpack_scene("veach-mis") else { return };
    let error = load(folder.path().join("scene-v4.pbrt"), &LoadOptions::default()).unwrap_err();
    assert_eq!(error.location.line, Some(22));
    assert_eq!(error.message, r#"the material "conductor" cannot have both "reflectance" and "eta" or "k""#);
}

#[test]
fn unsupported_features_are_refused_or_approximated_on_request() {
    let folder = file(
        "PixelFilter 'sinc' 'float tau' 2 Camera 'spherical' WorldBegin
         Texture 'n' 'float' 'fbm' 'integer octaves' 2
         MakeNamedMedium 'm' 'string type' 'nanovdb' MediumInterface 'm' ''
         Material 'hair' 'float eumelanin' 2 Shape 'disk'
         Material 'subsurface' 'string name' 'Ketchup' 'texture displacement' 'n' Shape 'disk'
         LightSource 'goniometric' ActiveTransform EndTime Translate 1 0 0 Material 'measured' Shape 'disk'",
    );
    assert!(
        folder.pbrt_error().starts_with("scene.pbrt:6: motion blur is not supported; with --approximate, ")
    );
    let scene = folder.try_pbrt(true).unwrap();
    assert_eq!((scene.shapes.len(), scene.lights.len(), scene.approximations.len()), (3, 1, 8));
}

#[test]
fn includes_that_double() {
    let mut folder = world("Include '0.pbrt'").with("40.pbrt", "");
    for n in 0..40 {
        folder = folder.with(&format!("{n}.pbrt"), format!("Include \"{}.pbrt\" ", n + 1).repeat(2));
    }
    assert!(folder.pbrt_error().ends_with("includes grow the scene to over 256 times its size"));
}

#[test]
fn a_decompression_bomb() {
    // Members of a gzip file follow one another, so this holds 4 GiB.
    let bomb = gzip(vec![b' '; 1 << 20]).repeat(1 << 12);
    assert_eq!(
        world("Include 'a.gz'").with("a.gz", bomb).pbrt_error(),
        "a.gz: the file unpacks to over 100 times its size (named at scene.pbrt:2)"
    );
}

#[test]
fn definitions_that_double_or_nest_too_deep() {
    let chain = |length: u32, second: &str| {
        let link = |n| {
            format!(
                "Texture '{}' 'float' 'scale' 'texture tex' '{n}' {}\n",
                n + 1,
                second.replace('#', &format!("{n}"))
            )
        };
        let links: String = (0..length).map(link).collect();
        world(&format!("Texture '0' 'float' 'checkerboard' {links} Shape 'disk' 'texture alpha' '{length}'"))
            .pbrt_error()
    };
    assert!(chain(50, "'texture scale' '#'").ends_with("is made of more than 64 textures"));
    assert!(chain(1000, "").ends_with("the scene is nested more than 64 levels deep"));
    let subdivided =
        world("Shape 'loopsubdiv' 'integer levels' 99 'point3 P' [0 0 0 1 0 0 0 1 0]").pbrt_error();
    assert!(subdivided.starts_with("scene.pbrt:2: a scene of this size may make at most "), "{subdivided}");
}
