//! Locations for the inputs and outputs that have none.
//!
//! OpenGL matches those by name, and every other API by location. A fragment shader numbers its inputs in their
//! order, and a vertex shader gives each output the location that its name has in the fragment shader.

use std::collections::{HashMap, HashSet};

use naga::{ResourceBinding, ShaderStage, Span};

use super::Lowerer;
use crate::error::Result;

/// An input or output, or a block of them.
#[derive(Clone, Debug)]
pub(super) struct Varying {
    /// The name that it is matched by, which for a block is the block's.
    pub name: String,
    pub span: Span,
    pub is_output: bool,
    /// Whether the source gives its locations. If not, they count from 0 until they are assigned.
    pub is_explicit: bool,
    /// The location of each of its scalars and vectors.
    pub locations: Vec<u32>,
}

/// What a stage shares by name with the other of its program.
#[derive(Debug, Default)]
pub(crate) struct Linkage {
    pub(super) inputs: HashMap<String, Varying>,
    /// The binding of each resource, by its name.
    pub(super) resources: HashMap<String, ResourceBinding>,
    /// An output without a location, if a vertex shader has it among others. A lone output can only match the
    /// first input, but the order of several is the fragment shader's to decide.
    pub ambiguous: Option<Span>,
}

impl Lowerer<'_> {
    pub(super) fn assign_locations(&mut self, varyings: &mut [Varying]) -> Result<()> {
        for is_output in [false, true] {
            let mut own =
                Vec::from_iter(varyings.iter_mut().filter(|varying| varying.is_output == is_output));
            let is_linked = is_output && self.stage == ShaderStage::Vertex;
            if is_linked && own.len() > 1 {
                self.out.linkage.ambiguous =
                    own.iter().find(|output| !output.is_explicit).map(|output| output.span);
            }
            let inputs = self.target.fragment.filter(|_| is_linked).map(|fragment| &fragment.inputs);
            let explicit = own.iter().filter(|varying| varying.is_explicit).map(|varying| &**varying);
            let others = explicit.chain(inputs.into_iter().flat_map(HashMap::values));
            let taken =
                HashSet::<u32>::from_iter(others.flat_map(|varying| varying.locations.iter().copied()));

            let mut next = 0;
            for varying in &mut own {
                let input = inputs.and_then(|inputs| inputs.get(&varying.name));
                let count = varying.locations.len() as u32;
                match input.filter(|input| !input.is_explicit || !varying.is_explicit) {
                    Some(input) => self.follow(varying, input)?,
                    None if varying.is_explicit => {
                        next = varying
                            .locations
                            .iter()
                            .fold(next, |next, last| last.saturating_add(1).max(next));
                    }
                    None => {
                        let is_free =
                            |&first: &u32| (first..first + count).all(|location| !taken.contains(&location));
                        let first = (next..u32::MAX - count).find(is_free);
                        let first = first
                            .ok_or_else(|| self.source.error(varying.span, "no location is left for this"))?;
                        (varying.locations, next) = ((first..first + count).collect(), first + count);
                    }
                }
                if !varying.is_explicit {
                    let Varying { name, locations, .. } = varying;
                    self.out.notes.push(format!("`{name}` had no location, and is now at {}", locations[0]));
                }
            }
        }
        let inputs = varyings.iter().filter(|varying| !varying.is_output);
        self.out.linkage.inputs.extend(inputs.map(|input| (input.name.clone(), input.clone())));
        Ok(())
    }

    /// Gives an `output` the locations of the fragment shader's `input` of the same name.
    fn follow(&self, output: &mut Varying, input: &Varying) -> Result<()> {
        let (name, location) = (&output.name, input.locations[0]);
        if output.locations.len() != input.locations.len() {
            return Err(self
                .source
                .error(output.span, format!("`{name}` has another type in the fragment shader")));
        }
        if output.is_explicit && output.locations != input.locations {
            let message = format!("in the fragment shader `{name}` has no location, and gets {location}");
            return Err(self.source.advise(
                output.span,
                message,
                "give it the same location in both shaders",
            ));
        }
        output.locations.clone_from(&input.locations);
        Ok(())
    }
}
