//! Adds Python's materials to a scene, and replaces them.

use std::collections::HashMap;

use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use raywarp::scene::glam::Vec3;
use raywarp::scene::{
    Channel, Distribution, Encoding, Function, Image, ImageId, ImageSampler, Material, MaterialId,
    MetallicRoughness, Pixels, Roughness, Scene, Texture, TextureId,
};

use crate::array::side;
use crate::failure::{Failure, Result};

/// A `raywarp.Material`.
#[derive(FromPyObject)]
pub struct MaterialSpec {
    #[pyo3(attribute("_model"))]
    model: String,
    /// `None` stands for the mesh's colours.
    #[pyo3(attribute("_inputs"))]
    inputs: HashMap<String, Option<Input>>,
    #[pyo3(attribute("_ior"))]
    ior: f32,
}

pub enum Input {
    Constant(Vec3),
    Image(Image),
}

impl FromPyObject<'_, '_> for Input {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        fn image<T>(array: &PyBuffer<T>, pixels: Pixels) -> Input {
            Input::Image(Image {
                width: side(array, 1),
                height: side(array, 0),
                channels: side(array, 2),
                pixels,
            })
        }
        if let Ok(array) = PyBuffer::get(&value) {
            Ok(image(&array, Pixels::F32(array.to_vec(value.py())?)))
        } else if let Ok(array) = PyBuffer::get(&value) {
            Ok(image(&array, Pixels::U8(array.to_vec(value.py())?, Encoding::Srgb)))
        } else {
            value.extract().map(Vec3::from_array).map(Self::Constant)
        }
    }
}

/// Entries in a scene's lists.
#[derive(Default)]
struct Slots {
    images: Vec<ImageId>,
    textures: Vec<TextureId>,
    materials: Vec<MaterialId>,
}

/// Tracks the images, textures and nested materials of each material from Python. The slots of a replaced material are
/// reused, so that a scene does not grow however often it is changed.
#[derive(Default)]
pub struct MaterialPool {
    owned: HashMap<MaterialId, Slots>,
    free: Slots,
    /// The values of a principled material's parameters that Python does not expose.
    defaults: Option<MetallicRoughness>,
}

impl MaterialPool {
    pub fn add(&mut self, scene: &mut Scene, spec: MaterialSpec) -> MaterialId {
        let (material, slots) = self.build(scene, spec);
        let id = scene.add_material(material);
        self.owned.insert(id, slots);
        id
    }

    /// Replaces a material, unless that would make the scene invalid, as glass inside a two-sided material does.
    pub fn replace(&mut self, scene: &mut Scene, id: MaterialId, spec: MaterialSpec) -> Result<()> {
        let old =
            *scene.materials.get(id.index()).ok_or_else(|| Failure::input("there is no such material"))?;
        let (material, slots) = self.build(scene, spec);
        scene[id] = material;
        if let Err(invalid) = scene.validate_without_meshes() {
            scene[id] = old;
            self.release(scene, slots);
            return Err(invalid.into());
        }
        if let Some(slots) = self.owned.insert(id, slots) {
            self.release(scene, slots);
        }
        Ok(())
    }

    fn build(&mut self, scene: &mut Scene, spec: MaterialSpec) -> (Material, Slots) {
        let defaults = *self.defaults.get_or_insert_with(|| MetallicRoughness::new(scene));
        let mut builder =
            Builder { scene, free: &mut self.free, used: Slots::default(), inputs: spec.inputs };
        (builder.material(&spec.model, spec.ior, defaults), builder.used)
    }

    /// Fills `slots` with trivial values, and marks them as free.
    fn release(&mut self, scene: &mut Scene, slots: Slots) {
        let blank = Image { width: 1, height: 1, channels: 1, pixels: Pixels::F32(vec![0.0]) };
        slots.images.iter().for_each(|&id| scene[id] = blank.clone());
        slots.textures.iter().for_each(|&id| scene[id] = Texture::Constant(Vec3::ZERO));
        slots
            .materials
            .iter()
            .for_each(|&id| scene[id] = Material::Diffuse { reflectance: slots.textures[0] });
        self.free.images.extend(slots.images);
        self.free.textures.extend(slots.textures);
        self.free.materials.extend(slots.materials);
    }
}

/// Builds the textures and images of one material.
struct Builder<'a> {
    scene: &'a mut Scene,
    free: &'a mut Slots,
    used: Slots,
    inputs: HashMap<String, Option<Input>>,
}

/// Puts `$item` in a free slot of the scene's `$list`, or else a new one, and returns its id.
macro_rules! allocate {
    ($builder:ident, $list:ident, $add:ident, $item:expr) => {{
        let item = $item;
        let id = match $builder.free.$list.pop() {
            Some(id) => {
                $builder.scene[id] = item;
                id
            }
            None => $builder.scene.$add(item),
        };
        $builder.used.$list.push(id);
        id
    }};
}

impl Builder<'_> {
    fn material(&mut self, model: &str, eta: f32, defaults: MetallicRoughness) -> Material {
        let (color, [zero, one]) = (
            self.input("color"),
            [Vec3::ZERO, Vec3::ONE].map(|value| self.texture(Texture::Constant(value))),
        );
        let one_sided = match model {
            "diffuse" => Material::Diffuse { reflectance: color },
            "metal" => Material::Conductor {
                eta: zero,
                k: one,
                specular_reflectance: color,
                roughness: self.roughness(),
            },
            "glass" => {
                let roughness = self.roughness();
                return Material::Dielectric {
                    eta,
                    specular_reflectance: one,
                    specular_transmittance: color,
                    roughness,
                };
            }
            "principled" => {
                return Material::MetallicRoughness(MetallicRoughness {
                    base_color: color,
                    metallic: self.input("metallic"),
                    roughness: self.input("roughness"),
                    eta,
                    clearcoat: self.input("clearcoat"),
                    clearcoat_roughness: self.input("clearcoat_roughness"),
                    sheen_color: self.input("sheen"),
                    sheen_roughness: self.input("sheen_roughness"),
                    ..defaults
                });
            }
            _ => return Material::Null,
        };
        let side = allocate!(self, materials, add_material, one_sided);
        Material::TwoSided { front: side, back: side }
    }

    /// As in glTF, α is the square of the roughness.
    fn roughness(&mut self) -> Option<Roughness> {
        let roughness = self.input("roughness");
        (self.scene.constant(roughness) != Some(Vec3::ZERO)).then(|| {
            let alpha = self.texture(Texture::Map(roughness, Function::Square));
            Roughness { distribution: Distribution::Ggx, alpha_u: alpha, alpha_v: alpha }
        })
    }

    fn input(&mut self, name: &str) -> TextureId {
        let texture = match self.inputs.remove(name).unwrap_or(Some(Input::Constant(Vec3::ZERO))) {
            Some(Input::Constant(color)) => Texture::Constant(color),
            Some(Input::Image(image)) => {
                Texture::Sampled(ImageSampler::new(allocate!(self, images, add_image, image)))
            }
            None => Texture::VertexColor(Channel::Rgb),
        };
        self.texture(texture)
    }

    fn texture(&mut self, texture: Texture) -> TextureId {
        allocate!(self, textures, add_texture, texture)
    }
}
