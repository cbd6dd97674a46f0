//! Plugins and their properties. Reading a property marks it as used, so that unused ones can be refused.

use std::cell::Cell;
use std::collections::HashSet;

use glam::{DAffine3, DVec3};
use raywarp_files::{Error, Location, Result, quoted};

use super::value::Value;
use super::xml::Element;

/// A kind of plugin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Scene,
    Integrator,
    Sensor,
    Sampler,
    Film,
    Filter,
    Shape,
    Bsdf,
    Texture,
    Emitter,
    Medium,
    Phase,
    Volume,
}

impl Class {
    const TAGS: [(Self, &str); 12] = [
        (Self::Integrator, "integrator"),
        (Self::Sensor, "sensor"),
        (Self::Sampler, "sampler"),
        (Self::Film, "film"),
        (Self::Filter, "rfilter"),
        (Self::Shape, "shape"),
        (Self::Bsdf, "bsdf"),
        (Self::Texture, "texture"),
        (Self::Emitter, "emitter"),
        (Self::Medium, "medium"),
        (Self::Phase, "phase"),
        (Self::Volume, "volume"),
    ];

    /// The class of the object that `element` declares, if it declares one.
    pub fn of(element: &Element) -> Option<Self> {
        match element.tag.as_str() {
            "spectrum" if element.attributes.iter().any(|attribute| attribute.0 == "type") => {
                Some(Self::Texture)
            }
            "blackbody" => Some(Self::Texture),
            tag => Self::TAGS.iter().find(|entry| entry.1 == tag).map(|entry| entry.0),
        }
    }

    pub fn tag(self) -> &'static str {
        Self::TAGS.iter().find(|entry| entry.0 == self).map_or("scene", |entry| entry.1)
    }
}

pub struct Property {
    /// The name in Mitsuba 3's spelling. It is empty for a nested object without a name.
    pub name: String,
    /// The name as the file has it.
    pub spelling: String,
    pub value: Value,
    pub at: Location,
    pub used: Cell<bool>,
}

impl Property {
    pub fn new(value: Value, at: Location) -> Self {
        Self { name: String::new(), spelling: String::new(), value, at, used: Cell::new(false) }
    }

    pub fn rename(&mut self, spelling: String, legacy: bool) {
        self.name = if legacy { snake_case(&spelling) } else { spelling.clone() };
        self.spelling = spelling;
    }

    /// Says that the value is not what it must be.
    pub fn must_be(&self, expected: &str) -> Error {
        self.at.invalid(format!("{} must be {expected}", quoted(&self.spelling)))
    }
}

/// Converts a name of Mitsuba 0.x, such as `intIOR`, to Mitsuba 3's spelling, `int_ior`.
fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
        previous = letter;
    }
    snake
}

/// A type that a property can be read as.
pub trait FromValue<'a>: Sized {
    const DESCRIPTION: &'static str;

    fn from_value(value: &'a Value) -> Option<Self>;
}

macro_rules! from_value {
    ($type:ty, $description:literal, $($pattern:pat => $result:expr),+) => {
        impl<'a> FromValue<'a> for $type {
            const DESCRIPTION: &'static str = $description;

            fn from_value(value: &'a Value) -> Option<Self> {
                match *value {
                    $($pattern => $result,)+
                    _ => None,
                }
            }
        }
    };
}

from_value!(bool, "a <boolean>", Value::Boolean(value) => Some(value));
from_value!(i64, "an <integer>", Value::Integer(value) => Some(value));
from_value!(u32, "an <integer> from 0 to 4294967295", Value::Integer(value) => value.try_into().ok());
from_value!(f64, "a <float>", Value::Float(value) => Some(value), Value::Integer(value) => Some(value as f64));
from_value!(f32, "a <float>", Value::Float(value) => Some(value as f32), Value::Integer(value) => Some(value as f32));
from_value!(&'a str, "a <string>", Value::String(ref value) => Some(value));
from_value!(DVec3, "a <point> or <vector>", Value::Vector(value) => Some(value));
from_value!(DAffine3, "a <transform>", Value::Transform(ref value) => Some(**value));

pub struct Object {
    pub class: Class,
    pub plugin: String,
    /// Whether its file is for Mitsuba 0.x.
    pub legacy: bool,
    pub at: Location,
    pub properties: Vec<Property>,
    /// Its id and aliases.
    pub ids: Vec<String>,
}

impl Object {
    pub fn new(class: Class, plugin: String, legacy: bool, at: Location) -> Self {
        Self { class, plugin, legacy, at, properties: Vec::new(), ids: Vec::new() }
    }

    /// Marks the property `name` as used and returns it.
    pub fn property(&self, name: &str) -> Option<&Property> {
        self.properties
            .iter()
            .find(|property| property.name == name)
            .inspect(|property| property.used.set(true))
    }

    pub fn has(&self, name: &str) -> bool {
        self.properties.iter().any(|property| property.name == name)
    }

    /// Where the property `name` is, or else the object.
    pub fn location(&self, name: &str) -> &Location {
        self.property(name).map_or(&self.at, |property| &property.at)
    }

    pub fn get<'a, T: FromValue<'a>>(&'a self, name: &str) -> Result<Option<T>> {
        let read = |property: &'a Property| {
            T::from_value(&property.value).ok_or_else(|| property.must_be(T::DESCRIPTION))
        };
        self.property(name).map(read).transpose()
    }

    pub fn get_or<'a, T: FromValue<'a>>(&'a self, name: &str, default: T) -> Result<T> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    pub fn require<'a, T: FromValue<'a>>(&'a self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| self.lacks(name))
    }

    pub fn lacks(&self, name: &str) -> Error {
        self.at.invalid(format!("{self} needs the property \"{name}\""))
    }

    pub fn to_world(&self) -> Result<DAffine3> {
        self.get_or("to_world", DAffine3::IDENTITY)
    }

    /// The meaning of a string property, in any letter case. The first choice is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(property) = self.property(name) else { return Ok(choices[0].1) };
        let given: &str = self.require(name)?;
        let chosen =
            choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(given)).map(|choice| choice.1);
        chosen.ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
            property.must_be(&format!("one of {}, not {}", names.join(", "), quoted(given)))
        })
    }

    /// Refuses the object if it has both properties.
    pub fn exclusive(&self, first: &str, second: &str) -> Result<()> {
        if self.has(first) && self.has(second) {
            return Err(self.at.invalid(format!("{self} takes \"{first}\" or \"{second}\", but not both")));
        }
        Ok(())
    }

    /// Accepts properties that do not change the converged image.
    pub fn ignore(&self, names: &[&str]) {
        for name in names {
            self.property(name);
        }
    }

    pub fn unknown_plugin(&self) -> Error {
        self.at.unsupported(self)
    }

    /// Keeps only the last of several objects under one name, as Mitsuba 3 does.
    pub fn drop_replaced_objects(&mut self) {
        let mut names = HashSet::new();
        self.properties.reverse();
        self.properties.retain(|it| {
            it.name.is_empty() || !matches!(it.value, Value::Object(_)) || names.insert(it.name.clone())
        });
        self.properties.reverse();
    }

    /// Refuses the first property that nothing has read. `objects` holds all the objects of the document.
    pub fn finish(&self, objects: &[Object]) -> Result<()> {
        let Some(left) = self.properties.iter().find(|property| !property.used.get()) else { return Ok(()) };
        let repeats = |other: &Property| other.used.get() && other.name == left.name;
        let name = quoted(&left.spelling);
        Err(match left.value {
            Value::Object(index) if left.name.is_empty() => {
                left.at.invalid(format!("{self} has no use for {}", objects[index]))
            }
            _ if self.properties.iter().any(repeats) => left.at.invalid(format!("{name} is given twice")),
            _ => left.at.invalid(format!("{self} has no property {name}")),
        })
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.class {
            Class::Scene => f.write_str("the scene"),
            class => write!(f, "the {} {}", class.tag(), quoted(&self.plugin)),
        }
    }
}
