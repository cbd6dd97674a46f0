//! The types that an output's language lacks, where naga's writer would not say so.

use naga::valid::ModuleInfo;
use naga::{Handle, ImageClass, ImageDimension, Scalar, Type, TypeInner};

use super::{Format, Output};
use crate::error::Result;

impl Output<'_> {
    pub(super) fn check_types(&self, info: &ModuleInfo) -> Result<()> {
        // A source in WGSL has only types that its own host takes.
        if self.format == Format::Wgsl && self.is_wgsl() {
            return Ok(());
        }
        let globals = &self.module.global_variables;
        // From WGSL, GLSL gets only what its one entry point uses.
        let is_pruned = self.is_wgsl() && matches!(self.format, Format::Glsl(_));
        let mut written =
            globals.iter().filter(|&(handle, _)| !is_pruned || !info.get_entry_point(0)[handle].is_empty());
        let found = written.find_map(|(handle, global)| Some((handle, self.missing(global.ty)?)));
        found.map_or(Ok(()), |(handle, (what, help))| Err(self.lacks(globals.get_span(handle), what, help)))
    }

    /// What the output lacks of a type, and a way out.
    fn missing(&self, ty: Handle<Type>) -> Option<(&'static str, &'static str)> {
        const FLAT: &str = "use a two-dimensional texture";
        Some(match (&self.module.types[ty].inner, self.format) {
            (TypeInner::Array { base, .. } | TypeInner::BindingArray { base, .. }, _) => {
                return self.missing(*base);
            }
            (TypeInner::Struct { members, .. }, _) => {
                return members.iter().find_map(|member| self.missing(member.ty));
            }
            (TypeInner::Image { class: ImageClass::External, .. }, _) => ("external textures", FLAT),
            (_, Format::SpirV) => return None,
            (TypeInner::Atomic(Scalar::F32), Format::Wgsl | Format::Glsl(_) | Format::Hlsl) => {
                ("atomic floats", "keep the bits in an integer, and change it by comparing and exchanging")
            }
            (TypeInner::Image { dim: ImageDimension::D1, class: ImageClass::Depth { .. }, .. }, _) => {
                ("depth texture of one dimension that raywarp can write", FLAT)
            }
            (TypeInner::Image { dim, arrayed: true, class }, Format::Wgsl)
                if *dim == ImageDimension::D1 || class.is_multisampled() =>
            {
                ("arrays of such textures", FLAT)
            }
            _ => return None,
        })
    }
}
