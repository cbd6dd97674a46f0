//! The exact wording for each kind of bad input.

use raywarp_scene::{ErrorKind, LoadOptions, Mesh, load};

use crate::support::*;

#[test]
fn faults_in_the_scene_name_their_line() {
    for (body, expected) in [
        ("<animation name='to_world'/>", "2: the element <animation> is not supported"),
        (
            "<shape type='disk'>\n<float name='radius' value='2'/></shape>",
            "3: the shape \"disk\" has no property \"radius\"",
        ),
        (
            "<shape type='disk'>\n<film type='hdrfilm'/></shape>",
            "3: the shape \"disk\" has no use for the film \"hdrfilm\"",
        ),
        ("<shape type='obj'/>", "2: the shape \"obj\" needs the property \"filename\""),
        (
            "<shape type='ply'>\n<string name='filename' value='gone.ply'/></shape>",
            "3: cannot find \"gone.ply\"",
        ),
        ("<shape/>", "2: <shape> needs the attribute \"type\""),
        ("<shape type='disk' colour='red'/>", "2: <shape> does not take the attribute \"colour\""),
        ("<shape type='disk'>\n</bsdf>", "3: malformed XML: expected `</shape>`, but `</bsdf>` was found"),
        (
            "<shape type='$kind'/>",
            "2: the parameter \"kind\" has no value: give it a <default>, or define it with -D",
        ),
        (
            "<shape type='disk' id='a'/>\n<shape type='disk' id='a'/>",
            "3: the id \"a\" is already taken at scene.xml:2",
        ),
        ("<bsdf type='twosided' id='a'><ref id='a'/></bsdf>", "2: the bsdf \"twosided\" refers to itself"),
        (
            "<shape type='merge' id='a'/><shape type='merge'><ref id='a'/></shape>",
            "2: a merge that is used twice is not supported",
        ),
        (
            "<emitter type='constant'/>\n<emitter type='constant'/>",
            "3: a scene can have only one environment light",
        ),
        ("<include filename='scene.xml'/>", "2: scene.xml includes itself"),
    ] {
        assert_eq!(scene(body).error(), format!("scene.xml:{expected}"));
    }
}

#[test]
fn faults_in_values_name_their_line() {
    for (inside, expected) in [
        ("<float name='radius' value='NaN'/>", "\"NaN\" is not a finite number"),
        ("<float name='radius' value='1e39'/>", "\"1e39\" is not a finite number"),
        ("<float name='radius' value='1,5'/>", "\"1,5\" is not a finite number"),
        ("<float name='radius' value='1e-30'/>", "its transform cannot be inverted"),
        ("<string name='radius' value='1'/>", "\"radius\" must be a <float>"),
        ("<float name='radius' value='1'/><float name='radius' value='2'/>", "\"radius\" is given twice"),
        ("<boolean name='flip_normals' value='yes'/>", "\"yes\" is neither true nor false"),
        ("<point name='center' value='1 2'/>", "\"1 2\" must be 1 or 3 numbers"),
        ("<scale value='2'/>", "<scale> cannot be inside <shape>"),
        (
            "<transform name='to_world'><matrix value='1 0'/></transform>",
            "a matrix must have 9 or 16 numbers, but this has 2",
        ),
        ("<ref id='gold'/>", "nothing has the id \"gold\""),
        ("<bsdf type='null'/><bsdf type='null'/>", "the shape \"sphere\" can hold only one <bsdf>"),
        (
            "<bsdf type='diffuse'><rgb name='reflectance' value='255'/></bsdf>",
            "\"reflectance\" must be between 0 and 1",
        ),
        (
            "<bsdf type='conductor'><string name='material' value='gold'/></bsdf>",
            "no conductor is named \"gold\"",
        ),
        ("<bsdf type='plastic'><float name='int_ior' value='-1'/></bsdf>", "\"int_ior\" must be positive"),
        (
            "<bsdf type='roughplastic'><string name='distribution' value='phong'/></bsdf>",
            "\"distribution\" must be one of beckmann, ggx, not \"phong\"",
        ),
        (
            "<bsdf type='twosided'><bsdf type='dielectric'/></bsdf>",
            "a two-sided material cannot hold one that transmits light",
        ),
        (
            "<emitter type='area'><spectrum name='radiance' value='700:1, 400:1'/></emitter>",
            "a spectrum needs two or more wavelengths, in increasing order",
        ),
    ] {
        assert_eq!(sphere(inside).error(), format!("scene.xml:2: {expected}"));
    }
}

#[test]
fn faults_in_meshes_name_both_files() {
    let triangle = "v 0 0 0\nv 1 0 0\nv 0 1 0\n";
    let ascii = String::from_utf8(to_ply(&Mesh::rectangle(), "ascii")).unwrap();
    let binary = |mesh: &Mesh| to_ply(mesh, "binary_little_endian");
    let (mut stray, mut nan) = (Mesh::rectangle(), Mesh::rectangle());
    stray.triangles[1][2] = 4;
    nan.positions[2].y = f32::NAN;
    let cube = to_serialized(&[Mesh::cube()], 4);
    let cases: [(&str, Vec<u8>, &str); _] = [
        (
            "obj",
            format!("{triangle}f 1 2 4").into(),
            ":4: the face uses vertex 4, but 3 are defined before it",
        ),
        (
            "obj",
            format!("{triangle}f 0 1 2").into(),
            ":4: the face uses vertex 0, but 3 are defined before it",
        ),
        (
            "obj",
            format!("{triangle}f 1//1 2 3").into(),
            ":4: the face uses normal 1, but 0 are defined before it",
        ),
        ("obj", format!("{triangle}f 1 2 x").into(), ":4: \"x\" is not a face corner"),
        ("obj", "v 0 0 0\nv 0 nan 0".into(), ":2: \"nan\" is not a finite number"),
        ("obj", Vec::new(), ": the file is empty"),
        ("obj", "v 0 0".into(), ":1: the line has too few numbers"),
        ("obj", "surf 0 1 0 1 1 2 3 4".into(), ":1: a free-form surface is not supported"),
        ("obj", "<html>\u{1b}".into(), ":1: \"<html>\\u{1b}\" is not an OBJ statement"),
        ("ply", triangle.into(), ":1: a PLY file must start with the line \"ply\""),
        (
            "ply",
            ascii.replace("float y", "real y").into(),
            ":5: \"property real y\" is not a PLY header line",
        ),
        (
            "ply",
            ascii.replace("face 2", "face 1").into(),
            ":17: the file holds more data than its header describes",
        ),
        ("ply", ascii[..ascii.len() - 3].into(), ":17: the file is cut short"),
        ("ply", to_ply(&stray, "ascii"), ":17: face 1 uses vertex 4, but there are 4 vertices"),
        ("ply", to_ply(&nan, "ascii"), ":14: the y of vertex 2 is not finite"),
        ("ply", binary(&stray), ": triangle 1 uses vertex 4, but there are 4 vertices"),
        ("ply", binary(&nan), ": the position of vertex 2 is not finite"),
        ("ply", binary(&Mesh::cube()).split_last().unwrap().1.into(), ": the file is cut short"),
        ("serialized", triangle.into(), ": this is not a Mitsuba .serialized file"),
        ("serialized", cube[..cube.len() / 2].into(), ": the file is damaged or cut short"),
    ];
    for (format, content, expected) in cases {
        assert_eq!(
            mesh_scene(format, content).error(),
            format!("mesh.{format}{expected} (named at scene.xml:2)")
        );
    }
}

#[test]
fn a_fault_in_an_included_file_names_that_file() {
    let folder = scene("<include filename='a.xml'/>")
        .with("a.xml", "<scene version='3.0.0'>\r\n\r\n<shape type='x'/></scene>");
    assert_eq!(
        folder.error(),
        "a.xml:3: the shape \"x\" is not supported; with --approximate, it is left out"
    );
}

#[test]
fn unsupported_features_are_refused_or_approximated_on_request() {
    let folder = scene(
        "<shape type='teapot'/>\n<shape type='teapot'/>\n<integrator type='aov'/>\n\
         <shape type='disk'><bsdf type='hair'><float name='eumelanin' value='1'/></bsdf></shape>\n\
         <bsdf type='measured' id='unused'/>",
    );
    assert_eq!(
        folder.error(),
        "scene.xml:4: the integrator \"aov\" is not supported; with --approximate, raywarp's own is used \
         (`raywarp info` lists 2 more)"
    );
    let options = LoadOptions { approximate: true, ..LoadOptions::default() };
    let scene = load(folder.path("scene.xml"), &options).unwrap();
    assert_eq!((scene.validate(), scene.shapes.len(), scene.approximations.len()), (Ok(()), 1, 3));
    assert_eq!(
        folder.relative(scene.notices[1..].join("\n")),
        "scene.xml:2: the shape \"teapot\" is not supported (2 times); it is left out\n\
         scene.xml:5: the bsdf \"hair\" is not supported; it is diffuse"
    );
}

#[test]
fn a_file_that_is_no_scene_is_refused() {
    for (text, expected) in [
        ("", "scene.xml: malformed XML: there is no element"),
        ("<svg/>", "scene.xml:1: a Mitsuba scene starts with <scene>, not <svg>"),
        ("<scene version='3.0.0'/>", "scene.xml: the scene has no <sensor>"),
        (
            "<scene version='3.0.0'>\n<shape type='disk'>",
            "scene.xml:2: malformed XML: <shape> is never closed",
        ),
    ] {
        assert_eq!(Folder::new().with("scene.xml", text).error(), expected);
    }
    assert_eq!(Folder::new().load_with(&[]).unwrap_err().kind, ErrorKind::Io);
    assert_eq!(
        Folder::new().with("scene.xml/inside", "").error(),
        "scene.xml: cannot read the file: it is not a regular file"
    );
    assert_eq!(
        load("a.blend", &LoadOptions::default()).unwrap_err().to_string(),
        "a.blend: a scene's name must end in .xml, .pbrt, .gltf, .glb, .obj or .ply"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_fits_two_files_is_refused() {
    let folder = scene(&mesh_shape("obj", "")).with("Mesh.obj", "").with("MESH.obj", "");
    assert_eq!(folder.error(), "scene.xml:2: \"mesh.obj\" could be \"MESH.obj\" or \"Mesh.obj\"");
}
