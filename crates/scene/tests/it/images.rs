//! Tests of the images that scenes use as textures.

use std::io::Cursor;

use image::{DynamicImage, ImageBuffer, ImageFormat, Luma, Rgba};
use raywarp_scene::glam::{Affine2, Vec2};
use raywarp_scene::{Encoding, Image, ImageId, Interpolation, Light, Pixels, Texture, Wrap};

use crate::support::*;

/// An image of 2 by 2 pixels.
pub const RGB: [f32; 12] = [0.0, 0.5, 1.0, 0.001, 0.2, 0.9, 1e6, -1.0, 0.75, 0.25, 0.125, 0.04];

pub fn encoded(image: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn texture(name: &str, content: &[u8], properties: &str) -> Image {
    image_scene(name, properties).with(name, content).load().images.remove(0)
}

#[test]
fn eight_bit_textures_stay_bytes_and_lose_their_alpha() {
    let image = ImageBuffer::from_fn(1, 2, |_, y| Rgba([10, 20, 30 + y as u8, 0]));
    // The content decides the format, except for TGA.
    for (name, format) in [
        ("a.jpg", ImageFormat::Png),
        ("a.TGA", ImageFormat::Tga),
        ("a.bmp", ImageFormat::Bmp),
        ("a.qoi", ImageFormat::Qoi),
        ("a.tif", ImageFormat::Tiff),
    ] {
        let pixels = Pixels::U8(vec![10, 20, 30, 10, 20, 31], Encoding::Srgb);
        assert_eq!(
            texture(name, &encoded(image.clone(), format), ""),
            Image { width: 1, height: 2, channels: 3, pixels }
        );
    }
}

#[test]
fn a_gif_gives_the_colours_of_its_palette() {
    let gif = encoded(ImageBuffer::from_pixel(1, 1, Rgba([10u8, 20, 30, 255])), ImageFormat::Gif);
    assert_eq!(texture("a.gif", &gif, "").pixels, Pixels::U8(vec![10, 20, 30], Encoding::Srgb));
}

#[test]
fn deeper_textures_become_linear_floats() {
    let png = encoded(ImageBuffer::from_pixel(1, 1, Luma([32768u16])), ImageFormat::Png);
    assert_near(texture("a.png", &png, "").texel(0, 0), [0.21405; 3], 1e-4);
    assert_near(texture("a.png", &png, "<boolean name='raw' value='true'/>").texel(0, 0), [0.5; 3], 1e-4);
    let hdr = b"#?RGBE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n\x80\x40\x20\x82";
    assert_near(texture("a.hdr", hdr, "").texel(0, 0), [2.0, 1.0, 0.5], 1e-6);
    let big_endian_pfm = [&b"Pf\r\n1 1\r\n2.0\r\n"[..], &1.5f32.to_be_bytes()].concat();
    assert_eq!(texture("a.pfm", &big_endian_pfm, "").pixels, Pixels::F32(vec![3.0]));
}

#[test]
fn a_bitmap_keeps_its_settings_and_shares_its_image() {
    let body = "<emitter type='envmap'><string name='filename' value='a.exr'/><float name='scale' value='2'/></emitter>
        <shape type='disk'><bsdf type='diffuse'><texture name='reflectance' type='bitmap'>
        <string name='filename' value='a.exr'/><string name='filterType' value='nearest'/>
        <string name='wrapMode' value='mirror'/><float name='uscale' value='2'/><float name='uoffset' value='0.25'/>
        </texture></bsdf></shape>";
    let folder = versioned("0.6.0", body);
    raywarp_image::write(folder.path("a.exr"), 4, 1, &RGB).unwrap();
    let scene = folder.load();
    let to_uv = Affine2::from_scale_angle_translation(Vec2::new(2.0, 1.0), 0.0, Vec2::new(0.25, 0.0));
    let (interpolation, wrap) = (Interpolation::Nearest, Wrap::Mirror);
    assert_eq!(scene.textures, [Texture::Image { image: ImageId(0), to_uv, interpolation, wrap }]);
    assert!(matches!(scene.lights[..], [Light::EnvironmentMap { image: ImageId(0), scale: 2.0, .. }]));
    assert_eq!(scene.images.len(), 1);
}

#[test]
fn damaged_textures_are_refused() {
    let jpeg = encoded(ImageBuffer::from_fn(64, 64, |x, y| Luma([(x * y) as u8])), ImageFormat::Jpeg);
    assert_eq!(texture("a", &jpeg, "").channels, 1);
    let nan = [&b"Pf 2 1 -1\n\0\0\0\0"[..], &f32::NAN.to_le_bytes()].concat();
    for (content, expected) in [
        (&jpeg[..jpeg.len() - 100], "cannot decode the image: the file is cut short"),
        (&nan[..nan.len() - 1], "cannot decode the image: its size does not fit 2x1 pixels"),
        (
            b"DDS ",
            "an image that is not a plain EXR, PNG, JPEG, WebP, HDR, PFM, TIFF, TGA, BMP, PPM, QOI or GIF is not supported",
        ),
    ] {
        assert_eq!(
            image_scene("a", "").with("a", content).error(),
            format!("a: {expected} (named at scene.xml:2)")
        );
    }
}
