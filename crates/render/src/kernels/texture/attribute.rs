//! The attributes of meshes, which follow the images in the textures' words.
//!
//! First comes a pair of words for each shape: where its mesh's entries start and end. An entry is an attribute's
//! number, the first word of its values, and whether they are by face. A triangle has one value if they
//! are, and otherwise one for each corner, since devices do not hold the indices of vertices.

use glam::{UVec2, Vec3};
use raywarp_scene::{Attribute, Geometry, Mesh, Scene, Texture};

use super::{Point, Step, Textures, VERTEX_COLOR};

const ENTRY_WORDS: usize = 3;

/// The step that reads attribute `number`, where the pairs of the shapes begin at word `start`.
pub(super) fn step(start: u32, number: u32) -> Step {
    Step { flags: VERTEX_COLOR, start, size: UVec2::splat(number), ..Step::default() }
}

/// Whether any texture of the scene reads an attribute.
pub(super) fn is_read(scene: &Scene) -> bool {
    scene.textures.iter().any(|texture| matches!(texture, Texture::Attribute(_)))
}

/// The number of words that [`pack`] appends.
pub(super) fn word_count(scene: &Scene) -> usize {
    let words =
        |mesh: &Mesh| mesh.attributes.values().map(|it| ENTRY_WORDS + value_words(mesh, it)).sum::<usize>();
    if is_read(scene) { 2 * scene.shapes.len() + scene.meshes.iter().map(words).sum::<usize>() } else { 0 }
}

fn value_words(mesh: &Mesh, attribute: &Attribute) -> usize {
    mesh.triangles.len() * if attribute.is_by_face { 3 } else { 9 }
}

/// Appends the attributes of all meshes to `words`, if any texture reads one.
pub(super) fn pack(scene: &Scene, words: &mut Vec<u32>) {
    if !is_read(scene) {
        return;
    }
    let start = words.len();
    words.resize(start + 2 * scene.shapes.len(), 0);
    let entries = Vec::from_iter(scene.meshes.iter().map(|mesh| pack_mesh(mesh, words)));
    for (shape, pair) in scene.shapes.iter().zip(words[start..].as_chunks_mut().0) {
        if let Geometry::Mesh(mesh) = shape.geometry {
            *pair = entries[mesh.index()];
        }
    }
}

/// Appends the values of a mesh and then its entries, whose start and end are returned.
fn pack_mesh(mesh: &Mesh, words: &mut Vec<u32>) -> [u32; 2] {
    let mut entries = Vec::new();
    for (&number, Attribute { is_by_face, values }) in &mesh.attributes {
        entries.extend([number, words.len() as u32, u32::from(*is_by_face)]);
        let bits = |value: &Vec3| value.to_array().map(f32::to_bits);
        if *is_by_face {
            words.extend(values.iter().flat_map(bits));
        } else {
            words.extend(
                mesh.triangles.as_flattened().iter().flat_map(|&vertex| bits(&values[vertex as usize])),
            );
        }
    }
    let start = words.len() as u32;
    words.extend(entries);
    [start, words.len() as u32]
}

impl Textures {
    /// The value of the step's attribute at a point, which is 0 on a shape that lacks it.
    #[inline]
    pub(super) fn attribute(&self, step: &Step, point: Point) -> Vec3 {
        let pair = (step.start + 2 * point.shape) as usize;
        let (mut entry, end) = (self.words[pair] as usize, self.words[pair + 1] as usize);
        while entry < end && self.words[entry] != step.size.x {
            entry += ENTRY_WORDS;
        }
        if entry == end {
            return Vec3::ZERO;
        }
        let (corner_words, face_words) = if self.words[entry + 2] == 0 { (3, 9) } else { (0, 3) };
        let corner = |number: u32| {
            let first = (self.words[entry + 1] + point.face * face_words + number * corner_words) as usize;
            let channel = |offset: usize| f32::from_bits(self.words[first + offset]);
            Vec3::new(channel(0), channel(1), channel(2))
        };
        let first = corner(0);
        first + point.barycentric.x * (corner(1) - first) + point.barycentric.y * (corner(2) - first)
    }
}
