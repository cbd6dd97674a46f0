//! The materials that hold others, and the walk through them to a [`Bsdf`].

use glam::{Vec2, Vec3};
use raywarp_scene::{Material, MaterialId, TextureId};

use super::record::{
    ANISOTROPIC, BLEND, BUMP_MAP, INPUTS, MIRRORED, NORMAL_MAP, Record, SIDES, TEXTURED, TILTED, TRANSMITS,
    WRAPPER,
};
use super::{Bsdf, Builder, Draft, Materials};
use crate::kernels::frame::Frame;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};
use crate::kernels::warp;

/// The shading frame, as the wrappers so far have left it.
struct Orientation {
    normal: Vec3,
    /// Need not be a unit vector, nor square to the normal.
    tangent: Vec3,
    /// -1 where the frame has been mirrored in its tangent plane, and otherwise 1.
    side: f32,
}

impl Materials {
    /// How `material` scatters light towards the unit vector `to_viewer`, at one point.
    ///
    /// Each mask and blend picks one of its parts by `choice`, a uniform number in `[0, 1)`, so the
    /// result is the material on average over `choice`.
    #[inline]
    pub fn bsdf(
        &self,
        textures: &Textures,
        material: u32,
        surface: &Surface,
        to_viewer: Vec3,
        choice: f32,
    ) -> Bsdf<'_> {
        let mut orientation =
            Orientation { normal: surface.shading_normal, tangent: surface.dp_du, side: 1.0 };
        let (mut material, mut choice, mut wrappers) = (material, choice, 0);
        let mut record = loop {
            let record = self.fetch(textures, material, surface.uv);
            let behind = to_viewer.dot(orientation.normal) < 0.0;
            if behind && self.has(record.flags, MIRRORED) {
                orientation.mirror();
            }
            if !self.has(record.flags, WRAPPER) {
                break record;
            }
            wrappers |= record.flags;
            let input = record.parameters.colors[0];
            let mut second = behind;
            if self.has(record.flags, BLEND) {
                (second, choice) = warp::choose(choice, luminance(input).clamp(0.0, 1.0));
            }
            if self.has(record.flags, TILTED) {
                let frame = Frame::along(orientation.normal * orientation.side, orientation.tangent);
                let normal = if self.has(record.flags, BUMP_MAP) {
                    bumped_normal(surface, frame, input.truncate() * record.parameters.colors[1].x)
                } else {
                    input * 2.0 - 1.0
                };
                orientation.tilt(frame, normal, to_viewer);
            }
            material = if second { record.children[1] } else { record.children[0] };
        };

        if self.has(record.flags, TRANSMITS) && to_viewer.dot(orientation.normal) < 0.0 {
            orientation.mirror();
            record.parameters.eta = 1.0 / record.parameters.eta;
        }
        let frame = if self.has(record.flags, ANISOTROPIC) {
            Frame::along(orientation.normal, orientation.tangent)
        } else {
            Frame::around(orientation.normal)
        };
        record.flags |= wrappers & TILTED;
        Bsdf::new(self, &record, frame, surface.shading_normal * orientation.side, to_viewer)
    }

    /// A record with its textures' values in it. This is the only place where materials read textures.
    #[inline]
    fn fetch(&self, textures: &Textures, material: u32, uv: Vec2) -> Record {
        let mut record = self.records[material as usize];
        let mut pending = record.flags & TEXTURED;
        while self.has(pending, TEXTURED) {
            let input = pending.trailing_zeros();
            pending &= pending - 1;
            let lookup = textures.look_up(self.textures[(material * INPUTS + input) as usize], uv);
            let value =
                if self.has(record.flags, BUMP_MAP) { lookup.slope.extend(0.0) } else { lookup.color };
            record.set_input(input, value);
        }
        record
    }
}

impl Orientation {
    #[inline]
    fn mirror(&mut self) {
        self.normal = -self.normal;
        self.side = -self.side;
    }

    /// Takes a new normal, which is given in the unmirrored `frame` and need not be a unit vector.
    #[inline]
    fn tilt(&mut self, frame: Frame, normal: Vec3, to_viewer: Vec3) {
        let upright = self.normal * normal.z;
        let lean = frame.tangent * normal.x + frame.bitangent * normal.y;
        // A normal that would put the viewer on the other side leans the opposite way instead.
        let keeps_side = to_viewer.dot(self.normal) * to_viewer.dot(upright + lean) > 0.0;
        let tilted = if keeps_side { upright + lean } else { upright - lean };
        self.normal = tilted.try_normalize().unwrap_or(self.normal);
        self.tangent = frame.tangent;
    }
}

/// The normal in `frame` of the surface, raised by a height of this `slope` in uv.
#[inline]
fn bumped_normal(surface: &Surface, frame: Frame, slope: Vec2) -> Vec3 {
    let along_u = frame.to_local(surface.dp_du).truncate().extend(slope.x);
    let along_v = frame.to_local(surface.dp_dv).truncate().extend(slope.y);
    let normal = along_u.cross(along_v);
    if frame.to_world(normal).dot(surface.geometric_normal) < 0.0 { -normal } else { normal }
}

/// The record of a material that no model takes.
pub(super) fn prepare(material: &Material, builder: &mut Builder) -> Draft {
    let scene = builder.scene;
    let wrapper = |flags: u32, input: &[TextureId], children: [MaterialId; 2]| {
        let mut draft = builder.draft(input, None);
        draft.record.flags |= flags;
        draft.record.children = children.map(|child| child.0);
        draft
    };
    match *material {
        Material::TwoSided { front, back } if front == back => {
            let mut draft = builder.prepare(&scene[front]);
            // Whatever is inside is only ever seen from its front.
            draft.record.flags |= MIRRORED;
            if draft.record.flags & SIDES != 0 {
                draft.record.children[1] = draft.record.children[0];
            }
            draft
        }
        Material::TwoSided { front, back } => wrapper(SIDES | MIRRORED, &[], [front, back]),
        Material::Mask { opacity, material } => {
            wrapper(BLEND, &[opacity], [MaterialId(scene.materials.len() as u32), material])
        }
        Material::Blend { weight, first, second } => wrapper(BLEND, &[weight], [first, second]),
        Material::NormalMap { normals, material } => wrapper(NORMAL_MAP, &[normals], [material; 2]),
        Material::BumpMap { height, scale, material } => {
            let mut draft = wrapper(BUMP_MAP, &[height], [material; 2]);
            // A constant height has no slope.
            draft.parameters().colors = [Vec3::ZERO, Vec3::splat(scale), Vec3::ZERO];
            draft
        }
        _ => unreachable!("no line of `visit_models` registers {material:?}"),
    }
}
