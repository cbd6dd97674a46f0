//! Reads the XML scenes of Mitsuba 3, and those of Mitsuba 0.5 and 0.6.
//!
//! [`xml`] gives elements, [`document`] makes [`Object`]s of them, and the [`Builder`] turns each object
//! into its part of the scene, with a module for each class of plugin. Defaults and meanings are
//! those of Mitsuba 3.9.1's RGB variants.

mod bsdf;
mod document;
mod emitter;
mod ior;
mod medium;
mod object;
mod sensor;
mod shape;
mod texture;
mod value;
mod xml;

use std::collections::HashMap;
use std::path::PathBuf;

use glam::Affine3A;

use self::document::SearchPath;
use self::object::{Class, Object};
use self::texture::Role;
use self::value::Value;
use crate::assets::Assets;
use crate::error::{Location, MAX_DEPTH, Result, too_deep};
use crate::{GridId, GroupId, LoadOptions, MaterialId, MediumId, MeshId, Scene, TextureId};

pub fn load(file: &Location, options: &LoadOptions) -> Result<Scene> {
    let (objects, search) = document::read(file, &options.defines)?;
    let root = &objects[0];
    let mut builder = Builder::new(&objects, search);
    builder.settings_and_camera(root, &options.camera)?;
    for shape in builder.children(root, Class::Shape) {
        builder.read(shape, Builder::shape_or_group)?;
    }
    for emitter in builder.children(root, Class::Emitter) {
        builder.read(emitter, Builder::light)?;
    }
    let Builder { mut scene, assets, search, shape_objects, .. } = builder;

    // What no shape uses is checked like the rest, but stays out of the scene and loads no file.
    let mut spare = Builder::new(&objects, search);
    for bsdf in spare.children(root, Class::Bsdf) {
        spare.material(bsdf)?;
    }
    for texture in spare.children(root, Class::Texture) {
        spare.read(texture, |spare, texture| spare.texture_plugin(texture, Role::Unbounded))?;
    }
    // These may be declared here for others to refer to.
    for class in [Class::Film, Class::Filter, Class::Sampler, Class::Medium, Class::Phase, Class::Volume] {
        spare.children(root, class);
    }
    root.ignore(&[
        "allow_thread_reordering",
        "compact_acceleration_structures",
        "embree_use_robust_intersections",
    ]);
    root.properties
        .iter()
        .filter(|property| property.name.starts_with("kd_"))
        .for_each(|hint| hint.used.set(true));
    root.finish(&objects)?;
    scene.origin.files = spare.search.finder.into_found();

    options.accept(&scene)?;
    assets.load(&mut scene)?;
    for (shape, object) in scene.shapes.iter().zip(shape_objects) {
        shape.check(&scene).map_err(|problem| object.at.invalid(problem))?;
    }
    Ok(scene)
}

/// A scene under construction.
struct Builder<'a> {
    objects: &'a [Object],
    search: SearchPath,
    scene: Scene,
    assets: Assets,
    /// The objects being read, outermost first.
    open: Vec<&'a Object>,
    /// The object of each of the scene's shapes.
    shape_objects: Vec<&'a Object>,
    /// The group of each shape group that was read, by its address.
    groups: HashMap<*const Object, GroupId>,
    /// The material of each bsdf that was read, by its address.
    materials: HashMap<*const Object, MaterialId>,
    /// Likewise for media.
    media: HashMap<*const Object, MediumId>,
    /// The grid of each file, with the box that the file gives it.
    grids: HashMap<PathBuf, (GridId, Affine3A)>,
    /// The material of shapes that have no bsdf, by whether they emit.
    default_materials: HashMap<bool, MaterialId>,
    /// Constant textures, by their bits.
    constants: HashMap<[u32; 3], TextureId>,
    /// The meshes of rectangles and cubes, by the plugin's name.
    primitives: HashMap<&'a str, MeshId>,
}

impl<'a> Builder<'a> {
    fn new(objects: &'a [Object], search: SearchPath) -> Self {
        Self {
            objects,
            search,
            scene: Scene {
                settings: crate::Settings { holes_are_bounces: true, ..Default::default() },
                ..Scene::default()
            },
            assets: Assets::default(),
            open: Vec::new(),
            shape_objects: Vec::new(),
            groups: HashMap::new(),
            materials: HashMap::new(),
            media: HashMap::new(),
            grids: HashMap::new(),
            default_materials: HashMap::new(),
            constants: HashMap::new(),
            primitives: HashMap::new(),
        }
    }

    /// Lets `reader` read an object, and refuses any property that it leaves.
    fn read<T>(
        &mut self,
        object: &'a Object,
        reader: impl FnOnce(&mut Self, &'a Object) -> Result<T>,
    ) -> Result<T> {
        if self.open.iter().any(|&outer| std::ptr::eq(outer, object)) {
            return Err(object.at.invalid(format!("{object} refers to itself")));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(&object.at));
        }
        self.open.push(object);
        let result = reader(self, object)?;
        self.open.pop();
        object.finish(self.objects)?;
        Ok(result)
    }

    /// The objects of one class inside `parent`, whatever their names. This marks them as used.
    fn children(&self, parent: &'a Object, class: Class) -> Vec<&'a Object> {
        let mut children = Vec::new();
        for property in &parent.properties {
            if let Value::Object(index) = property.value
                && self.objects[index].class == class
            {
                property.used.set(true);
                children.push(&self.objects[index]);
            }
        }
        children
    }

    /// Like [`Self::children`], where there may be at most one.
    fn child(&self, parent: &'a Object, class: Class) -> Result<Option<&'a Object>> {
        match self.children(parent, class)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(parent.at.invalid(format!("{parent} can hold only one <{}>", class.tag()))),
        }
    }

    /// The file that the property `filename` names, and where that is.
    fn file(&mut self, object: &'a Object) -> Result<(PathBuf, &'a Location)> {
        let at = object.location("filename");
        Ok((self.search.find(object.require("filename")?, at)?, at))
    }

    /// Records that `fallback` stands in for a plugin that is not supported, and accepts all its properties.
    fn substitute(&mut self, object: &Object, fallback: &str) {
        self.scene.approximate(object.unknown_plugin(), fallback);
        object.properties.iter().for_each(|property| property.used.set(true));
    }

    /// Tells the user of a difference from Mitsuba, once.
    fn notice(&mut self, at: &Location, text: &str) {
        self.scene.notice(at, text);
    }
}
