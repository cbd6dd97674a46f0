//! The identity of a render, by which a checkpoint or a shard is known to belong to it.
//!
//! A scene has two fingerprints, and a match of either is enough:
//!
//! - The *file fingerprint* covers the scene's files and the options that they were read with. It does not depend on
//!   their folder, on the machine's arithmetic, or on the scene model, so it lasts from release to release. Never change it.
//! - The *model fingerprint* covers the values in the scene model. It serves scenes that are built or changed in code, and
//!   is unaffected by edits to a file that do not alter the image.
//!
//! The model fingerprint hashes values by their positions, and no names. Anything in the model can therefore be renamed.
//! A variant that is added at the end of its enum changes no stored fingerprint. Nor does a field that is added at the end
//! of a shape, a material or another listed item, for as long as it is zero, `false`, `None` or a first variant.
//!
//! The first release computed both fingerprints differently. [`former`] gives its model fingerprint.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use raywarp_job::{Digest, Identity};
use raywarp_kernel::Data;
use raywarp_scene::{
    CameraChoice, Encoding, Environment, Grid, Guiding, Image, Integrator, LoadOptions, Mesh, Origin, Pixels,
    Roulette, Scene, Settings, View,
};
use serde::Serialize;

use super::{Job, former};

/// The identity of `job`, but for its [integrator](with_integrator). It reads the scene's files if the job has their options.
pub fn of(job: &Job) -> Identity {
    let Scene { film, settings, origin, meshes, images, grids, .. } = job.scene;
    let of_files = || job.loaded_with.as_ref().and_then(|options| file_fingerprints(origin, options).ok());
    let of_model = || {
        let arrays = [hash_each(meshes, add_mesh), hash_each(images, add_image), hash_each(grids, add_grid)];
        (model_fingerprint(job.scene, &arrays), former::model_fingerprint(job.scene, &arrays))
    };
    let (files, (model, former_model)) = rayon::join(of_files, of_model);
    let (files, former_files) = files.unzip();
    let (size, on) = (film.resolution, |is_on| if is_on { "on" } else { "off" });
    // The settings are all that may be changed after loading. Whatever else changes a sample is among the options.
    let mut identity = Identity::new("scene", files.into_iter().chain([model]))
        .with_former_fingerprints(former_files.flatten().into_iter().chain(former_model))
        .with_former_settings(former::settings(origin))
        .by_estimators([crate::ESTIMATOR_VERSION])
        .with("resolution", format_args!("{}x{}", size.x, size.y))
        .with("seed", settings.seed)
        .with("greatest depth", settings.max_depth.map_or(-1, i64::from))
        .with("roulette", roulette_name(settings))
        .with("setting for layers", on(job.layers))
        .with("sharing of samples", on(settings.share_samples));
    // Settings that the first release lacked are named only where they differ from what it did.
    if settings.roulette == Roulette::Mitsuba && settings.is_guided() {
        identity = identity.with("guiding", "on");
    }
    identity
}

/// Completes an identity. The first release had only the path tracer, so that goes unnamed.
pub fn with_integrator(identity: &Identity, integrator: Integrator) -> Identity {
    let identity = naming_the_path_tracer(identity);
    match integrator {
        Integrator::Path => identity,
        Integrator::Light => identity.with("integrator", "light"),
        Integrator::Auto => identity.with("integrator", "auto"),
    }
}

/// The same identity, by which a refusal calls an unnamed integrator `path`.
pub fn naming_the_path_tracer(identity: &Identity) -> Identity {
    identity.clone().implying("integrator", "path")
}

/// The name under which stored files record the rule of Russian roulette. "plain" is the default rule in a path tracer
/// that is not guided.
pub fn roulette_name(settings: &Settings) -> &'static str {
    match settings.roulette {
        Roulette::Mitsuba => "mitsuba",
        _ if settings.is_guided() || settings.integrator == Integrator::Light => "auto",
        _ => "plain",
    }
}

/// The file fingerprint, and the first release's if that release read fewer of the files.
fn file_fingerprints(origin: &Origin, options: &LoadOptions) -> io::Result<(Digest, Option<Digest>)> {
    let paths = Vec::from_iter(origin.files.iter().filter(|path| !path.is_dir()));
    let main = paths.first().map_or(Path::new(""), AsRef::as_ref);
    // The scene's own file may be renamed. The others are known by their names within its folder.
    let name = |path: &Path| {
        let inside = main.parent().and_then(|folder| path.strip_prefix(folder).ok());
        let inside = inside.filter(|inside| inside.is_relative() && !inside.starts_with(".."));
        let name =
            inside.or(path.file_name().map(Path::new)).filter(|_| path != main).unwrap_or(Path::new(""));
        name.to_string_lossy().to_lowercase().replace('\\', "/")
    };
    let entry = |path: &&PathBuf| {
        let mut contents = Digest::default();
        io::copy(&mut BufReader::with_capacity(1 << 18, File::open(path)?), &mut contents)?;
        Ok((name(path), contents.finish()))
    };
    let entries: Vec<_> = paths.par_iter().map(entry).collect::<io::Result<_>>()?;
    let fingerprint_without = |omitted: &BTreeSet<PathBuf>| {
        let included = entries.iter().zip(&paths).filter(|&(_, &path)| !omitted.contains(path));
        let mut digest = Digest::default();
        for (name, contents) in BTreeSet::from_iter(included.map(|(entry, _)| entry)) {
            digest.add(name);
            digest.add(contents.to_le_bytes());
        }
        describe(options).into_iter().for_each(|option| digest.add(option));
        digest
    };
    let unread = &origin.first_release.unread_files;
    Ok((fingerprint_without(&BTreeSet::new()), (!unread.is_empty()).then(|| fingerprint_without(unread))))
}

/// Describes the options that change the image. Options at their defaults are left out, so that a new option changes no
/// stored fingerprint.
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
        // The image is among the files already, but its name tells it from an environment map of the scene's own.
        Environment::Map(path) => {
            Some(format!("environment {}", path.file_name().unwrap_or_default().display()))
        }
    });
    words
}

/// The model fingerprint. `arrays` are the hashes of the scene's meshes, images and grids.
fn model_fingerprint(scene: &Scene, arrays: &[Vec<u8>]) -> Digest {
    // The pattern names every field, so that a new one cannot be forgotten.
    let Scene {
        camera,
        film,
        settings,
        shapes,
        instances,
        materials,
        textures,
        lights,
        media,
        camera_medium,
        camera_medium_at,
        meshes: _,
        images: _,
        grids: _,
        // The renderer reads only the RGB that stands for each spectrum.
        spectra: _,
        origin: _,
        notices: _,
        approximations: _,
    } = scene;
    let mut digest = Digest::default();
    add_values(&mut digest, camera);
    add_values(&mut digest, film);
    // Neither the number of samples nor the exposure changes a sample, and the identity names the rest of these itself.
    let (integrator, roulette, guiding) = (Integrator::Path, Roulette::Auto, Guiding::Auto);
    add_values(&mut digest, &Settings { spp: 0, exposure: 0.0, integrator, roulette, guiding, ..*settings });
    let moved_from = camera_medium_at.filter(|&point| point != camera.to_world.translation.into());
    add_values(&mut digest, &(camera_medium, moved_from));
    let lists = [
        hash_each(shapes, add_values),
        hash_each(instances, add_values),
        hash_each(materials, add_values),
        hash_each(textures, add_values),
        hash_each(lights, add_values),
        hash_each(media, add_values),
    ];
    lists.iter().chain(arrays).for_each(|hashes| digest.add(hashes));
    digest
}

/// Adds the values in `item`, without trailing zeros. No encoding is the start of another, so they stay distinct.
fn add_values(digest: &mut Digest, item: &impl Serialize) {
    let bytes = postcard::to_extend(item, Vec::new()).expect("plain data can be written to a vector");
    digest.add(&bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]);
}

/// The 16-byte hashes of all `items`, one after another. `add` adds an item to its own digest.
pub fn hash_each<T: Sync>(items: &[T], add: impl Fn(&mut Digest, &T) + Sync) -> Vec<u8> {
    let hash = |item| {
        let mut digest = Digest::default();
        add(&mut digest, item);
        digest.finish().to_le_bytes()
    };
    Vec::from_par_iter(items.par_iter().map(hash)).into_flattened()
}

// Meshes, images and grids are large, so they are hashed once, in the first release's format, for both releases.

fn add_mesh(digest: &mut Digest, mesh: &Mesh) {
    let Mesh { positions, normals, uvs, extra_uvs, colors, tangents, attributes, triangles } = mesh;
    add_words(digest, triangles);
    add_words(digest, positions);
    add_words(digest, normals.as_deref().unwrap_or_default());
    add_words(digest, colors.as_deref().unwrap_or_default());
    add_words(digest, tangents.as_deref().unwrap_or_default());
    add_words(digest, uvs.as_deref().unwrap_or_default());
    extra_uvs.iter().for_each(|set| add_words(digest, set));
    for (number, attribute) in attributes {
        digest.add(format!("({number}, {})", attribute.is_by_face));
        add_words(digest, &attribute.values);
    }
}

fn add_image(digest: &mut Digest, Image { width, height, channels, pixels }: &Image) {
    digest.add(format!("({width}, {height}, {channels})"));
    match pixels {
        Pixels::F32(values) => add_words(digest, values),
        Pixels::U8(bytes, encoding) => {
            digest.add(match encoding {
                Encoding::Srgb => "Srgb",
                Encoding::Linear => "Linear",
            });
            digest.add(bytes);
        }
    }
}

fn add_grid(digest: &mut Digest, Grid { size, channels, values }: &Grid) {
    digest.add(format!("(UVec3({}, {}, {}), {channels})", size.x, size.y, size.z));
    add_words(digest, values);
}

fn add_words<T: Data>(digest: &mut Digest, values: &[T]) {
    digest.add(values.len().to_le_bytes());
    for chunk in values.chunks(1 << 12) {
        let mut words = vec![0; chunk.len() * T::WORDS];
        chunk.iter().zip(words.chunks_exact_mut(T::WORDS)).for_each(|(value, words)| value.encode(words));
        digest.add(bytemuck::cast_slice::<u32, u8>(&words));
    }
}

#[cfg(test)]
mod tests {
    use glam::{Affine3A, Vec3};
    use raywarp_scene::{Geometry, Light, Material, Shape, Texture};

    use super::*;

    /// Users' checkpoints of scenes built in code hold this hash, so a change to the model must not alter it.
    #[test]
    fn the_model_fingerprint_stays_as_it_is_stored() {
        let mut scene = Scene::default();
        let reflectance = scene.add_texture(Texture::Constant(Vec3::splat(0.5)));
        let material = scene.add_material(Material::Diffuse { reflectance });
        let geometry = Geometry::Mesh(scene.add_mesh(Mesh::rectangle()));
        scene.shapes.push(Shape::new(geometry, Affine3A::IDENTITY, material));
        scene.lights.push(Light::Point { position: Vec3::Z, intensity: Vec3::ONE });
        let arrays = [hash_each(&scene.meshes, add_mesh), Vec::new(), Vec::new()];
        assert_eq!(model_fingerprint(&scene, &arrays).to_string(), "934fde4562526f1d8d7e7a08f8fc9181");
    }
}
