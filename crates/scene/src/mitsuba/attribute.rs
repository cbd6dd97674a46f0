//! The texture `mesh_attribute`, which reads an attribute of the shape that it is on.

use std::collections::{BTreeSet, HashMap};

use glam::Vec3;
use raywarp_files::{Result, quoted};

use super::Builder;
use super::color::Role;
use super::object::{Class, Object};
use super::texture::SpectralTexture;
use crate::mesh::VERTEX_COLOR;
use crate::{Channel, Geometry, Scene, Shape, Texture};

impl<'a> Builder<'a> {
    pub(super) fn mesh_attribute(&mut self, texture: &'a Object, role: Role) -> Result<SpectralTexture> {
        let (name, scale): (&str, f32) = (texture.require("name")?, texture.get_or("scale", 1.0)?);
        // A texture inside a shape counts as an attribute of that shape.
        if let Some(own) = self.textured_shape.and_then(|shape| self.named(shape, name, Class::Texture)) {
            let own = self.read(own, |this, own| this.texture_plugin(own, role))?;
            return self.scaled(own, Vec3::splat(scale), texture);
        }
        let (scale, attribute) = (self.constant(Vec3::splat(scale)), self.attribute(name));
        Ok(Texture::Product(self.add_texture(attribute), scale).into())
    }

    /// The texture that reads the attribute `name`. From now on, meshes keep that attribute.
    pub(super) fn attribute(&mut self, name: &'a str) -> Texture {
        let names = &mut self.assets.attributes;
        let number = *self.attribute_numbers.entry(name).or_insert_with(|| {
            names.push(name.into());
            names.len() as u32 - 1
        });
        if name == VERTEX_COLOR { Texture::VertexColor(Channel::Rgb) } else { Texture::Attribute(number) }
    }
}

/// Refuses a shape that lacks an attribute which its material or emission reads, as Mitsuba's scalar variants do.
/// `objects` holds the object of each shape.
pub fn check(scene: &Scene, names: &[String], objects: &[&Object]) -> Result<()> {
    let mut read = HashMap::new();
    for (shape, object) in scene.shapes.iter().zip(objects).filter(|_| !names.is_empty()) {
        let needed =
            read.entry((shape.material, shape.emission)).or_insert_with(|| attributes_read(scene, shape));
        if let Some(missing) = needed.iter().find(|&&number| !has(scene, shape, number)) {
            let name = quoted(missing.map_or(VERTEX_COLOR, |number| &names[number as usize]));
            return Err(object
                .at
                .invalid(format!("{object} has no attribute {name}, which a texture reads")));
        }
    }
    Ok(())
}

/// The numbers of the attributes that the textures of a shape read, with `None` for the colours of vertices.
fn attributes_read(scene: &Scene, shape: &Shape) -> BTreeSet<Option<u32>> {
    let (mut materials, mut textures, mut numbers) =
        (vec![shape.material], Vec::from_iter(shape.emission), BTreeSet::new());
    while let Some(material) = materials.pop() {
        materials.extend(scene[material].children());
        textures.extend(scene[material].textures());
    }
    while let Some(texture) = textures.pop() {
        match scene[texture] {
            Texture::VertexColor(_) => _ = numbers.insert(None),
            Texture::Attribute(number) => _ = numbers.insert(Some(number)),
            other => textures.extend(other.children()),
        }
    }
    numbers
}

fn has(scene: &Scene, shape: &Shape, number: Option<u32>) -> bool {
    let Geometry::Mesh(mesh) = shape.geometry else { return false };
    let mesh = &scene[mesh];
    mesh.triangles.is_empty() || number.map_or(mesh.colors.is_some(), |it| mesh.attributes.contains_key(&it))
}
