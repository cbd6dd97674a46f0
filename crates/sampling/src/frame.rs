//! Orthonormal bases.

use glam::Vec3;

/// An orthonormal basis, whose local z axis is `normal`.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The local x axis.
    pub tangent: Vec3,
    /// The local y axis.
    pub bitangent: Vec3,
    /// The local z axis.
    pub normal: Vec3,
}

impl Frame {
    /// A basis around a unit vector (Duff et al., "Building an Orthonormal Basis, Revisited", 2017).
    #[inline]
    pub fn around(normal: Vec3) -> Self {
        let sign = 1f32.copysign(normal.z);
        let a = -1.0 / (sign + normal.z);
        let b = normal.x * normal.y * a;
        Self {
            tangent: Vec3::new(1.0 + sign * normal.x * normal.x * a, sign * b, -sign * normal.x),
            bitangent: Vec3::new(b, sign + normal.y * normal.y * a, -normal.y),
            normal,
        }
    }

    /// The basis around a unit vector whose tangent is nearest to `direction`.
    #[inline]
    pub fn along(normal: Vec3, direction: Vec3) -> Self {
        match (direction - normal * normal.dot(direction)).try_normalize() {
            Some(tangent) => Self { tangent, bitangent: normal.cross(tangent), normal },
            None => Self::around(normal),
        }
    }

    /// A world direction in this basis.
    #[inline]
    pub fn to_local(self, world: Vec3) -> Vec3 {
        Vec3::new(world.dot(self.tangent), world.dot(self.bitangent), world.dot(self.normal))
    }

    /// A direction of this basis in the world.
    #[inline]
    pub fn to_world(self, local: Vec3) -> Vec3 {
        self.tangent * local.x + self.bitangent * local.y + self.normal * local.z
    }
}
