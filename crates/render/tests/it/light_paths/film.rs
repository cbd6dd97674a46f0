//! A sample with light paths depends only on its number, and its noise and its bias fall with more of them.

use std::ops::{ControlFlow, Range};

use glam::{UVec2, Vec3};
use raywarp_render::{Error, Progress, Renderer, Rendering};
use raywarp_runtime::{self as runtime, Device};
use raywarp_scene::{Crop, Filter, Scene};
use raywarp_testing::gpu;

use super::caustics::pool;
use crate::stage::*;

fn render_in(renderer: &Renderer, parts: &[Range<u32>]) -> Rendering {
    let mut film = renderer.prepare_with_layers().unwrap();
    for part in parts {
        renderer.add_samples(&mut film, part.clone(), |_| ControlFlow::Continue(())).unwrap();
    }
    film.develop().unwrap()
}

#[test]
fn the_image_does_not_depend_on_how_the_samples_are_divided() {
    let mut scene = pool(3.0, Vec3::ZERO, 16, 7);
    scene.film.filter = Filter::Tent { radius: 1.0 };
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let renderer = Renderer::new(&scene, &device).unwrap();
        let [whole, parts] =
            [&[0..3, 3..7][..], &[4..7, 0..1, 1..4]].map(|parts| render_in(&renderer, parts));
        assert!(whole.image.to_rgb().iter().all(|&value| value > 0.0));
        assert_eq!((whole.image.to_rgb(), whole.rays), (parts.image.to_rgb(), parts.rays));
    }
}

#[test]
fn films_of_one_renderer_keep_their_own_plans() {
    // The last crop shows only the void beside the pool, and gets no light paths.
    let mut scene = pool(1.0, Vec3::X, 32, 2);
    let ends = [(0, 32), (0, 8), (8, 8), (24, 8)];
    let crops = ends.map(|(x, width)| Crop { offset: UVec2::new(x, 0), size: UVec2::new(width, 32) });
    let mut renderer = Renderer::new(&scene, &Device::cpu()).unwrap();
    let (mut films, mut expected) = (Vec::new(), Vec::new());
    for crop in crops {
        scene.film.crop = Some(crop);
        renderer.update_view(&scene).unwrap();
        expected.push(renderer.render().unwrap().image);
        films.push(renderer.prepare().unwrap());
    }
    assert!(films[0].light_paths() > 0 && films.iter().any(|film| film.light_paths() == 0));
    for (mut film, expected) in films.into_iter().zip(expected) {
        renderer.add_samples(&mut film, 0..2, |_| ControlFlow::Continue(())).unwrap();
        assert_eq!(film.develop().unwrap().image, expected);
    }
}

#[test]
fn a_cancelled_pass_adds_no_sample_and_spoils_no_later_film() {
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let renderer = Renderer::new(&pool(3.0, Vec3::ZERO, 16, 1), &device).unwrap();
        let expected = renderer.render().unwrap().image;
        // The first report is of camera paths, and the later ones of light paths.
        for reports in [0, 2] {
            let (mut film, mut rest) = (renderer.prepare().unwrap(), 0..reports);
            let go_on =
                |_: Progress| rest.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
            let outcome = renderer.add_samples_or_cancel(&mut film, 0..1, go_on);
            assert!(matches!(outcome, Err(Error::Device(runtime::Error::Cancelled))), "{outcome:?}");
            assert_eq!((film.spp(), &renderer.render().unwrap().image), (0, &expected));
        }
    }
}

#[test]
fn a_crop_agrees_in_the_mean() {
    let whole = pool(3.0, Vec3::ZERO, 64, 16);
    let mut part = whole.clone();
    part.film.crop = Some(Crop { offset: UVec2::new(40, 8), size: UVec2::new(20, 30) });
    assert_near(mean(&part), mean(&whole), 0.015);
}

#[test]
fn the_variance_layer_holds_the_noise_of_merging() {
    let scene = pool(3.0, Vec3::ZERO, 48, 8);
    let rendering = render_in(&Renderer::new(&scene, &Device::cpu()).unwrap(), &[0..4, 4..8]);
    let mean = |values: &mut dyn Iterator<Item = f32>| values.sum::<f32>() / (3 * 48 * 48) as f32;
    let (image, layer) = (rendering.image.to_rgb(), rendering.layers.as_ref().unwrap().variance.to_rgb());
    let level = mean(&mut image.iter().copied());
    let variance = mean(&mut image.iter().map(|value| (value - level).powi(2)));
    assert_near(mean(&mut layer.iter().copied()), variance, 0.35);
}

#[test]
fn the_blur_of_merging_shrinks_with_the_samples_number() {
    // Half of the floor is black, and its edge lies between two columns of pixels.
    let mut scene: Scene = pool(3.0, Vec3::ZERO, 16, 1);
    scene.shapes[0].to_world = place(3.0, Vec3::X * 3.0);
    let rectangle = scene.shapes[0].geometry;
    add_shape(&mut scene, rectangle, place(3.0, Vec3::X * -3.0), 0.0);
    let renderer = Renderer::new(&scene, &Device::cpu()).unwrap();
    let spill = |first: u32| {
        let image =
            render_in(&renderer, &[first..first + 32, first + 32..first + 64]).image.to_rgb().to_vec();
        let column = |x: usize| image.iter().skip(3 * x).step_by(3 * 16).sum::<f32>();
        column(7).min(column(8)) / column(3).max(column(12))
    };
    let (early, late) = (spill(0), spill(4096));
    assert!(early > 0.05 && late < 0.6 * early, "{early} and {late}");
}
