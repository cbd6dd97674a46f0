//! The camera as a user steers it.

use std::f32::consts::PI;
use std::fmt;

use raywarp::scene::glam::{Quat, UVec2, Vec2, Vec3};
use raywarp::scene::{Camera, Projection, View};

/// How near, in radians, the camera may come to looking along `up`.
const POLE_GAP: f32 = 0.01;
/// The least distance to the target, as a fraction of the target's distance from the origin. Any nearer, and rounding
/// would turn the camera.
const NEAREST: f32 = 1e-3;
const FARTHEST: f32 = 1e12;
/// The cosine of the widest angle from its axis at which a camera counts as aimed at something.
const COS_AIMED: f32 = 0.995;

/// A camera that turns about `up`, and orbits `target`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pose {
    eye: Vec3,
    target: Vec3,
    up: Vec3,
    /// The field of view in radians. An orthographic camera has none.
    fov: Option<f32>,
    /// 1, or -1 for a camera that mirrors.
    handedness: f32,
}

impl Pose {
    /// The pose of `camera`, with a target `distance` ahead.
    fn new(camera: &Camera, distance: f32) -> Self {
        let [right, up, forward] =
            [Vec3::X, Vec3::Y, Vec3::Z].map(|axis| camera.to_world.transform_vector3(axis).normalize());
        // Files do not say which way is up. Unless the camera is rolled, it is a coordinate axis that is perpendicular
        // to the camera's right.
        let axes = [Vec3::Y, Vec3::NEG_Y, Vec3::Z, Vec3::NEG_Z, Vec3::X, Vec3::NEG_X];
        let vertical = axes.into_iter().find(|axis| axis.dot(right).abs() < 1e-3 && axis.dot(up) > 0.1);
        let eye = camera.to_world.translation.into();
        Self {
            eye,
            target: eye + distance * forward,
            up: vertical.unwrap_or(up),
            fov: match camera.projection {
                Projection::Perspective { fov, .. } => Some(fov),
                Projection::Orthographic { .. } => None,
            },
            handedness: forward.cross(up).dot(right).signum(),
        }
    }

    /// The pose of `camera`, which sees a surface `depth` ahead in a scene with these `bounds`.
    ///
    /// Unless the `target` is known, it is put as far away as the middle of the scene if the camera is aimed at that
    /// from outside, and otherwise on the surface.
    pub fn of(camera: &Camera, [min, max]: [Vec3; 2], depth: Option<f32>, target: Option<Vec3>) -> Self {
        let (eye, forward) = (Vec3::from(camera.to_world.translation), Vec3::from(camera.to_world.z_axis));
        let to_middle = min.midpoint(max) - eye;
        let is_aimed =
            eye.clamp(min, max) != eye && to_middle.normalize_or_zero().dot(forward.normalize()) > COS_AIMED;
        let known = target.map(|target| eye.distance(target));
        let distance = known.or(depth.filter(|_| !is_aimed)).unwrap_or(to_middle.length());
        Self::new(camera, if distance > 0.0 { distance.max(NEAREST * eye.length()) } else { 1.0 })
    }

    /// What `--eye`, `--target`, `--up` and `--fov` would be.
    pub fn view(&self) -> View {
        View { eye: Some(self.eye), target: Some(self.target), up: Some(self.up), fov: self.fov }
    }

    /// Circles the target, so that the scene follows a drag of `angles` radians to the right and downwards.
    pub fn orbit(&mut self, angles: Vec2) {
        self.eye = self.target - self.turned(angles);
    }

    /// Turns on the spot, to the right and downwards.
    pub fn look(&mut self, angles: Vec2) {
        self.target = self.eye + self.turned(angles);
    }

    /// Moves right, towards the top of the picture and ahead, in distances to the target.
    pub fn shift(&mut self, by: Vec3) {
        let (side, sight) = (self.side(), self.target - self.eye);
        let step = by.x * self.handedness * sight.length() * side + by.y * side.cross(sight) + by.z * sight;
        (self.eye, self.target) = (self.eye + step, self.target + step);
    }

    /// Multiplies the distance to the target.
    pub fn dolly(&mut self, factor: f32) {
        let nearest = (NEAREST * self.target.length()).clamp(FARTHEST.recip(), FARTHEST);
        self.eye = self.target + ((self.eye - self.target) * factor).clamp_length(nearest, FARTHEST);
    }

    /// Multiplies the width of what is seen.
    pub fn zoom(&mut self, factor: f32) {
        self.fov = self.fov.map(|fov| 2.0 * ((fov / 2.0).tan() * factor).clamp(1e-4, 1e2).atan());
    }

    /// The size of a pixel at the target, in distances to it, for `camera` after it has taken this pose.
    pub fn pixel_size(&self, mut camera: Camera, resolution: UVec2) -> f32 {
        let scale = match (&mut camera.projection, self.fov) {
            (Projection::Perspective { fov, .. }, Some(own)) => {
                *fov = own;
                1.0
            }
            _ => camera.to_world.matrix3.x_axis.length() / self.eye.distance(self.target),
        };
        2.0 * scale * camera.half_extents(resolution).x / resolution.x as f32
    }

    /// The unit vector to the right of a camera that does not mirror.
    fn side(&self) -> Vec3 {
        (self.target - self.eye).normalize().cross(self.up).normalize()
    }

    /// The line of sight after a turn to the right and downwards.
    fn turned(&self, angles: Vec2) -> Vec3 {
        let sight = self.target - self.eye;
        let from_up = sight.normalize().angle_between(self.up);
        let pitch = (from_up + angles.y).clamp(POLE_GAP, PI - POLE_GAP) - from_up;
        Quat::from_axis_angle(self.up, -self.handedness * angles.x)
            * Quat::from_axis_angle(self.side(), -pitch)
            * sight
    }
}

/// The flags that give `render` this camera.
impl fmt::Display for Pose {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [eye, target, up] =
            [self.eye, self.target, self.up].map(|Vec3 { x, y, z }| format!("{x},{y},{z}"));
        write!(f, "--eye {eye} --target {target} --up {up}")?;
        self.fov
            .map_or(Ok(()), |fov| write!(f, " --fov {}", (1e5 * f64::from(fov).to_degrees()).round() / 1e5))
    }
}
