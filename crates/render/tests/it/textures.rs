//! Compares textures with a direct reading of their definition.

use std::f32::consts::{PI, TAU};

use glam::{Affine2, Affine3A, IVec2, Vec2, Vec3, Vec4};
use raywarp_render::kernels::Surface;
use raywarp_render::kernels::texture::{Textures, luminance};
use raywarp_scene::{
    Channel, Encoding, Function, Image, ImageSampler, Interpolation, Mapping, Pixels, Scene, Texture,
    TextureId, Wrap,
};

use crate::materials::SURFACE;
use raywarp_testing::chi_square::Random;

/// A scene with a texture of noise for each size, format, filter and wrap mode.
pub fn images(to_uv: Affine2) -> Scene {
    let (mut scene, mut random) = (Scene::default(), Random::default());
    for (width, height, channels) in [(5, 3, 3), (3, 7, 1), (1, 1, 3), (3, 2, 4), (1, 2, 1)] {
        let values = Vec::from_iter((0..width * height * channels).map(|_| random.number()));
        let bytes = Vec::from_iter(values.iter().map(|value| (value * 256.0) as u8));
        let [srgb, linear] =
            [Encoding::Srgb, Encoding::Linear].map(|encoding| Pixels::U8(bytes.clone(), encoding));
        for pixels in [srgb, linear, Pixels::F32(values)] {
            let image = scene.add_image(Image { width, height, channels, pixels });
            for interpolation in [Interpolation::Nearest, Interpolation::Bilinear] {
                for wrap in [Wrap::Repeat, Wrap::Mirror, Wrap::Clamp, Wrap::Black] {
                    scene.add_texture(Texture::Image { image, to_uv, interpolation, wrap });
                }
            }
            for (channel, wrap) in [
                (Channel::Green, [Wrap::Mirror, Wrap::Repeat]),
                (Channel::Blue, [Wrap::Black, Wrap::Mirror]),
                (Channel::Alpha, [Wrap::Repeat, Wrap::Clamp]),
            ] {
                scene.add_texture(Texture::Sampled(ImageSampler {
                    to_uv,
                    channel,
                    wrap,
                    ..ImageSampler::new(image)
                }));
            }
        }
    }
    scene
}

fn by_definition(scene: &Scene, texture: Texture, uv: Vec2) -> Vec3 {
    let ImageSampler { image, to_uv, interpolation, wrap, channel, .. } = texture.sampler().unwrap();
    let image = &scene[image];
    if channel == Channel::Alpha && image.channels < 4 {
        return Vec3::ONE;
    }
    let size = IVec2::new(image.width as i32, image.height as i32);
    let texel = |at: Vec2| {
        let [Some(x), Some(y)] = [0, 1].map(|axis| {
            let (at, size) = (at[axis] as i32, size[axis]);
            match wrap[axis] {
                Wrap::Repeat => Some(at.rem_euclid(size)),
                Wrap::Mirror => Some(at.rem_euclid(2 * size).min((-1 - at).rem_euclid(2 * size))),
                Wrap::Clamp => Some(at.clamp(0, size - 1)),
                Wrap::Black => (0..size).contains(&at).then_some(at),
            }
        }) else {
            return Vec3::ZERO;
        };
        let (color, alpha) = (image.texel(x as u32, y as u32), (y * size.x + x) as usize * 4 + 3);
        match (channel, &image.pixels) {
            (Channel::Rgb, _) => color,
            (Channel::Alpha, Pixels::U8(bytes, _)) => Vec3::splat(f32::from(bytes[alpha]) / 255.0),
            (Channel::Alpha, Pixels::F32(values)) => Vec3::splat(values[alpha]),
            _ => Vec3::splat(color[channel as usize - Channel::Red as usize]),
        }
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
        // The fade at a black edge is given no slope.
        if texture.sampler().unwrap().wrap.contains(&Wrap::Black) {
            continue;
        }
        // These points lie clear of the texels' centres and edges.
        for uv in [Vec2::new(0.11, -0.41), Vec2::new(0.69, 0.39), Vec2::new(-0.01, -1.02)] {
            let at = |offset: Vec2| luminance(textures.evaluate(id, uv + 1e-3 * offset));
            let expected = Vec2::new(at(Vec2::X) - at(-Vec2::X), at(Vec2::Y) - at(-Vec2::Y)) / 2e-3;
            let actual = textures.on_surface(id, &Surface { uv, ..SURFACE }).slope;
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

/// Adds a random texture of at most `parts` parts, whose leaves are from `leaves`.
fn expression(scene: &mut Scene, leaves: &[Texture], parts: u32, random: &mut Random) -> TextureId {
    let mut pick = |count: usize| (random.number() * count as f32) as usize;
    let functions = [
        Function::INVERT,
        Function::Affine { scale: Vec3::splat(0.5), offset: Vec3::splat(0.25) },
        Function::Clamp { min: 0.2, max: 0.7 },
        Function::Square,
        Function::SquareRoot,
        Function::Power(2.2),
        Function::Step(0.43),
        Function::Dot(Vec3::new(0.5, 0.3, 0.1)),
    ];
    let (leaf, function, kind) = (leaves[pick(leaves.len())], functions[pick(functions.len())], pick(3));
    let mut part = |share: u32| expression(scene, leaves, (parts - 1) / share, random);
    let texture = match kind {
        0 if parts > 3 => Texture::Mix { weight: part(3), first: part(3), second: part(3) },
        1 if parts > 2 => Texture::Product(part(2), part(2)),
        _ if parts > 1 => Texture::Map(part(1), function),
        _ => leaf,
    };
    scene.add_texture(texture)
}

/// A scene of random expressions, whose leaves are images of `channels`, constants and vertex colours.
pub fn expressions(channels: u32) -> Scene {
    let (mut scene, mut random) = (Scene::default(), Random::default());
    let pixels = Pixels::F32((0..4 * channels).map(|_| 0.1 + 0.8 * random.number()).collect());
    let sampler = ImageSampler::new(scene.add_image(Image { width: 2, height: 2, channels, pixels }));
    let to_uv = Affine2::from_scale(Vec2::new(0.7, -1.3));
    let tint = if channels == 1 { Vec3::ONE } else { Vec3::new(0.9, 0.5, 0.3) };
    let leaves = [
        Texture::Sampled(sampler),
        Texture::Sampled(ImageSampler { to_uv, ..sampler }),
        Texture::Constant(0.8 * tint),
        Texture::Checkerboard { color0: 0.3 * tint, color1: 0.9 * tint, to_uv },
        Texture::VertexColor(Channel::Green),
    ];
    for parts in [2, 3, 5, 9, 20, Scene::MAX_TEXTURE_PARTS - 1].repeat(8) {
        let whole = expression(&mut scene, &leaves, parts, &mut random);
        scene.add_texture(Texture::Map(whole, Function::Extinction));
    }
    scene.validate().unwrap();
    scene
}

#[test]
fn computed_textures_follow_their_definition() {
    let (scene, uv) = (expressions(3), Vec2::new(0.4, 0.6));
    let textures = Textures::new(&scene).unwrap();
    let leaf = |texture: &Texture| match *texture {
        Texture::Checkerboard { color0, .. } => Some(color0),
        Texture::VertexColor(_) => Some(Vec3::ONE),
        _ => Some(by_definition(&scene, *texture, uv)),
    };
    for (id, texture) in (0..).zip(&scene.textures) {
        let (actual, expected) = (textures.evaluate(id, uv), scene.compute(TextureId(id), &leaf).unwrap());
        let tolerance = 1e-3 * expected.max_element().max(1.0);
        assert!(actual.abs_diff_eq(expected, tolerance), "{id} is {texture:?}: {actual}, not {expected}");
    }
}

#[test]
fn computed_scalars_have_slopes() {
    let (scene, uv) = (expressions(1), Vec2::new(0.4, 0.6));
    let textures = Textures::new(&scene).unwrap();
    for (id, texture) in (0..).zip(&scene.textures) {
        let at = |offset: Vec2| textures.evaluate(id, uv + 1e-3 * offset).x;
        let expected = Vec2::new(at(Vec2::X) - at(-Vec2::X), at(Vec2::Y) - at(-Vec2::Y)) / 2e-3;
        let actual = textures.on_surface(id, &Surface { uv, ..SURFACE }).slope;
        let tolerance = 1e-2 * expected.length().max(1.0);
        assert!(actual.abs_diff_eq(expected, tolerance), "{id} is {texture:?}: {actual}, not {expected}");
    }
}

#[test]
fn textures_read_what_the_surface_has() {
    let mut scene = expressions(1);
    let (image, mut surface) = (scene.textures.iter().find_map(Texture::sampler).unwrap(), SURFACE);
    surface.position = Vec3::new(0.3, -0.9, 0.6);
    surface.vertex.color = Vec4::new(0.1, 0.2, 0.3, 0.4);
    surface.vertex.extra_uvs[1] = Vec2::new(0.3, 0.7);
    let at = |scene: &Scene, uv| by_definition(scene, Texture::Sampled(image), uv);
    let mut cases = vec![
        (Texture::VertexColor(Channel::Rgb), surface.vertex.color.truncate()),
        (Texture::VertexColor(Channel::Blue), Vec3::splat(0.3)),
        (Texture::VertexColor(Channel::Alpha), Vec3::splat(0.4)),
        (Texture::Sampled(ImageSampler { uv_set: 2, ..image }), at(&scene, surface.vertex.extra_uvs[1])),
    ];
    let to_local = Affine3A::from_rotation_x(0.4) * Affine3A::from_translation(Vec3::new(0.1, 0.2, -0.1));
    let (point, plain) =
        (to_local.transform_point3(surface.position), scene.add_texture(Texture::Sampled(image)));
    let (texture, turns) = (scene.add_texture(Texture::Product(plain, plain)), point.y.atan2(point.x) / TAU);
    for (mapping, uv) in [
        (Mapping::Planar, point.truncate()),
        (Mapping::Cylindrical, Vec2::new(turns + 0.5, point.z)),
        (Mapping::Spherical, Vec2::new(point.angle_between(Vec3::Z) / PI, turns.rem_euclid(1.0))),
    ] {
        cases.push((Texture::Projected { texture, to_local, mapping }, at(&scene, uv).powf(2.0)));
    }
    let ids = Vec::from_iter(cases.iter().map(|case| scene.add_texture(case.0).0));
    let textures = Textures::new(&scene).unwrap();
    for (id, (texture, expected)) in ids.into_iter().zip(cases) {
        let actual = textures.on_surface(id, &surface);
        assert!(actual.color.abs_diff_eq(expected, 1e-4), "{texture:?} is {actual:?}, not {expected}");
        if let Texture::Projected { .. } = texture {
            let moved = |by: Vec3| {
                textures.on_surface(id, &Surface { position: surface.position + by, ..surface }).color.x
            };
            let slope = [surface.dp_du, surface.dp_dv]
                .map(|along| (moved(1e-3 * along) - moved(-1e-3 * along)) / 2e-3);
            assert!(
                actual.slope.abs_diff_eq(slope.into(), 2e-3),
                "{texture:?} is {actual:?}, with a slope of {slope:?}"
            );
        }
    }
}
