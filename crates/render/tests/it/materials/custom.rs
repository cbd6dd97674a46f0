//! Models from another crate, in the place of a scene's materials.

use std::f32::consts::FRAC_1_PI;
use std::ops::ControlFlow;

use glam::{Affine2, Vec2, Vec3, vec3};
use raywarp_kernel::{Bindings, Linkable, kernels};
use raywarp_render::kernels::Color;
use raywarp_render::kernels::material::lobes::fresnel::Dielectric;
use raywarp_render::kernels::material::lobes::{Lobe, SpecularLobe};
use raywarp_render::kernels::material::{BsdfSample, Model, Properties, ShadingPoint, Sides, TransportMode};
use raywarp_render::kernels::warp;
use raywarp_render::{Renderer, Rendering};
use raywarp_runtime::Device;
use raywarp_scene::{
    Geometry, Image, Integrator, Material, MaterialId, Scene, Shape, Solid, Texture, TextureId,
};
use raywarp_testing::{every_lanes, gpu};

use super::{COLOR, SURFACE};
use crate::stage::{WHITE, add_lamp, assert_near, empty, glass, place, rectangle};

kernels!(raywarp_render::kernels);

/// Lambertian reflection, written from scratch.
#[derive(Bindings, Linkable)]
struct Lambertian {
    texture: u32,
    claims_reciprocity: bool,
}

impl Model for Lambertian {
    type Inputs = Color;

    fn inputs(&self, point: &ShadingPoint) -> Color {
        point.color(point.texture(self.texture))
    }

    /// The renderer must cut this off below the surface.
    fn eval(&self, albedo: &Color, to_viewer: Vec3, to_light: Vec3, _: TransportMode) -> Color {
        *albedo * self.pdf(albedo, to_viewer, to_light)
    }

    fn pdf(&self, _: &Color, _: Vec3, to_light: Vec3) -> f32 {
        to_light.z.abs() * FRAC_1_PI
    }

    fn sample(
        &self,
        albedo: &Color,
        to_viewer: Vec3,
        _: f32,
        uv: Vec2,
        mode: TransportMode,
    ) -> Option<BsdfSample> {
        let to_light = warp::cosine_hemisphere(uv);
        BsdfSample::new(
            to_light,
            self.eval(albedo, to_viewer, to_light, mode),
            self.pdf(albedo, to_viewer, to_light),
        )
    }

    fn properties(&self) -> Properties {
        Properties { sides: Sides::Front, is_reciprocal: self.claims_reciprocity, is_isotropic: true }
    }
}

/// Smooth glass, from one of the library's lobes.
#[derive(Bindings, Linkable)]
struct Glass {
    eta: f32,
}

impl Model for Glass {
    type Inputs = SpecularLobe<Dielectric>;

    fn inputs(&self, point: &ShadingPoint) -> Self::Inputs {
        SpecularLobe::refraction(Dielectric { eta: point.eta }, None, point.eta)
    }

    fn eval(&self, lobe: &Self::Inputs, to_viewer: Vec3, to_light: Vec3, mode: TransportMode) -> Color {
        lobe.eval(to_viewer, to_light, mode)
    }

    fn pdf(&self, lobe: &Self::Inputs, to_viewer: Vec3, to_light: Vec3) -> f32 {
        lobe.pdf(to_viewer, to_light)
    }

    fn sample(
        &self,
        lobe: &Self::Inputs,
        to_viewer: Vec3,
        u: f32,
        uv: Vec2,
        mode: TransportMode,
    ) -> Option<BsdfSample> {
        lobe.sample(to_viewer, u, uv, mode)
    }

    fn properties(&self) -> Properties {
        Properties { sides: Sides::Transmitting { eta: self.eta }, is_reciprocal: true, is_isotropic: true }
    }

    fn spread(&self, _: &Self::Inputs) -> f32 {
        0.0
    }
}

/// A scene, and the parts of it that the custom models copy.
struct Stage {
    scene: Scene,
    paint: MaterialId,
    texture: TextureId,
    inner_glass: MaterialId,
}

/// Four tiles of one paint in different wrappers, and a glass ball within another, under a lamp.
fn stage() -> Stage {
    let mut scene = empty(3.0, 2.0, 24, 8);
    let to_uv = Affine2::from_scale(Vec2::splat(2.0));
    let texture = scene.add_texture(Texture::Checkerboard { color0: COLOR, color1: 1.0 - COLOR, to_uv });
    let (normals, opacity) =
        (scene.add_texture(Texture::Constant(vec3(0.7, 0.4, 0.9))), scene.add_scalar(0.6));
    let paint = scene.add_material(Material::Diffuse { reflectance: texture });
    let tile = rectangle(&mut scene);
    for (x, y, scale, wrapper) in [
        (-1.0, -1.0, -1.0, Material::TwoSided { front: paint, back: paint }),
        (-1.0, 1.0, 1.0, Material::Mask { opacity, material: paint }),
        (1.0, -1.0, 1.0, Material::NormalMap { normals, material: paint }),
        (1.0, 1.0, 1.0, Material::TangentNormalMap { normals, scale: 1.0, material: paint }),
    ] {
        let material = scene.add_material(wrapper);
        scene.shapes.push(Shape::new(tile, place(scale, vec3(x, y, 0.0)), material));
    }
    let [outer_glass, inner_glass] = [1.3, 1.7].map(|eta| glass(&mut scene, eta));
    for (radius, material) in [(0.9, outer_glass), (0.6, inner_glass)] {
        let ball = Shape::new(Geometry::Sphere, place(radius, Vec3::Z), material);
        scene.shapes.push(Shape { solid: Some(Solid { medium: None }), ..ball });
    }
    add_lamp(&mut scene, Geometry::Sphere, place(1.5, vec3(3.5, 0.0, 4.0)), WHITE);
    Stage { scene, paint, texture, inner_glass }
}

impl Stage {
    /// Swaps the paint and the inner glass for unlike materials, and gives a renderer in which custom models restore them.
    fn customise(&mut self, device: &Device) -> Renderer {
        let unlike = Material::Unlit { color: self.texture };
        (self.scene[self.paint], self.scene[self.inner_glass]) = (unlike, unlike);
        let mut renderer = Renderer::new(&self.scene, device).unwrap();
        renderer.replace_materials(&self.scene, [self.paint, self.inner_glass], Glass { eta: 1.7 }).unwrap();
        renderer
            .replace_material(
                &self.scene,
                self.paint,
                Lambertian { texture: self.texture.0, claims_reciprocity: true },
            )
            .unwrap();
        renderer
    }
}

fn render_with_aovs(renderer: &Renderer) -> Rendering {
    let mut film = renderer.prepare_with_layers().unwrap();
    renderer.add_samples(&mut film, 0..8, |_| ControlFlow::Continue(())).unwrap();
    film.develop().unwrap()
}

#[track_caller]
fn assert_same(found: &Image, expected: &Image) {
    let (found, expected) = (found.to_rgb(), expected.to_rgb());
    assert!(expected.iter().filter(|&&value| value != 0.0).count() > expected.len() / 2);
    let different =
        expected.iter().zip(&found).filter(|(a, b)| (*a - *b).abs() > 1e-3 * a.abs() + 1e-6).count();
    // Rounding sends a few paths another way.
    assert!(different < expected.len() / 100, "{different} of {} values differ", expected.len());
}

#[test]
fn custom_copies_of_built_in_models_give_their_image_on_every_device() {
    let expected = render_with_aovs(&Renderer::new(&stage().scene, &Device::scalar()).unwrap());
    for device in [Device::scalar()].into_iter().chain(every_lanes()).chain(gpu()) {
        let found = render_with_aovs(&stage().customise(&device));
        assert_same(&found.image, &expected.image);
        let [found, expected] = [&found, &expected].map(|rendering| rendering.layers.as_ref().unwrap());
        assert_same(&found.albedo, &expected.albedo);
        assert_same(&found.normal, &expected.normal);
    }
}

#[test]
fn the_light_tracer_takes_custom_models_whether_or_not_they_claim_reciprocity() {
    let lit_by_light_paths = || {
        let mut stage = stage();
        (stage.scene.settings.integrator, stage.scene.settings.spp) = (Integrator::Light, 256);
        stage
    };
    let expected = Renderer::new(&lit_by_light_paths().scene, &Device::scalar()).unwrap().render().unwrap();
    let mut stage = lit_by_light_paths();
    let mut renderer = stage.customise(&Device::scalar());
    assert_same(&renderer.render().unwrap().image, &expected.image);

    // Without the claim, light paths draw other directions, so only the means agree.
    let model = Lambertian { texture: stage.texture.0, claims_reciprocity: false };
    renderer.replace_material(&stage.scene, stage.paint, model).unwrap();
    let total = |rendering: Rendering| rendering.image.to_rgb().iter().sum::<f32>();
    assert_near(total(renderer.render().unwrap()), total(expected), 0.002);
}

#[test]
fn replacements_outlast_edits() {
    let (mut builtin, mut custom) = (stage(), stage());
    let mut renderer = custom.customise(&Device::scalar());
    for stage in [&mut builtin, &mut custom] {
        stage.scene[stage.texture] = Texture::Constant(COLOR);
    }
    let expected = Renderer::new(&builtin.scene, &Device::scalar()).unwrap().render().unwrap();
    for update in [Renderer::update_materials, Renderer::update_lights] {
        update(&mut renderer, &custom.scene).unwrap();
        assert_same(&renderer.render().unwrap().image, &expected.image);
    }
}

#[test]
fn a_refused_replacement_changes_nothing() {
    let Stage { scene, paint, .. } = stage();
    let mut renderer = Renderer::new(&scene, &Device::scalar()).unwrap();
    let before = renderer.render().unwrap().image;
    let other_shapes = Scene { shapes: Vec::new(), ..scene.clone() };
    for (scene, material, eta, message) in [
        (&scene, MaterialId(99), 1.5, "material 99"),
        (&scene, paint, f32::NAN, "index of refraction"),
        (&other_shapes, paint, 1.5, "shapes"),
    ] {
        let error = renderer.replace_material(scene, material, Glass { eta }).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    renderer.update_materials(&scene).unwrap();
    assert_eq!(renderer.render().unwrap().image, before);
}

#[test]
fn a_model_is_reciprocal_only_where_its_wrappers_leave_it_so() {
    let mut stage = stage();
    let mut renderer = stage.customise(&Device::scalar());
    let claims = |renderer: &Renderer| {
        let world = renderer.world();
        // These are the paint, and then its four wrappers.
        [0, 1, 2, 3, 4]
            .map(|id| world.materials.bsdf(&world.textures, id, &SURFACE, Vec3::Z, 0.1).is_reciprocal())
    };
    assert_eq!(claims(&renderer), [true, true, true, false, false]);
    renderer.replace_material(&stage.scene, stage.paint, Glass { eta: 1.5 }).unwrap();
    assert_eq!(claims(&renderer), [true, false, true, false, false]);
}
