//! Scattered light for the `gather` method: it is computed on a lattice of places, and interpolated.

use std::f32::consts::FRAC_PI_2;

use glam::{DVec2, UVec2, Vec2, Vec3, Vec4};
use rayon::prelude::*;
use raywarp_kernel::Buffer;
use raywarp_runtime::{Device, DeviceKind};

use super::optics::{COARSE, Medium};
use crate::Body;
use crate::error::Result;
use crate::kernels::air::{Air, End, LEVELS, OPAQUE, Ray};
use crate::kernels::gather::View;
use crate::kernels::glow::{
    DIRECTIONS, Daylight, Glow, HEIGHTS, Lattice, Node, Sector, THREAD_PATHS, gather_glow,
};

/// The widest spacing of nodes in each coordinate of a place.
const SPACING: Vec2 = Vec2::new(0.25, 0.3);
/// The widest spacing of the wavelengths at which the light is computed, as a logarithm: 16 nm in green.
const WAVELENGTH_SPACING: f64 = 0.03;
/// The paths that all nodes and wavelengths share on a CPU, within the limits for one of them.
const PATH_BUDGET: usize = 1 << 18;
const PATHS: (usize, usize) = (1 << 10, 1 << 13);
/// How many times as many a GPU follows.
const GPU_PATHS: u32 = 16;
/// The most threads in a launch.
const MOST_THREADS: usize = 1 << 22;
/// What stands for no light, whose logarithm could not be interpolated.
const DARKNESS: f32 = 1e-20;

/// The angle in which twilight fades.
fn twilight(body: &Body, top: f64) -> f64 {
    0.4 * (top / body.opaque_radius() - 1.0).sqrt()
}

/// The coordinates of `point` in which scattered light is smooth: one for the body's apparent size, and one for the
/// star's elevation above its limb. Each is linear within the angle of twilight, and logarithmic beyond.
pub fn place(body: &Body, top: f64, point: DVec2) -> DVec2 {
    if body.atmosphere.is_none() {
        return DVec2::ZERO;
    }
    let size = (body.opaque_radius() / point.length()).asin();
    (DVec2::new(size.tan(), point.to_angle().abs() - size) / twilight(body, top)).map(f64::asinh)
}

/// The inverse of [`place`].
fn node(medium: &Medium, place: Vec2) -> Node {
    let angles = place.as_dvec2().map(f64::sinh) * twilight(medium.body, medium.top());
    let size = angles.x.atan();
    let tangent = ((medium.radius / size.sin()).powi(2) - medium.top().powi(2)).max(1.0).sqrt();
    let angle = DVec2::from_angle(size + angles.y);
    Node { tangent: tangent as f32, angle: angle.with_y(angle.y.abs()).as_vec2() }
}

/// The lattice that covers some views, and those of its nodes that they need.
pub struct Plan {
    lattice: Lattice,
    /// For each node of the lattice, its index in `nodes`.
    slots: Vec<Option<usize>>,
    nodes: Vec<Node>,
}

impl Plan {
    /// The views are in `line` if they lie on one screen, in order. Then so do the nodes, and the lattice's two rows
    /// are the same.
    pub fn new(medium: &Medium, views: &[View], line: bool) -> Self {
        let (low, high) = views
            .iter()
            .fold((Vec2::MAX, Vec2::MIN), |(low, high), view| (low.min(view.place), high.max(view.place)));
        let (origin, range) = (low.min(high.max(Vec2::splat(1e-3))), (high - low).max(Vec2::splat(1e-4)));
        let spacing = if line { Vec2::new(f32::MAX, 0.7 * SPACING.y) } else { SPACING };
        let size = ((range / spacing).ceil().as_uvec2() + 1).max(UVec2::new(2, 4));
        let lattice = Lattice { origin, density: (size - 1).as_vec2() / range, size };

        let mut needed = vec![false; size.element_product() as usize];
        for view in views {
            // A device may round a place into the next stencil.
            for nudge in [Vec2::ONE, Vec2::NEG_ONE, Vec2::new(1.0, -1.0), Vec2::new(-1.0, 1.0)] {
                let first = lattice.stencil(view.place + 1e-5 * nudge).0 as usize;
                for start in [first, first + size.y as usize] {
                    needed[start..start + 4].fill(true);
                }
            }
        }
        let on_line = |place: Vec2| {
            let after = views.partition_point(|view| view.place.y < place.y).min(views.len() - 1);
            let (before, after) = (views[after.saturating_sub(1)].place, views[after].place);
            place.with_x(
                before.lerp(after, ((place.y - before.y) / (after.y - before.y).max(1e-9)).clamp(0.0, 1.0)).x,
            )
        };
        let (mut slots, mut nodes) = (Vec::new(), Vec::new());
        for (index, needed) in (0..).zip(needed) {
            let position = UVec2::new(index / size.y, index % size.y);
            slots.push(if line && position.x > 0 {
                slots[position.y as usize]
            } else {
                needed.then(|| {
                    let place = origin + position.as_vec2() / lattice.density;
                    nodes.push(node(medium, if line { on_line(place) } else { place }));
                    nodes.len() - 1
                })
            });
        }
        Self { lattice, slots, nodes }
    }

    /// The paths for each node and wavelength, if the user does not choose.
    pub fn default_paths(&self, device: &Device, wavelengths: usize) -> u32 {
        let share = (PATH_BUDGET / (self.nodes.len() * wavelengths).max(1)).clamp(PATHS.0, PATHS.1);
        speed(device) << share.ilog2()
    }
}

/// How many times as many paths as a CPU `device` can follow without keeping the user waiting.
pub fn speed(device: &Device) -> u32 {
    if device.info().kind == DeviceKind::Discrete { GPU_PATHS } else { 1 }
}

/// Starlight at every height, from rays that are traced from there.
fn daylight_rays(air: &Air, band: u32) -> Vec<Vec4> {
    let lift = |level: u32| {
        let height = air.thickness * level as f32 / (LEVELS - 1) as f32;
        height + (air.radius + height) * air.levels[(band * LEVELS + level) as usize].x
    };
    let mut rays = Vec::new();
    for row in 0..HEIGHTS {
        let level = ((row as f32 / (HEIGHTS - 1) as f32).powi(2) * (LEVELS - 1) as f32).round() as u32;
        let (height, w) = (air.thickness * level as f32 / (LEVELS - 1) as f32, air.radius + lift(level));
        let drop = lift(level) - (0..=level).map(lift).fold(f32::MAX, f32::min);
        let horizon = -2.0 * (0.4995 * drop / w).sqrt().asin();
        let first = rays.len();
        for index in 0..DIRECTIONS {
            let (sin, cos) = (horizon
                + (FRAC_PI_2 - horizon) * (index as f32 / (DIRECTIONS - 1) as f32).powf(2.5))
            .sin_cos();
            let (direction, outward) = (Vec3::new(cos, sin, 0.0), Vec3::new(-sin, cos, 0.0));
            let flight =
                air.fly(band, Ray { height, direction, outward, along: w * sin, impact: w * cos }, OPAQUE);
            let depth = if flight.end == End::Space { flight.depth } else { OPAQUE };
            rays.push(Vec4::new(flight.ray.direction.y, sin, (depth + 1e-6).ln(), 0.0));
        }
        // The search needs an order, which caustics and rays that were given up would break.
        for index in (first..rays.len() - 1).rev() {
            let above = rays[index + 1];
            rays[index].x = rays[index].x.min(above.x - 0.5 * (above.y - rays[index].y) - 1e-7);
        }
    }
    rays
}

/// Gathers scattered light at some wavelengths, from which that at others is interpolated.
pub struct Gatherer {
    wavelengths: Vec<f64>,
    air: Air,
    daylight: Daylight,
}

/// The logarithms of scattered light at a [`Gatherer`]'s wavelengths, by band and lattice node.
pub struct Gathered {
    wavelengths: Vec<f64>,
    lattice: Lattice,
    logs: Vec<f32>,
    /// The median over the nodes of the light's relative uncertainty.
    pub uncertainty: Option<f64>,
}

impl Gatherer {
    pub fn new(medium: &Medium, wanted: &[f64]) -> Result<Self> {
        let mut wavelengths = wanted.to_vec();
        wavelengths.sort_by(f64::total_cmp);
        wavelengths.dedup();
        let (first, last) = (wavelengths[0], wavelengths[wavelengths.len() - 1]);
        let steps = ((last / first).ln() / WAVELENGTH_SPACING).ceil();
        if wavelengths.len() > steps as usize + 1 {
            wavelengths =
                (0..=steps as u32).map(|step| first * (last / first).powf(f64::from(step) / steps)).collect();
        }
        let (air, star) = (medium.air(&wavelengths, COARSE), &medium.body.star);
        let rays: Vec<Vec4> = (0..wavelengths.len() as u32)
            .into_par_iter()
            .flat_map_iter(|band| daylight_rays(&air, band))
            .collect();
        let daylight = Daylight {
            versine: star.versine(star.distance) as f32,
            nearness: star.distance.recip() as f32,
            bands: medium.bands(&wavelengths)?.into(),
            rays: rays.into(),
        };
        Ok(Self { wavelengths, air, daylight })
    }

    pub fn bands(&self) -> usize {
        self.wavelengths.len()
    }

    /// Follows `paths` paths, a power of two, from each node at each wavelength, and tells `progress` the part done.
    pub fn gather(
        &self,
        device: &Device,
        plan: &Plan,
        sector: Option<Sector>,
        paths: u32,
        progress: impl super::Meter,
    ) -> Result<Gathered> {
        let (nodes, threads) = (&plan.nodes, (paths / THREAD_PATHS) as usize);
        let (mut light, mut uncertainties) = (vec![Vec::new(); self.bands()], Vec::new());
        for chunk in nodes.chunks((MOST_THREADS / (threads * self.bands())).max(1)) {
            let mut shares = Buffer::zeroed(chunk.len() * threads * self.bands());
            let before = light[0].len() as f64;
            let launch = super::reporting(shares.len(), |done| {
                progress((before + done * chunk.len() as f64) / nodes.len() as f64)
            });
            device.launch(
                launch,
                gather_glow::call(
                    &self.air,
                    &self.daylight,
                    &chunk.to_vec().into(),
                    sector,
                    paths,
                    &mut shares,
                ),
            )?;
            for (band, shares) in light.iter_mut().zip(shares.read()?.chunks(chunk.len() * threads)) {
                for shares in shares.chunks(threads) {
                    let [sum, squares] = [1, 2]
                        .map(|power| shares.iter().map(|&share| f64::from(share).powi(power)).sum::<f64>());
                    band.push(sum as f32);
                    // As if the threads were independent, which overstates it.
                    uncertainties.extend(
                        (sum > 0.0 && threads > 1)
                            .then(|| (squares / (sum * sum) - 1.0 / threads as f64).max(0.0).sqrt() as f32),
                    );
                }
            }
        }
        let logs = light.iter().flat_map(|band| {
            plan.slots.iter().map(|slot| slot.map_or(0.0, |slot| band[slot]).max(DARKNESS).ln())
        });
        Ok(Gathered {
            wavelengths: self.wavelengths.clone(),
            lattice: plan.lattice,
            logs: logs.collect(),
            uncertainty: super::median(uncertainties),
        })
    }
}

impl Gathered {
    /// The table of three channels, each a sum over the gathered wavelengths with `weights`.
    pub fn mixed(&self, body: &Body, weights: &[Vec3]) -> Glow {
        let nodes = self.logs.len() / self.wavelengths.len();
        let log = |index: usize| {
            let light = self.logs[index % nodes..].iter().step_by(nodes).map(|log| log.exp());
            let sum: f32 = light.zip(weights).map(|(light, weight)| light * weight[index / nodes]).sum();
            sum.max(DARKNESS).ln()
        };
        Glow {
            star_distance: body.star.distance as f32,
            lattice: self.lattice,
            logs: (0..3 * nodes).map(log).collect(),
        }
    }

    /// The table for `wavelengths`, which lie among those that were gathered.
    pub fn glow(&self, body: &Body, wavelengths: &[f64]) -> Glow {
        let (known, nodes) = (&self.wavelengths, self.logs.len() / self.wavelengths.len());
        let band = |&nm: &f64| {
            let after = known.partition_point(|&other| other < nm).min(known.len() - 1);
            let before = after.saturating_sub(1);
            let part =
                if after > before { (nm - known[before]) / (known[after] - known[before]) } else { 0.0 };
            (0..nodes).map(move |node| {
                (1.0 - part as f32) * self.logs[before * nodes + node]
                    + part as f32 * self.logs[after * nodes + node]
            })
        };
        Glow {
            star_distance: body.star.distance as f32,
            lattice: self.lattice,
            logs: wavelengths.iter().flat_map(band).collect(),
        }
    }
}
