//! Tests that every registered material takes, alone and inside wrappers.

mod custom;
mod devices;
mod energy;
mod holes;
mod layers;
mod lobes;
mod mitsuba;
mod normal_maps;
mod sampling;

use glam::{Affine2, Vec2, Vec3};
use raywarp_render::kernels::material::{self, Bsdf, Materials};
use raywarp_render::kernels::texture::Textures;
use raywarp_render::kernels::{Surface, VertexValues};
use raywarp_scene::{Image, Interpolation, Material, MaterialId, Pixels, Scene, Texture, Wrap};

const COLOR: Vec3 = Vec3::new(0.9, 0.6, 0.3);

/// A level point whose tangent is not an axis.
pub const SURFACE: Surface = Surface {
    position: Vec3::ZERO,
    geometric_normal: Vec3::Z,
    shading_normal: Vec3::Z,
    uv: Vec2::new(0.4, 0.55),
    dp_du: Vec3::new(1.2, 0.5, 0.0),
    dp_dv: Vec3::new(-0.2, 0.9, 0.0),
    margin: 0.0,
    shape: 0,
    face: 0,
    vertex: VertexValues::absent(Vec2::ZERO),
};

/// Five directions towards a viewer: overhead, aslant, near the horizon, and then two behind the surface.
fn views() -> [Vec3; 5] {
    let view = |cos: f32, azimuth| (Vec2::from_angle(azimuth) * (1.0 - cos * cos).sqrt()).extend(cos);
    [Vec3::Z, view(0.7, 1.0), view(0.2, -2.3), view(-0.9, 2.0), view(-0.4, 4.0)]
}

/// A scene with the examples of all registered models, whose tints are `color`.
fn examples(color: Vec3) -> Scene {
    examples_and_albedos(color).0
}

/// The examples of all registered models, and each kind of wrapper.
pub fn every_material() -> Scene {
    with_wrappers(examples(COLOR))
}

/// The scene of [`examples`], and for each material the range of albedos that its model claims.
fn examples_and_albedos(color: Vec3) -> (Scene, Vec<[f32; 2]>) {
    let (mut scene, mut albedos) = (Scene::default(), Vec::new());
    for (number, model) in material::examples(&mut scene, color).into_iter().enumerate() {
        assert!(!model.materials.is_empty(), "model {number} has no examples");
        albedos.extend(vec![model.albedo_range; model.materials.len()]);
        scene.materials.extend(model.materials);
    }
    (scene, albedos)
}

/// Adds each kind of wrapper, around the first rough examples that reflect and that transmit.
fn with_wrappers(mut scene: Scene) -> Scene {
    let find =
        |wanted: fn(&Material) -> bool| MaterialId(scene.materials.iter().position(wanted).unwrap() as u32);
    let plastic = find(|material| matches!(material, Material::Plastic { roughness: Some(_), .. }));
    let metal = find(|material| matches!(material, Material::Conductor { roughness: Some(_), .. }));
    let glass = find(|material| matches!(material, Material::Dielectric { roughness: Some(_), .. }));
    let coated = find(
        |material| matches!(material, Material::MetallicRoughness(it) if it.clearcoat != it.transmission),
    );
    let image = scene.add_image(Image {
        width: 2,
        height: 2,
        channels: 1,
        pixels: Pixels::F32(vec![0.1, 0.9, 0.5, 0.7]),
    });
    let (interpolation, wrap) = (Interpolation::Bilinear, Wrap::Repeat);
    let grey = scene.add_texture(Texture::Image { image, to_uv: Affine2::IDENTITY, interpolation, wrap });
    let normals = scene.add_texture(Texture::Constant(Vec3::new(0.6, 0.35, 0.9)));

    let both = scene.add_material(Material::TwoSided { front: metal, back: metal });
    let bumped = scene.add_material(Material::BumpMap { height: grey, scale: 0.4, material: both });
    let sides = scene.add_material(Material::TwoSided { front: bumped, back: plastic });
    let mapped = scene.add_material(Material::NormalMap { normals, material: glass });
    scene.add_material(Material::TangentNormalMap { normals, scale: 1.5, material: coated });
    let blend = scene.add_material(Material::Blend { weight: grey, first: sides, second: mapped });
    scene.add_material(Material::Mask { opacity: grey, material: blend });
    scene
}

/// A scene's materials, ready to be evaluated.
struct Prepared {
    scene: Scene,
    textures: Textures,
    materials: Materials,
}

impl Prepared {
    fn new(scene: Scene) -> Self {
        scene.validate().unwrap();
        Self { textures: Textures::new(&scene).unwrap(), materials: Materials::new(&scene), scene }
    }

    fn bsdf(&self, material: u32, to_viewer: Vec3) -> Bsdf<'_> {
        self.materials.bsdf(&self.textures, material, &SURFACE, to_viewer, 0.2)
    }

    /// Runs `check` on every material from every view, and reports all that fail.
    fn check(&self, check: impl Fn(u32, Vec3) -> Result<(), String>) {
        let mut failures = Vec::new();
        for (id, material) in (0..).zip(&self.scene.materials) {
            for view in views() {
                failures.extend(check(id, view).err().map(|why| format!("{material:?} from {view}: {why}")));
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }
}

/// Checks that each channel is within `tolerance` times the largest expected one, or `floor` if that is more.
fn close(what: &str, actual: Vec3, expected: Vec3, tolerance: f32, floor: f32) -> Result<(), String> {
    let limit = (tolerance * expected.abs().max_element()).max(floor);
    if actual.abs_diff_eq(expected, limit) {
        Ok(())
    } else {
        Err(format!("{what} is {actual}, not {expected}"))
    }
}
