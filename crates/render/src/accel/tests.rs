//! Tests of the BVHs' structure, and of the instruction sets that this CPU would not choose.

use fearless_simd::Level;
use glam::{Affine3A, Vec3, Vec3A};
use raywarp_scene::{GroupId, Instance, MaterialId, Mesh, Shape};

use super::aabb::Aabb;
use super::wide::blocks;
use super::*;
use crate::kernels::geometry::Ray;
use crate::kernels::geometry::primitive::Primitive;
use crate::kernels::geometry::traversal::CompressedBvh;

/// The `index`th of a sequence of well-spread points in `[-1, 1]³`.
fn point(index: u32) -> Vec3 {
    let scrambled = index.wrapping_mul(index).wrapping_add(index);
    let words = [0xd1b5_4a33u32, 0xabc9_8389, 0x8cb9_2ba7].map(|step| scrambled.wrapping_mul(step));
    Vec3::from_array(words.map(|word| word as i32 as f32 / 2f32.powi(31)))
}

fn scene(count: u32, corner: impl Fn(u32, Vec3) -> Vec3) -> Scene {
    let mut scene = Scene::default();
    let mesh = scene.add_mesh(Mesh {
        positions: (0..3 * count).map(|vertex| corner(vertex / 3, point(count + vertex))).collect(),
        triangles: (0..count).map(|face| [3 * face, 3 * face + 1, 3 * face + 2]).collect(),
        ..Mesh::default()
    });
    scene.shapes.push(Shape::new(raywarp_scene::Geometry::Mesh(mesh), Affine3A::IDENTITY, MaterialId(0)));
    scene
}

/// Small triangles with a long thin one now and then, and enough of them for every parallel path.
fn mixed(count: u32) -> Scene {
    scene(count, |face, jitter| {
        point(face) + 0.01 * jitter + if face % 50 == 0 { jitter.x * point(face + 1) } else { Vec3::ZERO }
    })
}

/// Clusters of triangles, each of which dwarfs all those before it.
fn nested() -> Scene {
    scene(64 * 80, |face, jitter| 2f32.powi(face as i32 / 64 - 40) * (2.0 + point(face) + 0.3 * jitter))
}

fn flattened(scene: &Scene) -> Flattened {
    flatten::flatten(scene, &Plan::new(scene, None)).unwrap()
}

fn compressed_bvh(scene: &Scene) -> CompressedBvh {
    compressed::build(&mut flattened(scene)).unwrap().0
}

fn wide_bvh(scene: &Scene, width: usize) -> wide::Bvh {
    wide::build::build(&mut flattened(scene), width).unwrap().0
}

/// What a walk over a whole BVH finds.
#[derive(Default)]
struct Census {
    /// Each leaf's primitives, with the region in which rays reach them.
    leaves: Vec<(Primitive, Aabb)>,
    /// The nodes, and in the CPU's layout the leaves too.
    nodes: usize,
    depth: usize,
}

impl Census {
    fn visit_wide(&mut self, bvh: &wide::Bvh, width: usize, node: usize, region: Aabb, depth: usize) {
        (self.nodes, self.depth) = (self.nodes + 1, self.depth.max(depth));
        let node = &bvh.words()[node * blocks::ROWS * width..][..blocks::ROWS * width];
        for (lane, &child) in node[blocks::CHILDREN_ROW * width..].iter().enumerate() {
            let plane = |row: usize| f32::from_bits(node[row * width + lane]);
            let [min, max] = [0, 1].map(|side| Vec3A::from([0, 2, 4].map(|row| plane(row + side))));
            let region = region.intersection(Aabb { min, max });
            if child & blocks::LEAF != 0 {
                let lanes =
                    (0..width as u32).map(|lane| bvh.primitive((child ^ blocks::LEAF) * width as u32 + lane));
                self.leaves.extend(lanes.filter(|t| t.a != t.b).map(|triangle| (triangle, region)));
                self.nodes += 1;
            } else if !region.is_empty() {
                self.visit_wide(bvh, width, child as usize, region, depth + 1);
            }
        }
    }

    fn visit_compressed(&mut self, bvh: &CompressedBvh, node: usize, region: Aabb, depth: usize) {
        (self.nodes, self.depth) = (self.nodes + 1, self.depth.max(depth));
        let node = bvh.nodes[node];
        let (mut child, mut primitive) = (node.first_child as usize, node.first_primitive as usize);
        for slot in 0..8 {
            let [min, max] = [0, 2].map(|side| {
                let lines =
                    node.planes.map(|words| f64::from(words[side + slot / 4].to_le_bytes()[slot % 4]));
                (node.origin.as_dvec3() + node.spacing().as_dvec3() * glam::DVec3::from(lines)).as_vec3a()
            });
            let region = region.intersection(Aabb { min, max });
            let count = (node.contents >> (8 + 3 * slot) & 7).count_ones() as usize;
            self.leaves.extend(bvh.primitives[primitive..][..count].iter().map(|&p| (p, region)));
            primitive += count;
            if node.contents >> slot & 1 != 0 {
                assert_eq!(count, 0, "a slot holds both a node and primitives");
                self.visit_compressed(bvh, child, region, depth + 1);
                child += 1;
            }
        }
    }
}

/// Checks that every node is reached once, that the BVH is not too deep, and that every part of every triangle
/// lies in the boxes of a path to it.
fn validate(scene: &Scene, layout: Layout) -> Census {
    let (mut census, everywhere) = (Census::default(), Aabb { min: Vec3A::MIN, max: Vec3A::MAX });
    let nodes = if let Some(width) = layout.cpu_width() {
        let bvh = wide_bvh(scene, width);
        census.visit_wide(&bvh, width, 0, everywhere, 0);
        bvh.words().len() / (blocks::ROWS * width)
    } else {
        let bvh = compressed_bvh(scene);
        census.visit_compressed(&bvh, 0, everywhere, 0);
        bvh.nodes.len()
    };
    assert_eq!(census.nodes, nodes);
    assert!(census.depth < MAX_DEPTH);
    census.leaves.sort_by_key(|(triangle, _)| triangle.face);
    let faces = Vec::from_iter(census.leaves.chunk_by(|a, b| a.0.face == b.0.face));
    assert_eq!(faces.len(), scene.meshes[0].triangles.len());
    for parts in faces {
        let [a, b, c] = [parts[0].0.a, parts[0].0.b, parts[0].0.c].map(|corner| corner.as_dvec3());
        for (u, v) in (0..=8).flat_map(|u| (0..=8 - u).map(move |v| (f64::from(u) / 8.0, f64::from(v) / 8.0)))
        {
            let point = Aabb::point((a + u * (b - a) + v * (c - a)).as_vec3());
            assert!(parts.iter().any(|(_, region)| !region.intersection(point).is_empty()), "{parts:?}");
        }
    }
    census
}

#[test]
fn split_triangles_stay_covered() {
    for layout in [Layout::Native, Layout::Narrow, Layout::Gpu] {
        let census = validate(&mixed(20_000), layout);
        assert!(census.leaves.len() > 20_400, "the long triangles were not split");
        assert!(census.depth <= 16);
    }
}

#[test]
fn a_deep_bvh_stays_within_the_limit() {
    validate(&nested(), Layout::Native);
    let census = validate(&nested(), Layout::Gpu);
    assert!(census.depth > 16, "the BVH is only {} deep", census.depth);
}

#[test]
fn the_bvh_does_not_depend_on_the_threads() {
    let scene = mixed(20_000);
    let [one, several] = [1, 5].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| compressed_bvh(&scene))
    });
    assert!(*one.primitives == *several.primitives);
}

#[test]
fn every_instruction_set_finds_the_same_triangles() {
    for count in [9, 37, 64, 500] {
        let scene = scene(count, |face, jitter| point(face) + 0.4 * jitter);
        let [best, narrow] = [wide::best_width(), 8].map(|width| wide_bvh(&scene, width));
        for index in 0..2000 {
            let ray = Ray::new(point(7000 + index), point(9000 + index).normalize());
            let face = |bvh: &wide::Bvh, level| {
                bvh.trace_with(level, &ray, false).map(|hit| bvh.primitive(hit.primitive).face)
            };
            let expected = face(&best, Level::new());
            for level in [Level::new(), Level::baseline()] {
                assert_eq!(face(&narrow, level), expected, "{level:?}");
                assert_eq!(narrow.trace_with(level, &ray, true).is_some(), expected.is_some());
            }
        }
    }
}

/// The bytes in the tables of the GPU's layout.
fn gpu_bytes(scene: &Scene) -> u64 {
    let CompressedBvh { nodes, primitives, attributes, .. } = compressed_bvh(scene);
    let instances = flattened(scene).instances;
    (size_of_val(&*nodes) + size_of_val(&*primitives) + size_of_val(&*attributes) + size_of_val(&*instances))
        as u64
}

#[test]
fn memory_follows_the_unique_geometry_and_is_foreseen() {
    let mut scene = scene(5000, |face, jitter| point(face) + 0.01 * jitter);
    scene.meshes[0].normals = Some(scene.meshes[0].positions.clone());
    let (group, one) = (GroupId(0), memory(&scene, Layout::Gpu));
    scene.shapes[0].group = Some(group);
    // Three instances are copied, and ten thousand share a BVH.
    for (count, most) in [(3, 3 * one), (10_000, one + 200 * 10_000)] {
        let place = |index| Instance { group, to_world: Affine3A::from_translation(50.0 * point(index)) };
        scene.instances = (0..count).map(place).collect();
        let estimate = memory(&scene, Layout::Gpu);
        assert_eq!(flattened(&scene).features.instances, count > 3);
        assert!(estimate <= most && estimate.abs_diff(gpu_bytes(&scene)) < estimate / 8, "{estimate}");
    }
}
