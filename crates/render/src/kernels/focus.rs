//! Foci: the few places through which much of a scene's light comes, such as windows and brightly lit patches.
//!
//! A focus is an ellipsoid. In the space where that is the unit ball, a viewer aims at the disk through its centre that
//! faces them, so one focus serves every point of the scene. The idea of guiding by places, and not by directions, is
//! from Rath et al., "Focal Path Guiding for Light Transport Simulation", 2023.
//!
//! A vertex aims some of its bounces at the foci. It also aims some of its shadow rays through them at the sky, which makes
//! windows into portals. A `Vec2` here holds a figure for the bounces, and then one for the shadow rays.

use std::f32::consts::FRAC_2_PI;

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, Table};

use super::frame::Frame;
use super::vertex::Vertex;
use super::warp::{self, BELOW_ONE};

/// The foci of a scene that has any.
pub(crate) const FOCI: usize = 8;

/// The largest shares of a vertex's rays that are aimed. Each bounce that is not makes the path that much stronger.
pub(crate) const MOST_AIMED: Vec2 = Vec2::new(0.35, 0.85);

/// A lower triangular matrix.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Triangular {
    pub diagonal: Vec3,
    /// The entries yx, zx and zy.
    pub below: Vec3,
}

impl Triangular {
    #[inline]
    pub fn times(&self, v: Vec3) -> Vec3 {
        let (diagonal, below) = (self.diagonal, self.below);
        Vec3::new(
            diagonal.x * v.x,
            below.x * v.x + diagonal.y * v.y,
            below.y * v.x + below.z * v.y + diagonal.z * v.z,
        )
    }
}

/// One ellipsoid. Its other lengths are in units of its mean radius, so they do not depend on the scene's scale.
#[derive(Clone, Copy, Data, Debug, Default)]
pub(crate) struct Focus {
    pub centre: Vec3,
    pub inverse_radius: f32,
    /// Makes it round, keeping its volume.
    pub to_ball: Triangular,
    /// What is added to squared distances, so that its solid angle levels off close up.
    pub softening: f32,
    /// How far the centre may lie behind a surface that still sees some of it.
    pub lift: f32,
    pub from_ball: Triangular,
    /// The shares of rays for each unit of [`View::exposure`] and of [`View::distance`].
    pub rates: Vec2,
}

/// A focus as one point sees it.
#[derive(Clone, Copy, Default)]
pub(crate) struct View {
    /// From the point to the centre.
    offset: Vec3,
    /// The same, where the focus is the unit ball.
    pub to_centre: Vec3,
}

impl Focus {
    #[inline]
    pub fn view(&self, position: Vec3) -> View {
        let offset = (self.centre - position) * self.inverse_radius;
        View { offset, to_centre: self.to_ball.times(offset) }
    }
}

impl View {
    /// The distance to the centre, where the focus is the unit ball.
    #[inline]
    pub fn distance(&self) -> f32 {
        (self.to_centre.length_squared() + 1e-12).sqrt()
    }

    /// Roughly the projected solid angle of the focus, over the distance, for a surface with the normal `facing`. That
    /// is zero if the point takes light from all sides.
    #[inline]
    pub fn exposure(&self, focus: &Focus, facing: Vec3) -> f32 {
        let height = if facing == Vec3::ZERO {
            0.6 * self.offset.abs().max_element()
        } else {
            facing.dot(self.offset)
        };
        let spread = self.offset.length_squared() + focus.softening;
        (height + focus.lift).max(0.0) / (spread * spread)
    }

    /// Where a ray from the point meets the plane of the disk: its squared distance from the centre, and the disk's
    /// area for each unit of solid angle, times the distance to the centre. That is negative if the disk is behind.
    #[inline]
    pub fn crossing(&self, focus: &Focus, direction: Vec3) -> (f32, f32) {
        let step = focus.to_ball.times(direction);
        let t = self.to_centre.length_squared() / step.dot(self.to_centre);
        ((step * t - self.to_centre).length_squared(), t * t * t)
    }
}

/// The foci of a scene, if it has any.
#[derive(Bindings, Debug, Default)]
pub struct Foci {
    exist: Spec<bool>,
    /// Whether there is a sky to aim shadow rays at.
    are_portals: Spec<bool>,
    /// None, or [`FOCI`].
    all: Table<Focus>,
}

/// How one vertex aims its rays.
#[derive(Clone, Copy)]
pub(super) struct Aim<'a> {
    foci: &'a Foci,
    position: Vec3,
    /// Each focus's [`View::exposure`], and that times its distance.
    exposures: [f32; FOCI],
    sizes: [f32; FOCI],
    /// The factors on the foci's rates.
    scales: Vec2,
    /// The chances that a ray is aimed.
    pub chances: Vec2,
}

/// The factors that keep the `wanted` shares within [`MOST_AIMED`], at a vertex of this [breadth](super::material::Bsdf::breadth).
#[inline]
pub(crate) fn scales(wanted: Vec2, breadth: f32) -> Vec2 {
    MOST_AIMED / wanted.max(MOST_AIMED) * Vec2::new(breadth, 1.0)
}

impl Foci {
    /// Up to [`FOCI`] foci. Nothing is aimed at the rest.
    pub(crate) fn new(foci: Vec<Focus>, are_portals: bool) -> Self {
        let unused = std::iter::repeat(Focus { softening: 1.0, ..Focus::default() });
        let all = foci.into_iter().chain(unused).take(FOCI).collect();
        Self { exist: Spec(true), are_portals: Spec(are_portals), all }
    }

    /// In a shader this is a constant.
    #[inline]
    pub fn exist(&self) -> bool {
        self.exist.0
    }

    /// `boldness` is a factor on the share of the bounces.
    #[inline(always)]
    pub(super) fn aim(&self, vertex: &impl Vertex, boldness: f32) -> Aim<'_> {
        let (position, facing, none) = (vertex.position(), vertex.facing(), [0.0; FOCI]);
        let mut aim = Aim {
            foci: self,
            position,
            exposures: none,
            sizes: none,
            scales: Vec2::ZERO,
            chances: Vec2::ZERO,
        };
        if self.exist.0 && vertex.is_smooth() {
            let mut wanted = Vec2::ZERO;
            for index in 0..FOCI {
                let focus = &self.all[index];
                let view = focus.view(position);
                aim.exposures[index] = view.exposure(focus, facing);
                aim.sizes[index] = aim.exposures[index] * view.distance();
                wanted += focus.rates * aim.sizes[index];
            }
            aim.scales = scales(wanted, vertex.breadth() * boldness);
            aim.chances = wanted * aim.scales;
        }
        aim
    }
}

impl Aim<'_> {
    /// Whether any bounces are aimed. In a shader this is a constant, as is the next.
    #[inline]
    pub fn has_bounces(&self) -> bool {
        self.foci.exist.0
    }

    #[inline]
    pub fn has_shadows(&self) -> bool {
        self.foci.are_portals.0
    }

    /// The direction of a bounce, or else of a shadow ray, for uniform numbers whose first is below its chance.
    #[inline(always)]
    pub fn sample(&self, is_bounce: bool, uv: Vec2) -> Vec3 {
        let own = |pair: Vec2| if is_bounce { pair.x } else { pair.y };
        let (mut chosen, mut rest, mut share) = (0, uv.x / own(self.scales), 0.0);
        for index in 0..FOCI {
            let next = own(self.foci.all[index].rates) * self.sizes[index];
            if (rest >= share) & (next > 0.0) {
                (chosen, rest, share) = (index, rest - share, next);
            }
        }
        let focus = &self.foci.all[chosen];
        let view = focus.view(self.position);
        // This stretch turns an even density on the disk into one that falls as 1 - r².
        let even = warp::disk(Vec2::new((rest / share).min(BELOW_ONE), uv.y));
        let point = even * (1.0 + (1.0 - even.length_squared()).max(0.0).sqrt()).sqrt().recip();
        let distance = view.distance();
        let step = Frame::around(view.to_centre * distance.recip()).to_world(point.extend(distance));
        focus.from_ball.times(step).normalize_or(Vec3::Z)
    }

    /// The densities by solid angle of the aimed rays along `direction`. Their integrals are the chances.
    #[inline(always)]
    pub fn densities(&self, direction: Vec3) -> Vec2 {
        let mut sum = Vec2::ZERO;
        for index in 0..FOCI {
            let focus = &self.foci.all[index];
            let (radius2, area) = focus.view(self.position).crossing(focus, direction);
            if (area > 0.0) & (radius2 < 1.0) {
                sum += focus.rates * (self.exposures[index] * (1.0 - radius2) * area);
            }
        }
        sum * self.scales * FRAC_2_PI
    }
}
