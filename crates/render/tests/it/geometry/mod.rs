//! Tests of traversal and of surfaces, in every layout, on the CPU and on a GPU.

mod brute_force;
mod coincident;
mod instances;
mod kernel;
mod packets;
mod shapes;
mod watertight;

use glam::{Affine3A, Quat, Vec3};
use raywarp_kernel::Buffer;
use raywarp_render::accel::{self, Layout, Options};
use raywarp_render::kernels::Surface;
use raywarp_render::kernels::geometry::{Geometry, Hit, Ray};
use raywarp_render::kernels::warp;
use raywarp_runtime::Device;
use raywarp_scene::{GroupId, Instance, MaterialId, Mesh, Scene, Shape};

use raywarp_testing::chi_square::Random;

/// A device, and the layout to trace on it.
struct Target(Device, Layout);

/// Makes a test for each target from a function that takes one.
macro_rules! on_every_target {
    ($($check:ident),*) => {$(
        mod $check {
            use raywarp_render::accel::Layout;
            use raywarp_runtime::Device;

            use crate::geometry::Target;

            #[test]
            fn single_rays() {
                super::$check(&Target(Device::cpu(), Layout::Native));
            }

            #[test]
            fn lanes() {
                for device in raywarp_testing::every_lanes() {
                    super::$check(&Target(device.clone(), Layout::of(&device)));
                }
            }

            #[test]
            fn compressed() {
                super::$check(&Target(Device::cpu(), Layout::Gpu));
            }

            #[test]
            fn gpu() {
                if let Some(device) = raywarp_testing::gpu() {
                    super::$check(&Target(device, Layout::Gpu));
                }
            }
        }
    )*};
}
use on_every_target;

/// Makes one test that runs these functions with ray queries. They share a device, since lavapipe takes a second to
/// ready each for building acceleration structures.
macro_rules! with_ray_queries {
    ($($check:ident),*) => {
        #[test]
        fn with_ray_queries() {
            if let Some(device) = raywarp_testing::ray_queries() {
                let target = Target(device, raywarp_render::accel::Layout::Queries);
                $($check(&target);)*
            }
        }
    };
}
use with_ray_queries;

impl Target {
    /// Builds a geometry in which every repeated shape is instanced.
    fn build(&self, scene: &Scene) -> Geometry {
        accel::build_with(scene, self.1, Options { copies: Some(0) }).unwrap()
    }

    /// Each ray's closest hit, after checking that an any-hit traversal agrees on whether there is one.
    fn trace(&self, geometry: &Geometry, rays: &[Ray]) -> Vec<Option<(Hit, Surface)>> {
        let [closest, any] = [false, true].map(|any_hit| {
            let (input, mut found) = (Buffer::from(rays.to_vec()), Buffer::zeroed(rays.len()));
            self.0
                .launch(rays.len() as u32, kernel::probe::call(geometry, any_hit, &input, &mut found))
                .unwrap();
            found.into_vec().unwrap()
        });
        for ((ray, closest), any) in rays.iter().zip(&closest).zip(any) {
            assert_eq!(closest.is_some(), any.is_some(), "{ray:?}");
            let Some((hit, surface)) = closest else { continue };
            assert!(0.0 < hit.t && hit.t < ray.t_max, "{ray:?} {hit:?}");
            assert!(
                surface.geometric_normal.is_normalized() && surface.shading_normal.is_normalized(),
                "{surface:?}"
            );
            let vectors = [surface.position, surface.dp_du, surface.dp_dv, surface.uv.extend(surface.margin)];
            assert!(vectors.iter().all(|vector| vector.is_finite()), "{surface:?}");
        }
        closest
    }
}

/// Random values for placing shapes and rays.
trait RandomGeometry {
    /// A point of `[-1, 1]³`.
    fn point(&mut self) -> Vec3;
    fn direction(&mut self) -> Vec3;
    fn rotation(&mut self) -> Quat;
}

impl RandomGeometry for Random {
    fn point(&mut self) -> Vec3 {
        2.0 * self.pair().extend(self.number()) - 1.0
    }

    fn direction(&mut self) -> Vec3 {
        warp::sphere(self.pair()).normalize()
    }

    fn rotation(&mut self) -> Quat {
        Quat::from_axis_angle(self.direction(), 6.0 * self.number())
    }
}

/// The ray from `origin` through `target`, at any scale.
fn aim(origin: Vec3, target: Vec3) -> Ray {
    Ray::new(origin, (target.as_dvec3() - origin.as_dvec3()).normalize_or(glam::DVec3::X).as_vec3())
}

fn add_shape(scene: &mut Scene, geometry: raywarp_scene::Geometry, to_world: Affine3A) {
    scene.shapes.push(Shape::new(geometry, to_world, MaterialId(0)));
}

fn scene_of(mesh: Mesh, to_world: Affine3A) -> Scene {
    let mut scene = Scene::default();
    let mesh = scene.add_mesh(mesh);
    add_shape(&mut scene, raywarp_scene::Geometry::Mesh(mesh), to_world);
    scene
}

/// A scene of one mesh, whose triangles share no vertex indices.
fn soup(triangles: &[[Vec3; 3]]) -> Scene {
    let corners = (0..triangles.len() as u32).map(|face| [3 * face, 3 * face + 1, 3 * face + 2]);
    let mesh = Mesh { positions: triangles.concat(), triangles: corners.collect(), ..Mesh::default() };
    scene_of(mesh, Affine3A::IDENTITY)
}

/// The scene's shapes as an instance. A second instance in the same place, and some shapes with no triangles, keep the
/// builder from copying it.
fn instanced(mut scene: Scene, to_world: Affine3A) -> Scene {
    let (nothing, group) = (raywarp_scene::Geometry::Mesh(scene.add_mesh(Mesh::default())), GroupId(0));
    (0..2).for_each(|_| add_shape(&mut scene, nothing, Affine3A::IDENTITY));
    scene.shapes.iter_mut().for_each(|shape| shape.group = Some(group));
    scene.instances = vec![Instance { group, to_world }; 2];
    scene
}
