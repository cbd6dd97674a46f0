//! Tests of the reader of pbrt-v4 scenes. Expected values are worked out from pbrt's definitions.

mod appearance;
mod errors;
mod lights;
mod properties;
mod shapes;
mod structure;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use raywarp_scene::{Error, LoadOptions, Material, Scene, load};

use crate::support::Folder;

const TRIANGLE: &str = "Shape 'trianglemesh' 'point3 P' [0 0 0 1 0 0 0 1 0]";

/// A folder with `text` as its `scene.pbrt`. Single quotes stand for double ones.
pub fn file(text: &str) -> Folder {
    Folder::new().with("scene.pbrt", text.replace('\'', "\""))
}

/// A scene in which `body` starts on line 2.
pub fn world(body: &str) -> Folder {
    file(&format!("WorldBegin\n{body}"))
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// A square PFM image of one grey.
fn grey_image(side: usize, value: f32) -> Vec<u8> {
    [format!("PF\n{side} {side}\n-1\n").into_bytes(), value.to_le_bytes().repeat(3 * side * side)].concat()
}

/// The material of the first shape, from inside its two-sided wrapper.
fn surface(scene: &Scene) -> Material {
    match scene[scene.shapes[0].material] {
        Material::TwoSided { front, back } if front == back => scene[front],
        other => other,
    }
}

impl Folder {
    /// Loads `scene.pbrt`. Whatever loads must be valid.
    fn try_pbrt(&self, approximate: bool) -> Result<Scene, Error> {
        let options = LoadOptions { approximate, ..LoadOptions::default() };
        self.open_with("scene.pbrt", &options)
    }

    #[track_caller]
    pub fn pbrt(&self) -> Scene {
        self.try_pbrt(false).unwrap()
    }

    /// The message for `scene.pbrt`, with single quotes for double ones.
    #[track_caller]
    fn pbrt_error(&self) -> String {
        self.relative(self.try_pbrt(false).unwrap_err()).replace('"', "'")
    }
}
