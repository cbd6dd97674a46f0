//! A renderer that follows changes gives the images of a new one.

use raywarp_render::{Error, Renderer};
use raywarp_runtime::Device;
use raywarp_scene::glam::{Vec3, vec3};
use raywarp_scene::{Camera, Filter, Light, Material, MaterialId, Scene, Texture};

fn small_box() -> Scene {
    let mut scene = raywarp_scene::smallpt();
    scene.film.resize([16, 12].into());
    scene.settings.spp = 2;
    scene
}

fn pixels(renderer: &Renderer) -> Vec<f32> {
    renderer.render().unwrap().image.to_rgb()
}

#[test]
fn each_update_gives_the_image_of_a_new_renderer() {
    type Update = fn(&mut Renderer, &Scene) -> Result<(), Error>;
    type Edit = (fn(&mut Scene), Update);
    let edits: [Edit; 4] = [
        (
            |scene| {
                scene.camera.to_world = Camera::look_at(vec3(80.0, 60.0, 290.0), Vec3::splat(50.0), Vec3::Y)
            },
            Renderer::update_view,
        ),
        (
            |scene| {
                scene.film.resize([10, 14].into());
                scene.film.filter = Filter::Box;
                (scene.settings.spp, scene.settings.seed) = (3, 7);
            },
            Renderer::update_view,
        ),
        (
            |scene| {
                let reflectance = scene.add_texture(Texture::Constant(Vec3::Y));
                scene.materials[0] = Material::Diffuse { reflectance };
                scene.shapes[1].material = MaterialId(0);
                scene.materials[2] = Material::Mask { opacity: reflectance, material: MaterialId(0) };
            },
            Renderer::update_materials,
        ),
        (
            |scene| {
                scene.lights.push(Light::Point { position: Vec3::splat(50.0), intensity: Vec3::splat(1e3) })
            },
            Renderer::update_lights,
        ),
    ];
    let (mut scene, device) = (small_box(), Device::scalar());
    let mut renderer = Renderer::new(&scene, &device).unwrap();
    for (edit, update) in edits {
        let before = pixels(&renderer);
        edit(&mut scene);
        update(&mut renderer, &scene).unwrap();
        assert_ne!(pixels(&renderer), before);
        assert_eq!(pixels(&renderer), pixels(&Renderer::new(&scene, &device).unwrap()));
    }
}

#[test]
fn a_refused_update_changes_nothing() {
    let mut renderer = Renderer::new(&small_box(), &Device::scalar()).unwrap();
    let before = pixels(&renderer);
    let broken = |edit: fn(&mut Scene)| {
        let mut scene = small_box();
        edit(&mut scene);
        scene
    };
    assert!(renderer.update_view(&broken(|scene| scene.film.resolution.x = 0)).is_err());
    assert!(renderer.update_materials(&broken(|scene| scene.textures.clear())).is_err());
    let error = renderer.update_lights(&broken(|scene| scene.shapes.truncate(2))).unwrap_err();
    assert_eq!(error.to_string(), "shapes: there are 2, but the renderer was made for 9");
    assert_eq!(pixels(&renderer), before);
}
