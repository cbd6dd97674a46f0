//! The unscattered light at a point, as an integral over one angle.
//!
//! The observer's rays at one angle θ from the body's centre form a ring. They all have one optical depth and one
//! bend, after which they lie on a ring of radius θ' on the sky. The star's radiance round such a ring is an
//! elliptic integral, which is tabulated. So only θ is left, and only where the ring crosses the star.

use std::f32::consts::{FRAC_1_PI, PI};

use glam::{Vec2, Vec3};
use raywarp_kernel::{Bindings, Data, Table, kernel};
use raywarp_sampling::angles::angle_of;

use super::scattered::ScatteredLight;
use super::star::{Band, TERMS, Visible};
use super::{KERNELS, cos_sin, locate};

/// The number of intervals in one segment of a band's refraction table. Within a segment, rays are evenly spaced in
/// position.
pub const SEGMENT_RAYS: u32 = 16;
/// The number of entries in each half of the table of ring integrals.
pub const RINGS: u32 = 256;
/// The number of rays across one layer of the limb.
const LIMB_RAYS: u32 = 256;
/// The number of quadrature panels for rings that sweep across the whole star, and the most panels in one segment.
const PANELS: (f32, f32) = (5.0, 64.0);

/// The geometry of the body and the star from one observer. The host computes it in `f64`.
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
    pub inverse_distance: f32,
    /// The view's share of its cell.
    pub weight: f32,
    /// The observer's coordinates in the table of scattered light.
    pub place: Vec2,
}

/// The views of every cell.
#[derive(Bindings, Default)]
pub struct Views {
    /// The index of each cell's first view, followed by the total number of views.
    pub starts: Table<u32>,
    /// The views, in the order of their cells.
    pub views: Table<View>,
}

/// The quadrature rules and ring integrals, which all wavelengths share.
#[derive(Bindings, Default)]
pub struct Quadrature {
    /// The ring integrals. For w = 1 - (i / (RINGS - 1))², the first half holds the integrals of (1 - w sin² t)^(k/2)
    /// over a quarter turn. The second half has 1 / w in place of w, stops where the root is no longer real, and is
    /// divided by √w. Two more words pad each entry.
    pub rings: Table<[f32; TERMS + 2]>,
    /// The nodes and weights on 0..1 for one panel of an integral across the atmosphere.
    pub air: Table<Vec2>,
    /// The nodes and weights for an integral across the open sky. They cluster at the ends, where integrands start as
    /// square roots.
    pub sky: Table<Vec2>,
}

/// A ray that passes through the limb of the atmosphere.
#[derive(Clone, Copy, Data, Debug)]
pub struct LimbRay {
    /// The ray's position in the table, from 0 for the lowest ray to 1 for the highest. See [`depth_at`].
    pub position: f32,
    /// The total angle of refraction.
    pub bend: f32,
    /// The optical depth along the whole ray.
    pub depth: f32,
    /// The largest bend of this ray and all higher ones.
    pub max_bend: f32,
    /// The smallest bend of this ray and all lower ones.
    pub min_bend: f32,
}

/// The depth of a ray's impact parameter below the top of the atmosphere, at a `position` in the table. `span` is that
/// depth for the lowest ray.
///
/// Positions crowd at both ends, where the light changes as a square root or a logarithm of the height.
#[inline]
pub fn depth_at(span: f32, position: f32) -> f32 {
    let root = (1.0 - position) * (1.0 + position);
    span * root * root
}

/// The bend and the optical depth of the rays through the limb, at some wavelengths.
#[derive(Bindings, Default)]
pub struct RefractionTable {
    /// The radius of the top of the air.
    pub top: f32,
    /// The constants of each wavelength.
    pub bands: Table<Band>,
    /// The index of each band's first ray, followed by the total number of rays.
    pub starts: Table<u32>,
    /// The rays of each band, from the lowest up. It is empty for an airless body.
    pub limb_rays: Table<LimbRay>,
}

/// An observer's line of sight through the limb.
#[derive(Clone, Copy)]
pub struct LineOfSight {
    /// The distance from the observer to the line's lowest point.
    pub length: f32,
    /// The line's angle below the top of the atmosphere.
    pub drop: f32,
}

impl LineOfSight {
    /// The line whose impact parameter is `depth` below the sphere of radius `top`, for an observer whose `tangent` to
    /// that sphere has this length.
    #[inline]
    pub fn new(top: f32, tangent: f32, depth: f32) -> Self {
        let length = (tangent * tangent + depth * (2.0 * top - depth)).sqrt();
        // tan((A - B) / 2) = (sin A - sin B) / (cos A + cos B), in which nothing cancels.
        Self { length, drop: 2.0 * angle_of(Vec2::new(length + tangent, depth)) }
    }

    /// The inverse of [`Self::new`]: the depth of the line at the angle `drop`.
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

/// The star's disc as one observer sees it. A ring is identified by its *gap*, θ' - δ.
#[derive(Clone, Copy)]
struct Disc {
    view: View,
    /// The inverse of the haversine of the star's angular radius.
    scale: f32,
    sin_separation: f32,
}

impl Disc {
    #[inline]
    fn new(view: View) -> Self {
        Self { view, scale: 1.0 / haversine(view.star), sin_separation: cos_sin(view.separation).y }
    }

    /// The gap of `sight` after it is refracted by `bend`. A bend counts for less the nearer to the star it happens.
    #[inline]
    fn gap(self, sight: LineOfSight, bend: f32) -> f32 {
        -self.view.elevation - sight.drop - bend * (1.0 - sight.length * self.view.inverse_distance)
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
    fn around(self, quadrature: &Quadrature, gap: f32) -> [f32; TERMS] {
        let (ring, mut moments) = (self.ring(gap), [0.0; TERMS]);
        if ring.x > 0.0 {
            let ratio = ring.x.min(ring.y) / ring.x.max(ring.y);
            let (entry, fraction) = locate((1.0 - ratio).max(0.0).sqrt() * (RINGS - 1) as f32, RINGS);
            let (entry, factor) = if ring.y > ring.x { (entry + RINGS, ratio.sqrt()) } else { (entry, 1.0) };
            let (low, high) = (quadrature.rings[entry as usize], quadrature.rings[entry as usize + 1]);
            let (factor, mu) = (factor * self.scale * FRAC_1_PI, ring.x.sqrt());
            let at = |k: usize| (low[k] + (high[k] - low[k]) * fraction) * factor * mu.powi(k as i32);
            moments = [at(0), at(1), at(2), at(3), at(4), at(5)];
        }
        moments
    }

    /// Adds the view's share of the disc that is clear of the air to `visible`.
    #[inline]
    fn add_open_sky(self, quadrature: &Quadrature, visible: &mut Visible) {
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
            for node in quadrature.sky.iter() {
                let gap = from + (to - from) * node.x;
                let (moments, measure) = (
                    self.around(quadrature, gap),
                    weight * (to - from) * node.y * cos_sin(separation + gap).y,
                );
                visible.area += measure * moments[0];
                for (power, excess) in visible.excess.iter_mut().enumerate() {
                    *excess += measure * (moments[power] - moments[0] * 2.0 / (power + 2) as f32);
                }
            }
        }
    }
}

/// One band of a [`RefractionTable`], as one observer sees it. A ray is identified by its *rank*, which is its fractional index in
/// the band's table.
#[derive(Clone, Copy)]
struct BandView {
    disc: Disc,
    band: Band,
    /// The index of the band's lowest ray.
    first: u32,
    /// The rank of the band's highest ray.
    last: u32,
}

impl RefractionTable {
    #[inline]
    fn band_view(&self, view: View, band: u32) -> BandView {
        let (first, end) = (self.starts[band as usize], self.starts[band as usize + 1]);
        BandView { disc: Disc::new(view), band: self.bands[band as usize], first, last: end - first - 1 }
    }

    #[inline]
    fn sight(&self, from: BandView, position: f32) -> LineOfSight {
        LineOfSight::new(self.top, from.disc.view.tangent, depth_at(from.band.span, position))
    }

    /// The position, the bend and the optical depth of the ray at `rank`.
    #[inline]
    fn limb_ray(&self, from: BandView, rank: f32) -> Vec3 {
        let (entry, fraction) = locate(rank, from.last + 1);
        let fields = |entry: u32| {
            let limb_ray = self.limb_rays[(from.first + entry) as usize];
            Vec3::new(limb_ray.position, limb_ray.bend, limb_ray.depth)
        };
        fields(entry).lerp(fields(entry + 1), fraction)
    }

    /// Finds where the gap crosses `edge`. With `above`, the rank is above all rays whose gap is smaller. Without, it
    /// is below all rays whose gap is larger.
    ///
    /// The gap grows with height, except in caustics such as the tropopause's, so the search uses monotonic envelopes
    /// of the bend.
    #[inline]
    fn crossing(&self, from: BandView, edge: f32, above: bool) -> f32 {
        let envelope = |entry: u32| {
            let limb_ray = self.limb_rays[(from.first + entry) as usize];
            Vec2::new(limb_ray.position, if above { limb_ray.max_bend } else { limb_ray.min_bend })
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

    /// Integrates the light of the rays from the rank `low` to `high`, which are in one segment. Across the star, the
    /// gap changes by `width`.
    #[inline]
    fn through_segment(
        &self,
        quadrature: &Quadrature,
        from: BandView,
        (low, high): (f32, f32),
        width: f32,
    ) -> f32 {
        let (lowest, highest) = (self.limb_ray(from, low), self.limb_ray(from, high));
        let gap = |ray: Vec3| from.disc.gap(self.sight(from, ray.x), ray.y);
        let sweep = (gap(highest) - gap(lowest)).abs() / width;
        let panels = (PANELS.0 * sweep).ceil().clamp(1.0, PANELS.1);
        let mut sum = 0.0;
        for panel in 0..panels as u32 {
            for node in quadrature.air.iter() {
                let ray = self.limb_ray(from, low + (high - low) * (panel as f32 + node.x) / panels);
                let (sight, impact) = (self.sight(from, ray.x), self.top - depth_at(from.band.span, ray.x));
                let ring = from.band.weighted(1.0, from.disc.around(quadrature, from.disc.gap(sight, ray.y)));
                sum += node.y * ray.x * (1.0 - ray.x) * (1.0 + ray.x) * impact / sight.length
                    * (-ray.z).exp()
                    * ring;
            }
        }
        // Differences of ranks keep more digits than those of positions.
        let entry = (from.first + (low as u32).min(from.last - 1)) as usize;
        sum * (high - low) * (self.limb_rays[entry + 1].position - self.limb_rays[entry].position) / panels
    }

    /// The light that comes through the air.
    #[inline]
    fn through_air(&self, quadrature: &Quadrature, from: BandView) -> f32 {
        let View { tangent, elevation, separation, star, .. } = from.disc.view;
        let (highest, lowest) =
            (-elevation, from.disc.gap(self.sight(from, 0.0), self.limb_rays[from.first as usize].max_bend));
        // From the top down, rings first cross the star, then lie wholly on it or miss it, and then cross its inverted
        // image.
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
                sum += self.through_segment(quadrature, from, (rank, next), (upper - lower).max(0.2 * star));
                rank = next;
            }
        }
        // The variable of integration changes by sin θ dθ = b db / (r l).
        sum * 4.0 * from.band.span / self.top.hypot(tangent)
    }
}

/// The part of the star that each cell sees clear of the air.
#[kernel]
pub fn open_sky(cell: u32, quadrature: &Quadrature, cells: &Views, visible: &mut Visible) {
    let mut sum = Visible::default();
    for index in cells.starts[cell as usize]..cells.starts[cell as usize + 1] {
        Disc::new(cells.views[index as usize]).add_open_sky(quadrature, &mut sum);
    }
    *visible = sum;
}

/// Computes the fraction of the unshadowed light, for each band from `first_band` on and each cell.
#[kernel]
#[allow(clippy::too_many_arguments)]
pub fn gather(
    thread: u32,
    quadrature: &Quadrature,
    refraction_table: &RefractionTable,
    scattered_light: &ScatteredLight,
    cells: &Views,
    sky: &[Visible],
    first_band: u32,
    fraction: &mut f32,
) {
    let count = sky.len() as u32;
    let (band, cell) = (first_band + thread / count, (thread % count) as usize);
    let mut sum = refraction_table.bands[band as usize].light(sky[cell]);
    for index in cells.starts[cell]..cells.starts[cell + 1] {
        let (view, mut light) = (cells.views[index as usize], 0.0);
        if !refraction_table.limb_rays.is_empty() {
            light += refraction_table.through_air(quadrature, refraction_table.band_view(view, band));
        }
        if !scattered_light.logs.is_empty() {
            let squared_distance = refraction_table.top * refraction_table.top + view.tangent * view.tangent;
            let dimming = scattered_light.star_distance * view.inverse_distance;
            light += scattered_light.at(band, view.place) / (squared_distance * dimming * dimming);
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
    /// The number of layers between the surface and the top, which have equal angular heights.
    pub layers: u32,
}

impl Limb {
    /// The angle below the top of the air that is `part` of the way up `layer`, counted from the ground.
    #[inline]
    pub fn drop_at(self, top: f32, tangent: f32, layer: u32, part: f32) -> f32 {
        LineOfSight::new(top, tangent, self.depth).drop * (1.0 - (layer as f32 + part) / self.layers as f32)
    }
}

/// Computes the mean radiance of the refracted star over one layer of the limb, `azimuth` round from the star's side,
/// as a fraction of the star's mean radiance. There is a result for each cell and band, and every cell has one view.
#[kernel]
pub fn limb(
    thread: u32,
    refraction_table: &RefractionTable,
    cells: &Views,
    limb: Limb,
    layer: u32,
    azimuth: f32,
    radiance: &mut f32,
) {
    let count = refraction_table.bands.len() as u32;
    let (view, band) = (cells.views[(thread / count) as usize], thread % count);
    let from = refraction_table.band_view(view, band);
    let (disc, own) = (from.disc, from.band);
    let half = cos_sin(0.5 * azimuth);
    let (mut sum, mut entry) = (0.0, 0);
    // Rays stay in their plane, which mostly misses the star.
    if 2.0 * half.x * half.y * disc.sin_separation < view.star {
        for ray in 0..LIMB_RAYS {
            let drop = limb.drop_at(
                refraction_table.top,
                view.tangent,
                layer,
                (ray as f32 + 0.5) / LIMB_RAYS as f32,
            );
            let depth = LineOfSight::depth(refraction_table.top, view.tangent, drop);
            if depth < own.span {
                let position = (1.0 - (depth / own.span).sqrt()).sqrt();
                let start = |entry: u32| refraction_table.limb_rays[(from.first + entry) as usize].position;
                while entry + SEGMENT_RAYS < from.last && start(entry + SEGMENT_RAYS) < position {
                    entry += SEGMENT_RAYS;
                }
                let rank = entry as f32 + (position - start(entry)) / (start(entry + 1) - start(entry));
                let limb_ray = refraction_table.limb_ray(from, rank);
                let gap = disc.gap(LineOfSight::new(refraction_table.top, view.tangent, depth), limb_ray.y);
                let (ring, sine) = (disc.ring(gap), if gap < -view.separation { half.x } else { half.y });
                let mu_squared = ring.x - ring.y * sine * sine;
                if mu_squared > 0.0 {
                    sum += (-limb_ray.z).exp() * own.radiance(mu_squared.sqrt());
                }
            }
        }
    }
    *radiance = sum / LIMB_RAYS as f32;
}
