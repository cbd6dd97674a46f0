//! Where a texture's texels lie, and how the CPU reads and filters them.

use glam::{UVec3, Vec3, Vec4};

use super::Format;

/// How a texture is read between and beyond its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sampler {
    /// The filter between texels, and between mip levels.
    pub filter: Filter,
    /// What lies outside the coordinates from 0 to 1.
    pub wrap: Wrap,
}

/// How a texture is read between its texels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The nearest texel.
    Nearest,
    /// Linear interpolation. A GPU rounds the weights, commonly to 8 bits.
    #[default]
    Linear,
}

/// What a texture holds outside the coordinates from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Wrap {
    /// The texels at its edge.
    #[default]
    Clamp,
    /// Copies of it.
    Repeat,
    /// Copies of it, of which every other is mirrored.
    Mirror,
}

impl Wrap {
    #[inline]
    fn apply(self, position: i64, size: u32) -> u32 {
        let size = i64::from(size);
        (match self {
            _ if (0..size).contains(&position) => position,
            Self::Clamp => position.clamp(0, size - 1),
            Self::Repeat => position.rem_euclid(size),
            Self::Mirror => position.rem_euclid(2 * size).min(2 * size - 1 - position.rem_euclid(2 * size)),
        }) as u32
    }
}

/// All of a texture but its texels. Those lie row by row, then slice by slice, then level by level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureLayout {
    /// The texels along each axis, none of them 0.
    pub size: UVec3,
    /// Whether it has three dimensions. Otherwise its depth is 1.
    pub is_volume: bool,
    /// The number of mip levels.
    pub levels: u32,
    /// How a texel is stored.
    pub format: Format,
    /// How it is sampled.
    pub sampler: Sampler,
}

impl TextureLayout {
    /// The size of a mip level.
    #[inline]
    pub fn level_size(&self, level: u32) -> UVec3 {
        (self.size >> level).max(UVec3::ONE)
    }

    /// The words before a mip level.
    #[inline]
    pub fn level_start(&self, level: u32) -> usize {
        let texels =
            |level| self.level_size(level).to_array().iter().map(|&side| side as usize).product::<usize>();
        (0..level).map(texels).sum::<usize>() * self.format.words()
    }

    /// The words before a texel, within its level of this `size`.
    #[inline]
    fn position(&self, size: UVec3, at: UVec3) -> usize {
        ((at.z as usize * size.y as usize + at.y as usize) * size.x as usize + at.x as usize)
            * self.format.words()
    }

    /// A texel of level 0. `word` reads the texture's words.
    #[inline]
    pub fn load(&self, at: UVec3, word: impl Fn(usize) -> u32) -> Vec4 {
        let first = self.position(self.size, at);
        self.format.decode(|position| word(first + position))
    }

    /// Writes a texel of level 0 through `set_word`.
    #[inline]
    pub fn store(&self, at: UVec3, value: Vec4, set_word: impl Fn(usize, u32)) {
        let words = self.format.encode(value).into_iter().take(self.format.words());
        (self.position(self.size, at)..).zip(words).for_each(|(position, word)| set_word(position, word));
    }

    /// The filtered value at `point`, whose coordinates run from 0 to 1, and at a mip level that may be fractional.
    #[inline]
    pub fn sample(&self, point: Vec3, level: f32, word: impl Fn(usize) -> u32) -> Vec4 {
        let level = level.max(0.0).min((self.levels - 1) as f32);
        if self.sampler.filter == Filter::Nearest {
            return self.sample_one((level - 0.5).ceil() as u32, point, &word);
        }
        let (finer, weight) = (self.sample_one(level as u32, point, &word), level.fract());
        if weight > 0.0 { finer.lerp(self.sample_one(level as u32 + 1, point, &word), weight) } else { finer }
    }

    #[inline]
    fn sample_one(&self, level: u32, point: Vec3, word: &impl Fn(usize) -> u32) -> Vec4 {
        let (size, start, is_linear) =
            (self.level_size(level), self.level_start(level), self.sampler.filter == Filter::Linear);
        let scaled = point * size.as_vec3() - if is_linear { 0.5 } else { 0.0 };
        let (corner, weights) = (scaled.floor(), scaled - scaled.floor());
        let texel = |step: [i64; 3]| {
            let at = [0, 1, 2].map(|axis| {
                self.sampler.wrap.apply((corner[axis] as i64).saturating_add(step[axis]), size[axis])
            });
            let first = start + self.position(size, at.into());
            self.format.decode(|position| word(first + position))
        };
        let row = |y, z| texel([0, y, z]).lerp(texel([1, y, z]), weights.x);
        let slice = |z| row(0, z).lerp(row(1, z), weights.y);
        match (is_linear, self.is_volume) {
            (false, _) => texel([0; 3]),
            (true, false) => slice(0),
            (true, true) => slice(0).lerp(slice(1), weights.z),
        }
    }
}
