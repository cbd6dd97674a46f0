//! What surrounds a ray: a medium that a shape has named, and the [solids](raywarp_scene::Solid) that the ray is inside.
//!
//! Solids nest and overlap by a stack, the *interior list* of Schmidt and Budge, "Simple Nested Dielectrics in Ray Traced Images", 2002.
//! The one that was entered last fills the space that they share.

use glam::UVec4;
use raywarp_kernel::Data;
use raywarp_scene::MediumId;

use super::{Media, UNCHANGED, VACUUM};

/// What solids are made of. Those of one substance need not be told apart.
#[derive(Clone, Copy, Data, Debug, PartialEq)]
pub(super) struct Substance {
    pub medium: u32,
    /// The index of refraction, or 0 if the boundary bends no light.
    pub eta: f32,
}

/// What a shape does to the surroundings of the rays that leave it.
#[derive(Clone, Copy, Data, Debug)]
pub(super) struct Sides {
    /// The media that it names, or [`UNCHANGED`].
    pub inside: u32,
    pub outside: u32,
    /// The number of its substance, counting from 1, or 0 if it is no solid.
    pub substance: u32,
}

/// The medium and the solids that a ray is in.
#[derive(Clone, Copy, Data, Debug, PartialEq)]
pub struct Surroundings {
    /// The medium that the last shape named. It fills the space outside all solids.
    named: u32,
    /// The numbers of the substances, packed with the innermost lowest into a word for each bit of a number, or all four.
    stack: UVec4,
}

/// The two sides of a surface, for a ray that has come to it.
#[derive(Clone, Copy, Debug)]
pub struct Interface {
    /// What a ray is in that goes back.
    pub before: Surroundings,
    /// What a ray is in that goes through.
    pub beyond: Surroundings,
    /// The index of refraction outside the shape, or 0 if that is a vacuum's.
    pub outer_eta: f32,
    /// Whether the surface lies within a solid that was entered later, so that there is no boundary here at all.
    pub is_void: bool,
    /// Whether the stack has no room for the solid beyond.
    pub overflows: bool,
}

impl Default for Surroundings {
    /// A vacuum.
    fn default() -> Self {
        Self::within(None)
    }
}

impl Surroundings {
    /// Whether it is inside any solid.
    pub(crate) fn is_in_solid(self) -> bool {
        self.stack != UVec4::ZERO
    }

    /// The surroundings of a ray that is in `medium`, and inside no solid.
    pub(crate) fn within(medium: Option<MediumId>) -> Self {
        Self { named: medium.map_or(VACUUM, |id| id.0), stack: UVec4::ZERO }
    }

    /// The same solids, in the medium that is outside those of `other`.
    pub(crate) fn with_medium_of(self, other: Self) -> Self {
        Self { named: other.named, ..self }
    }
}

impl Media {
    /// Whether the scene has solids. In a shader this is a constant.
    #[inline]
    pub fn nest(&self) -> bool {
        self.kinds.0.substance_bits != 0
    }

    /// The number of the medium that fills the space there, or [`VACUUM`].
    #[inline]
    pub fn medium(&self, surroundings: Surroundings) -> u32 {
        if !self.exist() {
            return VACUUM;
        }
        let innermost = if self.nest() { self.top(surroundings.stack) } else { 0 };
        if innermost == 0 { surroundings.named } else { self.substances[innermost as usize - 1].medium }
    }

    /// The sides of `shape`, for a ray in `current` that meets it from the front, if it `enters`, or from behind.
    /// `is_in_contact` says that the ray has just crossed another surface in the same place.
    #[inline]
    pub fn interface(
        &self,
        shape: u32,
        enters: bool,
        is_in_contact: bool,
        current: Surroundings,
    ) -> Interface {
        let current = Surroundings { stack: self.trim(current.stack), ..current };
        let mut interface =
            Interface { before: current, beyond: current, outer_eta: 0.0, is_void: false, overflows: false };
        if !self.exist() && !self.nest() {
            return interface;
        }
        let sides = self.sides[shape as usize];
        let (near, far) = if enters { (sides.outside, sides.inside) } else { (sides.inside, sides.outside) };
        // Surfaces in one place come in any order. One that does not start from the ray's medium should have come earlier.
        if self.exist() && near != UNCHANGED && !(is_in_contact && near != current.named) {
            (interface.before.named, interface.beyond.named) = (near, far);
        }
        if self.nest() && sides.substance != 0 {
            let (substance, stack) = (sides.substance, current.stack);
            if enters {
                interface.beyond.stack = self.push(stack, substance);
                interface.overflows = self.pop(interface.beyond.stack) != stack;
            } else {
                interface.beyond.stack = self.remove(stack, substance);
            }
            let outer = self.innermost_refracting(if enters { stack } else { interface.beyond.stack });
            if outer != 0 && self.substances[substance as usize - 1].eta != 0.0 {
                interface.outer_eta = self.substances[outer as usize - 1].eta;
                interface.is_void =
                    !enters && outer != substance && outer == self.innermost_refracting(stack);
            }
        }
        interface
    }

    /// Clears the words that the scene has no use for, so that a shader keeps no register for them.
    #[inline]
    fn trim(&self, stack: UVec4) -> UVec4 {
        let word = |value: u32, number: u32| if number < self.kinds.0.substance_bits { value } else { 0 };
        UVec4::new(stack.x, word(stack.y, 1), word(stack.z, 2), word(stack.w, 3))
    }

    #[inline]
    fn top(&self, stack: UVec4) -> u32 {
        stack.x & ((1 << self.kinds.0.substance_bits) - 1)
    }

    #[inline]
    fn push(&self, stack: UVec4, substance: u32) -> UVec4 {
        let bits = self.kinds.0.substance_bits;
        let carried = stack >> (32 - bits);
        self.trim((stack << bits) | UVec4::new(substance, carried.x, carried.y, carried.z))
    }

    #[inline]
    fn pop(&self, stack: UVec4) -> UVec4 {
        let bits = self.kinds.0.substance_bits;
        self.trim((stack >> bits) | (UVec4::new(stack.y, stack.z, stack.w, 0) << (32 - bits)))
    }

    /// Takes out the innermost entry for `substance`. Without one it takes the innermost of all, since a closed mesh may
    /// be entered through one material and left through another.
    #[inline]
    fn remove(&self, stack: UVec4, substance: u32) -> UVec4 {
        let (mut rest, mut lifted) = (stack, UVec4::ZERO);
        while self.top(rest) != 0 && self.top(rest) != substance {
            (rest, lifted) = (self.pop(rest), self.push(lifted, self.top(rest)));
        }
        if self.top(rest) == 0 {
            return self.pop(stack);
        }
        rest = self.pop(rest);
        while self.top(lifted) != 0 {
            (rest, lifted) = (self.push(rest, self.top(lifted)), self.pop(lifted));
        }
        rest
    }

    /// The innermost substance that has an index of refraction, or 0.
    #[inline]
    fn innermost_refracting(&self, stack: UVec4) -> u32 {
        let mut rest = stack;
        while self.top(rest) != 0 && self.substances[self.top(rest) as usize - 1].eta == 0.0 {
            rest = self.pop(rest);
        }
        self.top(rest)
    }
}
