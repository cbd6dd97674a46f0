//! Wrappers, which are the materials that hold others, and the walk through them to a [`Bsdf`].

use glam::Vec3;
use raywarp_kernel::Data;
use raywarp_scene::{Material, MaterialId};

use super::flags::{
    ANISOTROPIC, BLEND, BUMP_MAP, MIRRORED, NORMAL_MAP, ROUGH, TANGENT_MAP, THIN, TILTED, TRANSMITS,
    TWO_SIDED, WRAPPER,
};
use super::lobe_model::{Axes, Lobes};
use super::lobes::{TransportMode, fresnel};
use super::opacity::PANE_ALPHA;
use super::prepare::{Builder, Draft};
use super::record::Fetched;
use super::tilt::{Orientation, bumped_normal};
use super::{Bsdf, Materials};
use crate::kernels::frame::Frame;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};
use crate::kernels::warp;

/// The parameters of a wrapper. Its [flags](super::flags) give its kind, and the meaning of its input.
#[derive(Clone, Copy, Data)]
struct Wrapper {
    input: Vec3,
    /// The factor on a bump map's slope, or on the x and y of a normal in glTF's tangent space.
    scale: f32,
    /// The materials inside it. A wrapper that has one child has it twice.
    first: u32,
    second: u32,
}

impl Materials {
    /// How `material` scatters light towards the unit vector `to_viewer`, at one point.
    ///
    /// Each mask and blend picks one of its parts by `choice`, a uniform number in `[0, 1)`, so the result is the material on
    /// average over `choice`.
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
        let mut orientation = Orientation::of(surface);
        let (mut material, mut choice, mut wrappers) = (material, choice, 0);
        let mut record = loop {
            let record = self.fetch(textures, material, surface);
            let mut is_second = to_viewer.dot(orientation.normal) < 0.0;
            if is_second && self.has(record.flags, MIRRORED) {
                orientation.mirror();
            }
            if !self.has(record.flags, WRAPPER) {
                break record;
            }
            wrappers |= record.flags;
            let wrapper = record.parameters.get::<Wrapper>();
            if self.has(record.flags, BLEND) {
                (is_second, choice) = warp::choose(choice, luminance(wrapper.input).clamp(0.0, 1.0));
            }
            if self.has(record.flags, TILTED) {
                self.apply_map(record.flags, &wrapper, surface, to_viewer, &mut orientation);
            }
            material = if is_second { wrapper.second } else { wrapper.first };
        };
        record.flags |= wrappers & (TILTED | MIRRORED | BLEND);
        if let Some(outer_eta) = outer_eta {
            let eta = record.eta / outer_eta;
            record.eta = if self.has(record.flags, ROUGH) { fresnel::rough_eta(eta) } else { eta };
        }

        let mut bsdf = self.oriented_bsdf(&record, surface, to_viewer, orientation).instantiate_lobe_model();
        if bsdf.is_general() {
            (bsdf.state, bsdf.lobes.diffuse_probability) =
                bsdf.instantiate_general(textures, material, surface);
        }
        if self.has_panes() && bsdf.has(THIN) && bsdf.lobes.alpha.max_element() <= PANE_ALPHA {
            bsdf.flags &= !ROUGH;
        }
        bsdf
    }

    /// Tilts the normal by the bump or normal map that has these `flags`.
    #[inline]
    fn apply_map(
        &self,
        flags: u32,
        map: &Wrapper,
        surface: &Surface,
        to_viewer: Vec3,
        orientation: &mut Orientation,
    ) {
        if self.has(flags, TANGENT_MAP) {
            orientation.follow_tangent_map(surface, map.input, map.scale, to_viewer);
        } else if self.has(flags, BUMP_MAP | NORMAL_MAP) {
            let frame = orientation.front_frame();
            let normal = if self.has(flags, BUMP_MAP) {
                bumped_normal(surface, frame, map.input.truncate() * map.scale)
            } else {
                map.input * 2.0 - 1.0
            };
            orientation.tilt(frame, normal, to_viewer);
        }
    }

    /// The BSDF of a material that is no wrapper, with its frame in place and its parameters still in its state.
    #[inline(always)]
    fn oriented_bsdf(
        &self,
        record: &Fetched,
        surface: &Surface,
        to_viewer: Vec3,
        mut orientation: Orientation,
    ) -> Bsdf<'_> {
        let mut eta = record.eta;
        let is_inside = self.has(record.flags, TRANSMITS) && to_viewer.dot(orientation.normal) < 0.0;
        if is_inside {
            orientation.mirror();
            eta = 1.0 / eta;
        }
        let axes = Axes { to_viewer, tangent: orientation.tangent, coat_normal: surface.shading_normal };
        let axes = self.orient(record, surface, axes);
        let frame = if self.has(record.flags, ANISOTROPIC) {
            Frame::along(orientation.normal, axes.tangent)
        } else {
            Frame::around(orientation.normal)
        };
        let (to_viewer, coat_normal) =
            (frame.to_local(to_viewer), frame.to_local(axes.coat_normal * orientation.side));
        Bsdf {
            materials: self,
            flags: if to_viewer.z > 0.0 { record.flags } else { 0 },
            features: record.features,
            state: record.parameters,
            lobes: Lobes { alpha: record.alpha, coat_normal, ..Lobes::default() },
            eta,
            is_inside,
            frame,
            to_viewer,
            untilted_normal: frame.to_local(surface.shading_normal * orientation.side),
            mode: TransportMode::Radiance,
        }
    }
}

/// On the host: the record of `material`, if it is a wrapper.
pub fn prepare(material: &Material, builder: &mut Builder) -> Option<Draft> {
    let (flags, input, scale, [first, second]) = match *material {
        Material::TwoSided { front, back } if front == back => return Some(mirrored(builder.prepare(front))),
        Material::TwoSided { front, back } => (TWO_SIDED | MIRRORED, Vec3::ZERO, 0.0, [front, back]),
        Material::Mask { opacity, material } => {
            // The holes are made of a null material, which comes after the scene's own.
            let hole = MaterialId(builder.scene.materials.len() as u32);
            (BLEND, builder.vector(opacity), 0.0, [hole, material])
        }
        Material::Blend { weight, first, second } => (BLEND, builder.vector(weight), 0.0, [first, second]),
        Material::NormalMap { normals, material } => {
            (NORMAL_MAP, builder.vector(normals), 0.0, [material; 2])
        }
        Material::TangentNormalMap { normals, scale, material } => {
            (TANGENT_MAP, builder.vector(normals), scale, [material; 2])
        }
        Material::BumpMap { height, scale, material } => {
            let is_flat = builder.scene.constant(height).is_some();
            (BUMP_MAP, if is_flat { Vec3::ZERO } else { builder.vector(height) }, scale, [material; 2])
        }
        _ => return None,
    };
    let mut draft = builder.bind(Wrapper { input, scale, first: first.0, second: second.0 });
    draft.record.flags |= flags;
    // The second child of a mask is its solid part.
    draft.main_child = Some(if flags == BLEND { second } else { first });
    Some(draft)
}

/// Makes a record show its front on both sides.
fn mirrored(mut draft: Draft) -> Draft {
    draft.record.flags |= MIRRORED;
    if draft.record.flags & TWO_SIDED != 0 {
        let wrapper = draft.record.parameters.get::<Wrapper>();
        draft.record.parameters.set(Wrapper { second: wrapper.first, ..wrapper });
    }
    draft
}
