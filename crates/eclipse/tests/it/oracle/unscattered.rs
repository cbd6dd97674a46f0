//! Unscattered light, as a sum over an observer's rays that hit the star's sphere.

use std::f64::consts::PI;

use glam::DVec2;
use raywarp_eclipse::Body;

use super::{Air, integrate, limb_darkening, radiance, starlight};

/// The rays that are traced across the limb.
const RAYS: u32 = 3000;

pub struct Unscattered<'a> {
    body: &'a Body,
    terms: Vec<f64>,
    /// From the top down, the impact parameter, bend and optical depth of rays that get through.
    rays: Vec<[f64; 3]>,
}

impl<'a> Unscattered<'a> {
    pub fn new(body: &'a Body, nm: f64) -> Self {
        let air = Air::new(body, nm, 400.0);
        let ray = |impact: f64| {
            air.cross(impact).map(|end| [impact, (-end.direction.y).atan2(end.direction.x), end.depth])
        };
        let (mut blocked, mut lowest) = (air.ground - 1.0, air.top);
        while body.atmosphere.is_some() && lowest - blocked > 1e-9 * air.top {
            let middle = blocked.midpoint(lowest);
            *(if ray(middle).is_some() { &mut lowest } else { &mut blocked }) = middle;
        }
        let impact = |index: u32| {
            // Rays crowd at the bottom, where the bend grows without limit over a duct.
            let part = f64::from(index) / f64::from(RAYS);
            lowest + (air.top - lowest) * part.powi(4) / (0.98 * part.powi(3) + 0.02)
        };
        let count = if lowest < air.top { RAYS } else { 0 };
        let rays = [[air.top, 0.0, 0.0]].into_iter().chain((0..count).rev().map(impact).filter_map(ray));
        Self { body, terms: limb_darkening(body, nm), rays: rays.collect() }
    }

    /// The fraction of the light at `point`, which is a distance behind the body's centre and an offset from the axis.
    pub fn at(&self, point: DVec2) -> f64 {
        let (star, distance) = (&self.body.star, point.length());
        // The star's centre, along the line from the observer through the body's centre, and across it.
        let (ahead, aside) = (star.distance * point.x / distance, star.distance * point.y / distance);
        // How far the ray at `azimuth` passes from that centre, in its radii, if it left at `angle` and then bent.
        let miss = |impact: f64, angle: f64, azimuth: f64| {
            let ((sine, cosine), across) = (angle.sin_cos(), aside * azimuth.cos());
            let is_towards = ahead * cosine + across * sine > -distance.min(impact / angle.tan().abs());
            let miss = (across * cosine - ahead * sine - impact).hypot(aside * azimuth.sin()) / star.radius;
            if is_towards { miss } else { f64::INFINITY }
        };
        let ring = |impact: f64, angle: f64| {
            let miss = |azimuth| miss(impact, angle, azimuth);
            let nearest = if miss(0.0) <= miss(PI) { 0.0 } else { PI };
            if miss(nearest) >= 1.0 {
                return 0.0;
            }
            let (mut inside, mut outside) = (nearest, PI - nearest);
            for _ in 0..30 {
                let middle = f64::midpoint(inside, outside);
                *(if miss(middle) < 1.0 { &mut inside } else { &mut outside }) = middle;
            }
            let light = |azimuth| radiance(&self.terms, (1.0 - miss(azimuth).powi(2)).max(0.0).sqrt());
            2.0 * integrate(nearest, inside, 14, light).abs()
        };

        let (from_star, top) = (DVec2::new(ahead + distance, aside), self.rays[0][0]);
        let (separation, size) = (from_star.to_angle(), (star.radius / from_star.length()).asin());
        let sight = |impact: f64| (impact / distance).min(1.0).asin();
        let open = |angle: f64| angle.sin() * ring(distance * angle.sin(), angle);
        let lowest = sight(top).max(separation - size);
        let kink = (size - separation).max(lowest);
        let mut sum =
            integrate(lowest, kink, 40, open) + integrate(kink, (separation + size).max(kink), 40, open);

        for pair in self.rays.windows(2) {
            let ends = [pair[0], pair[1]].map(|[impact, bend, _]| sight(impact) - bend);
            let (least, most) = (ends[0].min(ends[1]), ends[0].max(ends[1]));
            let reach = 1.5 * size;
            if ![separation, -separation]
                .iter()
                .any(|&centre| least < centre + reach && most > centre - reach)
            {
                continue;
            }
            let parts = (60.0 * (most - least) / size).ceil().max(1.0);
            for part in 0..parts as u32 {
                let between = |part: f64, field: usize| {
                    pair[0][field] + (pair[1][field] - pair[0][field]) * part / parts
                };
                let [impact, bend, depth] = [0, 1, 2].map(|field| between(f64::from(part) + 0.5, field));
                let [upper, lower] = [part, part + 1].map(|edge| sight(between(edge.into(), 0)));
                sum +=
                    (upper - lower) * impact / distance * (-depth).exp() * ring(impact, sight(impact) - bend);
            }
        }
        sum / starlight(self.body, &self.terms, from_star.length())
    }
}
