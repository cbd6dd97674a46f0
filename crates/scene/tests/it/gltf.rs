//! glTF files.

use std::f32::consts::{FRAC_PI_2, LN_2};

use image::{ImageBuffer, ImageFormat, Rgba};
use raywarp_scene::glam::{UVec2, Vec2, Vec3, Vec4, vec3};
use raywarp_scene::*;
use serde_json::{Value, json};

use crate::images::encoded;
use crate::support::*;

pub const MESHOPT: [&[u8]; 2] =
    [include_bytes!("../data/meshopt-ext.glb"), include_bytes!("../data/meshopt-khr.glb")];

/// A file under construction. It starts as one node with one triangle.
pub struct Gltf {
    pub json: Value,
    buffer: Vec<u8>,
}

impl Gltf {
    pub fn new() -> Self {
        let json = json!({
            "asset": {"version": "2.0"},
            "nodes": [{"mesh": 0}],
            "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
            "accessors": [],
            "bufferViews": [],
            "buffers": [{"uri": "the%20d%C3%A4ta.bin"}],
        });
        let mut file = Self { json, buffer: Vec::new() };
        file.floats("VEC3", &[[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
        file
    }

    fn push(&mut self, list: &str, item: Value) -> usize {
        let list = self.json[list].as_array_mut().unwrap();
        list.push(item);
        list.len() - 1
    }

    fn view(&mut self, bytes: &[u8]) -> usize {
        let view = json!({"buffer": 0, "byteOffset": self.buffer.len(), "byteLength": bytes.len()});
        self.buffer.extend(bytes);
        self.push("bufferViews", view)
    }

    fn accessor(&mut self, shape: &str, component: u32, count: usize, bytes: &[u8]) -> usize {
        let view = self.view(bytes);
        self.push(
            "accessors",
            json!({"bufferView": view, "componentType": component, "count": count, "type": shape}),
        )
    }

    pub fn floats<const N: usize>(&mut self, shape: &str, items: &[[f32; N]]) -> usize {
        let bytes: Vec<u8> = items.as_flattened().iter().flat_map(|value| value.to_le_bytes()).collect();
        self.accessor(shape, 5126, items.len(), &bytes)
    }

    pub fn primitive(&mut self) -> &mut Value {
        &mut self.json["meshes"][0]["primitives"][0]
    }

    fn set(mut self, pointer: &str, value: Value) -> Self {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        self.json.pointer_mut(parent).unwrap()[key] = value;
        self
    }

    pub fn with_material(self, material: Value) -> Self {
        self.set("/materials", json!([material])).set("/meshes/0/primitives/0/material", json!(0))
    }

    /// Adds texture 0, of one pixel.
    pub fn with_texture(mut self, pixel: [u8; 4], format: ImageFormat) -> Self {
        let view = self.view(&encoded(ImageBuffer::from_pixel(1, 1, Rgba(pixel)), format));
        self.set("/images", json!([{"bufferView": view}])).set("/textures", json!([{"source": 0}]))
    }

    pub fn folder(&self) -> Folder {
        Folder::new().with("a.gltf", format!("{:#}", self.json)).with("The Däta.bin", &self.buffer)
    }

    pub fn glb(&self) -> Vec<u8> {
        let mut json = self.json.clone();
        json["buffers"] = json!([{}]);
        let chunk = |name: &[u8], bytes: &[u8]| [&(bytes.len() as u32).to_le_bytes(), name, bytes].concat();
        let body = [chunk(b"JSON", json.to_string().as_bytes()), chunk(b"BIN\0", &self.buffer)].concat();
        [&b"glTF\x02\0\0\0"[..], &(body.len() as u32 + 12).to_le_bytes(), &body].concat()
    }

    pub fn load(&self) -> Scene {
        self.folder().open("a.gltf").unwrap()
    }

    /// The message, and the line that it points at.
    fn error(&self) -> (String, Option<u32>) {
        let error = self.folder().open("a.gltf").unwrap_err();
        (error.message, error.location.line)
    }
}

/// A file with something of each kind.
pub fn everything() -> Gltf {
    let mut file = Gltf::new().with_texture([255, 128, 0, 64], ImageFormat::Png).with_material(json!({
        "pbrMetallicRoughness": {"baseColorTexture": {"index": 0, "texCoord": 1}, "metallicFactor": 0.5},
        "normalTexture": {"index": 0, "extensions": {"KHR_texture_transform": {"rotation": 1, "scale": [2, 3]}}},
        "emissiveFactor": [1, 0, 0],
        "extensions": {
            "KHR_materials_ior": {"ior": 1.3},
            "KHR_materials_transmission": {"transmissionFactor": 1},
            "KHR_materials_volume": {"thicknessFactor": 1, "attenuationDistance": 2, "attenuationColor": [1, 0.5, 0]},
        },
    }));
    let uvs = file.floats("VEC2", &[[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
    let fours = file.accessor("VEC4", 5121, 3, &[0, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1]);
    let indices = file.accessor("SCALAR", 5121, 4, &[0, 1, 2, 1]);
    let sparse =
        json!({"count": 2, "indices": {"bufferView": 4, "componentType": 5121}, "values": {"bufferView": 0}});
    let target =
        file.push("accessors", json!({"componentType": 5126, "count": 3, "type": "VEC3", "sparse": sparse}));
    *file.primitive() = json!({
        "attributes": {"POSITION": 0, "NORMAL": 0, "TEXCOORD_0": uvs, "TANGENT": fours, "COLOR_0": 0, "JOINTS_0": fours, "WEIGHTS_0": fours},
        "indices": indices, "mode": 5, "material": 0, "targets": [{"POSITION": target}],
    });
    let instancing =
        json!({"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0, "ROTATION": fours}}});
    let nodes = json!([
        {"mesh": 0, "skin": 0, "children": [1, 2], "scale": [1, -2, 1]},
        {"mesh": 0, "weights": [0.5], "extensions": instancing},
        {"camera": 0, "translation": [0, 0, 5], "extensions": {"KHR_lights_punctual": {"light": 0}}},
    ]);
    file.set("/nodes", nodes)
        .set("/scenes", json!([{"nodes": [0]}]))
        .set("/skins", json!([{"joints": [0, 2]}]))
        .set("/cameras", json!([{"perspective": {"yfov": 0.5, "znear": 0.1, "aspectRatio": 2}}]))
        .set("/extensions", json!({"KHR_lights_punctual": {"lights": [{"type": "spot", "intensity": 3}]}}))
}

fn world_points(scene: &Scene) -> Vec<Vec3> {
    let points = |(_, shape): (usize, Shape)| {
        let Geometry::Mesh(mesh) = shape.geometry else { panic!("{shape:?} is no mesh") };
        scene[mesh].positions.iter().map(move |&point| shape.to_world.transform_point3(point))
    };
    scene.placed_shapes().flat_map(points).collect()
}

fn surface(scene: &Scene) -> MetallicRoughness {
    let Material::MetallicRoughness(surface) = scene.materials[0] else { panic!("{:?}", scene.materials) };
    surface
}

#[test]
fn every_container_gives_the_same_scene() {
    let file = everything();
    let expected = file.load();
    assert_eq!((expected.shapes.len(), expected.notices.len()), (4, 0));
    assert_eq!(Folder::new().with("a.GLB", file.glb()).open("a.GLB").unwrap(), expected);

    let escaped: String = file.buffer.iter().map(|byte| format!("%{byte:02x}")).collect();
    assert_eq!(everything().set("/buffers/0/uri", json!(format!("data:,{escaped}"))).load(), expected);
    let windows =
        format!("\u{feff}{:#}", file.json).replace('\n', "\r\n").replace("\"count\": 3", "\"count\": 3.0");
    assert_eq!(file.folder().with("a.gltf", windows).open("a.gltf").unwrap(), expected);
}

#[test]
fn anisotropy_turns_from_the_tangent_towards_the_bitangent() {
    let mut file = Gltf::new();
    let positions = file.floats("VEC3", &[[0.0; 3]; 3]);
    *file.primitive() = json!({"attributes": {"POSITION": positions}, "material": 0});
    let anisotropy = json!({"anisotropyStrength": 0.5, "anisotropyRotation": 0.3});
    let scene =
        file.set("/materials", json!([{"extensions": {"KHR_materials_anisotropy": anisotropy}}])).load();
    let MetallicRoughness { anisotropy, anisotropy_direction: [x, y], .. } = surface(&scene);
    let found = Vec3::from([anisotropy, x, y].map(|id| scene.constant(id).unwrap().x));
    assert_near(found, Vec3::new(0.5, 0.3f32.cos(), 0.3f32.sin()), 1e-6);
}

#[test]
fn strips_fans_and_lines() {
    let triangles = |mode: u32| {
        let mut file = Gltf::new();
        let positions = file.floats("VEC3", &[[0.0; 3]; 5]);
        *file.primitive() = json!({"attributes": {"POSITION": positions}, "mode": mode});
        let scene = file.load();
        (scene.meshes.into_iter().flat_map(|mesh| mesh.triangles).collect::<Vec<_>>(), scene.notices.len())
    };
    assert_eq!(triangles(5), (vec![[0, 1, 2], [1, 3, 2], [2, 3, 4]], 0));
    assert_eq!(triangles(6), (vec![[0, 1, 2], [0, 2, 3], [0, 3, 4]], 0));
    assert_eq!(triangles(1), (vec![], 1));
}

#[test]
fn quantised_interleaved_and_sparse_attributes() {
    let mut file = Gltf::new();
    let bytes = [[127, 0, 0, 9], [0, 128, 0, 9], [0, 0, 127, 9], [1, 1, 1, 9]];
    let positions = file.accessor("VEC3", 5120, 4, bytes.as_flattened());
    let (index, value) = (file.view(&[2, 0]), file.view(&[0, 0, 129]));
    let indices = file.accessor("SCALAR", 5121, 3, &[2, 1, 0]);
    *file.primitive() = json!({"attributes": {"POSITION": positions}, "indices": indices});
    let sparse = json!({"count": 1, "indices": {"bufferView": index, "componentType": 5123}, "values": {"bufferView": value}});
    let file = file.set("/accessors/1/sparse", sparse).set("/accessors/1/normalized", json!(true));
    let mesh = file.set("/bufferViews/1/byteStride", json!(4)).load().meshes.remove(0);
    assert_eq!((mesh.positions, mesh.triangles), (vec![Vec3::X, Vec3::NEG_Y, Vec3::NEG_Z], vec![[2, 1, 0]]));
}

#[test]
fn meshopt_spheres_are_spheres() {
    for bytes in MESHOPT {
        let scene = Folder::new().with("a.glb", bytes).open("a.glb").unwrap();
        let mesh = &scene.meshes[0];
        assert_eq!((scene.instances.len(), mesh.triangles.len()), (4, 560));
        for (number, (_, shape)) in scene.placed_shapes().enumerate() {
            let turn = glam::Quat::from_rotation_y(-(number as f32));
            let local = |vertex: u32| {
                turn * (shape.to_world.transform_point3(mesh.positions[vertex as usize])
                    - 3.0 * number as f32 * Vec3::X)
            };
            for vertex in 0..mesh.positions.len() {
                assert_near(mesh.normals.as_ref().unwrap()[vertex], local(vertex as u32), 0.02);
                assert_near(
                    mesh.colors.as_ref().unwrap()[vertex].truncate(),
                    (local(vertex as u32) + 1.0) / 2.0,
                    0.01,
                );
            }
            for [a, b, c] in mesh.triangles.iter().map(|triangle| triangle.map(local)) {
                assert!((b - a).cross(c - a).normalize().dot(a) > 0.95);
            }
        }
    }
}

#[test]
fn repeated_meshes_are_instanced_and_hidden_ones_left_out() {
    let hidden = json!({"KHR_node_visibility": {"visible": false}});
    let nodes = json!([
        {"mesh": 0, "children": [1, 2, 3], "translation": [0, 0, 1]},
        {"mesh": 0, "scale": [-2, 1, 0]},
        {"mesh": 0, "scale": [0, 0, 0]},
        {"extensions": hidden, "children": [4]},
        {"mesh": 0},
        {"mesh": 0, "name": "in no scene"},
    ]);
    let scene = Gltf::new().set("/nodes", nodes).set("/scenes", json!([{"nodes": [0]}])).load();
    assert_eq!((scene.meshes.len(), scene.shapes.len(), scene.instances.len()), (1, 1, 2));
    assert_eq!(world_points(&scene)[3..], [Vec3::Z, vec3(-2.0, 0.0, 1.0), vec3(0.0, 1.0, 1.0)]);
}

#[test]
fn morph_weights_and_joints_pose_a_mesh() {
    let mut file = Gltf::new();
    let joints = file.accessor("VEC4", 5121, 3, &[0, 1, 0, 0].repeat(3));
    let weights = file.floats("VEC4", &[[1.0, 0.0, 0.0, 0.0], [0.5, 0.5, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]]);
    let binds = [Vec3::ZERO, Vec3::NEG_Z].map(|offset| glam::Mat4::from_translation(offset).to_cols_array());
    let binds = file.floats("MAT4", &binds);
    *file.primitive() = json!({"attributes": {"POSITION": 0, "JOINTS_0": joints, "WEIGHTS_0": weights}, "targets": [{"POSITION": 0}]});
    let nodes = json!([{"mesh": 0, "skin": 0, "translation": [9, 9, 9]}, {}, {"translation": [0, 0, 5]}]);
    let file = file.set("/nodes", nodes).set("/meshes/0/weights", json!([1]));
    let scene = file.set("/skins", json!([{"joints": [1, 2], "inverseBindMatrices": binds}])).load();
    assert_eq!(world_points(&scene), [Vec3::ZERO, vec3(2.0, 0.0, 2.0), vec3(0.0, 2.0, 4.0)]);
}

#[test]
fn a_model_far_from_the_origin_keeps_its_precision() {
    let nodes = json!([{"mesh": 0, "translation": [6_000_000.125, 0, 0]}]);
    let scene = Gltf::new().set("/nodes", nodes).load();
    assert_eq!(world_points(&scene)[1].x - world_points(&scene)[0].x, 1.0);
    assert_eq!(world_points(&scene)[0].x.rem_euclid(1.0), 0.125);
    assert!(scene.notices[0].contains("is at 0,0,0"), "{:?}", scene.notices);
}

#[test]
fn a_single_sided_model_is_seen_from_its_side() {
    for (double_sided, side) in [(false, -1.0), (true, 1.0)] {
        let file = Gltf::new().with_material(json!({"doubleSided": double_sided}));
        let scene = file.set("/nodes/0/scale", json!([1, 1, -1])).load();
        assert_eq!(scene.shapes[0].hides_back, !double_sided);
        assert!(scene.camera.to_world.translation.z * side > 1.0);
    }
}

#[test]
fn textures_take_their_channel_set_and_transform() {
    let transform = json!({"KHR_texture_transform": {"offset": [1, 0], "rotation": FRAC_PI_2, "scale": [2, 1], "texCoord": 3}});
    let material =
        json!({"pbrMetallicRoughness": {"metallicRoughnessTexture": {"index": 0, "extensions": transform}}});
    let mut file = Gltf::new().with_texture([1, 2, 3, 4], ImageFormat::WebP).with_material(material);
    file.primitive()["attributes"]["TEXCOORD_3"] = json!(file.floats("VEC2", &[[0.5, 0.25]; 3]));
    let file = file.set("/samplers", json!([{"wrapS": 33071, "wrapT": 33648, "magFilter": 9728}]));
    let scene = file
        .set("/textures", json!([{"sampler": 0, "extensions": {"EXT_texture_webp": {"source": 0}}}]))
        .load();

    let [roughness, metallic] =
        [surface(&scene).roughness, surface(&scene).metallic].map(|id| scene[id].sampler().unwrap());
    assert_eq!(
        (roughness.channel, metallic),
        (Channel::Green, ImageSampler { channel: Channel::Blue, ..roughness })
    );
    assert_eq!(
        (roughness.wrap, roughness.interpolation),
        ([Wrap::Clamp, Wrap::Mirror], Interpolation::Nearest)
    );
    assert!(roughness.to_uv.transform_point2(Vec2::X).abs_diff_eq(Vec2::new(1.0, -2.0), 1e-6));
    assert_eq!((roughness.uv_set, &scene.meshes[0].uvs), (0, &Some(vec![Vec2::new(0.5, 0.25); 3])));
    assert_eq!(scene[roughness.image].pixels, Pixels::U8(vec![1, 2, 3], Encoding::Linear));
}

#[test]
fn alpha_makes_a_mask_only_where_it_counts() {
    for (mode, alpha, is_masked) in
        [("OPAQUE", 9, false), ("BLEND", 9, true), ("MASK", 9, true), ("BLEND", 255, false)]
    {
        let material = json!({"alphaMode": mode, "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}});
        let scene =
            Gltf::new().with_texture([0, 0, 0, alpha], ImageFormat::Png).with_material(material).load();
        assert_eq!(
            matches!(scene[scene.shapes[0].material], Material::Mask { .. }),
            is_masked,
            "{mode} {alpha}"
        );
        assert_eq!(scene.images[0].channels == 4, is_masked);
    }
}

#[test]
fn material_extensions() {
    let scene = everything().load();
    let (glass, medium) = (surface(&scene), scene.media[0]);
    assert_eq!(
        (glass.eta, glass.thin_walled, scene.constant(glass.transmission)),
        (1.3, false, Some(Vec3::ONE))
    );
    assert_near(medium.extinction.color.with_z(0.0), [0.0, LN_2 / 2.0, 0.0], 1e-6);
    assert_eq!(scene.shapes[0].solid, Some(raywarp_scene::Solid { medium: Some(MediumId(0)) }));
    assert_eq!(scene.meshes[0].colors.as_ref().unwrap()[1], Vec4::new(1.0, 0.0, 0.0, 1.0));

    let with = |extensions| {
        Gltf::new().with_material(json!({"emissiveFactor": [1, 0.5, 0], "extensions": extensions})).load()
    };
    let scene = with(json!({"KHR_materials_emissive_strength": {"emissiveStrength": 4}}));
    assert_eq!(scene.constant(scene.shapes[0].emission.unwrap()), Some(vec3(4.0, 2.0, 0.0)));
    let scene = with(json!({"KHR_materials_unlit": {}}));
    assert!(matches!(scene.materials[..], [Material::Unlit { .. }]) && scene.shapes[0].emission.is_none());
    let scene = with(json!({"KHR_materials_pbrSpecularGlossiness": {"glossinessFactor": 0.75}}));
    let values =
        [surface(&scene).roughness, surface(&scene).metallic].map(|id| scene.constant(id).unwrap().x);
    assert_eq!(values, [0.25, 0.0]);
}

#[test]
fn cameras_and_lights() {
    let scene = everything().load();
    assert_eq!(scene.film.resolution, UVec2::new(1024, 512));
    assert_near(scene.camera.to_world.transform_point3(Vec3::Z), [0.0, 0.0, 4.0], 1e-6);
    let [Light::Spot { to_world, intensity, .. }] = scene.lights[..] else { panic!("{:?}", scene.lights) };
    assert_eq!(
        (to_world, intensity, scene.settings.exposure),
        (scene.camera.to_world, Vec3::splat(3.0), 0.0)
    );

    let sun = json!([{"type": "directional", "intensity": 683}]);
    assert_eq!(
        everything().set("/extensions/KHR_lights_punctual/lights", sun).load().settings.exposure,
        -8.0
    );

    let cameras =
        json!([{"perspective": {"yfov": 1}}, {"name": "plan", "orthographic": {"xmag": 1, "ymag": 2}}]);
    let folder =
        Gltf::new().set("/cameras", cameras).set("/nodes", json!([{"camera": 1}, {"camera": 0}])).folder();
    let choose =
        |name: &str| folder.open_with("a.gltf", &LoadOptions { camera: name.into(), ..Default::default() });
    assert_eq!(
        choose("plan").unwrap().camera.projection,
        Projection::Orthographic { half_extent: 2.0, axis: FovAxis::Y }
    );
    assert_eq!(choose("0").unwrap().camera, folder.open("a.gltf").unwrap().camera);
    assert_eq!(
        choose("2").unwrap_err().message,
        "there is no camera \"2\": `raywarp info` lists the 2 to choose from"
    );
}

#[test]
fn a_hidden_node_keeps_its_camera() {
    let hidden = json!({"KHR_node_visibility": {"visible": false}, "KHR_lights_punctual": {"light": 0}});
    let scene = everything().set("/nodes/2/extensions", hidden).load();
    assert_eq!(scene.camera, everything().load().camera);
    assert!(scene.lights.iter().all(Light::is_environment));
}

#[test]
fn faults_name_their_object_and_line() {
    for (pointer, value, expected) in [
        ("/asset/version", json!("1.0"), "glTF version \"1.0\" is not supported"),
        ("/asset/minVersion", json!("2.1"), "glTF version \"2.1\" is not supported"),
        ("/nodes/0/mesh", json!(7), "nodes[0]: it uses meshes[7], but there are 1"),
        ("/nodes/0/children", json!([0]), "nodes[0]: it or one of its ancestors contains itself"),
        ("/nodes", json!([{"children": [1, 1]}, {}]), "nodes[1]: it is a child twice"),
        ("/accessors/0/type", json!("VEC2"), "accessors[0]: its type is \"VEC2\", but meshes[0] needs VEC3"),
        ("/accessors/0/count", json!(4), "accessors[0]: it ends at byte 48 of bufferViews[0], which has 36"),
        ("/bufferViews/0/byteOffset", json!(4), "bufferViews[0]: it ends at byte 40, but its buffer has 36"),
        ("/buffers/0/uri", json!("gone.bin"), "cannot find \"gone.bin\""),
        (
            "/accessors/0/count",
            json!(1_000_000_000),
            "meshes[0]: a file of this size may decode to at most 128 MiB of geometry",
        ),
        (
            "/extensionsRequired",
            json!(["ACME_teapots"]),
            "the extension \"ACME_teapots\" is not supported; with --approximate, it is ignored",
        ),
    ] {
        assert_eq!(Gltf::new().set(pointer, value).error().0, expected);
    }
    let dispersion = json!({"dispersion": 1});
    let thin = Gltf::new().with_material(json!({"extensions": {"KHR_materials_dispersion": dispersion}}));
    assert!(thin.load().notices.is_empty());
    let file = everything().set("/materials/0/extensions/KHR_materials_dispersion", dispersion);
    let line = format!("{:#}", file.json).lines().position(|line| line.contains("\"materials\"")).unwrap()
        as u32
        + 2;
    let expected =
        "KHR_materials_dispersion is not supported; with --approximate, the material is rendered without it";
    assert_eq!(file.error(), (expected.into(), Some(line)));

    let draco =
        Gltf::new().set("/meshes/0/primitives/0/extensions", json!({"KHR_draco_mesh_compression": {}}));
    assert!(draco.set("/accessors/0/bufferView", Value::Null).error().0.starts_with("a mesh in Draco"));
    let ktx2 = everything().set("/textures", json!([{"extensions": {"KHR_texture_basisu": {"source": 0}}}]));
    assert!(ktx2.error().0.starts_with("a texture in KTX2"));
}

#[test]
fn bombs_are_refused() {
    let meshopt =
        json!({"EXT_meshopt_compression": {"buffer": 0, "byteStride": 256, "count": 4_000_000_000u32}});
    assert!(Gltf::new().set("/bufferViews/0/extensions", meshopt).error().0.ends_with("128 MiB of geometry"));

    let mut file = Gltf::new();
    let zeros =
        file.push("accessors", json!({"componentType": 5126, "count": 1_000_000_000, "type": "VEC3"}));
    let instancing = json!({"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": zeros}}});
    assert!(file.set("/nodes/0/extensions", instancing).error().0.ends_with("128 MiB of geometry"));

    // Each image is allowed, but not all of them.
    let mut file = Gltf::new();
    let view = file.view(b"P6 8192 8192 255\n");
    let twenty = |item: &dyn Fn(usize) -> Value| Value::from_iter((0..20).map(item));
    let file = file
        .set("/images", twenty(&|_| json!({"bufferView": view})))
        .set("/textures", twenty(&|n| json!({"source": n})))
        .set("/materials", twenty(&|n| json!({"normalTexture": {"index": n}})))
        .set("/meshes/0/primitives", twenty(&|n| json!({"attributes": {"POSITION": 0}, "material": n})));
    assert!(file.error().0.starts_with("images in files of this size may decode to at most"));
}
