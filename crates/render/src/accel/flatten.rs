//! Turns the shapes of each BVH into primitives and vertex attributes.

use std::ops::Range;

use glam::{Mat3A, Vec2, Vec3, Vec3A, Vec4};
use rayon::prelude::*;
use raywarp_scene::{Mesh, Scene, Shape};

use super::parallel::{GRAIN, allocate};
use super::plan::{self, Plan, mesh_of};
use super::{BuildError, MAX_COORDINATE, MAX_PRIMITIVES, MAX_SHAPES, instances};
use crate::kernels::geometry::instance::Instance;
use crate::kernels::geometry::primitive::{Attributes, Extra, Features, Primitive};
use crate::kernels::shape::{self, ShapeTypes};

/// The texture coordinates of a triangle whose mesh has none.
const DEFAULT_UVS: [Vec2; 3] = [Vec2::ZERO, Vec2::X, Vec2::Y];

/// Every primitive of a scene, ordered by BVH, then by shape, and then by face.
#[derive(Default)]
pub struct Flattened {
    /// The primitives of the top-level BVH are followed by a blank one for each instance.
    pub primitives: Vec<Primitive>,
    /// For each BVH, the range of the primitives of its shapes.
    pub ranges: Vec<Range<usize>>,
    pub attributes: Vec<Attributes>,
    pub extras: Vec<Extra>,
    pub instances: Vec<Instance>,
    pub features: Features,
}

/// The lengths of the lists in [`Flattened`], or indices into them.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub primitives: usize,
    pub attributes: usize,
    pub extras: usize,
}

impl Counts {
    /// The counts for all shapes of a plan. They leave out its instances.
    pub fn of_plan(scene: &Scene, plan: &Plan, features: &Features) -> Self {
        let shapes = plan.bvhs.iter().flatten().map(|(_, shape)| Self::of(scene, shape, features));
        shapes.fold(Self::default(), Self::plus)
    }

    fn of(scene: &Scene, shape: &Shape, features: &Features) -> Self {
        let (primitives, mesh) = (plan::size(scene, shape), mesh_of(scene, shape));
        let has_extras =
            mesh.is_some_and(|m| m.colors.is_some() || m.tangents.is_some() || !m.extra_uvs.is_empty());
        let has_attributes =
            has_extras || mesh.is_some_and(|mesh| mesh.normals.is_some() || mesh.uvs.is_some());
        Self {
            primitives,
            attributes: if has_attributes { primitives } else { 0 },
            extras: if has_extras { primitives * features.extras() as usize } else { 0 },
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            primitives: self.primitives + other.primitives,
            attributes: self.attributes + other.attributes,
            extras: self.extras + other.extras,
        }
    }
}

/// The features that the shapes and instances of a plan use.
pub fn features(scene: &Scene, plan: &Plan) -> Features {
    let mut features = Features { instances: !plan.placements.is_empty(), ..Features::default() };
    for (_, shape) in plan.bvhs.iter().flatten() {
        if let Some(mesh) = mesh_of(scene, shape) {
            features.normals |= mesh.normals.is_some();
            features.uvs |= mesh.uvs.is_some();
            features.colors |= mesh.colors.is_some();
            features.tangents |= mesh.tangents.is_some();
            features.extra_uvs = features.extra_uvs.max(mesh.extra_uvs.len() as u32);
        } else if let Some(number) = ShapeTypes::number_of(shape.geometry) {
            features.shapes.insert(number);
        }
    }
    features
}

/// Flattens the shapes of a plan, and checks them against the limits.
pub fn flatten(scene: &Scene, plan: &Plan) -> Result<Flattened, BuildError> {
    let (features, instances) = (features(scene, plan), plan.placements.len());
    let total = Counts::of_plan(scene, plan, &features);
    if scene.shapes.len() > MAX_SHAPES {
        return Err(BuildError::TooManyShapes { count: scene.shapes.len() });
    }
    if total.primitives + instances > MAX_PRIMITIVES {
        return Err(BuildError::TooManyPrimitives { count: total.primitives + instances });
    }
    let mut primitives = allocate(total.primitives + instances)?;
    let (mut attributes, mut extras) = (allocate(total.attributes)?, allocate(total.extras)?);

    let mut free = (&mut primitives[..], &mut attributes[..], &mut extras[..]);
    let (mut jobs, mut ranges, mut first) = (Vec::new(), Vec::new(), Counts::default());
    for (bvh, members) in plan.bvhs.iter().enumerate() {
        let start = first.primitives;
        for (index, shape) in members {
            let own = Counts::of(scene, shape, &features);
            jobs.push(Job {
                shape,
                tag: index | if bvh == 0 { 0 } else { Primitive::INSTANCED },
                first,
                primitives: free.0.split_off_mut(..own.primitives).unwrap_or_default(),
                attributes: free.1.split_off_mut(..own.attributes).unwrap_or_default(),
                extras: free.2.split_off_mut(..own.extras).unwrap_or_default(),
            });
            first = first.plus(own);
        }
        ranges.push(start..first.primitives);
        if bvh == 0 {
            free.0 = &mut free.0[instances..];
            first.primitives += instances;
        }
    }
    jobs.into_par_iter().with_max_len(1).for_each(|mut job| match mesh_of(scene, job.shape) {
        Some(mesh) => {
            job.place_triangles(mesh);
            job.place_attributes(mesh, &features);
            job.place_extras(mesh, &features);
        }
        None => {
            job.primitives[0] =
                shape::primitive(job.shape, job.tag).expect("every analytic shape is registered")
        }
    });

    if let Some(stray) = primitives.par_iter().find_first(|primitive| !is_in_range(primitive)) {
        return Err(BuildError::OutOfRange { shape: stray.shape() as usize });
    }
    Ok(Flattened {
        primitives,
        ranges,
        attributes,
        extras,
        instances: instances::records(&plan.placements)?,
        features,
    })
}

fn is_in_range(primitive: &Primitive) -> bool {
    [primitive.a, primitive.b, primitive.c]
        .iter()
        .all(|point| point.abs().cmple(Vec3::splat(MAX_COORDINATE)).all())
}

/// One shape, and the part of each list that it fills.
struct Job<'a> {
    shape: &'a Shape,
    tag: u32,
    first: Counts,
    primitives: &'a mut [Primitive],
    attributes: &'a mut [Attributes],
    extras: &'a mut [Extra],
}

/// The index of a face's first item in a list, where the face's shape has the `len` items from index `first` on.
fn item_index(first: usize, len: usize, face: usize, items_per_face: u32) -> u32 {
    if len == 0 { Primitive::NO_ATTRIBUTES } else { first as u32 + face as u32 * items_per_face }
}

impl Job<'_> {
    fn place_triangles(&mut self, mesh: &Mesh) {
        let (to_world, first, len) = (self.shape.to_world, self.first.attributes, self.attributes.len());
        let tag = self.tag | if self.shape.reverses_winding() { Primitive::FLIPPED } else { 0 };
        let faces = self.primitives.par_iter_mut().zip(&mesh.triangles).enumerate();
        faces.with_min_len(GRAIN).for_each(|(face, (out, vertices))| {
            let [a, b, c] = vertices.map(|i| to_world.transform_point3(mesh.positions[i as usize]));
            *out = Primitive { a, tag, b, face: face as u32, c, attributes: item_index(first, len, face, 1) };
        });
    }

    /// The linear part of the shape's transform, scaled so that no product of its elements overflows. The
    /// second result is -1 if the shape reverses its windings, and otherwise 1.
    fn directions(&self) -> (Mat3A, f32) {
        let linear = self.shape.to_world.matrix3;
        let size = linear.to_cols_array().iter().fold(f32::MIN_POSITIVE, |size, x| size.max(x.abs()));
        (linear / size, if self.shape.reverses_winding() { -1.0 } else { 1.0 })
    }

    fn place_attributes(&mut self, mesh: &Mesh, features: &Features) {
        // The cofactors are the inverse transpose times the determinant, and exist for a singular matrix too.
        let (Mat3A { x_axis: x, y_axis: y, z_axis: z }, sign) = self.directions();
        let to_world = Mat3A::from_cols(y.cross(z), z.cross(x), x.cross(y)) * sign;
        let (first, len) = (self.first.extras, self.extras.len());
        let faces = self.attributes.par_iter_mut().zip(&mesh.triangles).enumerate();
        faces.with_min_len(GRAIN).for_each(|(face, (out, vertices))| {
            if let Some(normals) = &mesh.normals {
                out.normals = vertices
                    .map(|i| (to_world * Vec3A::from(normals[i as usize])).normalize_or_zero().into());
            }
            out.uvs = at_vertices(mesh.uvs.as_ref(), vertices).unwrap_or(DEFAULT_UVS);
            out.extras = item_index(first, len, face, features.extras());
        });
    }

    fn place_extras(&mut self, mesh: &Mesh, features: &Features) {
        let (to_world, sign) = self.directions();
        let faces = self.extras.par_chunks_mut(features.extras().max(1) as usize).zip(&mesh.triangles);
        faces.with_min_len(GRAIN).for_each(|(out, vertices)| {
            let colors = at_vertices(mesh.colors.as_ref(), vertices).unwrap_or([Vec4::ONE; 3]);
            let tangents = at_vertices(mesh.tangents.as_ref(), vertices).unwrap_or_default();
            let tangents = tangents.map(|tangent| (to_world * tangent.truncate()).extend(sign * tangent.w));
            let uvs = |set| {
                at_vertices(mesh.extra_uvs.get(set).or(mesh.uvs.as_ref()), vertices).unwrap_or(DEFAULT_UVS)
            };
            let pairs = [0, 2].map(|set| {
                let (first, second) = (uvs(set), uvs(set + 1));
                [0, 1, 2].map(|vertex| Vec4::from((first[vertex], second[vertex])))
            });
            let singles = [features.colors.then_some(colors), features.tangents.then_some(tangents)];
            out.iter_mut()
                .zip(singles.into_iter().flatten().chain(pairs))
                .for_each(|(out, extra)| *out = extra);
        });
    }
}

fn at_vertices<T: Copy>(values: Option<&Vec<T>>, vertices: &[u32; 3]) -> Option<[T; 3]> {
    values.map(|values| vertices.map(|vertex| values[vertex as usize]))
}
