//! The portals that limit where the environment is seen from.

use glam::{Mat3, Vec3};
use raywarp_kernel::{Bindings, Data, Spec, Table};
use raywarp_scene::{Light, Scene};

use crate::kernels::color::Color;

#[derive(Clone, Copy, Data, Debug)]
struct Portal {
    corner: Vec3,
    /// World directions to the space in which the portal is the square `[0, 1]²`, with the environment towards +z.
    to_local: Mat3,
    factor: Vec3,
}

/// Every [`Light::Portal`] of a scene.
#[derive(Bindings, Debug)]
pub(crate) struct Portals {
    exist: Spec<bool>,
    count: u32,
    list: Table<Portal>,
}

impl Portals {
    pub(crate) fn new(scene: &Scene) -> Self {
        let list = Vec::from_iter(scene.lights.iter().filter_map(|light| {
            let &Light::Portal { to_world, factor } = light else { return None };
            Some(Portal {
                corner: to_world.translation.into(),
                to_local: to_world.matrix3.inverse().into(),
                factor,
            })
        }));
        Self { exist: Spec(!list.is_empty()), count: list.len() as u32, list: list.into() }
    }

    /// The factor on the environment, as it is seen from `origin` along `direction`.
    #[inline]
    pub fn factor(&self, origin: Vec3, direction: Vec3) -> Color {
        if !self.exist.0 {
            return Color::ONE;
        }
        let mut sum = Vec3::ZERO;
        for index in 0..self.count {
            let portal = &self.list[index as usize];
            let (from, along) = (portal.to_local * (origin - portal.corner), portal.to_local * direction);
            // This is where the ray meets the portal's plane, times `along.z`.
            let crossing = from.truncate() * along.z - along.truncate() * from.z;
            if from.z < 0.0 && crossing.min_element() >= 0.0 && crossing.max_element() < along.z {
                sum += portal.factor;
            }
        }
        Color::from_rgb(sum)
    }
}
