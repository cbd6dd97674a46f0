//! XML as a tree of elements that know their lines.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use raywarp_files::{Error, Location, Result, quoted};

use super::MAX_DEPTH;

/// The most attributes of an element. No element of the format needs more than 5.
const MAX_ATTRIBUTES: usize = 16;

pub struct Element {
    pub tag: String,
    /// The attributes that have not been taken yet.
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    pub at: Location,
}

impl Element {
    /// Removes an attribute and returns its value.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let index = self.attributes.iter().position(|attribute| attribute.0 == name)?;
        Some(self.attributes.remove(index).1)
    }

    pub fn require(&mut self, name: &str) -> Result<String> {
        self.take(name)
            .ok_or_else(|| self.at.invalid(format!("<{}> needs the attribute \"{name}\"", self.tag)))
    }

    /// Refuses any attribute or child that is left.
    pub fn finish(&self) -> Result<()> {
        if let Some((name, _)) = self.attributes.first() {
            return Err(self.at.invalid(format!(
                "<{}> does not take the attribute {}",
                self.tag,
                quoted(name)
            )));
        }
        self.children.first().map_or(Ok(()), |child| Err(child.misplaced(&self.tag)))
    }

    pub fn misplaced(&self, parent: &str) -> Error {
        self.at.invalid(format!("<{}> cannot be inside <{parent}>", self.tag))
    }
}

/// The root element of `text`.
pub fn parse(text: &str, file: &Location) -> Result<Element> {
    let mut reader = Reader::from_str(text);
    let (mut counted, mut newlines) = (0, 0);
    let mut locate = |offset: u64| {
        let passed = text.as_bytes().get(counted..offset as usize).unwrap_or_default();
        counted += passed.len();
        newlines += passed.iter().filter(|&&byte| byte == b'\n').count();
        file.line_after(newlines)
    };
    let (mut open, mut root) = (Vec::<Element>::new(), None);
    loop {
        let start = reader.buffer_position();
        let event = reader
            .read_event()
            .map_err(|error| malformed(&locate(reader.error_position()), cause(&error)))?;
        let closed = match event {
            Event::Start(_) if open.len() == MAX_DEPTH => return Err(super::too_deep(&locate(start))),
            Event::Start(tag) => {
                open.push(element(&tag, locate(start))?);
                None
            }
            Event::Empty(tag) => Some(element(&tag, locate(start))?),
            Event::End(_) => open.pop().map(|mut element| {
                element.children.shrink_to_fit();
                element
            }),
            Event::Eof => break,
            // Like Mitsuba, pass over stray text.
            _ => None,
        };
        match (closed, open.last_mut()) {
            (Some(child), Some(parent)) => parent.children.push(child),
            (Some(second), None) if root.is_some() => {
                return Err(malformed(&second.at, "there is a second root element"));
            }
            (Some(first), None) => root = Some(first),
            (None, _) => {}
        }
    }
    match open.pop() {
        Some(unclosed) => Err(malformed(&unclosed.at, format!("<{}> is never closed", unclosed.tag))),
        None => root.ok_or_else(|| malformed(file, "there is no element")),
    }
}

fn element(tag: &BytesStart, at: Location) -> Result<Element> {
    let name = tag.name().0;
    if name.len() > 64 || !name.chars().all(|letter| letter.is_alphanumeric() || "_-:.".contains(letter)) {
        return Err(malformed(&at, format!("{} is not the name of an element", quoted(name))));
    }
    let mut attributes = Vec::new();
    for attribute in tag.attributes() {
        if attributes.len() == MAX_ATTRIBUTES {
            return Err(at.too_large(format!("<{name}> has more than {MAX_ATTRIBUTES} attributes")));
        }
        let attribute = attribute.map_err(|error| malformed(&at, cause(&error)))?;
        let value = attribute
            .normalized_value(XmlVersion::Implicit1_0)
            .map_err(|error| malformed(&at, cause(&error)))?;
        attributes.push((attribute.key.0.to_owned(), value.into_owned()));
    }
    attributes.shrink_to_fit();
    Ok(Element { tag: name.into(), attributes, children: Vec::new(), at })
}

/// The innermost error, which is the one with the details.
fn cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a dyn std::error::Error {
    error.source().map_or(error, cause)
}

fn malformed(at: &Location, reason: impl ToString) -> Error {
    let reason: String =
        reason.to_string().chars().filter(|character| !character.is_control()).take(200).collect();
    at.invalid(format!("malformed XML: {reason}"))
}
