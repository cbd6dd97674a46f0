//! The unscattered light at a point, as an integral over one angle.
//!
//! The observer's rays at one angle θ from the body's centre form a ring. They all have one optical depth and one
//! bend, after which they lie on a ring of radius θ' on the sky. The star's radiance round such a ring is an
//! elliptic integral, which is tabulated. So only θ is left, and only where the ring crosses the star.

use std::f32::consts::{FRAC_1_PI, PI};

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Table, kernel};
use raywarp_sampling::angles::angle_of;

use super::glow::Glow;
use super::star::{Band, TERMS, Visible};
use super::{KERNELS, cos_sin, locate};

/// The intervals in one segment of a band's table of rays. Within a segment, rays are evenly spaced in position.
pub const SEGMENT_RAYS: u32 = 16;
/// The entries in each half of the table of rings.
pub const RINGS: u32 = 256;
/// The rays across one layer of the limb.
const LIMB_RAYS: u32 = 256;
/// The panels of quadrature for rings that sweep across the whole star, and the most in one segment.
const PANELS: (f32, f32) = (5.0, 64.0);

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
    /// Nodes and weights on 0..1 for one panel of the air.
    pub air: Table<Vec2>,
    /// The same for the open sky. They crowd at the ends, where integrands start as square roots.
    pub sky: Table<Vec2>,
}

/// A ray that crosses the air.
#[derive(Clone, Copy, Data, Debug)]
pub struct Passage {
    /// From 0 for the lowest ray to 1 for the highest. See [`depth_at`].
    pub position: f32,
    /// The angle by which it turns.
    pub bend: f32,
    /// Its optical depth.
    pub depth: f32,
    /// The largest bend of any ray from here up.
    pub most_bend: f32,
    /// The least from here down.
    pub least_bend: f32,
}

/// How far below the top the impact parameter is at a `position`, if that of the lowest ray is `span` below it.
///
/// Positions crowd at both ends, where the light changes as a square root or a logarithm of the height.
#[inline]
pub fn depth_at(span: f32, position: f32) -> f32 {
    let root = (1.0 - position) * (1.0 + position);
    span * root * root
}

/// The air as a lens.
#[derive(Bindings, Default)]
pub struct Lens {
    /// The radius of the top of the air.
    pub top: f32,
    /// The wavelengths.
    pub bands: Table<Band>,
    /// The index of each band's first ray, and then their number.
    pub starts: Table<u32>,
    /// By band, the rays from the lowest up. It is empty where there is no air.
    pub passages: Table<Passage>,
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

/// One band of a [`Lens`], as one observer sees it. A ray is named by its *rank*: its index in the band's table, with
/// a fraction.
#[derive(Clone, Copy)]
struct Lookout {
    disc: Disc,
    band: Band,
    /// The index of the band's lowest ray, and the rank of its highest.
    first: u32,
    last: u32,
}

impl Lens {
    #[inline]
    fn lookout(&self, view: View, band: u32) -> Lookout {
        let (first, end) = (self.starts[band as usize], self.starts[band as usize + 1]);
        Lookout { disc: Disc::new(view), band: self.bands[band as usize], first, last: end - first - 1 }
    }

    #[inline]
    fn sight(&self, from: Lookout, position: f32) -> Sight {
        Sight::new(self.top, from.disc.view.tangent, depth_at(from.band.span, position))
    }

    /// The position, the bend and the optical depth of the ray at `rank`.
    #[inline]
    fn passage(&self, from: Lookout, rank: f32) -> Vec3 {
        let (entry, fraction) = locate(rank, from.last + 1);
        let fields = |entry: u32| {
            let passage = self.passages[(from.first + entry) as usize];
            Vec3::new(passage.position, passage.bend, passage.depth)
        };
        fields(entry).lerp(fields(entry + 1), fraction)
    }

    /// A rank above all rays whose gap is under `edge`, or else one below all whose gap is over it.
    ///
    /// The gap grows with height, save in caustics such as the tropopause's, which the bend's envelopes cover.
    #[inline]
    fn crossing(&self, from: Lookout, edge: f32, above: bool) -> f32 {
        let envelope = |entry: u32| {
            let passage = self.passages[(from.first + entry) as usize];
            Vec2::new(passage.position, if above { passage.most_bend } else { passage.least_bend })
        };
        let excess = |ray: Vec2| from.disc.gap(self.sight(from, ray.x), ray.y) - edge;
        let (mut low, mut high) = (0, from.last);
        while high - low > 1 {
            let middle = (low + high) / 2;
            if excess(envelope(middle)) < 0.0 {
                low = middle;
            } else {
                high = middle;
            }
        }
        // The gap is nearly linear between two rays, so two steps of false position find the edge of the smallest star.
        let (lower, upper) = (envelope(low), envelope(high));
        let (under, over) = (excess(lower), excess(upper));
        let slope = (over - under).max(1e-30);
        let part = (-under / slope).clamp(0.0, 1.0);
        low as f32 + (part - excess(lower.lerp(upper, part)) / slope).clamp(0.0, 1.0)
    }

    /// The light of the rays from the rank `low` to `high`, in one segment. Across the star, the gap changes by `width`.
    #[inline]
    fn through_segment(&self, rules: &Rules, from: Lookout, (low, high): (f32, f32), width: f32) -> f32 {
        let (lowest, highest) = (self.passage(from, low), self.passage(from, high));
        let gap = |ray: Vec3| from.disc.gap(self.sight(from, ray.x), ray.y);
        let sweep = (gap(highest) - gap(lowest)).abs() / width;
        let panels = (PANELS.0 * sweep).ceil().clamp(1.0, PANELS.1);
        let mut sum = 0.0;
        for panel in 0..panels as u32 {
            for node in rules.air.iter() {
                let ray = self.passage(from, low + (high - low) * (panel as f32 + node.x) / panels);
                let (sight, impact) = (self.sight(from, ray.x), self.top - depth_at(from.band.span, ray.x));
                let ring = from.band.weighted(1.0, from.disc.around(rules, from.disc.gap(sight, ray.y)));
                sum += node.y * ray.x * (1.0 - ray.x) * (1.0 + ray.x) * impact / sight.length
                    * (-ray.z).exp()
                    * ring;
            }
        }
        // Differences of ranks keep more digits than those of positions.
        let entry = (from.first + (low as u32).min(from.last - 1)) as usize;
        sum * (high - low) * (self.passages[entry + 1].position - self.passages[entry].position) / panels
    }

    /// The light that comes through the air.
    #[inline]
    fn through_air(&self, rules: &Rules, from: Lookout) -> f32 {
        let View { tangent, elevation, separation, star, .. } = from.disc.view;
        let (highest, lowest) =
            (-elevation, from.disc.gap(self.sight(from, 0.0), self.passages[from.first as usize].most_bend));
        // From the top down, rings cross the star, may lie on it or miss it, and cross it again inverted.
        let inner = star - 2.0 * separation;
        let (mut sum, mut ceiling) = (0.0, from.last as f32);
        for part in 0..3 {
            let (upper, lower) = match part {
                0 => (star, inner.max(-star)),
                1 => (inner, -star),
                _ => (inner.min(-star), -star - 2.0 * separation),
            };
            if upper <= lower || upper <= lowest || lower >= highest {
                continue;
            }
            let end = if upper >= highest { ceiling } else { self.crossing(from, upper, true).min(ceiling) };
            let mut rank = if lower <= lowest { 0.0 } else { self.crossing(from, lower, false).min(end) };
            ceiling = rank;
            while rank < end {
                let next = end.min(((rank as u32 / SEGMENT_RAYS + 1) * SEGMENT_RAYS) as f32);
                sum += self.through_segment(rules, from, (rank, next), (upper - lower).max(0.2 * star));
                rank = next;
            }
        }
        // sin θ dθ = b db / (r l).
        sum * 4.0 * from.band.span / self.top.hypot(tangent)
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
            light += lens.through_air(rules, lens.lookout(view, band));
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
    let from = lens.lookout(view, band);
    let (disc, own) = (from.disc, from.band);
    let half = cos_sin(0.5 * azimuth);
    let (mut sum, mut entry) = (0.0, 0);
    // Rays stay in their plane, which mostly misses the star.
    if 2.0 * half.x * half.y * disc.sin_separation < view.star {
        for ray in 0..LIMB_RAYS {
            let drop = limb.drop_at(lens.top, view.tangent, layer, (ray as f32 + 0.5) / LIMB_RAYS as f32);
            let depth = Sight::depth(lens.top, view.tangent, drop);
            if depth < own.span {
                let position = (1.0 - (depth / own.span).sqrt()).sqrt();
                let start = |entry: u32| lens.passages[(from.first + entry) as usize].position;
                while entry + SEGMENT_RAYS < from.last && start(entry + SEGMENT_RAYS) < position {
                    entry += SEGMENT_RAYS;
                }
                let rank = entry as f32 + (position - start(entry)) / (start(entry + 1) - start(entry));
                let passage = lens.passage(from, rank);
                let gap = disc.gap(Sight::new(lens.top, view.tangent, depth), passage.y);
                let (ring, sine) = (disc.ring(gap), if gap < -view.separation { half.x } else { half.y });
                let mu_squared = ring.x - ring.y * sine * sine;
                if mu_squared > 0.0 {
                    sum += (-passage.z).exp() * own.radiance(mu_squared.sqrt());
                }
            }
        }
    }
    *radiance = sum / LIMB_RAYS as f32;
}
