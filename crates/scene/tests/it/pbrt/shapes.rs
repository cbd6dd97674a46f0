//! Shapes and instances.

use std::f32::consts::PI;

use raywarp_scene::glam::{Vec2, Vec3};
use raywarp_scene::{Geometry, Mesh};

use super::*;
use crate::support::{assert_near, corners, to_ply};

/// The world-space corners of the first shape's triangles.
fn triangles(scene: &Scene) -> Vec<[Vec3; 3]> {
    let shape = scene.shapes[0];
    let Geometry::Mesh(mesh) = shape.geometry else { panic!("{shape:?} has no mesh") };
    let place = |vertex: u32| shape.to_world.transform_point3(scene[mesh].positions[vertex as usize]);
    scene[mesh].triangles.iter().map(|triangle| triangle.map(place)).collect()
}

/// The area of the first shape, and the volume of its cone to the origin, which is positive if it faces away.
fn area_and_volume(body: &str) -> (f32, f32) {
    let sum = |(area, volume), [a, b, c]: [Vec3; 3]| {
        (area + (b - a).cross(c - a).length() / 2.0, volume + a.dot(b.cross(c)) / 6.0)
    };
    triangles(&world(body).pbrt()).into_iter().fold((0.0, 0.0), sum)
}

#[test]
fn whole_quadrics_are_exact() {
    let scene = world(
        "Shape 'sphere' 'float radius' 2 Shape 'disk' 'float height' 3
         Shape 'cylinder' 'float zmin' 4 'float zmax' 2 Scale 1 2 3 Shape 'sphere' Shape 'disk' 'float radius' 0",
    );
    let scene = scene.pbrt();
    let tips = scene
        .placed_shapes()
        .map(|(_, it)| (it.geometry, it.to_world.transform_point3(Vec3::ONE).to_array()));
    // A sphere is upside down, since pbrt's v starts at its lower pole.
    let expected = [
        (Geometry::Sphere, [2.0, 2.0, -2.0]),
        (Geometry::Disk, [1.0, 1.0, 4.0]),
        (Geometry::Cylinder, [1.0, 1.0, 4.0]),
        (Geometry::Sphere, [1.0, 2.0, -3.0]),
    ];
    assert_eq!(Vec::from_iter(tips), expected);
}

#[test]
fn parts_of_quadrics_have_their_area_and_face_outwards() {
    for (shape, area, distance) in [
        ("'sphere' 'float radius' 2 'float zmin' 1 'float phimax' 90", PI, 2.0),
        ("'disk' 'float radius' 2 'float innerradius' 1 'float height' 5", 3.0 * PI, 5.0),
        ("'cylinder' 'float radius' 3 'float phimax' 180", 6.0 * PI, 3.0),
    ] {
        let (found, volume) = area_and_volume(&format!("Shape {shape}"));
        assert_near(Vec3::new(found / area, 3.0 * volume / (area * distance), 1.0), Vec3::ONE, 2e-3);
    }
    let (_, volume) = area_and_volume("AreaLightSource 'diffuse' Scale 1 2 3 Shape 'sphere'");
    assert!((volume / (8.0 * PI) - 1.0).abs() < 2e-3, "{volume}");
}

#[test]
fn orientation() {
    let scene = world(&format!(
        "ReverseOrientation {TRIANGLE} ReverseOrientation Scale -1 1 1 {TRIANGLE} Shape 'sphere'"
    ));
    assert_eq!(
        Vec::from_iter(scene.pbrt().shapes.iter().map(|shape| shape.flip_normals)),
        [true, false, true]
    );

    let fog = "MakeNamedMedium 'fog' 'string type' 'homogeneous' MediumInterface 'fog' ''";
    let scene = world(&format!("{fog} {TRIANGLE} 'normal N' [0 0 -1 0 0 -1 0 0 -1]")).pbrt();
    assert_eq!(scene.meshes[0].triangles, [[0, 2, 1]]);
}

#[test]
fn a_textured_mesh_without_coordinates_gets_pbrts() {
    let texture = "Texture 't' 'spectrum' 'checkerboard' Material 'diffuse' 'texture reflectance' 't'";
    let scene = world(&format!("{texture} {TRIANGLE} Shape 'disk'")).pbrt();
    assert_eq!(scene.meshes[0].uvs, Some(vec![Vec2::ZERO, Vec2::X, Vec2::ONE]));
    assert_eq!(corners(&scene.meshes[1])[0], (Vec3::X, Some(Vec2::ZERO)));
}

#[test]
fn bilinear_patches() {
    let flat = world("Shape 'bilinearmesh' 'point3 P' [0 0 0 1 0 0 0 1 0 1 1 0]").pbrt();
    assert_eq!(
        triangles(&flat),
        [[Vec3::ZERO, Vec3::X, Vec3::X + Vec3::Y], [Vec3::ZERO, Vec3::X + Vec3::Y, Vec3::Y]]
    );
    let saddle = world("Shape 'bilinearmesh' 'point3 P' [0 0 0 1 0 0 0 1 0 1 1 1]").pbrt();
    for [a, b, c] in triangles(&saddle) {
        let centre = (a + b + c) / 3.0;
        assert!((centre.z - centre.x * centre.y).abs() < 1e-3, "{centre}");
    }
}

#[test]
fn loop_subdivision_reaches_the_limit_surface() {
    let octahedron = |levels| {
        world(&format!(
            "Shape 'loopsubdiv' 'integer levels' {levels} 'point3 P' [1 0 0 -1 0 0 0 1 0 0 -1 0 0 0 1 0 0 -1]
             'integer indices' [0 2 4 2 1 4 1 3 4 3 0 4 2 0 5 1 2 5 3 1 5 0 3 5]"
        ))
    };
    for levels in [0, 1, 3] {
        let mesh = &octahedron(levels).pbrt().meshes[0];
        assert_eq!(mesh.triangles.len(), 8 << (2 * levels));
        // In the limit each of the four neighbours weighs an eighth, and they cancel.
        assert_near(mesh.positions[0], [0.5, 0.0, 0.0], 1e-6);
        assert_near(mesh.normals.as_ref().unwrap()[0], Vec3::NEG_X, 1e-5);
    }
    let open = world("Shape 'loopsubdiv' 'integer levels' 0 'point3 P' [0 0 0 1 0 0 0 1 0]").pbrt();
    assert_near(open.meshes[0].positions[0], [0.2, 0.2, 0.0], 1e-6);
}

#[test]
fn curves_keep_their_width_and_share_a_mesh() {
    let curve = "Shape 'curve' 'point3 P' [0 0 0 1 0 0 2 0 0 3 0 0] 'float width' 0.01";
    let (area, volume) = area_and_volume(&format!("{curve} {curve}"));
    assert!((area / (2.0 * 0.03 * PI) - 1.0).abs() < 1e-3 && volume > 0.0, "{area} {volume}");
    let ribbon = format!(
        "Translate 0 0 1 {curve} 'float width1' 0.03 'string type' 'ribbon' 'normal N' [0 0 1 0 0 1]"
    );
    let (area, volume) = area_and_volume(&ribbon);
    assert_near(Vec3::new(area, volume, 0.0), [0.06, 0.02, 0.0], 1e-5);

    let spline =
        world("Shape 'curve' 'string basis' 'bspline' 'point3 P' [0 0 0 6 0 0 6 6 0 6 6 6] 'float width' 0");
    let points = spline.pbrt().meshes.remove(0).positions;
    assert_near(points[0], [5.0, 1.0, 0.0], 1e-5);
    assert_near(points[points.len() - 1], [6.0, 5.0, 1.0], 1e-5);
}

#[test]
fn only_a_great_many_curves_get_coarser_and_the_thin_ones_first() {
    let curve = |width| format!("Shape 'curve' 'point3 P' [0 0 0 1 0 0 1 1 0 1 1 1] 'float width' {width}\n");
    let count = |rest: &str| {
        let scene = world(&format!("{} Material 'diffuse' {rest}", curve(0.5))).pbrt();
        Vec::from_iter(scene.meshes.iter().map(|mesh| mesh.triangles.len()))
    };
    let fine = count("")[0];
    assert_eq!(count(&format!("#{}", " ".repeat(2 << 20))), [fine]);
    let hairs = count(&curve(0.0001).repeat(12_000));
    assert!(hairs[0] == fine && hairs[1] < 12_000 * fine, "{hairs:?}");
}

#[test]
fn a_transform_may_press_a_mesh_flat() {
    let (area, _) = area_and_volume("Scale 2 1 0 Shape 'trianglemesh' 'point3 P' [0 0 0 1 0 5 0 1 7]");
    assert!((area - 1.0).abs() < 1e-5, "{area}");
    assert_eq!(world(&format!("Scale 0 0 0 {TRIANGLE}")).pbrt().shapes, []);
}

#[test]
fn a_mesh_keeps_its_tangents() {
    let scene = world(&format!("{TRIANGLE} 'vector3 S' [0 1 0 0 1 0 0 1 0]")).pbrt();
    assert_eq!(scene.meshes[0].tangents, Some(vec![Vec3::Y.extend(1.0); 3]));
}

#[test]
fn a_displaced_mesh_is_refined_and_moved() {
    let folder = world(
        "Texture 't' 'float' 'bilerp' 'float v00' 0 'float v10' 1 'float v01' 0 'float v11' 3 Scale 2 2 2
         Shape 'plymesh' 'string filename' 'a.ply' 'texture displacement' 't' 'float edgelength' 1.5",
    );
    let mesh = folder.with("a.ply", to_ply(&Mesh::rectangle(), "ascii")).pbrt().meshes.pop().unwrap();
    assert_eq!((mesh.triangles.len(), mesh.positions.len()), (32, 25));
    for (position, uv) in mesh.positions.iter().zip(mesh.uvs.unwrap()) {
        assert_near(*position, (2.0 * uv - 1.0).extend(uv.x + 2.0 * uv.x * uv.y), 1e-3);
    }
    let fine = world(
        "Texture 't' 'float' 'constant'
         Shape 'plymesh' 'string filename' 'a.ply' 'texture displacement' 't' 'float edgelength' 1e-5",
    );
    assert!(
        fine.with("a.ply", to_ply(&Mesh::rectangle(), "ascii")).pbrt_error().contains("may make at most")
    );
}

#[test]
fn a_float_texture_reads_the_alpha_that_pbrt_does() {
    use image::{ImageBuffer, ImageFormat, LumaA, Rgba};

    use crate::{exr_layers, images::encoded};
    let exr = exr_layers::exr(&[("", &[("R", 1.0), ("G", 1.0), ("B", 1.0), ("A", 0.25)])]);
    for (name, bytes, expected) in [
        ("a.exr", exr_layers::encode(&exr), 0.25),
        ("a.png", encoded(ImageBuffer::from_pixel(1, 1, Rgba([255u8, 255, 255, 0])), ImageFormat::Png), 0.0),
        ("a.png", encoded(ImageBuffer::from_pixel(1, 1, LumaA([255u8, 0])), ImageFormat::Png), 1.0),
    ] {
        let text = format!(
            "Texture 't' 'float' 'imagemap' 'string filename' '{name}' Shape 'sphere' 'texture alpha' 't'"
        );
        let scene = world(&text).with(name, bytes).pbrt();
        let Material::Mask { opacity, .. } = surface(&scene) else { panic!() };
        let value = scene.compute(opacity, &|part| Some(scene[part.sampler()?.image].texel(0, 0)));
        assert_near(value.unwrap(), Vec3::splat(expected), 1e-6);
    }
}

#[test]
fn objects_are_instances_and_not_copies() {
    let folder = world(
        "ObjectInstance 'a' Translate 1 0 0
         ObjectBegin 'a' Translate 0 2 0 AreaLightSource 'diffuse' Shape 'plymesh' 'string filename' 'a.ply' ObjectEnd
         ObjectBegin 'unused' Shape 'sphere' ObjectEnd
         ObjectInstance 'a'",
    );
    let scene = folder.with("a.ply", to_ply(&Mesh::rectangle(), "ascii")).pbrt();
    assert_eq!((scene.shapes.len(), scene.shapes[0].emission, scene.notices.len()), (1, None, 1));
    assert_eq!(scene.meshes, [Mesh::rectangle()]);
    let places =
        Vec::from_iter(scene.placed_shapes().map(|(_, shape)| shape.to_world.translation.to_array()));
    assert_eq!(places, [[1.0, 2.0, 0.0], [2.0, 2.0, 0.0]]);
}

#[test]
fn a_normal_that_is_not_a_number_gives_way_to_the_geometric_one() {
    let fields = ["x", "y", "z", "nx", "ny", "nz"].map(|name| format!("property float {name}\n")).concat();
    let header = format!("ply\nformat binary_little_endian 1.0\nelement vertex 1\n{fields}end_header\n");
    let ply = [header.as_bytes(), &[0; 20], &f32::NAN.to_le_bytes()].concat();
    let scene = world("Shape 'plymesh' 'string filename' 'a.ply'").with("a.ply", ply).pbrt();
    assert_eq!(scene.meshes[0].normals, Some(vec![Vec3::ZERO]));
}
