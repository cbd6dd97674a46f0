//! Runs the directives of a scene's files: keeps the graphics state, and notes what they declare.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use glam::{DAffine3, DMat4, DVec3, DVec4};
use raywarp_files as files;
use raywarp_files::{Location, Result, quoted};
use unicode_normalization::UnicodeNormalization;

use super::Builder;
use super::color::ColorSpace;
use super::parameters::{self, Parameter, Statement, Type};
use super::shape::DeclaredShape;
use super::tokens::Tokens;
use crate::GroupId;

/// A reference to a name. As in pbrt, the definition may come later.
#[derive(Clone)]
pub struct Reference {
    pub name: String,
    pub at: Location,
}

impl Reference {
    fn read(tokens: &mut Tokens) -> Result<Self> {
        Ok(Self { at: tokens.location(), name: tokens.string()?.into() })
    }
}

/// The named things of one class. As in pbrt, names are compared in Unicode's normal form C.
pub struct Names<T> {
    class: &'static str,
    defined: HashMap<String, T>,
}

impl<T: Clone> Names<T> {
    fn new(class: &'static str) -> Self {
        Self { class, defined: HashMap::new() }
    }

    fn define(&mut self, Reference { name, at }: Reference, value: T) -> Result<()> {
        match self.defined.entry(name.nfc().collect()) {
            Entry::Occupied(entry) => {
                Err(at.invalid(format!("the {} {} is defined twice", self.class, quoted(entry.key()))))
            }
            Entry::Vacant(entry) => {
                entry.insert(value);
                Ok(())
            }
        }
    }

    /// Looks up `name`. `at` is where it is used.
    pub fn get(&self, name: &str, at: &Location) -> Result<T> {
        let missing = || at.invalid(format!("there is no {} {}", self.class, quoted(name)));
        self.defined
            .get(name)
            .or_else(|| self.defined.get(&String::from_iter(name.nfc())))
            .cloned()
            .ok_or_else(missing)
    }
}

/// Everything that the files declare.
pub struct Declarations {
    /// The last camera, film, filter, sampler and integrator, by their class.
    pub options: HashMap<&'static str, Statement>,
    pub camera_medium: Option<Reference>,
    pub float_textures: Names<Rc<Statement>>,
    pub spectrum_textures: Names<Rc<Statement>>,
    pub materials: Names<Rc<Statement>>,
    pub media: Names<Rc<Statement>>,
    pub objects: Names<GroupId>,
    pub instances: Vec<(Reference, DAffine3)>,
    pub lights: Vec<Statement>,
    pub shapes: Vec<DeclaredShape>,
    /// The factor on the length of every displaced mesh's edges.
    pub edge_scale: f32,
}

impl Default for Declarations {
    fn default() -> Self {
        Self {
            options: HashMap::new(),
            camera_medium: None,
            float_textures: Names::new("float texture"),
            spectrum_textures: Names::new("spectrum texture"),
            materials: Names::new("material"),
            media: Names::new("medium"),
            objects: Names::new("object"),
            instances: Vec::new(),
            lights: Vec::new(),
            shapes: Vec::new(),
            edge_scale: 1.0,
        }
    }
}

/// How the current material was given.
#[derive(Clone)]
pub enum CurrentMaterial {
    Given(Rc<Statement>),
    Named(Reference),
}

/// What a shape takes from the graphics state, besides its transform.
#[derive(Clone)]
pub struct ShapeState {
    pub material: CurrentMaterial,
    pub light: Option<Rc<Statement>>,
    pub inside: Option<Reference>,
    pub outside: Option<Reference>,
    pub reversed: bool,
    /// The object being defined.
    pub group: Option<GroupId>,
}

/// What `AttributeBegin` saves.
#[derive(Clone)]
struct State {
    /// The current transform at the start and at the end of the exposure.
    transforms: [DAffine3; 2],
    /// Which of the two transforms the directives change.
    active: [bool; 2],
    space: ColorSpace,
    /// All the shapes between two changes of this state share it.
    shape_state: Rc<ShapeState>,
    /// The parameters that `Attribute` gives to each of [`TARGETS`].
    attributes: Rc<[Vec<Rc<Parameter>>; 5]>,
}

const TARGETS: [&str; 5] = ["shape", "light", "material", "medium", "texture"];

/// An open `AttributeBegin` or `ObjectBegin`.
struct Block {
    is_object: bool,
    at: Location,
    saved: State,
}

struct Parser<'a> {
    builder: &'a mut Builder,
    state: State,
    blocks: Vec<Block>,
    in_world: bool,
    coordinate_systems: HashMap<String, [DAffine3; 2]>,
}

/// Fills in the builder's declarations from the main file and all that it includes.
pub fn run(builder: &mut Builder, main: &Location) -> Result<()> {
    let material = CurrentMaterial::Given(Rc::new(Statement::implicit("material", "diffuse", main)));
    let shape_state =
        ShapeState { material, light: None, inside: None, outside: None, reversed: false, group: None };
    let state = State {
        transforms: [DAffine3::IDENTITY; 2],
        active: [true; 2],
        space: ColorSpace::Srgb,
        shape_state: Rc::new(shape_state),
        attributes: Rc::default(),
    };
    let mut parser =
        Parser { builder, state, blocks: Vec::new(), in_world: false, coordinate_systems: HashMap::new() };
    parser.file(main, main)?;
    match parser.blocks.last() {
        Some(block) => Err(block.at.invalid("this block is never ended")),
        None if parser.in_world => Ok(()),
        None => Err(main.invalid("the file has no WorldBegin, so it is not a whole scene")),
    }
}

impl Parser<'_> {
    fn file(&mut self, file: &Location, named_at: &Location) -> Result<()> {
        let bytes = self.builder.sources.open(file, named_at)?;
        let text = files::text(&bytes);
        let mut tokens = Tokens::new(&text, file);
        while tokens.peek().is_some() {
            let at = tokens.location();
            let is_name = |word: &&str| word.starts_with(|first: char| first.is_ascii_alphabetic());
            let directive = tokens.word("a directive", |word| Some(word).filter(is_name))?;
            self.directive(directive, &mut tokens, at)?;
        }
        self.builder.sources.close();
        Ok(())
    }

    /// Runs a directive that is allowed anywhere, or else passes it to the handler for the current block.
    fn directive(&mut self, directive: &str, tokens: &mut Tokens, at: Location) -> Result<()> {
        if let Some(step) = transform(directive, tokens, &at)? {
            let replaces = matches!(directive, "Identity" | "Transform");
            for (current, _) in self.state.transforms.iter_mut().zip(self.state.active).filter(|it| it.1) {
                *current = if replaces { step } else { *current * step };
            }
            return Ok(());
        }
        match directive {
            "Include" | "Import" => {
                let file = Location::file(&self.builder.sources.find(&tokens.string()?, &at)?);
                // An imported file leaves the graphics state as it found it.
                let saved = (directive == "Import").then(|| self.state.clone());
                self.file(&file, &at)?;
                if let Some(saved) = saved {
                    self.state = saved;
                }
            }
            "CoordinateSystem" => {
                self.coordinate_systems.insert(tokens.string()?.nfc().collect(), self.state.transforms);
            }
            "CoordSysTransform" => match self
                .coordinate_systems
                .get(&String::from_iter(tokens.string()?.nfc()))
            {
                Some(&transforms) => self.state.transforms = transforms,
                None => self.builder.scene.notice(&at, "an unknown coordinate system is ignored, as in pbrt"),
            },
            "ActiveTransform" => {
                self.state.active = tokens.word("All, StartTime or EndTime", |word| match word {
                    "All" => Some([true, true]),
                    "StartTime" => Some([true, false]),
                    "EndTime" => Some([false, true]),
                    _ => None,
                })?;
            }
            "ColorSpace" => {
                let space = self.builder.tolerate(ColorSpace::named(&tokens.string()?, &at), "it is ignored");
                self.state.space = space.unwrap_or(self.state.space);
            }
            "Option" => self.builder.option(tokens, &at)?,
            "Attribute" => {
                let target = tokens.string()?;
                let Some(index) = TARGETS.iter().position(|&known| known == target) else {
                    return Err(at.invalid(format!(
                        "{} is not one of {}",
                        quoted(&target),
                        TARGETS.join(", ")
                    )));
                };
                let list = &mut Rc::make_mut(&mut self.state.attributes)[index];
                parameters::read_into(list, tokens, self.state.space)?;
                // Each parameter applies only to the statements that have a use for it, so none is reported as unused.
                list.iter().for_each(|parameter| parameter.used.set(true));
            }
            "MakeNamedMedium" => {
                let (name, medium) = self.named("medium", tokens, at)?;
                self.builder.declared.media.define(name, medium)?;
            }
            "MediumInterface" => {
                let inside = Reference::read(tokens)?;
                let outside =
                    if tokens.peek() == Some(b'"') { Reference::read(tokens)? } else { inside.clone() };
                let shape_state = self.shape_state();
                [shape_state.inside, shape_state.outside] =
                    [inside, outside].map(|it| (!it.name.is_empty()).then_some(it));
            }
            "WorldEnd" => return Err(super::older_version(&at, directive)),
            _ if self.in_world => self.world_directive(directive, tokens, at)?,
            _ => self.options_directive(directive, tokens, at)?,
        }
        Ok(())
    }

    fn options_directive(&mut self, directive: &str, tokens: &mut Tokens, at: Location) -> Result<()> {
        let class = match directive {
            "Camera" => {
                self.report_motion(&at);
                self.coordinate_systems.insert("camera".into(), self.state.transforms.map(|it| it.inverse()));
                self.builder.declared.camera_medium = self.state.shape_state.outside.clone();
                "camera"
            }
            "Film" => "film",
            "PixelFilter" => "filter",
            "Sampler" => "sampler",
            "Integrator" => "integrator",
            "Accelerator" => "accelerator",
            "TransformTimes" => return tokens.array::<2>().map(drop),
            "WorldBegin" => {
                self.in_world = true;
                (self.state.transforms, self.state.active) = ([DAffine3::IDENTITY; 2], [true; 2]);
                self.coordinate_systems.insert("world".into(), self.state.transforms);
                return Ok(());
            }
            _ => {
                return Err(at.invalid(format!("{} is not a directive before WorldBegin", quoted(directive))));
            }
        };
        let statement = self.statement(class, tokens, at)?;
        if class == "film" && statement.kind == "image" {
            return Err(super::older_version(&statement.at, &statement));
        }
        self.builder.declared.options.insert(class, statement);
        Ok(())
    }

    fn world_directive(&mut self, directive: &str, tokens: &mut Tokens, at: Location) -> Result<()> {
        match directive {
            "Shape" => {
                self.report_motion(&at);
                let shape = self.statement("shape", tokens, at)?;
                self.builder.declare_shape(&shape, &self.state.shape_state)?;
            }
            // pbrt-v4 makes no difference between the two kinds of block.
            "AttributeBegin" | "TransformBegin" => {
                self.blocks.push(Block { is_object: false, at, saved: self.state.clone() });
            }
            "AttributeEnd" | "TransformEnd" | "ObjectEnd" => match self.blocks.pop() {
                Some(block) if block.is_object == (directive == "ObjectEnd") => self.state = block.saved,
                Some(block) => {
                    return Err(at.invalid(format!("{directive} cannot end the block of {}", block.at)));
                }
                None if directive == "ObjectEnd" => return Err(at.invalid("there is no object to end")),
                None => self
                    .builder
                    .scene
                    .notice(&at, "the end of a block that is not open is ignored, as in pbrt"),
            },
            "ObjectBegin" | "ObjectInstance" if self.state.shape_state.group.is_some() => {
                return Err(at.invalid(format!("{directive} cannot be inside an object")));
            }
            "ObjectBegin" => {
                let objects = &mut self.builder.declared.objects;
                let group = GroupId(objects.defined.len() as u32);
                objects.define(Reference::read(tokens)?, group)?;
                self.blocks.push(Block { is_object: true, at, saved: self.state.clone() });
                self.shape_state().group = Some(group);
            }
            "ObjectInstance" => {
                self.report_motion(&at);
                self.builder.declared.instances.push((Reference::read(tokens)?, self.state.transforms[0]));
            }
            "ReverseOrientation" => self.shape_state().reversed ^= true,
            "Material" => {
                self.shape_state().material =
                    CurrentMaterial::Given(self.statement("material", tokens, at)?.into());
            }
            "NamedMaterial" => self.shape_state().material = CurrentMaterial::Named(Reference::read(tokens)?),
            "MakeNamedMaterial" => {
                let (name, material) = self.named("material", tokens, at)?;
                self.builder.declared.materials.define(name, material)?;
            }
            "Texture" => {
                let name = Reference::read(tokens)?;
                let is_float = tokens.word("\"float\" or \"spectrum\"", |word| match word {
                    "\"float\"" => Some(true),
                    "\"spectrum\"" | "\"color\"" => Some(false),
                    _ => None,
                })?;
                let texture = self.statement("texture", tokens, at)?;
                let declared = &mut self.builder.declared;
                let names =
                    if is_float { &mut declared.float_textures } else { &mut declared.spectrum_textures };
                names.define(name, texture.into())?;
            }
            "LightSource" => {
                let light = self.statement("light", tokens, at)?;
                self.builder.declared.lights.push(light);
            }
            "AreaLightSource" => self.shape_state().light = Some(self.statement("light", tokens, at)?.into()),
            _ => return Err(at.invalid(format!("{} is not a directive after WorldBegin", quoted(directive)))),
        }
        Ok(())
    }

    fn shape_state(&mut self) -> &mut ShapeState {
        Rc::make_mut(&mut self.state.shape_state)
    }

    /// Reads a kind and its parameters.
    fn statement(&mut self, class: &'static str, tokens: &mut Tokens, at: Location) -> Result<Statement> {
        let kind = tokens.string()?.into();
        let target = TARGETS.iter().position(|&target| target == class);
        let mut parameters = target.map_or(Vec::new(), |target| self.state.attributes[target].clone());
        let State { transforms: [to_world, _], space, .. } = self.state;
        parameters::read_into(&mut parameters, tokens, space)?;
        Ok(Statement { class, kind, at, to_world, space, parameters })
    }

    /// Reads a name and its parameters. The parameter `type` gives the statement's kind.
    fn named(
        &mut self,
        class: &'static str,
        tokens: &mut Tokens,
        at: Location,
    ) -> Result<(Reference, Rc<Statement>)> {
        let mut statement = self.statement(class, tokens, at.clone())?;
        let kind = statement.require("type", Type::String)?.string()?.into();
        let name = std::mem::replace(&mut statement.kind, kind);
        Ok((Reference { name, at }, statement.into()))
    }

    fn report_motion(&mut self, at: &Location) {
        if self.state.transforms[0] != self.state.transforms[1] {
            self.builder.scene.approximate(at.unsupported("motion blur"), "things stay where they start");
        }
    }
}

/// The matrix of a directive, if it is a transform.
fn transform(directive: &str, tokens: &mut Tokens, at: &Location) -> Result<Option<DAffine3>> {
    Ok(Some(match directive {
        "Identity" => DAffine3::IDENTITY,
        "Translate" => DAffine3::from_translation(tokens.array()?.into()),
        "Scale" => DAffine3::from_scale(tokens.array()?.into()),
        "Rotate" => {
            let [degrees, axis @ ..] = tokens.array::<4>()?;
            match DVec3::from(axis).try_normalize() {
                Some(axis) => DAffine3::from_axis_angle(axis, degrees.to_radians()),
                None if degrees == 0.0 => DAffine3::IDENTITY,
                None => return Err(at.invalid("the axis of rotation is zero")),
            }
        }
        "LookAt" => {
            let values = tokens.array::<9>()?;
            let [eye, target, up] = [0, 3, 6].map(|first| DVec3::from_slice(&values[first..]));
            let forward = (target - eye).normalize_or_zero();
            let right = up.cross(forward).try_normalize();
            let right =
                right.ok_or_else(|| at.invalid("the line of sight is zero, or lies along the up vector"))?;
            DAffine3::from_cols(right, forward.cross(right), forward, eye).inverse()
        }
        "Transform" | "ConcatTransform" => {
            let matrix = DMat4::from_cols_array(&tokens.array()?);
            let matrix = matrix / matrix.w_axis.w;
            if !matrix.row(3).abs_diff_eq(DVec4::W, 1e-4) {
                return Err(at.unsupported("a projective transform"));
            }
            DAffine3::from_mat4(matrix)
        }
        _ => return Ok(None),
    }))
}
