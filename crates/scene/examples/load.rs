//! Loads a scene and says what it holds and how long that took.
//!
//! `cargo run --release -p raywarp-scene --example load -- SCENE [--dump]`, where `--dump` prints all of it.

use std::process::ExitCode;
use std::time::Instant;

use raywarp_scene::{LoadOptions, load};

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some(path) = arguments.first() else {
        eprintln!("usage: load SCENE [--dump]");
        return ExitCode::from(2);
    };
    let start = Instant::now();
    let scene = match load(path, &LoadOptions::default()) {
        Ok(scene) => scene,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::FAILURE;
        }
    };
    let elapsed = start.elapsed();
    if arguments.iter().any(|argument| argument == "--dump") {
        println!("{scene:?}");
        return ExitCode::SUCCESS;
    }
    scene.notices.iter().for_each(|notice| eprintln!("{notice}"));
    let triangles: usize = scene.meshes.iter().map(|mesh| mesh.triangles.len()).sum();
    let (shapes, materials, images) = (scene.shapes.len(), scene.materials.len(), scene.images.len());
    println!(
        "{shapes} shapes, {triangles} unique triangles, {materials} materials, {images} images in {elapsed:.1?}"
    );
    ExitCode::SUCCESS
}
