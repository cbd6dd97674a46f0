//! Textures against a direct reading of their definition.

use glam::{Affine2, IVec2, Vec2, Vec3};
use raywarp_render::kernels::texture::{Textures, luminance};
use raywarp_scene::{Encoding, Image, Interpolation, Pixels, Scene, Texture, Wrap};

use crate::chi_square::Random;

/// A scene with a texture of noise for each size, format, filter and wrap mode.
pub fn images(to_uv: Affine2) -> Scene {
    let (mut scene, mut random) = (Scene::default(), Random::default());
    for (width, height, channels) in [(5, 3, 3), (3, 7, 1), (1, 1, 3), (1, 2, 1)] {
        let values = Vec::from_iter((0..width * height * channels).map(|_| random.number()));
        let bytes = Vec::from_iter(values.iter().map(|value| (value * 256.0) as u8));
        let [srgb, linear] =
            [Encoding::Srgb, Encoding::Linear].map(|encoding| Pixels::U8(bytes.clone(), encoding));
        for pixels in [srgb, linear, Pixels::F32(values)] {
            let image = scene.add_image(Image { width, height, channels, pixels });
            for interpolation in [Interpolation::Nearest, Interpolation::Bilinear] {
                for wrap in [Wrap::Repeat, Wrap::Mirror, Wrap::Clamp] {
                    scene.add_texture(Texture::Image { image, to_uv, interpolation, wrap });
                }
            }
        }
    }
    scene
}

fn by_definition(scene: &Scene, texture: Texture, uv: Vec2) -> Vec3 {
    let Texture::Image { image, to_uv, interpolation, wrap } = texture else { unreachable!() };
    let size = IVec2::new(scene[image].width as i32, scene[image].height as i32);
    let texel = |at: Vec2| {
        let at = at.as_ivec2();
        let inside = match wrap {
            Wrap::Repeat => at.rem_euclid(size),
            Wrap::Mirror => at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size)),
            Wrap::Clamp | Wrap::Black => at.clamp(IVec2::ZERO, size - 1),
        };
        scene[image].texel(inside.x as u32, inside.y as u32)
    };
    let position = to_uv.transform_point2(uv) * size.as_vec2();
    if interpolation == Interpolation::Nearest {
        return texel(position.floor());
    }
    let corners = [Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE].map(|step| (position - 0.5).floor() + step);
    corners.iter().map(|&at| texel(at) * (1.0 - (at + 0.5 - position).abs()).element_product()).sum()
}

#[test]
fn images_are_filtered_and_wrapped() {
    let scene = images(Affine2::from_scale_angle_translation(Vec2::new(2.0, -1.5), 0.4, Vec2::new(0.3, 0.1)));
    let (textures, mut random) = (Textures::new(&scene).unwrap(), Random::default());
    for (id, &texture) in (0..).zip(&scene.textures) {
        for uv in (0..200).map(|_| random.pair() * 3.0 - 1.5) {
            let (actual, expected) = (textures.evaluate(id, uv), by_definition(&scene, texture, uv));
            assert!(actual.abs_diff_eq(expected, 1e-5), "{texture:?} at {uv}: {actual}, not {expected}");
        }
    }
}

#[test]
fn slopes_are_derivatives() {
    let scene = images(Affine2::from_scale(Vec2::new(2.0, -1.0)));
    let textures = Textures::new(&scene).unwrap();
    for (id, texture) in (0..).zip(&scene.textures) {
        // These lie clear of the texels' centres and edges.
        for uv in [Vec2::new(0.11, -0.41), Vec2::new(0.69, 0.39), Vec2::new(-0.01, -1.02)] {
            let at = |offset: Vec2| luminance(textures.evaluate(id, uv + 1e-3 * offset));
            let expected = Vec2::new(at(Vec2::X) - at(-Vec2::X), at(Vec2::Y) - at(-Vec2::Y)) / 2e-3;
            let actual = textures.look_up(id, uv).slope;
            assert!(actual.abs_diff_eq(expected, 2e-3), "{texture:?} at {uv}: {actual}, not {expected}");
        }
    }
}

#[test]
fn any_coordinate_stays_inside_the_image() {
    let scene = images(Affine2::IDENTITY);
    let textures = Textures::new(&scene).unwrap();
    for id in 0..scene.textures.len() as u32 {
        for u in [0.0, 1.0, -1e-30, 3e9, -3e9, f32::MAX, f32::INFINITY, f32::NAN] {
            let color = textures.evaluate(id, Vec2::new(u, -u));
            assert!(color.abs_diff_eq(Vec3::splat(0.5), 0.5), "texture {id} at {u} is {color}");
        }
    }
}

#[test]
fn constants_and_checkerboards() {
    let mut scene = Scene::default();
    let constant = scene.add_texture(Texture::Constant(Vec3::Z));
    let to_uv = Affine2::from_scale(Vec2::splat(2.0));
    let board = scene.add_texture(Texture::Checkerboard { color0: Vec3::X, color1: Vec3::Y, to_uv });
    let textures = Textures::new(&scene).unwrap();
    for (u, v, color) in [(0.1, 0.1, Vec3::X), (0.3, 0.1, Vec3::Y), (0.3, 0.9, Vec3::X), (-0.1, 0.1, Vec3::Y)]
    {
        assert_eq!(textures.evaluate(board.0, Vec2::new(u, v)), color);
        assert_eq!(textures.evaluate(constant.0, Vec2::new(u, v)), Vec3::Z);
    }
}
