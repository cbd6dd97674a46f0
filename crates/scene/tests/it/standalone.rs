//! OBJ and PLY files that are the whole scene.

use image::{ImageBuffer, ImageFormat, Rgb, Rgba};
use raywarp_scene::glam::{Vec2, Vec3, vec2, vec3};
use raywarp_scene::*;

use crate::images::encoded;
use crate::support::*;

pub const OBJ: &str = "mtllib My Things.mtl
v 0 0 0 1 0 0\nv 2 0 0\nv 2 1 0\nv 1 1 1\nv 1 2 0\nv 0 2 0\nvt 0 0\nvt 1 0\nvt 0 1\nvn 0 0 1
usemtl painted wood\ns 1\nf 1/1 2/2 3/3 4/1 5/2 6/3
usemtl glass\ns off\nf 1//1 2//1 -1//1
usemtl lamp\nf 1 2 4\n";

pub const MTL: &str = "newmtl painted wood\nKd 0.5 0.5 0.5\nKs 0.5\nNs 30\nd 0.5
map_Kd -s 2 4 -o 0.5 -clamp on C:\\Users\\me\\Old Wood.PNG\nbump old wood.png -bm 2
newmtl glass\nillum 7\nNi 1.33\nTf 0.1 0.05 0.1
newmtl lamp\nKe 10 5 0\nPr 0.25\nPm 1\nPc 0.5\n";

/// A textured scan, as MeshLab writes one.
pub const PLY: &str = "ply\nformat ascii 1.0\ncomment TextureFile old wood.png
element vertex 4\nproperty double x\nproperty double y\nproperty double z
property uchar red\nproperty uchar green\nproperty uchar blue
element face 2\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\nproperty int texnumber
end_header\n0 0 0 255 128 0\n1 0 0 0 0 0\n0 1 0 0 0 0\n1 1 0 0 0 0
3 0 1 2 6 0 0 1 0 0 1 0\n3 1 3 2 6 0.5 0.5 1 1 0 1 0\n";

pub fn folder() -> Folder {
    let wood = encoded(ImageBuffer::from_pixel(2, 2, Rgb([200u8, 100, 50])), ImageFormat::Png);
    Folder::new()
        .with("a.obj", OBJ)
        .with("My Things.mtl", MTL)
        .with("a.ply", PLY)
        .with("textures/old wood.png", wood)
}

fn obj(text: &str) -> Scene {
    Folder::new().with("a.obj", text).open("a.obj").unwrap()
}

fn named(scene: &Scene, name: &str) -> Material {
    scene[scene.origin.material_names.iter().find(|entry| entry.0 == name).unwrap().1]
}

#[test]
fn materials_and_their_maps() {
    let scene = folder().open("a.obj").unwrap();
    assert_eq!((scene.shapes.len(), &scene.notices[..], scene.origin.files.len()), (3, &[][..], 3));
    let value = |id| scene.constant(id).unwrap();

    let Material::Mask { opacity, material } = named(&scene, "painted wood") else { panic!() };
    let Material::BumpMap { material, .. } = scene[material] else { panic!() };
    let Material::MetallicRoughness(wood) = scene[material] else { panic!() };
    assert_eq!([opacity, wood.roughness, wood.specular_color].map(|id| value(id).x), [0.5, 0.5, 1.0]);
    let sampler = scene[wood.base_color].sampler().unwrap();
    assert_eq!(
        (sampler.to_uv.transform_point2(Vec2::ONE), sampler.wrap),
        (vec2(2.5, -3.0), [Wrap::Clamp; 2])
    );

    let Material::MetallicRoughness(glass) = named(&scene, "glass") else { panic!() };
    assert_eq!((glass.eta, glass.thin_walled, value(glass.base_color)), (1.33, false, vec3(1.0, 0.5, 1.0)));
    let Material::MetallicRoughness(lamp) = named(&scene, "lamp") else { panic!() };
    assert_eq!([lamp.roughness, lamp.metallic, lamp.clearcoat].map(|id| value(id).x), [0.25, 1.0, 0.5]);
    assert_eq!((value(scene.shapes[2].emission.unwrap()), scene.lights.len()), (vec3(10.0, 5.0, 0.0), 0));
}

#[test]
fn files_from_windows_give_the_same_scene() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let saved =
        folder().with("a.obj", windows(OBJ)).with("My Things.mtl", windows(MTL)).with("a.ply", windows(PLY));
    for name in ["a.obj", "a.ply"] {
        assert_eq!(saved.open(name).unwrap(), folder().open(name).unwrap());
    }
    assert_eq!(folder().with("a.ply", PLY.replace('\n', "\r")).open("a.ply"), folder().open("a.ply"));
}

#[test]
fn an_image_decides_whether_it_holds_holes_or_normals() {
    let image = encoded(ImageBuffer::from_pixel(1, 1, Rgba([128u8, 128, 255, 0])), ImageFormat::Png);
    let folder = folder()
        .with("a.png", image)
        .with("My Things.mtl", "newmtl painted wood\nmap_Kd a.png\nmap_Bump a.png");
    let scene = folder.open("a.obj").unwrap();
    let Material::Mask { opacity, material } = named(&scene, "painted wood") else { panic!() };
    assert_eq!(scene[opacity].sampler().unwrap().channel, Channel::Alpha);
    assert!(matches!(scene[material], Material::TangentNormalMap { .. }));
}

#[test]
fn what_is_missing_or_unsupported_is_said() {
    let notices = |folder: Folder| folder.relative(folder.open("a.obj").unwrap().notices.join("\n"));
    assert_eq!(
        notices(Folder::new().with("a.obj", OBJ)),
        "a.obj:1: cannot find \"My Things.mtl\"; its materials are grey"
    );
    assert_eq!(
        notices(folder().with("My Things.mtl", "newmtl painted wood\nmap_Kd gone.png\nnewmtl glass")),
        "My Things.mtl:2: cannot find \"gone.png\"; the texture is left out\n\
         a.obj:18: no material is named \"lamp\"; its faces are grey"
    );
    assert_eq!(
        notices(folder().with("My Things.mtl", "newmtl painted wood\nmap_ORM a.png\nnewmtl glass")),
        "My Things.mtl:2: the unknown statement \"map_orm\" is ignored\n\
         a.obj:18: no material is named \"lamp\"; its faces are grey"
    );
    assert_eq!(
        notices(folder().with("a.obj", "mtllib My Things.mtl\nv 0 0 0\nusemtl painted wood\nf 1 1 1\nl 1 1")),
        "a.obj:5: points and lines have no area, and are left out\n\
         a.obj:3: the faces of \"painted wood\" have no texture coordinates for its maps or anisotropy"
    );
    for (file, text, expected) in [
        ("My Things.mtl", "newmtl lamp\nKd 0,5", "My Things.mtl:2: \"0,5\" is not a finite number"),
        (
            "My Things.mtl",
            "newmtl lamp\ndecal a.png",
            "My Things.mtl:2: the statement \"decal\" is not supported; with --approximate, it is ignored",
        ),
        ("a.obj", "v 0 0 0\np 1", "a.obj: a model without faces is not supported"),
    ] {
        let folder = folder().with(file, text);
        assert_eq!(folder.relative(folder.open("a.obj").unwrap_err()), expected);
    }
}

/// One triangle for each material of a library, in order.
fn swatches(mtl: &str) -> Scene {
    let names = mtl.lines().filter_map(|line| line.strip_prefix("newmtl "));
    let faces: String = names.map(|name| format!("usemtl {name}\nf 1/1 2/2 3/3\n")).collect();
    let obj = format!("v 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvt 1 0\nvt 0 1\n{faces}");
    let image = |pixel| encoded(ImageBuffer::from_pixel(1, 1, Rgba::<u8>(pixel)), ImageFormat::Png);
    let folder = Folder::new().with("a.obj", obj).with("a.mtl", mtl).with("grey.png", image([9, 9, 9, 51]));
    folder.with("blue.png", image([128, 128, 255, 255])).open("a.obj").unwrap()
}

#[test]
fn a_material_may_vanish_unless_its_library_has_tr_for_opacity() {
    for (mtl, expected) in [
        ("newmtl a\nd 0", Some(0.0)),
        ("newmtl a\nTr 1\nnewmtl b\nTr 0", Some(0.0)),
        ("newmtl a\nTr 1\nd 1", None),
        ("newmtl a\nTr 1\nnewmtl b\nTr 1", None),
    ] {
        let scene = swatches(mtl);
        let opacity = match named(&scene, "a") {
            Material::Mask { opacity, .. } => scene.constant(opacity).map(|opacity| opacity.x),
            _ => None,
        };
        assert_eq!(opacity, expected, "{mtl}");
        assert_eq!(scene.notices.concat().contains("is invisible"), expected.is_some());
    }
}

#[test]
fn anisotropy_and_the_options_of_maps() {
    let scene = swatches(
        "newmtl a\nPr 0.5\naniso 0.4\nanisor 0.25\nmap_Pc -imfchan m grey.png\nnorm blue.png\nbump grey.png
         map_Kd -colorspace linear -blendu off -blendv off blue.png",
    );
    let Material::BumpMap { material, .. } = named(&scene, "a") else { panic!() };
    let Material::TangentNormalMap { material, .. } = scene[material] else { panic!() };
    let Material::MetallicRoughness(it) = scene[material] else { panic!() };
    let value = |id| scene.constant(id).unwrap().x;
    // The aspect is 0.8.
    let (across, stretch) = (value(it.roughness).powi(2), value(it.anisotropy).powi(2));
    let found = vec3(across, across + (1.0 - across) * stretch, value(it.anisotropy_direction[1]));
    assert_near(found, [0.25 * 0.8, 0.25 / 0.8, 1.0], 1e-6);
    let [coat, color] = [it.clearcoat, it.base_color].map(|id| scene[id].sampler().unwrap());
    assert_eq!((coat.channel, scene[coat.image].channels), (Channel::Alpha, 4));
    assert_eq!(
        (color.interpolation, scene[color.image].texel(0, 0).x),
        (Interpolation::Nearest, 128.0 / 255.0)
    );
}

#[test]
fn the_first_library_counts_and_vertex_colours_stay_with_their_object() {
    let text = "mtllib 1.mtl 2.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\n#MRGB ffff0000ff00ff00\nv 0 0 1\nv 1 0 1
                usemtl a\nf 1/0/1 2/0/2 3/0/3\nusemtl b\nf 3 4 5";
    let folder = Folder::new().with("a.obj", text).with("1.mtl", "newmtl a\nKd 0 0 1");
    let scene = folder.with("2.mtl", "newmtl a\nKd 1\nnewmtl b\nKd 0.5").open("a.obj").unwrap();
    assert_eq!(scene.meshes[0].colors, Some(Vec3::AXES.map(|color| color.extend(1.0)).into()));
    assert_eq!(scene.meshes[1].colors, None);
}

#[test]
fn a_concave_polygon_keeps_its_area_and_its_side() {
    let outline = "v 0 0 0\nv 0 3 0\nv 0 3 3\nv 0 2 3\nv 0 2 1\nv 0 1 1\nv 0 1 3\nv 0 0 3\n";
    for (face, side) in [("f 1 2 3 4 5 6 7 8", 1.0), ("f 8 7 6 5 4 3 2 1", -1.0)] {
        let mesh = obj(&format!("{outline}{face}")).meshes.remove(0);
        let corners =
            mesh.triangles.iter().map(|triangle| triangle.map(|vertex| mesh.positions[vertex as usize]));
        let areas: Vec<f32> = corners.map(|[a, b, c]| side * (b - a).cross(c - a).x / 2.0).collect();
        assert!(areas.iter().all(|&area| area >= 0.0) && areas.iter().sum::<f32>() == 7.0, "{areas:?}");
    }
}

#[test]
fn smoothing_follows_groups_or_else_creases() {
    // Two faces along the x axis, the first facing +z. They have different texture coordinates there.
    let normal = |fold: f32, first: &str, second: &str| {
        let (sin, cos) = fold.to_radians().sin_cos();
        let points =
            format!("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 {} {}\nvt 0 0\nvt 1 1\nvn nan nan nan\n", -cos, -sin);
        let mesh =
            obj(&format!("{points}{first}\nf 1/1/1 2/1 3/1\n{second}\nf 2/2 1/2 4/2")).meshes.remove(0);
        mesh.normals.unwrap()[mesh.triangles[0][0] as usize]
    };
    let halfway = |fold: f32| vec3(0.0, -(fold / 2.0).to_radians().sin(), (fold / 2.0).to_radians().cos());
    assert_near(normal(30.0, "", ""), halfway(30.0), 1e-6);
    assert_near(normal(60.0, "", ""), Vec3::Z, 1e-6);
    assert_near(normal(60.0, "s 1", ""), halfway(60.0), 1e-6);
    assert_near(normal(30.0, "s 1", "s 2"), Vec3::Z, 1e-6);
    assert_eq!(normal(30.0, "s off", "s 2"), Vec3::ZERO);
}

#[test]
fn colours_are_srgb_from_0_to_1_or_255() {
    let first = |scene: Scene| scene.meshes[0].colors.as_ref().unwrap()[0].truncate();
    for color in ["1 0.50196 0", "255 128 0"] {
        assert_near(
            first(obj(&format!("v 0 0 0 {color}\nv 1 0 0\nv 0 1 0\nf 1 2 3"))),
            [1.0, 0.21586, 0.0],
            1e-5,
        );
    }
    assert_near(first(folder().open("a.ply").unwrap()), [1.0, 0.21586, 0.0], 1e-5);
    assert_near(first(mesh_scene("ply", PLY).load()), [1.0, 0.21586, 0.0], 1e-5);
}

#[test]
fn a_ply_face_has_its_own_texture_coordinates() {
    let scene = folder().open("a.ply").unwrap();
    let uvs: Vec<_> = corners(&scene.meshes[0]).iter().map(|corner| corner.1.unwrap()).collect();
    assert_eq!(uvs, [Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::splat(0.5), Vec2::ONE, Vec2::Y]);
    assert!(
        matches!(scene.materials[0], Material::Diffuse { reflectance } if scene[reflectance].sampler().is_some())
    );
}

#[test]
fn a_point_cloud_is_approximated() {
    let cloud = Mesh { triangles: Vec::new(), ..Mesh::rectangle() };
    let folder = Folder::new().with("a.ply", to_ply(&cloud, "ascii"));
    assert!(folder.open("a.ply").unwrap_err().message.starts_with("a point cloud is not supported; with"));
    let scene = folder.open_with("a.ply", &LoadOptions { approximate: true, ..Default::default() }).unwrap();
    assert_eq!(scene.meshes[0].triangles.len(), 4 * 4);
    assert_near(scene.bounds().unwrap()[1], [1.6, 1.6, 0.6], 1e-6);
}

#[test]
fn a_ply_file_from_blender_has_z_upwards() {
    let folder =
        folder().with("a.ply", PLY.replace("comment", "comment Created in Blender version 5.0.1\ncomment"));
    let camera = folder.open("a.ply").unwrap().camera.to_world;
    assert!(camera.y_axis.z > 0.5 && camera.x_axis.z.abs() < 1e-6 && camera.translation.y < 0.0);
}

#[test]
fn ply_strips() {
    let header = "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n\
                  element tristrips 1\nproperty list int int vertex_indices\nend_header\n";
    let scene = mesh_scene("ply", format!("{header}{}8 0 1 2 3 -1 3 2 1", "0 0 0\n".repeat(4))).load();
    assert_eq!(scene.meshes[0].triangles, [[0, 1, 2], [1, 3, 2], [3, 2, 1]]);
}

#[test]
fn far_tiny_and_huge_models_keep_their_shape() {
    for (origin, unit, scale) in [(5_400_000.0, 0.01, 1.0), (0.0, 1e-20, 1e20), (0.0, 1e20, 1e-20)] {
        let [zero, one]: [f64; 2] = [origin, origin + unit];
        let points = format!("v {zero} 0 0\nv {one} 0 0\nv {zero} {unit} 0\n");
        let ply = "ply\nformat ascii 1.0\nelement vertex 3\nproperty double x\nproperty double y\nproperty double z\n\
                   element face 1\nproperty list uchar int vertex_indices\nend_header\n";
        let folder = Folder::new().with("a.obj", format!("{points}f 1 2 3"));
        let folder = folder.with("a.ply", format!("{ply}{}3 0 1 2", points.replace("v ", "")));
        for scene in ["a.obj", "a.ply"].map(|name| folder.open(name).unwrap()) {
            let points = &scene.meshes[0].positions;
            assert_near((points[1] - points[0]) / (unit * scale) as f32, Vec3::X, 1e-4);
            assert!(scene.notices[0].contains("to keep its precision"));
        }
    }
}
