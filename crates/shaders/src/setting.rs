//! Values that a user gives to uniforms, push constants, overrides and macros.

use std::str::FromStr;

use raywarp_compiler::ir::Type;

use crate::error::{Error, Result};

/// `NAME=VALUE`, where the value of a vector, matrix, array or struct lists its numbers with commas between.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// A variable, or a member of one: `camera`, `camera.origin` or, if that is unambiguous, `origin`.
    pub name: String,
    /// The numbers, as text.
    pub value: String,
}

impl FromStr for Setting {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) =
            text.split_once('=').ok_or_else(|| Error::Request("expected NAME=VALUE".to_owned()))?;
        Ok(Self { name: name.trim().to_owned(), value: value.to_owned() })
    }
}

impl Setting {
    /// The `#define` for a macro of this name and value.
    pub(crate) fn as_directive(&self) -> Result<String> {
        let Self { name, value } = self;
        let is_word = |word: &str| {
            word.starts_with(|first: char| !first.is_ascii_digit())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (word, parameters) =
            name.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or((name, "x"));
        if !is_word(word) || !parameters.split(',').map(str::trim).all(is_word) {
            return Err(Error::Request(format!("{name:?} cannot be the name of a macro")));
        }
        if value.contains(['\n', '\r']) {
            return Err(Error::Request(format!("the value of the macro `{name}` must be one line")));
        }
        Ok(format!("#define {name} {value}"))
    }

    /// The bits of its numbers, which must have these types.
    pub(crate) fn words(&self, types: &[Type]) -> Result<Vec<u32>> {
        let (name, numbers) = (&self.name, Vec::from_iter(self.value.split(',').map(str::trim)));
        if numbers.len() != types.len() {
            let (wanted, given) = (types.len(), numbers.len());
            return Err(Error::Request(format!(
                "`{name}` takes {wanted} comma-separated values, not {given}"
            )));
        }
        let word = |(text, ty): (&str, &Type)| {
            let bits = match (ty, text) {
                (Type::Bool | Type::U32, "true" | "1") => Some(1),
                (Type::Bool | Type::U32, "false" | "0") => Some(0),
                (Type::Bool, _) => None,
                (Type::U32, _) => {
                    text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16)).ok()
                }
                (Type::I32, _) => text.parse().ok().map(i32::cast_unsigned),
                (Type::F32, _) => {
                    text.parse().ok().filter(|number: &f32| number.is_finite()).map(f32::to_bits)
                }
            };
            bits.ok_or_else(|| {
                Error::Request(format!("`{name}` takes a value of type {ty}, which `{text}` is not"))
            })
        };
        numbers.into_iter().zip(types).map(word).collect()
    }

    /// The override that it names, with its type and its bits.
    pub(crate) fn as_override(
        &self,
        module: &naga::Module,
    ) -> Result<Option<(naga::Handle<naga::Override>, Type, u32)>> {
        let is_named = |declared: &naga::Override| {
            declared.name.as_ref() == Some(&self.name)
                || declared.id.is_some_and(|id| id.to_string() == self.name)
        };
        let Some((handle, declared)) = module.overrides.iter().find(|(_, declared)| is_named(declared))
        else {
            return Ok(None);
        };
        let ty = match module.types[declared.ty].inner.scalar_kind() {
            Some(naga::ScalarKind::Bool) => Type::Bool,
            Some(naga::ScalarKind::Uint) => Type::U32,
            Some(naga::ScalarKind::Sint) => Type::I32,
            _ => Type::F32,
        };
        Ok(Some((handle, ty, self.words(&[ty])?[0])))
    }
}
