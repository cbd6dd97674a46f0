//! Reads an OBJ file with its materials, or a PLY file, as a whole scene.

mod material;
mod mtl;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use glam::{Affine3A, Vec3};

use self::material::Maps;
use self::mtl::{Description, Map, Slot};
use crate::bitmap::Images;
use crate::error::{ErrorKind, Location, Result, quoted};
use crate::files::{self, Finder};
use crate::mesh::{self, Format, Model};
use crate::stage::{self, Recentring};
use crate::{Camera, LoadOptions, Scene, Shape};

pub fn load(file: &Location, format: Format, options: &LoadOptions) -> Result<Scene> {
    let mut reader = Reader {
        scene: stage::empty_scene(),
        finder: Finder::default(),
        images: Images::default(),
        lacks_library: false,
        file,
    };
    let mut model = reader.model(format, options)?;
    let names = std::mem::take(&mut model.materials);
    let library = match format {
        Format::Obj => reader.libraries(&model.libraries)?,
        _ => names.iter().map(|(name, at)| (name.clone(), Description::of_photograph(name, at))).collect(),
    };
    let meshes = model.into_meshes();

    let mut looks = Vec::new();
    for (material, mesh) in &meshes {
        let named = material.map(|material| &names[material]).filter(|(name, _)| !name.is_empty());
        let description = named.and_then(|(name, _)| library.get(name));
        if let Some((name, at)) = named.filter(|_| description.is_none() && !reader.lacks_library) {
            reader.scene.notice(at, &format!("no material is named {}; its faces are grey", quoted(name)));
        }
        let maps = description.map(|it| reader.maps(it, mesh.uvs.is_some())).transpose()?;
        looks.push((named, description, maps.unwrap_or_default()));
    }
    let Reader { mut scene, finder, images, .. } = reader;
    options.accept(&scene)?;
    scene.images = images.load(0)?;
    for ((_, mesh), (named, description, maps)) in meshes.into_iter().zip(looks) {
        let mesh = scene.add_mesh(mesh);
        let (material, emission) = material::build(&mut scene, mesh, description, &maps);
        scene.origin.material_names.extend(named.map(|(name, _)| (name.clone(), material)));
        let shape = Shape::new(crate::Geometry::Mesh(mesh), Affine3A::IDENTITY, material);
        scene.shapes.push(Shape { emission, emits_both_sides: emission.is_some(), ..shape });
    }
    scene.origin.files = finder.into_found();
    Ok(scene)
}

struct Reader<'a> {
    file: &'a Location,
    scene: Scene,
    finder: Finder,
    images: Images<'static>,
    /// Whether a library is missing, which explains any material that is.
    lacks_library: bool,
}

impl Reader<'_> {
    fn model(&mut self, format: Format, options: &LoadOptions) -> Result<Model> {
        let bytes = files::read_unpacked(self.file)?;
        let mut model = mesh::decode_model(format, &bytes, Recentring::NONE, self.file)?;
        if let Some(recentring) = Recentring::of(&model.mesh.positions) {
            drop(model);
            self.scene.notice(self.file, &recentring.to_string());
            model = mesh::decode_model(format, &bytes, recentring, self.file)?;
        }
        if model.is_z_up {
            self.scene.camera.to_world = Camera::look_at(Vec3::ZERO, Vec3::Y, Vec3::Z);
        }
        if model.mesh.triangles.is_empty() {
            if model.mesh.positions.is_empty() {
                return Err(self.file.unsupported("a model without faces"));
            }
            self.scene
                .approximate(self.file.unsupported("a point cloud"), "each point is a small tetrahedron");
            options.accept(&self.scene)?;
            model = Model::of_points(&model.mesh);
        }
        Ok(model)
    }

    /// The materials of all libraries, by their names.
    fn libraries(&mut self, statements: &[(String, Location)]) -> Result<HashMap<String, Description>> {
        let (mut materials, mut read) = (HashMap::new(), HashSet::new());
        for (names, at) in statements {
            // The statement holds one name with spaces, or several. A renamed pair of files keeps the old name.
            let mut paths = Vec::from_iter(self.find(names, at)?);
            if paths.is_empty() {
                for name in names.split_whitespace() {
                    paths.extend(self.find(name, at)?);
                }
            }
            let twin = self.file.path.with_extension("mtl");
            if paths.is_empty() {
                paths.extend(self.find(&twin.file_name().unwrap_or_default().to_string_lossy(), at)?);
                self.lacks_library |= paths.is_empty();
                let instead = paths
                    .first()
                    .map_or("its materials are grey".into(), |twin| format!("{} is used", twin.display()));
                self.scene.notice(at, &format!("cannot find {}; {instead}", quoted(names)));
            }
            for path in paths.iter().filter(|path| read.insert(files::identity(path))) {
                let file = Location::file(path);
                mtl::parse(
                    &files::text(&files::read(&file).map_err(|error| error.named_at(at))?),
                    &file,
                    &mut materials,
                )?;
            }
        }
        Ok(materials)
    }

    /// Models are passed around with the paths of their author's disk, so the bare name is looked for too.
    fn find(&mut self, name: &str, at: &Location) -> Result<Option<PathBuf>> {
        let name = name.trim_matches('"');
        let (beside, main) = (files::folder(&at.path), files::folder(&self.file.path));
        let folders: [&Path; 4] = [beside, main, &main.join("textures"), &main.join("../textures")];
        for name in [name, name.rsplit(['/', '\\']).next().unwrap_or(name)] {
            match self.finder.find(name, &folders, at) {
                Ok(path) if !path.is_dir() => return Ok(Some(path)),
                Err(error) if error.kind != ErrorKind::Io => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Asks for the images of a material, and reports what it has that cannot be rendered.
    fn maps(&mut self, description: &Description, has_uvs: bool) -> Result<Maps> {
        let with_uvs = description.unsupported_with_uvs.iter().filter(|_| has_uvs);
        for (feature, at) in description.unsupported.iter().chain(with_uvs) {
            self.scene
                .approximate(at.unsupported(format!("the statement {}", quoted(feature))), "it is ignored");
        }
        let mut maps = Maps::new();
        for (&slot, Map { name, at, .. }) in description.maps.iter().filter(|_| has_uvs) {
            let Some(path) = self.find(name, at)? else {
                self.scene.notice(at, &format!("cannot find {}; the texture is left out", quoted(name)));
                continue;
            };
            let image = self.images.file(path, slot.encoding(), at);
            if matches!(slot, Slot::Diffuse | Slot::Opacity) {
                self.images.keep_alpha(image);
            }
            maps.insert(slot, image);
        }
        Ok(maps)
    }
}
