//! Turns scene files into objects with properties: expands parameters and includes, resolves
//! references, and brings old spellings up to date.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};

use super::object::{Class, Object, Property};
use super::value::{self, Value};
use super::xml::{self, Element};
use super::{MAX_DEPTH, too_deep};
use crate::assets::Finder;

/// Parameters and repeated includes may add this many bytes to a scene, plus [`GROWTH_PER_BYTE`]
/// for each byte of its files. Without a limit, a few lines could double themselves without end.
const FREE_GROWTH: usize = 4 << 20;
const GROWTH_PER_BYTE: usize = 16;
/// The bytes that opening a file again counts for, besides its size.
const REOPEN_COST: usize = 256;
const MAX_PARAMETER_NAME_BYTES: usize = 128;

/// Finds files in the folders that Mitsuba searches.
#[derive(Default)]
pub struct SearchPath {
    /// The folders of `<path>` elements, latest first, and then the main file's folder.
    folders: Vec<PathBuf>,
    pub finder: Finder,
}

impl SearchPath {
    /// Finds a mesh, an image or a spectrum.
    pub fn find(&mut self, name: &str, at: &Location) -> Result<PathBuf> {
        let folders =
            self.folders.iter().map(PathBuf::as_path).chain([files::folder(&at.path), Path::new("")]);
        self.finder.find(name, &folders.collect::<Vec<_>>(), at)
    }

    /// Finds an included file, a folder or a material library. It first looks beside the file that names it.
    pub fn find_nearby(&mut self, name: &str, at: &Location) -> Result<PathBuf> {
        self.finder.find(name, &[files::folder(&at.path)], at).or_else(|_| self.find(name, at))
    }
}

/// Reads all objects of a scene, of which the first is the `<scene>`, and the search path for their files.
pub fn read(file: &Location, defines: &[(String, String)]) -> Result<(Vec<Object>, SearchPath)> {
    let mut reader = Reader {
        objects: Vec::new(),
        ids: HashMap::new(),
        parameters: defines.iter().cloned().collect(),
        unused: defines.iter().map(|define| define.0.clone()).collect(),
        search: SearchPath { folders: vec![files::folder(&file.path).into()], finder: Finder::default() },
        open_files: Vec::new(),
        seen_files: HashSet::new(),
        growth_left: FREE_GROWTH,
    };
    reader.objects.push(Object::new(Class::Scene, "scene".into(), false, file.clone()));
    reader.file(file, file, Scope { parent: 0, legacy: false, depth: 0 })?;
    if let Some((name, _)) = defines.iter().find(|define| reader.unused.contains(&define.0)) {
        return Err(
            file.invalid(format!("the parameter {} is defined, but the scene does not use it", quoted(name)))
        );
    }
    for property in reader.objects.iter_mut().flat_map(|object| &mut object.properties) {
        if let Value::Reference(id) = &property.value {
            property.value = Value::Object(look_up(&reader.ids, id, &property.at)?);
        }
    }
    reader.objects.iter_mut().filter(|object| !object.legacy).for_each(Object::drop_replaced_objects);
    Ok((reader.objects, reader.search))
}

fn look_up(ids: &HashMap<String, usize>, id: &str, at: &Location) -> Result<usize> {
    ids.get(id).copied().ok_or_else(|| at.invalid(format!("nothing has the id {}", quoted(id))))
}

/// The context of an element.
#[derive(Clone, Copy)]
struct Scope {
    /// The index of the object to which the element adds a property.
    parent: usize,
    /// Whether its file is for Mitsuba 0.x.
    legacy: bool,
    /// The number of objects and includes around the element.
    depth: usize,
}

struct Reader {
    objects: Vec<Object>,
    ids: HashMap<String, usize>,
    parameters: HashMap<String, String>,
    /// The caller's parameters that no attribute has named yet.
    unused: HashSet<String>,
    search: SearchPath,
    /// The canonical paths of the file being read and of those that include it.
    open_files: Vec<PathBuf>,
    seen_files: HashSet<PathBuf>,
    growth_left: usize,
}

impl Reader {
    fn file(&mut self, file: &Location, named_at: &Location, scope: Scope) -> Result<()> {
        let (bytes, identity) = self.open(file, named_at)?;
        if self.open_files.contains(&identity) {
            return Err(named_at.invalid(format!("{} includes itself", file.path.display())));
        }
        let mut root = xml::parse(&files::text(&bytes), file)?;
        if root.tag != "scene" && self.open_files.is_empty() {
            return Err(root.at.invalid(format!("a Mitsuba scene starts with <scene>, not <{}>", root.tag)));
        }
        let version = root.require("version")?;
        let major = version.split('.').next().and_then(|major| major.trim().parse::<u32>().ok());
        let major =
            major.ok_or_else(|| root.at.invalid(format!("{} is not a version number", quoted(&version))))?;
        let scope = Scope { legacy: major < 2, ..scope };
        if self.open_files.is_empty() {
            self.objects[0].legacy = scope.legacy;
        }

        self.open_files.push(identity);
        if root.tag == "scene" {
            root.attributes.retain(|(name, _)| !matches!(name.as_str(), "type" | "id" | "name"));
            self.children(root, scope)?;
        } else {
            self.element(root, scope)?;
        }
        self.open_files.pop();
        Ok(())
    }

    /// The bytes and the canonical path of a file.
    fn open(&mut self, file: &Location, named_at: &Location) -> Result<(Vec<u8>, PathBuf)> {
        let bytes = files::read(file)?;
        let identity = file.path.canonicalize().unwrap_or_else(|_| file.path.to_path_buf());
        if self.seen_files.insert(identity.clone()) {
            self.growth_left += GROWTH_PER_BYTE * bytes.len();
        } else {
            self.grow(bytes.len() + REOPEN_COST, named_at)?;
        }
        Ok((bytes, identity))
    }

    fn grow(&mut self, bytes: usize, at: &Location) -> Result<()> {
        self.growth_left = self.growth_left.checked_sub(bytes).ok_or_else(|| {
            at.too_large(format!(
                "parameters and includes grow the scene to over {GROWTH_PER_BYTE} times its size"
            ))
        })?;
        Ok(())
    }

    fn children(&mut self, mut element: Element, scope: Scope) -> Result<()> {
        if scope.depth == MAX_DEPTH {
            return Err(too_deep(&element.at));
        }
        let children = std::mem::take(&mut element.children);
        element.finish()?;
        children
            .into_iter()
            .try_for_each(|child| self.element(child, Scope { depth: scope.depth + 1, ..scope }))
    }

    fn element(&mut self, mut element: Element, scope: Scope) -> Result<()> {
        self.expand(&mut element)?;
        if let Some(class) = Class::of(&element) {
            return self.object(class, element, scope);
        }
        let at = &element.at.clone();
        match element.tag.as_str() {
            "default" => {
                self.parameters.entry(element.require("name")?).or_insert(element.require("value")?);
            }
            "alias" => {
                let object = look_up(&self.ids, &element.require("id")?, at)?;
                self.name_object(element.require("as")?, object, at)?;
            }
            "path" => {
                let folder = self.search.find_nearby(&element.require("value")?, at)?;
                self.search.folders.retain(|known| *known != folder);
                self.search.folders.insert(0, folder);
            }
            "include" => {
                let file = Location::file(&self.search.find_nearby(&element.require("filename")?, at)?);
                let first_added = self.objects[scope.parent].properties.len();
                self.file(&file, at, scope)?;
                if let (Some(name), [only]) =
                    (element.take("name"), &mut self.objects[scope.parent].properties[first_added..])
                {
                    only.rename(name, scope.legacy);
                }
            }
            _ => {
                let value = self.value(&mut element, scope)?;
                let name =
                    if element.tag == "ref" { element.take("name") } else { Some(element.require("name")?) };
                self.add(scope, name, value, at);
            }
        }
        element.finish()
    }

    fn value(&mut self, element: &mut Element, scope: Scope) -> Result<Value> {
        if element.tag == "transform" {
            element.children.iter_mut().try_for_each(|step| self.expand(step))?;
        }
        if scope.legacy {
            // This attribute says whether a colour is a reflectance or a light, which its use shows too.
            element.take("intent");
        }
        let at = &element.at.clone();
        if element.tag == "spectrum"
            && let Some(name) = element.take("filename")
        {
            let file = Location::file(&self.search.find(&name, at)?);
            let spectrum =
                self.open(&file, at).and_then(|(bytes, _)| value::spectrum_file(&files::text(&bytes), &file));
            return spectrum.map(Value::Spectrum).map_err(|error| error.named_at(at));
        }
        value::parse(element, scope.legacy)?.ok_or_else(|| match element.tag.as_str() {
            "translate" | "rotate" | "scale" | "matrix" | "lookat" | "scene" => {
                element.misplaced(self.objects[scope.parent].class.tag())
            }
            tag => at.unsupported(format!("the element <{tag}>")),
        })
    }

    fn object(&mut self, class: Class, mut element: Element, scope: Scope) -> Result<()> {
        let (index, at) = (self.objects.len(), &element.at.clone());
        let inside = Scope { parent: index, ..scope };
        let is_blackbody = element.tag == "blackbody";
        let plugin = if is_blackbody { "blackbody".into() } else { element.require("type")? };
        self.objects.push(Object::new(class, plugin, scope.legacy, at.clone()));
        self.add(scope, element.take("name"), Value::Object(index), at);
        if let Some(id) = element.take("id") {
            self.name_object(id, index, at)?;
        }
        // Mitsuba 0.x has an element for this plugin, with the properties as attributes.
        if is_blackbody {
            for (name, text) in std::mem::take(&mut element.attributes) {
                let number = value::number(text.trim_end_matches(['K', 'k']), at)?;
                self.add(inside, Some(name), Value::Float(number), at);
            }
        }
        self.children(element, inside)
    }

    fn add(&mut self, scope: Scope, name: Option<String>, value: Value, at: &Location) {
        let mut property = Property::new(value, at.clone());
        property.rename(name.unwrap_or_default(), scope.legacy);
        self.objects[scope.parent].properties.push(property);
    }

    fn name_object(&mut self, id: String, object: usize, at: &Location) -> Result<()> {
        if let Some(&earlier) = self.ids.get(&id) {
            return Err(at.invalid(format!(
                "the id {} is already taken at {}",
                quoted(&id),
                self.objects[earlier].at
            )));
        }
        self.objects[object].ids.push(id.clone());
        self.ids.insert(id, object);
        Ok(())
    }

    /// Replaces each `$name` in the attributes, and each `\$` by `$`.
    fn expand(&mut self, element: &mut Element) -> Result<()> {
        for (_, text) in element.attributes.iter_mut().filter(|attribute| attribute.1.contains('$')) {
            let mut pieces = text.split('$');
            let mut expanded = pieces.next().unwrap_or_default().to_owned();
            let mut escaped = expanded.ends_with('\\');
            for piece in pieces {
                if escaped {
                    expanded.pop();
                    expanded.extend(["$", piece]);
                } else {
                    let (name, rest) = self.split_parameter(piece, &element.at)?;
                    self.grow(self.parameters[name].len(), &element.at)?;
                    self.unused.remove(name);
                    expanded.extend([self.parameters[name].as_str(), rest]);
                }
                escaped = piece.ends_with('\\');
            }
            *text = expanded;
        }
        Ok(())
    }

    /// Splits `text` after the longest parameter name that starts it.
    fn split_parameter<'t>(&self, text: &'t str, at: &Location) -> Result<(&'t str, &'t str)> {
        let mut splits =
            (1..=text.len().min(MAX_PARAMETER_NAME_BYTES)).rev().filter_map(|end| text.split_at_checked(end));
        splits.find(|(name, _)| self.parameters.contains_key(*name)).ok_or_else(|| {
            let name = text
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .next()
                .unwrap_or_default();
            at.invalid(format!(
                "the parameter {} has no value: give it a <default>, or define it with -D",
                quoted(name)
            ))
        })
    }
}
