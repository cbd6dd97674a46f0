//! Shapes and instances.

use std::collections::{HashMap, HashSet};
use std::f32::consts::TAU;
use std::mem::take;
use std::path::PathBuf;
use std::rc::Rc;

use glam::{Affine3A, DAffine3, Vec2, Vec3};

use super::Builder;
use super::directives::Look;
use super::parameters::{Parameter, Statement, Type};
use super::surfaces::{self, Quadric, curve, patch, subdivision};
use super::texture::Role;
use crate::assets::MeshRequest;
use crate::error::{Location, Result};
use crate::mesh::Format;
use crate::{
    Boundary, Geometry, GroupId, ImageId, Instance, Material, MaterialId, Mesh, MeshId, Shape, TextureId,
};

/// A shape whose names have not been looked up yet.
pub struct Piece {
    form: Form,
    to_world: DAffine3,
    look: Rc<Look>,
    alpha: Option<Rc<Parameter>>,
    at: Location,
}

enum Form {
    Triangles(Mesh),
    /// A mesh, and the number of bilinear patches that it stands for.
    Patches(Mesh, usize),
    /// Curves that follow one another share a mesh.
    Curves(Mesh),
    File {
        path: PathBuf,
        named_at: Location,
        displacement: Option<Rc<Parameter>>,
    },
    Quadric(Quadric, Affine3A),
}

/// What pbrt makes the lights of a shape from, each with the whole `power` of its statement.
#[derive(Clone, Copy)]
pub enum Primitives {
    Triangles,
    Patches(usize),
    /// One quadric, of this area in its own space.
    Quadric(f32),
}

/// What remains to be done with a shape once the files are loaded.
pub struct Placed {
    at: Location,
    emitter: Option<Emitter>,
}

/// The light of a shape.
pub struct Emitter {
    pub light: Rc<Statement>,
    pub image: Option<ImageId>,
    /// The share of the surface that emits.
    pub opacity: Option<TextureId>,
    pub primitives: Primitives,
}

impl Builder {
    pub(super) fn declare_shape(&mut self, shape: &Statement, look: &Rc<Look>) -> Result<()> {
        self.read(shape, |this, shape| {
            let alpha = shape.find("alpha", Role::Float.types()).cloned();
            let Some(form) = this.form(shape)? else { return Ok(()) };
            let piece =
                Piece { form, to_world: shape.to_world, look: look.clone(), alpha, at: shape.at.clone() };
            if !this.declared.pieces.last_mut().is_some_and(|last| last.absorb(&piece)) {
                this.declared.pieces.push(piece);
            }
            Ok(())
        })
    }

    /// `None` for a shape that has no surface.
    fn form(&mut self, shape: &Statement) -> Result<Option<Form>> {
        let mut spend = |triangles: u64| self.sources.spend(triangles, &shape.at);
        Ok(Some(match shape.kind.as_str() {
            "trianglemesh" => {
                // Face indices are for Ptex.
                shape.ignore(&["faceIndices"]);
                let (mut mesh, triangles) = vertices_and_faces::<3>(shape)?;
                spend((mesh.positions.len() + triangles.len()) as u64)?;
                mesh.triangles = triangles;
                if shape.find("S", &[Type::Vector3]).is_some() {
                    self.scene
                        .notice(shape.location("S"), "tangents follow the texture coordinates, not \"S\"");
                }
                Form::Triangles(mesh)
            }
            "bilinearmesh" => {
                shape.ignore(&["faceIndices", "emissionfilename"]);
                let (mesh, patches) = vertices_and_faces::<4>(shape)?;
                spend(mesh.positions.len() as u64)?;
                Form::Patches(patch::tessellate(&mesh, &patches, spend)?, patches.len())
            }
            "loopsubdiv" => {
                shape.ignore(&["scheme"]);
                let (mesh, triangles) = vertices_and_faces::<3>(shape)?;
                let levels = shape.count("levels", 3)?;
                let size = (mesh.positions.len() + triangles.len()).max(1) as u64;
                spend(size.saturating_mul(4u64.saturating_pow(levels)))?;
                Form::Triangles(subdivision::limit_surface(mesh.positions, triangles, levels))
            }
            "curve" => {
                let mesh = curve::tessellate(shape, &mut self.sources)?;
                self.scene.notice(&shape.at, "curves are drawn as tubes and strips of triangles");
                Form::Curves(mesh)
            }
            "plymesh" => {
                shape.ignore(&["edgelength"]);
                let filename = shape.require("filename", Type::String)?;
                let displacement = shape.find("displacement", &[Type::Texture]).cloned();
                Form::File {
                    path: self.sources.named_by(filename)?,
                    named_at: filename.at.clone(),
                    displacement,
                }
            }
            "sphere" | "disk" | "cylinder" => {
                return Ok(quadric(shape)?.map(|(it, frame)| Form::Quadric(it, frame)));
            }
            _ => {
                self.substitute(shape, "it is left out");
                return Ok(None);
            }
        }))
    }

    /// Adds the instances and the shapes to the scene, and asks for their files.
    pub(super) fn shapes(&mut self) -> Result<Vec<Placed>> {
        for (object, to_world) in take(&mut self.declared.instances) {
            let group = self.declared.objects.get(&object.name, &object.at)?;
            self.add_instance(Instance { group, to_world: to_world.as_affine3a() }, &object.at)?;
        }
        let used: HashSet<GroupId> = self.scene.instances.iter().map(|instance| instance.group).collect();
        let mut shared = Tessellations::new();
        let pieces = take(&mut self.declared.pieces).into_iter();
        let pieces = pieces.filter(|piece| piece.look.group.is_none_or(|group| used.contains(&group)));
        pieces.map(|piece| self.place(piece, &mut shared)).collect()
    }

    fn add_instance(&mut self, instance: Instance, at: &Location) -> Result<()> {
        self.scene.instances.push(instance);
        instance.check().map_err(|problem| at.invalid(problem))
    }

    fn place(
        &mut self,
        Piece { form, to_world, look, alpha, at }: Piece,
        shared: &mut Tessellations,
    ) -> Result<Placed> {
        let material = self.current_material(&look.material)?;
        let light = look.light.clone().filter(|_| {
            let emits = look.group.is_none() && self.scene[material] != Material::Null;
            if !emits {
                self.scene.notice(&at, "an object or an \"interface\" material does not emit, as in pbrt");
            }
            emits
        });
        let (inside, outside) = (self.medium(look.inside.as_ref())?, self.medium(look.outside.as_ref())?);
        let mut shape = Shape {
            flip_normals: look.reversed,
            group: look.group,
            boundary: (inside != outside).then_some(Boundary { inside, outside }),
            ..Shape::new(Geometry::Mesh(MeshId(u32::MAX)), to_world.as_affine3a(), material)
        };
        let opacity = alpha.map(|alpha| self.texture_of(&alpha, Role::Float)).transpose()?;
        if let Form::File { displacement: Some(displacement), .. } = &form {
            self.scene
                .approximate(displacement.at.unsupported("moving a mesh's vertices"), "it gets a bump map");
            let height = self.texture_of(displacement, Role::Float)?;
            shape.material = self.bumped(shape.material, height, &at)?;
        }
        if let Some(opacity) = opacity {
            shape.material = self.masked(shape.material, opacity, &at)?;
        }

        let primitives = match form {
            Form::Patches(_, count) => Primitives::Patches(count),
            Form::Quadric(quadric, frame) => Primitives::Quadric(quadric.area(frame)),
            _ => Primitives::Triangles,
        };
        let emitter =
            light.map(|light| Ok(Emitter { image: self.light_image(&light)?, light, opacity, primitives }));
        let emitter = emitter.transpose()?;
        match form {
            Form::Triangles(mesh) | Form::Patches(mesh, _) | Form::Curves(mesh) => {
                mesh.check().map_err(|problem| at.invalid(problem))?;
                shape.geometry = Geometry::Mesh(self.scene.add_mesh(mesh));
            }
            Form::File { path, named_at, .. } => self.assets.mesh(MeshRequest {
                shape: self.scene.shapes.len(),
                path,
                format: Format::Ply,
                part: 0,
                flip_v: false,
                flat: false,
                smooth: false,
                mirror_inverts: false,
                named_at,
            }),
            Form::Quadric(quadric, frame) => {
                // In pbrt a mirror turns a quadric inside out, but for the light that it emits.
                shape.flip_normals ^= emitter.is_none() && to_world.matrix3.determinant() < 0.0;
                shape.to_world *= frame;
                self.place_quadric(&mut shape, quadric, emitter.as_ref(), shared, &at)?;
            }
        }
        self.scene.shapes.push(shape);
        Ok(Placed { at, emitter })
    }

    /// Gives a shape the exact geometry of a quadric if the model has it, and otherwise triangles.
    fn place_quadric(
        &mut self,
        shape: &mut Shape,
        quadric: Quadric,
        emitter: Option<&Emitter>,
        shared: &mut Tessellations,
        at: &Location,
    ) -> Result<()> {
        // The model's disk has other texture coordinates.
        let exact =
            quadric.whole().filter(|&it| it != Geometry::Disk || !self.reads_uv(shape.material, emitter));
        let is_stretched = !quadric.keeps_form(shape.to_world);
        match exact {
            Some(geometry) if !is_stretched || emitter.is_none() && shape.group.is_none() => {
                shape.geometry = geometry;
                if geometry == Geometry::Sphere {
                    // pbrt's v runs from the lower pole.
                    shape.to_world *= Affine3A::from_scale(Vec3::new(1.0, 1.0, -1.0));
                }
                if is_stretched {
                    // Objects are numbered upwards from 0.
                    let group = GroupId(u32::MAX - self.scene.shapes.len() as u32);
                    shape.group = Some(group);
                    self.add_instance(Instance { group, to_world: take(&mut shape.to_world) }, at)?;
                }
            }
            _ => {
                let mesh = match shared.get(&quadric.key()) {
                    Some(&mesh) => mesh,
                    None => self.scene.add_mesh(quadric.tessellate()),
                };
                self.sources.spend(self.scene[mesh].triangles.len() as u64, at)?;
                shared.insert(quadric.key(), mesh);
                shape.geometry = Geometry::Mesh(mesh);
            }
        }
        Ok(())
    }

    /// Whether `test` holds for a material or for one inside it.
    fn any_part(&self, id: MaterialId, test: &impl Fn(&Material) -> bool) -> bool {
        test(&self.scene[id]) || self.scene[id].children().into_iter().any(|child| self.any_part(child, test))
    }

    /// Whether the look of a shape depends on the texture coordinates, or on their directions.
    fn reads_uv(&self, id: MaterialId, emitter: Option<&Emitter>) -> bool {
        emitter.is_some_and(|emitter| emitter.image.is_some())
            || self.any_part(id, &|material| {
                let is_anisotropic = matches!(material,
                Material::Conductor { roughness: Some(rough), .. } if rough.alpha_u != rough.alpha_v);
                is_anisotropic
                    || material.textures().into_iter().any(|texture| self.value_of(texture).is_none())
            })
    }

    /// Completes the shapes, once their meshes and images are loaded.
    pub(super) fn finish_shapes(&mut self, placed: &[Placed]) -> Result<()> {
        let mut oriented = HashSet::new();
        for (index, Placed { at, emitter }) in placed.iter().enumerate() {
            if let Some(emitter) = emitter {
                self.emit(index, emitter)?;
            }
            let shape = self.scene.shapes[index];
            shape.check(&self.scene).map_err(|problem| at.invalid(problem))?;
            let Geometry::Mesh(mesh) = shape.geometry else { continue };
            if self.scene[mesh].uvs.is_none() && self.reads_uv(shape.material, emitter.as_ref()) {
                surfaces::set_corner_uvs(&mut self.scene[mesh], [Vec2::ZERO, Vec2::X, Vec2::ONE]);
            }
            // For media and bumps the model goes by the winding, and pbrt by the shading normals.
            let is_bumpy = |material: &Material| matches!(material, Material::BumpMap { .. });
            if (shape.boundary.is_some() || self.any_part(shape.material, &is_bumpy)) && oriented.insert(mesh)
            {
                surfaces::wind_by_normals(&mut self.scene[mesh]);
            }
        }
        Ok(())
    }
}

/// The mesh of each [`Quadric::key`].
type Tessellations = HashMap<[u32; 4], MeshId>;

impl Piece {
    /// Adds `next` to this piece if both are curves, and alike in all else.
    fn absorb(&mut self, next: &Self) -> bool {
        let alike = Rc::ptr_eq(&self.look, &next.look)
            && self.to_world == next.to_world
            && self.alpha.is_none()
            && next.alpha.is_none();
        let (Form::Curves(mesh), Form::Curves(more), true) = (&mut self.form, &next.form, alike) else {
            return false;
        };
        surfaces::append(mesh, more);
        true
    }
}

/// The vertices of a mesh, and its faces of `N` corners.
fn vertices_and_faces<const N: usize>(shape: &Statement) -> Result<(Mesh, Vec<[u32; N]>)> {
    shape.require("P", Type::Point3)?;
    let mesh = Mesh {
        positions: shape.vectors("P", Type::Point3)?.unwrap_or_default(),
        normals: shape.vectors("N", Type::Normal)?,
        uvs: shape.vectors("uv", Type::Point2)?,
        ..Mesh::default()
    };
    mesh.check().map_err(|problem| shape.at.invalid(problem))?;
    let count = mesh.positions.len();
    if count == N && shape.find("indices", &[Type::Integer]).is_none() {
        return Ok((mesh, vec![std::array::from_fn(|corner| corner as u32)]));
    }
    let indices = shape.require("indices", Type::Integer)?;
    if let Some(bad) = indices.integers.iter().find(|&&index| index < 0 || index as usize >= count) {
        return Err(indices.invalid(format!("uses vertex {bad}, but there are {count} vertices")));
    }
    Ok((mesh, indices.groups(&indices.integers)?.iter().map(|face| face.map(i32::cast_unsigned)).collect()))
}

/// A quadric of radius 1 and the transform to the shape's own space, unless it has no area.
fn quadric(shape: &Statement) -> Result<Option<(Quadric, Affine3A)>> {
    let radius = shape.float("radius", 1.0)?;
    if radius < 0.0 {
        return Err(shape.location("radius").invalid("the radius must not be negative"));
    }
    let sweep = shape.float("phimax", 360.0)?.to_radians().clamp(0.0, TAU);
    let heights = |default: f32| {
        let (a, b) = (shape.float("zmin", -default)?, shape.float("zmax", default)?);
        Ok((a.min(b), a.max(b)))
    };
    let frame = |base: f32, height: f32| {
        Affine3A::from_translation(base * Vec3::Z) * Affine3A::from_scale(Vec3::new(radius, radius, height))
    };
    let (quadric, frame) = match shape.kind.as_str() {
        "sphere" => {
            let [bottom, top] = <[f32; 2]>::from(heights(radius)?).map(|z| (z / radius).clamp(-1.0, 1.0));
            (Quadric::Sphere { sweep, bottom, top }, frame(0.0, radius))
        }
        "disk" => {
            let hole = (shape.float("innerradius", 0.0)? / radius).clamp(0.0, 1.0);
            (Quadric::Disk { sweep, hole }, frame(shape.float("height", 0.0)?, radius))
        }
        _ => {
            let (bottom, top) = heights(1.0)?;
            (Quadric::Cylinder { sweep }, frame(bottom, top - bottom))
        }
    };
    Ok((quadric.area(frame) > 0.0).then_some((quadric, frame)))
}
