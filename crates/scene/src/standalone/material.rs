//! Converts an MTL material to a physically based one. The format is older than such materials, and exporters use it in
//! their own ways, so docs/models.md lists the rules.

use std::collections::BTreeMap;
use std::f32::consts::TAU;

use glam::{Affine2, Vec2, Vec3};

use super::mtl::{Description, Slot};
use crate::mesh::add_tangents;
use crate::mesh::obj::NO_COLOR;
use crate::{
    Channel, Function, Image, ImageId, ImageSampler, Interpolation, Material, MaterialId, Mesh, MeshId,
    MetallicRoughness, Scene, Texture, TextureId, Wrap,
};

/// The images of a material that were found.
pub type Maps = BTreeMap<Slot, ImageId>;

/// The colour of faces that have none.
const DEFAULT_COLOR: Vec3 = Vec3::splat(0.6);
/// A mesh's v runs upwards, and an image's downwards.
const FLIP_V: Affine2 = Affine2::from_cols(Vec2::X, Vec2::NEG_Y, Vec2::Y);
/// The height of a bump map's white over its black, in texels. The format gives it no unit.
const BUMP_TEXELS: f32 = 2.0;

/// Adds the material and the emission of a mesh to the scene.
pub fn build(
    scene: &mut Scene,
    mesh: MeshId,
    description: Option<&Description>,
    maps: &Maps,
) -> (MaterialId, Option<TextureId>) {
    let diffuse = description.and_then(|it| it.values.get(&Slot::Diffuse));
    fill_vertex_colors(
        &mut scene[mesh],
        diffuse.map_or(DEFAULT_COLOR, |color| color.clamp(Vec3::ZERO, Vec3::ONE)),
    );
    let mut plain = Description::default();
    if scene[mesh].colors.is_none() {
        // A faint gloss shows the shape.
        plain.values = [Slot::Specular, Slot::Roughness].map(|slot| (slot, Vec3::splat(0.5))).into();
    }
    let mut builder = Builder { scene, mesh, description: description.unwrap_or(&plain), maps };
    let surface = builder.surface();
    let mut material = builder.scene.add_material(surface);
    material = builder.normals(material).map_or(material, |tilted| builder.scene.add_material(tilted));
    material = builder.bumps(material).map_or(material, |bumpy| builder.scene.add_material(bumpy));
    if let Some(opacity) = builder.opacity() {
        material = builder.scene.add_material(Material::Mask { opacity, material });
    }
    (material, builder.emission())
}

/// Gives `color` to the vertices that have none. If no vertex has one, the mesh loses its vertex colours instead.
fn fill_vertex_colors(mesh: &mut Mesh, color: Vec3) {
    mesh.colors.take_if(|colors| colors.iter().all(|&it| it == NO_COLOR));
    mesh.colors.iter_mut().flatten().filter(|it| **it == NO_COLOR).for_each(|it| *it = color.extend(1.0));
}

struct Builder<'a> {
    scene: &'a mut Scene,
    mesh: MeshId,
    description: &'a Description,
    maps: &'a Maps,
}

impl Builder<'_> {
    fn value(&self, slot: Slot) -> Option<Vec3> {
        self.description.values.get(&slot).map(|value| value.max(Vec3::ZERO).min(Vec3::splat(f32::MAX)))
    }

    fn number(&self, slot: Slot) -> Option<f32> {
        self.value(slot).map(|value| value.x)
    }

    fn has(&self, slot: Slot) -> bool {
        self.maps.contains_key(&slot) || self.description.values.contains_key(&slot)
    }

    fn add(&mut self, texture: Texture) -> TextureId {
        self.scene.add_texture(texture)
    }

    fn scale(&mut self, texture: TextureId, scale: Vec3, offset: f32) -> TextureId {
        self.add(Texture::Map(texture, Function::Affine { scale, offset: Vec3::splat(offset) }))
    }

    /// Adds a texture of the slot's image, if it has one. It reads `channel`, unless the statement names another.
    fn image(&mut self, slot: Slot, channel: Channel) -> Option<TextureId> {
        let (&image, map) = self.maps.get(&slot).zip(self.description.maps.get(&slot))?;
        let sampled = self.add(Texture::Sampled(ImageSampler {
            to_uv: FLIP_V * map.to_uv,
            interpolation: match map.is_blocky {
                [true, true] => Interpolation::Nearest,
                _ => Interpolation::Bilinear,
            },
            wrap: [if map.clamps { Wrap::Clamp } else { Wrap::Repeat }; 2],
            channel: map.channel.filter(|_| slot != Slot::Diffuse).unwrap_or(channel),
            ..ImageSampler::new(image)
        }));
        let [offset, gain] = if channel == Channel::Alpha { [0.0, 1.0] } else { map.range };
        Some(if [offset, gain] == [0.0, 1.0] {
            sampled
        } else {
            self.scale(sampled, Vec3::splat(gain), offset)
        })
    }

    /// Adds a texture of the slot's image, or else of its value clamped to 1, or else of `default`.
    fn texture(&mut self, slot: Slot, default: Vec3) -> TextureId {
        let value = self.value(slot).unwrap_or(default).min(Vec3::ONE);
        self.image(slot, Channel::Rgb).unwrap_or_else(|| self.add(Texture::Constant(value)))
    }

    /// The illumination model, by default the one with highlights.
    fn model(&self) -> u32 {
        self.number(Slot::Model).map_or(2, |model| model as u32)
    }

    fn is_glass(&self) -> bool {
        !self.description.is_blenders
            && matches!(self.model(), 6 | 7)
            && self.number(Slot::Ior).is_some_and(|eta| eta > 1.0)
    }

    fn surface(&mut self) -> Material {
        let is_blenders = self.description.is_blenders;
        let has_vertex_colors =
            self.scene[self.mesh].colors.is_some() && !self.maps.contains_key(&Slot::Diffuse);
        let base_color = if has_vertex_colors {
            self.add(Texture::VertexColor(Channel::Rgb))
        } else {
            self.texture(Slot::Diffuse, DEFAULT_COLOR)
        };
        let specular = self.value(Slot::Specular).unwrap_or_default();
        let is_physical = [Slot::Roughness, Slot::Metallic, Slot::Sheen, Slot::Clearcoat, Slot::Anisotropy]
            .iter()
            .any(|&slot| self.has(slot));
        let has_highlight =
            self.model() >= 2 && (specular != Vec3::ZERO || self.maps.contains_key(&Slot::Specular));
        let is_metal = is_blenders && matches!(self.model(), 3 | 6);
        if !(is_physical || has_highlight || is_metal || self.is_glass()) {
            let matte = self.scene.add_material(Material::Diffuse { reflectance: base_color });
            return Material::TwoSided { front: matte, back: matte };
        }

        let mut surface = MetallicRoughness { base_color, ..MetallicRoughness::new(self.scene) };
        surface.roughness = self.roughness();
        // Blender writes its metalness as the ambient colour.
        let metallic = self.value(Slot::Ambient).filter(|_| is_metal).unwrap_or_default();
        surface.metallic = self.texture(Slot::Metallic, metallic);
        surface.sheen_color = self.texture(Slot::Sheen, Vec3::ZERO);
        surface.sheen_roughness = self.scene.add_scalar(0.5);
        surface.clearcoat = self.texture(Slot::Clearcoat, Vec3::ZERO);
        surface.clearcoat_roughness = self.texture(Slot::ClearcoatRoughness, Vec3::ZERO);
        surface.eta = self.number(Slot::Ior).filter(|&eta| eta > 1.0).map_or(1.5, |eta| eta.min(10.0));
        if has_highlight {
            // A specular level of 0.5 stands for the plain Fresnel reflection.
            let level = self.texture(Slot::Specular, Vec3::ZERO);
            surface.specular_color = self.scale(level, Vec3::splat(2.0), 0.0);
        }

        let is_dark = self.scene.constant(base_color).is_some_and(|color| color.max_element() < 0.1);
        if self.is_glass() {
            // Programs disagree on whether the filter is what passes or what is stopped, so only its hue counts.
            let filter = self
                .value(Slot::Filter)
                .filter(|filter| filter.max_element().is_normal())
                .unwrap_or(Vec3::ONE);
            surface.base_color = self.add(Texture::Constant(filter / filter.max_element()));
            (surface.transmission, surface.thin_walled) = (self.scene.add_scalar(1.0), false);
            (surface.specular_color, surface.roughness) =
                (surface.transmission, self.texture(Slot::Roughness, Vec3::ZERO));
        } else if is_blenders && is_physical {
            (surface.transmission, surface.thin_walled) = (self.texture(Slot::Filter, Vec3::ZERO), false);
        } else if !is_blenders && !is_physical && is_dark && self.model() >= 3 && specular.max_element() > 0.5
        {
            // A dark material with a strong ray-traced reflection is a mirror.
            surface.base_color = self.texture(Slot::Specular, Vec3::ONE);
            (surface.metallic, surface.roughness) = (self.scene.add_scalar(1.0), self.scene.add_scalar(0.0));
        }
        self.add_anisotropy(&mut surface);
        Material::MetallicRoughness(surface)
    }

    /// Applies `aniso`, which is Burley's (2012): it multiplies α across the tangent by an aspect ratio, and divides α
    /// along the tangent by it. `anisor` is in whole turns.
    fn add_anisotropy(&mut self, surface: &mut MetallicRoughness) {
        let amount = self.number(Slot::Anisotropy).unwrap_or(0.0).min(1.0);
        if amount == 0.0 || self.scene[self.mesh].uvs.is_none() {
            return;
        }
        let aspect = (1.0 - 0.9 * amount).sqrt();
        let alpha = self.scene.constant(surface.roughness).map_or(0.5, |roughness| roughness.x).powi(2);
        let (along, across) = ((alpha / aspect).min(1.0), alpha * aspect);
        surface.roughness = self.scale(surface.roughness, Vec3::splat(aspect.sqrt()), 0.0);
        surface.anisotropy = self.scene.add_scalar(((along - across) / (1.0 - across).max(1e-6)).sqrt());
        let turns =
            self.description.values.get(&Slot::AnisotropyRotation).map_or(0.0, |turns| turns.x.fract());
        surface.anisotropy_direction =
            Vec2::from_angle(TAU * turns).to_array().map(|it| self.scene.add_scalar(it));
        if self.normal_slot().is_none() {
            add_tangents(&mut self.scene[self.mesh], 0, FLIP_V.matrix2);
        }
    }

    fn roughness(&mut self) -> TextureId {
        // For a file from Blender, this inverts Blender's formula. Otherwise α² = 2 / (Ns + 2), as Walter et al. (2007)
        // match Phong's lobe.
        let of_exponent = |exponent: f32| match self.description.is_blenders {
            true => (1.0 - (exponent / 1000.0).sqrt()).max(0.0),
            false => (2.0 / (exponent + 2.0)).powf(0.25),
        };
        let roughness = self.number(Slot::Exponent).map_or(0.5, of_exponent);
        if !self.has(Slot::Roughness)
            && let Some(gloss) = self.image(Slot::Exponent, Channel::Rgb)
        {
            // In a gloss map, white gives the exponent's own roughness, and black is fully rough.
            return self.scale(gloss, Vec3::splat(roughness - 1.0), 1.0);
        }
        self.texture(Slot::Roughness, Vec3::splat(roughness))
    }

    /// The slot whose image is a normal map.
    fn normal_slot(&self) -> Option<Slot> {
        let holds = |slot: &Slot| {
            self.maps
                .get(slot)
                .is_some_and(|&image| *slot == Slot::Normal || holds_normals(&self.scene[image]))
        };
        [Slot::Normal, Slot::Bump].into_iter().find(holds)
    }

    fn normals(&mut self, material: MaterialId) -> Option<Material> {
        let slot = self.normal_slot()?;
        let map = self.description.maps.get(&slot)?;
        add_tangents(&mut self.scene[self.mesh], 0, (FLIP_V * map.to_uv).matrix2);
        Some(Material::TangentNormalMap {
            normals: self.image(slot, Channel::Rgb)?,
            scale: map.bump_scale,
            material,
        })
    }

    fn bumps(&mut self, material: MaterialId) -> Option<Material> {
        let (image, map) =
            (&self.scene[*self.maps.get(&Slot::Bump)?], self.description.maps.get(&Slot::Bump)?);
        if holds_normals(image) {
            return None;
        }
        let texels = image.width as f32 * image.height as f32 * map.to_uv.matrix2.determinant().abs();
        let scale =
            map.bump_scale * BUMP_TEXELS * (area_of_unit_square(&self.scene[self.mesh]) / texels).sqrt();
        let height = self.image(Slot::Bump, Channel::Rgb)?;
        scale.is_finite().then_some(Material::BumpMap { height, scale, material })
    }

    fn opacity(&mut self) -> Option<TextureId> {
        let has_alpha = |slot| self.maps.get(&slot).is_some_and(|&image| self.scene[image].channels == 4);
        // An opaque colour map that is named for the opacity too has no holes.
        let name = |slot| self.description.maps.get(&slot).map(|map| &map.name);
        let holes = match (has_alpha(Slot::Opacity), has_alpha(Slot::Diffuse)) {
            (true, _) => self.image(Slot::Opacity, Channel::Alpha),
            _ if self.maps.contains_key(&Slot::Opacity) && name(Slot::Opacity) != name(Slot::Diffuse) => {
                self.image(Slot::Opacity, Channel::Rgb)
            }
            (_, true) => self.image(Slot::Diffuse, Channel::Alpha),
            _ => None,
        };
        let given = self.number(Slot::Opacity).or(self.number(Slot::Transparency).map(|share| 1.0 - share));
        match (holes, given.filter(|&share| share < 1.0 && !self.is_glass())) {
            // Old versions of Blender write 0 where a map gives the opacity.
            (Some(holes), Some(share)) if share > 0.0 => Some(self.scale(holes, Vec3::splat(share), 0.0)),
            (holes, share) => holes.or_else(|| Some(self.scene.add_scalar(share?.max(0.0)))),
        }
    }

    fn emission(&mut self) -> Option<TextureId> {
        let radiance = self.value(Slot::Emission).filter(|&radiance| radiance != Vec3::ZERO);
        match self.image(Slot::Emission, Channel::Rgb) {
            Some(image) => Some(self.scale(image, radiance.unwrap_or(Vec3::ONE), 0.0)),
            None => radiance.map(|radiance| self.add(Texture::Constant(radiance))),
        }
    }
}

/// Whether an image that is named as a bump map is really a normal map, as most now are. A normal map is blue on
/// average.
fn holds_normals(image: &Image) -> bool {
    const STEPS: u32 = 16;
    let at = |step: u32, size: u32| (u64::from(step) * u64::from(size) / u64::from(STEPS)) as u32;
    let texel = |index| image.texel(at(index % STEPS, image.width), at(index / STEPS, image.height));
    let mean = (0..STEPS * STEPS).map(texel).sum::<Vec3>() / (STEPS * STEPS) as f32;
    mean.z > 1.4 * mean.x.max(mean.y)
}

/// The area of the mesh, over that of its texture coordinates.
fn area_of_unit_square(mesh: &Mesh) -> f32 {
    let Some(uvs) = &mesh.uvs else { return 0.0 };
    let areas = mesh.triangles.iter().map(|triangle| {
        let [(a, p), (b, q), (c, r)] =
            triangle.map(|vertex| (mesh.positions[vertex as usize], uvs[vertex as usize]));
        Vec2::new((b - a).cross(c - a).length(), (q - p).perp_dot(r - p).abs()).as_dvec2()
    });
    let total: glam::DVec2 = areas.sum();
    (total.x / total.y) as f32
}
