//! Materials, and their textures.

use std::borrow::Cow;

use glam::{Affine2, Mat2, Vec2, Vec3, Vec4, Vec4Swizzles};
use raywarp_files::Result;

use super::document::Item;
use super::json::{self, AlphaMode, Int, Map, TextureInfo};
use super::primitive::{RequiredAttributes, TangentSpace};
use super::{Reader, buffer};
use crate::{
    Channel, Encoding, Function, Geometry, ImageId, ImageSampler, Interpolation, Material, Medium, Mesh,
    MetallicRoughness, Shape, Solid, Texture, TextureId, Wrap,
};

const NEAREST: Int = Int(9728);
const CLAMP_TO_EDGE: Int = Int(33071);
const MIRRORED_REPEAT: Int = Int(33648);

/// What a glTF material gives to the primitives that have it.
#[derive(Clone)]
pub struct Appearance {
    /// A template for their shapes, which lacks only the geometry and the transform.
    pub shape: Shape,
    pub required: RequiredAttributes,
}

/// The channel and the transfer curve with which an image is read.
#[derive(Clone, Copy)]
struct Read(Channel, Encoding);

const COLOR: Read = Read(Channel::Rgb, Encoding::Srgb);
const VECTOR: Read = Read(Channel::Rgb, Encoding::Linear);
const RED: Read = Read(Channel::Red, Encoding::Linear);
const GREEN: Read = Read(Channel::Green, Encoding::Linear);
const BLUE: Read = Read(Channel::Blue, Encoding::Linear);
/// Alpha is linear under either encoding. Naming sRGB lets it share its decoded image with the colour channels.
const ALPHA: Read = Read(Channel::Alpha, Encoding::Srgb);

impl<'a> Reader<'a> {
    /// Reads material `index`, or else the default material, for a primitive of the mesh `by`.
    pub(super) fn appearance(
        &mut self,
        index: Option<Int>,
        vertex_colors: bool,
        by: Item<'a>,
    ) -> Result<Appearance> {
        if let Some(appearance) = self.appearances.get(&(index, vertex_colors)) {
            return Ok(appearance.clone());
        }
        let default = json::Material::default();
        let (json, part) = match index {
            Some(index) => by.follow("materials", &self.root.materials, index)?,
            None => (&default, by),
        };
        let mut builder = Builder { reader: self, json, part, required: RequiredAttributes::default() };
        let appearance = Appearance { shape: builder.shape(vertex_colors)?, required: builder.required };
        if !json.name.is_empty() {
            self.scene.origin.material_names.push((json.name.clone(), appearance.shape.material));
        }
        self.appearances.insert((index, vertex_colors), appearance.clone());
        Ok(appearance)
    }

    /// The image of a texture, unless it has to be left out.
    fn image(
        &mut self,
        texture: &json::Texture,
        encoding: Encoding,
        by: Item<'a>,
    ) -> Result<Option<ImageId>> {
        const FALLBACK: &str = "the texture is left out";
        let webp = texture.extensions.webp.as_ref().and_then(|webp| webp.source);
        let Some(source) = texture.source.or(webp) else {
            let kind = if texture.extensions.ktx2.is_some() {
                "in KTX2 (KHR_texture_basisu)"
            } else {
                "with no source"
            };
            self.scene.approximate(by.location().unsupported(format!("a texture {kind}")), FALLBACK);
            return Ok(None);
        };
        let (image, part) = by.follow("images", &self.root.images, source)?;
        if let Some(&known) = self.image_ids.get(&(source, encoding)) {
            return Ok(known);
        }
        let at = part.location();
        let id = match (image.buffer_view, &image.uri) {
            (Some(view), _) => {
                let bytes = Cow::Borrowed(&**part.follow("bufferViews", self.views, view)?.0);
                Some(self.images.embedded(part.to_string(), bytes, encoding, &at))
            }
            (None, Some(uri)) if let Some(bytes) = buffer::embedded(&uri.0, part) => {
                Some(self.images.embedded(part.to_string(), bytes?.into(), encoding, &at))
            }
            (None, Some(uri)) => buffer::find(&uri.0, &mut self.finder, &at)
                .map(|path| self.images.file(path, encoding, &at))
                .map_err(|cause| self.scene.approximate(cause, FALLBACK))
                .ok(),
            (None, None) => return Err(part.invalid("it has neither a URI nor a buffer view")),
        };
        self.image_ids.insert((source, encoding), id);
        Ok(id)
    }
}

/// One material under construction.
struct Builder<'a, 'b> {
    reader: &'b mut Reader<'a>,
    json: &'b json::Material,
    part: Item<'a>,
    required: RequiredAttributes,
}

impl Builder<'_, '_> {
    fn shape(&mut self, vertex_colors: bool) -> Result<Shape> {
        let json = self.json;
        let is_lit = json.extensions.unlit.is_none();
        let radiance = Vec3::from(json.emissive_factor) * json.extensions.emission.emissive_strength;
        let emits = is_lit && radiance != Vec3::ZERO;
        let mut emission = emits.then(|| self.scaled(radiance, &json.emissive_texture, COLOR)).transpose()?;
        // The first map that needs tangents sets their space, which the coat's map and anisotropy then share.
        let normals = if is_lit { self.normals(&json.normal_texture)? } else { None };

        let metallic = &json.pbr_metallic_roughness;
        let (factor, map) = match &json.extensions.specular_glossiness {
            Some(glossy) if is_lit => (Vec4::from(glossy.diffuse_factor), &glossy.diffuse_texture),
            _ => (Vec4::from(metallic.base_color_factor), &metallic.base_color_texture),
        };
        let base = |this: &mut Self, factor: Vec3, read: Read| -> Result<TextureId> {
            let value = this.scaled(factor.clamp(Vec3::ZERO, Vec3::ONE), map, read)?;
            let vertices = vertex_colors.then(|| this.add(Texture::VertexColor(read.0)));
            Ok(vertices.map_or(value, |vertices| this.add(Texture::Product(value, vertices))))
        };
        let color = base(self, factor.xyz(), COLOR)?;
        let surface = if is_lit {
            Material::MetallicRoughness(self.surface(color)?)
        } else {
            Material::Unlit { color }
        };
        let mut material = self.reader.scene.add_material(surface);
        if let Some((normals, scale)) = normals {
            material =
                self.reader.scene.add_material(Material::TangentNormalMap { normals, scale, material });
        }
        if json.alpha_mode != AlphaMode::Opaque {
            let mut opacity = base(self, factor.www(), ALPHA)?;
            if json.alpha_mode == AlphaMode::Mask {
                opacity = self.add(Texture::Map(opacity, Function::Step(json.alpha_cutoff)));
            }
            if self.reader.scene.constant(opacity) != Some(Vec3::ONE) {
                material = self.reader.scene.add_material(Material::Mask { opacity, material });
                emission = emission.map(|emission| self.add(Texture::Product(emission, opacity)));
            }
        }
        Ok(Shape {
            emission,
            emits_both_sides: emits && json.double_sided,
            solid: self.solid()?,
            ..Shape::new(Geometry::Sphere, glam::Affine3A::IDENTITY, material)
        })
    }

    fn is_solid(&self) -> bool {
        let extensions = &self.json.extensions;
        extensions.volume.thickness_factor > 0.0 && extensions.transmission.transmission_factor > 0.0
    }

    fn surface(&mut self, base_color: TextureId) -> Result<MetallicRoughness> {
        let (core, extensions) = (&self.json.pbr_metallic_roughness, &self.json.extensions);
        let json::MaterialExtensions { specular, transmission, clearcoat, sheen, .. } = extensions;
        for (amount, extension) in [
            (extensions.translucency.diffuse_transmission_factor, "diffuse_transmission"),
            (extensions.iridescence.iridescence_factor, "iridescence"),
            // Light that passes a thin sheet is not bent, and so not dispersed.
            (if self.is_solid() { extensions.dispersion.dispersion } else { 0.0 }, "dispersion"),
        ] {
            if amount != 0.0 {
                let cause = self.part.location().unsupported(format!("KHR_materials_{extension}"));
                self.reader.scene.approximate(cause, "the material is rendered without it");
            }
        }

        let mut surface = MetallicRoughness { base_color, ..MetallicRoughness::new(&mut self.reader.scene) };
        if let Some(glossy) = &extensions.specular_glossiness {
            let glossiness =
                self.scalar(glossy.glossiness_factor, &glossy.specular_glossiness_texture, ALPHA)?;
            surface.roughness = self.add(Texture::Map(glossiness, Function::INVERT));
            surface.metallic = self.reader.scene.add_scalar(0.0);
            surface.eta = MetallicRoughness::SPECULAR_GLOSSINESS_ETA;
            surface.specular_color =
                self.scaled(glossy.specular_factor.into(), &glossy.specular_glossiness_texture, COLOR)?;
        } else {
            surface.roughness =
                self.scalar(core.roughness_factor, &core.metallic_roughness_texture, GREEN)?;
            surface.metallic = self.scalar(core.metallic_factor, &core.metallic_roughness_texture, BLUE)?;
            surface.eta = match extensions.ior.ior {
                0.0 => MetallicRoughness::SPECULAR_GLOSSINESS_ETA,
                ior => ior,
            };
            surface.specular = self.scalar(specular.specular_factor, &specular.specular_texture, ALPHA)?;
            surface.specular_color =
                self.scaled(specular.specular_color_factor.into(), &specular.specular_color_texture, COLOR)?;
        }
        surface.transmission =
            self.scalar(transmission.transmission_factor, &transmission.transmission_texture, RED)?;
        surface.thin_walled = !self.is_solid();
        if clearcoat.clearcoat_factor > 0.0 {
            surface.clearcoat = self.scalar(clearcoat.clearcoat_factor, &clearcoat.clearcoat_texture, RED)?;
            surface.clearcoat_roughness = self.scalar(
                clearcoat.clearcoat_roughness_factor,
                &clearcoat.clearcoat_roughness_texture,
                GREEN,
            )?;
            surface.clearcoat_normals = self.normals(&clearcoat.clearcoat_normal_texture)?;
        }
        if extensions.anisotropy.anisotropy_strength > 0.0 {
            self.read_anisotropy(&mut surface)?;
        }
        surface.sheen_color =
            self.scaled(sheen.sheen_color_factor.into(), &sheen.sheen_color_texture, COLOR)?;
        surface.sheen_roughness =
            self.scalar(sheen.sheen_roughness_factor, &sheen.sheen_roughness_texture, ALPHA)?;
        Material::MetallicRoughness(surface)
            .check(&self.reader.scene)
            .map_err(|problem| self.part.invalid(problem))?;
        Ok(surface)
    }

    /// Reads `KHR_materials_anisotropy`. The map's red and green hold a direction, which is then rotated. Without a map
    /// the direction is the tangent.
    fn read_anisotropy(&mut self, surface: &mut MetallicRoughness) -> Result<()> {
        let json = &self.json.extensions.anisotropy;
        surface.anisotropy = self.scalar(json.anisotropy_strength, &json.anisotropy_texture, BLUE)?;
        let map = json.anisotropy_texture.as_ref().map(|info| self.directions(info)).transpose()?;
        let map = map.flatten().unwrap_or_else(|| self.add(Texture::Constant(Vec3::new(1.0, 0.5, 1.0))));
        if self.required.tangents.is_none() {
            self.required.tangents = Some(TangentSpace::new(self.uv_set(Int(0)), Mat2::IDENTITY));
        }
        let (sin, cos) = json.anisotropy_rotation.sin_cos();
        surface.anisotropy_direction = [Vec3::new(cos, -sin, 0.0), Vec3::new(sin, cos, 0.0)].map(|row| {
            let signed = self
                .add(Texture::Map(map, Function::Affine { scale: Vec3::splat(2.0), offset: Vec3::NEG_ONE }));
            self.add(Texture::Map(signed, Function::Dot(row)))
        });
        Ok(())
    }

    /// Reads `KHR_materials_volume`. The absorption coefficient is the one that leaves the attenuation colour after the
    /// attenuation distance.
    fn solid(&mut self) -> Result<Option<Solid>> {
        const DARKEST: f32 = 1e-6;
        let volume = &self.json.extensions.volume;
        let remaining = Vec3::from(volume.attenuation_color).clamp(Vec3::splat(DARKEST), Vec3::ONE);
        if !self.is_solid() || remaining == Vec3::ONE || volume.attenuation_distance == f32::INFINITY {
            return Ok(self.is_solid().then_some(Solid { medium: None }));
        }
        if volume.attenuation_distance <= 0.0 {
            return Err(self.part.invalid("its attenuationDistance must be positive"));
        }
        let absorption = remaining.map(|share| share.ln().abs()) / volume.attenuation_distance;
        let inside = self.reader.scene.add_medium(Medium::homogeneous(absorption, Vec3::ZERO));
        Ok(Some(Solid { medium: Some(inside) }))
    }

    fn add(&mut self, texture: Texture) -> TextureId {
        self.reader.scene.add_texture(texture)
    }

    fn normals(&mut self, map: &Map) -> Result<Option<(TextureId, f32)>> {
        let Some(info) = map else { return Ok(None) };
        Ok(self.directions(info)?.map(|normals| (normals, info.scale)))
    }

    /// Adds a map of directions in tangent space, and requires tangents for it.
    fn directions(&mut self, info: &TextureInfo) -> Result<Option<TextureId>> {
        let map = self.sampled(info, VECTOR)?;
        if let Some(sampler) = map.and_then(|map| self.reader.scene[map].sampler()) {
            self.required.tangents.get_or_insert(TangentSpace::new(sampler.uv_set, sampler.to_uv.matrix2));
        }
        Ok(map)
    }

    fn scalar(&mut self, factor: f32, map: &Map, read: Read) -> Result<TextureId> {
        self.scaled(Vec3::splat(factor.clamp(0.0, 1.0)), map, read)
    }

    /// Adds `factor` times the texture, or just `factor` if there is none. An image whose factor is 0 is not loaded.
    fn scaled(&mut self, factor: Vec3, map: &Map, read: Read) -> Result<TextureId> {
        if !(factor.is_finite() && factor.min_element() >= 0.0) {
            return Err(self.part.invalid(format!("the factor {factor} is negative or not finite")));
        }
        let sampled = match map {
            Some(info) if factor != Vec3::ZERO => self.sampled(info, read)?,
            _ => None,
        };
        Ok(match sampled {
            Some(sampled) if factor == Vec3::ONE => sampled,
            Some(sampled) => {
                self.add(Texture::Map(sampled, Function::Affine { scale: factor, offset: Vec3::ZERO }))
            }
            None => self.add(Texture::Constant(factor)),
        })
    }

    fn sampled(&mut self, info: &TextureInfo, Read(channel, encoding): Read) -> Result<Option<TextureId>> {
        let root = self.reader.root;
        let (texture, part) = self.part.follow("textures", &root.textures, info.index)?;
        let Some(image) = self.reader.image(texture, encoding, part)? else { return Ok(None) };
        if channel == Channel::Alpha {
            self.reader.images.keep_alpha(image);
        }
        let transform = &info.extensions.transform;
        // With v downwards, glTF's positive angle turns the other way.
        let to_uv = Affine2::from_scale_angle_translation(
            transform.scale.into(),
            -transform.rotation,
            Vec2::from(transform.offset),
        );
        let uv_set = self.uv_set(transform.tex_coord.unwrap_or(info.tex_coord));
        let mut sampler = ImageSampler { uv_set, to_uv, channel, ..ImageSampler::new(image) };
        if let Some(index) = texture.sampler {
            let (json, _) = part.follow("samplers", &root.samplers, index)?;
            sampler.wrap = [json.wrap_s, json.wrap_t].map(|mode| match mode {
                CLAMP_TO_EDGE => Wrap::Clamp,
                MIRRORED_REPEAT => Wrap::Mirror,
                _ => Wrap::Repeat,
            });
            if json.mag_filter == NEAREST {
                sampler.interpolation = Interpolation::Nearest;
            }
        }
        Ok(Some(self.add(Texture::Sampled(sampler))))
    }

    /// The mesh's number for the file's `TEXCOORD_{set}`. Meshes keep only the sets that their material reads.
    fn uv_set(&mut self, set: Int) -> u32 {
        let sets = &mut self.required.uv_sets;
        if !sets.contains(&set) && sets.len() <= Mesh::MAX_EXTRA_UVS {
            sets.push(set);
        }
        sets.iter().position(|&known| known == set).unwrap_or_else(|| {
            let feature = format!("a material with more than {} sets of texture coordinates", sets.len());
            self.reader.scene.approximate(self.part.location().unsupported(feature), "the first stands in");
            0
        }) as u32
    }
}
