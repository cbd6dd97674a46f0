//! Lights that have no surface. An emitting surface is a [`Shape`](super::Shape).

use std::f32::consts::PI;

use glam::{Affine3A, Mat3, Vec3};

use super::validate::{Check, alike, appearance, emitted, invertible, positive, require};
use super::{ImageId, Scene, TextureId};

/// A light at a point or at infinity.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Light {
    /// Shines from a point, equally in all directions.
    Point {
        /// Where it is.
        position: Vec3,
        /// Power for each unit of solid angle.
        intensity: Vec3,
    },
    /// Shines from its origin along its +z. The intensity falls with the angle from that axis, from
    /// full at `beam_angle` to nothing at `cutoff_angle`.
    Spot {
        /// Light space to world space.
        to_world: Affine3A,
        /// Power for each unit of solid angle, on the axis.
        intensity: Vec3,
        /// The half-angle of the cone of full intensity, at most `cutoff_angle`.
        beam_angle: f32,
        /// The half-angle of the lit cone.
        cutoff_angle: f32,
        /// How the intensity falls between the two.
        falloff: Falloff,
        /// A projected slide: a factor on the light-space direction `d`, read at
        /// `uv = 0.5 + 0.5 * d.xy / (d.z * tan(cutoff_angle))`.
        texture: Option<TextureId>,
    },
    /// A point or spot light that ends at a distance, as in glTF: it is dimmed by `1 - (distance / range)⁴`.
    Ranged {
        /// Where it is.
        position: Vec3,
        /// The unit vector along which its cone points.
        direction: Vec3,
        /// Power for each unit of solid angle, on the axis and close by.
        intensity: Vec3,
        /// The half-angle of the cone of full intensity, at most `cutoff_angle`.
        beam_angle: f32,
        /// The half-angle of the lit cone, towards which it fades by [`Falloff::Quadratic`]. Both are π for a
        /// point light.
        cutoff_angle: f32,
        /// The distance at which it ends.
        range: f32,
    },
    /// Shines from its origin, with an intensity that depends on the direction.
    Goniometric {
        /// Light space to world space.
        to_world: Affine3A,
        /// Power for each unit of solid angle, where the texture is 1.
        intensity: Vec3,
        /// A factor on each light-space direction, read where an [`EqualAreaMap`](Self::EqualAreaMap) has that.
        texture: TextureId,
    },
    /// Parallel light from infinitely far away.
    Distant {
        /// The unit vector along which the light travels.
        direction: Vec3,
        /// Power for each unit of area that faces the light.
        irradiance: Vec3,
    },
    /// An environment that is the same in all directions.
    Constant {
        /// What a ray that leaves the scene sees.
        radiance: Vec3,
    },
    /// An environment from a latitude-longitude image, interpolated bilinearly.
    ///
    /// A ray that leaves along the light-space unit vector `d` sees `u = atan2(d.x, -d.z) / 2π`,
    /// wrapped, and `v = acos(d.y) / π`. As in Mitsuba, column `i` is centred on `u = (i + 0.5) / width`
    /// but row `j` on `v = j / (height - 1)`, so that the first and last rows lie at the poles.
    EnvironmentMap {
        /// The radiance.
        image: ImageId,
        /// A factor on the image.
        scale: f32,
        /// Light-space directions to world space.
        to_world: Mat3,
    },
    /// An environment from an octahedral image whose texels all cover the same solid angle (Clarberg 2008,
    /// "Fast Equal-Area Mapping of the (Hemi)Sphere using SIMD"). As in pbrt-v4, the nearest texel is used.
    ///
    /// In light space the image's centre is +z and its corners are -z. Columns run towards +x, and rows
    /// towards +y.
    EqualAreaMap {
        /// The radiance.
        image: ImageId,
        /// A factor on the image.
        scale: f32,
        /// Light-space directions to world space.
        to_world: Mat3,
    },
    /// A window to the environment. In a scene that has any, a ray sees the environment times the sum of the factors of
    /// those that it passes through. Nothing but the environment is affected.
    Portal {
        /// Places the square `[0, 1]²` of the plane z = 0, through which rays pass towards +z.
        to_world: Affine3A,
        /// The factor on the environment.
        factor: Vec3,
    },
}

/// How a spot light fades towards the edge of its cone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Falloff {
    /// In proportion to the angle, as in Mitsuba.
    Linear,
    /// By a smoothstep in the angle's cosine, as in pbrt.
    Smooth,
    /// By the square of a ramp in the angle's cosine, as in glTF.
    Quadratic,
}

impl Light {
    /// Whether this is the light that rays see when they leave the scene, or a portal to it.
    pub fn is_environment(&self) -> bool {
        matches!(
            self,
            Self::Constant { .. }
                | Self::EnvironmentMap { .. }
                | Self::EqualAreaMap { .. }
                | Self::Portal { .. }
        )
    }

    /// What kind of light it is, in the words of a message, such as `spot light`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Point { .. } | Self::Ranged { cutoff_angle: PI, .. } => "point light",
            Self::Spot { .. } | Self::Ranged { .. } => "spot light",
            Self::Goniometric { .. } => "goniometric light",
            Self::Distant { .. } => "distant light",
            Self::Portal { .. } => "portal",
            Self::Constant { .. } | Self::EnvironmentMap { .. } | Self::EqualAreaMap { .. } => "environment",
        }
    }

    pub(crate) fn check(&self, scene: &Scene) -> Check {
        let is_source = |light: &Self| light.is_environment() && !matches!(light, Self::Portal { .. });
        if is_source(self) {
            let environments = scene.lights.iter().filter(|light| is_source(light));
            require!(environments.count() <= 1, "a scene can have only one environment light");
        }
        match *self {
            Self::Point { position, intensity } => {
                require!(position.is_finite(), "its position is not finite");
                emitted(intensity)
            }
            Self::Spot { to_world, intensity, beam_angle, cutoff_angle, texture, .. } => {
                cone(beam_angle, cutoff_angle)?;
                texture.map_or(Ok(()), |id| appearance::emitting(scene, id))?;
                invertible(to_world).and(emitted(intensity))
            }
            Self::Ranged { position, direction, intensity, beam_angle, cutoff_angle, range } => {
                Self::Point { position, intensity }.check(scene)?;
                unit(direction).and(cone(beam_angle, cutoff_angle)).and(positive("range", range))
            }
            Self::Goniometric { to_world, intensity, texture } => {
                appearance::emitting(scene, texture).and(invertible(to_world)).and(emitted(intensity))
            }
            Self::Distant { direction, irradiance } => unit(direction).and(emitted(irradiance)),
            Self::Portal { to_world, factor } => invertible(to_world).and(emitted(factor)),
            Self::Constant { radiance } => emitted(radiance),
            Self::EnvironmentMap { scale, to_world, .. } | Self::EqualAreaMap { scale, to_world, .. } => {
                invertible(Affine3A::from_mat3(to_world)).and(emitted(Vec3::splat(scale)))
            }
        }
    }
}

fn cone(beam_angle: f32, cutoff_angle: f32) -> Check {
    let ordered = 0.0 <= beam_angle && beam_angle <= cutoff_angle && cutoff_angle <= PI;
    require!(ordered, "its angles must have 0 <= beam <= cutoff <= 180 degrees");
    Ok(())
}

fn unit(direction: Vec3) -> Check {
    require!(alike(direction.length(), 1.0), "its direction is not a unit vector");
    Ok(())
}
