//! Emitting surfaces: a point on one for next-event estimation, and the light that a ray finds on one by itself.

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use super::area::Placement;
use super::bvh::LEAF;
use super::{
    Choice, Deferred, Emitter, Incident, LightSample, Lights, NONE, PackedNormal, ReferencePoint, Source,
    quadtree,
};
use crate::kernels::color::Color;
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::material::coat_reflectance;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};

/// Below this cosine an emitter is seen edge on, as from its own plane, where rounding would decide which side shows.
const EDGE_ON: f32 = 1e-5;

/// How an emitter's light varies over its surface and with direction. Each field may be [`NONE`].
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Modulation {
    /// The texture that multiplies its colour.
    pub texture: u32,
    /// The root of the [`quadtree`] that samples that texture.
    pub quadtree: u32,
    /// The texture of the strength of a clear coat, which reflects some of the light back.
    pub coat: u32,
}

/// A reference point in the space of a placement. Its normal is dropped, since the placement's transform may skew it.
#[inline]
fn localise(placement: &Placement, point: ReferencePoint) -> ReferencePoint {
    ReferencePoint {
        position: placement.transform.to_object.point(point.position),
        lit_side: PackedNormal::NONE,
    }
}

impl Lights {
    /// The light that `surface` sends back along a ray from `point` with this `direction`, if it is a light facing that way.
    #[inline(always)]
    pub fn emitted(
        &self,
        textures: &Textures,
        point: ReferencePoint,
        direction: Vec3,
        surface: &Surface,
    ) -> Option<Incident> {
        if !self.is_light(surface.shape) {
            return None;
        }
        let (kinds, face) = (self.kinds.0, self.faces_of_shape[surface.shape as usize] + surface.face);
        let emitter = &self.emitters[self.emitter_of_face[face as usize] as usize];
        let mut front = match emitter.source {
            Source::Patch(patch) if kinds.patch => patch.normal,
            _ => surface.shading_normal,
        };
        let (mut placement, mut area_scale) = (NONE, 1.0);
        if kinds.placed && self.placement_of_shape[surface.shape as usize] != NONE && emitter.density > 0.0 {
            placement = self.placement_of_shape[surface.shape as usize];
            (front, area_scale) = self.placements[placement as usize].normal(front);
        }
        if !self.shines(emitter, front, direction) || self.hides(emitter) {
            return None;
        }
        let mut probability = self.choice_probability(emitter, placement, point) / area_scale;
        if kinds.quadtree {
            let sample = match emitter.source {
                Source::ByArea(pose) if !kinds.by_area.is_empty() => {
                    kinds.by_area.dispatch(pose.number, |shape| shape.sample_of_uv(surface.uv))?
                }
                _ => surface.vertex.barycentric,
            };
            probability *= quadtree::density(&self.quads, self.modulation(emitter).quadtree, sample);
        }
        let (distance2, cosine) =
            (surface.position.distance_squared(point.position), surface.geometric_normal.dot(direction));
        Some(Incident {
            radiance: self.radiance(textures, emitter, surface, direction),
            pdf: probability * self.pdf(emitter, point.position, distance2, cosine),
        })
    }

    /// The probability that next-event estimation at `point` chooses a surface, which may belong to a `placement`.
    #[inline(always)]
    pub(super) fn choice_probability(&self, emitter: &Emitter, placement: u32, point: ReferencePoint) -> f32 {
        let (kinds, mut probability, mut point) = (self.kinds.0, self.nearby_probability, point);
        if kinds.placed && placement != NONE {
            let placement = &self.placements[placement as usize];
            probability *= self.bvh.probability(kinds, point, placement.link);
            point = localise(placement, point);
        }
        if kinds.bvh { probability * self.bvh.probability(kinds, point, emitter.link) } else { probability }
    }

    /// Whether the shape at this position in the scene's list emits.
    #[inline]
    pub fn is_light(&self, shape: u32) -> bool {
        self.kinds.0.area() && self.faces_of_shape[shape as usize] != NONE
    }

    /// If `choice` is of a placement, goes on to choose one of its faces for `point`. `noise` is any random word.
    #[inline(always)]
    pub(super) fn choose_face(
        &self,
        choice: Choice,
        point: Option<ReferencePoint>,
        noise: u32,
    ) -> Option<Choice> {
        let position = match self.emitters[choice.emitter as usize].source {
            Source::Placed(position) if self.kinds.0.placed => position,
            _ => return Some(choice),
        };
        let placement = &self.placements[position as usize];
        if placement.root & LEAF != 0 {
            return Some(Choice { emitter: placement.root - LEAF, placement: position, ..choice });
        }
        // The choice of the placement has used up much of the first number.
        let point = point.map(|point| localise(placement, point));
        let pick = self.bvh.choose(self.kinds.0, placement.root, point, choice.sample.y, noise)?;
        let (probability, sample) =
            (choice.probability * pick.probability, Vec2::new(choice.sample.x, pick.remainder));
        Some(Choice { emitter: pick.emitter, probability, sample, placement: position })
    }

    /// A point on the chosen surface, and the factor by which its density exceeds that of an even choice on that surface.
    ///
    /// The point is drawn by area, but a [`Source::BySolidAngle`] is drawn by its solid angle at any `seen_from`.
    #[inline(always)]
    pub(super) fn sample_point(&self, choice: Choice, seen_from: Option<Vec3>) -> Option<(Surface, f32)> {
        let (kinds, emitter) = (self.kinds.0, &self.emitters[choice.emitter as usize]);
        let (modulation, mut sample, mut probability) =
            (self.modulation(emitter), choice.sample, choice.probability);
        let (is_textured, is_warped) =
            (kinds.texture && modulation.texture != NONE, kinds.quadtree && modulation.quadtree != NONE);
        if is_warped {
            let (warped, density) = quadtree::sample(&self.quads, modulation.quadtree, sample);
            (sample, probability) = (warped, probability * density);
        }
        let mut point = match emitter.source {
            Source::Patch(patch) if kinds.patch => {
                let mut point = patch.sample(sample, is_warped);
                if kinds.corners && patch.corners != NONE {
                    self.corners[patch.corners as usize].interpolate(&mut point);
                    if kinds.rare_corners {
                        self.rare_corners[patch.corners as usize].interpolate(&mut point);
                    }
                }
                point
            }
            Source::BySolidAngle(pose) if !kinds.by_solid_angle.is_empty() => {
                kinds.by_solid_angle.dispatch(pose.number, |shape| match seen_from {
                    Some(origin) => shape.sample_visible(&pose, origin, sample, is_textured),
                    None => shape.sample(&pose, sample, is_textured),
                })?
            }
            Source::ByArea(pose) if !kinds.by_area.is_empty() => {
                kinds.by_area.dispatch(pose.number, |shape| shape.sample(&pose, sample, is_textured))?
            }
            _ => return None,
        };
        if kinds.placed && choice.placement != NONE {
            probability /= self.placements[choice.placement as usize].place(&mut point);
        }
        Some((point, probability))
    }

    /// The `point` and `probability` of [`Self::sample_point`], as a light for a vertex at `origin`.
    #[inline(always)]
    pub(super) fn light_from(
        &self,
        textures: &Textures,
        choice: Choice,
        point: &Surface,
        probability: f32,
        origin: Vec3,
    ) -> Option<LightSample> {
        let (emitter, offset) = (&self.emitters[choice.emitter as usize], point.position - origin);
        let distance2 = offset.length_squared();
        if !self.shines(emitter, point.geometric_normal, offset) || distance2 < f32::MIN_POSITIVE {
            return None;
        }
        let nearness = distance2.sqrt().recip();
        let (direction, distance) = (offset * nearness, distance2 * nearness);
        let cosine = point.geometric_normal.dot(direction);
        if cosine.abs() < EDGE_ON {
            return None;
        }
        let pdf = probability * self.pdf(emitter, origin, distance2, cosine);
        Some(LightSample {
            direction,
            position: Some(point.origin_for(-direction, point.margin + ROUNDING * distance)),
            weight: self.radiance(textures, emitter, point, direction) * pdf.recip(),
            deferred: Deferred::NOTHING,
            pdf: if self.hides(emitter) { 0.0 } else { pdf },
        })
    }

    #[inline]
    pub(super) fn modulation(&self, emitter: &Emitter) -> Modulation {
        if (self.kinds.0.texture || self.kinds.0.coat) && emitter.modulation != NONE {
            self.modulations[emitter.modulation as usize]
        } else {
            Modulation { texture: NONE, quadtree: NONE, coat: NONE }
        }
    }

    /// Whether a surface with this `front` sends light back along a ray with this `direction`.
    #[inline]
    fn shines(&self, emitter: &Emitter, front: Vec3, direction: Vec3) -> bool {
        front.dot(direction) < 0.0 || self.emits_both_sides(emitter)
    }

    #[inline]
    pub(super) fn emits_both_sides(&self, emitter: &Emitter) -> bool {
        self.kinds.0.both_sides && emitter.emits_both_sides
    }

    #[inline]
    fn hides(&self, emitter: &Emitter) -> bool {
        self.kinds.0.hidden && emitter.is_hidden
    }

    /// An emitter's radiance at `point`, for a ray that comes along `direction`.
    #[inline]
    pub(super) fn radiance(
        &self,
        textures: &Textures,
        emitter: &Emitter,
        point: &Surface,
        direction: Vec3,
    ) -> Color {
        let (modulation, mut rgb) = (self.modulation(emitter), emitter.rgb);
        if self.kinds.0.texture && modulation.texture != NONE {
            rgb *= textures.on_surface(modulation.texture, point).color;
        }
        if self.kinds.0.coat && modulation.coat != NONE {
            let strength = luminance(textures.on_surface(modulation.coat, point).color).clamp(0.0, 1.0);
            rgb *= 1.0 - strength * coat_reflectance(point.shading_normal.dot(direction).abs());
        }
        Color::from_rgb(rgb)
    }

    /// The density by solid angle of an evenly drawn point on a surface, which is seen at `cosine` to its normal.
    #[inline]
    pub(super) fn pdf(&self, emitter: &Emitter, origin: Vec3, distance2: f32, cosine: f32) -> f32 {
        match emitter.source {
            Source::BySolidAngle(pose) if !self.kinds.0.by_solid_angle.is_empty() => {
                let types = &self.kinds.0.by_solid_angle;
                types.dispatch(pose.number, |shape| shape.solid_angle(&pose, origin).recip()).unwrap_or(0.0)
            }
            _ => emitter.density * distance2 / cosine.abs().max(1e-12),
        }
    }
}
