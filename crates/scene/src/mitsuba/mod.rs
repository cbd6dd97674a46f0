//! Reads the XML scenes of Mitsuba 3, and those of Mitsuba 0.5 and 0.6.
//!
//! [`xml`] parses elements, [`document`] makes [`Object`]s of them, and the [`Builder`] turns each object into its part
//! of the scene, with a module for each class of plugin. Defaults and meanings are those of Mitsuba 3.9.1's RGB
//! variants, except that [`legacy`] gives the files of Mitsuba 0.x that version's.

mod attribute;
mod bsdf;
mod color;
mod document;
mod emitter;
mod integrator;
mod ior;
mod legacy;
mod medium;
mod object;
mod sensor;
mod shape;
mod texture;
mod value;
mod xml;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use glam::Affine3A;
use raywarp_color::Spectrum;
use raywarp_files::{Location, Result, quoted};

use self::color::Role;
use self::document::SearchPath;
use self::object::{Class, Object, Property};
use self::value::Value;
use crate::assets::Assets;
use crate::nesting::{MAX_DEPTH, too_deep};
use crate::{Environment, GridId, GroupId, LoadOptions, MaterialId, MediumId, MeshId, Scene, TextureId};

pub fn load(file: &Location, options: &LoadOptions) -> Result<Scene> {
    let (objects, search) = document::read(file, &options.defines)?;
    let root = &objects[0];
    let mut builder = Builder::new(&objects, search);
    builder.settings(root)?;
    builder.camera(root, &options.camera)?;
    for shape in builder.children(root, Class::Shape) {
        builder.read(shape, |builder, shape| builder.any_shape(shape, None))?;
    }
    for emitter in builder.children(root, Class::Emitter) {
        builder.read(emitter, Builder::light)?;
    }
    if root.legacy && options.environment == Environment::Own {
        builder.default_sky(root);
    }

    // Objects that no shape uses are checked like the rest, but by a second builder, so they stay out of the scene and
    // load no file.
    let mut unused = Builder::new(&objects, std::mem::take(&mut builder.search));
    for bsdf in unused.children(root, Class::Bsdf) {
        unused.material(bsdf)?;
    }
    for texture in unused.children(root, Class::Texture) {
        unused.read(texture, |unused, texture| unused.texture_plugin(texture, Role::Unbounded))?;
    }
    // Objects of these classes may be declared at the top level, for others to refer to.
    for class in [Class::Film, Class::Filter, Class::Sampler, Class::Medium, Class::Phase, Class::Volume] {
        unused.children(root, class);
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
    builder.search = unused.search;
    builder.finish(root)?;

    options.accept(&builder.scene)?;
    // The only files that remain to be found are the material libraries of OBJ files, and their maps.
    builder.search.finder.is_new_since_first_release = true;
    builder.load_legacy_meshes()?;
    let Builder { mut scene, assets, search, shape_objects, .. } = builder;
    search.finder.record(&mut scene.origin);
    let attribute_names = assets.attributes.clone();
    assets.load(&mut scene)?;
    for (shape, object) in scene.shapes.iter().zip(&shape_objects) {
        shape.check(&scene).map_err(|problem| object.at.invalid(problem))?;
    }
    attribute::check(&scene, &attribute_names, &shape_objects)?;
    emitter::pad_environment(&mut scene);
    if scene.origin.cameras.is_empty() {
        legacy::default_camera(&mut scene);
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
    /// The number of groups so far.
    group_count: u32,
    /// The addresses of the `merge` shapes that were read.
    merges: HashSet<*const Object>,
    /// The shape being read, if it has textures of its own that `mesh_attribute` may name.
    textured_shape: Option<&'a Object>,
    /// The material of each bsdf that was read, by its address and that of the `textured_shape`.
    materials: HashMap<(*const Object, Option<*const Object>), MaterialId>,
    /// The medium of each object that was read, by its address.
    media: HashMap<*const Object, MediumId>,
    /// The grid of each file, with the box that the file gives it.
    grids: HashMap<PathBuf, (GridId, Affine3A)>,
    /// The materials of shapes that have no bsdf.
    default_materials: HashMap<shape::DefaultBsdf, MaterialId>,
    /// The number of each of the assets' attributes.
    attribute_numbers: HashMap<&'a str, u32>,
    /// The mesh files that are read as Mitsuba 0.x would.
    legacy_meshes: Vec<legacy::MeshFile<'a>>,
    /// The latest constant texture for each colour, by the bits of its RGB and by whether it has a spectrum.
    constants: HashMap<([u32; 3], bool), TextureId>,
    /// The spectrum of each `regular` or `irregular` object that was read, by its address. All its uses share the samples.
    spectra: HashMap<*const Object, Spectrum>,
    /// The meshes of rectangles and cubes, by the plugin's name.
    primitives: HashMap<&'a str, MeshId>,
}

impl<'a> Builder<'a> {
    fn new(objects: &'a [Object], search: SearchPath) -> Self {
        let mut scene = Scene::default();
        scene.settings.holes_are_bounces = true;
        scene.origin.first_release.ray_offset = 750.0 * f32::EPSILON;
        Self {
            objects,
            search,
            scene,
            assets: Assets::default(),
            open: Vec::new(),
            shape_objects: Vec::new(),
            groups: HashMap::new(),
            group_count: 0,
            merges: HashSet::new(),
            textured_shape: None,
            materials: HashMap::new(),
            media: HashMap::new(),
            grids: HashMap::new(),
            default_materials: HashMap::new(),
            attribute_numbers: HashMap::new(),
            legacy_meshes: Vec::new(),
            constants: HashMap::new(),
            spectra: HashMap::new(),
            primitives: HashMap::new(),
        }
    }

    /// Lets `reader` read an object, and refuses any property that it leaves unread.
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
        self.finish(object)?;
        Ok(result)
    }

    /// Refuses the properties that nothing has read. Mitsuba 0.x only warns of values that it has no use for.
    fn finish(&mut self, object: &Object) -> Result<()> {
        if object.legacy {
            let left =
                object.properties.iter().filter(|it| !it.used.get() && !matches!(it.value, Value::Object(_)));
            let used = object.properties.iter().filter(|it| it.used.get());
            let known: HashSet<&str> = used.map(|it| it.name.as_str()).collect();
            for property in left.filter(|it| !known.contains(it.name.as_str())) {
                property.used.set(true);
                self.notice(
                    &property.at,
                    &format!("{object} makes no use of {}", quoted(&property.spelling)),
                );
            }
        }
        object.finish(self.objects)
    }

    /// The objects of one class inside `parent`, whatever their names. They are marked as used.
    fn children(&self, parent: &'a Object, class: Class) -> Vec<&'a Object> {
        self.named_children(parent, class).into_iter().map(|(_, child)| child).collect()
    }

    /// The objects of one class inside `parent`, each with the property that holds it. They are marked as used.
    fn named_children(&self, parent: &'a Object, class: Class) -> Vec<(&'a Property, &'a Object)> {
        let mut children = Vec::new();
        for property in &parent.properties {
            if let Value::Object(index) = property.value
                && self.objects[index].class == class
            {
                property.used.set(true);
                children.push((property, &self.objects[index]));
            }
        }
        children
    }

    /// The only object of one class inside `parent`, if there is one. Several are an error.
    fn child(&self, parent: &'a Object, class: Class) -> Result<Option<&'a Object>> {
        match self.children(parent, class)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            _ => Err(parent.at.invalid(format!("{parent} can hold only one <{}>", class.tag()))),
        }
    }

    /// Finds the file that the property `filename` names. It also returns the property's location.
    fn file(&mut self, object: &'a Object) -> Result<(PathBuf, &'a Location)> {
        let at = object.location("filename");
        Ok((self.search.find(object.require("filename")?, at)?, at))
    }

    /// Records that `fallback` stands in for a plugin that is not supported, and accepts all its properties.
    fn substitute(&mut self, object: &Object, fallback: &str) {
        self.scene.approximate(object.unknown_plugin(), fallback);
        object.properties.iter().for_each(|property| property.used.set(true));
    }

    /// Records that `fallback` stands in for the `feature` that the property `name` asks for.
    fn approximate(&mut self, object: &Object, name: &str, feature: &str, fallback: &str) {
        self.scene.approximate(object.location(name).unsupported(feature), fallback);
    }

    /// Tells the user of a difference from Mitsuba, once.
    fn notice(&mut self, at: &Location, text: &str) {
        self.scene.notice(at, text);
    }
}
