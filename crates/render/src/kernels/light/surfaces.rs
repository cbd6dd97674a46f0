//! Emitting surfaces: a point on one for next-event estimation, and the light that a ray finds on one by itself.

use glam::{Vec2, Vec3};
use raywarp_kernel::Data;

use super::area::{Placement, Sphere};
use super::tree::LEAF;
use super::{Arrival, Deferred, Emitter, Facing, LightSample, Lights, NONE, Source, Viewer, quadtree};
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::material::coat_reflectance;
use crate::kernels::surface::Surface;
use crate::kernels::texture::{Textures, luminance};

/// How an emitter's light varies over its surface and with direction. Each field may be [`NONE`].
#[derive(Clone, Copy, Data, Debug)]
pub(crate) struct Finish {
    /// The factor on its colour.
    pub texture: u32,
    /// The root of the [`quadtree`] that samples that texture.
    pub quadtree: u32,
    /// The texture of the strength of a clear coat, which reflects some of the light back.
    pub coat: u32,
}

/// An emitter that the tree has chosen.
pub(super) struct Choice {
    pub emitter: u32,
    pub chance: f32,
    /// Uniform numbers to place a point with.
    pub sample: Vec2,
    /// The position of the [`Placement`] that brings the emitter into the world, or [`NONE`].
    pub placement: u32,
}

/// What is left of `viewer` in the space of a placement.
#[inline]
fn localise(placement: &Placement, viewer: Viewer) -> Viewer {
    Viewer { position: placement.local(viewer.position), facing: Facing::ALL }
}

impl Lights {
    /// The light that `surface` sends back to the `viewer` along `direction`, if it is a light facing that way.
    #[inline(always)]
    pub fn emitted(
        &self,
        textures: &Textures,
        viewer: Viewer,
        direction: Vec3,
        surface: &Surface,
    ) -> Option<Arrival> {
        if !self.is_light(surface.shape) {
            return None;
        }
        let (kinds, face) = (self.kinds.0, self.faces_of_shape[surface.shape as usize] + surface.face);
        let emitter = &self.emitters[self.emitter_of_face[face as usize] as usize];
        let mut front = match emitter.source {
            Source::Patch(patch) if kinds.patch => patch.normal,
            _ => surface.shading_normal,
        };
        let (mut chance, mut local_viewer) = (self.nearby_chance, viewer);
        if kinds.placed && self.placement_of_shape[surface.shape as usize] != NONE && emitter.density > 0.0 {
            let placement = &self.placements[self.placement_of_shape[surface.shape as usize] as usize];
            let (normal, area_scale) = placement.normal(front);
            chance *= self.tree.chance(kinds, viewer, placement.link) / area_scale;
            (front, local_viewer) = (normal, localise(placement, viewer));
        }
        if !self.shines(emitter, front, direction) || self.hides(emitter) {
            return None;
        }
        if kinds.tree {
            chance *= self.tree.chance(kinds, local_viewer, emitter.link);
        }
        let finish = self.finish(emitter);
        if kinds.quadtree {
            let sample = match emitter.source {
                Source::Sphere(_) if kinds.sphere => Sphere::locate(surface.uv),
                Source::Disk(_) if kinds.disk => Vec2::new(surface.uv.x * surface.uv.x, surface.uv.y),
                Source::Cylinder(_) if kinds.cylinder => surface.uv,
                _ => surface.vertex.barycentric,
            };
            chance *= quadtree::density(&self.quads, finish.quadtree, sample);
        }
        let (distance2, cosine) =
            (surface.position.distance_squared(viewer.position), surface.geometric_normal.dot(direction));
        Some(Arrival {
            radiance: emitter.color * self.modulation(textures, finish, surface, direction),
            pdf: chance * self.pdf(emitter, viewer.position, distance2, cosine),
        })
    }

    /// Whether the shape at this position in the scene's list emits.
    #[inline]
    pub fn is_light(&self, shape: u32) -> bool {
        self.kinds.0.area() && self.faces_of_shape[shape as usize] != NONE
    }

    /// Goes on from a choice of a placement to one of its patches. `noise` is any random word.
    #[inline(always)]
    pub(super) fn choose_within(&self, choice: Choice, viewer: Viewer, noise: u32) -> Option<Choice> {
        let Source::Placed(position) = self.emitters[choice.emitter as usize].source else {
            return Some(choice);
        };
        let placement = &self.placements[position as usize];
        if placement.root & LEAF != 0 {
            return Some(Choice { emitter: placement.root - LEAF, placement: position, ..choice });
        }
        // The choice of the placement has used up much of the first number.
        let pick = self.tree.choose(
            self.kinds.0,
            placement.root,
            localise(placement, viewer),
            choice.sample.y,
            noise,
        )?;
        let (chance, sample) = (choice.chance * pick.chance, Vec2::new(choice.sample.x, pick.remainder));
        Some(Choice { emitter: pick.emitter, chance, sample, placement: position })
    }

    /// A point on the chosen surface, as a light for `viewer`.
    #[inline(always)]
    pub(super) fn sample_surface(
        &self,
        textures: &Textures,
        choice: Choice,
        viewer: Vec3,
    ) -> Option<LightSample> {
        let (kinds, emitter) = (self.kinds.0, &self.emitters[choice.emitter as usize]);
        let (finish, mut sample, mut chance) = (self.finish(emitter), choice.sample, choice.chance);
        let (is_textured, is_warped) =
            (kinds.texture && finish.texture != NONE, kinds.quadtree && finish.quadtree != NONE);
        if is_warped {
            let (warped, density) = quadtree::sample(&self.quads, finish.quadtree, sample);
            (sample, chance) = (warped, chance * density);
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
            Source::Sphere(sphere) if kinds.sphere => {
                if kinds.whole_sphere && sphere.is_sampled_whole {
                    sphere.sample_whole(sample, is_textured)
                } else {
                    sphere.sample_visible(viewer, sample, is_textured)
                }
            }
            Source::Disk(disk) if kinds.disk => disk.sample(sample, is_textured),
            Source::Cylinder(cylinder) if kinds.cylinder => cylinder.sample(sample),
            _ => return None,
        };
        if kinds.placed && choice.placement != NONE {
            chance /= self.placements[choice.placement as usize].place(&mut point);
        }

        let offset = point.position - viewer;
        let distance2 = offset.length_squared();
        if !self.shines(emitter, point.geometric_normal, offset) || distance2 < f32::MIN_POSITIVE {
            return None;
        }
        let nearness = distance2.sqrt().recip();
        let (direction, distance) = (offset * nearness, distance2 * nearness);
        let pdf = chance * self.pdf(emitter, viewer, distance2, point.geometric_normal.dot(direction));
        Some(LightSample {
            direction,
            position: Some(point.origin_for(-direction, point.margin + ROUNDING * distance)),
            weight: emitter.color * self.modulation(textures, finish, &point, direction) * pdf.recip(),
            deferred: Deferred::NOTHING,
            pdf: if self.hides(emitter) { 0.0 } else { pdf },
        })
    }

    #[inline]
    pub(super) fn finish(&self, emitter: &Emitter) -> Finish {
        if (self.kinds.0.texture || self.kinds.0.coat) && emitter.finish != NONE {
            self.finishes[emitter.finish as usize]
        } else {
            Finish { texture: NONE, quadtree: NONE, coat: NONE }
        }
    }

    /// Whether a surface with this `front` lights a viewer who looks along `direction`.
    #[inline]
    fn shines(&self, emitter: &Emitter, front: Vec3, direction: Vec3) -> bool {
        front.dot(direction) < 0.0 || (self.kinds.0.both_sides && emitter.emits_both_sides)
    }

    #[inline]
    fn hides(&self, emitter: &Emitter) -> bool {
        self.kinds.0.hidden && emitter.is_hidden
    }

    /// The factor on an emitter's colour at `point`, for a viewer who looks along `direction`.
    #[inline]
    fn modulation(&self, textures: &Textures, finish: Finish, point: &Surface, direction: Vec3) -> Vec3 {
        let mut factor = Vec3::ONE;
        if self.kinds.0.texture && finish.texture != NONE {
            factor = textures.on_surface(finish.texture, point).color;
        }
        if self.kinds.0.coat && finish.coat != NONE {
            let strength = luminance(textures.on_surface(finish.coat, point).color).clamp(0.0, 1.0);
            factor *= 1.0 - strength * coat_reflectance(point.shading_normal.dot(direction).abs());
        }
        factor
    }

    /// The density by solid angle of an evenly drawn point on a surface, which is seen at `cosine` to its normal.
    #[inline]
    fn pdf(&self, emitter: &Emitter, viewer: Vec3, distance2: f32, cosine: f32) -> f32 {
        match emitter.source {
            Source::Sphere(sphere) if self.kinds.0.sphere && !sphere.is_sampled_whole => {
                sphere.solid_angle(viewer).recip()
            }
            _ => emitter.density * distance2 / cosine.abs().max(1e-12),
        }
    }
}
