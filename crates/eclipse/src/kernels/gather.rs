//! The unscattered light at a point, as an integral over one angle.
//!
//! The observer's rays at one angle θ from the body's centre form a ring. They all have one optical depth and one
//! bend, after which they lie on a ring of radius θ' on the sky. The star's radiance round such a ring is an
//! elliptic integral, which is tabulated. So only θ is left, and only where the ring crosses the star.

use std::f32::consts::{FRAC_1_PI, PI};

use glam::{Vec2, Vec4};
use raywarp_kernel::{Bindings, Data, Table, kernel};
use raywarp_render::kernels::angles::angle_of;

use super::glow::Glow;
use super::star::{Band, TERMS, Visible};
use super::{KERNELS, cos_sin, locate};

/// The tabulated rays of a band. Ray i is at the position p = i / (PASSAGES - 1), and has the depth span (1 - p²).
pub const PASSAGES: u32 = 384;
/// The entries in each half of the table of rings.
pub const RINGS: u32 = 256;
/// The rays across one layer of the limb.
const LIMB_RAYS: u32 = 256;
const BISECTIONS: u32 = 12;

/// What an observer sees. The host works it out in `f64`.
#[derive(Clone, Copy, Data, Debug, Default)]
pub struct View {
    /// The length of a tangent to the top of the air.
    pub tangent: f32,
    /// The angle of the star's centre above the top of the air.
    pub elevation: f32,
    /// The angle between the centres of the star and the body, δ.
    pub separation: f32,
    /// The star's angular radius.
    pub star: f32,
    /// The inverse of the star's distance.
    pub nearness: f32,
    /// The view's share of its cell.
    pub weight: f32,
    /// Its coordinates in the table of scattered light.
    pub place: Vec2,
}

/// The views of every cell.
#[derive(Bindings, Default)]
pub struct Views {
    /// The index of each cell's first view, and then their number.
    pub starts: Table<u32>,
    /// The views.
    pub views: Table<View>,
}

/// The tables that every wavelength shares.
#[derive(Bindings, Default)]
pub struct Rules {
    /// For w = 1 - (i / (RINGS - 1))², the integrals of (1 - w sin² t)^(k/2) over a quarter turn. Then the same
    /// with 1 / w for w, as far as the root is real, and divided by √w. Two more words pad each entry.
    pub rings: Table<[f32; TERMS + 2]>,
    /// Nodes and weights on 0..1 for the air. They crowd at the ends, where integrands start as square roots.
    pub air: Table<Vec2>,
    /// The same for the open sky.
    pub sky: Table<Vec2>,
}

/// The air as a lens.
#[derive(Bindings, Default)]
pub struct Lens {
    /// The radius of the top of the air.
    pub top: f32,
    /// The wavelengths.
    pub bands: Table<Band>,
    /// By band and position: the bend, the optical depth, the largest bend of any ray from here up, and the least
    /// from here down. It is empty where there is no air.
    pub passages: Table<Vec4>,
}

/// The ray to an observer whose impact parameter is `depth` below the top.
#[derive(Clone, Copy)]
pub struct Sight {
    /// The distance to its lowest point.
    pub length: f32,
    /// Its angle below the top of the air.
    pub drop: f32,
}

impl Sight {
    /// For an observer with a `tangent` to the sphere of radius `top`.
    #[inline]
    pub fn new(top: f32, tangent: f32, depth: f32) -> Self {
        let length = (tangent * tangent + depth * (2.0 * top - depth)).sqrt();
        // tan((A - B) / 2) = (sin A - sin B) / (cos A + cos B), in which nothing cancels.
        Self { length, drop: 2.0 * angle_of(Vec2::new(length + tangent, depth)) }
    }

    /// The depth of the ray at the angle `drop`.
    #[inline]
    pub fn depth(top: f32, tangent: f32, drop: f32) -> f32 {
        let half = cos_sin(0.5 * drop);
        2.0 * half.y * (top * half.y + tangent * half.x)
    }
}

/// The haversine, sin²(angle / 2), of an angle of up to about 1.
#[inline]
fn haversine(angle: f32) -> f32 {
    let square = angle * angle;
    0.25 * square * (1.0 - square * (1.0 / 12.0 - square * (1.0 / 360.0 - square * (1.0 / 20160.0))))
}

/// The star as one observer sees it. A ring is named by its *gap*, θ' - δ.
#[derive(Clone, Copy)]
struct Disc {
    view: View,
    /// 1 / hav(angular radius).
    scale: f32,
    sin_separation: f32,
}

impl Disc {
    #[inline]
    fn new(view: View) -> Self {
        Self { view, scale: 1.0 / haversine(view.star), sin_separation: cos_sin(view.separation).y }
    }

    /// The gap of `sight` after `bend`, which counts for less the nearer it happens to the star.
    #[inline]
    fn gap(self, sight: Sight, bend: f32) -> f32 {
        -self.view.elevation - sight.drop - bend * (1.0 - sight.length * self.view.nearness)
    }

    /// A and B in μ² = A - B sin²(φ / 2), where φ counts from the ring's point that is nearest the star.
    #[inline]
    fn ring(self, gap: f32) -> Vec2 {
        let radius = self.view.separation + gap;
        let gap = if radius < 0.0 { -radius - self.view.separation } else { gap };
        let nearest = 1.0 - haversine(gap.abs().min(1.1 * self.view.star)) * self.scale;
        Vec2::new(nearest, (cos_sin(radius.abs().min(PI)).y * self.sin_separation * self.scale).abs())
    }

    /// The integral of each power of μ round a ring, over the star's solid angle.
    #[inline]
    fn around(self, rules: &Rules, gap: f32) -> [f32; TERMS] {
        let (ring, mut moments) = (self.ring(gap), [0.0; TERMS]);
        if ring.x > 0.0 {
            let ratio = ring.x.min(ring.y) / ring.x.max(ring.y);
            let (entry, fraction) = locate((1.0 - ratio).max(0.0).sqrt() * (RINGS - 1) as f32, RINGS);
            let (entry, factor) = if ring.y > ring.x { (entry + RINGS, ratio.sqrt()) } else { (entry, 1.0) };
            let (low, high) = (rules.rings[entry as usize], rules.rings[entry as usize + 1]);
            let (factor, mu) = (factor * self.scale * FRAC_1_PI, ring.x.sqrt());
            let at = |k: usize| (low[k] + (high[k] - low[k]) * fraction) * factor * mu.powi(k as i32);
            moments = [at(0), at(1), at(2), at(3), at(4), at(5)];
        }
        moments
    }

    /// Adds the view's share of the disc that is clear of the air to `visible`.
    #[inline]
    fn add_open_sky(self, rules: &Rules, visible: &mut Visible) {
        let View { elevation, separation, star, weight, .. } = self.view;
        if elevation >= star {
            visible.area += weight;
            return;
        }
        // Rings inside the kink lie wholly on the star.
        let lowest = -elevation;
        let kink = (star - 2.0 * separation).max(lowest);
        for part in 0..2 {
            let (from, to) = if part == 0 { (lowest, kink) } else { (kink, star) };
            if from >= to {
                continue;
            }
            for node in rules.sky.iter() {
                let gap = from + (to - from) * node.x;
                let (moments, measure) =
                    (self.around(rules, gap), weight * (to - from) * node.y * cos_sin(separation + gap).y);
                visible.area += measure * moments[0];
                for (power, excess) in visible.excess.iter_mut().enumerate() {
                    *excess += measure * (moments[power] - moments[0] * 2.0 / (power + 2) as f32);
                }
            }
        }
    }
}

impl Lens {
    #[inline]
    fn passage(&self, band: u32, position: f32) -> Vec4 {
        let (entry, fraction) = locate(position * (PASSAGES - 1) as f32, PASSAGES);
        let index = (band * PASSAGES + entry) as usize;
        self.passages[index].lerp(self.passages[index + 1], fraction)
    }

    #[inline]
    fn sight(&self, disc: Disc, span: f32, position: f32) -> Sight {
        Sight::new(self.top, disc.view.tangent, span * (1.0 - position) * (1.0 + position))
    }

    /// A position above all rays whose gap is under `edge`, or else one below all whose gap is over it.
    ///
    /// The gap grows with height, save in caustics such as the tropopause's, which the bend's envelopes cover.
    #[inline]
    fn crossing(&self, disc: Disc, band: u32, edge: f32, above: bool) -> f32 {
        let (span, mut low, mut high) = (self.bands[band as usize].span, 0.0, 1.0);
        for _ in 0..BISECTIONS {
            let middle = 0.5 * (low + high);
            let passage = self.passage(band, middle);
            if disc.gap(self.sight(disc, span, middle), if above { passage.z } else { passage.w }) < edge {
                low = middle;
            } else {
                high = middle;
            }
        }
        if above { high } else { low }
    }

    /// The light that comes through the air.
    #[inline]
    fn through_air(&self, rules: &Rules, disc: Disc, band: u32) -> f32 {
        let View { tangent, elevation, separation, star, .. } = disc.view;
        let own = self.bands[band as usize];
        let (highest, lowest) =
            (-elevation, disc.gap(self.sight(disc, own.span, 0.0), self.passage(band, 0.0).z));
        // From the top down, rings cross the star, may lie on it or miss it, and cross it again inverted.
        let inner = star - 2.0 * separation;
        let (mut sum, mut ceiling) = (0.0, 1.0_f32);
        for part in 0..3 {
            let (upper, lower) = match part {
                0 => (star, inner.max(-star)),
                1 => (inner, -star),
                _ => (inner.min(-star), -star - 2.0 * separation),
            };
            if upper <= lower || upper <= lowest || lower >= highest {
                continue;
            }
            let to = if upper >= highest { 1.0 } else { self.crossing(disc, band, upper, true) }.min(ceiling);
            let from = if lower <= lowest { 0.0 } else { self.crossing(disc, band, lower, false) }.min(to);
            ceiling = from;
            for node in rules.air.iter() {
                let position = from + (to - from) * node.x;
                let (sight, passage) = (self.sight(disc, own.span, position), self.passage(band, position));
                let impact = self.top - own.span * (1.0 - position * position);
                let light =
                    (-passage.y).exp() * own.weighted(1.0, disc.around(rules, disc.gap(sight, passage.x)));
                sum += (to - from) * node.y * position * impact / sight.length * light;
            }
        }
        // sin θ dθ = b db / (r l).
        sum * 2.0 * own.span / self.top.hypot(tangent)
    }
}

/// The part of the star that each cell sees clear of the air.
#[kernel]
pub fn open_sky(cell: u32, rules: &Rules, cells: &Views, visible: &mut Visible) {
    let mut sum = Visible::default();
    for index in cells.starts[cell as usize]..cells.starts[cell as usize + 1] {
        Disc::new(cells.views[index as usize]).add_open_sky(rules, &mut sum);
    }
    *visible = sum;
}

/// The fraction of unshadowed light, by band from `first_band`, and cell.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn gather(
    thread: u32,
    rules: &Rules,
    lens: &Lens,
    glow: &Glow,
    cells: &Views,
    sky: &[Visible],
    first_band: u32,
    fraction: &mut f32,
) {
    let count = sky.len() as u32;
    let (band, cell) = (first_band + thread / count, (thread % count) as usize);
    let mut sum = lens.bands[band as usize].light(sky[cell]);
    for index in cells.starts[cell]..cells.starts[cell + 1] {
        let (view, mut light) = (cells.views[index as usize], 0.0);
        if !lens.passages.is_empty() {
            light += lens.through_air(rules, Disc::new(view), band);
        }
        if !glow.logs.is_empty() {
            let squared_distance = lens.top * lens.top + view.tangent * view.tangent;
            let dimming = glow.star_distance * view.nearness;
            light += glow.at(band, view.place) / (squared_distance * dimming * dimming);
        }
        sum += view.weight * light;
    }
    *fraction = sum;
}

/// How the limb is divided.
#[derive(Clone, Copy, Data, Debug)]
pub struct Limb {
    /// The depth of the solid surface below the top of the air.
    pub depth: f32,
    /// The layers between them, of equal angular height.
    pub layers: u32,
}

impl Limb {
    /// The angle below the top of the air that is `part` of the way up `layer`, counted from the ground.
    #[inline]
    pub fn drop_at(self, top: f32, tangent: f32, layer: u32, part: f32) -> f32 {
        Sight::new(top, tangent, self.depth).drop * (1.0 - (layer as f32 + part) / self.layers as f32)
    }
}

/// The mean radiance of the refracted star over one layer of the limb, `azimuth` round from the star's side, as a
/// fraction of the star's mean radiance. It is by cell and band, and every cell has one view.
#[kernel]
pub fn limb(
    thread: u32,
    lens: &Lens,
    cells: &Views,
    limb: Limb,
    layer: u32,
    azimuth: f32,
    radiance: &mut f32,
) {
    let count = lens.bands.len() as u32;
    let (view, band) = (cells.views[(thread / count) as usize], thread % count);
    let (disc, own) = (Disc::new(view), lens.bands[band as usize]);
    let half = cos_sin(0.5 * azimuth);
    let mut sum = 0.0;
    // Rays stay in their plane, which mostly misses the star.
    if 2.0 * half.x * half.y * disc.sin_separation < view.star {
        for ray in 0..LIMB_RAYS {
            let drop = limb.drop_at(lens.top, view.tangent, layer, (ray as f32 + 0.5) / LIMB_RAYS as f32);
            let depth = Sight::depth(lens.top, view.tangent, drop);
            if depth < own.span {
                let passage = lens.passage(band, (1.0 - depth / own.span).sqrt());
                let gap = disc.gap(Sight::new(lens.top, view.tangent, depth), passage.x);
                let (ring, sine) = (disc.ring(gap), if gap < -view.separation { half.x } else { half.y });
                let mu_squared = ring.x - ring.y * sine * sine;
                if mu_squared > 0.0 {
                    sum += (-passage.y).exp() * own.radiance(mu_squared.sqrt());
                }
            }
        }
    }
    *radiance = sum / LIMB_RAYS as f32;
}
