//! The operations on textures.

use std::collections::BTreeMap;

use super::op::operations;
use super::{MemoryId, Module, Operation};

operations! {
    /// An access to a texture. Its operands and results are all `U32`s, with floats as their bits. Coordinates have three
    /// components, of which a plane ignores the last, and a texel has four.
    TextureOp {
        /// Gives the texel at whole coordinates.
        Load "load" 3,
        /// Gives the filtered value at coordinates from 0 to 1, and a mip level.
        Sample "sample" 4,
        /// Writes a texel: whole coordinates, then its value.
        Store "store" 7,
    }
}

operations! {
    /// What a shader must know of a texture. The first four are read, and the others are planes that are written in
    /// that format. `raywarp_kernel` names a kind by its position here.
    TextureKind {
        Plane "plane" 0,
        Volume "volume" 0,
        FilteredPlane "filtered_plane" 0,
        FilteredVolume "filtered_volume" 0,
        R32Float "r32float" 0,
        Rg32Float "rg32float" 0,
        Rgba32Float "rgba32float" 0,
        Rgba16Float "rgba16float" 0,
        Rgba8Unorm "rgba8unorm" 0,
        Bgra8Unorm "bgra8unorm" 0,
    }
}

impl TextureKind {
    /// Whether it has three dimensions.
    pub fn is_volume(self) -> bool {
        matches!(self, Self::Volume | Self::FilteredVolume)
    }

    /// Whether its sampler interpolates.
    pub fn is_filtered(self) -> bool {
        matches!(self, Self::FilteredPlane | Self::FilteredVolume)
    }

    /// Whether it is written, and not read.
    pub fn is_written(self) -> bool {
        !matches!(self, Self::Plane | Self::Volume) && !self.is_filtered()
    }
}

impl Module {
    /// The buffers that [stand for textures](Operation::Texture), in ascending order.
    pub fn textures(&self) -> Vec<(MemoryId, TextureKind)> {
        let accessed = self.operations().into_iter().filter_map(|operation| match operation {
            Operation::Texture(_, texture, kind) => Some((texture, kind)),
            _ => None,
        });
        BTreeMap::from_iter(accessed).into_iter().collect()
    }
}
