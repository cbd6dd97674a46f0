//! Scratch folders of scene files, and builders of mesh files.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use raywarp_scene::glam::{Vec2, Vec3};
use raywarp_scene::{Error, LoadOptions, Mesh, Scene, Texture, TextureId, load};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Loads a file. Whatever loads must be valid.
    pub fn open_with(&self, name: &str, options: &LoadOptions) -> Result<Scene, Error> {
        load(self.path(name), options).inspect(|scene| scene.validate().unwrap())
    }

    pub fn open(&self, name: &str) -> Result<Scene, Error> {
        self.open_with(name, &LoadOptions::default())
    }

    /// Loads `scene.xml`.
    pub fn load_with(&self, defines: &[(&str, &str)]) -> Result<Scene, Error> {
        let defines = defines.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        self.open_with("scene.xml", &LoadOptions { defines, ..LoadOptions::default() })
    }

    pub fn load(&self) -> Scene {
        self.load_with(&[]).unwrap()
    }

    /// The message for `scene.xml`.
    pub fn error(&self) -> String {
        self.relative(self.load_with(&[]).unwrap_err())
    }

    /// A message without this folder's name.
    pub fn relative(&self, message: impl ToString) -> String {
        message.to_string().replace(self.path("").to_str().unwrap(), "")
    }
}

/// A scene with a camera, in which `body` starts on line 2.
pub fn scene(body: &str) -> Folder {
    versioned("3.0.0", body)
}

pub fn versioned(version: &str, body: &str) -> Folder {
    Folder::new().with(
        "scene.xml",
        format!("<scene version='{version}'><sensor type='perspective'/>\n{body}\n</scene>"),
    )
}

/// A scene of one sphere that holds `inside`.
pub fn sphere(inside: &str) -> Folder {
    scene(&format!("<shape type='sphere'>{inside}</shape>"))
}

pub fn mesh_shape(format: &str, properties: &str) -> String {
    format!("<shape type='{format}'><string name='filename' value='mesh.{format}'/>{properties}</shape>")
}

/// A scene of one mesh, shaded flat and with its texture coordinates as they are.
pub fn mesh_scene(format: &str, content: impl AsRef<[u8]>) -> Folder {
    let keep_v = if format == "obj" { "<boolean name='flip_tex_coords' value='false'/>" } else { "" };
    let properties = format!("<boolean name='face_normals' value='true'/>{keep_v}");
    scene(&mesh_shape(format, &properties)).with(&format!("mesh.{format}"), content)
}

/// A scene whose only material shows the image `name`.
pub fn image_scene(name: &str, properties: &str) -> Folder {
    sphere(&format!(
        "<bsdf type='diffuse'><texture name='reflectance' type='bitmap'>\
         <string name='filename' value='{name}'/>{properties}</texture></bsdf>"
    ))
}

pub fn constant(scene: &Scene, id: TextureId) -> Vec3 {
    let Texture::Constant(color) = scene[id] else { panic!("{:?} is not a constant", scene[id]) };
    color
}

#[track_caller]
pub fn assert_near(actual: Vec3, expected: impl Into<Vec3>, tolerance: f32) {
    let expected = expected.into();
    assert!(actual.abs_diff_eq(expected, tolerance), "{actual} is not {expected}");
}

/// The position and texture coordinate of each triangle's corners, which do not depend on the order of vertices.
pub fn corners(mesh: &Mesh) -> Vec<(Vec3, Option<Vec2>)> {
    let corner =
        |&vertex: &u32| (mesh.positions[vertex as usize], mesh.uvs.as_ref().map(|uvs| uvs[vertex as usize]));
    mesh.triangles.as_flattened().iter().map(corner).collect()
}

/// The values of each vertex: x, y, z, u and v.
fn vertices(mesh: &Mesh) -> impl Iterator<Item = [f32; 5]> {
    mesh.positions.iter().zip(mesh.uvs.as_ref().unwrap()).map(|(p, uv)| [p.x, p.y, p.z, uv.x, uv.y])
}

pub fn to_obj(mesh: &Mesh) -> Vec<u8> {
    let vertices = vertices(mesh).map(|[x, y, z, u, v]| format!("v {x} {y} {z}\nvt {u} {v}\n"));
    let faces = mesh
        .triangles
        .iter()
        .map(|t| t.map(|i| i + 1))
        .map(|[a, b, c]| format!("f {a}/{a} {b}/{b} {c}/{c}\n"));
    vertices.chain(faces).collect::<String>().into()
}

/// Encodes a PLY file. `storage` is the word of the header's format line.
pub fn to_ply(mesh: &Mesh, storage: &str) -> Vec<u8> {
    let fields = ["x", "y", "z", "u", "v"].map(|name| format!("property float {name}\n")).concat();
    let mut file = Vec::from(format!(
        "ply\nformat {storage} 1.0\nelement vertex {}\n{fields}element face {}\n\
         property list uchar int vertex_indices\nend_header\n",
        mesh.positions.len(),
        mesh.triangles.len()
    ));
    if storage == "ascii" {
        vertices(mesh).for_each(|[x, y, z, u, v]| writeln!(file, "{x} {y} {z} {u} {v}").unwrap());
        mesh.triangles.iter().for_each(|[a, b, c]| writeln!(file, "3 {a} {b} {c}").unwrap());
        return file;
    }
    let word = if storage == "binary_big_endian" { u32::to_be_bytes } else { u32::to_le_bytes };
    file.extend(vertices(mesh).flatten().map(f32::to_bits).flat_map(word));
    for triangle in &mesh.triangles {
        file.push(3);
        file.extend(triangle.map(word).as_flattened());
    }
    file
}

pub fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Encodes a `.serialized` file. Version 4 is written with floats, and version 3 with doubles.
pub fn to_serialized(meshes: &[Mesh], version: u8) -> Vec<u8> {
    let (mut file, mut table) = (Vec::new(), Vec::new());
    for mesh in meshes {
        table.extend(&(file.len() as u64).to_le_bytes()[..if version == 3 { 4 } else { 8 }]);
        let mut data = Vec::from(if version == 3 { &b"\x02\x20\0\0"[..] } else { b"\x02\x10\0\0name\0" });
        data.extend(
            [mesh.positions.len() as u64, mesh.triangles.len() as u64].map(u64::to_le_bytes).as_flattened(),
        );
        let uvs = mesh.uvs.iter().flatten().flat_map(Vec2::to_array);
        for value in mesh.positions.iter().flat_map(Vec3::to_array).chain(uvs) {
            if version == 3 {
                data.extend(f64::from(value).to_le_bytes())
            } else {
                data.extend(value.to_le_bytes())
            }
        }
        data.extend(mesh.triangles.as_flattened().iter().flat_map(|index| index.to_le_bytes()));
        file.extend([0x1c, 0x04, version, 0]);
        file.extend(deflate(&data));
    }
    [file, table, (meshes.len() as u32).to_le_bytes().into()].concat()
}

/// `mesh` in every format and form.
pub fn encodings(mesh: &Mesh) -> Vec<(&'static str, Vec<u8>)> {
    let plys =
        ["ascii", "binary_little_endian", "binary_big_endian"].map(|storage| ("ply", to_ply(mesh, storage)));
    let serialized = [3, 4].map(|version| ("serialized", to_serialized(std::slice::from_ref(mesh), version)));
    [("obj", to_obj(mesh))].into_iter().chain(plys).chain(serialized).collect()
}
