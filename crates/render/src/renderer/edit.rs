//! Follows changes to a scene without rebuilding its geometry.

use raywarp_scene::{InvalidScene, Scene};

use super::Renderer;
use crate::kernels::camera::Camera;
use crate::kernels::filter::Filter;
use crate::kernels::material::Materials;
use crate::kernels::medium::Media;
use crate::kernels::texture::Textures;
use crate::kernels::world::PathSettings;
use crate::{Error, integrator, lights};

/// Each method takes the scene that the renderer was made from, after a change to it. Images are then those of
/// a new renderer for that scene, so [prepare](Self::prepare) a new film. After an error nothing has changed.
///
/// ```
/// # use raywarp_scene::{Camera, glam::{Vec3, vec3}};
/// let mut scene = raywarp_scene::smallpt();
/// let mut renderer = raywarp_render::Renderer::new(&scene, &raywarp_runtime::Device::cpu())?;
/// scene.camera.to_world = Camera::look_at(vec3(80.0, 60.0, 290.0), vec3(50.0, 40.0, 80.0), Vec3::Y);
/// scene.film.resize([16, 12].into());
/// renderer.update_view(&scene)?;
/// assert_eq!(renderer.render()?.image.width, 16);
/// # Ok::<(), raywarp_render::Error>(())
/// ```
impl Renderer {
    /// Takes the scene's camera, film and settings. Its cost does not depend on the size of the scene.
    pub fn update_view(&mut self, scene: &Scene) -> Result<(), Error> {
        scene.validate_view()?;
        self.world.camera = Camera::new(&scene.camera, scene.film.resolution);
        self.world.filter = Filter::new(&scene.film, &scene.settings);
        self.world.settings = PathSettings::new(&scene.settings);
        if self.built_in.is_some_and(|old| old != scene.settings.integrator) {
            self.built_in = Some(scene.settings.integrator);
            self.passes().integrator = integrator::built_in(scene.settings.integrator);
        }
        self.world.place_camera(scene);
        (self.window, self.spp) = (scene.film.window(), scene.settings.spp);
        Ok(())
    }

    /// Takes the scene's materials, textures and images, and the material of each shape. If what changed is
    /// also emitted, or belongs to a shape that emits, call [`Self::update_lights`] instead.
    pub fn update_materials(&mut self, scene: &Scene) -> Result<(), Error> {
        self.check_shapes(scene)?;
        self.world.textures = Textures::new(scene)?;
        self.world.materials = Materials::with_replacements(scene, &self.replacements);
        let scene = &*self.with_stand_ins(scene);
        self.world.media.update_sides(scene);
        self.world.material_of_shape = scene.shapes.iter().map(|shape| shape.material.0).collect();
        self.world.find_contacts(scene);
        self.world.place_camera(scene);
        Ok(())
    }

    /// Does what [`Self::update_materials`] does, and takes the scene's lights and media, and the emission and the
    /// boundary of each shape.
    pub fn update_lights(&mut self, scene: &Scene) -> Result<(), Error> {
        scene.validate()?;
        let media = Media::new(&self.with_stand_ins(scene))?;
        self.update_materials(scene)?;
        self.world.media = media;
        self.world.place_camera(scene);
        self.world.lights = lights::build(scene);
        Ok(())
    }

    fn check_shapes(&self, scene: &Scene) -> Result<(), InvalidScene> {
        let (built, given) = (self.world.material_of_shape.len(), scene.shapes.len());
        if built != given {
            let problem = format!("there are {given}, but the renderer was made for {built}");
            return Err(InvalidScene { part: "shapes".into(), problem });
        }
        scene.validate_without_meshes()
    }
}
