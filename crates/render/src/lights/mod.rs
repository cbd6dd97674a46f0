//! Turns a scene's lights into the tables that [`Lights`] samples.

mod area;
mod environment;
mod means;
mod quadtree;
mod sources;
mod tree;

use glam::{Affine3A, Mat3, Quat, Vec3};
use raywarp_kernel::Spec;
use raywarp_scene::{Falloff, Light, Scene, TextureId, luminance};

use self::means::{Footprint, Means};
use self::tree::{Glow, Member};
use crate::kernels::distribution::Distribution;
use crate::kernels::light::area::{Corners, Placement, RareCorners};
use crate::kernels::light::portal::Portals;
use crate::kernels::light::punctual::{Goniometric, Ranged};
use crate::kernels::light::quadtree::Quad;
use crate::kernels::light::{Emitter, EnvironmentMap, Finish, Kinds, Lights, NONE, Source, Spot};

/// The share of the samples of lights at infinity that is spread evenly over them, whatever their strength. The sky
/// may be all that lights a room.
const EVEN_SHARE: f64 = 0.25;

/// The lights that are not at infinity, as they are gathered.
#[derive(Default)]
struct Nearby {
    emitters: Vec<Emitter>,
    /// Those of the scene's own tree.
    members: Vec<Member>,
    tree: tree::Writer,
    faces_of_shape: Vec<u32>,
    emitter_of_face: Vec<u32>,
    placement_of_shape: Vec<u32>,
    placements: Vec<Placement>,
    corners: Vec<Corners>,
    rare_corners: Vec<RareCorners>,
    finishes: Vec<Finish>,
    quads: Vec<Quad>,
}

impl Nearby {
    /// Adds an emitter, and gives its position.
    fn add(&mut self, emitter: Emitter) -> u32 {
        self.emitters.push(emitter);
        self.emitters.len() as u32 - 1
    }

    fn add_finish(&mut self, finish: Finish) -> u32 {
        self.finishes.push(finish);
        self.finishes.len() as u32 - 1
    }

    /// Adds a light at a point to the scene's own tree, with the factor of a texture if it has one.
    fn push_textured(
        &mut self,
        mut emitter: Emitter,
        mut glow: Glow,
        texture: Option<TextureId>,
        means: &Means,
    ) {
        if let Some(texture) = texture {
            emitter.finish = self.add_finish(Finish { texture: texture.0, quadtree: NONE, coat: NONE });
            glow.intensity *= means.over(texture, &Footprint::whole()).brightness;
        }
        self.push(emitter, glow);
    }

    /// Adds an emitter to the scene's own tree, unless it is dark.
    fn push(&mut self, emitter: Emitter, glow: Glow) {
        if glow.intensity > 0.0 {
            let emitter = self.add(emitter);
            self.members.push(Member { glow, emitter });
        }
    }
}

fn emitter(source: Source, color: Vec3) -> Emitter {
    Emitter {
        color,
        density: 1.0,
        finish: NONE,
        link: NONE,
        emits_both_sides: false,
        is_hidden: false,
        source,
    }
}

/// The textures that the shapes and lights emit.
fn textures(scene: &Scene) -> impl Iterator<Item = TextureId> {
    let slides = scene.lights.iter().map(|light| match *light {
        Light::Spot { texture, .. } => texture,
        Light::Goniometric { texture, .. } => Some(texture),
        _ => None,
    });
    scene.shapes.iter().map(|shape| shape.emission).chain(slides).flatten()
}

/// About the bytes that the lights nearby take, and those that building them takes on top.
pub(crate) fn memory(scene: &Scene) -> [u64; 2] {
    let [kept, scratch] = area::memory(scene);
    [kept, scratch + Means::memory(scene, textures(scene))]
}

/// The lights of a valid scene.
pub(crate) fn build(scene: &Scene) -> Lights {
    let means = Means::new(scene, textures(scene));
    let mut nearby = area::gather(scene, &means);
    // Each with the irradiance that it gives a sphere, in luminance.
    let mut at_infinity = Vec::new();
    let (mut environment_map, mut background) = (EnvironmentMap::default(), Vec3::ZERO);
    for &light in &scene.lights {
        match light {
            Light::Point { position, intensity } => {
                let glow = Glow::round(position, 0.0, brightness(intensity));
                nearby.push(emitter(Source::Point(position), intensity), glow);
            }
            Light::Spot { to_world, intensity, beam_angle, cutoff_angle, falloff, texture } => {
                let source = Source::Spot(spot(to_world, beam_angle, cutoff_angle, falloff));
                let glow = Glow::cone(to_world, cutoff_angle, brightness(intensity));
                nearby.push_textured(emitter(source, intensity), glow, texture, &means);
            }
            Light::Ranged { position, direction, intensity, beam_angle, cutoff_angle, range } => {
                let source =
                    Source::Ranged(Ranged::new(position, direction, [beam_angle, cutoff_angle], range));
                let to_world = Affine3A::from_rotation_translation(
                    Quat::from_rotation_arc(Vec3::Z, direction.normalize()),
                    position,
                );
                nearby.push(
                    emitter(source, intensity),
                    Glow::cone(to_world, cutoff_angle, brightness(intensity)),
                );
            }
            Light::Goniometric { to_world, intensity, texture } => {
                let (position, to_local) = (to_world.translation.into(), to_world.matrix3.inverse().into());
                let source = Source::Goniometric(Goniometric { position, to_local });
                let glow = Glow::round(position, 0.0, brightness(intensity));
                nearby.push_textured(emitter(source, intensity), glow, Some(texture), &means);
            }
            Light::Portal { .. } => {}
            Light::Distant { direction, irradiance } => {
                let source = Source::Distant(-direction.normalize());
                at_infinity.push((emitter(source, irradiance), brightness(irradiance)));
            }
            Light::Constant { radiance } => background = radiance,
            Light::EnvironmentMap { image, scale, to_world }
            | Light::EqualAreaMap { image, scale, to_world } => {
                let equal_area = matches!(light, Light::EqualAreaMap { .. });
                let strength;
                (environment_map, strength) = environment::build(&scene[image], scale, to_world, equal_area);
                at_infinity.push((emitter(Source::EnvironmentMap, Vec3::ONE), strength));
            }
        }
    }
    at_infinity.retain(|&(_, strength)| strength > 0.0);
    let root = nearby.tree.add(&mut nearby.members, &mut nearby.emitters);
    let (directed, tree) = (nearby.tree.is_directed, nearby.tree.finish(root));

    // Lights nearby and lights at infinity get a half each, since their strengths cannot be compared: how much of
    // the sky's power matters depends on the windows, not on the size of the scene.
    let has_nearby = !nearby.emitters.is_empty();
    let group_chance = if has_nearby && !at_infinity.is_empty() { 0.5 } else { 1.0 };
    let total: f64 = at_infinity.iter().map(|(_, strength)| strength).sum();
    let mut chances = Vec::from_iter(has_nearby.then_some(group_chance));
    let (first_at_infinity, mut emitters) = (nearby.emitters.len() as u32, nearby.emitters);
    for &(emitter, strength) in &at_infinity {
        let chance =
            group_chance * (EVEN_SHARE / at_infinity.len() as f64 + (1.0 - EVEN_SHARE) * strength / total);
        if let Source::EnvironmentMap = emitter.source {
            environment_map.chance = chance as f32;
        }
        chances.push(chance);
        emitters.push(emitter);
    }

    let mut kinds = Kinds {
        corners: !nearby.corners.is_empty(),
        rare_corners: !nearby.rare_corners.is_empty(),
        texture: nearby.finishes.iter().any(|finish| finish.texture != NONE),
        quadtree: !nearby.quads.is_empty(),
        coat: nearby.finishes.iter().any(|finish| finish.coat != NONE),
        choice: chances.len() > 1,
        tree: !tree.nodes.is_empty(),
        deep_tree: tree.nodes.len() > 1,
        directed,
        ..Kinds::default()
    };
    for emitter in &emitters {
        *flag(&mut kinds, &emitter.source) = true;
        match emitter.source {
            Source::Sphere(sphere) => kinds.whole_sphere |= sphere.is_sampled_whole,
            Source::Placed(position) => nearby.placements[position as usize].link = emitter.link,
            _ => {}
        }
        kinds.both_sides |= emitter.emits_both_sides;
        kinds.hidden |= emitter.is_hidden;
    }
    Lights {
        kinds: Spec(kinds),
        emitters: emitters.into(),
        first_at_infinity,
        choice: Distribution::new(&chances, chances.len()),
        nearby_chance: group_chance as f32,
        tree,
        faces_of_shape: nearby.faces_of_shape.into(),
        emitter_of_face: nearby.emitter_of_face.into(),
        placement_of_shape: nearby.placement_of_shape.into(),
        placements: nearby.placements.into(),
        corners: nearby.corners.into(),
        rare_corners: nearby.rare_corners.into(),
        finishes: nearby.finishes.into(),
        quads: nearby.quads.into(),
        environment_map,
        portals: Portals::new(scene),
        background,
    }
}

fn spot(to_world: Affine3A, beam_angle: f32, cutoff_angle: f32, falloff: Falloff) -> Spot {
    let by_cosine = (Some(cutoff_angle.cos()), beam_angle.cos() - cutoff_angle.cos());
    let ((cutoff_cosine, range), curve) = match falloff {
        Falloff::Linear => ((None, cutoff_angle - beam_angle), Vec3::X),
        Falloff::Quadratic => (by_cosine, Vec3::Y),
        Falloff::Smooth => (by_cosine, Vec3::new(0.0, 3.0, -2.0)),
    };
    let (position, to_local) = (to_world.translation.into(), Mat3::from(to_world.matrix3).inverse());
    Spot { position, to_local, cutoff_angle, cutoff_cosine, sharpness: range.max(1e-9).recip(), curve }
}

fn flag<'a>(kinds: &'a mut Kinds, source: &Source) -> &'a mut bool {
    match source {
        Source::Patch(_) | Source::Unsampled => &mut kinds.patch,
        Source::Placed(_) => &mut kinds.placed,
        Source::Sphere(_) => &mut kinds.sphere,
        Source::Disk(_) => &mut kinds.disk,
        Source::Cylinder(_) => &mut kinds.cylinder,
        Source::Point(_) => &mut kinds.point,
        Source::Spot(_) => &mut kinds.spot,
        Source::Ranged(_) => &mut kinds.ranged,
        Source::Goniometric(_) => &mut kinds.goniometric,
        Source::Distant(_) => &mut kinds.distant,
        Source::EnvironmentMap => &mut kinds.environment_map,
    }
}

fn brightness(color: Vec3) -> f64 {
    luminance(color.abs()).into()
}
