//! The samples of a render so far, and the image that they make.

use std::path::Path;

use glam::{DVec3, UVec2};
use raywarp_kernel::Buffer;
use raywarp_scene::{Crop, Image, Pixels, output};

use crate::Error;
use crate::kernels::film::{Layout, Sum};
use crate::kernels::filter::Filter;

/// The side of the squares of cells that are rendered together.
const TILE: u32 = 8;

/// The sums of the samples rendered so far. They stay on the device, and their size does not depend on
/// the number of samples.
#[derive(Debug)]
pub struct Film {
    window: Crop,
    pub(crate) layout: Layout,
    pub(crate) sums: Buffer<Sum>,
    /// The samples that every pixel has.
    pub(crate) spp: u64,
}

/// A rendered image, with the work that went into it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendering {
    /// Linear RGB radiance, all of it finite.
    pub image: Image,
    /// The paths traced: one for each sample of each pixel.
    pub paths: u64,
    /// The rays traced, shadow rays included.
    pub rays: u64,
    /// The paths whose radiance overflowed or was not a number. They count as black, so tell the user.
    pub invalid_paths: u64,
}

impl Rendering {
    /// Writes the image atomically, in the format that the extension names.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), raywarp_scene::Error> {
        output::write(path, self.image.width, self.image.height, &self.image.to_rgb())
    }
}

impl Film {
    /// The most pixels in a film, which is 32,768 squared.
    pub const MAX_PIXELS: u64 = 1 << 30;

    /// An empty film with at least `sums` sums, unless it would have more than `spp` to a pixel. If `scattered`,
    /// any run of its cells is an even sample of the image, and so predicts the cost of the next.
    pub(crate) fn new(
        window: Crop,
        filter: &Filter,
        sums: u32,
        spp: u32,
        scattered: bool,
    ) -> Result<Self, Error> {
        let pixels = u64::from(window.size.x) * u64::from(window.size.y);
        if pixels > Self::MAX_PIXELS {
            return Err(Error::FilmTooLarge { width: window.size.x, height: window.size.y });
        }
        let lanes = sums.div_ceil(pixels as u32).next_power_of_two().min(spp);
        let size = window.size + 2 * filter.border();
        let across = size.x.div_ceil(TILE);
        let mut tiles = Vec::from_iter(0..across * size.y.div_ceil(TILE));
        if scattered {
            tiles.sort_unstable_by_key(|tile| tile.reverse_bits());
        }
        let mut positions = vec![0; size.element_product() as usize];
        let mut cells = Vec::with_capacity(positions.len());
        for tile in tiles {
            let start = UVec2::new(tile % across, tile / across) * TILE;
            let end = (start + TILE).min(size);
            for y in start.y..end.y {
                for x in start.x..end.x {
                    positions[(y * size.x + x) as usize] = cells.len() as u32;
                    cells.push((window.offset.x + x) | (window.offset.y + y) << 16);
                }
            }
        }
        let layout = Layout { cells: cells.into(), positions: positions.into(), width: window.size.x, lanes };
        Ok(Self { window, layout, sums: Buffer::zeroed(pixels as usize * lanes as usize), spp: 0 })
    }

    /// The number of pixels.
    pub fn pixels(&self) -> u64 {
        self.window.size.element_product().into()
    }

    /// The samples that every pixel has so far.
    pub fn spp(&self) -> u64 {
        self.spp
    }

    /// Fetches the sums and averages them. A film without samples is black.
    pub fn develop(&self) -> Result<Rendering, Error> {
        let (size, lanes) = (self.window.size, self.layout.lanes);
        let sums = self.sums.read().map_err(raywarp_runtime::Error::from)?;
        let scale = (self.spp.max(1) as f64).recip();
        let mean = |sums: &[Sum]| {
            let total: DVec3 = sums.iter().map(|sum| sum.radiance.as_dvec3() + sum.residue.as_dvec3()).sum();
            (total * scale).as_vec3().to_array()
        };
        let pixels =
            Pixels::F32(Vec::from_iter(sums.chunks_exact(lanes as usize).map(mean)).into_flattened());
        Ok(Rendering {
            image: Image { width: size.x, height: size.y, channels: 3, pixels },
            paths: self.pixels() * self.spp,
            rays: sums.iter().map(|sum| u64::from(sum.rays)).sum(),
            invalid_paths: sums.iter().map(|sum| u64::from(sum.invalid)).sum(),
        })
    }
}
