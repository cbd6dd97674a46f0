//! Shapes.

use glam::{DAffine3, DMat3, DVec3, Mat3A, Vec3};
use raywarp_files::Result;

use super::object::{Class, Object};
use super::{Builder, value};
use crate::assets::MeshRequest;
use crate::mesh::Format;
use crate::{Geometry, GroupId, Instance, Material, MaterialId, Mesh, MeshId, Shape};

/// The geometry of a shape until its file is loaded.
const PENDING: Geometry = Geometry::Mesh(MeshId(u32::MAX));

/// The material of a shape that has no bsdf.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DefaultBsdf {
    Grey,
    /// Black, for an area light.
    Emitter,
    /// The null material, which Mitsuba 0.x gives to the boundary of a medium.
    Boundary,
}

impl<'a> Builder<'a> {
    /// Adds a `<shape>` of any type, to the scene itself or to a group.
    pub(super) fn any_shape(&mut self, object: &'a Object, group: Option<GroupId>) -> Result<()> {
        object.ignore(&["silhouette_sampling_weight"]);
        match object.plugin.as_str() {
            "shapegroup" | "instance" if group.is_some() => {
                Err(object.at.invalid(format!("a shapegroup cannot hold {object}")))
            }
            "shapegroup" => self.group(object).map(drop),
            "instance" => self.instance(object),
            // Merges that each name another twice would double the scene at every level.
            "merge" if !self.merges.insert(object) => {
                Err(object.at.unsupported("a merge that is used twice"))
            }
            // Mitsuba joins these into one mesh, for speed.
            "merge" => self.members(object, group),
            _ => self.shape(object, group),
        }
    }

    fn members(&mut self, parent: &'a Object, group: Option<GroupId>) -> Result<()> {
        for shape in self.children(parent, Class::Shape) {
            self.read(shape, |builder, shape| builder.any_shape(shape, group))?;
        }
        Ok(())
    }

    fn new_group(&mut self) -> GroupId {
        self.group_count += 1;
        GroupId(self.group_count - 1)
    }

    fn group(&mut self, object: &'a Object) -> Result<GroupId> {
        if let Some(&known) = self.groups.get(&std::ptr::from_ref(object)) {
            return Ok(known);
        }
        if object.property("to_world").is_some() {
            self.notice(
                object.location("to_world"),
                "as in Mitsuba, a shapegroup's own transform has no effect",
            );
        }
        let group = self.new_group();
        self.groups.insert(object, group);
        self.members(object, Some(group)).map(|()| group)
    }

    fn instance(&mut self, object: &'a Object) -> Result<()> {
        let group = self.child(object, Class::Shape)?.filter(|child| child.plugin == "shapegroup");
        let group = group.ok_or_else(|| object.at.invalid(format!("{object} needs a shapegroup")))?;
        let group = self.read(group, Self::group)?;
        match with_thickness(object.to_world()?) {
            Some(to_world) => self.place(object, Instance { group, to_world: to_world.as_affine3a() }),
            None => Ok(()),
        }
    }

    fn place(&mut self, object: &Object, instance: Instance) -> Result<()> {
        instance.check().map_err(|problem| object.at.invalid(problem))?;
        self.scene.instances.push(instance);
        Ok(())
    }

    fn shape(&mut self, object: &'a Object, group: Option<GroupId>) -> Result<()> {
        let plugin = object.plugin.as_str();
        let to_world = match plugin {
            "obj" | "ply" | "serialized" | "rectangle" | "cube" | "disk" => object.to_world()?,
            "sphere" => sphere_to_world(object)?,
            "cylinder" => cylinder_to_world(object)?,
            _ => {
                self.substitute(object, "it is left out");
                return Ok(());
            }
        };
        let Some(to_world) = with_thickness(to_world) else {
            self.notice(&object.at, &format!("{object} is scaled to nothing, and is left out"));
            object.properties.iter().for_each(|property| property.used.set(true));
            return Ok(());
        };

        self.textured_shape = Some(object).filter(|_| !self.children(object, Class::Texture).is_empty());
        let emitter = self.child(object, Class::Emitter)?;
        let emission = emitter.map(|emitter| self.read(emitter, Self::emission)).transpose()?;
        // In Mitsuba 0.x, a bsdf with a name is for the faces of one material.
        let bsdf = if object.legacy && plugin == "obj" {
            self.named_children(object, Class::Bsdf).iter().rfind(|it| it.0.name.is_empty()).map(|it| it.1)
        } else {
            self.child(object, Class::Bsdf)?
        };
        let material = match bsdf {
            Some(bsdf) => self.material(bsdf)?,
            None if emission.is_some() => self.default_material(DefaultBsdf::Emitter),
            None if object.legacy && (object.has("interior") || object.has("exterior")) => {
                self.default_material(DefaultBsdf::Boundary)
            }
            None => self.default_material(DefaultBsdf::Grey),
        };
        let geometry = match plugin {
            "obj" => self.mesh_file(object, Format::Obj)?,
            "ply" => self.mesh_file(object, Format::Ply)?,
            "serialized" => self.mesh_file(object, Format::Serialized)?,
            "rectangle" => self.primitive(object, Mesh::rectangle),
            "cube" => self.primitive(object, Mesh::cube),
            "disk" => Geometry::Disk,
            "sphere" => Geometry::Sphere,
            _ => Geometry::Cylinder,
        };
        self.textured_shape = None;
        for meter in self.children(object, Class::Sensor) {
            self.notice(&meter.at, &format!("{meter} is inside a shape, and takes no picture"));
        }

        let mut shape = Shape::new(geometry, to_world.as_affine3a(), material);
        // A mirror or a negative radius turns Mitsuba 3's sphere inside out.
        let is_inverted = plugin == "sphere" && !object.legacy && to_world.matrix3.determinant() < 0.0;
        shape.flip_normals = object.get_or("flip_normals", false)? != is_inverted;
        let is_stretched = matches!(plugin, "sphere" | "cylinder") && shape.check(&self.scene).is_err();
        (shape.boundary, shape.group, shape.emission) = (self.boundary(object)?, group, emission);
        if is_stretched {
            self.make_round(object, &mut shape)?;
        }
        self.shape_objects.push(object);
        self.scene.shapes.push(shape);
        Ok(())
    }

    /// Does what Mitsuba does with a sphere or a cylinder whose transform stretches or shears it.
    fn make_round(&mut self, object: &Object, shape: &mut Shape) -> Result<()> {
        if shape.geometry == Geometry::Sphere {
            self.notice(
                &object.at,
                "as in Mitsuba, a stretched sphere stays round, with the radius along its x axis",
            );
            let axes = &mut shape.to_world.matrix3;
            let (x, z) = (axes.x_axis.normalize(), axes.x_axis.cross(axes.y_axis).normalize());
            *axes = Mat3A::from_cols(x, z.cross(x), z * axes.determinant().signum()) * axes.x_axis.length();
        } else if shape.group.is_none() && shape.emission.is_none() {
            // An instance can stretch any shape.
            let group = self.new_group();
            shape.group = Some(group);
            self.place(object, Instance { group, to_world: std::mem::take(&mut shape.to_world) })?;
        }
        Ok(())
    }

    fn mesh_file(&mut self, shape: &'a Object, format: Format) -> Result<Geometry> {
        let (path, named_at) = self.file(shape)?;
        let (part, flip_v) = match format {
            Format::Obj => (0, shape.get_or("flip_tex_coords", true)?),
            Format::Ply => (0, shape.get_or("flip_tex_coords", false)?),
            Format::Serialized => (shape.get_or("shape_index", 0)?, false),
        };
        let request = MeshRequest {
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
        };
        if shape.legacy {
            self.legacy_mesh(shape, request)?;
        } else {
            self.assets.mesh(request);
        }
        Ok(PENDING)
    }

    fn primitive(&mut self, shape: &'a Object, mesh: fn() -> Mesh) -> Geometry {
        // Rectangles and cubes are flat shaded either way.
        shape.ignore(&["face_normals"]);
        Geometry::Mesh(*self.primitives.entry(&shape.plugin).or_insert_with(|| self.scene.add_mesh(mesh())))
    }

    fn default_material(&mut self, kind: DefaultBsdf) -> MaterialId {
        let reflectance = self.constant(Vec3::splat(if kind == DefaultBsdf::Grey { 0.5 } else { 0.0 }));
        let material =
            if kind == DefaultBsdf::Boundary { Material::Null } else { Material::Diffuse { reflectance } };
        *self.default_materials.entry(kind).or_insert_with(|| self.scene.add_material(material))
    }
}

fn sphere_to_world(sphere: &Object) -> Result<DAffine3> {
    let (to_world, mut centre) = (sphere.to_world()?, sphere.get_or("center", DVec3::ZERO)?);
    // In Mitsuba 0.x the transform's scale acts on the radius alone.
    if sphere.legacy && to_world.x_axis != DVec3::ZERO {
        centre /= to_world.x_axis.length();
    }
    let radius = DVec3::splat(sphere.get_or("radius", 1.0)?);
    Ok(to_world * (DAffine3::from_translation(centre) * DAffine3::from_scale(radius)))
}

fn cylinder_to_world(cylinder: &Object) -> Result<DAffine3> {
    let (start, end) = (cylinder.get_or("p0", DVec3::ZERO)?, cylinder.get_or("p1", DVec3::Z)?);
    let axis =
        (end - start).try_normalize().ok_or_else(|| cylinder.at.invalid("the cylinder has no length"))?;
    let (x, y) = value::frame(axis, cylinder.legacy);
    let radius: f64 = cylinder.get_or("radius", 1.0)?;
    Ok(cylinder.to_world()? * DAffine3::from_cols(radius * x, radius * y, end - start, start))
}

/// Gives a slight thickness to a transform that flattens space to a plane, so that it can be inverted. There is no
/// result for one that leaves only a line or a point.
fn with_thickness(mut to_world: DAffine3) -> Option<DAffine3> {
    const THICKNESS: f64 = 1e-5;
    let DMat3 { x_axis: x, y_axis: y, z_axis: z } = to_world.matrix3;
    // The cofactors of a flattening matrix take the direction that it loses to the plane's normal.
    let cofactors = DMat3::from_cols(y.cross(z), z.cross(x), x.cross(y));
    if cofactors == DMat3::ZERO {
        return None;
    }
    if to_world.matrix3.determinant() == 0.0 {
        let area = cofactors.to_cols_array().iter().map(|it| it * it).sum::<f64>().sqrt();
        to_world.matrix3 += cofactors * (THICKNESS / area.sqrt());
    }
    Some(to_world)
}
