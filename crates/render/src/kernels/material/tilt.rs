//! How bump and normal maps tilt the shading normal.

use glam::{Vec2, Vec3};

use crate::kernels::frame::Frame;
use crate::kernels::surface::Surface;

/// The shading normal and tangent, as the wrappers so far have left them.
pub struct Orientation {
    pub normal: Vec3,
    /// It need not be a unit vector, nor square to the normal.
    pub tangent: Vec3,
    /// -1 if the normal has been mirrored to the back of the surface, and otherwise 1.
    pub side: f32,
}

impl Orientation {
    /// The orientation of the bare surface.
    #[inline]
    pub fn of(surface: &Surface) -> Self {
        Self { normal: surface.shading_normal, tangent: tangent_space(surface).0, side: 1.0 }
    }

    /// Turns the normal to the other side of the surface.
    #[inline]
    pub fn mirror(&mut self) {
        self.normal = -self.normal;
        self.side = -self.side;
    }

    /// The frame around the normal as it would be on the front of the surface, in which maps give their normals.
    #[inline]
    pub fn front_frame(&self) -> Frame {
        Frame::along(self.normal * self.side, self.tangent)
    }

    /// Takes a new `normal`, which is given in the [front frame](Self::front_frame) and need not be a unit vector.
    #[inline]
    pub fn tilt(&mut self, frame: Frame, normal: Vec3, to_viewer: Vec3) {
        let upright = self.normal * normal.z;
        let lean = frame.tangent * normal.x + frame.bitangent * normal.y;
        // A normal that would put the viewer on the other side leans the opposite way instead.
        let keeps_side = to_viewer.dot(self.normal) * to_viewer.dot(upright + lean) > 0.0;
        let tilted = if keeps_side { upright + lean } else { upright - lean };
        self.normal = tilted.try_normalize().unwrap_or(self.normal);
        self.tangent = frame.tangent;
    }

    /// Takes the normal that a `texel` of a normal map in glTF's tangent space stands for.
    #[inline]
    pub fn follow_tangent_map(&mut self, surface: &Surface, texel: Vec3, scale: f32, to_viewer: Vec3) {
        let (tangent, handedness) = tangent_space(surface);
        let (frame, mapped) = (Frame::along(self.normal * self.side, tangent), texel * 2.0 - 1.0);
        let lean = (frame.tangent * mapped.x + frame.bitangent * (mapped.y * handedness)) * scale;
        let facing = 1f32.copysign(to_viewer.dot(self.normal));
        let tilted = (self.normal * mapped.z.abs() + lean).normalize_or(self.normal);
        self.normal = ensure_valid_reflection(tilted * facing, self.normal * facing, to_viewer) * facing;
        self.tangent = frame.tangent;
    }
}

/// The normal, in `frame`, of the surface when it is raised by a height that has this `slope` in uv.
#[inline]
pub fn bumped_normal(surface: &Surface, frame: Frame, slope: Vec2) -> Vec3 {
    let along_u = frame.to_local(surface.dp_du).truncate().extend(slope.x);
    let along_v = frame.to_local(surface.dp_dv).truncate().extend(slope.y);
    let normal = along_u.cross(along_v);
    if frame.to_world(normal).dot(surface.geometric_normal) < 0.0 { -normal } else { normal }
}

/// The x axis of glTF's tangent space, and its handedness: -1 if the space is left-handed, and otherwise 1.
#[inline]
pub fn tangent_space(surface: &Surface) -> (Vec3, f32) {
    let (tangent, bitangent) = if surface.vertex.tangent == Vec3::ZERO {
        (surface.dp_du, -surface.dp_dv)
    } else {
        (surface.vertex.tangent, surface.vertex.bitangent)
    };
    (tangent, 1f32.copysign(surface.shading_normal.cross(tangent).dot(bitangent)))
}

/// Bends the `tilted` normal back until the viewer's mirror direction is above the `untilted` surface, so that shiny bumps
/// have no black flanks. Cycles corrects its normals to the same end.
#[inline]
fn ensure_valid_reflection(tilted: Vec3, untilted: Vec3, to_viewer: Vec3) -> Vec3 {
    let mirrored = tilted * (2.0 * to_viewer.dot(tilted)) - to_viewer;
    let (height, least) = (mirrored.dot(untilted), (0.9 * to_viewer.dot(untilted)).min(0.01));
    if height >= least {
        return tilted;
    }
    let along = (mirrored - untilted * height).normalize_or_zero();
    (to_viewer + along * (1.0 - least * least).sqrt() + untilted * least).normalize_or(untilted)
}
