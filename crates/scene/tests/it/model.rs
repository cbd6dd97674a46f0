//! Scenes built in code.

use raywarp_scene::glam::{Affine3A, UVec2, Vec2, Vec3};
use raywarp_scene::*;

#[test]
fn validation_names_the_part_at_fault() {
    type Damage = fn(&mut Scene);
    let cases: [(Damage, &str); _] = [
        (|scene| scene.shapes[1].material = MaterialId(99), "shape 1: there is no material 99"),
        (|scene| scene.shapes[0].geometry = Geometry::Mesh(MeshId(1)), "shape 0: there is no mesh 1"),
        (
            |scene| scene.meshes[0].triangles[0][0] = 4,
            "mesh 0: triangle 0 uses vertex 4, but there are 4 vertices",
        ),
        (|scene| scene.meshes[0].normals = Some(vec![Vec3::Z]), "mesh 0: it has 1 normals for 4 vertices"),
        (
            |scene| scene.textures[2] = Texture::Constant(Vec3::NAN),
            "texture 2: it holds a number that is not finite",
        ),
        (
            |scene| scene.textures[2] = Texture::Product(TextureId(0), TextureId(2)),
            "texture 2: it contains itself, or is made of more than 64 textures",
        ),
        (
            |scene| {
                let texture = scene.add_texture(Texture::VertexColor(Channel::Rgb));
                let (to_world, intensity) = (Default::default(), Default::default());
                scene.lights.push(raywarp_scene::Light::Goniometric { to_world, intensity, texture });
            },
            "light 0: a light's texture can depend only on the first texture coordinates",
        ),
        (|scene| scene.film.resolution.x = 0, "film: the resolution 0x768 is not between 1 and 65536 a side"),
        (|scene| scene.settings.spp = 0, "settings: there must be at least 1 sample a pixel"),
        (
            |scene| scene.materials[3] = Material::Mask { opacity: TextureId(0), material: MaterialId(3) },
            "material 3: it contains itself, or is made of more than 256 materials",
        ),
        (
            |scene| {
                scene.lights.push(Light::EnvironmentMap {
                    image: ImageId(0),
                    scale: 1.0,
                    to_world: Default::default(),
                })
            },
            "light 0: there is no image 0",
        ),
    ];
    assert_eq!(smallpt().validate(), Ok(()));
    for (damage, expected) in cases {
        let mut scene = smallpt();
        damage(&mut scene);
        assert_eq!(scene.validate().unwrap_err().to_string(), expected);
    }
}

#[test]
fn every_ray_of_the_smallpt_camera_starts_in_front_of_every_wall() {
    let Scene { camera, film, shapes, .. } = smallpt();
    let walls = shapes.iter().filter(|shape| matches!(shape.geometry, Geometry::Mesh(_)));
    assert_eq!(walls.clone().count(), 6);
    for wall in walls {
        for corner in [Vec2::ONE, Vec2::NEG_ONE, Vec2::new(1.0, -1.0), Vec2::new(-1.0, 1.0)] {
            let start = (corner * camera.half_extents(film.resolution)).extend(1.0) * camera.near_clip;
            assert!((wall.to_world.inverse() * camera.to_world).transform_point3(start).z > 0.0);
        }
    }
}

#[test]
fn the_cube_faces_outwards() {
    let cube = Mesh::cube();
    for triangle in &cube.triangles {
        let [a, b, c] = triangle.map(|vertex| cube.positions[vertex as usize]);
        assert_eq!((b - a).cross(c - a).dot(a), 4.0);
    }
}

#[test]
fn a_new_resolution_keeps_the_field_of_view_and_the_crop() {
    let Scene { camera, mut film, .. } = smallpt();
    film.crop = Some(Crop { offset: UVec2::new(512, 0), size: UVec2::new(512, 1) });
    film.resize(UVec2::new(100, 50));
    assert_eq!(film.window(), Crop { offset: UVec2::new(50, 0), size: UVec2::new(50, 1) });
    assert!(camera.half_extents(film.resolution).abs_diff_eq(Vec2::new(0.5135, 0.25675), 1e-6));
}

#[test]
fn emitters_of_a_group_become_a_shape_for_each_instance() {
    let mut scene = smallpt();
    let (count, group) = (scene.shapes.len(), GroupId(7));
    scene.shapes[0].group = Some(group);
    scene.shapes[count - 1].group = Some(group);
    scene.shapes.push(Shape { group: Some(GroupId(8)), ..scene.shapes[count - 1] });
    let places = [Vec3::X, Vec3::Y, Vec3::Z].map(Affine3A::from_translation);
    scene.instances.extend(places.map(|to_world| Instance { group, to_world }));
    let lights = |scene: &Scene| {
        Vec::from_iter(scene.placed_shapes().map(|(_, shape)| shape).filter(|shape| shape.emission.is_some()))
    };
    let expected = lights(&scene);
    assert_eq!(scene.validate().unwrap_err().problem, "a shape of a group cannot emit");

    scene.place_grouped_emitters().unwrap();
    assert_eq!(scene.validate(), Ok(()));
    assert_eq!((expected.len(), lights(&scene)), (3, expected));
    assert_eq!((scene.shapes.len(), scene.placed_shapes().count()), (count + 3, count + 4));
}
