//! Long jobs, through the library: stops, checkpoints, lost devices, several devices, shards and layers.

mod photons;

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use raywarp::job::{Devices, Ending, Event, Plan, Supervisor};
use raywarp::render::{Job, Outcome, Renderer, Rendering, Samples, merge};
use raywarp::runtime::{Device, Limits};
use raywarp::scene::glam::{Affine3A, Vec3, vec3};
use raywarp::scene::{Crop, Filter, Geometry, Image, Light, Material, Mesh, Scene, Shape, Texture, smallpt};
use raywarp_testing::{gpu, limited_gpu};
use tempfile::TempDir;

fn small_box(spp: u32) -> Scene {
    let mut scene = smallpt();
    scene.film.resize([20, 14].into());
    scene.settings.spp = spp;
    scene
}

/// A wall at a depth of 5 that fills the left half of the picture, under a white sky.
fn wall(spp: u32) -> Scene {
    let mut scene = Scene::default();
    let reflectance = scene.add_texture(Texture::Constant(vec3(0.8, 0.5, 0.2)));
    let material = scene.add_material(Material::Diffuse { reflectance });
    let geometry = Geometry::Mesh(scene.add_mesh(Mesh::rectangle()));
    let to_world = Affine3A::from_translation(vec3(-9.0, 0.0, -5.0)) * Affine3A::from_scale(Vec3::splat(9.0));
    scene.shapes.push(Shape::new(geometry, to_world, material));
    scene.lights.push(Light::Constant { radiance: Vec3::ONE });
    (scene.film.resolution, scene.film.filter, scene.settings.spp) = ([9, 4].into(), Filter::Box, spp);
    scene
}

fn layered(scene: &Scene) -> Job<'_> {
    let mut job = Job::new(scene);
    job.layers = true;
    job
}

/// Saves the state at every opportunity.
fn eager(checkpoint: Option<&Path>) -> Plan {
    Plan { checkpoint: checkpoint.map(Into::into), interval: Duration::ZERO, ..Plan::default() }
}

/// Stops a job once this part of it is done.
fn stop_at(part: f64, plan: Plan) -> Supervisor<'static> {
    let observer = move |event: Event| match event {
        Event::Progress(done) if done >= part => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    Supervisor::new(plan, observer).unwrap()
}

/// Loses `device` once this part of a job is done, and keeps the notices.
fn lose_at<'a>(part: f64, device: &'a Device, notices: &'a mut String) -> Supervisor<'a> {
    let mut victim = Some(device);
    let observer = move |event: Event| {
        match event {
            Event::Progress(done) => {
                victim.take_if(|_| done >= part).into_iter().for_each(Device::simulate_loss)
            }
            Event::Notice(line) => notices.push_str(line),
            _ => {}
        }
        ControlFlow::Continue(())
    };
    Supervisor::new(eager(None), observer).unwrap()
}

fn run(job: &Job, devices: impl Into<Devices>) -> Outcome {
    job.run(devices, &mut Supervisor::default()).unwrap()
}

fn planes(rendering: &Rendering) -> Vec<&Image> {
    let layers =
        rendering.layers.iter().flat_map(|all| [&all.albedo, &all.normal, &all.depth, &all.variance]);
    [&rendering.image].into_iter().chain(layers).collect()
}

/// Equal but for the rounding of sums.
#[track_caller]
fn assert_same(found: &Rendering, expected: &Rendering) {
    assert_eq!(
        (found.paths, found.rays, planes(found).len()),
        (expected.paths, expected.rays, planes(expected).len())
    );
    for (index, (found, expected)) in planes(found).into_iter().zip(planes(expected)).enumerate() {
        // A normal's terms cancel, and so do those of a variance.
        let (relative, absolute) = [(3e-7, 0.0), (3e-7, 0.0), (0.0, 3e-7), (3e-7, 0.0), (1e-4, 1e-6)][index];
        for (a, b) in found.to_rgb().into_iter().zip(expected.to_rgb()) {
            assert!((a - b).abs() <= relative * b.abs() + absolute, "{a} is not {b} in plane {index}");
        }
    }
}

#[test]
fn a_resumed_render_is_the_unbroken_one_to_the_bit() {
    let (folder, scene, shorter) = (TempDir::new().unwrap(), small_box(100), small_box(3));
    let plan = eager(Some(&folder.path().join("state")));
    let mut supervisor = stop_at(2.0, plan.clone());
    assert_eq!(layered(&shorter).run(Device::scalar(), &mut supervisor).unwrap().samples, 0..3);

    let mut supervisor = stop_at(0.0, plan.clone());
    let stopped = layered(&scene).run(Device::scalar(), &mut supervisor).unwrap();
    assert!(matches!(supervisor.ending(), Ending::Stopped) && (4..100).contains(&stopped.samples.end));

    let whole = run(&layered(&scene), Device::scalar()).rendering;
    for new_paths in [whole.paths - stopped.rendering.paths, 0] {
        let mut supervisor = stop_at(2.0, plan.clone());
        let resumed = layered(&scene).run(Device::scalar(), &mut supervisor).unwrap();
        assert!(matches!(supervisor.ending(), Ending::Finished));
        assert_eq!((planes(&resumed.rendering), resumed.rendering.rays), (planes(&whole), whole.rays));
        assert_eq!(resumed.new_paths, new_paths);
    }
}

#[test]
fn splats_resume_to_the_bit_and_add_up_over_devices_and_shards() {
    let mut scene = small_box(100);
    scene.settings.integrator = raywarp::scene::Integrator::Light;
    check_splats(scene);
}

#[test]
fn so_do_the_light_paths_of_the_default_integrator() {
    // No camera path finds this light's caustics.
    let mut scene = small_box(100);
    let position = scene.camera.to_world.transform_point3(Vec3::Z * 200.0);
    scene.lights.push(Light::Point { position, intensity: Vec3::splat(1000.0) });
    assert!(Renderer::new(&scene, &Device::scalar()).unwrap().prepare().unwrap().light_paths() > 0);
    check_splats(scene);
}

fn check_splats(scene: Scene) {
    let folder = TempDir::new().unwrap();
    let whole = run(&layered(&scene), Device::scalar()).rendering;
    let plan = eager(Some(&folder.path().join("state")));
    let stopped = layered(&scene).run(Device::scalar(), &mut stop_at(0.0, plan.clone())).unwrap();
    assert!(stopped.samples.end < 100);
    let resumed = layered(&scene).run(Device::scalar(), &mut stop_at(2.0, plan)).unwrap();
    assert_eq!(planes(&resumed.rendering), planes(&whole));
    assert_same(
        &run(&layered(&scene), Devices::from_iter([Device::scalar(), Device::scalar()])).rendering,
        &whole,
    );

    let shard = |samples: std::ops::Range<u32>| {
        let (mut job, path) = (Job::new(&scene), folder.path().join(format!("{}.exr", samples.start)));
        job.samples = Samples::Shard(samples);
        let outcome = run(&job, Device::scalar());
        outcome.label.unwrap().save(&outcome.rendering, &path).unwrap();
        path
    };
    assert_same(
        &merge(&[shard(0..40), shard(40..100)]).unwrap().0,
        &run(&Job::new(&scene), Device::scalar()).rendering,
    );
}

#[test]
fn a_checkpoint_saved_under_way_resumes_to_the_unbroken_image() {
    let (folder, scene) = (TempDir::new().unwrap(), small_box(100));
    let [state, copy] = ["state", "copy"].map(|name| folder.path().join(name));
    let keep_the_first = |_: Event| {
        if state.exists() && !copy.exists() {
            fs::copy(&state, &copy).unwrap();
        }
        ControlFlow::Continue(())
    };
    let mut supervisor = Supervisor::new(eager(Some(&state)), keep_the_first).unwrap();
    let whole = layered(&scene).run(Device::cpu(), &mut supervisor).unwrap().rendering;
    let resumed = layered(&scene).run(Device::cpu(), &mut stop_at(2.0, eager(Some(&copy)))).unwrap();
    assert!((1..whole.paths).contains(&resumed.new_paths));
    assert_eq!((planes(&resumed.rendering), resumed.rendering.rays), (planes(&whole), whole.rays));
}

#[test]
fn a_checkpoint_is_one_job_s_until_that_ends() {
    let (folder, scene) = (TempDir::new().unwrap(), wall(2));
    let plan = eager(Some(&folder.path().join("state")));
    let mut first = stop_at(2.0, plan.clone());
    let refusal = Supervisor::new(plan.clone(), |_| ControlFlow::Continue(())).err().unwrap();
    assert!(refusal.to_string().contains("another job"), "{refusal}");
    Job::new(&scene).run(Device::scalar(), &mut first).unwrap();
    assert_eq!(Job::new(&scene).run(Device::scalar(), &mut stop_at(2.0, plan)).unwrap().new_paths, 0);
}

#[test]
fn the_result_of_a_failed_job_leaves_a_finished_one() {
    let (folder, mut supervisor) = (TempDir::new().unwrap(), Supervisor::default());
    let [old, new, spare] = ["old.exr", "new.exr", "old.partial.exr"].map(|name| folder.path().join(name));
    fs::write(&old, "finished").unwrap();
    assert_eq!(supervisor.destination(&old), old);
    supervisor.fail(raywarp::runtime::Error::Lost { device: "a GPU".into(), reason: "it hung".into() });
    assert_eq!([&old, &new].map(|path| supervisor.destination(path)), [spare, new]);
}

#[test]
fn a_scene_changed_in_code_is_another_scene() {
    let folder = TempDir::new().unwrap();
    let resume = |scene: &Scene| {
        Job::new(scene).run(Device::scalar(), &mut stop_at(2.0, eager(Some(&folder.path().join("state")))))
    };
    resume(&wall(2)).unwrap();
    let changes: [fn(&mut Scene); 5] = [
        |scene| scene.meshes[0].positions[1].x += 1e-6,
        |scene| scene.textures[0] = Texture::Constant(Vec3::ONE),
        |scene| scene.camera.near_clip = 1.0,
        |scene| scene.shapes[0].flip_normals = true,
        |scene| scene.film.crop = Some(Crop { offset: [1, 1].into(), size: [2, 2].into() }),
    ];
    for change in changes {
        let mut scene = wall(2);
        change(&mut scene);
        assert!(resume(&scene).unwrap_err().to_string().ends_with("it is of another scene"));
    }
}

#[test]
fn several_devices_share_one_render() {
    let scene = small_box(200);
    let devices = Devices::from_iter([Device::scalar(), Device::scalar(), Device::scalar()]);
    let shared = layered(&scene).run(devices, &mut stop_at(2.0, eager(None))).unwrap();
    assert_same(&shared.rendering, &run(&layered(&scene), Device::scalar()).rendering);
}

#[test]
fn a_lost_gpu_is_reopened_and_the_image_is_the_same() {
    let Some(device) = gpu() else { return };
    let (scene, mut notices) = (wall(600), String::new());
    let whole = run(&Job::new(&scene), device.clone());
    let outcome = Job::new(&scene).run(device.clone(), &mut lose_at(0.3, &device, &mut notices)).unwrap();
    assert!(notices.contains("was lost"), "{notices}");
    assert_eq!(outcome.rendering.image, whole.rendering.image);
    assert_eq!(outcome.devices[0].limits().submission, device.limits().submission / 2);
}

#[test]
fn a_scene_too_large_for_the_gpu_goes_to_the_cpu_if_it_may() {
    let Some(device) = limited_gpu(Limits { binding_bytes: 8 << 10, storage_bindings: 4, ..Limits::NONE })
    else {
        return;
    };
    let mut scene = wall(1);
    scene.meshes[0].triangles = scene.meshes[0].triangles.repeat(2000);
    assert!(Job::new(&scene).run(device.clone(), &mut Supervisor::default()).is_err());
    let (cpu, mut notices) = (Device::cpu(), String::new());
    let outcome =
        Job::new(&scene).run(Devices::from(device).or_cpu(), &mut lose_at(2.0, &cpu, &mut notices)).unwrap();
    assert!(notices.contains("too large for the GPU") && outcome.devices[0].name() == "cpu", "{notices}");
    assert_eq!(outcome.rendering.image, run(&Job::new(&scene), cpu).rendering.image);
}

/// Renders shards that end at each of `ends`, and merges them in reverse.
fn merged(mut job: Job, ends: &[u32]) -> Rendering {
    let folder = TempDir::new().unwrap();
    for (&start, &end) in [0].iter().chain(ends).zip(ends) {
        job.samples = Samples::Shard(start..end);
        let shard = run(&job, Device::scalar());
        shard.label.unwrap().save(&shard.rendering, folder.path().join(format!("{end}.exr"))).unwrap();
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), ends.len());
    merge(&Vec::from_iter(ends.iter().rev().map(|end| folder.path().join(format!("{end}.exr"))))).unwrap().0
}

#[test]
fn eight_shards_are_one_render() {
    let mut scene = small_box(64);
    scene.settings.integrator = raywarp::scene::Integrator::Path;
    let whole = run(&layered(&scene), Device::scalar()).rendering;
    assert_same(&merged(layered(&scene), &[1, 2, 9, 16, 32, 33, 60, 64]), &whole);
}

#[test]
fn with_light_paths_only_the_estimate_of_the_variance_differs() {
    let scene = small_box(64);
    let mut whole = run(&layered(&scene), Device::scalar()).rendering;
    let merged = merged(layered(&scene), &[1, 2, 9, 16, 32, 33, 60, 64]);
    let (found, expected) =
        (&merged.layers.as_ref().unwrap().variance, &mut whole.layers.as_mut().unwrap().variance);
    let mut ratios = Vec::from_iter(found.to_rgb().iter().zip(expected.to_rgb()).map(|(a, b)| a / b));
    ratios.sort_by(f32::total_cmp);
    assert!((ratios[ratios.len() / 2] - 1.0).abs() < 0.05, "{ratios:?}");
    expected.clone_from(found);
    assert_same(&merged, &whole);
}

#[test]
fn a_million_samples_in_shards_lose_no_precision() {
    let radiance = vec3(0.1, 1e-9 / 3.0, 7e9 / 3.0);
    let mut scene = Scene { lights: vec![Light::Constant { radiance }], ..Scene::default() };
    (scene.film.resolution, scene.film.filter, scene.settings.spp) = ([1, 1].into(), Filter::Box, 1_000_000);
    assert_eq!(merged(Job::new(&scene), &[1, 333_333, 999_990, 1_000_000]).image.texel(0, 0), radiance);
}

fn check_layers(device: &Device) {
    let scene = wall(256);
    let rendering = run(&layered(&scene), device.clone()).rendering;
    assert_eq!(rendering.image, Renderer::new(&scene, device).unwrap().render().unwrap().image);
    let color = vec3(0.8, 0.5, 0.2);
    // The wall covers column 0, half of column 4, and none of column 8. A sample is its colour, or the sky's.
    for (x, cover) in [(0, 1.0), (4, 0.5), (8, 0.0)] {
        let variance = cover * (1.0 - cover) * (1.0 - color) * (1.0 - color) / 255.0;
        let expected = [
            Vec3::ONE.lerp(color, cover),
            cover * color,
            cover * Vec3::Z,
            Vec3::splat(5.0 * cover),
            variance,
        ];
        for (index, (plane, expected)) in planes(&rendering).into_iter().zip(expected).enumerate() {
            let found = plane.texel(x, 1);
            assert!(
                found.abs_diff_eq(expected, 1e-5),
                "plane {index} is {found} in column {x}, not {expected}"
            );
        }
    }
}

#[test]
fn layers_have_their_exact_values_and_leave_the_image_alone() {
    check_layers(&Device::cpu());
    gpu().iter().for_each(check_layers);
}

#[test]
fn the_albedo_is_of_what_a_mirror_shows() {
    let scene = small_box(16);
    let layers = run(&layered(&scene), Device::scalar()).rendering.layers.unwrap();
    // The mirror ball, where it faces the red wall.
    let (albedo, normal) = (layers.albedo.texel(6, 9), layers.normal.texel(6, 9));
    assert!(normal.x < -0.2 && normal.z > 0.2, "{normal}");
    assert!(albedo.x > 1.3 * albedo.z, "{albedo}");
}

#[test]
#[cfg(feature = "denoise")]
fn denoising_brings_an_image_nearer_the_truth() {
    let render = |spp| {
        let mut scene = small_box(spp);
        scene.film.resize([96, 72].into());
        scene.settings.share_samples = false;
        run(&layered(&scene), Device::cpu()).rendering
    };
    let (truth, mut noisy) = (render(256).image.to_rgb(), render(4));
    let error = |image: &Image| -> f32 {
        image.to_rgb().iter().zip(&truth).map(|(a, b)| (a.min(1.0) - b.min(1.0)).powi(2)).sum()
    };
    let before = error(&noisy.image);
    raywarp::denoise::denoise(&mut noisy).unwrap();
    assert!(error(&noisy.image) < 0.25 * before, "{before} became {}", error(&noisy.image));
}
