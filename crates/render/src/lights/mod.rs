//! Turns a scene's lights into the tables that [`Lights`] samples.

mod area;
mod bvh;
mod environment;
mod means;
mod quadtree;
pub(crate) mod sources;

use glam::Vec3;
use raywarp_kernel::Spec;
use raywarp_scene::{Light, Scene, TextureId};

use self::bvh::Member;
use self::means::{Footprint, Means};
use crate::kernels::distribution::Distribution;
use crate::kernels::light::area::{Corners, Placement, RareCorners};
use crate::kernels::light::bounds::{LightBounds, brightness};
use crate::kernels::light::models::{Description, Registry};
use crate::kernels::light::portal::Portals;
use crate::kernels::light::quadtree::Quad;
use crate::kernels::light::{Emitter, EnvironmentMap, Kinds, Lights, Modulation, NONE, Source};

/// The share of the samples of lights at infinity that is spread evenly over them, whatever their strength. The sky
/// may be all that lights a room.
const EVEN_SHARE: f64 = 0.25;

/// The lights that are not at infinity, as they are gathered.
#[derive(Default)]
struct Nearby {
    emitters: Vec<Emitter>,
    /// The emitters that hang in the scene's own BVH.
    members: Vec<Member>,
    bvh: bvh::Writer,
    faces_of_shape: Vec<u32>,
    emitter_of_face: Vec<u32>,
    placement_of_shape: Vec<u32>,
    placements: Vec<Placement>,
    corners: Vec<Corners>,
    rare_corners: Vec<RareCorners>,
    modulations: Vec<Modulation>,
    quads: Vec<Quad>,
}

impl Nearby {
    /// Adds an emitter to the list, and gives its position.
    fn add(&mut self, emitter: Emitter) -> u32 {
        self.emitters.push(emitter);
        self.emitters.len() as u32 - 1
    }

    fn add_modulation(&mut self, modulation: Modulation) -> u32 {
        self.modulations.push(modulation);
        self.modulations.len() as u32 - 1
    }

    /// Adds an emitter to the scene's own BVH, unless it is dark.
    fn push(&mut self, emitter: Emitter, bounds: LightBounds) {
        if bounds.intensity > 0.0 {
            let emitter = self.add(emitter);
            self.members.push(Member { bounds, emitter });
        }
    }
}

fn emitter(source: Source, rgb: Vec3) -> Emitter {
    Emitter {
        rgb,
        density: 1.0,
        modulation: NONE,
        link: NONE,
        emits_both_sides: false,
        is_hidden: false,
        source,
    }
}

/// The textures that the shapes and lights emit.
fn textures(scene: &Scene) -> impl Iterator<Item = TextureId> {
    let models = Registry::of(&scene.lights).entries.into_iter().flatten();
    scene.shapes.iter().map(|shape| shape.emission).chain(models.map(|(_, light)| light.texture)).flatten()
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
    // Each of these comes with the irradiance that it gives a sphere, in luminance.
    let mut at_infinity = Vec::new();
    let (mut environment_map, mut constant_environment) = (EnvironmentMap::default(), Vec3::ZERO);
    let Registry { kinds: models, entries, .. } = Registry::of(&scene.lights);
    for (&light, entry) in scene.lights.iter().zip(entries) {
        match (light, entry) {
            (_, Some((id, Description { rgb, bounds, texture }))) => {
                let (mut emitter, mut strength) = (emitter(Source::Model(id), rgb), 1.0);
                if let Some(texture) = texture {
                    emitter.modulation =
                        nearby.add_modulation(Modulation { texture: texture.0, quadtree: NONE, coat: NONE });
                    strength = means.over(texture, &Footprint::whole()).brightness;
                }
                match bounds {
                    Some(bounds) => {
                        nearby.push(emitter, LightBounds { intensity: bounds.intensity * strength, ..bounds })
                    }
                    None => at_infinity.push((emitter, brightness(rgb) * strength)),
                }
            }
            (Light::Constant { radiance }, _) => constant_environment = radiance,
            (
                Light::EnvironmentMap { image, scale, to_world }
                | Light::EqualAreaMap { image, scale, to_world },
                _,
            ) => {
                let equal_area = matches!(light, Light::EqualAreaMap { .. });
                let strength;
                (environment_map, strength) = environment::build(&scene[image], scale, to_world, equal_area);
                at_infinity.push((emitter(Source::EnvironmentMap, Vec3::ONE), strength));
            }
            (Light::Portal { .. }, _) => {}
            _ => unreachable!("no line of `register` takes {light:?}"),
        }
    }
    at_infinity.retain(|&(_, strength)| strength > 0.0);
    let root = nearby.bvh.add(&mut nearby.members, &mut nearby.emitters);
    let (directed, bvh) = (nearby.bvh.is_directed, nearby.bvh.finish(root));

    // Lights nearby and lights at infinity get a half each, since their strengths cannot be compared: how much of
    // the sky's power matters depends on the windows, not on the size of the scene.
    let has_nearby = !nearby.emitters.is_empty();
    let group_probability = if has_nearby && !at_infinity.is_empty() { 0.5 } else { 1.0 };
    let total: f64 = at_infinity.iter().map(|(_, strength)| strength).sum();
    let mut probabilities = Vec::from_iter(has_nearby.then_some(group_probability));
    let (first_at_infinity, mut emitters) = (nearby.emitters.len() as u32, nearby.emitters);
    for &(emitter, strength) in &at_infinity {
        let probability = group_probability
            * (EVEN_SHARE / at_infinity.len() as f64 + (1.0 - EVEN_SHARE) * strength / total);
        if let Source::EnvironmentMap = emitter.source {
            environment_map.probability = probability as f32;
        }
        probabilities.push(probability);
        emitters.push(emitter);
    }

    let mut kinds = Kinds {
        corners: !nearby.corners.is_empty(),
        rare_corners: !nearby.rare_corners.is_empty(),
        texture: nearby.modulations.iter().any(|modulation| modulation.texture != NONE),
        quadtree: !nearby.quads.is_empty(),
        coat: nearby.modulations.iter().any(|modulation| modulation.coat != NONE),
        nearby: has_nearby,
        at_infinity: !at_infinity.is_empty(),
        choice: probabilities.len() > 1,
        bvh: !bvh.nodes.is_empty(),
        deep_bvh: bvh.nodes.len() > 1,
        directed,
        ..Kinds::default()
    };
    for emitter in &emitters {
        match emitter.source {
            Source::Patch(_) | Source::Unsampled => kinds.patch = true,
            Source::Placed(position) => {
                (kinds.placed, nearby.placements[position as usize].link) = (true, emitter.link)
            }
            Source::ByArea(pose) => kinds.by_area.insert(pose.number),
            Source::BySolidAngle(pose) => kinds.by_solid_angle.insert(pose.number),
            Source::Model(_) => {}
            Source::EnvironmentMap => kinds.environment_map = true,
        }
        kinds.both_sides |= emitter.emits_both_sides;
        kinds.hidden |= emitter.is_hidden;
    }
    Lights {
        kinds: Spec(kinds),
        emitters: emitters.into(),
        first_at_infinity,
        choice: Distribution::new(&probabilities, probabilities.len()),
        nearby_probability: group_probability as f32,
        bvh,
        models,
        faces_of_shape: nearby.faces_of_shape.into(),
        emitter_of_face: nearby.emitter_of_face.into(),
        placement_of_shape: nearby.placement_of_shape.into(),
        placements: nearby.placements.into(),
        corners: nearby.corners.into(),
        rare_corners: nearby.rare_corners.into(),
        modulations: nearby.modulations.into(),
        quads: nearby.quads.into(),
        environment_map,
        portals: Portals::new(scene),
        constant_environment,
    }
}
