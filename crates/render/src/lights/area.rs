//! Turns emitting shapes into emitters. Shapes that repeat a mesh many times share its emitters.

use std::collections::BTreeMap;

use glam::{Affine3A, Mat3, Vec3};
use rayon::prelude::*;
use raywarp_scene::{Geometry, Material, MaterialId, Scene, Shape, Texture, TextureId};

use super::bvh::{self, Member};
use super::means::{Means, parts};
use super::quadtree::Square;
use super::sources::{Faces, bounds_of, parallelogram};
use super::{Nearby, emitter};
use crate::kernels::geometry::transform::Transform;
use crate::kernels::light::area::{Corners, Placement, RareCorners};
use crate::kernels::light::bounds::{LightBounds, brightness};
use crate::kernels::light::quadtree::Quad;
use crate::kernels::light::{Emitter, Modulation, NONE, Source};

/// The emitters that copying repeated meshes into world space may add. The light BVH bounds copies more tightly
/// than shared faces.
const FREE_COPIES: usize = 1 << 16;

/// The squares that the quadtrees of a scene may have, and the fewest and most for one shape.
const SQUARES: usize = 1 << 18;
const SQUARES_OF_SHAPE: [usize; 2] = [16, 1 << 15];

/// A shape is sampled by its texture in place of its solid angle only if the texture is this uneven.
const LEAST_GAIN_OVER_SOLID_ANGLE: f64 = 3.0;

/// The bytes of a face in the BVH, and those that it takes on top while the BVH is built.
const BVH_BYTES: [usize; 2] = [100, 300];

/// Shapes with the same emitters in their own spaces, by their positions in the scene's list.
struct Family {
    shapes: Vec<usize>,
    faces: usize,
    is_shared: bool,
}

impl Family {
    /// The number of emitters that the family becomes.
    fn emitters(&self) -> usize {
        if self.is_shared { self.faces + self.shapes.len() } else { self.faces * self.shapes.len() }
    }
}

/// The emitting shapes of a scene. The shapes of a family are copied, the cheapest family first,
/// until the copies reach a budget.
fn families(scene: &Scene) -> Vec<Family> {
    let (mut of_mesh, mut families) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (index, shape) in scene.shapes.iter().enumerate() {
        let Some(emission) = shape.emission else { continue };
        let Geometry::Mesh(mesh) = shape.geometry else {
            families.push(Family { shapes: vec![index], faces: 1, is_shared: false });
            continue;
        };
        let flags = [shape.flip_normals, shape.emits_both_sides, shape.hides_emission];
        of_mesh.entry((mesh, emission, coat(scene, shape.material), flags)).or_default().push(index);
    }
    let family = |((mesh, ..), shapes): ((raywarp_scene::MeshId, _, _, _), _)| Family {
        shapes,
        faces: scene[mesh].triangles.len(),
        is_shared: false,
    };
    families.extend(of_mesh.into_iter().map(family));
    let cost = |family: &Family| if family.faces <= 2 { 0 } else { family.faces * (family.shapes.len() - 1) };
    families.sort_by_key(cost);
    let mut spent = 0;
    for family in &mut families {
        spent += cost(family);
        family.is_shared = spent > FREE_COPIES;
    }
    families.sort_by_key(|family| family.shapes[0]);
    families
}

/// The texture of the strength of the clear coat over a material's emission, if it has one.
fn coat(scene: &Scene, material: MaterialId) -> Option<TextureId> {
    match &scene[material] {
        Material::MetallicRoughness(it) => {
            Some(it.clearcoat).filter(|&id| scene.constant(id) != Some(Vec3::ZERO))
        }
        other => other.children().into_iter().find_map(|child| coat(scene, child)),
    }
}

/// The textures that a shape's light depends on, but for a constant emission.
fn textures(scene: &Scene, shape: &Shape) -> [Option<TextureId>; 2] {
    let coat = shape.emission.and_then(|_| coat(scene, shape.material));
    [shape.emission.filter(|&id| scene.constant(id).is_none()), coat]
}

/// Whether any emitter reads [`RareCorners`].
fn has_rare_corners(scene: &Scene) -> bool {
    let is_rare = |part: Texture| {
        matches!(part, Texture::VertexColor(_)) || part.sampler().is_some_and(|it| it.uv_set != 0)
    };
    let all = std::collections::BTreeSet::from_iter(
        scene.shapes.iter().flat_map(|shape| textures(scene, shape)).flatten(),
    );
    all.into_iter().flat_map(|id| parts(scene, id)).any(is_rare)
}

/// About the bytes that the emitters of the shapes take, and those that building them takes on top.
pub(super) fn memory(scene: &Scene) -> [u64; 2] {
    let rare = if has_rare_corners(scene) { size_of::<RareCorners>() } else { 0 };
    let (mut kept, mut scratch, mut textured) = (0, 0, 0);
    for family in families(scene) {
        let [texture, coat] = textures(scene, &scene.shapes[family.shapes[0]]);
        let modulation =
            texture.or(coat).map_or(0, |_| size_of::<Modulation>() + size_of::<Corners>() + rare);
        kept += family.emitters() * (size_of::<Emitter>() + size_of::<u32>() + BVH_BYTES[0] + modulation);
        kept += if family.is_shared { family.shapes.len() * size_of::<Placement>() } else { 0 };
        scratch += family.emitters() * BVH_BYTES[1];
        textured += usize::from(texture.is_some());
    }
    [kept + (textured * SQUARES_OF_SHAPE[1]).min(SQUARES) * size_of::<Quad>(), scratch]
        .map(|bytes| bytes as u64)
}

/// The emitters of all shapes.
pub(super) fn gather(scene: &Scene, means: &Means) -> Nearby {
    let families = families(scene);
    let is_textured = |family: &&Family| textures(scene, &scene.shapes[family.shapes[0]])[0].is_some();
    let copies = |family: &Family| if family.is_shared { 1 } else { family.shapes.len() };
    let textured: usize = families.iter().filter(is_textured).map(copies).sum();
    let mut gatherer = Gatherer {
        scene,
        means,
        squares: (SQUARES / textured.max(1)).clamp(SQUARES_OF_SHAPE[0], SQUARES_OF_SHAPE[1]),
        has_rare_corners: has_rare_corners(scene),
        lights: Nearby { faces_of_shape: vec![NONE; scene.shapes.len()], ..Nearby::default() },
    };
    gatherer.lights.emitters.reserve(families.iter().map(Family::emitters).sum());
    for family in &families {
        if family.is_shared {
            gatherer.share(&family.shapes);
            continue;
        }
        for &index in &family.shapes {
            let members = gatherer.add(index, scene.shapes[index]);
            gatherer.lights.members.extend(members);
        }
    }
    gatherer.lights
}

struct Gatherer<'a> {
    scene: &'a Scene,
    means: &'a Means<'a>,
    /// About how many squares the quadtrees of one shape may have.
    squares: usize,
    has_rare_corners: bool,
    lights: Nearby,
}

impl Gatherer<'_> {
    /// Adds the emitters of the shape at position `index`, placed as `shape` is, and gives those that belong in a BVH.
    fn add(&mut self, index: usize, shape: Shape) -> Vec<Member> {
        let (faces, [texture, coat]) = (Faces::of(self.scene, shape), textures(self.scene, &shape));
        let color = shape.emission.and_then(|id| self.scene.constant(id)).unwrap_or(Vec3::ONE);
        let squares = texture.map(|texture| self.divide(&faces, texture));
        let (lights, mut members) = (&mut self.lights, Vec::<Member>::new());
        let modulation = |quadtree| Modulation {
            texture: texture.map_or(NONE, |id| id.0),
            quadtree,
            coat: coat.map_or(NONE, |id| id.0),
        };
        let is_plain = texture.or(coat).is_none();

        // Faces that are not worth sampling share one emitter, which only rays find.
        let unsampled = Emitter {
            density: 0.0,
            modulation: if is_plain { NONE } else { lights.add_modulation(modulation(NONE)) },
            emits_both_sides: shape.emits_both_sides,
            is_hidden: shape.hides_emission,
            ..emitter(Source::Unsampled, color)
        };
        let (mut dark, mut last_area) = (None, 0.0);
        lights.faces_of_shape[index] = lights.emitter_of_face.len() as u32;
        for face in 0..faces.count() {
            let square = squares.as_ref().map(|squares| &squares[face]);
            let radiance = square.map_or(brightness(color), |square| square.mean);
            let Some((mut source, mut area)) = faces.source(face).filter(|_| radiance > 0.0) else {
                let position = *dark.get_or_insert_with(|| lights.add(unsampled));
                lights.emitter_of_face.push(position);
                continue;
            };
            let mut own = unsampled;
            let quadtree = square.map_or(NONE, |square| square.write(&mut lights.quads));
            if quadtree != NONE {
                own.modulation = lights.add_modulation(modulation(quadtree));
            }
            match &mut source {
                Source::BySolidAngle(pose) if quadtree != NONE => source = Source::ByArea(*pose),
                Source::Patch(patch) if !is_plain => {
                    patch.corners = lights.corners.len() as u32;
                    lights.corners.push(faces.corners(index as u32, face, patch.normal));
                    lights.rare_corners.extend(self.has_rare_corners.then(|| faces.rare_corners(face)));
                }
                Source::Patch(patch) => {
                    if let Some(Source::Patch(previous)) =
                        members.last().and(lights.emitters.last()).map(|last| last.source)
                        && let Some(joined) = parallelogram(&previous, patch)
                    {
                        (*patch, area) = (joined, area + last_area);
                        members.pop();
                        lights.emitters.pop();
                    }
                }
                _ => {}
            }
            let mut bounds = bounds_of(&source, area * radiance);
            if shape.emits_both_sides {
                bounds = LightBounds::round(bounds.centre, bounds.radius, bounds.intensity);
            }
            let emitter = lights.add(Emitter { density: area.recip() as f32, source, ..own });
            lights.emitter_of_face.push(emitter);
            members.push(Member { bounds, emitter });
            last_area = area;
        }
        members
    }

    /// For each face, its unit square, cut finely where `texture` holds much of the shape's light.
    fn divide(&self, faces: &Faces, texture: TextureId) -> Vec<Square> {
        let means = self.means;
        let divide = |face: usize, most: f64| {
            Square::divide(&|square| means.over(texture, &faces.footprint(face, square)), most)
        };
        let area = |face: usize| faces.source(face).map_or(0.0, |(_, area)| area);
        let all = || (0..faces.count()).into_par_iter();
        // The sum is taken in order, so that it does not depend on the threads.
        let total: f64 =
            Vec::from_par_iter(all().map(|face| area(face) * divide(face, f64::INFINITY).mean)).iter().sum();
        let square = |face: usize| {
            let Some((source, area)) = faces.source(face) else { return divide(face, f64::INFINITY) };
            let mut square = divide(face, total / area / self.squares as f64);
            if matches!(source, Source::BySolidAngle(_)) {
                square.require_gain(LEAST_GAIN_OVER_SOLID_ANGLE);
            }
            square
        };
        all().map(square).collect()
    }

    /// Adds the emitters of the first of `shapes` in its own space, with a BVH of their own, and a placement for each shape.
    fn share(&mut self, shapes: &[usize]) {
        let mut members =
            self.add(shapes[0], Shape { to_world: Affine3A::IDENTITY, ..self.scene.shapes[shapes[0]] });
        let lights = &mut self.lights;
        let whole = bvh::bound(&members).0;
        let root = lights.bvh.add(&mut members, &mut lights.emitters);
        lights.placement_of_shape.resize(self.scene.shapes.len(), NONE);
        for &index in shapes {
            lights.faces_of_shape[index] = lights.faces_of_shape[shapes[0]];
            if members.is_empty() {
                continue;
            }
            let to_world = self.scene.shapes[index].to_world;
            let (linear, position) = (Mat3::from(to_world.matrix3), lights.placements.len() as u32);
            let volume_scale = linear.as_dmat3().determinant().abs();
            lights.placement_of_shape[index] = position;
            lights.placements.push(Placement {
                transform: Transform::new(to_world),
                volume_scale: volume_scale as f32,
                root,
                link: NONE,
            });
            // The greatest row sum of the metric bounds the square of the greatest stretch.
            let stretch = ((linear.transpose() * linear).abs() * Vec3::ONE).max_element().sqrt();
            let sides = if self.scene.shapes[index].emits_both_sides { 1.0 } else { 0.25 };
            let intensity = sides * whole.intensity * volume_scale.powf(2.0 / 3.0);
            let bounds = LightBounds::round(
                to_world.transform_point3(whole.centre),
                whole.radius * stretch,
                intensity,
            );
            lights.push(emitter(Source::Placed(position), Vec3::ONE), bounds);
        }
    }
}
