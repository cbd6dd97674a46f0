//! How the first release identified a scene, so that its checkpoints and shards still resume and merge.
//!
//! Its model fingerprint is a hash of a text that describes the scene, such as `Diffuse { reflectance: TextureId(0) }`.
//! The string literals here are that stored format, and must never change. The identifiers beside them follow the scene
//! model. What the model has gained since needs no entry here: a scene that uses it has no such fingerprint.

// Every match ends in an arm for the variants that the first release lacked, even while there are none.
#![allow(unreachable_patterns)]

use std::fmt::{Error, Result, Write};

use glam::{Affine2, Affine3A, Mat2, Mat3, Mat3A, UVec2, Vec2, Vec3, Vec3A};
use raywarp_job::Digest;
use raywarp_scene::*;

use super::identity::{hash_each, roulette_name};

/// The names and values of the settings that the first release took from a scene, where it now gives others.
pub fn settings(origin: &Origin) -> impl Iterator<Item = (&'static str, &'static str)> {
    let defaults = [("greatest depth", "-1"), ("roulette", "auto")];
    defaults.into_iter().filter(|_| origin.first_release.ignored_integrator)
}

/// The first release's model fingerprint, if it could describe `scene`. `arrays` are the hashes of the scene's meshes,
/// images and grids.
pub fn model_fingerprint(scene: &Scene, arrays: &[Vec<u8>]) -> Option<Digest> {
    let Scene { camera, film, materials, textures, lights, media, shapes, instances, .. } = scene;
    let has_moved = scene.camera_medium_at.is_some_and(|point| point != camera.to_world.translation.into());
    if has_moved || shapes.iter().any(|shape| shape.solid.is_some()) {
        return None;
    }
    let mut digest = Digest::default();
    let view: [&dyn Text; 4] =
        [camera, film, &(scene.settings, &scene.origin.first_release), &scene.camera_medium];
    for group in [view, [materials, textures, lights, media]] {
        let mut text = String::new();
        tuple(&mut text, "", &group).ok()?;
        digest.add(text);
    }
    let lists = [hash_each(shapes, add_text), hash_each(instances, add_text)];
    lists.iter().chain(arrays).for_each(|hashes| digest.add(hashes));
    Some(digest)
}

/// Adds the text of `item`. If it has none, the text is cut short, and so matches no stored file.
fn add_text(digest: &mut Digest, item: &impl Text) {
    let mut text = String::new();
    let _ = item.write(&mut text);
    digest.add(text);
}

/// A value as the first release wrote it.
trait Text {
    /// Appends the value's text. It fails for a value that the first release did not have.
    fn write(&self, out: &mut String) -> Result;
}

/// Writes `values` with commas between them. Each follows its label, if `labels` has one for it.
fn join<'a>(out: &mut String, labels: &str, values: impl IntoIterator<Item = &'a dyn Text>) -> Result {
    let mut labels = labels.split_whitespace();
    for (index, value) in values.into_iter().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        out.extend(labels.next().into_iter().flat_map(|label| [label, ": "]));
        value.write(out)?;
    }
    Ok(())
}

/// Writes `name(a, b)`.
fn tuple(out: &mut String, name: &str, values: &[&dyn Text]) -> Result {
    out.extend([name, "("]);
    join(out, "", values.iter().copied()).and(out.write_str(")"))
}

/// Writes `name { first: a, second: b }`. Spaces separate the `labels`.
fn record(out: &mut String, name: &str, labels: &str, values: &[&dyn Text]) -> Result {
    out.extend([name, " { "]);
    join(out, labels, values.iter().copied()).and(out.write_str(" }"))
}

/// Implements [`Text`] for each type, as the expression after it.
macro_rules! text {
    ($($type:ty: |$it:ident, $out:ident| $body:expr;)*) => {$(
        impl Text for $type {
            fn write(&self, $out: &mut String) -> Result {
                let $it = self;
                $body
            }
        }
    )*};
}

/// Implements [`Text`] for structs, from the stored name of each struct and of each of its fields.
macro_rules! records {
    ($($type:ident $name:literal: $($field:ident $label:literal),*;)*) => {
        text!($($type: |it, out| record(out, $name, concat!($($label, " "),*), &[$(&it.$field),*]);)*);
    };
}

/// Implements [`Text`] for enums without fields, from the stored name of each variant.
macro_rules! words {
    ($($type:ident: $($variant:ident $name:literal),*;)*) => {
        text!($($type: |it, out| match it { $($type::$variant => out.write_str($name),)* _ => Err(Error) };)*);
    };
}

text! {
    // The `Debug` form of a float is the shortest text that reads back exactly.
    f32: |it, out| write!(out, "{it:?}");
    u32: |it, out| write!(out, "{it}");
    bool: |it, out| write!(out, "{it}");
    &str: |it, out| out.write_str(it);
    UVec2: |it, out| tuple(out, "UVec2", &[&it.x, &it.y]);
    Vec2: |it, out| tuple(out, "Vec2", &[&it.x, &it.y]);
    Vec3: |it, out| tuple(out, "Vec3", &[&it.x, &it.y, &it.z]);
    Vec3A: |it, out| tuple(out, "Vec3A", &[&it.x, &it.y, &it.z]);
    GridId: |it, out| tuple(out, "GridId", &[&it.0]);
    GroupId: |it, out| tuple(out, "GroupId", &[&it.0]);
    ImageId: |it, out| tuple(out, "ImageId", &[&it.0]);
    MaterialId: |it, out| tuple(out, "MaterialId", &[&it.0]);
    MediumId: |it, out| tuple(out, "MediumId", &[&it.0]);
    MeshId: |it, out| tuple(out, "MeshId", &[&it.0]);
    TextureId: |it, out| tuple(out, "TextureId", &[&it.0]);
    (TextureId, f32): |it, out| tuple(out, "", &[&it.0, &it.1]);
}

impl<T: Text> Text for Option<T> {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Some(value) => tuple(out, "Some", &[value]),
            None => out.write_str("None"),
        }
    }
}

impl<T: Text> Text for Vec<T> {
    fn write(&self, out: &mut String) -> Result {
        out.push('[');
        join(out, "", self.iter().map(|value| value as &dyn Text)).and(out.write_str("]"))
    }
}

impl<T: Text + Copy> Text for [T; 2] {
    fn write(&self, out: &mut String) -> Result {
        self.to_vec().write(out)
    }
}

words! {
    Channel: Rgb "Rgb", Red "Red", Green "Green", Blue "Blue", Alpha "Alpha";
    Distribution: Beckmann "Beckmann", Ggx "Ggx", CorrelatedGgx "CorrelatedGgx";
    Falloff: Linear "Linear", Smooth "Smooth", Quadratic "Quadratic";
    FovAxis: X "X", Y "Y", Diagonal "Diagonal", Smaller "Smaller", Larger "Larger";
    Interpolation: Nearest "Nearest", Bilinear "Bilinear";
    Mapping: Planar "Planar", Cylindrical "Cylindrical", Spherical "Spherical";
    Wrap: Repeat "Repeat", Mirror "Mirror", Clamp "Clamp", Black "Black";
}

records! {
    Mat2 "Mat2": x_axis "x_axis", y_axis "y_axis";
    Mat3 "Mat3": x_axis "x_axis", y_axis "y_axis", z_axis "z_axis";
    Mat3A "Mat3A": x_axis "x_axis", y_axis "y_axis", z_axis "z_axis";
    Affine2 "Affine2": matrix2 "matrix2", translation "translation";
    Affine3A "Affine3A": matrix3 "matrix3", translation "translation";
    Camera "Camera": to_world "to_world", projection "projection", near_clip "near_clip", far_clip "far_clip",
        principal_point_offset "principal_point_offset";
    Film "Film": resolution "resolution", crop "crop", filter "filter";
    Crop "Crop": offset "offset", size "size";
    Shape "Shape": geometry "geometry", to_world "to_world", material "material", emission "emission",
        emits_both_sides "emits_both_sides", hides_emission "hides_emission", hides_back "hides_back",
        boundary "boundary", flip_normals "flip_normals", group "group";
    Boundary "Boundary": inside "inside", outside "outside";
    Instance "Instance": group "group", to_world "to_world";
    Medium "Medium": extinction "extinction", albedo "albedo", emission "emission", anisotropy "anisotropy";
    Field "Field": color "color", volume "volume";
    Volume "Volume": grid "grid", to_world "to_world", interpolation "interpolation";
    ImageSampler "ImageSampler": image "image", uv_set "uv_set", to_uv "to_uv", interpolation "interpolation",
        wrap "wrap", channel "channel";
    Roughness "Roughness": distribution "distribution", alpha_u "alpha_u", alpha_v "alpha_v";
    Coat "Coat": eta "eta", roughness "roughness", thickness "thickness", albedo "albedo", g "g",
        max_depth "max_depth";
    Principled "Principled": base_color "base_color", roughness "roughness", anisotropic "anisotropic",
        metallic "metallic", spec_trans "spec_trans", eta "eta", spec_tint "spec_tint", sheen "sheen",
        sheen_tint "sheen_tint", flatness "flatness", clearcoat "clearcoat", clearcoat_gloss "clearcoat_gloss";
    PrincipledThin "PrincipledThin": base_color "base_color", roughness "roughness", anisotropic "anisotropic",
        spec_trans "spec_trans", diff_trans "diff_trans", eta "eta", spec_tint "spec_tint", sheen "sheen",
        sheen_tint "sheen_tint", flatness "flatness";
    MetallicRoughness "MetallicRoughness": base_color "base_color", metallic "metallic", roughness "roughness",
        anisotropy "anisotropy", anisotropy_direction "anisotropy_direction", eta "eta", specular "specular",
        specular_color "specular_color", transmission "transmission", thin_walled "thin_walled",
        clearcoat "clearcoat", clearcoat_roughness "clearcoat_roughness", clearcoat_normals "clearcoat_normals",
        sheen_color "sheen_color", sheen_roughness "sheen_roughness";
}

impl Text for (Settings, &FirstRelease) {
    fn write(&self, out: &mut String) -> Result {
        let (settings, FirstRelease { ray_offset, .. }) = self;
        let Settings { max_depth, rr_depth, seed, hide_emitters, holes_are_bounces, share_samples, .. } =
            settings;
        let (initial, rest) = roulette_name(settings).split_at(1);
        let roulette = initial.to_uppercase() + rest;
        let labels = "spp max_depth roulette rr_depth seed hide_emitters ray_offset holes_are_bounces share_samples exposure";
        record(
            out,
            "Settings",
            labels,
            &[
                &"0",
                max_depth,
                &roulette.as_str(),
                rr_depth,
                seed,
                hide_emitters,
                ray_offset,
                holes_are_bounces,
                share_samples,
                &"0.0",
            ],
        )
    }
}

impl Text for Projection {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Perspective { fov, axis, aperture_radius, focus_distance } => record(
                out,
                "Perspective",
                "fov axis aperture_radius focus_distance",
                &[fov, axis, aperture_radius, focus_distance],
            ),
            Self::Orthographic { half_extent, axis } => {
                record(out, "Orthographic", "half_extent axis", &[half_extent, axis])
            }
            _ => Err(Error),
        }
    }
}

impl Text for Filter {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Box => out.write_str("Box"),
            Self::Tent { radius } => record(out, "Tent", "radius", &[radius]),
            Self::Gaussian { stddev, radius } => record(out, "Gaussian", "stddev radius", &[stddev, radius]),
            _ => Err(Error),
        }
    }
}

impl Text for Geometry {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Mesh(mesh) => tuple(out, "Mesh", &[mesh]),
            Self::Sphere => out.write_str("Sphere"),
            Self::Disk => out.write_str("Disk"),
            Self::Cylinder => out.write_str("Cylinder"),
            _ => Err(Error),
        }
    }
}

impl Text for Material {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Diffuse { reflectance } => record(out, "Diffuse", "reflectance", &[reflectance]),
            Self::Conductor { eta, k, specular_reflectance, roughness } => record(
                out,
                "Conductor",
                "eta k specular_reflectance roughness",
                &[eta, k, specular_reflectance, roughness],
            ),
            Self::Dielectric { eta, specular_reflectance, specular_transmittance, roughness } => record(
                out,
                "Dielectric",
                "eta specular_reflectance specular_transmittance roughness",
                &[eta, specular_reflectance, specular_transmittance, roughness],
            ),
            Self::ThinDielectric { eta, specular_reflectance, specular_transmittance } => record(
                out,
                "ThinDielectric",
                "eta specular_reflectance specular_transmittance",
                &[eta, specular_reflectance, specular_transmittance],
            ),
            Self::Plastic { eta, diffuse_reflectance, specular_reflectance, nonlinear, roughness } => record(
                out,
                "Plastic",
                "eta diffuse_reflectance specular_reflectance nonlinear roughness",
                &[eta, diffuse_reflectance, specular_reflectance, nonlinear, roughness],
            ),
            Self::Principled(parameters) => tuple(out, "Principled", &[parameters]),
            Self::PrincipledThin(parameters) => tuple(out, "PrincipledThin", &[parameters]),
            Self::MetallicRoughness(parameters) => tuple(out, "MetallicRoughness", &[parameters]),
            Self::CoatedDiffuse { reflectance, coat } => {
                record(out, "CoatedDiffuse", "reflectance coat", &[reflectance, coat])
            }
            Self::CoatedConductor { eta, k, roughness, coat } => {
                record(out, "CoatedConductor", "eta k roughness coat", &[eta, k, roughness, coat])
            }
            Self::DiffuseTransmission { reflectance, transmittance } => {
                record(out, "DiffuseTransmission", "reflectance transmittance", &[reflectance, transmittance])
            }
            Self::Unlit { color } => record(out, "Unlit", "color", &[color]),
            Self::TwoSided { front, back } => record(out, "TwoSided", "front back", &[front, back]),
            Self::Mask { opacity, material } => record(out, "Mask", "opacity material", &[opacity, material]),
            Self::Blend { weight, first, second } => {
                record(out, "Blend", "weight first second", &[weight, first, second])
            }
            Self::BumpMap { height, scale, material } => {
                record(out, "BumpMap", "height scale material", &[height, scale, material])
            }
            Self::NormalMap { normals, material } => {
                record(out, "NormalMap", "normals material", &[normals, material])
            }
            Self::TangentNormalMap { normals, scale, material } => {
                record(out, "TangentNormalMap", "normals scale material", &[normals, scale, material])
            }
            Self::Null => out.write_str("Null"),
            _ => Err(Error),
        }
    }
}

impl Text for Texture {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Constant(color) => tuple(out, "Constant", &[color]),
            Self::Image { image, to_uv, interpolation, wrap } => {
                record(out, "Image", "image to_uv interpolation wrap", &[image, to_uv, interpolation, wrap])
            }
            Self::Checkerboard { color0, color1, to_uv } => {
                record(out, "Checkerboard", "color0 color1 to_uv", &[color0, color1, to_uv])
            }
            Self::Sampled(sampler) => tuple(out, "Sampled", &[sampler]),
            Self::VertexColor(channel) => tuple(out, "VertexColor", &[channel]),
            Self::Product(first, second) => tuple(out, "Product", &[first, second]),
            Self::Mix { weight, first, second } => {
                record(out, "Mix", "weight first second", &[weight, first, second])
            }
            Self::Map(input, function) => tuple(out, "Map", &[input, function]),
            Self::Volume(volume) => tuple(out, "Volume", &[volume]),
            Self::Projected { texture, to_local, mapping } => {
                record(out, "Projected", "texture to_local mapping", &[texture, to_local, mapping])
            }
            _ => Err(Error),
        }
    }
}

impl Text for Function {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Affine { scale, offset } => record(out, "Affine", "scale offset", &[scale, offset]),
            Self::Clamp { min, max } => record(out, "Clamp", "min max", &[min, max]),
            Self::Square => out.write_str("Square"),
            Self::SquareRoot => out.write_str("SquareRoot"),
            Self::Power(exponent) => tuple(out, "Power", &[exponent]),
            Self::Step(threshold) => tuple(out, "Step", &[threshold]),
            Self::Dot(weights) => tuple(out, "Dot", &[weights]),
            Self::Extinction => out.write_str("Extinction"),
            _ => Err(Error),
        }
    }
}

impl Text for Light {
    fn write(&self, out: &mut String) -> Result {
        match self {
            Self::Point { position, intensity } => {
                record(out, "Point", "position intensity", &[position, intensity])
            }
            Self::Spot { to_world, intensity, beam_angle, cutoff_angle, falloff, texture } => record(
                out,
                "Spot",
                "to_world intensity beam_angle cutoff_angle falloff texture",
                &[to_world, intensity, beam_angle, cutoff_angle, falloff, texture],
            ),
            Self::Distant { direction, irradiance } => {
                record(out, "Distant", "direction irradiance", &[direction, irradiance])
            }
            Self::Constant { radiance } => record(out, "Constant", "radiance", &[radiance]),
            Self::EnvironmentMap { image, scale, to_world } => {
                record(out, "EnvironmentMap", "image scale to_world", &[image, scale, to_world])
            }
            Self::EqualAreaMap { image, scale, to_world } => {
                record(out, "EqualAreaMap", "image scale to_world", &[image, scale, to_world])
            }
            _ => Err(Error),
        }
    }
}
