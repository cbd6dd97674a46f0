//! Lists of typed parameters, and the statements that carry them.

use std::cell::{Cell, OnceCell};
use std::fmt;
use std::rc::Rc;

use glam::{DAffine3, Vec3};
use raywarp_color::Spectrum;
use raywarp_files::{Error, Location, Result, quoted};

use super::color::ColorSpace;
use super::tokens::Tokens;

/// The most parameters in a list, which is searched linearly. The longest meaningful list has about 20.
const MAX_PARAMETERS: usize = 256;

/// The type of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Integer,
    Float,
    Point2,
    Vector2,
    Point3,
    Vector3,
    Normal,
    Rgb,
    Blackbody,
    Spectrum,
    String,
    Texture,
}

impl Type {
    /// The types that give a colour.
    pub const COLORS: [Self; 3] = [Self::Rgb, Self::Blackbody, Self::Spectrum];

    /// Each type's own name, and then those that exporters still write.
    const NAMES: [(&str, Self); 17] = [
        ("float", Self::Float),
        ("integer", Self::Integer),
        ("string", Self::String),
        ("point3", Self::Point3),
        ("point2", Self::Point2),
        ("normal", Self::Normal),
        ("rgb", Self::Rgb),
        ("texture", Self::Texture),
        ("bool", Self::Bool),
        ("spectrum", Self::Spectrum),
        ("blackbody", Self::Blackbody),
        ("vector3", Self::Vector3),
        ("vector2", Self::Vector2),
        ("point", Self::Point3),
        ("vector", Self::Vector3),
        ("normal3", Self::Normal),
        ("color", Self::Rgb),
    ];
}

/// One name and its values, which are all in the list that suits its type.
pub struct Parameter {
    pub kind: Type,
    pub name: String,
    pub at: Location,
    /// The colour space of an `rgb` value.
    pub space: ColorSpace,
    pub floats: Vec<f32>,
    /// The values of an integer or a Boolean parameter.
    pub integers: Vec<i32>,
    pub strings: Vec<String>,
    /// Whether anything has read the parameter.
    pub used: Cell<bool>,
    /// The spectrum that it lists or whose file it names, once that has been read. All its uses share the samples.
    pub spectrum: OnceCell<Spectrum>,
}

impl Parameter {
    /// Reads a declaration such as `"float radius"` and the values after it.
    fn read(tokens: &mut Tokens, space: ColorSpace) -> Result<Self> {
        let at = tokens.location();
        let declaration = tokens.string()?;
        let mut words = declaration.split_ascii_whitespace();
        let (Some(kind), Some(name)) = (words.next(), words.next()) else {
            return Err(at.invalid(format!("{} is not a parameter's type and name", quoted(&declaration))));
        };
        let Some(&(_, kind)) = Type::NAMES.iter().find(|entry| entry.0 == kind) else {
            return Err(at.invalid(format!("{} is not a type of parameter", quoted(kind))));
        };
        let (mut floats, mut integers, mut strings) = (Vec::new(), Vec::new(), Vec::new());
        let is_text = matches!(kind, Type::String | Type::Texture);
        match kind {
            Type::Bool => integers = tokens.list(|tokens| tokens.boolean().map(i32::from))?,
            Type::Integer => integers = tokens.numbers()?,
            _ if is_text || kind == Type::Spectrum && tokens.strings_follow() => {
                strings = tokens.list(|tokens| tokens.string().map(String::from))?;
            }
            _ => floats = tokens.numbers()?,
        }
        Ok(Self {
            kind,
            name: name.into(),
            at,
            space,
            floats,
            integers,
            strings,
            used: Cell::new(false),
            spectrum: OnceCell::new(),
        })
    }

    pub fn invalid(&self, problem: impl fmt::Display) -> Error {
        self.at.invalid(format!("{self} {problem}"))
    }

    /// This parameter's `values` as an array, or an error unless there are `N` of them.
    pub fn exactly<'a, T, const N: usize>(&self, values: &'a [T]) -> Result<&'a [T; N]> {
        let noun = if N == 1 { "value" } else { "values" };
        values.try_into().map_err(|_| self.invalid(format!("must have {N} {noun}, but has {}", values.len())))
    }

    /// This parameter's `values` in groups of `N`, or an error if some are left over.
    pub fn groups<'a, T, const N: usize>(&self, values: &'a [T]) -> Result<&'a [[T; N]]> {
        match values.as_chunks() {
            (groups, []) => Ok(groups),
            _ => Err(self.invalid(format!("has {} values, which is not a multiple of {N}", values.len()))),
        }
    }

    pub fn float(&self) -> Result<f32> {
        self.exactly(&self.floats).map(|&[value]| value)
    }

    pub fn string(&self) -> Result<&str> {
        self.exactly(&self.strings).map(|[value]| value.as_str())
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = Type::NAMES.iter().find(|entry| entry.1 == self.kind).map_or("", |entry| entry.0);
        f.write_str(&quoted(&format!("{kind} {}", self.name)))
    }
}

/// Reads the parameters that follow into `list`. Each replaces an earlier one of its name and type.
pub fn read_into(list: &mut Vec<Rc<Parameter>>, tokens: &mut Tokens, space: ColorSpace) -> Result<()> {
    while tokens.peek() == Some(b'"') {
        let new = Parameter::read(tokens, space)?;
        list.retain(|old| old.kind != new.kind || old.name != new.name);
        if list.len() == MAX_PARAMETERS {
            return Err(new.at.too_large(format!("the list has more than {MAX_PARAMETERS} parameters")));
        }
        list.push(Rc::new(new));
    }
    Ok(())
}

/// A directive that describes one thing, such as `Shape "sphere" "float radius" 2`.
pub struct Statement {
    /// What the statement describes, such as `shape`.
    pub class: &'static str,
    /// Which kind of that it is, such as `sphere`.
    pub kind: String,
    pub at: Location,
    /// The current transform.
    pub to_world: DAffine3,
    /// The current colour space.
    pub space: ColorSpace,
    /// The parameters from `Attribute` directives, and then the statement's own.
    pub parameters: Vec<Rc<Parameter>>,
}

impl Statement {
    /// The default for a statement that the scene leaves out.
    pub fn implicit(class: &'static str, kind: &str, at: &Location) -> Self {
        let (to_world, space) = (DAffine3::IDENTITY, ColorSpace::Srgb);
        Self { class, kind: kind.into(), at: at.clone(), to_world, space, parameters: Vec::new() }
    }

    /// The last parameter called `name` that has one of `types`. All that match are marked as used.
    pub fn find(&self, name: &str, types: &[Type]) -> Option<&Rc<Parameter>> {
        let matches = self.parameters.iter().filter(|it| it.name == name && types.contains(&it.kind));
        matches.fold(None, |_, it| {
            it.used.set(true);
            Some(it)
        })
    }

    pub fn require(&self, name: &str, kind: Type) -> Result<&Rc<Parameter>> {
        self.find(name, &[kind]).ok_or_else(|| self.invalid(format!("lacks the parameter \"{name}\"")))
    }

    /// Accepts parameters that do not change the image.
    pub fn ignore(&self, names: &[&str]) {
        self.parameters
            .iter()
            .filter(|it| names.contains(&it.name.as_str()))
            .for_each(|it| it.used.set(true));
    }

    pub fn ignore_all(&self) {
        self.parameters.iter().for_each(|it| it.used.set(true));
    }

    pub fn invalid(&self, problem: impl fmt::Display) -> Error {
        self.at.invalid(format!("{self} {problem}"))
    }

    /// Where the parameter `name` is, or else the statement.
    pub fn location(&self, name: &str) -> &Location {
        self.parameters.iter().rfind(|it| it.name == name).map_or(&self.at, |it| &it.at)
    }

    pub fn float(&self, name: &str, default: f32) -> Result<f32> {
        self.find(name, &[Type::Float]).map_or(Ok(default), |it| it.float())
    }

    fn whole(&self, name: &str, kind: Type) -> Result<Option<i32>> {
        self.find(name, &[kind]).map(|it| it.exactly(&it.integers).map(|&[value]| value)).transpose()
    }

    pub fn integer(&self, name: &str, default: i32) -> Result<i32> {
        Ok(self.whole(name, Type::Integer)?.unwrap_or(default))
    }

    /// An integer that is not negative.
    pub fn count(&self, name: &str, default: u32) -> Result<u32> {
        let count = self.whole(name, Type::Integer)?.map_or(Ok(default), u32::try_from);
        count.map_err(|_| self.location(name).invalid(format!("\"integer {name}\" must not be negative")))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.whole(name, Type::Bool)?.map_or(default, |value| value != 0))
    }

    pub fn string<'a>(&'a self, name: &str, default: &'a str) -> Result<&'a str> {
        self.find(name, &[Type::String]).map_or(Ok(default), |it| it.string())
    }

    /// The meaning of a string among `choices`, of which the first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let given = self.string(name, choices[0].0)?;
        choices.iter().find(|choice| choice.0 == given).map(|choice| choice.1).ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|choice| choice.0)).join(", ");
            self.location(name).invalid(format!("the {name} {} is not one of {names}", quoted(given)))
        })
    }

    /// A parameter of exactly `N` numbers.
    pub fn array<const N: usize>(&self, name: &str, kind: Type) -> Result<Option<[f32; N]>> {
        self.find(name, &[kind]).map(|it| it.exactly(&it.floats).copied()).transpose()
    }

    pub fn point(&self, name: &str, default: Vec3) -> Result<Vec3> {
        Ok(self.array(name, Type::Point3)?.map_or(default, Vec3::from))
    }

    /// A list of vectors of `N` numbers each.
    pub fn vectors<V: From<[f32; N]>, const N: usize>(
        &self,
        name: &str,
        kind: Type,
    ) -> Result<Option<Vec<V>>> {
        let vectors = |it: &Rc<Parameter>| Ok(it.groups(&it.floats)?.iter().map(|&v| V::from(v)).collect());
        self.find(name, &[kind]).map(vectors).transpose()
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} {}", self.class, quoted(&self.kind))
    }
}
