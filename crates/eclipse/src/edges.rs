//! How finely a plane across the shadow must be sampled, for the mean of its light over a ring.

use crate::Body;
use crate::methods::lattice::twilight;

/// Where the light changes on one plane, as offsets from the axis in km.
pub struct Edges {
    /// The inner and outer edges of the penumbra of the ground. Beyond the umbra's tip, the inner one is negative.
    ground: [f64; 2],
    /// The inner and outer edges of the penumbra of the top of the atmosphere.
    top: [f64; 2],
    /// The height of the atmosphere.
    thickness: f64,
    /// The change of offset over which twilight fades by up to about a factor of e².
    twilight: f64,
}

impl Edges {
    /// The edges on the plane `distance` behind the centre of `body`. Any part of the plane inside the radius `top` is
    /// moved back onto that sphere.
    pub fn new(body: &Body, top: f64, distance: f64) -> Self {
        let (ground, star) = (body.opaque_radius(), &body.star);
        let to_top = |radius: f64| (top * top - radius * radius).sqrt();
        // Each edge follows a common tangent of the sphere and the star.
        let penumbra = |radius: f64| {
            [star.radius - radius, -star.radius - radius].map(|difference| {
                let (sine, cosine) = (difference / star.distance).asin().sin_cos();
                radius * cosine - sine * ((distance - radius * sine) / cosine).max(to_top(radius))
            })
        };
        let twilight = 0.5 * distance.max(to_top(ground)) * twilight(body, top);
        Self { ground: penumbra(ground), top: penumbra(top), thickness: top - ground, twilight }
    }

    /// The next edge beyond `offset`, and the width of a quadrature panel there, across which the light changes by
    /// about a factor of e².
    pub fn panel(&self, offset: f64) -> (f64, f64) {
        let Self { ground: [inner, outer], top, thickness, twilight } = *self;
        let edges = [inner.abs(), outer, top[0].abs(), top[1]];
        let end = edges.into_iter().filter(|&edge| edge > offset).fold(f64::INFINITY, f64::min);
        let (inside, penumbra) = (inner - offset, (outer - inner) / 8.0 + 1e-9 * outer);
        let width = if offset >= top[1] {
            0.5 * offset
        } else if thickness == 0.0 {
            if inside > 0.0 { f64::INFINITY } else { penumbra }
        } else {
            // The star's edge rises through the layers of the air next to the umbra's edge.
            let rising = penumbra.min(0.25 * inside.abs()).max(thickness / 64.0);
            // Light that is bent twice as far has about twice the optical depth, and light of an optical depth over 24
            // is negligible.
            let refracted = rising.max(inside / 12.0);
            if inside > 0.0 { refracted.min(twilight.max(inside / 30.0)) } else { rising }
        };
        (end, width)
    }
}
