//! What a checkpoint or a shard is a render of.
//!
//! A scene has two fingerprints, and a match of either is enough:
//!
//! - That of its *files* and of the options that they were read with. It does not depend on where they are, on the
//!   machine's arithmetic, or on the model and its readers, so it lasts from release to release. Never change it.
//!   When a reader comes to read more files, [`former`] must tell which it read before.
//! - That of its *model*. It serves scenes that are built or changed in code, and sees through edits that do not alter the
//!   picture. It may change with any release or maths library, which at worst refuses a file that would have fitted.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use raywarp_job::{Digest, Identity};
use raywarp_kernel::Data;
use raywarp_scene::{
    CameraChoice, Environment, Grid, Image, Integrator, LoadOptions, Mesh, Pixels, Roulette, Scene, Settings,
    View,
};

use super::{Job, former};

pub fn of(job: &Job) -> Identity {
    let Scene { film, settings, origin, .. } = job.scene;
    let of_files = || job.loaded_with.as_ref().and_then(|options| files(&origin.files, options).ok());
    let (files, model) = rayon::join(of_files, || model(job.scene));
    let (files, former) = files.unzip();
    let (size, on) = (film.resolution, |is_on| if is_on { "on" } else { "off" });
    // Stored identities have one entry for the way in which paths are traced.
    let roulette = match (settings.integrator, settings.roulette, settings.is_guided()) {
        (Integrator::Path, Roulette::Auto, true) => "auto",
        (Integrator::Path, Roulette::Auto, false) => "plain",
        (Integrator::Path, Roulette::Mitsuba, false) => "mitsuba",
        (Integrator::Path, Roulette::Mitsuba, true) => "mitsuba, with guiding",
        (_, Roulette::Auto, _) => "auto, for light tracing",
        (_, Roulette::Mitsuba, _) => "mitsuba, for light tracing",
    };
    // These are all that may be changed after loading. Whatever else changes a sample is among the options.
    Identity::new("scene", files.into_iter().chain([model]))
        .formerly(former.unwrap_or_default())
        .formerly_with(former::settings(&origin.files))
        .by_estimators([crate::ESTIMATOR_VERSION])
        .with("resolution", format_args!("{}x{}", size.x, size.y))
        .with("seed", settings.seed)
        .with("greatest depth", settings.max_depth.map_or(-1, i64::from))
        .with("roulette", roulette)
        .with("setting for layers", on(job.layers))
        .with("sharing of samples", on(settings.share_samples))
}

/// The fingerprint of the files, and any others by which the first release may have known them.
fn files(paths: &[PathBuf], options: &LoadOptions) -> io::Result<(Digest, Vec<Digest>)> {
    let paths = Vec::from_iter(paths.iter().filter(|path| !path.is_dir()).cloned());
    let main = paths.first().map_or(Path::new(""), AsRef::as_ref);
    // The scene's own file may be renamed. The others are known by their names within its folder.
    let name = |path: &Path| {
        let inside = main.parent().and_then(|folder| path.strip_prefix(folder).ok());
        let inside = inside.filter(|inside| inside.is_relative() && !inside.starts_with(".."));
        let name =
            inside.or(path.file_name().map(Path::new)).filter(|_| path != main).unwrap_or(Path::new(""));
        name.to_string_lossy().to_lowercase().replace('\\', "/")
    };
    let entry = |path: &PathBuf| {
        let mut contents = Digest::default();
        io::copy(&mut BufReader::with_capacity(1 << 18, File::open(path)?), &mut contents)?;
        Ok((name(path), contents.finish()))
    };
    let entries: Vec<_> = paths.par_iter().map(entry).collect::<io::Result<_>>()?;
    let digest_of = |selection: &[bool]| {
        let selected = entries.iter().zip(selection).filter_map(|(entry, is_in)| is_in.then_some(entry));
        let mut digest = Digest::default();
        for (name, contents) in BTreeSet::from_iter(selected) {
            digest.add(name);
            digest.add(contents.to_le_bytes());
        }
        describe(options).into_iter().for_each(|option| digest.add(option));
        digest
    };
    let former = former::selections(&paths).iter().map(|selection| digest_of(selection)).collect();
    Ok((digest_of(&vec![true; paths.len()]), former))
}

/// The options that change the picture and are not at their defaults, so that a new option changes no old fingerprint.
fn describe(options: &LoadOptions) -> Vec<String> {
    let LoadOptions { defines, approximate: _, resolution: _, camera, view, environment } = options;
    let View { eye, target, up, fov } = view;
    let defines = BTreeMap::from_iter(defines.iter().cloned());
    let mut words = Vec::from_iter(defines.iter().map(|(name, value)| format!("define {name}={value}")));
    words.extend(match camera {
        CameraChoice::First => None,
        CameraChoice::Named(name) => Some(format!("camera {name}")),
        CameraChoice::Framed => Some("framed".into()),
    });
    for (name, point) in [("eye", eye), ("target", target), ("up", up)] {
        words.extend(point.map(|point| format!("{name} {} {} {}", point.x, point.y, point.z)));
    }
    words.extend(fov.map(|fov| format!("fov {fov}")));
    words.extend(match environment {
        Environment::Own => None,
        Environment::Studio => Some("studio".into()),
        Environment::None => Some("no environment".into()),
        // The image is among the files, but so may be the scene's own.
        Environment::Map(path) => {
            Some(format!("environment {}", path.file_name().unwrap_or_default().display()))
        }
    });
    words
}

/// The patterns here name every field, so that a new one cannot be forgotten.
fn model(scene: &Scene) -> Digest {
    let Scene {
        camera,
        film,
        settings,
        shapes,
        instances,
        meshes,
        materials,
        textures,
        images,
        lights,
        media,
        grids,
        camera_medium,
        camera_medium_at,
        origin: _,
        notices: _,
        approximations: _,
    } = scene;
    let mut digest = Digest::default();
    // Stored fingerprints were taken when the settings had an offset for rays, and shapes had no `solid`.
    let view =
        format!("{:?}", (camera, film, Settings { spp: 0, exposure: 0.0, ..*settings }, camera_medium));
    let view = view.replace("integrator: Path, ", "").replace("guiding: Auto, ", "");
    let view = if view.contains("guiding: Off, ") {
        view.replace("guiding: Off, ", "").replace("roulette: Auto", "roulette: Plain")
    } else {
        view
    };
    digest.add(view.replace("holes_are_bounces", "ray_offset: 0.0, holes_are_bounces"));
    if let Some(point) = camera_medium_at.filter(|&point| point != camera.to_world.translation.into()) {
        add_text(&mut digest, point);
    }
    add_text(&mut digest, (materials, textures, lights, media));
    add_each(&mut digest, shapes, |digest, shape| {
        digest.add(format!("{shape:?}").replace("solid: None, ", ""))
    });
    add_each(&mut digest, instances, |digest, instance| add_text(digest, instance));
    add_each(
        &mut digest,
        meshes,
        |digest, Mesh { positions, normals, uvs, extra_uvs, colors, tangents, attributes, triangles }| {
            add_words(digest, triangles);
            [Some(positions), normals.as_ref()]
                .iter()
                .for_each(|all| add_words(digest, all.map_or(&[], Vec::as_slice)));
            [colors, tangents].iter().for_each(|all| add_words(digest, all.as_deref().unwrap_or_default()));
            add_words(digest, uvs.as_deref().unwrap_or_default());
            extra_uvs.iter().for_each(|set| add_words(digest, set));
            for (number, attribute) in attributes {
                add_text(digest, (number, attribute.is_by_face));
                add_words(digest, &attribute.values);
            }
        },
    );
    add_each(&mut digest, images, |digest, Image { width, height, channels, pixels }| {
        add_text(digest, (width, height, channels));
        match pixels {
            Pixels::F32(values) => add_words(digest, values),
            Pixels::U8(bytes, encoding) => {
                add_text(digest, encoding);
                digest.add(bytes);
            }
        }
    });
    add_each(&mut digest, grids, |digest, Grid { size, channels, values }| {
        add_text(digest, (size, channels));
        add_words(digest, values);
    });
    digest
}

/// For small things, whose derived `Debug` shows every field, and every float exactly.
fn add_text(digest: &mut Digest, value: impl Debug) {
    digest.add(format!("{value:?}"));
}

fn add_words<T: Data>(digest: &mut Digest, values: &[T]) {
    digest.add(values.len().to_le_bytes());
    for chunk in values.chunks(1 << 12) {
        let mut words = vec![0; chunk.len() * T::WORDS];
        chunk.iter().zip(words.chunks_exact_mut(T::WORDS)).for_each(|(value, words)| value.encode(words));
        digest.add(bytemuck::cast_slice::<u32, u8>(&words));
    }
}

fn add_each<T: Sync>(digest: &mut Digest, items: &[T], add: impl Fn(&mut Digest, &T) + Sync) {
    let hash = |item| {
        let mut own = Digest::default();
        add(&mut own, item);
        own.finish().to_le_bytes()
    };
    digest.add(Vec::from_par_iter(items.par_iter().map(hash)).as_flattened());
}
