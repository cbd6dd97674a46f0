//! Puts Python's materials into a scene, and takes them out again.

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
pub struct Recipe {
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

/// Places in a scene's lists.
#[derive(Default)]
struct Places {
    images: Vec<ImageId>,
    textures: Vec<TextureId>,
    materials: Vec<MaterialId>,
}

/// The parts of the materials that Python has made. Those of a replaced material are used again, so that a scene
/// does not grow however often it is changed.
#[derive(Default)]
pub struct Palette {
    owned: HashMap<MaterialId, Places>,
    spare: Places,
    /// What a principled material has where Python sets nothing.
    defaults: Option<MetallicRoughness>,
}

impl Palette {
    pub fn add(&mut self, scene: &mut Scene, recipe: Recipe) -> MaterialId {
        let (material, places) = self.make(scene, recipe);
        let id = scene.add_material(material);
        self.owned.insert(id, places);
        id
    }

    /// Replaces a material, unless that would make the scene invalid, as glass inside a two-sided material does.
    pub fn replace(&mut self, scene: &mut Scene, id: MaterialId, recipe: Recipe) -> Result<()> {
        let old =
            *scene.materials.get(id.index()).ok_or_else(|| Failure::input("there is no such material"))?;
        let (material, places) = self.make(scene, recipe);
        scene[id] = material;
        if let Err(invalid) = scene.validate_without_meshes() {
            scene[id] = old;
            self.release(scene, places);
            return Err(invalid.into());
        }
        if let Some(places) = self.owned.insert(id, places) {
            self.release(scene, places);
        }
        Ok(())
    }

    fn make(&mut self, scene: &mut Scene, recipe: Recipe) -> (Material, Places) {
        let defaults = *self.defaults.get_or_insert_with(|| MetallicRoughness::new(scene));
        let mut maker =
            Maker { scene, spare: &mut self.spare, taken: Places::default(), inputs: recipe.inputs };
        (maker.material(&recipe.model, recipe.ior, defaults), maker.taken)
    }

    /// Fills `places` with what costs nothing to keep or to render.
    fn release(&mut self, scene: &mut Scene, places: Places) {
        let blank = Image { width: 1, height: 1, channels: 1, pixels: Pixels::F32(vec![0.0]) };
        places.images.iter().for_each(|&id| scene[id] = blank.clone());
        places.textures.iter().for_each(|&id| scene[id] = Texture::Constant(Vec3::ZERO));
        places
            .materials
            .iter()
            .for_each(|&id| scene[id] = Material::Diffuse { reflectance: places.textures[0] });
        self.spare.images.extend(places.images);
        self.spare.textures.extend(places.textures);
        self.spare.materials.extend(places.materials);
    }
}

/// Makes the parts of one material.
struct Maker<'a> {
    scene: &'a mut Scene,
    spare: &'a mut Places,
    taken: Places,
    inputs: HashMap<String, Option<Input>>,
}

/// Puts `$item` in a spare place of the scene's `$list`, or else a new one, and gives its id.
macro_rules! place {
    ($maker:ident, $list:ident, $add:ident, $item:expr) => {{
        let item = $item;
        let id = match $maker.spare.$list.pop() {
            Some(id) => {
                $maker.scene[id] = item;
                id
            }
            None => $maker.scene.$add(item),
        };
        $maker.taken.$list.push(id);
        id
    }};
}

impl Maker<'_> {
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
        let side = place!(self, materials, add_material, one_sided);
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
                Texture::Sampled(ImageSampler::new(place!(self, images, add_image, image)))
            }
            None => Texture::VertexColor(Channel::Rgb),
        };
        self.texture(texture)
    }

    fn texture(&mut self, texture: Texture) -> TextureId {
        place!(self, textures, add_texture, texture)
    }
}
