//! No output replaces an input or another output, and bad input is reported before a driver is loaded.

use std::collections::BTreeMap;
use std::process::Command;

use super::Folder;

const INPUT: &str = "both an input and an output";
const AIR: &str = r#"radius_km = 1000
air_height_km = 50
star = { distance_km = 1.5e8, spectrum = "star.csv" }
constituent = [{ kind = "gas", density = "density.error.csv", scattering_per_km = 1e-3 }]"#;
const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> b: array<u32>;
@compute @workgroup_size(1) fn main() { b[0] = a[0] + 1; }";

/// A folder with an input of every kind.
fn folder() -> Folder {
    let folder = Folder::with_fixtures();
    for name in ["wood.png", "a-cost.png"] {
        raywarp::image::write(folder.0.path().join(name), 1, 1, &[0.5; 3]).unwrap();
    }
    folder
        .write("sheet.obj", "mtllib sheet.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nusemtl red\nf 1/1 2/1 3/1");
    folder.write("sheet.mtl", "newmtl red\nmap_Kd wood.png\n");
    folder.write("outer.xml", "<scene version='3.0.0'><include filename='scene.xml'/></scene>");
    folder.write("outer.pbrt", "Include \"sheet.pbrt\"");
    folder.write("air.toml", AIR);
    folder.write("star.csv", "300,1\n900,1\n");
    folder.write("density.error.csv", "0,1\n50,0.01\n");
    folder.write("seen.csv", "550,0.1,0.001\n");
    folder.write("add.wgsl", SHADER);
    folder.succeed(
        "run add.wgsl --device cpu --threads 1 --buffer a=zeros:1 --buffer b=zeros:1 --save b=in.npy",
    );
    folder
}

fn contents(folder: &Folder) -> BTreeMap<String, Option<Vec<u8>>> {
    let read = |name: String| (name.clone(), std::fs::read(folder.0.path().join(name)).ok());
    folder.names().into_iter().map(read).collect()
}

#[test]
fn no_output_replaces_an_input_or_another_output() {
    let (folder, profile) = (folder(), "eclipse profile --distance 1e5");
    let run = "run add.wgsl --threads 1 --buffer a=in.npy --buffer b=zeros:1";
    let before = contents(&folder);
    for (line, mention) in [
        ("render sheet.obj -o wood.png", INPUT),
        ("render sheet.obj --stats sheet.mtl", INPUT),
        ("render sheet.xml --stats sheet.obj", INPUT),
        ("render sheet.gltf --stats ./sheet.gltf", INPUT),
        ("render sheet.gltf --checkpoint sheet.gltf", INPUT),
        ("render outer.xml -o sky.pfm", INPUT),
        ("render outer.xml --stats scene.xml", INPUT),
        ("render outer.pbrt --stats sheet.pbrt", INPUT),
        ("render --environment sky.pfm -o sky.pfm", INPUT),
        ("render --environment a-cost.png -o a.exr --profile", INPUT),
        ("render -o b.exr --profile --stats b-cost.png", "both the statistics and the heat map"),
        ("render --stats state --checkpoint ./state", "both the statistics and the checkpoint"),
        ("merge shard.exr -o shard.exr", INPUT),
        ("merge . -o shard.exr", INPUT),
        ("lower add.wgsl -o ./add.wgsl", INPUT),
        (&format!("{run} --stats add.wgsl"), INPUT),
        (&format!("{run} --stats in.npy"), INPUT),
        (&format!("{run} --save a=in.npy"), INPUT),
        (&format!("{run} --save a=out.npy --save b=./out.npy"), "both the buffer `a` and the buffer `b`"),
        (&format!("{run} --save a=out.npy --stats out.npy"), "both"),
        (&format!("{profile} --atmosphere air.toml -o star.csv"), INPUT),
        (&format!("{profile} --atmosphere air.toml -o density.csv --photons 1000"), INPUT),
        (&format!("{profile} --atmosphere air.toml -o p.csv --stats air.toml"), INPUT),
        (&format!("{profile} --star-spectrum star.csv -o star.csv"), INPUT),
        (&format!("{profile} --observations seen.csv -o p.svg --stats seen.csv"), INPUT),
        ("eclipse grid -o g.npy --checkpoint g.error.npy", "both the checkpoint and its standard errors"),
        ("eclipse moon -o m.png --stats m.png", "both"),
        ("probe -o p.svg --stats ./p.svg", "both"),
    ] {
        folder.refuse(line, &[mention]);
        assert!(contents(&folder) == before, "{line}");
    }
}

#[test]
#[cfg(unix)]
fn links_are_other_names_of_their_files() {
    use std::os::unix::fs::symlink;

    let folder = folder();
    let path = |name| folder.0.path().join(name);
    symlink("wood.png", path("soft.png")).unwrap();
    symlink(".", path("here")).unwrap();
    symlink("later.exr", path("dangling.exr")).unwrap();
    std::fs::hard_link(path("wood.png"), path("hard.png")).unwrap();
    let before = contents(&folder);
    for name in ["soft.png", "hard.png", "here/here/wood.png", path("wood.png").to_str().unwrap()] {
        folder.refuse(&format!("render sheet.obj -o {name}"), &[INPUT]);
    }
    folder.refuse("render --environment soft.png -o wood.png", &[INPUT]);
    folder.refuse("render -o later.exr --stats here/later.exr", &["both"]);
    folder.refuse("render -o later.exr --checkpoint dangling.exr", &["both"]);
    assert!(contents(&folder) == before);

    folder.succeed("render sky.xml --device scalar -o dangling.exr --stats /dev/null");
    assert!(path("dangling.exr").is_symlink() && folder.pixels("later.exr")[0] == 0.25);
}

#[test]
#[cfg(unix)]
fn a_replaced_file_keeps_its_mode() {
    use std::fs::{Permissions, set_permissions};
    use std::os::unix::fs::PermissionsExt;

    let (folder, modes) = (Folder::new(), [("a.exr", 0o600), ("s.json", 0o664), ("state", 0o640)]);
    let render = "render sky.xml --device scalar -o a.exr --stats s.json --checkpoint state";
    folder.succeed(render);
    for (name, mode) in modes {
        set_permissions(folder.0.path().join(name), Permissions::from_mode(mode)).unwrap();
    }
    folder.succeed(&format!("{render} --spp 9"));
    assert_eq!(modes.map(|(name, _)| (name, folder.mode(name))), modes);
}

#[test]
fn a_default_name_avoids_the_other_outputs() {
    let folder = Folder::new();
    folder.write("sky-2-cost.png", "an earlier map");
    folder.succeed("render sky.xml --device interpreter --spp 1 --resolution 2x2 --profile --stats sky.png");
    assert_eq!(folder.names(), ["sky-2-cost.png", "sky-3-cost.png", "sky-3.png", "sky.png", "sky.xml"]);
}

#[test]
fn bad_input_is_reported_before_a_driver_is_loaded() {
    let folder = folder();
    folder.write("far.pbrt", "WorldBegin\nTranslate 1e15 0 0\nShape \"sphere\"");
    // With this variable, Vulkan's loader describes all that it does.
    let stderr = |line: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_raywarp"));
        command.args(line.split(' ')).env("VK_LOADER_DEBUG", "all").current_dir(folder.0.path());
        String::from_utf8(command.output().unwrap().stderr).unwrap()
    };
    if stderr("devices").is_empty() {
        return raywarp_testing::skip("Vulkan's loader");
    }
    for line in [
        "render absent.xml",
        "render far.pbrt",
        "render sheet.obj -o wood.png",
        "render sky.xml --resolution 60000x60000",
        "render sky.xml --samples 0..9",
        "render sky.xml --checkpoint render.checkpoint",
        "run add.wgsl --threads 1 --buffer a=in.npy",
        "run add.wgsl --threads 1 --buffer a=in.npy --buffer b=zeros:1 --save c=out.npy",
        "eclipse grid -o g.txt",
        "eclipse grid -o g.nc --wavelengths 200",
        "eclipse grid -o g.nc --photons 3",
        "eclipse grid -o g.nc --checkpoint photons.checkpoint",
        "eclipse map -o m.tif --limb --body moon",
        "eclipse map -o m.tif --atmosphere absent.toml",
        "eclipse moon -o m.png --size 0",
        "eclipse profile -o p.csv --distance -5",
        "eclipse profile -o p.svg --distance 1e5 --observations star.csv",
        "probe -o p.gif",
    ] {
        let stderr = stderr(line);
        assert!(stderr.starts_with("error: ") && stderr == folder.run(line).stderr, "{line}: {stderr:.300}");
    }
}
