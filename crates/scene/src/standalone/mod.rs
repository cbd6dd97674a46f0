//! Reads an OBJ file with its materials, or a PLY file, as a whole scene.

mod material;
mod mtl;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use glam::{Affine3A, Vec3};
use raywarp_files as files;
use raywarp_files::{ErrorKind, Location, Result, quoted};
use raywarp_image::Convention;

use self::material::Maps;
use self::mtl::{Description, Slot};
use crate::assets::{Finder, Images};
use crate::mesh::{self, Format, RawMesh};
use crate::stage::{self, Recentring};
use crate::{Camera, Channel, LoadOptions, Material, Scene, Shape};

pub fn load(file: &Location, format: Format, options: &LoadOptions) -> Result<Scene> {
    let mut reader = Reader {
        scene: stage::empty_scene(),
        finder: Finder::default(),
        images: Images::new(Convention::Viewer),
        lacks_library: false,
        file,
    };
    let mut raw = reader.mesh(format, options)?;
    let names = std::mem::take(&mut raw.materials);
    let library = match format {
        Format::Obj => reader.libraries(&raw.libraries, &names)?,
        _ => names.iter().map(|(name, at)| (name.clone(), Description::of_photograph(name, at))).collect(),
    };
    let meshes = raw.into_meshes();

    let mut appearances = Vec::new();
    for (material, mesh) in &meshes {
        let named = material.map(|material| &names[material]).filter(|(name, _)| !name.is_empty());
        let description = named.and_then(|(name, _)| library.get(name));
        if let Some((name, at)) = named.filter(|_| description.is_none() && !reader.lacks_library) {
            reader.scene.notice(at, &format!("no material is named {}; its faces are grey", quoted(name)));
        }
        let maps = description.zip(named).map(|(it, name)| reader.maps(it, name, mesh.uvs.is_some()));
        let maps = maps.transpose()?;
        appearances.push((named, description, maps.unwrap_or_default()));
    }
    let Reader { mut scene, finder, images, .. } = reader;
    options.accept(&scene)?;
    images.load(0)?.add_to(&mut scene);
    for ((_, mesh), (named, description, maps)) in meshes.into_iter().zip(appearances) {
        let mesh = scene.add_mesh(mesh);
        let (material, emission) = material::build(&mut scene, mesh, description, &maps);
        if let (Material::Mask { opacity, .. }, Some((name, at))) = (scene[material], named)
            && scene.constant(opacity) == Some(Vec3::ZERO)
        {
            scene.notice(at, &format!("the material {} is invisible, by its d or Tr", quoted(name)));
        }
        scene.origin.material_names.extend(named.map(|(name, _)| (name.clone(), material)));
        let shape = Shape::new(crate::Geometry::Mesh(mesh), Affine3A::IDENTITY, material);
        let solid = scene[material].refraction(&scene).map(|_| crate::Solid { medium: None });
        scene.shapes.push(Shape { solid, emission, emits_both_sides: emission.is_some(), ..shape });
    }
    finder.record(&mut scene.origin);
    Ok(scene)
}

struct Reader<'a> {
    file: &'a Location,
    scene: Scene,
    finder: Finder,
    images: Images<'static>,
    /// Whether a material library is missing. Its materials are then not reported one by one.
    lacks_library: bool,
}

impl Reader<'_> {
    fn mesh(&mut self, format: Format, options: &LoadOptions) -> Result<RawMesh> {
        let bytes = files::read_unpacked(self.file)?;
        let mut raw = mesh::decode_raw(format, &bytes, Recentring::NONE, self.file)?;
        if let Some(recentring) = Recentring::of(&raw.mesh.positions) {
            drop(raw);
            self.scene.notice(self.file, &recentring.to_string());
            raw = mesh::decode_raw(format, &bytes, recentring, self.file)?;
        }
        if let Some(at) = &raw.first_line {
            self.scene.notice(at, "points and lines have no area, and are left out");
        }
        if raw.is_z_up {
            self.scene.camera.to_world = Camera::look_at(Vec3::ZERO, Vec3::Y, Vec3::Z);
        }
        if raw.mesh.triangles.is_empty() {
            if raw.mesh.positions.is_empty() {
                return Err(self.file.unsupported("a model without faces"));
            }
            self.scene
                .approximate(self.file.unsupported("a point cloud"), "each point is a small tetrahedron");
            options.accept(&self.scene)?;
            raw = RawMesh::of_points(&raw.mesh);
        }
        Ok(raw)
    }

    /// Reads the materials of all libraries, by name. Of two with one name, that of the first library counts. `used`
    /// lists the names that faces have.
    fn libraries(
        &mut self,
        statements: &[(String, Location)],
        used: &[(String, Location)],
    ) -> Result<HashMap<String, Description>> {
        // The fallback is the library with the OBJ file's own name: a renamed pair of files keeps the old name in its
        // statement, and some files have no statement.
        let sibling = self.file.path.with_extension("mtl");
        let sibling = raywarp_files::name_of(sibling.file_name().unwrap_or_default().as_ref());
        let mut libraries = Vec::new();
        for (names, at) in statements {
            // The statement holds one name with spaces, or several.
            let whole = self.find(names, at)?;
            let mut found = vec![(names.as_str(), whole)];
            if found[0].1.is_none() {
                let each = names.split_whitespace().map(|name| Ok((name, self.find(name, at)?)));
                let each = each.collect::<Result<Vec<_>>>()?;
                found = if each.iter().any(|(_, path)| path.is_some()) { each } else { found };
            }
            for (name, mut path) in found {
                if path.is_none() {
                    path = self.find(&sibling, at)?;
                    self.lacks_library |= path.is_none();
                    let instead = path.as_ref().map(|sibling| format!("{} is used", sibling.display()));
                    let instead = instead.as_deref().unwrap_or("its materials are grey");
                    self.scene.notice(at, &format!("cannot find {}; {instead}", quoted(name)));
                }
                libraries.extend(path.map(|path| (path, at)));
            }
        }
        if let ([], [(_, at), ..]) = (statements, used) {
            self.finder.is_new_since_first_release = true;
            libraries.extend(self.find(&sibling, at)?.map(|path| (path, at)));
        }
        let (mut materials, mut read) = (HashMap::new(), HashSet::new());
        for (path, at) in libraries.iter().filter(|(path, _)| read.insert(files::canonical(path))) {
            for (name, description) in self.library(&Location::file(path), at)? {
                materials.entry(name).or_insert(description);
            }
        }
        Ok(materials)
    }

    fn library(&mut self, file: &Location, at: &Location) -> Result<HashMap<String, Description>> {
        let mut materials = HashMap::new();
        let bytes = files::read(file).map_err(|error| error.named_at(at))?;
        mtl::parse(&files::text(&bytes), file, &mut materials)?;
        // Some exporters write the opacity as `Tr`, which is meant to be the transparency. They are recognised by a
        // library in which no material would be opaque.
        let transparency = |it: &Description| {
            it.values
                .get(&Slot::Transparency)
                .filter(|_| !it.values.contains_key(&Slot::Opacity))
                .map(|it| it.x)
        };
        if materials.values().all(|it| transparency(it).is_some_and(|share| share > 0.0)) {
            for description in materials.values_mut().filter(|it| transparency(it) >= Some(1.0)) {
                description.values.remove(&Slot::Transparency);
                self.scene.notice(file, "no material would be opaque, so \"Tr 1\" is taken to mean that");
            }
        }
        Ok(materials)
    }

    /// Finds a file, if it exists. Models often keep the paths of their author's disk, so the name is also tried
    /// without its folders.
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

    /// Requests the images of a material, and reports whatever in it cannot be rendered.
    fn maps(
        &mut self,
        description: &Description,
        (name, used_at): &(String, Location),
        has_uvs: bool,
    ) -> Result<Maps> {
        let with_uvs = description.unsupported_with_uvs.iter().filter(|_| has_uvs);
        for (feature, at) in description.unsupported.iter().chain(with_uvs) {
            self.scene
                .approximate(at.unsupported(format!("the statement {}", quoted(feature))), "it is ignored");
        }
        for (keyword, at) in &description.unknown {
            self.scene.notice(at, &format!("the unknown statement {} is ignored", quoted(keyword)));
        }
        let is_anisotropic = description.values.get(&Slot::Anisotropy).is_some_and(|amount| amount.x > 0.0);
        if !has_uvs && (is_anisotropic || !description.maps.is_empty()) {
            let text = format!(
                "the faces of {} have no texture coordinates for its maps or anisotropy",
                quoted(name)
            );
            self.scene.notice(used_at, &text);
        }
        let mut maps = Maps::new();
        for (&slot, map) in description.maps.iter().filter(|_| has_uvs) {
            let is_new_library = self.finder.is_new_since_first_release;
            self.finder.is_new_since_first_release |= map.is_new_since_first_release;
            let found = self.find(&map.name, &map.at)?;
            self.finder.is_new_since_first_release = is_new_library;
            let Some(path) = found else {
                self.scene
                    .notice(&map.at, &format!("cannot find {}; the texture is left out", quoted(&map.name)));
                continue;
            };
            let image = self.images.file(path, map.encoding.unwrap_or(slot.encoding()), &map.at);
            if matches!(slot, Slot::Diffuse | Slot::Opacity) || map.channel == Some(Channel::Alpha) {
                self.images.keep_alpha(image);
            }
            maps.insert(slot, image);
        }
        Ok(maps)
    }
}
