//! Checks the invariants that the model's documentation states.

use std::f32::consts::PI;

use glam::{Affine3A, UVec2, Vec3};
use rayon::prelude::*;

use super::{
    Attribute, Camera, Film, Filter, Geometry, Grid, Image, Instance, Light, Medium, Mesh, Projection,
    Roundness, Scene, Settings, Shape, Texture, Volume,
};

/// The first broken invariant that [`Scene::validate`] found.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{part}: {problem}")]
pub struct InvalidScene {
    /// What is at fault, such as `shape 3`.
    pub part: String,
    /// What is wrong with it.
    pub problem: String,
}

/// The result of checking one part of a scene. The error says what is wrong, and readers add the file and line.
pub(crate) type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($problem:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($problem)+));
        }
    };
}
pub(super) use require;

pub(super) mod appearance;

impl Scene {
    /// The most textures that one texture may be computed from, itself and repeats included.
    pub const MAX_TEXTURE_PARTS: u32 = 64;

    /// The most materials that one material may be made of, itself and repeats included.
    pub const MAX_MATERIAL_PARTS: u32 = 256;

    /// Checks that ids are in range, that numbers are finite and make sense, and that no material
    /// or texture contains itself.
    pub fn validate(&self) -> Result<(), InvalidScene> {
        each("mesh", &self.meshes, Mesh::check)?;
        self.validate_without_meshes()
    }

    /// Checks the camera, the film and the settings alone.
    pub fn validate_view(&self) -> Result<(), InvalidScene> {
        let singles = [
            ("camera", self.camera.check()),
            ("camera", self.camera_medium.map_or(Ok(()), |id| in_range("medium", id.0, &self.media))),
            ("film", self.film.check()),
            ("settings", self.settings.check()),
        ];
        for (part, check) in singles {
            check.map_err(|problem| InvalidScene { part: part.into(), problem })?;
        }
        Ok(())
    }

    /// Checks all but the contents of the meshes.
    pub fn validate_without_meshes(&self) -> Result<(), InvalidScene> {
        self.validate_view()?;
        each("image", &self.images, Image::check)?;
        each("grid", &self.grids, Grid::check)?;
        each("medium", &self.media, |medium| medium.check(self))?;
        each("texture", &self.textures, |texture| texture.check(self))?;
        each("material", &self.materials, |material| material.check(self))?;
        each("shape", &self.shapes, |shape| shape.check(self))?;
        each("shape", &self.shapes, |shape| {
            require!(shape.group.is_none() || shape.emission.is_none(), "a shape of a group cannot emit");
            Ok(())
        })?;
        each("instance", &self.instances, Instance::check)?;
        each("light", &self.lights, |light| {
            // Readers check a light before its image is loaded, so that is not part of its own check.
            if let Light::EnvironmentMap { image, .. } | Light::EqualAreaMap { image, .. } = light {
                in_range("image", image.0, &self.images)?;
            }
            light.check(self)
        })
    }
}

fn each<T: Sync>(kind: &str, items: &[T], check: impl Fn(&T) -> Check + Sync) -> Result<(), InvalidScene> {
    let first =
        items.par_iter().enumerate().find_map_first(|(index, item)| Some((index, check(item).err()?)));
    first.map_or(Ok(()), |(index, problem)| Err(InvalidScene { part: format!("{kind} {index}"), problem }))
}

fn in_range<T>(kind: &str, id: u32, list: &[T]) -> Check {
    require!((id as usize) < list.len(), "there is no {kind} {id}");
    Ok(())
}

pub(super) fn positive(name: &str, value: f32) -> Check {
    require!(value > 0.0 && value.is_finite(), "the {name} must be positive, but is {value}");
    Ok(())
}

pub(super) fn emitted(color: Vec3) -> Check {
    require!(
        color.is_finite() && color.min_element() >= 0.0,
        "it emits {color}, which is negative or not finite"
    );
    Ok(())
}

pub(super) fn invertible(to_world: Affine3A) -> Check {
    require!(to_world.is_finite() && to_world.inverse().is_finite(), "its transform cannot be inverted");
    Ok(())
}

/// Whether the transform keeps right angles, and the lengths of its axes. Files round their matrices to a few digits,
/// so the test has a tolerance.
fn axes(to_world: Affine3A) -> (bool, Vec3) {
    let [x, y, z] = [Vec3::X, Vec3::Y, Vec3::Z].map(|axis| to_world.transform_vector3(axis));
    let square =
        [(x, y), (y, z), (z, x)].iter().all(|(a, b)| a.normalize().dot(b.normalize()).abs() < TOLERANCE);
    (square, Vec3::new(x.length(), y.length(), z.length()))
}

const TOLERANCE: f32 = 5e-3;

pub(super) fn alike(a: f32, b: f32) -> bool {
    (a / b - 1.0).abs() < TOLERANCE
}

impl Camera {
    pub(crate) fn check(&self) -> Check {
        invertible(self.to_world)?;
        let (near, far) = (self.near_clip, self.far_clip);
        require!(
            0.0 <= near && near < far,
            "the clipping planes must have 0 <= near < far, but are {near} and {far}"
        );
        require!(self.principal_point_offset.is_finite(), "the principal point offset is not finite");
        match self.projection {
            Projection::Perspective { fov, aperture_radius, focus_distance, .. } => {
                require!(0.0 < fov && fov < PI, "the field of view must be between 0 and 180 degrees");
                let (square, lengths) = axes(self.to_world);
                let rigid = square && lengths.to_array().iter().all(|&length| alike(length, 1.0));
                require!(rigid, "the transform of a perspective camera must not scale or shear");
                if aperture_radius != 0.0 {
                    positive("aperture radius", aperture_radius)?;
                    positive("focus distance", focus_distance)?;
                }
                Ok(())
            }
            Projection::Orthographic { half_extent, .. } => positive("size of the window", half_extent),
        }
    }
}

impl Film {
    /// The most pixels along either side of the film.
    pub const MAX_SIDE: u32 = 1 << 16;

    pub(crate) fn check(&self) -> Check {
        let (UVec2 { x, y }, limit) = (self.resolution, Self::MAX_SIDE);
        require!(
            x.min(y) >= 1 && x.max(y) <= limit,
            "the resolution {x}x{y} is not between 1 and {limit} a side"
        );
        let window = self.window();
        let inside = window.offset.saturating_add(window.size).cmple(self.resolution).all();
        require!(
            inside && window.size.min_element() >= 1,
            "the crop window is empty or reaches outside the film"
        );
        match self.filter {
            Filter::Box => Ok(()),
            Filter::Tent { radius } => positive("filter's radius", radius),
            Filter::Gaussian { stddev, radius } => {
                positive("filter's standard deviation", stddev).and(positive("filter's radius", radius))
            }
        }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Check {
        require!(self.spp >= 1, "there must be at least 1 sample a pixel");
        require!(self.rr_depth >= 1, "the Russian roulette depth must be at least 1");
        Ok(())
    }
}

impl Mesh {
    pub(crate) fn check(&self) -> Check {
        let count = self.positions.len();
        attribute("position", &self.positions, count, |position| position.is_finite())?;
        if let Some(normals) = &self.normals {
            attribute("normal", normals, count, |normal| normal.is_finite())?;
        }
        let (sets, limit) = (self.extra_uvs.len(), Self::MAX_EXTRA_UVS);
        require!(sets <= limit, "it has {sets} extra sets of texture coordinates, and the limit is {limit}");
        for uvs in self.uvs.iter().chain(&self.extra_uvs) {
            attribute("texture coordinate", uvs, count, |uv| uv.is_finite())?;
        }
        for (name, values) in [("colour", &self.colors), ("tangent", &self.tangents)] {
            values.iter().try_for_each(|values| attribute(name, values, count, |value| value.is_finite()))?;
        }
        for (number, Attribute { is_by_face, values }) in &self.attributes {
            let expected = if *is_by_face { self.triangles.len() } else { count };
            require!(
                values.len() == expected,
                "attribute {number} has {} values, not {expected}",
                values.len()
            );
            require!(values.iter().all(|value| value.is_finite()), "a value of an attribute is not finite");
        }
        let indices = self.triangles.as_flattened();
        match indices.iter().position(|&vertex| vertex as usize >= count) {
            Some(at) => Err(format!(
                "triangle {} uses vertex {}, but there are {count} vertices",
                at / 3,
                indices[at]
            )),
            None => Ok(()),
        }
    }
}

fn attribute<T>(name: &str, values: &[T], count: usize, is_finite: impl Fn(&T) -> bool) -> Check {
    require!(values.len() == count, "it has {} {name}s for {count} vertices", values.len());
    match values.iter().position(|value| !is_finite(value)) {
        Some(vertex) => Err(format!("the {name} of vertex {vertex} is not finite")),
        None => Ok(()),
    }
}

impl Grid {
    pub(crate) fn check(&self) -> Check {
        let Self { size, channels, .. } = *self;
        require!(size.min_element() >= 1, "it has no voxels");
        require!(matches!(channels, 1 | 3 | 4), "it has {channels} channels, not 1, 3 or 4");
        let expected: u128 = size.extend(channels).to_array().map(u128::from).iter().product();
        require!(
            self.values.len() as u128 == expected,
            "it has {} values, not {expected}",
            self.values.len()
        );
        match self.values.iter().position(|value| !(0.0..=f32::MAX).contains(value)) {
            Some(at) => Err(format!("voxel {} is negative or not finite", at / channels as usize)),
            None => Ok(()),
        }
    }
}

impl Volume {
    pub(crate) fn check(&self, scene: &Scene) -> Check {
        in_range("grid", self.grid.0, &scene.grids).and(invertible(self.to_world))
    }
}

impl Medium {
    pub(crate) fn check(&self, scene: &Scene) -> Check {
        for (name, field) in ["extinction", "albedo", "emission"].into_iter().zip(self.fields()) {
            let color = field.color;
            require!(
                color.is_finite() && color.min_element() >= 0.0,
                "its {name} {color} is negative or not finite"
            );
            field.volume.map_or(Ok(()), |volume| volume.check(scene))?;
        }
        let varies = self.albedo.volume.or(self.emission.volume).is_some();
        require!(
            !varies || self.extinction.volume.is_some(),
            "its albedo or emission has a volume, but not its extinction"
        );
        require!(self.albedo.color.max_element() <= 1.0, "its albedo {} is above 1", self.albedo.color);
        require!(self.anisotropy.abs() < 1.0, "its anisotropy must be between -1 and 1");
        Ok(())
    }
}

impl Shape {
    pub(crate) fn check(&self, scene: &Scene) -> Check {
        in_range("material", self.material.0, &scene.materials)?;
        if let Some(emission) = self.emission {
            in_range("texture", emission.0, &scene.textures)?;
            if let Texture::Constant(radiance) = scene[emission] {
                emitted(radiance)?;
            }
        }
        let named = self.boundary.iter().flat_map(|sides| [sides.inside, sides.outside]);
        for medium in named.chain(self.solid.map(|solid| solid.medium)).flatten() {
            in_range("medium", medium.0, &scene.media)?;
        }
        invertible(self.to_world)?;
        let (square, lengths) = axes(self.to_world);
        let round = square && alike(lengths.x, lengths.y);
        if let Geometry::Mesh(mesh) = self.geometry {
            in_range("mesh", mesh.0, &scene.meshes)?;
        }
        match self.geometry.analytic().map(|analytic| (analytic.name, analytic.roundness)) {
            Some((name, Roundness::AllAxes)) => {
                require!(
                    round && alike(lengths.x, lengths.z),
                    "the transform of a {name} must scale all axes alike"
                );
            }
            Some((name, Roundness::AboutZ)) => {
                require!(round, "the transform of a {name} must keep it round and upright");
            }
            Some((_, Roundness::Any)) | None => {}
        }
        Ok(())
    }
}

impl Instance {
    pub(crate) fn check(&self) -> Check {
        invertible(self.to_world)
    }
}
