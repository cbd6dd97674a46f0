//! The layers, windows and colour spaces of EXR files, and values that no light can have.

use std::io::Cursor;

use exr::meta::attribute::{Chromaticities, EnvironmentMap};
use exr::prelude::{
    AnyChannel, AnyChannels, Encoding, FlatSamples, ImageAttributes, IntegerBounds, Layer, LayerAttributes,
    Vec2, WritableImage, f16,
};
use raywarp_scene::glam::Vec3;
use raywarp_scene::{Environment, Error, Image, LoadOptions, Scene};

use crate::support::*;

type Exr = exr::prelude::Image<exr::prelude::Layers<AnyChannels<FlatSamples>>>;

/// The name of each channel of a part, and the value that it has everywhere.
type Part<'a> = (&'a str, &'a [(&'a str, f32)]);

/// A file of 2 by 2 pixels in half floats.
pub fn exr(parts: &[Part]) -> Exr {
    let part = |&(name, channels): &Part| {
        let channel = |&(name, value)| AnyChannel::new(name, FlatSamples::F16(vec![f16::from_f32(value); 4]));
        let attributes = if name.is_empty() { Default::default() } else { LayerAttributes::named(name) };
        let channels = AnyChannels::sort(channels.iter().map(channel).collect());
        Layer::new((2, 2), attributes, Encoding::SMALL_LOSSLESS, channels)
    };
    Exr::from_layers(ImageAttributes::with_size((2, 2)), Vec::from_iter(parts.iter().map(part)))
}

pub fn encode(file: &Exr) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    file.write().non_parallel().to_buffered(&mut bytes).unwrap();
    bytes.into_inner()
}

fn with_environment(bytes: Vec<u8>) -> Result<Scene, Error> {
    let folder = sphere("").with("sky", bytes);
    let environment = Environment::Map(folder.path("sky"));
    folder.open_with("scene.xml", &LoadOptions { environment, ..LoadOptions::default() })
}

fn sky(file: &Exr) -> Image {
    with_environment(encode(file)).unwrap().images.remove(0)
}

const RGB: &[(&str, f32)] = &[("R", 1.0), ("G", 2.0), ("B", 3.0)];

#[test]
fn the_picture_is_found_among_layers_and_parts() {
    let layer = |prefix: &str, scale: f32| {
        Vec::from_iter(RGB.iter().map(|(name, value)| (format!("{prefix}{name}"), value * scale)))
    };
    // Each part's name, and the prefixes of its layers. The picture's is marked with a star.
    let files: [&[(&str, &[&str])]; 8] = [
        &[("", &["ViewLayer.AO.", "*ViewLayer.Combined.", "ViewLayer.DiffCol."])],
        &[("", &["A.Combined.", "*Composite.Combined."])],
        &[("", &["*", "A.Combined.", "albedo."])],
        &[("", &["*anything."])],
        &[("View.AO", &["View.AO."]), ("View.Combined", &["*View.Combined."])],
        &[("diffuse", &[""]), ("rgba_left", &["*"]), ("rgba_right", &[""])],
        &[("shot", &["*"]), ("diffuse_color", &[""])],
        &[("", &["albedo.", "*beauty."])],
    ];
    for parts in files {
        let marked =
            |prefix: &&str| prefix.strip_prefix('*').map_or(layer(prefix, 0.25), |it| layer(it, 1.0));
        let channels =
            Vec::from_iter(parts.iter().map(|part| Vec::from_iter(part.1.iter().flat_map(marked))));
        let channels = Vec::from_iter(
            channels
                .iter()
                .map(|all| Vec::from_iter(all.iter().map(|(name, value)| (name.as_str(), *value)))),
        );
        let file = exr(&Vec::from_iter(parts.iter().zip(&channels).map(|(part, all)| (part.0, &all[..]))));
        assert_eq!(sky(&file).texel(1, 1), Vec3::new(1.0, 2.0, 3.0), "{parts:?}");
    }
    assert_eq!(sky(&exr(&[("depth", &[("Z", 9.0)]), ("shot", RGB)])).texel(0, 0).z, 3.0);
    let grey = [("Y", 0.5), ("A", 1.0), ("N.X", 0.0), ("N.Y", 1.0), ("N.Z", 0.0)];
    assert_eq!(sky(&exr(&[("", &grey)])).texel(0, 0), Vec3::splat(0.5));

    let rivals = ["a.R", "a.G", "a.B", "b.red", "b.green", "b.blue"].map(|name| (name, 1.0));
    let error = with_environment(encode(&exr(&[("", &rivals)]))).unwrap_err();
    assert!(error.message.starts_with("the image has layers such as \"a\" and \"b\""), "{error}");
}

#[test]
fn a_sky_fills_its_display_window_and_a_renderers_texture_its_data_window() {
    let mut file = exr(&[("", &[("Y", 0.0)])]);
    file.layer_data[0].channel_data.list[0].sample_data = FlatSamples::F32(vec![1.0, 2.0, 3.0, 4.0]);
    file.layer_data[0].attributes.layer_position = Vec2(-1, 6);
    file.attributes.display_window = IntegerBounds::new((0, 5), (3, 2));
    let greys = |image: Image| Vec::from_iter(image.to_rgb().into_iter().step_by(3));
    assert_eq!(greys(sky(&file)), [0.0, 0.0, 0.0, 2.0, 0.0, 0.0]);
    let texture = image_scene("a.exr", "").with("a.exr", encode(&file)).load().images.remove(0);
    assert_eq!(greys(texture), [1.0, 2.0, 3.0, 4.0]);

    file.layer_data[0].attributes.environment_map = Some(EnvironmentMap::LatitudeLongitude);
    assert_eq!(greys(sky(&file)), [1.0, 2.0, 3.0, 4.0]);
    file.layer_data[0].attributes.environment_map = Some(EnvironmentMap::Cube);
    assert!(with_environment(encode(&file)).unwrap_err().message.starts_with("a cube map is not supported"));
}

#[test]
fn other_primaries_become_those_of_srgb() {
    let white = [("X", 0.9505), ("Y", 1.0), ("Z", 1.089)];
    assert_near(sky(&exr(&[("", &white)])).texel(0, 0), Vec3::ONE, 2e-3);
    let mut file = exr(&[("", &[("R", 1.0), ("G", 0.0), ("B", 0.0)])]);
    let (red, green, blue) = (Vec2(0.708, 0.292), Vec2(0.17, 0.797), Vec2(0.131, 0.046));
    file.attributes.chromaticities = Some(Chromaticities { red, green, blue, white: Vec2(0.3127, 0.329) });
    // The red of Rec. 2020 is outside sRGB, and a light cannot be negative.
    assert_near(sky(&file).texel(0, 0), [1.6605, 0.0, 0.0], 1e-3);
    file.layer_data = exr(&[("", &["R", "G", "B"].map(|name| (name, f32::INFINITY)))]).layer_data;
    assert_near(sky(&file).texel(0, 0) / 65504.0, Vec3::ONE, 1e-3);
}

#[test]
fn an_overflowed_sun_is_the_largest_half_float() {
    let file = exr(&[("", &[("R", f32::INFINITY), ("G", f32::NAN), ("B", -2.0)])]);
    let scene = with_environment(encode(&file)).unwrap();
    assert_eq!(scene.images[0].texel(0, 0), Vec3::new(65504.0, 0.0, 0.0));
    assert!(scene.notices[0].ends_with("not finite (8), infinity is read as 65504 and the rest as 0"));

    let values = [f32::INFINITY, 1e6, f32::NEG_INFINITY].map(f32::to_le_bytes);
    let pfm = [b"PF 1 1 -1\n", values.as_flattened(), b"\n"].concat();
    assert_eq!(image_scene("a", "").with("a", pfm).load().images[0].texel(0, 0), Vec3::new(1e6, 1e6, 0.0));
}
