//! Reads the scenes of pbrt-v4.
//!
//! [`directives`] runs through the text once. It builds meshes at once, since they are most of the text, and only
//! records the rest, since a name may be used before it is defined. The [`Builder`] then makes the materials, textures
//! and media that shapes use, loads the files, and ends with the lights, whose strength can depend on their images.
//! Defaults and meanings are those of pbrt-v4 on the CPU.

mod camera;
mod color;
mod directives;
mod displacement;
mod geometry;
mod images;
mod light;
mod material;
mod medium;
mod named;
mod parameters;
mod power;
mod settings;
mod shape;
mod sky;
mod source;
mod surfaces;
mod texture;
mod tokens;

use std::collections::HashMap;
use std::fmt::Display;
use std::mem::take;

use raywarp_files::{Error, ErrorKind, Location, Result};

use self::directives::Declarations;
use self::parameters::Statement;
use self::source::Sources;
use crate::assets::Assets;
use crate::nesting::{MAX_DEPTH, too_deep};
use crate::{LoadOptions, MediumId, Scene};

pub fn load(file: &Location, options: &LoadOptions) -> Result<Scene> {
    let mut builder = Builder::new(file);
    directives::run(&mut builder, file)?;
    builder.settings_and_camera(file)?;
    let placed = builder.shapes()?;
    let lights = take(&mut builder.declared.lights);
    let light_images = lights.iter().map(|light| builder.light_image(light)).collect::<Result<Vec<_>>>()?;

    options.accept(&builder.scene)?;
    take(&mut builder.assets).load(&mut builder.scene)?;
    builder.finish_images();
    builder.check_textures()?;
    builder.finish_shapes(&placed)?;
    builder.lights(&lights, &light_images)?;
    builder.check_textures()?;
    builder.sources.finder.record(&mut builder.scene.origin);
    Ok(builder.scene)
}

/// A scene under construction.
struct Builder {
    scene: Scene,
    sources: Sources,
    assets: Assets,
    declared: Declarations,
    /// The sensor's factor on all light.
    exposure: f32,

    /// Whether the scene's integrator renders media.
    sees_media: bool,
    textures: texture::Textures,
    images: images::Images,
    materials: material::Materials,
    /// The media that were made, by name. One that is left out is `None`.
    media: HashMap<String, Option<MediumId>>,
    /// The textures and materials being made, outermost first.
    open: Vec<*const Statement>,
}

impl Builder {
    fn new(file: &Location) -> Self {
        Self {
            scene: Scene::default(),
            sources: Sources::new(file),
            assets: Assets::default(),
            declared: Declarations::default(),
            exposure: 1.0,

            sees_media: true,
            textures: Default::default(),
            images: Default::default(),
            materials: Default::default(),
            media: HashMap::new(),
            open: Vec::new(),
        }
    }

    /// Lets `reader` read a statement, and objects to any parameter that it leaves unread, as pbrt does.
    fn read<T>(
        &mut self,
        statement: &Statement,
        reader: impl FnOnce(&mut Self, &Statement) -> Result<T>,
    ) -> Result<T> {
        if self.open.contains(&std::ptr::from_ref(statement)) {
            return Err(statement.invalid("refers to itself"));
        }
        if self.open.len() == MAX_DEPTH {
            return Err(too_deep(&statement.at));
        }
        self.open.push(statement);
        let result = reader(self, statement)?;
        self.open.pop();
        for unused in statement.parameters.iter().filter(|parameter| !parameter.used.replace(true)) {
            let cause = unused.at.invalid(format!("{statement} has no parameter {unused}"));
            self.scene.approximate(cause, "it is ignored");
        }
        Ok(result)
    }

    /// Records that `fallback` stands in for a statement that is not supported, and accepts its parameters.
    fn substitute(&mut self, statement: &Statement, fallback: &str) {
        self.scene.approximate(statement.at.unsupported(statement), fallback);
        statement.ignore_all();
    }

    /// Turns an error into a notice, for a fault that pbrt reports and then works around. `instead` says what pbrt
    /// does.
    fn tolerate<T>(&mut self, result: Result<T>, instead: &str) -> Option<T> {
        let note = |fault: Error| {
            self.scene.notice(&fault.location, &format!("{}; {instead}, as in pbrt", fault.message))
        };
        result.map_err(note).ok()
    }
}

fn older_version(at: &Location, feature: impl Display) -> Error {
    at.error(
        ErrorKind::Unsupported,
        format!("{feature} belongs to pbrt-v3: convert the scene with `pbrt --upgrade`"),
    )
}
