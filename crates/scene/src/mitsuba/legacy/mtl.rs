//! The materials that Mitsuba 0.x makes of an OBJ file's library.
//!
//! It knows few statements, spelled exactly, and gives them meanings of its own: colours are sRGB, and of a value
//! and a map the later counts.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use glam::{Affine2, Vec3};
use raywarp_files as files;
use raywarp_files::{ErrorKind, Location, Result, quoted};

use super::bsdf::conserving_factor;
use crate::mesh::obj::{argument, statements};
use crate::mitsuba::{Builder, ior, value};
use crate::spectral::SpectralColor;
use crate::{Encoding, Interpolation, Material, MaterialId, Texture, TextureId, Wrap, srgb_to_linear};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot {
    Diffuse,
    Specular,
    Exponent,
    Opacity,
    Bump,
    Illumination,
}

/// The last statement about a [`Slot`].
struct Statement {
    is_map: bool,
    argument: String,
    at: Location,
}

type Description = HashMap<Slot, Statement>;

#[derive(Default)]
pub struct Library {
    /// The folder of the OBJ file, where images are looked for first.
    folder: PathBuf,
    /// The materials that no face has used yet.
    descriptions: HashMap<String, Description>,
    materials: HashMap<String, MaterialId>,
}

fn parse(text: &str, file: &Location) -> Result<HashMap<String, Description>> {
    let mut materials = Vec::<(String, Description)>::new();
    statements(text, |statement, line| {
        let (slot, is_map) = match statement.split_whitespace().next().unwrap_or_default() {
            "newmtl" => {
                materials.push((argument(statement).into(), Description::new()));
                return Ok(());
            }
            "Kd" => (Slot::Diffuse, false),
            "map_Kd" => (Slot::Diffuse, true),
            "Ks" => (Slot::Specular, false),
            "map_Ks" => (Slot::Specular, true),
            "Ns" => (Slot::Exponent, false),
            "d" => (Slot::Opacity, false),
            "map_d" => (Slot::Opacity, true),
            "bump" => (Slot::Bump, true),
            "illum" => (Slot::Illumination, false),
            _ => return Ok(()),
        };
        // Some exporters write every statement, with or without a value.
        if let Some((_, description)) = materials.last_mut().filter(|_| !argument(statement).is_empty()) {
            let (argument, at) = (argument(statement).into(), file.line_after(line));
            description.insert(slot, Statement { is_map, argument, at });
        }
        Ok(())
    })?;
    Ok(materials.into_iter().collect())
}

impl Statement {
    fn numbers(&self) -> Result<Vec3> {
        let text = self.argument.split('#').next().unwrap_or_default();
        Ok(value::one_or_three(text, &self.at)?.as_vec3())
    }
}

/// Turns the error for a missing file into `None`.
fn optional(found: Result<PathBuf>) -> Result<Option<PathBuf>> {
    match found {
        Err(error) if error.kind == ErrorKind::Io => Ok(None),
        other => other.map(Some),
    }
}

impl Builder<'_> {
    /// The library that an OBJ file names at the line `at`. It is read unless it is among the `known` ones.
    pub(super) fn library<'k>(
        &mut self,
        name: &str,
        at: &Location,
        known: &'k mut HashMap<Option<PathBuf>, Library>,
    ) -> Result<&'k mut Library> {
        let path = optional(self.search.find_nearby(name, at))?;
        if path.is_none() {
            self.notice(at, &format!("cannot find {}; its materials are grey", quoted(name)));
        }
        Ok(match known.entry(path) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let mut library = Library { folder: files::folder(&at.path).into(), ..Library::default() };
                if let Some(file) = entry.key().as_deref().map(Location::file) {
                    let bytes = files::read(&file).map_err(|error| error.named_at(at))?;
                    library.descriptions = parse(&files::text(&bytes), &file)?;
                }
                entry.insert(library)
            }
        })
    }

    /// The material `name`, if the library has it.
    pub(super) fn library_material(
        &mut self,
        library: &mut Library,
        name: &str,
    ) -> Result<Option<MaterialId>> {
        if let Some(description) = library.descriptions.remove(name) {
            let material = self.described_material(&description, &library.folder)?;
            library.materials.insert(name.into(), material);
            self.scene.origin.material_names.push((name.into(), material));
        }
        Ok(library.materials.get(name).copied())
    }

    fn described_material(&mut self, description: &Description, folder: &Path) -> Result<MaterialId> {
        let number = |slot| description.get(&slot).map_or(Ok(0.0), |it| it.numbers().map(Vec3::max_element));
        let is_black = |slot| -> Result<bool> {
            Ok(description.get(&slot).is_none_or(|it| !it.is_map) && number(slot)? == 0.0)
        };
        let white = self.constant(Vec3::ONE);
        let material = match number(Slot::Illumination)? as i32 {
            4 | 6 | 7 | 9 => Material::Dielectric {
                eta: ior::BK7 / ior::AIR,
                specular_reflectance: white,
                specular_transmittance: white,
                roughness: None,
            },
            5 | 8 => {
                let parts = ior::conductor("Al").expect("aluminium is in the table");
                let [eta, k] = parts
                    .map(|part| self.constant(SpectralColor::combine([&part], |[part]| part / ior::AIR)));
                Material::Conductor { eta, k, specular_reflectance: white, roughness: None }
            }
            model => {
                if model == 2 && !is_black(Slot::Specular)? && !is_black(Slot::Exponent)? {
                    let cause = description[&Slot::Illumination].at.unsupported("Phong's highlight");
                    self.scene.approximate(cause, "the material is diffuse");
                }
                let reflectance = match description.get(&Slot::Diffuse) {
                    Some(map) if map.is_map => self.map(map, Encoding::Srgb, folder)?,
                    Some(color) => {
                        let color = color.numbers()?.map(srgb_to_linear).clamp(Vec3::ZERO, Vec3::MAX);
                        self.constant(color * conserving_factor(color))
                    }
                    None => self.constant(Vec3::ZERO),
                };
                Material::Diffuse { reflectance }
            }
        };
        let mut material = self.scene.add_material(material);
        if let Some(map) = description.get(&Slot::Bump) {
            let height = self.map(map, Encoding::Linear, folder)?;
            material = self.scene.add_material(Material::BumpMap { height, scale: 1.0, material });
        }
        let opacity = match description.get(&Slot::Opacity) {
            Some(map) if map.is_map => self.map(map, Encoding::Srgb, folder)?,
            Some(value) if value.numbers()? != Vec3::ONE => self.constant(value.numbers()?),
            _ => return Ok(material),
        };
        Ok(self.scene.add_material(Material::Mask { opacity, material }))
    }

    /// The image that a statement names, by its path or else by its bare name. A missing one is black.
    fn map(&mut self, statement: &Statement, encoding: Encoding, folder: &Path) -> Result<TextureId> {
        let Statement { argument, at, .. } = statement;
        // Mitsuba takes only the first word, and so drops options that follow the name.
        let first_word = argument.split_whitespace().next().unwrap_or_default();
        let names =
            [argument, first_word].map(|name| [name, name.rsplit(['/', '\\']).next().unwrap_or(name)]);
        for name in names.as_flattened() {
            let found = self.search.finder.find(name, &[folder], at).or_else(|_| self.search.find(name, at));
            if let Some(path) = optional(found)?.filter(|path| !path.is_dir()) {
                let image = self.assets.image(path, encoding, at);
                let (interpolation, wrap) = (Interpolation::Bilinear, Wrap::Repeat);
                return Ok(self.add_texture(Texture::Image {
                    image,
                    to_uv: Affine2::IDENTITY,
                    interpolation,
                    wrap,
                }));
            }
        }
        self.notice(
            at,
            &format!("cannot find {}; as in Mitsuba 0.x, the texture is black", quoted(argument)),
        );
        Ok(self.constant(Vec3::ZERO))
    }
}
