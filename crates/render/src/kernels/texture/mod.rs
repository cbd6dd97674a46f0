//! Textures, filtered in software so that every device gives the same values.
//!
//! A texture is compiled to a list of steps, each of which takes an operand and transforms it. One loop interprets the steps, so
//! a shader has a single image look-up however textures are combined. The host folds constants and fuses steps, which leaves
//! most textures with one step.
//!
//! Values here are linear RGB, and may stand for normals or scalars too. Whoever reads one as a colour converts it.

mod attribute;
mod compile;
mod image;
mod pack;
mod project;

use glam::{UVec2, Vec2, Vec3, Vec4};
use raywarp_kernel::{Bindings, Data, Spec, Table};

use super::surface::Surface;
use super::volume::{Placed, Volumes};
use image::fraction;
pub use pack::TexturesTooLarge;
pub(crate) use pack::memory;
use project::Coordinates;

// The flags of a step. The first group says where its operand comes from. If none of them is set, the operand is a constant.
const CHECKERBOARD: u32 = 1 << 0;
/// An image with one word for each texel, and red in the low byte.
const RGB_BYTES: u32 = 1 << 1;
/// An image with four texels in each word, and the first in the low byte.
const GREY_BYTES: u32 = 1 << 2;
const RGB_FLOATS: u32 = 1 << 3;
const GREY_FLOATS: u32 = 1 << 4;
const IMAGE: u32 = RGB_BYTES | GREY_BYTES | RGB_FLOATS | GREY_FLOATS;
/// The mesh's vertex colour or, if the step has a `start`, one of its [attributes](attribute).
const VERTEX_COLOR: u32 = 1 << 5;
const VERTEX_ALPHA: u32 = 1 << 6;
/// The value of the step before.
const PREVIOUS: u32 = 1 << 7;
/// The value in the step's first slot.
const SAVED: u32 = 1 << 8;
/// The mix of the values in the step's first two slots, weighted by the value in its third.
const MIXED: u32 = 1 << 9;
/// A grid of voxels. The step's `start` is the grid's index.
const VOLUME: u32 = 1 << 10;
/// The step only computes the uv set [`PROJECTED`] for the next step. It has `PREVIOUS` too, and so passes the value on.
const PROJECT: u32 = 1 << 11;

// These flags say how an image is read. Each wrap mode has a flag for u, and the next bit for v.
/// The image's bytes are linear, and not sRGB.
const LINEAR_BYTES: u32 = 1 << 12;
const NEAREST: u32 = 1 << 13;
const MIRROR: u32 = 1 << 14;
const CLAMP: u32 = 1 << 16;
/// The image is black beyond its edges. The step has `CLAMP` too.
const BLACK: u32 = 1 << 18;
/// The step reads another uv set than the first.
const OTHER_UVS: u32 = 1 << 20;

// These flags say what is then done to the operand, in this order.
/// Scales and offsets each channel.
const AFFINE: u32 = 1 << 21;
/// Multiplies by the value of the step before.
const MULTIPLY: u32 = 1 << 22;
/// Adds up the channels.
const SUM: u32 = 1 << 23;
/// Clamps each channel to a range. This and the next five flags are a [`Function`](raywarp_scene::Function) each.
const BOUND: u32 = 1 << 24;
const THRESHOLD: u32 = 1 << 25;
const SQUARE: u32 = 1 << 26;
const SQUARE_ROOT: u32 = 1 << 27;
const POWER: u32 = 1 << 28;
const EXTINCTION: u32 = 1 << 29;
/// Keeps the value in the step's fourth slot.
const SAVE: u32 = 1 << 30;
/// The step is not the texture's last.
const CONTINUES: u32 = 1 << 31;

/// The number of the uv set that a projection gives.
const PROJECTED: u32 = 15;

/// The number of slots for intermediate values. A texture needs 81 parts to use an eighth slot, which is past
/// [`Scene::MAX_TEXTURE_PARTS`](raywarp_scene::Scene::MAX_TEXTURE_PARTS).
const SLOTS: usize = 7;

/// One instruction of a compiled texture.
#[derive(Clone, Copy, Debug, Default, Data)]
struct Step {
    flags: u32,
    /// The index of the image's first word. Other kinds of operand give it a meaning of their own.
    start: u32,
    /// The image's width and height.
    size: UVec2,
    /// The columns of the affine map from the surface's uv.
    to_uv: [Vec2; 3],
    /// A constant operand, the two colours of a checkerboard, or else the scale and the offset of `AFFINE`.
    colors: [Vec3; 2],
    /// The arguments of `BOUND`, `THRESHOLD` or `POWER`.
    arguments: Vec2,
    /// The numbers of the step's four slots, and then the number of its uv set, in four bits each.
    numbers: u32,
    /// The index of the next step, if this one `CONTINUES`.
    next: u32,
}

/// The textures of a scene, under the scene's own ids.
#[derive(Debug, Bindings)]
pub struct Textures {
    /// The first step of each texture, and then all later steps.
    steps: Table<Step>,
    /// The texels of the images, and the attributes of the meshes.
    words: Table<u32>,
    /// The placement of each volume texture's grid.
    grids: Table<Placed>,
    volumes: Volumes,
    /// The union of the steps' flags. A shader holds no code for the others.
    present: Spec<u32>,
    /// Whether some step reads a mesh's attribute.
    has_attributes: Spec<bool>,
}

/// What textures know of a point, beside its texture coordinates.
#[derive(Clone, Copy, Default)]
struct Point {
    /// The vertex colour and its alpha.
    color: Vec4,
    position: Vec3,
    /// The position's derivatives by u and by v.
    tangents: [Vec3; 2],
    shape: u32,
    face: u32,
    barycentric: Vec2,
}

/// The value of a texture at a point, and its gradient.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lookup {
    /// The value, as linear RGB.
    pub color: Vec3,
    /// The derivatives of the value's luminance by the surface's uv, for bump maps. Only bilinear images add to them.
    /// They are approximate for products and functions of colours that are not grey.
    pub slope: Vec2,
}

const LUMINANCES: Vec3 = Vec3::new(0.212671, 0.715160, 0.072169);

/// The CIE luminance of a linear colour, which is how a texture gives a scalar.
#[inline]
pub fn luminance(color: Vec3) -> f32 {
    color.dot(LUMINANCES)
}

impl Step {
    #[inline]
    fn number(&self, position: u32) -> u32 {
        self.numbers >> (4 * position) & 15
    }

    #[inline]
    fn transform(&self, uv: Vec2) -> Vec2 {
        self.to_uv[0] * uv.x + self.to_uv[1] * uv.y + self.to_uv[2]
    }
}

impl Lookup {
    #[inline]
    fn flat(color: Vec3) -> Self {
        Self { color, slope: Vec2::ZERO }
    }

    #[inline]
    fn times(self, other: Self) -> Self {
        let slope = self.slope * luminance(other.color) + other.slope * luminance(self.color);
        Self { color: self.color * other.color, slope }
    }

    #[inline]
    fn mix(self, other: Self, weight: Self) -> Self {
        let change = weight.times(Self { color: other.color - self.color, slope: other.slope - self.slope });
        Self { color: self.color + change.color, slope: self.slope + change.slope }
    }
}

impl Textures {
    /// The linear RGB value of a texture that depends on nothing but a surface's `uv`, as those of lights do.
    #[inline]
    pub fn evaluate(&self, texture: u32, uv: Vec2) -> Vec3 {
        self.run(texture, |_| uv, Point { color: Vec4::ONE, ..Point::default() }).color
    }

    /// The value and the slope of any texture, at a point on a surface.
    #[inline]
    pub fn on_surface(&self, texture: u32, surface: &Surface) -> Lookup {
        let point = Point {
            color: surface.vertex.color,
            position: surface.position,
            tangents: [surface.dp_du, surface.dp_dv],
            shape: surface.shape,
            face: surface.face,
            barycentric: surface.vertex.barycentric,
        };
        self.run(texture, |set| surface.uv_set(set), point)
    }

    #[inline]
    fn has(&self, flags: u32, any_of: u32) -> bool {
        self.present.0 & any_of != 0 && flags & any_of != 0
    }

    /// Interprets the steps of a texture. `uv_set` gives the coordinates of the uv set with some number.
    #[inline]
    fn run(&self, texture: u32, uv_set: impl Fn(u32) -> Vec2, point: Point) -> Lookup {
        let mut saved = [Lookup::default(); SLOTS];
        let (mut index, mut previous) = (texture, Lookup::default());
        let mut projected = Coordinates::default();
        loop {
            let step = &self.steps[index as usize];
            let flags = step.flags;
            if self.has(flags, PROJECT) {
                projected = Coordinates::project(step, point);
            }
            let set = if self.has(flags, OTHER_UVS) { step.number(4) } else { 0 };
            let is_projected = self.present.0 & PROJECT != 0 && set == PROJECTED;
            let uv = step.transform(if is_projected { projected.uv } else { uv_set(set) });
            // The operand's slope is taken for the luminance that it will have once it is scaled and summed.
            let mut weights = if self.has(flags, SUM) { Vec3::ONE } else { LUMINANCES };
            if self.has(flags, AFFINE) {
                weights *= step.colors[0];
            }
            let mut value = if self.has(flags, IMAGE) {
                let Lookup { color, slope } = self.filter(step, uv, weights);
                Lookup { color, slope: if is_projected { projected.surface_slope(slope) } else { slope } }
            } else if self.has(flags, PREVIOUS | SAVED | MIXED) {
                let slot = |position| saved[step.number(position) as usize];
                let value = if self.has(flags, MIXED) {
                    slot(0).mix(slot(1), slot(2))
                } else if self.has(flags, SAVED) {
                    slot(0)
                } else {
                    previous
                };
                Lookup { color: value.color, slope: value.slope * weights.element_sum() }
            } else if self.has(flags, VERTEX_COLOR) {
                let is_attribute = self.has_attributes.0 && step.start != 0;
                Lookup::flat(if is_attribute { self.attribute(step, point) } else { point.color.truncate() })
            } else if self.has(flags, VERTEX_ALPHA) {
                Lookup::flat(Vec3::splat(point.color.w))
            } else if self.has(flags, VOLUME) {
                let grid = &self.grids[step.start as usize];
                Lookup::flat(self.volumes.look_up(grid, grid.point(point.position)))
            } else {
                let odd = self.has(flags, CHECKERBOARD) && (fraction(uv.x) > 0.5) != (fraction(uv.y) > 0.5);
                Lookup::flat(if odd { step.colors[1] } else { step.colors[0] })
            };
            if self.has(flags, AFFINE) {
                value.color = value.color * step.colors[0] + step.colors[1];
            }
            if self.has(flags, MULTIPLY) {
                value = value.times(previous);
            }
            if self.has(flags, SUM) {
                value.color = Vec3::splat(value.color.element_sum());
            }
            let value = self.apply_function(step, value);
            if self.has(flags, SAVE) {
                saved[step.number(3) as usize] = value;
            }
            if !self.has(flags, CONTINUES) {
                return value;
            }
            (index, previous) = (step.next, value);
        }
    }

    /// Applies the step's [`Function`](raywarp_scene::Function), if it has one that is not linear.
    #[inline]
    fn apply_function(&self, step: &Step, input: Lookup) -> Lookup {
        let (flags, x, argument) = (step.flags, input.color, step.arguments.x);
        let (color, derivative) = if self.has(flags, BOUND) {
            let color = x.max(Vec3::splat(argument)).min(Vec3::splat(step.arguments.y));
            (color, f32::from(color == x))
        } else if self.has(flags, THRESHOLD) {
            (x.map(|x| f32::from(x >= argument)), 0.0)
        } else if self.has(flags, SQUARE) {
            (x * x, 2.0 * luminance(x))
        } else if self.has(flags, SQUARE_ROOT) {
            let color = x.max(Vec3::ZERO).sqrt();
            (color, 0.5 * luminance(color) / luminance(x).max(1e-12))
        } else if self.has(flags, POWER) {
            let color = x.map(|x| if x > 0.0 { x.powf(argument) } else { 0.0 });
            (color, argument * luminance(color) / luminance(x).max(1e-12))
        } else if self.has(flags, EXTINCTION) {
            let x = x.clamp(Vec3::ZERO, Vec3::splat(0.9999));
            let color = 2.0 * (x / (1.0 - x)).sqrt();
            (color, 0.5 * luminance(color) / luminance(x * (1.0 - x)).max(1e-12))
        } else {
            return input;
        };
        Lookup { color, slope: input.slope * derivative }
    }
}
