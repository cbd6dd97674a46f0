//! Nearest and bilinear filtering of images, with their wrap modes.

use glam::{Vec2, Vec3};

use super::{
    BLACK, CLAMP, GREY_BYTES, GREY_FLOATS, LINEAR_BYTES, Lookup, MIRROR, NEAREST, RGB_BYTES, RGB_FLOATS,
    Step, Textures,
};

/// The two texels around a coordinate, along one axis.
struct Span {
    first: u32,
    second: u32,
    /// The weight of the second texel.
    weight: f32,
    /// The weight's derivative by the position in texels.
    slope: f32,
}

/// `x - floor(x)`, without the library call that `floor` is on baseline x86-64. It is always in `[0, 1]`.
#[inline]
pub(super) fn fraction(x: f32) -> f32 {
    // From 2^23 on, every float is whole.
    let signed = if x.abs() < 8388608.0 { x - (x as i32) as f32 } else { 0.0 };
    if signed < 0.0 { signed + 1.0 } else { signed }
}

impl Textures {
    /// The step's image at `uv`, with the slope of the sum of its channels times `weights`.
    #[inline]
    pub(super) fn filter(&self, step: &Step, uv: Vec2, weights: Vec3) -> Lookup {
        let x = self.span::<0>(step.flags, uv.x, step.size.x);
        let y = self.span::<1>(step.flags, uv.y, step.size.y);
        let (top, bottom) = (y.first * step.size.x, y.second * step.size.x);
        let [top_left, top_right, bottom_left, bottom_right] =
            self.texels(step, [top + x.first, top + x.second, bottom + x.first, bottom + x.second]);
        let (along_top, along_bottom) = (top_right - top_left, bottom_right - bottom_left);
        let above = top_left + along_top * x.weight;
        let down = bottom_left + along_bottom * x.weight - above;
        let across = along_top + (along_bottom - along_top) * y.weight;
        let slope = Vec2::new(across.dot(weights) * x.slope, down.dot(weights) * y.slope);
        // Mitsuba scales by the size after the transform, which matters where an oblong image is turned.
        let slope = Vec2::new(step.to_uv[0].dot(slope), step.to_uv[1].dot(slope)) * step.size.as_vec2();
        let color = above + down * y.weight;
        if self.has(step.flags, BLACK | BLACK << 1) {
            let inside = self.coverage::<0>(step.flags, uv.x, step.size.x)
                * self.coverage::<1>(step.flags, uv.y, step.size.y);
            return Lookup { color: color * inside, slope: slope * inside };
        }
        Lookup { color, slope }
    }

    /// The weight of the texels that are not beyond a black edge, along one axis.
    #[inline]
    fn coverage<const AXIS: u32>(&self, flags: u32, coordinate: f32, size: u32) -> f32 {
        let depth = coordinate.min(1.0 - coordinate) * size as f32 + 0.5;
        if !self.has(flags, BLACK << AXIS) {
            1.0
        } else if self.has(flags, NEAREST) {
            f32::from(depth >= 0.5)
        } else if depth > 0.0 {
            depth.min(1.0)
        } else {
            0.0
        }
    }

    /// The texels around `coordinate`. It wraps the coordinate rather than the texels' indices, which saves four integer divisions.
    #[inline]
    fn span<const AXIS: u32>(&self, flags: u32, coordinate: f32, size: u32) -> Span {
        let (inside, slope) = if self.has(flags, CLAMP << AXIS) {
            (if coordinate > 0.0 { coordinate.min(1.0) } else { 0.0 }, 1.0)
        } else if self.has(flags, MIRROR << AXIS) {
            let twice = 2.0 * fraction(0.5 * coordinate);
            if twice > 1.0 { (2.0 - twice, -1.0) } else { (twice, 1.0) }
        } else {
            (fraction(coordinate), 1.0)
        };
        let (position, last) = (inside * size as f32, size - 1);
        if self.has(flags, NEAREST) {
            let index = (position as u32).min(last);
            return Span { first: index, second: index, weight: 0.0, slope: 0.0 };
        }
        let next = ((position + 0.5) as u32).min(size);
        let (before, after) = if self.has(flags, (CLAMP | MIRROR) << AXIS) { (0, last) } else { (last, 0) };
        Span {
            first: if next == 0 { before } else { next - 1 },
            second: if next == size { after } else { next },
            weight: position + 0.5 - next as f32,
            slope,
        }
    }

    /// Loads and decodes four texels. With no branch between the loads, their latencies overlap.
    #[inline]
    fn texels(&self, step: &Step, indices: [u32; 4]) -> [Vec3; 4] {
        let (flags, start) = (step.flags, step.start);
        let values = if self.has(flags, LINEAR_BYTES) { 256 } else { 0 };
        if self.has(flags, RGB_BYTES) {
            indices.map(|index| self.words[(start + index) as usize]).map(|word| {
                Vec3::new(
                    self.byte(values, word),
                    self.byte(values, word >> 8),
                    self.byte(values, word >> 16),
                )
            })
        } else if self.has(flags, GREY_BYTES) {
            indices.map(|index| {
                Vec3::splat(self.byte(values, self.words[(start + index / 4) as usize] >> (index % 4 * 8)))
            })
        } else if self.has(flags, RGB_FLOATS) {
            indices.map(|index| {
                let red = start + 3 * index;
                Vec3::new(self.float(red), self.float(red + 1), self.float(red + 2))
            })
        } else if self.has(flags, GREY_FLOATS) {
            indices.map(|index| Vec3::splat(self.float(start + index)))
        } else {
            [Vec3::ZERO; 4]
        }
    }

    /// Decodes the low byte of `word`, by the table of byte values that starts at `values`.
    #[inline]
    fn byte(&self, values: u32, word: u32) -> f32 {
        self.float(values + (word & 255))
    }

    #[inline]
    fn float(&self, index: u32) -> f32 {
        f32::from_bits(self.words[index as usize])
    }
}
