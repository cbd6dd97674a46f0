//! Shapes.

use glam::{DAffine3, DVec3, Vec3};

use super::Builder;
use super::object::{Class, Object};
use crate::assets::MeshRequest;
use crate::error::Result;
use crate::mesh::Format;
use crate::{Geometry, GroupId, Instance, Material, MaterialId, Mesh, MeshId, Shape};

/// The geometry of a shape until its file is loaded.
const PENDING: Geometry = Geometry::Mesh(MeshId(u32::MAX));

impl<'a> Builder<'a> {
    /// A `<shape>` of the scene itself.
    pub(super) fn shape_or_group(&mut self, object: &'a Object) -> Result<()> {
        match object.plugin.as_str() {
            "shapegroup" => self.group(object).map(drop),
            "instance" => self.instance(object),
            _ => self.shape(object, None),
        }
    }

    fn group(&mut self, object: &'a Object) -> Result<GroupId> {
        if let Some(&known) = self.groups.get(&std::ptr::from_ref(object)) {
            return Ok(known);
        }
        let group = GroupId(self.groups.len() as u32);
        self.groups.insert(object, group);
        for shape in self.children(object, Class::Shape) {
            if matches!(shape.plugin.as_str(), "shapegroup" | "instance") {
                return Err(shape.at.invalid(format!("{object} cannot hold {shape}")));
            }
            self.read(shape, |builder, shape| builder.shape(shape, Some(group)))?;
        }
        Ok(group)
    }

    fn instance(&mut self, object: &'a Object) -> Result<()> {
        let group = self.child(object, Class::Shape)?.filter(|child| child.plugin == "shapegroup");
        let group = group.ok_or_else(|| object.at.invalid(format!("{object} needs a shapegroup")))?;
        let instance =
            Instance { group: self.read(group, Self::group)?, to_world: object.to_world()?.as_affine3a() };
        instance.check().map_err(|problem| object.at.invalid(problem))?;
        self.scene.instances.push(instance);
        Ok(())
    }

    fn shape(&mut self, shape: &'a Object, group: Option<GroupId>) -> Result<()> {
        let mut to_world = shape.to_world()?;
        let mut flip_normals = shape.get_or("flip_normals", false)?;
        let geometry = match shape.plugin.as_str() {
            "obj" => self.mesh_file(shape, Format::Obj)?,
            "ply" => self.mesh_file(shape, Format::Ply)?,
            "serialized" => self.mesh_file(shape, Format::Serialized)?,
            "rectangle" => self.primitive(shape, Mesh::rectangle),
            "cube" => self.primitive(shape, Mesh::cube),
            "disk" => Geometry::Disk,
            "sphere" => {
                let centre = DAffine3::from_translation(shape.get_or("center", DVec3::ZERO)?);
                to_world *= centre * DAffine3::from_scale(DVec3::splat(shape.get_or("radius", 1.0)?));
                // A mirror or a negative radius turns Mitsuba's sphere inside out.
                flip_normals ^= to_world.matrix3.determinant() < 0.0;
                Geometry::Sphere
            }
            "cylinder" => {
                let (start, end) = (shape.get_or("p0", DVec3::ZERO)?, shape.get_or("p1", DVec3::Z)?);
                let axis = (end - start).try_normalize();
                let (x, y) = axis
                    .ok_or_else(|| shape.at.invalid("the cylinder has no length"))?
                    .any_orthonormal_pair();
                let radius: f64 = shape.get_or("radius", 1.0)?;
                to_world *= DAffine3::from_cols(radius * x, radius * y, end - start, start);
                Geometry::Cylinder
            }
            _ => {
                self.substitute(shape, "it is left out");
                return Ok(());
            }
        };
        shape.ignore(&["silhouette_sampling_weight"]);

        let emitter = self.child(shape, Class::Emitter)?;
        let emission = emitter.map(|emitter| self.read(emitter, Self::emission)).transpose()?;
        let material = match self.child(shape, Class::Bsdf)? {
            Some(bsdf) => self.material(bsdf)?,
            None => self.default_material(emission.is_some()),
        };
        self.shape_objects.push(shape);
        let boundary = self.boundary(shape)?;
        self.scene.shapes.push(Shape {
            boundary,
            group,
            emission,
            flip_normals,
            ..Shape::new(geometry, to_world.as_affine3a(), material)
        });
        Ok(())
    }

    fn mesh_file(&mut self, shape: &'a Object, format: Format) -> Result<Geometry> {
        let (path, named_at) = self.file(shape)?;
        let (part, flip_v) = match format {
            Format::Obj => (0, shape.get_or("flip_tex_coords", true)?),
            Format::Ply => (0, shape.get_or("flip_tex_coords", false)?),
            Format::Serialized => (shape.get_or("shape_index", 0)?, false),
        };
        self.assets.mesh(MeshRequest {
            shape: self.scene.shapes.len(),
            path,
            format,
            part,
            flip_v,
            flat: shape.get_or("face_normals", false)?,
            smooth: true,
            // Mitsuba takes the winding from the transformed vertices.
            mirror_inverts: true,
            named_at: named_at.clone(),
        });
        Ok(PENDING)
    }

    fn primitive(&mut self, shape: &'a Object, mesh: fn() -> Mesh) -> Geometry {
        // These are flat either way.
        shape.ignore(&["face_normals"]);
        Geometry::Mesh(*self.primitives.entry(&shape.plugin).or_insert_with(|| self.scene.add_mesh(mesh())))
    }

    /// Black on an emitter, and otherwise grey.
    fn default_material(&mut self, emits: bool) -> MaterialId {
        let reflectance = self.constant(Vec3::splat(if emits { 0.0 } else { 0.5 }));
        *self
            .default_materials
            .entry(emits)
            .or_insert_with(|| self.scene.add_material(Material::Diffuse { reflectance }))
    }
}
