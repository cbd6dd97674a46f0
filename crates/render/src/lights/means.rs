//! The mean of an emitter's texture over a part of its surface, from summed-area tables (Crow, 1984).
//!
//! The means only steer sampling. Where one is 0 although the texture is not, rays still find that light by themselves.

use std::collections::{BTreeSet, HashMap};
use std::ops::{Add, Mul};

use glam::{Affine2, DVec2, UVec2, Vec2, Vec3, Vec4};
use rayon::prelude::*;
use raywarp_scene::{
    Channel, Encoding, Function, Image, ImageId, Mesh, Pixels, Scene, Texture, TextureId, Wrap, luminance,
    srgb_to_linear,
};

/// The most cells in all tables together, and the fewest and most in one. A larger image has several texels to a cell.
const CELLS: usize = 1 << 23;
const CELLS_OF_TABLE: [usize; 2] = [1 << 12, 1 << 22];

/// A part of a surface.
pub(super) struct Footprint<'a> {
    /// For each set of texture coordinates, points whose hull holds the part.
    pub uvs: [[Vec2; 4]; 4],
    /// On a mesh: the mesh, the triangle, and the weights of the triangle's corners in the middle of the part.
    pub place: Option<(&'a Mesh, usize, Vec3)>,
}

impl Footprint<'_> {
    /// The part with these texture coordinates in every set, on no mesh.
    pub fn plain(uvs: [Vec2; 4]) -> Self {
        Self { uvs: [uvs; 4], place: None }
    }

    /// A vertex attribute of the mesh, interpolated in the middle of the footprint, unless the mesh lacks it.
    fn interpolate<T: Copy + Add<Output = T> + Mul<f32, Output = T>>(
        &self,
        values: impl Fn(&Mesh) -> Option<&Vec<T>>,
    ) -> Option<T> {
        let (mesh, face, weights) = self.place?;
        let [a, b, c] =
            values(mesh).map(|values| mesh.triangles[face].map(|vertex| values[vertex as usize]))?;
        Some(a * weights.x + b * weights.y + c * weights.z)
    }

    /// The mean of one of the mesh's attributes, unless it lacks that.
    fn attribute(&self, number: u32) -> Option<Vec3> {
        let (mesh, face, _) = self.place?;
        let attribute = mesh.attributes.get(&number)?;
        if attribute.is_by_face {
            return Some(attribute.values[face]);
        }
        self.interpolate(|mesh| Some(&mesh.attributes[&number].values))
    }

    /// The footprint that covers all of `[0, 1]²`.
    pub fn whole() -> Self {
        Self::plain([Vec2::ZERO, Vec2::X, Vec2::Y, Vec2::ONE])
    }
}

/// The mean of a texture over a [`Footprint`].
#[derive(Clone, Copy)]
pub(super) struct Mean {
    pub brightness: f64,
    /// How many cells of its finest table the footprint spans.
    pub span: f32,
}

/// An image's brightness, summed from its top left corner to each corner of a grid of cells.
struct SummedAreas {
    size: UVec2,
    sums: Vec<f64>,
}

/// The tables of some textures' images.
pub(super) struct Means<'a> {
    scene: &'a Scene,
    /// The key is an image, and whether the table is of its alpha.
    tables: HashMap<(ImageId, bool), SummedAreas>,
    checkerboard: SummedAreas,
}

/// Every part of a valid texture, itself included.
pub(super) fn parts(scene: &Scene, texture: TextureId) -> Vec<Texture> {
    let mut all = vec![scene[texture]];
    all.extend(scene[texture].children().into_iter().flat_map(|child| parts(scene, child)));
    all
}

/// The images that `textures` read, and the most cells in the table of each.
fn plan(scene: &Scene, textures: impl Iterator<Item = TextureId>) -> (BTreeSet<(ImageId, bool)>, usize) {
    let samplers = BTreeSet::from_iter(textures)
        .into_iter()
        .flat_map(|id| parts(scene, id))
        .filter_map(|part| part.sampler());
    let images =
        BTreeSet::from_iter(samplers.map(|sampler| (sampler.image, sampler.channel == Channel::Alpha)));
    let cells = (CELLS / images.len().max(1)).clamp(CELLS_OF_TABLE[0], CELLS_OF_TABLE[1]);
    (images, cells)
}

impl<'a> Means<'a> {
    pub fn new(scene: &'a Scene, textures: impl Iterator<Item = TextureId>) -> Self {
        let (images, cells) = plan(scene, textures);
        let table = |(image, is_alpha): (ImageId, bool)| {
            ((image, is_alpha), SummedAreas::of(&scene[image], is_alpha, cells))
        };
        let checkerboard = SummedAreas::new(UVec2::splat(2), vec![vec![0.0, 1.0], vec![1.0, 0.0]]);
        Self { scene, tables: images.into_par_iter().map(table).collect(), checkerboard }
    }

    /// The bytes that [`Self::new`] takes.
    pub fn memory(scene: &Scene, textures: impl Iterator<Item = TextureId>) -> u64 {
        let (images, cells) = plan(scene, textures);
        let cells_of = |image: &Image| u64::from(SummedAreas::size_for(image, cells).element_product());
        images.iter().map(|&(image, _)| cells_of(&scene[image]) * size_of::<f64>() as u64).sum()
    }

    /// The mean of a texture over a footprint. A computed texture works on the means of its parts.
    pub fn over(&self, texture: TextureId, footprint: &Footprint) -> Mean {
        let mut span = 0.0;
        Mean { brightness: luminance(self.color(texture, footprint, &mut span).abs()).into(), span }
    }

    fn color(&self, id: TextureId, footprint: &Footprint, span: &mut f32) -> Vec3 {
        let texture = self.scene[id];
        if let Some(sampler) = texture.sampler() {
            let table = &self.tables[&(sampler.image, sampler.channel == Channel::Alpha)];
            let uvs = footprint.uvs[sampler.uv_set as usize];
            return Vec3::splat(table.mean(uvs, sampler.to_uv, sampler.wrap, 0.5, span));
        }
        let mut part = |id| self.color(id, footprint, span);
        match texture {
            Texture::Constant(color) => color,
            Texture::Product(a, b) => part(a) * part(b),
            Texture::Mix { weight, first, second } => {
                let weight = part(weight);
                (1.0 - weight) * part(first) + weight * part(second)
            }
            // A mean below a threshold does not say that all values are.
            Texture::Map(input, Function::Step(threshold)) => {
                (part(input) / threshold.max(1e-6)).clamp(Vec3::splat(1e-6), Vec3::ONE)
            }
            Texture::Map(input, function) => function.apply(part(input)),
            Texture::Checkerboard { color0, color1, to_uv } => color0
                .lerp(color1, self.checkerboard.mean(footprint.uvs[0], to_uv, [Wrap::Repeat; 2], 1e-3, span)),
            Texture::VertexColor(channel) => {
                let color = footprint.interpolate(|mesh| mesh.colors.as_ref()).unwrap_or(Vec4::ONE);
                Vec3::splat(if channel == Channel::Alpha {
                    color.w
                } else {
                    color.truncate().abs().max_element()
                })
            }
            Texture::Attribute(number) => footprint.attribute(number).unwrap_or(Vec3::ONE),
            Texture::Projected { texture, .. } => self.color(texture, &Footprint::whole(), &mut 0.0),
            _ => Vec3::ONE,
        }
    }
}

impl SummedAreas {
    fn size_for(image: &Image, most_cells: usize) -> UVec2 {
        let size = UVec2::new(image.width, image.height);
        let fits =
            |step: &u32| (size.as_dvec2() / f64::from(*step)).ceil().element_product() <= most_cells as f64;
        let step = (1..).find(fits).unwrap_or(1);
        size.map(|side| side.div_ceil(step))
    }

    /// The table of the image's alpha, or else of its luminance.
    fn of(image: &Image, is_alpha: bool, most_cells: usize) -> Self {
        let (size, channels) = (Self::size_for(image, most_cells), image.channels as usize);
        let is_srgb = !is_alpha && matches!(image.pixels, Pixels::U8(_, Encoding::Srgb));
        let bytes: [f32; 256] = std::array::from_fn(|byte| {
            if is_srgb { srgb_to_linear(byte as f32 / 255.0) } else { byte as f32 / 255.0 }
        });
        let value = |at: usize| match &image.pixels {
            Pixels::U8(values, _) => bytes[usize::from(values[at])],
            Pixels::F32(values) => values[at].abs(),
        };
        let brightness = |first: usize| match (is_alpha, channels) {
            (true, 4) => value(first + 3),
            (true, _) => 1.0,
            (false, 1) => value(first),
            (false, _) => luminance(Vec3::new(value(first), value(first + 1), value(first + 2))),
        };
        let texels = |cell: u32, cells: u32, side: u32| {
            let edge = |cell: u32| (u64::from(cell) * u64::from(side) / u64::from(cells)) as usize;
            edge(cell)..edge(cell + 1)
        };
        let cell = |x: u32, y: u32| {
            let (columns, rows) = (texels(x, size.x, image.width), texels(y, size.y, image.height));
            let count = columns.len() * rows.len();
            let positions =
                rows.flat_map(|row| columns.clone().map(move |column| row * image.width as usize + column));
            (positions.map(|position| f64::from(brightness(position * channels))).sum::<f64>() / count as f64)
                as f32
        };
        Self::new(
            size,
            (0..size.y).into_par_iter().map(|y| (0..size.x).map(|x| cell(x, y)).collect()).collect(),
        )
    }

    fn new(size: UVec2, rows: Vec<Vec<f32>>) -> Self {
        let stride = size.x as usize + 1;
        let mut sums = vec![0.0; stride * (size.y as usize + 1)];
        for (y, row) in rows.into_iter().enumerate() {
            let mut sum = 0.0;
            for (x, cell) in row.into_iter().enumerate() {
                sum += f64::from(cell);
                sums[(y + 1) * stride + x + 1] = sums[y * stride + x + 1] + sum;
            }
        }
        Self { size, sums }
    }

    /// The mean over the box around `uvs`, grown by `reach` cells for the filter. `span` grows to the box's size in cells.
    fn mean(&self, uvs: [Vec2; 4], to_uv: Affine2, wrap: [Wrap; 2], reach: f64, span: &mut f32) -> f32 {
        let points = uvs.map(|uv| to_uv.transform_point2(uv).as_dvec2() * self.size.as_dvec2());
        let [low, high] = [DVec2::min, DVec2::max].map(|extreme| points.into_iter().fold(points[0], extreme));
        *span = span.max(((high - low).max_element() * 0.5 / reach.max(1.0 / 64.0)) as f32);
        let (low, high) = (low - reach, high + reach);
        let [across, down] =
            [0, 1].map(|axis| terms(low[axis], high[axis], self.size[axis].into(), wrap[axis]));
        let (mut sum, mut magnitude) = (0.0, 0.0);
        for (x, x_weight) in across.into_iter().filter(|term| term.1 != 0.0) {
            for (y, y_weight) in down.into_iter().filter(|term| term.1 != 0.0) {
                let term = x_weight * y_weight * self.sum_to(x, y);
                (sum, magnitude) = (sum + term, magnitude + term.abs());
            }
        }
        // Over a black area the terms cancel but for their rounding.
        if sum > 1e-13 * magnitude { (sum / (high - low).element_product()) as f32 } else { 0.0 }
    }

    /// The sum up to any point within the table.
    fn sum_to(&self, x: f64, y: f64) -> f64 {
        let (column, row) =
            ((x as usize).min(self.size.x as usize - 1), (y as usize).min(self.size.y as usize - 1));
        let along = |row: usize| {
            let pair = &self.sums[row * (self.size.x as usize + 1) + column..];
            pair[0] + (pair[1] - pair[0]) * (x - column as f64)
        };
        along(row) + (along(row + 1) - along(row)) * (y - row as f64)
    }
}

/// The integral from `low` to `high` along an axis of `size` cells that continues by `wrap`, as a sum of integrals from 0
/// to points within the axis. Each term is such a point and its weight.
fn terms(low: f64, high: f64, size: f64, wrap: Wrap) -> [(f64, f64); 3] {
    // The integral from 0 to x is a multiple of the integral over the whole axis, plus a multiple of one up to a point on it.
    let split = |x: f64| match wrap {
        Wrap::Repeat => (x.div_euclid(size), (x.rem_euclid(size), 1.0)),
        Wrap::Mirror => {
            let (pairs, rest) = (x.div_euclid(2.0 * size), x.rem_euclid(2.0 * size));
            if rest <= size {
                (2.0 * pairs, (rest, 1.0))
            } else {
                (2.0 * pairs + 2.0, (2.0 * size - rest, -1.0))
            }
        }
        Wrap::Clamp if x < 0.0 => (0.0, (1.0, x)),
        Wrap::Clamp if x > size => (1.0 + x - size, (size - 1.0, size - x)),
        Wrap::Clamp | Wrap::Black => (0.0, (x.clamp(0.0, size), 1.0)),
    };
    let ((low_wholes, (low, low_weight)), (high_wholes, high)) = (split(low), split(high));
    [(size, high_wholes - low_wholes), high, (low, -low_weight)]
}
