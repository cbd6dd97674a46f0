//! The materials that hold others, and the walk through them to a [`Bsdf`].

use glam::{Vec2, Vec3};
use raywarp_scene::{Material, MaterialId, TextureId};

use super::record::{
    ANISOTROPIC, BLEND, BUMP_MAP, EXTENDED, GLTF_ANISOTROPY, INPUTS, MIRRORED, NORMAL_MAP, ROUGH,
    SECOND_NORMALS, SIDES, TANGENT_MAP, TEXTURED, TILTED, TRANSMITS, WRAPPER,
};
use super::{Bsdf, Builder, Draft, Materials, Parameters, fresnel};
use crate::kernels::frame::Frame;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};
use crate::kernels::warp;

/// A record with its textures' values in it.
struct Fetched {
    flags: u32,
    parameters: Parameters,
    children: [u32; 2],
}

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
        self.submerged_bsdf(textures, material, surface, to_viewer, choice, None)
    }

    /// Like [`Self::bsdf`], for a solid that may lie within another whose index of refraction is `outer_eta`.
    #[inline]
    pub fn submerged_bsdf(
        &self,
        textures: &Textures,
        material: u32,
        surface: &Surface,
        to_viewer: Vec3,
        choice: f32,
        outer_eta: Option<f32>,
    ) -> Bsdf<'_> {
        let mut orientation =
            Orientation { normal: surface.shading_normal, tangent: tangent_space(surface).0, side: 1.0 };
        let (mut material, mut choice, mut wrappers) = (material, choice, 0);
        let mut record = loop {
            let record = self.fetch(textures, material, surface);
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
                let scale = record.parameters.colors[1].x;
                if self.has(record.flags, TANGENT_MAP) {
                    orientation.follow_map(surface, input, scale, to_viewer);
                } else if self.has(record.flags, BUMP_MAP | NORMAL_MAP) {
                    let frame = Frame::along(orientation.normal * orientation.side, orientation.tangent);
                    let normal = if self.has(record.flags, BUMP_MAP) {
                        bumped_normal(surface, frame, input.truncate() * scale)
                    } else {
                        input * 2.0 - 1.0
                    };
                    orientation.tilt(frame, normal, to_viewer);
                }
            }
            material = if second { record.children[1] } else { record.children[0] };
        };

        if let Some(outer_eta) = outer_eta {
            let eta = record.parameters.eta / outer_eta;
            record.parameters.eta =
                if self.has(record.flags, ROUGH) { fresnel::scattering_eta(eta) } else { eta };
        }
        if self.has(record.flags, TRANSMITS) && to_viewer.dot(orientation.normal) < 0.0 {
            orientation.mirror();
            record.parameters.eta = 1.0 / record.parameters.eta;
            record.parameters.inside = true;
        }
        if record.parameters.uses(GLTF_ANISOTROPY) {
            let ((tangent, handedness), direction) = (tangent_space(surface), record.parameters.scalars[2]);
            let frame = Frame::along(surface.shading_normal, tangent);
            orientation.tangent = frame.tangent * direction.y + frame.bitangent * (direction.z * handedness);
        }
        let frame = if self.has(record.flags, ANISOTROPIC) {
            Frame::along(orientation.normal, orientation.tangent)
        } else {
            Frame::around(orientation.normal)
        };
        let level_normal = surface.shading_normal * orientation.side;
        let second_normal = if record.parameters.uses(SECOND_NORMALS) {
            second_normal(surface, &record.parameters, to_viewer) * orientation.side
        } else {
            level_normal
        };
        record.parameters.second.normal = frame.to_local(second_normal);
        Bsdf::new(self, record.flags | wrappers & TILTED, record.parameters, frame, level_normal, to_viewer)
    }

    /// This is the only place where a BSDF reads textures.
    #[inline]
    fn fetch(&self, textures: &Textures, material: u32, surface: &Surface) -> Fetched {
        let (record, present) = (self.records[material as usize], self.present.0);
        let mut parameters = Parameters::new(&record, present.features);
        let mut pending = record.flags & TEXTURED;
        if self.has(record.flags, EXTENDED) {
            let extras = self.extras[material as usize];
            parameters.extend(&extras);
            pending = extras.inputs;
        }
        while present.inputs != 0 && pending != 0 {
            let input = pending.trailing_zeros();
            pending &= pending - 1;
            let lookup = textures.on_surface(self.textures[(material * INPUTS + input) as usize], surface);
            let value =
                if self.has(record.flags, BUMP_MAP) { lookup.slope.extend(0.0) } else { lookup.color };
            parameters.set_input(input, value, present.inputs);
        }
        Fetched { flags: record.flags, parameters, children: record.children }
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

    /// Takes the normal that a texel of a map in glTF's tangent space stands for.
    #[inline]
    fn follow_map(&mut self, surface: &Surface, texel: Vec3, scale: f32, to_viewer: Vec3) {
        let (tangent, handedness) = tangent_space(surface);
        let (frame, mapped) = (Frame::along(self.normal * self.side, tangent), texel * 2.0 - 1.0);
        let lean = (frame.tangent * mapped.x + frame.bitangent * (mapped.y * handedness)) * scale;
        let facing = 1f32.copysign(to_viewer.dot(self.normal));
        let tilted = (self.normal * mapped.z.abs() + lean).normalize_or(self.normal);
        self.normal = lift_reflection(tilted * facing, self.normal * facing, to_viewer) * facing;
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

/// The x axis of glTF's tangent space, and -1 if that space is left-handed or else 1.
#[inline]
fn tangent_space(surface: &Surface) -> (Vec3, f32) {
    let (tangent, bitangent) = if surface.vertex.tangent == Vec3::ZERO {
        (surface.dp_du, -surface.dp_dv)
    } else {
        (surface.vertex.tangent, surface.vertex.bitangent)
    };
    (tangent, 1f32.copysign(surface.shading_normal.cross(tangent).dot(bitangent)))
}

/// Bends `tilted` back until the viewer's mirror image clears the surface of normal `level`, so that shiny
/// bumps have no black flanks. Cycles does the like.
#[inline]
fn lift_reflection(tilted: Vec3, level: Vec3, to_viewer: Vec3) -> Vec3 {
    let mirrored = tilted * (2.0 * to_viewer.dot(tilted)) - to_viewer;
    let (height, least) = (mirrored.dot(level), (0.9 * to_viewer.dot(level)).min(0.01));
    if height >= least {
        return tilted;
    }
    let along = (mirrored - level * height).normalize_or_zero();
    (to_viewer + along * (1.0 - least * least).sqrt() + level * least).normalize_or(level)
}

/// The front normal of a second lobe that has a map of its own.
#[inline]
fn second_normal(surface: &Surface, parameters: &Parameters, to_viewer: Vec3) -> Vec3 {
    let mut orientation = Orientation { normal: surface.shading_normal, tangent: Vec3::ZERO, side: 1.0 };
    orientation.follow_map(surface, parameters.colors[3], parameters.scalars[2].x, to_viewer);
    orientation.normal
}

/// The record of a material that no model takes.
pub(super) fn prepare(material: &Material, builder: &mut Builder) -> Draft {
    let scene = builder.scene;
    let wrapper = |flags: u32, input: &[TextureId], children: [MaterialId; 2]| {
        let mut draft = builder.draft(input, None);
        draft.flags |= flags;
        draft.children = children.map(|child| child.0);
        draft
    };
    match *material {
        Material::TwoSided { front, back } if front == back => {
            let mut draft = builder.prepare(&scene[front]);
            // Whatever is inside is only ever seen from its front.
            draft.flags |= MIRRORED;
            if draft.flags & SIDES != 0 {
                draft.children[1] = draft.children[0];
            }
            draft
        }
        Material::TwoSided { front, back } => wrapper(SIDES | MIRRORED, &[], [front, back]),
        Material::Mask { opacity, material } => {
            wrapper(BLEND, &[opacity], [MaterialId(scene.materials.len() as u32), material])
        }
        Material::Blend { weight, first, second } => wrapper(BLEND, &[weight], [first, second]),
        Material::NormalMap { normals, material } => wrapper(NORMAL_MAP, &[normals], [material; 2]),
        Material::TangentNormalMap { normals, scale, material } => {
            let mut draft = wrapper(TANGENT_MAP, &[normals], [material; 2]);
            draft.parameters.colors[1].x = scale;
            draft
        }
        Material::BumpMap { height, scale, material } => {
            let mut draft = wrapper(BUMP_MAP, &[height], [material; 2]);
            // A constant height has no slope.
            draft.parameters.colors[0] = Vec3::ZERO;
            draft.parameters.colors[1].x = scale;
            draft
        }
        _ => unreachable!("no line of `visit_models` registers {material:?}"),
    }
}
