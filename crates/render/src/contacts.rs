//! Finds the shapes that touch: sheets back to back, a decal on a wall, a glass on a table.
//!
//! It probes a sample of points on each shape, and every face that transmits. A contact that is missed leaves
//! the order of its surfaces to rounding.

use glam::{Affine3A, Vec2, Vec3};
use rayon::prelude::*;
use raywarp_kernel::Spec;
use raywarp_scene::{self as scene, Scene, Shape};

use crate::kernels::contact::{Contact, Contacts, LIKELY_ERROR, Role, orientation_bit};
use crate::kernels::geometry::ray::ROUNDING;
use crate::kernels::geometry::{Geometry, Ray};
use crate::kernels::material::Materials;
use crate::kernels::surface::Surface;
use crate::lights::sources::Faces;

/// The number of probes for a whole scene.
const PROBES: usize = 1 << 14;
/// The fewest and the most probes for one shape.
const PROBES_OF_SHAPE: [usize; 2] = [4, 256];

/// The most further probes for the faces of shapes that transmit. Light could leak through a missed contact of
/// such a face.
const PROBES_OF_FACES: usize = 1 << 16;

/// A shape that touches others in this many [orientations](orientation_bit) is taken to do so in all.
const MANY_ORIENTATIONS: u32 = 8;

/// The most surfaces that one probe hits.
const MOST_SURFACES: usize = 7;

/// Two surfaces whose normals have a smaller cosine than this cross each other, and do not touch.
const PARALLEL: f32 = 0.99;

/// Finds the contacts of a valid scene, given its built `geometry`.
pub(crate) fn find(scene: &Scene, geometry: &Geometry, materials: &Materials) -> Contacts {
    let contact = |shape: &Shape| Contact { role: role(scene, materials, shape), ..Contact::default() };
    let mut contacts = Vec::from_iter(scene.shapes.iter().map(contact));
    let shapes = sample_shapes(scene);
    let count = (PROBES / shapes.len().max(1)).clamp(PROBES_OF_SHAPE[0], PROBES_OF_SHAPE[1]);
    let transmitting_faces = |shape: &Shape| match shape.geometry {
        scene::Geometry::Mesh(mesh) if scene[shape.material].has_transmitting_part(scene) => {
            scene[mesh].triangles.len()
        }
        _ => 0,
    };
    let all_transmitting_faces: usize = shapes.iter().map(transmitting_faces).sum();
    let is_thorough = all_transmitting_faces <= PROBES_OF_FACES
        && shapes.len() >= scene.shapes.len()
        && scene.instances.is_empty();
    let probe_shape = |shape: &Shape| {
        let count = count
            .max(transmitting_faces(shape).div_ceil(all_transmitting_faces.div_ceil(PROBES_OF_FACES).max(1)));
        // An instance may stretch a round shape, which can then be sampled only in object space.
        let faces = Faces::of(scene, Shape { to_world: Affine3A::IDENTITY, ..*shape });
        let points = (0..count)
            .into_par_iter()
            .with_min_len(256)
            .filter_map(|number| probe_point(shape, &faces, number, count));
        let places = Vec::from_par_iter(points.map(|(point, normal)| pairs_at(geometry, point, normal)));
        let is_covered = 4 * places.iter().filter(|pairs| !pairs.is_empty()).count() >= 3 * places.len();
        // Where one opaque body rests on another, neither face can be seen.
        let may_show = |pair: &[Surface; 2]| {
            let [own, other] = pair.map(|surface| &scene.shapes[surface.shape as usize]);
            let is_opaque = pair.iter().all(|surface| contacts[surface.shape as usize].role == Role::Opaque);
            !is_opaque || !look_alike(scene, own, other) && (is_covered || is_exposed(geometry, pair))
        };
        Vec::from_iter(places.into_iter().flatten().filter(may_show))
    };
    for [own, other] in Vec::from_par_iter(shapes.par_iter().flat_map_iter(probe_shape)) {
        let (other_role, bit) = (contacts[other.shape as usize].role, orientation_bit(own.geometric_normal));
        let is_opposite = own.geometric_normal.dot(other.geometric_normal) < 0.0;
        let contact = &mut contacts[own.shape as usize];
        for is_from_behind in [false, true] {
            if other_role.rank(is_from_behind != is_opposite) > contact.role.rank(is_from_behind) {
                contact.yields[usize::from(is_from_behind)] |= bit;
            }
        }
        contact.touches |= bit;
        if have_no_gap(&own, &other) {
            contact.margin = contact.margin.max(2.0 * LIKELY_ERROR * other.margin);
        }
    }
    let widen = |mask: u32| if mask.count_ones() >= MANY_ORIENTATIONS { u32::MAX } else { mask };
    for contact in &mut contacts {
        (contact.touches, contact.yields) = (widen(contact.touches), contact.yields.map(widen));
    }
    let touch = |(shape, contact): (&Shape, &Contact)| {
        contact.touches != 0 && scene[shape.material].has_transmitting_part(scene)
    };
    Contacts {
        exist: Spec(contacts.iter().any(|contact| contact.touches != 0)),
        reorder: Spec(contacts.iter().any(|contact| contact.yields != [0; 2])),
        may_be_crossed: !is_thorough || scene.shapes.iter().zip(&contacts).any(touch),
        of_shape: contacts.into(),
    }
}

/// Whether two shapes look the same as each other from either side, so that their order cannot show.
fn look_alike(scene: &Scene, one: &Shape, other: &Shape) -> bool {
    let is_symmetric =
        matches!(scene[one.material], scene::Material::TwoSided { front, back } if front == back);
    one.material == other.material && is_symmetric
}

/// The role of a shape, from its emission and its material.
fn role(scene: &Scene, materials: &Materials, shape: &Shape) -> Role {
    let material = &scene[shape.material];
    if shape.emission.is_none()
        && (*material == scene::Material::Null || material.refraction(scene).is_some())
    {
        Role::Boundary
    } else if shape.emission.is_some() || materials.passes_light(shape.material.0) {
        Role::Decal
    } else {
        Role::Opaque
    }
}

/// The shapes in world space, or an even sample of them if there are too many to probe.
fn sample_shapes(scene: &Scene) -> Vec<Shape> {
    let (most, groups) = (PROBES / PROBES_OF_SHAPE[0], scene.groups());
    let stride = |count: usize| count.div_ceil(most).max(1);
    let members = |instance: &scene::Instance| groups.get(&instance.group).map_or(&[][..], Vec::as_slice);
    let copies: usize = scene.instances.iter().map(|instance| members(instance).len()).sum();
    let placed = scene
        .instances
        .iter()
        .step_by(stride(copies))
        .flat_map(|instance| members(instance).iter().map(|&index| instance.place(&scene.shapes[index])));
    let ordinary = scene.shapes.iter().copied().filter(|shape| shape.group.is_none());
    ordinary.step_by(stride(scene.shapes.len())).chain(placed.take(2 * most)).collect()
}

/// Point `number` of `count` that are spread over a shape, and the normal there. `faces` are the shape's, in
/// object space.
fn probe_point(shape: &Shape, faces: &Faces, number: usize, count: usize) -> Option<(Vec3, Vec3)> {
    // The additive recurrence of the plastic number spreads any run of points evenly over the square.
    let sample = (Vec2::new(0.754_877_7, 0.569_840_3) * number as f32 + 0.37).fract();
    let face = Some(number * faces.count() / count).filter(|&face| face < faces.count())?;
    let point = faces.point(face, sample)?;
    let normal = (shape.to_world.matrix3.inverse().transpose() * point.geometric_normal).try_normalize()?;
    Some((shape.to_world.transform_point3(point.position), normal))
}

/// Whether two surfaces that a ray cannot tell apart also coincide to within the precision of their own coordinates.
///
/// That precision is far finer for a plane along the axes. If such planes have a real gap, a ray must not be
/// offset by the other surface's error, since it would step over the gap.
fn have_no_gap(own: &Surface, other: &Surface) -> bool {
    let normal = own.geometric_normal.abs();
    let slant = (normal.element_sum() - normal.max_element()).min(1.0);
    (own.position - other.position).dot(own.geometric_normal).abs()
        <= own.margin + slant * LIKELY_ERROR * other.margin
}

/// Whether both sides of a contact are in the open, and not inside one of the two shapes.
fn is_exposed(geometry: &Geometry, [own, other]: &[Surface; 2]) -> bool {
    [1.0, -1.0].into_iter().all(|side| {
        let direction = own.geometric_normal * side;
        let ray = Ray::new(own.origin_for(direction, own.margin + other.margin), direction);
        geometry
            .trace(&ray, false)
            .is_none_or(|hit| ![own.shape, other.shape].contains(&geometry.shape(&hit)))
    })
}

/// The ordered pairs of surfaces that touch at `point`, found by a short ray along `normal`.
fn pairs_at(geometry: &Geometry, point: Vec3, normal: Vec3) -> Vec<[Surface; 2]> {
    let height = 8.0 * ROUNDING * geometry.bounds.magnitude();
    let mut ray = Ray { t_max: 2.0 * height, ..Ray::new(point + height * normal, -normal) };
    let mut found = Vec::new();
    while found.len() < MOST_SURFACES
        && let Some(hit) = geometry.trace(&ray, false)
    {
        let surface = geometry.surface(&ray, &hit);
        ray = surface.pass(&ray, hit.t);
        found.push(surface);
    }
    let touch = |[a, b]: &[Surface; 2]| {
        let is_near = (a.position - b.position).dot(normal).abs() <= LIKELY_ERROR * (a.margin + b.margin);
        is_near && a.geometric_normal.dot(b.geometric_normal).abs() > PARALLEL
    };
    let places =
        (0..found.len()).flat_map(|a| (0..found.len()).filter(move |&b| a != b).map(move |b| [a, b]));
    places.map(|places| places.map(|place| found[place])).filter(touch).collect()
}
